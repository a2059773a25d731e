#include "engine/base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>
#include <thread>
#include <utility>

namespace tensorloom {
namespace {

constexpr size_t kKeptBytes = 16 << 10;
constexpr std::chrono::milliseconds kPause{20};

std::string errorText(int number) {
    return lowerCase(std::generic_category().message(number));
}

// In a process group of its own, with both output streams going to `sink`.
Result<pid_t> spawn(std::vector<std::string> command, int sink, bool readsItToo = false) {
    std::vector<char*> arguments;
    for (std::string& argument : command)
        arguments.push_back(argument.data());
    arguments.push_back(nullptr);
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    if (readsItToo)
        posix_spawn_file_actions_adddup2(&streams, sink, STDIN_FILENO);
    else
        posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&streams, sink, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&streams, sink, STDERR_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t child = 0;
    const int error = posix_spawnp(&child, arguments.front(), &streams, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&streams);
    if (error != 0)
        return failure("{} cannot be started: {}.", command.front(), errorText(error));
    return child;
}

// Waits a moment for more output. False where none came.
bool readSome(int source, std::string& output) {
    pollfd wanted{source, POLLIN, 0};
    if (poll(&wanted, 1, static_cast<int>(kPause.count())) <= 0)
        return false;
    std::array<char, 4096> buffer{};
    const ssize_t count = read(source, buffer.data(), buffer.size());
    if (count <= 0) {
        std::this_thread::sleep_for(kPause / 10);
        return false;
    }
    output.append(buffer.data(), count);
    output.erase(0, output.size() - std::min(output.size(), kKeptBytes));
    return true;
}

} // namespace

Result<ProcessOutcome> runProcess(const std::vector<std::string>& command, const std::stop_token& stop,
                                  std::optional<std::chrono::seconds> limit) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0)
        return failure("{} cannot be started: {}.", command.front(), errorText(errno));
    const Result<pid_t> child = spawn(command, ends[1]);
    close(ends[1]);
    const auto start = std::chrono::steady_clock::now();
    ProcessOutcome outcome;
    bool isKilled = false;
    for (int status = 0; child && !isKilled;) {
        if (!readSome(ends[0], outcome.output) && waitpid(*child, &status, WNOHANG) != 0) {
            readSome(ends[0], outcome.output);
            outcome.hasSucceeded = WIFEXITED(status) && WEXITSTATUS(status) == 0;
            break;
        }
        isKilled = stop.stop_requested() || (limit && std::chrono::steady_clock::now() - start > *limit);
    }
    close(ends[0]);
    if (!child)
        return std::unexpected(child.error());
    if (!isKilled)
        return outcome;
    kill(-*child, SIGKILL);
    waitpid(*child, nullptr, 0);
    return failure("{} was stopped.", command.front());
}

Result<ChildProcess> ChildProcess::start(const std::vector<std::string>& command) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
        return failure("{} cannot be started: {}.", command.front(), errorText(errno));
    const Result<pid_t> child = spawn(command, ends[1], true);
    close(ends[1]);
    if (child)
        return ChildProcess(*child, ends[0]);
    close(ends[0]);
    return std::unexpected(child.error());
}

ChildProcess::ChildProcess(ChildProcess&& other) noexcept
    : m_id(std::exchange(other.m_id, 0)), m_socket(other.m_socket), m_unread(std::move(other.m_unread)) {}

ChildProcess::~ChildProcess() {
    if (m_id == 0)
        return;
    close(m_socket);
    kill(-m_id, SIGKILL);
    waitpid(m_id, nullptr, 0);
}

void ChildProcess::writeLine(const std::string& line) const {
    const std::string whole = line + '\n';
    for (ssize_t sent = 0, count = 0; sent < std::ssize(whole) && count >= 0; sent += count)
        count = send(m_socket, whole.data() + sent, whole.size() - sent, MSG_NOSIGNAL);
}

std::optional<std::string> ChildProcess::readLine(const std::stop_token& stop) {
    while (!m_unread.contains('\n')) {
        pollfd wanted{m_socket, POLLIN, 0};
        if (stop.stop_requested())
            return {};
        if (poll(&wanted, 1, static_cast<int>(kPause.count())) <= 0)
            continue;
        std::array<char, kKeptBytes> buffer{};
        const ssize_t count = read(m_socket, buffer.data(), buffer.size());
        if (count <= 0)
            return {};
        m_unread.append(buffer.data(), count);
    }
    std::string line = m_unread.substr(0, m_unread.find('\n'));
    m_unread.erase(0, line.size() + 1);
    return line;
}

std::string pythonProgram() {
    const char* chosen = std::getenv("TENSORLOOM_PYTHON"); // NOLINT(concurrency-mt-unsafe): nothing here sets it
    return chosen && *chosen ? chosen : "python3";
}

TemporaryFolder::TemporaryFolder() {
    std::error_code ignored;
    std::string name = std::filesystem::temp_directory_path(ignored) / "tensorloom-XXXXXX";
    if (!mkdtemp(name.data()))
        fail("The temporary folder {} cannot be made: {}.", name, errorText(errno));
    m_path = name;
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(m_path, ignored);
}

} // namespace tensorloom
