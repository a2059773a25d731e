#pragma once

#include "engine/debug/experiments.h"
#include "engine/debug/explanation.h"
#include "engine/debug/stepping.h"
#include "ui/document/analysis.h"

namespace tensorloom::ui {

class Document;

// Records a document's run off the GUI thread, keeps it up with every edit, and stands at one position of it.
// Breakpoints and watches are saved with the document; nothing here is undone.
class Debugger : public QObject {
    Q_OBJECT
public:
    // What the user has set, which outlasts a run.
    struct Settings {
        debug::Halts halts;
        debug::Scope scope;
        std::set<TensorId> watches;
        bool hidesAnswers = false; // a step first shows a question mark, and the next press its answer
        bool coloursByMagnitude = false;
        bool comparesWithFloat32 = false;
    };

    explicit Debugger(Document& document);

    // Null while there is none. Until an edit has been followed, it is of an earlier snapshot.
    const debug::DebugRun* run() const { return m_run.get(); }
    // Otherwise any run is only there to put gradients on the wires.
    bool isStepping() const { return m_mode == Mode::Stepping; }
    int position() const { return m_position; }
    // As position(), but one less while the answer is hidden.
    int shownPosition() const { return m_position - (m_isHiding ? 1 : 0); }
    // What there is so far, in the graph on show and those around it.
    const debug::Samples& samples() const { return m_samples; }
    const debug::Sample* sampleOf(debug::Probe probe) const;
    // The backward pass through the graph on show, or else the outermost; and the one that speaks for a tensor there.
    // Null without any.
    const debug::BackwardRun* shownPass() const;
    const debug::BackwardRun* passFor(TensorId tensor) const;
    // Where that is one number.
    std::optional<double> numberOf(debug::Probe probe) const;
    // These two need a run.
    debug::Explanation explanation() const { return debug::explain(*m_run, m_position, m_isHiding); }
    std::optional<debug::Probe> spoiled() const;

    const std::vector<double>& errors() const { return m_errors; } // against float32, by forward step
    const std::optional<std::pair<TensorId, debug::Nudge>>& lastNudge() const { return m_nudge; }
    const std::vector<double>& lossesBeforeUpdates() const { return m_losses; }

    const Settings& settings() const { return m_settings; }
    void change(const std::function<void(Settings&)>& change);
    // The targets of the loss that is added to a model without one, and the seed of random ops, until an input changes.
    void replay(const debug::Targets& targets, uint64_t seed);

    // These two go to the backend instead, unless the debugger is called for.
    void runOrContinue();
    void preview(TensorId tensor);
    void toggleFloat32Twin();

    // All of these start the debugger where it is not stepping yet.
    void move(debug::Move move);
    void goTo(int position);
    void restart();
    // Goes to where the tensor has a value, if it has none yet, and has it shown.
    void inspect(TensorId tensor);
    // Calls back once the run is of the present model and settings.
    void whenRecorded(const std::function<void()>& use);
    void stop();

    // Records again, so that a value that was dropped for want of memory is kept.
    void recover(debug::Probe probe);
    // These show the backward pass first. An update is one step of plain gradient descent, at the training rate.
    void nudge(TensorId tensor, int64_t element);
    void updateWeights();
    void resetWeights();

signals:
    void changed();
    // The user has moved, or wants to see that tensor.
    void attentionWanted(tensorloom::TensorId tensor);

private:
    enum class Mode { Off, ShowingGradients, Stepping };

    void withGradients(const std::function<void()>& use);
    void showGradientsIfCheap();
    void followPerspective();
    void record();
    void adopt(const std::shared_ptr<const debug::DebugRun>& run);
    void discard();
    void arriveAt(int position, bool hides = false);
    void showOnCanvas();
    void refresh();

    Document& m_document;
    Settings m_settings;
    std::optional<debug::Targets> m_targets;
    uint64_t m_seed = 0;
    Mode m_mode = Mode::Off;
    std::shared_ptr<const debug::DebugRun> m_run;
    int m_position = 0;
    bool m_isHiding = false;
    debug::Samples m_samples;
    std::vector<double> m_errors;
    std::optional<std::pair<TensorId, debug::Nudge>> m_nudge;
    std::vector<double> m_losses;
    Snapshot m_beforeUpdates;
    int m_focus = 0;
    int m_backwardFocus = 0;
    std::vector<Perspective::Level> m_levels; // these two are the document's, as last seen
    BackwardView m_backward = BackwardView::Hidden;
    bool m_isRecording = false;
    std::deque<std::function<void()>> m_waiting; // for that recording
    Worker m_worker;
};

} // namespace tensorloom::ui
