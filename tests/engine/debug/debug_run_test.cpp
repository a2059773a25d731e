#include "engine/base/platform.h"
#include "engine/debug/classes.h"
#include "engine/debug/experiments.h"
#include "engine/debug/explanation.h"
#include "engine/debug/slicing.h"
#include "engine/debug/stepping.h"
#include "engine/edits/precision.h"
#include "engine/edits/properties.h"
#include "engine/graph/queries.h"
#include "engine/shapes/inference.h"
#include "engine/training/setup_edits.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QTemporaryDir>

namespace tensorloom::test {
namespace {

using namespace debug;

// Its input is the first, and its loss the tensor L.
struct Debugged {
    explicit Debugged(const std::string& graph, const Value& input) : model(parse(graph)) {
        request.inputs[model->main().inputs[0].tensor] = input;
        if (const TensorId loss = findTensor(*model, model->mainGraph, "L")) {
            model = orFail(markLoss(model, loss, true));
            request.hasBackward = true;
        }
        record();
    }

    void record() { run = orFail(runForDebugging(model, request, run.forward.model ? &run : nullptr)); }
    TensorId id(const std::string& name) const { return tensorNamed(*model, name); }
    std::string value(const std::string& name) const {
        return summaryText(*run.forward.samplesIn(0, run.forward.size()).at(id(name)));
    }
    std::string gradient(const std::string& name) const { return gradientText(*run.backward, id(name), INT32_MAX); }
    std::string opsThatRan() const {
        std::vector<std::string> types;
        for (const Recording::Step& step : run.forward.steps)
            if (!step.wasReused)
                types.push_back((*model)[step.op].type);
        return joined(types, " ");
    }
    int firstSpoiled() const { return moved(run, 0, Move::Continue, {.atNonFinite = true}); }

    Snapshot model;
    DebugRequest request;
    DebugRun run;
};

constexpr const char* kLoop = R"(g (float x) => (float y) <int64 trips = {4}> {
    a = Abs(x)
    b = Loop(trips, "", a) <body = b (int64 i, bool go, float v) => (bool on, float squared) {
        on = Identity(go) squared = Mul(v, v) }>
    y = Neg(b) })";

constexpr const char* kChain = "g (float x) => (float L) <float[1] w = {3}, float[1] c = {1}> {"
                               "a = Mul(x, w) b = Neg(c) s = Add(a, b) q = Mul(s, w) L = ReduceSum<keepdims = 0>(q) }";

Array halves(const std::vector<float>& values) {
    return Array::list(values).as(ElementType::Float16);
}

} // namespace

class DebugRunTest : public QObject {
    Q_OBJECT
private slots:
    void stepsOverIntoAndOutOfALoop() {
        const Debugged loop(kLoop, Array::scalar(2.0F));
        QCOMPARE(moved(loop.run, 1, Move::Over), 10);
        QCOMPARE(moved(loop.run, 1, Move::Into), 2);
        QCOMPARE(moved(loop.run, 3, Move::Out), 10);
        QCOMPARE(moved(loop.run, 10, Move::Back), 1);
        QCOMPARE(moved(loop.run, 10, Move::BackInto), 9);
        const Explanation third = explain(loop.run, 7);
        QCOMPARE(third.formulas.at(0), "squared = v · v = 16 · 16 = 256");
        QVERIFY(third.place.ends_with("iteration 2"));
        QCOMPARE(moved(loop.run, 3, Move::Continue, {.breakpoints = {loop.run.opAt(3)}}), 5);
    }

    // L = x⁴ · w², by two iterations of v² and one call.
    void theBackwardPassStepsIntoCallsAndLoops() {
        const Debugged both(R"(g (float x) => (float L) <int64 n = {2}, float w = {3}> {
            p = Loop<body = b (int64 i, bool c, float v) => (bool d, float squared) { d = Identity(c) squared = Mul(v, v) }>(n, , x)
            L = local.Scale(p, w) })" +
                                function("Scale (a, k) => (r) { t = Mul(a, k) r = Mul(t, k) }"),
                            Array::scalar(2.0F));
        std::vector<std::string> told;
        for (int position = both.run.forward.size() + 1; position <= both.run.end(); ++position)
            if (const Explanation step = explain(both.run, position); both.run.depthAt(position) > 0)
                told.push_back(step.formulas.at(0).substr(0, step.formulas[0].find(' ')) +
                               step.formulas[0].substr(step.formulas[0].rfind(' ')));
        QCOMPARE(joined(told), "∂L/∂r 1, ∂L/∂t 3, ∂L/∂a 9, ∂L/∂squared 9, ∂L/∂v 36, ∂L/∂squared 72, ∂L/∂v 144");
        QVERIFY(both.gradient("x").ends_with("288"));
        const int start = both.run.forward.size() + 1;
        QCOMPARE(both.run.opAt(moved(both.run, start, Move::Over)), producerOf(*both.model, "L"));
        QCOMPARE(both.run.depthAt(moved(both.run, start, Move::Into)), 1);
    }

    void theFirstInfinityIsFoundInItsIteration() {
        const Debugged loop(kLoop, Array::scalar(1e10F));
        QVERIFY(explain(loop.run, loop.firstSpoiled()).place.ends_with("iteration 1"));
    }

    void aMaskSpoilsNothingButARowThatItHidesWholeDoes() {
        const std::string graph = "g (float[2] mask) => (float[2] y) { a = Add(mask, mask) y = Softmax(a) }";
        const Debugged part(graph, floats({2}, {0, -INFINITY}));
        QCOMPARE(part.run.spoiledAt(0, {})->tensor, part.id("mask"));
        QVERIFY(!part.run.spoiledAt(0, {part.id("mask")}) && !part.run.spoiledAt(1, {}) && !part.run.spoiledAt(2, {}));
        QVERIFY(Debugged(graph, floats({2}, {-INFINITY, -INFINITY})).run.spoiledAt(2, {}));
    }

    void aGradientThatIsSpoiledHaltsAtItsOp() {
        const Debugged root("g (float x) => (float L) { a = Sqrt(x) L = Neg(a) }", Array::scalar(0.0F));
        const int position = root.firstSpoiled();
        QCOMPARE(root.run.opAt(position), producerOf(*root.model, "a"));
        QVERIFY(root.run.spoiledAt(position, {}) == (Probe{root.id("x"), true}));
        const Snapshot part = orFail(makeGradientReproducer(root.run, {Part::of(root.run.opAt(position))}));
        QVERIFY(!spreadOf(run(part).back()).isFinite());
    }

    void onlyWhatIsDownstreamOfAnEditRunsAgain() {
        Debugged chain("g (float[500] x) => (float[500] y) <float k = {2}> { a = Exp(x) b = Sin(a) c = Mul(b, k) "
                       "twin = Exp(x) d = Cos(twin) y = Add(c, d) }",
                       floats({500}, std::vector<float>(500, 1)));
        chain.model = orFail(setElements(chain.model, chain.id("k"), "3"));
        chain.record();
        QCOMPARE(chain.opsThatRan(), "Mul Add");
        QVERIFY(isClose(chain.run.forward.steps.back().results[0].value.array(),
                        run(chain.model, {chain.request.inputs.begin()->second})[0].array()));
    }

    void aGivenValueCutsOffWhatIsUpstreamInBothDirections() {
        Debugged chain(kChain, Array::scalar(2.0F));
        QCOMPARE(chain.gradient("w"), "[5] + [6] = [11]");
        chain.request.scope.given[{chain.id("a")}] = floats({1}, {10});
        chain.record();
        QCOMPARE(chain.run.forward.size(), 4);
        QCOMPARE(chain.value("L"), "27");
        QCOMPARE(chain.gradient("w"), "[9]");
        QCOMPARE(chain.gradient("a"), "[3]");
    }

    void aGivenGradientChangesNoSiblingsGradient() {
        Debugged chain(kChain, Array::scalar(2.0F));
        chain.request.scope.given[{chain.id("a"), true}] = floats({1}, {10});
        chain.record();
        QCOMPARE(chain.gradient("x"), "30");
        QCOMPARE(chain.gradient("c"), "[-3]");

        chain.request.scope.wanted = {{chain.id("x"), true}};
        chain.record();
        QCOMPARE(chain.gradient("x"), "30");
        QCOMPARE(chain.run.forward.size(), 0);
        QCOMPARE(chain.gradient("c"), "");
    }

    void aBrokenOpLeavesTheRestRunning() {
        const Debugged broken("g (float[2] x) => (float[2] y) <float[3] w = {1, 2, 3}> { a = Add(x, w) b = Neg(x) "
                              "y = Mul(a, b) }",
                              floats({2}, {1, 2}));
        QCOMPARE(broken.opsThatRan(), "Neg");
        QCOMPARE(broken.run.forward.problem->op, producerOf(*broken.model, "a"));
    }

    void valuesPastTheBudgetAreDroppedAwayFromTheFocus() {
        Debugged chain(
            "g (float[1000] x) => (float[1000] y) { a = Neg(x) b = Sin(a) c = Cos(b) d = Exp(c) y = Abs(d) }",
            floats({1000}, std::vector<float>(1000, 1)));
        chain.request.mostBytes = 9000;
        const auto kept = [&](int focus) {
            chain.request.focus = focus;
            chain.record();
            std::string marks;
            for (const Recording::Step& step : chain.run.forward.steps)
                marks += step.results[0].isDropped ? '-' : '+';
            return marks;
        };
        QCOMPARE(kept(0), "++---");
        QCOMPARE(kept(3), "---++");
        QCOMPARE(chain.value("a"), "-1 … -1");
    }

    void anEndlessLoopIsCutShort() {
        const Debugged endless(R"(g (float x) => (float y) <bool yes = {1}> {
            y = Loop("", yes, x) <body = b (int64 i, bool go, float v) => (bool go, float v) {}> })",
                               Array::scalar(1.0F));
        QVERIFY(endless.run.forward.problem->message.contains("200,000"));
    }

    void largeValuesAreExplainedByNameAndRange() {
        const Debugged wide("g (float[8] x) => (float L) { a = Mul(x, x) L = ReduceSum<keepdims = 0>(a) }",
                            floats({8}, {-4, 1, 1, 1, 1, 1, 1, 2}));
        QCOMPARE(explain(wide.run, 1).formulas.at(0), "a = x · x  (1 … 16)");
        QCOMPARE(explain(wide.run, wide.run.end()).formulas.at(0), "∂L/∂x += ∂L/∂a · x  (-4 … 2)");
        QCOMPARE(wide.gradient("x"), "±8");
    }

    void aCallIsOneBackwardStop() {
        const Debugged call("g (float x) => (float L) { a = local.Cube(x) L = Neg(a) }" +
                                function("Cube (v) => (c) { s = Mul(v, v) c = Mul(s, v) }"),
                            Array::scalar(2.0F));
        QCOMPARE(call.run.backward->stops.size(), 3);
        QVERIFY(call.gradient("x").ends_with("-12"));
    }

    void aBranchHandsGradientsToWhatItReadsFromOutside() {
        const Debugged branch(R"(g (float x) => (float L) <float zero = {0}> {
            isAbove = Greater(x, zero)
            a = If(isAbove) <then_branch = t () => (float p) { p = Mul(x, x) }, else_branch = e () => (float q) { q = Neg(x) }>
            L = Add(a, x) })",
                              Array::scalar(3.0F));
        QCOMPARE(branch.run.opAt(branch.run.end()), producerOf(*branch.model, "a"));
        QCOMPARE(gradientText(*branch.run.backward, branch.id("x"), 2), "1 + …");
        QCOMPARE(branch.gradient("x"), "1 + 6 = 7");
    }

    void theMasksOfAllLayersAreExcusedTogether() {
        const Debugged masked("g (float x) => (float y) { p = Constant<value_float = -inf>() a = Max(x, p) "
                              "q = Constant<value_float = -inf>() b = Max(a, q) y = Log(b) }",
                              Array::scalar(0.0F));
        Halts halts{.atNonFinite = true};
        halts.excuse(masked.run, masked.id("p"));
        QVERIFY(halts.excused == (std::set{masked.id("p"), masked.id("q")}));
    }

    void halvesAreComparedWithFloat32AndKeptInIt() {
        Debugged softmax("g (float16[2] x) => (float16[2] y) { e = Exp(x) s = ReduceSum(e) y = Div(e, s) }",
                         halves({3, 1}));
        const std::vector<double> errors = orFail(errorsAgainstFloat32(softmax.run));
        QVERIFY(errors[0] > 0 && std::ranges::max(errors) < 2e-3);
        const Snapshot wide =
            orFail(keepInFloat32(softmax.model, softmax.model->main().ops, inferShapes(*softmax.model)));
        QCOMPARE(typeOf(*wide, "y"), "f16 2");
        QVERIFY(spreadOf(run(wide, {halves({12, 1})})[0]).isFinite());
    }

    void slices_data() {
        QTest::addColumn<QString>("typed");
        QTest::addColumn<QString>("outcome");
        const std::pair<const char*, const char*> cases[] = {{"", "2×3: 0 1 2 3 4 5"},
                                                             {"1", "3: 3 4 5"},
                                                             {"[:, 1:]", "2×2: 1 2 4 5"},
                                                             {"..., -1", "2: 2 5"},
                                                             {"0, ::2", "2: 0 2"},
                                                             {"1, 1", "scalar: 4"},
                                                             {"5:", "0×3: "},
                                                             {":, ::9223372036854775807", "2×1: 0 3"},
                                                             {"2", "Axis 0 has 2 elements, so there is no index 2."},
                                                             {"0, 0, 0", "It has 2 axes, not 3."},
                                                             {"::0", "A step must be 1 or more."}};
        for (const auto& [typed, outcome] : cases)
            QTest::newRow(typed) << typed << outcome;
    }

    void slices() {
        QFETCH(QString, typed);
        QFETCH(QString, outcome);
        const Result<Slice> part = slice(floats({2, 3}, {0, 1, 2, 3, 4, 5}), typed.toStdString());
        QCOMPARE(part ? shapeText(part->array.shape()) + ": " + valuesText(part->array) : part.error().message,
                 outcome.toStdString());
    }

    void scoresBecomeProbabilitiesUnlessTheyAre() {
        QCOMPARE(topClasses(floats({1, 3}, {0.25, 0.75, 0}), 1).at(0).probability, 0.75);
        const RankedClass best = topClasses(floats({1, 2, 1, 1}, {1000, 1001}), 5).at(0);
        QCOMPARE(best.index, 1);
        QCOMPARE(numberText(best.probability), "0.7311");
        QVERIFY(topClasses(floats({2}, {1, NAN}), 5).empty());
    }

    void labelsMustBeAsManyAsTheClasses() {
        const QTemporaryDir folder;
        const std::string path = folder.filePath("labels.txt").toStdString();
        orFail(writeFile(path, "\xEF\xBB\xBFtench, Tinca\r\n\r\nshark\r\n\r\n"));
        QCOMPARE(joined(orFail(readLabels(path, 3)), "|"), "tench, Tinca||shark");
        QCOMPARE(readLabels(path, 4).error().text(), "labels.txt: It has 3 lines, and the tensor has 4 classes.");
    }
};

const bool kRegistered = registerSuite<DebugRunTest>();

} // namespace tensorloom::test

#include "debug_run_test.moc"
