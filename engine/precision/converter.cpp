#include "engine/precision/converter.h"

#include "engine/graph/literals.h"
#include "engine/graph/pattern.h"
#include "engine/runtime/observer.h"
#include "engine/runtime/session.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "engine/tensor/strided.h"

namespace tensorloom {

void Calibration::watch(const std::function<void(TensorId, const Array&)>& see) const {
    struct Watcher : RunObserver {
        std::function<void(TensorId, const Value&)> show;
        GraphId graph;

        void finished(const ResolvedOp& op, std::span<const Value> results) override {
            for (const auto& [tensor, value] : std::views::zip(op.op->results, results))
                if (tensor && op.op->graph == graph)
                    show(tensor, value);
        }
    };
    Watcher watcher;
    watcher.graph = model->mainGraph;
    watcher.show = [&](TensorId tensor, const Value& value) {
        if (value.kind() == Value::Kind::Tensor && value.element() == ElementType::Float32 && value.array().size() > 0)
            see(tensor, value.array());
    };
    Session session(model, opByOpBackend(), Policy::File);
    for (const ExampleRun& example : examples) {
        const RunRequest request{example.valuesFor(*model)};
        for (const auto& [input, value] : request.given)
            watcher.show(input, value);
        orFail(session.run(request, {.stop = stop, .observer = &watcher}));
    }
}

std::optional<WeightedProduct> WeightedProduct::of(const Model& model, OpId id) {
    const Op& op = model[id];
    const Stored weights = match({model}, "MatMul|Gemm"_pattern, id) ? literalValue(model, op.operand(1)) : nullptr;
    const auto isOne = [&](const char* name) { return !op.attribute<float>(name) || *op.attribute<float>(name) == 1; };
    if (!weights || weights->type() != ElementType::Float32 || weights->shape().size() != 2 || weights->size() == 0 ||
        isLiteral(model, op.operand(0)) || op.integer("transA") != 0 || !isOne("alpha") || !isOne("beta"))
        return {};
    return WeightedProduct{weights, op.integer("transB") != 0};
}

Array WeightedProduct::matrix() const {
    const Array stored = orFail(weights->load());
    return isTransposed ? transposed(stored, Shape{1, 0}).copy() : stored.copy();
}

} // namespace tensorloom
