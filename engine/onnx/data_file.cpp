#include "engine/onnx/data_file.h"

namespace tensorloom {
namespace {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kPage = 4096; // runtimes map only what starts on one
constexpr size_t kBytesAtOnce = size_t{16} << 20;

} // namespace

void Copier::copy(const HeldBytes& bytes, AtomicFile& file) {
    const bool hadChanged = hasChanged(bytes);
    const Result<void> copied = attempt([&] {
        for (size_t at = 0; at < bytes.view.size(); at += kBytesAtOnce) {
            file.write(bytes.view.substr(at, kBytesAtOnce));
            advance(bytes, bytes.view.substr(at, kBytesAtOnce));
        }
    });
    if (!hadChanged && hasChanged(bytes))
        fail("{}", changeOnDisk(*bytes.file));
    orFail(copied);
}

bool Copier::isSame(const HeldBytes& bytes, const HeldBytes& other) {
    for (size_t at = 0; at < bytes.view.size(); at += kBytesAtOnce) {
        const std::string_view piece = bytes.view.substr(at, kBytesAtOnce);
        if (other.view.size() != bytes.view.size() || piece != other.view.substr(at, kBytesAtOnce))
            return false;
        other.file->release(other.view.substr(at, kBytesAtOnce));
        advance(bytes, piece);
    }
    return true;
}

void Copier::advance(const HeldBytes& source, std::string_view done) {
    if (source.file)
        source.file->release(done);
    if (m_control.stop.stop_requested())
        fail("Writing was cancelled, and the file is as it was.");
    m_done += std::ssize(done);
    m_total = std::max(m_total, m_done);
    if (m_control.onProgress)
        m_control.onProgress(m_done, m_total);
}

void append(std::vector<PlacedTensor>& layout, const WrittenTensor& tensor) {
    const int64_t end = layout.empty() ? 0 : layout.back().offset + std::ssize(layout.back().tensor->bytes.view);
    const int64_t alignment = std::ssize(tensor.bytes.view) >= kPage ? kPage : kCacheLine;
    layout.push_back({&tensor, (end + alignment - 1) / alignment * alignment});
}

void writeDataFile(const std::filesystem::path& path, std::span<const PlacedTensor> layout, Copier& copier,
                   const std::filesystem::path& model) {
    AtomicFile file(path, model);
    int64_t written = 0;
    for (const auto& [tensor, offset] : layout) {
        file.write(std::string(offset - written, '\0'));
        copier.copy(tensor->bytes, file);
        written = offset + std::ssize(tensor->bytes.view);
    }
    file.commit();
}

void remember(std::span<const PlacedTensor> layout, const std::filesystem::path& path, bool isDataFile,
              WeightPlaces& places) {
    if (const auto file = MappedFile::open(path))
        for (const auto& [tensor, offset] : layout)
            places.add(tensor->data, {*file, offset, isDataFile});
}

bool hasChanged(const HeldBytes& bytes) {
    return bytes.file && bytes.file->hasChanged();
}

} // namespace tensorloom
