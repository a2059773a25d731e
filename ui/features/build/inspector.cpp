#include "ui/features/build/inspector.h"

#include "engine/edits/notes.h"
#include "engine/graph/queries.h"
#include "ui/document/navigation.h"
#include "ui/features/build/dialogs.h"
#include "ui/features/build/panels.h"
#include "ui/kit/heatmap.h"

#include <ranges>

namespace tensorloom::ui {
namespace {

void describeNote(Sheet& sheet, int id) {
    const auto& note = *findNote(sheet.model, id);
    sheet.add({Field::Kind::Title, note.ops.empty() ? "Note" : "Frame"});
    sheet.add({Field::Kind::Note, "Hint", "It is saved with the model, and left out of exports."});
    sheet.editable(Field::Kind::Text, "text", note.text, "What it says", Edit("set_note", Part::note(id)));
}

void describeSelection(Sheet& sheet) {
    constexpr int kMostTypes = 16;
    const std::vector<OpId> ops = opsAmong(sheet.document.selection());
    sheet.add({Field::Kind::Title, "Selection", qs(counted(std::ssize(ops), "op"))});
    sheet.add({Field::Kind::Note, "Hint", "Right-click to extract it, frame it or find where else it occurs."});
    sheet.sections(ops);
    offerRepeating(sheet, ops, 1);
    std::unordered_map<std::string_view, int64_t> counts;
    for (const OpId op : ops)
        ++counts[sheet.model[op].type];
    std::vector<std::pair<int64_t, std::string_view>> commonest;
    for (const auto& [type, count] : counts)
        commonest.emplace_back(-count, type);
    std::ranges::sort(commonest);
    if (!ops.empty())
        sheet.heading("Ops");
    for (const auto& [count, type] : commonest | std::views::take(kMostTypes))
        sheet.figure(qs(type), withSeparators(-count));
}

} // namespace

void describeElements(Sheet& sheet, TensorId weights) {
    const Stored& data = sheet.model[weights].data;
    sheet.add({.kind = Field::Kind::Histogram, .data = data});
    if (Heatmap::canShow(*data))
        sheet.add({.kind = Field::Kind::Heatmap, .data = data});
    const auto choose = [&target = sheet.document, parent = &sheet.view, weights](const std::string& chosen) {
        if (chosen == "Show")
            target.runner().preview(target.snapshot(), weights);
        else
            (chosen == "Import…" ? askToImportWeights : askToExportWeights)(parent, target, weights);
    };
    sheet.add({.kind = Field::Kind::Buttons,
               .tip = "these elements; files are NumPy's .npy",
               .commit = choose,
               .items = {"Show", "Import…", "Export…"}});
}

QWidget* makeInspector(DocumentView& view) {
    Document& document = view.document();
    auto* form = new Form;
    form->setMinimumWidth(260);
    form->setHome(&view.canvas());
    form->setAccessibleName("Inspector");
    const auto refresh = [form, &view, &document, showsLayer = std::make_shared<bool>()] {
        Sheet sheet(view);
        const std::optional<Part> part = document.onlySelected();
        const auto [tree, layer] = selectedLayer(document);
        const Scene* scene = document.analysis().scene().get();
        // Until the layers of an edit are known, the sheet from before it stays.
        if (document.selection().size() > 1 && scene && scene->report->model != document.snapshot() && *showsLayer)
            return;
        *showsLayer =
            layer && (!part || (canEnterSelection(document) && layer->inside.empty())) && layer->def != &kOneOp;
        if (*showsLayer)
            describeLayer(sheet, *tree, *layer);
        else if (!part)
            (document.selection().empty() ? describeModel : describeSelection)(sheet);
        else if (part->kind == Part::Kind::Note)
            describeNote(sheet, part->index);
        else if (part->kind == Part::Kind::Op)
            describeOp(sheet, part->op);
        else
            describeTensor(sheet, *part);
        form->setFields(part ? qs(text("{} {} {} {}", std::to_underlying(part->kind), part->op.index,
                                       part->tensor.index, part->index))
                             : "",
                        std::move(sheet.fields));
    };
    QObject::connect(&view, &DocumentView::workspaceChanged, form, refresh);
    QObject::connect(&document, &Document::selectionChanged, form, refresh);
    QObject::connect(&document.analysis(), &Analysis::shapesChanged, form, refresh);
    QObject::connect(&document.analysis(), &Analysis::sceneChanged, form, refresh);
    QObject::connect(&document.analysis(), &Analysis::scheduleChanged, form, refresh);
    refresh();
    return form;
}

} // namespace tensorloom::ui
