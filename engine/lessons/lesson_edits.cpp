#include "engine/lessons/lesson_edits.h"

#include "engine/lessons/checks.h"

namespace tensorloom {

Result<Snapshot> setLesson(const Snapshot& model, Lesson lesson) {
    const std::vector<LessonStep>& former = lessonOf(*model).steps;
    for (int number = 0; number < lesson.steps.size(); ++number) {
        const LessonStep& step = lesson.steps[number];
        if (std::ranges::contains(former, step)) // a fault that came with the file must not block other edits
            continue;
        const Result<void> read = attempt([&] {
            orFail(judge(step.check, {*model}));
            for (const std::string& highlight : step.highlights)
                orFail(partsNamed(*model, highlight));
        });
        if (!read)
            return failure("Step {}: {}", number + 1, read.error().message);
    }
    return edited(model, [&](ModelEdit& edit) {
        annotate(edit.changeModel(), [&](ModelAnnotations& annotations) {
            annotations.lesson = lesson.steps.empty() ? nullptr : std::make_shared<Lesson>(std::move(lesson));
        });
    });
}

} // namespace tensorloom
