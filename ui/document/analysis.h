#pragma once

#include "engine/analysis/backward_report.h"
#include "engine/layout/groups.h"
#include "ui/document/planner.h"
#include "ui/document/scene.h"
#include "ui/kit/worker.h"

#include <QObject>
#include <QString>

namespace tensorloom::ui {

// With gradients on the wires, the timeline shows the backward pass too, and perhaps the optimiser.
enum class BackwardView { Hidden, OnWires, WithOptimiser };

// How a document is being looked at. It is not saved, and undo does not cover it.
struct Perspective {
    // A function or body that the user has entered, and the op through which.
    struct Level {
        OpId through;
        GraphId graph;
        bool operator==(const Level&) const = default;
    };

    std::vector<Level> levels;
    layout::FoldState folds;
    bool drawsTensors = false;
    std::optional<bool> showsFormulas; // on wires, in place of numbers; by default, where they are short
    layout::Size room;                 // that the picture should fill
    bool runsAcross = false;           // only in figures
    bool changesAllInstances = true;   // a setting of a layer in a stack
    BackwardView backward = BackwardView::Hidden;
    int leastSaving = 1; // in ops, for a block to count as a repeat
    Bindings sizes;      // that the loaded inputs give their symbols

    GraphId graphIn(const Model& model) const { return levels.empty() ? model.mainGraph : levels.back().graph; }
};

// Analyses each snapshot in the background, and announces every stage as it arrives. The newest request wins;
// until its stages arrive, those of the one before stay on show. All are null before the first.
class Analysis : public QObject {
    Q_OBJECT
public:
    Analysis();

    void restart(const Snapshot& model, const Perspective& perspective);
    // For a change of the room alone, which has no bearing on shapes or the schedule.
    void setRoom(const Perspective& perspective);
    bool isDrawing() const { return m_inferrer.isBusy() || m_drawer.isBusy(); }
    bool isBusy() const { return isDrawing() || m_planner.stage() == Planner::Stage::FirstPlan; }

    const std::shared_ptr<const ShapeReport>& shapes() const { return m_shapes; }
    // Null too while the backward pass is hidden.
    const std::shared_ptr<const BackwardReport>& backward() const { return m_backward; }
    const std::shared_ptr<const Scene>& scene() const { return m_scene; }
    const std::shared_ptr<const ScheduleReport>& schedule() const { return m_planner.schedule(); }
    Planner& planner() { return m_planner; }

signals:
    void shapesChanged();
    void backwardChanged();
    void sceneChanged();
    void scheduleChanged();
    void busyChanged();
    void failed(const QString& message);

private:
    void draw(Perspective perspective);
    template <class Report>
    void publish(const Job& job, std::shared_ptr<const Report> report, std::shared_ptr<const Report>& slot,
                 void (Analysis::*changed)());

    std::shared_ptr<const ShapeReport> m_shapes;
    std::shared_ptr<const BackwardReport> m_backward;
    std::shared_ptr<const Scene> m_scene;
    layout::Size m_room;
    Planner m_planner;
    Worker m_drawer{Worker::Priority::Low}; // apart, so that the next edit's shapes never wait for a layout
    Worker m_inferrer;
};

} // namespace tensorloom::ui
