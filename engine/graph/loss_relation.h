#pragma once

#include "engine/graph/model.h"

#include <map>

namespace tensorloom {

// Wires and ordering rules count alike, and the first of these that holds is the op's.
enum class LossRelation {
    LeadsTo,
    FollowsFrom,    // as every gradient does
    ServesBackward, // it comes before an op that follows from the loss, and may run on either side of the loss
    None,           // it runs before the loss
};

// For each op of the main graph; empty where no result is marked as a loss.
std::map<OpId, LossRelation> lossRelationsOf(const Model& model);

} // namespace tensorloom
