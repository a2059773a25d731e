#include "ui/window/document_view.h"

#include "ui/canvas/breadcrumbs.h"
#include "ui/canvas/minimap.h"
#include "ui/panels/panels.h"
#include "ui/profile/profile_panel.h"
#include "ui/schedule/schedule_panel.h"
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
    auto* middle = new QSplitter(Qt::Vertical);
    middle->addWidget(m_canvas);
    middle->addWidget(makeBottomPanels());
    middle->setStretchFactor(0, 1);
    middle->setSizes({570, 266});
    middle->setHandleWidth(1);
    middle->setCollapsible(0, false);
    addWidget(makeSidePanels());
    addWidget(middle);
    addWidget(m_inspector);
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
    auto* tabs = new QTabWidget;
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
    addPanel(m_bottom, new TrainingPanel(*m_document), "Training", "The data, the settings and the curves of training");
    addPanel(m_bottom, new ProfilePanel(*m_document), "Profile", "Where a run on the CPU spends its time");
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
        if (tabs->indexOf(panel) >= 0)
            tabs->setCurrentWidget(panel);
}

void DocumentView::showProblems() {
    m_bottom->setCurrentWidget(m_problems);
}

} // namespace tensorloom::ui
