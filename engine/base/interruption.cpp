#include "engine/base/interruption.h"

#include <semaphore.h>

#include <array>
#include <atomic>
#include <csignal>

namespace tensorloom {
namespace {

constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP, SIGPIPE};

// Posting a semaphore is one of the few things that a handler may do.
sem_t arrival;
std::atomic<int> received;
std::array<struct sigaction, kSignals.size()> formerActions;

void onSignal(int number) {
    received = number;
    ::sem_post(&arrival);
}

} // namespace

Interruption::Interruption() {
    received = 0;
    ::sem_init(&arrival, 0, 0);
    for (size_t index = 0; index < kSignals.size(); ++index) {
        const int number = kSignals[index];
        ::sigaction(number, nullptr, &formerActions[index]);
        const bool isUnderNohup = number == SIGHUP && formerActions[index].sa_handler == SIG_IGN;
        struct sigaction action{};
        action.sa_handler = number == SIGPIPE || isUnderNohup ? SIG_IGN : onSignal;
        // Shells and `timeout` send a hang-up or a termination twice, so only Ctrl+C counts its repeats.
        action.sa_flags = SA_RESTART | (number == SIGINT ? SA_RESETHAND : 0);
        ::sigaction(number, &action, nullptr);
    }
    m_watcher = std::jthread([this] {
        while (::sem_wait(&arrival) != 0) {
        }
        m_stop.request_stop();
    });
}

Interruption::~Interruption() {
    for (size_t index = 0; index < kSignals.size(); ++index)
        ::sigaction(kSignals[index], &formerActions[index], nullptr);
    ::sem_post(&arrival);
    m_watcher.join();
    ::sem_destroy(&arrival);
}

void Interruption::resume() const {
    if (m_stop.stop_requested()) {
        std::signal(received, SIG_DFL);
        std::raise(received);
    }
}

} // namespace tensorloom
