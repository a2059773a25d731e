#include "engine/onnx/proto.h"

#include <array>

namespace tensorloom {
namespace {

using Proto = onnx::AttributeProto;

// Indexed by AttributeKind.
constexpr std::array kTypes{Proto::UNDEFINED, Proto::INT,     Proto::FLOAT,  Proto::STRING, Proto::INTS,
                            Proto::FLOATS,    Proto::STRINGS, Proto::TENSOR, Proto::GRAPH,  Proto::TYPE_PROTO};

// The earliest files do not state an attribute's type.
Proto::AttributeType typeOf(const Proto& proto) {
    const std::array holds{proto.has_type(),
                           proto.has_i(),
                           proto.has_f(),
                           proto.has_s(),
                           proto.ints_size() > 0,
                           proto.floats_size() > 0,
                           proto.strings_size() > 0,
                           proto.has_t()};
    const size_t first = std::ranges::find(holds, true) - holds.begin();
    return first == 0 || first == holds.size() ? proto.type() : kTypes[first];
}

template <class List>
auto takeList(List& list) {
    std::vector values(list.begin(), list.end());
    list.Clear();
    return values;
}

// A zero or an empty text that was read stays among the unmodelled bytes, present or absent as it was.
struct ValueWriter {
    Proto& proto;
    bool isNew;

    void operator()(std::monostate /*value*/) const {}
    void operator()(GraphId /*value*/) const {}
    void operator()(int64_t value) const {
        if (isNew || value != 0)
            proto.set_i(value);
    }
    void operator()(float value) const {
        if (isNew || value != 0)
            proto.set_f(value);
    }
    void operator()(const std::string& value) const {
        if (isNew || !value.empty())
            proto.set_s(value);
    }
    void operator()(const std::vector<int64_t>& values) const {
        proto.mutable_ints()->Assign(values.begin(), values.end());
    }
    void operator()(const std::vector<float>& values) const {
        proto.mutable_floats()->Assign(values.begin(), values.end());
    }
    void operator()(const std::vector<std::string>& values) const {
        proto.mutable_strings()->Assign(values.begin(), values.end());
    }
    void operator()(const ValueType& value) const {
        if (isNew)
            writeType(value, *proto.mutable_tp());
    }
    void operator()(const Stored& value) const {
        if (value->encoding() && value->encoding()->isSparse && proto.name() == "sparse_value")
            proto.set_type(Proto::SPARSE_TENSOR);
        if (proto.type() == Proto::SPARSE_TENSOR)
            restore(*proto.mutable_sparse_tensor(), value->encoding()->rest);
    }
};

} // namespace

AttributeKind readAttributeKind(Proto::AttributeType type) {
    const size_t index =
        std::ranges::find(kTypes, type == Proto::SPARSE_TENSOR ? Proto::TENSOR : type) - kTypes.begin();
    return index == kTypes.size() ? AttributeKind::Other : static_cast<AttributeKind>(index);
}

AttributeValue takeAttributeValue(Proto& proto, ExternalFiles& files) {
    AttributeValue value;
    switch (typeOf(proto)) {
    case Proto::INT:
        value = proto.i();
        if (proto.i() != 0)
            proto.clear_i();
        return value;
    case Proto::FLOAT:
        value = proto.f();
        if (proto.f() != 0)
            proto.clear_f();
        return value;
    case Proto::STRING:
        value = std::string(proto.s());
        if (!proto.s().empty())
            proto.clear_s();
        return value;
    case Proto::INTS: return takeList(*proto.mutable_ints());
    case Proto::FLOATS: return takeList(*proto.mutable_floats());
    case Proto::STRINGS: return takeList(*proto.mutable_strings());
    case Proto::TYPE_PROTO: return readType(proto.tp());
    case Proto::TENSOR:
        if (proto.has_t())
            value = readTensor(*proto.mutable_t(), files);
        proto.clear_t();
        return value;
    case Proto::SPARSE_TENSOR:
        if (proto.has_sparse_tensor())
            value = readSparseTensor(*proto.mutable_sparse_tensor(), files);
        proto.clear_sparse_tensor();
        return value;
    default: return value;
    }
}

void writeAttributeHead(const Attribute& attribute, Proto& proto) {
    const bool isNew = attribute.unmodelled.empty();
    restore(proto, attribute.unmodelled);
    if (!attribute.name.empty())
        proto.set_name(attribute.name);
    if (isNew && kindOf(attribute.value) != AttributeKind::Other)
        proto.set_type(kTypes[attribute.value.index()]);
    if (!attribute.reference.empty())
        proto.set_ref_attr_name(attribute.reference);
    std::visit(ValueWriter{proto, isNew && attribute.reference.empty()}, attribute.value);
}

} // namespace tensorloom
