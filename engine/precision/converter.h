#pragma once

// A converter learns from examples once, and then writes the model with any of its ops kept as they are. It takes a
// simplified model without functions, leaves the bodies of If, Loop and Scan alone, and keeps the ids and the names of
// ops and tensors. All here throws Error.

#include "engine/graph/model_edit.h"
#include "engine/precision/examples.h"

namespace tensorloom {

class Converter {
public:
    virtual ~Converter() = default;
    // Whether keeping the op would make a difference.
    virtual bool changes(OpId op) const = 0;
    virtual void convert(ModelEdit& edit, const std::set<OpId>& kept) const = 0;
};

struct Calibration {
    Snapshot model;
    std::span<const ExampleRun> examples;
    std::stop_token stop;

    // Runs the examples, and shows `see` each input and each result in the main graph that is of float32.
    void watch(const std::function<void(TensorId, const Array&)>& see) const;
};

// A MatMul or a Gemm whose weights are a float32 matrix.
struct WeightedProduct {
    static std::optional<WeightedProduct> of(const Model& model, OpId op);

    // With a row for each input, and a column for each output.
    Array matrix() const;

    Stored weights;
    bool isTransposed = false;
};

std::unique_ptr<Converter> float16Converter(const Calibration& calibration);
std::unique_ptr<Converter> int8Converter(const Calibration& calibration);
std::unique_ptr<Converter> int4Converter(const Calibration& calibration);
// Converts large embedding tables to int8 too. It needs opset 13.
std::unique_ptr<Converter> withTablesInBytes(const Snapshot& model, std::unique_ptr<Converter> others);

} // namespace tensorloom
