#include "ui/document/analysis.h"

#include "ui/document/navigation.h"

namespace tensorloom::ui {

Analysis::Analysis() {
    connect(&m_worker, &Worker::busyChanged, this, &Analysis::busyChanged);
    connect(&m_worker, &Worker::failed, this, &Analysis::failed);
    connect(&m_planner, &Planner::scheduleChanged, this, &Analysis::scheduleChanged);
    connect(&m_planner, &Planner::stageChanged, this, &Analysis::busyChanged);
    connect(&m_planner, &Planner::failed, this, &Analysis::failed);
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
        publish(job, report, m_shapes, &Analysis::shapesChanged);
        job.deliver([this, report] { m_planner.plan(report); });
        if (!job.isCancelled())
            publish(job, shareLarge(makeScene(report, perspective, previous.get(), job.stop())), m_scene,
                    &Analysis::sceneChanged);
    });
}

} // namespace tensorloom::ui
