#include "engine/edits/layer_edits.h"
#include "engine/graph/literals.h"
#include "ui/document/navigation.h"
#include "ui/features/build/inspector.h"
#include "ui/kit/controls.h"

namespace tensorloom::ui {
namespace {

std::string shareText(double part, double whole) {
    return whole > 0 && part > 0 ? text(" · {:.{}f}%", 100 * part / whole, part < whole / 10 ? 1 : 0) : "";
}

void describeInstance(Sheet& sheet, const LayerTree& tree, const LayerBox& layer) {
    const layout::Group* stack = stackInView(sheet.document);
    if (!stack || tree.stackAround(layer) != stack->layer)
        return;
    const auto pageIn = [](const Document& document, const layout::Group& group) {
        return layout::pageOf(group, document.analysis().scene()->diagram->folds);
    };
    const auto turn = [&document = sheet.document, pageIn](const std::string& chosen) {
        if (const layout::Group* now = stackInView(document))
            turnPage(document, *now, std::stoi(chosen) - 1 - pageIn(document, *now));
    };
    Field field{Field::Kind::Choice, "instance", qs(text("{} of {}", pageIn(sheet.document, *stack) + 1, stack->count)),
                "Which of the stack's instances is on show. [ and ] page through them", turn};
    for (int number = 1; number <= stack->count; ++number)
        field.items << qs(text("{} of {}", number, stack->count));
    sheet.add(std::move(field));
}

void addSetting(Sheet& sheet, const LayerDef::Setting& setting, const LayerSettings& settings,
                std::span<const OpId> ops) {
    using enum LayerDef::Setting::Kind;
    const QString label = qs(setting.label);
    const bool isChoice = setting.kind == Choice;
    std::string value = settings.has(setting.name) ? settings.text(setting.name) : "";
    if (value.empty() && isChoice)
        value = setting.choices.front();
    const auto change = [&document = sheet.document, label,
                         edit = Edit("set_layer", ops, setting.name)](const std::string& typed) {
        document.applySlowly(edit.with(typed).with(document.perspective().changesAllInstances), "Set " + label);
    };
    Field field{isChoice ? Field::Kind::Choice : Field::Kind::Text,
                label,
                qs(value),
                "Changing this rebuilds the layer, with the weights that still fit",
                change,
                isChoice ? "" : "default"};
    for (const std::string_view choice : setting.choices)
        field.items << qs(choice);
    if (isChoice && !field.items.contains(field.value))
        field.items << field.value;
    sheet.add(std::move(field));
}

void describeSettings(Sheet& sheet, const LayerTree& tree, const LayerBox& box) {
    const LayerBox& layer = box.def == &kStack ? tree.boxes[box.children.back()] : box;
    const bool canChange = layer.def->build && layer.quantisation.empty() && tree.graph == sheet.model.mainGraph &&
                           !sheet.document.isReadOnly();
    if (!layer.def->settings.empty())
        sheet.heading("Settings");
    if (canChange && tree.stackAround(box)) {
        const QStringList scopes{"this instance", "all instances"};
        const auto choose = [&document = sheet.document](const std::string& scope) {
            document.changePerspective([&](Perspective& next) { next.changesAllInstances = scope.starts_with("all"); });
        };
        sheet.add({Field::Kind::Choice,
                   "changes go to",
                   scopes[sheet.document.perspective().changesAllInstances ? 1 : 0],
                   "Whether a setting is changed throughout the stack",
                   choose,
                   {},
                   scopes});
    }
    for (const LayerDef::Setting& setting : layer.def->settings) {
        if (canChange && setting.kind != LayerDef::Setting::Kind::Fixed)
            addSetting(sheet, setting, layer.settings, tree.opsOf(box));
        else if (layer.settings.has(setting.name))
            sheet.figure(qs(setting.label), layer.settings.text(setting.name));
    }
}

void describeWeights(Sheet& sheet, const LayerBox& layer) {
    if (layer.weights.empty())
        return;
    sheet.heading(layer.quantisation.empty() ? "Weights" : qs("Weights, as " + layer.quantisation));
    for (const LayerWeights& weights : layer.weights)
        if (const std::optional<Dims>& dims = sheet.report->shapes.type(weights.tensor).dims)
            sheet.figure(qs(weights.role),
                         (weights.unpacked.empty() ? dimsText(*dims) : shapeText(weights.unpacked)) +
                             (weights.bias ? " + bias" : ""),
                         qs(sheet.model[weights.tensor].name));
    if (const Stored data = literalValue(sheet.model, layer.weights.front().tensor);
        data && layer.quantisation != "int4")
        sheet.add({.kind = Field::Kind::Histogram, .data = data});
}

void describeCost(Sheet& sheet, std::span<const OpId> ops) {
    const Cost cost = costOf(sheet.model, sheet.report->shapes, ops);
    const Cost& total = sheet.report->cost.known;
    const auto valueOf = [&](const Dim& amount) {
        return static_cast<double>(amount.evaluate(sheet.report->sizes.values).value_or(0));
    };
    const double work = valueOf(cost.multiplyAdds);
    if (cost.parameters > 0 || work > 0)
        sheet.heading("Cost, and share of the model");
    if (cost.parameters > 0)
        sheet.figure("parameters", withSeparators(cost.parameters) + shareText(static_cast<double>(cost.parameters),
                                                                               static_cast<double>(total.parameters)));
    if (work > 0)
        sheet.figure("multiply-adds", countText(work) + shareText(work, valueOf(total.multiplyAdds)),
                     qs(cost.multiplyAdds.text()));
}

} // namespace

void offerRepeating(Sheet& sheet, std::span<const OpId> ops, int count) {
    constexpr size_t kMostOps = 20'000; // for the sheet to appear at once
    if (sheet.report && sheet.report->model == sheet.document.snapshot() && ops.size() <= kMostOps &&
        canRepeat(sheet.model, sheet.report->shapes, ops))
        sheet.editable(Field::Kind::Text, "repeats", std::to_string(count),
                       "How many instances there are in a row, each with weights of its own", Edit("repeat", ops));
}

void describeAsLayer(Sheet& sheet) {
    const auto [tree, layer] = selectedLayer(sheet.document);
    if (!layer || layer->def->family != OpFamily::Layer || tree->graph != sheet.model.mainGraph)
        return;
    const size_t before = sheet.fields.size();
    for (const LayerDef::Setting& setting : layer->def->settings)
        if (setting.name == "padding" || setting.name == "norm" || setting.name == "activation") {
            if (sheet.fields.size() == before)
                sheet.heading("As a layer");
            addSetting(sheet, setting, layer->settings, tree->opsOf(*layer));
        }
}

void describeLayer(Sheet& sheet, const LayerTree& tree, const LayerBox& layer) {
    const std::span<const OpId> ops = tree.opsOf(layer);
    sheet.add({Field::Kind::Title, qs(layer.title),
               qs(layer.def == &kStack ? text("× {}", layer.children.size()) : counted(layer.size(), "op"))});
    sheet.sections(std::vector(std::from_range, ops));
    if (!layer.path.empty())
        sheet.add({Field::Kind::Note, "Module", qs(layer.path)});
    if (!layer.def->help.empty())
        sheet.add({Field::Kind::Note, "Hint", qs(layer.def->help)});
    const auto troubled = std::ranges::find_if(ops, [&](OpId op) { return sheet.report->problemOf(Part::of(op)); });
    if (troubled != ops.end())
        sheet.problem(Part::of(*troubled));
    describeInstance(sheet, tree, layer);
    const LayerBox* parent = tree.parentOf(layer);
    if (const LayerBox* stack = layer.def == &kStack ? &layer : parent && parent->def == &kStack ? parent : nullptr)
        offerRepeating(sheet, tree.opsOf(*stack), static_cast<int>(stack->children.size()));
    else if (!parent || !layer.children.empty())
        offerRepeating(sheet, ops, 1);
    for (const auto& [label, tensor] :
         {std::pair{"reads", inputOf(sheet.model, tree, layer)}, {"gives", outputOf(sheet.model, tree, layer)}})
        if (tensor && layer.def != &kPlumbing)
            sheet.type(label, tensor);
    describeSettings(sheet, tree, layer);
    describeWeights(sheet, layer);
    describeCost(sheet, ops);
    if (canEnterSelection(sheet.document))
        sheet.add({Field::Kind::Button,
                   layer.children.empty() ? "Show Its Ops" : "Unfold",
                   {},
                   "Enter does the same",
                   [&document = sheet.document](const std::string&) { enterSelection(document); }});
}

} // namespace tensorloom::ui
