#pragma once

#include "engine/graph/graph_builder.h"
#include "engine/ops/facts.h"
#include "engine/ops/op_view.h"

namespace tensorloom {

// Rewrites one op so that it means at another opset what it meant at its own. The OpView shows the op as it was;
// ops that are added are at the new opset. Whatever is left is then checked against the new schema, which drops
// attributes that it lacks where they hold their default.
class VersionChange : public OpView {
public:
    VersionChange(const ResolvedOp& op, int64_t opset, const SharedVector<Facts>& facts, ModelEdit& edit);

    int64_t target() const { return m_target; }
    bool risesTo(int64_t opset) const { return resolved().opset < opset && opset <= m_target; }
    bool fallsBelow(int64_t opset) const { return m_target < opset && opset <= resolved().opset; }

    const Facts& facts(int operand) const;
    // These fail, saying that the new opset needs it, where the model does not fix it.
    int64_t rank(int operand) const;
    Array constant(int operand) const;
    [[noreturn]] void refuse(std::string_view what) const;

    TensorId operand(int index) const { return resolved().op->operand(index); }
    void setOperand(int index, TensorId tensor);
    void setOperands(const std::vector<TensorId>& operands);
    void setAttribute(std::string_view name, AttributeValue value);
    void removeAttribute(std::string_view name);
    void setOpType(std::string type);
    void keepResults(int count);

    // It adds ops before this one.
    GraphBuilder builder() const;
    TensorId addConstant(Array array, std::string_view role) const {
        return builder().addConstant(role, std::move(array));
    }
    // Passes the first result through a new op, as its first operand.
    void addAfter(std::string_view type, std::vector<TensorId> otherOperands, std::vector<Attribute> attributes = {});

    // For an attribute that is an operand from opset `since` on; it converts in either direction. A single number
    // becomes a tensor of `shape` and `type`, which by default are a scalar and the first operand's type.
    void attributeBecomesOperand(int64_t since, std::string_view name, int index, Shape shape = {},
                                 ElementType type = ElementType::Undefined);

private:
    int64_t m_target;
    const SharedVector<Facts>* m_facts; // by tensor index
    ModelEdit* m_edit;
};

} // namespace tensorloom
