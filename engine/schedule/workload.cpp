#include "engine/schedule/workload.h"

#include <algorithm>

namespace tensorloom::scheduling {

void Workload::link() {
    after = before.inverted(size());
    users = uses.inverted(static_cast<int>(storages.size()));
}

int64_t Workload::touchedBytes(int task) const {
    int64_t bytes = tasks[task].stepBytes;
    for (const int storage : uses[task])
        bytes += storages[storage].bytes;
    return bytes;
}

MemorySimulator::MemorySimulator(const Workload& workload)
    : m_workload(workload), m_usersLeft(workload.storages.size()), m_liveBytes(workload.startBytes) {
    // The end of the run counts as a user of what is kept.
    for (int storage = 0; storage < std::ssize(m_usersLeft); ++storage)
        m_usersLeft[storage] = static_cast<int>(workload.users[storage].size()) + workload.storages[storage].isKept;
}

int MemorySimulator::overwrittenBy(int task) const {
    for (const int storage : m_workload.tasks[task].overwrites)
        if (storage >= 0 && m_usersLeft[storage] == 1)
            return storage;
    return -1;
}

int64_t MemorySimulator::run(int task) {
    const int overwritten = overwrittenBy(task);
    const int64_t saved = overwritten < 0 ? 0 : m_workload.storages[overwritten].bytes;
    const int64_t during = m_liveBytes + m_workload.tasks[task].stepBytes - saved;
    m_liveBytes += m_workload.tasks[task].lastingBytes;
    for (const int storage : m_workload.uses[task])
        if (--m_usersLeft[storage] == 0)
            m_liveBytes -= m_workload.storages[storage].bytes;
    return during;
}

std::vector<int64_t> bytesByStep(const Workload& workload, const Order& order) {
    MemorySimulator memory(workload);
    std::vector<int64_t> bytes;
    bytes.reserve(order.size());
    for (const int task : order)
        bytes.push_back(memory.run(task));
    return bytes;
}

int64_t peakOf(const Workload& workload, const Order& order) {
    return order.empty() ? 0 : std::ranges::max(bytesByStep(workload, order));
}

const Order& lowestOf(const Workload& workload, const std::vector<Order>& orders) {
    std::vector<int64_t> peaks;
    for (const Order& order : orders)
        peaks.push_back(peakOf(workload, order));
    return orders[std::ranges::min_element(peaks) - peaks.begin()];
}

} // namespace tensorloom::scheduling
