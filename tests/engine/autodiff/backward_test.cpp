#include "engine/autodiff/recompute.h"
#include "engine/graph/loss_relation.h"
#include "engine/graph/queries.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/session.h"
#include "engine/schedule/rules.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "engine/training/setup_edits.h"
#include "engine/training/training_step.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

namespace tensorloom::test {
namespace {

Snapshot withLoss(const std::string& graph, const std::string& loss = "loss") {
    const Snapshot model = parse(graph);
    return orFail(markLoss(model, tensorNamed(*model, loss), true));
}

std::string gradientOf(const Snapshot& model, const std::string& tensor) {
    const Gradients gradients = orFail(differentiate(model));
    const auto found = gradients.of.find(tensorNamed(*model, tensor));
    if (found == gradients.of.end())
        return "none";
    return valuesText(orFail(
        orFail(Session(gradients.model, opByOpBackend()).run({.wanted = {found->second}})).value(found->second)));
}

std::string orderOf(const Snapshot& model, Policy policy, OpRole role) {
    std::vector<std::string> names;
    for (const OpId op : orFail(planSchedule(*model, inferShapes(*model), {.policy = policy})).order) {
        const OpAnnotations& marks = annotationsOf((*model)[op]);
        const std::string name = displayName(*model, marks.forwardOp ? marks.forwardOp : op);
        if (marks.role == role && !(*model)[op].is("Add") && !std::ranges::contains(names, name))
            names.push_back(name);
    }
    return joined(names, " ");
}

Snapshot deepNetwork(const std::string& activation) {
    std::string ops;
    for (int layer = 0; layer < 12; ++layer)
        ops += text("m{0} = MatMul(a{0}, w) t{0} = Tanh(m{0}) a{1} = {2}(t{0})\n", layer, layer + 1, activation);
    return withLoss("g (float[64,2] a0) => (float loss) <float[2,2] w = {1, 0.5, -0.5, 1}> {" + ops +
                    "loss = ReduceSum <keepdims = 0> (a12) }");
}

std::vector<Array> outputsOf(const TrainingStep& step) {
    std::vector<Array> outputs;
    for (const Value& value : run(step.model()))
        outputs.push_back(value.array());
    return outputs;
}

} // namespace

class BackwardTest : public QObject {
    Q_OBJECT

private slots:
    void contributionsAddUpAndStopWhereTheyAreTold() {
        Snapshot model = withLoss("g () => (float[2] loss) <float[2] w = {2, 3}, float[2] v = {1, 1}> { a = Mul(w, w) "
                                  "b = Mul(w, v) loss = Add(a, b) }");
        QCOMPARE(gradientOf(model, "w"), "5 7");
        QCOMPARE(gradientOf(setStopsGradient(model, tensorNamed(*model, "a"), true), "w"), "1 1");
        QCOMPARE(gradientOf(orFail(markLoss(model, tensorNamed(*model, "b"), true)), "w"), "6 8");
        model = orFail(setFrozen(model, std::vector{tensorNamed(*model, "v")}, true));
        QCOMPARE(gradientOf(model, "v"), "none");
    }

    void aGradientPassesThroughCalls() {
        const Snapshot model =
            withLoss("g () => (float[2] loss) <float[2] w = {2, 3}> { a = local.Square(w) loss = local.Square(a) }" +
                     function("Square (x) => (y) { y = Mul(x, x) }"));
        QCOMPARE(gradientOf(model, "w"), "32 108");
        QCOMPARE(gradientOf(model, "a"), "8 18");
        const Gradients gradients = orFail(differentiate(model));
        QCOMPARE(gradients.origins[gradients.steps.back().forward], producerOf(*model, "a"));
    }

    void anOpWithoutAGradientIsNamed() {
        const Snapshot model = withLoss("g () => (float loss) <float[1,1] w = {2}> { [volume] loss = Det(w) }");
        QVERIFY(differentiate(model).error().text().starts_with("Det 'volume': It has no gradient"));
    }

    void theCreationPolicyRunsGradientsLatestFirst() {
        const Snapshot parsed = withLoss("g () => (float[2] loss) <float[2] x = {1, 2}> { [D] d = Sin(p) [B] b = "
                                         "Sin(q) [A] q = Sin(x) [C] p = Sin(x) "
                                         "[Sum] r = Sum(d, b) [E] y = Sin(r) [F] loss = Sin(y) }");
        const Snapshot model = orFail(differentiate(parsed)).model;
        QCOMPARE(orderOf(model, Policy::Creation, OpRole::Forward), "A B C D Sum E F");
        QCOMPARE(orderOf(model, Policy::Creation, OpRole::Gradient), "F E B A D C");
    }

    void everyOpHasARelationToTheLoss() {
        const Snapshot model = withLoss("g (float[2] x) => (float[2] after, float[2] aside) { a = Sin(x) loss = Sin(a) "
                                        "helper = Cos(x) after = Add(loss, helper) aside = Tan(x) }");
        const auto relationOf = [](const Snapshot& of, const char* name) {
            return lossRelationsOf(*of).at(producerOf(*of, name));
        };
        QCOMPARE(relationOf(model, "a"), LossRelation::LeadsTo);
        QCOMPARE(relationOf(model, "after"), LossRelation::FollowsFrom);
        QCOMPARE(relationOf(model, "helper"), LossRelation::ServesBackward);
        QCOMPARE(relationOf(model, "aside"), LossRelation::None);
        const std::string order = orderOf(model, Policy::Creation, OpRole::Forward);
        QVERIFY(order.find("aside") < order.find("loss"));
        const auto withRule = [&](const char* earlier, const char* later) {
            return orFail(addOrderRule(model, {producerOf(*model, earlier), producerOf(*model, later)}));
        };
        QCOMPARE(relationOf(withRule("after", "aside"), "aside"), LossRelation::FollowsFrom);
        QCOMPARE(relationOf(withRule("helper", "a"), "helper"), LossRelation::LeadsTo);
    }

    void aBudgetIsMetWithTheSameGradientsUnderEveryPolicy() {
        const Snapshot model = deepNetwork("Sin");
        const TrainingStep plain = orFail(makeTrainingStep(model, {.hasOptimiser = false}));
        const int64_t peak = orFail(planSchedule(*plain.model(), inferShapes(*plain.model()))).peakBytes;
        const TrainingStep lean = orFail(makeTrainingStep(
            orFail(setTrainingSetup(model, {.memoryBudget = peak * 6 / 10})), {.hasOptimiser = false}));
        QVERIFY(lean.recomputation.peakBytes <= peak * 6 / 10);
        QCOMPARE(lean.recomputation.multiplyAdds, lean.recomputation.multiplyAddsBefore); // the Sins alone will do
        for (const Policy policy : {Policy::Memory, Policy::File, Policy::Creation})
            QVERIFY(orFail(planSchedule(*lean.model(), inferShapes(*lean.model()), {.policy = policy})).peakBytes <=
                    peak * 7 / 10);
        QVERIFY(isClose(outputsOf(lean)[1], outputsOf(plain)[1]));
    }

    void aRecomputedDropoutRepeatsItsDraw() {
        Snapshot model = orFail(
            setTrainingSetup(deepNetwork("Dropout"), {.optimiser = TrainingSetup::Optimiser::Sgd, .momentum = 0}));
        const TrainingStep plain = orFail(makeTrainingStep(model));
        model = markRecomputed(model, std::vector{producerOf(*model, "a3"), producerOf(*model, "a9")}, true);
        const TrainingStep marked = orFail(makeTrainingStep(model));
        QCOMPARE(marked.recomputation.ops.size(), 2);
        QVERIFY(marked.recomputation.peakBytes < marked.recomputation.peakBytesBefore);
        const auto weightsAfter = [](const TrainingStep& step) {
            const RunResult result =
                orFail(Session(step.model(), opByOpBackend()).run({orFail(withRandomInputs(*step.model()))}));
            return orFail(result.value(step.updates[0].after)).array();
        };
        QVERIFY(isClose(weightsAfter(marked), weightsAfter(plain), 1e-6));
    }

    void weightsThatShareAGradientEachGetAnOutput() {
        const Snapshot model =
            orFail(withGradientOutputs(withLoss("g () => (float[2] loss) <float[2] v = {1, 2}, float[2] w = {3, 4}> { "
                                                "s = Add(v, w) loss = Mul(s, s) }"),
                                       {}));
        const auto nameAt = [&](int place) { return (*model)[model->main().outputs.at(place).tensor].name; };
        QCOMPARE(nameAt(1) + " " + nameAt(2), "v.grad w.grad");
    }

    void aLoopThatRunsNoTimesHandsItsGradientOn() {
        const Snapshot model = withLoss(R"(g (int64 trips) => (float[1] loss) <float[1] w = {3}> {
            loss = Loop(trips, , w) <body = b (int64 i, bool go, float[1] v) => (bool go, float[1] next) { next = Mul(v, v) }> })");
        const Snapshot gradients = orFail(withGradientOutputs(model, {}));
        QCOMPARE(valuesText(run(gradients, {Array::scalar<int64_t>(0)}).back()), "1");
        QCOMPARE(valuesText(run(gradients, {Array::scalar<int64_t>(1)}).back()), "6");
    }

    void aWhollyMaskedRowThatIsGuardedHasNoSlope() {
        const Snapshot model =
            withLoss(R"(g () => (float[2] loss) <float[2] w = {1, 2}, float mask = {-inf}, float zero = {0}> {
            s = Add(w, mask) p = Softmax(s) bad = IsNaN(p) loss = Where(bad, zero, p) })");
        QCOMPARE(gradientOf(model, "w"), "0 0");
    }
};

const bool kRegistered = registerSuite<BackwardTest>();

} // namespace tensorloom::test

#include "backward_test.moc"
