#include "ui/features/schedule/step_groups.h"

#include "engine/graph/queries.h"

namespace tensorloom::ui {
namespace {

const StepRun* runAt(const std::vector<StepRun>& runs, int step) {
    const auto found = std::ranges::lower_bound(runs, step, {}, &StepRun::last);
    return found != runs.end() && found->first <= step ? &*found : nullptr;
}

// A call that is itself one layer is not looked into.
std::pair<const LayerTree*, const LayerBox*> innermostLayer(const Model& model, const LayerTree* tree,
                                                            std::span<const OpId> path) {
    const LayerBox* box = path.empty() ? nullptr : tree->boxOf(path.front());
    for (const OpId op : path | std::views::drop(1)) {
        if (!box)
            break;
        const auto inner = std::ranges::find(box->inside, model[op].graph, &LayerTree::graph);
        if (inner == box->inside.end())
            break;
        tree = inner->get();
        box = tree->boxOf(op);
    }
    return {tree, box};
}

} // namespace

const StepRun* StepGroups::layerAt(int step) const {
    return runAt(layers, step);
}

const StepRun* StepGroups::callAt(int step) const {
    return runAt(calls, step);
}

StepGroups groupSteps(const ScheduleReport& schedule, std::shared_ptr<const LayerTree> tree) {
    const Model& model = *schedule.model;
    const Plan& plan = *schedule.plan;
    StepGroups groups{std::move(tree)};
    const LayerBox* previous = nullptr;
    for (const auto [place, op] : std::views::enumerate(plan.order)) {
        const int first = plan.firstSteps[place];
        const int last = plan.firstSteps[place + 1] - 1;
        const LayerBox* outermost = groups.tree ? groups.tree->boxOf(op) : nullptr;
        const bool isCall = first < last || (first == last && plan.steps[first] != op);
        if (isCall) {
            const bool isNamed = outermost && outermost->size() == 1;
            groups.calls.push_back(
                {first, last, isNamed ? groups.tree->fullTitleOf(*outermost) : model[op].type, describe(model, op)});
            previous = nullptr;
        }
        for (int step = first; step <= last && groups.tree; ++step) {
            const auto [within, layer] = isCall ? innermostLayer(model, groups.tree.get(), plan.pathTo(model, step))
                                                : std::pair(groups.tree.get(), outermost);
            if (layer && std::exchange(previous, layer) == layer)
                groups.layers.back().last = step;
            else if (layer)
                groups.layers.push_back(
                    {step, step, layer->title, within->fullTitleOf(*layer), layer->family, within->opsOf(*layer)});
        }
    }
    return groups;
}

} // namespace tensorloom::ui
