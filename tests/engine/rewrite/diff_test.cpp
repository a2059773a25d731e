#include "engine/graph/model_edit.h"
#include "engine/graph/queries.h"
#include "engine/precision/compare_values.h"
#include "engine/rewrite/diff.h"
#include "tests/engine/random_graphs.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <rapidcheck.h>

namespace tensorloom::test {
namespace {

Snapshot graph(const std::string& ops, const std::string& weights = "1, 2") {
    return parse("g (float[2] x) => (float[2] y) <float[2] w = {" + weights + "}> {" + ops + "}");
}

std::string changes(const Snapshot& before, const Snapshot& after) {
    const Diff found = diff(*before, *after);
    std::vector<std::string> lines;
    for (const OpId op : found.removed)
        lines.push_back("-" + (*before)[op].type);
    for (const OpId op : found.added)
        lines.push_back("+" + (*after)[op].type);
    for (const OpPair& pair : found.changed)
        lines.push_back((*before)[pair.before].type + " " + joined(pair.changes));
    lines.insert(lines.end(), found.modelChanges.begin(), found.modelChanges.end());
    return joined(lines, "; ");
}

} // namespace

class DiffTest : public QObject {
    Q_OBJECT

private slots:
    void anInsertedOpIsAddedAndRewiresItsReader() {
        QCOMPARE(changes(graph("a = Sin(x) y = Relu(a)"), graph("p = Sin(x) q = Neg(p) y = Relu(q)")),
                 "+Neg; Relu operand 0: 'a' of Sin → 'q' of Neg");
    }

    void aSwappedOpIsChanged() {
        QCOMPARE(changes(graph("a = Sin(x) y = Relu(a)"), graph("p = Cos(x) y = Relu(p)")), "Sin type: Sin → Cos");
    }

    void attributesAndWeightsAreCompared() {
        QCOMPARE(changes(graph("y = Softmax<axis=0>(x)"), graph("y = Softmax(x)")), "Softmax axis: 0 → not set");
        QCOMPARE(changes(graph("y = Add(x, w)"), graph("y = Add(x, w)", "1, 3")),
                 "Add operand 1: f32 2 [1, 2] → f32 2 [1, 3]");
    }

    void aConstantOpEqualsWeightsOfItsValue() {
        QCOMPARE(changes(graph("y = Add(x, w)"), graph("c = Constant<value_floats=[1.0, 2.0]>() y = Add(x, c)")), "");
    }

    void inputsAndOutputsAreCompared() {
        QCOMPARE(changes(graph("y = Relu(x)"), parse("g (float[N] x) => (float[2] z) { z = Relu(x) }")),
                 "input 'x': f32 2 → f32 N; output 'y' removed; output 'z' added");
    }

    void bodiesAndFunctionsAreCompared() {
        const auto model = [](const std::string& type) {
            return parse("g (bool c, float[2] x) => (float[2] y) { f = local.F(x) y = If(c) <then_branch = t () => "
                         "(float[2] a) { a = " +
                         type + "(f) }, else_branch = e () => (float[2] b) { b = Neg(x) }> }" +
                         function("F (i) => (o) { o = " + type + "(i) }"));
        };
        QCOMPARE(changes(model("Sin"), model("Sin")), "");
        QCOMPARE(changes(model("Sin"), model("Cos")), "If then_branch: another body; function 'local.F' changed");
    }

    void innerNamesAreNoDifference() {
        QVERIFY(rc::check([](uint32_t seed, bool reusesNames) {
            const Snapshot model = randomGraph(seed, 40, 4);
            std::vector<TensorId> inner = tensorsOf(*model, model->mainGraph);
            std::erase_if(inner, [&](TensorId tensor) { return (*model)[tensor].isInput || isOutput(*model, tensor); });
            ModelEdit edit(model);
            for (size_t index = 0; index < inner.size(); ++index)
                edit.renameTensor(inner[index], reusesNames ? (*model)[inner[(index + 1) % inner.size()]].name
                                                            : text("renamed{}", index));
            RC_ASSERT(changes(model, edit.finish()) == "");
        }));
    }

    void valuesPartWhereTheModelsDo() {
        const Snapshot before = graph("a = Sin(x) b = Add(a, w) y = Neg(b)");
        const Snapshot after = graph("a = Sin(x) b = Add(a, w) y = Neg(b)", "1, 2.5");
        const auto differences =
            orFail(compareValues(before, after, comparableTensors(*before, *after, diff(*before, *after))));
        QCOMPARE(differences.size(), 3);
        QCOMPARE(differences[0].largest, 0.0);
        QVERIFY(std::abs(differences[1].largest - 0.5) < 1e-6);
        QVERIFY(!differences[2].isWithin(1e-3));
    }

    void opsArePairedThroughAQuantisersOps() {
        const Snapshot quantised = parse(R"(g (float[2] x) => (float[2] y) <float s = {0.1}> {
            q1 = QuantizeLinear(x, s) d1 = DequantizeLinear(q1, s) p = Sin(d1)
            q2 = QuantizeLinear(p, s) d2 = DequantizeLinear(q2, s) r = Cos(d2)
            q3 = QuantizeLinear(r, s) y = DequantizeLinear(q3, s) })");
        const Diff found = diff(*parse("g (float[2] x) => (float[2] y) { a = Sin(x) y = Cos(a) }"), *quantised);
        QVERIFY(found.removed.empty());
        QCOMPARE(found.added.size(), 6);
    }
};

const bool kRegistered = registerSuite<DiffTest>();

} // namespace tensorloom::test

#include "diff_test.moc"
