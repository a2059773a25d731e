#pragma once

#include "engine/graph/model.h"

#include <unordered_map>

namespace tensorloom {

// Which ops and tensors of one main graph correspond to which of another. Literals are left out.
struct Pairing {
    std::unordered_map<OpId, OpId> ops;
    std::unordered_map<TensorId, TensorId> tensors;
};

Pairing pairUp(const Model& before, const Model& after);

} // namespace tensorloom
