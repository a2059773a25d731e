#pragma once

// The scheduling problem as bare numbers, which is all that the searches see.

#include "engine/base/digraph.h"

#include <array>
#include <cstdint>

namespace tensorloom::scheduling {

using Order = std::vector<int>; // of tasks

struct Task {
    int64_t stepBytes = 0;    // what it adds while it runs: its results, and what it needs inside
    int64_t lastingBytes = 0; // the results that outlive its step
    // Its first result takes the place of one of these storages, if it is that storage's last user.
    std::array<int, 2> overwrites{-1, -1};
};

// The bytes of one result. Its views are the same storage, and their readers are its users too.
struct Storage {
    int64_t bytes = 0;
    int maker = -1;      // none where it is there from the start
    bool isKept = false; // to the end
};

// Tasks are numbered in a valid order.
struct Workload {
    std::vector<Task> tasks;
    std::vector<Storage> storages;
    AdjacencyLists before;          // by task
    AdjacencyLists uses;            // the storages of each task
    std::vector<double> priorities; // see Precedence
    int64_t startBytes = 0;         // live before the first step

    // Derived by link().
    AdjacencyLists after;
    AdjacencyLists users; // the tasks of each storage

    void link();
    int size() const { return static_cast<int>(tasks.size()); }
    double priority(int task) const { return priorities.empty() ? 0 : priorities[task]; }
    int64_t touchedBytes(int task) const; // what it uses and what it adds
};

// Memory as tasks run one by one. What is live between steps depends only on which tasks have run.
class MemorySimulator {
public:
    explicit MemorySimulator(const Workload& workload);

    int64_t liveBytes() const { return m_liveBytes; }
    int usersLeft(int storage) const { return m_usersLeft[storage]; }
    // The storage that `task` would overwrite if it ran now, or -1.
    int overwrittenBy(int task) const;
    // Returns the bytes that are live during the step.
    int64_t run(int task);

private:
    const Workload& m_workload;
    std::vector<int> m_usersLeft;
    int64_t m_liveBytes;
};

std::vector<int64_t> bytesByStep(const Workload& workload, const Order& order);
int64_t peakOf(const Workload& workload, const Order& order);
// The first of those with the lowest peak.
const Order& lowestOf(const Workload& workload, const std::vector<Order>& orders);

} // namespace tensorloom::scheduling
