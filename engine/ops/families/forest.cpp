#include "engine/ops/families/forest.h"

#include <array>
#include <cmath>

namespace tensorloom::ops {
namespace {

void requireLength(std::string_view name, size_t length, size_t wanted) {
    if (length != wanted)
        fail("{} needs {}, as the lists that go with it have, and has {}.", name, counted(wanted, "entry", "entries"),
             length);
}

Shape integersOfLength(const OpView& op, const std::string& name, size_t length) {
    Shape values = op.integers(name);
    requireLength(name, values.size(), length);
    return values;
}

int64_t positionBelow(int64_t position, size_t count, std::string_view name) {
    if (position < 0 || position >= static_cast<int64_t>(count))
        fail("{} holds {}, but each must be at least 0 and below {}.", name, position, count);
    return position;
}

} // namespace

std::vector<double> numbersOrTensor(const OpView& op, const std::string& name) {
    const Stored tensor = op.tensor(name) ? op.tensor(name) : op.tensor(name + "_as_tensor");
    return (tensor ? orFail(tensor->load()) : Array::list(op.numbers(name))).toVector<double>();
}

Forest::Forest(const OpView& op) {
    if (op.opType() == "TreeEnsemble")
        readByPosition(op);
    else
        readByIds(op);
}

void Forest::readBranches(const OpView& op, const Shape& tests, const std::vector<double>& thresholds) {
    requireLength("nodes_modes", tests.size(), thresholds.size());
    const Shape features = integersOfLength(op, "nodes_featureids", tests.size());
    const Shape missing = op.integers("nodes_missing_value_tracks_true");
    for (size_t i = 0; i < tests.size(); ++i) {
        m_nodes.push_back(
            {static_cast<Test>(tests[i]), i < missing.size() && missing[i] != 0, features[i], thresholds[i]});
        if (m_nodes.back().test != Test::Leaf)
            m_featuresNeeded =
                std::max(m_featuresNeeded, positionBelow(features[i], INT32_MAX, "nodes_featureids") + 1);
    }
}

// Branches and leaves are separate lists. Here the leaves follow the branches.
void Forest::readByPosition(const OpView& op) {
    const Shape tests = Array::list(numbersOrTensor(op, "nodes_modes")).toVector<int64_t>();
    for (const int64_t test : tests)
        positionBelow(test, static_cast<size_t>(Test::Leaf), "nodes_modes");
    readBranches(op, tests, numbersOrTensor(op, "nodes_splits"));
    const size_t branches = tests.size();

    const std::vector<double> weights = numbersOrTensor(op, "leaf_weights");
    const Shape targets = integersOfLength(op, "leaf_targetids", weights.size());
    for (size_t leaf = 0; leaf < weights.size(); ++leaf)
        m_nodes.push_back({.votes = {{targets[leaf], weights[leaf]}}});

    for (const auto& [side, next] : {std::pair{"true", &Node::ifTrue}, {"false", &Node::ifFalse}}) {
        const std::string name = text("nodes_{}nodeids", side);
        const Shape positions = integersOfLength(op, name, branches);
        const Shape isLeaf = integersOfLength(op, text("nodes_{}leafs", side), branches);
        for (size_t i = 0; i < branches; ++i)
            m_nodes[i].*next = isLeaf[i] != 0 ? branches + positionBelow(positions[i], weights.size(), name)
                                              : positionBelow(positions[i], branches, name);
    }
    for (const int64_t root : op.integers("tree_roots"))
        m_roots.push_back(positionBelow(root, branches, "tree_roots"));

    // A NaN ends each set.
    const std::vector<double> members = numbersOrTensor(op, "membership_values");
    size_t next = 0;
    for (Node& node : m_nodes) {
        if (node.test != Test::Member)
            continue;
        if (next >= members.size())
            fail("membership_values has fewer sets than there are branches that test for one.");
        for (; next < members.size() && !std::isnan(members[next]); ++next)
            node.members.push_back(members[next]);
        ++next;
    }
}

// Nodes name each other by tree and id. A tree's first node is its root.
void Forest::readByIds(const OpView& op) {
    static constexpr auto kNames = std::to_array<std::string_view>(
        {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"});
    Shape tests;
    for (const std::string& name : op.strings("nodes_modes")) {
        tests.push_back(std::ranges::find(kNames, name) - kNames.begin());
        if (tests.back() == std::ssize(kNames) || static_cast<Test>(tests.back()) == Test::Member)
            fail("nodes_modes holds \"{}\", which is neither a comparison such as BRANCH_LEQ nor LEAF.", name);
    }
    readBranches(op, tests, numbersOrTensor(op, "nodes_values"));

    const Shape trees = integersOfLength(op, "nodes_treeids", tests.size());
    const Shape ids = integersOfLength(op, "nodes_nodeids", tests.size());
    std::unordered_map<int64_t, std::unordered_map<int64_t, int64_t>> positions;
    for (int64_t i = 0; i < std::ssize(tests); ++i) {
        if (!positions.contains(trees[i]))
            m_roots.push_back(i);
        if (!positions[trees[i]].emplace(ids[i], i).second)
            fail("Tree {} has two nodes with the id {}.", trees[i], ids[i]);
    }
    const auto positionOf = [&](int64_t tree, int64_t id) {
        if (!positions[tree].contains(id))
            fail("Tree {} has no node with the id {}.", tree, id);
        return positions[tree][id];
    };
    for (const auto& [name, next] :
         {std::pair{"nodes_truenodeids", &Node::ifTrue}, {"nodes_falsenodeids", &Node::ifFalse}}) {
        const Shape children = integersOfLength(op, name, tests.size());
        for (size_t i = 0; i < tests.size(); ++i)
            if (m_nodes[i].test != Test::Leaf)
                m_nodes[i].*next = positionOf(trees[i], children[i]);
    }

    const std::string stem = op.opType() == "TreeEnsembleClassifier" ? "class_" : "target_";
    const std::vector<double> weights = numbersOrTensor(op, stem + "weights");
    const Shape voteTrees = integersOfLength(op, stem + "treeids", weights.size());
    const Shape voteNodes = integersOfLength(op, stem + "nodeids", weights.size());
    const Shape targets = integersOfLength(op, stem + "ids", weights.size());
    for (size_t i = 0; i < weights.size(); ++i)
        m_nodes[positionOf(voteTrees[i], voteNodes[i])].votes.push_back({targets[i], weights[i]});
}

std::vector<Forest::Vote> Forest::allVotes() const {
    std::vector<Vote> votes;
    for (const Node& node : m_nodes)
        votes.insert(votes.end(), node.votes.begin(), node.votes.end());
    return votes;
}

bool Forest::Node::passes(double value) const {
    if (missingPasses && std::isnan(value))
        return true;
    switch (test) {
    case Test::AtMost: return value <= threshold;
    case Test::Below: return value < threshold;
    case Test::AtLeast: return value >= threshold;
    case Test::Above: return value > threshold;
    case Test::Equal: return value == threshold;
    case Test::Unequal: return value != threshold;
    default: return std::ranges::contains(members, value);
    }
}

std::span<const Forest::Vote> Forest::votesOf(int64_t tree, const double* features) const {
    const Node* node = &m_nodes[m_roots[tree]];
    for (size_t steps = 0; node->test != Test::Leaf; ++steps) {
        if (steps == m_nodes.size())
            fail("The branches of tree {} run in a circle.", tree);
        node = &m_nodes[node->passes(features[node->feature]) ? node->ifTrue : node->ifFalse];
    }
    return node->votes;
}

} // namespace tensorloom::ops
