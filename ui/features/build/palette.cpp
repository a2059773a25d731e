#include "ui/canvas/adding.h"
#include "ui/canvas/canvas.h"
#include "ui/features/build/panels.h"
#include "ui/kit/controls.h"
#include "ui/kit/icons.h"
#include "ui/kit/layouts.h"

#include <QCheckBox>
#include <QLineEdit>
#include <QMimeData>
#include <QTreeWidget>

#include <utility>

namespace tensorloom::ui {
namespace {

class PaletteList : public QTreeWidget {
public:
    PaletteList() {
        setAccessibleName("Ops");
        setHeaderHidden(true);
        setIndentation(0);
        setDragEnabled(true);
    }

    // The common ops until there is a query or `showsAll`.
    void fill(const Model& model, const QString& query, bool showsAll) {
        clear();
        if (!query.isEmpty()) {
            for (const PaletteEntry* entry : searchPalette(query.toStdString(), &model))
                addEntryRow(*entry);
            return setCurrentItem(topLevelItem(0));
        }
        if (!model.functions.empty())
            addHeading("Functions");
        for (const PaletteEntry* entry : paletteEntriesOfFunctions(model))
            addEntryRow(*entry);
        QString heading;
        for (const PaletteEntry& entry : paletteEntries()) {
            if (!showsAll && !entry.isCommon)
                continue;
            const QString family = entry.layer                            ? "Layers"
                                   : entry.kind != PaletteEntry::Kind::Op ? "Tensors"
                                   : entry.family == OpFamily::Layer      ? "Ops with weights"
                                                                          : qs(nameOf(entry.family));
            if (std::exchange(heading, family) != family)
                addHeading(family);
            addEntryRow(entry);
        }
    }

protected:
    QStringList mimeTypes() const override { return {kPaletteMimeType}; }
    QMimeData* mimeData(const QList<QTreeWidgetItem*>& items) const override {
        auto* dragged = new QMimeData;
        dragged->setData(kPaletteMimeType, items.first()->text(0).toUtf8());
        return dragged;
    }

private:
    void addHeading(const QString& title) {
        auto* item = new QTreeWidgetItem(this, {title.toUpper()});
        QFont font = textFont(11);
        font.setLetterSpacing(QFont::AbsoluteSpacing, 1);
        item->setFont(0, font);
        item->setFlags(Qt::NoItemFlags);
        item->setTextAlignment(0, Qt::AlignLeft | Qt::AlignBottom);
        item->setSizeHint(0, {0, 32});
    }

    void addEntryRow(const PaletteEntry& entry) {
        auto* item = new QTreeWidgetItem(this, {qs(entry.name)});
        item->setIcon(0, familyIcon(entry.family));
        item->setToolTip(0, plainTip(qs(entry.summary) +
                                     "\nDrag it onto the canvas, or double-click to add it after the selection."));
    }
};

} // namespace

QWidget* makePalette(DocumentView& view) {
    Canvas& canvas = view.canvas();
    QLineEdit* filter =
        makeLineEdit("Filter ops", "Search every op by name, synonym or purpose; Enter adds the first", "Filter");
    auto* list = new PaletteList;
    auto* showAll = new QCheckBox(QString("Show all %1").arg(paletteEntries().size()));
    nameControl(showAll, "Show all ops", "List every op, not only the common ones");
    QWidget* panel = widgetWith(columnLayout({filter, list, showAll}, {.margins = {10, 8, 8, 8}}));

    const auto refill = [=, &canvas] {
        list->fill(canvas.document().model(), filter->text().trimmed(), showAll->isChecked());
    };
    const auto addCurrent = [list, &canvas] {
        if (const PaletteEntry* entry =
                list->currentItem()
                    ? findPaletteEntry(list->currentItem()->text(0).toStdString(), &canvas.document().model())
                    : nullptr)
            addToCanvas(canvas, *entry, placementAfterSelection(canvas));
    };
    QObject::connect(filter, &QLineEdit::textChanged, panel, refill);
    QObject::connect(showAll, &QCheckBox::toggled, panel, refill);
    QObject::connect(filter, &QLineEdit::returnPressed, panel, addCurrent);
    QObject::connect(list, &QTreeWidget::itemActivated, panel, addCurrent);
    QObject::connect(&canvas.document(), &Document::modelChanged, panel,
                     [refill, &canvas, shown = paletteEntriesOfFunctions(canvas.document().model())]() mutable {
                         if (const auto functions = paletteEntriesOfFunctions(canvas.document().model());
                             std::exchange(shown, functions) != functions)
                             refill();
                     });
    refill();
    return panel;
}

} // namespace tensorloom::ui
