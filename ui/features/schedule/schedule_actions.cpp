// The order of execution and its memory: the Schedule menu, and the record of the feature.

#include "engine/base/platform.h"
#include "engine/export/save.h"
#include "engine/schedule/plan_table.h"
#include "engine/schedule/rules.h"
#include "ui/features/schedule/memory_strip.h"
#include "ui/features/schedule/ordering_fields.h"
#include "ui/features/schedule/schedule_panel.h"
#include "ui/kit/controls.h"
#include "ui/kit/dialogs.h"
#include "ui/workbench/feature.h"
#include "ui/workbench/workbench.h"

#include <QFileInfo>

namespace tensorloom::ui {
namespace {

SchedulePanel& schedulePanelOf(const Workbench& workbench) {
    return workbench.current()->panel<SchedulePanel>("Schedule");
}

const Chart& chartOf(const Workbench& workbench) {
    return schedulePanelOf(workbench).timeline().chart();
}

SchedulePanel& shownPanel(const Workbench& workbench) {
    workbench.current()->showPanel("Schedule");
    return schedulePanelOf(workbench);
}

// An order is only used with the snapshot that it was made for.
bool hasSchedule(const Workbench& workbench) {
    const ScheduleReport* schedule = documentIn(workbench).analysis().schedule().get();
    return schedule && schedule->stepCount() > 0 && schedule->model == documentIn(workbench).snapshot();
}

bool isSearching(const Workbench& workbench) {
    return documentIn(workbench).planner().stage() == Planner::Stage::LongSearch;
}

void measureMemory(Workbench& workbench) {
    shownPanel(workbench).timeline().setFocus();
    documentIn(workbench).runner().run(documentIn(workbench).snapshot(), true);
}

const std::vector<OpId>& orderOf(const Workbench& workbench) {
    return documentIn(workbench).analysis().schedule()->plan->order;
}

bool isSelectionPinned(const Workbench& workbench) {
    const Document& document = documentIn(workbench);
    return annotationsOf(document.model()[document.selection().begin()->op]).isPinned.value_or(false);
}

void togglePins(Workbench& workbench) {
    const std::vector<OpId> ops = opsAmong(documentIn(workbench).selection());
    const bool pins = !isSelectionPinned(workbench);
    documentIn(workbench).applyAll(pins ? "Pin" : "Unpin",
                                   {{"set_order", orderOf(workbench)}, {"set_pinned", ops, pins}});
}

void askWhereToExport(Workbench& workbench, const QString& title, const QString& ending, const QString& filter,
                      const PathChosen& chosen) {
    askForFileToWrite(workbench.current(), title, documentIn(workbench).suggestedPath(ending), filter, chosen);
}

void exportOrdered(Workbench& workbench) {
    Document& document = documentIn(workbench);
    askWhereToExport(workbench, "Export in This Order", "_ordered.onnx", "ONNX models (*.onnx)",
                     [&document, schedule = document.analysis().schedule()](const QString& path) {
                         const auto write = [schedule, path] {
                             return attempt([&] {
                                 const Snapshot ordered = orFail(applyEdit(
                                     schedule->model, {"set_order", schedule->plan->wholeOrder(*schedule->model)}));
                                 orFail(exportModel(ordered, path.toStdString()));
                             });
                         };
                         document.writeAside(path, write, {{.message = std::string(kRuntimesMayReorder)}});
                     });
}

void exportTable(Workbench& workbench) {
    askWhereToExport(workbench, "Export the Schedule as a Table", "_schedule.csv", "Tables (*.csv)",
                     [&document = documentIn(workbench), chart = chartOf(workbench)](const QString& path) {
                         document.writeAside(path, [chart, path] {
                             return writeFile(path.toStdString(),
                                              planAsCsv(*chart.schedule->model, chart.plan(), chart.measuredBytes));
                         });
                     });
}

// Painted on the GUI thread, which owns the theme.
void exportPicture(Workbench& workbench) {
    Chart chart = chartOf(workbench);
    chart.size = {1400, 480};
    chart.selection.clear();
    askWhereToExport(workbench, "Export the Timeline", "_schedule.png", "Pictures (*.png *.svg)",
                     [&document = documentIn(workbench), chart](const QString& path) {
                         document.writeAside(path, [written = writeChart(chart, path)] { return written; });
                     });
}

constexpr Action kSchedule[] = {
    {"schedule.peak", "Jump to the Peak", "P", "List what is live where memory is highest", Needs::Document,
     [](Workbench& w) { shownPanel(w).jumpToPeak(); }, nullptr, hasSchedule},
    {"schedule.play", "Play the Schedule", "Ctrl+Space", "Light up each op in turn, with the wires that are live",
     Needs::Document, [](Workbench& w) { shownPanel(w).timeline().setPlaying(!shownPanel(w).timeline().isPlaying()); },
     nullptr, hasSchedule},
    {"schedule.measure", "Measure Memory", "", "Run op by op, and overlay the bytes that each step held",
     Needs::Document, measureMemory, nullptr, hasSchedule},
    {"schedule.lengths", "Peak Against Length", "", "Plot a language model's peak and cache by the length of its text",
     Needs::Document, [](Workbench& w) { shownPanel(w).showLengths(); }},
    {"schedule.improve", "-Find a Better Order", "Ctrl+M", "Search for a lower peak until it is proved, or stopped",
     Needs::Document, [](Workbench& w) { shownPanel(w).findBetterOrder(); }, nullptr,
     [](const Workbench& w) { return hasSchedule(w) && !isSearching(w); }},
    {"schedule.stop", "Stop Searching", "Esc", "Keep the best order so far", Needs::Document,
     [](Workbench& w) { documentIn(w).planner().finishSearch(); }, nullptr, isSearching},
    {"schedule.share", "Share Buffers", "", "Let views and in-place ops use their operand's memory", Needs::Document,
     [](Workbench& w) { documentIn(w).planner().setSharesBuffers(!documentIn(w).planner().sharesBuffers()); }, nullptr,
     nullptr, [](const Workbench& w) { return documentIn(w).planner().sharesBuffers(); }},
    {"schedule.earlier", "-Run a Step Earlier", "Alt+Left", "Swap the selected op with the one before it", Needs::OneOp,
     [](Workbench& w) { shownPanel(w).timeline().nudgeSelection(-1); }, nullptr, hasSchedule},
    {"schedule.later", "Run a Step Later", "Alt+Right", "Swap the selected op with the one after it", Needs::OneOp,
     [](Workbench& w) { shownPanel(w).timeline().nudgeSelection(1); }, nullptr, hasSchedule},
    {"schedule.pin", "Pin to Its Step", "Shift+P", "Keep the selected ops where they are when the order is searched",
     Needs::Ops, togglePins, nullptr, hasSchedule, isSelectionPinned},
    {"schedule.freeze", "Freeze the Order", "", "Add the rules that leave this order the only one", Needs::Document,
     [](Workbench& w) { documentIn(w).apply({"freeze_order", orderOf(w)}); }, nullptr, hasSchedule},
    {"schedule.clear", "Remove All Ordering", "", "Remove every rule, pin, priority, phase and stage", Needs::Document,
     [](Workbench& w) { documentIn(w).apply({"clear_ordering"}); }},
    {"schedule.exportModel", "-Export Ordered ONNX…", "", "Write a plain model with its ops in this order",
     Needs::Document, exportOrdered, "export", hasSchedule},
    {"schedule.exportTable", "Export Schedule as CSV…", "", "Write each step with its memory, results and offsets",
     Needs::Document, exportTable, nullptr, hasSchedule},
    {"schedule.exportPicture", "Export Timeline Picture…", "", "Write the timeline as PNG or SVG", Needs::Document,
     exportPicture, nullptr, hasSchedule},
};

} // namespace

Feature scheduleFeature() {
    return {Workspace::Schedule,
            {kSchedule},
            {{"Schedule", "The order of execution, with its memory", Panel::Place::Job, 0,
              [](DocumentView& view) -> QWidget* { return new SchedulePanel(view.canvas()); }},
             {"Memory", "", Panel::Place::Strip, 0, makeMemoryStrip}},
            describeOrdering};
}

} // namespace tensorloom::ui
