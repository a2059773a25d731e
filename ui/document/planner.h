#pragma once

#include "engine/analysis/schedule_report.h"
#include "ui/kit/worker.h"

#include <QObject>

namespace tensorloom::ui {

// The stages of analysis that make the schedule, off the GUI thread: the last plan patched to fit, a plan of its own,
// those of the other policies, then a short search for a better one. The user may ask for a long search.
class Planner : public QObject {
    Q_OBJECT
public:
    enum class Stage { Idle, FirstPlan, ShortSearch, LongSearch };

    Planner();

    // Does nothing for the snapshot that it already has.
    void plan(const std::shared_ptr<const ShapeReport>& shapes);
    // Goes on until the plan is proved, or finishSearch() is called.
    void searchLong();
    // Ends a search, and keeps the best plan so far.
    void finishSearch() { m_finish.request_stop(); }

    bool sharesBuffers() const { return m_sharesBuffers; }
    void setSharesBuffers(bool shares);

    Stage stage() const { return m_stage; }
    // Null before the first.
    const std::shared_ptr<const ScheduleReport>& schedule() const { return m_schedule; }

signals:
    void scheduleChanged();
    void stageChanged();
    void failed(const QString& message);

private:
    void restart();
    void planFrom(const std::shared_ptr<const ScheduleReport>& draft);
    void search(const Job& job, const ScheduleReport& start, double effort, std::stop_source finish);
    void publish(const Job& job, ScheduleReport report);
    void enter(Stage stage);

    std::shared_ptr<const ShapeReport> m_shapes;
    std::shared_ptr<const ScheduleReport> m_schedule;
    bool m_sharesBuffers = true;
    bool m_hasSearchedLong = false; // then later plans start from the order on show, so an edit does not lose it
    Stage m_stage = Stage::Idle;
    std::stop_source m_finish;
    Worker m_worker{Worker::Priority::Low};
    Worker m_drafter;
};

} // namespace tensorloom::ui
