// A state is a set of tasks that are done, since the memory live between steps does not depend on their order. States
// are expanded by rising size, and equal ones merge. A task that fits under the limit and frees as much as it leaves
// behind runs at once: doing it early can only lower every later step, so nothing is lost, and chains collapse into one
// move. While no level outgrows the width the search is exact; beyond that, the states with the fewest bytes survive.

#include "engine/schedule/beam_search.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

namespace tensorloom::scheduling {
namespace {

class BeamSearch {
public:
    BeamSearch(const Workload& workload, int64_t limit, int width, Budget& budget)
        : m_workload(workload), m_limit(limit), m_width(width), m_budget(budget), m_levels(workload.size() + 1) {
        Random random(0);
        for (int task = 0; task < workload.size(); ++task)
            m_keys.push_back(random.next());
    }

    BeamOutcome run() {
        State start{.liveBytes = m_workload.startBytes, .done = std::vector<uint64_t>(m_workload.size() / 64 + 1)};
        for (int task = 0; task < m_workload.size(); ++task)
            if (m_workload.before[task].empty())
                start.ready.push_back(task);
        m_levels[0].states.push_back(std::move(start));
        for (int count = 0; count < m_workload.size() && m_levels.back().states.empty(); ++count) {
            trim(m_levels[count]);
            for (State& state : std::exchange(m_levels[count], {}).states) {
                if (m_budget.isSpent())
                    return {};
                expand(state, count);
            }
        }
        if (m_levels.back().states.empty())
            return {.provedBound = m_hasDropped ? std::nullopt : std::optional(m_leastRefused)};
        Order order;
        for (int link = record(m_levels.back().states.front()); link >= 0; link = m_history[link].previous)
            order.push_back(m_history[link].task);
        std::ranges::reverse(order);
        return {std::move(order)};
    }

private:
    struct State {
        int64_t liveBytes = 0;
        uint64_t hash = 0;
        std::vector<uint64_t> done; // a bit for each task
        std::vector<int> ready;
        int link = -1;          // its parent's last step
        std::vector<int> moves; // since then
    };

    struct Level {
        std::vector<State> states;
        std::unordered_map<uint64_t, int> byHash;
        int64_t cutoff = INT64_MAX; // states with this many bytes have been dropped
    };

    struct Link {
        int previous;
        int task;
    };

    struct Step {
        int64_t during = 0;
        int64_t growth = 0;
    };

    bool isDone(int task) const { return (m_state->done[task / 64] >> (task % 64) & 1) != 0; }
    void flip(int task) {
        m_state->done[task / 64] ^= uint64_t{1} << (task % 64);
        m_state->hash ^= m_keys[task];
    }

    // From the back, where a task that is not done is likeliest.
    bool isReady(int task) const {
        return !isDone(task) && std::ranges::all_of(m_workload.before[task] | std::views::reverse,
                                                    [&](int earlier) { return isDone(earlier); });
    }

    // The one user that is not done, or -1.
    int lastUserOf(int storage) const {
        int last = -1;
        if (!m_workload.storages[storage].isKept)
            for (const int user : m_workload.users[storage] | std::views::reverse)
                if (!isDone(user) && std::exchange(last, user) >= 0)
                    return -1;
        return last;
    }

    Step stepOf(int index) const {
        constexpr int kWork = 6;
        m_budget.spend(kWork * (1 + std::ssize(m_workload.uses[index])));
        const Task& task = m_workload.tasks[index];
        Step step{m_state->liveBytes + task.stepBytes, task.lastingBytes};
        int64_t saved = 0;
        for (const int storage : m_workload.uses[index]) {
            if (lastUserOf(storage) == index) {
                step.growth -= m_workload.storages[storage].bytes;
                if (std::ranges::contains(task.overwrites, storage))
                    saved = m_workload.storages[storage].bytes;
            }
        }
        step.during -= saved;
        return step;
    }

    void expand(State& state, int count) {
        m_state = &state;
        const int link = record(state);
        const int64_t liveBytes = state.liveBytes;
        double highest = m_workload.priority(state.ready.front());
        for (const int task : state.ready)
            highest = std::max(highest, m_workload.priority(task));
        for (const int task : state.ready) {
            if (m_workload.priority(task) < highest)
                continue;
            const Step step = stepOf(task);
            if (step.during > m_limit) {
                m_leastRefused = std::min(m_leastRefused, step.during);
                continue;
            }
            m_moves.clear();
            advance(task, step);
            runFreeingTasks();
            offer(m_levels[count + m_moves.size()], link);
            for (const int moved : m_moves)
                flip(moved);
            state.liveBytes = liveBytes;
        }
    }

    void advance(int task, Step step) {
        flip(task);
        m_state->liveBytes += step.growth;
        m_moves.push_back(task);
    }

    // Priorities leave no freedom to run a task early.
    void runFreeingTasks() {
        const auto tryTask = [&](int task) {
            if (task >= 0 && isReady(task))
                if (const Step step = stepOf(task); step.growth <= 0 && step.during <= m_limit)
                    advance(task, step);
        };
        for (size_t move = 0; m_workload.priorities.empty() && move < m_moves.size(); ++move) {
            const int task = m_moves[move];
            for (const int storage : m_workload.uses[task])
                tryTask(lastUserOf(storage));
            std::ranges::for_each(m_workload.after[task], tryTask);
        }
    }

    void offer(Level& level, int link) {
        if (m_state->liveBytes >= level.cutoff)
            return;
        constexpr int kLookUpWork = 12;
        m_budget.spend(kLookUpWork);
        const auto [entry, isNew] = level.byHash.try_emplace(m_state->hash, static_cast<int>(level.states.size()));
        if (!isNew && level.states[entry->second].done == m_state->done)
            return;

        State& child = level.states.emplace_back(m_state->liveBytes, m_state->hash, m_state->done);
        child.link = link;
        child.moves = m_moves;
        child.ready.reserve(m_state->ready.size() + 2);
        std::ranges::copy_if(m_state->ready, std::back_inserter(child.ready), [&](int task) { return !isDone(task); });
        const auto former = std::ssize(child.ready);
        for (const int moved : m_moves)
            std::ranges::copy_if(m_workload.after[moved], std::back_inserter(child.ready),
                                 [&](int task) { return isReady(task); });
        std::sort(child.ready.begin() + former, child.ready.end());
        child.ready.erase(std::unique(child.ready.begin() + former, child.ready.end()), child.ready.end());
        constexpr int kCopyWork = 80;
        m_budget.spend(kCopyWork + std::ssize(child.ready) + std::ssize(child.done));
        if (std::ssize(level.states) >= 2 * m_width)
            trim(level);
    }

    void trim(Level& level) {
        if (std::ssize(level.states) <= m_width)
            return;
        m_hasDropped = true;
        std::ranges::sort(level.states, {}, [](const State& state) { return std::pair(state.liveBytes, state.hash); });
        level.cutoff = level.states[m_width].liveBytes;
        level.states.resize(m_width);
        level.byHash.clear();
        for (int index = 0; index < m_width; ++index)
            level.byHash.emplace(level.states[index].hash, index);
    }

    // Returns the link of the state's last step.
    int record(const State& state) {
        int link = state.link;
        for (const int task : state.moves) {
            m_history.push_back({link, task});
            link = static_cast<int>(m_history.size()) - 1;
        }
        return link;
    }

    const Workload& m_workload;
    int64_t m_limit;
    int m_width;
    Budget& m_budget;
    std::vector<uint64_t> m_keys; // a state's hash is the exclusive or of its tasks' keys
    std::vector<Level> m_levels;  // by the count of tasks done
    std::vector<Link> m_history;
    State* m_state = nullptr; // being expanded; each child is formed in it and then undone
    std::vector<int> m_moves;
    bool m_hasDropped = false;
    int64_t m_leastRefused = INT64_MAX;
};

} // namespace

BeamOutcome searchBeam(const Workload& workload, int64_t limit, int width, Budget& budget) {
    budget.spend(16 * workload.size());
    return BeamSearch(workload, limit, width, budget).run();
}

} // namespace tensorloom::scheduling
