#include "engine/onnx/draft_weights.h"

#include <sstream>

namespace tensorloom {
namespace {

namespace fs = std::filesystem;

// Its value is the offset, the length, the file's size and time, and the file's path.
constexpr std::string_view kReferenceKey = "tensorloom.draft";

fs::path unusedName(const fs::path& folder) {
    for (int number = 0;; ++number)
        if (fs::path path = folder / text("{}.data", number); FileStamp::of(path) == FileStamp{})
            return path;
}

} // namespace

std::set<fs::path> referToPlaces(std::span<const WrittenTensor> tensors, const fs::path& folder, WeightPlaces& places) {
    std::map<std::shared_ptr<const MappedFile>, bool> areInPlace;
    const auto isInPlace = [&](const std::shared_ptr<const MappedFile>& file) {
        if (file && !areInPlace.contains(file))
            areInPlace[file] = file->isAt(file->path());
        return file && areInPlace[file];
    };
    std::set<fs::path> used;
    const auto refer = [&](const WrittenTensor& tensor, const MappedFile& file, int64_t offset) {
        auto& entry = *tensor.proto->add_external_data();
        entry.set_key(kReferenceKey);
        entry.set_value(text("{} {} {} {} {}", offset, tensor.bytes.view.size(), file.stamp().size,
                             file.stamp().modified, file.path().string()));
        used.insert(file.path());
    };

    std::vector<PlacedTensor> homeless;
    for (const WrittenTensor& tensor : tensors) {
        const HeldBytes& bytes = tensor.bytes;
        if (const WeightPlaces::Place place = places.find(tensor.data); isInPlace(place.file))
            refer(tensor, *place.file, place.offset);
        else if (isInPlace(bytes.file) || hasChanged(bytes))
            refer(tensor, *bytes.file, bytes.view.data() - bytes.file->bytes().data());
        else if (bytes.file || bytes.memory)
            append(homeless, tensor);
    }
    if (!homeless.empty()) {
        const fs::path path = unusedName(folder);
        Copier copier(0, {});
        writeDataFile(path, homeless, copier);
        remember(homeless, path, false, places);
        const auto file = orFail(MappedFile::open(path));
        for (const auto& [tensor, offset] : homeless)
            refer(*tensor, *file, offset);
    }
    return used;
}

std::function<std::optional<HeldBytes>(onnx::TensorProto&)> followingReferences() {
    return [files = std::map<std::string, std::shared_ptr<const MappedFile>>()](
               onnx::TensorProto& tensor) mutable -> std::optional<HeldBytes> {
        auto& entries = *tensor.mutable_external_data();
        if (entries.empty() || entries.rbegin()->key() != kReferenceKey)
            return std::nullopt;
        std::istringstream reference(entries.rbegin()->value());
        entries.RemoveLast();
        size_t offset = 0;
        size_t length = 0;
        FileStamp stamp;
        std::string path;
        reference >> offset >> length >> stamp.size >> stamp.modified;
        std::getline(reference.ignore(), path, '\0');

        if (!files.contains(path))
            files[path] = MappedFile::open(path).value_or(nullptr);
        const auto& file = files[path];
        if (!file || file->stamp().size != stamp.size || file->stamp().modified != stamp.modified ||
            offset > file->bytes().size())
            fail("These weights were in '{}', which has changed or gone since.", path);
        return HeldBytes{file->bytes().substr(offset, length), file};
    };
}

} // namespace tensorloom
