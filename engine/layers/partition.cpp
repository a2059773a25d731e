#include "engine/layers/partition.h"

#include "engine/base/digraph.h"
#include "engine/graph/queries.h"
#include "engine/layers/catalogue/catalogue.h"

namespace tensorloom::layers {
namespace {

constexpr size_t kFewestPlumbingOps = 4;
constexpr size_t kMostPlumbingBoxes = 2;

std::vector<OpId> readersOf(const Recogniser& found, OpId op) {
    std::vector<OpId> readers;
    for (const TensorId result : found.model[op].results)
        for (const Port reader : result ? std::span(found.model[result].readers) : std::span<const Port>())
            if (const OpId outer = enclosingOpIn(found.model, reader.op, found.graph); found.placeOf(outer) >= 0)
                readers.push_back(outer);
    return readers;
}

// Null unless they all lie in one.
Unit* unitOfAll(const Recogniser& found, std::span<const OpId> ops) {
    Unit* unit = ops.empty() ? nullptr : found.unitOf(ops.front());
    return std::ranges::all_of(ops, [&](OpId op) { return found.unitOf(op) == unit; }) ? unit : nullptr;
}

// Glue, and a product with a mask, go with what makes their operand or, at an input, with what reads it.
void claimLooseOps(Recogniser& found) {
    for (const OpId op : found.freeOps()) {
        std::vector<OpId> producers;
        for (const TensorId operand : found.dataOperands(op))
            if (const OpId producer = found.producerOf(operand))
                producers.push_back(producer);
        Unit* above = unitOfAll(found, producers);
        const TensorId factor = found.isTimes(op) ? found.otherOperand(op) : TensorId{};
        const bool masks = factor && !found.isFixed(factor) && found.rankOf(factor) > 1;
        if (above && (found.isGlue(op) || masks || (found.isDeadEnd(op) && above->is(kAttention))))
            found.take(*above, op);
        else if (!found.isGlue(op) || above)
            found.add(kOneOp, op);
    }
    for (const OpId op : found.order() | std::views::reverse) {
        if (!found.isFree(op))
            continue;
        if (Unit* below = unitOfAll(found, found.dataReaders(found.model[op].result(0))))
            found.take(*below, op);
        else
            found.add(kOneOp, op);
    }
}

void claimPrivatePlumbing(Recogniser& found) {
    for (const OpId op : found.order() | std::views::reverse)
        if (Unit* unit = found.unitOf(op) ? nullptr : unitOfAll(found, readersOf(found, op)))
            found.take(*unit, op);
}

// The units, and the ops in none, as nodes. A node is known by the place of its last op.
struct UnitGraph {
    std::vector<int> nodeOf; // by place
    AdjacencyLists readers;

    explicit UnitGraph(Recogniser& found) : nodeOf(identityPermutation(found.order().size())) {
        for (const Unit& unit : found.units()) {
            int last = 0;
            for (const OpId op : unit.ops)
                last = std::max(last, found.isDeadEnd(op) && op != unit.ops.front() ? 0 : found.placeOf(op));
            for (const OpId op : unit.ops)
                nodeOf[found.placeOf(op)] = last;
        }
        std::vector<IndexPair> wires;
        for (const OpId op : found.order())
            for (const OpId reader : readersOf(found, op))
                if (found.placeOf(reader) > found.placeOf(op) &&
                    nodeOf[found.placeOf(op)] != nodeOf[found.placeOf(reader)])
                    wires.emplace_back(nodeOf[found.placeOf(op)], nodeOf[found.placeOf(reader)]);
        readers = {size(), size(), wires};
    }

    int size() const { return static_cast<int>(nodeOf.size()); }
    static std::vector<int> sorted(const AdjacencyLists& edges) {
        return topologicalOrder(edges.size(), [&](int node) { return edges[node]; }, [](int node) { return node; });
    }
};

// By node: a node of the ring that it lies on, or itself. This is Kosaraju's method.
std::vector<int> ringsOf(const AdjacencyLists& readers) {
    const std::vector<int> finished =
        postOrder(readers.size(), identityPermutation(readers.size()), [&](int node) { return readers[node]; });
    const AdjacencyLists producers = readers.inverted(readers.size());
    std::vector<int> rings(readers.size(), -1);
    for (const int start : finished | std::views::reverse)
        for (std::vector pending{start}; !pending.empty();) {
            const int node = pending.back();
            pending.pop_back();
            if (rings[node] < 0) {
                rings[node] = start;
                pending.append_range(producers[node]);
            }
        }
    return rings;
}

// A mask that several layers share may be sized from the inside of the first. All that lies on such a ring joins its
// largest layer.
void closeRings(Recogniser& found, const UnitGraph& graph) {
    const std::vector<int> rings = ringsOf(graph.readers);
    std::map<int, std::vector<OpId>> members;
    for (const OpId op : found.order())
        members[rings[graph.nodeOf[found.placeOf(op)]]].push_back(op);
    for (const std::vector<OpId>& ops : members | std::views::values) {
        const auto sizeOf = [&](OpId op) { return found.unitOf(op) ? found.unitOf(op)->ops.size() : 0; };
        if (Unit* largest = found.unitOf(std::ranges::max(ops, {}, sizeOf));
            largest && largest->ops.size() < ops.size())
            found.takeAll(*largest, ops);
    }
}

// Each node after all that it needs, the longest chain of them first. So an encoder comes whole before its decoder, and
// a backbone before its heads.
std::vector<int> readingOrder(const Recogniser& found, const UnitGraph& graph, std::span<const int> sorted) {
    std::vector<int> depths(graph.size());
    for (const int node : sorted)
        for (const int reader : graph.readers[node])
            depths[reader] = std::max(depths[reader], depths[node] + (found.unitOf(found.order()[node]) ? 1 : 0));
    std::vector<IndexPair> needs = graph.readers.inverted(graph.size()).pairs();
    std::ranges::stable_sort(needs, std::greater(), [&](IndexPair wire) { return depths[wire.second]; });
    const AdjacencyLists producers(graph.size(), graph.size(), needs);
    std::vector<int> ends = identityPermutation(graph.size());
    std::ranges::stable_partition(ends, [&](int node) { return graph.readers[node].empty(); });
    return postOrder(graph.size(), ends, [&](int node) { return producers[node]; });
}

} // namespace

std::vector<Unit*> completeUnits(Recogniser& found) {
    claimLooseOps(found);
    claimPrivatePlumbing(found);
    UnitGraph graph(found);
    std::vector<int> sorted = UnitGraph::sorted(graph.readers);
    if (std::ssize(sorted) < graph.size()) {
        closeRings(found, graph);
        claimPrivatePlumbing(found);
        graph = UnitGraph(found);
        sorted = UnitGraph::sorted(graph.readers);
    }
    std::vector<Unit*> units;
    for (const int node : readingOrder(found, graph, sorted))
        if (Unit* unit = found.unitOf(found.order()[node]); unit && graph.nodeOf[node] == node)
            units.push_back(unit);
    return units;
}

std::vector<PlumbingBox> gatherPlumbing(Recogniser& found, std::span<Unit* const> units,
                                        std::span<const int> blockStarts) {
    // By place: the last unit that an op measures, and the first that reads it, directly or through others.
    const int count = static_cast<int>(units.size());
    std::vector<std::pair<int, int>> bounds(found.order().size(), {-1, count - 1});
    for (int number = 0; number < count; ++number)
        for (const OpId op : units[number]->ops)
            bounds[found.placeOf(op)] = {number, number};
    std::vector<OpId> shared;
    std::ranges::copy_if(found.order(), std::back_inserter(shared), [&](OpId op) { return !found.unitOf(op); });
    for (const OpId op : shared)
        for (const TensorId read : readsOf(found.model, op))
            if (const OpId producer = found.producerOf(read))
                bounds[found.placeOf(op)].first =
                    std::max(bounds[found.placeOf(op)].first, bounds[found.placeOf(producer)].first);
    for (const OpId op : shared | std::views::reverse)
        for (const OpId reader : readersOf(found, op))
            bounds[found.placeOf(op)].second =
                std::min(bounds[found.placeOf(op)].second, bounds[found.placeOf(reader)].second);

    const auto gapsOf = [&](OpId op) {
        const auto gapAfter = [&](int unit) {
            return static_cast<int>(std::ranges::upper_bound(blockStarts, unit) - blockStarts.begin());
        };
        return std::pair(gapAfter(bounds[found.placeOf(op)].first), gapAfter(bounds[found.placeOf(op)].second) - 1);
    };
    std::vector<std::pair<int, int>> spans(std::from_range, shared | std::views::transform(gapsOf));
    std::ranges::sort(spans, std::greater());
    std::map<int, std::vector<OpId>> byGap;
    for (const auto [first, last] : spans)
        if (first <= last && (byGap.empty() || byGap.begin()->first > last))
            byGap[first];
    for (const OpId op : shared) {
        if (const auto [first, last] = gapsOf(op); first <= last)
            std::prev(byGap.upper_bound(last))->second.push_back(op);
        else
            found.take(*units[bounds[found.placeOf(op)].second], op);
    }

    std::vector<PlumbingBox> boxes;
    for (auto& [gap, ops] : byGap)
        boxes.push_back({gap, std::move(ops)});
    std::ranges::stable_sort(boxes, std::greater(), [](const PlumbingBox& box) { return box.ops.size(); });
    for (; !boxes.empty() &&
           (boxes.size() > kMostPlumbingBoxes || boxes.back().ops.size() < kFewestPlumbingOps * boxes.size());
         boxes.pop_back())
        for (const OpId op : boxes.back().ops)
            found.take(*units[blockStarts[boxes.back().gap]], op);
    return boxes;
}

} // namespace tensorloom::layers
