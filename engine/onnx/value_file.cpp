#include "engine/onnx/value_file.h"

#include "engine/base/limits.h"
#include "engine/onnx/proto.h"
#include "engine/tensor/npy.h"

#include <onnx/onnx-data.pb.h>

namespace tensorloom {
namespace {

template <class Proto>
Proto decode(std::string_view bytes, std::string_view kind) {
    Proto proto;
    if (std::ssize(bytes) > limits::kProtobufBytes || !proto.ParseFromString(bytes))
        fail("It is neither a .npy file nor an ONNX {} (.pb).", kind);
    return proto;
}

Value read(onnx::TensorProto& proto, ExternalFiles& files) {
    if (proto.data_type() == onnx::TensorProto::UNDEFINED)
        fail("It is neither a .npy file nor an ONNX tensor (.pb).");
    return orFail(readTensor(proto, files)->load());
}

Value read(onnx::SequenceProto& proto, ElementType element, ExternalFiles& files) {
    std::vector<Value> items;
    for (auto& tensor : *proto.mutable_tensor_values()) {
        items.push_back(read(tensor, files));
        if (items.back().element() != items.front().element())
            fail("The sequence mixes {} and {}.", nameOf(items.front().element()), nameOf(items.back().element()));
    }
    if (!items.empty())
        element = items.front().element();
    return Value::sequence(element, std::move(items));
}

void write(const Value& map, onnx::MapProto& proto) {
    const Array& keys = map.items()[0].array();
    const Array& values = map.items()[1].array();
    proto.set_key_type(static_cast<int32_t>(keys.type()));
    proto.mutable_values()->set_elem_type(onnx::SequenceProto::TENSOR);
    for (int64_t i = 0; i < keys.size(); ++i) {
        if (keys.type() == ElementType::String)
            proto.add_string_keys(keys.values<std::string>()[i]);
        else
            proto.add_keys(keys.values<int64_t>()[i]);
        writeArray(values.part(i, {}), *proto.mutable_values()->add_tensor_values());
    }
}

void write(const Value& sequence, onnx::SequenceProto& proto) {
    for (const Value& item : sequence.items()) {
        if (item.kind() == Value::Kind::Map)
            write(item, *proto.add_map_values());
        else
            writeArray(item.array(), *proto.add_tensor_values());
    }
    proto.set_elem_type(proto.map_values().empty() ? onnx::SequenceProto::TENSOR : onnx::SequenceProto::MAP);
}

std::string encode(const Value& value, const std::string& name, bool asOptional) {
    onnx::OptionalProto optional;
    optional.set_name(name);
    const google::protobuf::MessageLite* bare = &optional;
    const auto hold = [&](auto* held, onnx::OptionalProto::DataType type) -> auto& {
        optional.set_elem_type(type);
        held->set_name(name);
        bare = held;
        return *held;
    };
    switch (value.kind()) {
    case Value::Kind::None: optional.set_elem_type(onnx::OptionalProto::UNDEFINED); break;
    case Value::Kind::Tensor:
        writeArray(value.array(), hold(optional.mutable_tensor_value(), onnx::OptionalProto::TENSOR));
        break;
    case Value::Kind::Sequence:
        write(value, hold(optional.mutable_sequence_value(), onnx::OptionalProto::SEQUENCE));
        break;
    case Value::Kind::Map: write(value, hold(optional.mutable_map_value(), onnx::OptionalProto::MAP)); break;
    }
    if (optional.ByteSizeLong() > limits::kProtobufBytes)
        fail("A .pb file holds at most 2 GiB; use .npy.");
    return asOptional ? optional.SerializeAsString() : bare->SerializeAsString();
}

Value decodeValue(std::string_view bytes, const ValueType& type, ExternalFiles files) {
    if (isNpy(bytes))
        return orFail(decodeNpy(bytes));
    if (type.isOptional) {
        auto optional = decode<onnx::OptionalProto>(bytes, "optional");
        if (optional.has_sequence_value())
            return read(*optional.mutable_sequence_value(), type.element, files);
        return optional.has_tensor_value() ? read(*optional.mutable_tensor_value(), files) : Value{};
    }
    if (type.kind == ValueType::Kind::Sequence) {
        auto sequence = decode<onnx::SequenceProto>(bytes, "sequence");
        return read(sequence, type.element, files);
    }
    auto tensor = decode<onnx::TensorProto>(bytes, "tensor");
    return read(tensor, files);
}

} // namespace

Result<Value> readValue(const std::filesystem::path& path, const ValueType& type) {
    return attemptOnFile(
        path, [&] { return decodeValue(orFail(MappedFile::open(path))->bytes(), type, ExternalFiles(path)); });
}

Result<void> writeValue(const std::filesystem::path& path, const Value& value, const std::string& name,
                        bool asOptional) {
    return attempt([&] {
               const bool asNpy = lowerCase(path.extension().string()) == ".npy";
               if (asNpy && value.kind() != Value::Kind::Tensor)
                   fail("Only a tensor can be saved as .npy; use .pb.");
               orFail(writeFile(path, asNpy ? orFail(encodeNpy(value.array())) : encode(value, name, asOptional)));
           })
        .transform_error([&](Diagnostic problem) {
            problem.subject = path.string();
            return problem;
        });
}

} // namespace tensorloom
