#pragma once

#include "ui/document/document.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QPushButton;
class QTreeView;

namespace tensorloom::ui {

struct ProfileReport;
class StepTable;
class TimeStrip;

// Where a run spends its time: as a timeline, as a table and, while the panel shows, as colours on the canvas.
class ProfilePanel : public QWidget {
    Q_OBJECT
public:
    explicit ProfilePanel(Document& document);

    void measure();
    void askToExportTrace();
    // Null before the first measurement.
    const ProfileReport* report() const { return m_report.get(); }

protected:
    void showEvent(QShowEvent*) override { colourCanvas(); }
    void hideEvent(QHideEvent*) override;

private:
    QLayout* makeHeader();
    void setUpTable();
    void adopt(std::shared_ptr<const ProfileReport> report);
    void listRows();
    void refresh();
    void colourCanvas();
    void choose(int step);
    void followSelection();
    void mark(int step);

    Document& m_document;
    std::shared_ptr<const ProfileReport> m_report;
    std::shared_ptr<const ProfileReport> m_rows; // that, or the same by layer
    std::shared_ptr<const LayerTree> m_layers;   // of the snapshot that was measured
    QPushButton* m_byLayer = nullptr;
    QComboBox* m_subject = nullptr;
    QLabel* m_summary = nullptr;
    QPushButton* m_colours = nullptr;
    QPushButton* m_export = nullptr;
    QLabel* m_hint;
    TimeStrip* m_strip;
    StepTable* m_steps;
    QTreeView* m_table;
    bool m_isInStep = false; // while it brings the table or the selection into line itself
    Worker m_worker;
};

} // namespace tensorloom::ui
