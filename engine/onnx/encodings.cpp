#include "engine/onnx/encodings.h"

#include "engine/base/platform.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>
#include <onnx/defs/parser.h>
#include <onnx/defs/printer.h>

#include <sstream>

namespace tensorloom {
namespace {

namespace pb = google::protobuf;

std::optional<std::string_view> otherKindOfFile(std::string_view bytes) {
    static constexpr auto kSignatures = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"version https://git-lfs", "a Git LFS pointer; fetch the real file with `git lfs pull`"},
        {"PK\x03\x04", "a ZIP archive, such as a PyTorch or Keras checkpoint; export the model to ONNX first"},
        {"\x80\x02", "a Python pickle; export the model to ONNX first"},
        {"\x80\x04", "a Python pickle; export the model to ONNX first"},
        {"\x89HDF", "an HDF5 file; export the model to ONNX first"},
        {"GGUF", "a GGUF file"},
        {"\x93NUMPY", "a NumPy array"},
        {"\x89PNG", "a picture"},
        {"\xff\xd8\xff", "a picture"},
        {"\x1f\x8b", "compressed with gzip; unpack it first"},
        {"<!", "a web page, perhaps left by a download that failed"},
        {"<html", "a web page, perhaps left by a download that failed"},
        {"<ir_version", "ONNX text; name the file .onnxtxt"},
        {"<\n", "ONNX text; name the file .onnxtxt"},
        {"ir_version", "protobuf text; name the file .textproto"},
        {"{", "JSON; name the file .json"},
    });
    for (const auto& [signature, kind] : kSignatures)
        if (bytes.starts_with(signature))
            return kind;
    return std::nullopt;
}

// The size that the file's own top-level fields announce, as far as they can be followed.
int64_t announcedSize(std::string_view bytes) {
    constexpr uint32_t kLengthDelimited = 2;
    pb::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
    while (const uint32_t tag = input.ReadTag()) {
        uint64_t value = 0;
        if (!onnx::ModelProto::descriptor()->FindFieldByNumber(static_cast<int>(tag >> 3)))
            break;
        if (!input.ReadVarint64(&value))
            return std::ssize(bytes) + 1;
        if ((tag & 7) != kLengthDelimited)
            continue;
        const int64_t end = input.CurrentPosition() + static_cast<int64_t>(std::min<uint64_t>(value, UINT32_MAX));
        if (end > std::ssize(bytes))
            return end;
        if (!input.Skip(static_cast<int>(value)))
            break;
    }
    return 0;
}

void decodeBinary(std::string_view bytes, onnx::ModelProto& proto) {
    pb::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
    input.SetRecursionLimit(kMessageDepth);
    const bool isProtobuf = proto.ParseFromCodedStream(&input) && input.ConsumedEntireMessage();
    if (isProtobuf && proto.has_graph())
        return;
    if (const auto kind = otherKindOfFile(bytes))
        fail("It is not an ONNX model: it is {}.", *kind);
    // A model starts with its IR version.
    if (isProtobuf || bytes.front() != '\x08')
        fail("It is not an ONNX model{}.", isProtobuf ? ": it holds no graph" : "");
    if (const int64_t announced = announcedSize(bytes))
        fail("The file is cut off: it has {} of at least {}. Download or copy it again.",
             withSeparators(std::ssize(bytes)), counted(announced, "byte"));
    fail("The file starts like an ONNX model, but it is damaged, or its bodies nest more than {} levels deep, which is "
         "the limit.",
         limits::kNesting);
}

class FirstError : public pb::io::ErrorCollector {
public:
    void RecordError(int line, int /*column*/, absl::string_view message) override {
        if (m_text.empty())
            m_text = tensorloom::text("line {}: {}", line + 1, std::string(message));
    }
    const std::string& text() const { return m_text; }

private:
    std::string m_text;
};

void decodeTextProto(std::string_view bytes, onnx::ModelProto& proto) {
    FirstError error;
    pb::TextFormat::Parser parser;
    parser.RecordErrorsTo(&error);
    parser.SetRecursionLimit(kMessageDepth);
    if (!parser.ParseFromString(bytes, &proto))
        fail("It is not an ONNX model in protobuf text; {}", error.text());
}

// ONNX's parser recurses without a limit of its own.
void checkBrackets(std::string_view source) {
    int depth = 0;
    bool isQuoted = false;
    for (size_t at = 0; at < source.size(); ++at) {
        if (source[at] == '\\')
            ++at;
        else if (source[at] == '"')
            isQuoted = !isQuoted;
        else if (!isQuoted && source[at] == '#')
            at = std::min(source.find('\n', at), source.size());
        else if (!isQuoted)
            depth += static_cast<int>(source[at] == '{' || source[at] == '(') -
                     static_cast<int>(source[at] == '}' || source[at] == ')');
        if (depth > kMessageDepth)
            fail("It nests more than {} levels deep, which is the limit.", limits::kNesting);
    }
}

void decodeOnnxText(std::string_view bytes, onnx::ModelProto& proto) {
    checkBrackets(bytes);
    const PlainNumbers numbers;
    std::string problem;
    try {
        const auto status = onnx::OnnxParser::Parse(proto, std::string(bytes).c_str());
        if (status.IsOK())
            return;
        problem = status.ErrorMessage();
    } catch (const std::exception& error) {
        problem = error.what();
    }
    std::ranges::replace(problem, '\n', ' ');
    fail("It is not valid ONNX text: {}", problem);
}

// What a message holds, in a form that does not depend on how tensors store their elements.
struct Contents {
    std::map<std::string, int64_t> fieldCounts;
    std::vector<Stored> tensors;

    void add(const pb::Message& message) {
        if (const auto* tensor = pb::DynamicCastMessage<onnx::TensorProto>(&message)) {
            onnx::TensorProto consumed = *tensor;
            ExternalFiles none;
            tensors.push_back(readTensor(consumed, none));
        }
        const pb::Reflection& reflection = *message.GetReflection();
        fieldCounts["fields that this version of ONNX does not know"] +=
            reflection.GetUnknownFields(message).field_count();
        std::vector<const pb::FieldDescriptor*> fields;
        reflection.ListFields(message, &fields);
        for (const pb::FieldDescriptor* field : fields) {
            const int count = field->is_repeated() ? reflection.FieldSize(message, field) : 1;
            const bool isEmptyText = !field->is_repeated() &&
                                     field->cpp_type() == pb::FieldDescriptor::CPPTYPE_STRING &&
                                     reflection.GetString(message, field).empty();
            if (!isEmptyText && (!field->name().ends_with("_data") || field->name() == "external_data") &&
                field->name() != "data_location")
                fieldCounts[text("{}.{}", std::string(field->containing_type()->name()), std::string(field->name()))] +=
                    count;
            for (int i = 0; field->message_type() && i < count; ++i)
                add(field->is_repeated() ? reflection.GetRepeatedMessage(message, field, i)
                                         : reflection.GetMessage(message, field));
        }
    }
};

} // namespace

Encoding encodingOf(const std::filesystem::path& path) {
    const std::string extension = lowerCase(path.extension().string());
    if (extension == ".textproto" || extension == ".txtpb" || extension == ".prototxt" || extension == ".pbtxt")
        return Encoding::TextProto;
    if (extension == ".json" || extension == ".onnxjson")
        return Encoding::Json;
    return extension == ".onnxtxt" || extension == ".onnxtext" ? Encoding::OnnxText : Encoding::Binary;
}

void decodeProto(std::string_view bytes, Encoding encoding, onnx::ModelProto& proto) {
    if (bytes.empty())
        fail("The file is empty.");
    if (std::ssize(bytes) > limits::kProtobufBytes)
        fail("It takes {}, and the limit is 2 GiB. Larger models keep their weights in external data files.",
             bytesText(std::ssize(bytes)));
    if (encoding != Encoding::Binary)
        bytes = withoutByteOrderMark(bytes);
    if (encoding != Encoding::Binary && (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")))
        fail("It is saved as UTF-16; save it as UTF-8.");
    switch (encoding) {
    case Encoding::Binary: decodeBinary(bytes, proto); break;
    case Encoding::TextProto: decodeTextProto(bytes, proto); break;
    case Encoding::OnnxText: decodeOnnxText(bytes, proto); break;
    case Encoding::Json:
        if (const auto status = pb::util::JsonStringToMessage(bytes, &proto); !status.ok())
            fail("It is not an ONNX model in JSON: {}", std::string(status.message()));
    }
    if (!proto.has_graph())
        fail("It is not an ONNX model: it holds no graph.");
}

std::string encodeProto(const onnx::ModelProto& proto, Encoding encoding) {
    if (proto.ByteSizeLong() > limits::kProtobufBytes)
        fail("The model takes {} without its external weights, and the limit is 2 GiB.",
             bytesText(proto.ByteSizeLong()));
    std::string bytes;
    bool isEncoded = true;
    if (encoding == Encoding::Binary) {
        isEncoded = proto.SerializeToString(&bytes);
    } else if (encoding == Encoding::TextProto) {
        pb::TextFormat::Printer printer;
        printer.SetHideUnknownFields(true);
        isEncoded = printer.PrintToString(proto, &bytes);
    } else if (encoding == Encoding::Json) {
        pb::util::JsonPrintOptions options;
        options.add_whitespace = true;
        options.preserve_proto_field_names = true;
        isEncoded = pb::util::MessageToJsonString(proto, &bytes, options).ok();
    } else {
        std::ostringstream stream;
        stream.precision(std::numeric_limits<float>::max_digits10);
        try {
            onnx::operator<<(stream, proto);
        } catch (const std::exception&) {
            isEncoded = false;
        }
        bytes = std::move(stream).str();
    }
    if (!isEncoded)
        fail("This encoding cannot hold the model; save it as .onnx.");
    return bytes;
}

std::vector<std::string> lossesIn(std::string_view bytes, Encoding encoding, const onnx::ModelProto& proto) {
    if (encoding == Encoding::Binary)
        return {};
    onnx::ModelProto reread;
    if (!attempt([&] { decodeProto(bytes, encoding, reread); }))
        fail("This encoding cannot hold some of the model's names or element types; save it as .onnx or .textproto.");
    Contents before;
    Contents after;
    before.add(proto);
    after.add(reread);

    std::vector<std::string> losses;
    for (const auto& [field, count] : before.fieldCounts)
        if (after.fieldCounts[field] < count)
            losses.push_back(field);
    const auto isSame = [](const Stored& a, const Stored& b) {
        return !a->load() || (b->load() && *a->load() == *b->load());
    };
    if (!std::ranges::equal(before.tensors, after.tensors, isSame))
        losses.emplace_back("the exact values of some tensors");
    return losses;
}

} // namespace tensorloom
