#pragma once

// Values cross as tuples: the element type's name, the shape, and either bytes or a list of strings. A sequence is a
// list of those, and a map is a dict. _arrays.py has the other half.

#include "engine/runtime/backend.h"

#include <nanobind/nanobind.h>

namespace tensorloom::python {

// Both share the bytes. These need the GIL.
Value valueFrom(nanobind::handle object, ElementType ofEmptySequence = ElementType::Undefined);
nanobind::object objectFrom(const Value& value);

// Names in files may be any bytes.
nanobind::str lenientText(std::string_view utf8);

} // namespace tensorloom::python
