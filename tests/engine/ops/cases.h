#pragma once

// The tables of op cases in this folder: one case to a line, as "operands | ops | expected".

#include "engine/runtime/backend.h"

namespace tensorloom::test {

struct OpCase {
    std::string place; // "shapes.txt:12"
    int64_t opset = 0;
    std::string operands;
    std::string ops;
    std::string expected;

    // Its outputs are the results of the last op.
    Snapshot model() const;
};

std::vector<OpCase> readCases(const std::string& table);

// Seeded random inputs of these sizes, and the outputs for them.
std::vector<Value> inputsAt(const Model& model, const Bindings& sizes);
Result<std::vector<Value>> runAt(const Snapshot& model, const Bindings& sizes);

// Whether the value has the type, the rank and those of the sizes that are numbers.
bool fits(const Value& value, const ValueType& type);

} // namespace tensorloom::test
