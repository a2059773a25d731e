#include "engine/graph/annotations.h"
#include "engine/layout/sketch.h"

namespace tensorloom::layout {
namespace {

constexpr int kOpsReadAtOnce = 60; // a graph or group up to this size opens with all its ops in view
constexpr int kFewestFoldedOps = 4;

// Whether the group has an op that the user has placed, or has been looking at in the previous diagram.
bool isInUse(const Model& model, const Groups& groups, const Group& group, const Diagram* previous) {
    return std::ranges::any_of(groups.opsOf(group), [&](OpId op) {
        const int box = previous ? previous->boxOf(op) : -1;
        return annotationsOf(model[op]).position || (box >= 0 && previous->boxes[box].kind == BoxKind::Op);
    });
}

// Whether the previous diagram showed the group's parts one by one.
bool wasApart(const Group& group, const Diagram* previous) {
    if (!previous)
        return false;
    const int first = previous->boxOf(group.key.first);
    const int last = previous->boxOf(group.key.last);
    return first >= 0 && last >= 0 && first != last;
}

} // namespace

std::vector<GroupLook> chooseLooks(const Model& model, const Groups& groups, const Options& options) {
    const FoldState& folds = options.folds;
    // What was in view stays in view, unless the user has asked for the default anew.
    const Diagram* previous = options.previous.get();
    if (previous && (previous->folds.byDefault != folds.byDefault ||
                     previous->folds.isFolded.size() > folds.isFolded.size() || !previous->hasRepeats))
        previous = nullptr;
    const auto foldsByDefault = [&](size_t index) {
        if (folds.byDefault != FoldState::Default::Automatic)
            return folds.byDefault == FoldState::Default::Folded;
        const Group& group = groups.all[index];
        const Group* parent = group.parent < 0 ? nullptr : &groups.all[group.parent];
        if (std::ssize(groups.order) <= kOpsReadAtOnce || isInUse(model, groups, group, previous) ||
            wasApart(group, previous))
            return false;
        if (parent && parent->kind == GroupKind::Stack)
            return true;

        return (!parent || parent->size() > kOpsReadAtOnce) && group.size() >= kFewestFoldedOps;
    };

    std::vector<GroupLook> looks;
    for (size_t index = 0; index < groups.all.size(); ++index) {
        const Group& group = groups.all[index];
        const auto chosen = folds.isFolded.find(group.key);
        const bool isChosen = chosen != folds.isFolded.end();
        if (group.parent >= 0 && looks[group.parent] <= GroupLook::Folded)
            looks.push_back(GroupLook::Hidden);
        else if (isChosen ? chosen->second : foldsByDefault(index))
            looks.push_back(GroupLook::Folded);

        else
            looks.push_back(group.kind == GroupKind::Stack && !isChosen ? GroupLook::Unframed : GroupLook::Framed);
    }
    return looks;
}

} // namespace tensorloom::layout
