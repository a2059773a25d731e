#include "engine/analysis/shape_report.h"

#include "engine/graph/change_set.h"
#include "engine/graph/queries.h"
#include "engine/shapes/stored_types.h"

namespace tensorloom {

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

ShapeReport reportShapes(const Snapshot& model, const std::vector<OpId>& callPath, const Bindings& sizes,
                         const std::stop_token& stop, const ShapeReport* earlier) {
    const Inferred before = earlier ? earlier->inferred() : Inferred{};
    ShapeReport report{model, inferShapes(*model, {.callPath = callPath, .stop = stop, .earlier = before})};
    if (stop.stop_requested())
        return report;
    std::vector<OpId> ops = earlier ? earlier->limitingOps : model->main().ops;
    if (earlier)
        ops.append_range(changedMainOps(*before.model, *model, changesBetween(*before.model, *model)));
    report.limitingOps = opsLimitingSizes(*model, ops);
    report.sizes = previewSizes(*model, report.shapes, sizes, report.limitingOps);
    report.shapes = withDeclaredOutputs(*model, std::move(report.shapes));
    report.cost = earlier ? totalCostAfter(before, earlier->cost, report.inferred()) : totalCost(*model, report.shapes);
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

} // namespace tensorloom
