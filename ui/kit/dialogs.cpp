#include "ui/kit/dialogs.h"

#include "ui/kit/controls.h"

#include <QDialog>
#include <QFileDialog>
#include <QFileInfo>
#include <QHBoxLayout>
#include <QMessageBox>
#include <QObject>
#include <QPushButton>
#include <QSettings>
#include <QVBoxLayout>
#include <QWidget>

namespace tensorloom::ui {
namespace {

QFileDialog* makeFileDialog(QWidget* parent, const QString& title, const QString& filter, const PathChosen& chosen) {
    auto* dialog = new QFileDialog(parent, title, QSettings().value("folder").toString(), filter);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    QObject::connect(dialog, &QFileDialog::fileSelected, parent, [chosen](const QString& path) {
        QSettings().setValue("folder", QFileInfo(path).absolutePath());
        chosen(path);
    });
    return dialog;
}

} // namespace

QDialog* makeDialog(QWidget* parent, const QString& title) {
    auto* dialog = new QDialog(parent);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle(title);
    return dialog;
}

void askForFileToOpen(QWidget* parent, const QString& title, const QString& filter, const PathChosen& chosen) {
    QFileDialog* dialog = makeFileDialog(parent, title, filter + ";;All files (*)", chosen);
    dialog->setFileMode(QFileDialog::ExistingFile);
    dialog->open();
}

void askForFileToWrite(QWidget* parent, const QString& title, const QString& suggestion, const QString& filter,
                       const PathChosen& chosen) {
    QFileDialog* dialog = makeFileDialog(parent, title, filter, chosen);
    dialog->setAcceptMode(QFileDialog::AcceptSave);
    dialog->setDefaultSuffix(QFileInfo(suggestion).suffix());
    dialog->selectFile(suggestion);
    dialog->open();
}

QDialog* askToChoose(QWidget* parent, const QString& title, const QString& words, const std::vector<Answer>& answers,
                     QLayout* contents) {
    QDialog* dialog = makeDialog(parent, title);
    QLabel* question = makeLabel(words, "muted");
    question->setAccessibleName("Question");
    question->setWordWrap(true);
    question->setMinimumWidth(420);
    auto* buttons = new QHBoxLayout;
    auto* column = new QVBoxLayout(dialog);
    column->setContentsMargins(20, 18, 20, 16);
    column->setSpacing(12);
    column->addWidget(makeLabel(title, "title"));
    column->addWidget(question);
    if (contents)
        column->addLayout(contents, 1);
    column->addLayout(buttons);
    buttons->addStretch();
    buttons->addWidget(makeButton("Cancel", "Do nothing", [dialog] { dialog->reject(); }));
    for (const Answer& answer : answers) {
        QPushButton* button = makeButton(
            answer.label, {},
            [dialog, answer] {
                dialog->accept();
                answer.choose();
            },
            &answer == &answers.back() ? "primary" : "");
        buttons->addWidget(button);
        button->setDefault(true);
        button->setFocus();
    }
    dialog->open();
    return dialog;
}

void askAboutUnsavedWork(QWidget* parent, const QString& title, const std::function<void()>& save,
                         const std::function<void()>& discard) {
    auto* box = new QMessageBox(QMessageBox::NoIcon, "Unsaved work", {},
                                QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel, parent);
    box->setAttribute(Qt::WA_DeleteOnClose);
    box->setTextFormat(Qt::PlainText);
    box->setText("Save the changes to " + title + " before closing it?");
    box->setDefaultButton(QMessageBox::Save);
    QObject::connect(box, &QMessageBox::finished, parent, [save, discard](int answer) {
        if (answer == QMessageBox::Save)
            save();
        else if (answer == QMessageBox::Discard)
            discard();
    });
    box->open();
}

} // namespace tensorloom::ui
