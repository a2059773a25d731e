// Running, debugging and profiling: the Run menu, and the record of the feature.

#include "ui/workbench/feature.h"

#include "ui/document/debugger.h"
#include "ui/features/run/debug_overlay.h"
#include "ui/features/run/debug_panel.h"
#include "ui/features/run/input_files.h"
#include "ui/features/run/panels.h"
#include "ui/features/run/profile_panel.h"
#include "ui/workbench/workbench.h"

namespace tensorloom::ui {
namespace {

ProfilePanel& panelOf(const Workbench& workbench) {
    return workbench.current()->panel<ProfilePanel>("Profile");
}

void runModel(Workbench& workbench) {
    Document& document = documentIn(workbench);
    if (document.runner().isMemoryWatched())
        document.runner().run(document.snapshot(), true);
    else
        document.debugger().runOrContinue();
}

// It also has the canvas show the debugger's values, and take files as inputs.
QWidget* makeDebugPanel(DocumentView& view) {
    Document& document = view.document();
    auto* panel = new DebugPanel(document);
    const auto fileIn = [&view](const QMimeData& dragged) {
        const bool isForTraining =
            view.workspace() == Workspace::Train || view.document().model().main().outputs.empty();
        const QString path = inputFileIn(dragged);
        return isForTraining && path.endsWith(".txt", Qt::CaseInsensitive) ? QString() : path;
    };
    view.canvas().setFileDrop({fileIn, dropInputFile});
    QObject::connect(&document.debugger(), &Debugger::changed, panel,
                     [&document] { showDebugOverlay(document, document.debugger()); });
    QObject::connect(&document.debugger(), &Debugger::attentionWanted, panel, [&view] {
        if (!view.document().runner().isMemoryWatched())
            view.showPanel("Debug");
    });
    return panel;
}

constexpr Action kRun[] = {
    {"run.run", "Run", "F5; Ctrl+Return", "Compute the outputs, or go on to the next breakpoint", Needs::Document,
     runModel, "run", [](const Workbench& w) { return !documentIn(w).runner().isBusy(); }},
    {"run.preview", "Preview Value", "V", "Show this tensor's elements; Ctrl+Shift+click does too", Needs::OneTensor,
     [](Workbench& w) { documentIn(w).debugger().preview(selectedTensor(w)); }},
    {"run.stop", "Stop", "Shift+F5", "Cancel the run or the rewrite, or stop training or debugging", Needs::Document,
     [](Workbench& w) {
         documentIn(w).cancel();
         documentIn(w).debugger().stop();
     },
     "stop", [](const Workbench& w) { return documentIn(w).canCancel() || documentIn(w).debugger().isStepping(); }},
    {"run.profile", "-Profile", "Ctrl+F5", "Time each step of a run on the CPU", Needs::Document,
     [](Workbench& w) {
         w.current()->showPanel("Profile");
         panelOf(w).measure();
     }},
    {"run.trace", "Export Chrome Trace…", "", "Write the last profile as JSON, which Perfetto opens", Needs::Document,
     [](Workbench& w) { panelOf(w).askToExportTrace(); }, nullptr,
     [](const Workbench& w) { return panelOf(w).report() != nullptr; }},
};

} // namespace

Feature runFeature() {
    using enum Panel::Place;
    return {Workspace::Run,
            {kRun, debugActions()},
            {{"Values", "The inputs and outputs of a run", Job, 2, makeValuesPanel},
             {"Debug", "A run, one op at a time, forwards and backwards", Job, 3, makeDebugPanel},
             {"Generate", "A language model's text, a token at a time", Job, 4, makeGeneratePanel},
             {"Profile", "Where a run on the CPU spends its time", Job, 5,
              [](DocumentView& view) -> QWidget* { return new ProfilePanel(view.document()); }}}};
}

} // namespace tensorloom::ui
