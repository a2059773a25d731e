#include "engine/training/task.h"

#include "engine/autodiff/gradients.h"
#include "engine/graph/queries.h"
#include "engine/runtime/inputs.h"
#include "engine/tensor/strided.h"
#include "engine/training/csv.h"
#include "engine/training/loss.h"
#include "engine/training/picture_data.h"
#include "engine/training/setup_edits.h"
#include "engine/training/text_data.h"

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

// The shape of one example as the input takes it, and whether its channels move for that.
std::optional<std::pair<Shape, bool>> fitInput(const ValueType& type, const Shape& natural, const Shape& given) {
    if (!type.isTensor() || !type.dims || type.dims->empty())
        return std::nullopt;
    const Dims wanted(type.dims->begin() + 1, type.dims->end());
    const auto accepts = [&](const Shape& shape) {
        return std::ranges::equal(wanted, shape,
                                  [](const Dim& dim, int64_t size) { return dim.number().value_or(size) == size; });
    };
    if (accepts(natural))
        return std::pair(natural, hasChannelsLast(given));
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
    const auto fit = fitInput(type, naturalShape(data), data.exampleShape());
    if (!fit)
        throw Error(problemAt(model, inputs.front().tensor,
                              text("It takes {}, with the batch first, but each example is {}.", type.text(),
                                   shapeText(naturalShape(data)))));
    if (task.predictsTokens && !isInteger(type.element))
        throw Error(
            problemAt(model, inputs.front().tensor, "A text's tokens are whole numbers, so it has to be int64."));
    task.input = inputs.front().tensor;
    task.inputType = {type.element, toDims(fit->first)};
    task.movesChannels = fit->second;
    task.fixedBatch = type.dims->front().number();
    task.inputs = data.inputs;
}

// A table with none of the model's columns is another data set. One with only some is most likely a mistake.
void requireSameColumns(Task& task, const Model& model, const DataSet& data) {
    const std::vector<std::string> known = inputNamesOf(model);
    std::vector<std::string> names;
    for (const DataColumn& column :
         data.hasHeader || task.columns.size() == known.size() ? data.columns : std::vector<DataColumn>())
        names.push_back(column.name);
    const auto offered = names | std::views::transform(columnKey) | std::ranges::to<std::set>();
    std::vector<std::string> missing = known;
    std::erase_if(missing, [&](const std::string& name) { return offered.contains(columnKey(name)); });
    if (missing.empty())
        return;
    if (missing.size() < known.size())
        fail("The model was trained on the columns {}, but the table has no {}. Its inputs are {}.", listed(known),
             listed(missing, "or"), listed(names));
    task.warnings.push_back(text("The model was trained on the columns {}. The data names none of them, so its inputs "
                                 "are taken in its own order.",
                                 listed(known)));
}

// An output as large as the input, which the targets do not fit, is the input's reconstruction.
bool isAutoencoder(const Task& task, const Model& model, const DataSet& data, const Shape& output) {
    const int64_t scores = elementCount(output) / output[0];
    const std::optional<bool> stated = trainingSetupOf(model).reconstructs;
    if (stated == true && scores != data.inputs.size() / data.size())
        fail("An autoencoder gives its {} back, but the output has {}.",
             counted(data.inputs.size() / data.size(), "input"), scores);
    if (stated)
        return *stated;
    if (!task.columns.empty() || scores != data.inputs.size() / data.size() ||
        scores == data.targets.size() / data.size() || task.loss == Loss::CrossEntropy)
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

// Tokens keep the places that the model has for them, where it has them all.
void fitTokens(Task& task, const Model& model, const DataSet& data, TensorId output, const Shape& shape) {
    const std::vector<std::string>& known = annotationsOf(model[output]).labels;
    std::vector<int64_t> places;
    for (const std::string& token : data.classNames)
        places.push_back(std::ranges::find(known, token) - known.begin());
    const bool knowsAll = !std::ranges::contains(places, std::ssize(known)) && std::ssize(known) == shape.back();
    task.classNames = knowsAll ? known : data.classNames;
    task.namesClasses = true;
    task.loss = Loss::CrossEntropy;
    if (shape != Shape{shape[0], data.inputs.shape()[1], std::ssize(task.classNames)})
        throw Error(
            problemAt(model, output,
                      text("It is {}, but must have a score for each of the {} entries of the vocabulary, after each "
                           "of an example's {}.",
                           shapeText(shape), task.classNames.size(), counted(data.inputs.shape()[1], "token"))));
    for (Array* tokens : {&task.inputs, &task.targets})
        if (knowsAll && known != data.classNames)
            *tokens = rowsOf(Array::list(places), tokens->toVector<int64_t>()).reshaped(tokens->shape());
}

void fitTargets(Task& task, const Model& model, const DataSet& given) {
    const Bindings sizes =
        orFail(bindSymbols(model, {{task.input, task.inputsOf(Shape(task.fixedBatch.value_or(1), 0))}}));
    const Shapes shapes = inferShapes(model, {.bindings = sizes});
    if (const Diagnostic* error = shapes.firstError())
        throw Error(*error);
    const bool hasOwnLoss = !markedLosses(model).empty();
    const Loss likely = hasOwnLoss ? Loss::CrossEntropy : likelyLoss(model, shapes);
    const TensorId output = predictionsOf(model);
    const Shape shape = shapes.type(output).shape().value_or(Shape{});
    if (shape.empty() || shape[0] != task.fixedBatch.value_or(1))
        throw Error(problemAt(
            model, output,
            text("It is {}, but must have a result for each example of the batch.", shapes.type(output).text())));
    if (task.predictsTokens)
        return fitTokens(task, model, given, output, shape);
    const int64_t scores = elementCount(shape) / shape[0];

    task.loss = hasOwnLoss ? likely : trainingSetupOf(model).loss;
    if (isAutoencoder(task, model, given, shape)) {
        task.reconstructs = true;
        task.loss = task.loss == Loss::Automatic ? Loss::SquaredError : task.loss;
        if (!trainingSetupOf(model).reconstructs)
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
        squashing && !hasOwnLoss && task.loss == Loss::CrossEntropy && model[squashing].is(Trait::SharesOut))
        task.warnings.push_back(
            text("Cross-entropy has a Softmax of its own. To avoid doubling it, the loss reads the scores before {}.",
                 describe(model, squashing)));
}

// A number to be predicted from a prepared table is standardised like its columns.
void scaleTargets(Task& task, const Model& model, const DataSet& data) {
    if (task.columns.empty() || task.reconstructs || task.loss < Loss::SquaredError || !task.classNames.empty() ||
        squashingOpOf(model))
        return;
    std::vector<float> values = task.targets.toVector<float>();
    const std::vector<PreparedColumn>& known = annotationsOf(model[predictionsOf(model)]).columns;
    task.scaledTarget = !known.empty() && known.front().name == data.targetName
                            ? known.front()
                            : standardised(data.targetName, values, task.training);
    for (float& value : values)
        value = static_cast<float>((value - task.scaledTarget->mean) / task.scaledTarget->deviation);
    task.targets = Array::list(values);
}

// Splits the examples, and gives them as a model is to get them: a text in windows, and a table's columns as features.
DataSet preparedFor(Task& task, const Model& model, const DataSet& given) {
    const TrainingSetup setup = trainingSetupOf(model);
    const std::vector<Declaration> inputs = openInputs(model);
    const Dims dims = inputs.empty() ? Dims{} : inputs.front().type.dims.value_or(Dims{});
    const std::optional<int64_t> length =
        dims.size() == 2 && isInteger(inputs.front().type.element) ? dims[1].number() : std::nullopt;
    DataSet data = given.isText
                       ? windowsOf(given, std::max<int64_t>(1, length.value_or(setup.data.context)), setup.validation)
                       : given;
    task.predictsTokens = given.isText;
    std::tie(task.training, task.heldOut) = splitOf(data, given.isText ? TrainingSetup{.validation = 0} : setup);
    if (!data.columns.empty()) {
        const Preparation plan = prepare(model, data, task.training);
        task.reading = plan.summary(data) + (data.remarks.empty() ? "" : " " + data.remarks);
        task.inputNames = data.hasHeader ? plan.featureNames() : std::vector<std::string>();
        task.columns = plan.isPlain ? std::vector<PreparedColumn>() : plan.made();
        data.inputs = plan.appliedTo(data);
    }
    if (const Shape natural = naturalShape(data);
        setup.data.side && isPicture(natural) && natural != Shape{natural[0], *setup.data.side, *setup.data.side})
        data.inputs =
            picturesOf(data, Shape(std::from_range, std::views::iota(int64_t{0}, data.size())), setup.data.side);
    return data;
}

void checkBatch(Task& task, const TrainingSetup& setup) {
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

Result<Task> makeTask(const Model& model, const DataSet& given) {
    return attempt([&] {
        const TrainingSetup setup = trainingSetupOf(model);
        orFail(checkSetup(setup));
        checkData(given);
        Task task;
        const DataSet data = preparedFor(task, model, given);
        requireSameColumns(task, model, data);
        fitInputs(task, model, data);
        checkBatch(task, setup);
        task.targets = data.targets;
        if (markedLosses(model).empty() || predictionsOf(model)) {
            fitTargets(task, model, data);
            scaleTargets(task, model, data);
        }
        return task;
    });
}

std::pair<std::vector<int64_t>, std::vector<int64_t>> splitOf(const DataSet& data, const TrainingSetup& setup) {
    std::vector<int64_t> all(data.size());
    std::ranges::iota(all, 0);
    if (data.heldOut == 0)
        shuffle(all, setup.seed);
    const int64_t held =
        data.heldOut > 0 ? data.heldOut : static_cast<int64_t>(setup.validation * static_cast<double>(data.size()));
    return {{all.begin(), all.end() - held}, {all.end() - held, all.end()}};
}

DataForm formOf(const Model& model, const DataSet& given) {
    const TrainingSetup setup = trainingSetupOf(model);
    Task task;
    const DataSet data = preparedFor(task, model, given);
    DataForm form{.example = naturalShape(data), .given = data.exampleShape(), .isText = given.isText};
    const int64_t inputs = elementCount(form.example);
    const int64_t targets = data.targets.size() / data.size();
    const std::vector<int64_t> whole = wholeTargets(data);
    if (given.isText) {
        form.element = ElementType::Int64;
        form.outputs = std::ssize(data.classNames);
        return form;
    }
    const bool classifies =
        setup.loss == Loss::Automatic ? hasClasses(data) : setup.loss == Loss::CrossEntropy && !whole.empty();
    form.outputs = setup.reconstructs == true ? inputs : classifies ? std::ssize(whole) : targets;
    if (classifies && setup.reconstructs != true && whole.front() >= 0 && data.classNames.empty())
        form.otherOutputs.push_back(whole.back() + 1);
    if (setup.reconstructs != true && setup.loss == Loss::Automatic && (whole.size() == 2 || data.classNames.empty()))
        form.otherOutputs.push_back(targets);
    if (!setup.reconstructs && task.columns.empty() && inputs > 2 * std::ssize(whole))
        form.otherOutputs.push_back(inputs);
    return form;
}

Array picturesOf(const DataSet& data, std::span<const int64_t> examples, std::optional<int64_t> side) {
    const Task plain{.inputType = {ElementType::Float32, toDims(naturalShape(data))},
                     .movesChannels = hasChannelsLast(data.exampleShape()),
                     .inputs = data.inputs};
    return side ? resizedPictures(plain.inputsOf(examples), *side) : plain.inputsOf(examples);
}

bool takes(const ValueType& input, const DataForm& form) {
    return (!form.isText || isInteger(input.element)) && fitInput(input, form.example, form.given);
}

void shuffle(std::span<int64_t> examples, uint64_t seed) {
    std::mt19937_64 generator(seed);
    for (size_t left = examples.size(); left > 1; --left)
        std::swap(examples[left - 1], examples[generator() % left]);
}

} // namespace tensorloom
