// Taking and writing lessons: the Lesson menu, and the record of the feature.

#include "ui/workbench/feature.h"

#include "engine/export/save.h"
#include "engine/lessons/lesson_edits.h"
#include "ui/features/lessons/lesson_panel.h"
#include "ui/features/lessons/step_dialog.h"
#include "ui/kit/dialogs.h"
#include "ui/workbench/workbench.h"

namespace tensorloom::ui {
namespace {

LessonPanel& lessonIn(const Workbench& workbench) {
    return workbench.current()->panel<LessonPanel>("Lesson");
}

template <int Offset>
bool hasStepAt(const Workbench& workbench) {
    const int number = lessonIn(workbench).stepNumber() + Offset;
    return number >= 0 && number < lessonIn(workbench).stepCount();
}

template <int Offset>
void goBy(Workbench& workbench) {
    lessonIn(workbench).goTo(lessonIn(workbench).stepNumber() + Offset);
}

template <int Offset>
void moveStep(Workbench& workbench) {
    const int number = lessonIn(workbench).stepNumber();
    Lesson lesson = lessonOf(documentIn(workbench).model());
    std::swap(lesson.steps.at(number), lesson.steps.at(number + Offset));
    documentIn(workbench).apply({"set_lesson", lesson}, "Move Lesson Step");
    goBy<Offset>(workbench);
}

void removeStep(Workbench& workbench) {
    Lesson lesson = lessonOf(documentIn(workbench).model());
    lesson.steps.erase(lesson.steps.begin() + lessonIn(workbench).stepNumber());
    documentIn(workbench).apply({"set_lesson", lesson}, "Remove Lesson Step");
}

void tryAsStudent(Workbench& workbench) {
    Document& document = documentIn(workbench);
    document.derive([&document, folder = document.dataFolder()](const Snapshot& model, const std::stop_token&) {
        return [&document, handOut = orFail(asHandOut(model, folder))] {
            document.openDerived(handOut, " as a student", [](Document& copy) {
                emit copy.announced("This is a copy, as students get it. Close its tab to go on writing.", false);
            });
        };
    });
}

void askToHandOut(Workbench& workbench) {
    Document& document = documentIn(workbench);
    askForFileToWrite(workbench.current(), "Hand Out", document.suggestedPath("_handout.onnx"), "ONNX models (*.onnx)",
                      [&document](const QString& path) {
                          document.writeAside(path, [model = document.shown(), folder = document.dataFolder(), path] {
                              return attempt(
                                  [&] { orFail(saveModel(orFail(asHandOut(model, folder)), path.toStdString())); });
                          });
                      });
}

constexpr Action kLesson[] = {
    {"lesson.next", "Next Step of the Lesson", "Ctrl+PgDown", "Go on, whether this step is done or not",
     Needs::Document, goBy<1>, nullptr, hasStepAt<1>},
    {"lesson.previous", "Previous Step of the Lesson", "Ctrl+PgUp", "Read the step before this one again",
     Needs::Document, goBy<-1>, nullptr, hasStepAt<-1>},
    {"lesson.present", "Presentation Mode", "F12", "Fill the screen, with large type and no spare panels",
     Needs::Nothing, [](Workbench& w) { w.setPresenting(!w.isPresenting()); }, nullptr, nullptr,
     [](const Workbench& w) { return w.isPresenting(); }},
    {"lesson.add", "-Add Lesson Step…", "", "Write a step after this one; the first makes this model a lesson",
     Needs::Document, [](Workbench& w) { askToWriteStep(*w.current(), true); }},
    {"lesson.edit", "Edit Lesson Step…", "", "Change this step's text, highlights and check", Needs::Document,
     [](Workbench& w) { askToWriteStep(*w.current(), false); }, nullptr, hasStepAt<0>},
    {"lesson.earlier", "Move Lesson Step Earlier", "", "Swap this step with the one before it", Needs::Document,
     moveStep<-1>, nullptr, hasStepAt<-1>},
    {"lesson.later", "Move Lesson Step Later", "", "Swap this step with the one after it", Needs::Document, moveStep<1>,
     nullptr, hasStepAt<1>},
    {"lesson.remove", "Remove Lesson Step", "", "Without its last step, a lesson is a plain model again",
     Needs::Document, removeStep, nullptr, hasStepAt<0>},
    {"lesson.try", "-Try as a Student", "", "Open a copy of the lesson at its first step", Needs::Document,
     tryAsStudent, nullptr, hasStepAt<0>},
    {"lesson.handOut", "Hand Out…", "",
     "Write one file with the lesson, its pictures and its data, and without your progress", Needs::Document,
     askToHandOut, nullptr, hasStepAt<0>},
};

} // namespace

Feature lessonsFeature() {
    return {Workspace::Build, {kLesson}, {{"Lesson", "", Panel::Place::Guide, 0, [](DocumentView& view) -> QWidget* {
                                               return new LessonPanel(view);
                                           }}}};
}

} // namespace tensorloom::ui
