#include "engine/ops/expansion.h"

#include "engine/onnx/model_file.h"

#include <mutex>

namespace tensorloom {

bool hasBody(const ResolvedOp& op) {
    return op.schema && (op.schema->hasBody || (op.def && op.def->body));
}

Snapshot bodyOf(const ResolvedOp& op, std::span<const ValueType> operands) {
    constexpr size_t kMostKept = 1024;
    static std::mutex mutex;
    static std::unordered_map<std::string, Snapshot> bodies;

    // A body may depend on its operands' types and ranks, but not on their sizes.
    std::vector<ValueType> general(operands.begin(), operands.end());
    std::string key = text("{}.{} {}:", op.op->domain, op.op->type, op.opset);
    for (ValueType& type : general) {
        if (type.dims)
            type.dims = Dims(type.dims->size());
        key += type.text() + ",";
    }
    for (const TensorId result : op.op->results)
        key += result ? '+' : '-';
    key += attributesKey(op.attributes());

    const std::scoped_lock lock(mutex);
    if (const auto found = bodies.find(key); found != bodies.end())
        return found->second;
    if (bodies.size() >= kMostKept)
        bodies.clear();
    const Snapshot body = op.def && op.def->body ? orFail(parseModel(op.def->body(OpView(op))))
                                                 : onnxBodyOf(*op.schema, op.opset, *op.op, op.attributes(), general);
    return bodies[key] = body;
}

} // namespace tensorloom
