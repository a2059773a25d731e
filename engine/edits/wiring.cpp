#include "engine/edits/wiring.h"

#include "engine/graph/graph_builder.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/graph/traversal.h"
#include "engine/ops/op_def.h"

#include <utility>

namespace tensorloom {
namespace {

bool isListOperand(const Model& model, Port port) {
    const OpSchema* schema = schemaOf(model, port.op);
    const PortSchema* operand = schema ? schema->operand(port.index) : nullptr;
    return operand && operand->arity == PortSchema::Arity::Variadic;
}

bool isComputedFrom(const Model& model, TensorId tensor, OpId op) {
    const auto isRead = [&](TensorId result) { return result && !model[result].readers.empty(); };
    if (std::ranges::none_of(model[op].results, isRead))
        return model[tensor].producer.op == op;
    std::vector<TensorId> pending{tensor};
    std::vector<bool> isSeen(model.ops.capacity());
    while (!pending.empty()) {
        const OpId producer = model[pending.back()].producer.op;
        pending.pop_back();
        if (producer == op)
            return true;
        if (!producer || isSeen[producer.index])
            continue;
        isSeen[producer.index] = true;
        std::ranges::copy_if(model[producer].operands, std::back_inserter(pending),
                             [](TensorId operand) { return bool(operand); });
        if (!model[producer].attributes.empty())
            std::ranges::copy(capturedBy(model, producer), std::back_inserter(pending));
    }
    return false;
}

// Makes `to` the output that `from` was, with its name and its place on the canvas.
void handOverOutput(ModelEdit& edit, TensorId from, TensorId to) {
    const Tensor former = edit.model()[from];
    std::vector<Declaration> outputs = edit.model()[former.graph].outputs;
    for (Declaration& output : outputs)
        if (output.tensor == from)
            output = {.tensor = to};
    edit.setOutputs(former.graph, std::move(outputs));
    setPosition(edit, Part::output(to), annotationsOf(former).outputPosition);
    setPosition(edit, Part::output(from), {});
    if (former.isInput || former.data)
        return;
    if (former.producer.op)
        edit.renameTensor(from, edit.uniqueTensorName(lowerCase(edit.model()[former.producer.op].type) + "_out"));
    else
        edit.removeTensor(from);
    edit.renameTensor(to, former.name);
}

GraphId graphOf(const Model& model, const Socket& socket) {
    return socket.output ? model[socket.output].graph : model[socket.operand.op].graph;
}

} // namespace

TensorId tensorAt(const Model& model, const Socket& socket) {
    const TensorId tensor = socket.output ? socket.output : model[socket.operand.op].operand(socket.operand.index);
    return tensor && isDefined(model[tensor]) ? tensor : TensorId{};
}

std::vector<Socket> socketsOf(const Model& model, TensorId tensor) {
    std::vector<Socket> sockets;
    for (const Port reader : model[tensor].readers)
        if (model[reader.op].graph == model[tensor].graph)
            sockets.push_back({reader});
    if (isOutput(model, tensor))
        sockets.push_back({.output = tensor});
    return sockets;
}

Port freeOperandOf(const Model& model, OpId op) {
    const int count = static_cast<int>(model[op].operands.size());
    const OpSchema* schema = schemaOf(model, op);
    for (int index = 0; index <= count; ++index) {
        const PortSchema* operand = schema ? schema->operand(index) : nullptr;
        if (operand && operand->arity != PortSchema::Arity::Optional && !tensorAt(model, {{op, index}}))
            return {op, index};
    }
    return mainOperandOf(model, op);
}

Port mainOperandOf(const Model& model, OpId op) {
    for (int index = 0; index < model[op].operands.size(); ++index)
        if (const TensorId tensor = model[op].operands[index]; !tensor || !isLiteral(model, tensor))
            return {op, index};
    return {op, 0};
}

Result<void> checkWire(const Model& model, TensorId tensor, const Socket& socket) {
    return attempt([&] {
        if (!exists(model, Part::source(tensor)) ||
            !exists(model, socket.output ? Part::output(socket.output) : Part::of(socket.operand.op)))
            fail("An end of the wire is no longer in the graph.");
        if (socket.output)
            return;
        const OpId reader = socket.operand.op;
        if (const OpSchema* schema = schemaOf(model, reader); schema && !schema->operand(socket.operand.index))
            fail("{} takes no further operand.", describe(model, reader));
        if (isComputedFrom(model, tensor, reader))
            fail("That wire would close a cycle: '{}' is computed from {}.", model[tensor].name,
                 describe(model, reader));
    });
}

OpId addSimpleOp(ModelEdit& edit, GraphId graph, const std::string& type, std::vector<TensorId> operands) {
    const TensorId result = GraphBuilder(edit, {.graph = graph, .namesOps = true}).addOp(type, std::move(operands));
    const OpId op = edit.model()[result].producer.op;
    if (const TensorId source = edit.model()[op].operand(0))
        placeAfter(edit, op, source);
    return op;
}

void dropIfOrphaned(ModelEdit& edit, TensorId tensor) {
    const Model& model = edit.model();
    if (!model.tensors.find(tensor) || !model[tensor].readers.empty() || model[tensor].isInput)
        return;
    const Part origin = originOf(model, tensor);
    if (isOutput(model, tensor) || positionOf(model, origin))
        return;
    if (!origin.op)
        edit.removeTensor(tensor);
    else if (isConstantOp(model[origin.op]))
        edit.removeOp(origin.op);
}

void wireUp(ModelEdit& edit, TensorId tensor, const Socket& socket) {
    const Model& model = edit.model();
    orFail(checkWire(model, tensor, socket));
    if (!socket.output) {
        const TensorId former = model[socket.operand.op].operand(socket.operand.index);
        edit.setOperand(socket.operand.op, socket.operand.index, tensor);
        dropIfOrphaned(edit, former);
    } else if (tensor != socket.output) {
        // A tensor has one name, so one whose name matters elsewhere reaches the output through an Identity.
        const GraphId graph = graphOf(model, socket);
        if (!model[tensor].producer.op || model[tensor].graph != graph || isOutput(model, tensor))
            tensor = model[addSimpleOp(edit, graph, "Identity", {tensor})].result(0);
        handOverOutput(edit, socket.output, tensor);
    }
}

void unwire(ModelEdit& edit, const Socket& socket) {
    const Model& model = edit.model();
    if (socket.output) {
        handOverOutput(edit, socket.output, edit.addTensor(graphOf(model, socket), edit.uniqueTensorName("output")));
        return;
    }
    const Port port = socket.operand;
    std::vector<TensorId> operands = model[port.op].operands;
    if (port.index >= operands.size())
        return;
    const TensorId former = std::exchange(operands[port.index], {});
    if (port.index + 1 == operands.size() && port.index >= 2 && isListOperand(model, port))
        operands.pop_back();
    edit.setOperands(port.op, operands);
    dropIfOrphaned(edit, former);
}

Result<Snapshot> wireTensor(const Snapshot& model, TensorId tensor, const Socket& socket) {
    return edited(model, [&](ModelEdit& edit) { wireUp(edit, tensor, socket); });
}

Result<Snapshot> addInto(const Snapshot& model, TensorId tensor, const Socket& socket) {
    return edited(model, [&](ModelEdit& edit) {
        orFail(checkWire(*model, tensor, socket));
        if (const TensorId present = tensorAt(*model, socket))
            tensor = edit.model()[addSimpleOp(edit, graphOf(*model, socket), "Sum", {present, tensor})].result(0);
        wireUp(edit, tensor, socket);
    });
}

Result<Snapshot> moveWire(const Snapshot& model, const Part& wire, const Socket& socket) {
    return edited(model, [&](ModelEdit& edit) {
        if (wire.kind != Part::Kind::Wire)
            fail("Only a wire can be plugged in elsewhere.");
        if (Socket::of(wire) == socket)
            return;
        if (wire.op && !socket.output) { // in this order, so that weights are never without a reader
            wireUp(edit, wire.tensor, socket);
            unwire(edit, Socket::of(wire));
        } else {
            unwire(edit, Socket::of(wire));
            wireUp(edit, wire.tensor, socket);
        }
    });
}

Result<Snapshot> moveReaders(const Snapshot& model, TensorId from, TensorId to) {
    return edited(model, [&](ModelEdit& edit) {
        const GraphId graph = (*model)[to].graph;
        const Parts upstream = partsOf(opsUpstreamOf(*model, std::array{to}));
        int moved = 0;
        for (const Port reader : (*model)[from].readers)
            if (const OpId around = enclosingOpIn(*model, reader.op, graph);
                around && !upstream.contains(Part::of(around))) {
                edit.setOperand(reader.op, reader.index, to);
                ++moved;
            }
        if (isOutput(*model, from) && (*model)[from].graph == graph)
            wireUp(edit, to, {.output = from});
        else if (moved == 0)
            fail("No wire of '{}' can start at '{}' without closing a cycle.", (*model)[from].name, (*model)[to].name);
    });
}

Result<Snapshot> splice(const Snapshot& model, OpId op, const Part& wire) {
    return edited(model, [&](ModelEdit& edit) {
        if (!wire.tensor)
            fail("An op can be put only into a wire.");
        wireUp(edit, wire.tensor, {mainOperandOf(*model, op)});
        setPosition(edit, Part::of(op), {});
        placeAfter(edit, op, wire.tensor);
        if (wire.op)
            wireUp(edit, (*model)[op].result(0), Socket::of(wire));
        else
            for (const Socket& socket : socketsOf(*model, wire.tensor))
                wireUp(edit, (*model)[op].result(0), socket);
    });
}

} // namespace tensorloom
