#include "bindings/python/values.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace tensorloom::python {

nb::str lenientText(std::string_view utf8) {
    return nb::steal<nb::str>(PyUnicode_DecodeUTF8(utf8.data(), static_cast<Py_ssize_t>(utf8.size()), "replace"));
}

Value valueFrom(nb::handle object, ElementType ofEmptySequence) {
    using Bytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
    if (object.is_none())
        return {};
    if (nb::isinstance<nb::list>(object)) {
        std::vector<Value> items;
        for (const nb::handle item : object)
            items.push_back(valueFrom(item));
        return Value::sequence(items.empty() ? ofEmptySequence : items.front().element(), items);
    }
    if (nb::isinstance<nb::dict>(object))
        return Value::map(valueFrom(object["keys"]).array(), valueFrom(object["values"]).array());
    const auto name = nb::cast<std::string>(object[0]);
    const auto shape = nb::cast<Shape>(object[1]);
    const std::optional<ElementType> type = elementTypeNamed(name);
    if (!type)
        fail("ONNX has no element type {}.", name);
    if (type == ElementType::String)
        return Array::of(shape, nb::cast<std::vector<std::string>>(object[2]));
    const auto bytes = std::make_shared<const Bytes>(nb::cast<Bytes>(object[2], false));
    if (std::cmp_not_equal(bytes->size(), elementCount(shape) * bytesOf(*type)))
        fail("{} do not make {} {}.", counted(static_cast<int64_t>(bytes->size()), "byte"), name, shapeText(shape));
    return Array(*type, shape, bytes, bytes->data());
}

nb::object objectFrom(const Value& value) {
    nb::list items;
    for (const Value& item : value.items())
        items.append(objectFrom(item));
    if (value.kind() == Value::Kind::Map) {
        nb::dict both;
        both["keys"] = items[0];
        both["values"] = items[1];
        return both;
    }
    if (value.kind() != Value::Kind::Tensor)
        return value.kind() == Value::Kind::None ? nb::none() : nb::object(items);
    const Array& array = value.array();
    if (array.type() == ElementType::String) {
        for (const std::string& element : array.values<std::string>())
            items.append(lenientText(element));
        return nb::make_tuple("string", array.shape(), items);
    }
    const nb::capsule owner(new Array(array), [](void* held) noexcept { delete static_cast<Array*>(held); });
    return nb::make_tuple(
        std::string(nameOf(array.type())), array.shape(),
        nb::ndarray<nb::numpy, const uint8_t>(array.bytes(), {static_cast<size_t>(array.byteSize())}, owner));
}

} // namespace tensorloom::python
