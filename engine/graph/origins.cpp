#include "engine/graph/origins.h"

#include "engine/graph/annotations.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"

namespace tensorloom {

Origins::Origins(const Model& drawn, const Model& lowered)
    : m_drawn(std::max(drawn.ops.capacity(), lowered.ops.capacity())) {
    drawn.ops.forEach([&](OpId op, const Op&) { m_drawn[op.index] = op; });
    std::vector<OpId> added = sortedOps(lowered, lowered.mainGraph);
    std::erase_if(added, [&](OpId op) { return drawn.ops.find(op); });

    // An op that makes no drawn tensor is a part of the same op as its reader.
    for (const OpId op : added | std::views::reverse) {
        for (const TensorId result : lowered[op].results) {
            if (const Tensor* tensor = drawn.tensors.find(result); tensor && tensor->producer.op) {
                m_drawn[op.index] = tensor->producer.op;
            } else if (result) {
                for (const Port port : lowered[result].readers) {
                    const OpId reader = enclosingOpIn(lowered, port.op, lowered.mainGraph);
                    if (!m_drawn[op.index] && reader &&
                        annotationsOf(lowered[reader]).role == annotationsOf(lowered[op]).role)
                        m_drawn[op.index] = m_drawn[reader.index];
                }
            }
        }
    }
    for (const OpId op : added)
        if (!m_drawn[op.index])
            m_drawn[op.index] = (*this)[annotationsOf(lowered[op]).forwardOp];
}

std::vector<OpId> Origins::operator[](std::span<const OpId> ops) const {
    std::vector<OpId> drawn;
    for (const OpId op : ops)
        if (const OpId origin = (*this)[op]; origin && !std::ranges::contains(drawn, origin))
            drawn.push_back(origin);
    return drawn;
}

} // namespace tensorloom
