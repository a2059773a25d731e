#pragma once

// Ways to make a workload smaller that lose none of its best orders.

#include "engine/schedule/workload.h"

namespace tensorloom::scheduling {

// Cuts runs of steps out of an order, as workloads of their own with all else held fixed.
class Slicer {
public:
    Slicer(const Workload& workload, const Order& order);

    // Task k of the result is the one at step `begin + k`. Linear in the size of the result.
    Workload slice(int begin, int end);

private:
    const Workload& m_workload;
    const Order& m_order;
    std::vector<int> m_steps;
    std::vector<int64_t> m_liveBefore; // by step
    std::vector<int> m_lastUses;       // by storage
    AdjacencyLists m_made;             // the storages of each task
    std::vector<int> m_numbers;        // of storages, in the slice being made
};

// Constants, and other tasks that depend on nothing, can run almost anywhere, which ties distant parts of a graph
// together. Those that take no memory are left out of the core. One that makes something for a single later task is
// best run just before it, and is held there.
struct Core {
    Workload workload;      // numbered in an order no worse than the one that it was made from
    std::vector<int> tasks; // of the whole workload
};

Core coreOf(const Workload& workload, const Order& order);
// An order of the whole workload with the same peak. What was left out runs just before it is needed.
Order orderOfWhole(const Workload& workload, const Core& core, const Order& coreOrder);

// The tasks at which parts start, then the number of tasks. Every order runs the parts one after the other, so each
// can be ordered alone.
std::vector<int> partStarts(const Workload& workload);

} // namespace tensorloom::scheduling
