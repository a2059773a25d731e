#pragma once

#include "engine/base/parallel.h"

#include <algorithm>
#include <array>
#include <atomic>

namespace tensorloom {

inline constexpr int64_t kMostWorkers = 128;

// How many threads a parallelFor() would get here and now, up to kMostWorkers.
int64_t workerCount();

// Gives each of `workers` a share of tasks, and calls `work(worker, share, task)` with the tasks counting up until it
// returns false. Cores seldom run equally fast, so a worker that is done helps its neighbours. `cost` is that of a
// share.
template <class Work>
void forTasksOfShares(int64_t workers, int64_t cost, const Work& work) {
    constexpr int64_t kHelped = 3;
    struct alignas(64) Counter {
        int64_t next;
    };
    std::array<Counter, kMostWorkers> counters;
    for (int64_t share = 0; share < workers; ++share)
        counters[share].next = 0;
    const auto runShares = [&](int64_t begin, int64_t end) {
        for (int64_t turn = begin; begin < end && turn < std::min(end + kHelped, begin + workers); ++turn) {
            const std::atomic_ref next(counters[turn % workers].next);
            while (work(begin, turn % workers, next.fetch_add(1, std::memory_order_relaxed))) {
            }
        }
    };
    parallelFor(workers, cost, std::cref(runShares));
}

// The same for `count` items of `cost` each: calls `work(worker, item)`. The worker's number can pick scratch memory.
template <class Work>
void forItemsOfWorkers(int64_t workers, int64_t count, int64_t cost, const Work& work) {
    forTasksOfShares(workers, count * cost / workers, [&](int64_t worker, int64_t share, int64_t task) {
        const int64_t item = count * share / workers + task;
        if (item >= count * (share + 1) / workers)
            return false;
        work(worker, item);
        return true;
    });
}

} // namespace tensorloom
