#pragma once

class QMenu;
class QMenuBar;

namespace tensorloom::ui {

class Actions;
class DocumentView;

void addMenus(QMenuBar& bar, const Actions& actions);
// The few things that suit the selection in the view's workspace. It deletes itself once it is closed.
QMenu* makeContextMenu(DocumentView& view, const Actions& actions);

} // namespace tensorloom::ui
