#include "ui/document/document.h"

#include "engine/export/raw_columns.h"
#include "engine/export/save.h"
#include "engine/graph/queries.h"
#include "engine/outline/inlining.h"
#include "engine/precision/proof.h"
#include "engine/precision/trial.h"
#include "engine/runtime/inputs.h"
#include "engine/shapes/batch.h"
#include "engine/shapes/input_types.h"
#include "engine/training/attached_data.h"
#include "engine/training/data_paths.h"
#include "ui/document/debugger.h"
#include "ui/document/navigation.h"
#include "ui/document/overlays.h"
#include "ui/document/storage.h"
#include "ui/kit/controls.h"

#include <QDir>
#include <QFileInfo>
#include <QStringList>
#include <QUndoCommand>

namespace tensorloom::ui {
namespace {

Parts stillIn(const Model& model, Parts parts) {
    std::erase_if(parts, [&](const Part& part) { return !exists(model, part); });
    return parts;
}

layout::FoldState foldsOf(const SavedView& view) {
    layout::FoldState folds{.byDefault = static_cast<layout::FoldState::Default>(view.folding)};
    folds.columnHeight = view.columnHeight;
    for (const SavedView::Group& group : view.groups) {
        if (group.isFolded)
            folds.isFolded[{group.first, group.last}] = *group.isFolded;
        if (group.position)
            folds.positions[{group.first, group.last}] = {group.position->x, group.position->y};
    }
    return folds;
}

SavedView withFolds(SavedView view, const layout::FoldState& folds) {
    std::map<layout::GroupKey, SavedView::Group> groups;
    for (const auto& [key, isFolded] : folds.isFolded)
        groups[key].isFolded = isFolded;
    for (const auto& [key, corner] : folds.positions)
        groups[key].position = Position{corner.x, corner.y};
    view.folding = static_cast<SavedView::Folding>(folds.byDefault);
    view.columnHeight = folds.columnHeight;
    view.groups.clear();
    for (const auto& [key, group] : groups)
        view.groups.push_back({key.first, key.last, group.isFolded, group.position});
    return view;
}

// Whether the op lies in an instance that is not on show, or in a folded box of more than so many ops.
bool isHidden(const layout::Diagram& diagram, OpId op, size_t size) {
    const int group = diagram.boxes[diagram.boxOf(op)].group;
    return diagram.isPagedAway(op) || (group >= 0 && diagram.groups.all[group].size() > size);
}

std::filesystem::path folderOf(const QString& path) {
    return std::filesystem::path(path.toStdString()).parent_path();
}

// Saving keeps a model with problems, and says that it has them.
Result<Notices> saveAndCheck(const Snapshot& model, const QString& path, const WriteControl& control) {
    return saveModel(model, path.toStdString(), control).transform([&](Notices notices) {
        const Shapes shapes = inferShapes(*model);
        if (const int64_t errors = std::ranges::count(shapes.problems, Severity::Error, &Diagnostic::severity))
            notices.push_back({.message = text("It has {}, so other tools may refuse it.", counted(errors, "error"))});
        return notices;
    });
}

} // namespace

// The one undo command. The edit has already run, so neither direction can fail.
class Document::SwapState : public QUndoCommand {
public:
    SwapState(Document& document, const QString& label, State after, const std::vector<Edit>& edits)
        : QUndoCommand(label), m_document(document), m_before(document.m_state), m_after(std::move(after)),
          m_done{m_before.model, edits} {}

    void undo() override { m_document.setState(m_before); }
    void redo() override { m_document.setState(m_after); }
    const DoneEdits& done() const { return m_done; }

private:
    Document& m_document;
    State m_before;
    State m_after;
    DoneEdits m_done;
};

Document::Document(Snapshot model, QString title, QString path)
    : m_state{std::move(model)}, m_saved(m_state.model), m_original(m_state.model), m_title(std::move(title)),
      m_path(std::move(path)), m_dataFolder(folderOf(m_path)),
      m_perspective{.folds = foldsOf(savedViewOf(this->model()))}, m_view(savedViewOf(this->model())),
      m_storage(std::make_unique<Storage>(*this)), m_overlays(new Overlays) {
    m_overlays->setParent(this);
    const auto announceFailure = [this](const QString& message) { emit announced(message, true); };
    for (const Worker* worker : {&m_prover, &m_transformer, &m_writer}) {
        connect(worker, &Worker::busyChanged, this, &Document::statusChanged);
        connect(worker, &Worker::failed, this, announceFailure);
    }
    connect(&m_history, &QUndoStack::indexChanged, this, &Document::statusChanged);
    connect(&m_analysis, &Analysis::busyChanged, this, &Document::statusChanged);
    connect(&m_analysis, &Analysis::failed, this, announceFailure);
    connect(&m_analysis, &Analysis::scheduleChanged, this, [this] { m_runner.follow(m_analysis.schedule()); });
    connect(&m_analysis, &Analysis::sceneChanged, this, &Document::keepColumns);
    connect(&m_runner, &Runner::busyChanged, this, &Document::statusChanged);
    connect(&m_runner, &Runner::backendChanged, this, &Document::statusChanged);
    connect(&m_runner, &Runner::inputsChanged, this, &Document::followLoadedInputs);
    connect(&m_runner, &Runner::failed, this, [this](const Diagnostic& problem) {
        refuse(problem);
        if (const std::optional<Part> part = partOf(this->model(), problem))
            reveal({*part});
    });
    m_debugger = std::make_unique<Debugger>(*this);
    m_analysis.restart(m_state.model, m_perspective);
}

Document::~Document() {
    m_history.disconnect(this); // it signals as it is destroyed
}

QString Document::title() const {
    return m_path.isEmpty() ? m_title : QFileInfo(m_path).fileName();
}

const Snapshot& Document::shown() const {
    if (m_shown)
        return m_shown;
    m_shown = m_ongoing ? m_ongoing->reached(snapshot()) : snapshot();
    if (const SavedView view = withFolds(m_view, m_perspective.folds); view != savedViewOf(*m_shown)) {
        ModelEdit edit(m_shown);
        annotate(edit.changeModel(),
                 [&](ModelAnnotations& notes) { notes.view = std::make_shared<const SavedView>(view); });
        m_shown = edit.finish();
    }
    return m_shown;
}

void Document::changeView(const std::function<void(SavedView&)>& change, bool isProgress) {
    const SavedView before = m_view;
    change(m_view);
    if (m_view == before)
        return;
    m_shown = nullptr;
    if (isProgress && !std::exchange(m_hasUnsavedProgress, true))
        emit statusChanged();
}

void Document::setOngoing(std::optional<Ongoing> ongoing) {
    m_shown = nullptr;
    if (std::exchange(m_ongoing, std::move(ongoing)).has_value() != m_ongoing.has_value())
        emit statusChanged();
}

void Document::stopOngoing() {
    if (const std::optional<Ongoing> ongoing = m_ongoing)
        ongoing->stop();
}

// A value under Symbols comes first. One example, which is what a picture is, says nothing about the batch.
void Document::followLoadedInputs() {
    Bindings sizes = m_runner.loadedInputs().empty()
                         ? Bindings{}
                         : bindSymbols(model(), m_runner.loadedInputs()).value_or(Bindings{});
    const std::string batch = sizes.empty() ? "" : batchSymbolOf(model(), readInputTypes(model()).symbols);
    const auto& saved = annotationsOf(model()).symbols;
    std::erase_if(sizes, [&](const auto& size) {
        return (size.first == batch && size.second == 1) || (saved.contains(size.first) && saved.at(size.first).value);
    });
    if (sizes != m_perspective.sizes)
        changePerspective([&](Perspective& next) { next.sizes = sizes; });
}

// Boxes that are placed by hand make sense only beside the columns that they were placed around.
void Document::keepColumns() {
    const layout::Diagram& diagram = *m_analysis.scene()->diagram;
    const double height = diagram.isPinned ? diagram.columnHeight : 0;
    if (diagram.graph == model().mainGraph && std::exchange(m_perspective.folds.columnHeight, height) != height)
        m_shown = nullptr;
}

void Document::markUnsaved() {
    m_saved = nullptr;
    emit statusChanged();
}

bool Document::apply(const Edit& edit, const QString& label, const QString& field) {
    return applyAll(label.isEmpty() ? qs(commandNamed(edit.command).title) : label, {edit}, field);
}

bool Document::applyAll(const QString& label, const std::vector<Edit>& edits, const QString& field) {
    Result<Made> made = applyEdits(snapshot(), edits, {known()});
    if (!made && !field.isEmpty())
        made.error().subject = field.toStdString();
    return commit(label, made, edits);
}

void Document::applySlowly(const Edit& edit, const QString& given, const Review& review) {
    const QString label = given.isEmpty() ? qs(commandNamed(edit.command).title) : given;
    m_transformer.start([this, label, edit, review, before = snapshot(), earlier = known(),
                         source = m_ongoing && review ? shown() : snapshot()](const Job& job) {
        job.deliver([this, label, edit, review, before, made = applyEdits(source, {&edit, 1}, {earlier, job.stop()})] {
            const auto accept = [this, label, edit, before, made] {
                if (snapshot() == before)
                    commit(label, made, {edit});
                else
                    emit announced(label + " was dropped, because the model was edited meanwhile.", true);
            };
            if (made && review && snapshot() == before)
                review(made->model, accept);
            else
                accept();
        });
    });
}

void Document::applyDone(const Edit& edit, const Snapshot& outcome) {
    commit(qs(commandNamed(edit.command).title), Made{outcome}, {edit});
}

const DoneEdits& Document::editsOfStep(int step) const {
    return static_cast<const SwapState*>(m_history.command(step))->done();
}

void Document::derive(const std::function<std::function<void()>(const Snapshot&, const std::stop_token&)>& work) {
    m_transformer.start([this, work, model = m_ongoing ? shown() : snapshot()](const Job& job) {
        job.deliver([this, then = attempt([&] { return work(model, job.stop()); })] {
            then ? (*then)() : refuse(then.error());
        });
    });
}

void Document::openDerived(const Snapshot& model, const QString& ending,
                           const std::function<void(Document&)>& onOpened) {
    emit derived(model, QFileInfo(title()).completeBaseName() + ending, onOpened);
}

QString Document::suggestedPath(const QString& ending) const {
    const QString name = QFileInfo(title()).completeBaseName() + ending;
    return m_path.isEmpty() ? name : QFileInfo(m_path).dir().filePath(name);
}

bool Document::commit(const QString& label, const Result<Made>& made, const std::vector<Edit>& edits) {
    if (m_isReadOnly)
        return false;
    const Snapshot before = snapshot();
    if (!made)
        refuse(made.error());
    else if (made->model != snapshot())
        m_history.push(new SwapState(
            *this, label, {made->model, stillIn(*made->model, made->parts.empty() ? selection() : made->parts)},
            edits));
    if (snapshot() != before &&
        std::ranges::all_of(edits, [](const Edit& edit) { return commandNamed(edit.command).keepsMeaning; }))
        prove(label, before);
    if (made && !made->news.empty())
        emit announced(qs(made->news), false);
    return made.has_value();
}

void Document::prove(const QString& label, const Snapshot& before) {
    m_prover.start([this, label, before, after = snapshot(), sizes = m_perspective.sizes](const Job& job) {
        if (after->main().outputs.empty())
            return;
        job.deliver([this, label, proof = proveRewrite(before, after, sizes, job.stop())] {
            const bool differs = proof.verdict == Proof::Verdict::Differs;
            emit announced(label + ": " + qs(proof.message) + (differs ? " Undo takes it back." : ""), differs);
        });
    });
}

void Document::setState(const State& state) {
    m_state = state;
    m_shown = nullptr;
    std::vector<Perspective::Level>& levels = m_perspective.levels;
    const auto isGone = [&](const Perspective::Level& level) {
        return !model().ops.find(level.through) ||
               !std::ranges::contains(graphsInside(model(), level.through), level.graph);
    };
    levels.erase(std::ranges::find_if(levels, isGone), levels.end());
    m_analysis.restart(snapshot(), m_perspective);
    followLoadedInputs();
    emit modelChanged();
    emit selectionChanged();
}

std::optional<Part> Document::onlySelected() const {
    return selection().size() == 1 ? std::optional(*selection().begin()) : std::nullopt;
}

void Document::select(Parts parts) {
    parts = stillIn(model(), std::move(parts));
    if (parts == selection())
        return;
    m_state.selection = std::move(parts);
    emit selectionChanged();
}

void Document::reveal(const Parts& parts) {
    select(parts);
    if (selection().empty())
        return;
    const Part first = *selection().begin();
    const Scene* scene = m_analysis.scene().get();
    const int box = scene && first.op ? scene->diagram->boxOf(first.op) : -1;
    if (const GraphId home = graphOf(model(), first); home != graph())
        changePerspective([&](Perspective& next) { next.levels = levelsDownTo(model(), home); });
    else if (selection().size() == 1 && box >= 0 && scene->diagram->boxes[box].kind == layout::BoxKind::Group)
        changePerspective([&](Perspective& next) { next.folds.reveal(scene->diagram->groups, first.op, 1); });
    else if (box >= 0 && scene->layers->boxOf(opsAmong(selection())) &&
             isHidden(*scene->diagram, first.op, selection().size()))
        changePerspective([&](Perspective& next) {
            next.folds.reveal(scene->diagram->groups, first.op, static_cast<int>(selection().size()));
        });
    emit revealRequested();
}

void Document::changePerspective(const std::function<void(Perspective&)>& change) {
    change(m_perspective);
    m_shown = nullptr;
    m_analysis.restart(snapshot(), m_perspective);
    emit statusChanged();
}

void Document::setRoom(layout::Size room) {
    if (std::exchange(m_perspective.room, room) != room)
        m_analysis.setRoom(m_perspective);
}

void Document::save(const QString& path, const std::function<void()>& onSaved) {
    m_storage->beginSave(shown());
    m_writer.start([this, path, onSaved, whole = shown(), folder = m_dataFolder, model = snapshot(), view = m_view,
                    isAhead = m_ongoing.has_value(), control = m_storage->control()](const Job& job) {
        const Result<Snapshot> packed = withDataAttached(whole, folder);
        Result<Notices> notices =
            saveAndCheck(withDataPathsFrom(packed.value_or(whole), folder, folderOf(path)), path, control);
        if (notices && !packed)
            notices->push_back(packed.error());
        job.deliver([=, this] {
            m_storage->endSave();
            if (!notices)
                return refuse(notices.error());
            m_path = path;
            m_saved = isAhead ? nullptr : model;
            m_hasUnsavedProgress = m_hasUnsavedProgress && view != m_view;
            m_storage->acceptFile();
            announceWritten("Saved " + title() + ".", *notices);
            if (onSaved)
                onSaved();
        });
    });
}

void Document::exportTo(const QString& path, std::optional<int64_t> opset, bool inlinesCalls, bool triesIt) {
    m_writer.start([=, this, model = shown(), control = m_storage->control()](const Job& job) {
        const auto write = [&](const Snapshot& plain) {
            const Snapshot changed = opset ? applyEdit(plain, {"change_opset", *opset}).value_or(plain) : plain;
            if (const Proof proof = changed == model ? Proof{} : proveRewrite(model, changed, {}, control.stop);
                proof.verdict == Proof::Verdict::Differs)
                return Result<Notices>(failure("{}", proof.message));
            return exportModel(plain, path.toStdString(), opset, control);
        };
        job.deliver([=, this, notices = inlinesCalls ? inlineAll(model).and_then(write) : write(model)] {
            if (!notices) {
                emit announced("Nothing was exported. " + qs(notices.error().text()), true);
                return;
            }
            if (QFileInfo(path) == QFileInfo(m_path)) {
                m_storage->acceptFile();
                markUnsaved(); // the file has lost what only the editor knows
            }
            const QString news = withNotices("Exported " + QFileInfo(path).fileName() + ".", *notices);
            emit announced(news, false);
            if (triesIt)
                tryExported(model, path, news);
        });
    });
}

void Document::tryExported(const Snapshot& model, const QString& path, const QString& news) {
    m_prover.start([=, this, given = m_runner.loadedInputs()](const Job& job) {
        const Snapshot raw = withRawColumns(model);
        job.deliver([this, news,
                     trial = tryInOnnxRuntime(raw, path.toStdString(), raw == model ? given : Values{}, job.stop())] {
            emit announced(news + "\n" + qs(trial.message), trial.hasFailed);
        });
    });
}

void Document::writeAside(const QString& path, const std::function<Result<void>()>& write,
                          const std::vector<Diagnostic>& notices) {
    if (QFileInfo(path) == QFileInfo(m_path))
        markUnsaved(); // the file is about to lose the document
    m_writer.start([this, path, write, notices](const Job& job) {
        job.deliver([this, path, notices, written = write()] {
            if (written)
                announceWritten("Exported " + QFileInfo(path).fileName() + ".", notices);
            else
                refuse(written.error());
        });
    });
}

QString Document::withNotices(const QString& news, const std::vector<Diagnostic>& notices) {
    QStringList lines{news};
    for (const Diagnostic& notice : notices)
        lines << qs(notice.text());
    return lines.join("\n");
}

void Document::announceWritten(const QString& news, const std::vector<Diagnostic>& notices) {
    emit announced(withNotices(news, notices), false);
}

QString Document::activity() const {
    for (const auto& [worker, name] : m_tracked)
        if (worker && worker->isBusy())
            return name;
    return m_writer.isBusy()        ? "Writing"
           : m_runner.isBusy()      ? "Running"
           : m_transformer.isBusy() ? "Rewriting"
           : m_analysis.isBusy()    ? "Analysing"
           : m_prover.isBusy()      ? "Comparing"
                                    : "";
}

bool Document::canCancel() const {
    return m_ongoing || m_runner.isBusy() || m_transformer.isBusy() || m_prover.isBusy() || isWriting() ||
           std::ranges::any_of(m_tracked, [](const auto& entry) { return entry.first && entry.first->isBusy(); });
}

void Document::track(Worker& worker, const QString& activity) {
    m_tracked.emplace_back(&worker, activity);
    connect(&worker, &Worker::busyChanged, this, &Document::statusChanged);
    connect(&worker, &Worker::failed, this, [this](const QString& message) { emit announced(message, true); });
}

void Document::cancel() {
    if (!m_runner.isBusy() && !m_transformer.isBusy() && !m_ongoing)
        m_storage->stopWriting();
    stopOngoing();
    for (const auto& [worker, name] : m_tracked)
        if (worker)
            worker->cancel();
    m_runner.cancel();
    m_transformer.cancel();
    m_prover.cancel();
}

void Document::refuse(const Diagnostic& problem) {
    emit announced(qs(problem.text()), true);
}

} // namespace tensorloom::ui
