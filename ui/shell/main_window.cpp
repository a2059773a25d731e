#include "ui/shell/main_window.h"

#include "ui/kit/controls.h"
#include "ui/kit/layouts.h"
#include "ui/kit/wheel_guard.h"
#include "ui/shell/bars.h"
#include "ui/shell/features.h"
#include "ui/shell/keys_dialog.h"
#include "ui/shell/welcome_page.h"

#include <QAction>
#include <QCloseEvent>
#include <QDragEnterEvent>
#include <QDropEvent>
#include <QMenu>
#include <QMenuBar>
#include <QMimeData>
#include <QScreen>
#include <QSettings>
#include <QUrl>

namespace tensorloom::ui {

MainWindow::MainWindow()
    : m_workbench(new Workbench(allFeatures(), makeWelcomePage)), m_actions(new Actions(*m_workbench)) {
    setAcceptDrops(true);
    setWindowTitle("Tensorloom");
    for (const QString menu : {"&File", "&Edit", "&Select", "&View", "&Graph", "F&unction", "&Arrange", "S&chedule",
                               "&Run", "&Debug", "&Train", "&IPU", "&Lesson", "&Help"})
        m_actions->fillMenu(menuBar()->addMenu(menu), menu.toLower().remove('&').toStdString());
    setCentralWidget(new QWidget);
    centralWidget()->setLayout(
        columnLayout({makeHeader(*m_workbench, *m_actions), {m_workbench, 1}}, {.margins = kNoMargins, .spacing = 0}));
    setStatusBar(makeStatusBar(*m_workbench));
    keepWheelFromValues(this);

    connect(m_workbench, &Workbench::menuRequested, this, &MainWindow::showContextMenu);
    connect(m_workbench, &Workbench::keysRequested, this, [this] { showKeys(m_workbench, *m_actions); });
    connect(m_workbench, &Workbench::changed, this, [this] {
        const DocumentView* view = m_workbench->current();
        setWindowTitle(view ? view->document().title() + " – Tensorloom" : "Tensorloom");
    });
    resize(1600, 960);
}

MainWindow::~MainWindow() {
    m_workbench->blockSignals(true); // taking its pages apart would tell the bars of changes
}

void MainWindow::restorePlace() {
    if (!restoreGeometry(QSettings().value("layout/window").toByteArray()))
        resize(size().boundedTo(screen()->availableSize()));
}

bool MainWindow::isSettled() const {
    return !m_workbench->isOpening() &&
           (!m_workbench->current() || m_workbench->current()->document().activity().isEmpty());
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
            if (QAction* action = m_actions->action(id); action->isEnabled())
                menu->addAction(action);
    }
    menu->popup(global);
}

void MainWindow::closeEvent(QCloseEvent* event) {
    commitTyping();
    m_workbench->setPresenting(false);
    QSettings().setValue("layout/window", saveGeometry());
    const auto holdsWork = [](const DocumentView* view) {
        return view->document().isModified() || view->document().isWriting();
    };
    if (std::ranges::none_of(m_workbench->views(), holdsWork))
        return;
    event->ignore();
    m_workbench->closeAll([this] { QMetaObject::invokeMethod(this, &QWidget::close, Qt::QueuedConnection); });
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    event->setAccepted(event->mimeData()->hasUrls());
}

void MainWindow::dropEvent(QDropEvent* event) {
    for (const QUrl& url : event->mimeData()->urls())
        if (url.isLocalFile())
            m_workbench->open(url.toLocalFile());
}

} // namespace tensorloom::ui
