#pragma once

#include "engine/graph/model.h"

#include <span>
#include <unordered_set>

namespace tensorloom {

// Calls, outermost first, that lead from the main graph into a function.
using CallPath = std::vector<OpId>;

// Every way to reach `graph`; one empty path where it lies in no function. The calls must pass checkCalls().
std::vector<CallPath> callPathsTo(const Model& model, GraphId graph);

// What a function's input is given by the calls of `path`, followed outwards as far as they go; past them, by the
// first call that there is. Any other tensor stands for itself.
TensorId argumentFor(const Model& model, TensorId tensor, std::span<const OpId> path = {});

// The inputs of the function around `graph` through which calls pass weights or constants.
std::unordered_set<TensorId> inputsForWeights(const Model& model, GraphId graph);

// The operand whose memory a call's result shares, if the function only changes its shape. No call overwrites one.
std::optional<int> aliasedOperand(const Model& model, const Function& function, int result);

} // namespace tensorloom
