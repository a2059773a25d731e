// The fast path on what people ship: quantised, float16 and recurrent models, and those with open sizes.

#include "engine/graph/model_edit.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/profiling.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "tests/engine/targets/cpu/two_paths.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QScopeGuard>

#include <hwy/targets.h>

namespace tensorloom::test {
namespace {

const std::string kWithMicrosoftOps = R"(<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>)";

// Scales are powers of two, so that both paths have to round alike.
std::string quantisedBlock(int channels, std::string_view weights, int weightZero) {
    return text(R"(g (float[2,{0},7,5] x, {1}[{0},{0},3,3] w, {1}[{0},{0},1,1] v) => (y)
        <float s = {{0.015625}}, uint8 z = {{100}}, float ws = {{0.0009765625}}, {1} wz = {{{2}}}, float t = {{0.03125}},
         int8 tz = {{-20}}> {{
        xq = QuantizeLinear(x, s, z)  xd = DequantizeLinear(xq, s, z)  wd = DequantizeLinear(w, ws, wz)
        a = Conv<pads = [1,1,1,1]>(xd, wd)  r = Relu(a)  aq = QuantizeLinear(r, t, tz)  ad = DequantizeLinear(aq, t, tz)
        vd = DequantizeLinear(v, ws, wz)  b = Conv(ad, vd)  bq = QuantizeLinear(b, s, z)  bd = DequantizeLinear(bq, s, z)
        c = Add(bd, ad)  cq = QuantizeLinear(c, t, tz)  y = DequantizeLinear(cq, t, tz) }})",
                channels, weights, weightZero);
}

Profile profileOn(Session& session, const Snapshot& model, const Bindings& sizes = {}) {
    Profile profile;
    orFail(session.run({orFail(withRandomInputs(*model, {}, sizes))}, {.profile = &profile}));
    return profile;
}

} // namespace

class ShippedKindsTest : public QObject {
    Q_OBJECT

    static void agreesWith(const char* kernel, const std::string& graph, int reach = 127) {
        std::set<std::string> kernels;
        QCOMPARE(disagreementWithWeights(graph, kernels, 21, reach), "");
        QVERIFY2(kernels.contains(kernel), joined(std::vector(std::from_range, kernels)).c_str());
    }

private slots:
    void integerConvolutionsAreExactOnEveryInstructionSet() {
        const auto restore = qScopeGuard([] { hwy::DisableTargets(0); });
        for (const int64_t betterTargets : {0LL, HWY_AVX2 - 1, 2 * HWY_AVX2 - 1}) {
            hwy::DisableTargets(betterTargets);
            for (const int reach : {64, 127})
                for (const int channels : {12, 64, 180})
                    agreesWith("Integer convolution", quantisedBlock(channels, "int8", 0), reach);
            agreesWith("Integer convolution", quantisedBlock(32, "uint8", 128), 64);
            agreesWith("Integer convolution", quantisedBlock(32, "uint8", 7));
        }
    }

    void theLargestSumsDoNotSaturate() {
        for (const int8_t weight : std::initializer_list<int8_t>{64, -64, 65, 127, -128}) {
            const Snapshot open = parse(R"(g (uint8[7,64] x, int8[64,32] w) => (y) {
                sums = MatMulInteger(x, w)  y = Cast<to = 1>(sums) })");
            ModelEdit edit(open);
            edit.setData(tensorNamed(*open, "w"), store(Array::of({64, 32}, std::vector(2048, weight))));
            const Array sums = run(edit.finish(), {Array::of({7, 64}, std::vector<uint8_t>(448, 255))})[0].array();
            QCOMPARE(sums.toVector<float>(), std::vector(224, 64.0F * 255 * static_cast<float>(weight)));
        }
    }

    void theOtherQuantisedFormsRunAsIntegers() {
        agreesWith("Integer product", R"(g (float[2,9,64] x, int8[64,40] w, float[40] ws, float[40] b) => (y) {
            q, s, z = DynamicQuantizeLinear(x)  sums = MatMulInteger(q, w, z)  f = Cast<to = 1>(sums)
            both = Mul(s, ws)  p = Mul(f, both)  y = Add(p, b) })");
        agreesWith("Integer product", R"(g (float[9,64] x, int8[64,48] w) => (y)
            <float s = {0.015625}, uint8 z = {100}, float ws = {0.001953125}, int8 wz = {0}> {
            q = QuantizeLinear(x, s, z)  p = QLinearMatMul(q, s, z, w, ws, wz, s, z)  y = DequantizeLinear(p, s, z) })");
    }

    void fourBitWeightsRunAsTheyArePacked() {
        for (const int rows : {1, 3, 11})
            for (const bool hasZeros : {false, true})
                agreesWith("4-bit product",
                           kWithMicrosoftOps +
                               text(R"(g (float[{},80] x, uint8[21,3,16] w, float[63] s, uint8[42] z) => (y) {{
                    y = com.microsoft.MatMulNBits<K = 80, N = 21, bits = 4, block_size = 32>(x, w, s{}) }})",
                                    rows, hasZeros ? ", z" : ""));
    }

    void aRowOrTwoGiveTheSame() {
        for (const int rows : {1, 2})
            agreesWith("Product", text("g (float[{},790] x, float[790,471] w) => (y) {{ y = MatMul(x, w) }}", rows));
    }

    void recurrentOpsHaveTheirKernel() {
        agreesWith("Recurrence", R"(g (float[6,3,10] x, float[2,76,10] w, float[2,76,19] r, float[2,152] b) => (y) {
            y = LSTM<hidden_size = 19, direction = "bidirectional">(x, w, r, b) })");
        for (const int isLinearFirst : {0, 1})
            agreesWith("Recurrence",
                       text(R"(g (float[6,3,10] x, float[1,57,10] w, float[1,57,19] r, float[1,114] b) => (y) {{
                y = GRU<hidden_size = 19, linear_before_reset = {}>(x, w, r, b) }})",
                            isLinearFirst));
    }

    void aTransposedConvolutionHasItsKernel() {
        agreesWith("Transposed convolution", R"(g (float[2,16,13] x, float[16,9,8] w, float[9] b) => (y) {
            y = ConvTranspose<strides = [4], pads = [2,2]>(x, w, b) })");
    }

    void float16IsFusedButItsOverflowIsNotHidden() {
        const Snapshot model = withRandomWeights(parse(R"(g (float16[4,32] x, float16[32,32] w) => (y) {
            p = MatMul(x, w)  s = Mul(p, p)  y = Div(s, p) })"));
        Session session(model, cpuBackend());
        QVERIFY(!profileOn(session, model).steps.empty());
        const Array large = floats({4, 32}, std::vector(128, 900.0F)).as(ElementType::Float16);
        const std::vector<float> results = run(model, {large})[0].array().toVector<float>();
        QVERIFY(std::ranges::any_of(results, [](float value) { return std::isinf(value); }));
    }

    void otherSizesAndEditsElsewherePackNothing() {
        const Snapshot model =
            withRandomWeights(parse("g (float[n,64] x, float[64,64] w) => (y) { p = MatMul(x, w) y = Relu(p) }"));
        Session session(model, cpuBackend());
        QVERIFY(profileOn(session, model, {{"n", 5}}).packedBytes > 0);
        QCOMPARE(profileOn(session, model, {{"n", 9}}).packedBytes, 0);
        ModelEdit edit(model);
        edit.change(producerOf(*model, "y")).type = "Tanh";
        const Snapshot edited = edit.finish();
        Session next(edited, cpuBackend());
        QCOMPARE(profileOn(next, edited).packedBytes, 0);
    }

    void aLoopsBodyIsFused() {
        agreesWith("Loop", R"(g (float[3,16] x, float[16,16] w) => (y) <int64 n = {4}> {
            y = Loop<body = b (int64 i, bool c, float[3,16] h) => (bool d, float[3,16] o) {
                d = Identity(c)  p = MatMul(h, w)  o = Tanh(p) }>(n, , x) })");
    }

    void whatFollowsASizeThatValuesDecideIsFused() {
        agreesWith("Product", R"(g (float[40,8] x, float[8,8] w) => (y) <float zero = {0}, int64[1] axis = {1}> {
            sum = ReduceSum<keepdims = 0>(x, axis)  keep = Greater(sum, zero)  rows = Compress<axis = 0>(x, keep)
            a = MatMul(rows, w)  b = MatMul(a, w)  c = MatMul(b, w)  y = MatMul(c, w) })");
    }

    void aSlowKernelSaysWhy() {
        const Snapshot model = parse("g (double[4] x) => (y) { y = Exp(x) }");
        Session session(model, cpuBackend());
        QVERIFY(profileOn(session, model).steps.at(0).reason.contains("fused steps"));
    }

    void everyStepOfAWrittenOutOpGoesByADrawnOne() {
        const Snapshot model = withRandomWeights(parse(kWithMicrosoftOps + R"(
            g (float[2,3,8] x, float[8] gain) => (y) { y = com.microsoft.SkipLayerNormalization(x, x, gain) })"));
        Session session(model, cpuBackend());
        for (const ProfileStep& step : profileOn(session, model).steps)
            QCOMPARE(step.mainOp, producerOf(*model, "y"));
    }
};

const bool kRegistered = registerSuite<ShippedKindsTest>();

} // namespace tensorloom::test

#include "shipped_kinds_test.moc"
