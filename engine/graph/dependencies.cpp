#include "engine/graph/dependencies.h"

#include "engine/graph/queries.h"

#include <unordered_set>

namespace tensorloom {
namespace {

// Each op's number, in memory that follows the span of the ids rather than the size of the model.
class Numbering {
public:
    explicit Numbering(std::span<const OpId> ops) {
        if (ops.empty())
            return;
        const auto [lowest, highest] = std::ranges::minmax(ops);
        m_lowest = lowest.index;
        m_numbers.assign(highest.index - lowest.index + 1, -1);
        for (size_t number = 0; number < ops.size(); ++number)
            m_numbers[ops[number].index - m_lowest] = static_cast<int>(number);
    }

    int operator[](OpId op) const {
        return op && op.index - m_lowest < m_numbers.size() ? m_numbers[op.index - m_lowest] : -1;
    }

private:
    uint32_t m_lowest = 0;
    std::vector<int> m_numbers;
};

} // namespace

Dependencies::Dependencies(const Model& model, GraphId graph) : Dependencies(model, model[graph].ops) {}

Dependencies::Dependencies(const Model& model, std::vector<OpId> ops, std::span<const TensorId> cut)
    : m_ops(std::move(ops)) {
    const Numbering numbers(m_ops);
    const std::unordered_set<TensorId> isCut(cut.begin(), cut.end());
    std::vector<IndexPair> wires;
    for (int reader = 0; reader < size(); ++reader) {
        const auto link = [&](TensorId tensor) {
            if (const int producer = tensor && !isCut.contains(tensor) ? numbers[model[tensor].producer.op] : -1;
                producer >= 0)
                wires.emplace_back(reader, producer);
        };
        std::ranges::for_each(model[m_ops[reader]].operands, link);
        std::ranges::for_each(capturedBy(model, m_ops[reader]), link);
    }
    m_producers = {size(), size(), wires};
    m_readers = m_producers.inverted(size());
}

std::vector<int> Dependencies::sorted(std::span<const uint32_t> ranks) const {
    return topologicalOrder(
        size(), [this](int op) { return readers(op); }, [&](int op) { return ranks.empty() ? 0 : ranks[op]; });
}

std::vector<OpId> Dependencies::findCycle() const {
    std::vector<bool> isStuck(size(), true);
    for (const int op : sorted())
        isStuck[op] = false;
    int op = static_cast<int>(std::ranges::find(isStuck, true) - isStuck.begin());
    if (op == size())
        return {};

    // Every stuck op has a stuck producer, so walking upstream must come round.
    std::vector<int> visitedAt(size(), -1);
    std::vector<OpId> path;
    while (visitedAt[op] < 0) {
        visitedAt[op] = static_cast<int>(path.size());
        path.push_back(m_ops[op]);
        op = *std::ranges::find_if(producers(op), [&](int producer) { return isStuck[producer]; });
    }
    std::vector<OpId> cycle(path.rbegin(), path.rend() - visitedAt[op]);
    std::ranges::rotate(cycle, std::ranges::min_element(cycle));
    return cycle;
}

bool isInOrder(const Model& model, GraphId graph) {
    const std::vector<OpId>& ops = model[graph].ops;
    const Numbering numbers(ops);
    for (int reader = 0; reader < std::ssize(ops); ++reader) {
        const auto comesLater = [&](TensorId tensor) { return tensor && numbers[model[tensor].producer.op] >= reader; };
        const Op& op = model[ops[reader]];
        if (std::ranges::any_of(op.operands, comesLater) ||
            (!op.attributes.empty() && std::ranges::any_of(capturedBy(model, ops[reader]), comesLater)))
            return false;
    }
    return true;
}

std::vector<OpId> sortedOps(const Model& model, GraphId graph, std::span<const TensorId> cut) {
    if (isInOrder(model, graph))
        return model[graph].ops;
    const Dependencies dependencies(model, model[graph].ops, cut);
    std::vector<OpId> rest = dependencies.ops();
    std::vector<OpId> order;
    for (const int op : dependencies.sorted())
        order.push_back(std::exchange(rest[op], {}));
    std::ranges::copy_if(rest, std::back_inserter(order), [](OpId op) { return bool(op); });
    return order;
}

OpRanks ranksIn(std::span<const OpId> ops) {
    OpRanks ranks;
    for (const OpId op : ops)
        ranks.emplace(op, static_cast<uint32_t>(ranks.size()));
    return ranks;
}

std::vector<OpId> sortedLike(const Model& model, GraphId graph, const OpRanks& ranks) {
    const Dependencies dependencies(model, graph);
    std::vector<uint32_t> own;
    for (const OpId op : dependencies.ops())
        own.push_back(ranks.contains(op) ? ranks.at(op) : static_cast<uint32_t>(ranks.size() + own.size()));
    std::vector<OpId> order;
    for (const int index : dependencies.sorted(own))
        order.push_back(dependencies.ops()[index]);
    return std::ssize(order) == dependencies.size() ? order : sortedOps(model, graph);
}

std::vector<OpId> opsBetween(const Model& model, GraphId graph, std::span<const TensorId> given,
                             std::span<const TensorId> wanted) {
    const std::vector<OpId>& ops = model[graph].ops;
    const Numbering numbers(ops);
    const std::unordered_set<TensorId> isGiven(given.begin(), given.end());
    std::vector<bool> isNeeded(ops.size());
    std::vector<TensorId> pending(wanted.begin(), wanted.end());
    while (!pending.empty()) {
        const TensorId tensor = pending.back();
        pending.pop_back();
        const int producer = tensor && !isGiven.contains(tensor) ? numbers[model[tensor].producer.op] : -1;
        if (producer >= 0 && !isNeeded[producer]) {
            isNeeded[producer] = true;
            std::ranges::copy(readsOf(model, ops[producer]), std::back_inserter(pending));
        }
    }
    std::vector<OpId> needed;
    for (size_t number = 0; number < ops.size(); ++number)
        if (isNeeded[number])
            needed.push_back(ops[number]);
    return needed;
}

Diagnostic cycleProblem(const Model& model, std::span<const OpId> cycle) {
    if (cycle.size() == 1)
        return problemAt(model, cycle.front(), "It reads its own result, which makes a cycle.");
    std::vector<std::string> names;
    for (const OpId op : cycle)
        names.push_back(describe(model, op));
    return problemAt(model, cycle.front(), text("{} form a cycle: each waits for the one before.", listed(names)));
}

} // namespace tensorloom
