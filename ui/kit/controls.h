#pragma once

// Makers of plain controls. What comes from a model is shown as text, never as markup, and each control gets a
// tooltip and an accessible name. A role picks a look from resources/themes/widgets.qss.

#include <QEvent>
#include <QLabel>
#include <QPushButton>

#include <functional>
#include <string_view>

class QComboBox;
class QFormLayout;
class QLineEdit;
class QScrollArea;
class QTreeWidget;
class QTreeWidgetItem;

namespace tensorloom::ui {

inline QString qs(std::string_view utf8) {
    return QString::fromUtf8(utf8.data(), static_cast<qsizetype>(utf8.size()));
}

// Markup that shows `plain` as it is, for a tooltip.
QString plainTip(const QString& plain);
// A token of a text, with its blanks made visible.
std::string visibleToken(const std::string& spelling);
// For buttons, tabs and menus, where & would mark a shortcut.
QString withoutMnemonics(QString plain);

void nameControl(QWidget* control, const QString& name, const QString& tip);
void setRole(QWidget* control, const char* role);
QLabel* makeLabel(const QString& plain, const char* role = "");
// Wraps its words.
QLabel* makeParagraph(const QString& name, const char* role = "");
// Hides the label while there is nothing to say.
void setTextOrHide(QLabel* label, const QString& plain);
// For a label that may lack the room for all of it.
void setTextAndTip(QLabel* label, const QString& plain);

QPushButton* makeButton(const QString& label, const QString& tip, const std::function<void()>& onClick,
                        const char* role = "");
// Without a frame, for the headers and footers of panels. A toggle stays down.
QPushButton* makeQuietButton(const QString& label, const QString& tip, const std::function<void()>& onClick);
QPushButton* makeToggle(const QString& label, const QString& tip, const std::function<void()>& onClick);
QPushButton* makeIconButton(const QString& icon, const QString& name, const std::function<void()>& onClick);
QLineEdit* makeLineEdit(const QString& name, const QString& tip, const QString& placeholder, const char* role = "");
QComboBox* makeChoice(const QString& name, const QString& tip, const QStringList& items = {});
// As a row of the form, under its name.
QComboBox* addChoiceRow(QFormLayout* form, const QString& name, const QString& tip, const QStringList& items = {});
// Has `page` fill the width of `area`, and show the ground behind it.
void scrollVertically(QScrollArea* area, QWidget* page);

// Says `whenEmpty` while it has no rows.
QTreeWidget* makeList(const QString& name, int columns, const QString& whenEmpty);
// Each cell is also its own tooltip.
QTreeWidgetItem* makeListRow(const std::vector<std::string>& cells);
// Ends the edit in the field that has the focus, so that an action sees what was typed.
void commitTyping();
// Calls back with the row that is clicked or entered.
void onRowChosen(QTreeWidget* list, const std::function<void(QTreeWidgetItem*)>& chosen);
// Calls back before `widget` handles each event of that type.
void onEvent(QWidget* widget, QEvent::Type type, std::function<void()> call);

} // namespace tensorloom::ui
