#include "engine/onnx/external_weights.h"

namespace tensorloom {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kAlignment = 64;
constexpr size_t kSmallestMovedOut = 1024;

struct Piece {
    onnx::TensorProto* proto;
    std::string_view bytes;
    int64_t offset;
};

bool alreadyHolds(const fs::path& path, std::span<const Piece> pieces) {
    const auto file = MappedFile::open(path);
    return file && std::ranges::all_of(pieces, [bytes = (*file)->bytes()](const Piece& piece) {
               return piece.offset <= std::ssize(bytes) && bytes.substr(piece.offset).starts_with(piece.bytes);
           });
}

void writePieces(const fs::path& path, std::span<const Piece> pieces) {
    AtomicFile file(path);
    int64_t written = 0;
    for (const Piece& piece : pieces) {
        file.write(std::string(piece.offset - written, '\0'));
        file.write(piece.bytes);
        written = piece.offset + std::ssize(piece.bytes);
    }
    file.commit();
}

void pointAt(const Piece& piece, const std::string& location) {
    piece.proto->clear_external_data();
    for (const auto& [key, value] : {std::pair{"location", location},
                                     {"offset", std::to_string(piece.offset)},
                                     {"length", std::to_string(piece.bytes.size())}}) {
        auto& entry = *piece.proto->add_external_data();
        entry.set_key(key);
        entry.set_value(value);
    }
    piece.proto->set_data_location(onnx::TensorProto::EXTERNAL);
    piece.proto->clear_raw_data();
}

} // namespace

void placeExternalWeights(std::span<const WrittenTensor> tensors, const fs::path& model, bool isTooLarge) {
    std::vector<Piece> pieces;
    int64_t end = 0;
    for (const auto& [proto, data] : tensors) {
        const FileEncoding* encoding = data->encoding();
        std::string_view bytes;
        if (encoding && encoding->file && !encoding->file->isAt(model.parent_path() / encoding->location))
            bytes = encoding->externalBytes;
        else if (isTooLarge && proto->raw_data().size() >= kSmallestMovedOut)
            bytes = proto->raw_data();
        else
            continue;
        pieces.push_back({proto, bytes, (end + kAlignment - 1) / kAlignment * kAlignment});
        end = pieces.back().offset + std::ssize(bytes);
    }
    if (pieces.empty())
        return;

    for (int number = 0;; ++number) {
        const std::string location = model.filename().string() + (number == 0 ? ".data" : text(".{}.data", number));
        const fs::path path = model.parent_path() / location;
        if (std::error_code ignored; !fs::exists(fs::symlink_status(path, ignored)))
            writePieces(path, pieces);
        else if (!alreadyHolds(path, pieces))
            continue;
        for (const Piece& piece : pieces)
            pointAt(piece, location);
        return;
    }
}

} // namespace tensorloom
