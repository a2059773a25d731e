#pragma once

#include <Qt>

class QAbstractItemView;

namespace tensorloom::ui {

inline constexpr int kShareRole = Qt::UserRole + 1;

// Draws each cell of that column as a bar, as long as its kShareRole, from 0 to 1.
void showShareBars(QAbstractItemView* list, int column);

} // namespace tensorloom::ui
