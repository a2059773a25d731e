#pragma once

#include "engine/edits/parts.h"

#include <vector>

namespace tensorloom {

// Where a wire can end: at an operand, or at the output that now shows `output`.
struct Socket {
    Port operand;
    TensorId output;

    static Socket of(const Part& wire) { return wire.op ? Socket{wire.reader()} : Socket{.output = wire.tensor}; }
    bool operator==(const Socket&) const = default;
};

// The tensor that arrives at `socket`; nothing where it is not wired.
TensorId tensorAt(const Model& model, const Socket& socket);
// Where the tensor's wires end in its own graph, its output included.
std::vector<Socket> socketsOf(const Model& model, TensorId tensor);
// The operand that a wire dropped on the op as a whole should fill: the first that is missing, else the next of a
// list, else the main one.
Port freeOperandOf(const Model& model, OpId op);
// The operand that carries the data which flows through an op: the first that is no weights.
Port mainOperandOf(const Model& model, OpId op);

// Why `tensor` cannot be wired into `socket`, if so: above all, a cycle.
Result<void> checkWire(const Model& model, TensorId tensor, const Socket& socket);

// Replaces what arrives at `socket`. An output keeps its name, which passes to its new tensor.
Result<Snapshot> wireTensor(const Snapshot& model, TensorId tensor, const Socket& socket);
// Adds to what arrives at `socket`, through a Sum.
Result<Snapshot> addInto(const Snapshot& model, TensorId tensor, const Socket& socket);
// Takes the end of `wire` off its socket and puts it on another.
Result<Snapshot> moveWire(const Snapshot& model, const Part& wire, const Socket& socket);
// Has all that reads `from` in its own graph, its output too, read `to` instead. What `to` is computed from stays.
Result<Snapshot> moveReaders(const Snapshot& model, TensorId from, TensorId to);
// Leads `wire` through `op`; for a wire without a reader, all wires of its tensor. The op gives up its position, so
// that the layout makes room for it.
Result<Snapshot> splice(const Snapshot& model, OpId op, const Part& wire);

// Steps for other edits; these throw Error.
void wireUp(ModelEdit& edit, TensorId tensor, const Socket& socket);
void unwire(ModelEdit& edit, const Socket& socket);
// Removes weights, or a Constant op, that nothing reads and that the user has not placed.
void dropIfOrphaned(ModelEdit& edit, TensorId tensor);
// Adds a standard op with one result, and names both.
OpId addSimpleOp(ModelEdit& edit, GraphId graph, const std::string& type, std::vector<TensorId> operands);

} // namespace tensorloom
