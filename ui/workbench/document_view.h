#pragma once

#include "engine/graph/lesson.h"
#include "ui/canvas/canvas.h"
#include "ui/document/document.h"
#include "ui/workbench/feature.h"

#include <memory>

class QAbstractButton;
class QBoxLayout;
class QSplitter;
class QStackedWidget;

namespace tensorloom::ui {

// One tab: a document with its canvas, and the panels that the features bring, arranged for one workspace at a time.
//
//     Build:   rail | drawer | canvas    | inspector        Others:   rail | drawer | canvas    | the job's
//                            | strip     |                                          | inspector | panels
class DocumentView : public QWidget {
    Q_OBJECT
public:
    DocumentView(std::unique_ptr<Document> document, std::span<const Feature> features);
    ~DocumentView() override;

    Document& document() const { return *m_document; }
    Canvas& canvas() const { return *m_canvas; }
    std::span<const Feature> features() const { return m_features; }

    Workspace workspace() const { return m_workspace; }
    void showWorkspace(Workspace workspace);
    void resetWorkspace();

    // For the feature that brings it.
    template <class Widget>
    Widget& panel(const QString& title) const {
        return dynamic_cast<Widget&>(*m_panels.at(title).widget);
    }
    // Opens it, in its workspace if it has one. A title that no panel has does nothing.
    void showPanel(const QString& title);
    const QStringList& panelTitles() const { return m_titles; }

    // The step of a lesson that the guide shows, if any.
    void followStep(const LessonStep* step);
    // Draws larger, and hides the panels that the lesson's step does not ask for.
    void setPresenting(bool isPresenting);
    // The drawers and the inspector. A lesson stays.
    void setSidesHidden(bool areHidden);
    bool areSidesHidden() const { return m_areSidesHidden; }

signals:
    void workspaceChanged();

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    struct Placed {
        Panel::Place place;
        Workspace workspace;
        QWidget* widget = nullptr;
        QAbstractButton* button = nullptr; // on the rail
    };
    // What is open in one workspace, and how large, in pixels. It is kept in the settings.
    struct Arrangement {
        QString side; // the titles of the open drawers
        QString bottom;
        bool showsInspector = true;
        int sideWidth = 250;
        int bottomHeight = 190;
        int guideSize = 0;
        int inspectorSize = 0;
        double canvasShare = 1; // of the width beside the drawer
    };

    void addPanel(const Panel& panel, Workspace workspace);
    void toggle(const QString& title);
    void loadArrangement();
    void saveArrangement();
    void measureArrangement();
    bool wantsInspector() const;
    void arrange();

    std::unique_ptr<Document> m_document;
    std::span<const Feature> m_features;
    Canvas* m_canvas;
    std::map<QString, Placed> m_panels;
    QStringList m_titles;
    QWidget* m_rail;
    QSplitter* m_columns; // the guide in Build, the drawer, the stage, and the job
    QSplitter* m_stage;   // the canvas's column and the inspector
    QSplitter* m_rows;    // the canvas and, in Build, the bottom drawer
    QSplitter* m_job;     // the job's panels, between the guide and the bottom drawer
    QStackedWidget* m_side;
    QStackedWidget* m_bottom;
    QStackedWidget* m_jobPanels; // a tab widget for each workspace
    QWidget* m_strip = nullptr;
    QWidget* m_guide = nullptr;
    QWidget* m_inspector = nullptr;
    Workspace m_workspace = Workspace::Build;
    Arrangement m_arrangement;
    std::optional<QString> m_panelOfStep; // nothing without a step
    bool m_isPresenting = false;
    bool m_areSidesHidden = false;
};

} // namespace tensorloom::ui
