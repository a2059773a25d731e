// The Schedule menu.

#include "engine/base/platform.h"
#include "engine/export/save.h"
#include "engine/schedule/plan_table.h"
#include "engine/schedule/rules.h"
#include "ui/commands/tables.h"
#include "ui/dialogs/dialogs.h"
#include "ui/schedule/schedule_panel.h"
#include "ui/widgets/controls.h"
#include "ui/window/workspace.h"

#include <QDir>
#include <QFileInfo>

namespace tensorloom::ui {
namespace {

using Needs = Command::Needs;

const Chart& chartOf(const Workspace& workspace) {
    return workspace.current()->schedulePanel().timeline().chart();
}

SchedulePanel& shownPanel(const Workspace& workspace) {
    workspace.current()->schedulePanel().bringForward();
    return workspace.current()->schedulePanel();
}

// An order is only used with the snapshot that it was made for.
bool hasSchedule(const Workspace& workspace) {
    const ScheduleReport* schedule = documentIn(workspace).analysis().schedule().get();
    return schedule && schedule->stepCount() > 0 && schedule->model == documentIn(workspace).snapshot();
}

bool isSearching(const Workspace& workspace) {
    return documentIn(workspace).planner().stage() == Planner::Stage::LongSearch;
}

void measureMemory(Workspace& workspace) {
    shownPanel(workspace).timeline().setFocus();
    documentIn(workspace).runner().run(documentIn(workspace).snapshot(), true);
}

void editWithOrder(Workspace& workspace, const QString& label,
                   const std::function<Result<Snapshot>(const Snapshot&, std::span<const OpId>)>& edit) {
    Document& document = documentIn(workspace);
    const std::shared_ptr<const ScheduleReport> schedule = document.analysis().schedule();
    document.applyToLooks(label, [&](const Snapshot& model) { return edit(model, schedule->plan->order); });
}

bool isSelectionPinned(const Workspace& workspace) {
    const Document& document = documentIn(workspace);
    return annotationsOf(document.model()[document.selection().begin()->op]).isPinned.value_or(false);
}

void togglePins(Workspace& workspace) {
    const std::vector<OpId> ops = opsAmong(documentIn(workspace).selection());
    const bool pins = !isSelectionPinned(workspace);
    editWithOrder(workspace, pins ? "Pin" : "Unpin", [&](const Snapshot& model, std::span<const OpId> order) {
        return withOrder(model, order).and_then([&](const Snapshot& next) { return setPinned(next, ops, pins); });
    });
}

void askWhereToExport(Workspace& workspace, const QString& title, const QString& ending, const QString& filter,
                      const PathChosen& chosen) {
    const Document& document = documentIn(workspace);
    const QString name = QFileInfo(document.title()).completeBaseName() + ending;
    askForFileToWrite(workspace.current(), title,
                      document.path().isEmpty() ? name : QFileInfo(document.path()).dir().filePath(name), filter,
                      chosen);
}

void exportOrdered(Workspace& workspace) {
    Document& document = documentIn(workspace);
    askWhereToExport(workspace, "Export in This Order", "_ordered.onnx", "ONNX models (*.onnx)",
                     [&document, schedule = document.analysis().schedule()](const QString& path) {
                         const auto write = [schedule, path] {
                             return attempt([&] {
                                 const Snapshot ordered = orFail(withOrder(schedule->model, schedule->plan->order));
                                 orFail(exportModel(ordered, path.toStdString()));
                             });
                         };
                         if (QFileInfo(path) == QFileInfo(document.path()))
                             document.markUnsaved(); // the file loses what only the editor knows
                         document.writeAside(path, write, {{.message = std::string(kRuntimesMayReorder)}});
                     });
}

void exportTable(Workspace& workspace) {
    askWhereToExport(workspace, "Export the Schedule as a Table", "_schedule.csv", "Tables (*.csv)",
                     [&document = documentIn(workspace), chart = chartOf(workspace)](const QString& path) {
                         document.writeAside(path, [chart, path] {
                             return writeFile(path.toStdString(),
                                              planAsCsv(*chart.schedule->model, chart.plan(), chart.measuredBytes));
                         });
                     });
}

// Painted on the GUI thread, which owns the theme.
void exportPicture(Workspace& workspace) {
    Chart chart = chartOf(workspace);
    chart.size = {1400, 480};
    chart.selection.clear();
    askWhereToExport(workspace, "Export the Timeline", "_schedule.png", "Pictures (*.png *.svg)",
                     [&document = documentIn(workspace), chart](const QString& path) {
                         document.writeAside(path, [written = writeChart(chart, path)] { return written; });
                     });
}

constexpr Command kSchedule[] = {
    {"schedule.peak", "Jump to the Peak", "P", "List what is live where memory is highest", Needs::Document,
     [](Workspace& w) { shownPanel(w).jumpToPeak(); }, nullptr, hasSchedule},
    {"schedule.play", "Play the Schedule", "Ctrl+Space", "Light up each op in turn, with the wires that are live",
     Needs::Document, [](Workspace& w) { shownPanel(w).timeline().setPlaying(!shownPanel(w).timeline().isPlaying()); },
     nullptr, hasSchedule},
    {"schedule.measure", "Measure Memory", "", "Run op by op, and overlay the bytes that each step held",
     Needs::Document, measureMemory, nullptr, hasSchedule},
    {"schedule.improve", "-Find a Better Order", "Ctrl+M", "Search for a lower peak until it is proved, or stopped",
     Needs::Document, [](Workspace& w) { shownPanel(w).findBetterOrder(); }, nullptr,
     [](const Workspace& w) { return hasSchedule(w) && !isSearching(w); }},
    {"schedule.stop", "Stop Searching", "Esc", "Keep the best order so far", Needs::Document,
     [](Workspace& w) { documentIn(w).planner().finishSearch(); }, nullptr, isSearching},
    {"schedule.share", "Share Buffers", "", "Let views and in-place ops use their operand's memory", Needs::Document,
     [](Workspace& w) { documentIn(w).planner().setSharesBuffers(!documentIn(w).planner().sharesBuffers()); }, nullptr,
     nullptr, [](const Workspace& w) { return documentIn(w).planner().sharesBuffers(); }},
    {"schedule.earlier", "-Run a Step Earlier", "Alt+Left", "Swap the selected op with the one before it", Needs::OneOp,
     [](Workspace& w) { shownPanel(w).timeline().nudgeSelection(-1); }, nullptr, hasSchedule},
    {"schedule.later", "Run a Step Later", "Alt+Right", "Swap the selected op with the one after it", Needs::OneOp,
     [](Workspace& w) { shownPanel(w).timeline().nudgeSelection(1); }, nullptr, hasSchedule},
    {"schedule.pin", "Pin to Its Step", "Shift+P", "Keep the selected ops where they are when the order is searched",
     Needs::Ops, togglePins, nullptr, hasSchedule, isSelectionPinned},
    {"schedule.freeze", "Freeze the Order", "", "Add the rules that leave this order the only one", Needs::Document,
     [](Workspace& w) { editWithOrder(w, "Freeze the Order", freezeOrder); }, nullptr, hasSchedule},
    {"schedule.clear", "Remove All Ordering", "", "Remove every rule, pin, priority, phase and stage", Needs::Document,
     [](Workspace& w) { documentIn(w).applyToLooks("Remove All Ordering", clearOrdering); }},
    {"schedule.exportModel", "-Export Ordered ONNX…", "", "Write a plain model with its ops in this order",
     Needs::Document, exportOrdered, "export", hasSchedule},
    {"schedule.exportTable", "Export Schedule as CSV…", "", "Write each step with its memory, results and offsets",
     Needs::Document, exportTable, nullptr, hasSchedule},
    {"schedule.exportPicture", "Export Timeline Picture…", "", "Write the timeline as PNG or SVG", Needs::Document,
     exportPicture, nullptr, hasSchedule},
};

} // namespace

std::span<const Command> scheduleCommands() {
    return kSchedule;
}

} // namespace tensorloom::ui
