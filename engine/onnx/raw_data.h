#pragma once

// Protobuf copies every byte that it parses or writes. These two work on the encoded model itself, so that the raw
// data of the main graph's weights can stay where it is. Weights are known by their index in the graph.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace tensorloom {

struct Hollowed {
    std::string model;                       // with raw data of a kibibyte or more emptied
    std::map<int, std::string_view> rawData; // what was taken, in the original
};

// Nothing where the bytes, which must be within protobuf's limit, are not plain, whole protobuf.
std::optional<Hollowed> withoutRawData(std::string_view model);

// Hands `write` the pieces of the filled model in order. Each raw datum is one piece.
void withRawData(std::string_view hollow, const std::map<int, std::string_view>& rawData,
                 const std::function<void(std::string_view)>& write);

} // namespace tensorloom
