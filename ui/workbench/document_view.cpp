#include "ui/workbench/document_view.h"

#include "ui/canvas/breadcrumbs.h"
#include "ui/canvas/minimap.h"
#include "ui/kit/controls.h"
#include "ui/kit/theme.h"

#include <QSettings>
#include <QTabWidget>

namespace tensorloom::ui {
namespace {

// Each new tab starts with the sizes that the user last dragged the splitter to.
void keepSizes(QSplitter* splitter, const QString& key) {
    splitter->restoreState(QSettings().value(key).toByteArray());
    QObject::connect(splitter, &QSplitter::splitterMoved, splitter,
                     [splitter, key] { QSettings().setValue(key, splitter->saveState()); });
}

} // namespace

DocumentView::DocumentView(std::unique_ptr<Document> document, std::span<const Feature> features)
    : m_document(std::move(document)), m_features(features), m_canvas(new Canvas(*m_document)),
      m_left(new QSplitter(Qt::Vertical)), m_side(new QTabWidget), m_bottom(new QTabWidget) {
    new Minimap(*m_canvas);
    addBreadcrumbs(*m_canvas);
    m_side->setAccessibleName("Side panels");
    m_bottom->setAccessibleName("Bottom panels");
    auto* middle = new QSplitter(Qt::Vertical);
    middle->addWidget(m_canvas);
    middle->addWidget(m_bottom);
    m_left->addWidget(m_side);
    addWidget(m_left);
    addWidget(middle);

    std::vector<ui::Panel> panels;
    for (const Feature& feature : features)
        panels.append_range(feature.panels);
    std::ranges::stable_sort(panels, {}, [](const ui::Panel& panel) { return std::pair(panel.place, panel.rank); });
    for (const ui::Panel& panel : panels)
        addPanel(panel);

    middle->setStretchFactor(0, 1);
    middle->setSizes({570, 266});
    m_left->setSizes({470, 200});
    setStretchFactor(1, 1);
    setSizes({244, 700, 324});
    for (QSplitter* splitter : std::array<QSplitter*, 3>{middle, m_left, this}) {
        splitter->setHandleWidth(1);
        splitter->setCollapsible(splitter == this ? 1 : 0, false);
    }
    keepSizes(this, "layout/columns");
    keepSizes(middle, "layout/rows");
    setFocusProxy(m_canvas);
}

DocumentView::~DocumentView() {
    while (count() > 0) // the panels refer to the document, so they go first
        delete widget(0);
}

void DocumentView::addPanel(const ui::Panel& panel) {
    QWidget* widget = m_panels[panel.title] = panel.make(*this);
    if (panel.place == ui::Panel::Place::Guide)
        return m_left->insertWidget(0, m_guide = widget);
    m_titles << panel.title;
    if (panel.place == ui::Panel::Place::Inspector)
        return addWidget(m_inspector = widget);

    QTabWidget* tabs = panel.place == ui::Panel::Place::Side ? m_side : m_bottom;
    const int index = tabs->addTab(widget, panel.title);
    tabs->setTabToolTip(index, panel.tip);
    const auto showCount = [this, tabs, index, panel] {
        const size_t number = panel.count ? panel.count(m_document->analysis()) : 0;
        if (const QString title = panel.title + (number > 0 ? " " + QString::number(number) : "");
            title != tabs->tabText(index))
            tabs->setTabText(index, title);
    };
    for (const auto changed : {&Analysis::shapesChanged, &Analysis::sceneChanged})
        connect(&m_document->analysis(), changed, tabs, showCount);
}

void DocumentView::showPanel(const QString& title) {
    for (QTabWidget* tabs : {m_side, m_bottom})
        if (m_panels.contains(title) && tabs->indexOf(m_panels[title]) >= 0) {
            tabs->setCurrentWidget(m_panels[title]);
            tabs->show();
            tabs->parentWidget()->show();
        }
}

void DocumentView::followStep(const LessonStep* step) {
    m_panelOfStep = step ? std::optional(qs(step->panel)) : std::nullopt;
    arrangeForStep();
    emit m_document->statusChanged();
}

void DocumentView::setPresenting(bool isPresenting) {
    m_isPresenting = isPresenting;
    setStyleSheet(isPresenting ? presentationStyle() : QString());
    arrangeForStep();
    m_canvas->setMagnification(isPresenting ? 1.5 : 1);
}

void DocumentView::setSidesHidden(bool areHidden) {
    m_areSidesHidden = areHidden;
    showSides();
}

void DocumentView::showSides() {
    const bool isBare = m_isPresenting || m_areSidesHidden;
    m_inspector->setVisible(!isBare || m_panelOfStep == "Inspector");
    m_side->setVisible(!isBare);
    m_left->setVisible(!isBare || m_panelOfStep);
}

void DocumentView::arrangeForStep() {
    m_guide->setMinimumWidth(m_isPresenting ? 380 : 300);
    showSides();
    m_bottom->setVisible(!m_isPresenting || !m_panelOfStep);
    showPanel(m_panelOfStep.value_or(""));
}

} // namespace tensorloom::ui
