#pragma once

#include "engine/tensor/stored_array.h"

#include <QScrollArea>

#include <functional>
#include <memory>
#include <vector>

class QBoxLayout;

namespace tensorloom::ui {

// One row of a form, as data.
struct Field {
    enum class Kind {
        Title,   // `label`, with `value` beside it
        Heading, // `label`
        Note,    // `value`, wrapped
        Problem, // `value`, wrapped and marked
        Figure,  // `label` and a fixed `value`
        Formula, // `value`, under the figure that it gives
        Type,    // `label` and a `value` followed by `items`, which are sizes that `explain` tells about
        Text,
        Paragraph, // text of several lines
        Choice,    // one of `items`
        Button,
        Buttons,   // one for each of `items`, which `commit` is given
        Histogram, // of `data`
        Heatmap,   // of `data`
    };

    Kind kind;
    QString label;
    QString value;
    QString tip;
    std::function<void(const std::string& value)> commit;
    QString placeholder;
    QStringList items;
    std::function<QString(int item)> explain;
    Stored data;
};

using Fields = std::vector<Field>;

// Shows a list of fields. Showing the next list keeps the controls that it shares with the last one, so that
// results arriving from the background never disturb typing or the focus.
class Form : public QScrollArea {
public:
    Form();

    // `subject` tells what the fields are about; typing is kept only while it stays the same.
    void setFields(const QString& subject, Fields fields);
    // Puts the cursor in the text field with that label or, without one, in the first.
    void startTyping(const QString& label);
    // Where the focus goes after Enter in a text field.
    void setHome(QWidget* home) { m_home = home; }

private:
    struct Row {
        Field field;
        QWidget* widget = nullptr;  // the whole row
        QWidget* control = nullptr; // the part that shows the value
    };

    std::shared_ptr<Row> makeRow(const Field& field);
    QWidget* makeControl(const std::shared_ptr<Row>& row);
    static void refresh(const Row& row);
    static void release(Row& row);

    QString m_subject;
    std::vector<std::shared_ptr<Row>> m_rows;
    std::vector<std::shared_ptr<Row>> m_spareRows;
    QBoxLayout* m_column;
    QWidget* m_home = nullptr;
};

} // namespace tensorloom::ui
