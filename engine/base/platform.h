#pragma once

// Every call into the operating system, so that a port changes one file.

#include "engine/base/diagnostic.h"

#include <atomic>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <string_view>

namespace tensorloom {

// Tells one state of a file from the next. All zero where there is no file.
struct FileStamp {
    static FileStamp of(const std::filesystem::path& path);

    uint64_t inode = 0;
    int64_t size = 0;
    int64_t modified = 0; // in nanoseconds
    bool operator==(const FileStamp&) const = default;
};

// A whole file, readable in place. Pages are read from disk when first touched. Where another program cuts the file
// short, what is gone reads as zeros, and hasChanged() tells.
class MappedFile {
public:
    static Result<std::shared_ptr<const MappedFile>> open(const std::filesystem::path& path);
    MappedFile() = default;
    MappedFile(const MappedFile&) = delete;
    MappedFile& operator=(const MappedFile&) = delete;
    ~MappedFile();

    std::string_view bytes() const { return m_bytes; }
    const std::filesystem::path& path() const { return m_path; } // absolute
    const FileStamp& stamp() const { return m_stamp; }

    // Whether `path` leads to the very file that is mapped, as it was.
    bool isAt(const std::filesystem::path& path) const { return FileStamp::of(path) == m_stamp && !m_wasCut; }
    // Whether it has been written to. Replacing or deleting it does no harm, since the mapping keeps the old contents.
    bool hasChanged() const;
    // Gives the memory behind a part of bytes() back. The part stays readable.
    void release(std::string_view part) const;

private:
    friend struct Mappings;

    std::string_view m_bytes;
    std::filesystem::path m_path;
    FileStamp m_stamp;
    mutable std::atomic<bool> m_wasCut = false;
    mutable std::atomic<bool> m_wasWritten = false;
};

// Writes beside its target and replaces it on commit, so the target is always whole: the old file or the new one.
// Where the target is a link, the file behind it is replaced; a read-only one is not. Failures throw Error.
class AtomicFile {
public:
    // The new file has the old one's owner, permissions and extended attributes. Where there is no old one, it is open
    // to those who can use `belongsTo`, if that exists.
    explicit AtomicFile(const std::filesystem::path& target, const std::filesystem::path& belongsTo = {});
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
    bool m_hasName = false;
};

// As attempt(). A diagnostic that has no subject gets the file's name.
auto attemptOnFile(const std::filesystem::path& path, const auto& work) {
    auto result = attempt(work);
    if (!result && result.error().subject.empty())
        result.error().subject = path.string();
    return result;
}

// Where a chain of symbolic links ends, whether or not a file is there.
std::filesystem::path behindLinks(std::filesystem::path path);

// For work that is to end in that file, so that it can be refused before it starts.
Result<void> checkWritable(const std::filesystem::path& path);

Result<void> writeFile(const std::filesystem::path& path, std::string_view bytes);

// While it lives, this thread reads and writes numbers with a decimal point, whatever the program's locale. libonnx
// parses with the C library.
class PlainNumbers {
public:
    PlainNumbers();
    PlainNumbers(const PlainNumbers&) = delete;
    PlainNumbers& operator=(const PlainNumbers&) = delete;
    ~PlainNumbers();

private:
    void* m_former;
};

// Asks for memory that has not been touched yet to come in large pages, which are faster to get and to read.
void preferLargePages(const void* memory, int64_t bytes);

// Has the calling thread give way to the program's others, for good.
void lowerThreadPriority();

// The machine's memory, or its container's limit where that is lower.
int64_t machineMemoryBytes();

} // namespace tensorloom
