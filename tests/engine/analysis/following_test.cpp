// What is patched from a change set, against what is found from scratch.

#include "engine/analysis/schedule_report.h"
#include "engine/examples/examples.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"
#include "engine/layout/layout.h"
#include "engine/outline/repeats.h"
#include "engine/schedule/plan_check.h"
#include "tests/support/graphs.h"
#include "tests/support/meddler.h"
#include "tests/support/suites.h"

#include <QObject>

namespace tensorloom::test {
namespace {

std::vector<Snapshot> startingModels() {
    return {
        allExamples()[1].build(),
        allExamples()[2].build(),
        parse(R"(g (float[batch, 4] x, float[M, 4] z, int64[batch, S] ids) => (float[?, ?] y, float[?, ?] e)
                 <int64[2] flat = {1, -1}, float[3, 2] table = {1, 2, 3, 4, 5, 6}> {
                     a = Relu(x) b = Concat<axis = 1>(a, z) c = Add(a, z) n = NonZero(c) f = Cast<to = 1>(n)
                     s = Shape(b) r = Reshape(b, s) v = Reshape(r, flat) u = my.Unknown(v) y = Tanh(u)
                     t = Identity(table) e = Gather(t, ids) })"),
        parse(R"(g (float[N, 4] x, bool c, int64 trips) => (float[N, 4] y) {
                     a = local.F(x) b = Relu(a)
                     d = If(c) <then_branch = t () => (float[N, 4] p) { p = local.F(b) },
                                else_branch = e () => (float[N, 4] q) { q = Neg(a) }>
                     l = Loop(trips, c, d) <body = w (int64 i, bool go, float[N, 4] h) => (bool on, float[N, 4] k) {
                                                on = Identity(go) k = Add(h, b) }>
                     m = Concat<axis = 0>(l, l) y = local.F(m) })" +
              function("F (u) => (v) { t = Tanh(u) v = Mul(t, u) }")),
    };
}

std::string printout(const ShapeReport& report) {
    const Shapes& shapes = report.shapes;
    std::string all;
    report.model->tensors.forEach([&](TensorId id, const Tensor& tensor) {
        const Facts& facts = shapes[id];
        const bool isSmall = facts.constant && facts.constant->size() <= kSmallTensorElements && facts.constant->load();
        all +=
            text("{}: {} {} {}\n", tensor.name, facts.type.text(), isSmall ? valuesText(*facts.constant->load()) : "",
                 facts.elements ? dimsText(facts.elements->numerators) : "");
    });
    report.model->ops.forEach([&](OpId id, const Op& op) {
        all += text("{} {}: {}\n", op.type, id.index, shapes.multiplyAdds[id.index].text());
    });
    for (const Diagnostic& problem : shapes.problems)
        all += problem.text() + "\n";
    for (const SymbolInfo& symbol : shapes.symbols)
        all += text("{} in {} of {} {}\n", symbol.name, symbol.range.text(), symbol.tensor.index, symbol.op.index);
    for (const Equality& equality : shapes.equalities)
        all += text("{} = {} by {}\n", equality.left.text(), equality.right.text(), equality.op.index);
    for (const auto& [name, value] : report.sizes.values)
        all += text("{} is {}\n", name, value);
    const Cost& cost = report.cost.known;
    return all + text("{} {} {} {} {}\n", cost.multiplyAdds.text(), cost.resultBytes.text(), cost.parameters,
                      cost.weightBytes, report.cost.uncounted.size());
}

std::string printout(const Plan& plan) {
    std::string all;
    for (const Lifetime& life : plan.lifetimes)
        all += text("{}: {} to {}, {} in {}\n", life.tensor.index, life.first, life.last, life.bytes, life.buffer);
    for (const int64_t bytes : plan.liveBytes)
        all += text("{}\n", bytes);
    return all + text("{} unknown\n", plan.unknownSizes.size());
}

std::string printout(const Repeats& repeats, const layout::Diagram& diagram) {
    std::string all;
    for (const Repeat& block : repeats.blocks)
        for (int number = 0; number < block.count(); ++number)
            all += text("{} {} from {}\n", block.name, block.size, repeats.instance(block, number).front().index);
    for (const layout::Box& box : diagram.boxes)
        all += text("{} {} at {} {}\n", box.op.index, box.tensor.index, box.rect.x, box.rect.y);
    return all;
}

void requireSame(const std::string& patched, const std::string& scratch) {
    const auto [ours, theirs] = std::ranges::mismatch(patched, scratch);
    if (const size_t line = patched.rfind('\n', ours - patched.begin() - 1) + 1; patched != scratch)
        fail("Patched: {}\nFrom scratch: {}", patched.substr(line, 200),
             scratch.substr(std::min(line, scratch.size()), 200));
}

// As the editor's analysis does it, each stage from its own last result.
class Follower {
public:
    int drafts = 0;
    int keptRepeats = 0;

    void follow(const Snapshot& model, const std::vector<OpId>& callPath) {
        const ShapeReport shapes = reportShapes(model, callPath, {}, {}, m_shapes ? &*m_shapes : nullptr);
        requireSame(printout(shapes), printout(reportShapes(model, callPath, {}, {})));
        checkOrderAndNames(*model);
        followSchedule(shapes);
        followLayout(shapes);
        m_shapes = shapes;
    }

private:
    static void checkOrderAndNames(const Model& model) {
        model.graphs.forEach([&](GraphId id, const Graph& graph) {
            if (graph.isSorted != isInOrder(model, id))
                fail("The graph {} is wrongly marked as sorted, or as not.", graph.name);
        });
        model.tensors.forEach([&](TensorId id, const Tensor& tensor) {
            if (!tensor.name.empty() && !std::ranges::contains(model.tensorNames.find(model.tensors, tensor.name), id))
                fail("The index lacks '{}'.", tensor.name);
        });
    }

    void followSchedule(const ShapeReport& shapes) {
        ScheduleReport draft = draftSchedule(shapes, true, m_schedule ? &*m_schedule : nullptr);
        const Model& model = *shapes.model;
        if (draft.isDraft) {
            const Shapes bound = inferShapes(model, {.bindings = shapes.sizes.values});
            orFail(checkPlan(model, bound, *draft.plan, {}));
            requireSame(printout(*draft.plan),
                        printout(orFail(
                            planSchedule(model, bound, {.policy = Policy::File, .startingOrder = draft.plan->order}))));
        }
        // Now and then the next edit comes before the planner has finished.
        if (draft.plan && (!draft.isDraft || ++drafts % 2 == 0))
            draft = draft.with(planSchedule(model, *draft.shapes, {.footprints = draft.footprints.get()}));
        if (!draft.plan && draft.plan.error().message.contains("faulty plan"))
            throw Error(draft.plan.error());
        m_schedule = std::move(draft);
    }

    void followLayout(const ShapeReport& shapes) {
        const Model& model = *shapes.model;
        const Repeats scratch = findRepeats(model, model.mainGraph, {.shapes = &shapes.shapes});
        if (m_shapes && haveSameRepeats(m_shapes->inferred(), shapes.inferred()))
            ++keptRepeats;
        else
            m_repeats = scratch;
        const layout::FoldState unfolded{layout::FoldState::Default::Unfolded};
        // Boxes beside hand-placed ones stay where they were, so both layouts see the last one's places.
        const auto places = m_diagram ? std::make_shared<layout::Diagram>(*m_diagram) : nullptr;
        if (places)
            places->levels = nullptr;
        m_diagram = layout::layOut(model, {.repeats = &m_repeats, .folds = unfolded, .previous = m_diagram});
        requireSame(
            printout(m_repeats, *m_diagram),
            printout(scratch, *layout::layOut(model, {.repeats = &scratch, .folds = unfolded, .previous = places})));
    }

    std::optional<ShapeReport> m_shapes;
    std::optional<ScheduleReport> m_schedule;
    Repeats m_repeats;
    std::shared_ptr<const layout::Diagram> m_diagram;
};

std::vector<OpId> someCallIn(const Model& model, Meddler& meddler) {
    const std::vector<OpId>& ops = model.main().ops;
    const OpId op = ops.empty() ? OpId{} : ops[meddler.below(ops.size())];
    return op && calledFunction(model, model[op]) ? std::vector{op} : std::vector<OpId>{};
}

} // namespace

class FollowingTest : public QObject {
    Q_OBJECT

private slots:
    void patchedResultsAreThoseFromScratchAfterRandomCommandsAndUndos() {
        const std::vector<Snapshot> starts = startingModels();
        const int seeds = qEnvironmentVariableIntegerValue("TENSORLOOM_EDIT_SEEDS").value_or(120);
        int drafts = 0;
        int keptRepeats = 0;
        for (int seed = 0; seed < seeds; ++seed) {
            Meddler meddler(seed);
            Follower follower;
            std::vector history{starts[seed % starts.size()]};
            for (int step = 0; step < 40; ++step) {
                const Edit edit = meddler.editFor(history.back());
                if (history.size() > 1 && meddler.below(6) == 0)
                    history.pop_back();
                else if (const Result<Snapshot> next = applyEdit(history.back(), edit))
                    history.push_back(*next);
                if (meddler.below(5) == 0) // the next edit comes before this one is analysed
                    continue;
                const Result<void> followed =
                    attempt([&] { follower.follow(history.back(), someCallIn(*history.back(), meddler)); });
                if (!followed)
                    QFAIL(text("Seed {}, step {}, {}: {}", seed, step, edit.command, followed.error().text()).c_str());
            }
            drafts += follower.drafts;
            keptRepeats += follower.keptRepeats;
        }
        QVERIFY(drafts > 10 * seeds && keptRepeats > 5 * seeds);
    }

    void aLocalEditLeavesFarFactsAndOffsetsAlone() {
        std::string ops;
        for (int index = 0; index < 600; ++index)
            ops += text("t{} = Softmax(t{}) ", index + 1, index);
        const Snapshot before = parse("g (float[N, 4] t0) => (float[N, 4] t600) { " + ops + "}");
        const Snapshot after =
            orFail(applyEdit(before, {"add", "Softmax", placementAfter(*before, tensorNamed(*before, "t5"))}));
        const ShapeReport earlier = reportShapes(before, {}, {}, {});
        const ShapeReport patched = reportShapes(after, {}, {}, {}, &earlier);
        const TensorId far = tensorNamed(*before, "t300");
        QCOMPARE(&patched.shapes[far], &earlier.shapes[far]);

        ScheduleReport shown = draftSchedule(earlier, true, nullptr);
        shown = shown.with(planSchedule(*before, *shown.shapes));
        const ScheduleReport draft = draftSchedule(patched, true, &shown);
        QVERIFY(draft.isDraft);
        QCOMPARE(draft.lifetimeOf(far)->first, shown.lifetimeOf(far)->first + 1);
        QCOMPARE(draft.lifetimeOf(far)->offset, shown.lifetimeOf(far)->offset);
    }
};

const bool kFollowingRegistered = registerSuite<FollowingTest>();

} // namespace tensorloom::test

#include "following_test.moc"
