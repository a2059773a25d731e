#include "ui/commands/commands.h"

#include "engine/graph/queries.h"
#include "ui/theme/icons.h"
#include "ui/widgets/controls.h"
#include "ui/window/workspace.h"

#include <QAction>
#include <QApplication>
#include <QKeySequence>
#include <QLineEdit>
#include <QMenu>
#include <QRegularExpression>
#include <QSettings>

namespace tensorloom::ui {
namespace {

constexpr size_t kMostMatches = 100;

bool isMet(Command::Needs needs, const Workspace& workspace) {
    using enum Command::Needs;
    if (needs == Nothing || !workspace.current())
        return needs == Nothing;
    const ui::Document& document = workspace.current()->document();
    const std::optional<Part> part = document.onlySelected();
    return needs == Document || (needs == Selection ? !document.selection().empty()
                                                    : part && (needs == OnePart || part->kind == Part::Kind::Op));
}

void findInGraph(Document& document, const std::string& query, std::vector<Match>& matches) {
    const Model& model = document.model();
    const auto consider = [&](const std::string& name, const std::string& kind, OpFamily family, const Part& part) {
        if (matches.size() < kMostMatches && (lowerCase(name).contains(query) || lowerCase(kind).starts_with(query)))
            matches.push_back({qs(name), qs(kind), familyIcon(family), [&document, part] { document.reveal({part}); }});
    };
    for (const GraphId graph : allGraphs(model))
        for (const OpId op : model[graph].ops)
            consider(displayName(model, op), model[op].type, familyOf(model[op]), Part::of(op));
    for (const GraphId graph : allGraphs(model))
        for (const TensorId tensor : tensorsOf(model, graph))
            consider(model[tensor].name, "tensor", OpFamily::Other, Part::source(tensor));
}

} // namespace

Commands::Commands(Workspace& workspace) : QObject(&workspace), m_workspace(workspace) {
    for (const auto table : {fileCommands, editCommands, viewCommands, graphCommands})
        for (const Command& command : table())
            add(command);
    connect(&workspace, &Workspace::changed, this, &Commands::refresh);
    refresh();
}

void Commands::add(const Command& command) {
    auto* action = new QAction(QString(command.text).remove(QRegularExpression("^-")), this);
    action->setShortcuts(
        QKeySequence::listFromString(QSettings().value(QString("keys/") + command.id, command.keys).toString()));
    const QString key = action->shortcut().toString(QKeySequence::NativeText);
    action->setStatusTip(command.tip);
    action->setToolTip(key.isEmpty() ? command.tip : QString("%1 (%2)").arg(command.tip, key));
    action->setCheckable(command.isChecked != nullptr);
    if (command.icon)
        action->setIcon(iconNamed(command.icon));
    connect(action, &QAction::triggered, this, [this, &command] {
        commitTyping();
        if (isMet(command.needs, m_workspace))
            command.run(m_workspace);
        refresh();
    });
    m_actions.emplace_back(&command, action);
}

void Commands::refresh() {
    for (const auto& [command, action] : m_actions) {
        action->setEnabled(isMet(command->needs, m_workspace) &&
                           (!command->isEnabled || command->isEnabled(m_workspace)));
        action->setChecked(command->isChecked && action->isEnabled() && command->isChecked(m_workspace));
    }
}

QAction* Commands::action(std::string_view id) const {
    const auto found = std::ranges::find_if(m_actions, [&](const auto& entry) { return entry.first->id == id; });
    Q_ASSERT(found != m_actions.end());
    return found->second;
}

void Commands::fillMenu(QMenu* menu, std::string_view name) const {
    for (const auto& [command, action] : m_actions) {
        if (!std::string_view(command->id).starts_with(name))
            continue;
        if (command->text[0] == '-')
            menu->addSeparator();
        menu->addAction(action);
    }
}

void Commands::openSearch() const {
    SearchPopup::open(m_workspace.currentWidget(), {(m_workspace.width() - SearchPopup::kSize.width()) / 2, 6},
                      "Find an op, a tensor or a command", [this](const QString& query) { return search(query); });
}

std::vector<Match> Commands::search(const QString& query) const {
    std::vector<Match> matches;
    for (const auto& [command, action] : m_actions)
        if (action->isEnabled() && action->text().contains(query, Qt::CaseInsensitive))
            matches.push_back({action->text(), action->toolTip(), iconNamed(command->icon ? command->icon : "command"),
                               [action] { action->trigger(); }});
    if (m_workspace.current() && !query.isEmpty())
        findInGraph(m_workspace.current()->document(), lowerCase(query.toStdString()), matches);
    return matches;
}

void commitTyping() {
    if (auto* edit = qobject_cast<QLineEdit*>(QApplication::focusWidget()); edit && edit->isModified())
        emit edit->editingFinished();
}

} // namespace tensorloom::ui
