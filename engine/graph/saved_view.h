#pragma once

#include "engine/graph/annotations.h"

#include <set>

namespace tensorloom {

// Where the user is with a document. It is saved with the model, but no undo step changes it. Ids may name what has
// since been removed.
struct SavedView {
    enum class Folding { Automatic, Unfolded, Folded };
    static constexpr std::string_view kFoldingNames[] = {"automatic", "unfolded", "folded"};

    // A group is known by the ops at its two ends.
    struct Group {
        OpId first;
        OpId last;
        std::optional<bool> isFolded;
        std::optional<Position> position;
        bool operator==(const Group&) const = default;
    };

    Folding folding = Folding::Automatic;
    std::vector<Group> groups;
    double columnHeight = 0; // of the main graph's layout, where boxes were placed by hand around its columns
    std::set<OpId> breakpoints;
    std::set<TensorId> watches;
    int lessonStep = 0;
    std::set<int> stepsDone;

    bool operator==(const SavedView&) const = default;
};

inline SavedView savedViewOf(const Model& model) {
    return annotationsOf(model).view ? *annotationsOf(model).view : SavedView{};
}

} // namespace tensorloom
