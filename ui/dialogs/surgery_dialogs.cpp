// The questions that come before a rewrite or a merge.

#include "engine/edits/census.h"
#include "engine/graph/queries.h"
#include "engine/rewrite/merge.h"
#include "ui/dialogs/dialogs.h"
#include "ui/document/document.h"
#include "ui/widgets/controls.h"

#include <QComboBox>
#include <QFormLayout>
#include <QHeaderView>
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
    auto* choice = new QComboBox;
    nameControl(choice, "Feed " + qs(input), "The tensor of this model that the other one reads");
    choice->addItem("a new input");
    for (const Declaration& output : base.main().outputs)
        choice->addItem("the output " + qs(base[output.tensor].name), qs(base[output.tensor].name));
    for (const Declaration& own : fedInputs(base))
        choice->addItem("the input " + qs(base[own.tensor].name), qs(base[own.tensor].name));
    if (findTensor(base, base.mainGraph, input) && choice->findData(qs(input)) < 0)
        choice->addItem("the tensor " + qs(input), qs(input));
    choice->setCurrentIndex(std::max(choice->findData(qs(input)), takesFirstOutput ? 1 : 0));
    return choice;
}

} // namespace

void askToRewrite(QWidget* parent, const QString& title, const Model& before, const Model& after,
                  const std::function<void()>& accept) {
    const Census was = censusOf(before);
    const Census now = censusOf(after);
    auto* contents = new QVBoxLayout;
    contents->addWidget(makeCensusTable(was, now));
    const std::string summary =
        was == now
            ? "There is nothing to remove."
            : text("This takes the model from {} and {} of stored tensors to {} and {}, in one step that you can undo.",
                   counted(was.ops, "op"), bytesText(was.storedBytes), counted(now.ops, "op"),
                   bytesText(now.storedBytes));
    askToChoose(parent, title, qs(summary), {{"Apply", accept}}, contents);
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
    auto* equalNames = new QComboBox;
    nameControl(equalNames, "Equal names",
                "Joined, an input of either model is fed by the other's tensor of that name");
    equalNames->addItems({"are kept apart", "are joined"});
    form->addRow("Other equal names", equalNames);

    const auto mergeIn = [&document, other, feeds, equalNames] {
        using enum MergeOptions::EqualNames;
        MergeOptions options{.equalNames = equalNames->currentIndex() == 0 ? Rename : Join};
        for (const auto& [input, choice] : feeds)
            if (choice->currentIndex() > 0)
                options.feeds[input] = choice->currentData().toString().toStdString();
        const auto edit = [&](const Snapshot& model) {
            return merge(model, other, options).transform([](const Merged& merged) {
                return Made{merged.model, partsOf(merged.added)};
            });
        };
        if (document.applyAndSelect("Merge", edit))
            document.reveal(document.selection());
    };
    askToChoose(parent, "Merge " + title,
                "Its ops, weights and outputs are added to this model. An output that feeds it stops being one.",
                {{"Merge", mergeIn}}, form);
}

} // namespace tensorloom::ui
