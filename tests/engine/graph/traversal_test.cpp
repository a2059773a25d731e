#include "engine/base/text.h"
#include "engine/graph/traversal.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

namespace tensorloom::test {
namespace {

using enum Traversal::Direction;
using enum Traversal::Order;
using enum Traversal::Calls;

std::string namesOf(const Model& model, const std::vector<TensorId>& tensors) {
    std::vector<std::string> names;
    for (const TensorId tensor : tensors)
        names.push_back(model[tensor].name);
    return joined(names, " ");
}

std::string walk(const Snapshot& model, const std::string& start, const Traversal& how) {
    return namesOf(*model, reachableFrom(*model, std::array{tensorNamed(*model, start)}, how));
}

Snapshot diamond() {
    return parse("g (float[2] x) => (float[2] y) { a = Relu(x) b = Tanh(x) c = Sin(a) y = Add(c, b) }");
}

Snapshot twoCalls() {
    return parse("g (float[2] p, float[2] q) => (float[2] r, float[2] s) { r = local.F(p, q) s = local.F(q, p) }" +
                 function("F (i, unused) => (o) { o = Relu(i) }"));
}

} // namespace

class TraversalTest : public QObject {
    Q_OBJECT

private slots:
    void visitsInTheOrderAskedFor() {
        QCOMPARE(walk(diamond(), "x", {}), "x a b c y");
        QCOMPARE(walk(diamond(), "x", {.order = DepthFirst}), "x a c y b");
        QCOMPARE(walk(diamond(), "y", {.direction = Backwards, .order = DepthFirstAfter}), "x a c b y");
        QCOMPARE(walk(diamond(), "b", {.direction = Both}), "b y x c a");
    }

    void aFilterBlocksSteps() {
        const Snapshot model = diamond();
        QCOMPARE(walk(model, "x", {.filter = [&](OpId op, TensorId, TensorId) { return !(*model)[op].is("Relu"); }}),
                 "x b y");
    }

    void leavesAFunctionByTheCallItEnteredOrByAll() {
        QCOMPARE(walk(twoCalls(), "p", {}), "p r s");
        QCOMPARE(walk(twoCalls(), "p", {.calls = ReturnToCaller}), "p i unused o r");
        QCOMPARE(walk(twoCalls(), "p", {.calls = ReturnToAll}), "p i unused o r s");
    }

    void rootsLookThroughCalls() {
        const Snapshot model = twoCalls();
        QCOMPARE(namesOf(*model, rootsOf(*model, tensorNamed(*model, "s"))), "q");
    }

    void whatABodyReadsIsAWire() {
        const Snapshot model = parse(R"(g (bool c, float[2] x) => (float[2] y) { n = Neg(x) y = If(c) <
            then_branch = t () => (float[2] a) { a = Relu(n) }, else_branch = e () => (float[2] b) { b = Neg(x) }> })");
        QVERIFY(dependsOn(*model, producerOf(*model, "y"), producerOf(*model, "n")));
        QCOMPARE(opsDownstreamOf(*model, std::array{tensorNamed(*model, "n")}), std::vector{producerOf(*model, "y")});
        QCOMPARE(walk(model, "n", {.calls = ReturnToCaller}), "n a y");
    }

    void predecessorsReachThroughOpsOutsideTheSet() {
        const Snapshot model = diamond();
        const OpId a = producerOf(*model, "a");
        const OpId b = producerOf(*model, "b");
        const OpId y = producerOf(*model, "y");
        QVERIFY(dependsOn(*model, y, a) && dependsOn(*model, y, b));
        QVERIFY(!dependsOn(*model, b, a));
    }

    void aViewChainStopsAtComputation() {
        const Snapshot model =
            parse("g (float[2,2] x) => (float[2,2] y) { a = Flatten(x) b = Identity(a) y = Relu(b) }");
        const TensorId x = tensorNamed(*model, "x");
        QCOMPARE(*viewChain(*model, x, tensorNamed(*model, "b")),
                 (std::vector{producerOf(*model, "a"), producerOf(*model, "b")}));
        QVERIFY(!viewChain(*model, x, tensorNamed(*model, "y")));
    }

    void aCycleEnds() {
        QCOMPARE(walk(parse("g (float[2] x) => (float[2] b) { a = Add(x, b) b = Relu(a) }"), "x", {}), "x a b");
    }
};

const bool kRegistered = registerSuite<TraversalTest>();

} // namespace tensorloom::test

#include "traversal_test.moc"
