#include "engine/training/trainer.h"

#include "engine/graph/queries.h"
#include "engine/runtime/inputs.h"
#include "engine/training/loss.h"
#include "engine/training/setup_edits.h"

#include <chrono>
#include <cmath>

namespace tensorloom {
namespace {

constexpr double kDivergedGrowth = 1000;
constexpr double kGoodGrowth = 2;
constexpr int64_t kFewestJudgedAtOnce = 64;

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
      m_backend(backend), m_threads(threads), m_order(m_task->training) {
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
    const int64_t key = std::ranges::contains(wanted, runnable.step.loss) ? size : -size;
    const auto [session, isNew] = runnable.sessions.try_emplace(key, runnable.step.model(), m_backend);
    if (isNew)
        runnable.fixedInputs[key] = orFail(withRandomInputs(*runnable.step.model(), given));
    given.insert_range(runnable.fixedInputs[key]);
    for (const auto& [tensor, value] : m_state)
        if (&runnable == &m_training || m_model->tensors.find(tensor))
            given[tensor] = value;
    return orFail(session->second.run({std::move(given), std::move(wanted)},
                                      {.stop = stop, .threads = m_threads, .seed = stepSeed()}));
}

std::vector<int64_t> Trainer::classesIn(const Array& predictions) const {
    const std::vector<float> scores = predictions.toVector<float>();
    const bool isProbability = squashingOpOf(*m_model) || m_setup.loss != TrainingSetup::Loss::BinaryCrossEntropy;
    std::vector<int64_t> classes;
    for (const auto row : scores | std::views::chunk(predictions.size() / predictions.shape()[0]))
        classes.push_back(row.size() == 1 ? row[0] > (isProbability ? 0.5 : 0)
                                          : std::ranges::max_element(row) - row.begin());
    return classes;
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
    given[step.rate] = Array::scalar(static_cast<float>(m_setup.rate));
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
        double right = 0;
        for (const auto [example, predicted] :
             std::views::zip(examples, classesIn(orFail(result.value(step.predictions)).array())))
            right += m_task->targets.values<int64_t>()[example] == predicted ? 1 : 0;
        score.accuracy = right / count;
        m_sums.training.accuracy = m_sums.training.accuracy.value_or(0) + right;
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
    m_evaluation = std::move(evaluation);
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
        for (const auto chunk :
             examples | std::views::chunk(m_task->fixedBatch.value_or(std::max(kFewestJudgedAtOnce, batchSize())))) {
            Shape batch(chunk.begin(), chunk.end());
            while (std::ssize(batch) < m_task->fixedBatch.value_or(0))
                batch.push_back(batch[batch.size() - chunk.size()]);
            const RunResult result =
                run(m_judging, batchOf(m_judging, batch),
                    hasClasses ? std::vector{step.loss, step.predictions} : std::vector{step.loss}, stop);
            evaluation.score.loss += numberIn(result, step.loss) * static_cast<double>(chunk.size()) / count;
            if (!hasClasses)
                continue;
            for (const auto [example, predicted] :
                 std::views::zip(chunk, classesIn(orFail(result.value(step.predictions)).array()))) {
                const int64_t actual = m_task->targets.values<int64_t>()[example];
                ++evaluation.examplesByClass[actual];
                if (actual != predicted)
                    evaluation.mistakes.push_back({example, predicted, actual});
            }
        }
        if (hasClasses)
            evaluation.score.accuracy = 1 - static_cast<double>(evaluation.mistakes.size()) / count;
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
        for (const auto row : std::span(all) | std::views::chunk(std::ssize(all) / rows))
            if (!m_task->classNames.empty())
                toProbabilities(row, squashing ? &(*m_model)[squashing] : nullptr);
        return Array::of({rows, std::ssize(all) / rows}, all);
    });
}

Learned Trainer::learned() const {
    Learned learned{.weights = m_state};
    std::erase_if(learned.weights, [&](const auto& entry) { return !m_model->tensors.find(entry.first); });
    if (const TensorId output = m_training.step.predictions;
        output && m_task->namesClasses && m_task->classNames.size() > 1)
        learned.labels[output] = m_task->classNames;
    if (!m_task->inputNames.empty())
        learned.labels[m_task->input] = m_task->inputNames;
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
    return edit.finish();
}

} // namespace tensorloom
