#include "engine/onnx/model_file.h"

#include "engine/base/limits.h"
#include "engine/onnx/attachments.h"
#include "engine/onnx/draft_weights.h"
#include "engine/onnx/editor_state.h"
#include "engine/onnx/encodings.h"
#include "engine/onnx/external_weights.h"
#include "engine/onnx/placement_attributes.h"
#include "engine/onnx/raw_data.h"
#include "engine/onnx/weight_files.h"

#include <onnx/checker.h>

namespace tensorloom {
namespace {

// A smaller model is read whole, so that it survives another program overwriting its file.
constexpr int64_t kSmallestMappedModel = int64_t{256} << 20;

auto findEditorState(onnx::ModelProto& proto) {
    return std::ranges::find_if(*proto.mutable_metadata_props(),
                                [](const auto& entry) { return entry.key() == kEditorStateKey; });
}

Model decodeRun(std::string_view bytes) {
    onnx::ModelProto proto;
    decodeProto(bytes, Encoding::Binary, proto);
    ExternalFiles none;
    Model run = readModelProto(proto, none);
    if (const auto state = findEditorState(proto); state != proto.metadata_props().end())
        applyEditorState(state->value(), run);
    return run;
}

// `source` is the file that `bytes` are, where its weights are to be taken from it one by one, or to stay in it.
OpenedModel decodeFile(std::string_view bytes, Encoding encoding, ExternalFiles files,
                       const std::shared_ptr<const MappedFile>& source = {}, bool staysMapped = false) {
    google::protobuf::Arena arena;
    auto& proto = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
    std::unordered_map<const onnx::TensorProto*, std::string_view> left;
    if (const std::optional<Hollowed> hollowed = source ? withoutRawData(bytes) : std::nullopt) {
        source->release(bytes);
        decodeProto(hollowed->model, encoding, proto);
        for (const auto& [index, raw] : hollowed->rawData)
            left[&proto.graph().initializer(index)] = raw;
        files.findElsewhere = [&](const onnx::TensorProto& tensor) -> std::optional<HeldBytes> {
            auto found = left.extract(&tensor);
            if (!found || staysMapped)
                return found ? std::optional(HeldBytes{found.mapped(), source}) : std::nullopt;
            HeldBytes copy = HeldBytes::owning(std::string(found.mapped()));
            source->release(found.mapped());
            return copy;
        };
    } else {
        decodeProto(bytes, encoding, proto);
    }
    Model model = readModelProto(proto, files);
    std::vector<Diagnostic> notices;
    if (const auto state = findEditorState(proto); state != proto.metadata_props().end())
        notices = applyEditorState(state->value(), model);
    else
        readPlacementAttributes(model);
    notices.append_range(takeAttachments(model, decodeRun));
    return {std::make_shared<const Model>(std::move(model)), std::move(notices)};
}

void writeEditorState(const Model& model, bool keepsIt, onnx::ModelProto& proto) {
    const auto entry = findEditorState(proto);
    const bool hadState = entry != proto.metadata_props().end();
    if (keepsIt && hadState && isFromLaterVersion(entry->value()))
        return;
    if (!hadState && attributesImplyEditorState(model))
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
    for (onnx::TensorProto* tensor : tensors | std::views::transform(&WrittenTensor::proto)) {
        onnx::TensorProto empty;
        empty.set_name(tensor->name());
        empty.set_data_type(tensor->data_type());
        empty.add_dims(0);
        tensor->Swap(&empty);
        setAside.emplace_back(tensor, std::move(empty));
    }
    try {
        const PlainNumbers numbers;
        onnx::checker::check_model(proto);
    } catch (const std::exception& error) {
        std::string message = error.what();
        std::ranges::replace(message, '\n', ' ');
        fail("ONNX's checker objects to the model: {}", message);
    }
    for (auto& [tensor, original] : setAside)
        tensor->Swap(&original);
}

void fillIn(std::span<const WrittenTensor> tensors) {
    for (const WrittenTensor& tensor : tensors)
        if (!tensor.isExternal())
            tensor.proto->set_raw_data(tensor.bytes.view);
}

// Streams the main graph's weights, so that they are never copied in memory.
void writeBinary(onnx::ModelProto& proto, std::span<const WrittenTensor> tensors, const std::filesystem::path& path,
                 AtomicFile& file, Copier& copier, WeightPlaces* places) {
    std::unordered_map<const onnx::TensorProto*, int> indices;
    for (const onnx::TensorProto& weights : proto.graph().initializer())
        indices.emplace(&weights, std::ssize(indices));
    std::map<int, std::string_view> rawData;
    std::unordered_map<const char*, const WrittenTensor*> streamed;
    for (const WrittenTensor& tensor : tensors) {
        if (!tensor.isExternal() && indices.contains(tensor.proto)) {
            rawData[indices[tensor.proto]] = tensor.bytes.view;
            streamed[tensor.bytes.view.data()] = &tensor;
        } else {
            fillIn({&tensor, 1});
        }
    }
    const std::string hollow = encodeProto(proto, Encoding::Binary);
    std::vector<PlacedTensor> placed;
    int64_t offset = 0;
    withRawData(hollow, rawData, [&](std::string_view piece) {
        const auto tensor = streamed.find(piece.data());
        if (tensor == streamed.end()) {
            file.write(piece);
        } else {
            copier.copy({piece, tensor->second->bytes.file}, file);
            placed.push_back({tensor->second, offset});
        }
        offset += std::ssize(piece);
    });
    file.commit();
    if (places && offset >= kSmallestMappedModel)
        remember(placed, path, false, *places);
}

std::string encode(const Model& model, Encoding encoding) {
    onnx::ModelProto proto;
    fillIn(writeModelProto(model, proto));
    writeEditorState(model, true, proto);
    return encodeProto(proto, encoding);
}

Model asSaved(const Model& model) {
    return withAttachmentsAsWeights(model, [](const Model& run) { return encode(run, Encoding::Binary); });
}

std::vector<Diagnostic> write(const Model& model, const std::filesystem::path& path, const WriteOptions& options) {
    onnx::ModelProto proto;
    const std::vector<WrittenTensor> tensors = writeModelProto(model, proto);
    writeEditorState(model, options.keepsEditorState, proto);
    if (options.runsChecker)
        runChecker(proto, tensors);

    AtomicFile file(path);
    ExternalWeights external(tensors, path, static_cast<int64_t>(proto.ByteSizeLong()), options.control.places);
    std::vector<Diagnostic> notices;
    if (!external.loss().empty() && options.runsChecker)
        fail("{}", external.loss());
    if (!external.loss().empty())
        notices.push_back(
            {.message = external.loss() + " They are saved as it holds them now.", .severity = Severity::Warning});
    Copier copier(external.bytesToWrite(), options.control);
    external.write(copier);
    if (encodingOf(path) == Encoding::Binary) {
        writeBinary(proto, tensors, path, file, copier, options.control.places);
    } else {
        fillIn(tensors);
        const std::string bytes = encodeProto(proto, encodingOf(path));
        if (const std::vector<std::string> losses = lossesIn(bytes, encodingOf(path), proto); !losses.empty())
            notices.push_back({.message = text("This encoding cannot hold {}.", listed(losses)),
                               .subject = path.string(),
                               .severity = Severity::Warning});
        file.write(bytes);
        file.commit();
    }
    external.keep();
    return notices;
}

} // namespace

Result<OpenedModel> openModel(const std::filesystem::path& path, Use use) {
    return attemptOnFile(path, [&] {
        const auto file = orFail(MappedFile::open(path));
        const int64_t size = std::ssize(file->bytes());
        const bool isPlain = encodingOf(path) == Encoding::Binary && size <= limits::kProtobufBytes;
        OpenedModel opened = decodeFile(file->bytes(), encodingOf(path), ExternalFiles(path), isPlain ? file : nullptr,
                                        use == Use::Brief || size >= kSmallestMappedModel);
        if (file->hasChanged())
            fail("It changed on disk while it was being read. Open it again.");
        return opened;
    });
}

Result<void> writeDraft(const Model& model, const std::filesystem::path& path, WeightPlaces& places) {
    return attempt([&] {
        onnx::ModelProto proto;
        const Model saved = asSaved(model);
        const std::vector<WrittenTensor> tensors = writeModelProto(saved, proto);
        writeEditorState(saved, true, proto);
        const std::set<std::filesystem::path> used = referToPlaces(tensors, path.parent_path(), places);
        orFail(writeFile(path, encodeProto(proto, Encoding::Binary)));
        std::error_code ignored;
        for (const auto& entry : std::filesystem::directory_iterator(path.parent_path(), ignored))
            if (entry.path().extension() == ".data" && !used.contains(entry.path()))
                std::filesystem::remove(entry.path(), ignored);
    });
}

Result<OpenedModel> openDraft(const std::filesystem::path& path) {
    return attempt([&] {
        ExternalFiles files;
        files.findElsewhere = followingReferences();
        return decodeFile(orFail(MappedFile::open(path))->bytes(), Encoding::Binary, std::move(files));
    });
}

Result<Snapshot> parseModel(std::string_view onnxText) {
    return attempt([&] {
        Model model = *decodeFile(onnxText, Encoding::OnnxText, {}).model;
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
                                           const WriteOptions& options) {
    return attemptOnFile(path, [&] { return write(options.keepsEditorState ? asSaved(model) : model, path, options); });
}

Result<Snapshot> decodeModel(std::string_view bytes) {
    return attempt([&] { return decodeFile(bytes, Encoding::Binary, {}).model; });
}

Result<std::string> encodeModel(const Model& model) {
    return attempt([&] { return encode(asSaved(model), Encoding::Binary); });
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
