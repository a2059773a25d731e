#pragma once

#include "ui/kit/search_popup.h"
#include "ui/workbench/feature.h"

#include <span>
#include <string_view>
#include <vector>

class QAction;
class QKeySequence;
class QMenu;

namespace tensorloom::ui {

// The features' actions. Menus, buttons and the search all show these.
class Actions : public QObject {
    Q_OBJECT
public:
    explicit Actions(Workbench& workbench);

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
    void add(const Action& command);
    void loadKeys();
    void refresh();
    std::vector<Match> search(const QString& query) const;

    Workbench& m_workbench;
    std::vector<std::pair<const Action*, QAction*>> m_actions;
};

} // namespace tensorloom::ui
