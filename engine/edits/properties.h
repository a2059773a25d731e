#pragma once

// Edits to one thing's properties, from what the user typed. Weights are replaced, never changed in place.

#include "engine/edits/parts.h"

#include <string_view>

namespace tensorloom {

struct Shapes;

// Both refuse a name that is a tag, or that another of their kind has anywhere in the model. A tensor needs one.
Result<Snapshot> renameOp(const Snapshot& model, OpId op, const std::string& name);
Result<Snapshot> renameTensor(const Snapshot& model, TensorId tensor, const std::string& name);
// Of an op, or of any other part's tensor: words or numbers between commas. Refuses a tag that is a name.
Result<Snapshot> setTags(const Snapshot& model, const Part& part, std::string_view typed);

// The schema, or else the present value, says how to read the text. No text removes the attribute.
Result<Snapshot> setAttribute(const Snapshot& model, OpId op, const std::string& name, std::string_view typed);
// For ops, such as Split and LSTM, whose number of results is the user's choice.
Result<Snapshot> setResultCount(const Snapshot& model, OpId op, int64_t count);

// Of an input or of weights. Weights of another shape are initialised afresh.
Result<Snapshot> setShape(const Snapshot& model, TensorId tensor, std::string_view typed);
Result<Snapshot> setElementType(const Snapshot& model, TensorId tensor, ElementType type);

Result<Snapshot> setElements(const Snapshot& model, TensorId weights, std::string_view typed);
Result<Snapshot> setInitialiser(const Snapshot& model, TensorId weights, const Initialiser& initialiser);
// Takes elements of the weights' own shape, and converts them to the weights' type.
Result<Snapshot> importWeights(const Snapshot& model, TensorId weights, const Array& elements);
Result<Snapshot> setLabels(const Snapshot& model, TensorId tensor, const std::vector<std::string>& labels);
Result<Snapshot> setTrainable(const Snapshot& model, TensorId weights, bool isTrainable);
// Gives one operand a constant of the element type that its op needs; other readers keep what they have.
// No text leaves the operand out.
Result<Snapshot> typeOperandConstant(const Snapshot& model, Port operand, std::string_view typed, const Shapes& shapes);
// The same as a step of another edit.
void setOperandConstant(ModelEdit& edit, Port operand, const Array& elements);
// Refuses an empty range, and a value outside the range.
Result<Snapshot> setSymbol(const Snapshot& model, const std::string& name, const SymbolSettings& settings);

} // namespace tensorloom
