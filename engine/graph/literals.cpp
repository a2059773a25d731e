#include "engine/graph/literals.h"

#include "engine/graph/queries.h"

namespace tensorloom {
namespace {

bool isStored(const Model& model, TensorId id) {
    const Tensor& tensor = model[id];
    return tensor.producer.op ? isConstantOp(model[tensor.producer.op]) : tensor.data != nullptr;
}

} // namespace

bool isConstantOp(const Op& op) {
    return op.operands.empty() && op.is("Constant");
}

bool isIdentity(const Op& op) {
    return op.is("Identity");
}

TensorId beforeIdentities(const Model& model, TensorId tensor) {
    for (size_t left = model.ops.capacity(); left > 0; --left) { // they may form a ring
        const OpId maker = model[tensor].producer.op;
        if (!maker || !isIdentity(model[maker]) || !model[maker].operand(0))
            break;
        tensor = model[maker].operand(0);
    }
    return tensor;
}

bool makesLiteral(const Model& model, OpId id) {
    const Op& op = model[id];
    return isConstantOp(op) ||
           (isIdentity(op) && op.operands.size() == 1 && op.operand(0) && isStored(model, op.operand(0)));
}

bool isLiteral(const Model& model, TensorId id) {
    if (!id)
        return false;
    const Tensor& tensor = model[id];
    return tensor.producer.op ? makesLiteral(model, tensor.producer.op) : tensor.data != nullptr;
}

Stored literalValue(const Model& model, TensorId tensor) {
    return isLiteral(model, tensor) ? constantOf(model, beforeIdentities(model, tensor)) : nullptr;
}

} // namespace tensorloom
