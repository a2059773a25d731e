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

bool makesLiteral(const Model& model, OpId id) {
    const Op& op = model[id];
    return isConstantOp(op) ||
           (op.is("Identity") && op.operands.size() == 1 && op.operand(0) && isStored(model, op.operand(0)));
}

bool isLiteral(const Model& model, TensorId id) {
    const Tensor& tensor = model[id];
    return tensor.producer.op ? makesLiteral(model, tensor.producer.op) : tensor.data != nullptr;
}

Stored literalValue(const Model& model, TensorId tensor) {
    if (!isLiteral(model, tensor))
        return nullptr;
    const OpId producer = model[tensor].producer.op;
    return constantOf(model, producer && model[producer].is("Identity") ? model[producer].operand(0) : tensor);
}

} // namespace tensorloom
