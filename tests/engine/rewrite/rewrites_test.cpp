#include "engine/export/save.h"
#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "engine/outline/inlining.h"
#include "engine/rewrite/change_opset.h"
#include "engine/rewrite/extract.h"
#include "engine/rewrite/simplify.h"
#include "engine/shapes/inference.h"
#include "engine/training/setup_edits.h"
#include "tests/engine/random_graphs.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QTemporaryDir>

namespace tensorloom::test {
namespace {

bool computeTheSame(const Snapshot& a, const Snapshot& b) {
    return std::ranges::equal(run(a), run(b),
                              [](const Value& x, const Value& y) { return isClose(x.array(), y.array()); });
}

std::string outputNames(const Model& model) {
    std::vector<std::string> names;
    for (const Declaration& output : model.main().outputs)
        names.push_back(model[output.tensor].name);
    return joined(names, " ");
}

} // namespace

class RewritesTest : public QObject {
    Q_OBJECT

private slots:
    void simplifies_data() {
        QTest::addColumn<QString>("graph");
        QTest::addColumn<QString>("remaining");
        QTest::newRow("constants")
            << "g (float[2] x) => (float[2] y) <float[2] w = {1, 4}> { r = Sqrt(w) y = Add(x, r) }" << "Add";
        QTest::newRow("dead ops") << "g (float[2] x) => (float[2] y) { a = Neg(x) b = Abs(a) y = Tanh(x) }" << "Tanh";
        QTest::newRow("duplicates") << "g (float[2] x) => (float[2] y) { a = Tanh(x) b = Tanh(x) y = Mul(a, b) }"
                                    << "Tanh Mul";
        QTest::newRow("identities") << "g (float[n,2] x) => (float[n,2] y) <float one = {1}> { a = Cast<to = 1>(x) b = "
                                       "Mul(a, one) c = Tanh(b) d = Dropout(c) y = Identity(d) }"
                                    << "Tanh";
        QTest::newRow("an input that is an output")
            << "g (float[2] x) => (float[2] y) { y = Identity(x) }" << "Identity";
        QTest::newRow("transposes") << "g (float[2,3,4] x) => (float[2,3,4] y) { a = Transpose<perm = [1, 2, 0]>(x) b "
                                       "= Transpose<perm = [2, 0, 1]>(a) y = Tanh(b) }"
                                    << "Tanh";
        QTest::newRow("a reversing slice")
            << "g (float[3] x) => (float[3] y) <int64[1] back = {-1}, int64[1] far = {-9}, int64[1] axis = {0}> { a = "
               "Slice(x, back, far, axis, back) y = Tanh(a) }"
            << "Slice Tanh";
        QTest::newRow("shape arithmetic")
            << "g (float[n,m,6] x) => (float[n,m,2,3] y) <int64[2] tail = {2, 3}> { head = Shape<end = 2>(x) target = "
               "Concat<axis = 0>(head, tail) y = Reshape(x, target) }"
            << "Reshape";
        QTest::newRow("much growth") << "g (float[1] x) => (float[100000] y) <int64[1] size = {100000}> { z = "
                                        "ConstantOfShape(size) y = Max(x, z) }"
                                     << "ConstantOfShape Max";
        QTest::newRow("weights that a run may replace")
            << "g (float[1] x, float[1] w = {4}) => (float[1] y) { r = Sqrt(w) y = Add(x, r) }" << "Sqrt Add";
        QTest::newRow("read only by a body")
            << "g (bool c, float[2] x) => (float[2] y) { r = Tanh(x) y = If(c) <then_branch = a () => (float[2] p) { p "
               "= Identity(r) }, else_branch = b () => (float[2] q) { q = Neg(x) }> }"
            << "Tanh If";
        QTest::newRow("batch normalisation")
            << R"(g (float[1,1,3,3] x) => (float[1,2,3,3] y) <float[2,1,1,1] w = {2, -3}, float[2] s = {1.5, 2}, float[2] b = {1, -1}, float[2] m = {0.5, 3}, float[2] v = {4, 0.25}> { c = Conv(x, w) y = BatchNormalization(c, s, b, m, v) })"
            << "Conv";
    }

    void simplifies() {
        QFETCH(QString, graph);
        QFETCH(QString, remaining);
        const Snapshot model = parse(graph.toStdString());
        const Snapshot simple = orFail(simplify(model));
        QCOMPARE(opTypes(*simple), remaining.toStdString());
        QCOMPARE(outputNames(*simple), "y");
        QCOMPARE(problemsOf(*simple), "");
        QVERIFY(computeTheSame(model, simple));
    }

    void randomDrawsAreNeitherFoldedNorMerged() {
        const Snapshot model = parse(
            "g () => (float[2] y) { a = RandomNormal<shape = [2]>() b = RandomNormal<shape = [2]>() y = Sub(a, b) }");
        QCOMPARE(opTypes(*orFail(simplify(model))), "RandomNormal RandomNormal Sub");
    }

    void simplifyingARandomGraphKeepsItsOutputs() {
        for (uint32_t seed = 0; seed < 30; ++seed) {
            const Snapshot model = randomGraph(seed, 30, 3);
            const Snapshot simple = orFail(simplify(model));
            QCOMPARE(outputNames(*simple), outputNames(*model));
            QVERIFY(computeTheSame(model, simple));
        }
    }

    void aPartKeepsTheInputsAndWeightsThatItNeeds() {
        const Snapshot model =
            parse(R"(g (float[n,2] x, float[2] z) => (float[n,2] y) <float[2] v = {1, 2}, float[2] w = {3, 4}> {
            a = Mul(x, v) b = Add(a, z) c = Mul(b, w) y = Neg(c) })");
        const Snapshot part = orFail(extract(model, {tensorNamed(*model, "a")}, {tensorNamed(*model, "c")}));
        QCOMPARE(opTypes(*part), "Add Mul");
        QCOMPARE(part->main().inputs[0].type.text(), "f32 n×2");
        QCOMPARE(part->main().weights.size(), 1);
        QCOMPARE(valuesText(run(part, {floats({1, 2}, {1, 1}), floats({2}, {0, 1})})[0]), "3 8");
    }

    void changesOpset_data() {
        QTest::addColumn<QString>("graph");
        QTest::addColumn<int>("from");
        QTest::addColumn<int>("to");
        QTest::newRow("axes") << "g (float[2,3] x) => (float[1,2] y) { m = ReduceMean<axes = [1], keepdims = 0>(x) y = "
                                 "Unsqueeze<axes = [0]>(m) }"
                              << 11 << 23;
        QTest::newRow("Softmax's axis") << "g (float[2,3,4] x) => (float[2,3,4] y) { y = Softmax<axis = 1>(x) }" << 11
                                        << 13;
        QTest::newRow("Clip, Pad and Slice")
            << "g (float[4] x) => (float[3] y) { c = Clip<min = -0.5, max = 0.5>(x) p = Pad<pads = [1, 1], value = "
               "2.0>(c) y = Slice<starts = [0], ends = [3]>(p) }"
            << 9 << 21;
        QTest::newRow("a definition")
            << "g (float[n,4] x, float[4] s) => (float[n,4] y) { a = LayerNormalization(x, s) y = Gelu(a) }" << 21
            << 15;
        QTest::newRow("a body")
            << "g (bool c, float[2,3] x) => (float[2,1] y) { y = If(c) <then_branch = a () => (float[2,1] p) { p = "
               "ReduceSum<axes = [1]>(x) }, else_branch = b () => (float[2,1] q) { q = ReduceMax<axes = [1]>(x) }> }"
            << 11 << 21;
    }

    void changesOpset() {
        QFETCH(QString, graph);
        QFETCH(int, from);
        QFETCH(int, to);
        const Snapshot model = parse(graph.toStdString(), from);
        const Snapshot there = orFail(changeOpset(model, to));
        QCOMPARE(opsetVersion(there->opsets), to);
        QVERIFY(computeTheSame(model, there));
        QVERIFY(computeTheSame(model, orFail(changeOpset(there, from))));
    }

    void functionsChangeOpsetToo() {
        const Snapshot model = parse("g (float[2,3] x) => (float[2,1] y) { y = local.F(x) }" +
                                         function("F (a) => (b) { b = ReduceMean<axes = [1]>(a) }", 15),
                                     15);
        const Snapshot newer = orFail(changeOpset(model, 21));
        QCOMPARE(opsetVersion(newer->functions[0].opsets), 21);
        QVERIFY(computeTheSame(model, newer));
    }

    void dropoutGoesBelowOpset12OnlyOutOfTrainingMode() {
        const auto lowered = [](const std::string& flag) {
            return changeOpset(
                parse(text("g (float[2] x) => (float[2] y) <float r = {{0.5}}, {}> {{ y = Dropout(x, r, t) }}", flag)),
                11);
        };
        QCOMPARE(opTypes(*orFail(lowered("bool t = {0}"))), "Dropout");
        QCOMPARE(opTypes(*orFail(lowered("bool[0] t = {}"))), "Dropout");
        QVERIFY(lowered("bool t = {1}").error().text().contains("training mode"));
    }

    void anOpThatTheOpsetLacksIsNamed() {
        const auto older = changeOpset(parse("g (float[2,2] x) => (float[2,2] y) { [upper] y = Trilu(x) }"), 11);
        QCOMPARE(older.error().text(), "Trilu 'upper': Opset 11 has no Trilu.");
    }

    void simplifyingKeepsQuantisedWeightsQuantised() {
        const Snapshot model = parse(R"(g (float[2] x) => (float[2] y) <int8[2] q = {1, 2}, float s = {0.5}> {
            w = DequantizeLinear(q, s) t = Transpose(w) y = Mul(x, t) })");
        QVERIFY(opTypes(*orFail(simplify(model))).starts_with("DequantizeLinear"));
    }

    void simplifyingKeepsTheMarksOfTraining() {
        Snapshot model = parse(R"(g (float[2] x) => (float[2] y) {
            held = Identity(x) y = Tanh(held) penalty = Abs(x) })");
        model = setStopsGradient(model, tensorNamed(*model, "held"), true);
        model = orFail(markLoss(model, tensorNamed(*model, "penalty"), true));
        QCOMPARE(opTypes(*orFail(simplify(model))), "Identity Tanh Abs");
    }

    void aFunctionChangesOpsetForAllItsCalls() {
        const Snapshot model = parse(
            "g (float[2,3] x, float[2,3,4] z) => (float[2,3] a, float[2,3,4] b) { b = local.F(z) a = local.F(x) }" +
                function("F (p) => (q) { q = Softmax<axis = 1>(p) }", 11),
            11);
        QVERIFY(computeTheSame(model, orFail(changeOpsetInliningIfNeeded(model, 13))));
    }

    void anOldOpsetIsExportedAsItsRuntimesReadIt() {
        const Snapshot model = parse("g (float[2,3] x) => (float[6] y) { y = local.F(x) }" +
                                     function("F (a) => (b) { s = Constant<value_ints = [6]>() b = Reshape(a, s) }"));
        const QTemporaryDir folder;
        const std::string path = folder.filePath("old.onnx").toStdString();
        QVERIFY(orFail(exportModel(model, path, 8)).at(0).message.contains("inlined"));
        const Snapshot old = orFail(openModel(path)).model;
        QVERIFY(old->functions.empty());
        QCOMPARE(old->irVersion, 4);
        QVERIFY(computeTheSame(model, old));
    }
};

const bool kRegistered = registerSuite<RewritesTest>();

} // namespace tensorloom::test

#include "rewrites_test.moc"
