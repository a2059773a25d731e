#include "ui/shell/actions.h"

#include "ui/document/navigation.h"
#include "ui/features/build/finding.h"
#include "ui/kit/controls.h"
#include "ui/kit/icons.h"
#include "ui/workbench/feature.h"
#include "ui/workbench/workbench.h"

#include <QAction>
#include <QApplication>
#include <QKeyEvent>
#include <QKeySequence>
#include <QMenu>
#include <QRegularExpression>
#include <QSettings>

namespace tensorloom::ui {
namespace {

bool isMet(Needs needs, const Workbench& workbench) {
    using enum Needs;
    if (needs == Nothing || !workbench.current())
        return needs == Nothing;
    const ui::Document& document = workbench.current()->document();
    const std::optional<Part> part = document.onlySelected();
    const Parts& selection = document.selection();
    switch (needs) {
    case Selection: return !selection.empty();
    case Ops: return !selection.empty() && selection.begin()->kind == Part::Kind::Op;
    case OnePart: return part.has_value();
    case OneTensor: return bool(selectedTensor(document));
    case OneOp: return part && part->kind == Part::Kind::Op;
    default: return true;
    }
}

QString settingOf(const Action& command) {
    return QString("keys/") + command.id;
}

} // namespace

Actions::Actions(Workbench& workbench) : QObject(&workbench), m_workbench(workbench) {
    for (const Feature& feature : workbench.features())
        for (const Action& command : feature.actions | std::views::join)
            add(command);
    connect(&workbench, &Workbench::searchRequested, this, &Actions::openSearch);
    connect(&workbench, &Workbench::changed, this, &Actions::refresh);
    qApp->installEventFilter(this);
    loadKeys();
    refresh();
}

void Actions::add(const Action& command) {
    auto* action = new QAction(QString(command.text).remove(QRegularExpression("^-")), this);
    action->setStatusTip(command.tip);
    action->setCheckable(command.isChecked != nullptr);
    if (command.icon)
        action->setIcon(iconNamed(command.icon));
    connect(action, &QAction::triggered, this, [this, &command] {
        commitTyping();
        if (isMet(command.needs, m_workbench))
            command.run(m_workbench);
        refresh();
    });
    const auto isNext = [&](const auto& entry) {
        return command.before && entry.first->id == std::string_view(command.before);
    };
    m_actions.emplace(std::ranges::find_if(m_actions, isNext), &command, action);
}

void Actions::loadKeys() {
    const QSettings settings;
    for (const auto& [command, action] : m_actions) {
        action->setShortcuts(
            QKeySequence::listFromString(settings.value(settingOf(*command), command->keys).toString()));
        const QString key = action->shortcut().toString(QKeySequence::NativeText);
        action->setToolTip(key.isEmpty() ? command->tip : QString("%1 (%2)").arg(command->tip, key));
    }
}

std::vector<QAction*> Actions::actions() const {
    return {std::from_range, m_actions | std::views::values};
}

const QAction* Actions::rebind(QAction* action, const QKeySequence& key) {
    const QAction* loser = nullptr;
    for (const auto& [command, other] : m_actions) {
        if (other == action) {
            QSettings().setValue(settingOf(*command), key.toString());
        } else if (QList<QKeySequence> keys = other->shortcuts(); keys.removeAll(key) > 0) {
            QSettings().setValue(settingOf(*command), QKeySequence::listToString(keys));
            loser = other;
        }
    }
    loadKeys();
    return loser;
}

void Actions::resetKeys() {
    QSettings().remove("keys");
    loadKeys();
}

// Every control has its own use for Tab and Enter, so they are commands only on the canvas. The list of an open
// combo box takes Enter from this very event.
bool Actions::eventFilter(QObject* watched, QEvent* event) {
    if (event->type() != QEvent::ShortcutOverride || !watched->isWidgetType() || QApplication::activePopupWidget() ||
        qobject_cast<Canvas*>(QApplication::focusWidget()))
        return false;
    const auto* press = static_cast<QKeyEvent*>(event);
    const bool isKept =
        (press->key() == Qt::Key_Tab || press->key() == Qt::Key_Return || press->key() == Qt::Key_Enter) &&
        !(press->modifiers() & ~Qt::KeypadModifier);
    if (isKept)
        event->accept();
    return isKept;
}

void Actions::refresh() {
    for (const auto& [command, action] : m_actions) {
        action->setEnabled(isMet(command->needs, m_workbench) &&
                           (!command->isEnabled || command->isEnabled(m_workbench)));
        action->setChecked(command->isChecked && action->isEnabled() && command->isChecked(m_workbench));
    }
}

QAction* Actions::action(std::string_view id) const {
    const auto found = std::ranges::find_if(m_actions, [&](const auto& entry) { return entry.first->id == id; });
    Q_ASSERT(found != m_actions.end());
    return found->second;
}

void Actions::fillMenu(QMenu* menu, std::string_view name) const {
    for (const auto& [command, action] : m_actions) {
        if (!std::string_view(command->id).starts_with(name))
            continue;
        if (command->text[0] == '-')
            menu->addSeparator();
        menu->addAction(action);
    }
}

void Actions::openSearch() const {
    SearchPopup::openAtTop(m_workbench.currentWidget(), "Find an op, a tensor or a command", kSearchHint,
                           [this](const QString& query) { return search(query); });
}

std::vector<Match> Actions::search(const QString& query) const {
    const auto hasEveryWord = [words = query.split(' ')](const QString& name) {
        return std::ranges::all_of(words,
                                   [&](const QString& word) { return name.contains(word, Qt::CaseInsensitive); });
    };
    std::vector<Match> matches;
    std::vector<Match> byTip;
    for (const auto& [command, action] : m_actions)
        if (action->isEnabled() && hasEveryWord(action->text() + " " + action->statusTip()))
            (hasEveryWord(action->text()) ? matches : byTip)
                .push_back({action->text(), action->statusTip(), iconNamed(command->icon ? command->icon : "command"),
                            [action] { action->trigger(); }, action->shortcut().toString(QKeySequence::NativeText)});
    std::ranges::stable_sort(matches, std::greater(), [&](const Match& match) {
        return std::pair(match.title.startsWith(query, Qt::CaseInsensitive),
                         match.title.contains(query, Qt::CaseInsensitive));
    });
    if (m_workbench.current())
        matches.append_range(findInGraph(m_workbench.current()->document(), query));
    matches.append_range(byTip);
    return matches;
}

} // namespace tensorloom::ui
