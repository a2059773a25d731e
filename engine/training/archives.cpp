#include "engine/training/archives.h"

#include "engine/base/platform.h"

#include <zip.h>
#include <zlib.h>

#include <algorithm>

namespace tensorloom {
namespace {

constexpr int kGzipWindow = MAX_WBITS + 16;
constexpr size_t kPiece = 1 << 16;

// A stated size may be false, so the limit is applied to what has come out.
void requireRoom(size_t unpacked) {
    static const int64_t kRoom = machineMemoryBytes() / 2;
    if (std::cmp_greater(unpacked, kRoom))
        fail("Unpacked, it takes more than {}, half of this machine's memory.", bytesText(kRoom));
}

// Leaves in `bytes` what follows the member.
void inflateMember(std::string_view& bytes, std::string& content) {
    z_stream stream{};
    if (inflateInit2(&stream, kGzipWindow) != Z_OK)
        throw std::bad_alloc();
    const std::unique_ptr<z_stream, decltype(&inflateEnd)> ender(&stream, inflateEnd);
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
        requireRoom(content.size());
    }
    bytes = {bytes.data() - stream.avail_in, bytes.size() + stream.avail_in};
}

std::string contentOf(zip_t* archive, int64_t index, const char* name, size_t unpackedBefore) {
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, index, 0), zip_fclose);
    if (!file)
        fail("'{}' in it cannot be read: {}.", name, zip_strerror(archive));
    std::string content;
    std::string piece(kPiece, 0);
    while (const int64_t count = zip_fread(file.get(), piece.data(), piece.size())) {
        if (count < 0)
            fail("'{}' in it is damaged: {}.", name, zip_file_strerror(file.get()));
        content.append(piece, 0, count);
        requireRoom(unpackedBefore + content.size());
    }
    return content;
}

} // namespace

bool isGzip(std::string_view bytes) {
    return bytes.starts_with("\x1f\x8b");
}

std::string gunzip(std::string_view bytes) {
    std::string content;
    // The last member may be followed by the zeros that fill a tape's block.
    do
        inflateMember(bytes, content);
    while (bytes.find_first_not_of('\0') != std::string_view::npos);
    return content;
}

bool isZip(std::string_view bytes) {
    return bytes.starts_with("PK\3\4");
}

std::map<std::string, std::string> unzip(std::string_view bytes) {
    zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
    const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open_from_source(source, ZIP_RDONLY, nullptr),
                                                                 zip_discard);
    if (!archive) {
        zip_source_free(source);
        fail("The archive is damaged or cut off.");
    }
    std::map<std::string, std::string> files;
    size_t unpacked = 0;
    for (int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
        const char* name = zip_get_name(archive.get(), index, ZIP_FL_ENC_RAW);
        if (!name)
            fail("The archive is damaged: {}.", zip_strerror(archive.get()));
        unpacked += (files[name] = contentOf(archive.get(), index, name, unpacked)).size();
    }
    return files;
}

} // namespace tensorloom
