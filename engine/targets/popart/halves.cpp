#include "engine/targets/popart/halves.h"

#include "engine/graph/annotations.h"
#include "engine/graph/graph_builder.h"
#include "engine/graph/model_edit.h"
#include "engine/graph/pattern.h"
#include "engine/graph/queries.h"
#include "engine/graph/weight_uses.h"
#include "engine/ops/op_def.h"
#include "engine/rewrite/simplify.h"
#include "engine/rewrite/write_out.h"
#include "engine/shapes/inference.h"

namespace tensorloom::popart {
namespace {

constexpr float kLargestHalf = 65504;
constexpr float kSmallestNormalHalf = 0x1p-14F;
constexpr int64_t kMostSettingElements = 8;

Stored narrowed(const Stored& data) {
    Array values = orFail(data->load()).copy();
    for (float& value : values.writable<float>())
        value = std::isinf(value) ? value : std::clamp(value, -kLargestHalf, kLargestHalf);
    return store(values.as(ElementType::Float16));
}

// Each float32 tensor keeps its id, and gains a float16 twin. The casts that nothing reads are removed in the end.
class Narrowing {
public:
    explicit Narrowing(const Snapshot& model) : m_model(*model), m_shapes(inferShapes(*model)), m_edit(model) {}

    Snapshot run() {
        for (const TensorId weights : m_model.main().weights)
            if (isWide(weights) && (isParameter(m_model, weights) || isRunningStatistic(m_model, weights)))
                narrowWeights(weights);
        for (const OpId op : m_model.main().ops)
            if (canNarrow(op))
                narrowOp(op);
        return removeUnused(m_edit.finish());
    }

private:
    bool isWide(TensorId tensor) const {
        return tensor && m_shapes.type(tensor).isTensor() && m_shapes.type(tensor).element == ElementType::Float32;
    }

    static bool takesHalves(const PortSchema* port) { return port && port->types.allows({ElementType::Float16}); }

    bool isTinySetting(TensorId tensor) const {
        const Stored& known = m_shapes[tensor].constant;
        return isWide(tensor) && known && known->size() <= kMostSettingElements && !m_halves.contains(tensor) &&
               std::ranges::any_of(orFail(known->load()).toVector<float>(),
                                   [](float value) { return value != 0 && std::abs(value) < kSmallestNormalHalf; });
    }

    // Arithmetic on sizes has to stay exact.
    bool canNarrow(OpId id) const {
        const Op& op = m_model[id];
        const OpSchema* schema = schemaOf(m_model, id);
        const OpFamily family = familyOf(op);
        const Facts& made = m_shapes[op.result(0)];
        if (!schema || !bodiesOf(op).empty() || made.constant || made.elements || !isWide(op.result(0)) ||
            family == OpFamily::Source || family == OpFamily::Conversion || family == OpFamily::Sequence ||
            match({m_model}, "CumSum|Resize"_pattern, id) || !takesHalves(schema->result(0)) ||
            std::ranges::any_of(op.operands, [&](TensorId operand) { return isTinySetting(operand); }))
            return false;
        return std::ranges::any_of(std::views::iota(size_t{0}, op.operands.size()), [&](size_t index) {
            return op.operands[index] && schema->operand(index)->typeVariable == schema->result(0)->typeVariable;
        });
    }

    TensorId addTwin(TensorId wide) {
        return m_halves[wide] =
                   m_edit.addTensor(m_model.mainGraph, m_edit.uniqueTensorName(m_model[wide].name + ".f16"));
    }

    void addCast(TensorId from, TensorId to, ElementType type, OpId beside) {
        const auto marks =
            beside ? std::make_shared<const OpAnnotations>(inheritedFrom(annotationsOf(m_model[beside]))) : nullptr;
        GraphBuilder(m_edit, {m_model.mainGraph, {}, marks, beside}).castInto(to, from, type);
    }

    // The twin is what PopART trains and saves, so it takes the name.
    void narrowWeights(TensorId wide) {
        const Tensor& weights = m_model[wide];
        m_edit.renameTensor(wide, m_edit.uniqueTensorName(weights.name + ".f32"));
        m_edit.setData(wide, nullptr);
        m_halves[wide] = m_edit.addWeights(m_model.mainGraph, weights.name, narrowed(weights.data));
        m_edit.change(m_halves[wide]).annotations = weights.annotations;
        addCast(m_halves[wide], wide, ElementType::Float32, {});
    }

    TensorId halfOf(TensorId wide, OpId reader) {
        if (const auto found = m_halves.find(wide); found != m_halves.end())
            return found->second;
        const TensorId half = addTwin(wide);
        if (const Stored data = constantOf(m_model, wide)) {
            m_edit.setData(half, narrowed(data));
            annotate(m_edit.change(half), [](TensorAnnotations& notes) { notes.trainable = false; });
        } else {
            addCast(wide, half, ElementType::Float16, reader);
        }
        return half;
    }

    void narrowOp(OpId id) {
        const Op& op = m_model[id];
        const OpSchema& schema = *schemaOf(m_model, id);
        std::set<int> narrowedTypes;
        for (int index = 0; index < std::ssize(op.operands); ++index) {
            if (isWide(op.operands[index]) && takesHalves(schema.operand(index))) {
                m_edit.setOperand(id, index, halfOf(op.operands[index], id));
                narrowedTypes.insert(schema.operand(index)->typeVariable);
            }
        }
        for (int index = 0; index < std::ssize(op.results); ++index) {
            if (const TensorId wide = op.results[index];
                isWide(wide) && narrowedTypes.contains(schema.result(index)->typeVariable)) {
                m_edit.setResult(id, index, addTwin(wide));
                addCast(m_halves[wide], wide, ElementType::Float32, id);
            }
        }
    }

    const Model& m_model;
    Shapes m_shapes;
    ModelEdit m_edit;
    std::unordered_map<TensorId, TensorId> m_halves;
};

} // namespace

Snapshot withHalfStorage(const Snapshot& model) {
    return Narrowing(model).run();
}

} // namespace tensorloom::popart
