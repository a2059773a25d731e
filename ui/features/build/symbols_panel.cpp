#include "engine/graph/queries.h"
#include "ui/document/document.h"
#include "ui/features/build/panels.h"
#include "ui/kit/controls.h"
#include "ui/kit/layouts.h"

#include <QGridLayout>
#include <QLineEdit>
#include <QScrollArea>

#include <map>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

namespace tensorloom::ui {
namespace {

// A row for each symbol of the inputs, then what the graph implies about symbols.
class SymbolsPanel : public QScrollArea {
public:
    explicit SymbolsPanel(Document& document)
        : m_document(document), m_notes(makeParagraph("What the graph implies", "muted")) {
        setAccessibleName("Symbols");
        setWidget(new QWidget);
        setWidgetResizable(true);
        widget()->setAutoFillBackground(false);
        m_notes->setAlignment(Qt::AlignTop);
        widget()->setLayout(rowLayout({{m_notes, 1}}, {.margins = {16, 8, 16, 8}, .spacing = 24}));
        connect(&document.analysis(), &Analysis::shapesChanged, this, &SymbolsPanel::refresh);
    }

private:
    enum Column { Value, Least, Most };

    void refresh() {
        const ShapeReport& report = *m_document.analysis().shapes();
        std::vector<std::string> names;
        for (const SymbolInfo& symbol : report.shapes.symbols)
            if (!symbol.op)
                names.push_back(symbol.name);
        if (std::exchange(m_names, names) != names)
            rebuild();
        for (const auto& [key, edit] : m_edits) {
            const auto& [name, column] = key;
            const SymbolSettings settings = settingsOf(name);
            const auto assumed = report.sizes.values.find(name);
            if (column == Value && assumed != report.sizes.values.end())
                edit->setPlaceholderText(
                    qs(text("{} ({})", assumed->second, report.sizes.assumed.contains(name) ? "assumed" : "implied")));
            const std::optional<int64_t> shown = column == Value   ? settings.value
                                                 : column == Least ? settings.range.low
                                                                   : settings.range.high;
            if (!edit->isModified())
                edit->setText(shown && *shown != Interval::kNoHigh ? QString::number(*shown) : QString());
        }
        m_notes->setText(notesOf(report));
    }

    static QString notesOf(const ShapeReport& report) {
        constexpr int kMostNotes = 40;
        QStringList notes;
        for (const Equality& equality : report.shapes.equalities | std::views::take(kMostNotes))
            notes << qs(text("{} = {}, as {} needs.", equality.left.text(), equality.right.text(),
                             equality.op ? describe(*report.model, equality.op) : "the graph"));
        for (const SymbolInfo& symbol : report.shapes.symbols)
            if (symbol.op && notes.size() < 2 * kMostNotes)
                notes << qs(text("{} depends on the data that {} sees{}.", symbol.name,
                                 describe(*report.model, symbol.op),
                                 symbol.bound.isKnown() ? ", and is at most " + symbol.bound.text() : ""));
        if (report.shapes.symbols.empty())
            return "No size is symbolic. Type a name such as batch into an input's shape to make one.";
        return notes.isEmpty() ? "The values set the sizes of the schedule and of random inputs. The graph implies no "
                                 "equalities, and no size depends on data."
                               : notes.join("\n");
    }

    SymbolSettings settingsOf(const std::string& name) const {
        const auto& symbols = annotationsOf(m_document.model()).symbols;
        return symbols.contains(name) ? symbols.at(name) : SymbolSettings{};
    }

    void rebuild() {
        m_edits.clear();
        if (QWidget* former = std::exchange(m_table, new QWidget)) { // a field of it may be what asked for this
            former->setParent(nullptr);
            former->deleteLater();
        }
        static_cast<QBoxLayout*>(widget()->layout())->insertWidget(0, m_table, 0, Qt::AlignTop);
        m_table->setVisible(!m_names.empty());
        auto* grid = new QGridLayout(m_table);
        grid->setContentsMargins(0, 0, 0, 0);
        const QStringList titles{"value", "at least", "at most"};
        grid->addWidget(makeLabel("name", "muted"), 0, 0);
        for (int row = 0; row < m_names.size(); ++row)
            grid->addWidget(makeNameField(m_names[row]), row + 1, 0);
        for (const Column column : {Value, Least, Most}) {
            grid->addWidget(makeLabel(titles[column], "muted"), 0, column + 1);
            for (int row = 0; row < m_names.size(); ++row) {
                QLineEdit* edit = m_edits[{m_names[row], column}] =
                    makeLineEdit(qs(m_names[row]) + " " + titles[column], {}, column == Most ? "any" : "", "code");
                edit->setFixedWidth(column == Value ? 124 : 80);
                connect(edit, &QLineEdit::editingFinished, this,
                        [this, edit, name = m_names[row], column] { commit(edit, name, column); });
                grid->addWidget(edit, row + 1, column + 1);
            }
        }
    }

    QLineEdit* makeNameField(const std::string& name) {
        QLineEdit* edit = makeLineEdit(qs(name) + " name", "Type a shorter name for this size", {}, "code");
        edit->setText(qs(name));
        edit->setMinimumWidth(edit->fontMetrics().horizontalAdvance(qs(name)) + 24);
        connect(edit, &QLineEdit::editingFinished, this, [this, edit, name] {
            if (!edit->isModified())
                return;
            edit->setModified(false);
            if (!m_document.apply({"rename_symbol", name, edit->text().trimmed().toStdString()}))
                edit->setText(qs(name));
        });
        return edit;
    }

    void commit(QLineEdit* edit, const std::string& name, Column column) {
        if (!edit->isModified())
            return;
        edit->setModified(false);
        constexpr const char* kKeys[] = {"value", "min", "max"};
        if (!m_document.apply({"set_symbol", name, oneField(kKeys[column], edit->text().toStdString())},
                              "Set " + qs(name)))
            refresh();
    }

    Document& m_document;
    std::vector<std::string> m_names;
    std::map<std::pair<std::string, Column>, QLineEdit*> m_edits;
    QWidget* m_table = nullptr;
    QLabel* m_notes;
};

} // namespace

QWidget* makeSymbolsPanel(DocumentView& view) {
    addSizeChips(view);
    return new SymbolsPanel(view.document());
}

} // namespace tensorloom::ui
