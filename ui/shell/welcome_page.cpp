#include "ui/shell/welcome_page.h"

#include "ui/kit/controls.h"
#include "ui/kit/icons.h"
#include "ui/workbench/workbench.h"

#include <QFileInfo>
#include <QFrame>
#include <QGridLayout>
#include <QHBoxLayout>
#include <QIcon>
#include <QLabel>
#include <QLayout>
#include <QLayoutItem>
#include <QObject>
#include <QPushButton>
#include <QScrollArea>
#include <QStackedWidget>
#include <QString>
#include <QVBoxLayout>
#include <QWidget>

#include <memory>

namespace tensorloom::ui {
namespace {

QWidget* makeCard(Workbench& workbench, const Example& example) {
    QPushButton* card =
        makeButton({}, "Open this example", [&workbench, &example] { workbench.openExample(example); }, "card");
    card->setAccessibleName(qs(example.title));
    card->setFixedSize(228, 124);
    QLabel* icon = makeLabel({});
    icon->setPixmap(iconNamed("graph", &Theme::accent).pixmap(26));
    QLabel* summary = makeLabel(qs(example.summary), "muted");
    summary->setWordWrap(true);
    auto* column = new QVBoxLayout(card);
    column->setContentsMargins(16, 16, 16, 12);
    for (QLabel* label : {icon, makeLabel(qs(example.title), "strong"), summary})
        column->addWidget(label);
    column->addStretch();
    return card;
}

QLayout* makeLessonList(Workbench& workbench) {
    constexpr int kColumns = 3;
    auto* grid = new QGridLayout;
    grid->setHorizontalSpacing(14);
    grid->setVerticalSpacing(0);
    for (int number = 0; const Example& lesson : allLessons()) {
        QPushButton* link = makeButton(
            qs(text("{}   {}", number + 1, lesson.title)), qs(lesson.summary),
            [&workbench, &lesson] { workbench.openExample(lesson); }, "link");
        link->setAccessibleName(qs(lesson.title));
        grid->addWidget(link, number / kColumns, number % kColumns);
        grid->setColumnStretch(number++ % kColumns, 1);
    }
    return grid;
}

void listRecentFiles(Workbench& workbench, QVBoxLayout* list) {
    while (const std::unique_ptr<QLayoutItem> item{list->takeAt(0)})
        item->widget()->deleteLater();
    for (const QString& path : Workbench::recentFiles()) {
        const QFileInfo file(path);
        const QString folder = workbench.fontMetrics().elidedText(file.absolutePath(), Qt::ElideLeft, 440);
        list->addWidget(makeButton(
            file.fileName() + "   ·   " + folder, path, [&workbench, path] { workbench.open(path); }, "link"));
    }
    if (list->isEmpty())
        list->addWidget(
            makeLabel("Models that you open or save appear here. You can also drop a file on this window.", "muted"));
}

QLayout* makeMasthead() {
    QLabel* logo = makeLabel({});
    logo->setPixmap(QIcon(":/icons/tensorloom.svg").pixmap(64));
    auto* grid = new QGridLayout;
    grid->setHorizontalSpacing(18);
    grid->setVerticalSpacing(0);
    grid->addWidget(logo, 0, 0, 2, 1);
    grid->addWidget(makeLabel("Tensorloom", "display"), 0, 1);
    grid->addWidget(
        makeLabel("Draw or open a tensor graph. See its shapes, schedule and repeats with every edit.", "muted"), 1, 1);
    grid->setColumnStretch(1, 1);
    return grid;
}

} // namespace

QWidget* makeWelcomePage(Workbench& workbench) {
    auto* start = new QHBoxLayout;
    start->addWidget(
        makeButton("New model", "Start with an empty graph", [&workbench] { workbench.createModel(); }, "primary"));
    start->addWidget(makeButton("Open…", "Open an ONNX file", [&workbench] { workbench.askToOpen(); }));
    start->addStretch();
    auto* cards = new QHBoxLayout;
    cards->setSpacing(14);
    for (const Example& example : allExamples())
        cards->addWidget(makeCard(workbench, example));
    auto* recent = new QVBoxLayout;
    recent->setSpacing(0);

    auto* column = new QVBoxLayout;
    column->setSpacing(12);
    column->addStretch(2);
    column->addLayout(makeMasthead());
    column->addSpacing(16);
    column->addLayout(start);
    column->addWidget(makeLabel("EXAMPLES", "heading"));
    column->addLayout(cards);
    column->addWidget(makeLabel("LESSONS", "heading"));
    column->addLayout(makeLessonList(workbench));
    column->addWidget(makeLabel("RECENT", "heading"));
    column->addLayout(recent);
    column->addStretch(3);
    auto* page = new QFrame;
    page->setObjectName("welcome");
    auto* centred = new QHBoxLayout(page);
    centred->addStretch(1);
    centred->addLayout(column);
    centred->addStretch(1);

    listRecentFiles(workbench, recent);
    QObject::connect(&workbench, &QStackedWidget::currentChanged, page, [&workbench, recent](int index) {
        if (index == 0)
            listRecentFiles(workbench, recent);
    });
    auto* scroller = new QScrollArea;
    scroller->setWidget(page);
    scroller->setWidgetResizable(true);
    scroller->setFocusPolicy(Qt::NoFocus);
    return scroller;
}

} // namespace tensorloom::ui
