#pragma once

class QStyle;

namespace tensorloom::ui {

// Fusion, with icons in Qt's own dialogs that can be seen in either theme.
QStyle* makeStyle();

} // namespace tensorloom::ui
