#include "tests/support/readers.h"

#include "engine/graph/queries.h"
#include "engine/onnx/editor_state.h"
#include "engine/onnx/model_file.h"
#include "engine/onnx/raw_data.h"
#include "engine/schedule/plan.h"
#include "engine/shapes/symbols.h"
#include "engine/tensor/npy.h"
#include "engine/training/data_set.h"
#include "tests/support/suites.h"

#include <QFile>
#include <QTemporaryDir>

namespace tensorloom::test {
namespace {

using namespace std::string_literals;
using Samples = std::vector<std::string>;

std::string contentsOf(const std::string& projectPath) {
    QFile file(QString::fromStdString(projectFile(projectPath)));
    if (!file.open(QFile::ReadOnly))
        fail("{} is missing.", projectPath);
    return file.readAll().toStdString();
}

std::string asFile(const char* name, std::string_view bytes) {
    static const QTemporaryDir kFolder;
    QFile file(kFolder.filePath(name));
    if (!file.open(QFile::WriteOnly) || file.write(QByteArray(QByteArrayView(bytes))) != std::ssize(bytes))
        fail("{} cannot be written.", name);
    return file.fileName().toStdString();
}

const Model& storedDocument() {
    static const Snapshot kModel = orFail(openModel(projectFile("tests/data/format-1.onnx"))).model;
    return *kModel;
}

// What opening a model in the editor leads to.
Result<void> analyse(const Model& model) {
    const Shapes shapes = inferShapes(model, {.bindings = previewSizes(model, inferShapes(model)).values});
    std::stop_source noSearch;
    noSearch.request_stop();
    return encodeModel(model)
        .and_then([&](const std::string&) { return planSchedule(model, shapes, {.stop = noSearch.get_token()}); })
        .transform([](const Plan&) {});
}

Result<void> readModel(std::string_view bytes) {
    withoutRawData(bytes);
    return openModel(asFile("m.onnx", bytes)).and_then([](const OpenedModel& opened) {
        return analyse(*opened.model);
    });
}

Samples modelSamples() {
    Samples samples{contentsOf("tests/data/format-1.onnx")};
    for (const char* graph :
         {"g (float[n,1,5,5] x) => (float[n,m] y) <float[1,1,2,2] w = {1,2,3,4}, int64[2] s = {0,-1}> {"
          " c = Conv<pads=[1,1,0,0]>(x, w) p = MaxPool<kernel_shape=[2,2]>(c) y = Reshape(p, s) }",
          "g (int64 k, float[2] x) => (float[2] y) { y = Loop(k, , x) <body = b (int64 i, bool c, float[2] v) =>"
          " (bool d, float[2] u) { d = Identity(c) u = Neg(v) }> }"})
        samples.push_back(orFail(encodeModel(*orFail(parseModel(graph)))));
    return samples;
}

Result<void> readEditorState(std::string_view bytes) {
    Model model = storedDocument();
    model.annotations = nullptr;
    const std::vector<Diagnostic> notices = applyEditorState(bytes, model);
    const Result<void> analysed = analyse(model);
    return notices.empty() ? analysed : std::unexpected(notices.front());
}

Result<void> readFormula(std::string_view bytes) {
    const std::optional<Dim> formula = parseDim(bytes);
    if (!formula || !parseDim(formula->text()))
        return failure("It is no formula.");
    return {};
}

Result<void> readData(const char* name, std::string_view bytes) {
    return loadData({asFile(name, bytes)}).transform([](const DataSet& data) { describe(data); });
}

Result<void> readIdx(std::string_view bytes) {
    const std::string labels = asFile("labels", "\0\0\x08\x01\0\0\0\x02\0\x01"s);
    return loadData({asFile("pictures", bytes), labels}).transform([](const DataSet& data) { describe(data); });
}

Samples npySamples() {
    return {orFail(encodeNpy(Array::of<float>({2, 2}, {1, 2, 3, 4}))), orFail(encodeNpy(Array::list<int64_t>({7})))};
}

} // namespace

const std::map<std::string, Reader, std::less<>>& allReaders() {
    static const std::map<std::string, Reader, std::less<>> kReaders{
        {"model", {readModel, modelSamples}},
        {"state", {readEditorState, [] { return Samples{*encodeEditorState(storedDocument())}; }}},
        {"formula", {readFormula, [] { return Samples{"(h + 31) // 32 * w - 1", "max(min(a, 4) % 3, -2 * b)"}; }}},
        {"npy", {[](std::string_view bytes) { return decodeNpy(bytes).transform([](const Array&) {}); }, npySamples}},
        {"npz",
         {[](std::string_view bytes) { return readData("d.npz", bytes); },
          [] { return Samples{contentsOf("tests/data/stored.npz"), contentsOf("tests/data/deflated.npz")}; }}},
        {"idx", {readIdx, [] { return Samples{"\0\0\x08\x03\0\0\0\x02\0\0\0\x01\0\0\0\x02\x01\x02\x03\x04"s}; }}},
        {"csv",
         {[](std::string_view bytes) { return readData("d.csv", bytes); },
          [] { return Samples{"a,b,label\n1,2.5,cat\n3,-4e1,\"dog\"\n", "Title\r\n\r\nx;y\r\n1,5;0\r\n2,5;1\r\n"}; }}},
    };
    return kReaders;
}

} // namespace tensorloom::test
