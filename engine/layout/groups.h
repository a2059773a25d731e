#pragma once

// The parts of a graph that can be folded into one box, and which of them are.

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
    Module,   // named by the exporter, or a run of arithmetic on shapes and masks
    Instance, // of a repeat
    Stack,    // consecutive instances of one repeat
};

struct Group {
    GroupKind kind = GroupKind::Module;
    GroupKey key;
    std::string name; // the repeat's, or else the module's
    std::string path; // of the module that it covers, if any: "encoder/layer.0"
    int begin = 0;    // its ops are this run of Groups::order
    int end = 0;
    int parent = -1;
    int repeat = -1;  // in Repeats::blocks
    int instance = 0; // its number in the repeat, from 0; for a stack, that of its first
    int count = 1;    // of a stack: its instances. Of an instance: those of the whole repeat

    int size() const { return end - begin; }
};

struct Groups {
    std::vector<OpId> order;
    std::vector<Group> all;     // parents before their children; two groups nest or are apart
    std::vector<int> innermost; // by place in `order`; -1 outside all groups

    std::span<const OpId> opsOf(const Group& group) const {
        return std::span(order).subspan(group.begin, group.size());
    }
};

// Repeats, their stacks, and the exporter's modules as far as they cross neither.
Groups findGroups(const Model& model, const Repeats& repeats);

// What the user has folded and unfolded in one view. It stays meaningful across edits.
struct FoldState {
    enum class Default {
        Automatic, // small graphs are unfolded, and large ones show their layers; an edit hides nothing
        Unfolded,
        Folded,
    };

    Default byDefault = Default::Automatic;
    std::map<GroupKey, bool> isFolded;   // overrides the default
    std::map<GroupKey, Point> positions; // top-left corners of folded groups that the user has placed

    // Unfolds every group around the op.
    void reveal(const Groups& groups, OpId op);
};

} // namespace tensorloom::layout
