#pragma once

// The value that an input has in runs that are given none for it.

#include "engine/graph/model.h"

namespace tensorloom {

// Throws Error where `value` cannot be broadcast to those sizes.
void requireBroadcast(const Array& value, std::span<const Dim> dims);
// Broadcast to `shape`; nothing where the input has none. Throws Error where it does not fit.
std::optional<Array> fixedValueOf(const Model& model, TensorId input, ElementType type, const Shape& shape);

} // namespace tensorloom
