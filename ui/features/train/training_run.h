#pragma once

#include "engine/training/trainer.h"
#include "ui/kit/worker.h"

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
    double epochsDone = 0;
    std::vector<Point> batches; // means of a few batches each
    std::vector<EpochReport> epochs;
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

    explicit TrainingRun(Document& document);

    State state() const { return m_state; }
    bool isBusy() const { return m_worker.isBusy(); }
    const TrainingProgress& progress() const { return m_progress; }
    int64_t plannedEpochs() const;
    // The data that was read last.
    const std::shared_ptr<const DataSet>& data() const { return m_data; }

    bool hasDataOf(const TrainingSetup& setup) const { return m_data && m_source == setup.data; }

    // Reads the data, and then makes it the model's.
    void chooseData(const DataSource& source);
    // Resumes where the model is as the run left it; otherwise begins anew, from the present weights.
    void start();
    void pause();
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

    void withData(const DataSource& source, const std::function<void()>& use);
    void begin();
    void trainSlice();
    void absorb(const Slice& slice);
    void showReached();
    void stop();
    void settleAs(State state);
    void abandon(const Diagnostic& problem);
    bool canResume() const;
    void noticeResetWeights();

    Document& m_document;
    State m_state = State::Idle;
    bool m_isPausing = false;
    TrainingProgress m_progress;
    int m_batchesInPoint = 0;
    DataSource m_source;
    std::shared_ptr<const DataSet> m_data;
    Snapshot m_untrained; // as the first run since a reset found it
    Snapshot m_resumable; // what the trainer stands for; null once the model has been edited under it
    Snapshot m_published; // the undo step that the present run has made, if any
    Snapshot m_trained;   // the last one known to hold trained weights
    Snapshot m_seen;
    std::shared_ptr<const Learned> m_reached; // by the last slice
    std::shared_ptr<Trainer> m_trainer;       // only a slice changes it, so it may be read between two
    Worker m_worker;
};

} // namespace tensorloom::ui
