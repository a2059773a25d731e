#pragma once

#include "engine/analysis/schedule_report.h"
#include "engine/layers/layer_tree.h"

namespace tensorloom::ui {

// Steps in a row that belong together.
struct StepRun {
    int first = 0;
    int last = 0;
    std::string title;
    std::string fullTitle;
    OpFamily family = OpFamily::Other;
    std::span<const OpId> ops; // of a layer, in its tree
};

struct StepGroups {
    std::shared_ptr<const LayerTree> tree; // null while the canvas shows ops
    std::vector<StepRun> layers;           // all steps but those of no layer, within calls and bodies too
    std::vector<StepRun> calls;            // of the main graph, with its ops that have bodies

    const StepRun* layerAt(int step) const;
    const StepRun* callAt(int step) const;
};

// `tree` is that of the schedule's main graph, or null. Linear.
StepGroups groupSteps(const ScheduleReport& schedule, std::shared_ptr<const LayerTree> tree);

} // namespace tensorloom::ui
