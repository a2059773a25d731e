#include "engine/edits/signature.h"
#include "engine/graph/queries.h"
#include "engine/schedule/plan.h"
#include "engine/shapes/symbols.h"
#include "engine/training/setup_edits.h"
#include "engine/training/training_step.h"
#include "tests/benchmarks/models.h"

namespace tensorloom::test {
namespace {

// Asks for half the peak of a training step at batch 32. Both peaks are those of the plan that a run would follow.
void halvePeak(benchmark::State& state, const Snapshot& given) {
    const Snapshot model = orFail(setInputSize(given, fedInputs(*given).front().tensor, 0, "32"));
    const auto peakOf = [](const TrainingStep& step) {
        const Model& graph = *step.model();
        const Shapes shapes = inferShapes(graph, {.bindings = previewSizes(graph, inferShapes(graph)).values});
        return orFail(planSchedule(graph, shapes, {.effort = 0.3})).peakBytes;
    };
    const Result<TrainingStep> plain = makeTrainingStep(model, {.hasOptimiser = false});
    if (!plain)
        return state.SkipWithMessage(plain.error().text());
    const int64_t before = peakOf(*plain);
    const Snapshot limited = orFail(setTrainingSetup(model, {.memoryBudget = before / 2}));
    TrainingStep step;
    while (state.KeepRunning())
        step = orFail(makeTrainingStep(limited, {.hasOptimiser = false}));
    state.counters["MiB_before"] = static_cast<double>(before) / (1 << 20);
    state.counters["peak_ratio"] = static_cast<double>(peakOf(step)) / static_cast<double>(before);
    state.counters["work_ratio"] = static_cast<double>(step.recomputation.multiplyAdds) /
                                   static_cast<double>(step.recomputation.multiplyAddsBefore);
}

const bool kRegistered = addBenchmark("recompute/halve_peak", {{500}}, halvePeak);

} // namespace

} // namespace tensorloom::test
