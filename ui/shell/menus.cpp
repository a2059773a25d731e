#include "ui/shell/menus.h"

#include "ui/shell/actions.h"
#include "ui/workbench/document_view.h"

#include <QMenu>
#include <QMenuBar>

namespace tensorloom::ui {
namespace {

// Ids of actions between spaces, with "-" for a separator.
std::string contextOf(const DocumentView& view) {
    struct Entries {
        const char* forOps;
        const char* forTensors;
    };
    constexpr Entries kByWorkspace[] = {
        {.forOps =
             "edit.addAfter edit.replace edit.bypass graph.output - function.group function.ungroup graph.extract - "
             "edit.dissolve edit.delete",
         .forTensors = "edit.addAfter edit.rename - graph.output graph.input run.preview graph.importWeights "
                       "graph.exportWeights - "
                       "edit.delete"},
        {.forOps = "schedule.earlier schedule.later schedule.pin train.recompute", .forTensors = "train.recompute"},
        {.forOps = "run.preview debug.breakpoint debug.watch - debug.selection debug.widen debug.reproducer",
         .forTensors = "run.preview debug.watch - debug.giveValue debug.wantValue debug.nudge"},
        {.forOps = "train.loss train.stop train.freeze train.recompute",
         .forTensors = "train.loss train.stop train.freeze"},
        {.forOps = "ipu.place", .forTensors = "run.preview"}};
    const Parts& selection = view.document().selection();
    if (selection.empty())
        return "edit.add edit.paste arrange.note - view.frameAll view.layers view.unfold arrange.automatically";
    const Entries& entries = kByWorkspace[std::to_underlying(view.workspace())];
    return selection.begin()->kind == Part::Kind::Op ? std::string("view.enter - ") + entries.forOps
                                                     : entries.forTensors;
}

} // namespace

void addMenus(QMenuBar& bar, const Actions& actions) {
    const auto add = [&](auto* parent, const QString& title) {
        QMenu* menu = parent->addMenu(title);
        actions.fillMenu(menu, title.toLower().remove('&').toStdString());
        return menu;
    };
    const auto addWith = [&](const QString& title, const QStringList& parts) {
        QMenu* menu = add(&bar, title);
        menu->addSeparator();
        for (const QString& part : parts)
            add(menu, part);
        return menu;
    };
    add(&bar, "&File");
    addWith("&Edit", {"&Select"});
    QMenu* view = addWith("&View", {"&Workspace"});
    QMenu* themes = view->addMenu("&Theme");
    for (const char* id : {"view.systemTheme", "view.lightTheme", "view.darkTheme"}) {
        view->removeAction(actions.action(id));
        themes->addAction(actions.action(id));
    }
    addWith("&Graph", {"F&unction", "&Arrange"});
    addWith("&Run", {"&Debug", "S&chedule", "&Train", "&IPU"});
    addWith("&Help", {"&Lesson"});
}

QMenu* makeContextMenu(DocumentView& view, const Actions& actions) {
    auto* menu = new QMenu(&view);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    for (const std::string& id : splitAt(contextOf(view), ' ')) {
        if (id == "-")
            menu->addSeparator();
        else if (QAction* action = actions.action(id); action->isEnabled())
            menu->addAction(action);
    }
    return menu;
}

} // namespace tensorloom::ui
