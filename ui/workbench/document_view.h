#pragma once

#include "engine/graph/lesson.h"
#include "ui/canvas/canvas.h"
#include "ui/document/document.h"
#include "ui/workbench/feature.h"

#include <QSplitter>

#include <memory>

class QTabWidget;

namespace tensorloom::ui {

// One tab: a document with its canvas, and the panels that the features bring.
class DocumentView : public QSplitter {
public:
    DocumentView(std::unique_ptr<Document> document, std::span<const Feature> features);
    ~DocumentView() override;

    Document& document() const { return *m_document; }
    Canvas& canvas() const { return *m_canvas; }
    std::span<const Feature> features() const { return m_features; }

    // For the feature that brings it.
    template <class Widget>
    Widget& panel(const QString& title) const {
        return dynamic_cast<Widget&>(*m_panels.at(title));
    }
    // Brings it to the front of its tabs, if there is one of that title.
    void showPanel(const QString& title);
    const QStringList& panelTitles() const { return m_titles; }

    // The step of a lesson that the guide shows, if any.
    void followStep(const LessonStep* step);
    // Draws larger, and hides the panels that the lesson's step does not ask for.
    void setPresenting(bool isPresenting);
    // Hidden, they leave the window's whole width to the graph and the bottom panels. A lesson stays.
    void setSidesHidden(bool areHidden);
    bool areSidesHidden() const { return m_areSidesHidden; }

private:
    void addPanel(const ui::Panel& panel);
    void showSides();
    void arrangeForStep();

    std::unique_ptr<Document> m_document;
    std::span<const Feature> m_features;
    Canvas* m_canvas;
    std::map<QString, QWidget*> m_panels;
    QStringList m_titles;
    QSplitter* m_left;
    QTabWidget* m_side;
    QTabWidget* m_bottom;
    QWidget* m_guide = nullptr;
    QWidget* m_inspector = nullptr;
    std::optional<QString> m_panelOfStep; // nothing without a step
    bool m_isPresenting = false;
    bool m_areSidesHidden = false;
};

} // namespace tensorloom::ui
