#pragma once

#include "ui/features/run/profile_report.h"

#include <QAbstractTableModel>

namespace tensorloom::ui {

// A profile's steps as rows, which sort by any column.
class StepTable : public QAbstractTableModel {
public:
    enum Column { Step, Name, Ops, Kernel, Time, Share, Speed, Bytes, ColumnCount };

    using QAbstractTableModel::QAbstractTableModel;

    void setReport(std::shared_ptr<const ProfileReport> report);
    int stepAt(int row) const { return m_steps[row]; }
    int rowOf(int step) const;

    int rowCount(const QModelIndex& parent) const override;
    int columnCount(const QModelIndex& parent) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int column, Qt::Orientation orientation, int role) const override;
    void sort(int column, Qt::SortOrder order) override;

private:
    std::string textOf(int step, int column) const;
    double numberOf(int step, int column) const;

    std::shared_ptr<const ProfileReport> m_report;
    std::vector<int> m_steps; // by row
    int m_sortedColumn = Time;
    Qt::SortOrder m_order = Qt::DescendingOrder;
};

} // namespace tensorloom::ui
