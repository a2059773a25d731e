#pragma once

#include "ui/features/schedule/schedule_details.h"
#include "ui/features/schedule/timeline.h"

class QComboBox;
class QLabel;
class QPushButton;

namespace tensorloom::ui {

class Canvas;

// The timeline with its figures, its controls and the lists under it.
class SchedulePanel : public QWidget {
    Q_OBJECT
public:
    explicit SchedulePanel(Canvas& canvas);

    Timeline& timeline() const { return *m_timeline; }
    void jumpToPeak();
    void showLengths();
    // Under the memory policy, to which it switches.
    void findBetterOrder();

private:
    QLayout* makeHeader();
    void refresh();
    bool isScheduleCurrent() const;

    Document& m_document;
    Timeline* m_timeline;
    ScheduleDetails* m_details;
    QComboBox* m_policy = nullptr;
    QLabel* m_summary = nullptr;
    QPushButton* m_unknown = nullptr;
    QPushButton* m_search = nullptr;
    QPushButton* m_play = nullptr;
    QLabel* m_backwardNews = nullptr;
    QPushButton* m_backward = nullptr;
    QPushButton* m_optimiser = nullptr;
    QPushButton* m_arena = nullptr;
    QPushButton* m_compare = nullptr;
    QPushButton* m_lists = nullptr;
    Snapshot m_toSearch; // once its first schedule has arrived
};

} // namespace tensorloom::ui
