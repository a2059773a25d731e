// A move carries one task some steps earlier or later, and with it whatever it must not pass, so whole branches move
// at once and every move is legal. Only the steps in between change, so only they are recomputed. The energy is the
// area of the curve above the target; the peak alone would be flat under almost every move.

#include "engine/schedule/annealing.h"

#include <algorithm>
#include <cmath>

namespace tensorloom::scheduling {
namespace {

class Annealer {
public:
    Annealer(const Workload& workload, Order start, int64_t target, Random& random)
        : m_workload(workload), m_target(target), m_random(random), m_order(std::move(start)), m_best(m_order),
          m_lastUses(workload.storages.size()), m_taskMarks(workload.size()), m_storageMarks(workload.storages.size()) {
        MemorySimulator memory(workload);
        for (int step = 0; step < workload.size(); ++step) {
            m_during.push_back(memory.run(m_order[step]));
            m_after.push_back(memory.liveBytes());
            for (const int storage : workload.uses[m_order[step]])
                m_lastUses[storage] = workload.storages[storage].isKept ? workload.size() : step;
        }
        noteBest();
    }

    Order run(int64_t work, Budget& budget) {
        constexpr int kMovesPerSurvey = 256;
        constexpr double kCooling = 0.01;
        const double startTemperature = typicalBytes() * std::exp2(3 * m_random.fraction() - 2);
        const int64_t begun = budget.spent();
        while (m_bestPeak > m_target && budget.spent() - begun < work && !budget.isSpent()) {
            const double progress = static_cast<double>(budget.spent() - begun) / static_cast<double>(work);
            const double temperature = startTemperature * std::pow(kCooling, progress);
            m_hotSteps.clear();
            for (int step = 0; step < m_workload.size(); ++step)
                if (m_during[step] > m_target)
                    m_hotSteps.push_back(step);
            budget.spend(m_workload.size());
            for (int move = 0; move < kMovesPerSurvey + m_workload.size() / 16; ++move)
                budget.spend(tryMove(temperature));
        }
        return std::move(m_best);
    }

private:
    // A random one of the storages that are used near the peak, so that both large and small ones get their turn.
    double typicalBytes() {
        constexpr int kNear = 32;
        const int peak = static_cast<int>(std::ranges::max_element(m_during) - m_during.begin());
        const int step = std::clamp(peak + m_random.below(2 * kNear) - kNear, 0, m_workload.size() - 1);
        return static_cast<double>(
            std::max({m_workload.tasks[m_order[step]].stepBytes, (m_bestPeak - m_target) / 8, int64_t{1}}));
    }

    // The slight slope below the target keeps the rest of the order from drifting up to it.
    double energyOf(int64_t bytes) const {
        constexpr double kSlope = 0.02;
        return static_cast<double>(std::max<int64_t>(bytes - m_target, 0)) + kSlope * static_cast<double>(bytes);
    }

    // Returns the work done.
    int tryMove(double temperature) {
        constexpr int kWorkPerStep = 6;
        constexpr int kLongestMove = 10; // as a power of two
        const int count = m_workload.size();
        const int length =
            2 + m_random.below(std::min(count - 1, 2 << m_random.below(m_random.below(kLongestMove) + 1)));
        const int anchor = m_random.below(4) == 0 ? m_random.below(count)
                                                  : m_hotSteps[m_random.below(static_cast<int>(m_hotSteps.size()))];
        const int begin = std::clamp(anchor - m_random.below(length), 0, count - length);
        if (propose(begin, begin + length, m_random.below(2) == 0) &&
            energyChange(begin) <= -temperature * std::log(1 - m_random.fraction()))
            accept(begin);
        return kWorkPerStep * (length + 2);
    }

    // Sends the first task of the steps to their end with its descendants, or the last to their start with its
    // ancestors. False where that changes nothing.
    bool propose(int begin, int end, bool isDelay) {
        const AdjacencyLists& ties = isDelay ? m_workload.before : m_workload.after;
        ++m_mark;
        m_proposal.clear();
        m_carried.clear();
        for (int index = 0; index < end - begin; ++index) {
            const int task = m_order[isDelay ? begin + index : end - 1 - index];
            const bool isCarried =
                index == 0 || std::ranges::any_of(ties[task], [&](int other) { return m_taskMarks[other] == m_mark; });
            if (isCarried)
                m_taskMarks[task] = m_mark;
            (isCarried ? m_carried : m_proposal).push_back(task);
        }
        if (m_proposal.empty())
            return false;
        m_proposal.insert(m_proposal.end(), m_carried.begin(), m_carried.end());
        if (!isDelay)
            std::ranges::reverse(m_proposal);
        return true;
    }

    // Works backwards, so that the first use that it meets of a storage which dies in these steps is its last.
    double energyChange(int begin) {
        const int length = static_cast<int>(m_proposal.size());
        m_newDuring.resize(length);
        m_newAfter.resize(length);
        m_newLastUses.clear();
        double change = 0;
        int64_t live = m_after[begin + length - 1];
        for (int index = length - 1; index >= 0; --index) {
            const Task& task = m_workload.tasks[m_proposal[index]];
            m_newAfter[index] = live;
            live -= task.lastingBytes;
            int64_t saved = 0;
            for (const int storage : m_workload.uses[m_proposal[index]]) {
                if (m_lastUses[storage] < begin + length && std::exchange(m_storageMarks[storage], m_mark) != m_mark) {
                    live += m_workload.storages[storage].bytes;
                    m_newLastUses.emplace_back(storage, begin + index);
                    if (storage == task.overwrites[0] || storage == task.overwrites[1])
                        saved = m_workload.storages[storage].bytes;
                }
            }
            m_newDuring[index] = live + task.stepBytes - saved;
            change += energyOf(m_newDuring[index]) - energyOf(m_during[begin + index]);
        }
        return change;
    }

    void accept(int begin) {
        for (int index = 0; index < std::ssize(m_proposal); ++index)
            m_stepsAtBest += (m_newDuring[index] >= m_bestPeak) - (m_during[begin + index] >= m_bestPeak);
        std::ranges::copy(m_proposal, m_order.begin() + begin);
        std::ranges::copy(m_newDuring, m_during.begin() + begin);
        std::ranges::copy(m_newAfter, m_after.begin() + begin);
        for (const auto& [storage, step] : m_newLastUses)
            m_lastUses[storage] = step;
        if (m_stepsAtBest == 0)
            noteBest();
    }

    void noteBest() {
        m_best = m_order;
        m_bestPeak = std::ranges::max(m_during);
        m_stepsAtBest = std::ranges::count(m_during, m_bestPeak);
    }

    const Workload& m_workload;
    int64_t m_target;
    Random& m_random;
    Order m_order;
    Order m_best;
    int64_t m_bestPeak = 0;
    int64_t m_stepsAtBest = 0;     // of the present order, those at the best peak or above
    std::vector<int64_t> m_during; // bytes, by step
    std::vector<int64_t> m_after;
    std::vector<int> m_lastUses; // steps, by storage
    std::vector<int> m_hotSteps; // above the target, when last surveyed

    // The move being tried.
    int64_t m_mark = 0;
    std::vector<int64_t> m_taskMarks;
    std::vector<int64_t> m_storageMarks;
    std::vector<int> m_proposal;
    std::vector<int> m_carried;
    std::vector<int64_t> m_newDuring;
    std::vector<int64_t> m_newAfter;
    std::vector<IndexPair> m_newLastUses;
};

} // namespace

Order anneal(const Workload& workload, Order start, int64_t target, int64_t work, Random& random, Budget& budget) {
    if (workload.size() < 2)
        return start;
    budget.spend(8 * workload.size());
    return Annealer(workload, std::move(start), target, random).run(work, budget);
}

} // namespace tensorloom::scheduling
