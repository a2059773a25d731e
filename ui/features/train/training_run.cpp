#include "ui/features/train/training_run.h"

#include "engine/graph/queries.h"
#include "engine/targets/backends.h"
#include "engine/training/runs.h"
#include "engine/training/setup_edits.h"
#include "ui/document/document.h"
#include "ui/kit/controls.h"

#include <QDeadlineTimer>
#include <QDir>
#include <QElapsedTimer>

namespace tensorloom::ui {
namespace {

constexpr int kSliceMilliseconds = 60;
constexpr double kPointsInAnEpoch = 8;
constexpr size_t kMostPoints = 4000;
constexpr int64_t kTokensInASample = 160;

std::optional<TrainingProgress::Boundary> boundaryOf(Trainer& trainer) {
    constexpr int kSide = TrainingProgress::kBoundarySide;
    constexpr size_t kMostMeasured = 2000;
    const Task& task = *trainer.task();
    if (task.inputType.shape() != Shape{2} || task.fixedBatch.value_or(kSide) < kSide)
        return std::nullopt;
    const std::vector<double> points =
        task.inputsOf(std::span(task.training).first(std::min(task.training.size(), kMostMeasured))).toVector<double>();
    const auto [left, right] = std::ranges::minmax(points | std::views::stride(2));
    const auto [bottom, top] = std::ranges::minmax(points | std::views::drop(1) | std::views::stride(2));
    const QPointF margin(0.08 * (right - left) + 1e-6, 0.08 * (top - bottom) + 1e-6);
    const QRectF area(QPointF(left, bottom) - margin, QPointF(right, top) + margin);
    std::vector<double> grid;
    for (int row = 0; row < kSide; ++row)
        for (int column = 0; column < kSide; ++column)
            grid.insert(grid.end(), {area.left() + area.width() * (column + 0.5) / kSide,
                                     area.bottom() - area.height() * (row + 0.5) / kSide});
    const Result<Array> predictions = trainer.predict(Array::of({int64_t{kSide} * kSide, 2}, grid));
    return predictions ? std::optional(TrainingProgress::Boundary{area, *predictions}) : std::nullopt;
}

// In a graph without an output or a loss: the one result that nothing reads, which is plainly meant as the output.
TensorId onlyLooseEnd(const Model& model) {
    std::vector<TensorId> ends;
    for (const OpId op : model.main().ops)
        if (const TensorId result = model[op].result(0); result && model[result].readers.empty())
            ends.push_back(result);
    return ends.size() == 1 && model.main().outputs.empty() && markedLosses(model).empty() ? ends.front() : TensorId{};
}

// Without what belongs to tensors that have been removed meanwhile.
Edit editThatKeeps(Learned learned, const Model& model) {
    const auto isGone = [&](const auto& entry) { return !model.tensors.find(entry.first); };
    std::erase_if(learned.labels, isGone);
    std::erase_if(learned.columns, isGone);
    std::map<TensorId, Stored> weights;
    for (const auto& entry : learned.weights)
        if (!isGone(entry))
            weights[entry.first] = store(entry.second.array());
    return {"set_learned", weights, learned.labels, learned.columns};
}

// Whether a run on one would go the same way on the other, but for its rate and its length.
bool trainsAlike(const Model& a, const Model& b) {
    TrainingSetup setup = trainingSetupOf(b);
    setup.rate = trainingSetupOf(a).rate;
    setup.epochs = trainingSetupOf(a).epochs;
    const auto isSameOp = [&](OpId op) {
        return a[op].type == b[op].type && a[op].operands == b[op].operands &&
               attributesKey(a[op].attributes) == attributesKey(b[op].attributes);
    };
    const auto isSameTensor = [&](TensorId id) {
        const TensorAnnotations& ours = annotationsOf(a[id]);
        const TensorAnnotations& theirs = annotationsOf(b[id]);
        return a[id].data == b[id].data && ours.trainable == theirs.trainable && ours.isLoss == theirs.isLoss &&
               ours.stopsGradient == theirs.stopsGradient && ours.fixedValue == theirs.fixedValue;
    };
    return setup == trainingSetupOf(a) && allGraphs(a) == allGraphs(b) &&
           std::ranges::all_of(allGraphs(a), [&](GraphId graph) {
               return a[graph].ops == b[graph].ops && tensorsOf(a, graph) == tensorsOf(b, graph) &&
                      std::ranges::equal(a[graph].outputs, b[graph].outputs, {}, &Declaration::tensor,
                                         &Declaration::tensor) &&
                      std::ranges::all_of(a[graph].ops, isSameOp) &&
                      std::ranges::all_of(tensorsOf(a, graph), isSameTensor);
           });
}

} // namespace

// What the worker did in one go. It returns often, so that pausing and predicting need no locks.
struct TrainingRun::Slice {
    std::vector<TrainingProgress::Point> batches;
    std::optional<TrainingProgress::Boundary> boundary;
    std::optional<Diagnostic> problem;
    std::optional<std::string> sample;
    std::optional<int64_t> millisecondsLooking;
};

TrainingRun::TrainingRun(Document& document, ChosenData& data)
    : m_document(document), m_data(data), m_seen(document.snapshot()) {
    if (!trainingSetupOf(*m_seen).data.name.empty() && !document.path().isEmpty())
        m_trained = m_seen;
    connect(&m_worker, &Worker::busyChanged, this, &TrainingRun::changed);
    connect(&data, &ChosenData::changed, this, &TrainingRun::changed);
    connect(&m_worker, &Worker::failed, this,
            [this](const QString& message) { abandon({.message = message.toStdString()}); });
    connect(&document, &Document::modelChanged, this, &TrainingRun::noticeResetWeights);
}

int64_t TrainingRun::plannedEpochs() const {
    return trainingSetupOf(m_document.model()).epochs;
}

bool TrainingRun::canResume() const {
    return m_trainer && m_resumable && m_state != State::Diverged && !m_progress.hasRunOutOfPatience &&
           trainsAlike(*m_resumable, m_document.model());
}

void TrainingRun::start() {
    if (m_state == State::Running)
        return;
    TrainingSetup setup = trainingSetupOf(m_document.model());
    if (setup.data.name.empty())
        return m_document.refuse({.message = "Choose a data set to train on, on the Data page."});
    if (const TensorId end = onlyLooseEnd(m_document.model()))
        m_document.apply({"mark_output", end});
    const bool resumes = canResume() && m_progress.record.epochsDone < static_cast<double>(setup.epochs);
    m_state = State::Running;
    m_isPausing = false;
    m_reached = nullptr;
    showReached();
    emit changed();
    if (resumes)
        return trainSlice();
    m_worker.cancel();
    m_trainer.reset();
    m_progress = {};
    m_data.fetch([this](const Result<std::shared_ptr<const DataSet>>& data) {
        if (m_state == State::Running)
            data ? prepare(*data) : abandon(data.error());
    });
}

void TrainingRun::prepare(const std::shared_ptr<const DataSet>& data) {
    m_worker.cancel();
    m_worker.start([this, data, model = m_document.snapshot()](const Job& job) {
        job.deliver([this, data, form = attempt([&] { return formOf(*modelToTrain(model), *data); })] {
            if (!form)
                return abandon(form.error());
            std::vector<Edit> edits{{"fit_to_data", *form}};
            if (trainingSetupOf(m_document.model()).start == TrainingSetup::Start::Afresh)
                edits.insert(edits.begin(), {"start_afresh"});
            m_document.applyAll("Start a Run", edits);
            begin(data);
        });
    });
}

void TrainingRun::begin(const std::shared_ptr<const DataSet>& data) {
    m_worker.start(
        [this, model = m_document.snapshot(), data, backend = m_document.runner().backend().backend](const Job& job) {
            Result<std::shared_ptr<Trainer>> made = Trainer::make(model, *data, *backend);
            job.deliver([this, model, made = std::move(made)] {
                if (!made)
                    return abandon(made.error());
                m_trainer = *made;
                m_resumable = model;
                m_published = nullptr;
                m_progress.record.number = nextRunNumber(*model);
                m_nextLook.setRemainingTime(0);
                m_untrained = m_untrained ? m_untrained : model;
                const Task& task = *(m_progress.task = m_trainer->task());
                useAsInput(task.inputsOf(std::span(task.training).first(1)));
                trainSlice();
            });
        });
}

void TrainingRun::trainSlice() {
    m_worker.start([this, trainer = m_trainer, setup = trainingSetupOf(m_document.model()),
                    looks = m_nextLook.hasExpired() || m_isPausing](const Job& job) {
        trainer->setRateAndEpochs(setup.rate, setup.epochs);
        Slice slice;
        for (const QDeadlineTimer deadline(kSliceMilliseconds);
             !deadline.hasExpired() && !trainer->isDone() && !slice.problem;) {
            if (const Result<Score> score = trainer->step(job.stop()); !score)
                slice.problem = score.error();
            else if (!trainer->divergence())
                slice.batches.push_back({trainer->epochsDone(), *score});
        }
        if (!job.isCancelled())
            slice.boundary = boundaryOf(*trainer);
        if (!job.isCancelled() && !slice.problem && (looks || trainer->isDone())) {
            QElapsedTimer timer;
            timer.start();
            if (trainer->examine(job.stop()) && trainer->task()->predictsTokens)
                slice.sample = trainer->sampleText(kTokensInASample).value_or("");
            slice.millisecondsLooking = timer.elapsed();
        }

        job.deliver([this, slice = std::move(slice)] { absorb(slice); });
    });
}

void TrainingRun::absorb(const Slice& slice) {
    std::vector<TrainingProgress::Point>& points = m_progress.batches;
    const double spacing =
        std::max(1 / kPointsInAnEpoch, static_cast<double>(trainingSetupOf(m_document.model()).epochs) / kMostPoints);
    for (const TrainingProgress::Point& point : slice.batches) {
        if (points.empty() || std::ceil(point.epoch / spacing) != std::ceil(points.back().epoch / spacing))
            m_batchesInPoint = 0;
        const double share = 1.0 / ++m_batchesInPoint;
        TrainingProgress::Point& mean = m_batchesInPoint == 1 ? points.emplace_back(point) : points.back();
        mean.epoch = point.epoch;
        mean.score.loss = std::lerp(mean.score.loss, point.score.loss, share);
        if (point.score.accuracy)
            mean.score.accuracy = std::lerp(*mean.score.accuracy, *point.score.accuracy, share);
    }
    m_reached = std::make_shared<const Learned>(m_trainer->learned());
    const RunRecord before = std::exchange(m_progress.record, m_trainer->record());
    m_progress.record.number = before.number;
    showReached();
    m_progress.boundary = slice.boundary;
    m_progress.divergence = m_trainer->divergence();
    m_progress.hasRunOutOfPatience = m_trainer->hasRunOutOfPatience();
    if (before.trainingLoss.size() != m_progress.record.trainingLoss.size())
        m_progress.evaluation = std::make_shared<const Evaluation>(*m_trainer->evaluation());
    if (slice.sample)
        m_progress.samples.emplace_back(m_progress.record.epochsDone, *slice.sample);
    if (slice.millisecondsLooking) // so that it takes a twentieth of the time at most
        m_nextLook.setRemainingTime(
            std::max<int64_t>(m_progress.samples.empty() ? 500 : 3000, 20 * *slice.millisecondsLooking));
    if (slice.problem || m_trainer->isDone() || m_isPausing)
        settleAs(m_progress.divergence ? State::Diverged : m_trainer->isDone() ? State::Finished : State::Paused);
    else
        trainSlice();
    if (slice.problem)
        abandon(*slice.problem);
    else if (m_progress.divergence)
        m_document.refuse({.message = m_progress.divergence->message});
    emit changed();
}

void TrainingRun::showReached() {
    m_document.setOngoing(Document::Ongoing{[reached = m_reached, record = m_progress.record](const Snapshot& model) {
                                                return reached ? keepRun(reached->appliedTo(model), record) : model;
                                            },
                                            [this] { stop(); }});
}

// The trainer is left to the slice that is under way, and a resumed run goes on from where that ends.
void TrainingRun::stop() {
    m_worker.cancel();
    if (m_reached) {
        settleAs(State::Paused);
    } else {
        m_state = m_trainer && m_progress.record.epochsDone > 0 ? State::Paused : State::Idle;
        m_document.setOngoing(std::nullopt);
    }
    emit changed();
}

// A step that only holds this run's earlier weights is replaced.
void TrainingRun::settleAs(State state) {
    m_document.setOngoing(std::nullopt);
    const bool isUnedited = trainsAlike(*m_resumable, m_document.model());
    if (m_document.snapshot() == m_published)
        m_document.history().undo();
    const std::optional<Snapshot> trained =
        isUnedited ? std::nullopt : std::optional(m_reached->appliedTo(m_resumable));
    m_document.applyAll("Train",
                        {editThatKeeps(*m_reached, m_document.model()), {"keep_run", m_progress.record, trained}});
    m_state = state;
    m_trained = m_published = m_document.snapshot();
    m_resumable = isUnedited ? m_published : nullptr;
    emit m_document.statusChanged();
}

void TrainingRun::abandon(const Diagnostic& problem) {
    if (m_state == State::Running && m_reached)
        settleAs(State::Idle);
    m_document.setOngoing(std::nullopt);
    m_state = State::Idle;
    m_trainer.reset();
    m_document.refuse(problem);
    if (const std::optional<Part> part = partOf(m_document.model(), problem))
        m_document.reveal({*part});
    emit changed();
}

void TrainingRun::pause() {
    m_isPausing = true;
}

void TrainingRun::review() {
    const Snapshot kept = m_state == State::Running ? nullptr : runHeldBy(m_document.model());
    if (!kept || recordOf(*kept).number == m_progress.record.number)
        return;
    m_worker.cancel();
    m_state = State::Idle;
    m_trainer.reset();
    m_progress = {.record = recordOf(*kept)};
    emit changed();
    m_data.fetch([this, kept, number = m_progress.record.number](const Result<std::shared_ptr<const DataSet>>& data) {
        if (!data || m_state != State::Idle || m_progress.record.number != number)
            return;
        m_worker.start([this, kept, data = *data, backend = m_document.runner().backend().backend](const Job& job) {
            const std::shared_ptr<Trainer> trainer = Trainer::make(kept, *data, *backend).value_or(nullptr);
            if (!trainer)
                return;
            const Task& task = *trainer->task();
            TrainingProgress shown{
                .task = trainer->task(), .record = recordOf(*kept), .boundary = boundaryOf(*trainer)};
            if (const Result<Evaluation> judged =
                    trainer->evaluate(task.heldOut.empty() ? task.training : task.heldOut, job.stop()))
                shown.evaluation = std::make_shared<const Evaluation>(*judged);
            if (task.predictsTokens)
                shown.samples.emplace_back(shown.record.epochsDone, trainer->sampleText(kTokensInASample).value_or(""));
            job.deliver([this, trainer, shown] {
                m_trainer = trainer;
                m_resumable = nullptr;
                m_progress = shown;
                emit changed();
            });
        });
    });
}

void TrainingRun::reset() {
    m_worker.cancel();
    m_document.setOngoing(std::nullopt);
    if (m_untrained)
        m_document.apply({"take_weights", weightsToRestore(m_document.model(), *m_untrained)});
    m_state = State::Idle;
    m_trainer.reset();
    m_untrained = m_resumable = m_published = m_trained = nullptr;
    m_progress = {};
    emit changed();
}

void TrainingRun::useAsInput(const Array& example) {
    const std::vector<Declaration> inputs = openInputs(m_document.model());
    if (m_progress.task->fixedBatch.value_or(1) == 1 && !inputs.empty())
        m_document.runner().setInput(inputs.front().tensor, example);
}

void TrainingRun::predict(const Array& example) {
    m_worker.start([this, trainer = m_trainer, example](const Job& job) {
        if (const Result<Array> probabilities =
                trainer ? trainer->predict(example) : failure("No model has been trained."))
            job.deliver([this, shown = probabilities->toVector<float>()] { emit predicted(shown); });
    });
}

// Layers remake the weights that an edit has left in the wrong shape, and what those had learned is gone.
void TrainingRun::noticeResetWeights() {
    const Snapshot before = std::exchange(m_seen, m_document.snapshot());
    std::vector<std::string> names;
    for (const TensorId id : m_trained ? m_trained->main().weights : std::vector<TensorId>()) {
        const Tensor* was = before->tensors.find(id);
        const Tensor* now = m_seen->tensors.find(id);
        if (was && now && was->data == (*m_trained)[id].data && now->data && now->data->shape() != was->data->shape())
            names.push_back("'" + now->name + "'");
    }
    if (!names.empty())
        QMetaObject::invokeMethod(
            this,
            [this, words = text("The trained weights {} no longer fit, and have been reset. Undo brings them back.",
                                listed(names))] { emit m_document.announced(qs(words), false); },
            Qt::QueuedConnection);
}

} // namespace tensorloom::ui
