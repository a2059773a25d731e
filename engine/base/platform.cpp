#include "engine/base/platform.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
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

AtomicFile::AtomicFile(const fs::path& target) : m_target(target) {
    std::error_code ignored;
    if (fs::is_symlink(target, ignored) && fs::exists(target, ignored))
        m_target = fs::canonical(target, ignored);
    struct stat former{};
    const bool exists = ::stat(m_target.c_str(), &former) == 0;
    if (exists && !S_ISREG(former.st_mode))
        throw Error({.message = "It cannot be written: it is not an ordinary file.", .subject = target.string()});

    if (exists && ((former.st_mode & 0222) == 0 || ::access(m_target.c_str(), W_OK) != 0))
        throw Error({.message = "It cannot be written: it is read-only.", .subject = target.string()});

    static std::atomic<int> serial = 0;
    const fs::path folder = fs::absolute(m_target, ignored).parent_path();
    m_temporary = folder / text(".tensorloom-{}-{}.part", ::getpid(), serial++);
    // A file without a name leaves nothing behind when the process is killed. Not every file system has them.
    if (fs::exists("/proc/self/fd", ignored))
        m_descriptor = ::open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    m_hasName = m_descriptor < 0;
    if (m_hasName)
        m_descriptor = ::open(m_temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (m_descriptor < 0)
        failWriting();
    if (exists)
        ::fchmod(m_descriptor, former.st_mode & 0777);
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

Result<void> writeFile(const fs::path& path, std::string_view bytes) {
    return attempt([&] {
        AtomicFile file(path);
        file.write(bytes);
        file.commit();
    });
}

void preferLargePages(const void* memory, int64_t bytes) {
    const auto intoPage = static_cast<int64_t>(reinterpret_cast<uintptr_t>(memory) % ::sysconf(_SC_PAGESIZE));
    ::madvise(const_cast<char*>(static_cast<const char*>(memory)) - intoPage, bytes + intoPage, MADV_HUGEPAGE);
}

void restartWithShortSpins(char** arguments) {
    const bool isRunByLoader = ::getauxval(AT_BASE) == 0; // which /proc then names in the program's place
    if (std::getenv("GOMP_SPINCOUNT") || std::getenv("OMP_WAIT_POLICY") || isRunByLoader)
        return;
    std::error_code error;
    const fs::path program = fs::read_symlink("/proc/self/exe", error);
    if (!error && ::setenv("GOMP_SPINCOUNT", "3000", 0) == 0)
        ::execv(program.c_str(), arguments);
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
