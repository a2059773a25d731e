#include "engine/export/fixed_values.h"

#include "engine/autodiff/term.h"
#include "engine/graph/fixed_value.h"
#include "engine/graph/queries.h"
#include "engine/graph/typed_text.h"

namespace tensorloom {
namespace {

using namespace autodiff;

constexpr int64_t kOptionalInputsIr = 4;

// One size, as a list, read off an input that runs are given. Nothing where none has it.
Term sizeFromInputs(Builder& builder, const Model& model, const Dim& size) {
    for (const Declaration& input : fedInputs(model)) {
        const Term other = builder.term(input.tensor);
        const Dims dims = other.facts().type.dims.value_or(Dims{});
        if (const auto axis = std::ranges::find(dims, size);
            axis != dims.end() && !annotationsOf(model[input.tensor]).fixedValue)
            return call("Gather", {call("Shape", {other}), other.integers({axis - dims.begin()})});
    }
    return {};
}

void dropInput(ModelEdit& edit, TensorId input) {
    std::vector<Declaration> inputs = edit.model().main().inputs;
    std::erase_if(inputs, [&](const Declaration& each) { return each.tensor == input; });
    edit.setInputs(edit.model().mainGraph, std::move(inputs));
}

void expandToOtherInputs(Builder& builder, const Model& model, TensorId input) {
    const Term fixed = builder.term(input);
    const Array value = readArray(*annotationsOf(model[input]).fixedValue, fixed.element);
    const Dims& dims = fixed.dims();
    Terms sizes;
    for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
        const Term size =
            dims[axis].number() ? fixed.integers({*dims[axis].number()}) : sizeFromInputs(builder, model, dims[axis]);
        const int64_t own = axis - std::ssize(dims) + value.rank();
        if (!size && (own < 0 || value.shape()[own] == 1))
            fail("It has a fixed value, but no other input says how large {} is. Give it a fixed size, or remove the "
                 "value.",
                 dims[axis].text());
        sizes.push_back(size ? size : fixed.integers({value.shape()[own]}));
    }
    dropInput(builder.edit(), input);
    builder.addInto({input}, "Expand", {fixed.constant(value).id, join(sizes).id});
}

} // namespace

Snapshot withFixedValuesAsDefaults(const Snapshot& model) {
    std::vector<Declaration> fixed = fedInputs(*model);
    std::erase_if(fixed, [&](const Declaration& input) { return !annotationsOf((*model)[input.tensor]).fixedValue; });
    if (fixed.empty())
        return model;
    const Shapes shapes = inferShapes(*model);
    ModelEdit edit(model);
    edit.changeModel().irVersion = std::max(model->irVersion, kOptionalInputsIr);
    Builder builder(edit, shapes);
    for (const Declaration& input : fixed) {
        const ValueType& type = shapes.type(input.tensor);
        builder.site.stem = (*model)[input.tensor].name;
        const Result<void> done = attempt([&] {
            const Array typed = readArray(*annotationsOf((*model)[input.tensor]).fixedValue, type.element);
            if (const std::optional<Shape> shape = type.dims ? type.shape() : typed.shape())
                edit.setData(input.tensor, store(*fixedValueOf(*model, input.tensor, type.element, *shape)));
            else
                expandToOtherInputs(builder, *model, input.tensor);
            if (type.element == ElementType::Float16)
                dropInput(edit, input.tensor);
        });
        annotate(edit.change(input.tensor), [](TensorAnnotations& notes) {
            notes.fixedValue.reset();
            notes.trainable = false;
        });
        if (!done)
            throw Error(problemAt(*model, input.tensor, done.error().message));
    }
    return builder.finish();
}

} // namespace tensorloom
