#pragma once

#include "engine/ops/op_def.h"

namespace tensorloom::ops {

inline constexpr std::string_view kGradientDomain = "tensorloom";

// The gradients of convolutions, pools and norms. Backends run each whole; exports and second derivatives use its body.
// Their attributes are those of the forward op, and an operand `shape` is that op's input's shape.
//   ConvInputGrad(dY, W, shape) → dX          ConvWeightGrad(X, dY) → dW
//   MaxPoolGrad(X, dY) → dX                   AveragePoolGrad(dY, shape) → dX
//   BatchNormGrad(X, scale, dY) → dX, dScale?, dBias?    in training mode
//   LayerNormGrad(X, scale?, dY) → dX, dScale?, dBias?   with centred = 0, of RMSNormalization
std::vector<OpDef> gradientOps();

} // namespace tensorloom::ops
