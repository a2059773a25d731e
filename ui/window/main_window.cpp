#include "ui/window/main_window.h"

#include "ui/widgets/wheel_guard.h"
#include "ui/window/bars.h"

#include <QAction>
#include <QCloseEvent>
#include <QDragEnterEvent>
#include <QDropEvent>
#include <QMenu>
#include <QMenuBar>
#include <QMetaObject>
#include <QMimeData>
#include <QScreen>
#include <QSettings>
#include <QString>
#include <QUrl>
#include <QVBoxLayout>
#include <QWidget>

namespace tensorloom::ui {

MainWindow::MainWindow() : m_workspace(new Workspace), m_commands(new Commands(*m_workspace)) {
    setAcceptDrops(true);
    setWindowTitle("Tensorloom");
    for (const QString menu : {"&File", "&Edit", "&Select", "&View", "&Graph", "F&unction", "&Arrange", "S&chedule",
                               "&Run", "&Debug", "&Train", "&IPU", "&Lesson", "&Help"})
        m_commands->fillMenu(menuBar()->addMenu(menu), menu.toLower().remove('&').toStdString());
    setCentralWidget(new QWidget);
    auto* column = new QVBoxLayout(centralWidget());
    column->setContentsMargins(0, 0, 0, 0);
    column->setSpacing(0);
    column->addWidget(makeHeader(*m_workspace, *m_commands));
    column->addWidget(m_workspace, 1);
    setStatusBar(makeStatusBar(*m_workspace));
    keepWheelFromValues(this);

    connect(m_workspace, &Workspace::menuRequested, this, &MainWindow::showContextMenu);
    connect(m_workspace, &Workspace::changed, this, [this] {
        const DocumentView* view = m_workspace->current();
        setWindowTitle(view ? view->document().title() + " – Tensorloom" : "Tensorloom");
    });
    resize(1600, 960);
}

MainWindow::~MainWindow() {
    m_workspace->blockSignals(true); // taking its pages apart would tell the bars of changes
}

void MainWindow::restorePlace() {
    if (!restoreGeometry(QSettings().value("layout/window").toByteArray()))
        resize(size().boundedTo(screen()->availableSize()));
}

bool MainWindow::isSettled() const {
    return !m_workspace->isOpening() &&
           (!m_workspace->current() || m_workspace->current()->document().activity().isEmpty());
}

void MainWindow::showContextMenu(QPoint global) {
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    const std::vector<std::vector<const char*>> groups = {
        {"edit.add", "edit.addAfter", "edit.replace", "edit.bypass", "edit.rename"},
        {"graph.output", "graph.input", "run.preview", "graph.importWeights", "graph.exportWeights"},
        {"select.upstream", "select.downstream", "select.occurrences", "view.enter", "graph.extract"},
        {"debug.breakpoint", "debug.watch", "debug.selection"},
        {"train.loss", "train.stop", "train.recompute", "ipu.place"},
        {"function.group", "function.ungroup", "function.detach"},
        {"arrange.note", "arrange.frame", "schedule.pin", "help.op"},
        {"edit.dissolve", "edit.delete"}};
    for (const std::vector<const char*>& group : groups) {
        menu->addSeparator();
        for (const char* id : group)
            if (QAction* action = m_commands->action(id); action->isEnabled())
                menu->addAction(action);
    }
    menu->popup(global);
}

void MainWindow::closeEvent(QCloseEvent* event) {
    commitTyping();
    m_workspace->setPresenting(false);
    QSettings().setValue("layout/window", saveGeometry());
    const auto holdsWork = [](const DocumentView* view) {
        return view->document().isModified() || view->document().isWriting();
    };
    if (std::ranges::none_of(m_workspace->views(), holdsWork))
        return;
    event->ignore();
    m_workspace->closeAll([this] { QMetaObject::invokeMethod(this, &QWidget::close, Qt::QueuedConnection); });
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    event->setAccepted(event->mimeData()->hasUrls());
}

void MainWindow::dropEvent(QDropEvent* event) {
    for (const QUrl& url : event->mimeData()->urls())
        if (url.isLocalFile())
            m_workspace->open(url.toLocalFile());
}

} // namespace tensorloom::ui
