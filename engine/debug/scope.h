#pragma once

#include "engine/debug/recording.h"

#include <set>

namespace tensorloom::debug {

// A tensor's value, or its gradient.
struct Probe {
    TensorId tensor;
    bool isGradient = false;
    auto operator<=>(const Probe&) const = default;
};

// Only the ops between what is given and what is wanted run. All are tensors of the main graph.
struct Scope {
    std::map<Probe, Value> given;
    std::set<Probe> wanted; // where empty, the outputs

    bool isWhole() const { return given.empty() && wanted.empty(); }
};

// "y", or "∂L/∂y".
std::string nameOf(const Model& model, Probe probe);

// Just these ops of the main graph: what other ops hand them is given, as `samples` has it.
Result<Scope> scopeOf(const Model& model, std::span<const OpId> ops, const Samples& samples);

// What was typed, broadcast to `type`, whose sizes must be numbers.
Result<Value> readGivenValue(std::string_view typed, const ValueType& type);

} // namespace tensorloom::debug
