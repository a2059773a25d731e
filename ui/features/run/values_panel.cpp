#include "engine/graph/queries.h"
#include "engine/precision/rounding.h"
#include "ui/document/document.h"
#include "ui/document/picture_input.h"
#include "ui/features/run/findings_view.h"
#include "ui/features/run/input_files.h"
#include "ui/features/run/panels.h"
#include "ui/kit/controls.h"
#include "ui/kit/dialogs.h"
#include "ui/kit/layouts.h"
#include "ui/kit/tensor_view.h"

#include <QTreeWidget>

#include <optional>
#include <vector>

namespace tensorloom::ui {
namespace {

class ValuesPanel : public QWidget {
public:
    explicit ValuesPanel(Document& document)
        : m_document(document),
          m_list(makeList("Inputs and outputs", 2, "Add an Input and an Output, then press Run.")),
          m_view(new TensorView), m_findings(new FindingsView), m_status(makeLabel({}, "muted")),
          m_load(makeButton("Load…", "Give this input a picture, a text, a sound, or a .npy or .pb file",
                            [this] { askForInputFile(this, m_document, current().input); })),
          m_forget(makeButton("Random", "Give this input random values again",
                              [this] { m_document.runner().forgetInput(current().input); })),
          m_save(makeButton("Save…", "Write this value to a .npy or .pb file", [this] { save(); })) {
        m_list->setColumnWidth(0, 240);
        m_list->setFixedHeight(150);
        m_status->setAccessibleName("Run summary");
        m_status->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
        QLayout* header = rowLayout({{m_status, 1}, m_load, m_forget, m_save});
        QLayout* body = columnLayout({m_list, {m_view, 1}, {m_findings, 1}}, {.spacing = 12});
        setLayout(columnLayout({header, {body, 1}}, {.margins = {16, 2, 16, 6}}));
        connect(m_list, &QTreeWidget::currentItemChanged, this, &ValuesPanel::showCurrent);
        connect(m_view, &TensorView::labelsWanted, this,
                [this](int64_t classes) { askForLabels(this, m_document, current().tensor, classes); });
        connect(&document, &Document::modelChanged, this, &ValuesPanel::refill);
        connect(&document.runner(), &Runner::inputsChanged, this, &ValuesPanel::refill);
        connect(&document.runner(), &Runner::finished, this, [this] {
            const bool wasOnAResult = current().value.has_value() && !current().input;
            refill();
            if (!wasOnAResult || m_document.runner().outcome()->isPreview)
                m_list->setCurrentItem(m_list->topLevelItem(0));
        });
        refill();
    }

private:
    struct Entry {
        std::string name;
        std::optional<Value> value;
        TensorId tensor;
        TensorId input;
        bool isPreview = false;
        bool isFindings = false;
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
                    entry.value->items()[index], entry.tensor},
                   {}, depth + 1);
        }
    }

    // What the outputs say of the picture that the run was given, if they are boxes or a mask.
    void addFindings(const RunOutcome& outcome) {
        const Array* picture = nullptr;
        for (const Value& input : outcome.inputs | std::views::values)
            picture = picture ? picture : m_document.runner().pictureOf(input);
        std::vector<TensorId> tensors;
        std::vector<Array> outputs;
        for (const Declaration& output : m_document.model().main().outputs) {
            const auto value = outcome.outputs.find(output.tensor);
            if (picture && value != outcome.outputs.end() && value->second.kind() == Value::Kind::Tensor) {
                tensors.push_back(output.tensor);
                outputs.push_back(value->second.array());
            }
        }
        const debug::Findings found =
            picture ? debug::findingsIn(outputs, PictureSize::of(*picture)) : debug::Findings{};
        if (!found)
            return;
        m_findings->showFindings(imageOf(*picture), found,
                                 annotationsOf(m_document.model()[tensors[found.kindsOutput]]).labels);
        addRow({.name = "On the picture", .isFindings = true},
               qs(found.mask ? "a mask" : counted(std::ssize(found.boxes), "box", "boxes")));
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
            addRow({(*outcome->model)[previewed].name, outcome->outputs.at(previewed), previewed, {}, true}, {});
        if (outcome)
            addFindings(*outcome);
        for (const Declaration& output : model.main().outputs) {
            const std::optional<Value> value = valueIn(outcome ? &outcome->outputs : nullptr, output.tensor);
            addRow({model[output.tensor].name, value, output.tensor}, value ? "" : "output, not yet run");
        }
        for (const Declaration& input : fedInputs(model)) {
            const bool isLoaded = loaded.contains(input.tensor);
            addRow({model[input.tensor].name,
                    valueIn(isLoaded  ? &loaded
                            : outcome ? &outcome->inputs
                                      : nullptr,
                            input.tensor),
                    input.tensor, input.tensor},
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

    // One row of results from a loaded picture is taken for the scores of classes.
    TensorView::Mode modeFor(const Entry& entry, const std::vector<std::string>& labels) const {
        const Array& array = entry.value->array();
        const auto isPicture = [](const auto& loaded) { return loaded.second.array().rank() == 4; };
        if (entry.isPreview || entry.input || !labels.empty())
            return TensorView::bestModeFor(*entry.value, labels);
        return array.rank() >= 2 && array.shape()[1] == array.size() &&
                       std::ranges::any_of(m_document.runner().loadedInputs(), isPicture)
                   ? TensorView::Mode::Classes
                   : TensorView::Mode::Table;
    }

    void showCurrent() {
        const Entry entry = current();
        const Tensor* tensor = entry.tensor ? m_document.model().tensors.find(entry.tensor) : nullptr;
        const std::vector<std::string> labels =
            tensor && !tensor->isInput ? annotationsOf(*tensor).labels : std::vector<std::string>();
        if (entry.value)
            m_view->showValue(*entry.value, labels, modeFor(entry, labels));
        else
            m_view->showWords("It has no value before a run.");
        m_view->setVisible(!entry.isFindings);
        m_findings->setVisible(entry.isFindings);
        m_load->setEnabled(bool(entry.input));
        m_forget->setEnabled(m_document.runner().loadedInputs().contains(entry.input));
        m_save->setEnabled(entry.value.has_value());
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
    TensorView* m_view;
    FindingsView* m_findings;
    QLabel* m_status;
    QPushButton* m_load;
    QPushButton* m_forget;
    QPushButton* m_save;
};

} // namespace

QWidget* makeValuesPanel(DocumentView& view) {
    auto* panel = new ValuesPanel(view.document());
    QObject::connect(&view.document().runner(), &Runner::finished, panel, [&view] {
        if (!view.document().runner().isMemoryWatched())
            view.showPanel("Values");
    });
    return panel;
}

} // namespace tensorloom::ui
