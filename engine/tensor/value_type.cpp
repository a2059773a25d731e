#include "engine/tensor/value_type.h"

#include "engine/base/text.h"

namespace tensorloom {

Dims toDims(std::span<const int64_t> shape) {
    return {shape.begin(), shape.end()};
}

std::optional<Shape> toShape(std::span<const Dim> dims) {
    Shape shape;
    shape.reserve(dims.size());
    for (const Dim& dim : dims) {
        if (!dim.number())
            return std::nullopt;
        shape.push_back(*dim.number());
    }
    return shape;
}

Dim product(std::span<const Dim> dims) {
    Dim result = 1;
    for (const Dim& dim : dims)
        result = result * dim;
    return result;
}

std::string dimsText(std::span<const Dim> dims) {
    std::vector<std::string> parts;
    for (const Dim& dim : dims) {
        const std::string part = dim.text();
        parts.push_back(dims.size() > 1 && part.contains(' ') ? "(" + part + ")" : part);
    }
    return dims.empty() ? "scalar" : joined(parts, "×");
}

ValueType ValueType::of(const Value& value) {
    switch (value.kind()) {
    case Value::Kind::None: return {.isOptional = true};
    case Value::Kind::Tensor: return {value.element(), toDims(value.array().shape())};
    case Value::Kind::Map: return {.element = value.element(), .kind = Kind::Map, .key = value.items()[0].element()};
    case Value::Kind::Sequence: break;
    }
    ValueType type = value.items().empty() ? ValueType{value.element()} : of(value.items().front());
    for (const Value& item : value.items())
        type = either(type, of(item));
    type.kind = type.kind == Kind::Map ? Kind::SequenceOfMaps : Kind::Sequence;
    return type;
}

Dim ValueType::bytes() const {
    if (!isTensor() || !dims || !isKnown() || element == ElementType::String)
        return {};
    return product(*dims) * bytesOf(element);
}

std::string ValueType::text() const {
    std::string result(shortNameOf(element));
    if (kind == Kind::Map || kind == Kind::SequenceOfMaps)
        result = tensorloom::text("{} from {} to {}", kind == Kind::Map ? "map" : "maps", shortNameOf(key), result);
    else if (dims)
        result += " " + dimsText(*dims);
    if (kind == Kind::Sequence || kind == Kind::SequenceOfMaps)
        result = "sequence of " + result;
    return isOptional ? "optional " + result : result;
}

ValueType either(const ValueType& a, const ValueType& b) {
    ValueType result = a.isKnown() ? a : b;
    result.isOptional = a.isOptional || b.isOptional;
    if (!a.dims || !b.dims || a.dims->size() != b.dims->size()) {
        result.dims.reset();
        return result;
    }
    for (size_t axis = 0; axis < a.dims->size(); ++axis)
        if ((*a.dims)[axis] != (*b.dims)[axis])
            (*result.dims)[axis] = {};
    return result;
}

} // namespace tensorloom
