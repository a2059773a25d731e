#pragma once

// What the lists of the IPU panel have in common.

#include "ui/features/ipu/estimator.h"

#include <QTreeWidget>

namespace tensorloom::ui {

inline constexpr size_t kMostIpuRows = 300;

// The first column takes the spare room. Choosing a row reveals its op.
QTreeWidget* makeIpuTable(Estimator& estimator, const QString& name, const QStringList& titles,
                          const QString& whenEmpty);
// Cells from `firstFigure` on are set to the right.
QTreeWidgetItem* addIpuRow(QTreeWidgetItem* parent, const std::vector<std::string>& cells, OpId op = {},
                           int firstFigure = 1);

// Calls `refresh` when the widget is shown, and at each of the signals while it is; but only where there is a report.
// Of several for one widget, the last is called first when it is shown, so each must be able to go first.
void followReport(QWidget* widget, Estimator& estimator, std::initializer_list<void (Estimator::*)()> changes,
                  const std::function<void(const ipu::Report&)>& refresh);

} // namespace tensorloom::ui
