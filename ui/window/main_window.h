#pragma once

#include "ui/commands/commands.h"
#include "ui/widgets/banner.h"
#include "ui/window/workspace.h"

#include <QMainWindow>
#include <QPoint>

namespace tensorloom::ui {

// Puts the workspace, the commands and the bars together.
class MainWindow : public QMainWindow {
public:
    MainWindow();
    ~MainWindow() override;

    // Takes the size and place that the last window had when it closed.
    void restorePlace();

    Workspace& workspace() const { return *m_workspace; }
    const Banner& banner() const { return m_workspace->banner(); }
    // Whether nothing is being opened, and nothing is being done for the document in front.
    bool isSettled() const;

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    void showContextMenu(QPoint global);

    Workspace* m_workspace;
    Commands* m_commands;
};

} // namespace tensorloom::ui
