// Branches start as early as they can, so that parallel ones stand side by side. The exception is a feeder: a node
// that, with all above it, serves one reader, as an input or the decoding of weights does. It hangs just above that
// reader. Linear in the edges.

#include "engine/base/digraph.h"
#include "engine/layout/level.h"

#include <climits>
#include <ranges>

namespace tensorloom::layout {

std::vector<int> rankNodes(int nodeCount, std::span<const Edge> edges) {
    std::vector<std::vector<int>> above(nodeCount);
    std::vector<std::vector<int>> below(nodeCount);
    for (const Edge& edge : edges) {
        above[edge.to].push_back(edge.from);
        below[edge.from].push_back(edge.to);
    }

    const std::vector<int> sorted = topologicalOrder(nodeCount, [&](int node) { return std::span(below[node]); });
    std::vector<int> ranks(nodeCount);
    for (const int node : sorted)
        for (const int reader : below[node])
            ranks[reader] = std::max(ranks[reader], ranks[node] + 1);

    std::vector<bool> isFeeder(nodeCount);
    for (const int node : sorted)
        isFeeder[node] = !below[node].empty() &&
                         std::ranges::all_of(below[node], [&](int reader) { return reader == below[node][0]; }) &&
                         std::ranges::all_of(above[node], [&](int producer) { return isFeeder[producer]; });

    const auto lower = [&](bool onlyFeeders) {
        for (const int node : sorted | std::views::reverse) {
            if (below[node].empty() || (onlyFeeders && !isFeeder[node]))
                continue;
            // A dead end, such as a stub, does not hold its producer back from other readers.
            int latest = INT_MAX;
            for (const int reader : below[node])
                if (isFeeder[node] || !below[reader].empty() || above[reader].size() > 1)
                    latest = std::min(latest, ranks[reader] - 1);
            if (latest != INT_MAX)
                ranks[node] = latest;
        }
    };

    // Sources sink as far as their readers allow; the rest then rise to them, and the feeders follow.
    lower(false);
    for (const int node : sorted) {
        int earliest = INT_MIN;
        for (const int producer : above[node])
            if (!isFeeder[producer])
                earliest = std::max(earliest, ranks[producer] + 1);
        if (earliest != INT_MIN)
            ranks[node] = earliest;
    }
    lower(true);

    const int top = ranks.empty() ? 0 : std::ranges::min(ranks);
    for (int& rank : ranks)
        rank -= top;
    return ranks;
}

std::vector<int> rankNodes(const Level& level) {
    constexpr int kMostNodes = 40; // this is cubic
    constexpr double kTall = 320;
    const int count = static_cast<int>(level.nodes.size());
    std::vector<int> ranks = rankNodes(count, level.edges);
    if (level.isFramed || count > kMostNodes)
        return ranks;
    std::vector<Edge> edges = level.edges;
    const auto isTall = [&](int node) { return level.nodes[node].size.height > kTall; };
    const auto withAllAbove = [&](int node) {
        std::set<int> found{node};
        for (size_t before = 0; std::exchange(before, found.size()) != found.size();)
            for (const Edge& edge : edges)
                if (found.contains(edge.to))
                    found.insert(edge.from);
        return found;
    };
    for (const int frame : std::views::iota(0, count) | std::views::filter(isTall))
        for (int node = 0; node < count; ++node) {
            if (ranks[node] != ranks[frame])
                continue;
            std::vector<int> chain;
            std::ranges::set_difference(withAllAbove(node), withAllAbove(frame), std::back_inserter(chain));
            const auto isSource = [&](int link) { return level.nodes[link].inputs.empty(); };
            if (chain.size() < 2 || std::ranges::any_of(chain, isTall) || std::ranges::none_of(chain, isSource))
                continue;
            for (const int link : chain)
                edges.push_back({.from = frame, .to = link});
            ranks = rankNodes(count, edges);
        }
    return ranks;
}

} // namespace tensorloom::layout
