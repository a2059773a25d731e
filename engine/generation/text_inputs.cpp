#include "engine/generation/text_inputs.h"

#include "engine/graph/queries.h"
#include "engine/graph/training_setup.h"
#include "engine/runtime/inputs.h"
#include "engine/shapes/inference.h"

namespace tensorloom {
namespace {

bool takesTokens(const Declaration& input) {
    return isInteger(input.type.element) && input.type.dims && input.type.dims->size() == 2;
}

Values tokenValues(const Model& model, const Declaration& ids, std::vector<int64_t> tokens, int64_t length) {
    if (std::ssize(tokens) > length)
        tokens.erase(tokens.begin() + length - 1, tokens.end() - 1);
    const int64_t batch = ids.type.dims->front().number().value_or(1);
    Values values;
    for (const Declaration& input : fedInputs(model)) {
        const std::string name = lowerCase(model[input.tensor].name);
        if (name.starts_with("past") && input.type.dims && input.type.dims->size() == 4) {
            const Dims& dims = *input.type.dims;
            if (dims[1].number() && !dims[2].number() && dims[3].number())
                values[input.tensor] = Array(input.type.element, {batch, *dims[1].number(), 0, *dims[3].number()});
            continue;
        }
        std::vector<int64_t> row;
        if (input.tensor == ids.tensor)
            row = tokens;
        else if (name.contains("mask"))
            row.assign(tokens.size(), 1);
        else if (name.contains("position"))
            row.assign_range(std::views::iota(int64_t{0}, length));
        else if (!name.contains("type") && !name.contains("segment"))
            continue;
        row.resize(length);
        if (input.type.dims && input.type.dims->size() == 2)
            values[input.tensor] =
                Array::of({batch, length}, Shape(std::from_range, std::views::repeat(row, batch) | std::views::join))
                    .as(input.type.element);
    }
    return values;
}

} // namespace

TensorId tokenInputOf(const Model& model) {
    TensorId found;
    for (const Declaration& input : fedInputs(model))
        if (takesTokens(input) && (!found || model[input.tensor].name == "input_ids"))
            found = input.tensor;
    return found;
}

std::vector<std::string> vocabularyIn(const Model& model) {
    if (model.main().outputs.empty() || !tokenInputOf(model) || trainingSetupOf(model).data.name.empty())
        return {};
    const std::vector<std::string>& labels = annotationsOf(model[model.main().outputs.front().tensor]).labels;
    return std::ranges::contains(labels, " ") || std::ranges::contains(labels, "\n") ? labels
                                                                                     : std::vector<std::string>();
}

std::span<const int64_t> withinContext(const Model& model, std::span<const int64_t> tokens) {
    return vocabularyIn(model).empty() ? tokens
                                       : tokens.last(std::min(std::ssize(tokens), trainingSetupOf(model).data.context));
}

Result<Values> inputsForTokens(const Model& model, std::vector<int64_t> tokens) {
    return attempt([&] {
        constexpr int64_t kSurelyShort = 64;
        constexpr int64_t kMostTokens = 4096;
        const auto ids = std::ranges::find(model.main().inputs, tokenInputOf(model), &Declaration::tensor);
        if (ids == model.main().inputs.end())
            fail("A text needs an input of whole numbers by batch and token, and the model has none.");
        if (tokens.empty())
            fail("The text has no tokens.");
        const std::optional<int64_t> fixed = ids->type.dims->back().number();
        for (int64_t length = std::max<int64_t>(1, fixed.value_or(std::min(std::ssize(tokens), kMostTokens)));;
             length = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(length - 1)))) {
            Values values = tokenValues(model, *ids, tokens, length);
            const Bindings sizes = orFail(bindSymbols(model, values));
            if (fixed || length <= kSurelyShort || !inferShapes(model, {.bindings = sizes}).firstError())
                return values;
        }
    });
}

} // namespace tensorloom
