#pragma once

class QWidget;

namespace tensorloom::ui {

class Actions;

// Lists every command with its keys, and rebinds them at once.
void showKeys(QWidget* parent, Actions& actions);

} // namespace tensorloom::ui
