#include "engine/schedule/plan.h"

#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"
#include "engine/outline/inlining.h"

#include <algorithm>

namespace tensorloom {

void Plan::adoptOffsets() {
    arenaBytes = 0;
    for (const Buffer& buffer : buffers)
        arenaBytes = std::max(arenaBytes, buffer.offset + buffer.bytes);
    for (Lifetime& lifetime : lifetimes)
        if (lifetime.buffer >= 0)
            lifetime.offset = buffers[lifetime.buffer].offset;
}

std::vector<Lifetime> Plan::liveAt(int step) const {
    std::vector<Lifetime> live;
    for (const Lifetime& lifetime : lifetimes)
        if (lifetime.first <= step && step <= lifetime.last)
            live.push_back(lifetime);
    return live;
}

const Model& Plan::modelOfSteps(const Model& drawn) const {
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): a model is never a temporary
    return unfolded ? *unfolded->model : drawn;
}

int Plan::placeOf(int step) const {
    return static_cast<int>(std::ranges::upper_bound(firstSteps, step) - firstSteps.begin()) - 1;
}

std::vector<int64_t> Plan::bytesByPlace() const {
    std::vector<int64_t> bytes(order.size());
    for (size_t place = 0; place < order.size(); ++place)
        for (int step = firstSteps[place]; step < firstSteps[place + 1]; ++step)
            bytes[place] = std::max(bytes[place], liveBytes[step]);
    return bytes;
}

std::vector<OpId> Plan::pathTo(const Model& drawn, int step) const {
    const Model& model = modelOfSteps(drawn);
    const auto originOf = [&](OpId op) { return unfolded ? unfolded->originOf(op) : Unfolded::Origin{op}; };
    std::vector<OpId> path;
    for (OpId op = steps[step]; op; op = model[model[op].graph].owner) {
        const int around = originOf(model[model[op].graph].owner).call;
        path.push_back(originOf(op).op);
        for (int call = originOf(op).call; call != around; call = unfolded->calls[call].call)
            path.push_back(unfolded->calls[call].op);
    }
    std::erase_if(path, [&](OpId op) { return !drawn.ops.find(op); });
    std::ranges::reverse(path);
    return path;
}

std::vector<OpId> Plan::wholeOrder(const Model& drawn) const {
    std::vector<OpId> whole = order;
    if (isFlat(drawn))
        return whole;
    std::vector<OpId> inner;
    std::set<GraphId> graphs;
    for (int step = 0; step < std::ssize(steps); ++step)
        for (const OpId op : pathTo(drawn, step) | std::views::drop(1))
            graphs.insert(drawn[inner.emplace_back(op)].graph);
    const OpRanks ranks = ranksIn(inner);
    for (const GraphId graph : graphs)
        if (const std::vector<OpId> ops = sortedLike(drawn, graph, ranks); ops != drawn[graph].ops)
            whole.append_range(ops);
    return whole;
}

bool isFlat(const Model& model) {
    int graphs = 0;
    model.graphs.forEach([&](GraphId, const Graph&) { ++graphs; });
    return graphs == 1;
}

} // namespace tensorloom
