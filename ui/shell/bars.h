#pragma once

class QStatusBar;
class QWidget;

namespace tensorloom::ui {

class Actions;
class Workbench;

// The documents' tabs, the workspaces, the search, Run and Export.
QWidget* makeHeader(Workbench& workbench, const Actions& actions);
// The model's size, the work in progress and the number of problems.
QStatusBar* makeStatusBar(Workbench& workbench);

} // namespace tensorloom::ui
