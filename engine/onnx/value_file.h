#pragma once

#include "engine/base/diagnostic.h"
#include "engine/tensor/value_type.h"

#include <filesystem>

namespace tensorloom {

// Reads .npy, or a tensor, sequence or optional as ONNX's test data holds it (.pb); `type` says which of the three.
Result<Value> readValue(const std::filesystem::path& path, const ValueType& type = {});

// Writes .npy where the extension says so, else .pb.
Result<void> writeValue(const std::filesystem::path& path, const Value& value, const std::string& name,
                        bool asOptional = false);

} // namespace tensorloom
