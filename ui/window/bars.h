#pragma once

class QStatusBar;
class QWidget;

namespace tensorloom::ui {

class Commands;
class Workspace;

// The documents' tabs, the search, Run and Export.
QWidget* makeHeader(Workspace& workspace, const Commands& commands);
// The model's size, the work in progress and the number of problems.
QStatusBar* makeStatusBar(Workspace& workspace);

} // namespace tensorloom::ui
