#include "engine/rewrite/merge.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

namespace tensorloom::test {
namespace {

std::string signatureOf(const Model& model) {
    const auto names = [&](const std::vector<Declaration>& ends) {
        std::vector<std::string> all;
        for (const Declaration& end : ends)
            all.push_back(model[end.tensor].name);
        return joined(all, " ");
    };
    return names(model.main().inputs) + " => " + names(model.main().outputs);
}

Snapshot doubling() {
    return parse("g (float[2] x) => (float[2] y) <float w = {2}> { y = Mul(x, w) }");
}

std::string resultOf(const Snapshot& model) {
    return valuesText(run(model, {floats({2}, {1, 2})})[0]);
}

} // namespace

class MergeTest : public QObject {
    Q_OBJECT

private slots:
    void anOutputFeedsTheInputOfItsName() {
        const Merged merged =
            orFail(merge(doubling(), parse("g (float[2] y) => (float[2] z) <float w = {10}> { z = Add(y, w) }")));
        QCOMPARE(signatureOf(*merged.model), "x => z");
        QCOMPARE(merged.added.size(), 1);
        QCOMPARE(resultOf(merged.model), "12 14");
    }

    void aModelCanGoInFront() {
        const Snapshot merged =
            orFail(merge(doubling(), parse("g (float[2] raw) => (float[2] x) { x = Neg(raw) }"))).model;
        QCOMPARE(signatureOf(*merged), "raw => y");
        QCOMPARE(opTypes(*merged), "Neg Mul");
        QCOMPARE(resultOf(merged), "-2 -4");
    }

    void renamingKeepsTheModelsApart() {
        const Snapshot merged =
            orFail(merge(doubling(), doubling(), {.equalNames = MergeOptions::EqualNames::Rename})).model;
        QCOMPARE(merged->main().inputs.size(), 2);
        QCOMPARE(merged->main().outputs.size(), 2);
        QCOMPARE(problemsOf(*merged), "");
    }

    void functionsOfOneNameStayDistinct() {
        const auto calling = [](const std::string& type) {
            return parse("g (float[2] x) => (float[2] y) { y = local.F(x) }" +
                         function("F (i) => (o) { o = " + type + "(i, i) }"));
        };
        QCOMPARE(resultOf(orFail(merge(calling("Add"), calling("Mul"), {.feeds = {{"x", "y"}}})).model), "4 16");
    }

    void bodiesReadTheJoinedTensors() {
        const Snapshot branching = parse(R"(g (float[2] y) => (float[2] z) <bool c = {1}> { z = If(c) <
            then_branch = t () => (float[2] x) { x = Neg(y) }, else_branch = e () => (float[2] b) { b = Relu(y) }> })");
        QCOMPARE(resultOf(orFail(merge(doubling(), branching)).model), "-2 -4");
    }

    void badJoinsAreRefused() {
        QCOMPARE(merge(doubling(), parse("g (float[3] y) => (float[3] z) { z = Neg(y) }")).error().message,
                 "The input 'y' is f32 3, and cannot be fed with f32 2.");
        QVERIFY(merge(doubling(), parse("g (float[2] y) => (float[2] x) { x = Neg(y) }"))
                    .error()
                    .message.starts_with("Each model would feed the other."));
        QCOMPARE(merge(doubling(), doubling(), {.feeds = {{"x", "q"}}}).error().message,
                 "There is no tensor named 'q' to feed 'x'.");
    }
};

const bool kRegistered = registerSuite<MergeTest>();

} // namespace tensorloom::test

#include "merge_test.moc"
