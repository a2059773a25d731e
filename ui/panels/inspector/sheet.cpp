#include "ui/panels/inspector/sheet.h"

#include "engine/graph/queries.h"
#include "ui/document/captions.h"
#include "ui/panels/panels.h"

#include <QObject>

#include <ranges>

namespace tensorloom::ui {

Sheet::Sheet(Document& inspected)
    : document(inspected), model(inspected.model()), report(inspected.analysis().shapes()) {}

void Sheet::quantity(const QString& label, const Dim& amount, bool isBytes) {
    constexpr size_t kLongestFormula = 90;
    const std::optional<int64_t> number = amount.evaluate(report->sizes.values);
    const std::string rounded = !number   ? "unknown"
                                : isBytes ? bytesText(*number)
                                          : countText(static_cast<double>(*number));
    if (amount.number() || !amount.isKnown())
        return figure(label, rounded, number ? qs(withSeparators(*number)) : "");
    const std::string formula = amount.text();
    const std::string shown = formula.size() <= kLongestFormula ? formula : formula.substr(0, kLongestFormula) + "…";
    figure(label, number ? text("{}\n= {}", shown, rounded) : shown,
           qs(formula) + "\nThe value is for the sizes under Symbols.");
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
        add({Field::Kind::Button,
             qs(fix->label),
             {},
             "Mend this problem",
             [&target = document, fix = *fix](const std::string&) { target.apply(qs(fix.label), fix.apply); }});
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

bool isTypable(const Stored& data) {
    constexpr int64_t kMostElements = 32;
    return data && data->size() <= kMostElements && data->load();
}

QStringList elementTypeNames() {
    QStringList names;
    for (const ElementType type : allElementTypes())
        names << qs(nameOf(type));
    return names;
}

void describeModel(Sheet& sheet) {
    const Model& model = sheet.model;
    const size_t selected = sheet.document.selection().size();
    sheet.add({Field::Kind::Title, "Model", qs(text("opset {}", opsetVersion(model.opsets)))});
    sheet.add({Field::Kind::Note, "Hint",
               selected > 1 ? qs(counted(selected, "part") + " are selected.")
                            : "Select an op, an input or a wire to edit it."});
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
        Sheet sheet(document);
        const std::optional<Part> part = document.onlySelected();
        if (!part)
            describeModel(sheet);
        else if (part->kind == Part::Kind::Op)
            describeOp(sheet, part->op);
        else
            describeTensor(sheet, *part);
        form->setFields(part ? qs(text("{} {} {}", std::to_underlying(part->kind), part->op.index, part->tensor.index))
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
