#include "engine/export/raw_columns.h"

#include "engine/graph/graph_builder.h"
#include "engine/graph/queries.h"
#include "engine/outline/inlining.h"
#include "engine/training/preparation.h"

#include <algorithm>

namespace tensorloom {
namespace {

constexpr int64_t kOpsetWithFloatEqual = 11;
constexpr std::string_view kMlDomain = "ai.onnx.ml";

TensorId addFloat(GraphBuilder& builder, std::string_view role, double value) {
    return builder.addConstant(role, Array::scalar(static_cast<float>(value)));
}

// Each word counts in the letter cases that people type, too. One that is not known has no place.
TensorId addPlaceOfWord(GraphBuilder& builder, TensorId words, const std::vector<std::string>& categories) {
    std::map<std::string, float> places;
    for (const auto& [place, word] : std::views::enumerate(categories)) {
        std::string upper = word;
        std::ranges::transform(upper, upper.begin(), [](char letter) {
            return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
        });
        for (const std::string& spelling : {lowerCase(word), upper, upper.substr(0, 1) + lowerCase(word).erase(0, 1)})
            places.emplace(spelling, place);
        places[word] = static_cast<float>(place);
    }
    if (opsetVersion(builder.model().opsets, kMlDomain) < 2)
        builder.edit().setOpset(kMlDomain, 2);
    return builder.addOp("ai.onnx.ml.LabelEncoder", {words},
                         {{"keys_strings", places | std::views::keys | std::ranges::to<std::vector>()},
                          {"values_floats", places | std::views::values | std::ranges::to<std::vector>()},
                          {"default_float", -1.0F}});
}

TensorId addFeatures(GraphBuilder& builder, TensorId raw, const PreparedColumn& column) {
    const TensorId numbers = column.holdsWords ? addPlaceOfWord(builder, raw, column.categories) : raw;
    const TensorId x = builder.addOp("Reshape", {numbers, builder.addConstant("upright", Array::list(Shape{-1, 1}))});
    if (column.categories.empty()) {
        const TensorId filled =
            builder.addOp("Where", {builder.addOp("IsNaN", {x}), addFloat(builder, "fill", column.fill), x});
        return builder.addOp("Div", {builder.addOp("Sub", {filled, addFloat(builder, "mean", column.mean)}),
                                     addFloat(builder, "deviation", column.deviation)});
    }
    std::vector<float> kinds;
    for (const auto& [place, category] : std::views::enumerate(column.categories))
        kinds.push_back(column.holdsWords ? static_cast<float>(place) : numberFrom<float>(category).value_or(0));
    return builder.addOp("Cast", {builder.addOp("Equal", {x, builder.addConstant("categories", Array::list(kinds))})},
                         {{"to", int64_t{std::to_underlying(ElementType::Float32)}}});
}

void takeRawColumns(ModelEdit& edit, const Declaration& input, const std::vector<PreparedColumn>& columns) {
    const GraphId graph = edit.model().mainGraph;
    std::set<std::string> names(std::from_range, columns | std::views::transform(&PreparedColumn::name));
    for (const TensorId tensor : tensorsOf(edit.model(), graph))
        if (names.contains(edit.model()[tensor].name))
            edit.renameTensor(tensor, edit.uniqueTensorName(edit.model()[tensor].name + ".model"));
    std::vector<Declaration> inputs;
    for (const PreparedColumn& column : columns)
        inputs.push_back(
            {edit.addTensor(graph, column.name),
             {column.holdsWords ? ElementType::String : ElementType::Float32, Dims{input.type.dims->front()}}});
    std::ranges::copy_if(edit.model().main().inputs, std::back_inserter(inputs),
                         [&](const Declaration& other) { return other.tensor != input.tensor; });
    edit.setInputs(graph, inputs);
    GraphBuilder builder(edit, {graph});
    std::vector<TensorId> parts;
    for (const auto& [column, raw] : std::views::zip(columns, inputs)) {
        builder.site.stem = column.name;
        parts.push_back(addFeatures(builder, raw.tensor, column));
    }
    builder.site.stem = edit.model()[input.tensor].name;
    TensorId features = builder.addOp("Concat", parts, {{"axis", int64_t{1}}});
    if (input.type.dims->size() != 2) {
        Shape shape{0};
        for (const Dim& size : *input.type.dims | std::views::drop(1))
            shape.push_back(size.number().value_or(-1));
        features = builder.addOp("Reshape", {features, builder.addConstant("shape", Array::list(shape))});
    }
    builder.castInto(input.tensor, features, input.type.element);
    annotate(edit.change(input.tensor), [](TensorAnnotations& notes) { notes.columns.clear(); });
}

void giveOwnUnits(ModelEdit& edit, TensorId output, const PreparedColumn& target) {
    const std::string name = edit.model()[output].name;
    edit.renameTensor(output, edit.uniqueTensorName(name + ".standardised"));
    annotate(edit.change(output), [](TensorAnnotations& notes) { notes.columns.clear(); });
    GraphBuilder builder(edit, {edit.model().mainGraph, name});
    const TensorId wide = builder.addTensor("float");
    builder.castInto(wide, output, ElementType::Float32);
    std::vector<Declaration> outputs = edit.model().main().outputs;
    outputs.front() = {edit.addTensor(edit.model().mainGraph, name)};
    builder.addInto({outputs.front().tensor}, "Add",
                    {builder.addOp("Mul", {wide, addFloat(builder, "deviation", target.deviation)}),
                     addFloat(builder, "mean", target.mean)});
    edit.setOutputs(edit.model().mainGraph, std::move(outputs));
}

} // namespace

Snapshot withRawColumns(const Snapshot& drawn) {
    if (openInputs(*drawn).empty() || preparedColumnsOf(*drawn, openInputs(*drawn).front()).empty())
        return drawn;
    const Snapshot model = opsetVersion(drawn->opsets) < kOpsetWithFloatEqual
                               ? orFail(changeOpsetInliningIfNeeded(drawn, kOpsetWithFloatEqual))
                               : drawn;
    ModelEdit edit(model);
    const Declaration input = openInputs(*model).front();
    takeRawColumns(edit, input, preparedColumnsOf(*model, input));
    for (const Declaration& output : model->main().outputs | std::views::take(1))
        for (const PreparedColumn& target : annotationsOf((*model)[output.tensor]).columns | std::views::take(1))
            giveOwnUnits(edit, output.tensor, target);
    return edit.finish();
}

} // namespace tensorloom
