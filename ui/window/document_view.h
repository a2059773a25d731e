#pragma once

#include "ui/canvas/canvas.h"
#include "ui/document/document.h"
#include "ui/widgets/form.h"

#include <QSplitter>

#include <memory>

class QTabWidget;
class QWidget;

namespace tensorloom::ui {

class LessonPanel;
class SchedulePanel;

// One tab: a document with its canvas and panels.
class DocumentView : public QSplitter {
public:
    explicit DocumentView(std::unique_ptr<Document> document);
    ~DocumentView() override;

    Document& document() const { return *m_document; }
    Canvas& canvas() const { return *m_canvas; }
    Form& inspector() const { return *m_inspector; }
    SchedulePanel& schedulePanel() const { return *m_schedule; }
    LessonPanel& lesson() const { return *m_lesson; }
    void showProblems();
    // Brings a panel to the front of its tabs. findChild() finds one by its class.
    void showPanel(QWidget* panel);
    QStringList panelTitles() const;
    // Draws larger, and hides the panels that the lesson's step does not ask for.
    void setPresenting(bool isPresenting);
    // Hidden, they leave the window's whole width to the graph and the bottom panels. A lesson stays.
    void setSidesHidden(bool areHidden);
    bool areSidesHidden() const { return m_areSidesHidden; }

private:
    QWidget* makeSidePanels();
    QWidget* makeBottomPanels();
    std::vector<QWidget*> panels() const;
    void showSides();
    void followLesson();

    std::unique_ptr<Document> m_document;
    Canvas* m_canvas;
    Form* m_inspector;
    LessonPanel* m_lesson = nullptr;
    bool m_isPresenting = false;
    bool m_areSidesHidden = false;
    QTabWidget* m_side = nullptr;
    QTabWidget* m_bottom = nullptr;
    SchedulePanel* m_schedule = nullptr;
    QWidget* m_problems = nullptr;
};

} // namespace tensorloom::ui
