#pragma once

#include "engine/tensor/array.h"

#include <vector>

namespace tensorloom {

// What flows along a wire in a run. An optional is either None or the value that it holds.
class Value {
public:
    enum class Kind { None, Tensor, Sequence, Map };

    Value() = default;
    Value(Array array) : m_kind(Kind::Tensor), m_array(std::move(array)) {}

    // `element` keeps the type of an empty sequence.
    static Value sequence(ElementType element, std::vector<Value> items) {
        return {Kind::Sequence, element, std::move(items)};
    }
    // Its two items are the list of keys and the list of values.
    static Value map(const Array& keys, const Array& values) { return {Kind::Map, values.type(), {keys, values}}; }

    Kind kind() const { return m_kind; }
    ElementType element() const { return m_kind == Kind::Tensor ? m_array.type() : m_element; }
    const Array& array() const { return m_array; }
    const std::vector<Value>& items() const { return m_items; }

    bool operator==(const Value&) const = default;

private:
    Value(Kind kind, ElementType element, std::vector<Value> items)
        : m_kind(kind), m_element(element), m_items(std::move(items)) {}

    Kind m_kind = Kind::None;
    ElementType m_element = ElementType::Undefined;
    Array m_array;
    std::vector<Value> m_items;
};

} // namespace tensorloom
