#pragma once

#include "engine/edits/parts.h"
#include "engine/graph/lesson.h"

namespace tensorloom {

struct Shapes;

// All that a check may look at. A figure is absent until it is known for this very model.
struct StudentWork {
    const Model& model;
    const Shapes* shapes = nullptr;
    Parts selection;
    std::string answer;
    bool isBackwardShown = false;
    std::optional<double> accuracy; // of the last training run, from 0 to 1
    std::optional<int64_t> peakBytes;
    std::optional<bool> fitsOnIpus;
    // A value or gradient that a run or the debugger has shown.
    std::function<std::optional<Array>(TensorId tensor, bool isGradient)> seen;
};

struct Verdict {
    bool holds = false;
    std::string hint; // why not, where that is more than "not yet"
};

// One kind of check, as a teacher meets it. A field that the kind does not use has no label.
struct CheckKind {
    std::string_view title;
    std::string_view subjectLabel;
    std::string_view valueLabel;
    std::string_view explanation;
    Verdict (*judge)(const LessonCheck&, const StudentWork&);
};

// In the order of LessonCheck::Kind.
std::span<const CheckKind> checkKinds();

// Fails for a check that no work could meet, such as one whose number cannot be read.
Result<Verdict> judge(const LessonCheck& check, const StudentWork& work);

} // namespace tensorloom
