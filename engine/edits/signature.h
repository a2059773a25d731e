#pragma once

// Edits to what a graph takes and gives back.

#include "engine/edits/parts.h"

#include <string_view>

namespace tensorloom {

Result<Made> markAsOutput(const Snapshot& model, TensorId tensor);
// Cuts the tensor off from its op or its data, and has each run give it, under the same name, with that type.
Result<Made> markAsInput(const Snapshot& model, TensorId tensor, const ValueType& type);

// The place of an input or output in its graph's list, from 0; and moving it there.
int placeInSignature(const Model& model, const Part& part);
Result<Snapshot> moveInSignature(const Snapshot& model, const Part& part, int64_t place);

// Puts what was typed, a number or a name, in place of one size of an input. The other inputs follow on the axes
// that are tied to it: those with the same symbol or, for a leading axis, with the same number.
Result<Snapshot> setInputSize(const Snapshot& model, TensorId input, int axis, std::string_view typed);

// The value of an input in runs that are given none for it. No text takes it away.
Result<Snapshot> setFixedValue(const Snapshot& model, TensorId input, std::string_view typed);

// In the types of all inputs and outputs, also within formulas.
Result<Snapshot> renameSymbol(const Snapshot& model, const std::string& name, const std::string& newName);

} // namespace tensorloom
