#pragma once

#include "engine/graph/model.h"

#include <functional>
#include <optional>
#include <span>
#include <stop_token>

namespace tensorloom {

struct Traversal {
    enum class Direction { Forwards, Backwards, Both };
    enum class Order {
        BreadthFirst,
        DepthFirst,      // a tensor is visited before those that it leads to
        DepthFirstAfter, // or after them
    };
    enum class Calls {
        StepOver,       // calls and ops with bodies are like any other op
        ReturnToCaller, // enters them, and leaves a function by the call that it came in through, if any
        ReturnToAll,    // leaves a function by all of its calls
    };

    Direction direction = Direction::Forwards;
    Order order = Order::BreadthFirst;
    Calls calls = Calls::StepOver;
    // Whether to step through `op` from one tensor to the other; every step is taken where there is none.
    std::function<bool(OpId op, TensorId from, TensorId to)> filter;
    std::stop_token stop;
};

// Visits each tensor that can be reached from `starts` once, the starts too, until `visit` returns false.
void traverse(const Model& model, std::span<const TensorId> starts, const Traversal& how,
              const std::function<bool(TensorId)>& visit);
std::vector<TensorId> reachableFrom(const Model& model, std::span<const TensorId> starts, const Traversal& how = {});

// The ops that compute the tensors, or that use them, directly or not, in their own graph. Nearest first.
std::vector<OpId> opsUpstreamOf(const Model& model, std::span<const TensorId> tensors);
std::vector<OpId> opsDownstreamOf(const Model& model, std::span<const TensorId> tensors);

// The inputs, weights and constants that the tensor's value comes from, looking through calls.
std::vector<TensorId> rootsOf(const Model& model, TensorId tensor);

// Whether `later` needs a result of `earlier`, directly or not.
bool dependsOn(const Model& model, OpId later, OpId earlier);

// The ops that lead from one tensor to the other while only changing its shape, in order; nothing where the
// second is no view of the first.
std::optional<std::vector<OpId>> viewChain(const Model& model, TensorId from, TensorId to);

} // namespace tensorloom
