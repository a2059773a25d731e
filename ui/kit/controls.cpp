#include "ui/kit/controls.h"

#include "ui/kit/icons.h"

#include <QApplication>
#include <QCoreApplication>
#include <QLabel>
#include <QLineEdit>
#include <QObject>
#include <QPaintEvent>
#include <QPainter>
#include <QPushButton>
#include <QStyle>
#include <QTreeWidget>
#include <QTreeWidgetItem>
#include <QWidget>

namespace tensorloom::ui {
namespace {

class List : public QTreeWidget {
public:
    explicit List(QString whenEmpty) : m_whenEmpty(std::move(whenEmpty)) {}

protected:
    void paintEvent(QPaintEvent* event) override {
        QTreeWidget::paintEvent(event);
        if (topLevelItemCount() > 0)
            return;
        QPainter painter(viewport());
        painter.setPen(theme().muted);
        painter.drawText(viewport()->rect().adjusted(16, 0, -16, 0), Qt::AlignCenter | Qt::TextWordWrap, m_whenEmpty);
    }

private:
    QString m_whenEmpty;
};

} // namespace

QString plainTip(const QString& plain) {
    constexpr int kLongestUnwrapped = 60;
    const QString spacing = plain.size() > kLongestUnwrapped ? "pre-wrap" : "pre";
    return plain.isEmpty() ? plain : "<p style='white-space:" + spacing + "'>" + plain.toHtmlEscaped() + "</p>";
}

QString withoutMnemonics(QString plain) {
    return plain.replace("&", "&&");
}

void nameControl(QWidget* control, const QString& name, const QString& tip) {
    control->setAccessibleName(name);
    control->setToolTip(plainTip(tip.isEmpty() ? name : tip));
}

void setRole(QWidget* control, const char* role) {
    if (control->property("role") == role)
        return;
    control->setProperty("role", role);
    QEvent restyled(QEvent::StyleChange);
    control->style()->polish(control);
    QCoreApplication::sendEvent(control, &restyled);
}

QLabel* makeLabel(const QString& plain, const char* role) {
    auto* label = new QLabel;
    label->setTextFormat(Qt::PlainText);
    label->setText(plain);
    label->setProperty("role", role);
    return label;
}

QPushButton* makeButton(const QString& label, const QString& tip, const std::function<void()>& onClick,
                        const char* role) {
    auto* button = new QPushButton(withoutMnemonics(label));
    button->setProperty("role", role);
    button->setFocusPolicy(Qt::TabFocus);
    nameControl(button, label, tip);
    QObject::connect(button, &QPushButton::clicked, button, onClick);
    return button;
}

QPushButton* makeIconButton(const QString& icon, const QString& name, const std::function<void()>& onClick) {
    QPushButton* button = makeButton({}, name, onClick, "quiet");
    button->setIcon(iconNamed(icon));
    button->setAccessibleName(name);
    return button;
}

QTreeWidget* makeList(const QString& name, int columns, const QString& whenEmpty) {
    auto* list = new List(whenEmpty);
    list->setAccessibleName(name);
    list->setColumnCount(columns);
    list->setHeaderHidden(true);
    list->setRootIsDecorated(false);
    list->setUniformRowHeights(true);
    list->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    list->ensurePolished(); // or rows that are added before it shows keep the unstyled height
    return list;
}

void commitTyping() {
    if (auto* edit = qobject_cast<QLineEdit*>(QApplication::focusWidget()); edit && edit->isModified())
        emit edit->editingFinished();
}

void onRowChosen(QTreeWidget* list, const std::function<void(QTreeWidgetItem*)>& chosen) {
    QObject::connect(list, &QTreeWidget::itemClicked, list, chosen);
    QObject::connect(list, &QTreeWidget::itemActivated, list, chosen);
}

} // namespace tensorloom::ui
