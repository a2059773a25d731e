#include "ui/features/lessons/lesson_panel.h"

#include "ui/document/navigation.h"
#include "ui/document/overlays.h"
#include "ui/features/lessons/lesson_text.h"
#include "ui/features/lessons/student_work.h"
#include "ui/kit/controls.h"
#include "ui/kit/layouts.h"
#include "ui/kit/theme.h"
#include "ui/workbench/document_view.h"

#include <QLineEdit>
#include <QScrollArea>
#include <QScrollBar>
#include <QTimer>

namespace tensorloom::ui {
namespace {

constexpr int kHighlighter = 6;      // yellow
constexpr double kHardToRead = 0.85; // as a scale

} // namespace

LessonPanel::LessonPanel(DocumentView& view)
    : m_view(view), m_step(std::max(view.document().view().lessonStep, 0)), m_done(view.document().view().stepsDone) {
    setObjectName("lesson");
    auto* scroller = new QScrollArea;
    scrollVertically(scroller, makePage());
    scroller->setFocusPolicy(Qt::NoFocus);
    setLayout(columnLayout({{scroller, 1}, makeFooter()}, {.margins = kNoMargins, .spacing = 0}));
    hide();

    // A verdict or a hint that makes the page grow is at its end.
    connect(scroller->verticalScrollBar(), &QScrollBar::rangeChanged, this, [this, scroller](int, int end) {
        scroller->verticalScrollBar()->setValue(
            (m_done.contains(m_step) && m_verdict->isVisible() && step()->check.kind != LessonCheck::Kind::Nothing) ||
                    m_hint->isVisible()
                ? end
                : 0);
    });
    // Above a job's panels, it takes the room that the step needs, up to a point.
    onEvent(scroller->widget(), QEvent::LayoutRequest, [scroller] {
        constexpr int kMostTaken = 220;
        scroller->setMinimumHeight(
            std::clamp(scroller->widget()->heightForWidth(scroller->viewport()->width()), 0, kMostTaken));
    });
    connect(&view.document(), &Document::modelChanged, this, &LessonPanel::followModel);
    connect(&view.canvas(), &Canvas::sceneAdopted, this, &LessonPanel::highlight, Qt::QueuedConnection);
    watchWork(view, this, [this] { check(); });
    QMetaObject::invokeMethod(this, &LessonPanel::followModel, Qt::QueuedConnection); // once the view is whole
}

QWidget* LessonPanel::makePage() {
    m_heading = makeParagraph("Lesson", "heading");
    m_title = makeParagraph("Step", "title");
    m_words = new LessonText("Task");
    m_hint = new LessonText("Hint text", "tip");
    m_verdict = new LessonText("Verdict");
    m_verdict->setObjectName("verdict");
    for (QLabel* paragraph : {m_heading, m_title})
        paragraph->setMinimumWidth(40);
    m_showsHint = makeButton("Hint", "Show a hint for this step", [this] {
        m_hint->setWords(qs(step()->hint), step()->isMarkdown, annotationsOf(m_view.document().model()).files);
        m_showsHint->hide();
    });
    m_answer = makeLineEdit("Answer", "Type your answer, and press Enter", "Your answer, then Enter");
    connect(m_answer, &QLineEdit::returnPressed, this, [this] {
        m_answered = m_answer->text().toStdString();
        check();
        if (m_done.contains(m_step))
            m_next->setFocus();
        else
            m_answer->selectAll();
    });
    return widgetWith(columnLayout(
        {m_heading, m_title, m_words, m_answer, {m_showsHint, 0, Qt::AlignLeft}, m_hint, m_verdict, BoxItem::spring()},
        {.margins = {16, 0, 14, 8}, .spacing = 9}));
}

QLayout* LessonPanel::makeFooter() {
    m_back = makeButton("Previous step", "Go to the step before this one", [this] { goTo(m_step - 1); });
    m_back->setText("Back");
    m_next = makeButton("Next step", "Go on to the next step", [this] { goTo(m_step + 1); });
    m_next->setAutoDefault(true);
    m_progress = makeLabel({}, "muted");
    m_progress->setAccessibleName("Lesson progress");
    return rowLayout({{m_progress, 1}, m_back, m_next}, {.margins = {16, 6, 14, 10}, .spacing = 6});
}

int LessonPanel::stepCount() const {
    return static_cast<int>(m_lesson.steps.size());
}

const LessonStep* LessonPanel::step() const {
    return m_step < stepCount() ? &m_lesson.steps[m_step] : nullptr;
}

void LessonPanel::followModel() {
    if (const Lesson& lesson = lessonOf(m_view.document().model()); lesson != m_lesson) {
        // A step stays done while its words do, which a renaming leaves alone.
        const Lesson former = std::exchange(m_lesson, lesson);
        std::erase_if(m_done, [&](int number) {
            return number < 0 || number >= stepCount() ||
                   (!former.steps.empty() &&
                    (number >= std::ssize(former.steps) || former.steps[number].words != lesson.steps[number].words ||
                     former.steps[number].check.value != lesson.steps[number].check.value ||
                     former.steps[number].check.kind != lesson.steps[number].check.kind));
        });
        goTo(m_step);
    }
}

void LessonPanel::goTo(int number) {
    m_step = std::clamp(number, 0, std::max(0, stepCount() - 1));
    m_answered.clear();
    m_answer->clear();
    m_isFramingPending = true;
    setVisible(step() != nullptr);
    if (step()) {
        m_heading->setText(qs(m_lesson.title.empty() ? "Lesson" : m_lesson.title).toUpper());
        setTextOrHide(m_title, qs(step()->title));
        m_words->setWords(qs(step()->words), step()->isMarkdown, annotationsOf(m_view.document().model()).files);
        m_hint->hide();
        m_showsHint->setVisible(!step()->hint.empty());
        m_answer->setVisible(step()->check.kind == LessonCheck::Kind::Answer);
        const bool isBackwardShown = m_view.document().perspective().backward != BackwardView::Hidden;
        if (step()->showsBackward.value_or(isBackwardShown) != isBackwardShown)
            showBackwardPass(m_view.document(), !isBackwardShown);
    }
    m_view.followStep(step());
    if (step())
        (m_answer->isHidden() ? &m_view.canvas() : static_cast<QWidget*>(m_answer))->setFocus();
    highlight();
    check();
}

void LessonPanel::highlight() {
    Document& document = m_view.document();
    const Scene* scene = m_view.canvas().scene();
    if (!step() || step()->highlights.empty() || !scene)
        return document.overlays().hide("lesson");
    Parts parts;
    for (const std::string& name : step()->highlights)
        parts.merge(partsNamed(scene->model(), name, &scene->report->shapes).value_or(Parts()));
    Overlay overlay{.isBeneath = true};
    for (const Part& part : parts)
        if (part.kind == Part::Kind::Op)
            overlay.ops[part.op].tint = categoryColour(kHighlighter);
        else
            overlay.sources[part.tensor] = categoryColour(kHighlighter);
    document.overlays().show("lesson", std::move(overlay));
    if (std::exchange(m_isFramingPending, false)) // once the step's panel has taken its room
        QTimer::singleShot(0, this, [this, parts] { m_view.canvas().bringIntoView(parts, kHardToRead); });
}

void LessonPanel::check() {
    if (!step())
        return;
    QString words;
    if (!m_done.contains(m_step)) {
        StudentWork work = workIn(m_view, *step());
        work.answer = m_answered;
        const Result<Verdict> verdict = judge(step()->check, work);
        words = qs(verdict ? verdict->hint : "This step cannot be checked. " + verdict.error().message);
        if (verdict && verdict->holds)
            m_done.insert(m_step);
    }
    const bool isDone = m_done.contains(m_step);
    if (isDone) {
        words = qs(step()->afterword);
        if (step()->check.kind != LessonCheck::Kind::Nothing)
            words.prepend(step()->check.kind == LessonCheck::Kind::Answer ? "Right. " : "Done. ");
    }
    m_verdict->setWords(words.trimmed(), isDone && step()->isMarkdown, annotationsOf(m_view.document().model()).files);
    setRole(m_verdict, isDone ? "success" : "muted");
    showProgress();
}

void LessonPanel::showProgress() {
    const bool isDone = m_done.contains(m_step);
    const bool isLast = m_step + 1 == stepCount();
    Document& document = m_view.document();
    const bool hasSolvedAStep = std::ranges::any_of(m_done, [&](int number) {
        return !document.view().stepsDone.contains(number) &&
               m_lesson.steps[number].check.kind != LessonCheck::Kind::Nothing;
    });
    document.changeView(
        [&](SavedView& view) {
            view.lessonStep = m_step;
            view.stepsDone = m_done;
        },
        hasSolvedAStep);
    const int64_t left = stepCount() - std::ssize(m_done);
    m_progress->setText(qs(left == 0          ? "Lesson complete"
                           : isLast && isDone ? counted(left, "step") + " skipped"
                                              : text("Step {} of {}", m_step + 1, stepCount())));
    m_back->setEnabled(m_step > 0);
    m_next->setVisible(!isLast);
    m_next->setText(isDone ? "Next" : "Skip");
    setRole(m_next, isDone ? "primary" : "");
}

} // namespace tensorloom::ui
