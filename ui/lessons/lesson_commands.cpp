// The Lesson menu.

#include "engine/lessons/lesson_edits.h"
#include "ui/commands/tables.h"
#include "ui/lessons/lesson_panel.h"
#include "ui/lessons/step_dialog.h"
#include "ui/window/workspace.h"

namespace tensorloom::ui {
namespace {

using Needs = Command::Needs;

LessonPanel& lessonIn(const Workspace& workspace) {
    return workspace.current()->lesson();
}

template <int Offset>
bool hasStepAt(const Workspace& workspace) {
    const int number = lessonIn(workspace).stepNumber() + Offset;
    return number >= 0 && number < lessonIn(workspace).stepCount();
}

template <int Offset>
void goBy(Workspace& workspace) {
    lessonIn(workspace).goTo(lessonIn(workspace).stepNumber() + Offset);
}

template <int Offset>
void moveStep(Workspace& workspace) {
    const int number = lessonIn(workspace).stepNumber();
    workspace.current()->document().applyToLooks("Move Lesson Step", [&](const Snapshot& model) {
        Lesson lesson = lessonOf(*model);
        std::swap(lesson.steps.at(number), lesson.steps.at(number + Offset));
        return setLesson(model, std::move(lesson));
    });
    goBy<Offset>(workspace);
}

void removeStep(Workspace& workspace) {
    workspace.current()->document().applyToLooks("Remove Lesson Step", [&](const Snapshot& model) {
        Lesson lesson = lessonOf(*model);
        lesson.steps.erase(lesson.steps.begin() + lessonIn(workspace).stepNumber());
        return setLesson(model, std::move(lesson));
    });
}

constexpr Command kLesson[] = {
    {"lesson.next", "Next Step of the Lesson", "Ctrl+PgDown", "Go on, whether this step is done or not",
     Needs::Document, goBy<1>, nullptr, hasStepAt<1>},
    {"lesson.previous", "Previous Step of the Lesson", "Ctrl+PgUp", "Read the step before this one again",
     Needs::Document, goBy<-1>, nullptr, hasStepAt<-1>},
    {"lesson.present", "Presentation Mode", "F12", "Fill the screen, with large type and no spare panels",
     Needs::Nothing, [](Workspace& w) { w.setPresenting(!w.isPresenting()); }, nullptr, nullptr,
     [](const Workspace& w) { return w.isPresenting(); }},
    {"lesson.add", "-Add Lesson Step…", "", "Write a step after this one; the first makes this model a lesson",
     Needs::Document, [](Workspace& w) { askToWriteStep(*w.current(), true); }},
    {"lesson.edit", "Edit Lesson Step…", "", "Change this step's text, highlights and check", Needs::Document,
     [](Workspace& w) { askToWriteStep(*w.current(), false); }, nullptr, hasStepAt<0>},
    {"lesson.earlier", "Move Lesson Step Earlier", "", "Swap this step with the one before it", Needs::Document,
     moveStep<-1>, nullptr, hasStepAt<-1>},
    {"lesson.later", "Move Lesson Step Later", "", "Swap this step with the one after it", Needs::Document, moveStep<1>,
     nullptr, hasStepAt<1>},
    {"lesson.remove", "Remove Lesson Step", "", "Without its last step, a lesson is a plain model again",
     Needs::Document, removeStep, nullptr, hasStepAt<0>},
};

} // namespace

std::span<const Command> lessonCommands() {
    return kLesson;
}

} // namespace tensorloom::ui
