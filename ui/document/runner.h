#pragma once

#include "engine/analysis/schedule_report.h"
#include "engine/runtime/session.h"
#include "ui/kit/worker.h"

#include <QObject>

#include <memory>

namespace tensorloom {
struct BackendEntry;
}

namespace tensorloom::ui {

struct RunOutcome {
    Snapshot model;
    Values inputs;
    Values outputs;         // and the previewed tensor
    bool isPreview = false; // then nothing else was computed
    double seconds = 0;     // with planning, on a snapshot's first run
    std::shared_ptr<const Plan> plan;
    std::vector<int64_t>
        measuredBytes; // by step of that plan, where the run measured memory; -1 for one that did not run
    std::optional<double> roundingError; // in bfloat16
};

// Runs a document's snapshots off the GUI thread, on loaded inputs where it has them and on random ones otherwise.
class Runner : public QObject {
    Q_OBJECT
public:
    Runner();

    // Runs of its snapshot follow this schedule.
    void follow(std::shared_ptr<const ScheduleReport> schedule) { m_schedule = std::move(schedule); }
    // The device that runs and training use.
    const BackendEntry& backend() const { return *m_backend; }
    void setBackend(const BackendEntry& backend);
    // Whether the user is looking at memory, so that a run is there to measure it and nothing else should come forward.
    bool isMemoryWatched() const { return m_isMemoryWatched; }
    void setMemoryWatched(bool isWatched) { m_isMemoryWatched = isWatched; }
    // Measuring memory takes a run op by op.
    void run(const Snapshot& model, bool measuresMemory = false);
    // Computes one tensor of the main graph, or reads weights. Later runs keep it too, until another is previewed.
    void preview(const Snapshot& model, TensorId tensor);
    TensorId previewed() const { return m_previewed; }
    void cancel() { m_worker.cancel(); }
    bool isBusy() const { return m_worker.isBusy(); }

    // Reads a .npy or .pb file for one input.
    void loadInput(const Snapshot& model, TensorId input, const QString& path);
    // `picture` is what the input shows, where it was made from one.
    void setInput(TensorId input, Value value, std::optional<Array> picture = {});
    // Null unless that very value is loaded, and was made from a picture.
    const Array* pictureOf(const Value& value) const;
    void forgetInput(TensorId input);
    const Values& loadedInputs() const { return m_loaded; }
    void saveValue(const Value& value, const std::string& name, const QString& path);

    // The one that the user has chosen, for a model that has none beside it.
    std::filesystem::path tokenizer;

    // Of the last run that finished; null before it.
    const std::shared_ptr<const RunOutcome>& outcome() const { return m_outcome; }

signals:
    void busyChanged();
    void progressed(int step, int steps);
    void backendChanged();
    void inputsChanged();
    void finished();
    void failed(const tensorloom::Diagnostic& problem);

private:
    enum class Purpose { Run, MeasureMemory, Preview };

    void start(const Snapshot& model, const std::vector<TensorId>& wanted, Purpose purpose);
    RunOutcome execute(const Backend& backend, const Snapshot& model, const std::shared_ptr<const Plan>& plan,
                       const Values& loaded, const std::vector<TensorId>& wanted, Purpose purpose, const Job& job);
    void report(const Job& job, const Diagnostic& problem);

    const BackendEntry* m_backend;
    bool m_isMemoryWatched = false;
    Values m_loaded;
    std::map<TensorId, Array> m_pictures;
    TensorId m_previewed;
    std::shared_ptr<const RunOutcome> m_outcome;
    std::shared_ptr<const ScheduleReport> m_schedule;
    Snapshot m_sessionModel; // these four belong to the worker's thread
    const Backend* m_sessionBackend = nullptr;
    std::shared_ptr<const Plan> m_sessionPlan;
    std::unique_ptr<Session> m_session; // kept, so that a second run does not plan again
    Worker m_worker;
};

} // namespace tensorloom::ui
