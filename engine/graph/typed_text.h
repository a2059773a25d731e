#pragma once

// Reads what users type into fields. Each reader throws Error, saying what it expected.

#include "engine/graph/attribute.h"

#include <span>
#include <string_view>

namespace tensorloom {

int64_t readInteger(std::string_view typed);
double readDouble(std::string_view typed);
// "batch, 3, 32, 32", with × or spaces as well between plain sizes. "?" is an unknown size; no text is a scalar.
Dims readDims(std::string_view typed);
Shape readShape(std::string_view typed);
// "0.5" is a scalar, "1, 2" and "[1]" are lists, "[[1, 2], [3, 4]]" is a matrix.
Array readArray(std::string_view typed, ElementType type);
AttributeValue readAttribute(std::string_view typed, AttributeKind kind);

// Whether the elements can be read, and are few enough to show and edit as text.
bool isTypable(const Stored& data);
// What the readers take back.
std::string typedText(std::span<const Dim> dims);
std::string typedText(const Array& array);

} // namespace tensorloom
