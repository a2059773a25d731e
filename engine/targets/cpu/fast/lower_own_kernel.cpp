#include "engine/graph/queries.h"
#include "engine/rewrite/folding.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "engine/targets/cpu/fast/fused_body.h"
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
    std::map<GraphId, std::shared_ptr<FusedBody>> bodies;
    std::shared_ptr<GraphRunner> runner; // made once the arena is there

    void operator()(const Arguments& at) {
        std::vector<Value>& values = routine.slots.values;
        if (!runner) {
            const Model& model = *routine.program.model;
            runner = std::make_shared<GraphRunner>(model, routine.slots, OpResolver(model, model.mainGraph),
                                                   std::span(&op, 1), kept, routine.memory.get());
            runner->keepGiven(given);
            if (!bodies.empty())
                runner->offerBodiesTo([bodies = bodies, &slots = routine.slots](GraphId body, const auto& inputs,
                                                                                const RunControl& control) {
                    return bodies.at(body)->run(inputs, slots, control);
                });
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

std::string whyNotFused(const NodeGraph& graph, const Node& node) {
    const Program& program = graph.program();
    std::vector<TensorId> tensors = node.reads();
    tensors.append_range(node.results);
    for (const TensorId tensor : tensors)
        if (tensor && !graph.isFixed(tensor))
            return text("'{}' is {}, and fused steps need numbers of a size that is known before the run.",
                        (*program.model)[tensor].name, program.shapes.type(tensor).text());
    if (node.result() && !graph.isFloat(node.result()))
        return text("It gives {}, which fused steps do not compute in.", nameOf(graph.element(node.result())));
    return "No fused step does this op with these settings.";
}

} // namespace

void lowerToOwnKernel(Builder& builder, const Node& node) {
    const NodeGraph& graph = builder.graph();
    OwnKernel kernel{builder.routine(), node.op.id, node.reads()};
    std::vector<View> views;
    for (const TensorId tensor : kernel.kept) {
        if (graph.isFixed(tensor) && !graph.isConstant(tensor))
            views.push_back(builder.stored(tensor));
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
            views.push_back(builder.storedResult(tensor));
            builder.routine().buffers[views.back().buffer].tensor = tensor;
            kernel.results.emplace_back(tensor, views.back());
            kernel.released.push_back(tensor);
        }
    }
    // Random ops draw by their place in the model, so a body with any stays where it is.
    if (isDeterministic(*graph.program().model, *node.op.op))
        for (const GraphId body : bodiesOf(*node.op.op))
            kernel.bodies[body] = std::make_shared<FusedBody>(
                graph, node.op.id, body, builder.precision() == Precision::Float32 ? cpuBackend() : bfloat16Backend());
    const bool isFusedInside = !kernel.bodies.empty();
    builder.add(node.op.op->type, std::move(views), std::move(kernel));
    builder.routine().steps.back().about.reason = isFusedInside ? "" : whyNotFused(graph, node);
}

} // namespace tensorloom::cpu
