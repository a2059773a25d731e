#pragma once

// Edits to one thing's properties, from what the user typed. Weights are replaced, never changed in place.

#include "engine/graph/annotations.h"

#include <string_view>

namespace tensorloom {

Result<Snapshot> renameOp(const Snapshot& model, OpId op, const std::string& name);
// Refuses an empty name, and one that any other tensor of the model has.
Result<Snapshot> renameTensor(const Snapshot& model, TensorId tensor, const std::string& name);

// The schema, or else the present value, says how to read the text. No text removes the attribute.
Result<Snapshot> setAttribute(const Snapshot& model, OpId op, const std::string& name, std::string_view typed);
// For ops, such as Split and LSTM, whose number of results is the user's choice.
Result<Snapshot> setResultCount(const Snapshot& model, OpId op, int64_t count);

// Of an input or of weights. Weights of another shape are initialised afresh.
Result<Snapshot> setShape(const Snapshot& model, TensorId tensor, std::string_view typed);
Result<Snapshot> setElementType(const Snapshot& model, TensorId tensor, ElementType type);

Result<Snapshot> setElements(const Snapshot& model, TensorId weights, std::string_view typed);
Result<Snapshot> setInitialiser(const Snapshot& model, TensorId weights, Initialiser::Kind kind);
Result<Snapshot> setTrainable(const Snapshot& model, TensorId weights, bool isTrainable);
// Gives one operand a constant of the element type that its op needs; other readers keep what they have.
// No text leaves the operand out.
Result<Snapshot> setOperandConstant(const Snapshot& model, Port operand, std::string_view typed);

Result<Snapshot> markAsOutput(const Snapshot& model, TensorId tensor);
// Refuses an empty range, and a value outside the range.
Result<Snapshot> setSymbol(const Snapshot& model, const std::string& name, const SymbolSettings& settings);

} // namespace tensorloom
