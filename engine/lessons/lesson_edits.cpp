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

void followRenaming(ModelEdit& edit, const std::string& from, const std::string& to) {
    Lesson lesson = lessonOf(edit.model());
    const auto follow = [&](std::string& nameOrSearch) {
        if (nameOrSearch == from) {
            nameOrSearch = to;
            return;
        }
        auto terms = nameOrSearch | std::views::split(' ') | std::ranges::to<std::vector<std::string>>();
        std::ranges::replace(terms, "name:" + from, "name:" + to);
        nameOrSearch = joined(terms, " ");
    };
    for (LessonStep& step : lesson.steps) {
        std::ranges::for_each(step.highlights, follow);
        follow(step.check.subject);
    }
    if (lesson != lessonOf(edit.model()))
        annotate(edit.changeModel(),
                 [&](ModelAnnotations& notes) { notes.lesson = std::make_shared<Lesson>(std::move(lesson)); });
}

} // namespace tensorloom
