#include "engine/base/platform.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <fstream>
#include <system_error>

namespace tensorloom {
namespace {

namespace fs = std::filesystem;

std::string lastError() {
    return lowerCase(std::generic_category().message(errno));
}

std::unexpected<Diagnostic> unreadable(const fs::path& path, const std::string& cause) {
    return std::unexpected(Diagnostic{.message = text("It cannot be read: {}.", cause), .subject = path.string()});
}

struct Descriptor {
    int number;
    ~Descriptor() {
        if (number >= 0)
            ::close(number);
    }
};

} // namespace

Result<std::shared_ptr<const MappedFile>> MappedFile::open(const fs::path& path) {
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    const Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    struct stat status{};
    if (file.number < 0 || ::fstat(file.number, &status) != 0)
        return unreadable(path, lastError());
    if (!S_ISREG(status.st_mode))
        return unreadable(path, S_ISDIR(status.st_mode) ? "it is a folder" : "it is not an ordinary file");

    void* data =
        status.st_size == 0 ? nullptr : ::mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.number, 0);
    if (data == MAP_FAILED)
        return unreadable(path, lastError());
    auto mapped = std::make_shared<MappedFile>(static_cast<const char*>(data), status.st_size);
    mapped->m_device = status.st_dev;
    mapped->m_inode = status.st_ino;
    return mapped;
}

MappedFile::~MappedFile() {
    if (!m_bytes.empty())
        ::munmap(const_cast<char*>(m_bytes.data()), m_bytes.size());
}

bool MappedFile::isAt(const fs::path& path) const {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 && status.st_dev == m_device && status.st_ino == m_inode;
}

AtomicFile::AtomicFile(const fs::path& target) : m_target(target) {
    std::error_code ignored;
    if (fs::is_symlink(target, ignored) && fs::exists(target, ignored))
        m_target = fs::canonical(target, ignored);
    struct stat former{};
    const bool exists = ::stat(m_target.c_str(), &former) == 0;
    if (exists && !S_ISREG(former.st_mode))
        throw Error({.message = "It cannot be written: it is not an ordinary file.", .subject = target.string()});

    static std::atomic<int> serial = 0;
    m_temporary = m_target.parent_path() / text(".tensorloom-{}-{}.part", ::getpid(), serial++);
    m_descriptor = ::open(m_temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (m_descriptor < 0)
        failWriting();
    if (exists)
        ::fchmod(m_descriptor, former.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
    if (m_descriptor >= 0) {
        ::close(m_descriptor);
        ::unlink(m_temporary.c_str());
    }
}

void AtomicFile::write(std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t written = ::write(m_descriptor, bytes.data(), bytes.size());
        if (written < 0 && errno != EINTR)
            failWriting();
        bytes.remove_prefix(std::max<ssize_t>(written, 0));
    }
}

void AtomicFile::commit() {
    if (::fsync(m_descriptor) != 0 || ::rename(m_temporary.c_str(), m_target.c_str()) != 0)
        failWriting();
    ::close(m_descriptor);
    m_descriptor = -1;
}

void AtomicFile::failWriting() const {
    throw Error({.message = text("It cannot be written: {}.", lastError()), .subject = m_target.string()});
}

Result<void> writeFile(const fs::path& path, std::string_view bytes) {
    return attempt([&] {
        AtomicFile file(path);
        file.write(bytes);
        file.commit();
    });
}

int64_t machineMemoryBytes() {
    static const int64_t kBytes = [] {
        const int64_t physical = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
        int64_t limit = 0;
        std::ifstream("/sys/fs/cgroup/memory.max") >> limit;
        return limit > 0 ? std::min(limit, physical) : physical;
    }();
    return kBytes;
}

} // namespace tensorloom
