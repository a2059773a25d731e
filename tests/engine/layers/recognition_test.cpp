// Spellings that exporters write and the palette does not.

#include "engine/commands/edit.h"
#include "engine/layout/layout.h"
#include "tests/support/graphs.h"
#include "tests/support/layers.h"
#include "tests/support/suites.h"

#include <QObject>

namespace tensorloom::test {
namespace {

// "float[2,2] w = {1,2,3,4}"
std::string counting(const std::string& type, const std::string& name, const Shape& shape) {
    std::vector<std::string> sizes;
    std::vector<std::string> values;
    for (const int64_t size : shape)
        sizes.push_back(std::to_string(size));
    for (int64_t index = 0; index < elementCount(shape); ++index)
        values.push_back(std::to_string(1 + index % 7));
    return text("{}[{}] {} = {{{}}}", type, joined(sizes, ","), name, joined(values, ","));
}

std::string floatWeights(std::initializer_list<const char*> names, const Shape& shape) {
    std::vector<std::string> all;
    for (const char* name : names)
        all.push_back(counting("float", name, shape));
    return joined(all);
}

} // namespace

class RecognitionTest : public QObject {
    Q_OBJECT

private slots:
    void normsAreFoundWhenSpelledOut() {
        const std::string head = "g (float[n,3,8] x) => (y) <int64[1] a = {-1}, float e = {1e-5}, float two = {2}, " +
                                 floatWeights({"s", "b"}, {8}) + "> ";
        QCOMPARE(outlineOf(parse(head + "{ m = ReduceMean(x, a) d = Sub(x, m) p = Pow(d, two) v = ReduceMean(p, a) "
                                        "u = Add(v, e) r = Sqrt(u) q = Div(d, r) t = Mul(q, s) y = Add(t, b) }")),
                 "LayerNorm");
        QCOMPARE(outlineOf(parse(head + "{ p = Pow(x, two) v = ReduceMean(p, a) u = Add(v, e) r = Sqrt(u) "
                                        "i = Reciprocal(r) q = Mul(x, i) y = Mul(s, q) }")),
                 "RMSNorm");
        // Keras folds the scale and the mean into one product and one sum.
        QCOMPARE(outlineOf(parse(head + "{ m = ReduceMean(x, a) d = Sub(x, m) p = Mul(d, d) v = ReduceMean(p, a) "
                                        "u = Add(v, e) r = Sqrt(u) i = Reciprocal(r) k = Mul(i, s) h = Mul(m, k) "
                                        "o = Sub(b, h) t = Mul(x, k) y = Add(t, o) }")),
                 "LayerNorm");
    }

    void quantisationIsABadgeOnItsLayer() {
        const Snapshot model =
            parse("g (float[1,2,6,6] x) => (y) <float s = {0.1}, int8 z = {0}, " + counting("int8", "w", {4, 2, 3, 3}) +
                  "> { q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) k = DequantizeLinear(w, s, z) "
                  "c = Conv(d, k) p = QuantizeLinear(c, s, z) e = DequantizeLinear(p, s, z) y = Relu(e) }");
        QCOMPARE(outlineOf(model), "Conv 3×3 (2 → 4 · ReLU)");
        const LayerTree tree = layersIn(model);
        QCOMPARE(tree.boxes.front().quantisation, "int8");
        QCOMPARE(costOf(*model, inferShapes(*model), tree.opsOf(tree.boxes.front())).parameters, 72);
    }

    void scalesAreNoBias() {
        const Snapshot model = parse("g (uint8[n,2] x) => (y) <uint8 z = {3}, " + counting("uint8", "w", {2, 4}) +
                                     "> { y = MatMulInteger(x, w, z) }");
        const LayerTree tree = layersIn(model);
        QCOMPARE(tree.boxes.front().weights.size(), 1);
        QVERIFY(!tree.boxes.front().weights.front().bias);
    }

    void attentionIsFoundThroughItsReshapes() {
        const Snapshot model = parse(
            "g (float[1,5,8] x) => (y) <int64[4] split = {1,5,2,4}, int64[3] whole = {1,5,8}, float half = {0.5}, " +
            floatWeights({"wq", "wk", "wv", "wo"}, {8, 8}) +
            "> { q = MatMul(x, wq) k = MatMul(x, wk) v = MatMul(x, wv) "
            "q4 = Reshape(q, split) k4 = Reshape(k, split) v4 = Reshape(v, split) qt = Transpose<perm=[0,2,1,3]>(q4) "
            "kt = Transpose<perm=[0,2,3,1]>(k4) vt = Transpose<perm=[0,2,1,3]>(v4) s = MatMul(qt, kt) h = Mul(s, half) "
            "p = Softmax(h) o = MatMul(p, vt) t = Transpose<perm=[0,2,1,3]>(o) j = Reshape(t, whole) "
            "y = MatMul(j, wo) }");
        QCOMPARE(outlineOf(model), "Attention (2 heads · 4 wide)");
    }

    void callsOfOneFunctionAreAStack() {
        const Snapshot model = parse("g (float[n,4] x) => (y) <" + floatWeights({"u", "v", "w"}, {4, 4}) +
                                     "> { a = local.Block(x, u) b = local.Block(a, v) y = local.Block(b, w) }" +
                                     function("Block (x, w) => (y) { p = MatMul(x, w) r = Relu(p) y = Add(x, r) }"));
        const LayerTree tree = layersIn(model);
        QVERIFY2(tree.top.size() == 1 && tree.boxes[tree.top[0]].def == &kStack, outlineOf(model).c_str());
        QCOMPARE(tree.boxes[tree.top[0]].children.size(), 3);
        QCOMPARE(tree.layers, 3);
    }

    void layersInABodyCount() {
        const Snapshot model = parse("g (bool c, float[n,4] x) => (y) <" + floatWeights({"u", "v"}, {4, 4}) +
                                     "> { y = If<then_branch = t () => (a) { p = MatMul(x, u) a = Relu(p) }, "
                                     "else_branch = e () => (b) { q = MatMul(x, v) b = Tanh(q) }>(c) }");
        const LayerTree tree = layersIn(model);
        QCOMPARE(tree.layers, 2);
        QCOMPARE(tree.boxOf(producerOf(*model, "y"))->inside.size(), 2);
    }

    // The norm's mean is also read by an op whose result comes back into it, so that one box would lie on a ring.
    void noBoxReadsWhatItFeeds() {
        const Snapshot model = parse(
            "g (float[n,8] x) => (y) <int64[1] a = {-1}, float e = {1e-5}, float two = {2}> { m = ReduceMean(x, a) "
            "d = Sub(x, m) p = Pow(d, two) v = ReduceMean(p, a) u = Add(v, e) r = Sqrt(u) q = Div(d, r) s = Sin(m) "
            "t = Mul(q, s) y = Add(t, v) }");
        const LayerTree tree = layersIn(model);
        QCOMPARE(tree.order.size(), model->main().ops.size());
        for (const OpId op : tree.order)
            for (const TensorId read : (*model)[op].operands)
                if (const LayerBox* source = tree.boxOf((*model)[read].producer.op))
                    QCOMPARE_LE(source->begin, tree.boxOf(op)->begin);
    }

    void likeInputsAreOneBundle() {
        const Snapshot model = parse("g (float[2] x, float[2] past0, float[2] past1, float[2] past2, float[2] past3) "
                                     "=> (y) { y = Sum(x, past0, past1, past2, past3) }");
        const auto named = layout::namedBundlesOf(*model, model->main().inputs);
        QCOMPARE(named.size(), 2);
        QCOMPARE(named[1].first, "past × 4");
    }

    void aSymbolIsRenamedEverywhere() {
        const Snapshot model = parse("g (float[long_name,2] x) => (float[long_name,2] y) { y = Relu(x) }");
        const Snapshot renamed = orFail(applyEdit(model, {"rename_symbol", "long_name", "n"}));
        QCOMPARE(typeOf(*renamed, "y"), "f32 n×2");
        QCOMPARE(problemsOf(*renamed), "");
    }
};

const bool kRecognitionRegistered = registerSuite<RecognitionTest>();

} // namespace tensorloom::test

#include "recognition_test.moc"
