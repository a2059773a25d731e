#include "engine/analysis/backward_report.h"

namespace tensorloom {

BackwardReport reportBackward(const Snapshot& model, const Bindings& sizes, const std::stop_token& stop,
                              bool hasOptimiser) {
    const bool hasParameters = !parametersOf(*model).empty();
    BackwardReport report{
        model, makeTrainingStep(
                   model, {.hasOptimiser = hasOptimiser, .isOfAll = !hasParameters, .sizes = sizes, .stop = stop})};
    report.sizes = sizes;
    report.hasOptimiser = hasOptimiser;
    if (report.step && !stop.stop_requested()) {
        ShapeReport shapes = reportShapes(report.step->model(), {}, sizes, stop);
        shapes.withoutRecomputing = report.step->recomputation.stepBefore;
        report.shapes = std::make_shared<const ShapeReport>(std::move(shapes));
        report.relations = lossRelationsOf(*report.step->model());
    }
    return report;
}

std::string describeState(const TrainingStep& step) {
    const auto bytesIn = [&](TensorId tensor) {
        const Stored& data = (*step.model())[tensor].data;
        return data ? data->size() * bytesOf(data->type()) : 0;
    };
    int64_t weights = 0;
    int64_t state = 0;
    for (const TensorId parameter : step.parameters)
        weights += bytesIn(parameter);
    for (const StateUpdate& update : step.updates)
        state += bytesIn(update.before);
    return text("Beside the curve, the weights take {0} and the optimiser's state {1} throughout. The curve has the "
                "gradients, {0} in all, and the next weights and state as they are made.",
                bytesText(weights), bytesText(state - weights));
}

} // namespace tensorloom
