// The IPU menu.

#include "engine/targets/ipu/placement.h"
#include "ui/commands/tables.h"
#include "ui/ipu/ipu_panel.h"
#include "ui/ipu/pages.h"
#include "ui/ipu/placing.h"
#include "ui/window/workspace.h"

namespace tensorloom::ui {
namespace {

using Needs = Command::Needs;

IpuPanel& panelOf(const Workspace& workspace) {
    return *workspace.current()->findChild<IpuPanel*>();
}

IpuPanel& shownPanel(const Workspace& workspace) {
    workspace.current()->showPanel(&panelOf(workspace));
    return panelOf(workspace);
}

bool hasReport(const Workspace& workspace) {
    const Estimator& estimator = panelOf(workspace).estimator();
    return estimator.report() && estimator.isCurrent();
}

void keepPlacement(Workspace& workspace) {
    const auto report = shownPanel(workspace).estimator().report();
    workspace.current()->document().applyToLooks(
        "Keep This Placement", [&](const Snapshot& model) { return ipu::keepPlacement(model, report->ipuOf); });
}

void shardAutomatically(Workspace& workspace) {
    workspace.current()->document().applyToLooks("Shard Automatically", ipu::shardAutomatically);
    shownPanel(workspace);
}

template <IpuPanel::Page Page>
constexpr Command pageCommand(const char* id, const char* name, const char* keys, const char* tip) {
    return {id, name, keys, tip, Needs::Document, [](Workspace& w) { shownPanel(w).showPage(Page); }};
}

constexpr Command kIpu[] = {
    pageCommand<IpuPanel::Tiles>("ipu.tiles", "IPU Tiles", "Ctrl+I", "Estimate whether the model fits, tile by tile"),
    pageCommand<IpuPanel::Memory>("ipu.memory", "IPU Memory over Time", "", "Show a tile's memory at each step"),
    pageCommand<IpuPanel::Trace>("ipu.trace", "IPU Trace", "", "Show sync, exchange and compute at each step"),
    pageCommand<IpuPanel::Pipeline>("ipu.pipeline", "IPU Pipeline", "", "Show how micro-batches fill the IPUs"),
    pageCommand<IpuPanel::Remedies>("ipu.remedies", "IPU Remedies", "", "List what may make room, with its effect"),
    pageCommand<IpuPanel::Outputs>("ipu.outputs", "IPU Outputs", "", "Compare the outputs with the CPU's"),
    {"ipu.place", "-Place on IPU…", "Ctrl+Shift+I", "Choose the IPU of the selected ops", Needs::Ops,
     [](Workspace& w) { askForIpu(w.current()->canvas(), [&w] { shownPanel(w); }); }},
    {"ipu.keep", "Keep This Placement", "", "Fix every op on the IPU that it has now", Needs::Document, keepPlacement,
     nullptr, hasReport},
    {"ipu.shard", "Shard Automatically", "", "Forget the IPUs that were chosen by hand, and balance the memory",
     Needs::Document, shardAutomatically},
    {"ipu.export", "-Export IPU Report…", "", "Write the settings, and the reports before and after, as text",
     Needs::Document, [](Workspace& w) { askToExportIpuReport(w.current(), panelOf(w).estimator()); }, "export",
     hasReport},
};

} // namespace

std::span<const Command> ipuCommands() {
    return kIpu;
}

} // namespace tensorloom::ui
