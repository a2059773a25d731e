#include "engine/graph/annotations.h"
#include "engine/graph/model_edit.h"
#include "engine/graph/pattern.h"
#include "engine/graph/structure_check.h"
#include "engine/onnx/model_file.h"
#include "engine/search/occurrences.h"
#include "engine/search/search.h"
#include "engine/shapes/inference.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QTemporaryDir>

namespace tensorloom::test {
namespace {

Snapshot sample() {
    return parse(R"(g (float[N,3,4] x) => (float[N,4,3] y) {
        [turn] t = Transpose<perm=[0,2,1]>(x) [gate_in] s = Sigmoid(t) [gate] m = Mul(t, s) y = Relu(m) })");
}

// Ops by their types, tensors by their names.
std::string found(const Snapshot& model, std::string_view query) {
    const Shapes shapes = inferShapes(*model);
    const Result<std::vector<SearchHit>> hits = search(*model, query, &shapes);
    if (!hits)
        return hits.error().message;
    std::vector<std::string> names;
    for (const SearchHit& hit : *hits)
        names.push_back(hit.op ? (*model)[hit.op].type : (*model)[hit.tensor].name);
    return joined(names, " ");
}

// Each match, by the results of its ops.
std::string matched(const Snapshot& model, std::string_view source) {
    const auto matches = parsePattern(source).and_then(
        [&](const Pattern& pattern) { return findMatches(*model, model->mainGraph, pattern); });
    if (!matches)
        return matches.error().message;
    std::vector<std::string> lines;
    for (const Match& match : *matches) {
        lines.emplace_back();
        for (const OpId op : match)
            lines.back() += (*model)[(*model)[op].result(0)].name;
    }
    return joined(lines, " ");
}

Result<std::vector<Occurrence>> placesOf(const Snapshot& model, const std::vector<std::string>& results) {
    std::vector<OpId> selection;
    for (const std::string& result : results)
        selection.push_back(producerOf(*model, result));
    return findOccurrences(*model, selection);
}

} // namespace

class SearchTest : public QObject {
    Q_OBJECT

private slots:
    void exactNamesComeFirst() { QCOMPARE(found(sample(), "GATE"), "Mul Sigmoid"); }

    void findsByEachField() {
        QCOMPARE(found(sample(), "name:g*_??"), "Sigmoid");
        QCOMPARE(found(sample(), "type:relu"), "Relu");
        QCOMPARE(found(sample(), "attr:perm=0,2,1"), "Transpose");
        QCOMPARE(found(sample(), "attr:perm=0,1,2"), "");
        QCOMPARE(found(sample(), "shape:Nx3x4"), "x");
        QCOMPARE(found(sample(), "shape:...,3 type:Mul"), "Mul");
        QCOMPARE(found(sample(), "type:f32 shape:?,3,?"), "x");
    }

    void tagsAreSavedAndFound() {
        const Snapshot model = sample();
        ModelEdit edit(model);
        annotate(edit.change(producerOf(*model, "y")), [](OpAnnotations& notes) { notes.tags = {"the head"}; });
        annotate(edit.change(tensorNamed(*model, "s")),
                 [](TensorAnnotations& notes) { notes.tags = {"7", "the head"}; });
        const QTemporaryDir folder;
        const std::string path = folder.filePath("tagged.onnx").toStdString();
        orFail(writeModel(*edit.finish(), path));
        QCOMPARE(found(orFail(openModel(path)).model, "tag:\"the head\""), "Relu s");
    }

    void aBrokenQuerySaysWhy() { QCOMPARE(found(sample(), "type:"), "The search needs a value after 'type:'."); }

    void aPatternFindsAllMatches() {
        QCOMPARE(matched(sample(), "* > Mul"), "tm sm");
        QCOMPARE(matched(sample(), "* 0>1 Mul"), "sm");
        QCOMPARE(matched(sample(), "x=* > Sigmoid|Tanh > m=Mul; x > m"), "tsm");
        QCOMPARE(matched(sample(), "x=* > Mul > r=Relu; x > r"), "");
    }

    void aBrokenPatternSaysWhy() {
        QCOMPARE(matched(sample(), "Mul >"), "The pattern needs an op type at its end.");
        QCOMPARE(matched(sample(), "Mul Relu"), "The pattern needs '>' or ';' before 'Relu'.");
        QCOMPARE(matched(sample(), "Mul; Relu"), "The ops to look for must all be wired to one another.");
    }

    void anOccurrenceReadsItsInputsAlike() {
        const Snapshot model = parse(R"(g (float[2] x) => (float[2] y) {
            a = Sigmoid(x) b = Mul(x, a)  c = Sigmoid(b) d = Mul(b, c)  e = Sigmoid(d) y = Mul(x, e) })");
        const std::vector<Occurrence> places = orFail(placesOf(model, {"a", "b"}));
        QCOMPARE(places.size(), 2);
        QCOMPARE(places[1].inputs, std::vector{tensorNamed(*model, "b")});
        QCOMPARE(places[1].outputs, std::vector{tensorNamed(*model, "d")});
    }

    void anOccurrenceHasTheSameSmallConstants() {
        const Snapshot model =
            parse(R"(g (float[2] x) => (float[2] y) <float two = {2}, float too = {2}, float three = {3}> {
            a = Pow(x, two) b = Pow(a, three) y = Pow(b, too) })");
        QCOMPARE(orFail(placesOf(model, {"a"})).size(), 2);
    }

    void aSelectionThatAPathReentersIsRefused() {
        const Snapshot model = parse("g (float[2] x) => (float[2] y) { a = Relu(x) b = Sin(a) y = Add(a, b) }");
        QVERIFY(placesOf(model, {"a", "y"}).error().message.contains("comes back"));
    }

    void replacingAllKeepsWiresAndNames() {
        const Snapshot model = parse(R"(g (float[2] x) => (float[2] y) <float h = {0.5}> {
            a = Mul(x, h) b = Add(a, a) c = Mul(b, h) y = Add(c, c) })");
        const Snapshot replaced = orFail(replaceOccurrences(model, orFail(placesOf(model, {"a", "b"})),
                                                            singleOpReplacement(*model, {.type = "Neg"}, 1)));
        QCOMPARE(opTypes(*replaced), "Neg Neg");
        QVERIFY(replaced->main().weights.empty());
        QVERIFY(structureProblems(*replaced).empty());
        QCOMPARE((*replaced)[replaced->main().outputs[0].tensor].name, "y");
        QCOMPARE(valuesText(run(replaced, {floats({2}, {1, -2})})[0]), "1 -2");
    }

    void aReplacementMayHaveNoOps() {
        const Snapshot model = parse(
            R"(g (float[2] x) => (float[2] y, float[2] c) { a = Neg(x) b = Neg(a) r = Relu(b) c = Neg(r) y = Neg(c) })");
        const Snapshot nothing = parse("g (float[2] i) => (float[2] i) { }");
        const Snapshot replaced = orFail(replaceOccurrences(model, orFail(placesOf(model, {"a", "b"})), nothing));
        QCOMPARE(opTypes(*replaced), "Identity Relu Neg Identity");
        QVERIFY(run(replaced) == run(model));
    }

    void aReplacementThatDoesNotFitIsRefused() {
        const Snapshot model = sample();
        const auto replaced =
            replaceOccurrences(model, orFail(placesOf(model, {"y"})), singleOpReplacement(*model, {.type = "Add"}, 2));
        QCOMPARE(replaced.error().message,
                 "The replacement has 2 inputs and 1 output, but the ops that it replaces have 1 input and 1 output.");
    }

    void aPatternCanListOperands() {
        const Snapshot model =
            parse(R"(g (float[2] x, float[2] z) => (float[2] y) <float one = {1}, float half = {0.5}> {
            s = Sigmoid(x) a = Mul(s, x) b = Mul(z, s) c = Add(one, a) d = Sub(one, b) e = Sum(c, d, x) y = Clip(e, half) })");
        QCOMPARE(matched(model, "Mul(x, Sigmoid(x))"), "as");
        QCOMPARE(matched(model, "Mul(_, Sigmoid)"), "as bs");
        QCOMPARE(matched(model, "Add|Sub(t, 1)"), "c");
        QCOMPARE(matched(model, "Sum(p, q)"), "");
        QCOMPARE(matched(model, "Sum(Add, ...)"), "ec");
        QCOMPARE(matched(model, "Clip(t, #low, 6?)"), "y");
        QCOMPARE(matched(model, "Clip(t, #low, 6)"), "");
        QCOMPARE(matched(model, "Mul(x, Sigmoid(x)"), "The pattern needs ')' at its end.");

        const auto found = match({*model}, "Clip(sum=Sum, #low)"_pattern, tensorNamed(*model, "y"));
        QVERIFY(found && (*found)["sum"] == tensorNamed(*model, "e") && found->number("low") == 0.5);
    }
};

const bool kRegistered = registerSuite<SearchTest>();

} // namespace tensorloom::test

#include "search_test.moc"
