#include "engine/schedule/quick_order.h"

#include <algorithm>
#include <queue>

namespace tensorloom::scheduling {
namespace {

enum class Releasing { ByRank, AtOnce }; // when to run a task that frees as much as it leaves behind

class ListScheduler {
public:
    ListScheduler(const Workload& workload, std::span<const int> ranks, Releasing releasing)
        : m_workload(workload), m_ranks(ranks), m_isEager(releasing == Releasing::AtOnce), m_memory(workload),
          m_waiting(workload.size()), m_growth(workload.size()), m_hasRun(workload.size()) {
        for (int task = 0; task < workload.size(); ++task) {
            m_waiting[task] = static_cast<int>(workload.before[task].size());
            m_growth[task] = workload.tasks[task].lastingBytes;
        }
        for (int storage = 0; m_isEager && storage < std::ssize(workload.storages); ++storage)
            creditLastUser(storage);
    }

    Order run() {
        Order order;
        order.reserve(m_workload.size());
        for (int task = 0; task < m_workload.size(); ++task)
            offer(task);
        while (!m_ready.empty()) {
            const int task = -m_ready.top().negatedTask;
            m_ready.pop();
            if (m_hasRun[task])
                continue;
            m_hasRun[task] = true;
            order.push_back(task);
            if (m_isEager) {
                m_memory.run(task);
                for (const int storage : m_workload.uses[task])
                    if (const int user = creditLastUser(storage); user >= 0)
                        offer(user);
            }
            for (const int next : m_workload.after[task]) {
                --m_waiting[next];
                offer(next);
            }
        }
        return order;
    }

private:
    struct Entry {
        double priority;
        bool releases;
        int negatedRank;
        int negatedTask;
        auto operator<=>(const Entry&) const = default;
    };

    // A task that uses nothing gains nothing by running early.
    void offer(int task) {
        if (m_waiting[task] == 0)
            m_ready.push({m_workload.priority(task), m_isEager && m_growth[task] <= 0 && !m_workload.uses[task].empty(),
                          -m_ranks[task], -task});
    }

    // Returns the user that will free the storage, once that is settled.
    int creditLastUser(int storage) {
        if (m_workload.storages[storage].isKept || m_memory.usersLeft(storage) != 1)
            return -1;
        const int user = *std::ranges::find_if(m_workload.users[storage], [&](int task) { return !m_hasRun[task]; });
        m_growth[user] -= m_workload.storages[storage].bytes;
        return user;
    }

    const Workload& m_workload;
    std::span<const int> m_ranks;
    bool m_isEager;
    MemorySimulator m_memory;
    std::vector<int> m_waiting;
    std::vector<int64_t> m_growth; // of live bytes, if the task ran now
    std::vector<bool> m_hasRun;
    std::priority_queue<Entry> m_ready;
};

// Each task's place in a walk from the last tasks, which finishes one operand before it starts on the next. Nothing
// is then made before it is needed. Operands with a greater `weight` go first.
std::vector<int> depthFirstRanks(const Workload& workload, const std::vector<int64_t>& weights) {
    std::vector<int> lastTasks = identityPermutation(workload.size());
    std::erase_if(lastTasks, [&](int task) { return !workload.after[task].empty(); });
    std::vector<int> operands;
    return inversePermutation(postOrder(workload.size(), lastTasks, [&](int task) {
        operands.assign_range(workload.before[task]);
        std::ranges::sort(operands, {}, [&](int earlier) { return std::pair(-weights[earlier], earlier); });
        return std::span(operands);
    }));
}

std::vector<int64_t> depths(const Workload& workload) {
    std::vector<int64_t> result(workload.size());
    for (int task = 0; task < workload.size(); ++task)
        for (const int earlier : workload.before[task])
            result[task] = std::max(result[task], result[earlier] + 1);
    return result;
}

// How far memory rises above a task's results while all that leads to it runs. In a tree, running the operands in
// falling order of this is the best depth-first order. Shared operands make it an estimate.
std::vector<int64_t> surges(const Workload& workload) {
    std::vector<int64_t> result(workload.size());
    for (int task = 0; task < workload.size(); ++task) {
        int64_t peak = workload.touchedBytes(task);
        for (const int earlier : workload.before[task])
            if (workload.after[earlier].size() == 1)
                peak = std::max(peak, result[earlier] + workload.tasks[earlier].lastingBytes);
        result[task] = peak - workload.tasks[task].lastingBytes;
    }
    return result;
}

} // namespace

Order listOrder(const Workload& workload, std::span<const int> ranks) {
    return ListScheduler(workload, ranks, Releasing::ByRank).run();
}

Order withPriorities(const Workload& workload, const Order& order) {
    return workload.priorities.empty() ? order : listOrder(workload, inversePermutation(order));
}

std::vector<Order> quickOrders(const Workload& workload) {
    const Order numbers = identityPermutation(workload.size());
    std::vector<Order> orders{withPriorities(workload, numbers)};
    for (const std::vector<int>& ranks :
         {numbers, depthFirstRanks(workload, depths(workload)), depthFirstRanks(workload, surges(workload))})
        orders.push_back(ListScheduler(workload, ranks, Releasing::AtOnce).run());
    return orders;
}

} // namespace tensorloom::scheduling
