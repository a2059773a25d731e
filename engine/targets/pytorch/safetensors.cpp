#include "engine/targets/pytorch/safetensors.h"

#include "engine/base/platform.h"

#include <nlohmann/json.hpp>

namespace tensorloom::pytorch {

// The length of a JSON header, the header, and the elements end to end.
void writeSafetensors(const std::filesystem::path& path, const std::vector<std::pair<std::string, Array>>& arrays) {
    nlohmann::json header = nlohmann::json::object();
    for (int64_t offset = 0; const auto& [name, array] : arrays) {
        const ElementType type = array.type();
        const std::string dtype = type == ElementType::Bool ? "BOOL"
                                                            : text("{}{}",
                                                                   isFloat(type)                ? "F"
                                                                   : type == ElementType::UInt8 ? "U"
                                                                                                : "I",
                                                                   bitsOf(type));
        header[name] = {
            {"dtype", dtype}, {"shape", array.shape()}, {"data_offsets", {offset, offset + array.byteSize()}}};
        offset += array.byteSize();
    }
    std::string start = header.dump();
    start.resize((start.size() + 7) / 8 * 8, ' ');
    const uint64_t length = start.size();
    AtomicFile file(path);
    file.write({reinterpret_cast<const char*>(&length), sizeof length});
    file.write(start);
    for (const Array& array : arrays | std::views::values)
        file.write({reinterpret_cast<const char*>(array.bytes()), static_cast<size_t>(array.byteSize())});
    file.commit();
}

} // namespace tensorloom::pytorch
