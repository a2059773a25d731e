// Laying a model on IPUs: the IPU menu, and the record of the feature.

#include "ui/workbench/feature.h"

#include "engine/lessons/checks.h"
#include "ui/features/ipu/ipu_panel.h"
#include "ui/features/ipu/pages.h"
#include "ui/features/ipu/placing.h"
#include "ui/features/ipu/popart_dialog.h"
#include "ui/workbench/workbench.h"

namespace tensorloom::ui {
namespace {

IpuPanel& panelOf(const Workbench& workbench) {
    return workbench.current()->panel<IpuPanel>("IPU");
}

IpuPanel& shownPanel(const Workbench& workbench) {
    workbench.current()->showPanel("IPU");
    return panelOf(workbench);
}

bool hasReport(const Workbench& workbench) {
    const Estimator& estimator = panelOf(workbench).estimator();
    return estimator.report() && estimator.isCurrent();
}

void keepPlacement(Workbench& workbench) {
    documentIn(workbench).apply({"keep_placement", shownPanel(workbench).estimator().report()->ipuOf});
}

void shardAutomatically(Workbench& workbench) {
    documentIn(workbench).apply({"shard"});
    shownPanel(workbench);
}

template <IpuPanel::Page Page>
constexpr Action pageAction(const char* id, const char* name, const char* keys, const char* tip) {
    return {id, name, keys, tip, Needs::Document, [](Workbench& w) { shownPanel(w).showPage(Page); }};
}

constexpr Action kIpu[] = {
    {"file.popart", "Export for PopART…", "", "Write the model and a script for Graphcore's runtime", Needs::Document,
     [](Workbench& w) { askToExportForPopart(w.current(), documentIn(w)); }, nullptr, nullptr, nullptr, "file.picture"},
    pageAction<IpuPanel::Tiles>("ipu.tiles", "IPU Tiles", "Ctrl+I", "Estimate whether the model fits, tile by tile"),
    pageAction<IpuPanel::Memory>("ipu.memory", "IPU Memory over Time", "", "Show a tile's memory at each step"),
    pageAction<IpuPanel::Trace>("ipu.trace", "IPU Trace", "", "Show sync, exchange and compute at each step"),
    pageAction<IpuPanel::Pipeline>("ipu.pipeline", "IPU Pipeline", "", "Show how micro-batches fill the IPUs"),
    pageAction<IpuPanel::Remedies>("ipu.remedies", "IPU Remedies", "", "List what may make room, with its effect"),
    pageAction<IpuPanel::Layers>("ipu.layers", "IPU Layers", "", "Break cycles and memory down by layer"),
    {"ipu.fit", "Find the Fit", "", "Search for the fastest settings that fit on the IPUs", Needs::Document,
     [](Workbench& w) {
         shownPanel(w).showPage(IpuPanel::Fit);
         panelOf(w).estimator().findFit();
     }},
    pageAction<IpuPanel::Outputs>("ipu.outputs", "IPU Outputs", "", "Compare the outputs with the CPU's"),
    {"ipu.place", "-Place on IPU…", "Ctrl+Shift+I", "Choose the IPU of the selected ops", Needs::Ops,
     [](Workbench& w) { askForIpu(w.current()->canvas(), [&w] { shownPanel(w); }); }},
    {"ipu.keep", "Keep This Placement", "", "Fix every op on the IPU that it has now", Needs::Document, keepPlacement,
     nullptr, hasReport},
    {"ipu.shard", "Shard Automatically", "", "Forget the IPUs that were chosen by hand, and balance the memory",
     Needs::Document, shardAutomatically},
    {"ipu.export", "-Export IPU Report…", "", "Write the settings, and the reports before and after, as text",
     Needs::Document, [](Workbench& w) { askToExportIpuReport(w.current(), panelOf(w).estimator()); }, "export",
     hasReport},
};

} // namespace

Feature ipuFeature() {
    const auto reportFit = [](const DocumentView& view, StudentWork& work) {
        if (const Estimator& estimator = view.panel<IpuPanel>("IPU").estimator();
            estimator.report() && estimator.isCurrent())
            work.fitsOnIpus = estimator.report()->verdict.fits();
    };
    return {Workspace::Ipu,
            {kIpu},
            {{"IPU", "Whether the model fits on IPUs, and what to change", Panel::Place::Job, 6,
              [](DocumentView& view) -> QWidget* { return new IpuPanel(view); }}},
            describePlacement,
            nullptr,
            reportFit};
}

} // namespace tensorloom::ui
