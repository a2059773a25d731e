#include "engine/base/platform.h"
#include "engine/commands/edit.h"
#include "engine/export/save.h"
#include "engine/onnx/value_file.h"
#include "engine/precision/proof.h"
#include "engine/precision/shrinking.h"
#include "engine/precision/trial.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/profiling.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "engine/targets/onnxruntime/onnxruntime_backend.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QScopeGuard>
#include <QTemporaryDir>

namespace tensorloom::test {
namespace {

Array drawn(const Shape& shape, float deviation, uint32_t seed) {
    std::mt19937 random(seed);
    std::normal_distribution<float> normal(0, deviation);
    Array array(ElementType::Float32, shape);
    std::ranges::generate(array.writable<float>(), [&] { return normal(random); });
    return array;
}

// Every input but the first becomes weights, which `change` may alter.
Snapshot withWeights(const std::string& graph, const std::function<void(const std::string&, Array&)>& change = {}) {
    const Snapshot open = parse(graph);
    ModelEdit edit(open);
    for (const Declaration& input : open->main().inputs | std::views::drop(1)) {
        Array weights = drawn(input.type.shape().value(), 0.15F, input.tensor.index);
        if (change)
            change((*open)[input.tensor].name, weights);
        edit.setData(input.tensor, store(weights));
    }
    edit.setInputs(open->mainGraph, {open->main().inputs.front()});
    return edit.finish();
}

// The second layer gives one channel `gain` times too large, and the third undoes that.
Snapshot denseWithOutlier(float gain) {
    return withWeights(
        R"(g (float[n,48] x, float[48,48] u, float[48,48] v, float[48,48] w, float[48] b) => (float[n,48] y) {
        [first] p = MatMul(x, u)  q = Relu(p)  [second] r = MatMul(q, v)  s = Relu(r)  [third] y = Gemm(s, w, b) })",
        [&](const std::string& name, Array& weights) {
            for (int64_t at = 0; at < 48 && (name == "v" || name == "w"); ++at)
                weights.writable<float>()[name == "v" ? at * 48 + 5 : int64_t{5} * 48 + at] *=
                    name == "v" ? gain : 1 / gain;
        });
}

// One channel of the second convolution is far larger than the others, which no smoothing mends.
Snapshot convolutionsWithOutlier() {
    return withWeights(
        R"(g (float[n,8,6,6] x, float[8,8,3,3] t, float[8,8,1,1] u, float[8,8,1,1] v, float[8,8,3,3] w, float[8] b)
        => (float[n,8,6,6] y) { [first] p = Conv<pads = [1,1,1,1]>(x, t, b)  q = Relu(p)  [second] r = Conv(q, u)  s = Relu(r)
        [third] a = Conv(s, v)  c = Add(a, q)  d = Relu(c)  [fourth] y = Conv<pads = [1,1,1,1]>(d, w) })",
        [](const std::string& name, Array& weights) {
            for (int64_t at = 0; at < 8 && (name == "u" || name == "v"); ++at)
                weights.writable<float>()[name == "u" ? at : at * 8] *= name == "u" ? 1000 : 0.001F;
        });
}

std::vector<ExampleRun> examplesOf(const Snapshot& model, const Array& inputs) {
    return orFail(readExamples(*model, {.arrays = {{"x", store(inputs)}}}));
}

double sqnrOf(const Shrinking& shrinking, const std::vector<OpId>& kept = {}, const Backend& backend = cpuBackend()) {
    return shrinking.judge().agreementOf(shrinking.keeping(kept), backend).worst().noise.sqnr();
}

} // namespace

class ShrinkingTest : public QObject {
    Q_OBJECT

    std::filesystem::path path(const char* name) const { return m_folder.filePath(name).toStdString(); }

    QTemporaryDir m_folder;

private slots:
    void noiseIsMeasuredAsDefined() {
        Noise noise;
        noise.add(floats({3}, {3, 4, INFINITY}), floats({3}, {3, 4.5, INFINITY}));
        QCOMPARE(noise.sqnr(), 20.0);
        QCOMPARE(noise.largest, 0.5);
        noise.add(floats({1}, {1}), floats({1}, {NAN}));
        QCOMPARE(noise.sqnr(), -Noise::kMostDecibels);
    }

    void anOutlierMovesIntoTheWeights() {
        const Snapshot model = denseWithOutlier(300);
        const Shrinking shrinking(model, NumberFormat::Int8, examplesOf(model, drawn({512, 48}, 1, 1)));
        QVERIFY(sqnrOf(shrinking) > 28);
        QVERIFY(storedBytesOf(*shrinking.keeping({})) < storedBytesOf(*model) * 0.36);
        QCOMPARE(shrinking.judge().agreementOf(model, cpuBackend()).examples, 128);
    }

    void smoothingAddsNoLayer() {
        const Snapshot model = denseWithOutlier(300);
        const Snapshot small =
            Shrinking(model, NumberFormat::Int8, examplesOf(model, drawn({512, 48}, 1, 1))).keeping({});
        QVERIFY(std::ranges::any_of(small->main().ops, [&](OpId op) { return (*small)[op].is("Mul"); }));
        QCOMPARE(innermostLayersOf(*small).size(), innermostLayersOf(*model).size());
    }

    void aLargeEmbeddingIsStoredInBytes() {
        const Snapshot model =
            withWeights("g (int64[n] x, float[2048,32] table) => (float[n,32] y) { y = Gather(table, x) }");
        const Array tokens = Array::list(std::vector(std::from_range, std::views::iota(int64_t{0}, int64_t{256})));
        for (const NumberFormat format : {NumberFormat::Int8, NumberFormat::Int4}) {
            const Shrinking shrinking(model, format, examplesOf(model, tokens));
            QVERIFY(sqnrOf(shrinking) > 38);
            QVERIFY(storedBytesOf(*shrinking.keeping({})) < storedBytesOf(*model) * 0.26);
        }
    }

    void whatWouldOverflowStaysInFloat32() {
        const Snapshot model = denseWithOutlier(1e5F);
        const Shrinking shrinking(model, NumberFormat::Float16, examplesOf(model, drawn({64, 48}, 1, 1)));
        QVERIFY(sqnrOf(shrinking) > 55);
        const Snapshot half = shrinking.keeping({});
        QCOMPARE(typeOf(*half, "p") + ", " + typeOf(*half, "r") + ", " + typeOf(*half, "y"),
                 "f16 n×48, f32 n×48, f32 n×48");
    }

    void aMaskThatTheExamplesNeverUsedStaysFinite() {
        const Snapshot model =
            parse(R"(g (float[n,4] x) => (float[n,4] y) <float least = {-50}, float huge = {-3e38}, float none = {0}> {
            hidden = Less(x, least)  mask = Where(hidden, huge, none)  t = Tanh(x)  s = Add(t, mask)  y = Softmax(s) })");
        const Snapshot half =
            Shrinking(model, NumberFormat::Float16, examplesOf(model, drawn({16, 4}, 1, 1))).keeping({});
        QCOMPARE(valuesText(run(half, {floats({1, 4}, {-99, -99, -99, -99})})[0]), "0.25 0.25 0.25 0.25");
    }

    void fourBitWeightsAreRoundedForTheirInputs() {
        const Snapshot model = withWeights(
            "g (float[n,80] x, float[70,80] w, float[70] b) => (float[n,70] y) { y = Gemm<transB = 1>(x, w, b) }");
        const Array apart = drawn({1024, 80}, 1, 1);
        Array together = apart.copy();
        for (int64_t at = 0; at < together.size(); ++at)
            together.writable<float>()[at] = apart.values<float>()[at / 8 * 8] + 0.05F * apart.values<float>()[at];
        const double plain = sqnrOf(Shrinking(model, NumberFormat::Int4, examplesOf(model, apart)));
        QVERIFY(plain > 20);
        QVERIFY(sqnrOf(Shrinking(model, NumberFormat::Int4, examplesOf(model, together))) > plain + 4);
    }

    void theFaultyLayerIsBlamedAndKept() {
        const Snapshot model = convolutionsWithOutlier();
        const Shrinking shrinking(model, NumberFormat::Int8, examplesOf(model, drawn({64, 8, 6, 6}, 1, 1)));
        const Blame blame(model, shrinking.keeping({}), shrinking.judge().examples());
        const LayerError& worst = blame.layers().front();
        QVERIFY(std::ranges::contains(worst.ops, producerOf(*model, "a")));
        QVERIFY(blame.layers()[1].sqnr > worst.sqnr + 10);
        QVERIFY(blame.closeUpOf(worst).range.value()[1] > 20);

        const double needed = sqnrOf(shrinking) + 3;
        const std::vector<OpId> kept = shrinking.keptToReach(needed, {});
        QVERIFY(sqnrOf(shrinking, kept) >= needed);
        QVERIFY(!std::ranges::contains(kept, producerOf(*model, "p")) &&
                !std::ranges::contains(kept, producerOf(*model, "y")));
        QVERIFY(!attempt([&] { return shrinking.keptToReach(90, {}); }));
    }

    void layersArePairedWithoutNames() {
        const Snapshot model = convolutionsWithOutlier();
        const Shrinking shrinking(model, NumberFormat::Int8, examplesOf(model, drawn({64, 8, 6, 6}, 1, 1)));
        ModelEdit edit(shrinking.keeping({}));
        for (const OpId op : std::vector(edit.model().main().ops)) {
            edit.renameOp(op, "");
            edit.renameTensor(edit.model()[op].result(0), text("t{}", op.index));
        }
        const Blame blame(model, edit.finish(), shrinking.judge().examples());
        QVERIFY(std::ranges::contains(blame.layers().front().ops, producerOf(*model, "a")));
    }

    // With its optimisations on, where neighbouring weights that are too large would saturate.
    void onnxRuntimeConfirmsEachFormat() {
        for (const auto& [model, shape] :
             {std::pair{denseWithOutlier(30), Shape{64, 48}}, {convolutionsWithOutlier(), {32, 8, 6, 6}}})
            for (const NumberFormat format : {NumberFormat::Float16, NumberFormat::Int8, NumberFormat::Int4}) {
                if (format == NumberFormat::Int4 && shape.size() == 4)
                    continue;
                const Shrinking shrinking(model, format, examplesOf(model, drawn(shape, 1, 1)));
                QVERIFY(std::abs(sqnrOf(shrinking, {}, onnxRuntimeBackend()) - sqnrOf(shrinking)) <
                        (format == NumberFormat::Float16 ? 4 : 0.3));
            }
    }

    void onnxRuntimeProfilesTheDrawnOps() {
        const Snapshot model = denseWithOutlier(1);
        Session session(model, onnxRuntimeBackend());
        const Profile profile = orFail(profileRuns(session, {orFail(withRandomInputs(*model))}, {}, 1));
        QCOMPARE(profile.steps.back().mainOp, producerOf(*model, "y"));
    }

    void anAbsentOrCrashedOnnxRuntimeIsAMessage() {
        const auto restore = qScopeGuard([] { qunsetenv("TENSORLOOM_PYTHON"); });
        const Snapshot model = denseWithOutlier(1);
        orFail(exportModel(model, path("m.onnx")));
        QVERIFY(tryInOnnxRuntime(model, path("m.onnx")).message.contains("loads it, and runs it in"));
        QVERIFY(tryInOnnxRuntime(denseWithOutlier(1e-9F), path("absent.onnx")).hasFailed);
        QVERIFY(tryInOnnxRuntime(orFail(applyEdit(model, {"replace", "q", "Tanh"})), path("m.onnx"))
                    .message.contains("differ"));

        qputenv("TENSORLOOM_PYTHON", path("nothing").c_str());
        QVERIFY(tryInOnnxRuntime(model, path("m.onnx")).message.contains("pip install onnxruntime"));
        orFail(writeFile(path("crash"), "#!/bin/sh\nkill -SEGV $$\n"));
        std::filesystem::permissions(path("crash"), std::filesystem::perms::owner_all);
        qputenv("TENSORLOOM_PYTHON", path("crash").c_str());
        QVERIFY(tryInOnnxRuntime(model, path("m.onnx")).message.contains("crashed"));
    }

    void aWrongRewriteIsFoundOut() {
        using enum Proof::Verdict;
        const Snapshot model = denseWithOutlier(1);
        QCOMPARE(proveRewrite(model, orFail(applyEdit(model, {"change_opset", 13}))).verdict, Agrees);
        const Proof wrong = proveRewrite(model, orFail(applyEdit(model, {"replace", "q", "LeakyRelu"})));
        QVERIFY(wrong.verdict == Differs && wrong.message.contains("'y'"));
        const Snapshot unknown = parse("g (float[2] x) => (float[2] y) { y = Mystery(x) }");
        QCOMPARE(proveRewrite(unknown, unknown).verdict, NotCompared);
        const Snapshot random = parse("g (float[2] x) => (float[2] y) { y = RandomNormalLike(x) }");
        QCOMPARE(proveRewrite(random, random).verdict, NotCompared);
    }

    void examplesComeFromEachKindOfSource() {
        const Snapshot table = withWeights("g (float[n,2] x, float[2,2] w) => (float[n,2] y) { y = MatMul(x, w) }");
        const std::vector<ExampleRun> spirals = orFail(readExamples(*table, {"spirals"}));
        QVERIFY(Judge(table, spirals).agreementOf(table, cpuBackend()).accuracy.has_value());

        std::filesystem::create_directories(path("sets/test_data_set_0"));
        orFail(writeValue(path("sets/test_data_set_0/input_0.pb"), floats({1, 3}, {1, 2, 3}), "x"));
        QVERIFY(readExamples(*table, {path("sets")}).error().text().contains("test_data_set_0"));

        const Snapshot reader = parse("g (int64[1,n] input_ids) => (y) { y = Neg(input_ids) }");
        orFail(writeFile(path("lines.txt"), "\xEF\xBB\xBF"
                                            "a b \r\n\r\n b\r\n"));
        QVERIFY(readExamples(*reader, {path("lines.txt")}).error().message.contains("tokenizer.json"));
        orFail(writeFile(path("tokenizer.json"), R"({"pre_tokenizer": {"type": "BertPreTokenizer"},
            "model": {"type": "WordPiece", "unk_token": "?", "vocab": {"?": 0, "a": 1, "b": 2}}})"));
        const std::vector<ExampleRun> lines = orFail(readExamples(*reader, {path("lines.txt")}));
        QCOMPARE(valuesText(lines.at(0).inputs[0].second) + ", " + valuesText(lines.at(1).inputs[0].second), "1 2, 2");
    }
};

const bool kRegistered = registerSuite<ShrinkingTest>();

} // namespace tensorloom::test

#include "shrinking_test.moc"
