#include "engine/targets/cpu/fast/lowering.h"

#include <cstring>

namespace tensorloom::cpu {
namespace {

// Lends an op's fixed operands to the op-by-op runner, and takes its fixed results back.
struct OwnKernel {
    Routine& routine;
    OpId op;
    std::vector<TensorId> kept;
    std::vector<TensorId> given;
    std::vector<std::pair<TensorId, View>> operands;
    std::vector<std::pair<TensorId, View>> results;
    std::vector<TensorId> released;
    std::shared_ptr<GraphRunner> runner; // made once the arena is there

    void operator()(const Arguments& at) {
        std::vector<Value>& values = routine.slots.values;
        if (!runner) {
            const Model& model = *routine.program.model;
            runner = std::make_shared<GraphRunner>(model, routine.slots, OpResolver(model, model.mainGraph),
                                                   std::span(&op, 1), kept, routine.memory.get());
            runner->keepGiven(given);
        }
        for (const auto& [tensor, view] : operands)
            values[tensor.index] = routine.arrayOf(view);
        runner->run(at.control, at.control.seed);
        for (const auto& [tensor, view] : results) {
            const Array& made = values[tensor.index].array();
            if (made.type() != view.element || made.shape() != view.shape)
                throw UnforeseenShape{};
            if (std::byte* place = routine.buffers[view.buffer].data; place != made.bytes())
                std::memcpy(place, made.bytes(), made.byteSize());
        }
        for (const TensorId tensor : released)
            values[tensor.index] = {};
    }
};

} // namespace

void lowerToOwnKernel(Builder& builder, const Node& node) {
    const NodeGraph& graph = builder.graph();
    OwnKernel kernel{builder.routine(), node.op.id, node.reads()};
    std::vector<View> views;
    for (const TensorId tensor : kernel.kept) {
        if (graph.isFixed(tensor))
            views.push_back(builder.rowMajor(tensor));
        if (graph.isConstant(tensor))
            builder.routine().readFromSlots.insert(tensor);
        if (graph.isConstant(tensor) || graph.isGiven(tensor))
            continue;
        if (graph.isFixed(tensor))
            kernel.operands.emplace_back(tensor, views.back());
        // Only such steps read a tensor that is not fixed, and they keep their order.
        if (graph.isFixed(tensor) || (!graph.isWanted(tensor) && graph.isLastReader(node, tensor)))
            kernel.released.push_back(tensor);
    }
    for (const TensorId tensor : node.results) {
        if (!tensor)
            continue;
        kernel.kept.push_back(tensor);
        if (graph.isGiven(tensor)) {
            kernel.given.push_back(tensor);
        } else if (graph.isFixed(tensor)) {
            views.push_back(builder.result(tensor));
            builder.routine().buffers[views.back().buffer].tensor = tensor;
            kernel.results.emplace_back(tensor, views.back());
            kernel.released.push_back(tensor);
        }
    }
    builder.add(node.op.op->type, std::move(views), std::move(kernel));
}

} // namespace tensorloom::cpu
