#pragma once

class QWidget;

namespace tensorloom::ui {

class DocumentView;

// The memory curve in a line's height, with the selection marked. A click leads to the timeline.
QWidget* makeMemoryStrip(DocumentView& view);

} // namespace tensorloom::ui
