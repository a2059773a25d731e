#pragma once

#include "ui/kit/banner.h"
#include "ui/shell/actions.h"
#include "ui/workbench/workbench.h"

#include <QMainWindow>

namespace tensorloom::ui {

// Puts the workbench, the commands and the bars together.
class MainWindow : public QMainWindow {
public:
    MainWindow();
    ~MainWindow() override;

    // Takes the size and place that the last window had when it closed.
    void restorePlace();

    Workbench& workbench() const { return *m_workbench; }
    const Banner& banner() const { return m_workbench->banner(); }
    // Whether nothing is being opened, and nothing is being done for the document in front.
    bool isSettled() const;

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    Workbench* m_workbench;
    Actions* m_actions;
};

} // namespace tensorloom::ui
