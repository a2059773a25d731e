#pragma once

#include "engine/tensor/array.h"

#include <memory>

namespace tensorloom {

// Shapes are ONNX's: batch, channels, then spatial axes. The other lists have one entry per spatial axis.
struct ConvolutionProblem {
    Shape source;
    Shape weights;
    Shape result;
    Shape strides;
    Shape dilations;
    Shape padsBefore;
    Shape padsAfter;
    int64_t groups = 1;
    bool isTransposed = false;
    bool hasBias = false;
    bool weightsAreConstant = false; // then they are packed once, on the first run

    bool operator==(const ConvolutionProblem&) const = default;
};

// float goes through oneDNN, on all threads. double, and the forms that oneDNN lacks, use direct loops.
class Convolution {
public:
    explicit Convolution(ConvolutionProblem problem);
    ~Convolution();

    const ConvolutionProblem& problem() const { return m_problem; }

    template <class T>
    void run(const T* source, const T* weights, const T* bias, T* result);

private:
    struct Primitive;
    ConvolutionProblem m_problem;
    std::unique_ptr<Primitive> m_primitive;
};

} // namespace tensorloom
