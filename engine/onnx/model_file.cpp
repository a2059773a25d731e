#include "engine/onnx/model_file.h"

#include "engine/base/limits.h"
#include "engine/onnx/editor_state.h"
#include "engine/onnx/encodings.h"
#include "engine/onnx/external_weights.h"

#include <onnx/checker.h>

namespace tensorloom {
namespace {

template <class T>
Result<T> aboutFile(Result<T> result, const std::filesystem::path& path) {
    if (!result && result.error().subject.empty())
        result.error().subject = path.string();
    return result;
}

auto findEditorState(onnx::ModelProto& proto) {
    return std::ranges::find_if(*proto.mutable_metadata_props(),
                                [](const auto& entry) { return entry.key() == kEditorStateKey; });
}

OpenedModel decodeModel(std::string_view bytes, Encoding encoding, ExternalFiles files) {
    google::protobuf::Arena arena;
    auto& proto = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
    decodeProto(bytes, encoding, proto);
    Model model = readModelProto(proto, files);
    std::vector<Diagnostic> notices;
    if (const auto state = findEditorState(proto); state != proto.metadata_props().end())
        notices = applyEditorState(state->value(), model);
    return {std::make_shared<const Model>(std::move(model)), std::move(notices)};
}

void writeEditorState(const Model& model, bool keepsIt, onnx::ModelProto& proto) {
    const auto entry = findEditorState(proto);
    const bool hadState = entry != proto.metadata_props().end();
    if (keepsIt && hadState && isFromLaterVersion(entry->value()))
        return;
    if (const auto state = keepsIt ? encodeEditorState(model) : std::nullopt) {
        auto& written = hadState ? *entry : *proto.add_metadata_props();
        written.set_key(kEditorStateKey);
        written.set_value(*state);
    } else if (hadState) {
        proto.mutable_metadata_props()->erase(entry);
    }
}

// The checker would look for external files in the working folder, and cannot take 2 GiB, so it is shown empty
// tensors in place of large ones. Their sizes were checked when they were read.
void runChecker(const onnx::ModelProto& proto, std::span<const WrittenTensor> tensors) {
    std::vector<std::pair<onnx::TensorProto*, onnx::TensorProto>> setAside;
    for (const auto& [tensor, data] : tensors) {
        if (!tensor->has_raw_data() && tensor->external_data().empty())
            continue;
        onnx::TensorProto empty;
        empty.set_name(tensor->name());
        empty.set_data_type(tensor->data_type());
        empty.add_dims(0);
        tensor->Swap(&empty);
        setAside.emplace_back(tensor, std::move(empty));
    }
    try {
        onnx::checker::check_model(proto);
    } catch (const std::exception& error) {
        std::string message = error.what();
        std::ranges::replace(message, '\n', ' ');
        fail("ONNX's checker objects to the model: {}", message);
    }
    for (auto& [tensor, original] : setAside)
        tensor->Swap(&original);
}

std::vector<Diagnostic> write(const Model& model, const std::filesystem::path& path, WriteOptions options) {
    onnx::ModelProto proto;
    const std::vector<WrittenTensor> tensors = writeModelProto(model, proto);
    writeEditorState(model, options.keepsEditorState, proto);
    if (options.runsChecker)
        runChecker(proto, tensors);

    AtomicFile file(path);
    placeExternalWeights(tensors, path, proto.ByteSizeLong() > limits::kProtobufBytes);
    const std::string bytes = encodeProto(proto, encodingOf(path));
    const std::vector<std::string> losses = lossesIn(bytes, encodingOf(path), proto);
    file.write(bytes);
    file.commit();
    if (losses.empty())
        return {};
    return {{.message = text("This encoding cannot hold {}.", listed(losses)),
             .subject = path.string(),
             .severity = Severity::Warning}};
}

std::string encode(const Model& model, Encoding encoding) {
    onnx::ModelProto proto;
    writeModelProto(model, proto);
    writeEditorState(model, true, proto);
    return encodeProto(proto, encoding);
}

} // namespace

Result<OpenedModel> openModel(const std::filesystem::path& path) {
    return aboutFile(attempt([&] {
                         return decodeModel(orFail(MappedFile::open(path))->bytes(), encodingOf(path),
                                            ExternalFiles(path));
                     }),
                     path);
}

Result<Snapshot> parseModel(std::string_view onnxText) {
    return attempt([&] {
        Model model = *decodeModel(onnxText, Encoding::OnnxText, {}).model;
        const Snapshot defaults = emptyModel();
        if (model.opsets.empty())
            model.opsets = defaults->opsets;
        if (model.irVersion == 0)
            model.irVersion = defaults->irVersion;
        return std::make_shared<const Model>(std::move(model));
    });
}

std::string printModel(const Model& model) {
    return attempt([&] { return encode(model, Encoding::OnnxText); }).value_or("");
}

Result<std::vector<Diagnostic>> writeModel(const Model& model, const std::filesystem::path& path,
                                           WriteOptions options) {
    return aboutFile(attempt([&] { return write(model, path, options); }), path);
}

Result<std::string> encodeModel(const Model& model) {
    return attempt([&] { return encode(model, Encoding::Binary); });
}

std::vector<std::pair<std::string, std::string>> metadataOf(const Op& op) {
    onnx::NodeProto proto;
    restore(proto, op.unmodelled);
    std::vector<std::pair<std::string, std::string>> entries;
    for (const auto& entry : proto.metadata_props())
        entries.emplace_back(entry.key(), entry.value());
    return entries;
}

} // namespace tensorloom
