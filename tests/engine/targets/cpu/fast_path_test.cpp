#include "engine/autodiff/gradients.h"
#include "engine/graph/model_edit.h"
#include "engine/precision/rounding.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/profiling.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "tests/engine/targets/cpu/random_networks.h"
#include "tests/engine/targets/cpu/two_paths.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QScopeGuard>

#include <hwy/targets.h>

namespace tensorloom::test {
namespace {

// TENSORLOOM_SEEDS asks for a longer search.
uint32_t seedCount(int usual) {
    return std::max(usual, qEnvironmentVariableIntValue("TENSORLOOM_SEEDS"));
}

Profile profileOf(const Snapshot& model, const std::vector<std::string>& watched = {}) {
    RunRequest request{orFail(withRandomInputs(*model))};
    for (const std::string& name : watched)
        request.wanted.push_back(tensorNamed(*model, name));
    Session session(model, cpuBackend());
    return orFail(profileRuns(session, request, {}, 1));
}

// "Product: MatMul + Add; Norm: LayerNormalization"
std::string stepsOf(const Snapshot& model, const std::vector<std::string>& watched = {}) {
    std::vector<std::string> steps;
    for (const ProfileStep& step : profileOf(model, watched).steps)
        steps.push_back(step.kernel + ": " + opTypesOf(*model, step, 20));
    return joined(steps, "; ");
}

const std::string kDense = R"(g (float[5,40] x, float[40,24] w, float[24] b, float[5,24] r) => (y) {
    p = MatMul(x, w)  q = Add(p, b)  s = Add(q, r)  y = Relu(s) })";

} // namespace

class FastPathTest : public QObject {
    Q_OBJECT

private slots:
    void randomNetworksGiveWhatTheyGiveOpByOp() {
        std::set<std::string> kernels;
        for (uint32_t seed = 0; seed < seedCount(250); ++seed) {
            const RandomNetwork network = randomNetwork(seed, 9);
            const std::string differing = disagreement(network.model, network.request, seed % 8 == 0 ? 3 : 1, kernels);
            QVERIFY2(differing.empty(), text("Seed {}: {} differs in\n{}", seed, differing, network.text).c_str());
        }
        for (const char* kernel :
             {"Product", "Batched product", "Attention", "Convolution", "Winograd convolution", "Depthwise convolution",
              "Pool", "Norm", "Softmax", "Sum", "Element-wise", "Concat", "Repeat"})
            QVERIFY2(kernels.contains(kernel), kernel);
    }

    void everyInstructionSetGivesTheSame() {
        const auto restore = qScopeGuard([] { hwy::DisableTargets(0); });
        std::set<std::string> kernels;
        for (const int64_t betterTargets : {HWY_AVX2 - 1, 2 * HWY_AVX2 - 1}) {
            hwy::DisableTargets(betterTargets);
            for (uint32_t seed = 0; seed < seedCount(60); ++seed) {
                const RandomNetwork network = randomNetwork(seed, 9);
                QCOMPARE(disagreement(network.model, network.request, 1, kernels), "");
            }
        }
    }

    void sizesBeyondOneBlockGiveTheSame() {
        std::set<std::string> kernels;
        for (const auto& [images, filters] : {std::pair{"2,19,45,47", "24,19,3,3"}, {"1,130,8,7", "140,130,3,3"}}) {
            kernels.clear();
            const std::string graph =
                text("g (float[{}] x, float[{}] w) => (y) {{ c = Conv<pads = [1,1,1,1]>(x, w) y = Relu(c) }}", images,
                     filters);
            QCOMPARE(disagreementWithWeights(graph, kernels), "");
            QVERIFY2(kernels.contains("Winograd convolution"), images);
        }
        for (const char* graph :
             {"g (float[601,801] x, float[801,210] w, float[210] b) => (y) { p = Gemm(x, w, b) y = Gelu(p) }",
              "g (float[2,200,9] x, float[2,9,410] k, float[2,410,5] v, float[200,410] m) => (y) { s = MatMul(x, k) t "
              "= Add(s, m) p = Softmax(t) y = MatMul(p, v) }",
              "g (float[3000,7] x) => (y) <int64[1] first = {0}> { y = ReduceSum(x, first) }"})
            QCOMPARE(disagreementWithWeights(graph, kernels), "");
    }

    void anOpsDefinitionIsFusedToo() {
        std::set<std::string> kernels;
        QCOMPARE(disagreementWithWeights("g (float[2,4,5,8] q, float[2,2,7,8] k, float[2,2,7,8] v) => (y) { y = "
                                         "Attention<is_causal = 1>(q, k, v) }",
                                         kernels, 23),
                 "");
        QVERIFY(kernels.contains("Attention") && kernels.contains("Copy"));
    }

    void anAveragePastThePaddingHasTheRightGradient() {
        const Snapshot model = parse("g (float[1,2,4] x) => (y) { y = AveragePool<kernel_shape = [3], strides = [2], "
                                     "ceil_mode = 1, count_include_pad = 1>(x) }");
        const Gradients gradients =
            orFail(differentiate(model, {.losses = {tensorNamed(*model, "y")}, .isOfAll = true}));
        std::set<std::string> kernels;
        QCOMPARE(disagreement(gradients.model,
                              {orFail(withRandomInputs(*model)), {gradients.of.at(tensorNamed(*model, "x"))}}, 1,
                              kernels),
                 "");
    }

    void soDoTheirGradients() {
        std::set<std::string> kernels;
        for (uint32_t seed = 0; seed < seedCount(100); ++seed) {
            RandomNetwork network = randomNetwork(seed, 5);
            const Gradients gradients =
                orFail(differentiate(network.model, {.losses = {network.request.wanted.front()}, .isOfAll = true}));
            network.request.wanted.resize(1);
            for (const auto& [tensor, gradient] : gradients.of)
                if ((*network.model)[tensor].isInput && !std::ranges::contains(network.request.wanted, gradient))
                    network.request.wanted.push_back(gradient);
            const std::string differing =
                disagreement(gradients.model, network.request, seed % 8 == 0 ? 3 : 1, kernels);
            QVERIFY2(differing.empty(), text("Seed {}: {} differs in\n{}", seed, differing, network.text).c_str());
        }
        for (const char* kernel :
             {"ConvInputGrad", "ConvWeightGrad", "MaxPoolGrad", "AveragePoolGrad", "LayerNormGrad"})
            QVERIFY2(kernels.contains(kernel), kernel);
    }

    void aWatchedTensorIsNeverFusedAway() {
        const Snapshot model = parse(kDense);
        QCOMPARE(stepsOf(model), "Product: MatMul + Add + Add + Relu");
        QCOMPARE(stepsOf(model, {"y", "q"}), "Product: MatMul + Add; Element-wise: Add + Relu");
    }

    void spelledOutPatternsBecomeOneStep() {
        QCOMPARE(stepsOf(parse(R"(g (float[4,8] x, float[8] s, float[8] b) => (y)
                     <int64[1] last = {-1}, float two = {2}, float small = {0.001}> {
                     m = ReduceMean(x, last)  d = Sub(x, m)  p = Pow(d, two)  v = ReduceMean(p, last)  w = Add(v, small)
                     r = Sqrt(w)  n = Div(d, r)  k = Mul(n, s)  y = Add(k, b) })")),
                 "Norm: ReduceMean + Sub + Pow + ReduceMean + Add + Sqrt + Div + Mul + Add");
        QCOMPARE(stepsOf(parse(R"(g (float[4,8] x, float[8,8] w) => (y)
                     <float root = {1.4142135}, float one = {1}, float half = {0.5}> {
                     p = MatMul(x, w)  d = Div(p, root)  e = Erf(d)  s = Add(e, one)  m = Mul(p, s)  y = Mul(m, half) })")),
                 "Product: MatMul + Div + Erf + Add + Mul + Mul");
        QCOMPARE(stepsOf(parse(R"(g (float[2,5,8] q, float[2,7,8] k, float[2,7,8] v) => (y) <float root = {2.8}> {
                     t = Transpose<perm = [0,2,1]>(k)  s = MatMul(q, t)  d = Div(s, root)  p = Softmax(d)
                     y = MatMul(p, v) })")),
                 "Attention: MatMul + Div + Softmax + MatMul");
    }

    void opsInFunctionsAreFusedAndGoByTheirCalls() {
        const Snapshot model = parse(
            "g (float[5,8] x, float[8,8] w) => (y) { p = local.Dense(x, w)  q = local.Dense(p, w)  y = Add(q, x) }" +
            function("Dense (a, b) => (c) { m = MatMul(a, b)  c = Add(m, a) }"));
        QCOMPARE(stepsOf(model), "Product: Dense; Product: Dense; Element-wise: Add");
        std::set<std::string> kernels;
        QCOMPARE(disagreement(model, {orFail(withRandomInputs(*model)), {tensorNamed(*model, "y")}}, 1, kernels), "");
    }

    void aFaultInAFunctionIsReportedOnItsCall() {
        const Snapshot model = parse("g (float[2] x, int64[1] i) => (y) { y = local.Pick(x, i) }" +
                                     function("Pick (a, b) => (c) { c = Gather(a, b) }"));
        const RunRequest request{
            {{tensorNamed(*model, "x"), floats({2}, {1, 2})}, {tensorNamed(*model, "i"), Array::list<int64_t>({5})}}};
        QVERIFY(Session(model, cpuBackend()).run(request).error().op == producerOf(*model, "y"));
    }

    void infinitiesAndNaNPassAsTheyDoOpByOp() {
        constexpr float kInfinity = std::numeric_limits<float>::infinity();
        const Array x = floats({7}, {-kInfinity, -200, -1e-6F, 0, 200, kInfinity, std::nanf("")});
        for (const char* type : {"Relu", "Sigmoid", "Tanh", "Exp", "Erf", "HardSigmoid", "Sqrt"}) {
            const Snapshot model = parse(text("g (float[7] x) => (y) {{ y = {}(x) }}", type));
            const RunRequest request{{{tensorNamed(*model, "x"), x}}};
            const auto resultOn = [&](const Backend& backend) {
                return orFail(orFail(Session(model, backend).run(request)).value(tensorNamed(*model, "y"))).array();
            };
            QVERIFY2(isClose(resultOn(cpuBackend()), resultOn(opByOpBackend())), type);
        }
    }

    void resultsOutliveLaterRuns() {
        const Snapshot model = parse("g (float[2] x) => (y) { y = Neg(x) }");
        Session session(model, cpuBackend());
        std::vector<RunResult> results;
        for (const float value : {1.0F, 2.0F, 3.0F, 4.0F, 5.0F})
            results.push_back(orFail(session.run({{{tensorNamed(*model, "x"), floats({2}, {value, value})}}})));
        for (const auto [index, result] : std::views::enumerate(results))
            QCOMPARE(valuesText(orFail(result.value(tensorNamed(*model, "y")))), text("-{0} -{0}", index + 1));
    }

    void bfloat16RoundsTheFactorsAndNothingElse() {
        const Snapshot model = parse("g (float[1,3] x, float[3,1] w) => (y) { y = MatMul(x, w) }");
        const RunRequest request{{{tensorNamed(*model, "x"), floats({1, 3}, {259, 1, 1024})},
                                  {tensorNamed(*model, "w"), floats({3, 1}, {1, 259, 64})}}};
        const RunResult rounded = orFail(Session(model, bfloat16Backend()).run(request));
        QCOMPARE(valuesText(orFail(rounded.value(tensorNamed(*model, "y")))), text("{}", 260 + 260 + 65536));
        QCOMPARE(orFail(errorOfBFloat16(rounded, request)), 2.0 / (259 + 259 + 65536));
    }

    void bfloat16IsExactOnSmallWholeNumbers() {
        for (const char* graph :
             {"g (float[13,801] x, float[801,70] w) => (y) { y = MatMul(x, w) }",
              "g (float[2,9,6,7] x, float[20,9,3,3] w) => (y) { y = Conv<strides = [2,2]>(x, w) }"}) {
            const Snapshot model = parse(graph);
            RunRequest request{orFail(withRandomInputs(*model))};
            for (Value& value : std::views::values(request.given)) {
                Array whole = value.array().copy();
                for (float& number : whole.writable<float>())
                    number = std::round(8 * number);
                value = whole;
            }
            QCOMPARE(orFail(errorOfBFloat16(orFail(Session(model, bfloat16Backend()).run(request)), request)), 0.0);
        }
    }

    void aTraceHasAnEventForEachStep() {
        const Snapshot model = parse(kDense);
        const Profile profile = profileOf(model, {"y", "q"});
        QCOMPARE(profile.steps[0].multiplyAdds, 5 * 40 * 24);
        QCOMPARE(profile.steps[1].bytes, 3 * 5 * 24 * 4);
        const QJsonArray events =
            QJsonDocument::fromJson(QByteArray::fromStdString(chromeTrace(*model, profile)))["traceEvents"].toArray();
        QCOMPARE(events.size(), 2);
        QCOMPARE(events[1]["ts"].toDouble(), events[0]["dur"].toDouble());
        QCOMPARE(events[0]["args"]["ops"].toArray().size(), 2);
    }

    void aNaNOrAnInfinityReachesOnlyTheWindowsThatHoldIt() {
        const Snapshot open = parse("g (float[1,19,45,47] x, float[24,19,3,3] w) => (y) { y = Conv(x, w) }");
        Values given = orFail(withRandomInputs(*open));
        const TensorId x = tensorNamed(*open, "x");
        ModelEdit edit(open);
        edit.setData(tensorNamed(*open, "w"), store(given.extract(tensorNamed(*open, "w")).mapped().array()));
        const Snapshot model = edit.finish();
        QVERIFY(stepsOf(model).contains("Winograd"));
        Session session(model, cpuBackend());
        for (const float spoiled : {NAN, INFINITY, 0.0F}) {
            Array image = given[x].array().copy();
            image.writable<float>()[20 * 47 + 21] = spoiled;
            const Array y = orFail(orFail(session.run({{{x, image}}})).value(tensorNamed(*model, "y"))).array();
            QCOMPARE(std::ranges::count_if(y.values<float>(), [](float value) { return !std::isfinite(value); }),
                     spoiled == 0 ? 0 : 24 * 3 * 3);
        }
    }

    void reluKeepsANaNOnEveryInstructionSet() {
        const auto restore = qScopeGuard([] { hwy::DisableTargets(0); });
        const Snapshot model =
            parse("g (float[1,3] x) => (y, z) <float[3,1] w = {1, 1, 1}> { y = Relu(x) p = MatMul(x, w) z = Relu(p) }");
        for (const int64_t betterTargets : {int64_t{0}, int64_t{HWY_AVX2 - 1}, int64_t{2 * HWY_AVX2 - 1}}) {
            hwy::DisableTargets(betterTargets);
            const RunResult result =
                orFail(Session(model, cpuBackend()).run({{{tensorNamed(*model, "x"), floats({1, 3}, {-1, NAN, 2})}}}));
            QVERIFY(isClose(orFail(result.value(tensorNamed(*model, "y"))).array(), floats({1, 3}, {0, NAN, 2})));
            QVERIFY(isClose(orFail(result.value(tensorNamed(*model, "z"))).array(), floats({1, 1}, {NAN})));
        }
    }
};

const bool kRegistered = registerSuite<FastPathTest>();

} // namespace tensorloom::test

#include "fast_path_test.moc"
