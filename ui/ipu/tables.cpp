#include "ui/ipu/tables.h"

#include "ui/document/document.h"
#include "ui/widgets/controls.h"

#include <QHeaderView>

namespace tensorloom::ui {
namespace {

constexpr int kOpRole = Qt::UserRole;
constexpr const char* kWatcherName = "showWatcher";

class ShowWatcher : public QObject {
public:
    explicit ShowWatcher(QWidget* widget) : QObject(widget) {
        setObjectName(kWatcherName);
        widget->installEventFilter(this);
    }

    void add(std::function<void()> onShow) { m_calls.push_back(std::move(onShow)); }

protected:
    bool eventFilter(QObject*, QEvent* event) override {
        if (event->type() == QEvent::Show)
            for (const std::function<void()>& call : m_calls)
                call();
        return false;
    }

private:
    std::vector<std::function<void()>> m_calls;
};

} // namespace

QTreeWidget* makeIpuTable(Estimator& estimator, const QString& name, const QStringList& titles,
                          const QString& whenEmpty) {
    QTreeWidget* list = makeList(name, static_cast<int>(titles.size()), whenEmpty);
    list->setHeaderLabels(titles);
    list->setHeaderHidden(false);
    list->header()->setStretchLastSection(false);
    list->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    list->header()->setSectionResizeMode(0, QHeaderView::Stretch);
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
    auto* row = new QTreeWidgetItem;
    for (int column = 0; column < std::ssize(cells); ++column) {
        row->setText(column, qs(cells[column]));
        row->setToolTip(column, plainTip(qs(cells[column])));
        if (column >= firstFigure)
            row->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
    }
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
    // Qt would call several watchers last first, so each widget has one.
    auto* watcher = dynamic_cast<ShowWatcher*>(widget->findChild<QObject*>(kWatcherName, Qt::FindDirectChildrenOnly));
    (watcher ? watcher : new ShowWatcher(widget))->add(refreshIfShown);
    for (const auto changed : changes)
        QObject::connect(&estimator, changed, widget, refreshIfShown);
}

} // namespace tensorloom::ui
