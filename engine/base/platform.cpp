#include "engine/base/platform.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <set>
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

FileStamp stampOf(const struct stat& status) {
    return {status.st_ino, status.st_size, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

char* pageOf(const char* address) {
    static const uintptr_t kPage = ::sysconf(_SC_PAGESIZE);
    return const_cast<char*>(address) - reinterpret_cast<uintptr_t>(address) % kPage;
}

std::string pathToDescriptor(int descriptor) {
    return text("/proc/self/fd/{}", descriptor);
}

constexpr const char* kAccessList = "system.posix_acl_access";

// `read` is getxattr() or listxattr(), less the buffer.
template <class Read>
std::optional<std::string> attributeBytes(const Read& read) {
    std::string bytes(std::max<ssize_t>(read(nullptr, 0), 0), '\0');
    const ssize_t size = read(bytes.data(), bytes.size());
    return size < 0 ? std::nullopt : std::optional(bytes.substr(0, size));
}

bool copyAttribute(const fs::path& from, const char* name, int descriptor) {
    const auto value =
        attributeBytes([&](char* buffer, size_t size) { return ::getxattr(from.c_str(), name, buffer, size); });
    return value && ::fsetxattr(descriptor, name, value->data(), value->size(), 0) == 0;
}

void copyAttributes(const fs::path& from, int descriptor) {
    const std::string names =
        attributeBytes([&](char* buffer, size_t size) { return ::listxattr(from.c_str(), buffer, size); }).value_or("");
    for (const auto name : names | std::views::split('\0'))
        if (!name.empty() && std::string_view(name) != kAccessList)
            copyAttribute(from, name.data(), descriptor);
}

// As far as this user may. What the old group could do never passes to another group.
void copyAccess(const fs::path& from, const struct stat& status, int descriptor) {
    const bool keepsGroup = ::fchown(descriptor, status.st_uid, status.st_gid) == 0 ||
                            ::fchown(descriptor, static_cast<uid_t>(-1), status.st_gid) == 0;
    if (!keepsGroup || !copyAttribute(from, kAccessList, descriptor))
        ::fremovexattr(descriptor, kAccessList); // which the folder may have handed down
    const mode_t mode = status.st_mode & 0777;
    ::fchmod(descriptor, keepsGroup ? mode : (mode & 0707) | (mode & mode << 3 & 0070));
}

} // namespace

// Reading past the end of a mapped file raises SIGBUS, on the thread that reads. No thread reads while it holds the
// lock, so the handler can take it.
struct Mappings {
    static Mappings& all() {
        static auto* const kAll = new Mappings; // outlives the static objects that hold files
        return *kAll;
    }

    Mappings() {
        struct sigaction action{};
        action.sa_sigaction = onFault;
        action.sa_flags = SA_SIGINFO;
        ::sigaction(SIGBUS, &action, &former);
    }

    static void onFault(int /*signal*/, siginfo_t* fault, void* /*context*/) {
        const std::scoped_lock lock(all().mutex);
        const auto* address = static_cast<const char*>(fault->si_addr);
        for (const MappedFile* file : all().files) {
            if (const char* end = std::to_address(file->m_bytes.end());
                address >= file->m_bytes.data() && address < end) {
                file->m_wasCut = true;
                if (::mmap(pageOf(address), end - pageOf(address), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
                           -1, 0) != MAP_FAILED)
                    return;
            }
        }
        ::sigaction(SIGBUS, &all().former, nullptr); // not ours, so it is raised again for whoever came before
    }

    std::mutex mutex;
    std::set<const MappedFile*> files;
    struct sigaction former{};
};

FileStamp FileStamp::of(const fs::path& path) {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 ? stampOf(status) : FileStamp{};
}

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
    auto mapped = std::make_shared<MappedFile>();
    std::error_code ignored;
    mapped->m_bytes = {static_cast<const char*>(data), static_cast<size_t>(status.st_size)};
    mapped->m_path = fs::absolute(path, ignored);
    mapped->m_stamp = stampOf(status);
    const std::scoped_lock lock(Mappings::all().mutex);
    Mappings::all().files.insert(mapped.get());
    return mapped;
}

MappedFile::~MappedFile() {
    const std::scoped_lock lock(Mappings::all().mutex);
    Mappings::all().files.erase(this);
    if (!m_bytes.empty())
        ::munmap(const_cast<char*>(m_bytes.data()), m_bytes.size());
}

bool MappedFile::hasChanged() const {
    if (const FileStamp now = FileStamp::of(m_path); now.inode == m_stamp.inode && now != m_stamp)
        m_wasWritten = true;
    return m_wasCut || m_wasWritten;
}

void MappedFile::release(std::string_view part) const {
    char* first = pageOf(std::to_address(part.begin()));
    ::madvise(first, std::to_address(part.end()) - first, MADV_DONTNEED);
}

fs::path behindLinks(fs::path path) {
    constexpr int kMostLinks = 40;
    std::error_code ignored;
    for (int step = 0; step < kMostLinks && fs::is_symlink(path, ignored); ++step)
        path = path.parent_path() / fs::read_symlink(path, ignored);
    return path;
}

AtomicFile::AtomicFile(const fs::path& target, const fs::path& belongsTo) : m_target(behindLinks(target)) {
    std::error_code ignored;
    struct stat former{};
    const bool exists = ::stat(m_target.c_str(), &former) == 0;
    if (exists && !S_ISREG(former.st_mode))
        throw Error({.message = "It cannot be written: it is not an ordinary file.", .subject = target.string()});

    if (exists && ((former.st_mode & 0222) == 0 || ::access(m_target.c_str(), W_OK) != 0))
        throw Error({.message = "It cannot be written: it is read-only.", .subject = target.string()});

    const fs::path& pattern = exists ? m_target : belongsTo;
    const bool hasPattern = exists || ::stat(belongsTo.c_str(), &former) == 0;
    const mode_t firstMode = hasPattern ? 0600 : 0666;
    static std::atomic<int> serial = 0;
    const fs::path folder = fs::absolute(m_target, ignored).parent_path();
    m_temporary = folder / text(".tensorloom-{}-{}.part", ::getpid(), serial++);
    // A file without a name leaves nothing behind when the process is killed. Not every file system has them.
    if (fs::exists("/proc/self/fd", ignored))
        m_descriptor = ::open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, firstMode);
    m_hasName = m_descriptor < 0;
    if (m_hasName)
        m_descriptor = ::open(m_temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, firstMode);
    if (m_descriptor < 0)
        failWriting();
    if (exists)
        copyAttributes(m_target, m_descriptor);
    if (hasPattern)
        copyAccess(pattern, former, m_descriptor);
}

AtomicFile::~AtomicFile() {
    if (m_descriptor >= 0) {
        ::close(m_descriptor);
        if (m_hasName)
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
    if (::fsync(m_descriptor) != 0)
        failWriting();
    if (!m_hasName && ::linkat(AT_FDCWD, pathToDescriptor(m_descriptor).c_str(), AT_FDCWD, m_temporary.c_str(),
                               AT_SYMLINK_FOLLOW) != 0)
        failWriting();
    m_hasName = true;
    if (::rename(m_temporary.c_str(), m_target.c_str()) != 0)
        failWriting();
    ::close(m_descriptor);
    m_descriptor = -1;
    // The new name has to survive a power cut before anything refers to it.
    const Descriptor folder{::open(m_temporary.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    ::fsync(folder.number);
}

void AtomicFile::failWriting() const {
    throw Error({.message = text("It cannot be written: {}.", lastError()), .subject = m_target.string()});
}

Result<void> checkWritable(const fs::path& path) {
    return attempt([&] { const AtomicFile trial(path); });
}

Result<void> writeFile(const fs::path& path, std::string_view bytes) {
    return attempt([&] {
        AtomicFile file(path);
        file.write(bytes);
        file.commit();
    });
}

PlainNumbers::PlainNumbers() {
    static auto* const kPlain = ::newlocale(LC_ALL_MASK, "C", nullptr);
    m_former = ::uselocale(kPlain);
}

PlainNumbers::~PlainNumbers() {
    ::uselocale(static_cast<locale_t>(m_former));
}

void preferLargePages(const void* memory, int64_t bytes) {
    const auto intoPage = static_cast<int64_t>(reinterpret_cast<uintptr_t>(memory) % ::sysconf(_SC_PAGESIZE));
    ::madvise(const_cast<char*>(static_cast<const char*>(memory)) - intoPage, bytes + intoPage, MADV_HUGEPAGE);
}

void lowerThreadPriority() {
    constexpr int kNiceness = 10;
    setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, gettid()) + kNiceness);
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
