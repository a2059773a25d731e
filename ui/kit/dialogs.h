#pragma once

// Questions to the user. Each returns at once, and calls back unless the user cancels.

#include <QString>

#include <functional>
#include <vector>

class QDialog;
class QLayout;
class QWidget;

namespace tensorloom::ui {

using PathChosen = std::function<void(const QString& path)>;

void askForFileToOpen(QWidget* parent, const QString& title, const QString& filter, const PathChosen& chosen);
void askForFolder(QWidget* parent, const QString& title, const PathChosen& chosen);
void askForFileToWrite(QWidget* parent, const QString& title, const QString& suggestion, const QString& filter,
                       const PathChosen& chosen);
// It deletes itself once it is closed.
QDialog* makeDialog(QWidget* parent, const QString& title);

// A button of a dialog. The dialog has closed when `choose` is called.
struct Answer {
    QString label;
    std::function<void()> choose;
};

// Shows `contents` under `words`, then Cancel and the answers, of which the last is the default.
QDialog* askToChoose(QWidget* parent, const QString& title, const QString& words, const std::vector<Answer>& answers,
                     QLayout* contents = nullptr);

void askAboutUnsavedWork(QWidget* parent, const QString& title, const std::function<void()>& save,
                         const std::function<void()>& discard);
} // namespace tensorloom::ui
