#include "ui/kit/form.h"

#include "ui/kit/controls.h"
#include "ui/kit/heatmap.h"
#include "ui/kit/histogram.h"
#include "ui/kit/layouts.h"
#include "ui/kit/theme.h"

#include <QComboBox>
#include <QCursor>
#include <QEvent>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QToolTip>

#include <array>
#include <utility>

namespace tensorloom::ui {
namespace {

constexpr int kLabelWidth = 116;
constexpr size_t kMostSpareRows = 60;

QLabel* wrappedLabel(const char* role) {
    QLabel* label = makeParagraph({}, role);
    label->setMinimumWidth(40);
    return label;
}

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
    scrollVertically(this, new QWidget);
    setFocusPolicy(Qt::NoFocus);
    m_column = columnLayout({BoxItem::spring()}, {.margins = {16, 12, 14, 14}, .spacing = 6});
    widget()->setLayout(m_column);
}

void Form::setFields(const QString& subject, Fields fields) {
    std::vector<std::shared_ptr<Row>> former = std::exchange(m_rows, {});
    const bool isSameSubject = std::exchange(m_subject, subject) == subject;
    for (const std::shared_ptr<Row>& row : former)
        if (!isSameSubject)
            release(*row);
    // Hidden rows are kept for a while, since making a control costs far more than filling it.
    former.append_range(std::exchange(m_spareRows, {}));
    for (Field& field : fields) {
        const auto kept = std::ranges::find_if(former, [&](const std::shared_ptr<Row>& row) {
            return row && row->field.kind == field.kind && row->field.label == field.label &&
                   (field.kind != Field::Kind::Buttons ||
                    (row->field.items == field.items && row->field.tip == field.tip));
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
            release(*row);
            m_column->removeWidget(row->widget);
            row->widget->hide();
            if (m_spareRows.size() < kMostSpareRows && !row->field.data)
                m_spareRows.push_back(row);
            else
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

// What was being typed is dropped.
void Form::release(Row& row) {
    row.field.commit = nullptr;
    row.field.explain = nullptr;
    if (row.control->hasFocus())
        row.control->clearFocus();
    if (auto* edit = qobject_cast<QLineEdit*>(row.control))
        edit->setModified(false);
}

void Form::startTyping(const QString& label) {
    const auto rankOf = [&](const std::shared_ptr<Row>& row) {
        return row->field.kind == Field::Kind::Text ? 1 + (row->field.label == label) : 0;
    };
    if (const auto best = std::ranges::max_element(m_rows, {}, rankOf); best != m_rows.end() && rankOf(*best) > 0) {
        (*best)->control->setFocus(Qt::ShortcutFocusReason);
        ensureWidgetVisible((*best)->control);
    }
}

std::shared_ptr<Form::Row> Form::makeRow(const Field& field) {
    using enum Field::Kind;
    auto row = std::make_shared<Row>(field);
    row->control = row->widget = makeControl(row);
    if (!std::ranges::contains(std::array{Title, Figure, Type, Text, Choice}, field.kind))
        return row;
    QLabel* label = makeLabel(field.label, field.kind == Title ? "title" : "");
    label->setToolTip(plainTip(field.label));
    if (field.kind == Text || field.kind == Choice)
        label->setFixedWidth(kLabelWidth);
    label->setWordWrap(field.kind == Title);
    if (field.kind != Title)
        label->setText(label->fontMetrics().elidedText(
            field.label, Qt::ElideMiddle, field.kind == Figure || field.kind == Type ? kLabelWidth + 24 : kLabelWidth));
    row->widget = widgetWith(
        rowLayout({{label, field.kind == Title ? 3 : 0, Qt::AlignVCenter}, {row->control, 1}}, {kNoMargins}));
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
        QBoxLayout* line = rowLayout({}, {kNoMargins});
        for (const QString& item : row->field.items)
            line->addWidget(makeButton(item, item + " " + row->field.tip, [commit, item] { commit(item); }));
        return widgetWith(line);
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
    case Field::Kind::Paragraph: {
        auto* edit = new QPlainTextEdit;
        edit->setTabChangesFocus(true);
        edit->setFixedHeight(84);
        onEvent(edit, QEvent::FocusOut, [row, edit, commit] {
            if (!edit->document()->isModified())
                return;
            edit->document()->setModified(false);
            if (edit->toPlainText() != row->field.value)
                commit(edit->toPlainText());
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
    if (row->field.kind == Field::Kind::Title)
        label->setMinimumWidth(84);
    if (row->field.kind == Field::Kind::Type) {
        label->setTextFormat(Qt::RichText);
        // Markup holds its colours, so it has to be written again for another theme.
        onEvent(label, QEvent::StyleChange, [row, label] { label->setText(typeMarkup(row->field)); });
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
    } else if (auto* lines = qobject_cast<QPlainTextEdit*>(row.control)) {
        lines->setPlaceholderText(field.placeholder);
        if (!lines->document()->isModified() && lines->toPlainText() != field.value)
            lines->setPlainText(field.value);
    } else if (auto* box = qobject_cast<QComboBox*>(row.control)) {
        if (box->property("items") != field.items) {
            box->setProperty("items", field.items);
            box->clear();
            box->addItems(field.items);
        }
        box->setPlaceholderText(field.placeholder);
        box->setCurrentIndex(static_cast<int>(field.items.indexOf(field.value)));
    } else if (auto* label = qobject_cast<QLabel*>(row.control)) {
        label->setText(field.kind == Field::Kind::Type ? typeMarkup(field) : field.value);
    }
}

} // namespace tensorloom::ui
