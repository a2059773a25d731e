#pragma once

#include <cstdint>

// Input past these limits is refused, with a message that names the limit.
namespace tensorloom::limits {

inline constexpr int64_t kProtobufBytes = INT32_MAX;
inline constexpr int64_t kOps = 2'000'000; // also after expanding functions
inline constexpr int kNesting = 64;        // bodies and calls together
inline constexpr int kAxes = 32;

} // namespace tensorloom::limits
