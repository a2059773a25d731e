#pragma once

#include "engine/debug/slicing.h"

#include <QAbstractTableModel>

namespace tensorloom::ui {

// The last axis runs across and all the others down, under their indices in the array that was sliced. Only the cells
// in view are formatted.
class ArrayTable : public QAbstractTableModel {
public:
    using QAbstractTableModel::QAbstractTableModel;

    void setSlice(const debug::Slice& slice);
    // Elements are counted within the slice.
    QModelIndex cellOf(int64_t element) const;
    int64_t elementAt(const QModelIndex& cell) const { return cell.row() * m_columns + cell.column(); }

    int rowCount(const QModelIndex& parent) const override;
    int columnCount(const QModelIndex& parent) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    debug::Slice m_slice;
    int64_t m_columns = 1;
};

} // namespace tensorloom::ui
