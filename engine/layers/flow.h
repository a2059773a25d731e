#pragma once

#include "engine/graph/pattern.h"
#include "engine/shapes/inference.h"

namespace tensorloom::layers {

// Tells the wires that carry examples through a network, its data, from weights and from arithmetic on shapes, masks
// and positions. It looks along the data past glue: ops that only reshape, transpose, cast or quantise.
class Flow {
public:
    Flow(const Model& model, GraphId graph, const Shapes& shapes);

    const Model& model;
    const Shapes& shapes;
    const GraphId graph;

    // Without the ops that make literals; producers first.
    const std::vector<OpId>& order() const { return m_order; }
    int placeOf(OpId op) const { return op.index < m_places.size() ? m_places[op.index] : -1; }

    bool isData(TensorId tensor) const { return tensor && kindOf(tensor) == Kind::Data; }
    bool isData(OpId op) const { return placeOf(op) >= 0 && m_ops[placeOf(op)].isData; }
    // It follows from weights and constants alone.
    bool isFixed(TensorId tensor) const { return tensor && kindOf(tensor) == Kind::Fixed; }
    // For an op that turns out to serve only masks or positions.
    void setAside(OpId op);

    bool isGlue(OpId op) const;
    // Glue, and what only picks, joins, splits or pads.
    bool isMovement(OpId op) const;
    // Movement that leads to nothing but outputs, as a cache that is handed out does.
    bool isDeadEnd(OpId op) const { return m_ops[placeOf(op)].isDeadEnd; }

    // Each once. Neither counts what is only measured.
    std::vector<TensorId> dataOperands(OpId op) const;
    std::vector<OpId> dataReaders(TensorId tensor) const;

    // These three look past glue. `next` is the one op that reads the tensor, unless that is an output too.
    TensorId source(TensorId tensor) const;
    OpId maker(TensorId tensor) const { return producerOf(source(tensor)); }
    OpId next(TensorId tensor) const;
    OpId producerOf(TensorId tensor) const;
    std::optional<Found> match(const Pattern& pattern, OpId op, const Found::Test& accepts = {}) const;

    // Negative axes count from the end.
    std::optional<int64_t> sizeOf(TensorId tensor, int axis) const;
    int rankOf(TensorId tensor) const; // -1 where it is not known
    std::optional<double> numberIn(TensorId tensor) const;
    // The stored tensor that a fixed one is made from, by its first operands.
    TensorId weightsBehind(TensorId tensor) const;
    // The first operand after the first that is fixed, and has at least two axes.
    TensorId matrixOf(OpId op) const;
    // The operand that a product or a convolution adds to its result, if any.
    TensorId biasOf(OpId op) const;
    // It picks rows of a table of weights.
    bool isLookup(OpId op) const;

private:
    enum class Kind : uint8_t { Unseen, Fixed, Plumbing, Data };
    struct OpState {
        bool isData = false;
        bool isDeadEnd = false;
    };

    Kind kindOf(TensorId tensor) const;
    bool isAlwaysWork(OpId op) const;
    void classify(OpId op, Kind kind);
    void keepWhatServesNothing();

    std::vector<OpId> m_order;
    std::vector<int> m_places; // by op index
    std::vector<OpState> m_ops;
    std::vector<Kind> m_kinds; // by tensor index
};

} // namespace tensorloom::layers
