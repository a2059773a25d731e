#include "engine/targets/cpu/planned_memory.h"

#include "engine/base/platform.h"
#include "engine/graph/queries.h"
#include "engine/tensor/memory_meter.h"

#include <cstring>

namespace tensorloom::cpu {

PlannedMemory::PlannedMemory(const Model& model, const Plan& plan)
    : m_places(model.tensors.capacity()), m_steps(model.ops.capacity()) {
    if (plan.arenaBytes > machineMemoryBytes()) {
        const Lifetime largest = std::ranges::max(plan.liveAt(plan.peakStep), {}, &Lifetime::bytes);
        throw Error(
            problemAt(model, model[largest.tensor].producer.op,
                      text("Its result takes {} and the run needs {} in all, but this machine has {} of memory.",
                           bytesText(largest.bytes), bytesText(plan.arenaBytes), bytesText(machineMemoryBytes()))));
    }
    m_arena = std::make_shared<const Array>(ElementType::UInt8, Shape{plan.arenaBytes});
    for (const Lifetime& lifetime : plan.lifetimes)
        m_places[lifetime.tensor.index] = {lifetime.offset, lifetime.bytes, lifetime.last};
    for (int step = 0; const OpId op : plan.steps) {
        m_steps[op.index] = step++;
        if (model[op].graph != model.mainGraph)
            m_bodies[model[op].graph].push_back(op);
    }
}

const std::vector<OpId>* PlannedMemory::orderOf(GraphId body) const {
    const auto found = m_bodies.find(body);
    return found == m_bodies.end() ? nullptr : &found->second;
}

Array PlannedMemory::allocate(TensorId tensor, ElementType type, Shape shape) const {
    const Place place = tensor ? m_places[tensor.index] : Place{};
    if (place.offset == Lifetime::kOutsideArena || type == ElementType::String ||
        elementCount(shape) * bytesOf(type) != place.bytes)
        return {type, std::move(shape)};
    return {type, std::move(shape), ownerOf(place), m_arena->bytes() + place.offset};
}

// A view, or a result that overwrites its operand, is charged together with what already lies there.
std::shared_ptr<const void> PlannedMemory::ownerOf(Place place) const {
    MemoryMeter* meter = MemoryMeter::current();
    if (!meter)
        return m_arena;
    std::weak_ptr<const void>& charged = m_charged[{place.offset, place.bytes}];
    std::shared_ptr<const void> owner = charged.lock();
    if (!owner)
        charged = owner = meter->charge(m_arena, place.bytes);
    return owner;
}

bool PlannedMemory::holds(const Array& array) const {
    const std::less<> isBefore;
    return !isBefore(array.bytes(), m_arena->bytes()) && isBefore(array.bytes(), m_arena->bytes() + m_arena->size());
}

Value PlannedMemory::settled(TensorId tensor, Value value) const {
    if (value.kind() != Value::Kind::Tensor)
        return detached(std::move(value));
    const Array& array = value.array();
    if (!holds(array))
        return value;
    Array placed = allocate(tensor, array.type(), array.shape());
    if (placed.bytes() != array.bytes())
        std::memmove(placed.writableBytes(), array.bytes(), array.byteSize());
    return placed;
}

Value PlannedMemory::detached(Value value) const {
    if (value.kind() == Value::Kind::Tensor)
        return holds(value.array()) ? value.array().copy() : std::move(value);
    std::vector<Value> items;
    for (const Value& item : value.items())
        items.push_back(detached(item));
    if (value.kind() == Value::Kind::Map)
        return Value::map(items[0].array(), items[1].array());
    return value.kind() == Value::Kind::None ? value : Value::sequence(value.element(), std::move(items));
}

} // namespace tensorloom::cpu
