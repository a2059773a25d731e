#include "engine/onnx/attachments.h"

#include "engine/graph/model_edit.h"
#include "engine/graph/queries.h"
#include "engine/graph/run_record.h"

#include <algorithm>

namespace tensorloom {
namespace {

const std::string kFilePrefix = "tensorloom.file.";
const std::string kRunPrefix = "tensorloom.run.";
const std::string kRunWeightsPrefix = "tensorloom.weights.";

// In a run's own bytes, each of its weights is the name of the document's tensor that has the elements.
Snapshot withElements(Model run, const std::map<std::string, Stored>& byName) {
    for (const TensorId id : std::vector(run.main().weights)) {
        const Array name = orFail(run[id].data->load());
        const auto found = name.type() == ElementType::String && name.size() == 1
                               ? byName.find(name.values<std::string>().front())
                               : byName.end();
        if (found == byName.end())
            fail("Its weights '{}' are gone.", run[id].name);
        run.tensors.change(id).data = found->second;
    }
    return std::make_shared<const Model>(std::move(run));
}

} // namespace

Stored storeBytes(std::string_view bytes) {
    Array array(ElementType::UInt8, {std::ssize(bytes)});
    std::ranges::copy(bytes, array.writable<uint8_t>().begin());
    return store(array);
}

std::string_view bytesIn(const Stored& stored) {
    const Result<Array>& array = stored->load();
    if (!array || array->type() != ElementType::UInt8)
        fail("{}", array ? "It holds no bytes." : array.error().message);
    return {reinterpret_cast<const char*>(array->bytes()), static_cast<size_t>(array->size())};
}

Model withAttachmentsAsWeights(const Model& model, const std::function<std::string(const Model&)>& encode) {
    const ModelAnnotations& notes = annotationsOf(model);
    if (notes.runs.empty() && notes.files.empty())
        return model;
    ModelEdit edit(std::make_shared<const Model>(model));
    const auto add = [&](const std::string& name, const Stored& data) {
        return edit.model()[edit.addWeights(model.mainGraph, edit.uniqueTensorName(name), data)].name;
    };
    std::map<Stored, std::string> names;
    std::map<std::string, Stored> own;
    for (const TensorId id : model.main().weights) {
        names.emplace(model[id].data, model[id].name);
        own[model[id].name] = model[id].data;
    }
    for (const auto& [path, bytes] : notes.files)
        add(kFilePrefix + path, bytes);
    int added = 0;
    for (const Snapshot& run : notes.runs) {
        Model hollow = *run;
        for (const TensorId id : run->main().weights) {
            const auto [name, isNew] = names.try_emplace((*run)[id].data);
            if (isNew)
                name->second = add(kRunWeightsPrefix + std::to_string(++added), name->first);
            hollow.tensors.change(id).data =
                store(Array::scalar(own[(*run)[id].name] == name->first ? (*run)[id].name : name->second));
        }
        add(kRunPrefix + std::to_string(recordOf(*run).number), storeBytes(encode(hollow)));
    }
    return *edit.finish();
}

std::vector<Diagnostic> takeAttachments(Model& model, const std::function<Model(std::string_view)>& decode) {
    std::vector<TensorId> taken = model.main().weights;
    std::erase_if(taken,
                  [&](TensorId id) { return !model[id].name.starts_with("tensorloom.") || !isUnused(model, id); });
    if (taken.empty())
        return {};
    std::map<std::string, Stored> byName;
    for (const TensorId id : model.main().weights)
        byName[model[id].name] = model[id].data;
    std::vector<Diagnostic> notices;
    ModelAnnotations notes = annotationsOf(model);
    ModelEdit edit(std::make_shared<const Model>(model));
    for (const TensorId id : taken) {
        const Tensor& tensor = model[id];
        const Result<void> read = attempt([&] {
            if (tensor.name.starts_with(kFilePrefix))
                notes.files[tensor.name.substr(kFilePrefix.size())] = tensor.data;
            else if (tensor.name.starts_with(kRunPrefix))
                notes.runs.push_back(withElements(decode(bytesIn(tensor.data)), byName));
            else
                return;
            edit.removeTensor(id);
        });
        if (!read)
            notices.push_back(
                problemAt(model, id, "This run cannot be read. " + read.error().message, Severity::Warning));
    }
    for (const TensorId id : taken)
        if (notices.empty() && model[id].name.starts_with(kRunWeightsPrefix))
            edit.removeTensor(id);
    edit.changeModel().annotations = std::make_shared<const ModelAnnotations>(std::move(notes));
    const bool wasStale = model.storedTypesMayBeStale;
    model = *edit.finish();
    model.storedTypesMayBeStale = wasStale;
    return notices;
}

} // namespace tensorloom
