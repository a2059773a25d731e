#include "ui/document/document.h"
#include "ui/features/build/outlining.h"
#include "ui/features/build/panels.h"
#include "ui/kit/controls.h"
#include "ui/kit/layouts.h"

#include <QSlider>
#include <QTreeWidget>

namespace tensorloom::ui {
namespace {

constexpr int kMostRepeats = 500;
constexpr int kThresholds[] = {1, 2, 5, 10, 20, 50, 100, 200, 500, 1000};

void listRepeats(QTreeWidget* list, const Repeats& repeats) {
    const int count = std::min(kMostRepeats, static_cast<int>(repeats.blocks.size()));
    list->setCurrentItem(nullptr);
    while (list->topLevelItemCount() > count)
        delete list->topLevelItem(count);
    for (int row = 0; row < count; ++row) {
        const Repeat& block = repeats.blocks[row];
        const std::string saving = block.saving > 0 ? "saves " + withSeparators(block.saving) : "part of a layer";
        const QString words = qs(text("{}\n{} × {}, {}", block.name, counted(block.size, "op"), block.count(), saving));
        QTreeWidgetItem* item = row < list->topLevelItemCount() ? list->topLevelItem(row) : new QTreeWidgetItem(list);
        if (item->text(0) == words)
            continue;
        item->setText(0, words);
        item->setSizeHint(0, {0, 2 * list->fontMetrics().lineSpacing() + 12});
        item->setToolTip(0, plainTip(qs(block.name + "\nClick to select an instance, and again for the next one.")));
    }
}

// The instance after the selected one, or the first.
Parts nextInstance(const Repeats& repeats, const Repeat& block, const Parts& selection) {
    int next = 0;
    for (int number = 0; number < block.count(); ++number)
        if (selection.contains(Part::of(repeats.instance(block, number).front())))
            next = (number + 1) % block.count();
    return partsOf(repeats.instance(block, next));
}

void addThreshold(QBoxLayout* column, Document& document) {
    QLabel* label = makeLabel({}, "muted");
    auto* slider = new QSlider(Qt::Horizontal);
    slider->setRange(0, static_cast<int>(std::size(kThresholds)) - 1);
    slider->setPageStep(1);
    nameControl(slider, "Threshold", "The fewest ops that storing a block once must save, for it to count as a repeat");
    const auto describe = [=] { label->setText(qs("Saving at least " + counted(kThresholds[slider->value()], "op"))); };
    QObject::connect(slider, &QSlider::valueChanged, slider, [=, &document](int index) {
        describe();
        document.changePerspective([&](Perspective& next) { next.leastSaving = kThresholds[index]; });
    });
    describe();
    column->addWidget(label);
    column->addWidget(slider);
}

} // namespace

QWidget* makeRepeatsPanel(DocumentView& view) {
    Document& document = view.document();
    QTreeWidget* list = makeList("Repeats", 1, "Blocks of three or more ops that occur twice or more appear here.");
    QPushButton* one = makeButton(
        "Make Function", "Store the selected repeat once, so that one edit changes every instance", [&document] {
            if (const Repeat* block = repeatOfSelection(document))
                makeFunctionOf(document, *document.analysis().scene()->repeats, *block);
        });
    QPushButton* all = makeButton("Outline All", "Make a function of every repeat that saves something",
                                  [&document] { outlineAllRepeats(document); });
    QBoxLayout* column = columnLayout({list}, {.margins = {10, 8, 8, 8}});
    QWidget* panel = widgetWith(column);
    addThreshold(column, document);
    column->addWidget(one);
    column->addWidget(all);

    const Analysis& analysis = document.analysis();
    const auto enableButtons = [=, &document] {
        one->setEnabled(repeatOfSelection(document) != nullptr);
        all->setEnabled(list->topLevelItemCount() > 0);
    };
    QObject::connect(&analysis, &Analysis::sceneChanged, list, [=, &analysis] {
        listRepeats(list, *analysis.scene()->repeats);
        enableButtons();
    });
    QObject::connect(&document, &Document::selectionChanged, list, enableButtons);
    onRowChosen(list, [list, &document](QTreeWidgetItem* item) {
        const Repeats& repeats = *document.analysis().scene()->repeats;
        document.reveal(nextInstance(repeats, repeats.blocks[list->indexOfTopLevelItem(item)], document.selection()));
    });
    enableButtons();
    return panel;
}

} // namespace tensorloom::ui
