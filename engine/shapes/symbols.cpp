#include "engine/shapes/symbols.h"

#include "engine/graph/queries.h"

namespace tensorloom {
namespace {

std::string originOf(const Model& model, const SymbolInfo& symbol) {
    if (!symbol.op)
        return text("{} is axis {} of the input '{}', and is {}.", symbol.name, symbol.axis, model[symbol.tensor].name,
                    symbol.range.text());
    return text("{} depends on the data that {} sees{}.", symbol.name, describe(model, symbol.op),
                symbol.bound.isKnown() ? ", and is at most " + symbol.bound.text() : "");
}

// Follows a size upstream for as long as some operand has it too. The same place from the right is preferred,
// as broadcasting would have it.
std::pair<TensorId, int> firstAppearance(const Model& model, const Shapes& shapes, TensorId tensor, int axis) {
    const Dim size = (*shapes.type(tensor).dims)[axis];
    for (uint32_t steps = 0; model[tensor].producer.op && steps < model.ops.capacity(); ++steps) {
        const int fromRight = static_cast<int>(shapes.type(tensor).dims->size()) - axis;
        std::optional<std::pair<TensorId, int>> source;
        for (const TensorId operand : model[model[tensor].producer.op].operands) {
            const Dims dims = shapes.type(operand).dims.value_or(Dims{});
            int found = static_cast<int>(std::ranges::find(dims, size) - dims.begin());
            if (fromRight <= std::ssize(dims) && dims[dims.size() - fromRight] == size)
                found = static_cast<int>(dims.size()) - fromRight;
            if (!source && found < std::ssize(dims))
                source = {operand, found};
        }
        if (!source)
            break;
        std::tie(tensor, axis) = *source;
    }
    return {tensor, axis};
}

} // namespace

Result<void> checkBindings(const Shapes& symbolic, const Bindings& bindings) {
    std::vector<std::string> names;
    for (const SymbolInfo& symbol : symbolic.symbols)
        if (!symbol.op)
            names.push_back(symbol.name);
    for (const auto& [name, value] : bindings) {
        const auto symbol = std::ranges::find(symbolic.symbols, name, &SymbolInfo::name);
        if (symbol == symbolic.symbols.end() || symbol->op)
            return failure("The inputs have no symbol '{}'; they have {}.", name,
                           names.empty() ? "none" : listed(names));
        // Formulas take sizes to be positive unless told otherwise, but an empty input is allowed.
        if (!symbol->range.contains(value) && (value != 0 || symbol->range != kDefaultSymbolRange))
            return failure("{} must be {}, and is {}.", name, symbol->range.text(), value);
    }
    return {};
}

std::string explainDimension(const Model& model, const Shapes& shapes, TensorId tensor, int axis) {
    const auto& dims = shapes.type(tensor).dims;
    if (!model.tensors.find(tensor) || !dims || axis < 0 || axis >= std::ssize(*dims))
        return {};
    const Dim& size = (*dims)[axis];
    if (!size.isKnown())
        return text("The size of axis {} is not known before the model runs.", axis);

    std::vector<std::string> sentences{text("Axis {} is {}.", axis, size.text())};
    const auto [source, sourceAxis] = firstAppearance(model, shapes, tensor, axis);
    if (const OpId maker = model[source].producer.op; maker && !size.symbolName())
        sentences.push_back(text("{} gives it this size.", describe(model, maker)));
    else if (!size.symbolName())
        sentences.push_back(text("It comes from axis {} of the {} '{}'.", sourceAxis,
                                 model[source].data ? "weights" : "input", model[source].name));
    const std::set<std::string> names = size.symbols();
    for (const SymbolInfo& symbol : shapes.symbols)
        if (names.contains(symbol.name))
            sentences.push_back(originOf(model, symbol));
    for (const Equality& equality : shapes.equalities)
        if (equality.left == size || (equality.right == size && !size.number()))
            sentences.push_back(text("{} needs {} to equal {}{}.", describe(model, equality.op), equality.left.text(),
                                     equality.right.text(), equality.unlessOne ? ", unless one of them is 1" : ""));
    return joined(sentences, " ");
}

} // namespace tensorloom
