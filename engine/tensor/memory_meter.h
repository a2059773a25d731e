#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace tensorloom {

// Counts the bytes of arrays from when they are made until their last copy goes.
class MemoryMeter : public std::enable_shared_from_this<MemoryMeter> {
public:
    // While it lasts, the arrays that this thread allocates are charged to `meter`, or with null to none.
    class Scope {
    public:
        explicit Scope(MemoryMeter* meter);
        Scope(const Scope&) = delete;
        Scope& operator=(const Scope&) = delete;
        ~Scope();

    private:
        MemoryMeter* m_former;
    };

    static MemoryMeter* current();

    // Stands in for `owner`, and is counted as `bytes` for as long as it is held.
    std::shared_ptr<const void> charge(std::shared_ptr<const void> owner, int64_t bytes);
    // The most that was held at once since the last call.
    int64_t takePeak();

private:
    std::atomic<int64_t> m_heldBytes = 0; // an array may be released on any thread
    int64_t m_peakBytes = 0;
};

} // namespace tensorloom
