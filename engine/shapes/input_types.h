#pragma once

#include "engine/shapes/inference.h"

namespace tensorloom {

// The declared types of the main graph's inputs, with every size a number or a formula of identifiers.
// A size without a name gets one from its input and axis. A name such as "2*half" is read as a formula where the
// inputs define its symbols, and is otherwise made into one identifier.
struct InputTypes {
    std::vector<ValueType> types; // in the order of the inputs
    std::vector<SymbolInfo> symbols;
};

InputTypes readInputTypes(const Model& model);

} // namespace tensorloom
