#include "engine/base/platform.h"
#include "engine/export/save.h"
#include "engine/graph/annotations.h"
#include "engine/graph/model_edit.h"
#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QTemporaryDir>

namespace tensorloom::test {
namespace {

using namespace std::string_literals;

Snapshot sample() {
    return parse(R"(g (bool c, float[n,2] x) => (float[n,2] y) <float[2] w = {1, 2}> {
        [call] t = local.F(x, w)
        y = If(c) <then_branch = a () => (float[n,2] p) { p = Relu(t) }, else_branch = b () => (float[n,2] q) { q = Neg(x) }> })" +
                 function("F (a, b) => (r) { r = Add(a, b) }"));
}

// Protobuf's text format, since ONNX's own syntax cannot say where external weights lie.
std::string withExternalWeights(const std::string& location) {
    return "ir_version: 10 opset_import { version: 21 } graph { name: 'g' node { input: 'w' output: 'y' op_type: 'Neg' "
           "}"
           " output { name: 'y' type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } }"
           " initializer { name: 'w' dims: 2 data_type: 1 data_location: EXTERNAL"
           " external_data { key: 'location' value: '" +
           location + "' } } }";
}

} // namespace

class ModelFilesTest : public QObject {
    Q_OBJECT

    std::filesystem::path path(const std::string& name) const { return m_folder->filePath(name.c_str()).toStdString(); }
    std::filesystem::path written(const std::string& name, std::string_view bytes) const {
        std::filesystem::create_directories(path(name).parent_path());
        orFail(writeFile(path(name), bytes));
        return path(name);
    }
    std::string bytesOf(const std::string& name) const {
        return std::string(orFail(MappedFile::open(path(name)))->bytes());
    }
    Snapshot reopened(const Snapshot& model, const std::string& name) const {
        orFail(saveModel(model, path(name)));
        return orFail(openModel(path(name))).model;
    }
    std::filesystem::path externalModel(const std::string& location) const {
        const Array weights = floats({2}, {3, 4});
        written("model/" + location, {reinterpret_cast<const char*>(weights.bytes()), sizeof(float) * 2});
        return written("model/m.textproto", withExternalWeights(location));
    }

    std::optional<QTemporaryDir> m_folder;

private slots:
    void init() { m_folder.emplace(); }

    void savingKeepsEveryByteAndUnknownFields() {
        const std::string original = orFail(encodeModel(*sample())) + "\xF8\x07\x2A"; // field 127
        orFail(saveModel(orFail(openModel(written("in.onnx", original))).model, path("out.onnx")));
        QVERIFY(bytesOf("out.onnx") == original);
    }

    void textEncodingsHoldTheSameModel() {
        const Snapshot model = sample();
        for (const char* name : {"m.textproto", "m.json", "m.onnxtxt", "M.ONNX"})
            QCOMPARE(printModel(*reopened(model, name)), printModel(*model));
    }

    void aFileThatIsNoModelIsNamedWithTheCause() {
        const std::string whole = orFail(encodeModel(*sample()));
        const std::pair<std::string, std::string> cases[]{{"", "empty"},
                                                          {whole.substr(0, whole.size() / 2), "cut"},
                                                          {"PK\x03\x04 weights"s, "zip"},
                                                          {"version https://git-lfs.github.com/spec/v1\n", "lfs"},
                                                          {"Dear reader,\n", "not an onnx"}};
        for (const auto& [bytes, cause] : cases) {
            const std::string message = openModel(written("bad.onnx", bytes)).error().text();
            QVERIFY2(message.contains("bad.onnx") && lowerCase(message).contains(cause), message.c_str());
        }
    }

    void externalWeightsGoWithTheModel() {
        const Snapshot model = orFail(openModel(externalModel("w.data"))).model;
        QCOMPARE(valuesText(run(model)[0]), "-3 -4");
        const Snapshot copy = reopened(model, "copy.onnx");
        std::filesystem::remove_all(path("model"));
        QCOMPARE(valuesText(run(copy)[0]), "-3 -4");
    }

    void weightsOutsideTheModelsFolderAreNotRead() {
        const Snapshot model = orFail(openModel(externalModel("../w.data"))).model;
        QCOMPARE(typeOf(*model, "y"), "f32 2");
        QVERIFY(tryRun(model).error().text().contains("w.data"));
    }

    void aSaveThatFailsLeavesTheOldFileAlone() {
        written("m.onnx", "old");
        QVERIFY(!exportModel(parse("g (float[2] x, float[3] z) => (float[2] y) { y = Add(x, z) }"), path("m.onnx")));
        QVERIFY(saveModel(sample(), path("missing/m.onnx")).error().text().contains("m.onnx"));
        QCOMPARE(bytesOf("m.onnx"), "old");
        QCOMPARE(std::ranges::distance(std::filesystem::directory_iterator(path(""))), 1);
    }

    void aHalfWiredGraphIsSavedWithItsPositions() {
        const Snapshot whole = sample();
        ModelEdit edit(whole);
        edit.setOperand(producerOf(*whole, "y"), 0, {});
        annotate(edit.change(producerOf(*whole, "t")), [](OpAnnotations& notes) { notes.position = {12, -34}; });
        const Snapshot model = reopened(edit.finish(), "m.onnx");
        QVERIFY(problemsOf(*model).contains("Nothing is wired to cond"));
        QVERIFY(annotationsOf((*model)[producerOf(*model, "t")]).position == (Position{12, -34}));
    }

    void aStaleShapeIsReplacedOnSaving() {
        const Snapshot fixed = parse("g (float[1,2] x) => (float[1,2] y) <float[1,2] t> { t = Relu(x) y = Neg(t) }");
        ModelEdit edit(fixed);
        edit.setInputs(fixed->mainGraph,
                       {{tensorNamed(*fixed, "x"), {ElementType::Float32, Dims{Dim::symbol("n"), 2}}}});
        const Snapshot model = reopened(edit.finish(), "m.onnx");
        QCOMPARE(model->main().outputs[0].type.text(), "f32 n×2");
        QCOMPARE(model->main().storedTypes->front().type.text(), "f32 n×2");
    }

    void anExportIsSortedWithDistinctNamesAndNoEditorState() {
        const Snapshot drawn = parse("g (float[2] x) => (float[2] y) { [same] y = Neg(t) [same] t = Relu(x) }");
        ModelEdit edit(drawn);
        annotate(edit.change(producerOf(*drawn, "t")), [](OpAnnotations& notes) { notes.position = {1, 1}; });
        orFail(exportModel(edit.finish(), path("m.onnx")));
        const Snapshot model = orFail(openModel(path("m.onnx"))).model;
        QCOMPARE(opTypes(*model), "Relu Neg");
        QVERIFY((*model)[producerOf(*model, "t")].name != (*model)[producerOf(*model, "y")].name);
        QVERIFY(!annotationsOf((*model)[producerOf(*model, "t")]).position);
    }

    void anEditSharesWhatItDoesNotChange() {
        const Snapshot before = sample();
        ModelEdit edit(before);
        edit.renameOp(producerOf(*before, "t"), "renamed");
        const Snapshot after = edit.finish();
        QCOMPARE((*before)[producerOf(*before, "t")].name, "call");
        QCOMPARE((*after)[producerOf(*before, "t")].name, "renamed");
        QVERIFY(&(*after)[producerOf(*before, "y")] == &(*before)[producerOf(*before, "y")]);
    }
};

const bool kRegistered = registerSuite<ModelFilesTest>();

} // namespace tensorloom::test

#include "model_files_test.moc"
