#include "engine/onnx/weight_files.h"

#include "engine/onnx/proto.h"

namespace tensorloom {

Result<void> checkWeightFiles(const Model& model) {
    const MappedFile* checked = nullptr;
    for (const TensorId weights : model.main().weights) {
        const FileEncoding* encoding = model[weights].data->encoding();
        if (!encoding || !encoding->bytes.file || encoding->bytes.file.get() == checked)
            continue;
        checked = encoding->bytes.file.get();
        if (checked->hasChanged())
            return failure("{} Open the model again.", changeOnDisk(*checked));
    }
    return {};
}

std::string changeOnDisk(const MappedFile& file) {
    return text("'{}', which holds weights, has changed on disk since it was opened.", file.path().filename().string());
}

Result<Array> loadBriefly(const StoredArray& stored) {
    const FileEncoding* encoding = stored.encoding();
    return encoding && encoding->bytes.file && stored.problem().empty() ? attempt(encoding->decode) : stored.load();
}

const std::byte* mappedElements(const StoredArray& stored) {
    const FileEncoding* encoding = stored.encoding();
    const bool isPlain = encoding && encoding->bytes.file && !encoding->isSparse && stored.problem().empty() &&
                         bitsOf(stored.type()) >= 8 && stored.type() != ElementType::Bool &&
                         std::ssize(encoding->bytes.view) == stored.size() * bytesOf(stored.type());
    return isPlain ? reinterpret_cast<const std::byte*>(encoding->bytes.view.data()) : nullptr;
}

void releasePages(const StoredArray& stored) {
    if (const FileEncoding* encoding = stored.encoding(); encoding && encoding->bytes.file)
        encoding->bytes.file->release(encoding->bytes.view);
}

void WeightPlaces::add(const Stored& weights, Place place) {
    const std::scoped_lock lock(m_mutex);
    m_places[weights] = std::move(place);
    if (m_places.size() >= m_sizeToSweepAt) {
        std::erase_if(m_places, [](const auto& entry) { return entry.first.expired(); });
        m_sizeToSweepAt = 2 * m_places.size();
    }
}

WeightPlaces::Place WeightPlaces::find(const Stored& weights) const {
    const std::scoped_lock lock(m_mutex);
    const auto found = m_places.find(weights);
    return found == m_places.end() ? Place{} : found->second;
}

} // namespace tensorloom
