#include "engine/edits/precision.h"

#include "engine/edits/wiring.h"
#include "engine/graph/graph_builder.h"
#include "engine/graph/queries.h"
#include "engine/shapes/inference.h"

namespace tensorloom {
namespace {

Stored widened(const Stored& data) {
    return store(orFail(data->load()).as(ElementType::Float32));
}

void widenAttributes(ModelEdit& edit, OpId op) {
    for (const Attribute& attribute : std::vector(edit.model()[op].attributes)) {
        const bool namesAType = attribute.name == "to" || attribute.name == "dtype";
        if (const auto* number = std::get_if<int64_t>(&attribute.value);
            number && namesAType && isHalf(elementTypeFromNumber(*number)))
            edit.setAttribute(op, attribute.name, int64_t{std::to_underlying(ElementType::Float32)});
        if (const auto* data = std::get_if<Stored>(&attribute.value); data && *data && isHalf((*data)->type()))
            edit.setAttribute(op, attribute.name, widened(*data));
    }
}

std::vector<Declaration> widened(std::vector<Declaration> declarations) {
    for (Declaration& declaration : declarations)
        if (isHalf(declaration.type.element))
            declaration.type.element = ElementType::Float32;
    return declarations;
}

TensorId addWideTwin(ModelEdit& edit, GraphId graph, TensorId narrow) {
    return edit.addTensor(graph, edit.uniqueTensorName(edit.model()[narrow].name + ".f32"));
}

// Casts beside the chosen ops, or among them, that lead from float32 to float32: directly or by way of half precision.
// An earlier edit of their neighbours leaves such.
void dropCastsAround(ModelEdit& edit, const std::set<OpId>& chosen, const Shapes& shapes,
                     const std::set<TensorId>& widened) {
    const Model& model = edit.model();
    const auto isWide = [&](TensorId tensor) {
        return widened.contains(tensor) || shapes.type(tensor).element == ElementType::Float32;
    };
    const auto isCast = [&](OpId op) {
        return op && model[op].is(Trait::Converts) && model[op].operands.size() == 1 && model[op].operand(0);
    };
    edit.tidy();
    for (const OpId id : std::vector(model[model[*chosen.begin()].graph].ops)) {
        if (!model.ops.find(id) || !isCast(id) || !isWide(model[id].result(0)))
            continue;
        const TensorId result = model[id].result(0);
        const TensorId operand = model[id].operand(0);
        const OpId narrowing =
            !isWide(operand) && isHalf(shapes.type(operand).element) ? model[operand].producer.op : OpId{};
        const TensorId source = isCast(narrowing) ? model[narrowing].operand(0) : operand;
        if (!isWide(source) || isOutput(model, result) || !(widened.contains(source) || widened.contains(result)))
            continue;
        edit.replaceTensor(result, source);
        edit.removeOp(id);
        if (source != operand && isUnused(model, operand))
            edit.removeOp(narrowing);
    }
}

} // namespace

bool isHalf(ElementType type) {
    return type == ElementType::Float16 || type == ElementType::BFloat16;
}

Result<Snapshot> widenHalves(const Snapshot& model) {
    return edited(model, [&](ModelEdit& edit) {
        for (const GraphId id : allGraphs(*model)) {
            const Graph& graph = (*model)[id];
            edit.setInputs(id, widened(graph.inputs));
            edit.setOutputs(id, widened(graph.outputs));
            edit.setStoredTypes(id, {});
            for (const TensorId weights : graph.weights)
                if (isHalf((*model)[weights].data->type()))
                    edit.setData(weights, widened((*model)[weights].data));
            for (const OpId op : graph.ops)
                widenAttributes(edit, op);
        }
    });
}

Result<Snapshot> keepInFloat32(const Snapshot& snapshot, std::span<const OpId> ops, const Shapes& shapes) {
    return edited(snapshot, [&](ModelEdit& edit) {
        const Model& model = *snapshot;
        const std::set<OpId> chosen(ops.begin(), ops.end());
        const auto isNarrow = [&](TensorId tensor) {
            return tensor && shapes.type(tensor).isTensor() && isHalf(shapes.type(tensor).element);
        };
        std::map<TensorId, TensorId> wide;
        for (const OpId op : chosen) {
            GraphBuilder builder(edit, {.graph = model[op].graph, .beside = op});
            if (calledFunction(model, model[op]) || !bodiesOf(model[op]).empty())
                throw Error(problemAt(model, op, "It holds other ops. Enter it, and select those."));
            widenAttributes(edit, op);
            for (int index = 0; index < std::ssize(model[op].results); ++index) {
                const TensorId result = model[op].results[index];
                if (!isNarrow(result))
                    continue;
                const bool leaves = isOutput(model, result) ||
                                    std::ranges::any_of(model[result].readers,
                                                        [&](Port reader) { return !chosen.contains(reader.op); });
                wide[result] = leaves ? addWideTwin(edit, model[op].graph, result) : result;
                if (!leaves)
                    continue;
                edit.setResult(op, index, wide[result]);
                builder.castInto(result, wide[result], shapes.type(result).element);
            }
        }
        for (const OpId op : chosen) {
            GraphBuilder builder(edit, {.graph = model[op].graph, .beside = op});
            for (int index = 0; index < std::ssize(model[op].operands); ++index) {
                const TensorId operand = model[op].operands[index];
                if (!isNarrow(operand))
                    continue;
                if (!wide.contains(operand)) {
                    wide[operand] = addWideTwin(edit, model[op].graph, operand);
                    builder.castInto(wide[operand], operand, ElementType::Float32);
                }
                edit.setOperand(op, index, wide[operand]);
            }
        }
        if (wide.empty())
            fail("None of the selected ops computes in float16 or bfloat16.");
        dropCastsAround(edit, chosen, shapes, wide | std::views::values | std::ranges::to<std::set>());
    });
}

} // namespace tensorloom
