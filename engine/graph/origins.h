#pragma once

#include "engine/graph/model.h"

namespace tensorloom {

// Leads from the ops of a lowered model back to the drawn ones. Lowering keeps the ids of the ops that stay, and of
// the results of those that it replaces; that, and the marks on gradient ops, is all that this goes by.
class Origins {
public:
    Origins() = default;
    Origins(const Model& drawn, const Model& lowered);

    // The drawn op that `op` is, is a part of, repeats or differentiates. Nothing for an added loss or optimiser.
    OpId operator[](OpId op) const { return op.index < m_drawn.size() ? m_drawn[op.index] : OpId{}; }
    // Each once, in order.
    std::vector<OpId> operator[](std::span<const OpId> ops) const;

private:
    std::vector<OpId> m_drawn; // by the index of a lowered op
};

} // namespace tensorloom
