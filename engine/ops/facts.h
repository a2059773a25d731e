#pragma once

#include "engine/tensor/stored_array.h"
#include "engine/tensor/value_type.h"

#include <memory>
#include <vector>

namespace tensorloom {

// The elements of a small tensor as formulas, such as the result of Shape. Each stands for
// `numerators[i] / denominator`; the denominator is 1 but for floating-point tensors.
struct SymbolicElements {
    Dims numerators;
    int64_t denominator = 1;

    bool operator==(const SymbolicElements&) const = default;
};

// What is known about a tensor without running the model.
struct Facts {
    ValueType type;
    Stored constant;
    std::shared_ptr<const SymbolicElements> elements;
    std::shared_ptr<const std::vector<ValueType>> items; // of a sequence whose length is known

    static Facts of(const Stored& constant);
    static Facts of(const Value& value);
    // Constants count by identity.
    bool operator==(const Facts& other) const;
};

// What holds for a tensor of which one set of facts or the other is true.
Facts either(const Facts& a, const Facts& b);

} // namespace tensorloom
