#include "engine/runtime/inputs.h"
#include "engine/runtime/session.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

namespace tensorloom::test {

class SessionTest : public QObject {
    Q_OBJECT

private slots:
    void onlyTheOpsBetweenGivenAndWantedRun() {
        const Snapshot model =
            parse("g (float[2] x) => (float[2] y) { a = Neg(x) b = Abs(a) c = Add(b, b) d = Neg(c) y = Relu(d) }");
        const auto id = [&](const char* name) { return tensorNamed(*model, name); };
        const RunResult result =
            orFail(Session(model, cpuBackend()).run({{{id("a"), floats({2}, {-1, 2})}}, {id("c")}}));
        QCOMPARE(valuesText(orFail(result.value(id("c")))), "2 4");
        QCOMPARE(result.program().plan.order.size(), 2);
        QVERIFY(result.value(id("b")).error().message.contains("released"));
        QVERIFY(result.value(id("d")).error().message.contains("not computed"));
    }

    void allMissingInputsAreListed() {
        const Snapshot model = parse("g (float[2] p, float[2] q, float[2] spare) => (float[2] y) { y = Add(p, q) }");
        QCOMPARE(Session(model, cpuBackend()).run({}).error().message, "No value is given for the inputs 'p' and 'q'.");
    }

    void aGivenTensorCutsACycle() {
        const Snapshot model = parse("g (float[1] x) => (float[1] y) { t = Add(x, y) y = Neg(t) }");
        QVERIFY(tryRun(model).error().message.contains("cycle"));
        const RunResult result =
            orFail(Session(model, cpuBackend()).run({{{tensorNamed(*model, "t"), floats({1}, {3})}}}));
        QCOMPARE(valuesText(orFail(result.value(tensorNamed(*model, "y")))), "-3");
    }

    void anInputThatContradictsItsShapeIsRefusedWithBoth() {
        const Snapshot model = parse("g (float[n,2] p, float[n] q) => (float[n] y) { y = Neg(q) }");
        const std::string fixed = tryRun(model, {floats({1, 3}, {1, 2, 3})}).error().text();
        QVERIFY2(fixed.contains("n×2") && fixed.contains("1×3"), fixed.c_str());
        const std::string symbolic = tryRun(model, {floats({1, 2}, {1, 2}), floats({2}, {1, 2})}).error().text();
        QVERIFY2(symbolic.contains("n is 1, by the input 'p'"), symbolic.c_str());
    }

    void thePlanIsKeptUntilSizesChangeAndResultsOutliveIt() {
        const Snapshot model = parse("g (float[n] x) => (float[n] y) { t = Neg(x) y = Add(t, t) }");
        Session session(model, cpuBackend());
        const auto runOn = [&](const Array& x) { return orFail(session.run({{{tensorNamed(*model, "x"), x}}})); };
        const RunResult first = runOn(floats({1}, {1}));
        const RunResult second = runOn(floats({1}, {5}));
        const RunResult third = runOn(floats({2}, {1, 2}));
        QVERIFY(&first.program() == &second.program() && &first.program() != &third.program());
        QCOMPARE(valuesText(orFail(first.value(tensorNamed(*model, "y")))), "-2");
    }

    void aValueHandedOnByABodyIsNotOverwritten() {
        const Snapshot model = parse(R"(g (bool c, float[2] x) => (float[2] y) {
            a = Neg(x)
            kept = If(c) <then_branch = t () => (float[2] p) { p = Identity(a) }, else_branch = e () => (float[2] q) { q = Identity(x) }>
            list = SequenceConstruct(a)
            b = Mul(kept, a)
            d = Add(b, b)
            again = ConcatFromSequence<axis = 0>(list)
            y = Sum(d, kept, again) })");
        const RunRequest request{
            {{tensorNamed(*model, "c"), Array::scalar(true)}, {tensorNamed(*model, "x"), floats({2}, {2, 3})}}};
        for (const Backend* backend : {&cpuBackend(), &opByOpBackend()})
            QCOMPARE(valuesText(orFail(orFail(Session(model, *backend).run(request)).value(tensorNamed(*model, "y")))),
                     "4 12");
    }

    void aLoopDoesNotTakeItsCarriedValueForAConstant() {
        const Snapshot model = parse(R"(g () => (float[1,1] y) <int64 trips = {3}, float[1,1] two = {2}> {
            y = Loop(trips, "", two) <body = b (int64 i, bool go, float[1,1] v) => (bool on, float[1,1] squared) {
                on = Identity(go)
                squared = MatMul(v, v) }> })");
        QCOMPARE(valuesText(run(model)[0]), "256");
    }

    void callsPassAttributesAndLeaveOperandsOut() {
        const Snapshot model = parse(
            "g (float[2] x) => (float[2] y) { y = local.F<slope = 0.5>(x) }" +
            function(R"(F <slope> (a, top) => (b) { t = LeakyRelu<alpha: float = @slope>(a) b = Clip(t, "", top) })"));
        QCOMPARE(valuesText(run(model, {floats({2}, {-4, 9})})[0]), "-2 9");
    }

    void aFaultInsideACallNamesBothOps() {
        const Snapshot model = parse("g (float[2] x, int64 i) => (float y) { [outer] y = local.F(x, i) }" +
                                     function("F (a, j) => (b) { [inner] b = Gather(a, j) }"));
        const std::string message = tryRun(model, {floats({2}, {1, 2}), Array::scalar<int64_t>(7)}).error().text();
        QVERIFY2(message.contains("'outer'") && message.contains("'inner'") && message.contains("7"), message.c_str());
    }

    void aRunStopsWhenAsked() {
        const Snapshot model = parse("g (float[2] x) => (float[2] y) { a = Sin(x) b = Sin(a) y = Sin(b) }");
        std::stop_source stop;
        int steps = 0;
        const auto onStep = [&](int, int) {
            if (++steps == 2)
                stop.request_stop();
        };
        const auto result = Session(model, cpuBackend())
                                .run({orFail(withRandomInputs(*model))}, {.stop = stop.get_token(), .onStep = onStep});
        QCOMPARE(result.error().message, "The run was cancelled.");
        QCOMPARE(steps, 2);
    }

    void randomInputsAreValidIndicesAndMasksOfOnes() {
        const Snapshot model =
            parse(R"(g (int64[batch,seq] ids, int64[batch,seq] attention_mask, float[5,2] table) => (float[?,?,?] y) {
            turned = Transpose(ids)
            y = Gather(table, turned) })");
        const Values inputs = orFail(withRandomInputs(*model));
        const auto distinct = [&](const char* name) {
            return inputs.at(tensorNamed(*model, name)).array().toVector<int64_t>() | std::ranges::to<std::set>();
        };
        QVERIFY(distinct("ids") == (std::set<int64_t>{0, 1, 2, 3, 4}));
        QVERIFY(distinct("attention_mask") == std::set<int64_t>{1});
        QCOMPARE(shapeText(inputs.at(tensorNamed(*model, "ids")).array().shape()), "1×128");
    }
};

const bool kRegistered = registerSuite<SessionTest>();

} // namespace tensorloom::test

#include "session_test.moc"
