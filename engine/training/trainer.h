#pragma once

#include "engine/runtime/session.h"
#include "engine/training/layer_health.h"
#include "engine/training/task.h"
#include "engine/training/training_step.h"

namespace tensorloom {

// Means over some examples.
struct Score {
    double loss = 0;
    std::optional<double> accuracy; // where there are classes
};

struct Mistake {
    int64_t example = 0;
    int64_t predicted = 0;
    int64_t actual = 0;
};

struct Evaluation {
    Score score;
    std::vector<Mistake> mistakes;
    std::vector<int64_t> examplesByClass;
    // Without classes: the first examples that were judged, and a row of the model's results for each.
    std::vector<int64_t> examples;
    std::vector<float> predictions;
};

struct EpochReport {
    Score training; // over its batches, each as it was trained on
    std::optional<Score> heldOut;
    double seconds = 0; // of those batches alone
};

// Why a run has stopped early.
struct Divergence {
    std::string message;
    Values batch; // for the model's own inputs
    Array targets;
    uint64_t seed = 0; // of that step's random ops
};

// What a run has reached. It stays as it is while the run goes on.
struct Learned {
    Values weights;
    std::map<TensorId, std::vector<std::string>> labels; // the output's classes, and the input's columns
    std::map<TensorId, std::vector<PreparedColumn>> columns;

    // `model` with these weights, wherever it still has a tensor of their id and type.
    Snapshot appliedTo(const Snapshot& model) const;
};

// Trains one snapshot on one data set, a batch at a time. The same seed gives the same run. One thread at a time.
class Trainer {
public:
    static Result<std::unique_ptr<Trainer>> make(const Snapshot& model, const DataSet& data, const Backend& backend,
                                                 int threads = 0);

    const std::shared_ptr<const Task>& task() const { return m_task; }
    bool isDone() const { return m_divergence || std::ssize(m_epochs) >= m_setup.epochs || hasRunOutOfPatience(); }
    bool hasRunOutOfPatience() const {
        return m_setup.patience && m_best && std::ssize(m_epochs) - m_best->epoch >= *m_setup.patience;
    }
    double epochsDone() const;
    bool hasStepped() const { return m_steps > 0; }
    const std::vector<EpochReport>& epochs() const { return m_epochs; }
    // Once the loss is no longer finite, or has grown a thousandfold. The weights are then the last good ones.
    const std::optional<Divergence>& divergence() const { return m_divergence; }
    // Of the held-out examples, or else of all, after the last whole epoch.
    const std::optional<Evaluation>& evaluation() const { return m_evaluation; }

    // Trains on the next batch and returns its score. After a stop, the next call takes the work up again; any
    // other failure is final.
    Result<Score> step(const std::stop_token& stop = {});
    // For the rest of the run.
    void setRateAndEpochs(double rate, int64_t epochs);

    Result<Evaluation> evaluate(std::span<const int64_t> examples, const std::stop_token& stop = {});
    // For each row of `inputs`, the probability of each class, or the first output itself where there are no classes.
    Result<Array> predict(const Array& inputs);

    // Of a language model: so many tokens, drawn by their odds after the start of a held-out example.
    Result<std::string> sampleText(int64_t count);

    // Measures the layers' gradients and dead units on some training examples, for record().
    Result<void> examine(const std::stop_token& stop = {});

    // With patience, a run that is done gives the weights of its best epoch.
    Learned learned() const;
    RunRecord record() const;
    // Of the examples, in the next epoch or the one under way.
    std::span<const int64_t> order() const { return m_order; }
    int64_t batchSize() const { return m_task->fixedBatch.value_or(m_setup.batch); }
    int64_t stepsInAnEpoch() const;

private:
    // A step graph, with a session for each size of batch and number of wanted tensors.
    struct Runnable {
        TrainingStep step;
        TensorId targets;
        std::map<std::pair<int64_t, size_t>, std::pair<Session, Values>> sessions; // with its fixed inputs
    };

    struct Best {
        int64_t epoch = 0;
        Values state;
        Evaluation evaluation;
    };

    Trainer(const Snapshot& model, Task task, const Backend& backend, int threads);
    Values batchOf(const Runnable& runnable, std::span<const int64_t> examples) const;
    RunResult run(Runnable& runnable, Values given, std::vector<TensorId> wanted, const std::stop_token& stop);
    std::vector<int64_t> classesIn(const Array& predictions) const;
    std::vector<int64_t> classesOf(std::span<const int64_t> examples) const;
    Score advance(const std::stop_token& stop);
    void endEpoch(const std::stop_token& stop);
    void diverge(double loss, Values batch);
    uint64_t stepSeed() const { return uint64_t{m_setup.seed} << 32 ^ m_steps; }

    Snapshot m_model;
    TrainingSetup m_setup;
    std::shared_ptr<const Task> m_task;
    const Backend& m_backend;
    int m_threads;
    Runnable m_training;
    Runnable m_judging;

    Values m_state; // the weights and the optimiser's state
    Values m_lastGood;
    std::optional<double> m_firstLoss;
    std::vector<int64_t> m_order;
    int64_t m_next = 0; // in that order
    uint64_t m_steps = 0;
    Score m_lastScore;
    EpochReport m_sums;
    std::vector<EpochReport> m_epochs;
    std::optional<Evaluation> m_evaluation;
    std::optional<Divergence> m_divergence;
    std::optional<Best> m_best; // kept only with patience
    LayerHealth m_health;
};

} // namespace tensorloom
