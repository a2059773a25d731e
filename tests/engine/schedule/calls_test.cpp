#include "engine/generation/memory_growth.h"
#include "engine/graph/queries.h"
#include "engine/outline/inlining.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/session.h"
#include "engine/schedule/plan_check.h"
#include "engine/schedule/rules.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

namespace tensorloom::test {
namespace {

using Bytes = std::vector<int64_t>;

Plan scheduled(const Snapshot& model, const PlanOptions& options = {}) {
    return orFail(planSchedule(*model, inferShapes(*model), options));
}

// The most that each step held, or -1. Its results must be those of the fast path.
Bytes measuredIn(const Snapshot& model, const Plan& plan, const Values& given) {
    Bytes measured(plan.steps.size(), -1);
    const RunResult result = orFail(Session(model, opByOpBackend(), std::make_shared<const Plan>(plan))
                                        .run({given}, {.onMemory = [&](int step, int64_t bytes) {
                                                 measured[step] = std::max(measured[step], bytes);
                                             }}));
    const RunResult fast = orFail(Session(model, cpuBackend()).run({given}));
    for (const Declaration& output : model->main().outputs)
        if (!isClose(orFail(result.value(output.tensor)).array(), orFail(fast.value(output.tensor)).array(), 1e-5))
            fail("'{}' differs.", (*model)[output.tensor].name);
    return measured;
}

} // namespace

class CallsTest : public QObject {
    Q_OBJECT

    // The file has both widenings first.
    const std::string m_wide = function(R"(F (i) => (o) { a = Concat<axis = 0>(i, i) b = Concat<axis = 0>(i, i, i)
        p = Gather(a, first) q = Gather(b, first) first = Constant<value = int64[1] {0}>() s = Add(p, q) o = Add(i, s) })");

private slots:
    void countsEachCallWithItsOwnSizes() {
        const Snapshot model =
            parse("g (float[100] p, float[10] q) => (float[1] r, float[1] s) { r = local.F(p) s = local.F(q) }" +
                  function("F (i) => (o) { a = Relu(i) b = Sin(a) o = ReduceMax(b) }"));
        const Plan plan = scheduled(model, {.policy = Policy::File});
        QCOMPARE(plan.liveBytes, (Bytes{400, 400, 404, 44, 44, 48}));
        QCOMPARE(plan.bytesByPlace(), (Bytes{404, 48}));
        QCOMPARE(plan.arenaBytes, 404);
        QCOMPARE(plan.pathTo(*model, 4), (std::vector{producerOf(*model, "s"), producerOf(*model, "b")}));
    }

    void anArgumentDiesAtItsLastReaderInside() {
        const Snapshot model = parse("g (float[100] x) => (float[3] y) { a = Relu(x) y = local.F(a) }" +
                                     function("F (i) => (o) { m = ReduceMax(i) o = Concat<axis = 0>(m, m, m) }"));
        QCOMPARE(scheduled(model).liveBytes, (Bytes{400, 404, 16}));
    }

    void oneOrderServesAllCallsAndIsSavedWithTheModel() {
        const Snapshot model = parse("g (float[100] x) => (float[100] y) { t = local.G(x) y = local.F(t) }" + m_wide +
                                     function("G (j) => (k) { n = Neg(j) k = local.F(n) }"));
        const Plan plan = scheduled(model);
        QCOMPARE(plan.peakBytes, scheduled(orFail(inlineAll(model))).peakBytes);
        QVERIFY(plan.isOptimal());
        QCOMPARE_LT(plan.peakBytes, scheduled(model, {.policy = Policy::File}).peakBytes);
        for (int step = 1; step <= 7; ++step)
            QCOMPARE(plan.pathTo(*model, step).back(), plan.pathTo(*model, step + 7).back());
        const Snapshot ordered = orFail(withOrder(model, plan.wholeOrder(*model)));
        QCOMPARE(scheduled(ordered, {.policy = Policy::File}).liveBytes, plan.liveBytes);
        QCOMPARE(measuredIn(model, plan, orFail(withRandomInputs(*model))).at(plan.peakStep), plan.peakBytes);
    }

    void aCallMayReturnItsArgumentOrOneResultTwice() {
        const Snapshot model = parse(R"(g (float[8] x) => (float[8] y) {
            a = Relu(x) p, q, r = local.F(a) s = Sin(q) t = Add(p, s) y = Mul(t, r) })" +
                                     function("F (i) => (i, o, o) { o = Neg(i) }"));
        for (const bool shares : {true, false})
            QVERIFY(!measuredIn(model, scheduled(model, {.sharesBuffers = shares}), orFail(withRandomInputs(*model)))
                         .empty());
    }

    void aFailureInsideACallNamesTheWayThere() {
        const Snapshot model = parse("g (float[2] x, int64[1] at) => (float[1] y) { y = local.F(x, at) }" +
                                     function("F (i, j) => (o) { n = Neg(i) o = Gather(n, j) }"));
        Values given = orFail(withRandomInputs(*model));
        given[tensorNamed(*model, "at")] = Array::scalar(int64_t{7}).reshaped({1});
        const Diagnostic problem = Session(model, opByOpBackend()).run({given}).error();
        QCOMPARE(problem.op, producerOf(*model, "y"));
        QVERIFY2(problem.message.starts_with("Inside it, Gather that makes 'o'"), problem.message.c_str());
    }

    void aBranchLetsGoOfWhatItReadsFromOutside() {
        const Snapshot model = parse(R"(g (float[10] x, bool c) => (float[1] y) { a = Relu(x)
            y = If(c) <then_branch = t () => (float[1] p) { w = Concat<axis = 0>(a, a) v = Neg(w) p = Gather(v, at)
                                                            at = Constant<value = int64[1] {3}>() },
                       else_branch = e () => (float[1] q) { q = Gather(x, at2) at2 = Constant<value_ints = [1]>() }> })");
        const Plan plan = scheduled(model);
        QCOMPARE(plan.peakBytes, 40 + 80 + 4);
        QCOMPARE(plan.arenaBytes, plan.peakBytes);
        const auto stepOf = [&](const char* name) {
            return std::ranges::find(plan.steps, producerOf(*model, name)) - plan.steps.begin();
        };
        QCOMPARE(plan.liveBytes[stepOf("v")], 80 + 4);
        Values given = orFail(withRandomInputs(*model));
        for (const bool holds : {true, false}) {
            given[tensorNamed(*model, "c")] = Array::scalar(holds);
            QCOMPARE(measuredIn(model, plan, given)[stepOf("v")], holds ? 80 : -1);
        }
    }

    void aLoopKeepsWhatItReadsAndNeverOverwritesIt() {
        const Snapshot model = parse(R"(g (float[4] x) => (float[4] y, float[4] z, float[3, 4] all) <int64 n = {3}> {
            a = Relu(x) b = Cos(x)
            y, z, all = Loop(n, , b, x) <body = l (int64 i, bool go, float[4] u, float[4] v) =>
                                                  (bool on, float[4] u2, float[4] v2, float[4] each) {
                on = Identity(go) each = Sin(a) u2 = local.F(v) v2 = Add(u, each) }> })" +
                                     function("F (i) => (o) { t = Neg(i) o = Exp(t) }"));
        Plan plan = scheduled(model);
        QCOMPARE(plan.peakBytes, 2 * 16 + (2 * 16 + 48) + 3 * 16);
        QVERIFY(plan.isOptimal());
        QVERIFY(!std::ranges::contains(measuredIn(model, plan, orFail(withRandomInputs(*model))), -1));

        --std::ranges::find(plan.lifetimes, tensorNamed(*model, "a"), &Lifetime::tensor)->last;
        QCOMPARE(checkPlan(*model, inferShapes(*model), plan).error().message, "'a' is needed after its lifetime.");
    }

    void aDecodersCacheIsCountedApart() {
        const Snapshot model = parse(R"(g (int64[1, n] input_ids, float[1, 1, past, 2] "past_key_values.0") =>
                                          (float[1, n, 2] logits, float[1, 1, all, 2] "present.0")
                                          <float[2, 2] table = {1, 2, 3, 4}, int64[1] axis = {1}> {
            logits = Gather(table, input_ids) fresh = Unsqueeze(logits, axis)
            "present.0" = Concat<axis = 2>("past_key_values.0", fresh) })");
        const MemoryAtLength at = orFail(memoryAgainstLength(model, {})).at(2);
        QCOMPARE((Bytes{at.tokens, at.promptBytes, at.stepBytes, at.cacheBytes}), (Bytes{64, 512, 8, 512}));
        QVERIFY(!memoryAgainstLength(parse("g (float[2] x) => (float[2] y) { y = Neg(x) }"), {}));
    }
};

const bool kRegistered = registerSuite<CallsTest>();

} // namespace tensorloom::test

#include "calls_test.moc"
