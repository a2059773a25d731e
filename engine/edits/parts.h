#pragma once

#include "engine/graph/annotations.h"
#include "engine/graph/model_edit.h"

namespace tensorloom {

struct Shapes;

// Something of a graph that a user can point at.
struct Part {
    enum class Kind {
        Op,
        Source, // an input, weights that stand alone, or what a body reads from outside
        Output,
        Wire, // one tensor on its way to one reader or, without a reader, to its output
        Note, // or a frame
    };

    Kind kind = Kind::Op;
    OpId op;
    TensorId tensor;
    int index = 0; // of the operand that a wire fills, or the id of a note

    static Part of(OpId op) { return {.kind = Kind::Op, .op = op}; }
    static Part source(TensorId tensor) { return {.kind = Kind::Source, .tensor = tensor}; }
    static Part output(TensorId tensor) { return {.kind = Kind::Output, .tensor = tensor}; }
    static Part wire(TensorId tensor, Port reader = {}) { return {Kind::Wire, reader.op, tensor, reader.index}; }

    static Part note(int id) { return {.kind = Kind::Note, .index = id}; }

    Port reader() const { return {op, index}; }
    auto operator<=>(const Part&) const = default;
};

using Parts = std::set<Part>;

// The outcome of an edit that makes something, which the user will want to go on with.
struct Made {
    Snapshot model;
    Parts parts;
    std::string news; // of a loss that the user may not expect
};

bool exists(const Model& model, const Part& part);
// In the main graph: the op of that name, or else the origin of the tensor.
std::optional<Part> partNamed(const Model& model, std::string_view name);
// That, or else all that search() finds.
Result<Parts> partsNamed(const Model& model, const std::string& nameOrSearch, const Shapes* shapes = nullptr);
// The ops among the parts.
std::vector<OpId> opsAmong(const Parts& parts);
Parts partsOf(std::span<const OpId> ops);

GraphId graphOf(const Model& model, const Part& part);
// An op's first result, or the tensor of any other part; nothing for a note.
TensorId tensorOf(const Model& model, const Part& part);
// The op that makes a tensor, or else the tensor as a source.
Part originOf(const Model& model, TensorId tensor);

std::optional<Position> positionOf(const Model& model, const Part& part);
void setPosition(ModelEdit& edit, const Part& part, std::optional<Position> position);

// Has a new op laid out from the box that `source` comes from, where the user has had a hand in that box's place.
void placeAfter(ModelEdit& edit, OpId op, TensorId source);

// A new tensor that is named after the op, to become one of its results.
TensorId addResultFor(ModelEdit& edit, OpId op);

// Runs `change` on an edit of `model`, and returns the successor or what was thrown.
Result<Snapshot> edited(const Snapshot& model, const std::function<void(ModelEdit&)>& change);

Result<Snapshot> moveParts(const Snapshot& model, const std::map<Part, Position>& positions);
// Forgets every position in `graph`, which hands its boxes back to the automatic layout.
Result<Snapshot> forgetPositions(const Snapshot& model, GraphId graph);

} // namespace tensorloom
