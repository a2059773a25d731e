#include "ui/window/document_view.h"

#include "ui/canvas/breadcrumbs.h"
#include "ui/canvas/minimap.h"
#include "ui/debug/debug_panel.h"
#include "ui/debug/debugger.h"
#include "ui/ipu/ipu_panel.h"
#include "ui/lessons/lesson_panel.h"
#include "ui/panels/panels.h"
#include "ui/profile/profile_panel.h"
#include "ui/schedule/schedule_panel.h"
#include "ui/theme/theme.h"
#include "ui/training/training_panel.h"
#include "ui/widgets/controls.h"

#include <QObject>
#include <QSettings>
#include <QString>
#include <QTabWidget>
#include <QWidget>

namespace tensorloom::ui {
namespace {

// `count`, where given, is shown after the title.
void addPanel(QTabWidget* tabs, QWidget* panel, const QString& title, const QString& tip,
              const Analysis* analysis = nullptr, size_t (*count)(const Analysis&) = nullptr) {
    const int index = tabs->addTab(panel, title);
    tabs->setTabToolTip(index, tip);
    panel->setWindowTitle(title);
    if (!count)
        return;
    for (const auto changed : {&Analysis::shapesChanged, &Analysis::sceneChanged})
        QObject::connect(analysis, changed, tabs, [=] {
            const size_t number = count(*analysis);
            tabs->setTabText(index, number > 0 ? title + " " + QString::number(number) : title);
        });
}

// Each new tab starts with the sizes that the user last dragged the splitter to.
void keepSizes(QSplitter* splitter, const QString& key) {
    splitter->restoreState(QSettings().value(key).toByteArray());
    QObject::connect(splitter, &QSplitter::splitterMoved, splitter,
                     [splitter, key] { QSettings().setValue(key, splitter->saveState()); });
}

} // namespace

DocumentView::DocumentView(std::unique_ptr<Document> document)
    : m_document(std::move(document)), m_canvas(new Canvas(*m_document)), m_inspector(makeInspector(*m_document)) {
    new Minimap(*m_canvas);
    addBreadcrumbs(*m_canvas);
    m_inspector->setMinimumWidth(260);
    m_inspector->setHome(m_canvas);
    m_inspector->setWindowTitle("Inspector");
    auto* middle = new QSplitter(Qt::Vertical);
    middle->addWidget(m_canvas);
    middle->addWidget(makeBottomPanels());
    middle->setStretchFactor(0, 1);
    middle->setSizes({570, 266});
    middle->setHandleWidth(1);
    middle->setCollapsible(0, false);
    auto* left = new QSplitter(Qt::Vertical);
    addWidget(left);
    addWidget(middle);
    addWidget(m_inspector);
    m_lesson = new LessonPanel(*this); // it watches the other panels
    left->addWidget(m_lesson);
    left->addWidget(makeSidePanels());
    left->setSizes({470, 200});
    left->setHandleWidth(1);
    left->setCollapsible(0, false);
    connect(m_lesson, &LessonPanel::stepChanged, this, &DocumentView::followLesson);
    setStretchFactor(1, 1);
    setSizes({244, 700, 324});
    setHandleWidth(1);
    setCollapsible(1, false);
    keepSizes(this, "layout/columns");
    keepSizes(middle, "layout/rows");
    setFocusProxy(m_canvas);
}

DocumentView::~DocumentView() {
    while (count() > 0) // the panels refer to the document, so they go first
        delete widget(0);
}

QWidget* DocumentView::makeSidePanels() {
    auto* tabs = m_side = new QTabWidget;
    tabs->setAccessibleName("Side panels");
    addPanel(tabs, makePalette(*m_canvas), "Ops", "What can be added to the graph");
    addPanel(tabs, makeStructurePanel(*m_document), "Structure", "The modules that the model was exported from");
    addPanel(tabs, makeRepeatsPanel(*m_document), "Repeats", "Blocks that occur more than once",
             &m_document->analysis(),
             [](const Analysis& analysis) { return analysis.scene() ? analysis.scene()->repeats->blocks.size() : 0; });
    return tabs;
}

QWidget* DocumentView::makeBottomPanels() {
    m_bottom = new QTabWidget;
    m_bottom->setAccessibleName("Bottom panels");
    m_problems = makeProblemsPanel(*m_document);
    QWidget* values = makeValuesPanel(*m_document);
    m_schedule = new SchedulePanel(*m_canvas);
    addPanel(m_bottom, m_schedule, "Schedule", "The order of execution, with its memory");
    addPanel(m_bottom, m_problems, "Problems", "What is wrong with the model", &m_document->analysis(),
             [](const Analysis& analysis) { return analysis.shapes()->shapes.problems.size(); });
    addPanel(m_bottom, values, "Values", "The inputs and outputs of a run");
    auto* debugging = new DebugPanel(*m_document);
    addPanel(m_bottom, debugging, "Debug", "A run, one op at a time, forwards and backwards");
    connect(&Debugger::of(*m_document), &Debugger::attentionWanted, m_bottom, [this, debugging] {
        if (!m_schedule->timeline().hasFocus())
            showPanel(debugging);
    });
    addPanel(m_bottom, new TrainingPanel(*m_document), "Training", "The data, the settings and the curves of training");
    addPanel(m_bottom, new ProfilePanel(*m_document), "Profile", "Where a run on the CPU spends its time");
    addPanel(m_bottom, new IpuPanel(*m_document), "IPU", "Whether the model fits on IPUs, and what to change");
    addPanel(m_bottom, makeSymbolsPanel(*m_document), "Symbols", "The named sizes, with their ranges and values",
             &m_document->analysis(),
             [](const Analysis& analysis) { return analysis.shapes()->shapes.symbols.size(); });
    connect(&m_document->runner(), &Runner::finished, m_bottom, [this, values] {
        if (!m_schedule->timeline().hasFocus()) // there, the run shows its memory
            m_bottom->setCurrentWidget(values);
    });
    return m_bottom;
}

void DocumentView::showPanel(QWidget* panel) {
    for (QTabWidget* tabs : findChildren<QTabWidget*>())
        if (tabs->indexOf(panel) >= 0) {
            tabs->setCurrentWidget(panel);
            tabs->show();
            tabs->parentWidget()->show();
        }
}

std::vector<QWidget*> DocumentView::panels() const {
    std::vector<QWidget*> all{m_inspector};
    for (const QTabWidget* tabs : {m_side, m_bottom})
        for (int index = 0; index < tabs->count(); ++index)
            all.push_back(tabs->widget(index));
    return all;
}

QStringList DocumentView::panelTitles() const {
    QStringList titles;
    for (const QWidget* panel : panels())
        titles << panel->windowTitle();
    return titles;
}

void DocumentView::setPresenting(bool isPresenting) {
    m_isPresenting = isPresenting;
    setStyleSheet(isPresenting ? presentationStyle() : QString());
    followLesson();
    m_canvas->setMagnification(isPresenting ? 1.5 : 1);
}

void DocumentView::setSidesHidden(bool areHidden) {
    m_areSidesHidden = areHidden;
    showSides();
}

void DocumentView::showSides() {
    const LessonStep* step = m_lesson->step();
    const bool isBare = m_isPresenting || m_areSidesHidden;
    m_inspector->setVisible(!isBare || (step && step->panel == "Inspector"));
    m_side->setVisible(!isBare);
    m_side->parentWidget()->setVisible(!isBare || step);
}

void DocumentView::followLesson() {
    const LessonStep* step = m_lesson->step();
    m_lesson->setMinimumWidth(m_isPresenting ? 380 : 300);
    showSides();
    m_bottom->setVisible(!m_isPresenting || !step);
    for (QWidget* panel : panels())
        if (step && panel->windowTitle() == qs(step->panel))
            showPanel(panel);
}

void DocumentView::showProblems() {
    showPanel(m_problems);
}

} // namespace tensorloom::ui
