#include "ui/panels/inspector/sheet.h"

#include "engine/edits/notes.h"
#include "engine/edits/properties.h"
#include "engine/graph/queries.h"
#include "ui/dialogs/dialogs.h"
#include "ui/document/captions.h"
#include "ui/ipu/placing.h"
#include "ui/panels/panels.h"
#include "ui/schedule/ordering_fields.h"
#include "ui/training/training_fields.h"
#include "ui/widgets/heatmap.h"

#include <QObject>

#include <ranges>

namespace tensorloom::ui {

namespace {

void describeNote(Sheet& sheet, int id) {
    const auto& note = *findNote(sheet.model, id);
    sheet.add({Field::Kind::Title, note.ops.empty() ? "Note" : "Frame"});
    sheet.add({Field::Kind::Note, "Hint", "It is saved with the model, and left out of exports."});
    sheet.editable(Field::Kind::Text, "text", note.text, "What it says",
                   [id](const Snapshot& model, const std::string& words) { return setNoteText(model, id, words); });
}

void describeSelection(Sheet& sheet) {
    constexpr int kMostTypes = 16;
    const std::vector<OpId> ops = opsAmong(sheet.document.selection());
    sheet.add({Field::Kind::Title, "Selection", qs(counted(std::ssize(ops), "op"))});
    sheet.add({Field::Kind::Note, "Hint", "Right-click to extract it, frame it or find where else it occurs."});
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
    describeOrdering(sheet, ops);
    describeGradientsOf(sheet, ops);
    describePlacement(sheet, ops);
}

} // namespace

Sheet::Sheet(Document& inspected, QWidget* shownIn)
    : document(inspected), owner(shownIn), model(inspected.model()), report(inspected.analysis().shapes()) {}

void Sheet::quantity(const QString& label, const Dim& amount, bool isBytes) {
    constexpr int kLongestFormula = 80;
    const std::optional<int64_t> number = amount.evaluate(report->sizes.values);
    const std::string rounded = !number   ? "unknown"
                                : isBytes ? bytesText(*number)
                                          : countText(static_cast<double>(*number));
    if (amount.number() || !amount.isKnown())
        return figure(label, rounded, number ? qs(withSeparators(*number)) : "");
    const QString tip = qs(amount.text()) + "\nThe value is for the sizes under Symbols.";
    figure(label, rounded, tip);
    const QString formula = qs(amount.text()).replace(" * ", "·");
    add({Field::Kind::Formula, label + " formula",
         formula.size() <= kLongestFormula ? formula : formula.left(kLongestFormula) + "…", tip});
}

void Sheet::type(const QString& label, TensorId tensor) {
    const TypeLabel shown = TypeLabel::of(report ? report->shapes.type(tensor) : ValueType{});
    add({.kind = Field::Kind::Type,
         .label = label,
         .value = shown.prefix,
         .tip = qs(model[tensor].name),
         .items = shown.sizes,
         .explain = [known = report, tensor](int axis) {
             return qs(explainDimension(*known->model, known->shapes, tensor, axis));
         }});
}

void Sheet::problem(const Part& part) {
    if (const Diagnostic* found = report ? report->problemOf(part) : nullptr)
        add({Field::Kind::Problem, "Problem", qs(found->message)});
    if (const Fix* fix = report ? report->fixOf(part) : nullptr)
        button(qs(fix->label), "Mend this problem", fix->apply);
}

void Sheet::button(const QString& label, const QString& tip, const Document::Edit& edit) {
    add({Field::Kind::Button, label, {}, tip, [&target = document, label, edit](const std::string&) {
             target.apply(label, edit);
         }});
}

void Sheet::tags(const Part& part) {
    const std::vector<std::string>& present =
        part.kind == Part::Kind::Op ? annotationsOf(model[part.op]).tags : annotationsOf(model[part.tensor]).tags;
    editable(Field::Kind::Text, "tags", joined(present),
             "Words or numbers between commas, which Find finds as tag:WORD",
             [part](const Snapshot& edited, const std::string& typed) { return setTags(edited, part, typed); })
        .placeholder = "none";
}

void Sheet::elements(TensorId weights) {
    const Stored& data = model[weights].data;
    add({.kind = Field::Kind::Histogram, .data = data});
    if (Heatmap::canShow(*data))
        add({.kind = Field::Kind::Heatmap, .data = data});
    const auto choose = [&target = document, parent = owner, weights](const std::string& chosen) {
        if (chosen == "Show")
            target.runner().preview(target.snapshot(), weights);
        else
            (chosen == "Import…" ? askToImportWeights : askToExportWeights)(parent, target, weights);
    };
    add({.kind = Field::Kind::Buttons,
         .tip = "these elements; files are NumPy's .npy",
         .commit = choose,
         .items = {"Show", "Import…", "Export…"}});
}

Field& Sheet::editable(Field::Kind kind, const QString& label, const std::string& value, const QString& tip,
                       const TypedEdit& edit) {
    add({kind, label, qs(value), tip, [&target = document, label, edit](const std::string& typed) {
             target.apply("Set " + label, [&](const Snapshot& present) {
                 return attempt([&] { return orFail(edit(present, typed)); }).transform_error([&](Diagnostic refusal) {
                     refusal.subject = label.toStdString();
                     return refusal;
                 });
             });
         }});
    return fields.back();
}

QStringList elementTypeNames() {
    QStringList names;
    for (const ElementType type : allElementTypes())
        names << qs(nameOf(type));
    return names;
}

void describeModel(Sheet& sheet) {
    const Model& model = sheet.model;

    sheet.add({Field::Kind::Title, "Model", qs(text("opset {}", opsetVersion(model.opsets)))});
    sheet.add({Field::Kind::Note, "Hint", "Select an op, an input or a wire to edit it."});
    for (const auto& [title, declarations] :
         {std::pair{"Inputs", fedInputs(model)}, {"Outputs", model.main().outputs}}) {
        if (!declarations.empty())
            sheet.heading(title);
        for (const Declaration& declaration : declarations | std::views::take(40))
            sheet.type(qs(model[declaration.tensor].name), declaration.tensor);
    }
    if (!sheet.report)
        return;
    const TotalCost& cost = sheet.report->cost;
    sheet.heading("Cost");
    sheet.figure("ops", withSeparators(std::ssize(model.main().ops)));
    sheet.figure("parameters", withSeparators(cost.known.parameters));
    sheet.figure("weights", bytesText(cost.known.weightBytes));
    sheet.quantity("multiply-adds", cost.known.multiplyAdds, false);
    sheet.quantity("all results", cost.known.resultBytes, true);
    if (!cost.uncounted.empty())
        sheet.add({Field::Kind::Note, "Uncounted",
                   qs(text("This leaves out {} of unknown size.", counted(std::ssize(cost.uncounted), "op")))});
}

Form* makeInspector(Document& document) {
    auto* form = new Form;
    form->setAccessibleName("Inspector");
    const auto refresh = [form, &document] {
        Sheet sheet(document, form);
        const std::optional<Part> part = document.onlySelected();
        if (!part)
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
    QObject::connect(&document, &Document::selectionChanged, form, refresh);
    QObject::connect(&document.analysis(), &Analysis::shapesChanged, form, refresh);
    QObject::connect(&document.analysis(), &Analysis::scheduleChanged, form, refresh);
    refresh();
    return form;
}

} // namespace tensorloom::ui
