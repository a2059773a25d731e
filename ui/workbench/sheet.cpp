#include "ui/workbench/sheet.h"

#include "ui/document/captions.h"

namespace tensorloom::ui {

Sheet::Sheet(DocumentView& shownIn)
    : view(shownIn), document(shownIn.document()), model(document.model()), report(document.analysis().shapes()) {}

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
        button(qs(fix->label), "Mend this problem", {"fix", part, fix->label});
}

void Sheet::button(const QString& label, const QString& tip, const Edit& edit) {
    add({Field::Kind::Button, label, {}, tip, [&target = document, label, edit](const std::string&) {
             target.apply(edit, label);
         }});
}

void Sheet::tags(const Part& part) {
    const std::vector<std::string>& present =
        part.kind == Part::Kind::Op ? annotationsOf(model[part.op]).tags : annotationsOf(model[part.tensor]).tags;
    editable(Field::Kind::Text, "tags", joined(present),
             "Words or numbers between commas, which Find finds as tag:WORD", Edit("set_tags", part))
        .placeholder = "none";
}

void Sheet::sections(const std::vector<OpId>& ops) {
    for (const Feature& feature : view.features())
        if (feature.describeOps && feature.workspace == view.workspace() && !ops.empty())
            feature.describeOps(*this, ops);
}

void Sheet::sections(TensorId tensor) {
    for (const Feature& feature : view.features())
        if (feature.describeTensor)
            feature.describeTensor(*this, tensor);
}

Field& Sheet::editable(Field::Kind kind, const QString& label, const std::string& value, const QString& tip,
                       const Edit& edit) {
    return editable(kind, label, value, tip, [edit](const std::string& typed) { return edit.with(typed); });
}

Field& Sheet::editable(Field::Kind kind, const QString& label, const std::string& value, const QString& tip,
                       const std::function<Edit(const std::string&)>& editFor) {
    add({kind, label, qs(value), tip, [&target = document, label, editFor](const std::string& typed) {
             if (const Result<Edit> edit = attempt([&] { return editFor(typed); }))
                 target.apply(*edit, "Set " + label, label);
             else
                 target.refuse({edit.error().message, label.toStdString()});
         }});
    return fields.back();
}

void Sheet::choice(const QString& label, const QString& tip, const QStringList& titles, int shown, const Edit& edit,
                   const std::vector<Argument>& values) {
    editable(Field::Kind::Choice, label, titles.value(shown).toStdString(), tip, [=](const std::string& title) {
        return edit.with(values.at(titles.indexOf(qs(title))));
    }).items = titles;
    fields.back().placeholder = "several";
}

} // namespace tensorloom::ui
