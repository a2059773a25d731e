// The profiler's part of the Run menu.

#include "ui/commands/tables.h"
#include "ui/profile/profile_panel.h"
#include "ui/window/workspace.h"

namespace tensorloom::ui {
namespace {

ProfilePanel& panelOf(const Workspace& workspace) {
    return *workspace.current()->findChild<ProfilePanel*>();
}

constexpr Command kProfile[] = {
    {"run.profile", "-Profile", "Ctrl+F5", "Time each step of a run on the CPU", Command::Needs::Document,
     [](Workspace& w) {
         w.current()->showPanel(&panelOf(w));
         panelOf(w).measure();
     }},
    {"run.trace", "Export Chrome Trace…", "", "Write the last profile as JSON, which Perfetto opens",
     Command::Needs::Document, [](Workspace& w) { panelOf(w).askToExportTrace(); }, nullptr,
     [](const Workspace& w) { return panelOf(w).report() != nullptr; }},
};

} // namespace

std::span<const Command> profileCommands() {
    return kProfile;
}

} // namespace tensorloom::ui
