#pragma once

#include "engine/schedule/plan.h"
#include "engine/tensor/value.h"

namespace tensorloom::cpu {

// The plan's arena. A result that the plan has no room for lives on the heap, and is never overwritten.
class PlannedMemory {
public:
    // `model` is that of the plan's steps. Throws Error, naming the op with the largest result at the peak, where the
    // machine cannot hold the arena.
    PlannedMemory(const Model& model, const Plan& plan);

    const Array& arena() const { return *m_arena; }
    Array allocate(TensorId tensor, ElementType type, Shape shape) const;

    // The ops of a body as planned, or null.
    const std::vector<OpId>* orderOf(GraphId body) const;
    int stepOf(OpId op) const { return m_steps[op.index]; }
    // The last step that needs it; a later one than any for what has no lifetime.
    int lastStepOf(TensorId tensor) const { return m_places[tensor.index].last; }

    // A kernel may hand on an operand's memory where the plan gives its result a place of its own. Such a value is
    // copied, since the operand's place will be used again.
    Value settled(TensorId tensor, Value value) const;

    // A value that stays valid whatever happens to the arena.
    Value detached(Value value) const;

private:
    struct Place {
        int64_t offset = Lifetime::kOutsideArena;
        int64_t bytes = 0;
        int last = INT32_MAX;
    };

    bool holds(const Array& array) const;
    std::shared_ptr<const void> ownerOf(Place place) const;

    std::shared_ptr<const Array> m_arena;
    std::vector<Place> m_places; // by tensor index
    std::vector<int> m_steps;    // by op index
    std::map<GraphId, std::vector<OpId>> m_bodies;
    mutable std::map<std::pair<int64_t, int64_t>, std::weak_ptr<const void>> m_charged; // by offset and size
};

} // namespace tensorloom::cpu
