#include "ui/kit/form.h"

#include "ui/kit/controls.h"
#include "ui/kit/heatmap.h"
#include "ui/kit/histogram.h"
#include "ui/kit/theme.h"

#include <QComboBox>
#include <QCursor>
#include <QEvent>
#include <QHBoxLayout>
#include <QLabel>
#include <QLineEdit>
#include <QToolTip>
#include <QVBoxLayout>
#include <QWidget>

#include <array>
#include <utility>

namespace tensorloom::ui {
namespace {

constexpr int kLabelWidth = 116;

QLabel* wrappedLabel(const char* role) {
    QLabel* label = makeLabel({}, role);
    label->setWordWrap(true);
    label->setMinimumWidth(40);
    return label;
}

// Markup holds its colours, so it has to be written again for another theme.
class ThemeWatcher : public QObject {
public:
    ThemeWatcher(QWidget* widget, std::function<void()> changed) : QObject(widget), m_changed(std::move(changed)) {
        widget->installEventFilter(this);
    }

    bool eventFilter(QObject*, QEvent* event) override {
        if (event->type() == QEvent::StyleChange)
            m_changed();
        return false;
    }

private:
    std::function<void()> m_changed;
};

// Each size is a link, so that hovering tells which one is meant.
QString typeMarkup(const Field& field) {
    QStringList sizes;
    for (const QString& size : field.items)
        sizes << "<a style='text-decoration:none; color:" + theme().text.name() + "' href='" +
                     QString::number(sizes.size()) + "'>" + size.toHtmlEscaped().replace(" ", "&nbsp;") + "</a>";
    return "<span style='color:" + theme().muted.name() + "'>" + field.value.toHtmlEscaped() + "</span> " +
           sizes.join("<span style='font-size:1px'> </span>×");
}

} // namespace

Form::Form() {
    setWidget(new QWidget);
    setWidgetResizable(true);
    setFocusPolicy(Qt::NoFocus);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    widget()->setAutoFillBackground(false);
    m_column = new QVBoxLayout(widget());
    m_column->setContentsMargins(16, 12, 14, 14);
    m_column->setSpacing(6);
    m_column->addStretch();
}

void Form::setFields(const QString& subject, Fields fields) {
    std::vector<std::shared_ptr<Row>> former = std::exchange(m_rows, {});
    const bool isSameSubject = std::exchange(m_subject, subject) == subject;
    for (Field& field : fields) {
        const auto kept = std::ranges::find_if(former, [&](const std::shared_ptr<Row>& row) {
            return isSameSubject && row && row->field.kind == field.kind && row->field.label == field.label;
        });
        const std::shared_ptr<Row> row = kept != former.end() ? std::exchange(*kept, nullptr) : makeRow(field);
        row->field = std::move(field);
        refresh(*row);
        if (const int place = static_cast<int>(m_rows.size()); m_column->indexOf(row->widget) != place) {
            m_column->removeWidget(row->widget);
            m_column->insertWidget(place, row->widget);
            row->widget->show();
        }
        m_rows.push_back(row);
    }
    for (const std::shared_ptr<Row>& row : former)
        if (row) {
            row->field.commit = nullptr;
            if (row->control->hasFocus())
                row->control->clearFocus();
            m_column->removeWidget(row->widget);
            row->widget->hide();
            row->widget->deleteLater();
        }
    QWidget* previous = nullptr;
    for (const std::shared_ptr<Row>& row : m_rows)
        if (row->field.commit && row->field.kind != Field::Kind::Buttons) {
            if (previous)
                setTabOrder(previous, row->control);
            previous = row->control;
        }
}

void Form::startTyping() {
    for (const std::shared_ptr<Row>& row : m_rows)
        if (row->field.kind == Field::Kind::Text) {
            row->control->setFocus(Qt::ShortcutFocusReason);
            return;
        }
}

std::shared_ptr<Form::Row> Form::makeRow(const Field& field) {
    using enum Field::Kind;
    auto row = std::make_shared<Row>(field);
    row->control = row->widget = makeControl(row);
    if (!std::ranges::contains(std::array{Title, Figure, Type, Text, Choice}, field.kind))
        return row;
    row->widget = new QWidget;
    QLabel* label = makeLabel(field.label, field.kind == Title ? "title" : "");
    label->setToolTip(plainTip(field.label));
    if (field.kind == Text || field.kind == Choice)
        label->setFixedWidth(kLabelWidth);
    if (field.kind != Title)
        label->setText(label->fontMetrics().elidedText(
            field.label, Qt::ElideMiddle, field.kind == Figure || field.kind == Type ? kLabelWidth + 24 : kLabelWidth));
    auto* line = new QHBoxLayout(row->widget);
    line->setContentsMargins(0, 0, 0, 0);
    line->addWidget(label, 0, Qt::AlignVCenter);
    line->addWidget(row->control, 1);
    label->setMinimumWidth(std::max(label->minimumWidth(), field.kind == Title ? 40 : 0));
    return row;
}

QWidget* Form::makeControl(const std::shared_ptr<Row>& row) {
    const auto commit = [row](const QString& value) {
        if (const auto call = row->field.commit) // a copy, since the call may replace the field
            call(value.toStdString());
    };
    switch (row->field.kind) {
    case Field::Kind::Heading: return makeLabel(row->field.label.toUpper(), "heading");
    case Field::Kind::Note: return wrappedLabel("muted");
    case Field::Kind::Problem: return wrappedLabel("problem");
    case Field::Kind::Histogram: return new Histogram;
    case Field::Kind::Heatmap: return new Heatmap;
    case Field::Kind::Buttons: {
        auto* buttons = new QWidget;
        auto* line = new QHBoxLayout(buttons);
        line->setContentsMargins(0, 0, 0, 0);
        for (const QString& item : row->field.items)
            line->addWidget(makeButton(item, item + " " + row->field.tip, [commit, item] { commit(item); }));
        return buttons;
    }
    case Field::Kind::Button: return makeButton(row->field.label, {}, [commit] { commit({}); });
    case Field::Kind::Text: {
        auto* edit = new QLineEdit;
        edit->setProperty("role", "code");
        connect(edit, &QLineEdit::editingFinished, edit, [row, edit, commit] {
            edit->setModified(false);
            if (edit->text() != row->field.value)
                commit(edit->text());
            refresh(*row);
        });
        connect(edit, &QLineEdit::returnPressed, edit, [this] {
            if (m_home)
                m_home->setFocus();
        });
        return edit;
    }
    case Field::Kind::Choice: {
        auto* box = new QComboBox;
        box->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
        box->setFocusPolicy(Qt::StrongFocus);
        connect(box, &QComboBox::textActivated, box, [row, commit](const QString& value) {
            if (value != row->field.value)
                commit(value);
            refresh(*row);
        });
        return box;
    }
    default: break;
    }
    QLabel* label = wrappedLabel(row->field.kind == Field::Kind::Title     ? "muted"
                                 : row->field.kind == Field::Kind::Formula ? "formula"
                                                                           : "code");
    label->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
    if (row->field.kind == Field::Kind::Type) {
        label->setTextFormat(Qt::RichText);
        new ThemeWatcher(label, [row, label] { label->setText(typeMarkup(row->field)); });
        connect(label, &QLabel::linkHovered, label, [row, label](const QString& link) {
            label->setToolTip(plainTip(link.isEmpty() ? row->field.tip : row->field.explain(link.toInt())));
            if (!link.isEmpty())
                QToolTip::showText(QCursor::pos(), label->toolTip(), label);
        });
    }
    return label;
}

void Form::refresh(const Row& row) {
    const Field& field = row.field;
    if (field.kind == Field::Kind::Histogram)
        return static_cast<Histogram*>(row.control)->setData(field.data);
    if (field.kind == Field::Kind::Heatmap)
        return static_cast<Heatmap*>(row.control)->setData(field.data);
    if (field.kind == Field::Kind::Heading || field.kind == Field::Kind::Buttons)
        return;
    nameControl(row.control, field.label, field.tip);
    if (auto* edit = qobject_cast<QLineEdit*>(row.control)) {
        edit->setPlaceholderText(field.placeholder);
        if (!edit->isModified() && edit->text() != field.value) {
            edit->setText(field.value);
            edit->setCursorPosition(0);
        }
    } else if (auto* box = qobject_cast<QComboBox*>(row.control)) {
        box->clear();
        box->addItems(field.items);
        box->setPlaceholderText(field.placeholder);
        box->setCurrentIndex(static_cast<int>(field.items.indexOf(field.value)));
    } else if (auto* label = qobject_cast<QLabel*>(row.control)) {
        label->setText(field.kind == Field::Kind::Type ? typeMarkup(field) : field.value);
    }
}

} // namespace tensorloom::ui
