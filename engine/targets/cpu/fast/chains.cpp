// An element-wise node waits in an open chain for more of its kind to read it. A chain closes when any other node needs
// it, or when no such reader is left. Open chains never depend on one another, so any two can be joined.

#include "engine/compute/element_program.h"
#include "engine/targets/cpu/fast/lowering.h"
#include "engine/targets/cpu/fast/passes.h"

namespace tensorloom::cpu {
namespace {

// A member brings five inputs and instructions at most.
constexpr size_t kMostMembers = ElementProgram::kMostValues / 5;

class Chains {
public:
    explicit Chains(NodeGraph& graph) : m_graph(graph), m_nodes(graph.nodes()), m_isElementwise(m_nodes.size()) {
        for (size_t place = 0; place < m_nodes.size(); ++place)
            m_isElementwise[place] = isElementwise(graph, m_nodes[place]);
    }

    std::vector<Node> make() && {
        for (int place = 0; place < std::ssize(m_nodes); ++place)
            if (m_nodes[place].kind != Node::Kind::Removed)
                add(place);
        return std::move(m_made);
    }

private:
    using Members = std::vector<int>;

    const Shape& shapeAt(int place) const { return m_graph.shape(m_nodes[place].result()); }
    bool canFollow(int reader, int member) const {
        return m_isElementwise[reader] && shapeAt(reader) == shapeAt(member);
    }

    Members take(TensorId tensor) {
        const auto found = m_open.find(tensor);
        if (found == m_open.end())
            return {};
        Members members = *found->second;
        for (const int member : members)
            m_open.erase(m_nodes[member].result());
        return members;
    }

    void add(int place) {
        Members joined{place};
        for (const TensorId tensor : m_nodes[place].reads()) {
            const Members members = take(tensor);
            if (!members.empty() && canFollow(place, members.front()) && joined.size() + members.size() <= kMostMembers)
                joined.append_range(members);
            else if (!members.empty())
                close(members);
        }
        if (!m_isElementwise[place]) {
            m_made.push_back(m_nodes[place]);
            return;
        }
        std::ranges::sort(joined);
        const bool canGrow = std::ranges::any_of(joined, [&](int member) {
            return std::ranges::any_of(m_graph.readers(m_nodes[member].result()),
                                       [&](int reader) { return reader > place && canFollow(reader, member); });
        });
        if (!canGrow)
            return close(joined);
        const auto shared = std::make_shared<const Members>(joined);
        for (const int member : joined)
            m_open[m_nodes[member].result()] = shared;
    }

    void close(const Members& members) {
        Node chain{.kind = Node::Kind::Chain, .op = m_nodes[members.back()].op};
        std::vector<TensorId> inner;
        for (const int member : members) {
            const Node& node = m_nodes[member];
            for (const TensorId operand : node.reads())
                if (!std::ranges::contains(inner, operand) && !std::ranges::contains(chain.operands, operand))
                    chain.operands.push_back(operand);
            inner.push_back(node.result());
            if (m_graph.isWanted(node.result()) || std::ranges::any_of(m_graph.readers(node.result()), [&](int reader) {
                    return !std::ranges::contains(members, reader);
                }))
                chain.results.push_back(node.result());
            chain.origins.append_range(node.origins);
            chain.members.push_back(node);
        }
        if (!chain.results.empty())
            m_made.push_back(std::move(chain));
    }

    NodeGraph& m_graph;
    std::span<const Node> m_nodes;
    std::vector<bool> m_isElementwise;
    std::unordered_map<TensorId, std::shared_ptr<const Members>> m_open; // by each result
    std::vector<Node> m_made;
};

} // namespace

std::vector<Node> withChains(NodeGraph& graph) {
    return Chains(graph).make();
}

} // namespace tensorloom::cpu
