#include "ui/shell/welcome_page.h"

#include "ui/kit/controls.h"
#include "ui/kit/icons.h"
#include "ui/kit/layouts.h"
#include "ui/workbench/workbench.h"

#include <QFileInfo>
#include <QGridLayout>
#include <QIcon>
#include <QScrollArea>
#include <QStackedWidget>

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
    card->setLayout(columnLayout({icon, makeLabel(qs(example.title), "strong"), summary, BoxItem::spring()},
                                 {.margins = {16, 16, 16, 12}}));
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

void listRecentFiles(Workbench& workbench, QLayout* list) {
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
    QLayout* start = rowLayout(
        {makeButton(
             "New model", "Start with an empty graph", [&workbench] { workbench.createModel(); }, "primary"),
         makeButton("Open…", "Open an ONNX file", [&workbench] { workbench.askToOpen(); }), BoxItem::spring()});
    QLayout* cards = rowLayout({}, {.spacing = 14});
    for (const Example& example : allExamples())
        cards->addWidget(makeCard(workbench, example));
    QLayout* recent = columnLayout({}, {.spacing = 0});
    QLayout* column =
        columnLayout({BoxItem::spring(2), makeMasthead(), BoxItem::gap(16), start, makeLabel("EXAMPLES", "heading"),
                      cards, makeLabel("LESSONS", "heading"), makeLessonList(workbench), makeLabel("RECENT", "heading"),
                      recent, BoxItem::spring(3)},
                     {.spacing = 12});
    auto* page = new QFrame;
    page->setObjectName("welcome");
    page->setLayout(rowLayout({BoxItem::spring(1), column, BoxItem::spring(1)}));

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
