#include "ui/document/analysis.h"

#include "ui/document/navigation.h"
#include "ui/training/backward_report.h"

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
    m_worker.start([this, model, perspective, previous = m_scene, known = m_backward](const Job& job) {
        const auto report =
            shareLarge(reportShapes(model, callPathOf(*model, perspective), perspective.sizes, job.stop()));
        publish(job, report, m_shapes, &Analysis::shapesChanged);
        const bool showsBackward = perspective.backward != BackwardView::Hidden;
        if (!showsBackward)
            job.deliver([this, report] { m_planner.plan(report); });
        if (!showsBackward && known)
            publish(job, {}, m_backward, &Analysis::backwardChanged);
        if (!job.isCancelled())
            publish(job, shareLarge(makeScene(report, perspective, previous.get(), job.stop())), m_scene,
                    &Analysis::sceneChanged);
        if (!showsBackward || job.isCancelled())
            return;
        const auto backward = known && known->drawn == model && known->sizes == perspective.sizes
                                  ? known
                                  : shareLarge(reportBackward(model, perspective.sizes, job.stop()));
        publish(job, backward, m_backward, &Analysis::backwardChanged);
        job.deliver([this, planned = backward->shapes ? backward->shapes : report] { m_planner.plan(planned); });
    });
}

} // namespace tensorloom::ui
