#pragma once

#include "engine/graph/model.h"

#include <span>
#include <vector>

class QWidget;

namespace tensorloom {
struct StudentWork;
}

namespace tensorloom::ui {

class Analysis;
class DocumentView;
class Sheet;
class Workbench;

// What has to be open or selected for an action.
enum class Needs { Nothing, Document, Selection, Ops, OnePart, OneTensor, OneOp };

// Something that a user can ask for by menu, key, button or name.
struct Action {

    const char* id;   // "file.save": before the dot, its menu
    const char* text; // a leading "-" starts a new group in the menu
    const char* keys; // "F5; Ctrl+Return". The setting keys/ID overrides it
    const char* tip;
    Needs needs;
    void (*run)(Workbench&);
    const char* icon = nullptr;
    bool (*isEnabled)(const Workbench&) = nullptr; // asked once `needs` is met
    bool (*isChecked)(const Workbench&) = nullptr;
    const char* before = nullptr; // the id of the action that it stands before; else it goes last in its menu
};

// Each shows the canvas, and what one job needs.
enum class Workspace { Build, Schedule, Run, Train, Ipu };

struct WorkspaceWords {
    const char* title;
    const char* tip;
};

inline constexpr WorkspaceWords kWorkspaces[] = {{"Build", "Read and change the model"},
                                                 {"Schedule", "See the order of execution, with its memory"},
                                                 {"Run", "Run, step through and profile the model"},
                                                 {"Train", "Train the model on data"},
                                                 {"IPU", "See whether the model fits on IPUs"}};

// A widget that serves one document for life, and follows it through its signals.
struct Panel {
    enum class Place {
        Guide,
        Side,   // a drawer, which a button of the rail opens in any workspace
        Bottom, // likewise, at the foot
        Strip,  // a glance at its job, under the canvas of Build
        Job,    // beside the canvas, in its feature's workspace
        Inspector,
    };

    const char* title; // lessons and other features know it by this
    const char* tip;
    Place place;
    int rank; // among those of its place
    QWidget* (*make)(DocumentView&);
    const char* icon = nullptr;                 // these three are for the rail
    const char* label = nullptr;                // in place of the title
    size_t (*count)(const Analysis&) = nullptr; // marks the button
};

// All that one job brings to the window. Features know nothing of one another; the shell lists them.
struct Feature {
    Workspace workspace = Workspace::Build;
    std::vector<std::span<const Action>> actions;
    std::vector<Panel> panels;
    // Its sections of the inspector. Those on ops are shown in its workspace alone.
    void (*describeOps)(Sheet&, const std::vector<OpId>&) = nullptr;
    void (*describeTensor)(Sheet&, TensorId) = nullptr;
    // What a lesson may check of it. Document::statusChanged() tells when that may have changed.
    void (*reportWork)(const DocumentView&, StudentWork&) = nullptr;
    // Is asked about each file that is opened or dropped, and returns whether it has taken it.
    bool (*takeFile)(Workbench&, const QString& path) = nullptr;
};

// Each is defined in its folder of ui/features.
Feature buildFeature();
Feature scheduleFeature();
Feature runFeature();
Feature shrinkFeature();
Feature trainFeature();
Feature ipuFeature();
Feature lessonsFeature();

} // namespace tensorloom::ui
