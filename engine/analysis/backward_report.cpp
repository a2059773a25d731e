#include "engine/analysis/backward_report.h"

namespace tensorloom {

BackwardReport reportBackward(const Snapshot& model, const Bindings& sizes, const std::stop_token& stop) {
    const bool hasParameters = !parametersOf(*model).empty();
    BackwardReport report{
        model,
        makeTrainingStep(model, {.hasOptimiser = false, .isOfAll = !hasParameters, .sizes = sizes, .stop = stop})};
    report.sizes = sizes;
    if (report.step && !stop.stop_requested()) {
        ShapeReport shapes = reportShapes(report.step->model(), {}, sizes, stop);
        shapes.withoutRecomputing = report.step->recomputation.stepBefore;
        report.shapes = std::make_shared<const ShapeReport>(std::move(shapes));
        report.relations = lossRelationsOf(*report.step->model());
    }
    return report;
}

} // namespace tensorloom
