#pragma once

// Between protobuf messages and our own structs. Only files in this folder include this header.
//
// Nothing is lost on the way: a reader takes out the fields that we model, and keeps the rest of the message as
// bytes; a writer starts from those bytes. A field that is present but empty is left among them.

#include "engine/base/platform.h"
#include "engine/graph/model.h"

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <functional>
#include <map>

namespace tensorloom {

template <class T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

// Bytes, with what keeps them readable.
struct HeldBytes {
    std::string_view view;
    std::shared_ptr<const MappedFile> file; // where they lie in one
    std::shared_ptr<const void> memory;     // otherwise

    static HeldBytes owning(std::string bytes);
};

struct FileEncoding {
    Unmodelled rest; // a TensorProto with its raw_data emptied, or a whole SparseTensorProto
    bool isSparse = false;
    bool isExternal = false;
    std::string location; // of external data
    HeldBytes bytes;      // raw_data or external data; empty for the typed lists, or where the file is missing
    std::function<Array()> decode;
};

// Opens a model's external data files, each once, and only in or below its folder.
class ExternalFiles {
public:
    ExternalFiles() = default;
    explicit ExternalFiles(const std::filesystem::path& model);

    const Result<std::shared_ptr<const MappedFile>>& open(const std::string& location);

    // Asked first about every tensor: where its bytes lie, if not where the message says. Throws Error if they are
    // gone.
    std::function<std::optional<HeldBytes>(onnx::TensorProto&)> findElsewhere;

private:
    Result<std::shared_ptr<const MappedFile>> openChecked(const std::string& location) const;

    std::vector<std::filesystem::path> m_folders; // locations are relative to the first
    std::map<std::string, Result<std::shared_ptr<const MappedFile>>> m_files;
};

// The readers consume their message.
Stored readTensor(onnx::TensorProto& proto, ExternalFiles& files);
Stored readSparseTensor(onnx::SparseTensorProto& proto, ExternalFiles& files);
void writeArray(const Array& array, onnx::TensorProto& proto);
// Leaves raw_data empty, and returns what belongs there. External data keeps the location that it was read with.
HeldBytes writeTensorHead(const Stored& stored, onnx::TensorProto& proto);

ValueType readType(const onnx::TypeProto& proto);
void writeType(const ValueType& type, onnx::TypeProto& proto);

AttributeKind readAttributeKind(onnx::AttributeProto::AttributeType type);
// Of any kind but a graph.
AttributeValue takeAttributeValue(onnx::AttributeProto& proto, ExternalFiles& files);
// Leaves a graph's or a dense tensor's contents to the caller.
void writeAttributeHead(const Attribute& attribute, onnx::AttributeProto& proto);

// Throws Error where the model is past a limit.
Model readModelProto(onnx::ModelProto& proto, ExternalFiles& files);

// A tensor of a written model whose bytes the caller has yet to place.
struct WrittenTensor {
    onnx::TensorProto* proto;
    Stored data;
    HeldBytes bytes;

    bool isExternal() const { return proto->data_location() == onnx::TensorProto::EXTERNAL; }
};
// Tensors under a kibibyte are written whole, and are not listed unless they are external.
std::vector<WrittenTensor> writeModelProto(const Model& model, onnx::ModelProto& proto);

// All of the model's message that is not modelled. A new model names us as its producer.
onnx::ModelProto headerOf(const Model& model);

// Gives `proto` what is left of it after reading.
void restore(google::protobuf::MessageLite& proto, const Unmodelled& rest);

} // namespace tensorloom
