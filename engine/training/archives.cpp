#include "engine/training/archives.h"

#include "engine/base/platform.h"

#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace tensorloom {
namespace {

constexpr int kGzipWindow = MAX_WBITS + 16;
constexpr int kRawWindow = -MAX_WBITS;
constexpr uint64_t kSeeExtraField = UINT32_MAX;

// Leaves in `bytes` what follows the stream.
std::string inflated(std::string_view& bytes, int window, int64_t room) {
    constexpr size_t kPiece = 1 << 16;
    z_stream stream{};
    if (inflateInit2(&stream, window) != Z_OK)
        throw std::bad_alloc();
    const std::unique_ptr<z_stream, decltype(&inflateEnd)> ender(&stream, inflateEnd);
    std::string content;
    for (int status = Z_OK; status != Z_STREAM_END;) {
        if (stream.avail_in == 0) {
            stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
            stream.avail_in = std::min(bytes.size(), kPiece);
            bytes.remove_prefix(stream.avail_in);
        }
        content.resize(content.size() + kPiece);
        stream.next_out = reinterpret_cast<Bytef*>(content.data() + content.size() - kPiece);
        stream.avail_out = kPiece;
        status = inflate(&stream, Z_NO_FLUSH);
        content.resize(content.size() - stream.avail_out);
        if (status != Z_OK && status != Z_STREAM_END)
            fail("Its compressed data is {}.", status == Z_BUF_ERROR ? "cut off" : "damaged");
        if (std::ssize(content) > room)
            fail("Unpacked, it takes more than {}, half of this machine's memory.",
                 bytesText(machineMemoryBytes() / 2));
    }
    bytes = {bytes.data() - stream.avail_in, bytes.size() + stream.avail_in};
    return content;
}

std::string_view piece(std::string_view bytes, uint64_t at, uint64_t size) {
    if (at > bytes.size() || size > bytes.size() - at)
        fail("The archive is damaged or cut off.");
    return bytes.substr(at, size);
}

uint64_t numberAt(std::string_view bytes, uint64_t at, size_t width) {
    uint64_t number = 0;
    std::memcpy(&number, piece(bytes, at, width).data(), width);
    return number;
}

// The fields that do not fit into 32 bits follow one another in an extra field of their own.
void widen(std::string_view extra, std::initializer_list<uint64_t*> fields) {
    for (uint64_t at = 0; at + 4 <= extra.size(); at += 4 + numberAt(extra, at + 2, 2)) {
        uint64_t next = at + 4;
        for (uint64_t* field : fields)
            if (numberAt(extra, at, 2) == 1 && *field == kSeeExtraField)
                *field = numberAt(extra, std::exchange(next, next + 8), 8);
    }
}

uint64_t directoryOf(std::string_view bytes) {
    const size_t end = bytes.rfind("PK\5\6");
    const uint64_t offset = numberAt(piece(bytes, end, 22), 16, 4);
    return offset == kSeeExtraField ? numberAt(piece(bytes, bytes.rfind("PK\6\6"), 56), 48, 8) : offset;
}

} // namespace

bool isGzip(std::string_view bytes) {
    return bytes.starts_with("\x1f\x8b");
}

std::string gunzip(std::string_view bytes) {
    std::string content = inflated(bytes, kGzipWindow, machineMemoryBytes() / 2);
    // More members may follow, and then the zeros that fill a tape's block.
    while (bytes.find_first_not_of('\0') != std::string_view::npos)
        content += inflated(bytes, kGzipWindow, machineMemoryBytes() / 2 - std::ssize(content));
    return content;
}

bool isZip(std::string_view bytes) {
    return bytes.starts_with("PK\3\4");
}

std::map<std::string, std::string> unzip(std::string_view bytes) {
    std::map<std::string, std::string> files;
    int64_t room = machineMemoryBytes() / 2;
    uint64_t packedInAll = 0;
    for (uint64_t at = directoryOf(bytes); piece(bytes, at, 4) == "PK\1\2";) {
        const auto field = [&](uint64_t offset, size_t width) { return numberAt(bytes, at + offset, width); };
        const std::string name(piece(bytes, at + 46, field(28, 2)));
        uint64_t packedSize = field(20, 4);
        uint64_t size = field(24, 4);
        uint64_t header = field(42, 4);
        widen(piece(bytes, at + 46 + name.size(), field(30, 2)), {&size, &packedSize, &header});
        const std::string_view local = piece(bytes, header, 30);
        std::string_view packed =
            piece(bytes, header + 30 + numberAt(local, 26, 2) + numberAt(local, 28, 2), packedSize);
        packedInAll += packedSize;
        if (field(10, 2) != 0 && field(10, 2) != Z_DEFLATED)
            fail("'{}' in it is packed by another method than deflate.", name);
        const std::string& content = files[name] =
            field(10, 2) == 0 ? std::string(packed) : inflated(packed, kRawWindow, room);
        room -= std::ssize(content);
        if (packedInAll > bytes.size() ||
            crc32_z(0, reinterpret_cast<const Bytef*>(content.data()), content.size()) != field(16, 4))
            fail("'{}' in it is damaged.", name);
        at += 46 + name.size() + field(30, 2) + field(32, 2);
    }
    return files;
}

} // namespace tensorloom
