#include "engine/training/trainer.h"

#include "engine/graph/queries.h"
#include "engine/runtime/inputs.h"
#include "engine/training/loss.h"
#include "engine/training/optimiser.h"
#include "engine/training/picture_data.h"
#include "engine/training/setup_edits.h"

#include <chrono>
#include <cmath>
#include <random>

namespace tensorloom {
namespace {

constexpr double kDivergedGrowth = 1000;
constexpr double kGoodGrowth = 2;
constexpr int64_t kFewestJudgedAtOnce = 64;
constexpr size_t kMostPredictionsKept = 1 << 16;

double numberIn(const RunResult& result, TensorId tensor) {
    return orFail(result.value(tensor)).array().toVector<double>().front();
}

const ValueType& declaredType(const Model& model, TensorId input) {
    return std::ranges::find(model.main().inputs, input, &Declaration::tensor)->type;
}

// With a loss of its own, a model takes the targets through its second open input, if it has one.
TensorId targetsInputOf(const TrainingStep& step, TensorId examples) {
    for (const Declaration& input : step.targets ? std::vector<Declaration>() : fedInputs(*step.model()))
        if (input.tensor != examples && !annotationsOf((*step.model())[input.tensor]).fixedValue)
            return input.tensor;
    return step.targets;
}

void toProbabilities(std::span<float> scores, const Op* squashing) {
    if (squashing && !squashing->is("LogSoftmax"))
        return;
    const float most = scores.size() == 1 ? std::max(scores[0], 0.0F) : std::ranges::max(scores);
    float sum = scores.size() == 1 ? std::exp(-most) : 0;
    for (float& score : scores)
        sum += score = std::exp(score - most);
    for (float& score : scores)
        score /= sum;
}

} // namespace

Result<std::unique_ptr<Trainer>> Trainer::make(const Snapshot& model, const DataSet& data, const Backend& backend,
                                               int threads) {
    return attempt([&] {
        return std::unique_ptr<Trainer>(
            new Trainer(withOwnStatistics(model), orFail(makeTask(*model, data)), backend, threads));
    });
}

Trainer::Trainer(const Snapshot& model, Task task, const Backend& backend, int threads)
    : m_model(model), m_setup(trainingSetupOf(*model)), m_task(std::make_shared<const Task>(std::move(task))),
      m_backend(backend), m_threads(threads), m_order(m_task->training), m_health(m_model) {
    m_setup.loss = m_task->loss;
    const Shape batch(std::min(batchSize(), std::ssize(m_order)), 0);
    const Bindings sizes = orFail(bindSymbols(*model, {{m_task->input, m_task->inputsOf(batch)}}));
    m_training.step = orFail(makeTrainingStep(orFail(setTrainingSetup(model, m_setup)), {.sizes = sizes}));
    m_setup.memoryBudget.reset();
    m_judging.step = orFail(makeTrainingStep(orFail(setTrainingSetup(model, m_setup)), {.hasOptimiser = false}));
    for (Runnable* runnable : {&m_training, &m_judging})
        runnable->targets = targetsInputOf(runnable->step, m_task->input);
    m_state = firstState(m_training.step);
    m_lastGood = m_state;
    shuffle(m_order, m_setup.seed + 1ULL);
}

double Trainer::epochsDone() const {
    return static_cast<double>(m_epochs.size()) + static_cast<double>(m_next) / static_cast<double>(m_order.size());
}

void Trainer::setRateAndEpochs(double rate, int64_t epochs) {
    m_setup.rate = rate;
    m_setup.epochs = epochs;
}

Values Trainer::batchOf(const Runnable& runnable, std::span<const int64_t> examples) const {
    Values batch{{m_task->input, m_task->inputsOf(examples)}};
    if (runnable.targets)
        batch[runnable.targets] = m_task->targetsOf(examples, declaredType(*runnable.step.model(), runnable.targets));
    return batch;
}

RunResult Trainer::run(Runnable& runnable, Values given, std::vector<TensorId> wanted, const std::stop_token& stop) {
    const int64_t size = given.at(m_task->input).array().shape()[0];
    const std::pair key{size, wanted.size() + (std::ranges::contains(wanted, runnable.step.loss) ? 1 : 0)};
    if (!runnable.sessions.contains(key))
        runnable.sessions.try_emplace(key, Session(runnable.step.model(), m_backend),
                                      orFail(withRandomInputs(*runnable.step.model(), given)));
    auto& [session, fixedInputs] = runnable.sessions.at(key);
    given.insert_range(fixedInputs);
    for (const auto& [tensor, value] : m_state)
        if (&runnable == &m_training || m_model->tensors.find(tensor))
            given[tensor] = value;
    return orFail(
        session.run({std::move(given), std::move(wanted)}, {.stop = stop, .threads = m_threads, .seed = stepSeed()}));
}

std::vector<int64_t> Trainer::classesIn(const Array& predictions) const {
    const std::vector<float> scores = predictions.toVector<float>();
    const bool isProbability = squashingOpOf(*m_model) || m_setup.loss != TrainingSetup::Loss::BinaryCrossEntropy;
    std::vector<int64_t> classes;
    for (const auto row :
         scores | std::views::chunk(m_task->predictsTokens ? predictions.shape().back()
                                                           : predictions.size() / predictions.shape()[0]))
        classes.push_back(row.size() == 1 ? row[0] > (isProbability ? 0.5 : 0)
                                          : std::ranges::max_element(row) - row.begin());
    return classes;
}

std::vector<int64_t> Trainer::classesOf(std::span<const int64_t> examples) const {
    return m_task->targetsOf(examples, {ElementType::Int64}).toVector<int64_t>();
}

int64_t Trainer::stepsInAnEpoch() const {
    return (std::ssize(m_order) + (m_task->fixedBatch ? 0 : batchSize() - 1)) / batchSize();
}

Result<Score> Trainer::step(const std::stop_token& stop) {
    return attempt([&] {
        const auto isEpochOver = [&] { return std::ssize(m_order) - m_next < m_task->fixedBatch.value_or(1); };
        if (!isEpochOver())
            m_lastScore = advance(stop);
        if (!m_divergence && isEpochOver())
            endEpoch(stop);
        return m_lastScore;
    });
}

Score Trainer::advance(const std::stop_token& stop) {
    const auto start = std::chrono::steady_clock::now();
    const TrainingStep& step = m_training.step;
    const auto examples = std::span(m_order).subspan(m_next, std::min(batchSize(), std::ssize(m_order) - m_next));
    const bool hasClasses = !m_task->classNames.empty();
    std::vector<TensorId> wanted{step.loss};
    if (hasClasses)
        wanted.push_back(step.predictions);
    for (const StateUpdate& update : step.updates)
        wanted.push_back(update.after);
    Values given = batchOf(m_training, examples);
    if (const Array pictures = given[m_task->input].array();
        m_setup.augmentation != TrainingSetup::Augmentation::None && isPicture(*m_task->inputType.shape()) &&
        !m_task->reconstructs) {
        const bool mirrors = m_setup.augmentation == TrainingSetup::Augmentation::ShiftsAndFlips;
        given[m_task->input] =
            augmentedPictures(pictures.as(ElementType::Float32), mirrors, stepSeed()).as(pictures.type());
    }
    given[step.rate] = Array::scalar(
        static_cast<float>(rateAt(m_setup, static_cast<int64_t>(m_steps), m_setup.epochs * stepsInAnEpoch())));
    const RunResult result = run(m_training, given, std::move(wanted), stop);

    Score score{numberIn(result, step.loss)};
    const double scale = std::abs(m_firstLoss.value_or(score.loss)) + 1;
    if (!std::isfinite(score.loss) || score.loss > kDivergedGrowth * scale) {
        diverge(score.loss, std::move(given));
        return score;
    }
    m_firstLoss = m_firstLoss.value_or(score.loss);
    if (score.loss <= kGoodGrowth * scale)
        m_lastGood = m_state;
    for (const StateUpdate& update : step.updates)
        m_state[update.before] = orFail(result.value(update.after));

    const auto count = static_cast<double>(examples.size());
    if (hasClasses) {
        const std::vector<int64_t> actual = classesOf(examples);
        double right = 0;
        for (const auto [one, other] :
             std::views::zip(actual, classesIn(orFail(result.value(step.predictions)).array())))
            right += one == other ? 1 : 0;
        score.accuracy = right / static_cast<double>(actual.size());
        m_sums.training.accuracy = m_sums.training.accuracy.value_or(0) + *score.accuracy * count;
    }
    m_sums.training.loss += score.loss * count;
    m_sums.seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    m_next += std::ssize(examples);
    ++m_steps;
    return score;
}

void Trainer::endEpoch(const std::stop_token& stop) {
    const std::vector<int64_t>& judged = m_task->heldOut.empty() ? m_task->training : m_task->heldOut;
    Evaluation evaluation = orFail(evaluate(judged, stop));
    if (!std::isfinite(evaluation.score.loss))
        return diverge(evaluation.score.loss,
                       batchOf(m_training, std::span(m_order).first(std::min(batchSize(), m_next))));
    EpochReport report = std::exchange(m_sums, {});
    const auto count = static_cast<double>(std::exchange(m_next, 0));
    report.training = {report.training.loss / count,
                       report.training.accuracy.transform([&](double right) { return right / count; })};
    if (!m_task->heldOut.empty())
        report.heldOut = evaluation.score;
    m_epochs.push_back(report);
    if (m_setup.patience && (!m_best || evaluation.score.loss < m_best->evaluation.score.loss))
        m_best = {std::ssize(m_epochs), m_state, evaluation};
    m_evaluation = std::move(evaluation);
    if (m_best && isDone()) {
        m_state = m_best->state;
        m_evaluation = m_best->evaluation;
    }
    shuffle(m_order, m_setup.seed + 1 + m_epochs.size());
}

void Trainer::diverge(double loss, Values batch) {
    m_state = m_lastGood;
    m_divergence = {
        m_steps == 0 ? text("The loss is {:.3g} before any training, so the fault lies in the model or the data.", loss)
                     : text("Training diverged at step {}, where the loss became {:.3g}. The last good weights are "
                            "kept. Try a lower learning rate.",
                            withSeparators(static_cast<int64_t>(m_steps) + 1), loss)};
    if (m_training.targets)
        m_divergence->targets = batch.at(m_training.targets).array();
    std::erase_if(batch, [&](const auto& entry) { return !m_model->tensors.find(entry.first); });
    m_divergence->batch = std::move(batch);
    m_divergence->seed = stepSeed();
}

// A fixed batch is filled up with repeats, whose predictions do not count.
Result<Evaluation> Trainer::evaluate(std::span<const int64_t> examples, const std::stop_token& stop) {
    return attempt([&] {
        const TrainingStep& step = m_judging.step;
        Evaluation evaluation{.examplesByClass = Shape(m_task->classNames.size())};
        const bool hasClasses = !m_task->classNames.empty();
        const auto count = static_cast<double>(examples.size());
        double wrong = 0;
        for (const auto chunk :
             examples | std::views::chunk(m_task->fixedBatch.value_or(std::max(kFewestJudgedAtOnce, batchSize())))) {
            Shape batch(chunk.begin(), chunk.end());
            while (std::ssize(batch) < m_task->fixedBatch.value_or(0))
                batch.push_back(batch[batch.size() - chunk.size()]);
            const RunResult result =
                run(m_judging, batchOf(m_judging, batch),
                    step.predictions ? std::vector{step.loss, step.predictions} : std::vector{step.loss}, stop);
            evaluation.score.loss += numberIn(result, step.loss) * static_cast<double>(chunk.size()) / count;
            if (!step.predictions)
                continue;
            const Array predictions = orFail(result.value(step.predictions)).array();
            if (!hasClasses && (evaluation.examples.empty() || evaluation.predictions.size() < kMostPredictionsKept)) {
                evaluation.examples.append_range(chunk);
                evaluation.predictions.append_range(
                    predictions.toVector<float>() |
                    std::views::take(std::ssize(chunk) * predictions.size() / std::ssize(batch)));
            }
            const std::vector<int64_t> classes = hasClasses ? classesOf(chunk) : Shape();
            for (const auto [place, actual, predicted] :
                 std::views::zip(std::views::iota(0), classes, hasClasses ? classesIn(predictions) : Shape())) {
                ++evaluation.examplesByClass[actual];
                wrong += actual == predicted ? 0 : 1;
                if (actual != predicted && !m_task->predictsTokens)
                    evaluation.mistakes.push_back({chunk[place], predicted, actual});
            }
        }
        if (hasClasses)
            evaluation.score.accuracy =
                1 - wrong / std::ranges::fold_left(evaluation.examplesByClass, 0.0, std::plus());
        return evaluation;
    });
}

Result<Array> Trainer::predict(const Array& inputs) {
    return attempt([&] {
        const TensorId output = m_judging.step.predictions;
        if (!output)
            fail("A model with a loss of its own has no predictions to show.");
        const int64_t rows = inputs.shape()[0];
        Shape shape = inputs.shape();
        shape[0] = m_task->fixedBatch.value_or(rows);
        std::vector<float> all;
        for (int64_t first = 0; first < rows; first += shape[0]) {
            Array batch = Array::zeros(inputs.type(), shape);
            const int64_t count = std::min(shape[0], rows - first);
            batch.copyFrom(0, inputs, first * (inputs.size() / rows), count * (inputs.size() / rows));
            const Array made =
                orFail(
                    run(m_judging, {{m_task->input, batch.as(m_task->inputType.element)}}, {output}, {}).value(output))
                    .array();
            all.append_range(made.toVector<float>() | std::views::take(count * made.size() / shape[0]));
        }
        const OpId squashing = squashingOpOf(*m_model);
        for (const auto row : std::span(all) | std::views::chunk(m_task->predictsTokens ? std::ssize(m_task->classNames)
                                                                                        : std::ssize(all) / rows))
            if (!m_task->classNames.empty())
                toProbabilities(row, squashing ? &(*m_model)[squashing] : nullptr);
        return Array::of({rows, std::ssize(all) / rows}, all);
    });
}

// The window is always full, so that one plan serves; its end is blank until the text has filled it.
Result<std::string> Trainer::sampleText(int64_t count) {
    return attempt([&] {
        const int64_t context = m_task->inputs.shape()[1];
        const int64_t vocabulary = std::ssize(m_task->classNames);
        const std::vector<int64_t>& examples = m_task->heldOut.empty() ? m_task->training : m_task->heldOut;
        std::vector<int64_t> tokens{m_task->inputsOf(std::span(examples).first(1)).toVector<int64_t>().front()};
        std::mt19937_64 random(m_setup.seed);
        std::string words;
        while (std::ssize(tokens) <= count) {
            const int64_t filled = std::min(context, std::ssize(tokens));
            Shape window(tokens.end() - filled, tokens.end());
            window.resize(context);
            const Array all = orFail(predict(Array::of({1, context}, window)));
            const std::span odds = all.values<float>().subspan((filled - 1) * vocabulary, vocabulary);
            if (!std::ranges::all_of(odds, [](float share) { return std::isfinite(share); }))
                fail("The model's scores are not finite.");
            tokens.push_back(std::discrete_distribution<int64_t>(odds.begin(), odds.end())(random));
            words += m_task->classNames[tokens.back()];
        }
        return words;
    });
}

Result<void> Trainer::examine(const std::stop_token& stop) {
    return attempt([&] {
        const int64_t count =
            m_task->fixedBatch.value_or(std::min(std::ssize(m_order), std::max(kFewestJudgedAtOnce, batchSize())));
        const Gradients& gradients = m_judging.step.gradients;
        m_health.measure(gradients, run(m_judging, batchOf(m_judging, std::span(m_task->training).first(count)),
                                        m_health.wanted(gradients), stop));
    });
}

RunRecord Trainer::record() const {
    RunRecord record{.epochsDone = epochsDone(), .hasDiverged = m_divergence.has_value(), .layers = m_health.layers()};
    if (m_best && isDone() && !m_divergence)
        record.bestEpoch = static_cast<int>(m_best->epoch);
    for (const EpochReport& epoch : m_epochs) {
        record.trainingLoss.push_back(epoch.training.loss);
        if (epoch.training.accuracy)
            record.trainingAccuracy.push_back(*epoch.training.accuracy);
        if (epoch.heldOut)
            record.heldOutLoss.push_back(epoch.heldOut->loss);
        if (epoch.heldOut && epoch.heldOut->accuracy)
            record.heldOutAccuracy.push_back(*epoch.heldOut->accuracy);
    }
    return record;
}

Learned Trainer::learned() const {
    Learned learned{.weights = m_state};
    std::erase_if(learned.weights, [&](const auto& entry) { return !m_model->tensors.find(entry.first); });
    if (const TensorId output = m_training.step.predictions;
        output && m_task->namesClasses && m_task->classNames.size() > 1)
        learned.labels[output] = m_task->classNames;
    if (!m_task->inputNames.empty())
        learned.labels[m_task->input] = m_task->inputNames;
    if (!m_task->columns.empty() || !annotationsOf((*m_model)[m_task->input]).columns.empty())
        learned.columns[m_task->input] = m_task->columns;
    if (const TensorId output = m_training.step.predictions; output && learned.columns.contains(m_task->input))
        learned.columns[output] =
            m_task->scaledTarget ? std::vector{*m_task->scaledTarget} : std::vector<PreparedColumn>();
    return learned;
}

Snapshot Learned::appliedTo(const Snapshot& drawn) const {
    const Snapshot model = withOwnStatistics(drawn);
    ModelEdit edit(model);
    for (const auto& [id, value] : weights) {
        const Tensor* tensor = model->tensors.find(id);
        if (tensor && tensor->data && tensor->data->type() == value.element() &&
            tensor->data->shape() == value.array().shape())
            edit.setData(id, store(value.array()));
    }
    for (const auto& [id, names] : labels)
        if (model->tensors.find(id))
            annotate(edit.change(id), [&](TensorAnnotations& notes) { notes.labels = names; });
    for (const auto& [id, prepared] : columns)
        if (model->tensors.find(id))
            annotate(edit.change(id), [&](TensorAnnotations& notes) { notes.columns = prepared; });
    return edit.finish();
}

} // namespace tensorloom
