#include "ui/document/analysis.h"

namespace tensorloom::ui {
namespace {

// Above this many ops the best order takes long enough for a quick one to be worth showing first.
constexpr size_t kOpsWorthAQuickSchedule = 5000;

std::vector<OpId> callPathOf(const Model& model, const Perspective& perspective) {
    std::vector<OpId> calls;
    for (const Perspective::Level& level : perspective.levels)
        if (!model[level.graph].owner)
            calls.push_back(level.through);
    return calls;
}

} // namespace

Analysis::Analysis() {
    connect(&m_worker, &Worker::busyChanged, this, &Analysis::busyChanged);
    connect(&m_worker, &Worker::failed, this, &Analysis::failed);
}

template <class Report>
void Analysis::publish(const Job& job, std::shared_ptr<const Report> report, std::shared_ptr<const Report>& slot,
                       void (Analysis::*changed)()) {
    job.deliver([this, report = std::move(report), &slot, changed] {
        slot = report;
        emit(this->*changed)();
    });
}

void Analysis::restart(const Snapshot& model, const Perspective& perspective) {
    m_worker.cancel();
    m_worker.start([this, model, perspective, previous = m_scene](const Job& job) {
        const auto report = shareLarge(reportShapes(model, callPathOf(*model, perspective), job.stop()));
        const auto plan = [&](Policy policy) {
            if (!job.isCancelled())
                publish(job, std::make_shared<const ScheduleReport>(reportSchedule(*report, policy, job.stop())),
                        m_schedule, &Analysis::scheduleChanged);
        };
        publish(job, report, m_shapes, &Analysis::shapesChanged);
        if (!job.isCancelled())
            publish(job, shareLarge(makeScene(report, perspective, previous.get(), job.stop())), m_scene,
                    &Analysis::sceneChanged);
        if (perspective.policy != Policy::Creation && model->main().ops.size() > kOpsWorthAQuickSchedule)
            plan(Policy::Creation);
        plan(perspective.policy);
    });
}

} // namespace tensorloom::ui
