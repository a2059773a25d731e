#pragma once

#include <string_view>

namespace tensorloom {

inline constexpr std::string_view kDecodingDomain = "tensorloom.decoding";

// Makes the op CachedAttention of that domain known. It takes queries, new keys and new values by heads; a buffer each
// for keys and values, to which it appends; how many tokens those hold; and a mask to add. It is in no file.
void registerCachedAttention();

} // namespace tensorloom
