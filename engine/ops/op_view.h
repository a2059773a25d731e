#pragma once

#include "engine/ops/op_def.h"

#include <unordered_map>

namespace tensorloom {

// An op with its meaning looked up. It is a call, an op that we know, or neither.
struct ResolvedOp {
    const Model* model = nullptr;
    OpId id;
    const Op* op = nullptr;
    int64_t opset = 0;
    const Function* function = nullptr;
    const OpSchema* schema = nullptr;
    const OpDef* def = nullptr;
    std::optional<std::vector<Attribute>> boundAttributes; // where some refer to those of a call
    std::shared_ptr<const Op> trimmed; // what `op` points to, where it reads an input that a call left out

    std::span<const Attribute> attributes() const { return boundAttributes ? *boundAttributes : op->attributes; }

    // Throws Error, saying why, where the op is neither a call nor one that we can compute.
    void requireKnown() const;
};

// Looks up the ops of one graph, or of one call of a function.
class OpResolver {
public:
    OpResolver(const Model& model, GraphId graph);
    // For the function that `call` calls.
    explicit OpResolver(const ResolvedOp& call);

    // For a definition's inputs whose operands `op` leaves out: the ops that read them then do the same.
    void leaveOutInputs(GraphId definition, const Op& op);

    ResolvedOp resolve(OpId op);

private:
    const Model* m_model;
    std::span<const Opset> m_opsets;
    std::vector<Attribute> m_callAttributes;
    std::vector<TensorId> m_leftOut;
    std::unordered_map<std::string_view, ResolvedOp> m_byType;
};

// What shape rules, kernels and version changes see of an op. An attribute that is absent has its schema's
// default, or else `fallback`.
class OpView {
public:
    explicit OpView(const ResolvedOp& op) : m_op(&op) {}

    const ResolvedOp& resolved() const { return *m_op; }
    const std::string& opType() const { return m_op->op->type; }
    bool is(Trait trait) const { return m_op->def && m_op->def->traits.has(trait); }
    bool reads(OperandRole role, int operand) const { return m_op->op->reads(role, operand); }
    // The opset in which this op's meaning last changed.
    int version() const { return m_op->schema->since; }

    int operandCount() const { return static_cast<int>(m_op->op->operands.size()); }
    bool has(int operand) const { return bool(m_op->op->operand(operand)); }
    int resultCount() const { return static_cast<int>(m_op->op->results.size()); }
    bool wants(int result) const { return bool(m_op->op->result(result)); }
    // As ONNX's documentation calls it; those of a variadic operand are numbered.
    std::string operandName(int operand) const;

    bool hasAttribute(std::string_view name) const { return findAttribute(m_op->attributes(), name); }
    int64_t integer(std::string_view name, int64_t fallback = 0) const { return attribute(name, fallback); }
    bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
    float number(std::string_view name, float fallback = 0) const { return attribute(name, fallback); }
    std::string string(std::string_view name, std::string fallback = {}) const {
        return attribute(name, std::move(fallback));
    }
    Shape integers(std::string_view name, Shape fallback = {}) const { return attribute(name, std::move(fallback)); }
    std::vector<float> numbers(std::string_view name) const { return attribute<std::vector<float>>(name, {}); }
    std::vector<std::string> strings(std::string_view name) const {
        return attribute<std::vector<std::string>>(name, {});
    }
    Stored tensor(std::string_view name) const { return attribute<Stored>(name, {}); }
    GraphId body(std::string_view name) const { return attribute<GraphId>(name, {}); }

    // These three fail, naming the attribute, for a value that is not allowed.
    std::string choice(std::string_view name,
                       std::initializer_list<std::string_view> allowed) const; // by default the first
    int64_t integerAtLeast(std::string_view name, int64_t least, int64_t fallback = 0) const;
    ElementType elementType(std::string_view name, ElementType fallback = ElementType::Undefined) const;

    template <class T>
    T attribute(std::string_view name, T fallback) const {
        if (const T* value = std::get_if<T>(findValue(name)))
            return *value;
        return fallback;
    }

private:
    const AttributeValue* findValue(std::string_view name) const;

    const ResolvedOp* m_op;
};

// Counts a negative axis from the end, and fails for one that a tensor of this rank does not have.
int64_t normalAxis(int64_t axis, int64_t rank);
// The same for several, which must differ.
Shape normalAxes(Shape axes, int64_t rank);

} // namespace tensorloom
