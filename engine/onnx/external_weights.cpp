#include "engine/onnx/external_weights.h"

#include "engine/base/limits.h"

namespace tensorloom {
namespace {

namespace fs = std::filesystem;

void pointAt(const WrittenTensor& tensor, const std::string& location, int64_t offset) {
    tensor.proto->clear_external_data();
    for (const auto& [key, value] : {std::pair{"location", location},
                                     {"offset", std::to_string(offset)},
                                     {"length", std::to_string(tensor.bytes.view.size())}}) {
        auto& entry = *tensor.proto->add_external_data();
        entry.set_key(key);
        entry.set_value(value);
    }
    tensor.proto->set_data_location(onnx::TensorProto::EXTERNAL);
    tensor.proto->clear_raw_data();
}

bool isCutOff(const HeldBytes& bytes) {
    return hasChanged(bytes) &&
           FileStamp::of(bytes.file->path()).size < std::to_address(bytes.view.end()) - bytes.file->bytes().data();
}

bool outgrowsProtobuf(std::span<const WrittenTensor> tensors, int64_t bytes) {
    constexpr int64_t kBytesOfLengths = 16;
    for (const WrittenTensor& tensor : tensors)
        bytes += tensor.isExternal() ? 0 : std::ssize(tensor.bytes.view) + kBytesOfLengths;
    return bytes > limits::kProtobufBytes;
}

} // namespace

ExternalWeights::ExternalWeights(std::span<const WrittenTensor> tensors, const fs::path& model, int64_t hollowBytes,
                                 WeightPlaces* places)
    : m_model(behindLinks(model)), m_linkFolder(model.parent_path()), m_places(places) {
    const bool movesOut = outgrowsProtobuf(tensors, hollowBytes);
    for (const WrittenTensor& tensor : tensors) {
        const auto& file = tensor.bytes.file;
        const bool goesOutside = tensor.isExternal() || movesOut;
        if ((tensor.isExternal() && !file) || (goesOutside && !isInPlace(tensor) && pointAtEarlierCopy(tensor)))
            continue;
        if (hasChanged(tensor.bytes))
            m_loss = changeOnDisk(*file);
        if (isInPlace(tensor))
            continue;
        if (isCutOff(tensor.bytes)) {
            pointAt(tensor, file->path().filename().string() + ".lost", 0);
            continue;
        }
        m_bytesToWrite += std::ssize(tensor.bytes.view);
        if (goesOutside)
            append(m_layout, tensor);
    }
}

ExternalWeights::~ExternalWeights() {
    if (std::error_code ignored; !m_made.empty())
        fs::remove(m_made, ignored);
}

bool ExternalWeights::isInPlace(const WrittenTensor& tensor) const {
    if (!tensor.isExternal())
        return false;
    const std::string& location = tensor.data->encoding()->location;
    const fs::path path = m_model.parent_path() / location;
    std::error_code ignored;
    return FileStamp::of(path).inode == tensor.bytes.file->stamp().inode &&
           fs::equivalent(path, tensor.bytes.file->path(), ignored) && !isHidden(location);
}

// Opened by a link, the model looks beside the link first.
bool ExternalWeights::isHidden(const std::string& location) const {
    std::error_code ignored;
    return fs::exists(m_linkFolder / location, ignored) &&
           !fs::equivalent(m_linkFolder / location, m_model.parent_path() / location, ignored);
}

bool ExternalWeights::pointAtEarlierCopy(const WrittenTensor& tensor) const {
    const WeightPlaces::Place place = m_places ? m_places->find(tensor.data) : WeightPlaces::Place{};
    if (!place.isDataFile || !place.file->isAt(m_model.parent_path() / place.file->path().filename()) ||
        isHidden(place.file->path().filename()))
        return false;
    pointAt(tensor, place.file->path().filename().string(), place.offset);
    return true;
}

bool ExternalWeights::holdsLayout(const fs::path& path, Copier& copier) const {
    const auto file = MappedFile::open(path);
    const int64_t size = m_layout.back().offset + std::ssize(m_layout.back().tensor->bytes.view);
    return file && std::ssize((*file)->bytes()) == size &&
           std::ranges::all_of(m_layout, [&](const PlacedTensor& placed) {
               const HeldBytes& bytes = placed.tensor->bytes;
               return copier.isSame(bytes, {(*file)->bytes().substr(placed.offset, bytes.view.size()), *file});
           });
}

void ExternalWeights::write(Copier& copier) {
    for (int number = 0; !m_layout.empty(); ++number) {
        const std::string location = m_model.filename().string() + (number == 0 ? ".data" : text(".{}.data", number));
        const fs::path path = m_model.parent_path() / location;
        if (isHidden(location))
            continue;
        if (std::error_code ignored; !fs::exists(fs::symlink_status(path, ignored))) {
            writeDataFile(path, m_layout, copier, m_model);
            m_made = path;
        } else if (!holdsLayout(path, copier)) {
            continue;
        }
        for (const auto& [tensor, offset] : m_layout)
            pointAt(*tensor, location, offset);
        if (m_places)
            remember(m_layout, path, true, *m_places);
        return;
    }
}

} // namespace tensorloom
