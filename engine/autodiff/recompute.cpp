// The unit of choice is a stash: a forward result that the backward pass reads, with its views. Dropping one costs the
// ops between it and the tensors that stay. For a budget, stashes are tried from the most bytes per multiply-add down,
// and the real planner judges each try by the area of its memory curve above the budget. The area, unlike the peak,
// also rewards a drop that helps only together with later ones. The search starts once from nothing dropped, and once
// from everything.

#include "engine/autodiff/recompute.h"

#include "engine/autodiff/term.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_def.h"
#include "engine/rewrite/folding.h"
#include "engine/schedule/plan.h"
#include "engine/shapes/symbols.h"

namespace tensorloom {
namespace {

constexpr size_t kMostTriesInAPass = 120;
constexpr int kMostPasses = 6;

using Stash = std::vector<TensorId>;
using Dropped = std::set<TensorId>;

OpRole roleOf(const Model& model, OpId op) {
    return annotationsOf(model[enclosingOpIn(model, op, model.mainGraph)]).role;
}

// One choice of dropped tensors, as a graph.
class Rewrite {
public:
    Rewrite(const Snapshot& step, const Shapes& shapes, const std::function<bool(TensorId)>& isKept)
        : m_model(*step), m_edit(step), m_builder(m_edit, shapes), m_isKept(isKept) {}

    void reroute(const Dropped& dropped) {
        for (const OpId op : m_model.main().ops) {
            if (roleOf(m_model, op) != OpRole::Gradient)
                continue;
            for (const TensorId read : readsOf(m_model, op)) {
                if (!dropped.contains(read))
                    continue;
                makeAgain(read, op);
                for (const Port reader : m_model[read].readers)
                    if (enclosingOpIn(m_model, reader.op, m_model.mainGraph) == op)
                        m_edit.setOperand(reader.op, reader.index, m_copies.at(read));
            }
            if (!m_model[op].operands.empty())
                m_lastGradient = op;
        }
        annotate(m_edit.changeModel(), [&](ModelAnnotations& notes) { notes.orderRules.append_range(m_rules); });
    }

    Snapshot finish() { return m_builder.finish(); }
    const std::vector<OpId>& repeated() const { return m_repeated; }

private:
    bool isAtHand(TensorId tensor) const { return !tensor || m_isKept(tensor) || m_copies.contains(tensor); }

    void makeAgain(TensorId wanted, OpId reader) {
        for (std::vector pending{wanted}; !pending.empty();) {
            if (m_copies.contains(pending.back())) {
                pending.pop_back();
                continue;
            }
            const OpId op = m_model[pending.back()].producer.op;
            const auto missing =
                std::ranges::find_if_not(m_model[op].operands, [&](TensorId t) { return isAtHand(t); });
            if (missing == m_model[op].operands.end())
                repeat(op, reader);
            else
                pending.push_back(*missing);
        }
    }

    void repeat(OpId id, OpId reader) {
        Op op = m_model[id];
        bool startsChain = true;
        for (TensorId& operand : op.operands) {
            if (operand && !m_isKept(operand)) {
                operand = m_copies.at(operand);
                startsChain = false;
            }
        }
        const OpAnnotations& marks = annotationsOf(op);
        op.annotations = std::make_shared<const OpAnnotations>(
            OpAnnotations{.role = OpRole::Recomputed, .forwardOp = id, .placement = marks.placement});
        op.name = op.name.empty() ? "" : m_edit.uniqueOpName(op.name + ".again");
        if (op.reads(OperandRole::TrainingSwitch) && op.result(1))
            applyMaskAgain(op, reader);
        for (TensorId& result : op.results)
            if (result)
                result = m_copies[result] =
                    m_edit.addTensor(op.graph, m_edit.uniqueTensorName(m_model[result].name + ".again"));
        const OpId copy = m_edit.addOp(m_model.mainGraph, std::move(op), reader);
        // Nothing else holds it back until it is needed.
        if (startsChain && m_lastGradient)
            m_rules.push_back({m_lastGradient, copy});
        m_repeated.push_back(id);
    }

    // Turns a Dropout into the op that applies the mask which it drew the first time.
    void applyMaskAgain(Op& op, OpId reader) {
        using namespace autodiff;
        m_builder.site = {m_model.mainGraph, m_model[op.result(0)].name, op.annotations, reader};
        const Term x{&m_builder, op.operand(0), m_builder.term(op.result(0)).element};
        const Term ratio = op.operand(1) ? cast(m_builder.term(op.operand(1)), x.element) : x.number(0.5);
        const Term scaled = op.operand(2) ? x / (1 - masked(m_builder.term(op.operand(2)), ratio)) : x;
        op.type = "Where";
        op.operands = {op.result(1), scaled.id, x.number(0).id};
        op.results.resize(1);
        op.attributes.clear();
    }

    const Model& m_model;
    ModelEdit m_edit;
    autodiff::Builder m_builder;
    const std::function<bool(TensorId)>& m_isKept;
    std::unordered_map<TensorId, TensorId> m_copies;
    std::vector<OpId> m_repeated;
    std::vector<OrderRule> m_rules;
    OpId m_lastGradient;
};

class Chooser {
public:
    Chooser(Snapshot step, const RecomputeOptions& options) : m_step(std::move(step)), m_options(options) {
        m_sizes = previewSizes(*m_step, inferShapes(*m_step), options.sizes).values;
        m_shapes = inferShapes(*m_step, {.bindings = m_sizes});
        findStashes();
    }

    Recomputed choose() {
        const Trial plain = tried({});
        Dropped marked;
        for (const auto& [root, stash] : m_stashes)
            if (std::ranges::any_of(stash, [&](TensorId tensor) { return markOn(tensor) == true; }) ||
                markOn(root) == true)
                marked.insert_range(stash);
        Trial best = descend(marked.empty() ? plain : tried(marked), marked);
        if (best.excess > 0 || best.dropped != marked) {
            Trial other = descend(tried({m_stashed.begin(), m_stashed.end()}), marked);
            const auto rank = [&](const Trial& trial) {
                return std::pair(std::max(trial.peak, *m_options.budgetBytes), trial.work);
            };
            best = std::move(rank(other) < rank(best) ? other : best);
        }
        return {best.model, {best.repeated, plain.peak, best.peak, plain.work, best.work, m_step}};
    }

private:
    struct Trial {
        Dropped dropped;
        Snapshot model;
        std::vector<OpId> repeated;
        int64_t peak = 0;
        int64_t work = 0;
        double excess = 0;
    };

    const Model& model() const { return *m_step; }
    std::optional<bool> markOn(TensorId tensor) const {
        return annotationsOf(model()[model()[tensor].producer.op]).recomputes;
    }
    int64_t workOf(OpId op) const { return m_shapes.multiplyAdds[op.index].number().value_or(0); }
    int64_t bytesIn(TensorId tensor) const { return m_shapes.type(tensor).bytes().number().value_or(0); }

    bool canMakeAgain(TensorId tensor) const {
        const Port producer = model()[tensor].producer;
        if (!producer.op || markOn(tensor) == false || roleOf(model(), producer.op) != OpRole::Forward ||
            std::ranges::contains(model().main().outputs, tensor, &Declaration::tensor))
            return false;
        const Op& op = model()[producer.op];
        if (op.reads(OperandRole::TrainingSwitch))
            return producer.index == 0 && (op.result(1) || !op.operand(2));
        return bodiesOf(op).empty() && isDeterministic(model(), op) && !isConstantOp(op) &&
               !op.reads(OperandRole::Measured, 0);
    }

    void findStashes() {
        for (const TensorId tensor : tensorsOf(model(), model().mainGraph)) {
            const auto isBackward = [&](Port reader) { return roleOf(model(), reader.op) == OpRole::Gradient; };
            if (!canMakeAgain(tensor) || std::ranges::none_of(model()[tensor].readers, isBackward))
                continue;
            TensorId root = tensor;
            for (const Op* op = &model()[model()[root].producer.op];
                 op->is(Trait::View) && canMakeAgain(op->operand(0)); op = &model()[model()[root].producer.op])
                root = op->operand(0);
            m_stashes[root].push_back(tensor);
            m_stashed.insert(tensor);
        }
    }

    bool isKept(TensorId tensor, const Dropped& dropped) const {
        return m_stashed.contains(tensor) ? !dropped.contains(tensor) : !canMakeAgain(tensor);
    }

    Trial tried(Dropped dropped) const {
        if (m_options.stop.stop_requested())
            fail("It was cancelled.");
        const std::function<bool(TensorId)> keeps = [&](TensorId tensor) { return isKept(tensor, dropped); };
        Rewrite rewrite(m_step, m_shapes, keeps);
        rewrite.reroute(dropped);
        Trial trial{dropped, rewrite.finish(), rewrite.repeated()};
        const Shapes shapes = inferShapes(*trial.model, {.bindings = m_sizes});
        std::stop_source noSearch;
        noSearch.request_stop();
        const Plan plan =
            orFail(planSchedule(*trial.model, shapes, {.policy = Policy::File, .stop = noSearch.get_token()}));
        trial.peak = plan.peakBytes;
        const std::vector<int64_t> liveBytes = plan.bytesByPlace();
        int64_t highest = 0;
        for (size_t step = 0; step < plan.order.size(); ++step) {
            trial.work += shapes.multiplyAdds[plan.order[step].index].number().value_or(0);
            // Repeated ops count with the step that they prepare, so that adding steps costs nothing by itself.
            highest = std::max(highest, liveBytes[step]);
            if (roleOf(*trial.model, plan.order[step]) != OpRole::Recomputed)
                trial.excess += std::pow(
                    std::max<int64_t>(std::exchange(highest, 0) - m_options.budgetBytes.value_or(INT64_MAX), 0), 2);
        }
        return trial;
    }

    // In multiply-adds for each byte. An element-wise op counts as one for each byte that it writes.
    double priceOf(TensorId root) const {
        std::unordered_set<OpId> seen;
        double work = 0;
        for (std::vector pending{root}; !pending.empty();) {
            const TensorId tensor = pending.back();
            pending.pop_back();
            const OpId op = model()[tensor].producer.op;
            if (!seen.insert(op).second)
                continue;
            work += static_cast<double>(workOf(op) + bytesIn(tensor));
            std::ranges::copy_if(model()[op].operands, std::back_inserter(pending),
                                 [&](TensorId operand) { return operand && !isKept(operand, {}); });
        }
        return work / static_cast<double>(std::max<int64_t>(bytesIn(root), 1));
    }

    // The stashes that pass the test, cheapest first, in no more groups than a pass has tries.
    std::vector<Stash> groupsOf(const std::function<bool(TensorId)>& passes) const {
        std::vector<std::pair<double, TensorId>> ranked;
        for (const auto& [root, stash] : m_stashes)
            if (passes(stash.front()))
                ranked.emplace_back(priceOf(root), root);
        std::ranges::sort(ranked);
        std::vector<Stash> groups(std::min(ranked.size(), kMostTriesInAPass));
        for (size_t rank = 0; rank < ranked.size(); ++rank)
            groups[rank * groups.size() / ranked.size()].append_range(m_stashes.at(ranked[rank].second));
        return groups;
    }

    Trial descend(Trial start, const Dropped& marked) {
        m_best = std::move(start);
        for (int pass = 0; pass < kMostPasses && m_best.excess > 0 && improve(marked);)
            ++pass;
        keepWhatNeedNotGo(marked);
        return m_best;
    }

    // Keeping a stash again can help too, since it shortens the chain that is recomputed at once.
    bool improve(const Dropped& marked) {
        const double before = m_best.excess;
        for (const Stash& group : groupsOf([&](TensorId tensor) { return !marked.contains(tensor); })) {
            Dropped other = m_best.dropped;
            for (const bool wasDropped = other.contains(group.front()); const TensorId tensor : group)
                if (wasDropped)
                    other.erase(tensor);
                else
                    other.insert(tensor);
            if (Trial trial = tried(std::move(other)); trial.excess < m_best.excess)
                m_best = std::move(trial);
            if (m_best.excess == 0)
                break;
        }
        return m_best.excess < before;
    }

    void keepWhatNeedNotGo(const Dropped& marked) {
        const auto isChosen = [&](TensorId tensor) {
            return m_best.dropped.contains(tensor) && !marked.contains(tensor);
        };
        for (const Stash& group : groupsOf(isChosen) | std::views::reverse) {
            Dropped fewer = m_best.dropped;
            for (const TensorId tensor : group)
                fewer.erase(tensor);
            if (Trial trial = tried(std::move(fewer)); trial.peak <= std::max(m_best.peak, *m_options.budgetBytes))
                m_best = std::move(trial);
        }
    }

    Snapshot m_step;
    const RecomputeOptions& m_options;
    Bindings m_sizes;
    Shapes m_shapes;
    std::map<TensorId, Stash> m_stashes; // by the tensor that the others are views of
    std::unordered_set<TensorId> m_stashed;
    Trial m_best;
};

} // namespace

Result<Recomputed> recompute(const Snapshot& step, const RecomputeOptions& options) {
    const auto isMarked = [&](OpId op) { return annotationsOf((*step)[op]).recomputes == true; };
    if (!options.budgetBytes && std::ranges::none_of(step->main().ops, isMarked))
        return Recomputed{step};
    return attempt([&] { return Chooser(step, options).choose(); });
}

std::string describe(const Recomputation& figures) {
    if (figures.ops.empty())
        return text("Nothing is recomputed, and the peak is {}. Only results that the backward pass reads can be.",
                    bytesText(figures.peakBytes));
    const auto added = static_cast<double>(figures.multiplyAdds - figures.multiplyAddsBefore);
    const int64_t saved = figures.peakBytesBefore - figures.peakBytes;
    return text("Recomputing {} {} {} ({} → {}) for {}.", counted(std::ssize(figures.ops), "op"),
                saved < 0 ? "costs" : "saves", bytesText(std::abs(saved)), bytesText(figures.peakBytesBefore),
                bytesText(figures.peakBytes),
                added == 0 ? "no more multiply-adds"
                           : text("{} more multiply-adds (+{:.1f}%)", countText(added),
                                  100 * added / static_cast<double>(figures.multiplyAddsBefore)));
}

Snapshot markRecomputed(const Snapshot& model, std::span<const OpId> ops, std::optional<bool> recomputes) {
    ModelEdit edit(model);
    for (const OpId op : ops)
        annotate(edit.change(op), [&](OpAnnotations& notes) { notes.recomputes = recomputes; });
    return edit.finish();
}

} // namespace tensorloom
