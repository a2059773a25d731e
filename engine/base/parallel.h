#pragma once

// The engine's one thread pool: OpenMP's, which oneDNN uses too.

#include <cstdint>
#include <functional>

namespace tensorloom {

// Calls `work(begin, end)` on ranges that cover 0 to `count`, in parallel where that pays. `cost` is roughly the
// elements that one item touches. What `work` throws is rethrown here.
void parallelFor(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& work);

// Sets how many threads work started on this thread may use, for its lifetime. 0 is all cores.
class ThreadLimit {
public:
    explicit ThreadLimit(int threads);
    ThreadLimit(const ThreadLimit&) = delete;
    ThreadLimit& operator=(const ThreadLimit&) = delete;
    ~ThreadLimit();

private:
    int m_former;
};

} // namespace tensorloom
