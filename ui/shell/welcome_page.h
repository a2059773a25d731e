#pragma once

class QWidget;

namespace tensorloom::ui {

class Workbench;

// Offers a new model, a file, the recent files and the examples.
QWidget* makeWelcomePage(Workbench& workbench);

} // namespace tensorloom::ui
