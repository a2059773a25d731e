#include "ui/kit/share_bars.h"

#include "ui/kit/theme.h"

#include <QAbstractItemView>
#include <QPainter>
#include <QStyledItemDelegate>

namespace tensorloom::ui {
namespace {

class ShareBars : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        QStyledItemDelegate::paint(painter, option, index);
        const double width = std::clamp(index.data(kShareRole).toDouble(), 0.0, 1.0) * (option.rect.width() - 12);
        painter->fillRect(QRectF(option.rect.left() + 6, option.rect.center().y() - 3, width, 8), theme().accent);
    }
};

} // namespace

void showShareBars(QAbstractItemView* list, int column) {
    list->setItemDelegateForColumn(column, new ShareBars(list));
}

} // namespace tensorloom::ui
