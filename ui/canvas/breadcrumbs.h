#pragma once

namespace tensorloom::ui {

class Canvas;

// The way from the file to the graph on show, in the canvas's corner. Each step goes back there.
void addBreadcrumbs(Canvas& canvas);

} // namespace tensorloom::ui
