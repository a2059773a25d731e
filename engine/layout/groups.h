#pragma once

// The parts of a graph that can be folded into one box, and which of them are.

#include "engine/layers/layer_tree.h"
#include "engine/layout/geometry.h"
#include "engine/outline/repeats.h"

#include <map>
#include <set>

namespace tensorloom::layout {

// Names a group across edits, by the ops at its two ends.
struct GroupKey {
    OpId first;
    OpId last;
    auto operator<=>(const GroupKey&) const = default;
};

enum class GroupKind {
    Layer,    // also the arithmetic on shapes and masks
    Module,   // a block or a stage
    Instance, // of a repeat
    Stack,    // consecutive instances of one repeat
};

struct Group {
    GroupKind kind = GroupKind::Module;
    GroupKey key;
    std::string name;
    const LayerBox* layer = nullptr; // null for a repeat of ops
    int begin = 0;                   // its ops are this run of Groups::order
    int end = 0;
    int parent = -1;
    int instance = 0; // its number in its stack or repeat, from 0
    int count = 1;    // the instances of that, or of this stack

    int size() const { return end - begin; }
};

struct Groups {
    std::shared_ptr<const LayerTree> layers; // null where the graph is small enough to be read op by op
    std::vector<OpId> order;
    std::vector<Group> all;     // parents before their children; two groups nest or are apart
    std::vector<int> innermost; // by place in `order`; -1 outside all groups

    std::span<const OpId> opsOf(const Group& group) const {
        return std::span(order).subspan(group.begin, group.size());
    }
};

// The boxes of the tree that hold several ops. A small graph without a large layer has the repeats of its ops instead.
Groups findGroups(const std::shared_ptr<const LayerTree>& layers, const Repeats& repeats, bool prefersLayers);

// What the user has folded and unfolded in one view. It stays meaningful across edits.
struct FoldState {
    enum class Default {
        Automatic, // it shows layers, and one instance of the largest stacks; an edit hides nothing
        Unfolded,
        Folded,
    };

    Default byDefault = Default::Automatic;
    std::map<GroupKey, bool> isFolded;   // overrides the default
    std::map<GroupKey, Point> positions; // top-left corners of folded groups that the user has placed

    std::map<GroupKey, int> pages; // the instance that a stack shows, where it is not the first
    double columnHeight = 0;       // around which boxes were placed by hand; 0 for one column

    // Unfolds every group around the op, or only those that are larger than `size` ops.
    void reveal(const Groups& groups, OpId op, int size = 0);
};

int pageOf(const Group& stack, const FoldState& folds);

} // namespace tensorloom::layout
