#pragma once

#include "engine/graph/model_edit.h"

#include <span>

namespace tensorloom {

inline constexpr std::string_view kFunctionDomain = "local";

// The k-th ops of all instances correspond, and producers come first.
using Instance = std::vector<OpId>;

struct BuiltFunction {
    std::vector<OpId> calls; // by instance
    Instance ops;            // in the function
};

// Replaces each instance by a call of one new function. The instances may lie in different graphs; their ops and
// inner wiring must agree, and no path may leave one and come back.
//
// Weights become operands of the call. A small constant that is the same everywhere moves inside, unless more than
// `spareOps` Constant ops would have to be added for that. The function returns what any instance needs.
BuiltFunction buildFunction(ModelEdit& edit, std::span<const Instance> instances, std::string_view name,
                            int spareOps = INT32_MAX);

// `wanted` as an identifier that no function has.
std::string uniqueFunctionName(const Model& model, std::string_view wanted);

// Makes sure that the model, and the function around `graph` if any, import the domain.
void importDomain(ModelEdit& edit, GraphId graph, const Opset& opset);

} // namespace tensorloom
