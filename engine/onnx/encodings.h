#pragma once

// The four ways in which a ModelProto is held in a file.

#include "engine/base/limits.h"
#include "engine/onnx/proto.h"

namespace tensorloom {

// A body adds a graph, an op and an attribute; the rest is room to reach our own check of the limit.
inline constexpr int kMessageDepth = 3 * limits::kNesting + 32;

enum class Encoding { Binary, TextProto, Json, OnnxText };

Encoding encodingOf(const std::filesystem::path& path);

// Throws Error, saying what the bytes look like where they are no model.
void decodeProto(std::string_view bytes, Encoding encoding, onnx::ModelProto& proto);

std::string encodeProto(const onnx::ModelProto& proto, Encoding encoding);

// What of `proto` does not come back from `bytes`, found by reading them again. Throws Error where nothing does.
std::vector<std::string> lossesIn(std::string_view bytes, Encoding encoding, const onnx::ModelProto& proto);

} // namespace tensorloom
