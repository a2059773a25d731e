#include "engine/graph/annotations.h"
#include "engine/graph/model_edit.h"
#include "engine/graph/pattern.h"
#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "engine/schedule/op_move.h"
#include "engine/schedule/rules.h"
#include "tests/engine/random_graphs.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QTemporaryDir>

#include <random>

namespace tensorloom::test {
namespace {

// Ops are named by their results.
Snapshot branches() {
    return parse(R"(g (float[8] x) => (float[1] y) {
        a = Concat<axis = 0>(x, x)  b = Concat<axis = 0>(x, x, x)  c = Concat<axis = 0>(x, x, x, x)
        p = ReduceMax(a)  q = ReduceMax(b)  r = ReduceMax(c)  y = Sum(p, q, r) })");
}

Plan planOf(const Snapshot& model, Policy policy = Policy::Memory) {
    return orFail(planSchedule(*model, inferShapes(*model), {.policy = policy}));
}

std::string namesOf(const Snapshot& model, const std::vector<OpId>& ops) {
    std::vector<std::string> names;
    for (const OpId op : ops)
        names.push_back(displayName(*model, op));
    return joined(names, " ");
}

std::string orderOf(const Snapshot& model, Policy policy = Policy::Memory) {
    return namesOf(model, planOf(model, policy).order);
}

std::vector<OpId> opsOf(const Snapshot& model, const std::string& letters) {
    std::vector<OpId> ops;
    for (const char letter : letters)
        ops.push_back(producerOf(*model, {letter}));
    return ops;
}

OrderRule ruleOf(const Snapshot& model, const std::string& letters, bool isTied = false) {
    return {opsOf(model, letters)[0], opsOf(model, letters)[1], isTied};
}

Snapshot withRule(const Snapshot& model, const std::string& letters, bool isTied = false) {
    return orFail(addOrderRule(model, ruleOf(model, letters, isTied)));
}

} // namespace

class RulesTest : public QObject {
    Q_OBJECT

private slots:
    void runsByCreationAndThenGradientsInReverse() {
        const Snapshot written = parse(R"(g (float[1] x) => (float[1] a, float[1] c) {
            D = Sin(C)  B = Sin(A)  A = Sin(x)  C = Sin(x)  E = Sin(S)  F = Sin(E)  S = Sum(D, B)
            c = Cos(d)  a = Cos(b)  d = Cos(e)  b = Cos(e)  e = Cos(f)  f = Cos(F) })");
        ModelEdit edit(written);
        for (const char letter : std::string("abcdef"))
            annotate(edit.change(producerOf(*written, {letter})), [&](OpAnnotations& op) {
                op.forwardOp = producerOf(*written, {static_cast<char>(letter - 'a' + 'A')});
            });
        QCOMPARE(orderOf(edit.finish(), Policy::Creation), "A B C D S E F f e b a d c");
    }

    void obeysARuleAtAPriceAndStillProvesTheOptimum() {
        QCOMPARE(orderOf(branches()).substr(0, 3), "c r");
        const Snapshot model = withRule(withRule(branches(), "ac"), "cp");
        QCOMPARE(orderOf(model).substr(0, 3), "a c");
        QCOMPARE(planOf(model).peakBytes, 64 + 128 + 4);
        QVERIFY(planOf(model).isOptimal());
    }

    void refusesARuleThatClosesACycle() {
        const Snapshot model = withRule(branches(), "pb");
        QCOMPARE(addOrderRule(model, ruleOf(model, "qa")).error().message,
                 "With the ordering rules, Concat that makes 'a', ReduceMax that makes 'p', Concat that makes 'b' and "
                 "ReduceMax that makes 'q' form a cycle: each waits for the one before.");
        QCOMPARE(namesOf(model, cycleClosedBy(model, ruleOf(model, "qa"))), "a p b q");
        QVERIFY(!addOrderRule(model, ruleOf(model, "aa")));
        QVERIFY(!setPhase(orFail(setPhase(model, opsOf(model, "a"), 2)), opsOf(model, "q"), 1));
    }

    void runsTiedOpsTogetherWherePossible() {
        QCOMPARE(orderOf(withRule(branches(), "ap", true), Policy::Creation), "a p b c q r y");
        QCOMPARE(orderOf(withRule(branches(), "py", true), Policy::Creation), "a b c q r p y");
        QCOMPARE(orderOf(withRule(withRule(branches(), "ap", true), "py", true), Policy::Creation), "b c q r a p y");
        QVERIFY(orderOf(withRule(branches(), "ab", true)).contains("a b"));
        QVERIFY(orderOf(withRule(branches(), "ay", true)).ends_with("a p y"));
    }

    void runsTheHighestPriorityOfTheReadyOps() {
        Snapshot model = orFail(setPriority(branches(), opsOf(branches(), "bq"), 2));
        model = orFail(setPriority(model, opsOf(model, "c"), -1));
        QCOMPARE(orderOf(model), "b q a p c r y");
        QCOMPARE(orderOf(model, Policy::Creation), "b q a p c r y");
    }

    void runsPhasesAndStagesInTurn() {
        Snapshot model = orFail(setPhase(branches(), opsOf(branches(), "bq"), 0));
        model = orFail(setPhase(model, opsOf(model, "ac"), 5));
        model = orFail(setStage(orFail(setStage(model, opsOf(model, "p"), 0)), opsOf(model, "c"), 1));
        for (const Policy policy : {Policy::Memory, Policy::Creation, Policy::File})
            QCOMPARE(orderOf(model, policy), "b q a p c r y");
        QCOMPARE(orderOf(clearOrdering(model)), orderOf(branches()));
    }

    void keepsAPinnedOpAtItsStep() {
        const Snapshot ordered = orFail(withOrder(branches(), opsOf(branches(), "apbcqry")));
        QCOMPARE(orderOf(orFail(setPinned(ordered, opsOf(ordered, "p"), true))), "a p c r b q y");
        QVERIFY(!withOrder(branches(), opsOf(branches(), "pabcqry")));
    }

    void freezesAnOrderIntoRules() {
        const Snapshot model = orFail(freezeOrder(branches(), opsOf(branches(), "bacrpqy")));
        QCOMPARE(orderOf(model), "b a c r p q y");
        QCOMPARE(annotationsOf(*model).orderRules.size(), 4);
    }

    // The checker inside planSchedule() knows rules, phases and stages.
    void plansUnderAnyMixOfRulesThatWereAccepted() {
        int accepted = 0;
        for (uint32_t seed = 0; seed < 60; ++seed) {
            std::mt19937 random(seed);
            Snapshot model = randomGraph(seed, 30, 12);
            const auto any = [&] { return model->main().ops[random() % 30]; };
            for (int turn = 0; turn < 12; ++turn) {
                const std::array ops{any()};
                const int number = static_cast<int>(random() % 3);
                const Result<Snapshot> next = turn % 6 == 0   ? setPhase(model, ops, number)
                                              : turn % 6 == 1 ? setPriority(model, ops, number)
                                              : turn % 6 == 2 ? setPinned(model, ops, number == 0)
                                                              : addOrderRule(model, {ops[0], any(), number > 0});
                accepted += next.has_value();
                model = next.value_or(model);
            }
            QCOMPARE_LE(planOf(model).lowerBoundBytes, planOf(model, Policy::Creation).peakBytes);
            QCOMPARE(planOf(model, Policy::File).order.size(), 30);
        }
        QCOMPARE_GT(accepted, 500);
    }

    void removesTheRulesOfARemovedOp() {
        const Snapshot model = withRule(withRule(branches(), "ab"), "bc");
        ModelEdit edit(model);
        edit.removeOp(producerOf(*model, "a"));
        QVERIFY(annotationsOf(*edit.finish()).orderRules == std::vector{ruleOf(model, "bc")});
    }

    void savesAllOfItWithTheModel() {
        Snapshot model = setPolicy(withRule(branches(), "cb", true), Policy::Creation);
        model = orFail(setStage(orFail(setPriority(model, opsOf(model, "q"), 1.5)), opsOf(model, "y"), 3));
        const QTemporaryDir folder;
        const std::string path = folder.filePath("rules.onnx").toStdString();
        orFail(writeModel(*model, path));
        const Snapshot opened = orFail(openModel(path)).model;
        QCOMPARE(orderOf(opened, policyOf(*opened)), "a c b q p r y");
        QCOMPARE(annotationsOf((*opened)[producerOf(*opened, "y")]).stage, 3);
    }

    void matchesPatternsAlongRules() {
        const Snapshot model = withRule(withRule(branches(), "pc"), "ab");
        const auto matches = [&](std::string_view pattern) {
            return orFail(findMatches(*model, model->mainGraph, orFail(parsePattern(pattern))));
        };
        QCOMPARE(matches("ReduceMax ~ Concat > *"), std::vector<Match>{opsOf(model, "pcr")});
        QCOMPARE(matches("later=Concat; Concat ~ later"), std::vector<Match>{opsOf(model, "ba")});
        QVERIFY(matches("Concat ~ ReduceMax").empty());
    }

    void movesAnOpWithinItsRangeAndNamesWhatStopsIt() {
        const Snapshot model = withRule(branches(), "pr");
        const Plan plan = planOf(model, Policy::File);
        const OpMove move = orFail(OpMove::begin(*model, inferShapes(*model), plan, 3));
        QCOMPARE(std::pair(move.earliest(), move.latest()), std::pair(1, 4));
        QCOMPARE(namesOf(model, move.planAt(1).order), "a p b c q r y");
        QCOMPARE(move.planAt(1).peakBytes, 96 + 128 + 8);
        QVERIFY(!move.obstacleAt(4));
        QCOMPARE(move.obstacleAt(0)->message,
                 "ReduceMax that makes 'p' must run after Concat that makes 'a': 'a' flows from one to the other.");
        QVERIFY(move.obstacleAt(6)->message.ends_with("before ReduceMax that makes 'r': an ordering rule says so."));
    }
};

const bool kRegistered = registerSuite<RulesTest>();

} // namespace tensorloom::test

#include "rules_test.moc"
