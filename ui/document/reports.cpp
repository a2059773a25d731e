#include "ui/document/reports.h"

#include "engine/graph/queries.h"

namespace tensorloom::ui {
namespace {

std::vector<std::vector<int>> packIntoLanes(const std::vector<Lifetime>& lifetimes) {
    std::vector<std::vector<int>> lanes;
    std::set<int> freeLanes;
    std::multimap<int, int> laneByLastStep;
    for (int index = 0; index < lifetimes.size(); ++index) {
        while (!laneByLastStep.empty() && laneByLastStep.begin()->first < lifetimes[index].first)
            freeLanes.insert(laneByLastStep.extract(laneByLastStep.begin()).mapped());
        if (freeLanes.empty()) {
            freeLanes.insert(static_cast<int>(lanes.size()));
            lanes.emplace_back();
        }
        const int lane = freeLanes.extract(freeLanes.begin()).value();
        lanes[lane].push_back(index);
        laneByLastStep.emplace(lifetimes[index].last, lane);
    }
    return lanes;
}

} // namespace

const Diagnostic* ShapeReport::problemOf(const Part& part) const {
    const auto found = problemByPart.find(part);
    return found == problemByPart.end() ? nullptr : &shapes.problems[found->second];
}

const Fix* ShapeReport::fixOf(const Part& part) const {
    const auto found = problemByPart.find(part);
    return found == problemByPart.end() || !fixes[found->second] ? nullptr : &*fixes[found->second];
}

std::optional<Part> partOf(const Model& model, const Diagnostic& problem) {
    if (model.ops.find(problem.op))
        return Part::of(problem.op);
    if (!model.tensors.find(problem.tensor))
        return {};
    const Tensor& tensor = model[problem.tensor];
    if (!tensor.isInput && isOutput(model, problem.tensor))
        return Part::output(problem.tensor);
    if (!tensor.isInput && !tensor.readers.empty() && !tensor.producer.op)
        return Part::of(tensor.readers[0].op);
    return originOf(model, problem.tensor);
}

ShapeReport reportShapes(const Snapshot& model, const std::vector<OpId>& callPath, const std::stop_token& stop) {
    ShapeReport report{model, inferShapes(*model, {.callPath = callPath, .stop = stop})};
    if (stop.stop_requested())
        return report;

    report.sizes = previewSizes(*model, report.shapes);
    report.cost = totalCost(*model, report.shapes);
    for (const Diagnostic& problem : report.shapes.problems) {
        if (const std::optional<Part> part = partOf(*model, problem)) {
            const Diagnostic* earlier = report.problemOf(*part);
            if (!earlier || (earlier->severity == Severity::Warning && problem.severity == Severity::Error))
                report.problemByPart[*part] = static_cast<int>(report.fixes.size());
        }
        report.fixes.push_back(fixFor(*model, report.shapes, problem));
    }
    return report;
}

ScheduleReport reportSchedule(const ShapeReport& report, Policy policy, const std::stop_token& stop) {
    const Model& model = *report.model;
    const bool isSymbolic = !report.sizes.values.empty();
    const Shapes bound = isSymbolic ? inferShapes(model, {.bindings = report.sizes.values, .stop = stop}) : Shapes{};
    if (stop.stop_requested())
        return {report.model};
    ScheduleReport schedule{report.model,
                            planSchedule(model, isSymbolic ? bound : report.shapes, {.policy = policy, .stop = stop})};
    if (!schedule.plan)
        return schedule;
    if (const Diagnostic* error = bound.firstError(); error && !report.shapes.firstError())
        return {report.model, failure("The sizes under Symbols do not fit this model. {}", error->text())};
    schedule.stepByOp.assign(model.ops.capacity(), -1);
    for (int step = 0; step < schedule.plan->order.size(); ++step)
        schedule.stepByOp[schedule.plan->order[step].index] = step;
    schedule.lanes = packIntoLanes(schedule.plan->lifetimes);
    return schedule;
}

} // namespace tensorloom::ui
