#include "ui/kit/controls.h"

#include "ui/kit/icons.h"

#include <QApplication>
#include <QComboBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QPaintEvent>
#include <QPainter>
#include <QPlainTextEdit>
#include <QScrollArea>
#include <QStyle>
#include <QTreeWidget>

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

class EventWatcher : public QObject {
public:
    EventWatcher(QWidget* widget, QEvent::Type type, std::function<void()> call)
        : QObject(widget), m_type(type), m_call(std::move(call)) {}

protected:
    bool eventFilter(QObject*, QEvent* event) override {
        if (event->type() == m_type)
            m_call();
        return false;
    }

private:
    QEvent::Type m_type;
    std::function<void()> m_call;
};

} // namespace

QString plainTip(const QString& plain) {
    constexpr int kLongestUnwrapped = 60;
    const QString spacing = plain.size() > kLongestUnwrapped ? "pre-wrap" : "pre";
    return plain.isEmpty() ? plain : "<p style='white-space:" + spacing + "'>" + plain.toHtmlEscaped() + "</p>";
}

std::string visibleToken(const std::string& spelling) {
    return qs(spelling).replace(' ', "·").replace('\n', "↵").replace('\t', "→").toStdString();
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

QLabel* makeParagraph(const QString& name, const char* role) {
    QLabel* label = makeLabel({}, role);
    label->setAccessibleName(name);
    label->setWordWrap(true);
    return label;
}

void setTextOrHide(QLabel* label, const QString& plain) {
    label->setText(plain);
    label->setVisible(!plain.isEmpty());
}

void setTextAndTip(QLabel* label, const QString& plain) {
    label->setText(plain);
    label->setToolTip(plainTip(plain));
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

QPushButton* makeQuietButton(const QString& label, const QString& tip, const std::function<void()>& onClick) {
    return makeButton(label, tip, onClick, "quiet");
}

QPushButton* makeToggle(const QString& label, const QString& tip, const std::function<void()>& onClick) {
    QPushButton* button = makeQuietButton(label, tip, onClick);
    button->setCheckable(true);
    return button;
}

QPushButton* makeIconButton(const QString& icon, const QString& name, const std::function<void()>& onClick) {
    QPushButton* button = makeQuietButton({}, name, onClick);
    button->setIcon(iconNamed(icon));
    button->setAccessibleName(name);
    return button;
}

QLineEdit* makeLineEdit(const QString& name, const QString& tip, const QString& placeholder, const char* role) {
    auto* edit = new QLineEdit;
    nameControl(edit, name, tip);
    edit->setPlaceholderText(placeholder);
    edit->setProperty("role", role);
    return edit;
}

QComboBox* makeChoice(const QString& name, const QString& tip, const QStringList& items) {
    auto* choice = new QComboBox;
    nameControl(choice, name, tip);
    choice->addItems(items);
    return choice;
}

QComboBox* addChoiceRow(QFormLayout* form, const QString& name, const QString& tip, const QStringList& items) {
    QComboBox* choice = makeChoice(name, tip, items);
    form->addRow(name, choice);
    return choice;
}

void scrollVertically(QScrollArea* area, QWidget* page) {
    area->setWidget(page);
    area->setWidgetResizable(true);
    area->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    page->setAutoFillBackground(false);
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

QTreeWidgetItem* makeListRow(const std::vector<std::string>& cells) {
    auto* row = new QTreeWidgetItem;
    for (int column = 0; const std::string& cell : cells) {
        row->setText(column, qs(cell));
        row->setToolTip(column++, plainTip(qs(cell)));
    }
    return row;
}

void commitTyping() {
    if (auto* edit = qobject_cast<QLineEdit*>(QApplication::focusWidget()); edit && edit->isModified())
        emit edit->editingFinished();
    // A paragraph is taken when it loses the focus.
    if (auto* lines = qobject_cast<QPlainTextEdit*>(QApplication::focusWidget())) {
        lines->clearFocus();
        lines->setFocus();
    }
}

void onRowChosen(QTreeWidget* list, const std::function<void(QTreeWidgetItem*)>& chosen) {
    QObject::connect(list, &QTreeWidget::itemClicked, list, chosen);
    QObject::connect(list, &QTreeWidget::itemActivated, list, chosen);
}

void onEvent(QWidget* widget, QEvent::Type type, std::function<void()> call) {
    widget->installEventFilter(new EventWatcher(widget, type, std::move(call)));
}

} // namespace tensorloom::ui
