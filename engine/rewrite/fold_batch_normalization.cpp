#include "engine/graph/annotations.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_view.h"
#include "engine/rewrite/passes.h"

#include <cmath>

namespace tensorloom {
namespace {

// The Conv whose result only this op reads, where both have constant weights of full precision.
OpId foldableConv(const Pass& pass, const OpView& norm) {
    const Model& model = pass.model();
    const Op& op = *norm.resolved().op;
    const bool trains =
        norm.flag("training_mode") || std::ranges::count(op.results, TensorId{}) + 1 < norm.resultCount();
    const Tensor& between = model[op.operand(0)];
    if (trains || !norm.flag("spatial", true) || between.graph != pass.graph || between.readers.size() != 1 ||
        isOutput(model, op.operand(0)) || pass.isIrreplaceable(op.operand(0)))
        return {};
    const Op& conv = model[between.producer.op];
    const auto areConstant = [&](const Op& reader) {
        return std::ranges::all_of(reader.operands | std::views::drop(1), [&](TensorId operand) {
            const Stored data = pass.constant(operand);
            return !operand || (data && bitsOf(data->type()) >= 32);
        });
    };
    return areConstant(conv) && areConstant(op) ? between.producer.op : OpId{};
}

} // namespace

void foldBatchNormalization(const Pass& pass) {
    const Model& model = pass.model();
    const auto valuesOf = [&](TensorId tensor) { return orFail(pass.constant(tensor)->load()).toVector<double>(); };
    for (const OpId id : std::vector(model[pass.graph].ops)) {
        if (!pass.match("BatchNormalization(Conv(x, filters, _), scale, shift, mean, variance)"_pattern, id) ||
            pass.stop.stop_requested())
            continue;
        const ResolvedOp resolved = OpResolver(model, pass.graph).resolve(id);
        const OpId convId = foldableConv(pass, OpView(resolved));
        if (!convId)
            continue;
        const Op& norm = model[id];
        const Op& conv = model[convId];
        const Stored filters = pass.constant(conv.operand(1));
        const std::vector<double> scale = valuesOf(norm.operand(1));
        const std::vector<double> shift = valuesOf(norm.operand(2));
        const std::vector<double> mean = valuesOf(norm.operand(3));
        const std::vector<double> variance = valuesOf(norm.operand(4));
        std::vector<double> weights = valuesOf(conv.operand(1));
        std::vector<double> bias = conv.operand(2) ? valuesOf(conv.operand(2)) : std::vector<double>(scale.size());
        const double epsilon = OpView(resolved).number("epsilon");
        for (size_t filter = 0; filter < bias.size(); ++filter) {
            const double factor = scale[filter] / std::sqrt(variance[filter] + epsilon);
            const size_t size = weights.size() / bias.size();
            for (double& weight : std::span(weights).subspan(filter * size, size))
                weight *= factor;
            bias[filter] = (bias[filter] - mean[filter]) * factor + shift[filter];
        }

        const bool isFrozen = annotationsOf(model[conv.operand(1)]).trainable == false;
        const std::string name = displayName(model, convId);
        const TensorId between = conv.result(0);
        const TensorId result = norm.result(0);
        pass.edit.setOperands(
            convId, {conv.operand(0),
                     pass.addConstant(name + "_weights", Array::of(filters->shape(), weights).as(filters->type())),
                     pass.addConstant(name + "_bias", Array::list(bias).as(filters->type()))});
        for (const int index : {1, 2})
            if (isFrozen)
                annotate(pass.edit.change(model[convId].operand(index)),
                         [](TensorAnnotations& notes) { notes.trainable = false; });
        pass.edit.setResult(convId, 0, result);
        pass.edit.removeOp(id);
        pass.edit.removeTensor(between);
    }
}

} // namespace tensorloom
