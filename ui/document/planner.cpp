#include "ui/document/planner.h"

#include "engine/analysis/shape_report.h"
#include "engine/schedule/rules.h"

namespace tensorloom::ui {
namespace {

constexpr double kShortEffort = 0.3;
constexpr double kLongEffort = 300;
constexpr int kStepsPlannedWithinAFrame = 2000; // a draft of fewer would only flicker

void addRivals(ScheduleReport& schedule, const std::stop_token& stop) {
    for (const Policy policy : {Policy::File, Policy::Creation, Policy::Memory}) {
        if (policy == schedule.plan->policy || stop.stop_requested())
            continue;
        Result<Plan> plan = planSchedule(*schedule.model, *schedule.shapes,
                                         {.policy = policy,
                                          .sharesBuffers = schedule.plan->sharesBuffers,
                                          .stop = stop,
                                          .footprints = schedule.footprints.get()});
        if (plan)
            schedule.rivals.push_back({policy, plan->peakBytes, std::move(plan->liveBytes)});
    }
}

// As the timeline would show it after its short search.
std::optional<int64_t> peakOf(const Model& other, const ScheduleReport& like, const std::stop_token& stop) {
    const Result<Plan> plan = planSchedule(
        other, inferShapes(other, {.bindings = like.sizes.values, .stop = stop}),
        {.policy = like.plan->policy, .sharesBuffers = like.plan->sharesBuffers, .stop = stop, .effort = kShortEffort});
    return plan ? std::optional(plan->peakBytes) : std::nullopt;
}

} // namespace

Planner::Planner() {
    for (const Worker* worker : {&m_drafter, &m_worker}) {
        connect(worker, &Worker::failed, this, &Planner::failed);
        connect(worker, &Worker::busyChanged, this, [this] {
            if (!m_worker.isBusy() && !m_drafter.isBusy())
                enter(Stage::Idle);
        });
    }
}

void Planner::plan(const std::shared_ptr<const ShapeReport>& shapes) {
    if (m_shapes && m_shapes->model == shapes->model && m_shapes->sizes.values == shapes->sizes.values)
        return;
    m_shapes = shapes;
    restart();
}

void Planner::setSharesBuffers(bool shares) {
    m_sharesBuffers = shares;
    if (m_shapes)
        restart();
}

void Planner::restart() {
    m_drafter.cancel();
    m_worker.cancel();
    m_drafter.start([this, shapes = m_shapes, shares = m_sharesBuffers, earlier = m_schedule](const Job& job) {
        job.deliver([this, draft = shareLarge(draftSchedule(*shapes, shares, earlier.get(), job.stop()))] {
            if (draft->plan)
                planFrom(draft);
            if (!draft->plan || draft->stepCount() > kStepsPlannedWithinAFrame) {
                m_schedule = draft;
                emit scheduleChanged();
            }
        });
    });
    enter(Stage::FirstPlan);
}

void Planner::planFrom(const std::shared_ptr<const ScheduleReport>& draft) {
    PlanOptions options{
        .policy = policyOf(*draft->model), .sharesBuffers = m_sharesBuffers, .footprints = draft->footprints.get()};
    if (m_hasSearchedLong && options.policy == Policy::Memory && m_schedule->plan)
        options.startingOrder = m_schedule->plan->wholeOrder(*m_schedule->model);
    m_finish = {};
    m_worker.start([this, draft, shapes = m_shapes, options, finish = m_finish](const Job& job) mutable {
        options.stop = job.stop();
        ScheduleReport schedule = draft->with(planSchedule(*draft->model, *draft->shapes, options));
        publish(job, schedule);
        if (schedule.stepCount() == 0)
            return;
        job.deliver([this] { enter(Stage::ShortSearch); });
        addRivals(schedule, job.stop());
        if (shapes->withoutRecomputing)
            schedule.peakWithoutRecomputing = peakOf(*shapes->withoutRecomputing, schedule, job.stop());
        publish(job, schedule);
        search(job, schedule, kShortEffort, finish);
    });
}

// It waits for the work that is under way, and starts from whatever that leaves on show.
void Planner::searchLong() {
    finishSearch();
    (m_drafter.isBusy() ? m_drafter : m_worker).start([this](const Job& waiting) {
        waiting.deliver([this] {
            if (m_stage == Stage::FirstPlan)
                return searchLong();
            if (m_stage == Stage::LongSearch || !m_schedule || m_schedule->stepCount() == 0)
                return;
            m_finish = {};
            m_hasSearchedLong = true;
            m_worker.start([this, start = m_schedule, finish = m_finish](const Job& job) {
                search(job, *start, kLongEffort, finish);
            });
            enter(Stage::LongSearch);
        });
    });
}

void Planner::search(const Job& job, const ScheduleReport& start, double effort, std::stop_source finish) {
    const std::stop_callback cancelling(job.stop(), [&finish] { finish.request_stop(); });
    int64_t bound = start.plan->lowerBoundBytes;
    std::pair shown(start.plan->peakBytes, start.plan->arenaBytes);
    if (finish.stop_requested() || (shown.first == bound && shown.second <= shown.first))
        return;
    Plan best = *start.plan;
    const auto offer = [&](const Plan& plan) {
        const bool isBetter = std::pair(plan.peakBytes, plan.arenaBytes) < shown;
        if (!isBetter && plan.lowerBoundBytes <= bound)
            return;
        if (isBetter)
            best = plan;
        shown = {best.peakBytes, best.arenaBytes};
        best.lowerBoundBytes = bound = std::max(bound, plan.lowerBoundBytes);
        publish(job, start.with(best));
    };
    const Result<Plan> last = planSchedule(*start.model, *start.shapes,
                                           {.policy = best.policy,
                                            .sharesBuffers = best.sharesBuffers,
                                            .stop = finish.get_token(),
                                            .effort = effort,
                                            .onBetterPlan = offer,
                                            .startingOrder = best.wholeOrder(*start.model),
                                            .footprints = start.footprints.get()});
    offer(orFail(last));
}

void Planner::publish(const Job& job, ScheduleReport report) {
    job.deliver([this, shared = shareLarge(std::move(report))] {
        m_schedule = shared;
        emit scheduleChanged();
    });
}

void Planner::enter(Stage stage) {
    if (std::exchange(m_stage, stage) != stage)
        emit stageChanged();
}

} // namespace tensorloom::ui
