#include "engine/edits/attribute_choices.h"
#include "engine/edits/fitting.h"
#include "engine/edits/wiring.h"
#include "engine/graph/calls.h"
#include "engine/graph/queries.h"
#include "engine/graph/typed_text.h"
#include "ui/document/captions.h"
#include "ui/document/navigation.h"
#include "ui/features/build/inspector.h"

#include <ranges>

namespace tensorloom::ui {
namespace {

using enum Field::Kind;

constexpr int kMostPorts = 24;

// Nothing for what is too long to type, or cannot be typed at all.
std::optional<std::string> typedValueOf(const AttributeValue& value) {
    return std::visit(
        [&]<class T>(const T& held) -> std::optional<std::string> {
            if constexpr (std::is_same_v<T, Stored>)
                return isTypable(held) ? std::optional(typedText(*held->load())) : std::nullopt;
            else if constexpr (std::is_same_v<T, std::string>)
                return held;
            else if constexpr (std::is_same_v<T, GraphId> || std::is_same_v<T, ValueType> ||
                               std::is_same_v<T, std::monostate>)
                return std::nullopt;
            else if constexpr (std::is_arithmetic_v<T>)
                return text("{}", held);
            else {
                std::vector<std::string> items;
                for (const auto& item : held | std::views::take(kMostPorts + 1))
                    items.push_back(text("{}", item));
                return held.size() <= kMostPorts ? std::optional(joined(items)) : std::nullopt;
            }
        },
        value);
}

void addChoice(Sheet& sheet, const AttributeSchema& schema, const std::string& value, const QString& tip,
               std::vector<AttributeChoice> choices, const Edit& set) {
    const auto labelOf = [&](const std::string& typed) {
        const auto found = std::ranges::find(choices, typed, &AttributeChoice::typed);
        return found == choices.end() ? typed : found->label;
    };
    const std::optional<std::string> byDefault = typedValueOf(schema.defaultValue);
    if (!schema.isRequired)
        choices.insert(choices.begin(), {byDefault ? labelOf(*byDefault) + " (default)" : "default", ""});
    if (!value.empty() && !std::ranges::contains(choices, value, &AttributeChoice::typed))
        choices.push_back({value, value});
    Field& field = sheet.editable(Choice, qs(schema.name), labelOf(value), tip, [=](const std::string& label) {
        return set.with(std::ranges::find(choices, label, &AttributeChoice::label)->typed);
    });
    field.placeholder = "required";
    for (const AttributeChoice& choice : choices)
        field.items << qs(choice.label);
}

void addAttribute(Sheet& sheet, OpId id, const AttributeSchema& schema) {
    const Op& op = sheet.model[id];
    const Attribute* present = findAttribute(op.attributes, schema.name);
    const QString label = qs(schema.name);
    const QString tip = qs(text("{}: {}\n{}", schema.name, describe(schema.kind), schema.description)).trimmed();
    const std::optional<std::string> value = present ? typedValueOf(present->value) : "";
    const Edit set("set_attribute", id, schema.name);
    if (schema.kind == AttributeKind::Graph)
        return;
    if (present && !present->reference.empty())
        return sheet.figure(label, "@" + present->reference, "Given by each call of this function");
    if (!value)
        return sheet.figure(label, attributeText(present->value).substr(0, 60), tip);
    if (const std::vector<AttributeChoice> choices = choicesFor(op, schema); !choices.empty())
        return addChoice(sheet, schema, *value, tip, choices, set);
    sheet.editable(Text, label, *value, tip, set).placeholder =
        schema.isRequired ? "required" : qs(typedValueOf(schema.defaultValue).value_or("default"));
}

void addAttributes(Sheet& sheet, OpId id, const OpSchema* schema) {
    const Op& op = sheet.model[id];
    sheet.heading("Settings");
    const size_t before = sheet.fields.size();
    if (const std::optional<LayerWidth> width = layerWidthOf(sheet.model, id))
        sheet.editable(Text, qs(width->label), std::to_string(width->value),
                       "Changing this gives the layer fresh weights", Edit("set_layer_width", id));
    if (schema)
        for (const AttributeSchema& attribute : schema->attributes)
            addAttribute(sheet, id, attribute);
    for (const Attribute& attribute : op.attributes)
        if (!schema || !schema->attribute(attribute.name))
            addAttribute(sheet, id, {.name = attribute.name, .kind = kindOf(attribute.value)});
    if (schema && schema->result(1) && schema->results.back().arity != PortSchema::Arity::Single)
        sheet.editable(Text, "results", std::to_string(op.results.size()), "How many results the op gives",
                       Edit("set_result_count", id));
    if (sheet.fields.size() == before)
        sheet.fields.pop_back();
}

void addOperands(Sheet& sheet, OpId id, const OpSchema* schema) {
    const Model& model = sheet.model;
    const int count =
        std::min<int>(kMostPorts, std::max(model[id].operands.size(), schema ? schema->operands.size() : 0));
    sheet.heading("Weights and constants");
    const size_t before = sheet.fields.size();
    for (int index = 0; index < count; ++index) {
        const Port port{id, index};
        const QString label = operandName(model, port);
        const TensorId tensor = tensorAt(model, {port});
        const Stored constant = tensor ? constantOf(model, tensor) : nullptr;
        const PortSchema* described = schema ? schema->operand(index) : nullptr;
        const bool isWeights =
            constant && model[tensor].data &&
            (isParameter(model, tensor) || annotationsOf(model[tensor]).initialiser || !isTypable(constant));
        // A call has too many weights to give each its fields; its layers are edited inside.
        if (isWeights && !calledFunction(model, model[id]))
            describeWeights(sheet, tensor, label + " ");
        else if (constant && (isWeights || !isTypable(constant)))
            sheet.type(label, tensor);
        else if (constant || !tensor)
            sheet
                .editable(Text, label, constant ? typedText(*constant->load()) : "",
                          qs(described ? described->description + "\n" : "") +
                              "Type a constant, such as 0.5 or [1, 2].",
                          Edit("set_constant", port))
                .placeholder =
                described && described->arity == PortSchema::Arity::Optional ? "left out" : "wire or type";
    }
    if (sheet.fields.size() == before)
        sheet.fields.pop_back();
}

// By their own names.
void addTensors(Sheet& sheet, OpId id) {
    const Model& model = sheet.model;
    std::vector<TensorId> reads = model[id].operands;
    std::erase_if(reads, [&](TensorId read) { return !read || constantOf(model, read); });
    std::vector<TensorId> results = model[id].results;
    std::erase(results, TensorId{});
    for (const auto& [title, tensors] : {std::pair{"Reads", reads}, {"Gives", results}}) {
        if (!tensors.empty())
            sheet.heading(title);
        for (const TensorId tensor : tensors | std::views::take(kMostPorts))
            sheet.type(qs(model[tensor].name), tensor);
    }
}

void addFunction(Sheet& sheet, OpId id, const Function& function) {
    const Model& model = sheet.model;
    const int64_t calls = std::ssize(callSitesOf(model, function.graph));
    sheet.heading("Function");
    sheet.editable(Text, "function", function.name, "The function's name, for all its calls",
                   Edit("rename_function", id));
    sheet.figure("holds", counted(std::ssize(model[function.graph].ops), "op"));
    sheet.figure("called", counted(calls, "time"));
    for (int index = 0; index < std::min<int>(kMostPorts, model[id].results.size()); ++index)
        if (const auto operand = aliasedOperand(model, function, index))
            sheet.figure(resultName(model, {id, index}),
                         "a view of " + operandName(model, {id, *operand}).toStdString());
    if (calls > 1)
        sheet.button("Detach", "Give this call a function of its own", {"detach", id});
}

void addCost(Sheet& sheet, OpId id) {
    if (!sheet.report || !sheet.report->model->ops.find(id))
        return;
    const Cost cost = costOf(*sheet.report->model, sheet.report->shapes, id);
    sheet.heading("Cost");
    sheet.figure("parameters", withSeparators(cost.parameters));
    sheet.quantity("multiply-adds", cost.multiplyAdds, false);
    sheet.quantity("result size", cost.resultBytes, true);
}

} // namespace

void describeOp(Sheet& sheet, OpId id) {
    const Model& model = sheet.model;
    const Op& op = model[id];
    const ScheduleReport* schedule = sheet.document.analysis().schedule().get();
    const int step = schedule ? schedule->stepOf(id) : -1;
    sheet.add({Title, qs(titleOf(op)), step < 0 ? "" : qs(text("step {}", withSeparators(step + 1)))});
    sheet.sections(std::vector{id});
    if (const OpDef* def = findOpDef(op.domain, op.type))
        sheet.add({Note, "Summary", qs(def->summary) + " F1 tells more."});
    sheet.problem(Part::of(id));
    for (const GraphId graph : graphsInside(model, id))
        sheet.add({Button,
                   "Open " + qs(model[graph].name.empty() ? op.type : model[graph].name),
                   {},
                   "Show the graph inside this op",
                   [&document = sheet.document, id, graph](const std::string&) { enterGraph(document, id, graph); }});
    const OpSchema* schema = schemaOf(model, id);
    if (const Function* function = calledFunction(model, op))
        addFunction(sheet, id, *function);
    addTensors(sheet, id);
    addAttributes(sheet, id, schema);
    describeAsLayer(sheet);
    addOperands(sheet, id, schema);
    addCost(sheet, id);
    sheet.heading("Name and tags");
    sheet.editable(Text, "name", op.name, "The op's name", Edit("rename_op", id));
    sheet.tags(Part::of(id));
    for (int index = 0; index < op.operands.size(); ++index)
        if (const TensorId weights = op.operands[index];
            weights && model[weights].data && model[weights].data->size() > 8) {
            sheet.heading("Values of " + operandName(model, {id, index}));
            describeElements(sheet, weights);
            break;
        }
}

} // namespace tensorloom::ui
