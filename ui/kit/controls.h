#pragma once

// Makers of plain controls. What comes from a model is shown as text, never as markup, and each control gets a
// tooltip and an accessible name. A role picks a look from resources/themes/widgets.qss.

#include <QLabel>
#include <QPushButton>
#include <QString>

#include <functional>
#include <string_view>

class QTreeWidget;
class QTreeWidgetItem;

namespace tensorloom::ui {

inline QString qs(std::string_view utf8) {
    return QString::fromUtf8(utf8.data(), static_cast<qsizetype>(utf8.size()));
}

// Markup that shows `plain` as it is, for a tooltip.
QString plainTip(const QString& plain);
// For buttons, tabs and menus, where & would mark a shortcut.
QString withoutMnemonics(QString plain);

void nameControl(QWidget* control, const QString& name, const QString& tip);
void setRole(QWidget* control, const char* role);
QLabel* makeLabel(const QString& plain, const char* role = "");
QPushButton* makeButton(const QString& label, const QString& tip, const std::function<void()>& onClick,
                        const char* role = "");
QPushButton* makeIconButton(const QString& icon, const QString& name, const std::function<void()>& onClick);
// Says `whenEmpty` while it has no rows.
QTreeWidget* makeList(const QString& name, int columns, const QString& whenEmpty);
// Ends the edit in the field that has the focus, so that an action sees what was typed.
void commitTyping();
// Calls back with the row that is clicked or entered.
void onRowChosen(QTreeWidget* list, const std::function<void(QTreeWidgetItem*)>& chosen);

} // namespace tensorloom::ui
