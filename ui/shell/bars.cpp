#include "ui/shell/bars.h"

#include "engine/graph/queries.h"
#include "engine/targets/backends.h"
#include "ui/document/storage.h"
#include "ui/kit/controls.h"
#include "ui/kit/icons.h"
#include "ui/kit/layouts.h"
#include "ui/shell/actions.h"
#include "ui/workbench/workbench.h"

#include <QAction>
#include <QComboBox>
#include <QProgressBar>
#include <QStackedWidget>
#include <QStatusBar>
#include <QTabBar>

#include <vector>

namespace tensorloom::ui {
namespace {

QPushButton* makeActionButton(QAction* action, const QString& label, const char* role) {
    QPushButton* button = makeButton(label, action->toolTip(), [action] { action->trigger(); }, role);
    button->setIcon(action->icon());
    button->setEnabled(action->isEnabled());
    QObject::connect(action, &QAction::enabledChanged, button, &QWidget::setEnabled);
    return button;
}

void updateTabs(QTabBar* tabs, Workbench& workbench) {
    const QSignalBlocker blocker(tabs);
    const std::vector<DocumentView*>& views = workbench.views();
    while (tabs->count() > std::ssize(views) + 1)
        tabs->removeTab(tabs->count() - 1);
    for (int index = 1; index <= views.size(); ++index) {
        if (index == tabs->count()) {
            tabs->addTab({});
            tabs->setTabButton(index, QTabBar::RightSide,
                               makeIconButton("close", "Close this model", [&workbench, index] {
                                   commitTyping();
                                   workbench.closeView(*workbench.views()[index - 1]);
                               }));
        }
        const Document& document = views[index - 1]->document();
        const QString title = withoutMnemonics(document.title()) + (document.isModified() ? " •" : "");
        if (title != tabs->tabText(index)) // setting it lays out every tab again
            tabs->setTabText(index, title);
        tabs->setTabToolTip(
            index, plainTip(document.path().isEmpty() ? document.title() + ", not yet saved" : document.path()));
    }
    tabs->setCurrentIndex(workbench.currentIndex());
}

QTabBar* makeTabs(Workbench& workbench) {
    auto* tabs = new QTabBar;
    tabs->setObjectName("documents");
    tabs->setAccessibleName("Open models");
    tabs->setDrawBase(false);
    tabs->setExpanding(false);
    tabs->setElideMode(Qt::ElideMiddle);
    tabs->setFocusPolicy(Qt::NoFocus);
    tabs->addTab("Start  ");
    tabs->setTabToolTip(0, "Recent files and examples");
    QObject::connect(tabs, &QTabBar::currentChanged, &workbench, &QStackedWidget::setCurrentIndex);
    QObject::connect(&workbench, &Workbench::changed, tabs, [tabs, &workbench] { updateTabs(tabs, workbench); });
    return tabs;
}

// Those that have to be looked for are added once they are found.
void addDevices(QComboBox* chooser) {
    auto* seeker = new Worker;
    seeker->setParent(chooser);
    chooser->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    for (const auto& [index, entry] : std::views::enumerate(allBackends())) {
        const auto add = [chooser, index, label = qs(entry.label)] {
            chooser->addItem(label, static_cast<int>(index));
        };
        if (!entry.isPresent)
            add();
        else
            seeker->start([add, isPresent = entry.isPresent](const Job& job) {
                if (isPresent(job.stop()))
                    job.deliver(add);
            });
    }
}

QComboBox* makeBackendChooser(Workbench& workbench) {
    QComboBox* chooser = makeChoice("Device", "What runs and trains the model");
    addDevices(chooser);
    QObject::connect(chooser, &QComboBox::activated, &workbench, [chooser, &workbench] {
        documentIn(workbench).runner().setBackend(allBackends()[chooser->currentData().toInt()]);
    });
    const auto follow = [chooser, &workbench] {
        chooser->setEnabled(workbench.current() != nullptr);
        if (workbench.current())
            chooser->setCurrentText(qs(documentIn(workbench).runner().backend().label));
    };
    QObject::connect(&workbench, &Workbench::changed, chooser, follow);
    follow();
    return chooser;
}

QWidget* makeWorkspaceSwitch(Workbench& workbench, const Actions& actions) {
    auto* frame = new QFrame;
    frame->setObjectName("workspaces");
    frame->setLayout(rowLayout({}, {.margins = {3, 3, 3, 3}, .spacing = 0}));
    for (const WorkspaceWords& words : kWorkspaces) {
        QAction* action = actions.action("workspace." + lowerCase(words.title));
        QPushButton* button = makeActionButton(action, words.title, "segment");
        button->setAccessibleName(action->text());
        button->setCheckable(true);
        const auto follow = [button, action] { button->setChecked(action->isChecked()); };
        QObject::connect(action, &QAction::toggled, button, follow);
        QObject::connect(button, &QPushButton::clicked, button, follow);
        frame->layout()->addWidget(button);
    }
    QObject::connect(&workbench, &Workbench::changed, frame,
                     [frame, &workbench] { frame->setVisible(workbench.current()); });
    frame->hide();
    return frame;
}

QString sizeSummary(const ShapeReport& report) {
    return qs(text("{}  ·  {}  ·  opset {}", counted(std::ssize(report.model->main().ops), "op"),
                   counted(report.cost.known.parameters, "parameter"), opsetVersion(report.model->opsets)));
}

} // namespace

QWidget* makeHeader(Workbench& workbench, const Actions& actions) {
    QPushButton* search = makeActionButton(actions.action("select.command"), " Find or do anything", "search");
    QPushButton* run = makeActionButton(actions.action("run.run"), "Run", "primary");
    run->setIcon(iconNamed("run", nullptr));
    QPushButton* stop = makeActionButton(actions.action("run.stop"), "Stop", "");
    stop->setText({});
    QPushButton* exporting = makeActionButton(actions.action("file.export"), "Export ONNX", "");
    exporting->setText("Export");
    // The two sides are equally wide, so that the switch stays where it is as tabs come and go.
    QWidget* left = widgetWith(rowLayout({makeTabs(workbench)}, {kNoMargins}));
    left->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    QWidget* right =
        widgetWith(rowLayout({BoxItem::spring(), search, makeBackendChooser(workbench), run, stop, exporting},
                             {.margins = kNoMargins, .spacing = 6}));
    auto* header = new QFrame;
    header->setObjectName("header");
    header->setLayout(rowLayout({{left, 1}, makeWorkspaceSwitch(workbench, actions), {right, 1}},
                                {.margins = {10, 0, 10, 6}, .spacing = 8}));
    return header;
}

QStatusBar* makeStatusBar(Workbench& workbench) {
    QLabel* summary = makeLabel({}, "muted");
    summary->setAccessibleName("Model summary");
    summary->setIndent(12);
    QLabel* activity = makeLabel({}, "muted");
    auto* progress = new QProgressBar;
    nameControl(progress, "Progress", "How far the run or the writing has come");
    progress->setFixedWidth(140);
    progress->setTextVisible(false);
    progress->hide();
    QPushButton* problems = makeQuietButton("Problems", "List the model's problems",
                                            [&workbench] { workbench.current()->showPanel("Problems"); });
    problems->hide();
    auto* bar = new QStatusBar;
    bar->setSizeGripEnabled(false);
    bar->setFixedHeight(28);
    bar->setContentsMargins(0, 0, 8, 0);
    bar->addWidget(summary, 1);
    for (QWidget* widget : std::initializer_list<QWidget*>{activity, progress, problems})
        bar->addPermanentWidget(widget);

    QObject::connect(
        &workbench, &Workbench::changed, bar, [=, &workbench, listener = std::shared_ptr<QObject>()]() mutable {
            Document* document = workbench.current() ? &workbench.current()->document() : nullptr;
            const ShapeReport* report = document ? document->analysis().shapes().get() : nullptr;
            const QString doing = workbench.isOpening() ? "Opening" : document ? document->activity() : QString();
            activity->setText(doing.isEmpty() ? doing : doing + "…");
            summary->setText(report ? sizeSummary(*report) : QString());
            progress->setVisible(workbench.isOpening() || (document && document->canCancel()));
            progress->setRange(0, 0);
            listener = std::make_shared<QObject>();
            const auto show = [progress](int done, int total) {
                progress->setRange(0, total);
                progress->setValue(done);
            };
            if (document) {
                QObject::connect(&document->runner(), &Runner::progressed, listener.get(), show);
                QObject::connect(&document->storage(), &Storage::progressed, listener.get(), show);
            }
            problems->setVisible(report != nullptr);
            if (!report)
                return;
            const int64_t count = std::ssize(report->shapes.problems);
            problems->setText(count == 0 ? "No problems" : qs(counted(count, "problem")));
            problems->setIcon(count == 0                    ? iconNamed("check")
                              : report->shapes.firstError() ? iconNamed("error", &Theme::error)
                                                            : iconNamed("warning", &Theme::warning));
        });
    return bar;
}

} // namespace tensorloom::ui
