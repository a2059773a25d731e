#include "engine/ops/facts.h"

namespace tensorloom {

Facts Facts::of(const Stored& constant) {
    return {.type = {constant->type(), toDims(constant->shape())},
            .constant = constant->problem().empty() ? constant : nullptr};
}

Facts Facts::of(const Value& value) {
    if (value.kind() == Value::Kind::Tensor)
        return of(store(value.array()));
    return {.type = ValueType::of(value)};
}

bool Facts::operator==(const Facts& other) const {
    const auto isSame = [](const auto& a, const auto& b) { return a == b || (a && b && *a == *b); };
    // Equal formulas may differ in what is known of their symbols' ranges.
    return type == other.type && constant == other.constant && isSame(elements, other.elements) &&
           isSame(items, other.items) &&
           (!type.dims || std::ranges::equal(*type.dims, *other.type.dims, {}, &Dim::range, &Dim::range));
}

Facts either(const Facts& a, const Facts& b) {
    Facts result{.type = either(a.type, b.type)};
    if (a.constant == b.constant)
        result.constant = a.constant;
    if (a.elements && b.elements && a.elements->numerators == b.elements->numerators &&
        a.elements->denominator == b.elements->denominator)
        result.elements = a.elements;
    if (a.items && b.items && *a.items == *b.items)
        result.items = a.items;
    return result;
}

} // namespace tensorloom
