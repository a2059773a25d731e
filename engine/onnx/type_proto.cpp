#include "engine/base/limits.h"
#include "engine/onnx/proto.h"

namespace tensorloom {
namespace {

using Kind = ValueType::Kind;

// Some exporters write -1 for a size that they do not know.
Dim readDim(const onnx::TensorShapeProto::Dimension& dim) {
    if (dim.has_dim_value())
        return dim.dim_value() >= 0 ? Dim(dim.dim_value()) : Dim{};
    return dim.dim_param().empty() ? Dim{} : Dim::symbol(dim.dim_param());
}

template <class TensorType>
ValueType readTensorType(const TensorType& proto) {
    ValueType type{elementTypeFromNumber(proto.elem_type())};
    if (proto.shape().dim_size() > limits::kAxes)
        fail("A tensor has {} axes, and the limit is {}.", proto.shape().dim_size(), limits::kAxes);
    if (proto.has_shape()) {
        type.dims.emplace();
        for (const auto& dim : proto.shape().dim())
            type.dims->push_back(readDim(dim));
    }
    return type;
}

void writeTensorType(const ValueType& type, onnx::TypeProto::Tensor& proto) {
    proto.set_elem_type(static_cast<int32_t>(type.element));
    if (!type.dims) {
        proto.clear_shape();
        return;
    }
    // Axes that remain keep their denotations.
    auto& dims = *proto.mutable_shape()->mutable_dim();
    if (dims.size() != std::ssize(*type.dims))
        dims.Clear();
    for (int axis = 0; axis < std::ssize(*type.dims); ++axis) {
        const Dim& dim = (*type.dims)[axis];
        auto& written = axis < dims.size() ? dims[axis] : *dims.Add();
        written.clear_value();
        if (dim.number())
            written.set_dim_value(*dim.number());
        else if (dim.isKnown())
            written.set_dim_param(dim.text());
    }
}

} // namespace

ValueType readType(const onnx::TypeProto& proto) {
    ValueType type;
    switch (proto.value_case()) {
    case onnx::TypeProto::VALUE_NOT_SET: return type;
    case onnx::TypeProto::kTensorType: return readTensorType(proto.tensor_type());
    case onnx::TypeProto::kSparseTensorType: return readTensorType(proto.sparse_tensor_type());
    case onnx::TypeProto::kOptionalType:
        type = readType(proto.optional_type().elem_type());
        type.isOptional = true;
        return type;
    case onnx::TypeProto::kSequenceType:
        type = readType(proto.sequence_type().elem_type());
        type.kind = type.isTensor() ? Kind::Sequence : type.kind == Kind::Map ? Kind::SequenceOfMaps : Kind::Other;
        return type;
    case onnx::TypeProto::kMapType:
        return {.element = readType(proto.map_type().value_type()).element,
                .kind = Kind::Map,
                .key = elementTypeFromNumber(proto.map_type().key_type())};
    default: return {.kind = Kind::Other};
    }
}

void writeType(const ValueType& type, onnx::TypeProto& proto) {
    if (type.kind == Kind::Other)
        return;
    onnx::TypeProto* inner = type.isOptional ? proto.mutable_optional_type()->mutable_elem_type() : &proto;
    if (type.kind == Kind::Sequence || type.kind == Kind::SequenceOfMaps)
        inner = inner->mutable_sequence_type()->mutable_elem_type();
    if (type.kind == Kind::Map || type.kind == Kind::SequenceOfMaps) {
        inner->mutable_map_type()->set_key_type(static_cast<int32_t>(type.key));
        inner = inner->mutable_map_type()->mutable_value_type();
    }
    writeTensorType(type, *inner->mutable_tensor_type());
}

} // namespace tensorloom
