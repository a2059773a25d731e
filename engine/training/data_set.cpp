#include "engine/training/data_set.h"

#include "engine/base/limits.h"
#include "engine/base/platform.h"
#include "engine/tensor/convert.h"
#include "engine/tensor/npy.h"
#include "engine/training/archives.h"
#include "engine/training/attached_data.h"
#include "engine/training/csv.h"
#include "engine/training/picture_data.h"
#include "engine/training/preparation.h"
#include "engine/training/text_data.h"

#include <cmath>
#include <cstring>
#include <ranges>

namespace tensorloom {
namespace {

namespace fs = std::filesystem;

// Runs `read` on a file's content, and puts the file's name on what it throws.
template <class Read>
auto withContent(const fs::path& path, Read read) {
    return orFail(attemptOnFile(path, [&] {
        const auto file = orFail(MappedFile::open(path));
        return isGzip(file->bytes()) ? read(gunzip(file->bytes())) : read(file->bytes());
    }));
}

bool isIdx(std::string_view bytes) {
    return bytes.size() >= 4 && bytes[0] == 0 && bytes[1] == 0;
}

Array decodeIdx(std::string_view bytes) {
    using enum ElementType;
    static const std::map<int, ElementType> kTypes{{8, UInt8},  {9, Int8},     {11, Int16},
                                                   {12, Int32}, {13, Float32}, {14, Float64}};
    const size_t axes = static_cast<uint8_t>(bytes[3]);
    if (!kTypes.contains(bytes[2]) || axes == 0 || axes > limits::kAxes || bytes.size() < 4 + 4 * axes)
        fail("Its IDX header is damaged.");
    const ElementType type = kTypes.at(bytes[2]);
    Shape shape(axes);
    for (size_t at = 0; at < 4 * axes; ++at)
        shape[at / 4] = shape[at / 4] << 8 | static_cast<uint8_t>(bytes[4 + at]);
    bytes.remove_prefix(4 + 4 * axes);
    const int width = bytesOf(type);
    if (elementCount(shape) > std::ssize(bytes) / width)
        fail("It is cut off: it holds {}, too few for the shape {}.", counted(std::ssize(bytes), "byte"),
             shapeText(shape));
    Array array(type, shape);
    std::memcpy(array.writableBytes(), bytes.data(), array.byteSize());
    if (width > 1)
        swapBytes(array);
    return array;
}

Array decodeArray(std::string_view bytes) {
    return isIdx(bytes) ? decodeIdx(bytes) : orFail(decodeNpy(bytes));
}

Array endToEnd(const Array& first, const Array& second) {
    Shape shape = first.shape();
    if (first.type() != second.type() ||
        !std::ranges::equal(shape | std::views::drop(1), second.shape() | std::views::drop(1)))
        fail("Its held-out examples, of {}, differ in type or shape from the others, of {}.", shapeText(second.shape()),
             shapeText(shape));
    shape[0] += second.shape()[0];
    Array both(first.type(), shape);
    both.copyFrom(0, first, 0, first.size());
    both.copyFrom(first.size(), second, 0, second.size());
    return both;
}

DataSet withHeldOut(const DataSet& training, const DataSet& heldOut) {
    checkData(training);
    checkData(heldOut);
    return {endToEnd(training.inputs, heldOut.inputs), endToEnd(training.targets, heldOut.targets), {}, heldOut.size()};
}

// A file beside `path`, whose name has `to` in place of `from`.
std::optional<fs::path> sibling(const fs::path& path,
                                std::initializer_list<std::pair<std::string_view, std::string_view>> swaps) {
    for (const auto& [from, to] : swaps) {
        std::string name = path.filename().string();
        std::error_code ignored;
        if (const size_t at = name.find(from);
            at != std::string::npos && fs::exists(path.parent_path() / name.replace(at, from.size(), to), ignored))
            return path.parent_path() / name;
    }
    return std::nullopt;
}

std::optional<fs::path> labelsBeside(const fs::path& path) {
    return sibling(path, {{"images-idx3", "labels-idx1"},
                          {"images.idx3", "labels.idx1"},
                          {"images", "labels"},
                          {"inputs", "targets"},
                          {"x_", "y_"},
                          {"X_", "y_"},
                          {"x.", "y."},
                          {"X.", "y."}});
}

std::optional<fs::path> testFileBeside(const fs::path& path) {
    return sibling(path, {{"train", "t10k"}, {"train", "test"}});
}

DataSet withLastColumnAsTargets(const Array& table) {
    if (table.rank() != 2 || table.shape()[1] < 2)
        fail("It holds an array of {}, but no targets. Name the file that does.", shapeText(table.shape()));
    const int64_t rows = table.shape()[0];
    const int64_t width = table.shape()[1] - 1;
    DataSet data{{table.type(), {rows, width}}, {table.type(), {rows}}};
    for (int64_t row = 0; row < rows; ++row) {
        data.inputs.copyFrom(row * width, table, row * (width + 1), width);
        data.targets.copyFrom(row, table, row * (width + 1) + width, 1);
    }
    return data;
}

DataSet fromArrays(const Array& inputs, const fs::path& path, const std::optional<fs::path>& statedTargets) {
    const std::optional<fs::path> targets = statedTargets ? statedTargets : labelsBeside(path);
    if (!targets)
        return withLastColumnAsTargets(inputs);
    DataSet data{inputs, withContent(*targets, decodeArray)};
    const std::optional<fs::path> test = testFileBeside(path);
    const std::optional<fs::path> testTargets = test ? labelsBeside(*test) : std::nullopt;
    return testTargets ? withHeldOut(data, {withContent(*test, decodeArray), withContent(*testTargets, decodeArray)})
                       : data;
}

DataSet fromArchive(std::string_view bytes, const std::string& targets) {
    std::map<std::string, std::string> files;
    for (auto& [name, content] : unzip(bytes))
        if (name.ends_with(".npy"))
            files[lowerCase(name.substr(0, name.size() - 4))] = std::move(content);
    const std::vector<std::string> names = files | std::views::keys | std::ranges::to<std::vector>();
    if (names.empty())
        fail("It is a zip archive without NumPy arrays. Save a spreadsheet as CSV.");
    const auto take = [&](std::initializer_list<std::string> wanted) -> std::optional<Array> {
        for (const std::string& name : wanted)
            if (const auto file = files.extract(name))
                return orFail(decodeNpy(file.mapped()));
        return std::nullopt;
    };
    const std::optional<Array> y =
        !targets.empty() ? take({lowerCase(targets)})
                         : take({"y_train", "train_labels", "y", "labels", "label", "targets", "target", "arr_1"});
    const std::optional<Array> x = take({"x_train", "train_images", "x", "images", "inputs", "data", "features",
                                         files.size() == 1 ? files.begin()->first : "arr_0"});
    if (!x || !y)
        fail("It holds {}, and it is not clear which are the {}. Call the arrays x and y.", listed(names),
             y ? "inputs" : "targets");
    const std::optional<Array> testX = take({"x_test", "test_images"});
    const std::optional<Array> testY = take({"y_test", "test_labels"});
    return testX && testY ? withHeldOut({*x, *y}, {*testX, *testY}) : DataSet{*x, *y};
}

std::optional<fs::path> idxFileIn(const fs::path& folder) {
    for (const char* name : {"train-images-idx3-ubyte", "train-images-idx3-ubyte.gz", "train-images.idx3-ubyte"})
        if (std::error_code ignored; fs::exists(folder / name, ignored))
            return folder / name;
    return std::nullopt;
}

DataSet readDataFile(const fs::path& path, const DataSource& source, const DataOptions& options) {
    return withContent(path, [&](std::string_view bytes) {
        const std::optional<fs::path> targets =
            source.targets.empty() ? std::nullopt : std::optional(options.folder / source.targets);
        const std::vector known = options.model ? inputNamesOf(*options.model) : std::vector<std::string>();
        DataSet data = isZip(bytes)                   ? fromArchive(bytes, source.targets)
                       : isNpy(bytes) || isIdx(bytes) ? fromArrays(decodeArray(bytes), path, targets)
                       : isProse(path, bytes)         ? readTextData(bytes, source.tokens)
                                                      : readCsv(bytes, source.targets, known);
        checkData(data);
        return data;
    });
}

void requireFinite(const Array& array, std::string_view what) {
    if (!isFloat(array.type()) && !isInteger(array.type()) && array.type() != ElementType::Bool)
        fail("Its {} are {}, where numbers are needed.", what, nameOf(array.type()));
    if (!isFloat(array.type()))
        return;
    const Array numbers = array.as(ElementType::Float32);
    const auto bad =
        std::ranges::find_if_not(numbers.values<float>(), [](float value) { return std::isfinite(value); });
    const int64_t at = bad - numbers.values<float>().begin();
    if (const int64_t width = array.size() / array.shape()[0]; at < array.size())
        fail("Example {} has {} at place {} of its {}.", at / width + 1, array.elementText(at), at % width + 1, what);
}

} // namespace

void checkData(const DataSet& data) {
    if (data.inputs.rank() == 0 || data.inputs.size() == 0 || data.targets.rank() == 0 || data.targets.size() == 0)
        fail("It holds no examples.");
    if (data.targets.shape()[0] != data.size())
        fail("It has {} but {}.", counted(data.size(), "example"), counted(data.targets.shape()[0], "target"));
    if (data.columns.empty())
        requireFinite(data.inputs, "inputs");
    requireFinite(data.targets, "targets");
}

Result<DataSet> loadData(const DataSource& source, const DataOptions& options) {
    if (options.model && isAttached(*options.model, source.name))
        return loadAttachedData(source, options);
    return attempt([&] {
        if (source.name.empty())
            fail("No data set is chosen.");
        if (const auto found = std::ranges::find(builtInData(), lowerCase(source.name), &BuiltInData::name);
            found != builtInData().end())
            return found->make(source);
        std::error_code ignored;
        const fs::path path = options.folder / source.name;
        const std::optional<fs::path> file = fs::is_directory(path, ignored) ? idxFileIn(path) : path;
        return file ? readDataFile(*file, source, options)
                    : orFail(attemptOnFile(path, [&] { return readPictureFolder(path, source.side, options); }));
    });
}

std::vector<fs::path> filesOf(const DataSource& source, const fs::path& folder) {
    std::error_code ignored;
    std::vector files{folder / source.name};
    if (!source.targets.empty() && fs::is_regular_file(folder / source.targets, ignored))
        files.push_back(folder / source.targets);
    const auto isArray = [](std::string_view bytes) { return isNpy(bytes) || isIdx(bytes); };
    if (attempt([&] { return withContent(files[0], isArray); }).value_or(false))
        for (const auto& file :
             {labelsBeside(files[0]), testFileBeside(files[0]), testFileBeside(files[0]).and_then(labelsBeside)})
            if (file)
                files.push_back(*file);
    return files;
}

bool hasClasses(const DataSet& data) {
    constexpr int64_t kMostInATable = 20;
    const int64_t classes = std::ssize(wholeTargets(data));
    return !data.classNames.empty() ||
           (classes > 0 && 2 * classes <= data.size() && (classes <= kMostInATable || data.columns.empty()));
}

std::vector<int64_t> wholeTargets(const DataSet& data) {
    constexpr double kLargestClass = 1 << 24;
    std::set<int64_t> values;
    for (const double value :
         data.targets.size() == data.size() ? data.targets.toVector<double>() : std::vector<double>()) {
        if (value != std::floor(value) || std::abs(value) > kLargestClass)
            return {};
        values.insert(static_cast<int64_t>(value));
    }
    return {values.begin(), values.end()};
}

std::string describe(const DataSet& data) {
    if (data.isText)
        return text("A text of {}, with a vocabulary of {}", counted(data.size(), "token"),
                    withSeparators(std::ssize(data.classNames)));
    const int64_t each = data.inputs.size() / data.size();
    return text("{} of {}, {}", counted(data.size(), "example"),
                data.inputs.rank() > 2 ? shapeText(data.exampleShape())
                                       : counted(each, data.columns.empty() ? "number" : "column"),
                hasClasses(data) ? "in " + counted(std::ssize(wholeTargets(data)), "class", "classes")
                                 : "with " + counted(data.targets.size() / data.size(), "target") + " each");
}

} // namespace tensorloom
