#include "ui/workbench/document_view.h"

#include "ui/canvas/breadcrumbs.h"
#include "ui/canvas/minimap.h"
#include "ui/document/debugger.h"
#include "ui/kit/controls.h"
#include "ui/kit/icons.h"
#include "ui/kit/layouts.h"
#include "ui/kit/theme.h"

#include <QSettings>
#include <QSplitter>
#include <QStackedWidget>
#include <QTabWidget>
#include <QToolButton>

namespace tensorloom::ui {
namespace {

using Place = Panel::Place;

constexpr int kRailWidth = 56;

QString settingOf(Workspace workspace) {
    return QString("workspaces/") + kWorkspaces[std::to_underlying(workspace)].title;
}

void eachSetting(auto& arrangement, const auto& visit) {
    visit("side", arrangement.side);
    visit("bottom", arrangement.bottom);
    visit("showsInspector", arrangement.showsInspector);
    visit("sideWidth", arrangement.sideWidth);
    visit("bottomHeight", arrangement.bottomHeight);
    visit("guideSize", arrangement.guideSize);
    visit("inspectorSize", arrangement.inspectorSize);
    visit("canvasShare", arrangement.canvasShare);
}

QSplitter* makeThinSplitter(Qt::Orientation orientation) {
    auto* splitter = new QSplitter(orientation);
    splitter->setHandleWidth(1);
    splitter->setChildrenCollapsible(false);
    return splitter;
}

} // namespace

DocumentView::DocumentView(std::unique_ptr<Document> document, std::span<const Feature> features)
    : m_document(std::move(document)), m_features(features), m_canvas(new Canvas(*m_document)), m_rail(new QFrame),
      m_columns(makeThinSplitter(Qt::Horizontal)), m_stage(makeThinSplitter(Qt::Horizontal)),
      m_rows(makeThinSplitter(Qt::Vertical)), m_job(makeThinSplitter(Qt::Vertical)), m_side(new QStackedWidget),
      m_bottom(new QStackedWidget), m_jobPanels(new QStackedWidget) {
    new Minimap(*m_canvas);
    addBreadcrumbs(*m_canvas);
    m_rail->setObjectName("rail");
    m_rail->setFixedWidth(kRailWidth);
    m_rail->setLayout(columnLayout({}, {.margins = {1, 8, 2, 8}, .spacing = 4}));
    for (const WorkspaceWords& words : kWorkspaces) {
        auto* tabs = new QTabWidget;
        tabs->setAccessibleName(QString(words.title) + " panels");
        tabs->setTabBarAutoHide(true);
        m_jobPanels->addWidget(tabs);
    }
    // A panel that is not on show must not hold the others open.
    for (QWidget* stack : {m_bottom, m_jobPanels}) {
        stack->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
        stack->setMinimumSize(stack == m_bottom ? QSize(200, 90) : QSize(460, 200));
    }
    m_rows->addWidget(m_canvas);
    m_rows->addWidget(m_bottom);
    m_stage->addWidget(widgetWith(columnLayout({{m_rows, 1}}, {.margins = kNoMargins, .spacing = 0})));
    m_job->addWidget(m_jobPanels);
    for (QWidget* column : std::initializer_list<QWidget*>{m_side, m_stage, m_job})
        m_columns->addWidget(column);
    setLayout(rowLayout({m_rail, {m_columns, 1}}, {.margins = kNoMargins, .spacing = 0}));

    std::vector<std::pair<Panel, Workspace>> panels;
    for (const Feature& feature : features)
        for (const Panel& panel : feature.panels)
            panels.emplace_back(panel, feature.workspace);
    std::ranges::stable_sort(panels, {},
                             [](const auto& entry) { return std::pair(entry.first.place, entry.first.rank); });
    for (const auto& [panel, workspace] : panels)
        addPanel(panel, workspace);
    static_cast<QBoxLayout*>(m_rail->layout())->addStretch();
    for (const QSplitter* splitter : {m_columns, m_stage, m_rows, m_job})
        connect(splitter, &QSplitter::splitterMoved, this, &DocumentView::measureArrangement);
    connect(m_document.get(), &Document::selectionChanged, this, [this] {
        if (wantsInspector() == m_inspector->isHidden())
            arrange();
    });
    setFocusProxy(m_canvas);
    loadArrangement();
    if (m_document->model().main().ops.empty())
        m_arrangement.side = "Ops";
    arrange();
}

DocumentView::~DocumentView() {
    delete m_rail; // these refer to the document, so they go first
    delete m_columns;
}

void DocumentView::addPanel(const Panel& panel, Workspace workspace) {
    QWidget* widget = panel.make(*this);
    Placed& placed = m_panels[panel.title] = {panel.place, workspace, widget};
    switch (panel.place) {
    case Place::Guide: return m_columns->insertWidget(0, m_guide = widget);
    case Place::Strip: return m_stage->widget(0)->layout()->addWidget(m_strip = widget);
    case Place::Side: m_side->addWidget(widget); break;
    case Place::Bottom: m_bottom->addWidget(widget); break;
    case Place::Inspector: m_stage->addWidget(m_inspector = widget); break;
    case Place::Job: {
        auto* tabs = static_cast<QTabWidget*>(m_jobPanels->widget(std::to_underlying(workspace)));
        tabs->setTabToolTip(tabs->addTab(widget, panel.title), panel.tip);
    }
    }
    m_titles << panel.title;
    if (!panel.icon)
        return;
    auto* button = new QToolButton;
    placed.button = button;
    nameControl(button, QString("Show ") + panel.title, panel.tip);
    button->setText(panel.label ? panel.label : panel.title);
    button->setIcon(iconNamed(panel.icon));
    button->setIconSize({20, 20});
    button->setToolButtonStyle(Qt::ToolButtonTextUnderIcon);
    button->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    button->setCheckable(true);
    m_rail->layout()->addWidget(button);
    connect(button, &QToolButton::clicked, this, [this, title = panel.title] { toggle(title); });
    if (panel.count)
        connect(&m_document->analysis(), &Analysis::shapesChanged, button,
                [this, button, panel, had = false]() mutable {
                    if (const bool has = panel.count(m_document->analysis()) > 0; std::exchange(had, has) != has)
                        button->setIcon(iconNamed(panel.icon, has ? &Theme::error : &Theme::muted));
                });
}

void DocumentView::loadArrangement() {
    constexpr double kCanvasShares[] = {1, 0.33, 0.38, 0.32, 0.28};
    const bool builds = m_workspace == Workspace::Build;
    m_arrangement = {.guideSize = builds ? 320 : 210,
                     .inspectorSize = builds ? 292 : 230,
                     .canvasShare = kCanvasShares[std::to_underlying(m_workspace)]};
    const QVariantMap saved = QSettings().value(settingOf(m_workspace)).toMap();
    eachSetting(m_arrangement,
                [&]<class T>(const char* key, T& value) { value = saved.value(key, value).template value<T>(); });
}

void DocumentView::saveArrangement() {
    QVariantMap saved;
    eachSetting(m_arrangement, [&](const char* key, const auto& value) { saved[key] = value; });
    QSettings().setValue(settingOf(m_workspace), saved);
}

void DocumentView::measureArrangement() {
    const bool builds = m_workspace == Workspace::Build;
    const auto take = [](int& size, const QWidget* widget, bool isWidth) {
        size = widget->isHidden() ? size : isWidth ? widget->width() : widget->height();
    };
    take(m_arrangement.sideWidth, m_side, true);
    take(m_arrangement.bottomHeight, m_bottom, false);
    take(m_arrangement.guideSize, m_guide, builds);
    take(m_arrangement.inspectorSize, m_inspector, builds);
    if (!builds)
        m_arrangement.canvasShare = static_cast<double>(m_stage->width()) / (m_stage->width() + m_job->width());
    m_canvas->setCoveredHeight(builds || m_inspector->isHidden() ? 0 : height() - m_stage->widget(0)->height());
    saveArrangement();
}

// Beside a job it would cover a third of the picture, so there it waits for the user to select something.
bool DocumentView::wantsInspector() const {
    if (m_workspace == Workspace::Build)
        return m_panels.at("Inspector").button->isChecked();
    const Debugger& debugger = m_document->debugger();
    const bool isDebuggersChoice = debugger.isStepping() && debugger.run() &&
                                   m_document->onlySelected() == Part::of(debugger.run()->opAt(debugger.position()));
    return m_arrangement.showsInspector && !m_areSidesHidden && !m_document->selection().empty() && !isDebuggersChoice;
}

void DocumentView::arrange() {
    const Arrangement& now = m_arrangement;
    const bool builds = m_workspace == Workspace::Build;
    const bool isBare = m_isPresenting || m_areSidesHidden;
    for (const auto& [title, placed] : m_panels) {
        const bool isOpen =
            (placed.place == Place::Inspector ? now.showsInspector : title == now.side || title == now.bottom) &&
            (!isBare || m_panelOfStep == title);
        if (placed.button)
            placed.button->setChecked(isOpen);
        if (isOpen && placed.place != Place::Inspector)
            (placed.place == Place::Side ? m_side : m_bottom)->setCurrentWidget(placed.widget);
    }
    const auto showsDrawer = [&](const QString& title) {
        return m_panels.contains(title) && m_panels[title].button && m_panels[title].button->isChecked();
    };
    m_side->setVisible(showsDrawer(now.side));
    m_inspector->setVisible(wantsInspector());
    m_canvas->setCoveredHeight(builds || m_inspector->isHidden() ? 0 : now.inspectorSize + m_stage->handleWidth());
    m_rail->setVisible(!m_isPresenting);
    m_strip->setVisible(builds && !isBare && !m_panelOfStep);
    m_jobPanels->setCurrentIndex(std::to_underlying(m_workspace));
    m_job->setVisible(!builds);
    if (QSplitter* home = builds ? m_columns : m_job; m_guide->parentWidget() != home)
        home->insertWidget(0, m_guide);
    if (QSplitter* home = builds ? m_rows : m_job; m_bottom->parentWidget() != home)
        home->addWidget(m_bottom);
    m_bottom->setVisible(showsDrawer(now.bottom));
    m_guide->setVisible(m_panelOfStep.has_value());
    m_stage->setOrientation(builds ? Qt::Horizontal : Qt::Vertical);

    const auto sizeOf = [](const QWidget* widget, int size) { return widget->isHidden() ? 0 : size; };
    const int guide = sizeOf(m_guide, now.guideSize * (!m_isPresenting ? 20 : builds ? 25 : 29) / 20);
    const int side = sizeOf(m_side, now.sideWidth);
    const int inspector = sizeOf(m_inspector, now.inspectorSize);
    const int handles = (side > 0 ? 1 : 0) + (guide > 0 || !builds ? 1 : 0);
    const int rest = width() - sizeOf(m_rail, kRailWidth) - side - (builds ? guide : 0) - handles;
    const double leastShare = m_isPresenting && m_workspace == Workspace::Run ? 0.48 : 0;
    const int stage = builds ? rest : static_cast<int>(rest * std::max(now.canvasShare, leastShare));
    m_columns->setSizes(builds ? QList{guide, side, stage, 0} : QList{side, stage, rest - stage});
    m_stage->setSizes(
        {(builds ? stage : height()) - inspector - (inspector > 0 ? m_stage->handleWidth() : 0), inspector});
    const int bottom = sizeOf(m_bottom, now.bottomHeight);
    if (builds)
        m_rows->setSizes({height() - sizeOf(m_strip, m_strip->height()) - bottom, bottom});
    else
        m_job->setSizes({guide, height() - guide - bottom, bottom});
}

void DocumentView::resizeEvent(QResizeEvent*) {
    arrange();
}

void DocumentView::showWorkspace(Workspace workspace) {
    if (std::exchange(m_workspace, workspace) == workspace)
        return;
    loadArrangement();
    arrange();
    m_canvas->showStart();
    m_canvas->setFocus();
    emit workspaceChanged();
    emit m_document->statusChanged();
}

void DocumentView::resetWorkspace() {
    QSettings().remove(settingOf(m_workspace));
    loadArrangement();
    setSidesHidden(false);
    m_canvas->showStart();
}

void DocumentView::toggle(const QString& title) {
    const Placed& placed = m_panels.at(title);
    const bool opens = placed.button->isChecked();
    if (placed.place == Place::Inspector)
        m_arrangement.showsInspector = opens;
    else
        (placed.place == Place::Side ? m_arrangement.side : m_arrangement.bottom) = opens ? title : QString();
    saveArrangement();
    setSidesHidden(m_areSidesHidden && !opens);
}

void DocumentView::showPanel(const QString& title) {
    const auto found = m_panels.find(title);
    if (found == m_panels.end())
        return;
    const Placed& placed = found->second;
    if (placed.place == Place::Job) {
        showWorkspace(placed.workspace);
        return static_cast<QTabWidget*>(m_jobPanels->currentWidget())->setCurrentWidget(placed.widget);
    }
    if (placed.place == Place::Inspector)
        m_arrangement.showsInspector = true;
    else if (placed.button)
        (placed.place == Place::Side ? m_arrangement.side : m_arrangement.bottom) = title;
    setSidesHidden(false);
}

void DocumentView::followStep(const LessonStep* step) {
    const std::optional<QString> before =
        std::exchange(m_panelOfStep, step ? std::optional(qs(step->panel)) : std::nullopt);
    if (step && before != m_panelOfStep) {
        if (m_panels.contains(*m_panelOfStep) && m_panels[*m_panelOfStep].place != Place::Job)
            showWorkspace(Workspace::Build);
        showPanel(*m_panelOfStep);
    }
    arrange();
    emit m_document->statusChanged();
}

void DocumentView::setPresenting(bool isPresenting) {
    m_isPresenting = isPresenting;
    setStyleSheet(isPresenting ? presentationStyle() : QString());
    arrange();
    m_canvas->setMagnification(isPresenting ? 1.5 : 1);
}

void DocumentView::setSidesHidden(bool areHidden) {
    m_areSidesHidden = areHidden;
    arrange();
}

} // namespace tensorloom::ui
