#pragma once

#include "engine/training/trainer.h"
#include "ui/features/train/chosen_data.h"
#include "ui/kit/worker.h"

#include <QDeadlineTimer>
#include <QObject>
#include <QRectF>

namespace tensorloom::ui {

class Document;

// What a run has come to. The views of the Training panel show this.
struct TrainingProgress {
    static constexpr int kBoundarySide = 48;

    struct Point {
        double epoch = 0;
        Score score;
    };
    // For examples that are points in the plane: the model's predictions on a grid, from the top left.
    struct Boundary {
        QRectF area;
        Array predictions;
    };

    std::shared_ptr<const Task> task; // null before the run has begun
    std::vector<Point> batches;       // means of a few batches each
    RunRecord record;
    std::vector<std::pair<double, std::string>> samples; // of a language model, by epoch
    bool hasRunOutOfPatience = false;
    std::shared_ptr<const Evaluation> evaluation;
    std::optional<Boundary> boundary;
    std::optional<Divergence> divergence;
};

// Trains one document off the GUI thread. The document is shown its weights as it goes, and they become one undo step
// when it pauses or ends.
class TrainingRun : public QObject {
    Q_OBJECT
public:
    enum class State { Idle, Running, Paused, Finished, Diverged };

    TrainingRun(Document& document, ChosenData& data);

    State state() const { return m_state; }
    bool isBusy() const { return m_worker.isBusy() || m_data.isBusy(); }
    const TrainingProgress& progress() const { return m_progress; }
    int64_t plannedEpochs() const;
    const Document& document() const { return m_document; }

    // Resumes where the model is as the run left it; otherwise fits it to the data, and begins a new run.
    void start();
    void pause();
    // Where the model has the weights of another kept run, shows that run's results.
    void review();
    // Takes back all that has been trained here.
    void reset();
    bool canReset() const { return m_untrained != nullptr; }

    // Makes these the inputs of the document's runs, so that their feature maps can be looked at.
    void useAsInput(const Array& example);
    // Answers with predicted().
    void predict(const Array& example);

signals:
    void changed();
    void predicted(const std::vector<float>& probabilities);

private:
    struct Slice;

    void prepare(const std::shared_ptr<const DataSet>& data);
    void begin(const std::shared_ptr<const DataSet>& data);
    void trainSlice();
    void absorb(const Slice& slice);
    void showReached();
    void stop();
    void settleAs(State state);
    void abandon(const Diagnostic& problem);
    bool canResume() const;
    void noticeResetWeights();

    Document& m_document;
    ChosenData& m_data;
    State m_state = State::Idle;
    bool m_isPausing = false;
    TrainingProgress m_progress;
    int m_batchesInPoint = 0;
    QDeadlineTimer m_nextLook; // at the layers and at a sample
    Snapshot m_untrained;      // as the first run since a reset found it
    Snapshot m_resumable;      // what the trainer stands for; null once the model has been edited under it
    Snapshot m_published;      // the undo step that the present run has made, if any
    Snapshot m_trained;        // the last one known to hold trained weights
    Snapshot m_seen;
    std::shared_ptr<const Learned> m_reached; // by the last slice
    std::shared_ptr<Trainer> m_trainer;       // only a slice changes it, so it may be read between two
    Worker m_worker;
};

} // namespace tensorloom::ui
