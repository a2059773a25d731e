#include "engine/base/limits.h"
#include "engine/onnx/proto.h"
#include "engine/onnx/weight_files.h"

#include <utility>

namespace tensorloom {
namespace {

Array unpack(ElementType type, const Shape& shape, std::string_view bytes) {
    Array array(type, shape);
    const int bits = bitsOf(type);
    const int spare = 8 - bits;
    const bool extendsSign = isInteger(type) && isSigned(type);
    for (int64_t i = 0; i < array.size(); ++i) {
        const auto atTop = static_cast<uint8_t>(static_cast<uint8_t>(bytes[i * bits / 8]) << (spare - i * bits % 8));
        array.writableBytes()[i] =
            static_cast<std::byte>(extendsSign ? static_cast<int8_t>(atTop) >> spare : atTop >> spare);
    }
    return array;
}

std::string pack(const Array& array) {
    const int bits = bitsOf(array.type());
    if (bits >= 8)
        return {reinterpret_cast<const char*>(array.bytes()), static_cast<size_t>(array.byteSize())};
    std::string bytes(packedBytes(array.type(), array.size()), '\0');
    for (int64_t i = 0; i < array.size(); ++i)
        bytes[i * bits / 8] |= (std::to_integer<int>(array.bytes()[i]) & ((1 << bits) - 1)) << (i * bits % 8);
    return bytes;
}

// Uses the bytes in place wherever their layout allows.
Array fromBytes(ElementType type, const Shape& shape, std::string_view bytes,
                const std::shared_ptr<const void>& owner) {
    if (bitsOf(type) < 8 || bytes.empty())
        return unpack(type, shape, bytes);
    if (type == ElementType::Bool)
        return Array(ElementType::UInt8, shape, owner, bytes.data()).as(type);
    const Array inPlace(type, shape, owner, bytes.data());
    return reinterpret_cast<uintptr_t>(bytes.data()) % bytesOf(type) == 0 ? inPlace : inPlace.copy();
}

Array decodeHeld(ElementType type, const Shape& shape, const HeldBytes& held) {
    if (!held.file)
        return fromBytes(type, shape, held.view, held.memory);
    Array array = fromBytes(type, shape, held.view, held.file);
    if (reinterpret_cast<const char*>(array.bytes()) != held.view.data())
        held.file->release(held.view);
    if (held.file->hasChanged())
        fail("{}", changeOnDisk(*held.file));
    return array;
}

// What raw_data would hold for a tensor that uses the typed lists, where narrow values take a wide slot each.
std::string bytesOfLists(const onnx::TensorProto& proto, ElementType type) {
    std::string bytes;
    const auto append = [&](const auto& list) {
        for (const auto value : list)
            bytes.append(reinterpret_cast<const char*>(&value), std::min<size_t>(sizeof value, bytesOf(type)));
    };
    append(proto.float_data());
    append(proto.double_data());
    append(proto.int32_data());
    append(proto.int64_data());
    append(proto.uint64_data());
    return bytes;
}

std::string sizeProblem(ElementType type, const Shape& shape, int64_t held) {
    const int64_t needed = packedBytes(type, elementCount(shape));
    if (held == needed)
        return {};
    return text("{} {} takes {}, but the file holds {}.", nameOf(type), shapeText(shape), counted(needed, "byte"),
                withSeparators(held));
}

std::string locateExternal(const onnx::TensorProto& proto, int64_t needed, ExternalFiles& files,
                           FileEncoding& encoding) {
    int64_t offset = 0;
    int64_t length = 0; // which stands for as much as is needed
    for (const auto& entry : proto.external_data()) {
        if (entry.key() != "offset" && entry.key() != "length")
            continue;
        const auto number = numberFrom<int64_t>(entry.value());
        if (!number)
            return text("Its {} in '{}' is \"{}\", which is no whole number.", entry.key(), encoding.location,
                        entry.value());
        (entry.key() == "offset" ? offset : length) = *number;
    }
    if (length != 0 && length != needed)
        return text("Its shape takes {}, but its length in '{}' is given as {}.", counted(needed, "byte"),
                    encoding.location, length);
    const auto& file = files.open(encoding.location);
    if (!file)
        return file.error().message;
    const std::string_view bytes = (*file)->bytes();
    if (offset < 0 || offset > std::ssize(bytes) || needed > std::ssize(bytes) - offset)
        return text("The weights file '{}' is cut off: it ends after {}, before all weights do.", encoding.location,
                    counted(std::ssize(bytes), "byte"));
    encoding.bytes = {bytes.substr(offset, needed), *file};
    return {};
}

Result<Shape> readShape(const google::protobuf::RepeatedField<int64_t>& dims) {
    if (dims.size() > limits::kAxes)
        fail("A tensor has {} axes, and the limit is {}.", dims.size(), limits::kAxes);
    return attempt([&] {
        Shape shape(dims.begin(), dims.end());
        elementCount(shape);
        return shape;
    });
}

Array densify(const Shape& shape, const Array& values, const Array& indices) {
    const bool byCoordinates = indices.rank() == 2;
    const Shape sizes = byCoordinates ? shape : Shape{elementCount(shape)};
    if (indices.size() != values.size() * std::ssize(sizes))
        fail("A sparse tensor has {} but indices of shape {}.", counted(values.size(), "value"),
             shapeText(indices.shape()));
    const std::vector<int64_t> coordinates = indices.toVector<int64_t>();
    Array dense = Array::zeros(values.type(), shape);
    for (int64_t i = 0; i < values.size(); ++i) {
        int64_t flat = 0;
        for (size_t axis = 0; axis < sizes.size(); ++axis) {
            const int64_t index = coordinates[i * sizes.size() + axis];
            if (index < 0 || index >= sizes[axis])
                fail("A sparse tensor of shape {} has the index {}, which lies outside it.", shapeText(shape), index);
            flat = flat * sizes[axis] + index;
        }
        dense.copyFrom(flat, values, i, 1);
    }
    return dense;
}

// A sparse tensor is saved whole, so external parts of it move into the model.
Stored readSparsePart(onnx::TensorProto& proto, ExternalFiles& files) {
    onnx::TensorProto consumed = proto;
    Stored part = readTensor(consumed, files);
    if (part->encoding()->bytes.file) {
        proto.clear_external_data();
        proto.clear_data_location();
        proto.set_raw_data(part->encoding()->bytes.view);
    }
    return part;
}

} // namespace

HeldBytes HeldBytes::owning(std::string bytes) {
    const auto memory = std::make_shared<const std::string>(std::move(bytes));
    return {.view = *memory, .memory = memory};
}

void restore(google::protobuf::MessageLite& proto, const Unmodelled& rest) {
    if (!rest.empty() && !proto.MergeFromString(rest))
        fail("A part of the model that was kept as bytes can no longer be decoded.");
}

Stored readTensor(onnx::TensorProto& proto, ExternalFiles& files) {
    const ElementType type = elementTypeFromNumber(proto.data_type());
    const Result<Shape> shapeRead = readShape(proto.dims());
    const Shape shape = shapeRead.value_or(Shape{0});
    const auto encoding = std::make_shared<FileEncoding>();
    const Result<std::optional<HeldBytes>> elsewhere =
        attempt([&] { return files.findElsewhere ? files.findElsewhere(proto) : std::nullopt; });
    const bool liesElsewhere = elsewhere && *elsewhere;
    if (liesElsewhere)
        encoding->bytes = **elsewhere;
    else if (proto.has_raw_data())
        encoding->bytes = HeldBytes::owning(std::exchange(*proto.mutable_raw_data(), {}));
    encoding->rest = proto.SerializeAsString();
    encoding->isExternal = proto.data_location() == onnx::TensorProto::EXTERNAL;
    for (const auto& entry : proto.external_data())
        if (entry.key() == "location")
            encoding->location = entry.value();

    std::string problem;
    std::function<Array()>& decode = encoding->decode;
    if (type == ElementType::String) {
        if (proto.string_data_size() != elementCount(shape))
            problem = text("The shape is {}, but the file holds {}.", shapeText(shape),
                           counted(proto.string_data_size(), "string"));
        decode = [shape, strings = std::vector(proto.string_data().begin(), proto.string_data().end())] {
            return Array::of(shape, strings);
        };
    } else {
        if (encoding->isExternal && !liesElsewhere) {
            encoding->bytes = {};
            problem = locateExternal(proto, packedBytes(type, elementCount(shape)), files, *encoding);
        }
        const HeldBytes held = encoding->isExternal || proto.has_raw_data()
                                   ? encoding->bytes
                                   : HeldBytes::owning(bytesOfLists(proto, type));
        if (problem.empty())
            problem = sizeProblem(type, shape, std::ssize(held.view));
        decode = [=] { return decodeHeld(type, shape, held); };
    }
    if (!elsewhere)
        problem = elsewhere.error().message;
    if (type == ElementType::Undefined)
        problem = text("Its element type is number {}, which ONNX does not define.", proto.data_type());
    if (!shapeRead)
        problem = shapeRead.error().message;
    return std::make_shared<const StoredArray>(
        type, shape, [=] { return encoding->decode(); }, encoding, std::move(problem));
}

Stored readSparseTensor(onnx::SparseTensorProto& proto, ExternalFiles& files) {
    const Result<Shape> shape = readShape(proto.dims());
    const Stored values = readSparsePart(*proto.mutable_values(), files);
    const Stored indices =
        proto.has_indices() ? readSparsePart(*proto.mutable_indices(), files) : store(Array::list<int64_t>({}));
    const auto encoding =
        std::make_shared<const FileEncoding>(FileEncoding{.rest = proto.SerializeAsString(), .isSparse = true});
    return std::make_shared<const StoredArray>(
        values->type(), shape.value_or(Shape{0}),
        [=] { return densify(*shape, orFail(values->load()), orFail(indices->load())); }, encoding,
        !shape                      ? shape.error().message
        : values->problem().empty() ? indices->problem()
                                    : values->problem());
}

void writeArray(const Array& array, onnx::TensorProto& proto) {
    proto.mutable_dims()->Assign(array.shape().begin(), array.shape().end());
    proto.set_data_type(static_cast<int32_t>(array.type()));
    if (array.type() != ElementType::String) {
        proto.set_raw_data(pack(array));
        return;
    }
    for (const std::string& string : array.values<std::string>())
        proto.add_string_data(string);
}

HeldBytes writeTensorHead(const Stored& stored, onnx::TensorProto& proto) {
    if (const FileEncoding* encoding = stored->encoding(); encoding && !encoding->isSparse) {
        restore(proto, encoding->rest);
        return encoding->bytes;
    }
    const Array array = orFail(stored->load());
    if (array.type() == ElementType::String || bitsOf(array.type()) < 8) {
        writeArray(array, proto);
        return proto.has_raw_data() ? HeldBytes::owning(std::exchange(*proto.mutable_raw_data(), {})) : HeldBytes{};
    }
    proto.mutable_dims()->Assign(array.shape().begin(), array.shape().end());
    proto.set_data_type(static_cast<int32_t>(array.type()));
    proto.set_raw_data("");
    return {.view = {reinterpret_cast<const char*>(array.bytes()), static_cast<size_t>(array.byteSize())},
            .memory = stored};
}

} // namespace tensorloom
