#pragma once

class QWidget;

namespace tensorloom::ui {

class Commands;

// Lists every command with its keys, and rebinds them at once.
void showKeys(QWidget* parent, Commands& commands);

} // namespace tensorloom::ui
