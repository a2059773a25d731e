#include "engine/precision/examples.h"

#include "engine/base/platform.h"
#include "engine/generation/text_inputs.h"
#include "engine/generation/tokenizer.h"
#include "engine/graph/queries.h"
#include "engine/media/text_files.h"
#include "engine/onnx/value_file.h"
#include "engine/runtime/inputs.h"
#include "engine/shapes/inference.h"
#include "engine/shapes/symbols.h"
#include "engine/tensor/npy.h"
#include "engine/training/archives.h"
#include "engine/training/task.h"

namespace tensorloom {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostRuns = 128;

// The same on every machine, so that two readings hold the same examples out.
template <class T>
std::vector<T> spreadOver(const std::vector<T>& all, int64_t most = kMostRuns) {
    const int64_t count = std::min(most, std::ssize(all));
    std::vector<T> some;
    for (int64_t index = 0; index < count; ++index)
        some.push_back(all[index * std::ssize(all) / count]);
    return some;
}

// So few that there are many runs, and so many that tiny rows do not cost a run each.
int64_t rowsOfARun(int64_t rows, int64_t elementsOfARow) {
    return std::clamp<int64_t>(std::min(rows / 8, 65536 / std::max<int64_t>(elementsOfARow, 1)), 1, 64);
}

class ExampleReader {
public:
    ExampleReader(const Model& model, const ExampleSource& source, std::stop_token stop)
        : m_model(model), m_inputs(fedInputs(model)), m_source(source), m_path(source.path), m_stop(std::move(stop)) {}

    std::vector<ExampleRun> read() {
        if (m_inputs.empty())
            fail("The model has no inputs to give examples to.");
        const std::string extension = lowerCase(m_path.extension().string());
        if (!m_source.arrays.empty())
            addArrays(m_source.arrays);
        else if (std::error_code ignored; fs::is_directory(m_path, ignored))
            readFolder();
        else if (extension == ".txt" && tokenInputOf(m_model))
            readTexts();
        else if ((extension == ".npy" && m_source.targets.empty()) || extension == ".npz")
            readArrays();
        if (m_examples.empty())
            readDataSet();
        return std::move(m_examples);
    }

private:
    void add(const Values& values, std::vector<int64_t> classes = {}, int64_t rows = 1) {
        if (m_stop.stop_requested())
            fail("Reading the examples was cancelled.");
        orFail(bindSymbols(m_model, values));
        ExampleRun& example = m_examples.emplace_back(ExampleRun{.classes = std::move(classes), .rows = rows});
        for (const Declaration& input : m_inputs) {
            const std::string& name = m_model[input.tensor].name;
            if (values.contains(input.tensor))
                example.inputs.emplace_back(name, values.at(input.tensor));
            else if (!input.type.isOptional && !annotationsOf(m_model[input.tensor]).fixedValue)
                fail("It has nothing for the input '{}'.", name);
        }
    }

    void readFolder() {
        std::vector<fs::path> sets;
        std::vector<fs::path> pictures;
        std::error_code error;
        for (fs::recursive_directory_iterator entry(m_path, error); !error && entry != decltype(entry)();
             entry.increment(error)) {
            if (entry->path().filename().string().starts_with('.'))
                entry.disable_recursion_pending();
            else if (entry->path().filename() == "input_0.pb")
                sets.push_back(entry->path().parent_path());
            else if (isPictureFile(entry->path()))
                pictures.push_back(entry->path());
        }
        if (error)
            fail("It cannot be read: {}.", lowerCase(error.message()));
        std::ranges::sort(sets, {}, [](const fs::path& set) { return std::pair(set.native().size(), set); });
        std::ranges::sort(pictures);
        for (const fs::path& set : spreadOver(sets)) {
            Values values;
            for (const auto& [index, input] : std::views::enumerate(m_inputs))
                if (const fs::path file = set / text("input_{}.pb", index); fs::exists(file, error))
                    values[input.tensor] = orFail(readValue(file, input.type));
            if (const Result<void> added = attempt([&] { add(values); }); !added)
                throw Error({.message = added.error().text(), .subject = set.string()});
        }
        if (sets.empty() && !pictures.empty())
            readPictures(pictures);
    }

    // A folder stands for the class of its name or, where there is one for each class, of its place.
    std::map<fs::path, int64_t> classesOfFolders(const std::vector<fs::path>& pictures, const Shapes& shapes) const {
        std::map<fs::path, int64_t> classes;
        for (const fs::path& picture : pictures)
            classes[picture.parent_path()];
        const TensorId scores = m_model.main().outputs.empty() ? TensorId{} : m_model.main().outputs.front().tensor;
        const Shape shape = shapes.type(scores).shape().value_or(Shape{});
        if (shape.size() != 2 || classes.size() < 2)
            return {};
        const std::vector<std::string>& labels = annotationsOf(m_model[scores]).labels;
        const auto named = [&](const fs::path& folder) -> std::optional<int64_t> {
            const std::string name = lowerCase(folder.filename().string());
            const auto label = std::ranges::find(labels, name, lowerCase);
            return label != labels.end() ? label - labels.begin() : numberFrom<int64_t>(name);
        };
        const bool areAllNamed = std::ranges::all_of(classes | std::views::keys, [&](const fs::path& folder) {
            return named(folder).value_or(INT64_MAX) < shape[1];
        });
        for (int64_t place = 0; auto& [folder, kind] : classes)
            kind = areAllNamed ? named(folder).value_or(0) : place++;
        return areAllNamed || std::ssize(classes) == shape[1] ? classes : decltype(classes)();
    }

    void readPictures(const std::vector<fs::path>& pictures) {
        const Shapes shapes = inferShapes(m_model, {.bindings = previewSizes(m_model, inferShapes(m_model)).values});
        const Declaration& input = m_inputs.front();
        const PictureLayout layout = orFail(PictureLayout::of(input.type, shapes.type(input.tensor)));
        PictureOptions options = layout.usualOptions(!trainingSetupOf(m_model).data.name.empty());
        options = {m_source.fit.value_or(options.fit), m_source.range.value_or(options.range), m_source.isBgr};
        const std::map<fs::path, int64_t> classes = classesOfFolders(pictures, shapes);
        for (const fs::path& file : spreadOver(pictures))
            add({{input.tensor, pictureAsInput(orFail(readPictureFile(file)), layout, options)}},
                classes.empty() ? Shape{} : Shape(layout.shape.front(), classes.at(file.parent_path())));
    }

    void readTexts() {
        const fs::path file = m_source.tokenizer.empty() ? Tokenizer::beside(m_path) : fs::path(m_source.tokenizer);
        if (file.empty())
            fail("Texts need the model's tokenizer.json, and there is none beside them or the model.");
        const Tokenizer tokenizer = orFail(Tokenizer::open(file));
        std::vector<std::string> lines = splitAt(orFail(readText(m_path)), '\n');
        for (std::string& line : lines)
            line = line.erase(line.find_last_not_of(" \t") + 1).erase(0, line.find_first_not_of(" \t"));
        std::erase(lines, "");
        if (lines.empty())
            fail("It holds no text.");
        constexpr size_t kMostBytes = 2048;
        for (const std::string& line : spreadOver(lines))
            add(orFail(inputsForTokens(m_model, orFail(tokenizer.encode(line.substr(0, kMostBytes))))));
    }

    // An archive that has targets too is left to readDataSet().
    void readArrays() {
        const auto file = orFail(MappedFile::open(m_path));
        if (!isZip(file->bytes()))
            return addArrays({{"", store(orFail(decodeNpy(file->bytes())))}});
        std::map<std::string, Stored> arrays;
        for (const auto& [name, bytes] : unzip(file->bytes()))
            if (name.ends_with(".npy"))
                arrays[name.substr(0, name.size() - 4)] = store(orFail(decodeNpy(bytes)));
        if (arrays.size() == 1 || m_inputs.size() > 1)
            addArrays(arrays);
    }

    // One for each input, with the examples along its first axis.
    void addArrays(const std::map<std::string, Stored>& named) {
        std::map<TensorId, Array> arrays;
        for (const Declaration& input : m_inputs) {
            const std::string& name = m_model[input.tensor].name;
            const auto found = m_inputs.size() == 1 && named.size() == 1 ? named.begin() : named.find(name);
            if (found == named.end())
                fail("It has no array named '{}', and needs one for each input.", name);
            const Array array = orFail(found->second->load());
            if (array.rank() == 0 || array.size() == 0 ||
                (!arrays.empty() && array.shape()[0] != arrays.begin()->second.shape()[0]))
                fail("Its arrays need the same number of examples along their first axes.");
            arrays[input.tensor] = array;
        }
        const Array& first = arrays.at(m_inputs.front().tensor);
        const Dims dims = m_inputs.front().type.dims.value_or(Dims(first.rank()));
        const bool hasBatch = std::ssize(dims) == first.rank();
        const int64_t rows = first.shape()[0];
        const int64_t batch =
            !hasBatch ? 1 : std::max<int64_t>(1, dims[0].number().value_or(rowsOfARun(rows, first.size() / rows)));
        for (const int64_t run : spreadOver(Shape(std::from_range, std::views::iota(int64_t{0}, rows / batch)))) {
            Values values;
            for (const Declaration& input : m_inputs) {
                const Array& all = arrays.at(input.tensor);
                Shape shape = all.shape();
                shape[0] = batch;
                shape.erase(shape.begin(), shape.begin() + (hasBatch ? 0 : 1));
                values[input.tensor] = all.part(run * batch * (all.size() / rows), shape).as(input.type.element).copy();
            }
            add(values, {}, batch);
        }
        if (m_examples.empty())
            fail("It has {}, and the model takes {} at once.", counted(rows, "example"), batch);
    }

    void readDataSet() {
        const DataSet data = orFail(loadData({m_source.path, m_source.targets}, {.model = &m_model, .stop = m_stop}));
        const Task task = orFail(makeTask(m_model, data));
        const int64_t batch = task.fixedBatch.value_or(rowsOfARun(data.size(), data.inputs.size() / data.size()));
        Shape order(std::from_range, std::views::iota(int64_t{0}, data.size()));
        shuffle(order, 0);
        const Shape classes = task.classNames.empty() ? Shape{} : task.targets.toVector<int64_t>();
        for (const auto rows :
             order | std::views::chunk(batch) | std::views::take(std::min(kMostRuns, data.size() / batch))) {
            Shape ofRows;
            for (const int64_t row : rows | std::views::take(std::ssize(classes) == data.size() ? batch : 0))
                ofRows.push_back(classes[row]);
            add({{task.input, task.inputsOf(rows)}}, ofRows, batch);
        }
        if (m_examples.empty())
            fail("It has {}, and the model takes {} at once.", counted(data.size(), "example"), batch);
    }

    const Model& m_model;
    std::vector<Declaration> m_inputs;
    const ExampleSource& m_source;
    fs::path m_path;
    std::stop_token m_stop;
    std::vector<ExampleRun> m_examples;
};

} // namespace

Values ExampleRun::valuesFor(const Model& model) const {
    const std::vector<Declaration> wanted = fedInputs(model);
    Values values;
    for (const auto& [place, input] : std::views::enumerate(wanted)) {
        const std::string& name = model[input.tensor].name;
        auto given = std::ranges::find(inputs, name, [](const auto& entry) { return entry.first; });
        if (given == inputs.end() && inputs.size() == wanted.size())
            given = inputs.begin() + place;
        if (given == inputs.end() && !input.type.isOptional && !annotationsOf(model[input.tensor]).fixedValue)
            fail("The examples have nothing for the input '{}'.", name);
        if (given == inputs.end())
            continue;
        const Value& value = given->second;
        const bool converts =
            value.kind() == Value::Kind::Tensor && isFloat(value.element()) && isFloat(input.type.element);
        values[input.tensor] = converts ? value.array().as(input.type.element) : value;
    }
    return orFail(withRandomInputs(model, values));
}

std::vector<ExampleRun> randomExamples(const Model& model, const Bindings& sizes) {
    std::vector<ExampleRun> examples(2);
    for (uint64_t seed = 0; ExampleRun& example : examples) {
        const Values values = orFail(withRandomInputs(model, {}, sizes, ++seed));
        for (const Declaration& input : fedInputs(model))
            if (values.contains(input.tensor))
                example.inputs.emplace_back(model[input.tensor].name, values.at(input.tensor));
    }
    return examples;
}

Result<std::vector<ExampleRun>> readExamples(const Model& model, const ExampleSource& source,
                                             const std::stop_token& stop) {
    return attemptOnFile(source.path, [&] { return ExampleReader(model, source, stop).read(); });
}

} // namespace tensorloom
