#pragma once

#include "engine/lessons/checks.h"

#include <QFrame>

class QLabel;
class QLineEdit;
class QPushButton;

namespace tensorloom::ui {

class DocumentView;
class LessonText;

// Shows one step of the document's lesson, and checks the student's work as it goes on. Hidden without a lesson.
class LessonPanel : public QFrame {
    Q_OBJECT
public:
    explicit LessonPanel(DocumentView& view);

    int stepNumber() const { return m_step; } // from 0
    int stepCount() const;
    // Null without a lesson.
    const LessonStep* step() const;
    // Sets the scene for it: its panel, its highlights and the backward pass.
    void goTo(int number);

private:
    QWidget* makePage();
    QLayout* makeFooter();
    void followModel();
    void highlight();
    void check();
    void showProgress();

    DocumentView& m_view;
    Lesson m_lesson; // as last shown
    int m_step = 0;
    std::set<int> m_done; // a step stays done when later ones change the graph
    std::string m_answered;
    bool m_isFramingPending = false;
    QLabel* m_heading = nullptr;
    QLabel* m_title = nullptr;
    LessonText* m_words = nullptr;
    QLineEdit* m_answer = nullptr;
    LessonText* m_verdict = nullptr;
    LessonText* m_hint = nullptr;
    QPushButton* m_showsHint = nullptr;
    QLabel* m_progress = nullptr;
    QPushButton* m_back = nullptr;
    QPushButton* m_next = nullptr;
};

} // namespace tensorloom::ui
