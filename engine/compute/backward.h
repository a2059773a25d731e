#pragma once

// oneDNN's backward primitives, on floats. Images have their channels last, and weights are row-major as in ONNX.

#include "engine/compute/convolution.h"

#include <functional>

namespace tensorloom {

struct BackwardKernel {
    int64_t scratchBytes = 0;
    // Takes the arguments that its maker lists, and then the scratch memory, aligned to 64 bytes.
    // Empty where oneDNN lacks the form.
    std::function<void(std::span<void* const>)> run;

    explicit operator bool() const { return bool(run); }
};

// `problem` is the forward convolution. The arguments are dY, W, dX, and X, dY, dW.
BackwardKernel convolutionInputGradient(const ConvolutionProblem& problem);
BackwardKernel convolutionWeightGradient(const ConvolutionProblem& problem);

// `problem.weights` holds just the window's sizes. The arguments are X, dY, dX, and dY, dX.
BackwardKernel maxPoolGradient(const ConvolutionProblem& problem);
BackwardKernel averagePoolGradient(const ConvolutionProblem& problem, bool countsPadding);

// Of a matrix that is normalised down its columns, or along its rows. The arguments are X, scale, dY, dX, dScale,
// dBias.
BackwardKernel batchNormGradient(int64_t rows, int64_t columns, float epsilon);
BackwardKernel layerNormGradient(int64_t rows, int64_t columns, float epsilon);
BackwardKernel rmsNormGradient(int64_t rows, int64_t columns, float epsilon);

} // namespace tensorloom
