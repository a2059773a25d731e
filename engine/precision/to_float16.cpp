// An op computes in float16 where its definition allows that, and all that it reads and gives is in range.

#include "engine/graph/graph_builder.h"
#include "engine/graph/literals.h"
#include "engine/graph/pattern.h"
#include "engine/graph/queries.h"
#include "engine/layers/layer_tree.h"
#include "engine/onnx/schema.h"
#include "engine/ops/op_view.h"
#include "engine/precision/converter.h"

#include <cmath>

namespace tensorloom {
namespace {

// Unseen inputs may give four times what the examples gave. Below the least, most of the digits are lost.
constexpr float kMostInHalves = 65504.0F / 4;
constexpr float kLeastInHalves = 1e-4F;

float largestIn(const Array& values) {
    float largest = 0;
    for (const float value : values.values<float>())
        largest = std::max(largest, std::abs(value));
    return largest;
}

class Float16Converter final : public Converter {
public:
    explicit Float16Converter(const Calibration& calibration)
        : m_model(calibration.model), m_shapes(inferShapes(*m_model)) {
        const Model& model = *m_model;
        calibration.watch([&](TensorId tensor, const Array& values) {
            m_largest[tensor] = std::max(m_largest[tensor], largestIn(values));
        });
        const LayerTree layers = findLayers(model, model.mainGraph, m_shapes, calibration.stop);
        const bool convolves =
            std::ranges::any_of(layers.order, [&](OpId op) { return model[op].is(Trait::Convolves); });
        OpResolver resolver(model, model.mainGraph);
        for (const OpId id : layers.order) {
            const Op& op = model[id];
            for (const TensorId operand : op.operands)
                if (const Stored data = isFloat32(operand) ? literalValue(model, operand) : nullptr)
                    m_largest[operand] = largestIn(orFail(data->load()));
            followMasks(op);
            // Positions need all their digits, and so do the sums of squares in a norm that is spelled out.
            const LayerBox* layer = layers.boxOf(id);
            const bool needsDigits =
                layer && (layer->def == &kPlumbing || (layer->def->kind == "norm" && !op.is(Trait::NormalisesRows)));
            if (const OpSchema* schema = resolver.resolve(id).schema;
                schema && !needsDigits && !(convolves && transposesForMatMul(id)))
                consider(id, *schema);
        }
    }

    bool changes(OpId op) const override { return m_narrowOperands.contains(op); }

    void convert(ModelEdit& edit, const std::set<OpId>& kept) const override {
        const Model& model = *m_model;
        std::map<TensorId, TensorId> narrow; // what stands for a tensor in float16
        std::map<TensorId, TensorId> wide;   // and in float32, where it has become float16 itself
        for (const OpId id : model.main().ops) {
            const Op& op = model[id];
            const bool converts = changes(id) && !kept.contains(id);
            GraphBuilder builder(edit, {.graph = model.mainGraph, .beside = id});
            const auto twinOf = [&](TensorId tensor, const char* ending) {
                return edit.addTensor(model.mainGraph, edit.uniqueTensorName(model[tensor].name + ending));
            };
            for (int index = 0; index < std::ssize(op.operands); ++index) {
                const TensorId operand = op.operands[index];
                if (converts && m_narrowOperands.at(id).contains(index)) {
                    if (!narrow.contains(operand) && m_halves.contains(operand))
                        narrow[operand] = edit.addWeights(
                            model.mainGraph, edit.uniqueTensorName(model[operand].name + ".f16"), m_halves.at(operand));
                    if (!narrow.contains(operand))
                        builder.castInto(narrow[operand] = twinOf(operand, ".f16"), operand, ElementType::Float16);
                    edit.setOperand(id, index, narrow[operand]);
                } else if (narrow.contains(operand) && narrow[operand] == operand &&
                           !op.reads(OperandRole::Measured, index)) {
                    if (!wide.contains(operand))
                        builder.castInto(wide[operand] = twinOf(operand, ".f32"), operand, ElementType::Float32);
                    edit.setOperand(id, index, wide[operand]);
                }
            }
            for (int index = 0; converts && index < std::ssize(op.results); ++index) {
                const TensorId result = op.results[index];
                if (!isFloat32(result))
                    continue;
                const auto needsItAsItIs = [&](Port reader) {
                    return model[reader.op].graph != model.mainGraph || model[reader.op].is(Trait::Converts);
                };
                narrow[result] = result;
                if (!isOutput(model, result) && std::ranges::none_of(model[result].readers, needsItAsItIs))
                    continue;
                edit.setResult(id, index, narrow[result] = twinOf(result, ".f16"));
                builder.castInto(result, narrow[result], ElementType::Float32);
            }
        }
    }

private:
    bool isFloat32(TensorId tensor) const {
        return tensor && m_shapes.type(tensor).isTensor() && m_shapes.type(tensor).element == ElementType::Float32;
    }

    bool isInRange(TensorId tensor) const {
        const float largest = m_largest.contains(tensor) ? m_largest.at(tensor) : 0;
        return largest <= kMostInHalves && (largest == 0 || largest >= kLeastInHalves) && !m_masked.contains(tensor);
    }

    // ONNX Runtime 1.26 crashes on loading a model that has such an op in float16, and convolutions too.
    bool transposesForMatMul(OpId op) const {
        const Model& model = *m_model;
        return match({model}, "Transpose"_pattern, op) && model[op].result(0) &&
               std::ranges::any_of(model[model[op].result(0)].readers, [&](Port reader) {
                   return match({model}, "MatMul"_pattern, reader.op).has_value();
               });
    }

    // A huge constant hides scores, whether or not the examples had any to hide. It lasts until they are shared out.
    void followMasks(const Op& op) {
        const auto isMask = [&](TensorId operand) {
            return m_masked.contains(operand) ||
                   (isFloat32(operand) && isLiteral(*m_model, operand) && m_largest.at(operand) > 1e8F);
        };
        if (std::ranges::any_of(op.operands, isMask) && !op.is(Trait::SharesOut) && !op.is(Trait::Product) &&
            !op.is(Trait::Attends) && !op.reads(OperandRole::Measured) && !op.is("Clip"))
            m_masked.insert_range(op.results | std::views::filter([&](TensorId result) { return isFloat32(result); }));
    }

    void consider(OpId id, const OpSchema& schema) {
        const Op& op = (*m_model)[id];
        if (!op.isStandard() || !bodiesOf(op).empty() || op.is(Trait::Converts) || op.is(Trait::Random) ||
            op.is(Trait::Quantises) ||
            std::ranges::none_of(op.results, [&](TensorId result) { return isFloat32(result); }))
            return;
        std::set<int> operands;
        std::set<int> variables;
        for (int index = 0; index < std::ssize(op.operands); ++index) {
            const PortSchema* port = schema.operand(index);
            if (!isFloat32(op.operands[index]) || !port || !port->types.allows({ElementType::Float16}))
                continue;
            if (!isInRange(op.operands[index]))
                return;
            operands.insert(index);
            variables.insert(port->typeVariable);
        }
        for (const auto [index, result] : std::views::enumerate(op.results))
            if (isFloat32(result) && (!schema.result(index) ||
                                      !variables.contains(schema.result(index)->typeVariable) || !isInRange(result)))
                return;
        for (const int index : operands)
            if (const Stored data = literalValue(*m_model, op.operands[index]);
                data && !m_halves.contains(op.operands[index]))
                m_halves[op.operands[index]] = store(orFail(data->load()).as(ElementType::Float16));
        m_narrowOperands[id] = std::move(operands);
    }

    Snapshot m_model;
    Shapes m_shapes;
    std::map<TensorId, float> m_largest;
    std::set<TensorId> m_masked;
    std::map<OpId, std::set<int>> m_narrowOperands;
    std::map<TensorId, Stored> m_halves;
};

} // namespace

std::unique_ptr<Converter> float16Converter(const Calibration& calibration) {
    return std::make_unique<Float16Converter>(calibration);
}

} // namespace tensorloom
