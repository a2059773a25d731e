#include "ui/workbench/workbench.h"

#include "engine/onnx/model_file.h"
#include "ui/document/navigation.h"
#include "ui/document/storage.h"
#include "ui/kit/controls.h"
#include "ui/kit/dialogs.h"
#include "ui/kit/theme.h"

#include <QFileInfo>
#include <QPointer>
#include <QSettings>

namespace tensorloom::ui {
namespace {

constexpr int kRecentFiles = 8;

} // namespace

Workbench::Workbench(std::span<const Feature> features, QWidget* (*makeWelcomePage)(Workbench&))
    : m_features(features) {
    addBanner(widget(addWidget(makeWelcomePage(*this))));
    connect(&m_opener, &Worker::busyChanged, this, &Workbench::changed);
    connect(&m_opener, &Worker::failed, this, [this](const QString& message) { announce(message, true); });
    connect(this, &QStackedWidget::currentChanged, this, [this] {
        for (const auto& [page, banner] : m_banners)
            banner->setInFront(page == currentWidget());
        if (current())
            current()->canvas().setFocus();
        emit changed();
    });
}

// It floats over the workbench, since a splitter would lay out a child.
Banner& Workbench::addBanner(QWidget* page) {
    Banner* banner = m_banners[page] = new Banner(this);
    banner->setInFront(page == currentWidget());
    return *banner;
}

void Workbench::announce(const QString& message, bool isError) {
    banner().announce(message, isError);
    emit announced(message, isError);
}

DocumentView* Workbench::current() const {
    return dynamic_cast<DocumentView*>(currentWidget());
}

void Workbench::showWelcome() {
    setCurrentIndex(0);
}

void Workbench::setPresenting(bool isPresenting) {
    if (std::exchange(m_isPresenting, isPresenting) == isPresenting)
        return;
    useColourSafeFamilies(isPresenting);
    window()->setWindowState(window()->windowState().setFlag(Qt::WindowFullScreen, isPresenting));
    for (DocumentView* view : m_views)
        view->setPresenting(isPresenting);
    emit changed();
}

DocumentView& Workbench::add(std::unique_ptr<Document> document) {
    connect(document.get(), &Document::statusChanged, this, &Workbench::changed);
    connect(document.get(), &Document::selectionChanged, this, &Workbench::changed);
    connect(&document->analysis(), &Analysis::shapesChanged, this, &Workbench::changed);
    connect(document.get(), &Document::announced, this, &Workbench::announced);
    connect(document.get(), &Document::derived, this,
            [this](const Snapshot& model, const QString& title, const std::function<void(Document&)>& onOpened) {
                Document& opened = add(std::make_unique<Document>(model, title)).document();
                if (onOpened)
                    onOpened(opened);
            });
    auto* view = new DocumentView(std::move(document), m_features);
    Banner* banner = &addBanner(view);
    connect(&view->document(), &Document::announced, banner, &Banner::announce);
    connect(&view->document(), &Document::modelChanged, banner, &Banner::dismiss);
    connect(&view->document().runner(), &Runner::finished, banner, &Banner::dismiss);
    connect(&view->canvas(), &Canvas::sceneAdopted, this, &Workbench::changed);
    connect(&view->canvas(), &Canvas::menuRequested, this, &Workbench::menuRequested);
    connect(&view->document().storage(), &Storage::changedOnDisk, banner, [this, view, banner](const QString& message) {
        banner->offer(message, "Reload", whileOpen(*view, [this, view] { reload(*view); }));
    });
    if (m_isPresenting)
        view->setPresenting(true);
    view->showWorkspace(m_firstWorkspace);
    m_views.push_back(view);
    setCurrentIndex(addWidget(view));
    return *view;
}

std::function<void()> Workbench::whileOpen(DocumentView& view, const std::function<void()>& act) const {
    return [this, alive = QPointer(&view), act] {
        if (alive && std::ranges::contains(m_views, alive.get()))
            act();
    };
}

void Workbench::createModel() {
    ++m_created;
    add(std::make_unique<Document>(emptyModel(),
                                   m_created == 1 ? "untitled" : "untitled " + QString::number(m_created)));
}

void Workbench::openExample(const Example& example) {
    m_opener.start([this, &example](const Job& job) {
        job.deliver(
            [this, &example, model = example.build()] { add(std::make_unique<Document>(model, qs(example.name))); });
    });
}

void Workbench::open(const QString& path) {
    for (const Feature& feature : m_features)
        if (feature.takeFile && feature.takeFile(*this, path))
            return;
    read(path, [this, path = QFileInfo(path).absoluteFilePath()](const Snapshot& model) {
        for (DocumentView* view : m_views)
            if (view->document().path() == path)
                return setCurrentWidget(view);
        remember(path);
        add(std::make_unique<Document>(model, QString(), path));
    });
}

void Workbench::read(const QString& path, const std::function<void(const Snapshot&)>& use) {
    m_opener.start([this, path, use](const Job& job) {
        job.deliver([this, use, opened = openModel(path.toStdString())] {
            if (!opened) {
                announce(qs(opened.error().text()), true);
                return;
            }
            use(opened->model);
            QStringList notices;
            for (const Diagnostic& notice : opened->notices)
                notices << qs(notice.text());
            if (!notices.isEmpty())
                announce(notices.join("\n"), false);
        });
    });
}

void Workbench::reload(DocumentView& view) {
    const QString path = view.document().path();
    // A file that no longer opens must not cost the user what is on screen.
    const auto reopen = whileOpen(view, [this, &view, path] { closeView(view, [this, path] { open(path); }); });
    read(path, [reopen](const Snapshot&) { reopen(); });
}

void Workbench::restoreDrafts() {
    for (const std::shared_ptr<DraftFolder>& draft : DraftFolder::abandoned()) {
        if (draft->isOvertaken()) {
            draft->remove();
            continue;
        }
        m_opener.start([this, draft](const Job& job) {
            job.deliver([this, draft, restored = draft->read()] {
                if (!restored) {
                    announce("Unsaved work cannot be brought back. " + qs(restored.error().text()), true);
                    return;
                }
                Document& document =
                    add(std::make_unique<Document>(restored->model, restored->title, restored->path)).document();
                document.storage().adopt(draft, restored->stamp);
                document.markUnsaved();
                announce("The editor ended with unsaved work in " + document.title() + ". Here it is.", false);
            });
        });
    }
}

void Workbench::askToOpen() {
    askForFileToOpen(this, "Open a model", kModelFilter, [this](const QString& path) { open(path); });
}

QStringList Workbench::recentFiles() {
    return QSettings().value("recent").toStringList();
}

void Workbench::remember(const QString& path) {
    QStringList recent = recentFiles();
    recent.removeAll(path);
    recent.prepend(path);
    QSettings().setValue("recent", recent.mid(0, kRecentFiles));
}

void Workbench::save(DocumentView& view, bool asksForPath, const std::function<void()>& onSaved) {
    Document& document = view.document();
    const auto write = [&document, onSaved](const QString& path) {
        document.save(path, [path, onSaved] {
            remember(path);
            if (onSaved)
                onSaved();
        });
    };
    if (!asksForPath && document.storage().wouldOverwriteOthersWork()) {
        askToChoose(&view, "The file has changed",
                    "Another program has written " + document.title() + " since it was opened or saved here.",
                    {{"Overwrite", [write, &document] { write(document.path()); }},
                     {"Save As…", [this, &view, onSaved] { save(view, true, onSaved); }}});
        return;
    }
    if (!asksForPath && !document.path().isEmpty())
        return write(document.path());
    askForFileToWrite(&view, "Save the model", document.path().isEmpty() ? document.title() + ".onnx" : document.path(),
                      "ONNX (*.onnx);;ONNX as text (*.onnxtxt *.textproto *.json)", write);
}

void Workbench::closeView(DocumentView& view, const std::function<void()>& onClosed) {
    const auto retry = whileOpen(view, [this, &view, onClosed] { closeView(view, onClosed); });
    const auto finish = [this, &view, onClosed] {
        remove(view);
        if (onClosed)
            onClosed();
    };
    view.document().stopOngoing();
    if (view.document().isWriting()) {
        connect(&view.document(), &Document::statusChanged, this, retry,
                Qt::ConnectionType(Qt::QueuedConnection | Qt::SingleShotConnection));
    } else if (view.document().isModified()) {
        setCurrentWidget(&view);
        askAboutUnsavedWork(&view, view.document().title(), [this, &view, retry] { save(view, false, retry); }, finish);
    } else {
        finish();
    }
}

void Workbench::closeAll(const std::function<void()>& onClosed) {
    if (m_views.empty())
        return onClosed();
    const auto unsaved =
        std::ranges::find_if(m_views, [](const DocumentView* view) { return view->document().isModified(); });
    closeView(unsaved != m_views.end() ? **unsaved : *m_views.back(), [this, onClosed] { closeAll(onClosed); });
}

void Workbench::remove(DocumentView& view) {
    std::erase(m_views, &view);
    view.document().cancel();
    removeWidget(&view);
    view.deleteLater();
    m_banners.extract(&view).mapped()->deleteLater();
    emit changed();
}

TensorId selectedTensor(const Workbench& workbench) {
    return workbench.current() ? selectedTensor(documentIn(workbench)) : TensorId{};
}

} // namespace tensorloom::ui
