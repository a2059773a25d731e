#include "engine/runtime/inputs.h"

#include "engine/graph/fixed_value.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_view.h"
#include "engine/shapes/input_types.h"
#include "engine/shapes/symbols.h"

#include <random>
#include <unordered_set>

namespace tensorloom {
namespace {

[[noreturn]] void refuse(const Model& model, TensorId input, const ValueType& declared, const Value& value,
                         const std::string& reason = {}) {
    throw Error(problemAt(
        model, input,
        text("The model takes {} here, but was given {}.{}", declared.text(), ValueType::of(value).text(), reason)));
}

bool fitsApartFromSymbols(const ValueType& declared, const ValueType& given) {
    if (given.isOptional)
        return declared.isOptional;
    if (declared.kind != given.kind || (declared.isKnown() && given.isKnown() && declared.element != given.element))
        return declared.kind == ValueType::Kind::Other;
    return !declared.isTensor() || !declared.dims ||
           std::ranges::equal(*declared.dims, *given.dims,
                              [](const Dim& a, const Dim& b) { return !a.number() || a == b; });
}

// The size of the axis that `reader` indexes with its operand, where it does.
std::optional<int64_t> indexedSize(const Model& model, const Shapes& shapes, Port reader) {
    const Op& op = model[reader.op];
    const auto& dims = shapes.type(op.operand(0)).dims;
    if (!op.reads(OperandRole::Indices, reader.index) || !dims || dims->empty())
        return std::nullopt;
    if (op.is(Trait::IndexesAllAxes))
        return std::ranges::min(*dims, {}, [](const Dim& dim) { return dim.number().value_or(1); }).number();
    const int64_t given = op.is(Trait::Loss) ? 1 : op.integer("axis", op.integer("gather_axis"));
    const int64_t axis = given < 0 ? given + std::ssize(*dims) : given;
    return axis >= 0 && axis < std::ssize(*dims) ? (*dims)[axis].number() : std::nullopt;
}

// The smallest axis that the input's elements index, directly, after being rearranged, or inside a call.
std::optional<int64_t> indexLimit(const Model& model, const Shapes& shapes, TensorId input) {
    std::optional<int64_t> limit;
    std::unordered_set<TensorId> seen{input};
    for (std::vector<TensorId> pending{input}; !pending.empty();) {
        const TensorId tensor = pending.back();
        pending.pop_back();
        for (const Port reader : model[tensor].readers) {
            const Op& op = model[reader.op];
            const Function* function = calledFunction(model, op);
            const OpFamily family = familyOf(op);
            const bool handsOn = reader.index == 0 && !op.reads(OperandRole::Measured, 0) &&
                                 (family == OpFamily::Shape || family == OpFamily::Indexing || op.is(Trait::Converts));
            TensorId next = handsOn ? op.result(0) : TensorId{};
            if (function && reader.index < std::ssize(model[function->graph].inputs))
                next = model[function->graph].inputs[reader.index].tensor;
            if (const auto size = indexedSize(model, shapes, reader))
                limit = std::min(limit.value_or(*size), *size);
            if (next && seen.insert(next).second)
                pending.push_back(next);
        }
    }
    return limit;
}

template <class T, class Draw>
Array drawn(ElementType type, const Shape& shape, Draw draw) {
    Array array(elementTypeOf<T>(), shape);
    std::ranges::generate(array.writable<T>(), draw);
    return array.as(type);
}

Value randomValue(const Model& model, const Shapes& shapes, TensorId input, std::mt19937_64& generator) {
    const ValueType& type = shapes.type(input);
    const bool isSequence = type.kind == ValueType::Kind::Sequence;
    if (!type.isKnown() || !type.dims || (type.kind != ValueType::Kind::Tensor && !isSequence))
        fail("A random value needs an element type and a shape, and this input is {}.", type.text());
    Shape shape;
    for (const Dim& dim : *type.dims)
        shape.push_back(dim.number().value_or(1));
    if (std::optional<Array> fixed = fixedValueOf(model, input, type.element, shape))
        return *fixed;

    const auto below = [&](int64_t limit) {
        std::uniform_int_distribution<int64_t> numbers(0, std::max<int64_t>(limit, 1) - 1);
        return drawn<int64_t>(type.element, shape, [&] { return numbers(generator); });
    };
    const bool isMask = lowerCase(model[input].name).contains("mask");
    const auto limit = isMask || !isInteger(type.element) ? std::nullopt : indexLimit(model, shapes, input);
    std::normal_distribution<float> normal;
    Array array;
    if (limit)
        array = below(std::min(*limit - 1, rangeOf(type.element).highest - 1) + 1);
    else if (!isMask && isFloat(type.element))
        array = drawn<float>(type.element, shape, [&] { return normal(generator); });
    else if (!isMask && bitsOf(type.element) <= 8 && isInteger(type.element))
        array = below(rangeOf(type.element).highest + 1);
    else // One is also the safest count, size, divisor or condition.
        array = drawn<int64_t>(type.element, shape, [] { return 1; });
    return isSequence ? Value::sequence(type.element, {array}) : array;
}

} // namespace

Result<Bindings> bindSymbols(const Model& model, const Values& given) {
    return attempt([&] {
        const InputTypes declared = readInputTypes(model);
        Bindings bindings;
        std::map<std::string, TensorId> boundBy;
        // Formulas can be checked only once all symbols are bound.
        for (const bool checksFormulas : {false, true}) {
            for (size_t index = 0; index < declared.types.size(); ++index) {
                const TensorId input = model.main().inputs[index].tensor;
                const ValueType& type = declared.types[index];
                const auto found = given.find(input);
                if (found == given.end())
                    continue;
                const Value& value = found->second;
                if (!fitsApartFromSymbols(type, ValueType::of(value)))
                    refuse(model, input, type, value);
                for (size_t axis = 0; type.isTensor() && type.dims && axis < type.dims->size(); ++axis) {
                    const Dim& dim = (*type.dims)[axis];
                    const int64_t size = value.array().shape()[axis];
                    const auto name = dim.symbolName();
                    if (name && dim.range() != kDefaultSymbolRange && !dim.range().contains(size))
                        refuse(model, input, type, value, text(" {} must be {}.", *name, dim.range().text()));
                    if (name && bindings.emplace(*name, size).second)
                        boundBy[*name] = input;
                    if (const auto bound = dim.evaluate(bindings); checksFormulas && bound && *bound != size)
                        refuse(model, input, type, value,
                               text(" {} is {}, by the input '{}'.", dim.text(), *bound,
                                    model[boundBy[*dim.symbols().begin()]].name));
                }
            }
        }
        return bindings;
    });
}

Result<Values> withRandomInputs(const Model& model, Values given, const Bindings& sizes, uint64_t seed) {
    return attempt([&] {
        std::vector<Declaration> missing = fedInputs(model);
        std::erase_if(missing, [&](const Declaration& input) { return given.contains(input.tensor); });
        if (missing.empty())
            return std::move(given);
        Bindings chosen = orFail(bindSymbols(model, given));
        chosen.insert(sizes.begin(), sizes.end());
        const Shapes shapes = inferShapes(model, {.bindings = previewSizes(model, inferShapes(model), chosen).values});
        std::mt19937_64 generator(seed);
        for (const Declaration& input : missing) {
            Result<Value> value = attempt([&] { return randomValue(model, shapes, input.tensor, generator); });
            if (!value)
                throw Error(problemAt(model, input.tensor, value.error().message));
            given[input.tensor] = std::move(*value);
        }
        return std::move(given);
    });
}

} // namespace tensorloom
