#include "engine/edits/signature.h"
#include "engine/graph/queries.h"
#include "engine/graph/typed_text.h"
#include "ui/features/build/inspector.h"

namespace tensorloom::ui {
namespace {

using enum Field::Kind;

void addElementType(Sheet& sheet, TensorId tensor, ElementType present) {
    Field& field = sheet.editable(Choice, "element type", std::string(nameOf(present)), "The type of each element",
                                  Edit("set_element_type", tensor));
    for (const ElementType type : allElementTypes())
        field.items << qs(nameOf(type));
}

void addPlace(Sheet& sheet, const Part& part) {
    sheet.editable(Text, "place", std::to_string(placeInSignature(sheet.model, part) + 1),
                   part.kind == Part::Kind::Output ? "Among the graph's outputs, from 1"
                                                   : "Among the graph's inputs, from 1",
                   [part](const std::string& typed) {
                       return Edit("set_place", part, std::max<int64_t>(0, readInteger(typed)) - 1);
                   });
}

void addSizeButtons(Sheet& sheet, TensorId input, const Dims& dims) {
    const auto offer = [&](const std::string& label, int axis, const std::string& size) {
        sheet.button(qs(label), "The other inputs that share this size change with it",
                     {"set_input_size", input, axis, size});
    };
    if (!dims.empty() && !dims[0].symbolName())
        sheet.add({Button,
                   "Make the batch dynamic",
                   {},
                   "Also frees the Reshapes and class tokens that hold its size",
                   [&document = sheet.document, input](const std::string&) {
                       document.applySlowly({"make_batch_dynamic", input});
                   }});
    std::set<std::string> offered;
    for (int axis = 0; axis < std::ssize(dims) && sheet.report; ++axis)
        if (const std::optional<std::string> name = dims[axis].symbolName(); name && offered.insert(*name).second)
            if (const std::optional<int64_t> value = dims[axis].evaluate(sheet.report->sizes.values))
                offer(text("Fix {} at {}", *name, *value), axis, std::to_string(*value));
}

// Each field changes one part of the initialiser, and makes the elements anew.
void addInitialiserField(Sheet& sheet, TensorId weights, Field::Kind kind, const QString& label,
                         const std::string& value, const QString& tip, const char* key) {
    sheet.editable(kind, label, value, tip,
                   [=](const std::string& typed) { return Edit("set_initialiser", weights, oneField(key, typed)); });
}

void describeInput(Sheet& sheet, TensorId tensor) {
    const std::vector<Declaration>& inputs = sheet.model[sheet.model[tensor].graph].inputs;
    const auto declared = std::ranges::find(inputs, tensor, &Declaration::tensor);
    if (declared == inputs.end())
        return;
    sheet
        .editable(Text, "shape", declared->type.dims ? typedText(*declared->type.dims) : "",
                  "Numbers or names, such as: batch, 3, 32, 32", Edit("set_shape", tensor))
        .placeholder = declared->type.dims ? "scalar" : "unknown";
    addElementType(sheet, tensor, declared->type.element);
    sheet
        .editable(
            Text, "fixed value", annotationsOf(sheet.model[tensor]).fixedValue.value_or(""),
            "Such as 0.5 or [1, 2]. A run that is given no value for this input broadcasts it to the input's shape.",
            Edit("set_fixed_value", tensor))
        .placeholder = "none";
    if (const std::vector<std::string>& columns = annotationsOf(sheet.model[tensor]).labels; !columns.empty())
        sheet.editable(Text, "columns", joined(columns),
                       "A table's columns are matched to these by name. Empty it to take them as they come.",
                       [tensor](const std::string& typed) {
                           auto names =
                               std::get<std::vector<std::string>>(readAttribute(typed, AttributeKind::Strings));
                           std::erase(names, "");
                           return Edit("set_labels", tensor, names);
                       });
    addPlace(sheet, Part::source(tensor));
    addSizeButtons(sheet, tensor, declared->type.dims.value_or(Dims{}));
}

QString titleOf(const Model& model, const Part& part) {
    const Tensor& tensor = model[part.tensor];
    if (part.kind == Part::Kind::Output)
        return "Output";
    if (tensor.data)
        return isParameter(model, part.tensor) ? "Parameter" : "Constant";
    return tensor.isInput ? "Input" : "Tensor";
}

} // namespace

void describeWeights(Sheet& sheet, TensorId weights, const QString& prefix) {
    const Stored& data = sheet.model[weights].data;
    sheet
        .editable(Text, prefix + "shape", typedText(toDims(data->shape())),
                  qs(sheet.model[weights].name) + "\nAnother shape gets fresh values.", Edit("set_shape", weights))
        .placeholder = "scalar";
    if (!isFloat(data->type()))
        return;
    const std::optional<Initialiser> initialiser = annotationsOf(sheet.model[weights]).initialiser;
    addInitialiserField(sheet, weights, Choice, prefix + "initialiser",
                        initialiser ? std::string(Initialiser::kNames[std::to_underlying(initialiser->kind)]) : "",
                        "Replaces the values with seeded ones", "kind");
    sheet.fields.back().placeholder = "as stored";
    for (const std::string_view name : Initialiser::kNames)
        sheet.fields.back().items << qs(name);
    if (initialiser && initialiser->kind == Initialiser::Kind::Constant)
        addInitialiserField(sheet, weights, Text, prefix + "constant", text("{}", initialiser->value),
                            "The value of every element", "value");
    else if (initialiser && initialiser->kind > Initialiser::Kind::Constant && prefix.isEmpty())
        addInitialiserField(sheet, weights, Text, "seed", std::to_string(initialiser->seed),
                            "The same seed gives the same values on every machine", "seed");
}

void describeTensor(Sheet& sheet, const Part& part) {
    const TensorId id = part.tensor;
    const Tensor& tensor = sheet.model[id];
    sheet.add({Title, titleOf(sheet.model, part), qs(counted(std::ssize(tensor.readers), "reader"))});
    sheet.problem(part);
    sheet.editable(Text, "name", tensor.name, "Unique within the model", Edit("rename_tensor", id));
    sheet.tags(part);
    sheet.sections(id);
    if (part.kind == Part::Kind::Output && placeInSignature(sheet.model, part) >= 0)
        addPlace(sheet, part);
    if (tensor.data) {
        if (isTypable(tensor.data))
            sheet.editable(Text, "value", typedText(*tensor.data->load()), "Such as 0.5, [1, 2] or [[1, 0], [0, 1]]",
                           Edit("set_elements", id));
        describeWeights(sheet, id, {});
        addElementType(sheet, id, tensor.data->type());
        sheet
            .editable(Choice, "trainable", isParameter(sheet.model, id) ? "yes" : "no",
                      "Whether it counts as a parameter", Edit("set_trainable", id))
            .items = {"yes", "no"};
        sheet.heading("Values");
        describeElements(sheet, id);
    } else if (tensor.isInput && part.kind != Part::Kind::Output) {
        describeInput(sheet, id);
    }
    if (!sheet.report)
        return;
    sheet.heading("Inferred");
    sheet.type("type", id);
    sheet.quantity("size", sheet.report->shapes.type(id).bytes(), true);
}

} // namespace tensorloom::ui
