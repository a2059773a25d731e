#include "ui/features/schedule/schedule_panel.h"

#include "engine/analysis/backward_report.h"
#include "engine/graph/training_setup.h"
#include "engine/schedule/rules.h"
#include "ui/canvas/canvas.h"
#include "ui/document/navigation.h"
#include "ui/features/schedule/order_overlay.h"
#include "ui/kit/controls.h"
#include "ui/kit/elided_label.h"
#include "ui/kit/icons.h"
#include "ui/kit/layouts.h"

#include <QComboBox>
#include <QSplitter>

namespace tensorloom::ui {
namespace {

std::string summaryOf(const ScheduleReport& schedule) {
    const Plan& plan = *schedule.plan;
    std::vector<std::string> parts{text("Peak {}", bytesText(plan.peakBytes))};
    if (schedule.isDraft)
        parts[0] += " so far";
    else if (plan.isOptimal())
        parts[0] += ", proved optimal";
    else if (bytesText(plan.lowerBoundBytes) != bytesText(plan.peakBytes))
        parts[0] += text(", lower bound {}", bytesText(plan.lowerBoundBytes));
    else if (plan.lowerBoundBytes < plan.peakBytes)
        parts[0] += text(", {} over the lower bound", bytesText(plan.peakBytes - plan.lowerBoundBytes));
    parts.push_back(text("arena {}", bytesText(plan.arenaBytes)));
    for (const ScheduleReport::Rival& rival : schedule.rivals)
        if (rival.policy != Policy::Creation && rival.peakBytes != plan.peakBytes)
            parts.push_back(text("{} {}", lowerCase(titleOf(rival.policy)), bytesText(rival.peakBytes)));
    for (const auto& [name, value] : schedule.sizes.values)
        parts.push_back(text("{} = {}{}", name, value, schedule.sizes.assumed.contains(name) ? " (assumed)" : ""));
    return joined(parts, "  ·  ");
}

// The peaks are those of the order on show.
std::string newsOf(const BackwardReport* backward, const ScheduleReport* schedule) {
    if (!backward)
        return {};
    if (!backward->step)
        return "There is no backward pass. " + backward->step.error().text();
    std::string state = backward->hasOptimiser ? describeState(*backward->step) + " " : "";
    if (!schedule || !schedule->plan || schedule->model != backward->step->model() || !schedule->peakWithoutRecomputing)
        return state;
    Recomputation figures = backward->step->recomputation;
    figures.peakBytesBefore = *schedule->peakWithoutRecomputing;
    figures.peakBytes = schedule->plan->peakBytes;
    const std::optional<int64_t> budget = trainingSetupOf(*backward->drawn).memoryBudget;
    return state + describe(figures) +
           (figures.peakBytes > budget.value_or(INT64_MAX) ? " The budget is out of reach." : "");
}

} // namespace

SchedulePanel::SchedulePanel(Canvas& canvas)
    : m_document(canvas.document()), m_timeline(new Timeline(m_document)),
      m_details(new ScheduleDetails(m_document, *m_timeline)) {
    QSplitter* body = makeSplitter(Qt::Vertical, m_timeline, m_details);
    body->setChildrenCollapsible(false);
    body->setStretchFactor(0, 1);
    body->setSizes({600, 230});
    m_details->hide();
    m_backwardNews = makeParagraph("Backward pass summary", "hint");
    m_backwardNews->setIndent(12);
    setLayout(columnLayout({makeHeader(), m_backwardNews, {body, 1}}, {.margins = kNoMargins, .spacing = 0}));

    showOrderOnCanvas(canvas, *m_timeline);
    connect(m_timeline, &Timeline::menuRequested, &canvas, &Canvas::menuRequested);
    connect(&m_document.analysis(), &Analysis::backwardChanged, this, &SchedulePanel::refresh);
    connect(m_timeline, &Timeline::changed, this, &SchedulePanel::refresh);
    connect(&m_document.planner(), &Planner::stageChanged, this, &SchedulePanel::refresh);
    connect(&m_document.planner(), &Planner::scheduleChanged, this, [this] {
        if (m_toSearch == m_document.snapshot() && isScheduleCurrent() && std::exchange(m_toSearch, nullptr))
            m_document.planner().searchLong();
    });
    refresh();
}

QLayout* SchedulePanel::makeHeader() {
    m_policy = makeChoice("Order of execution", "How the order of the ops is chosen");
    for (const Policy policy : {Policy::Memory, Policy::Creation, Policy::File})
        m_policy->addItem(qs(titleOf(policy)));
    connect(m_policy, &QComboBox::activated, this, [this](int index) {
        if (const auto policy = static_cast<Policy>(index); policy != policyOf(m_document.model()))
            m_document.apply({"set_policy", policy});
        refresh();
    });
    m_summary = new ElidedLabel("Schedule summary");
    m_unknown = makeQuietButton("Unknown sizes", "List the tensors that the figures leave out", [this] {
        m_details->showPage(ScheduleDetails::Unknown);
        refresh();
    });
    m_unknown->setIcon(iconNamed("warning", &Theme::warning));
    m_search = makeQuietButton("Improve", {}, [this] {
        if (m_document.planner().stage() == Planner::Stage::LongSearch)
            m_document.planner().finishSearch();
        else
            findBetterOrder();
    });
    m_play = makeIconButton("run", "Play the schedule", [this] { m_timeline->setPlaying(!m_timeline->isPlaying()); });
    m_arena = makeToggle("Arena", "Show each buffer at its offset in the arena",
                         [this] { m_timeline->setShowsArena(m_arena->isChecked()); });
    m_backward = makeToggle("Backward", "Add the backward pass, to see what it keeps alive",
                            [this] { showBackwardPass(m_document, m_backward->isChecked()); });
    m_optimiser = makeToggle("Optimiser", "Show a whole step of training, with the updates of the weights", [this] {
        m_document.changePerspective([&](Perspective& next) {
            next.backward = m_optimiser->isChecked() ? BackwardView::WithOptimiser : BackwardView::OnWires;
        });
    });
    m_compare = makeToggle("Compare", "Overlay the curves of the other orders",
                           [this] { m_timeline->setShowsRivals(m_compare->isChecked()); });
    m_lists = makeToggle("Details", "List the live tensors and the rules, and say how memory is counted",
                         [this] { m_details->setVisible(m_lists->isChecked()); });
    QPushButton* peak =
        makeQuietButton("Peak", "Jump to the peak, and list what is live there", [this] { jumpToPeak(); });

    QLayout* controls = rowLayout({m_policy, m_search, peak, m_play, m_unknown, BoxItem::spring(1), m_backward,
                                   m_optimiser, m_arena, m_compare, m_lists},
                                  {.spacing = 4});
    return columnLayout({controls, m_summary}, {.margins = {16, 8, 10, 4}, .spacing = 6});
}

void SchedulePanel::refresh() {
    const Chart& chart = m_timeline->chart();
    const ScheduleReport* schedule = chart.beforeMove ? chart.beforeMove.get() : chart.schedule.get();
    const bool isSearching = m_document.planner().stage() == Planner::Stage::LongSearch;
    m_policy->setCurrentIndex(std::to_underlying(policyOf(m_document.model())));
    setTextAndTip(m_summary, qs((isSearching ? "Searching…  " : "") + (schedule ? summaryOf(*schedule) : "")));
    const int64_t unknown = schedule ? std::ssize(schedule->plan->unknownSizes) : 0;
    m_unknown->setVisible(unknown > 0);
    m_unknown->setText(qs(text("{} unknown", withSeparators(unknown))));
    m_search->setText(isSearching ? "Stop" : "Improve");
    m_search->setToolTip(isSearching ? "Stop, and keep the best order so far (Esc)"
                                     : "Search for an order with a lower peak, and for a smaller arena");
    m_play->setIcon(iconNamed(m_timeline->isPlaying() ? "stop" : "run"));
    m_backward->setChecked(m_document.perspective().backward != BackwardView::Hidden);
    m_optimiser->setChecked(m_document.perspective().backward == BackwardView::WithOptimiser);
    setTextOrHide(m_backwardNews,
                  qs(newsOf(m_document.analysis().backward().get(), m_document.analysis().schedule().get())));
    m_arena->setChecked(chart.showsArena);
    m_compare->setChecked(chart.showsRivals);
    m_lists->setChecked(!m_details->isHidden());
}

bool SchedulePanel::isScheduleCurrent() const {
    const ScheduleReport* schedule = m_document.planner().schedule().get();
    const BackwardReport* backward = m_document.analysis().backward().get();
    const bool showsStep = backward && backward->step && backward->drawn == m_document.snapshot();
    return schedule && schedule->model == (showsStep ? backward->step->model() : m_document.snapshot());
}

void SchedulePanel::jumpToPeak() {
    if (!m_timeline->chart().schedule)
        return;
    m_details->showPage(ScheduleDetails::Live);
    m_timeline->setPlaying(false);
    m_timeline->setCurrentStep(m_timeline->chart().plan().peakStep);
    m_timeline->setFocus();
}

void SchedulePanel::showLengths() {
    m_details->showPage(ScheduleDetails::Length);
    refresh();
}

void SchedulePanel::findBetterOrder() {
    if (policyOf(m_document.model()) != Policy::Memory)
        m_document.apply({"set_policy", Policy::Memory});
    if (!isScheduleCurrent()) {
        m_toSearch = m_document.snapshot();
        return;
    }
    if (const Result<Plan>& plan = m_document.planner().schedule()->plan;
        plan && plan->isOptimal() && plan->arenaBytes <= plan->peakBytes)
        emit m_document.announced("No order has a lower peak, and the arena has no room to spare.", false);
    m_document.planner().searchLong();
}

} // namespace tensorloom::ui
