#include "engine/ops/expansion.h"

#include "engine/onnx/model_file.h"

#include <mutex>

namespace tensorloom {
namespace {

Snapshot keptBodyOf(const ResolvedOp& op, std::span<const ValueType> operands) {
    constexpr size_t kMostKept = 1024;
    static std::mutex mutex;
    static std::unordered_map<std::string, Snapshot> bodies;

    std::string key = text("{}.{} {} {}:", op.op->domain, op.op->type, op.opset, op.op->results.size());
    for (const ValueType& type : operands)
        key += type.text() + ",";
    key += attributesKey(op.attributes());

    const std::scoped_lock lock(mutex);
    if (const auto found = bodies.find(key); found != bodies.end())
        return found->second;
    if (bodies.size() >= kMostKept)
        bodies.clear();
    const int64_t opset = std::max<int64_t>(op.opset, op.schema->since);
    const Snapshot body = op.def && op.def->body ? orFail(parseModel(op.def->body(OpView(op))))
                                                 : onnxBodyOf(*op.schema, opset, *op.op, op.attributes(), operands);
    return bodies[key] = body;
}

} // namespace

bool hasBody(const ResolvedOp& op) {
    return op.schema && (op.schema->hasBody || (op.def && op.def->body));
}

Snapshot bodyOf(const ResolvedOp& op, std::span<const ValueType> operands) {
    // Most bodies depend on types and ranks alone, and serve all sizes. A few put a size into an attribute.
    std::vector<ValueType> general(operands.begin(), operands.end());
    for (ValueType& type : general)
        if (type.dims)
            type.dims = Dims(type.dims->size());
    const Result<Snapshot> body = attempt([&] { return keptBodyOf(op, general); });
    return body ? *body : keptBodyOf(op, operands);
}

} // namespace tensorloom
