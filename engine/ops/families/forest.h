#pragma once

#include "engine/ops/op_view.h"

namespace tensorloom::ops {

// The decision trees in the attributes of TreeEnsemble, or of the two older ops that it replaces.
class Forest {
public:
    struct Vote {
        int64_t target;
        double weight;
    };

    // Throws Error where the attributes do not describe trees.
    explicit Forest(const OpView& op);

    int64_t treeCount() const { return std::ssize(m_roots); }
    int64_t featuresNeeded() const { return m_featuresNeeded; }
    std::vector<Vote> allVotes() const;

    // Those of the leaf that a row of features reaches. Throws Error for a path that runs in a circle.
    std::span<const Vote> votesOf(int64_t tree, const double* features) const;

private:
    // In the order of TreeEnsemble's numbers for them.
    enum class Test { AtMost, Below, AtLeast, Above, Equal, Unequal, Member, Leaf };

    struct Node {
        Test test = Test::Leaf;
        bool missingPasses = false;
        int64_t feature = 0;
        double threshold = 0;
        int64_t ifTrue = 0;
        int64_t ifFalse = 0;
        std::vector<double> members;
        std::vector<Vote> votes;

        bool passes(double value) const;
    };

    void readBranches(const OpView& op, const Shape& tests, const std::vector<double>& thresholds);
    void readByPosition(const OpView& op);
    void readByIds(const OpView& op);

    std::vector<Node> m_nodes;
    Shape m_roots;
    int64_t m_featuresNeeded = 0;
};

// A list of numbers that may be an attribute of floats or of a tensor, with or without the ending _as_tensor.
std::vector<double> numbersOrTensor(const OpView& op, const std::string& name);

} // namespace tensorloom::ops
