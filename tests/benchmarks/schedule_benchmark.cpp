#include "engine/schedule/plan.h"
#include "engine/shapes/symbols.h"
#include "tests/benchmarks/models.h"

namespace tensorloom::test {
namespace {

// The whole instant plan: order, bound, arena and check.
void firstPlan(benchmark::State& state, const Snapshot& model) {
    const Shapes shapes = inferShapes(*model, {.bindings = previewSizes(*model, inferShapes(*model)).values});
    Plan plan;
    for ([[maybe_unused]] const auto iteration : state)
        plan = orFail(planSchedule(*model, shapes));
    state.counters["peak/bound"] = static_cast<double>(plan.peakBytes) / static_cast<double>(plan.lowerBoundBytes);
    state.counters["arena/peak"] = static_cast<double>(plan.arenaBytes) / static_cast<double>(plan.peakBytes);
}

const bool kRegistered =
    addBenchmark("schedule", {{5'000}, {15'000}, {50'000}, {5'000, true}, {15'000, true}, {50'000, true}}, firstPlan);

} // namespace
} // namespace tensorloom::test
