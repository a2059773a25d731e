#pragma once

#include "engine/examples/examples.h"
#include "ui/kit/banner.h"
#include "ui/workbench/document_view.h"

#include <QStackedWidget>

#include <functional>
#include <map>
#include <memory>
#include <vector>

namespace tensorloom::ui {

// The open documents, one of them in front, or the welcome page where there are none.
class Workbench : public QStackedWidget {
    Q_OBJECT
public:
    static constexpr const char* kModelFilter = "ONNX models (*.onnx *.onnxtxt *.textproto *.json)";

    Workbench(std::span<const Feature> features, QWidget* (*makeWelcomePage)(Workbench&));

    std::span<const Feature> features() const { return m_features; }

    const std::vector<DocumentView*>& views() const { return m_views; }
    // Null on the welcome page.
    DocumentView* current() const;
    void showWelcome();
    // Each page has its own, so that a message stays with the document that it is about.
    Banner& banner() const { return *m_banners.at(currentWidget()); }
    // Fills the screen, for a room to read.
    void setPresenting(bool isPresenting);
    bool isPresenting() const { return m_isPresenting; }

    // That documents open in.
    void setFirstWorkspace(Workspace workspace) { m_firstWorkspace = workspace; }
    DocumentView& add(std::unique_ptr<Document> document);
    void createModel();
    void openExample(const Example& example);
    // Reads off the GUI thread. A file that is already open comes to the front.
    void open(const QString& path);
    void askToOpen();
    // Reads a file off the GUI thread without opening it, or announces why it cannot.
    void read(const QString& path, const std::function<void(const Snapshot&)>& use);
    // Closes the document, asking about unsaved work, and opens its file again.
    void reload(DocumentView& view);
    // Opens the unsaved work of editors that have crashed or been killed.
    void restoreDrafts();
    bool isOpening() const { return m_opener.isBusy(); }
    static QStringList recentFiles();

    void save(DocumentView& view, bool asksForPath, const std::function<void()>& onSaved = {});
    // Asks about unsaved work, and waits for what is being written; `onClosed` is not called if the user cancels.
    void closeView(DocumentView& view, const std::function<void()>& onClosed = {});
    void closeAll(const std::function<void()>& onClosed);

signals:
    // The documents, the one in front, or anything about it that the window shows.
    void changed();
    // Whichever page's banner shows it.
    void announced(const QString& message, bool isError);
    void menuRequested(QPoint global);
    void searchRequested();
    void keysRequested();

private:
    Banner& addBanner(QWidget* page);
    void announce(const QString& message, bool isError);
    // `act`, made to do nothing once the view has been closed.
    std::function<void()> whileOpen(DocumentView& view, const std::function<void()>& act) const;
    void remove(DocumentView& view);
    static void remember(const QString& path);

    std::span<const Feature> m_features;
    std::vector<DocumentView*> m_views;
    std::map<const QWidget*, Banner*> m_banners; // by page
    Workspace m_firstWorkspace = Workspace::Build;
    int m_created = 0;
    bool m_isPresenting = false;
    Worker m_opener;
};

// These are for actions that need a document.
inline Document& documentIn(const Workbench& workbench) {
    return workbench.current()->document();
}

inline Canvas& canvasIn(const Workbench& workbench) {
    return workbench.current()->canvas();
}

// Of the one selected part; nothing where there is none.
TensorId selectedTensor(const Workbench& workbench);

} // namespace tensorloom::ui
