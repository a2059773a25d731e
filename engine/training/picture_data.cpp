#include "engine/training/picture_data.h"

#include "engine/graph/queries.h"
#include "engine/media/pictures.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace tensorloom {
namespace {

constexpr int64_t kUsualSide = 32;

// By their folders' names in lower case, and as they are.
using PicturesByClass = std::map<std::pair<std::string, std::string>, std::set<std::filesystem::path>>;

PicturesByClass picturesIn(const std::filesystem::path& path, const DataOptions& options) {
    PicturesByClass classes;
    std::error_code error;
    using Walk = std::filesystem::recursive_directory_iterator;
    for (Walk entry(path, std::filesystem::directory_options::follow_directory_symlink, error);
         !error && entry != Walk(); entry.increment(error)) {
        const std::filesystem::path& file = entry->path();
        const std::string name = file.lexically_relative(path).begin()->string();
        if (file.filename().string().starts_with('.') || name == "__MACOSX")
            entry.disable_recursion_pending();
        else if (entry.depth() > 0 &&
                 (isPictureFile(file) || options.pictureExtensions.contains(lowerCase(file.extension().string()))))
            classes[{lowerCase(name), name}].insert(file);
    }
    if (error)
        fail("It cannot be read: {}.", lowerCase(error.message()));
    return classes;
}

bool isGrey(const Array& picture) {
    return std::ranges::all_of(picture.values<uint8_t>() | std::views::chunk(3),
                               [](const auto& pixel) { return pixel[0] == pixel[1] && pixel[1] == pixel[2]; });
}

// Of one example, in bytes. A model that takes no picture yet is given the first one's channels.
PictureLayout layoutOfExample(const Model* model, const Array& first, std::optional<int64_t> side) {
    const int64_t channels = isGrey(first) ? 1 : 3;
    const int64_t size = side.value_or(kUsualSide);
    const ValueType usual{ElementType::UInt8, toDims(Shape{1, channels, size, size})};
    const std::vector<Declaration> inputs = model && !side ? fedInputs(*model) : std::vector<Declaration>();
    ValueType type = inputs.empty() || !inputs.front().type.dims || inputs.front().type.dims->size() < 3
                         ? usual
                         : inputs.front().type;
    type.element = ElementType::UInt8;
    type.dims->front() = 1;
    if (type.dims->size() == 4 && !(*type.dims)[1].number() && !(*type.dims)[3].number())
        (*type.dims)[1] = channels;
    const ValueType sized{ElementType::UInt8, Dims(type.dims->size(), kUsualSide)};
    return PictureLayout::of(type, sized).value_or(*PictureLayout::of(usual, usual));
}

// Scales the last axis with a triangular filter, and swaps it with the one before.
Array scaledAndTurned(const Array& batch, int64_t side) {
    const Shape& shape = batch.shape();
    const double step = static_cast<double>(shape[3]) / static_cast<double>(side);
    const double reach = std::max(step, 1.0);
    Array scaled(ElementType::Float32, {shape[0], shape[1], side, shape[2]});
    for (const auto [line, pixels] : batch.values<float>() | std::views::chunk(shape[3]) | std::views::enumerate)
        for (int64_t to = 0; to < side; ++to) {
            const double centre = (static_cast<double>(to) + 0.5) * step - 0.5;
            double sum = 0;
            double weights = 0;
            for (int64_t from = std::max<int64_t>(0, std::llround(centre - reach));
                 from < std::min<int64_t>(shape[3], std::llround(centre + reach) + 1); ++from) {
                const double weight = std::max(0.0, 1 - std::abs(static_cast<double>(from) - centre) / reach);
                sum += weight * pixels[from];
                weights += weight;
            }
            scaled.writable<float>()[(line / shape[2] * side + to) * shape[2] + line % shape[2]] =
                static_cast<float>(sum / weights);
        }
    return scaled;
}

} // namespace

bool isPicture(const Shape& example) {
    return example.size() == 3 && (example[0] == 1 || example[0] == 3) && example[1] > 1 && example[2] > 1;
}

DataSet readPictureFolder(const std::filesystem::path& path, std::optional<int64_t> side, const DataOptions& options) {
    DataSet data;
    std::vector<std::filesystem::path> files;
    std::vector<int64_t> classes;
    for (const auto& [names, pictures] : picturesIn(path, options)) {
        files.append_range(pictures);
        classes.resize(files.size(), std::ssize(data.classNames));
        data.classNames.push_back(names.second);
    }
    if (data.classNames.size() < 2)
        fail("It needs a folder of pictures for each class, and at least two; or else train-images-idx3-ubyte.");
    const auto read = [&](const std::filesystem::path& file) {
        return options.readPicture ? options.readPicture(file) : orFail(readPictureFile(file));
    };
    const PictureLayout layout = layoutOfExample(options.model, read(files.front()), side);
    const int64_t size = elementCount(layout.shape);
    Shape shape = layout.shape;
    shape.front() = std::ssize(files);
    data.inputs = Array(ElementType::UInt8, shape);
    data.targets = Array::list(classes);
    for (const auto& [index, file] : std::views::enumerate(files)) {
        if (options.stop.stop_requested())
            fail("Reading the pictures was cancelled.");
        data.inputs.copyFrom(index * size, pictureAsInput(read(file), layout, layout.usualOptions(true)), 0, size);
    }
    return data;
}

Array resizedPictures(const Array& batch, int64_t side) {
    return scaledAndTurned(scaledAndTurned(batch, side), side);
}

Array augmentedPictures(const Array& batch, bool mirrors, uint64_t seed) {
    const Shape& shape = batch.shape();
    std::mt19937_64 generator(seed);
    const auto shiftWithin = [&](int64_t size) {
        const int64_t most = std::max<int64_t>(1, size / 8);
        return static_cast<int64_t>(generator() % (2 * most + 1)) - most;
    };
    Array moved(ElementType::Float32, shape);
    auto pixel = moved.writable<float>().begin();
    for (const auto picture : batch.values<float>() | std::views::chunk(batch.size() / shape[0])) {
        const int64_t down = shiftWithin(shape[2]);
        const int64_t across = shiftWithin(shape[3]);
        const bool isMirrored = mirrors && generator() % 2 == 1;
        for (int64_t line = 0; line < shape[1] * shape[2]; ++line) {
            const int64_t row =
                line / shape[2] * shape[2] + std::clamp<int64_t>(line % shape[2] + down, 0, shape[2] - 1);
            for (int64_t column = 0; column < shape[3]; ++column)
                *pixel++ =
                    picture[row * shape[3] + std::clamp<int64_t>((isMirrored ? shape[3] - 1 - column : column) + across,
                                                                 0, shape[3] - 1)];
        }
    }
    return moved;
}

} // namespace tensorloom
