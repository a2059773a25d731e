#include "ui/shell/main_window.h"

#include "ui/kit/controls.h"
#include "ui/kit/elision_tips.h"
#include "ui/kit/layouts.h"
#include "ui/kit/wheel_guard.h"
#include "ui/shell/bars.h"
#include "ui/shell/features.h"
#include "ui/shell/keys_dialog.h"
#include "ui/shell/menus.h"
#include "ui/shell/welcome_page.h"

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
    addMenus(*menuBar(), *m_actions);
    setCentralWidget(new QWidget);
    centralWidget()->setLayout(
        columnLayout({makeHeader(*m_workbench, *m_actions), {m_workbench, 1}}, {.margins = kNoMargins, .spacing = 0}));
    setStatusBar(makeStatusBar(*m_workbench));
    keepWheelFromValues(this);
    explainElidedText(this);

    connect(m_workbench, &Workbench::menuRequested, this,
            [this](QPoint global) { makeContextMenu(*m_workbench->current(), *m_actions)->popup(global); });
    connect(m_workbench, &Workbench::keysRequested, this, [this] { showKeys(m_workbench, *m_actions); });
    connect(m_workbench, &Workbench::changed, this, [this] {
        const DocumentView* view = m_workbench->current();
        setWindowTitle(view ? view->document().title() + " – Tensorloom" : "Tensorloom");
    });
    resize(1366, 768);
}

MainWindow::~MainWindow() {
    m_workbench->blockSignals(true); // taking its pages apart would tell the bars of changes
}

void MainWindow::restorePlace() {
    if (!restoreGeometry(QSettings().value("layout/window").toByteArray()))
        resize((screen()->availableSize() * 0.8).expandedTo(size()).boundedTo(screen()->availableSize()));
}

bool MainWindow::isSettled() const {
    return !m_workbench->isOpening() &&
           (!m_workbench->current() || m_workbench->current()->document().activity().isEmpty());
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
