#pragma once

class QWidget;

namespace tensorloom::ui {

class Workspace;

// Offers a new model, a file, the recent files and the examples.
QWidget* makeWelcomePage(Workspace& workspace);

} // namespace tensorloom::ui
