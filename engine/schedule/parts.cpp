#include "engine/schedule/parts.h"

#include <algorithm>
#include <ranges>

namespace tensorloom::scheduling {
namespace {

// Tasks that touch no memory, and follow only others like them.
std::vector<bool> findIdleTasks(const Workload& workload) {
    std::vector<bool> isIdle(workload.size());
    for (int task = 0; workload.priorities.empty() && task < workload.size(); ++task)
        isIdle[task] = workload.tasks[task].stepBytes == 0 && workload.uses[task].empty() &&
                       std::ranges::all_of(workload.before[task], [&](int earlier) { return isIdle[earlier]; });
    return isIdle;
}

} // namespace

Slicer::Slicer(const Workload& workload, const Order& order)
    : m_workload(workload), m_order(order), m_steps(inversePermutation(order)),
      m_lastUses(workload.storages.size(), -1), m_numbers(workload.storages.size(), -1) {
    MemorySimulator memory(workload);
    for (int step = 0; step < std::ssize(order); ++step) {
        m_liveBefore.push_back(memory.liveBytes());
        memory.run(order[step]);
        for (const int storage : workload.uses[order[step]])
            m_lastUses[storage] = step;
    }
    m_liveBefore.push_back(memory.liveBytes());
    std::vector<IndexPair> made;
    for (int storage = 0; storage < std::ssize(workload.storages); ++storage)
        if (workload.storages[storage].maker >= 0)
            made.emplace_back(workload.storages[storage].maker, storage);
    m_made = {workload.size(), static_cast<int>(workload.storages.size()), made};
}

Workload Slicer::slice(int begin, int end) {
    Workload result;
    result.startBytes = m_liveBefore[begin];
    std::vector<int> numbered;
    const auto numberOf = [&](int storage, int maker) {
        if (m_numbers[storage] < 0) {
            m_numbers[storage] = static_cast<int>(numbered.size());
            numbered.push_back(storage);
            const Storage& whole = m_workload.storages[storage];
            result.storages.push_back({whole.bytes, maker, whole.isKept || m_lastUses[storage] >= end});
        }
        return m_numbers[storage];
    };
    std::vector<IndexPair> waits;
    std::vector<IndexPair> uses;
    for (int step = begin; step < end; ++step) {
        const int task = m_order[step];
        for (const int earlier : m_workload.before[task])
            if (m_steps[earlier] >= begin)
                waits.emplace_back(step - begin, m_steps[earlier] - begin);
        for (const int storage : m_workload.uses[task])
            uses.emplace_back(step - begin, numberOf(storage, -1));
        for (const int storage : m_made[task])
            numberOf(storage, step - begin);
        for (int& storage : result.tasks.emplace_back(m_workload.tasks[task]).overwrites)
            storage = storage < 0 ? -1 : m_numbers[storage];
        if (!m_workload.priorities.empty())
            result.priorities.push_back(m_workload.priorities[task]);
    }
    for (const int storage : numbered)
        m_numbers[storage] = -1;
    if (std::ranges::adjacent_find(result.priorities, std::not_equal_to()) == result.priorities.end())
        result.priorities.clear();
    result.before = {result.size(), result.size(), waits};
    result.uses = {result.size(), static_cast<int>(numbered.size()), uses};
    result.link();
    return result;
}

Core coreOf(const Workload& workload, const Order& order) {
    const std::vector<bool> isIdle = findIdleTasks(workload);
    std::vector<bool> isHeld(workload.size());
    for (int task = 0; workload.priorities.empty() && task < workload.size(); ++task)
        isHeld[task] = !isIdle[task] && workload.after[task].size() == 1 && workload.uses[task].empty() &&
                       workload.tasks[task].stepBytes == workload.tasks[task].lastingBytes &&
                       std::ranges::all_of(workload.before[task], [&](int earlier) { return isIdle[earlier]; });

    Order arranged;
    std::ranges::copy_if(order, std::back_inserter(arranged), [&](int task) { return isIdle[task]; });
    const int idleCount = static_cast<int>(arranged.size());
    std::vector<IndexPair> holds; // numbered as in the core
    std::vector<int> numbers(workload.size());
    const auto append = [&](int task) {
        numbers[task] = static_cast<int>(arranged.size()) - idleCount;
        arranged.push_back(task);
    };
    for (const int task : order) {
        if (isIdle[task] || isHeld[task])
            continue;
        int previous = -1;
        for (const int held : workload.before[task]) {
            if (!isHeld[held])
                continue;
            append(held);
            if (previous >= 0)
                holds.emplace_back(numbers[held], numbers[previous]);
            else
                for (const int other : workload.before[task])
                    if (!isIdle[other] && !isHeld[other])
                        holds.emplace_back(numbers[held], numbers[other]);
            previous = held;
        }
        append(task);
    }

    Core core{Slicer(workload, arranged).slice(idleCount, workload.size()),
              {arranged.begin() + idleCount, arranged.end()}};
    if (!holds.empty()) {
        std::ranges::copy(core.workload.before.pairs(), std::back_inserter(holds));
        core.workload.before = {core.workload.size(), core.workload.size(), holds};
        core.workload.link();
    }
    return core;
}

Order orderOfWhole(const Workload& workload, const Core& core, const Order& coreOrder) {
    std::vector<int> roots;
    for (const int task : coreOrder)
        roots.push_back(core.tasks[task]);
    roots.append_range(std::views::iota(0, workload.size()));
    return postOrder(workload.size(), roots, [&](int task) { return workload.before[task]; });
}

// A task starts a part when all before it lead to it and all after it follow from it. That is so when no earlier task
// has all its successors beyond it, and no later task has all its predecessors short of it.
std::vector<int> partStarts(const Workload& workload) {
    const int count = workload.size();
    std::vector<int> reachBack(count + 1, count);
    for (int task = count - 1; task >= 0; --task)
        reachBack[task] =
            std::min(reachBack[task + 1], workload.before[task].empty() ? -1 : std::ranges::max(workload.before[task]));
    std::vector<int> starts;
    for (int task = 0, reach = 0; task < count; ++task) {
        if (task == 0 || (reach <= task && reachBack[task + 1] >= task))
            starts.push_back(task);
        reach = std::max(reach, workload.after[task].empty() ? count : workload.after[task].front());
    }
    starts.push_back(count);
    return starts;
}

} // namespace tensorloom::scheduling
