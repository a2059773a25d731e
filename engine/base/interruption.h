#pragma once

#include <stop_token>
#include <thread>

namespace tensorloom {

// While it lives, Ctrl+C, a request to terminate and a closed terminal ask for a stop and leave the process running; a
// second Ctrl+C ends it. A closed pipe only fails the write. A program may have one at a time.
class Interruption {
public:
    Interruption();
    Interruption(const Interruption&) = delete;
    Interruption& operator=(const Interruption&) = delete;
    ~Interruption();

    std::stop_token token() const { return m_stop.get_token(); }
    // Ends the process as the signal would have, so that a calling shell stops too. Returns where none has come.
    void resume() const;

private:
    std::stop_source m_stop;
    std::jthread m_watcher;
};

} // namespace tensorloom
