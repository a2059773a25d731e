#include "ui/features/ipu/tables.h"

#include "ui/document/document.h"
#include "ui/kit/controls.h"

#include <QHeaderView>

namespace tensorloom::ui {
namespace {

constexpr int kOpRole = Qt::UserRole;

} // namespace

QTreeWidget* makeIpuTable(Estimator& estimator, const QString& name, const QStringList& titles,
                          const QString& whenEmpty) {
    QTreeWidget* list = makeList(name, static_cast<int>(titles.size()), whenEmpty);
    list->setHeaderLabels(titles);
    list->setHeaderHidden(false);
    list->header()->setStretchLastSection(false);
    list->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    list->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    list->setTextElideMode(Qt::ElideMiddle); // paths differ at their ends
    list->setMinimumSize(120, 40);
    onRowChosen(list, [&document = estimator.document()](QTreeWidgetItem* row) {
        // Later, because the selection may refill this list while it still handles the click.
        if (const OpId op{row->data(0, kOpRole).toUInt()})
            QMetaObject::invokeMethod(
                &document, [&document, op] { document.reveal({Part::of(op)}); }, Qt::QueuedConnection);
    });
    return list;
}

QTreeWidgetItem* addIpuRow(QTreeWidgetItem* parent, const std::vector<std::string>& cells, OpId op, int firstFigure) {
    QTreeWidgetItem* row = makeListRow(cells);
    for (int column = firstFigure; column < std::ssize(cells); ++column)
        row->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
    row->setData(0, kOpRole, op.index);
    parent->addChild(row);
    return row;
}

void followReport(QWidget* widget, Estimator& estimator, std::initializer_list<void (Estimator::*)()> changes,
                  const std::function<void(const ipu::Report&)>& refresh) {
    const auto refreshIfShown = [widget, &estimator, refresh] {
        if (widget->isVisible() && estimator.report())
            refresh(*estimator.report());
    };
    onEvent(widget, QEvent::Show, refreshIfShown);
    for (const auto changed : changes)
        QObject::connect(&estimator, changed, widget, refreshIfShown);
}

} // namespace tensorloom::ui
