#pragma once

#include <cstdint>
#include <span>

namespace tensorloom {

// Replaces a symmetric, row-major matrix by the upper triangle U whose UᵀU is its inverse. False, leaving it undefined,
// unless it is positive definite.
[[nodiscard]] bool factorInverse(std::span<float> matrix, int64_t side);

} // namespace tensorloom
