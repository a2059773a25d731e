#pragma once

#include "engine/graph/model.h"

#include <QTabWidget>

class QLabel;
class QTreeWidget;

namespace tensorloom::ui {

class Document;
class LengthPlot;
class Timeline;

// The lists beside the timeline: what is live at the current step, the ordering rules, the tensors of unknown size,
// a language model's peak by length, and how memory is counted. Only the page on show is filled.
class ScheduleDetails : public QTabWidget {
public:
    enum Page { Live, Rules, Unknown, Length, Counting };

    ScheduleDetails(Document& document, const Timeline& timeline);
    void showPage(Page page);

protected:
    void showEvent(QShowEvent* event) override;

private:
    QWidget* makeRulesPage();
    void refresh();
    void listLive();
    void listRules();
    void listUnknown();
    void explainCounting();
    void removeChosenRule();

    Document& m_document;
    const Timeline& m_timeline;
    QTreeWidget* m_live;
    QTreeWidget* m_rules;
    QTreeWidget* m_unknown;
    LengthPlot* m_lengths;
    QLabel* m_counting;
    Snapshot m_listedModel; // whose rules are on show
};

} // namespace tensorloom::ui
