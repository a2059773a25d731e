#include "engine/layout/groups.h"

#include <algorithm>

namespace tensorloom::layout {
namespace {

constexpr int kOpsReadAtOnce = 60;
constexpr int kFewestLayerOps = 5; // for a small graph to be drawn as layers, unless they make a module
constexpr int kFewestBlockOps = 6; // smaller repeats are clutter, unless they make up much of the graph

std::vector<Group> groupsOf(const LayerTree& tree) {
    std::vector<Group> groups;
    std::vector<int> instances(tree.boxes.size(), -1);
    for (int index = 0; const LayerBox& box : tree.boxes) {
        const bool isStack = box.def == &kStack;
        for (int number = 0; isStack && number < std::ssize(box.children); ++number)
            instances[box.children[number]] = number;
        const int instance = instances[index++];
        if (box.size() < 2 && instance < 0)
            continue;
        groups.push_back({.kind = isStack                ? GroupKind::Stack
                                  : box.children.empty() ? GroupKind::Layer
                                  : instance >= 0        ? GroupKind::Instance
                                                         : GroupKind::Module,
                          .name = box.title,
                          .layer = &box,
                          .begin = box.begin,
                          .end = box.end,
                          .instance = std::max(instance, 0),
                          .count = static_cast<int>(isStack         ? box.children.size()
                                                    : instance >= 0 ? tree.boxes[box.parent].children.size()
                                                                    : 1)});
    }
    return groups;
}

// Outer blocks come first, and two instances nest or are apart.
std::vector<Group> groupsOf(const Repeats& repeats) {
    std::vector<Group> groups;
    std::vector<bool> isInside(repeats.order.size());
    for (const Repeat& block : repeats.blocks) {
        const bool isSmall = block.size < kFewestBlockOps;
        for (int instance = 0; instance < block.count(); ++instance) {
            const int start = block.starts[instance];
            if (isSmall && (isInside[start] || 8 * block.size * block.count() < std::ssize(repeats.order)))
                continue;
            groups.push_back({.kind = GroupKind::Instance,
                              .name = block.name,
                              .begin = start,
                              .end = start + block.size,
                              .instance = instance,
                              .count = block.count()});
            std::fill_n(isInside.begin() + start, block.size, true);
        }
    }
    std::ranges::stable_sort(groups, {}, &Group::begin);
    return groups;
}

} // namespace

Groups findGroups(const std::shared_ptr<const LayerTree>& layers, const Repeats& repeats, bool prefersLayers) {
    const auto isLarge = [](const LayerBox& box) {
        return !box.quantisation.empty() || box.def->hasObscureOp || (!box.inside.empty() && box.layers > 1) ||
               (box.def->recognise && box.size() >= (box.path.empty() ? kFewestLayerOps : 2));
    };
    Groups groups = layers && (prefersLayers || std::ssize(layers->order) > kOpsReadAtOnce ||
                               std::ranges::any_of(layers->boxes, isLarge))
                        ? Groups{layers, layers->order, groupsOf(*layers)}
                        : Groups{nullptr, repeats.order, groupsOf(repeats)};
    groups.innermost.assign(groups.order.size(), -1);
    for (int index = 0; index < std::ssize(groups.all); ++index) {
        Group& group = groups.all[index];
        group.key = {groups.order[group.begin], groups.order[group.end - 1]};
        group.parent = groups.innermost[group.begin];
        std::fill_n(groups.innermost.begin() + group.begin, group.size(), index);
    }
    return groups;
}

void FoldState::reveal(const Groups& groups, OpId op, int size) {
    const auto found = std::ranges::find(groups.order, op);
    if (found == groups.order.end())
        return;
    for (int index = groups.innermost[found - groups.order.begin()]; index >= 0; index = groups.all[index].parent) {
        const Group& group = groups.all[index];
        if (group.size() > size)
            isFolded[group.key] = false;
        if (group.parent >= 0 && groups.all[group.parent].kind == GroupKind::Stack)
            pages[groups.all[group.parent].key] = group.instance;
    }
}

} // namespace tensorloom::layout
