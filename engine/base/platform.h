#pragma once

// Every call into the operating system, so that a port changes one file.

#include "engine/base/diagnostic.h"

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string_view>

namespace tensorloom {

// A whole file, readable in place. Pages are read from disk when first touched.
class MappedFile {
public:
    static Result<std::shared_ptr<const MappedFile>> open(const std::filesystem::path& path);
    MappedFile(const char* data, size_t size) : m_bytes(data, size) {}
    MappedFile(const MappedFile&) = delete;
    MappedFile& operator=(const MappedFile&) = delete;
    ~MappedFile();

    std::string_view bytes() const { return m_bytes; }

    // Whether `path` still leads to the very file that is mapped.
    bool isAt(const std::filesystem::path& path) const;

private:
    std::string_view m_bytes;
    uint64_t m_device = 0;
    uint64_t m_inode = 0;
};

// Writes beside its target and replaces it on commit, so the target is always whole: the old file or the new one.
// Where the target is a link, the file behind it is replaced. Failures throw Error.
class AtomicFile {
public:
    explicit AtomicFile(const std::filesystem::path& target);
    AtomicFile(const AtomicFile&) = delete;
    AtomicFile& operator=(const AtomicFile&) = delete;
    ~AtomicFile();

    void write(std::string_view bytes);
    void commit();

private:
    [[noreturn]] void failWriting() const;

    std::filesystem::path m_target;
    std::filesystem::path m_temporary;
    int m_descriptor = -1;
};

Result<void> writeFile(const std::filesystem::path& path, std::string_view bytes);

// The machine's memory, or its container's limit where that is lower.
int64_t machineMemoryBytes();

} // namespace tensorloom
