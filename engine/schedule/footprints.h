#pragma once

#include "engine/graph/change_set.h"
#include "engine/schedule/plan.h"

namespace tensorloom {

// The bytes that the ops of a graph and its bodies take, and which of them they may share: all that the memory of an
// order depends on. Copies share what neither has changed.
class Footprints {
public:
    struct OfTensor {
        enum class State : uint8_t { Unplanned, Given, OfUnknownSize, Planned }; // inputs and weights are unplanned

        int64_t bytes = 0;
        TensorId storage; // the result whose bytes it lies in; nothing for constants, and views of what is unplanned
        TensorId viewOf;
        uint8_t elementBytes = 1;
        State state = State::Unplanned;

        bool operator==(const OfTensor&) const = default;
    };

    struct Body {
        std::vector<OpId> order;
        std::vector<TensorId> outputs;
    };

    struct OfOp {
        std::vector<TensorId> ports; // its results, then its operands, then what its bodies read
        int resultCount = 0;
        int heldCount = 0;      // so many ports stay until its bodies have ended
        bool isSteered = false; // the user, or a loss, has a say in its step
        // Its first result takes the place of one of these operands, if it is the last to use that storage.
        std::array<TensorId, 2> overwrites;
        int64_t resultBytes = 0;
        std::vector<Body> bodies; // that may run

        std::span<const TensorId> results() const { return std::span(ports).first(resultCount); }
        std::span<const TensorId> reads() const { return std::span(ports).subspan(resultCount); }
    };

    // Of `ops`, in which producers come first. Both throw Error where sizes are too large to add up.
    Footprints(const Model& model, const Shapes& shapes, std::span<const OpId> ops, const PlanOptions& options);
    // For a later snapshot, given opsReached(). Both must be flat, and its main graph sorted.
    void follow(const Model& model, const Shapes& shapes, const ChangeSet& changes, std::span<const OpId> reached);

    void reorderBody(OpId op, size_t body, std::vector<OpId> order) {
        m_ops.change(op.index).bodies[body].order = std::move(order);
    }

    const OfOp& operator[](OpId op) const { return m_ops[op.index]; }
    const OfTensor& operator[](TensorId tensor) const { return m_tensors.orBlank(tensor.index); }
    bool sharesBuffers() const { return m_sharesBuffers; }
    bool isSteered() const { return m_steeredOps > 0; }

    // All but the policy, the offsets, the arena and the lower bound. `wanted` results live to the end. Linear.
    Plan planFor(std::vector<OpId> order, std::span<const TensorId> wanted) const;

private:
    void describe(const Model& model, const Shapes& shapes, OpId id);
    OfTensor describeResult(const Op& op, const ValueType& type, bool mayBeView) const;
    std::array<TensorId, 2> findOverwrites(const Model& model, const Op& op, const Shapes& shapes) const;
    void describeBodies(const Model& model, const Shapes& shapes, OpId id, OfOp& made);
    void replace(OpId id, OfOp next);

    SharedVector<OfOp> m_ops;
    SharedVector<OfTensor> m_tensors;
    bool m_sharesBuffers;
    int64_t m_totalBytes = 0;
    int m_steeredOps = 0;
};

// Those that a plan keeps to its end.
std::vector<TensorId> wantedBy(const Model& model, const PlanOptions& options);

} // namespace tensorloom
