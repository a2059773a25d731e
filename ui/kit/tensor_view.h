#pragma once

#include "engine/debug/slicing.h"
#include "engine/debug/spread.h"
#include "ui/kit/worker.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QLineEdit;
class QPushButton;
class QStackedWidget;
class QTableView;
class QTreeWidget;

namespace tensorloom::ui {

class ArrayTable;
class Heatmap;
class Histogram;

// A value, or a slice of it, in one of several ways. Large ones are sliced and summed up off the GUI thread.
class TensorView : public QWidget {
    Q_OBJECT
public:
    enum class Mode { Table, Histogram, HeatMap, FeatureMaps, Classes };

    // `leader`, if any, goes at the start of its top row.
    explicit TensorView(QWidget* leader = nullptr);

    static Mode bestModeFor(const Value& value, const std::vector<std::string>& labels);
    // `suggested` holds until the user chooses a mode. The slice and the current cell stay while the shape does.
    void showValue(const Value& value, const std::vector<std::string>& labels, Mode suggested);
    void showWords(const QString& words);
    // Of the table's current cell, in the whole array.
    int64_t currentElement() const;

signals:
    void labelsWanted(int64_t classes);

private:
    void replaceElementsWith(const QString& words);
    void applySlice();
    void adopt(const debug::Slice& slice, const debug::Spread& spread);
    bool canShow(Mode mode) const;
    void showMode();
    void listClasses();
    void goToFirstNonFinite();

    Array m_whole;
    std::vector<std::string> m_labels;
    debug::Slice m_slice;
    debug::Spread m_spread;
    Mode m_suggested = Mode::Table;
    std::optional<Mode> m_chosen;
    QComboBox* m_modes;
    QLineEdit* m_slicer;
    QStackedWidget* m_pages;
    ArrayTable* m_cells;
    QTableView* m_table;
    Histogram* m_histogram;
    Heatmap* m_heatmap;
    Heatmap* m_featureMaps;
    QTreeWidget* m_classes;
    QLabel* m_words;
    QLabel* m_summary;
    QPushButton* m_jump;
    QPushButton* m_loadLabels;
    Worker m_worker;
};

} // namespace tensorloom::ui
