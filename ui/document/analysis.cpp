#include "ui/document/analysis.h"

#include "engine/analysis/backward_report.h"
#include "engine/layout/layout.h"
#include "ui/document/navigation.h"

namespace tensorloom::ui {

Analysis::Analysis() {
    for (const Worker* worker : {&m_inferrer, &m_drawer}) {
        connect(worker, &Worker::busyChanged, this, &Analysis::busyChanged);
        connect(worker, &Worker::failed, this, &Analysis::failed);
    }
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
    m_inferrer.cancel();
    m_drawer.cancel();
    m_inferrer.start([this, model, perspective, earlier = m_shapes](const Job& job) {
        job.deliver([this, perspective,
                     report = shareLarge(reportShapes(model, callPathOf(*model, perspective), perspective.sizes,
                                                      job.stop(), earlier.get()))] {
            m_shapes = report;
            if (perspective.backward == BackwardView::Hidden)
                m_planner.plan(report);
            draw(perspective);
            emit shapesChanged();
        });
    });
}

void Analysis::setRoom(const Perspective& perspective) {
    m_room = perspective.room;
    const bool couldWrap = !m_scene || m_drawer.isBusy() ||
                           (m_scene->diagram->boxes.size() <= layout::kMostWrappedBoxes && !m_scene->diagram->isPinned);
    if (m_shapes && !m_inferrer.isBusy() && couldWrap) {
        m_drawer.cancel();
        draw(perspective);
    }
}

void Analysis::draw(Perspective perspective) {
    perspective.room = m_room;
    m_drawer.start([this, perspective, report = m_shapes, previous = m_scene, known = m_backward](const Job& job) {
        const Snapshot& model = report->model;
        const bool showsBackward = perspective.backward != BackwardView::Hidden;
        if (!showsBackward && known)
            publish(job, {}, m_backward, &Analysis::backwardChanged);
        publish(job, shareLarge(makeScene(report, perspective, previous.get(), job.stop())), m_scene,
                &Analysis::sceneChanged);
        if (!showsBackward || job.isCancelled())
            return;
        const bool hasOptimiser = perspective.backward == BackwardView::WithOptimiser;
        const auto backward =
            known && known->drawn == model && known->sizes == perspective.sizes && known->hasOptimiser == hasOptimiser
                ? known
                : shareLarge(reportBackward(model, perspective.sizes, job.stop(), hasOptimiser));
        publish(job, backward, m_backward, &Analysis::backwardChanged);
        job.deliver([this, planned = backward->shapes ? backward->shapes : report] { m_planner.plan(planned); });
    });
}

} // namespace tensorloom::ui
