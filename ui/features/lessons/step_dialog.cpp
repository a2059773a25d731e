#include "ui/features/lessons/step_dialog.h"

#include "engine/base/platform.h"
#include "engine/graph/queries.h"
#include "engine/onnx/attachments.h"
#include "ui/document/picture_input.h"
#include "ui/features/lessons/lesson_panel.h"
#include "ui/features/lessons/lesson_text.h"
#include "ui/kit/controls.h"
#include "ui/kit/dialogs.h"
#include "ui/kit/layouts.h"
#include "ui/workbench/document_view.h"

#include <QComboBox>
#include <QDialog>
#include <QFileInfo>
#include <QFormLayout>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QRegularExpression>
#include <QScrollArea>

namespace tensorloom::ui {
namespace {

QString namesOfSelection(const Document& document) {
    QStringList names;
    for (const Part& part : document.selection())
        if (part.kind != Part::Kind::Note)
            names << qs(part.kind == Part::Kind::Op ? displayName(document.model(), part.op)
                                                    : document.model()[part.tensor].name);
    names.removeDuplicates();
    return names.join("; ");
}

class StepDialog : public QDialog {
public:
    StepDialog(DocumentView& view, bool isNew)
        : QDialog(&view), m_view(view), m_lesson(lessonOf(view.document().model())), m_form(new QFormLayout),
          m_number(m_lesson.steps.empty() ? 0 : view.panel<LessonPanel>("Lesson").stepNumber() + (isNew ? 1 : 0)) {
        if (isNew)
            m_lesson.steps.emplace(m_lesson.steps.begin() + m_number);
        setWindowTitle(qs(text("{} Step {}", isNew ? "New" : "Edit", m_number + 1)));
        setAttribute(Qt::WA_DeleteOnClose);
        addFields(m_lesson.steps[m_number]);
        if (isNew)
            m_highlights->setText(namesOfSelection(view.document()));
        m_problem = makeParagraph("Problem", "problem");
        m_problem->hide();
        QPushButton* cancel = makeButton("Cancel", "Leave the lesson as it was", [this] { reject(); });
        QPushButton* keep = makeButton("Keep Step", "Put this step into the lesson", [this] { keepStep(); }, "primary");
        QPushButton* picture = makeButton("Add Picture…", "Keep a picture in the lesson, and show it in the text",
                                          [this] { askForPicture(); });
        QLayout* buttons = rowLayout({picture, BoxItem::spring(), cancel, keep});
        setLayout(columnLayout({makeLabel(windowTitle(), "title"),
                                {rowLayout({{m_form, 1}, makePreview()}, {.spacing = 16}), 1},
                                m_problem,
                                buttons},
                               kDialogStyle));
        keep->setDefault(true);
        (m_lesson.title.empty() ? m_lessonTitle : m_title)->setFocus();
        resize(940, 640);
    }

private:
    QWidget* makePreview() {
        auto* preview = new LessonText("Preview");
        const auto refresh = [this, preview] { preview->setWords(m_words->toPlainText(), true, m_files); };
        connect(m_words, &QPlainTextEdit::textChanged, preview, refresh);
        auto* scroller = new QScrollArea;
        scrollVertically(scroller, widgetWith(columnLayout(
                                       {makeLabel("AS THE STUDENT SEES IT", "heading"), preview, BoxItem::spring()},
                                       {.margins = kNoMargins})));
        scroller->setFixedWidth(290);
        scroller->setFocusPolicy(Qt::NoFocus);
        refresh();
        return scroller;
    }

    void askForPicture() {
        askForFileToOpen(this, "Add Picture", "Pictures (*.png *.jpg *.jpeg *.gif *.bmp *.svg)",
                         [this](const QString& path) {
                             static const QRegularExpression kUnsafe("[^A-Za-z0-9._-]");
                             const Result<Stored> bytes = attempt([&] {
                                 readPicture(path);
                                 return storeBytes(orFail(MappedFile::open(path.toStdString()))->bytes());
                             });
                             setTextOrHide(m_problem, bytes ? QString() : qs(bytes.error().text()));
                             if (!bytes)
                                 return;
                             std::string name = QFileInfo(path).fileName().replace(kUnsafe, "_").toStdString();
                             while (m_files.contains(name))
                                 name.insert(0, "_");
                             m_attachments.emplace_back("attach_file", name, m_files[name] = *bytes);
                             m_words->insertPlainText("\n\n![picture](" + qs(name) + ")\n\n");
                         });
    }

    template <class Control>
    Control* addRow(const QString& label, const QString& tip, Control* control) {
        nameControl(control, label, tip);
        m_form->addRow(label, control);
        return control;
    }

    QLineEdit* addLine(const QString& label, const QString& tip, const std::string& value) {
        auto* line = new QLineEdit(qs(value));
        line->setCursorPosition(0);
        return addRow(label, tip, line);
    }

    void addFields(const LessonStep& step) {
        m_lessonTitle = addLine("Lesson", "The title of the whole lesson", m_lesson.title);
        m_title = addLine("Step", "The title of this step", step.title);
        m_words = addRow("Text", "What the student reads, and is asked to do", new QPlainTextEdit(qs(step.words)));
        m_words->setTabChangesFocus(true);
        m_words->setPlaceholderText("Markdown: # Heading, **bold**, $y = w x + b$");
        m_hint = addLine("Hint", "Shown when the student asks for it", step.hint);
        m_highlights = addLine("Highlight", "Names of ops and tensors, or searches, with semicolons between them",
                               joined(step.highlights, "; "));
        m_highlights->setPlaceholderText("relu; type:Conv");
        m_panel = addChoiceRow(m_form, "Panel", "The panel that this step brings forward", {"As it is"});
        m_panel->addItems(m_view.panelTitles());
        m_panel->setCurrentText(qs(step.panel));
        m_backward =
            addChoiceRow(m_form, "Backward pass", "Whether this step turns it on or off", {"As it is", "On", "Off"});
        m_backward->setCurrentIndex(!step.showsBackward ? 0 : *step.showsBackward ? 1 : 2);
        m_kind = addChoiceRow(m_form, "Done when", "What the step waits for");
        for (const CheckKind& kind : checkKinds())
            m_kind->addItem(qs(kind.title));
        m_kind->setMaxVisibleItems(m_kind->count());
        m_kind->setCurrentIndex(std::to_underlying(step.check.kind));
        m_explanation = makeParagraph({}, "hint");
        m_form->addRow(QString(), m_explanation);
        m_subject = addLine("Subject", {}, step.check.subject);
        m_value = addLine("Value", {}, step.check.value);
        m_afterword = addLine("Then say", "Shown once the step is done", step.afterword);
        connect(m_kind, &QComboBox::currentIndexChanged, this, &StepDialog::followKind);
        followKind();
    }

    void followKind() {
        const CheckKind& kind = checkKinds()[m_kind->currentIndex()];
        m_explanation->setText(qs(kind.explanation));
        for (const auto& [field, label] : {std::pair{m_subject, kind.subjectLabel}, {m_value, kind.valueLabel}}) {
            static_cast<QLabel*>(m_form->labelForField(field))->setText(qs(label));
            m_form->setRowVisible(field, !label.empty());
            nameControl(field, qs(label), qs(kind.explanation));
        }
    }

    LessonStep typedStep() const {
        const auto typed = [](const QLineEdit* field) {
            return field->isHidden() ? std::string() : field->text().trimmed().toStdString();
        };
        LessonStep step{
            .title = typed(m_title),
            .words = m_words->toPlainText().trimmed().toStdString(),
            .panel = m_panel->currentIndex() > 0 ? m_panel->currentText().toStdString() : "",
            .check = {static_cast<LessonCheck::Kind>(m_kind->currentIndex()), typed(m_subject), typed(m_value)},
            .afterword = typed(m_afterword),
            .hint = typed(m_hint),
            .isMarkdown = true};
        for (const QString& name : m_highlights->text().split(';'))
            if (!name.trimmed().isEmpty())
                step.highlights.push_back(name.trimmed().toStdString());
        if (m_backward->currentIndex() > 0)
            step.showsBackward = m_backward->currentIndex() == 1;
        return step;
    }

    // A refusal leaves the dialog open, with all that was typed.
    void keepStep() {
        m_lesson.title = m_lessonTitle->text().trimmed().toStdString();
        m_lesson.steps[m_number] = typedStep();
        const Edit edit("set_lesson", m_lesson);
        const Result<Snapshot> next = applyEdit(m_view.document().snapshot(), edit, {m_view.document().known()});
        if (!next) {
            m_problem->setText(qs(next.error().message));
            m_problem->show();
            return;
        }
        accept();
        m_attachments.push_back(edit);
        if (m_view.document().applyAll("Write Lesson Step", m_attachments))
            m_view.panel<LessonPanel>("Lesson").goTo(m_number);
    }

    DocumentView& m_view;
    Lesson m_lesson;
    QFormLayout* m_form;
    int m_number;
    std::map<std::string, Stored> m_files = annotationsOf(m_view.document().model()).files;
    std::vector<Edit> m_attachments;
    QLineEdit* m_hint = nullptr;
    QLineEdit* m_lessonTitle = nullptr;
    QLineEdit* m_title = nullptr;
    QPlainTextEdit* m_words = nullptr;
    QLineEdit* m_highlights = nullptr;
    QComboBox* m_panel = nullptr;
    QComboBox* m_backward = nullptr;
    QComboBox* m_kind = nullptr;
    QLabel* m_explanation = nullptr;
    QLineEdit* m_subject = nullptr;
    QLineEdit* m_value = nullptr;
    QLineEdit* m_afterword = nullptr;
    QLabel* m_problem = nullptr;
};

} // namespace

void askToWriteStep(DocumentView& view, bool isNew) {
    (new StepDialog(view, isNew))->open();
}

} // namespace tensorloom::ui
