#include "ui/kit/array_table.h"

#include "engine/debug/spread.h"
#include "ui/kit/controls.h"
#include "ui/kit/theme.h"

#include <cmath>

namespace tensorloom::ui {
namespace {

constexpr int64_t kMostShown = 1'000'000; // rows or columns; Qt's headers keep a record for each

} // namespace

void ArrayTable::setSlice(const debug::Slice& slice) {
    beginResetModel();
    m_slice = slice;
    m_columns = slice.array.rank() > 0 ? std::max<int64_t>(1, slice.array.shape().back()) : 1;
    endResetModel();
}

QModelIndex ArrayTable::cellOf(int64_t element) const {
    return index(std::min(element / m_columns, kMostShown), std::min(element % m_columns, kMostShown));
}

int ArrayTable::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : std::min(m_slice.array.size() / m_columns, kMostShown);
}

int ArrayTable::columnCount(const QModelIndex& parent) const {
    return parent.isValid() || m_slice.array.size() == 0 ? 0 : std::min(m_columns, kMostShown);
}

QVariant ArrayTable::data(const QModelIndex& index, int role) const {
    const Array& array = m_slice.array;
    if (role == Qt::TextAlignmentRole)
        return int{Qt::AlignRight | Qt::AlignVCenter};
    if (role == Qt::ForegroundRole && isFloat(array.type()) && !std::isfinite(debug::numberAt(array, elementAt(index))))
        return theme().error;
    return role == Qt::DisplayRole ? qs(array.elementText(elementAt(index))) : QVariant();
}

QVariant ArrayTable::headerData(int section, Qt::Orientation orientation, int role) const {
    const Shape& shape = m_slice.array.shape();
    if (role != Qt::DisplayRole || shape.empty() || m_slice.array.size() == 0)
        return role == Qt::DisplayRole ? QString() : QVariant();
    const auto indexOn = [&](size_t axis, int64_t place) {
        return QString::number(m_slice.axes[axis].first + place * m_slice.axes[axis].step);
    };
    if (orientation == Qt::Horizontal)
        return indexOn(shape.size() - 1, section);
    QStringList indices;
    int64_t rest = section;
    for (size_t axis = shape.size() - 1; axis-- > 0; rest /= shape[axis])
        indices.prepend(indexOn(axis, rest % shape[axis]));
    return indices.join(", ");
}

} // namespace tensorloom::ui
