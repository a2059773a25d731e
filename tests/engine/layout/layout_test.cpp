#include "engine/base/text.h"
#include "engine/graph/annotations.h"
#include "engine/graph/model_edit.h"
#include "engine/layout/layout.h"
#include "engine/shapes/inference.h"
#include "tests/engine/random_graphs.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <rapidcheck.h>

namespace tensorloom::test {
namespace {

using namespace layout;
using Drawing = std::shared_ptr<const Diagram>;

Drawing draw(const Snapshot& model, Options options = {}) {
    const Repeats repeats = findRepeats(*model, options.graph ? options.graph : model->mainGraph);
    options.layers = std::make_shared<const LayerTree>(findLayers(*model, repeats.graph, inferShapes(*model)));
    options.repeats = &repeats;
    return layOut(*model, options);
}

Box boxMaking(const Model& model, const Drawing& diagram, const std::string& tensor) {
    return diagram->boxes.at(diagram->boxOf(tensorNamed(model, tensor)));
}

int count(const Drawing& diagram, BoxKind kind) {
    return static_cast<int>(std::ranges::count(diagram->boxes, kind, &Box::kind));
}

Snapshot placed(const Snapshot& model, const std::map<std::string, Position>& positions) {
    ModelEdit edit(model);
    for (const auto& [tensor, position] : positions)
        annotate(edit.change(producerOf(*model, tensor)), [&](OpAnnotations& notes) { notes.position = position; });
    return edit.finish();
}

bool areNear(Point a, Point b) {
    return std::abs(a.x - b.x) < 0.1 && std::abs(a.y - b.y) < 0.1;
}

// The first way in which the diagram breaks a promise; empty where it keeps all.
std::string faultOf(const Drawing& diagram) {
    const std::vector<Box>& boxes = diagram->boxes;
    for (size_t a = 0; a < boxes.size(); ++a) {
        for (size_t b = 0; b < a; ++b)
            if (boxes[a].rect.touches(boxes[b].rect))
                return text("boxes {} and {} overlap", a, b);
        if (boxes[a].kind == BoxKind::Op &&
            !std::ranges::is_sorted(boxes[a].inputs, {}, [](const Pin& pin) { return pin.at.x; }))
            return text("the operands of box {} are out of order", a);
        if (diagram->boxAt(boxes[a].rect.centre()) != static_cast<int>(a))
            return text("box {} is not found at its place", a);
    }
    for (const Wire& wire : diagram->wires) {
        if (!areNear(wire.path.front(), boxes[wire.from.box].outputs[wire.from.pin].at) ||
            !areNear(wire.path.back(), boxes[wire.to.box].inputs[wire.to.pin].at))
            return text("a wire to box {} misses a pin", wire.to.box);
        const std::vector<Point> points = flatten(wire.path);
        for (size_t point = 1; point < points.size(); ++point) {
            const Rect step = Rect::between(points[point - 1], points[point]);
            for (const int box : diagram->boxIndex.itemsIn(step))
                if (boxes[box].rect.grown(-1).touches(step))
                    return text("a wire to box {} runs through box {}", wire.to.box, box);
        }
        if (!wire.label.isEmpty() && !diagram->boxIndex.itemsIn(wire.label).empty())
            return text("the label under box {} is covered", wire.from.box);
    }
    for (const Frame& frame : diagram->frames) {
        const std::span<const OpId> own = diagram->groups.opsOf(diagram->groups.all[frame.group]);
        for (const Box& box : boxes)
            if (box.kind == BoxKind::Op && frame.rect.touches(box.rect) != std::ranges::contains(own, box.op))
                return text("the frame of group {} does not hold just its ops", frame.group);
    }
    return {};
}

const char* const kResidual = "g (float[4] x) => (float[4] y) { a = Tanh(x) b = Relu(a) c = Sin(b) y = Add(x, c) }";

} // namespace

class LayoutTest : public QObject {
    Q_OBJECT

private slots:
    void theMainPathIsStraightAndASkipGoesAround() {
        const Snapshot model = parse(kResidual);
        const Drawing diagram = draw(model);
        QCOMPARE(faultOf(diagram), "");
        for (const Box& box : diagram->boxes)
            QCOMPARE(box.rect.centre().x, 0.0);
    }

    void weightsAndConstantsAreRows() {
        const Snapshot model = parse("g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { c = "
                                     "Constant<value_float=1.0>() y = Sum(w, x, c) }");
        const Drawing diagram = draw(model);
        const Box sum = boxMaking(*model, diagram, "y");
        QCOMPARE(diagram->boxes.size(), 3);
        QCOMPARE(sum.rows.size(), 2);
        QCOMPARE(sum.inputs.at(0).index, 1);
        QCOMPARE(diagram->boxOf(producerOf(*model, "c")), diagram->boxOf(producerOf(*model, "y")));
    }

    void unreadWeightsStandAlone() {
        QCOMPARE(count(draw(parse("g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Relu(x) }")),
                       BoxKind::Weights),
                 1);
    }

    void everyTensorCanBeANode() {
        const Drawing diagram =
            draw(parse("g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { a = Add(x, w) y = Relu(a) }"),
                 {.drawsTensors = true});
        QCOMPARE(count(diagram, BoxKind::Tensor), 2);
        QCOMPARE(count(diagram, BoxKind::Weights), 1);
        QCOMPARE(faultOf(diagram), "");
    }

    void anOperandThatIsNotWiredHasAPin() {
        const Snapshot model = parse("g (float[2] x) => (float[2] y) { y = Add(x) }");
        const Drawing diagram = draw(model);
        QCOMPARE(boxMaking(*model, diagram, "y").inputs.size(), 2);
        QCOMPARE(diagram->wires.size(), 2);
    }

    void aCycleHasOneWireThatLeadsUp() {
        const Drawing diagram =
            draw(parse("g (float[2] x) => (float[2] y) { a = Add(x, c) b = Relu(a) c = Sin(b) y = Tanh(c) }"));
        QCOMPARE(std::ranges::count_if(diagram->wires,
                                       [](const Wire& wire) { return wire.path.back().y < wire.path.front().y; }),
                 1);
        QCOMPARE(faultOf(diagram), "");
    }

    void anEmptyGraphHasNothing() { QVERIFY(draw(emptyModel())->boxes.empty()); }

    void aBodyShowsWhatItReadsFromOutside() {
        const Snapshot model = parse(R"(g (bool c, float[2] x) => (float[2] y) { y = If(c) <
            then_branch = t () => (float[2] a) { a = Relu(x) }, else_branch = e () => (float[2] b) { b = Neg(x) }> })");
        QCOMPARE(boxMaking(*model, draw(model), "y").inputs.size(), 2);
        const Drawing body = draw(model, {.graph = (*model)[tensorNamed(*model, "a")].graph});
        QCOMPARE(boxMaking(*model, body, "x").kind, BoxKind::Input);
    }

    void aTensorWithVeryManyReadersBecomesStubs() {
        std::string ops;
        for (int step = 0; step < 30; ++step)
            ops += text("t{} = Add(t{}, mask)\n", step + 1, step);
        const Drawing diagram = draw(parse(text("g (float[2] t0, float[2] mask) => (float[2] t30) {{ {} }}", ops)));
        QVERIFY(count(diagram, BoxKind::Stub) > 25);
        QCOMPARE(faultOf(diagram), "");
    }

    void aLargeTowerOpensAsAStackThatShowsOneInstance() {
        const Snapshot model = randomTower(1, 12, 10);
        const Drawing first = draw(model);
        const Group& stack = first->groups.all.at(first->frames.at(0).group);
        QCOMPARE(stack.kind, GroupKind::Stack);
        QCOMPARE(stack.count, 10);
        QVERIFY(first->boxes.size() <= 14 && first->isPagedAway(producerOf(*model, "t30")));

        FoldState folds;
        folds.reveal(first->groups, producerOf(*model, "t30"));
        const Drawing revealed = draw(model, {.folds = folds, .previous = first});
        QVERIFY(!revealed->isPagedAway(producerOf(*model, "t30")) && revealed->isPagedAway(producerOf(*model, "t1")));
        QCOMPARE(boxMaking(*model, revealed, "t30").kind, BoxKind::Op);
        QCOMPARE(boxMaking(*model, revealed, "t0").rect, boxMaking(*model, first, "t0").rect);
        QCOMPARE(faultOf(revealed), "");

        QCOMPARE(draw(model, {.folds = {.isFolded = {{stack.key, true}}}})->boxes.size(), 3);
    }

    void anEditFoldsNothingThatWasInView() {
        const Snapshot small = randomTower(1, 12, 5);
        const Snapshot large = randomTower(1, 12, 6);
        QVERIFY(draw(large)->boxes.size() <= 14);
        QVERIFY(count(draw(large, {.previous = draw(small)}), BoxKind::Op) >= 60);
    }

    void anEditMovesNothingAboveIt() {
        const Snapshot before = parse(kResidual);
        const Snapshot after =
            parse("g (float[4] x) => (float[4] y) { a = Tanh(x) b = Relu(a) n = Neg(b) c = Sin(n) y = Add(x, c) }");
        for (const char* tensor : {"x", "a", "b"})
            QCOMPARE(boxMaking(*after, draw(after), tensor).rect, boxMaking(*before, draw(before), tensor).rect);
    }

    void placingABoxMovesNoOther() {
        const Snapshot model = parse(kResidual);
        const Drawing before = draw(model);
        const Drawing after = draw(placed(model, {{"b", {400, 150}}}), {.previous = before});
        QCOMPARE(boxMaking(*model, after, "b").rect.topLeft(), (Point{400, 150}));
        for (const char* tensor : {"x", "a", "c", "y"})
            QCOMPARE(boxMaking(*model, after, tensor).rect, boxMaking(*model, before, tensor).rect);
        QCOMPARE(faultOf(after), "");
    }

    void wiresGoAroundHandPlacedBoxes() {
        QCOMPARE(faultOf(draw(placed(parse(kResidual),
                                     {{"a", {900, 100}}, {"b", {900, 200}}, {"c", {900, 300}}, {"y", {900, 400}}}))),
                 "");
    }

    void aWireIsFoundByAPointNearIt() {
        const Drawing diagram = draw(parse("g (float[2] x) => (float[2] y) { y = Relu(x) }"));
        const Point middle = Rect::between(diagram->wires[1].path.front(), diagram->wires[1].path.back()).centre();
        QCOMPARE(diagram->wireAt(middle + Point{3, 0}, 4), 1);
        QCOMPARE(diagram->wireAt(middle + Point{5, 0}, 4), -1);
    }

    void aStopGivesNoDiagram() {
        std::stop_source stop;
        stop.request_stop();
        QVERIFY(!draw(parse(kResidual), {.stop = stop.get_token()}));
    }

    void anyGraphKeepsEveryPromise() {
        QVERIFY(rc::check([](uint32_t seed, bool isUnfolded, bool drawsTensors) {
            const Snapshot model =
                seed % 3 == 0 ? randomTower(seed, 14, 6) : randomGraph(seed, 90, 2 + static_cast<int>(seed % 23));
            const FoldState folds{.byDefault =
                                      isUnfolded ? FoldState::Default::Unfolded : FoldState::Default::Automatic};
            RC_ASSERT(faultOf(draw(model, {.folds = folds, .drawsTensors = drawsTensors})) == "");
        }));
    }

    void theIndexFindsWhatAScanFinds() {
        const Drawing diagram = draw(randomGraph(7, 3000, 6), {.folds = {.byDefault = FoldState::Default::Unfolded}});
        QVERIFY(rc::check([&](uint8_t top, uint8_t height) {
            const Rect area{-400, diagram->bounds.height * top / 512, 3000, diagram->bounds.height * height / 255};
            std::vector<int> scanned;
            for (int box = 0; box < std::ssize(diagram->boxes); ++box)
                if (diagram->boxes[box].rect.touches(area))
                    scanned.push_back(box);
            RC_ASSERT(diagram->boxIndex.itemsIn(area) == scanned);
        }));
    }
};

const bool kRegistered = registerSuite<LayoutTest>();

} // namespace tensorloom::test

#include "layout_test.moc"
