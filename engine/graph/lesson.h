#pragma once

#include "engine/graph/annotations.h"

namespace tensorloom {

// What a step waits for. engine/lessons/checks.cpp says what `subject` and `value` mean to each kind.
struct LessonCheck {
    enum class Kind {
        Nothing,
        Answer,
        Selected,
        Found,
        Sound,
        Seen,
        Gradient,
        Backward,
        Accuracy,
        Peak,
        Calls,
        Fits,
        Runs
    };
    static constexpr std::string_view kNames[] = {"nothing", "answer",   "selected", "found",    "sound",
                                                  "value",   "gradient", "backward", "accuracy", "peak",
                                                  "calls",   "fits",     "runs"};

    Kind kind = Kind::Nothing;
    std::string subject;
    std::string value;
    bool operator==(const LessonCheck&) const = default;
};

struct LessonStep {
    std::string title;
    std::string words;
    std::vector<std::string> highlights; // names of ops and tensors, or searches
    std::string panel;                   // the title of one to bring forward
    std::optional<bool> showsBackward;   // where absent, the view stays as it is
    LessonCheck check;
    std::string afterword;   // shown once the check holds
    std::string hint;        // shown when the student asks
    bool isMarkdown = false; // its words, afterword and hint, with formulas between dollar signs
    bool operator==(const LessonStep&) const = default;
};

// Steps that guide a student through a document.
struct Lesson {
    std::string title;
    std::vector<LessonStep> steps;
    bool operator==(const Lesson&) const = default;
};

// Without steps where the model has none.
inline const Lesson& lessonOf(const Model& model) {
    static const Lesson kNone;
    return annotationsOf(model).lesson ? *annotationsOf(model).lesson : kNone;
}

} // namespace tensorloom
