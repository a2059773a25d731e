// While a task runs, its ancestors are done and its descendants are not; any other task may be either, provided that
// what it waits for is done too. The cheapest choice is a minimum cut in this network, with what is done on the
// source's side:
//
//     task --endless--> what it waits for          so that no cut leaves a predecessor undone
//     maker --bytes--> storage --endless--> users    so that a storage costs its bytes once, if any user is undone
//
// The bound is weak where the cheap choices of two tasks exclude each other, as in densely wired graphs.

#include "engine/schedule/lower_bound.h"

#include <algorithm>

namespace tensorloom::scheduling {
namespace {

// Dinic's maximum flow, without recursion.
class FlowNetwork {
public:
    static constexpr int kSource = 0;
    static constexpr int kSink = 1;
    static constexpr int64_t kEndless = INT64_MAX / 2;

    int addNode() {
        m_firstArcs.push_back(-1);
        return static_cast<int>(m_firstArcs.size()) - 1;
    }

    // An arc and its reverse differ in their lowest bit.
    void addArc(int from, int to, int64_t capacity) {
        m_arcs.push_back({to, std::exchange(m_firstArcs[from], static_cast<int>(m_arcs.size())), capacity});
        m_arcs.push_back({from, std::exchange(m_firstArcs[to], static_cast<int>(m_arcs.size())), 0});
    }

    std::optional<int64_t> maximumFlow(Budget& budget) {
        int64_t flow = 0;
        while (findLevels()) {
            if (budget.isSpent())
                return std::nullopt;
            budget.spend(2 * std::ssize(m_arcs));
            flow += pushAlongLevels(budget);
        }
        return flow;
    }

    bool isOnSourceSide(int node) const { return m_levels[node] >= 0; }

private:
    struct Arc {
        int to;
        int next;
        int64_t room;
    };

    bool findLevels() {
        m_levels.assign(m_firstArcs.size(), -1);
        m_levels[kSource] = 0;
        std::vector<int> queue{kSource};
        for (size_t head = 0; head < queue.size(); ++head) {
            for (int arc = m_firstArcs[queue[head]]; arc >= 0; arc = m_arcs[arc].next) {
                if (m_arcs[arc].room > 0 && m_levels[m_arcs[arc].to] < 0) {
                    m_levels[m_arcs[arc].to] = m_levels[queue[head]] + 1;
                    queue.push_back(m_arcs[arc].to);
                }
            }
        }
        return m_levels[kSink] >= 0;
    }

    int64_t pushAlongLevels(Budget& budget) {
        int64_t flow = 0;
        std::vector<int> untried = m_firstArcs;
        std::vector<int> path;
        while (true) {
            const int node = path.empty() ? kSource : m_arcs[path.back()].to;
            if (node == kSink) {
                const auto narrowest = std::ranges::min_element(path, {}, [&](int arc) { return m_arcs[arc].room; });
                const int64_t amount = m_arcs[*narrowest].room;
                for (const int arc : path) {
                    m_arcs[arc].room -= amount;
                    m_arcs[arc ^ 1].room += amount;
                }
                flow += amount;
                budget.spend(std::ssize(path));
                path.erase(narrowest, path.end());
                continue;
            }
            int& arc = untried[node];
            while (arc >= 0 && (m_arcs[arc].room == 0 || m_levels[m_arcs[arc].to] != m_levels[node] + 1))
                arc = m_arcs[arc].next;
            if (arc >= 0) {
                path.push_back(arc);
            } else if (path.empty()) {
                return flow;
            } else {
                m_levels[node] = -1;
                path.pop_back();
            }
        }
    }

    std::vector<int> m_firstArcs{-1, -1};
    std::vector<Arc> m_arcs;
    std::vector<int> m_levels;
};

// Live throughout, and used by no task.
int64_t passingBytes(const Workload& workload) {
    int64_t bytes = workload.startBytes;
    for (const Storage& storage : workload.storages)
        bytes -= storage.maker < 0 ? storage.bytes : 0;
    return bytes;
}

// Each task's node: the source for the ancestors of `pivot`, the sink for it and its descendants.
std::vector<int> addTasks(FlowNetwork& network, const Workload& workload, int pivot) {
    std::vector<int> nodes(workload.size(), -1);
    nodes[pivot] = FlowNetwork::kSink;
    for (int task = pivot; task >= 0; --task)
        if (nodes[task] >= 0)
            for (const int earlier : workload.before[task])
                nodes[earlier] = FlowNetwork::kSource;
    for (int task = pivot; task < workload.size(); ++task)
        if (nodes[task] == FlowNetwork::kSink)
            for (const int later : workload.after[task])
                nodes[later] = FlowNetwork::kSink;
    for (int task = 0; task < workload.size(); ++task) {
        if (nodes[task] >= 0)
            continue;
        nodes[task] = network.addNode();
        for (const int earlier : workload.before[task])
            if (nodes[earlier] != FlowNetwork::kSource)
                network.addArc(nodes[task], nodes[earlier], FlowNetwork::kEndless);
    }
    return nodes;
}

// `overwritten` costs nothing beyond the pivot's result once its other users are done.
std::optional<Cut> cutWith(const Workload& workload, int pivot, int overwritten, Budget& budget) {
    FlowNetwork network;
    const std::vector<int> nodes = addTasks(network, workload, pivot);
    Cut cut{passingBytes(workload) + workload.tasks[pivot].stepBytes};
    std::vector<int> users;
    for (int index = 0; index < std::ssize(workload.storages); ++index) {
        const Storage& storage = workload.storages[index];
        const int maker = storage.maker < 0 ? FlowNetwork::kSource : nodes[storage.maker];
        if (maker == FlowNetwork::kSink)
            continue;
        users.clear();
        for (const int user : workload.users[index])
            if (nodes[user] != FlowNetwork::kSource && (user != pivot || index != overwritten))
                users.push_back(nodes[user]);
        if (storage.isKept || std::ranges::contains(users, FlowNetwork::kSink))
            users = {FlowNetwork::kSink};

        if (maker == FlowNetwork::kSource && !users.empty() && users.front() == FlowNetwork::kSink) {
            cut.bytes += storage.bytes;
        } else if (users.size() == 1) {
            network.addArc(maker, users.front(), storage.bytes);
        } else if (!users.empty()) {
            const int node = network.addNode();
            network.addArc(maker, node, storage.bytes);
            for (const int user : users)
                network.addArc(node, user, FlowNetwork::kEndless);
        }
    }
    budget.spend(4 * (workload.size() + workload.before.itemCount() + workload.uses.itemCount()));
    const std::optional<int64_t> flow = network.maximumFlow(budget);
    if (!flow)
        return std::nullopt;
    cut.bytes += *flow;
    for (const int node : nodes)
        cut.runsBefore.push_back(network.isOnSourceSide(node));
    return cut;
}

} // namespace

int64_t footprintBound(const Workload& workload) {
    int64_t bound = 0;
    for (const Storage& storage : workload.storages)
        bound += storage.isKept ? storage.bytes : 0;
    for (int task = 0; task < workload.size(); ++task) {

        int64_t saved = 0;
        for (const int storage : workload.tasks[task].overwrites)
            if (storage >= 0 && !workload.storages[storage].isKept)
                saved = workload.storages[storage].bytes;
        bound = std::max(bound, workload.touchedBytes(task) - saved);
    }
    return passingBytes(workload) + bound;
}

std::optional<Cut> cheapestCut(const Workload& workload, int task, Budget& budget) {
    const auto [first, second] = workload.tasks[task].overwrites;
    std::optional<Cut> cut = cutWith(workload, task, std::max(first, second), budget);
    if (!cut || std::min(first, second) < 0 || first == second)
        return cut;
    std::optional<Cut> other = cutWith(workload, task, std::min(first, second), budget);
    return other && cut->bytes <= other->bytes ? cut : other;
}

} // namespace tensorloom::scheduling
