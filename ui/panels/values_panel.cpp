#include "engine/backends/rounding.h"
#include "engine/graph/queries.h"
#include "ui/dialogs/dialogs.h"
#include "ui/document/document.h"
#include "ui/panels/panels.h"
#include "ui/theme/theme.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/heatmap.h"
#include "ui/widgets/histogram.h"

#include <QAbstractTableModel>
#include <QHBoxLayout>
#include <QHeaderView>
#include <QLabel>
#include <QModelIndex>
#include <QPushButton>
#include <QSizePolicy>
#include <QString>
#include <QStringList>
#include <QTableView>
#include <QTreeWidget>
#include <QTreeWidgetItem>
#include <QVBoxLayout>
#include <QVariant>
#include <QWidget>

#include <optional>
#include <vector>

namespace tensorloom::ui {
namespace {

// The last axis runs across and all the others down. Only the cells in view are formatted.
class ArrayTable : public QAbstractTableModel {
public:
    using QAbstractTableModel::QAbstractTableModel;

    void setArray(const Array& array) {
        beginResetModel();
        m_array = array;
        m_columns = array.rank() > 0 ? std::max<int64_t>(1, array.shape().back()) : 1;
        endResetModel();
    }

    int rowCount(const QModelIndex& parent) const override {
        return parent.isValid() ? 0 : std::min(m_array.size() / m_columns, kMostShown);
    }
    int columnCount(const QModelIndex& parent) const override {
        return parent.isValid() || m_array.size() == 0 ? 0 : std::min(m_columns, kMostShown);
    }

    QVariant data(const QModelIndex& index, int role) const override {
        if (role == Qt::TextAlignmentRole)
            return int{Qt::AlignRight | Qt::AlignVCenter};
        return role == Qt::DisplayRole ? qs(m_array.elementText(index.row() * m_columns + index.column())) : QVariant();
    }

    QVariant headerData(int section, Qt::Orientation orientation, int role) const override {
        if (role != Qt::DisplayRole)
            return {};
        if (orientation == Qt::Horizontal)
            return section;
        QStringList indices;
        int64_t rest = section;
        for (int64_t axis = m_array.rank() - 2; axis >= 0 && m_array.size() > 0; rest /= m_array.shape()[axis--])
            indices.prepend(QString::number(rest % m_array.shape()[axis]));
        return indices.join(", ");
    }

private:
    static constexpr int64_t kMostShown = 1'000'000; // rows or columns; Qt's headers keep a record for each
    Array m_array;
    int64_t m_columns = 1;
};

class ValuesPanel : public QWidget {
public:
    explicit ValuesPanel(Document& document)
        : m_document(document),
          m_list(makeList("Inputs and outputs", 2, "Add an Input and an Output, then press Run.")),
          m_table(new ArrayTable(this)), m_histogram(new Histogram), m_heatmap(new Heatmap),
          m_status(makeLabel({}, "muted")),
          m_load(makeButton("Load…", "Give this input the contents of a .npy or .pb file", [this] { load(); })),
          m_forget(makeButton("Random", "Give this input random values again",
                              [this] { m_document.runner().forgetInput(current().input); })),
          m_save(makeButton("Save…", "Write this value to a .npy or .pb file", [this] { save(); })) {
        auto* view = new QTableView;
        view->setAccessibleName("Elements");
        view->setModel(m_table);
        view->setFont(codeFont(13));
        view->setTabKeyNavigation(false);
        view->verticalHeader()->setDefaultSectionSize(22);
        view->horizontalHeader()->setDefaultSectionSize(104);
        m_list->setColumnWidth(0, 120);
        m_list->setFixedWidth(300);
        m_heatmap->setFixedWidth(160);
        m_histogram->setFixedWidth(176);
        m_histogram->setMaximumHeight(130);
        m_status->setAccessibleName("Run summary");
        m_status->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
        auto* header = new QHBoxLayout;
        header->addWidget(m_status, 1);
        for (QPushButton* button : {m_load, m_forget, m_save})
            header->addWidget(button);
        auto* body = new QHBoxLayout;
        body->setSpacing(12);
        body->addWidget(m_list);
        body->addWidget(view, 1);
        body->addWidget(m_heatmap);
        body->addWidget(m_histogram, 0, Qt::AlignTop);
        auto* column = new QVBoxLayout(this);
        column->setContentsMargins(16, 2, 16, 6);
        column->addLayout(header);
        column->addLayout(body, 1);
        connect(m_list, &QTreeWidget::currentItemChanged, this, &ValuesPanel::showCurrent);
        connect(&document, &Document::modelChanged, this, &ValuesPanel::refill);
        connect(&document.runner(), &Runner::inputsChanged, this, &ValuesPanel::refill);
        connect(&document.runner(), &Runner::finished, this, [this] {
            const bool hadValue = current().value.has_value();
            refill();
            if (!hadValue || m_document.runner().outcome()->isPreview)
                m_list->setCurrentItem(m_list->topLevelItem(0));
        });
        refill();
    }

private:
    struct Entry {
        std::string name;
        std::optional<Value> value;
        TensorId input;
    };

    Entry current() const {
        const int row = m_list->currentItem() ? m_list->indexOfTopLevelItem(m_list->currentItem()) : -1;
        return row >= 0 && row < m_entries.size() ? m_entries[row] : Entry{};
    }

    void addRow(const Entry& entry, const QString& origin, int depth = 0) {
        constexpr int kMostItems = 100;
        const QString type = !entry.value                               ? ""
                             : entry.value->kind() == Value::Kind::None ? "empty optional"
                                                                        : qs(ValueType::of(*entry.value).text());
        m_entries.push_back(entry);
        auto* item =
            new QTreeWidgetItem(m_list, {QString(3 * depth, ' ') + qs(entry.name), (origin + " " + type).trimmed()});
        item->setToolTip(0, plainTip(qs(entry.name)));
        item->setToolTip(1, plainTip(item->text(1)));
        for (int index = 0; entry.value && index < std::min<int>(kMostItems, entry.value->items().size()); ++index) {
            const bool isMap = entry.value->kind() == Value::Kind::Map;
            addRow({!isMap       ? text("item {}", index)
                    : index == 0 ? "keys"
                                 : "values",
                    entry.value->items()[index]},
                   {}, depth + 1);
        }
    }

    void refill() {
        const Model& model = m_document.model();
        const Values& loaded = m_document.runner().loadedInputs();
        const RunOutcome* outcome = m_document.runner().outcome().get();
        const auto valueIn = [](const Values* values, TensorId tensor) {
            return values && values->contains(tensor) ? std::optional(values->at(tensor)) : std::nullopt;
        };
        const int row = m_list->currentIndex().row();
        m_list->clear();
        m_entries.clear();
        if (const TensorId previewed = m_document.runner().previewed();
            outcome && outcome->outputs.contains(previewed) &&
            (outcome->isPreview || !isOutput(*outcome->model, previewed)))
            addRow({(*outcome->model)[previewed].name, outcome->outputs.at(previewed)}, {});
        for (const Declaration& output : model.main().outputs) {
            const std::optional<Value> value = valueIn(outcome ? &outcome->outputs : nullptr, output.tensor);
            addRow({model[output.tensor].name, value}, value ? "" : "output, not yet run");
        }
        for (const Declaration& input : fedInputs(model)) {
            const bool isLoaded = loaded.contains(input.tensor);
            addRow({model[input.tensor].name,
                    valueIn(isLoaded  ? &loaded
                            : outcome ? &outcome->inputs
                                      : nullptr,
                            input.tensor),
                    input.tensor},
                   isLoaded                                        ? "loaded"
                   : annotationsOf(model[input.tensor]).fixedValue ? "fixed"
                                                                   : "random");
        }
        m_list->setCurrentItem(m_list->topLevelItem(std::max(0, row)));
        m_status->setText(
            !outcome ? "Press Run to compute the outputs."
            : outcome->seconds == 0
                ? "The stored elements."
                : QString("Ran in %1 ms.").arg(outcome->seconds * 1e3, 0, 'f', 1) +
                      (outcome->roundingError ? qs(" " + bfloat16ErrorText(*outcome->roundingError)) : QString()) +
                      (outcome->model == m_document.snapshot() ? "" : " The model has been edited since."));
        showCurrent();
    }

    void showCurrent() {
        const Entry entry = current();
        const bool isArray = entry.value && entry.value->kind() == Value::Kind::Tensor;
        m_table->setArray(isArray ? entry.value->array() : Array());
        const Stored shown = isArray ? store(entry.value->array()) : nullptr;
        m_histogram->setData(shown);
        m_heatmap->setData(shown);
        m_heatmap->setVisible(shown && Heatmap::canShow(*shown));
        m_load->setEnabled(bool(entry.input));
        m_forget->setEnabled(m_document.runner().loadedInputs().contains(entry.input));
        m_save->setEnabled(entry.value.has_value());
    }

    void load() {
        askForFileToOpen(this, "Load an input", "Values (*.npy *.pb)",
                         [this, input = current().input](const QString& path) {
                             m_document.runner().loadInput(m_document.snapshot(), input, path);
                         });
    }

    void save() {
        askForFileToWrite(this, "Save a value", qs(asIdentifier(current().name)) + ".npy",
                          "NumPy (*.npy);;ONNX test data (*.pb)", [this, entry = current()](const QString& path) {
                              m_document.runner().saveValue(*entry.value, entry.name, path);
                          });
    }

    Document& m_document;
    std::vector<Entry> m_entries; // by row
    QTreeWidget* m_list;
    ArrayTable* m_table;
    Histogram* m_histogram;
    Heatmap* m_heatmap;
    QLabel* m_status;
    QPushButton* m_load;
    QPushButton* m_forget;
    QPushButton* m_save;
};

} // namespace

QWidget* makeValuesPanel(Document& document) {
    return new ValuesPanel(document);
}

} // namespace tensorloom::ui
