#pragma once

// What only the editor knows. It lives in snapshots, so undo covers it, and onnx/editor_state.cpp saves it.

#include "engine/graph/model.h"
#include "engine/graph/ordering.h"

#include <map>
#include <optional>

namespace tensorloom {

// The top-left corner of a box that the user has placed, in canvas units.
struct Position {
    double x = 0;
    double y = 0;
    bool operator==(const Position&) const = default;
};

// What a call remembers of the ops that it replaced, so that inlining gives them back as they were. An op is known
// by the name of its first result.
struct CallOrigin {
    struct FormerOp {
        std::string name;
        std::vector<std::string> tags;
        std::optional<double> priority;
        std::optional<Position> position;
    };
    struct FormerRule {
        std::string earlier;
        std::string later;
        bool isTied = false;
        bool operator==(const FormerRule&) const = default;
    };

    std::map<std::string, std::string> tensors; // their names outside, by their names in the function
    std::map<std::string, FormerOp> ops;        // by their names in the function
    std::vector<FormerRule> rules;              // by the ops' names outside
};

// Each is defined in a header of its own beside this one.
struct IpuPlacement;
struct IpuSettings;
struct Lesson;
struct RunRecord;
struct SavedView;
struct TrainingSetup;

// The part of a training step that an op belongs to.
enum class OpRole { Forward, Recomputed, Gradient, Update };
inline constexpr std::string_view kOpRoleNames[] = {"forward", "recomputed", "gradient", "update"};

struct OpAnnotations {
    std::optional<Position> position;
    std::optional<bool> follows; // without a position: it is laid out from the hand-placed box that it was added after
    std::vector<std::string> tags;
    std::optional<double> priority; // of the ready ops, the highest runs first; 0 where there is none
    std::optional<int> phase;       // it runs after every op of a lower phase
    std::optional<int> stage;       // likewise, for pipeline stages
    std::optional<bool> isPinned;   // the ops before it in the file run before it, and the rest after
    std::optional<bool> recomputes; // its results are made again for the backward pass (true) or always kept (false)
    OpRole role = OpRole::Forward;
    OpId forwardOp; // whose gradient it computes, or which it repeats
    std::shared_ptr<const IpuPlacement> placement;
    std::optional<int> bypass; // a number that a bypassed op shares with the Identity that stands in for it
    CallOrigin origin;
};

// How the editor made a tensor's weights, which lets it make them again in another shape.
struct Initialiser {
    enum class Kind { Zeros, Ones, Constant, Uniform, Normal, Glorot, He };
    static constexpr std::string_view kNames[] = {"zeros", "ones", "constant", "uniform", "normal", "Glorot", "He"};

    Kind kind = Kind::Zeros;
    uint32_t seed = 0;
    double value = 0; // of a constant one
};

// How one column of a table becomes numbers for a model: a 0 or 1 for each category, or else one number.
struct PreparedColumn {
    std::string name;
    std::vector<std::string> categories;
    bool holdsWords = false;
    double fill = 0; // for a gap among numbers
    double mean = 0;
    double deviation = 1;

    bool operator==(const PreparedColumn&) const = default;
};

struct TensorAnnotations {
    std::optional<Position> sourcePosition; // of its box as an input, or as weights that stand alone
    std::optional<Position> outputPosition; // of its box as an output
    std::optional<bool> trainable;          // overrides what isParameter() would guess
    std::vector<std::string> tags;
    std::optional<Initialiser> initialiser;
    std::optional<bool> isLoss;            // several add up
    std::optional<bool> stopsGradient;     // none flows through it to what lies upstream
    std::vector<std::string> labels;       // the names of the classes, or of the features, along its last axis
    std::optional<std::string> fixedValue; // of an input, as typed; runs that are given none broadcast it
    std::vector<PreparedColumn> columns;   // that an input is made of, or that an output predicts
};

struct SymbolSettings {
    Interval range = kDefaultSymbolRange;
    std::optional<int64_t> value; // for previews and random runs
    bool operator==(const SymbolSettings&) const = default;
};

// Words on the canvas: a card at `position` or, where it lists ops, the title of a frame around them.
struct Note {
    int id = 0;
    GraphId graph;
    std::string text;
    Position position;
    std::vector<OpId> ops; // may name some that have since been removed
};

struct ModelAnnotations {
    std::vector<Note> notes;
    std::map<std::string, SymbolSettings, std::less<>> symbols;
    std::vector<OrderRule> orderRules;
    std::optional<Policy> policy; // that the editor shows and runs
    std::shared_ptr<const TrainingSetup> training;
    std::shared_ptr<const IpuSettings> ipu;
    std::shared_ptr<const Lesson> lesson;
    std::shared_ptr<const SavedView> view;
    std::vector<Snapshot> runs;              // the model as each run of training left it, the oldest first
    std::shared_ptr<const RunRecord> record; // of a model among those
    std::map<std::string, Stored> files;     // the bytes of a lesson's pictures and data, by relative path
};

// The annotations of an op, tensor or model; the defaults where it has none.
template <class Owner>
const auto& annotationsOf(const Owner& owner) {
    static const typename decltype(owner.annotations)::element_type kDefaults{};
    return owner.annotations ? *owner.annotations : kDefaults;
}

// Replaces the annotations of `owner` with a copy that `change` has altered.
template <class Owner, class Change>
void annotate(Owner& owner, Change&& change) {
    auto next = annotationsOf(owner);
    std::forward<Change>(change)(next);
    owner.annotations = std::make_shared<const decltype(next)>(std::move(next));
}

} // namespace tensorloom
