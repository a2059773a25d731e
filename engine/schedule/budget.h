#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <stop_token>

namespace tensorloom::scheduling {

// Ends a search. Work is counted in elementary steps rather than timed, so that a search which no clock or user cuts
// short always ends at the same point.
class Budget {
public:
    using Clock = std::chrono::steady_clock;
    static constexpr int64_t kEndless = INT64_MAX / 2;
    static constexpr int64_t kWorkPerEffort = 200'000'000;

    explicit Budget(int64_t work, Clock::time_point deadline = Clock::time_point::max(), std::stop_token stop = {})
        : m_work(work), m_deadline(deadline), m_stop(std::move(stop)) {}
    Budget(const Budget&) = delete;
    Budget& operator=(const Budget&) = delete;
    ~Budget() {
        if (m_whole)
            m_whole->spend(m_spent);
    }

    // A budget of at most `work`. What it spends is charged to this one when it goes.
    Budget slice(int64_t work) { return {*this, std::min(work, workLeft()), m_deadline}; }
    // A slice with that share of the work and of the time that are left.
    Budget share(double fraction) {
        const Clock::time_point now = Clock::now();
        const bool isTimed = m_deadline != Clock::time_point::max();
        return {*this, static_cast<int64_t>(static_cast<double>(workLeft()) * fraction),
                isTimed ? now + std::chrono::duration_cast<Clock::duration>((m_deadline - now) * fraction)
                        : m_deadline};
    }

    void spend(int64_t work) { m_spent += work; }
    int64_t spent() const { return m_spent; }
    int64_t workLeft() const { return m_work - m_spent; }

    bool isSpent() {
        constexpr int64_t kWorkBetweenLooks = 100'000;
        if (m_spent >= m_nextLook) {
            m_nextLook = m_spent + kWorkBetweenLooks;
            m_isCutShort = m_stop.stop_requested() || Clock::now() >= m_deadline;
        }
        return m_isCutShort || m_spent >= m_work;
    }

private:
    Budget(Budget& whole, int64_t work, Clock::time_point deadline) : Budget(work, deadline, whole.m_stop) {
        m_whole = &whole;
        whole.m_nextLook = 0;
    }

    int64_t m_work;
    Clock::time_point m_deadline;
    std::stop_token m_stop;
    Budget* m_whole = nullptr;
    int64_t m_spent = 0;
    int64_t m_nextLook = 0;
    bool m_isCutShort = false;
};

// SplitMix64: unlike the standard distributions, it draws the same numbers on every platform.
class Random {
public:
    explicit Random(uint64_t seed) : m_state(seed) {}

    uint64_t next() {
        uint64_t bits = m_state += 0x9e3779b97f4a7c15;
        bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
        return bits ^ (bits >> 31);
    }
    int below(int count) { return static_cast<int>(((next() >> 32) * static_cast<uint64_t>(count)) >> 32); }
    double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }

private:
    uint64_t m_state;
};

} // namespace tensorloom::scheduling
