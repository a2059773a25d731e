#include "engine/schedule/op_move.h"
#include "engine/shapes/symbols.h"
#include "tests/benchmarks/models.h"
#include "ui/features/schedule/chart.h"

#include <QImage>
#include <QPainter>

namespace tensorloom::test {
namespace {

Shapes boundShapes(const Model& model) {
    return inferShapes(model, {.bindings = previewSizes(model, inferShapes(model)).values});
}

// The whole instant plan: order, bound, arena and check.
void firstPlan(benchmark::State& state, const Snapshot& model) {
    const Shapes shapes = boundShapes(*model);
    Plan plan;
    while (state.KeepRunning())
        plan = orFail(planSchedule(*model, shapes));
    state.counters["peak/bound"] = static_cast<double>(plan.peakBytes) / static_cast<double>(plan.lowerBoundBytes);
    state.counters["arena/peak"] = static_cast<double>(plan.arenaBytes) / static_cast<double>(plan.peakBytes);
}

// One frame, with that fraction of the steps in view.
Measure timelineFrame(double extent) {
    return [extent](benchmark::State& state, const Snapshot& model) {
        const ScheduleReport schedule = ScheduleReport{model}.with(planSchedule(*model, boundShapes(*model)));
        QImage image(1600, 300, QImage::Format_RGB32);
        ui::Chart chart{std::make_shared<const ScheduleReport>(schedule), image.size(), {0, extent}};
        while (state.KeepRunning()) {
            chart.steps = chart.steps.shifted(0.01);
            QPainter painter(&image);
            paintChart(painter, chart);
        }
    };
}

// What each step of dragging an op recomputes.
void movePreview(benchmark::State& state, const Snapshot& model) {
    const Shapes shapes = boundShapes(*model);
    const Plan plan = orFail(planSchedule(*model, shapes));
    const OpMove move = orFail(OpMove::begin(*model, shapes, plan, 0));
    while (state.KeepRunning())
        benchmark::DoNotOptimize(ScheduleReport{model}.with(move.planAt(move.latest())));
}

const std::vector<Generated> kSizes{{5'000}, {15'000}, {50'000}, {5'000, true}, {15'000, true}, {50'000, true}};
const std::vector<Generated> kLargest{{50'000, true}};
const bool kRegistered = addBenchmark("schedule/plan", kSizes, firstPlan) &&
                         addBenchmark("schedule/frame_all", kLargest, timelineFrame(1)) &&
                         addBenchmark("schedule/frame_1000_steps", kLargest, timelineFrame(0.02)) &&
                         addBenchmark("schedule/frame_200_steps", kLargest, timelineFrame(0.004)) &&
                         addBenchmark("schedule/move", kLargest, movePreview);

} // namespace
} // namespace tensorloom::test
