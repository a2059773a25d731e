#include "engine/training/task.h"

#include "engine/autodiff/gradients.h"
#include "engine/graph/queries.h"
#include "engine/runtime/inputs.h"
#include "engine/tensor/strided.h"
#include "engine/training/csv.h"
#include "engine/training/loss.h"
#include "engine/training/setup_edits.h"

#include <numeric>
#include <random>

namespace tensorloom {
namespace {

using Loss = TrainingSetup::Loss;

constexpr float kBrightest = 255;

Array rowsOf(const Array& array, std::span<const int64_t> rows) {
    Shape shape = array.shape();
    const int64_t width = array.size() / std::exchange(shape[0], std::ssize(rows));
    Array picked(array.type(), shape);
    for (int64_t row = 0; row < std::ssize(rows); ++row)
        picked.copyFrom(row * width, array, rows[row] * width, width);
    return picked;
}

bool hasChannelsLast(const Shape& example) {
    return example.size() == 3 && example[2] <= 4 && example[0] > 4;
}

// What an input made for this data takes: pictures have their channels first.
Shape naturalShape(const DataSet& data) {
    Shape shape = data.exampleShape();
    if (hasChannelsLast(shape))
        std::ranges::rotate(shape, shape.end() - 1);
    if (shape.empty() || (shape.size() == 2 && !(isInteger(data.inputs.type()) && bitsOf(data.inputs.type()) > 8)))
        shape.insert(shape.begin(), 1);
    return shape;
}

std::vector<Declaration> openInputs(const Model& model) {
    std::vector<Declaration> inputs = fedInputs(model);
    std::erase_if(inputs,
                  [&](const Declaration& input) { return annotationsOf(model[input.tensor]).fixedValue.has_value(); });
    return inputs;
}

// The shape of one example as the input takes it, and whether its channels move for that.
std::optional<std::pair<Shape, bool>> fitInput(const ValueType& type, const DataSet& data) {
    if (!type.isTensor() || !type.dims || type.dims->empty())
        return std::nullopt;
    const Dims wanted(type.dims->begin() + 1, type.dims->end());
    const auto accepts = [&](const Shape& shape) {
        return std::ranges::equal(wanted, shape,
                                  [](const Dim& dim, int64_t size) { return dim.number().value_or(size) == size; });
    };
    const Shape given = data.exampleShape();
    if (accepts(naturalShape(data)))
        return std::pair(naturalShape(data), hasChannelsLast(given));
    if (accepts(given))
        return std::pair(given, false);
    const std::optional<Shape> fixed = toShape(wanted);
    return fixed && elementCount(*fixed) == elementCount(given) ? std::optional(std::pair(*fixed, false))
                                                                : std::nullopt;
}

void fitInputs(Task& task, const Model& model, const DataSet& data) {
    const std::vector<Declaration> inputs = openInputs(model);
    if (inputs.empty())
        fail("The model has no input for the examples, other than those with a fixed value.");
    if (const size_t most = markedLosses(model).empty() ? 1 : 2; inputs.size() > most)
        throw Error(
            problemAt(model, inputs[most].tensor, "The data set has nothing for this input. Give it a fixed value."));
    const ValueType& type = inputs.front().type;
    const auto fit = fitInput(type, data);
    if (!fit)
        throw Error(problemAt(model, inputs.front().tensor,
                              text("It takes {}, with the batch first, but each example is {}.", type.text(),
                                   shapeText(naturalShape(data)))));
    task.input = inputs.front().tensor;
    task.inputType = {type.element, toDims(fit->first)};
    task.movesChannels = fit->second;
    task.fixedBatch = type.dims->front().number();
    task.inputs = data.inputs;
}

// A table with none of the model's columns is another data set. One with only some is most likely a mistake.
void requireSameColumns(Task& task, const Model& model, const DataSet& data) {
    const std::vector<std::string> known = inputNamesOf(model);
    task.inputNames = data.inputNames;
    if (known.empty() || std::ranges::equal(known, data.inputNames, {}, columnKey, columnKey))
        return;
    const auto offered = data.inputNames | std::views::transform(columnKey) | std::ranges::to<std::set>();
    std::vector<std::string> missing = known;
    std::erase_if(missing, [&](const std::string& name) { return offered.contains(columnKey(name)); });
    if (missing.empty())
        fail("The model was trained on the columns {}, and the table's cannot be matched to them: it has {}.",
             listed(known), listed(data.inputNames));
    if (missing.size() < known.size())
        fail("The model was trained on the columns {}, but the table has no {}. Its inputs are {}.", listed(known),
             listed(missing, "or"), listed(data.inputNames));
    task.warnings.push_back(text("The model was trained on the columns {}. The data names none of them, so its inputs "
                                 "are taken in its own order.",
                                 listed(known)));
}

// An output as large as the input, which the targets do not fit, is the input's reconstruction.
bool isAutoencoder(const Task& task, const Model& model, const DataSet& data, const Shape& output) {
    const int64_t scores = elementCount(output) / output[0];
    if (scores != data.inputs.size() / data.size() || scores == data.targets.size() / data.size() ||
        task.loss == Loss::CrossEntropy)
        return false;
    const OpId squashing = squashingOpOf(model);
    const int64_t classes = std::ssize(wholeTargets(data));
    return task.loss != Loss::Automatic ||
           ((!squashing || !model[squashing].is(Trait::SharesOut)) && (output.size() > 2 || scores > 2 * classes));
}

// Of each of `names` among the model's classes. Empty unless it has them all.
std::vector<int64_t> placesAmong(const std::vector<std::string>& known, const std::vector<std::string>& names) {
    std::vector<int64_t> places;
    for (const std::string& name : names) {
        auto found = std::ranges::find(known, name);
        if (found == known.end())
            found = std::ranges::find(known, columnKey(name), columnKey);
        if (found == known.end() || std::ranges::contains(places, found - known.begin()))
            return {};
        places.push_back(found - known.begin());
    }
    return places;
}

// Words that the model knows, and whole numbers that already count its scores, keep their places. Others are ranked.
void numberClasses(Task& task, const DataSet& data, const std::vector<int64_t>& values, int64_t scores,
                   const std::vector<std::string>& known) {
    if (const std::vector<int64_t> places = placesAmong(known, data.classNames);
        !places.empty() && std::ssize(known) <= scores) {
        task.targets = rowsOf(Array::list(places), data.targets.toVector<int64_t>());
        task.classNames = known;
        return;
    }
    task.namesClasses = known.empty() || !data.classNames.empty();
    if (task.namesClasses && !known.empty())
        task.warnings.push_back(
            text("The model's classes were {}. They become the data's: {}.", listed(known), listed(data.classNames)));
    if (std::ssize(values) > scores)
        fail("The data has {}{}, but the model's output tells only {} apart. Give its last layer {} outputs.",
             counted(std::ssize(values), "class", "classes"),
             data.classNames.empty() ? "" : " (" + listed(data.classNames) + ")", scores, values.size());
    const bool keepsPlaces = values.front() >= 0 && values.back() < scores;
    std::vector<int64_t> classes = data.targets.toVector<int64_t>();
    for (int64_t& value : keepsPlaces ? std::span<int64_t>() : classes)
        value = std::ranges::lower_bound(values, value) - values.begin();
    task.targets = Array::list(classes);
    task.classNames = data.classNames;
    for (int64_t index = std::ssize(task.classNames); index < (keepsPlaces ? values.back() + 1 : std::ssize(values));
         ++index)
        task.classNames.push_back(std::to_string(keepsPlaces ? index : values[index]));
}

// Rows of zeros with a single 1 become the place of that 1.
std::optional<DataSet> fromOneHot(const DataSet& data, int64_t scores) {
    if (scores < 2 || data.targets.shape() != Shape{data.size(), scores})
        return std::nullopt;
    const std::vector<float> all = data.targets.toVector<float>();
    std::vector<int64_t> classes;
    for (const auto row : all | std::views::chunk(scores)) {
        if (std::ranges::count(row, 1.0F) != 1 || std::ranges::count(row, 0.0F) != scores - 1)
            return std::nullopt;
        classes.push_back(std::ranges::find(row, 1.0F) - row.begin());
    }
    return DataSet{data.inputs, Array::list(classes)};
}

void fitTargets(Task& task, const Model& model, const DataSet& given) {
    const int64_t first = 0;
    const Bindings sizes =
        orFail(bindSymbols(model, {{task.input, task.inputsOf(Shape(task.fixedBatch.value_or(1), first))}}));
    const Shapes shapes = inferShapes(model, {.bindings = sizes});
    if (const Diagnostic* error = shapes.firstError())
        throw Error(*error);
    const Loss likely = likelyLoss(model, shapes);
    const TensorId output = model.main().outputs.front().tensor;
    const Shape shape = shapes.type(output).shape().value_or(Shape{});
    if (shape.empty() || shape[0] != task.fixedBatch.value_or(1))
        throw Error(problemAt(
            model, output,
            text("It is {}, but must have a result for each example of the batch.", shapes.type(output).text())));
    const int64_t scores = elementCount(shape) / shape[0];

    task.loss = trainingSetupOf(model).loss;
    if (isAutoencoder(task, model, given, shape)) {
        task.reconstructs = true;
        task.loss = task.loss == Loss::Automatic ? Loss::SquaredError : task.loss;
        task.warnings.push_back(
            text("The output has as many numbers as the input, so the model is trained as an "
                 "autoencoder, to give its input back. To classify, choose the loss cross-entropy."));
        return;
    }
    const bool mayBeClasses =
        task.loss == Loss::CrossEntropy || (task.loss == Loss::Automatic && likely == Loss::CrossEntropy);
    const DataSet data = (mayBeClasses ? fromOneHot(given, scores) : std::nullopt).value_or(given);
    const std::vector<int64_t> values = wholeTargets(data);
    const int64_t each = data.targets.size() / data.size();
    if (task.loss == Loss::Automatic)
        task.loss = scores == 1 && (values.size() == 2 || !data.classNames.empty())         ? Loss::BinaryCrossEntropy
                    : each != scores && (!values.empty() || isInteger(data.targets.type())) ? Loss::CrossEntropy
                    : likely == Loss::BinaryCrossEntropy                                    ? likely
                                                                                            : Loss::SquaredError;
    task.targets = data.targets;
    if (task.loss == Loss::CrossEntropy && shape.size() == 2 && values.empty())
        fail("Cross-entropy needs one class for each example, but the targets are other numbers.");
    if (task.loss == Loss::CrossEntropy && shape.size() == 2)
        numberClasses(task, data, values, scores, annotationsOf(model[output]).labels);
    else if (scores == 1 && !values.empty() && (task.loss == Loss::BinaryCrossEntropy || !data.classNames.empty()))
        numberClasses(task, data, values, 2, annotationsOf(model[output]).labels);
    else if (task.loss != Loss::CrossEntropy && each != scores)
        throw Error(
            problemAt(model, output,
                      text("It has {} for each example, but the targets have {}.", counted(scores, "number"), each)));

    if (const int64_t classes = std::ssize(task.classNames);
        trainingSetupOf(model).loss == Loss::Automatic && classes > 0 && scores > classes)
        task.warnings.push_back(text("The model is trained as a classifier, though it has {} for {}.",
                                     counted(scores, "output"), counted(classes, "class", "classes")));
    if (const OpId squashing = squashingOpOf(model);
        squashing && task.loss == Loss::CrossEntropy && model[squashing].is(Trait::SharesOut))
        task.warnings.push_back(
            text("Cross-entropy has a Softmax of its own. To avoid doubling it, the loss reads the scores before {}.",
                 describe(model, squashing)));
}

void split(Task& task, const DataSet& data, const TrainingSetup& setup) {
    task.training.resize(data.size());
    std::ranges::iota(task.training, 0);
    if (data.heldOut == 0)
        shuffle(task.training, setup.seed);
    const int64_t held =
        data.heldOut > 0 ? data.heldOut : static_cast<int64_t>(setup.validation * static_cast<double>(data.size()));
    task.heldOut.assign(task.training.end() - held, task.training.end());
    task.training.resize(data.size() - held);
    if (std::ssize(task.training) < task.fixedBatch.value_or(1))
        fail("There are {} to train on, fewer than one batch.", counted(std::ssize(task.training), "example"));
    if (task.fixedBatch && *task.fixedBatch != setup.batch)
        task.warnings.push_back(
            text("The model's batch is fixed at {}, so that is the size of each.", *task.fixedBatch));
}

} // namespace

Array Task::inputsOf(std::span<const int64_t> examples) const {
    Array batch = rowsOf(inputs, examples);
    if (movesChannels)
        batch = transposed(batch, Shape{0, 3, 1, 2});
    if (batch.type() == ElementType::UInt8 && isFloat(inputType.element)) {
        batch = batch.as(ElementType::Float32);
        for (float& pixel : batch.writable<float>())
            pixel /= kBrightest;
    }
    Shape shape = *inputType.shape();
    shape.insert(shape.begin(), std::ssize(examples));
    return batch.as(inputType.element).reshaped(shape);
}

Array Task::targetsOf(std::span<const int64_t> examples, const ValueType& type) const {
    const Array batch = (reconstructs ? inputsOf(examples) : rowsOf(targets, examples)).as(type.element);
    Shape shape{std::ssize(examples)};
    for (const Dim& size : type.dims.value_or(Dims{}) | std::views::drop(1))
        shape.push_back(size.number().value_or(0));
    return elementCount(shape) == batch.size() ? batch.reshaped(shape) : batch;
}

Result<Task> makeTask(const Model& model, const DataSet& data) {
    return attempt([&] {
        const TrainingSetup setup = trainingSetupOf(model);
        orFail(checkSetup(setup));
        checkData(data);
        Task task;
        requireSameColumns(task, model, data);
        fitInputs(task, model, data);
        split(task, data, setup);
        task.targets = data.targets;
        if (markedLosses(model).empty())
            fitTargets(task, model, data);
        return task;
    });
}

std::vector<std::string> inputNamesOf(const Model& model) {
    const std::vector<Declaration> inputs = openInputs(model);
    if (inputs.empty() || !inputs.front().type.dims || inputs.front().type.dims->empty())
        return {};
    const std::vector<std::string>& names = annotationsOf(model[inputs.front().tensor]).labels;
    const Dim width = product(std::span(*inputs.front().type.dims).subspan(1));
    return width.number().value_or(std::ssize(names)) == std::ssize(names) ? names : std::vector<std::string>();
}

Result<Snapshot> useData(const Snapshot& model, const DataSource& source, const DataSet& data) {
    TrainingSetup setup = trainingSetupOf(*model);
    setup.data = source;
    return setTrainingSetup(model, setup).transform([&](const Snapshot& chosen) {
        const std::vector<Declaration> inputs = openInputs(*chosen);
        const bool canFollow = std::ranges::all_of(parametersOf(*chosen), [&](TensorId weights) {
            return annotationsOf((*chosen)[weights]).initialiser.has_value();
        });
        if (!inputs.empty() && (inputs.size() > 1 || !canFollow || fitInput(inputs.front().type, data)))
            return chosen;
        ValueType type{ElementType::Float32, toDims(naturalShape(data))};
        type.dims->insert(type.dims->begin(), Dim::symbol("N"));
        ModelEdit edit(chosen);
        std::vector<Declaration> all = chosen->main().inputs;
        if (inputs.empty())
            all.push_back({edit.addTensor(chosen->mainGraph, edit.uniqueTensorName("input")), type});
        else
            std::ranges::find(all, inputs.front().tensor, &Declaration::tensor)->type = type;
        edit.setInputs(chosen->mainGraph, std::move(all));
        return edit.finish();
    });
}

void shuffle(std::span<int64_t> examples, uint64_t seed) {
    std::mt19937_64 generator(seed);
    for (size_t left = examples.size(); left > 1; --left)
        std::swap(examples[left - 1], examples[generator() % left]);
}

} // namespace tensorloom
