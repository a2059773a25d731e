#include "ui/features/build/dialogs.h"

#include "engine/edits/census.h"
#include "engine/graph/queries.h"
#include "engine/onnx/value_file.h"
#include "engine/ops/op_def.h"
#include "ui/kit/controls.h"
#include "ui/kit/layouts.h"

#include <QComboBox>
#include <QDialog>
#include <QFormLayout>
#include <QHeaderView>
#include <QTextBlock>
#include <QTextBrowser>
#include <QTreeWidget>

namespace tensorloom::ui {
namespace {

void addCountRow(QTreeWidget* list, const QString& label, int64_t before, int64_t after,
                 std::string (*show)(int64_t) = withSeparators) {
    const QString change =
        before == after ? QString() : (after < before ? "−" : "+") + qs(show(std::abs(after - before)));
    auto* row = new QTreeWidgetItem(list, {label, qs(show(before)), qs(show(after)), change});
    for (int column = 1; column < row->columnCount(); ++column)
        row->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
}

QTreeWidget* makeCensusTable(Census before, Census after) {
    QTreeWidget* list = makeList("Preview", 4, {});
    list->setHeaderLabels({"", "now", "afterwards", "change"});
    list->setHeaderHidden(false);
    list->header()->setDefaultAlignment(Qt::AlignRight);
    list->setColumnWidth(0, 190);
    list->setSelectionMode(QAbstractItemView::NoSelection);
    list->setMinimumSize(510, 250);
    addCountRow(list, "Stored tensors", before.storedTensors, after.storedTensors);
    addCountRow(list, "Stored bytes", before.storedBytes, after.storedBytes, bytesText);
    if (before.functions > 0)
        addCountRow(list, "Functions", before.functions, after.functions);
    addCountRow(list, "Ops", before.ops, after.ops);
    for (const auto& [type, count] : after.opsByType)
        before.opsByType.try_emplace(type, 0);
    for (const auto& [type, count] : before.opsByType)
        if (count != after.opsByType[type])
            addCountRow(list, "    " + qs(type), count, after.opsByType[type]);
    return list;
}

// What may feed an input of the other model: this one's outputs, then its inputs.
QComboBox* makeFeedChoice(const Model& base, const std::string& input, bool takesFirstOutput) {
    QComboBox* choice =
        makeChoice("Feed " + qs(input), "The tensor of this model that the other one reads", {"a new input"});
    for (const Declaration& output : base.main().outputs)
        choice->addItem("the output " + qs(base[output.tensor].name), qs(base[output.tensor].name));
    for (const Declaration& own : fedInputs(base))
        choice->addItem("the input " + qs(base[own.tensor].name), qs(base[own.tensor].name));
    if (findTensor(base, base.mainGraph, input) && choice->findData(qs(input)) < 0)
        choice->addItem("the tensor " + qs(input), qs(input));
    choice->setCurrentIndex(std::max(choice->findData(qs(input)), takesFirstOutput ? 1 : 0));
    return choice;
}

// ONNX writes its documentation in Markdown.
QString helpPage(const OpSchema& schema) {
    std::string page = text("## {}\n\nSince opset {}\n\n{}\n", schema.name, schema.since, schema.doc);
    const auto list = [&](std::string_view title, const auto& items) {
        page += items.empty() ? "" : text("\n### {}\n", title);
        for (const auto& item : items)
            page += text("\n**{}** {}\n", item.name, item.description);
    };
    list("Operands", schema.operands);
    list("Attributes", schema.attributes);
    list("Results", schema.results);
    return qs(page);
}

} // namespace

void askToRewrite(QWidget* parent, const QString& title, const Model& before, const Model& after,
                  const std::function<void()>& accept) {
    const Census was = censusOf(before);
    const Census now = censusOf(after);
    const std::string summary =
        was == now
            ? "There is nothing to remove."
            : text("This takes the model from {} and {} of stored tensors to {} and {}, in one step that you can undo.",
                   counted(was.ops, "op"), bytesText(was.storedBytes), counted(now.ops, "op"),
                   bytesText(now.storedBytes));
    askToChoose(parent, title, qs(summary), {{"Apply", accept}}, columnLayout({makeCensusTable(was, now)}));
}

void askToMerge(QWidget* parent, Document& document, const Snapshot& other, const QString& title) {
    constexpr int kMostInputs = 16;
    const std::vector<Declaration> inputs = fedInputs(*other);
    const bool isChain = inputs.size() == 1 && document.model().main().outputs.size() == 1;
    auto* form = new QFormLayout;
    std::map<std::string, QComboBox*> feeds;
    for (const Declaration& input : inputs | std::views::take(kMostInputs)) {
        const std::string& name = (*other)[input.tensor].name;
        feeds[name] = makeFeedChoice(document.model(), name, isChain);
        form->addRow(makeLabel(qs(text("{}  ({})  reads", name, input.type.text()))), feeds[name]);
    }
    QComboBox* equalNames =
        makeChoice("Equal names", "Joined, an input of either model is fed by the other's tensor of that name",
                   {"are kept apart", "are joined"});
    form->addRow("Other equal names", equalNames);

    const auto mergeIn = [&document, other, feeds, equalNames] {
        std::map<std::string, std::string> fed;
        for (const auto& [input, choice] : feeds)
            if (choice->currentIndex() > 0)
                fed[input] = choice->currentData().toString().toStdString();
        if (document.apply({"merge", other, equalNames->currentIndex() == 1, fed}))
            document.reveal(document.selection());
    };
    askToChoose(parent, "Merge " + title,
                "Its ops, weights and outputs are added to this model. An output that feeds it stops being one.",
                {{"Merge", mergeIn}}, form);
}

void askToImportWeights(QWidget* parent, Document& document, TensorId weights) {
    askForFileToOpen(parent, "Import weights", "Values (*.npy *.pb)", [&document, weights](const QString& path) {
        document.applySlowly({"import_weights", weights, path.toStdString()});
    });
}

void askToExportWeights(QWidget* parent, Document& document, TensorId weights) {
    const Tensor& tensor = (*document.shown())[weights];
    askForFileToWrite(parent, "Export weights", qs(asIdentifier(tensor.name)) + ".npy", "NumPy (*.npy)",
                      [&document, name = tensor.name, data = tensor.data](const QString& path) {
                          document.writeAside(path, [=] {
                              return data->load().and_then(
                                  [&](const Array& array) { return writeValue(path.toStdString(), array, name); });
                          });
                      });
}

void showOpHelp(QWidget* parent, const Model& model, OpId op) {
    QDialog* dialog = makeDialog(parent, qs(model[op].type));
    auto* page = new QTextBrowser;
    page->setAccessibleName("Documentation");
    page->setOpenLinks(false); // most lead into ONNX's own repository
    if (const OpSchema* schema = schemaOf(model, op))
        page->document()->setMarkdown(helpPage(*schema),
                                      {QTextDocument::MarkdownDialectCommonMark, QTextDocument::MarkdownNoHTML});
    else
        page->setPlainText("ONNX has no documentation of " + qs(model[op].type) + " at this model's opset.");
    // Markdown takes its spacing from a font's point size, and ours has a size in pixels.
    for (QTextBlock block = page->document()->begin(); block.isValid(); block = block.next()) {
        QTextBlockFormat spacing;
        spacing.setTopMargin(block.blockFormat().headingLevel() > 2 ? 16 : 0);
        spacing.setBottomMargin(block.blockFormat().hasProperty(QTextFormat::BlockCodeLanguage) ? 2 : 8);
        QTextCursor(block).mergeBlockFormat(spacing);
    }
    dialog->setLayout(columnLayout({page}));
    dialog->resize(680, 620);
    dialog->show();
}

} // namespace tensorloom::ui
