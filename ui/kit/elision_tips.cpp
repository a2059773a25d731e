#include "ui/kit/elision_tips.h"

#include "ui/kit/controls.h"

#include <QAbstractItemView>
#include <QApplication>
#include <QComboBox>
#include <QHelpEvent>
#include <QLineEdit>
#include <QToolTip>

namespace tensorloom::ui {
namespace {

// Empty where all of it is in view, or its tooltip says it already.
QString hiddenTextAt(QWidget& widget, QPoint point) {
    const auto ifCut = [&](const QString& words, int room, const QString& tip) {
        const bool isCut = widget.fontMetrics().horizontalAdvance(words) > room;
        return isCut && !tip.contains(words.left(40).toHtmlEscaped()) ? words : QString();
    };
    if (const auto* view = qobject_cast<QAbstractItemView*>(widget.parentWidget());
        view && view->viewport() == &widget) {
        const QModelIndex cell = view->indexAt(point);
        const int room = view->visualRect(cell).width() - (cell.data(Qt::DecorationRole).isValid() ? 36 : 14);
        return cell.data(Qt::ToolTipRole).isValid() ? QString() : ifCut(cell.data().toString(), room, {});
    }
    if (const auto* choice = qobject_cast<QComboBox*>(&widget))
        return ifCut(choice->currentText(), widget.width() - 32, widget.toolTip());
    if (const auto* field = qobject_cast<QLineEdit*>(&widget))
        return ifCut(field->text(), widget.width() - 18, widget.toolTip());
    const auto* label = qobject_cast<QLabel*>(&widget);
    return label && !label->wordWrap() && label->textFormat() == Qt::PlainText
               ? ifCut(label->text(), widget.width(), widget.toolTip())
               : QString();
}

class ElisionTips : public QObject {
public:
    using QObject::QObject;

protected:
    bool eventFilter(QObject* watched, QEvent* event) override {
        if (event->type() != QEvent::ToolTip || !watched->isWidgetType())
            return false;
        auto* widget = static_cast<QWidget*>(watched);
        const auto* help = static_cast<QHelpEvent*>(event);
        const QString words = hiddenTextAt(*widget, help->pos());
        if (!words.isEmpty())
            QToolTip::showText(help->globalPos(), plainTip(words) + widget->toolTip(), widget);
        return !words.isEmpty();
    }
};

} // namespace

void explainElidedText(QObject* owner) {
    qApp->installEventFilter(new ElisionTips(owner));
}

} // namespace tensorloom::ui
