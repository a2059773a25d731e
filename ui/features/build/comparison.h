#pragma once

#include "engine/precision/compare_values.h"
#include "ui/canvas/canvas.h"

#include <QDialog>

class QLabel;
class QTreeWidget;

namespace tensorloom::ui {

// Two models side by side: the ops that were added, removed and changed, then the numbers at matching tensors.
class Comparison : public QDialog {
public:
    Comparison(QWidget* parent, const Snapshot& before, const QString& beforeTitle, const Snapshot& after,
               const QString& afterTitle);
    ~Comparison() override;

    bool isBusy() const;

private:
    // What a row of either list shows on each side.
    struct Places {
        Parts before;
        Parts after;
    };

    QWidget* makeSide(Canvas* canvas);
    QWidget* makeLists();
    void showDiff(const Diff& found);
    void compareNumbers(bool skipsChanges);
    void showNumbers(const std::vector<ValueDifference>& differences);
    void followSelection(const Document& from, Document& to, const std::map<OpId, OpId>& partners);
    void reveal(const Places& places);

    Document m_before;
    Document m_after;
    Canvas* m_beforeCanvas;
    Canvas* m_afterCanvas;
    QTreeWidget* m_changes;
    QTreeWidget* m_numbers;
    QLabel* m_changesSummary;
    QLabel* m_numbersSummary;
    Diff m_diff;
    std::map<OpId, OpId> m_afterByBefore;
    std::map<OpId, OpId> m_beforeByAfter;
    std::vector<Places> m_changeRows;
    std::vector<Places> m_numberRows;
    bool m_isFollowing = false;
    Worker m_worker;
};

} // namespace tensorloom::ui
