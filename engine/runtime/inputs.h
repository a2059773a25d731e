#pragma once

#include "engine/runtime/backend.h"

namespace tensorloom {

// The symbols' values that `given` implies. An input that contradicts its declared type, or another input, is
// refused with both shapes.
Result<Bindings> bindSymbols(const Model& model, const Values& given);

// Adds a seeded random value for each input that `given` lacks. Indices stay within what they index, and masks
// are all ones. Sizes come from `given`, then from `sizes`, then from previewSizes().
Result<Values> withRandomInputs(const Model& model, Values given = {}, const Bindings& sizes = {}, uint64_t seed = 0);

} // namespace tensorloom
