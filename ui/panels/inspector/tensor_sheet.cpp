#include "engine/edits/properties.h"
#include "engine/edits/typed_text.h"
#include "engine/graph/queries.h"
#include "ui/panels/inspector/sheet.h"

#include <QString>

namespace tensorloom::ui {
namespace {

using enum Field::Kind;

void addElementType(Sheet& sheet, TensorId tensor, ElementType present) {
    sheet
        .editable(Choice, "element type", std::string(nameOf(present)), "The type of each element",
                  [tensor](const Snapshot& model, const std::string& name) {
                      return setElementType(model, tensor, *elementTypeNamed(name));
                  })
        .items = elementTypeNames();
}

void describeInput(Sheet& sheet, TensorId tensor) {
    const std::vector<Declaration>& inputs = sheet.model[sheet.model[tensor].graph].inputs;
    const auto declared = std::ranges::find(inputs, tensor, &Declaration::tensor);
    if (declared == inputs.end())
        return;
    sheet
        .editable(Text, "shape", declared->type.dims ? typedText(*declared->type.dims) : "",
                  "Numbers or names, such as: batch, 3, 32, 32",
                  [tensor](const Snapshot& model, const std::string& typed) { return setShape(model, tensor, typed); })
        .placeholder = declared->type.dims ? "scalar" : "unknown";
    addElementType(sheet, tensor, declared->type.element);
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
        .editable(
            Text, prefix + "shape", typedText(toDims(data->shape())),
            qs(sheet.model[weights].name) + "\nAnother shape gets fresh values.",
            [weights](const Snapshot& model, const std::string& typed) { return setShape(model, weights, typed); })
        .placeholder = "scalar";
    if (!isFloat(data->type()))
        return;
    const std::optional<Initialiser> initialiser = annotationsOf(sheet.model[weights]).initialiser;
    Field& choice = sheet.editable(
        Choice, prefix + "initialiser",
        initialiser ? std::string(Initialiser::kNames[std::to_underlying(initialiser->kind)]) : "",
        "Replaces the values with seeded ones", [weights](const Snapshot& model, const std::string& name) {
            return setInitialiser(
                model, weights,
                static_cast<Initialiser::Kind>(std::ranges::find(Initialiser::kNames, name) - Initialiser::kNames));
        });
    choice.placeholder = "as stored";
    for (const std::string_view name : Initialiser::kNames)
        choice.items << qs(name);
}

void describeTensor(Sheet& sheet, const Part& part) {
    const TensorId id = part.tensor;
    const Tensor& tensor = sheet.model[id];
    sheet.add({Title, titleOf(sheet.model, part), qs(counted(std::ssize(tensor.readers), "reader"))});
    sheet.problem(part);
    sheet.editable(Text, "name", tensor.name, "Unique within the model",
                   [id](const Snapshot& model, const std::string& name) { return renameTensor(model, id, name); });
    if (tensor.data) {
        if (isTypable(tensor.data))
            sheet.editable(
                Text, "value", typedText(*tensor.data->load()), "Such as 0.5, [1, 2] or [[1, 0], [0, 1]]",
                [id](const Snapshot& model, const std::string& typed) { return setElements(model, id, typed); });
        describeWeights(sheet, id, {});
        addElementType(sheet, id, tensor.data->type());
        sheet
            .editable(Choice, "trainable", isParameter(sheet.model, id) ? "yes" : "no",
                      "Whether it counts as a parameter",
                      [id](const Snapshot& model, const std::string& answer) {
                          return setTrainable(model, id, answer == "yes");
                      })
            .items = {"yes", "no"};
        sheet.add({.kind = Field::Kind::Histogram, .data = tensor.data});
    } else if (tensor.isInput) {
        describeInput(sheet, id);
    }
    if (!sheet.report)
        return;
    sheet.heading("Inferred");
    sheet.type("type", id);
    sheet.quantity("size", sheet.report->shapes.type(id).bytes(), true);
}

} // namespace tensorloom::ui
