// The workload is split into parts that every order runs one after the other. The part with the highest peak gets the
// next round of search, since only it can lower the whole, and a bound on any part bounds the whole. A round takes
// minimum cuts at the highest steps, which raise the bound and suggest orders; then a beam search, which settles small
// parts exactly; then annealing. Each round of a part is given twice the work of the one before.

#include "engine/schedule/order_search.h"

#include "engine/schedule/annealing.h"
#include "engine/schedule/beam_search.h"
#include "engine/schedule/lower_bound.h"
#include "engine/schedule/parts.h"
#include "engine/schedule/quick_order.h"

#include <algorithm>
#include <map>
#include <queue>

namespace tensorloom::scheduling {
namespace {

class PartSearch {
public:
    // `bound` is that of the whole workload: there is no gain in going below it.
    PartSearch(Workload workload, int64_t& bound)
        : m_workload(std::move(workload)), m_bound(bound), m_order(identityPermutation(m_workload.size())),
          m_isCut(m_workload.size()) {
        m_bytes = bytesByStep(m_workload, m_order);
        m_peak = std::ranges::max(m_bytes);
    }

    const Order& order() const { return m_order; }
    int64_t peak() const { return m_peak; }

    void runRound(Budget& budget) {
        constexpr int64_t kFirstWorkPerTask = 200;
        constexpr int kLastDoubling = 14;
        const int64_t work = kFirstWorkPerTask * m_workload.size() << std::min(m_round, kLastDoubling);
        if (m_round++ == 0) {
            budget.spend(work / 2);
            for (const Order& order : budget.isSpent() ? std::vector<Order>() : quickOrders(m_workload))
                consider(order, budget);
        }
        for (const auto stage : {&PartSearch::takeCuts, &PartSearch::runBeams, &PartSearch::runAnnealing}) {
            Budget slice = budget.slice(work);
            if (!isSettled() && !slice.isSpent())
                (this->*stage)(work, slice);
        }
    }

private:
    bool isSettled() const { return m_peak <= m_bound; }
    int peakStep() const { return static_cast<int>(std::ranges::max_element(m_bytes) - m_bytes.begin()); }

    // Fewer steps at the same peak count as a gain.
    bool consider(const Order& candidate, Budget& budget) {
        budget.spend(8 * m_workload.size());
        Order order = withPriorities(m_workload, candidate);
        std::vector<int64_t> bytes = bytesByStep(m_workload, order);
        const int64_t peak = std::ranges::max(bytes);
        if (std::pair(peak, std::ranges::count(bytes, peak)) >= std::pair(m_peak, std::ranges::count(m_bytes, m_peak)))
            return false;
        m_order = std::move(order);
        m_bytes = std::move(bytes);
        m_peak = peak;
        return true;
    }

    // A task's cut is no dearer than its step in any order, so only steps above the bound can raise it.
    void takeCuts(int64_t /*work*/, Budget& budget) {
        for (bool hasGained = true; !isSettled() && !budget.isSpent();) {
            int highest = hasGained ? peakStep() : -1;
            for (int step = 0; !hasGained && step < m_workload.size(); ++step)
                if (!m_isCut[m_order[step]] && m_bytes[step] > (highest < 0 ? m_bound : m_bytes[highest]))
                    highest = step;
            const int task = highest < 0 ? -1 : m_order[highest];
            const std::optional<Cut> cut = task < 0 ? std::nullopt : cheapestCut(m_workload, task, budget);
            if (!cut)
                return;
            m_isCut[task] = true;
            m_bound = std::max(m_bound, cut->bytes);
            Order order = m_order;
            const auto rest = std::ranges::stable_partition(order, [&](int other) { return cut->runsBefore[other]; });
            std::ranges::stable_partition(rest, [&](int other) { return other == task; });
            hasGained = consider(order, budget);
        }
    }

    // A large part is searched a window at a time, which proves nothing about the whole.
    void runBeams(int64_t work, Budget& budget) {
        constexpr int kLargestWhole = 2500;
        constexpr int kWindow = 600;
        if (m_workload.size() <= kLargestWhole) {
            const int64_t halfway = m_bound + (m_peak - m_bound) / 2;
            if (halfway < m_peak - 1)
                runBeam(0, m_workload.size(), halfway, work / 3, budget);
            while (!isSettled() && runBeam(0, m_workload.size(), m_peak - 1, work / 3, budget)) {
            }
            return;
        }
        for (bool hasGained = true; hasGained && !isSettled();) {
            const int begin =
                std::clamp(peakStep() - kWindow / 4 - m_random.below(kWindow / 2), 0, m_workload.size() - kWindow);
            hasGained = runBeam(begin, begin + kWindow, m_peak - 1, work / m_workload.size() * kWindow / 3, budget);
        }
    }

    bool runBeam(int begin, int end, int64_t limit, int64_t work, Budget& budget) {
        constexpr int64_t kMostStates = 4'000'000;
        if (budget.isSpent())
            return false;
        const int count = end - begin;
        const int width = static_cast<int>(std::clamp<int64_t>(work / m_workPerState, count, kMostStates) / count);
        budget.spend(40 * m_workload.size());
        const Workload window = Slicer(m_workload, m_order).slice(begin, end);
        const int64_t begun = budget.spent();
        const BeamOutcome outcome = searchBeam(window, limit, width, budget);
        const int64_t measured = (budget.spent() - begun) / (int64_t{width} * count);
        m_workPerState = std::max({m_workPerState * 3 / 4, budget.isSpent() ? 2 * measured : measured, int64_t{8}});
        if (outcome.provedBound && count == m_workload.size())
            m_bound = std::max(m_bound, *outcome.provedBound);
        if (!outcome.order)
            return false;
        Order order = m_order;
        for (int step = 0; step < count; ++step)
            order[begin + step] = m_order[begin + (*outcome.order)[step]];
        return consider(order, budget);
    }

    void runAnnealing(int64_t work, Budget& budget) {
        constexpr int kAims = 2;
        for (int aim = 0; aim < kAims && !isSettled() && !budget.isSpent(); ++aim) {
            const int64_t target = m_bound + (aim == 0 ? 0 : (m_peak - m_bound) / 4 * 3);
            consider(anneal(m_workload, m_order, target, work / kAims, m_random, budget), budget);
        }
    }

    Workload m_workload;
    int64_t& m_bound;
    Order m_order;
    std::vector<int64_t> m_bytes; // by step
    int64_t m_peak = 0;
    std::vector<bool> m_isCut; // by task
    int m_round = 0;
    int64_t m_workPerState = 50; // of a beam, as last measured
    Random m_random{1};
};

} // namespace

BoundedOrder searchOrder(const Workload& workload, const Order& start, Budget& budget,
                         const std::function<void(const BoundedOrder&)>& onProgress) {
    const int64_t startPeak = peakOf(workload, start);
    int64_t bound = footprintBound(workload);
    if (bound >= startPeak)
        return {start, bound};

    const Core core = coreOf(workload, start);
    const Order numbers = identityPermutation(core.tasks.size());
    const std::vector<int64_t> bytes = bytesByStep(core.workload, numbers);
    const std::vector<int> starts = partStarts(core.workload);
    std::priority_queue<std::pair<int64_t, int>> highest; // a peak, and its part
    for (int part = 0; part + 1 < std::ssize(starts); ++part) {
        highest.emplace(*std::max_element(bytes.begin() + starts[part], bytes.begin() + starts[part + 1]), part);
        if (starts[part + 1] - starts[part] == 1)
            bound = std::max(bound, bytes[starts[part]]);
    }

    std::map<int, PartSearch> searches;
    const auto best = [&]() -> BoundedOrder {
        if (highest.top().first == startPeak)
            return {start, bound};
        Order order = numbers;
        for (const auto& [part, search] : searches)
            for (int step = starts[part]; const int task : search.order())
                order[step++] = starts[part] + task;
        return {orderOfWhole(workload, core, order), bound};
    };
    std::pair reported(startPeak, bound);
    int64_t nextReport = 0;
    for (Slicer slicer(core.workload, numbers); highest.top().first > bound && !budget.isSpent();) {
        const int part = highest.top().second;
        if (!searches.contains(part))
            searches.try_emplace(part, slicer.slice(starts[part], starts[part + 1]), bound);
        searches.at(part).runRound(budget);
        highest.pop();
        highest.emplace(searches.at(part).peak(), part);
        if (onProgress && budget.spent() >= nextReport && reported != std::pair(highest.top().first, bound)) {
            reported = {highest.top().first, bound};
            nextReport = budget.spent() + Budget::kWorkPerEffort / 8 + 2000 * int64_t{workload.size()};
            onProgress(best());
        }
    }
    return best();
}

} // namespace tensorloom::scheduling
