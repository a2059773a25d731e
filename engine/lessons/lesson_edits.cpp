#include "engine/lessons/lesson_edits.h"

#include "engine/graph/saved_view.h"
#include "engine/lessons/checks.h"
#include "engine/onnx/attachments.h"
#include "engine/training/attached_data.h"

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

Result<Snapshot> attachFile(const Snapshot& model, const std::string& name, const Stored& bytes) {
    return edited(model, [&](ModelEdit& edit) {
        if (name.empty() || bytesIn(bytes).empty())
            fail("A file to attach needs a name and some bytes.");
        annotate(edit.changeModel(), [&](ModelAnnotations& notes) { notes.files[name] = bytes; });
    });
}

Result<Snapshot> asHandOut(const Snapshot& lesson, const std::filesystem::path& folder) {
    return withDataAttached(lesson, folder).and_then([](const Snapshot& model) {
        SavedView view = savedViewOf(*model);
        view.lessonStep = 0;
        view.stepsDone.clear();
        const auto isNeeded = [&](const std::string& name) {
            return name.contains('/') ? isAttached(*model, trainingSetupOf(*model).data.name)
                                      : std::ranges::any_of(lessonOf(*model).steps, [&](const LessonStep& step) {
                                            return (step.words + step.hint + step.afterword).contains(name);
                                        });
        };
        return edited(model, [&](ModelEdit& edit) {
            annotate(edit.changeModel(), [&](ModelAnnotations& notes) {
                notes.view = std::make_shared<const SavedView>(view);
                notes.runs.clear();
                std::erase_if(notes.files, [&](const auto& entry) { return !isNeeded(entry.first); });
            });
        });
    });
}

} // namespace tensorloom
