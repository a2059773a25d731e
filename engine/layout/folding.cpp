#include "engine/graph/annotations.h"
#include "engine/layout/sketch.h"

namespace tensorloom::layout {
namespace {

constexpr size_t kBoxesOnOpening = 24;
constexpr int kLayersAllOnShow = 12;
constexpr int kFewestFramedOps = 4;

class Folding {
public:
    Folding(const Model& model, const Groups& groups, const Options& options)
        : m_model(model), m_groups(groups), m_folds(options.folds), m_previous(options.previous.get()) {
        // What was in view stays in view, unless the user has asked for the default anew.
        if (m_previous && (m_previous->folds.byDefault != m_folds.byDefault ||
                           m_previous->folds.isFolded.size() > m_folds.isFolded.size()))
            m_previous = nullptr;
        chooseOpenStacks();
    }

    std::vector<GroupLook> looks() const {
        std::vector<GroupLook> looks;
        for (const Group& group : m_groups.all) {
            const GroupLook around = group.parent < 0 ? GroupLook::Unframed : looks[group.parent];
            if (around <= GroupLook::Folded ||
                (around == GroupLook::Paged && group.instance != pageOf(m_groups.all[group.parent], m_folds)))
                looks.push_back(GroupLook::Hidden);
            else
                looks.push_back(around == GroupLook::Paged && (group.kind == GroupKind::Instance || group.size() == 1)
                                    ? GroupLook::Unframed
                                    : lookOf(group));
        }
        return looks;
    }

private:
    // The largest first, while the picture stays small.
    void chooseOpenStacks() {
        std::vector<const Group*> stacks;
        for (const Group& group : m_groups.all)
            if (group.parent < 0 &&
                (group.kind == GroupKind::Stack || (group.layer && group.layer->def == &kTransformerBlock)))
                stacks.push_back(&group);
        std::ranges::stable_sort(stacks, std::greater(), &Group::size);
        for (size_t boxes = m_groups.layers ? m_groups.layers->top.size() : 0; const Group* stack : stacks) {
            const LayerBox& shown = stack->kind == GroupKind::Stack
                                        ? m_groups.layers->boxes[stack->layer->children.front()]
                                        : *stack->layer;
            if (boxes += std::max<size_t>(shown.children.size(), 1) - 1; boxes > kBoxesOnOpening)
                break;
            m_opensByDefault.insert(stack->key);
        }
        // So is everything in a model of a few layers.
        const auto isLeaf = [](const LayerBox& box) { return box.children.empty(); };
        if (m_groups.layers && std::ranges::count_if(m_groups.layers->boxes, isLeaf) <= kLayersAllOnShow)
            for (const Group& group : m_groups.all)
                m_opensByDefault.insert(group.key);
    }

    // Whether the user has placed the op, or has been looking at it by itself.
    bool isInUse(OpId op) const {
        const int box = m_previous ? m_previous->boxOf(op) : -1;
        return annotationsOf(m_model[op]).position ||
               (box >= 0 && m_previous->boxes[box].op == op && !m_previous->boxes[box].layer);
    }

    // Whether the previous diagram showed its parts one by one.
    bool wasApart(const Group& group) const {
        const int first = m_previous ? m_previous->boxOf(group.key.first) : -1;
        const int last = m_previous ? m_previous->boxOf(group.key.last) : -1;
        return first >= 0 && last >= 0 && first != last && !m_previous->isPagedAway(group.key.first) &&
               !m_previous->isPagedAway(group.key.last);
    }

    GroupLook lookOf(const Group& group) const {
        using enum GroupLook;
        const auto chosen = m_folds.isFolded.find(group.key);
        const bool isChosen = chosen != m_folds.isFolded.end();
        const bool isAutomatic = m_folds.byDefault == FoldState::Default::Automatic;
        if (isChosen ? chosen->second : m_folds.byDefault == FoldState::Default::Folded)
            return Folded;
        const std::span<const OpId> ops = m_groups.opsOf(group);
        const auto isOpInUse = [this](OpId op) { return isInUse(op); };
        if (group.kind == GroupKind::Stack) {
            const int page = m_groups.layers->boxes[group.layer->children[pageOf(group, m_folds)]].begin - group.begin;
            const int pageSize = m_groups.layers->boxes[group.layer->children[pageOf(group, m_folds)]].size();
            const bool wasPaged =
                m_previous && (m_previous->isPagedAway(group.key.first) || m_previous->isPagedAway(group.key.last));
            const bool hidesOps = !wasPaged && (wasApart(group) || std::ranges::any_of(ops.first(page), isOpInUse) ||
                                                std::ranges::any_of(ops.subspan(page + pageSize), isOpInUse));
            if (m_folds.byDefault == FoldState::Default::Unfolded || (hidesOps && isAutomatic))
                return Unframed;
            return isChosen || wasPaged || m_opensByDefault.contains(group.key) || std::ranges::any_of(ops, isOpInUse)
                       ? Paged
                       : Folded;
        }
        if (group.kind == GroupKind::Layer && !isChosen &&
            (!isAutomatic || group.size() == 1 || std::ranges::any_of(ops, isOpInUse)))
            return group.size() >= kFewestFramedOps ? Framed : Unframed;
        const bool staysOpen =
            group.kind != GroupKind::Layer && (!m_groups.layers || m_opensByDefault.contains(group.key) ||
                                               wasApart(group) || std::ranges::any_of(ops, isOpInUse));
        return isChosen || !isAutomatic || staysOpen ? Framed : Folded;
    }

    const Model& m_model;
    const Groups& m_groups;
    const FoldState& m_folds;
    const Diagram* m_previous;
    std::set<GroupKey> m_opensByDefault;
};

} // namespace

int pageOf(const Group& stack, const FoldState& folds) {
    const auto page = folds.pages.find(stack.key);
    return page == folds.pages.end() ? 0 : std::clamp(page->second, 0, stack.count - 1);
}

void keepPages(FoldState& folds, const Groups& groups, const Diagram& previous) {
    for (const Group& group : groups.all) {
        if (group.parent < 0 || groups.all[group.parent].kind != GroupKind::Stack)
            continue;
        const Group& stack = groups.all[group.parent];
        const auto wasOnShow = [&](OpId op) { return previous.boxOf(op) >= 0 && !previous.isPagedAway(op); };
        if (!folds.pages.contains(stack.key) && std::ranges::any_of(groups.opsOf(group), wasOnShow))
            folds.pages[stack.key] = group.instance;
    }
}

std::vector<GroupLook> chooseLooks(const Model& model, const Groups& groups, const Options& options) {
    return Folding(model, groups, options).looks();
}

} // namespace tensorloom::layout
