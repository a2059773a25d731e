#pragma once

#include "engine/runtime/session.h"

namespace tensorloom {

// Runs the request again in float32, and compares the floating-point results: the most that an element differs, as a
// part of the largest magnitude in its tensor. Infinite where shapes differ, or only one element is finite.
Result<double> errorOfBFloat16(const RunResult& rounded, const RunRequest& request, const RunControl& control = {});

// "With bfloat16, results differ from float32's by up to 0.41% of their largest value."
std::string bfloat16ErrorText(double error);

} // namespace tensorloom
