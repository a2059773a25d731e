#pragma once

// Other programs, and folders to trade files with them. With platform.h, this is all that needs the operating system.

#include "engine/base/diagnostic.h"

#include <chrono>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <vector>

namespace tensorloom {

struct ProcessOutcome {
    bool hasSucceeded = false;
    std::string output; // the end of what it printed, to either stream
};

// Runs a program from the search path, without a shell, and waits for it. Fails where it cannot start, and kills it
// and its children once `stop` is requested or `limit` has passed.
Result<ProcessOutcome> runProcess(const std::vector<std::string>& command, const std::stop_token& stop = {},
                                  std::optional<std::chrono::seconds> limit = {});

// A program that is talked to in lines. It is killed, with its children, when this ends.
class ChildProcess {
public:
    static Result<ChildProcess> start(const std::vector<std::string>& command);
    ChildProcess(ChildProcess&& other) noexcept;
    ~ChildProcess();

    // One that has ended is found out by reading.
    void writeLine(const std::string& line) const;
    // From either of its streams. Nothing once it has ended, or `stop` is requested.
    std::optional<std::string> readLine(const std::stop_token& stop);

private:
    ChildProcess(int id, int socket) : m_id(id), m_socket(socket) {}

    int m_id;
    int m_socket;
    std::string m_unread;
};

// That TENSORLOOM_PYTHON names, or else python3.
std::string pythonProgram();

// A new folder that only this user can read. It is removed with its contents. Throws Error.
class TemporaryFolder {
public:
    TemporaryFolder();
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder();

    const std::filesystem::path& path() const { return m_path; }

private:
    std::filesystem::path m_path;
};

} // namespace tensorloom
