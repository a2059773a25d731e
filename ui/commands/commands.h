#pragma once

#include "ui/widgets/search_popup.h"

#include <QObject>
#include <QString>

#include <span>
#include <string_view>
#include <vector>

class QAction;
class QKeySequence;
class QMenu;

namespace tensorloom::ui {

class Workspace;
class DocumentView;

// Something that a user can ask for by menu, key, button or name.
struct Command {
    enum class Needs { Nothing, Document, Selection, Ops, OnePart, OneTensor, OneOp };

    const char* id;   // "file.save": before the dot, its menu
    const char* text; // a leading "-" starts a new group in the menu
    const char* keys; // "F5; Ctrl+Return". The setting keys/ID overrides it
    const char* tip;
    Needs needs;
    void (*run)(Workspace&);
    const char* icon = nullptr;
    bool (*isEnabled)(const Workspace&) = nullptr; // asked once `needs` is met
    bool (*isChecked)(const Workspace&) = nullptr;
};

// The one registry of actions. Menus, buttons and the search all show these.
class Commands : public QObject {
    Q_OBJECT
public:
    explicit Commands(Workspace& workspace);

    QAction* action(std::string_view id) const;
    void fillMenu(QMenu* menu, std::string_view name) const;
    // Opens the search for ops, tensors and commands.
    void openSearch() const;

    std::vector<QAction*> actions() const;
    // Makes `key`, or none, the action's only key for good. Returns the action that has lost it, if any.
    const QAction* rebind(QAction* action, const QKeySequence& key);
    void resetKeys();

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void add(const Command& command);
    void loadKeys();
    void refresh();
    std::vector<Match> search(const QString& query) const;

    Workspace& m_workspace;
    std::vector<std::pair<const Command*, QAction*>> m_actions;
};

// Ends the edit in the field that has the focus, so that a command sees what was typed.
void commitTyping();

} // namespace tensorloom::ui
