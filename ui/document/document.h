#pragma once

#include "engine/commands/edit.h"
#include "engine/graph/saved_view.h"
#include "ui/document/analysis.h"
#include "ui/document/runner.h"
#include "ui/kit/worker.h"

#include <QObject>
#include <QPointer>
#include <QString>
#include <QUndoStack>

#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <vector>

namespace tensorloom::ui {

class Debugger;
class Storage;
class Overlays;

// One open model: its snapshots, its selection, and the work being done on it. Every view reads from here and
// edits through apply(); views never talk to one another.
class Document : public QObject {
    Q_OBJECT
public:
    // `title` stands in for the file's name until there is a `path`.
    Document(Snapshot model, QString title, QString path = {});
    ~Document() override;

    const Snapshot& snapshot() const { return m_state.model; }
    const Model& model() const { return *m_state.model; }
    QString title() const;
    const QString& path() const { return m_path; }
    bool isModified() const { return m_state.model != m_saved || m_ongoing || m_hasUnsavedProgress; }
    void markUnsaved();
    // The snapshot with all that is on show but in no undo step: the weights of a training run, and the view. It is
    // what is saved and exported, and is the same pointer until one of those changes.
    const Snapshot& shown() const;
    // Where the snapshots' relative path to their data starts.
    const std::filesystem::path& dataFolder() const { return m_dataFolder; }
    // As it was opened or made.
    const Snapshot& original() const { return m_original; }
    // For a document that is only on show, and ignores edits.
    void makeReadOnly() { m_isReadOnly = true; }
    bool isReadOnly() const { return m_isReadOnly; }

    // Each makes one undo step and selects what it has made, or announces the refusal. The step is named after its
    // command unless there is a `label`; a refusal names the `field` that was typed into, if any.
    bool apply(const Edit& edit, const QString& label = {}, const QString& field = {});
    bool applyAll(const QString& label, const std::vector<Edit>& edits, const QString& field = {});
    // Off the GUI thread; it gives way to any edit made meanwhile. `review` is shown the outcome, and may accept it.
    using Review = std::function<void(const Snapshot& outcome, const std::function<void()>& accept)>;
    void applySlowly(const Edit& edit, const QString& label = {}, const Review& review = {});
    // For an edit whose outcome has been worked out already.
    void applyDone(const Edit& edit, const Snapshot& outcome);
    // Has `work` make something else from what is shown, off the GUI thread. What it returns is then called on that
    // thread, and an Error that it throws is announced.
    void derive(const std::function<std::function<void()>(const Snapshot&, const std::stop_token&)>& work);
    // Asks for a tab for a model that is made from this one. Its title is this one's, with that ending.
    void openDerived(const Snapshot& model, const QString& ending, const std::function<void(Document&)>& onOpened = {});
    // Beside the document's file, where it has one.
    QString suggestedPath(const QString& ending) const;
    QUndoStack& history() { return m_history; }
    // Of that step of the history, from 0.
    const DoneEdits& editsOfStep(int step) const;

    const Parts& selection() const { return m_state.selection; }
    std::optional<Part> onlySelected() const;
    void select(Parts parts);
    // Selects, goes to the graph that holds the parts, unfolds what hides them, and has views scroll there.
    void reveal(const Parts& parts);

    const Perspective& perspective() const { return m_perspective; }
    GraphId graph() const { return m_perspective.graphIn(model()); }
    void changePerspective(const std::function<void(Perspective&)>& change);

    void setRoom(layout::Size room);
    // Folds are not in it, but in the perspective. Progress in a lesson is unsaved work; the rest is not.
    const SavedView& view() const { return m_view; }
    void changeView(const std::function<void(SavedView&)>& change, bool isProgress = false);

    // Work that changes the model as it goes, and becomes an undo step only when it ends.
    struct Ongoing {
        std::function<Snapshot(const Snapshot&)> reached;
        std::function<void()> stop; // ends it at once, keeping what it has reached
    };
    void setOngoing(std::optional<Ongoing> ongoing);
    void stopOngoing();

    // Both write what is shown at the moment, off the GUI thread. An export can then be tried in ONNX Runtime.
    void save(const QString& path, const std::function<void()>& onSaved = {});
    void exportTo(const QString& path, std::optional<int64_t> opset, bool inlinesCalls = false, bool triesIt = false);

    // Has `write` make any other file, off the GUI thread, and announces how that went.
    void writeAside(const QString& path, const std::function<Result<void>()>& write,
                    const std::vector<Diagnostic>& notices = {});

    Storage& storage() const { return *m_storage; }

    const Analysis& analysis() const { return m_analysis; }
    // Of the last analysis, which may be of an earlier snapshot; null before the first.
    const Shapes* knownShapes() const { return m_analysis.shapes() ? &m_analysis.shapes()->shapes : nullptr; }
    ValueType knownType(TensorId tensor) const { return knownShapes() ? knownShapes()->type(tensor) : ValueType{}; }
    Inferred known() const { return m_analysis.shapes() ? m_analysis.shapes()->inferred() : Inferred{}; }
    Debugger& debugger() const { return *m_debugger; }
    Planner& planner() { return m_analysis.planner(); }
    Runner& runner() { return m_runner; }
    Overlays& overlays() const { return *m_overlays; }
    // What is being done in the background, if anything: "Saving".
    QString activity() const;
    bool isWriting() const { return m_writer.isBusy(); }
    bool canCancel() const;
    void cancel();
    // Makes a panel's work part of the activity, under that name, and lets cancel() stop it.
    void track(Worker& worker, const QString& activity);

    void refuse(const Diagnostic& problem);

signals:
    void modelChanged();
    void selectionChanged();
    void revealRequested();
    // The title, the perspective, the activity, or whether there is unsaved work.
    void statusChanged();
    void announced(const QString& message, bool isError);
    void derived(const Snapshot& model, const QString& title, const std::function<void(Document&)>& onOpened);

private:
    struct State {
        Snapshot model;
        Parts selection;
    };
    class SwapState;

    bool commit(const QString& label, const Result<Made>& made, const std::vector<Edit>& edits);
    void prove(const QString& label, const Snapshot& before);
    void tryExported(const Snapshot& model, const QString& path, const QString& news);
    void setState(const State& state);
    void followLoadedInputs();
    void keepColumns();
    static QString withNotices(const QString& news, const std::vector<Diagnostic>& notices);
    void announceWritten(const QString& news, const std::vector<Diagnostic>& notices);

    State m_state;
    Snapshot m_saved;
    Snapshot m_original;
    bool m_isReadOnly = false;
    QString m_title;
    QString m_path;
    std::filesystem::path m_dataFolder;
    Perspective m_perspective;
    SavedView m_view;
    bool m_hasUnsavedProgress = false;
    std::optional<Ongoing> m_ongoing;
    mutable Snapshot m_shown; // null until it is asked for
    QUndoStack m_history;
    std::unique_ptr<Storage> m_storage;
    Analysis m_analysis;
    Runner m_runner;
    Overlays* m_overlays;
    std::vector<std::pair<QPointer<Worker>, QString>> m_tracked;
    std::unique_ptr<Debugger> m_debugger;
    Worker m_prover{Worker::Priority::Low};
    Worker m_transformer;
    Worker m_writer;
};

} // namespace tensorloom::ui
