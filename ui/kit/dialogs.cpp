#include "ui/kit/dialogs.h"

#include "ui/kit/controls.h"
#include "ui/kit/layouts.h"

#include <QDialog>
#include <QFileDialog>
#include <QFileInfo>
#include <QMessageBox>
#include <QSettings>

namespace tensorloom::ui {
namespace {

QFileDialog* makeFileDialog(QWidget* parent, const QString& title, const QString& filter, const PathChosen& chosen) {
    auto* dialog = new QFileDialog(parent, title, QSettings().value("folder").toString(), filter);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->resize(860, 520);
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

void askForFolder(QWidget* parent, const QString& title, const PathChosen& chosen) {
    QFileDialog* dialog = makeFileDialog(parent, title, {}, chosen);
    dialog->setFileMode(QFileDialog::Directory);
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
    QLabel* question = makeParagraph("Question", "muted");
    question->setText(words);
    question->setMinimumWidth(420);
    QBoxLayout* buttons =
        rowLayout({BoxItem::spring(), makeButton("Cancel", "Do nothing", [dialog] { dialog->reject(); })});
    dialog->setLayout(columnLayout({makeLabel(title, "title"), question, {contents, 1}, buttons}, kDialogStyle));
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
