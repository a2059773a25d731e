#include "engine/layout/groups.h"

#include "engine/graph/literals.h"
#include "engine/outline/modules.h"

#include <algorithm>
#include <utility>

namespace tensorloom::layout {
namespace {

constexpr int kFewestModuleOps = 4;
constexpr int kFewestBlockOps = 6; // smaller repeats are clutter, unless they make up much of the graph
constexpr int kFewestPlumbingOps = 8;

bool nearlyFills(int inner, int outer) {
    return 4 * inner >= 3 * outer;
}

// Collects runs of the order, refusing any that crosses an earlier one.
class NestedRuns {
public:
    explicit NestedRuns(int ops) : m_around(ops + 1, {0, ops}) {}

    bool isInsideAnother(int begin) const { return m_around[begin + 1] != m_around.front(); }

    Group* find(int begin, int end) {
        const auto found = m_byRange.find({begin, -end});
        return found == m_byRange.end() ? nullptr : &found->second;
    }

    void add(const Group& group) {
        if (m_around[group.begin].second < group.end || m_around[group.end].first > group.begin)
            return;
        for (int gap = group.begin + 1; gap < group.end; ++gap)
            m_around[gap] = {std::max(m_around[gap].first, group.begin), std::min(m_around[gap].second, group.end)};
        const std::pair range(group.begin, -group.end);
        m_byRange.try_emplace(range, group);
    }

    // Outer before inner.
    std::vector<Group> take() {
        std::vector<Group> groups;
        for (auto& [range, group] : m_byRange)
            groups.push_back(std::move(group));
        return groups;
    }

private:
    std::vector<std::pair<int, int>> m_around; // for the gap before each op, the innermost run that spans it
    std::map<std::pair<int, int>, Group> m_byRange;
};

bool feeds(const Model& model, std::span<const OpId> first, std::span<const OpId> second) {
    std::vector<OpId> sorted(first.begin(), first.end());
    std::ranges::sort(sorted);
    return std::ranges::any_of(second, [&](OpId op) {
        return std::ranges::any_of(model[op].operands, [&](TensorId operand) {
            return operand && std::ranges::binary_search(sorted, model[operand].producer.op);
        });
    });
}

void addRepeats(const Model& model, const Repeats& repeats, NestedRuns& runs) {
    std::vector<Group> stacks;
    for (int number = 0; number < std::ssize(repeats.blocks); ++number) {
        const Repeat& block = repeats.blocks[number];
        const bool isSmall = block.size < kFewestBlockOps;
        if (isSmall && 8 * block.size * block.count() < std::ssize(repeats.order))
            continue;
        Group stack;
        const auto endStack = [&] {
            if (stack.count > 1)
                stacks.push_back(stack);
            stack = {};
        };
        for (int instance = 0; instance < block.count(); ++instance) {
            const int start = block.starts[instance];
            if (isSmall && runs.isInsideAnother(start))
                continue;
            const Group group{.kind = GroupKind::Instance,
                              .name = block.name,
                              .begin = start,
                              .end = start + block.size,
                              .repeat = number,
                              .instance = instance,
                              .count = block.count()};
            runs.add(group);
            if (stack.size() > 0 && stack.end == start &&
                feeds(model, repeats.instance(block, instance - 1), repeats.instance(block, instance))) {
                stack.end = group.end;
                ++stack.count;
                continue;
            }
            endStack();
            stack = group;
            stack.kind = GroupKind::Stack;
            stack.count = 1;
        }
        endStack();
    }
    for (const Group& stack : stacks)
        runs.add(stack);
}

// A module whose ops are scattered over the order gives one group for each run of them.
void addModules(const Model& model, const Repeats& repeats, NestedRuns& runs) {
    const ModuleTree tree = findModules(model, repeats.graph);
    const int ops = static_cast<int>(repeats.order.size());
    std::vector<int> starts(tree.modules.size());
    int current = 0;
    for (int place = 0; place <= ops; ++place) {
        const int next = place < ops ? tree.moduleOf(repeats.order[place]) : 0;
        const int common = tree.commonAncestor(current, next);
        for (int module = current; module != common; module = tree.modules[module].parent) {
            if (Group* same = runs.find(starts[module], place)) {
                if (same->path.empty())
                    same->path = tree.pathOf(module);
            } else if (place - starts[module] >= kFewestModuleOps) {
                runs.add({.name = tree.modules[module].name,
                          .path = tree.pathOf(module),
                          .begin = starts[module],
                          .end = place});
            }
        }
        for (int module = next; module != common; module = tree.modules[module].parent)
            starts[module] = place;
        current = next;
    }
}

void linkParents(std::vector<Group>& groups) {
    int around = -1;
    for (int index = 0; index < std::ssize(groups); ++index) {
        while (around >= 0 && groups[around].end <= groups[index].begin)
            around = groups[around].parent;
        groups[index].parent = std::exchange(around, index);
    }
}

// Drops modules that are little more than one of their parts, or would hide a stack that is half of them, or are
// little less than the repeat or graph around them.
void dropWrappers(std::vector<Group>& groups, int ops) {
    std::vector<bool> isWrapper(groups.size());
    for (size_t index = 0; index < groups.size(); ++index) {
        const Group& group = groups[index];
        const Group* parent = group.parent < 0 ? nullptr : &groups[group.parent];
        const int around = parent ? parent->size() : ops;
        if (!nearlyFills(group.size(), around) && (group.kind != GroupKind::Stack || 2 * group.size() < around))
            continue;
        if (parent && parent->kind == GroupKind::Module)
            isWrapper[group.parent] = true;
        else if (group.kind == GroupKind::Module)
            isWrapper[index] = true;
    }
    std::vector<Group> kept;
    for (size_t index = 0; index < groups.size(); ++index)
        if (!isWrapper[index])
            kept.push_back(std::move(groups[index]));
    groups = std::move(kept);
}

// Whether the op could be part of the arithmetic on shapes, positions and masks that exporters write out.
bool isPlumbing(const Model& model, const Op& op) {
    static const std::set<std::string> kTypes{"Add",
                                              "And",
                                              "Cast",
                                              "Concat",
                                              "ConstantOfShape",
                                              "CumSum",
                                              "Div",
                                              "Equal",
                                              "Expand",
                                              "Flatten",
                                              "Gather",
                                              "GatherElements",
                                              "GatherND",
                                              "Greater",
                                              "GreaterOrEqual",
                                              "Less",
                                              "LessOrEqual",
                                              "Max",
                                              "Min",
                                              "Mul",
                                              "Not",
                                              "Or",
                                              "Range",
                                              "Reshape",
                                              "Shape",
                                              "Slice",
                                              "Squeeze",
                                              "Sub",
                                              "Transpose",
                                              "Trilu",
                                              "Unsqueeze",
                                              "Where"};
    return kTypes.contains(op.type) && std::ranges::none_of(op.operands, [&](TensorId operand) {
               const Stored weights = operand ? literalValue(model, operand) : nullptr;
               return weights && isFloat(weights->type()) && weights->size() > 1;
           });
}

// No module holds that arithmetic, and it can outnumber all else at the top level, so long runs of it get a group.
void addPlumbing(const Model& model, const std::vector<OpId>& order, std::vector<Group>& groups) {
    const int ops = static_cast<int>(order.size());
    std::vector<bool> fits;
    for (const OpId op : order)
        fits.push_back(isPlumbing(model, model[op]));
    for (const Group& group : groups) {
        const auto first = fits.begin() + group.begin;
        if (group.parent < 0 && std::find(first, first + group.size(), false) != first + group.size())
            std::fill_n(first, group.size(), false);
    }
    for (int begin = 0, end = 0; begin < ops; begin = end + 1) {
        bool readsShapes = false;
        for (end = begin; end < ops && fits[end]; ++end)
            readsShapes |= model[order[end]].reads(OperandRole::Measured, 0) || model[order[end]].is("Range");
        const auto isThisRun = [&](const Group& group) { return group.begin == begin && group.end == end; };
        if (readsShapes && end - begin >= kFewestPlumbingOps && end - begin < ops &&
            std::ranges::none_of(groups, isThisRun))
            groups.push_back({.name = "Shapes and masks", .begin = begin, .end = end});
    }
    std::ranges::sort(groups, {}, [](const Group& group) { return std::pair(group.begin, -group.end); });
}

} // namespace

Groups findGroups(const Model& model, const Repeats& repeats) {
    const int ops = static_cast<int>(repeats.order.size());
    NestedRuns runs(ops);
    addRepeats(model, repeats, runs);
    addModules(model, repeats, runs);

    Groups groups{.order = repeats.order, .all = runs.take(), .innermost = std::vector<int>(ops, -1)};
    linkParents(groups.all);
    dropWrappers(groups.all, ops);
    linkParents(groups.all);
    addPlumbing(model, groups.order, groups.all);
    linkParents(groups.all);
    for (int index = 0; index < std::ssize(groups.all); ++index) {
        Group& group = groups.all[index];
        group.key = {groups.order[group.begin], groups.order[group.end - 1]};
        std::fill_n(groups.innermost.begin() + group.begin, group.size(), index);
    }
    return groups;
}

void FoldState::reveal(const Groups& groups, OpId op) {
    const auto found = std::ranges::find(groups.order, op);
    if (found == groups.order.end())
        return;
    for (int group = groups.innermost[found - groups.order.begin()]; group >= 0; group = groups.all[group].parent)
        isFolded[groups.all[group].key] = false;
}

} // namespace tensorloom::layout
