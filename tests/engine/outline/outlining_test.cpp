#include "engine/autodiff/recompute.h"
#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "engine/outline/call_ordering.h"
#include "engine/outline/enclosing.h"
#include "engine/outline/inlining.h"
#include "engine/outline/outlining.h"
#include "engine/shapes/inference.h"
#include "engine/targets/ipu/placement.h"
#include "engine/targets/ipu/sequence_matcher.h"
#include "engine/training/setup_edits.h"
#include "tests/engine/random_graphs.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QTemporaryDir>

#include <random>

namespace tensorloom::test {
namespace {

Snapshot outlinedWhole(const Snapshot& model) {
    return orFail(outlineRepeats(model, findRepeats(*model, model->mainGraph)));
}

std::vector<OpId> producers(const Model& model, std::initializer_list<const char*> tensors) {
    std::vector<OpId> ops;
    for (const char* tensor : tensors)
        ops.push_back(producerOf(model, tensor));
    return ops;
}

// Every op with its wires, and every rule, by name: equal sets mean the same graph.
std::set<std::string> structureOf(const Model& model) {
    std::set<std::string> lines;
    for (const OpId id : model.main().ops) {
        std::string line = model[id].type + " " + model[id].name + attributesKey(model[id].attributes);
        for (const auto* ports : {&model[id].operands, &model[id].results})
            for (const TensorId tensor : *ports)
                line += " " + model[tensor].name;
        lines.insert(line);
    }
    for (const OrderRule& rule : annotationsOf(model).orderRules)
        lines.insert(text("{} before {} {}", model[model[rule.earlier].result(0)].name,
                          model[model[rule.later].result(0)].name, rule.isTied));
    return lines;
}

Snapshot withRandomRules(const Snapshot& model, std::mt19937& random) {
    const std::vector<OpId>& ops = model->main().ops;
    ModelEdit edit(model);
    annotate(edit.changeModel(), [&](ModelAnnotations& notes) {
        for (size_t first = random() % 9; first + 12 < ops.size(); first += 1 + random() % 20)
            notes.orderRules.push_back({ops[first], ops[first + 1 + random() % 12], random() % 2 == 0});
    });
    return edit.finish();
}

Snapshot reopened(const Snapshot& model) {
    const QTemporaryDir folder;
    orFail(writeModel(*model, folder.filePath("m.onnx").toStdString()));
    return orFail(openModel(folder.filePath("m.onnx").toStdString())).model;
}

Snapshot twoLayers() {
    return parse(
        R"(g (float[n,2] x) => (float[n,2] y, float[n,2] s2) <float[2,2] w1 = {1, 2, 3, 4}, float[2,2] w2 = {0, 1, -1, 0}> {
        k1 = Constant<value = float {0.5}>()
        m1 = MatMul(x, w1) s1 = Mul(m1, k1) t1 = Tanh(s1) h = Add(t1, x)
        k2 = Constant<value = float {0.5}>()
        m2 = MatMul(h, w2) s2 = Mul(m2, k2) t2 = Tanh(s2) y = Add(t2, h) })");
}

// "3@0,4" is a match of length 3 that starts at 0 and 4.
QString textOf(const std::vector<SequenceMatch>& matches) {
    QStringList found;
    for (const SequenceMatch& match : matches) {
        QStringList starts;
        for (const int start : match.starts)
            starts << QString::number(start);
        found << QString("%1@%2").arg(match.length).arg(starts.join(','));
    }
    return found.join(' ');
}

// "0>2:1" joins the first result of op 0 to operand 1 of op 2, and "3.1>4:2" the second result of op 3.
std::vector<SequenceItem> sequenceOf(const QString& letters, const QString& values, const QString& edges) {
    std::vector<SequenceItem> items;
    const QStringList given = values.split(' ', Qt::SkipEmptyParts);
    for (const QChar letter : letters) {
        const qsizetype index = given.indexOf(given.contains(letter) ? QString(letter) : "others");
        items.push_back({letter.unicode(), index < 0 ? 10 : given[index + 1].toDouble()});
    }
    for (const QString& edge : edges.split(' ', Qt::SkipEmptyParts)) {
        const QString source = edge.section('>', 0, 0);
        const int producer = source.section('.', 0, 0).toInt();
        const int result = source.section('.', 1).toInt();
        items[edge.section('>', 1).section(':', 0, 0).toInt()].reads.push_back(
            {edge.section(':', 1).toInt(), 2 * producer + result, producer, result});
    }
    return items;
}

} // namespace

class OutliningTest : public QObject {
    Q_OBJECT

private slots:
    void weightsAreOperandsAndEqualConstantsMoveInside() {
        const Snapshot model = twoLayers();
        const Snapshot outlined = outlinedWhole(model);
        QCOMPARE(outlined->main().ops.size(), 2);
        const Graph& function = (*outlined)[outlined->functions.at(0).graph];
        QCOMPARE(function.inputs.size(), 2);
        QCOMPARE(function.outputs.size(), 2); // the second instance hands on its Mul too
        QCOMPARE(function.ops.size(), 5);
        QCOMPARE(problemsOf(*outlined), "");
        QVERIFY(run(outlined) == run(model));
    }

    void outliningThenInliningGivesTheSameGraphAndRules() {
        int functions = 0;
        int liftedRules = 0;
        for (uint32_t seed = 0; seed < 40; ++seed) {
            std::mt19937 random(seed);
            const Snapshot plain = randomTower(seed, 5 + static_cast<int>(seed % 14), 2 + static_cast<int>(seed % 4));
            const Snapshot model = seed % 4 == 0 ? plain : withRandomRules(plain, random);
            const Snapshot outlined = reopened(outlinedWhole(model));
            requireAnOrder(*outlined);
            functions += static_cast<int>(outlined->functions.size());
            liftedRules +=
                outlined->functions.empty() ? 0 : static_cast<int>(annotationsOf(*outlined).orderRules.size());
            QVERIFY(std::ranges::equal(run(outlined), run(model),
                                       [](const Value& a, const Value& b) { return isClose(a.array(), b.array()); }));
            const Snapshot inlined = orFail(inlineAll(outlined));
            QVERIFY(inlined->functions.empty());
            QVERIFY2(structureOf(*inlined) == structureOf(*model), text("seed {}", seed).c_str());
        }
        QVERIFY(functions >= 20 && liftedRules > 0);
    }

    void aCallInsideACallStillRemembersItsOps() {
        const Snapshot plain = parse("g (float[2] x) => (float[2] y, float[2] z) { [n] a = Neg(x) [t] b = Tanh(a) [s] "
                                     "y = Sin(b) [c] z = Cos(x) }");
        ModelEdit edit(plain);
        annotate(edit.changeModel(), [&](ModelAnnotations& notes) {
            notes.orderRules = {{producerOf(*plain, "a"), producerOf(*plain, "z")}};
        });
        const Snapshot model = edit.finish();
        const Outlined inner = orFail(outlineSelection(model, producers(*model, {"a", "b"}), "Inner"));
        const Outlined outer = orFail(outlineSelection(inner.model, producers(*inner.model, {"b", "y"}), "Outer"));
        QCOMPARE(annotationsOf(*outer.model).orderRules.at(0).earlier, outer.calls[0]);
        QVERIFY(structureOf(*orFail(inlineAll(outer.model))) == structureOf(*model));
    }

    void aCallHasTheHighestPriorityAndOnePhase() {
        const Snapshot plain = parse("g (float[2] x) => (float[2] y) { a = Neg(x) b = Tanh(a) y = Sin(b) }");
        ModelEdit edit(plain);
        for (const auto& [name, number] : {std::pair{"a", 1}, {"b", 5}, {"y", 2}}) {
            annotate(edit.change(producerOf(*plain, name)), [&](OpAnnotations& notes) {
                notes.priority = number;
                notes.phase = number == 2 ? 1 : 0;
            });
        }
        const Snapshot model = edit.finish();
        const Outlined outlined = orFail(outlineSelection(model, producers(*model, {"a", "b"}), "F"));
        QCOMPARE(annotationsOf((*outlined.model)[outlined.calls[0]]).priority, 5);
        QCOMPARE(annotationsOf((*outlined.model)[outlined.calls[0]]).phase, 0);
        QVERIFY(outlineSelection(model, producers(*model, {"b", "y"}), "F").error().message.contains("phases"));
    }

    void aPathOutAndBackIsShown() {
        const Snapshot model =
            parse("g (float[2] x) => (float[2] y) { [out] a = Neg(x) [between] b = Tanh(a) [back] y = Add(a, b) }");
        QVERIFY(outlineSelection(model, producers(*model, {"a", "y"}), "F")
                    .error()
                    .message.contains("Neg 'out' → Tanh 'between' → Add 'back'"));
    }

    void inliningBindsAttributesAndHandsOnInputs() {
        const Snapshot model = parse("g (float[2] x) => (float[2] y, float[2] z) { y, z = local.F<slope = 0.5>(x) }" +
                                     function("F <slope> (a) => (b, a) { b = LeakyRelu<alpha: float = @slope>(a) }"));
        const Snapshot inlined = orFail(inlineAll(model));
        QCOMPARE(opTypes(*inlined), "LeakyRelu Identity");
        QCOMPARE(valuesText(run(inlined, {floats({2}, {-4, 9})})[0]), "-2 9");
    }

    void eachCallOfARandomOpDrawsAfresh() {
        const Snapshot model = parse("g (float[4] x) => (float[4] y, float[4] z) { y = local.F(x) z = local.F(x) }" +
                                     function("F (a) => (b) { b = RandomNormalLike(a) }"));
        const std::vector<Value> draws = run(model);
        QVERIFY(draws[0] != draws[1]);
    }

    void aConditionalPassesItsInputThroughOrGivesZeros() {
        const Snapshot model = twoLayers();
        const std::vector<OpId> layer = producers(*model, {"m2", "s2", "t2", "y"});
        const Snapshot conditional = orFail(makeConditional(model, layer, orFail(matchingInputs(*model, layer)))).model;
        const Array x = floats({1, 2}, {0, 0.5});
        QVERIFY(run(conditional, {x, Array::scalar(true)}) == run(model, {x}));
        const std::vector<Value> skipped = run(conditional, {x, Array::scalar(false)});
        QVERIFY(isClose(skipped[0].array(), floats({1, 2}, {std::tanh(0.75F), std::tanh(1.0F) + 0.5F})));
        QCOMPARE(valuesText(skipped[1]), "0 0");
    }

    void aLoopFeedsItsResultBackAndAScanTakesOneItemAtATime() {
        const Snapshot model = parse("g (float[n,2] x) => (float[n,2] y) { a = Add(x, x) y = Neg(a) }");
        const Array x = floats({2, 2}, {1, 2, 3, 4});
        QCOMPARE(valuesText(run(orFail(makeLoop(model, model->main().ops, 3)).model, {x})[0]), "-8 -16 -24 -32");
        const Snapshot scan = orFail(makeScan(model, model->main().ops)).model;
        QCOMPARE(typeOf(*scan, "y"), "f32 n×2");
        QVERIFY(run(scan, {x}) == run(model, {x}));
    }

    // What PopART's outliner gives for these sequences.
    void matchesSequences_data() {
        QTest::addColumn<QString>("letters");
        QTest::addColumn<QString>("values");
        QTest::addColumn<QString>("edges");
        QTest::addColumn<int>("threshold");
        QTest::addColumn<QString>("expected");
        int number = 0;
        const auto add = [&](const char* letters, const char* values, const char* edges, int threshold,
                             const char* expected) {
            QTest::addRow("%d", ++number) << letters << values << edges << threshold << expected;
        };
        const char* fan =
            "0>1:0 0>2:0 0>2:1 0>4:0 4>5:0 0>5:1 0>8:0 0>9:0 8>9:1 0>11:0 11>12:0 0>12:1 0>14:0 14>15:0 0>15:1";
        add("abcabc", "", "", 0, "3@0,3");
        add("abbcabbc", "", "", 0, "4@0,4 1@1,2,5,6");
        add("abcaabca", "", "", 0, "4@0,4 1@0,3,4,7");
        add("abcaabcabcaaaaaa", "b 11 c 12", "", -1, "5@0,7 2@1,5,8 2@3,10,12,14 1@0,3,4,7,10,11,12,13,14,15");
        add("abcaabcabcaaaaaa", "b 11 c 12", "", 0, "2@1,5,8 1@0,3,4,7,10,11,12,13,14,15");
        add("abcaabcabcaaaaaa", "b 11 c 12", "", 15, "2@1,5,8 2@3,10,12,14");
        add("abbabbabba", "b 11", "", -1, "4@0,6 2@1,4,7 1@1,2,4,5,7,8 1@0,3,6,9");
        add("abbabbabba", "b 11", "", 5, "1@1,2,4,5,7,8 1@0,3,6,9");
        add("gbcfbcggbchbcibc", "b 11 c 10 others 1", fan, -1, "2@4,11,14 1@4,8,11,14 1@5,9,12,15 1@6,7");
        add("gbcfbcggbchbcibc", "b 11 c 10 others 1", fan, 0, "1@4,8,11,14 1@5,9,12,15 1@6,7");
        add("gbcfbcggbchbcibc", "b 11 c 10 others 1", fan, 9, "1@4,8,11,14 1@5,9,12,15");
        add("gbcfbcggbchbcibc", "b 11 c 10 others 1", fan, 100, "");
        add("aaabcdbcd", "", "3>5:0 6>8:0 3.1>4:2 6.1>7:2", -1, "3@3,6 1@0,1,2");
        add("abcabcffffff", "", "", -1, "3@6,9 3@0,3 1@6,7,8,9,10,11");
        add("abcdfgabcdhbcdibc", "", "", -1, "4@0,6 3@1,7,11 2@1,7,11,15");
    }

    void matchesSequences() {
        QFETCH(QString, letters);
        QFETCH(QString, values);
        QFETCH(QString, edges);
        QFETCH(int, threshold);
        QTEST(textOf(matchSequence(sequenceOf(letters, values, edges), threshold)), "expected");
    }

    // The cases and their toy score are those of PopART's own tests.
    void pruningKeepsTheBestPartOfEachMatch() {
        const RunScores toy = [](int begin, int longest) {
            std::vector<double> scores;
            for (int length = 1; length <= longest; ++length)
                scores.push_back(length % 3 + length / 1e3 + begin / 1e6);
            return scores;
        };
        const auto pruned = [&](const std::vector<SequenceItem>& items, double threshold) {
            return textOf(pruneMatches(items, matchSequence(items, -1), threshold, toy));
        };
        QCOMPARE(pruned(sequenceOf("aaabcdbcd", "", "3>5:0 6>8:0 3.1>4:2 6.1>7:2"), -1), "2@4,7 1@0,1,2");
        QCOMPARE(pruned(sequenceOf("abcabcffffff", "", ""), 15), "2@1,4 2@7,10");
    }

    void anOpThatCostsMoreToCopyThanItIsWorthStaysOutside() {
        std::vector<SequenceItem> items;
        for (const int first : {0, 2}) {
            items.push_back({0, 1000, {{.tensor = 10 + first, .bytes = 100}}});
            items.push_back(
                {1, 0.1, {{0, first, first, 0, 100}, {.slot = 1, .tensor = 20 + first, .bytes = 1'000'000}}});
        }
        const std::vector<SequenceMatch> matches = matchSequence(items, 1);
        QCOMPARE(textOf(matches), "2@0,2");
        QCOMPARE(textOf(pruneMatches(items, matches, 1, worthLessCopies(items))), "1@0,2");
    }

    void noMatchCrossesAContextOrPartsATransferFromWhatItOverlaps() {
        std::vector<SequenceItem> items = sequenceOf("abcdabcd", "", "");
        items[7].context = 1;
        QCOMPARE(textOf(matchSequence(items, 15)), "3@0,4");
        items = sequenceOf("abcxabcy", "", "");
        items[2].overlapped = items[6].overlapped = 1;
        QCOMPARE(textOf(matchSequence(items, 0)), "2@0,4");
    }

    void aCallTakesOverPlacementAndRecomputingAndHandsThemBack() {
        Snapshot model = twoLayers();
        const std::vector<OpId> second = producers(*model, {"m2", "s2", "t2", "y"});
        model = markRecomputed(orFail(ipu::placeOnIpu(model, second, 1)), second, true);
        model = orFail(ipu::setMemoryProportion(model, producers(*model, {"m1", "m2"}), 0.2));
        const Snapshot outlined = outlinedWhole(model);
        QCOMPARE(outlined->functions.size(), 1);
        for (const Snapshot& snapshot : {outlined, orFail(inlineAll(reopened(outlined)))}) {
            for (const auto& [result, isMarked] : {std::pair("h", false), std::pair("y", true)}) {
                const Op& op = (*snapshot)[producerOf(*snapshot, result)];
                QCOMPARE(placementOf(op).ipu == 1, isMarked);
                QCOMPARE(annotationsOf(op).recomputes.has_value(), isMarked);
            }
        }
        const Snapshot flat = orFail(inlineAll(outlined));
        QCOMPARE(placementOf((*flat)[producerOf(*flat, "m2")]), (IpuPlacement{1, 0.2}));
    }

    void noCallSpansIpusOrARecomputeBoundary() {
        const Snapshot plain = twoLayers();
        const auto ops = [&](std::initializer_list<const char*> results) { return producers(*plain, results); };
        const Snapshot sharded =
            orFail(ipu::placeOnIpu(orFail(ipu::placeOnIpu(plain, ops({"m1"}), 0)), ops({"s1"}), 1));
        const Snapshot marked = markRecomputed(plain, ops({"m1"}), true);
        QVERIFY(outlineSelection(sharded, ops({"m1", "s1"}), "f").error().message.contains("different IPUs"));
        QVERIFY(outlineSelection(marked, ops({"m1", "s1"}), "f").error().message.contains("recomputed"));
        const auto deviceBlocks = [](const Snapshot& model) {
            return findDeviceRepeats(*model, model->mainGraph, inferShapes(*model), 1).blocks.size();
        };
        QVERIFY(deviceBlocks(plain) > 0);
        for (const Snapshot& model : {sharded, marked}) {
            QVERIFY(outlinedWhole(model)->functions.empty());
            QCOMPARE(deviceBlocks(model), 0);
        }
    }

    void anInstanceMayReadOneTensorTwiceWhereAnotherReadsTwo() {
        for (const auto& [first, second] : {std::pair{"p", "q"}, {"q", "p"}}) {
            const Snapshot model = parse(text("g (float[3] x) => (float[3] y) <float p = {{1}}, float q = {{2}}> {{ "
                                              "a = Sum(x, p, {}) b = Tanh(a) c = Exp(b) d = Neg(c) e = Sum(d, p, {}) f "
                                              "= Tanh(e) h = Exp(f) y = Neg(h) }}",
                                              first, second));
            const Snapshot outlined = outlinedWhole(model);
            QCOMPARE(outlined->main().ops.size(), 2);
            QVERIFY(run(outlined) == run(model));
        }
    }

    void equalRunningStatisticsStayOutsideAndAreNoParameters() {
        const Snapshot outlined = outlinedWhole(parse(R"(g (float[4,1] x) => (float[4,1] y)
            <float[1] s = {2}, float[1] b = {1}, float[1] m1 = {0}, float[1] v1 = {1}, float[1] m2 = {0}, float[1] v2 = {1}> {
            a = BatchNormalization(x, s, b, m1, v1) t = Tanh(a) h = Neg(t)
            c = BatchNormalization(h, s, b, m2, v2) u = Tanh(c) y = Neg(u) })"));
        QCOMPARE(outlined->functions.size(), 1);
        QCOMPARE(outlined->main().weights.size(), 6);
        QCOMPARE(parametersOf(*outlined), (std::vector{tensorNamed(*outlined, "s"), tensorNamed(*outlined, "b")}));
    }

    void aStoppedGradientStaysStoppedInAndOutOfAFunction() {
        Snapshot model = parse(R"(g () => (float[1] y) <float[1] w = {0.5}> {
            v = Abs(w) a = Sin(v) b = Mul(a, v) t = Tanh(b) c = Neg(t) d = Sin(c) e = Mul(d, c) u = Tanh(e) y = Neg(u) })");
        model = orFail(markLoss(model, tensorNamed(*model, "y"), true));
        for (const char* name : {"a", "d"})
            model = setStopsGradient(model, tensorNamed(*model, name), true);
        const auto gradient = [](const Snapshot& form) { return run(orFail(withGradientOutputs(form, {}))).back(); };
        const Snapshot outlined = outlinedWhole(model);
        QCOMPARE(outlined->functions.size(), 1);
        QVERIFY(isClose(gradient(outlined).array(), gradient(model).array()));
        QVERIFY(isClose(gradient(orFail(inlineAll(outlined))).array(), gradient(model).array()));
    }
};

const bool kRegistered = registerSuite<OutliningTest>();

} // namespace tensorloom::test

#include "outlining_test.moc"
