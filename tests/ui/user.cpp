#include "tests/ui/user.h"

#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "tests/support/graphs.h"
#include "ui/features/build/comparison.h"

#include <QApplication>
#include <QCoreApplication>
#include <QDropEvent>
#include <QFileDialog>
#include <QLineEdit>
#include <QMenu>
#include <QPushButton>
#include <QSettings>
#include <QTabBar>
#include <QTest>
#include <QToolButton>
#include <QTreeWidget>
#include <QWidget>

namespace tensorloom::test {
namespace {

QWidget* focused() {
    if (!QTest::qWaitFor([] { return QApplication::focusWidget() != nullptr; }, kPatience))
        fail("Nothing has the focus.");
    return QApplication::focusWidget();
}

} // namespace

User::User() {
    QSettings().remove("workspaces");
    window.show();
    settle();
}

void User::settle() {
    QCoreApplication::processEvents();
    const auto isSettled = [&] {
        const auto* comparison = dynamic_cast<ui::Comparison*>(window.findChild<QDialog*>());
        return window.isSettled() && !(comparison && comparison->isBusy());
    };
    if (!QTest::qWaitFor(isSettled, kPatience))
        fail("The editor does not come to rest.");
    QWidget* front = QApplication::activeModalWidget() ? QApplication::activeModalWidget() : &window;
    if (front->isVisible())
        front->activateWindow();
    QCoreApplication::processEvents();
}

void User::openGraph(const std::string& graph) {
    orFail(writeModel(*parse(graph), file("graph.onnx").toStdString()));
    open(file("graph.onnx"));
}

void User::open(const QString& path) {
    press(Qt::Key_O, Qt::ControlModifier);
    chooseFile(path);
}

void User::press(Qt::Key key, Qt::KeyboardModifiers modifiers) {
    QTest::keyClick(QApplication::focusWidget() ? QApplication::focusWidget() : &window, key, modifiers);
    settle();
}

void User::type(const QString& words) {
    QTest::keyClicks(focused(), words);
    press(Qt::Key_Return);
}

void User::fill(const QString& field, const QString& words) {
    auto* edit = control<QLineEdit>(field);
    QTest::mouseClick(edit, Qt::LeftButton);
    QTest::keyClick(edit, Qt::Key_A, Qt::ControlModifier);
    QTest::keyClick(edit, Qt::Key_Delete);
    QTest::keyClicks(edit, words);
    QTest::keyClick(edit, Qt::Key_Return);
    if (canvas().isActiveWindow())
        canvas().setFocus();
    settle();
}

void User::command(const QString& name) {
    press(Qt::Key_K, Qt::ControlModifier);
    type(name);
}

void User::chooseFile(const QString& path) {
    auto* dialog = qobject_cast<QFileDialog*>(QApplication::activeModalWidget());
    if (!dialog)
        fail("No file dialog is open.");
    auto* name = dialog->findChild<QLineEdit*>("fileNameEdit");
    name->setCompleter(nullptr);
    name->selectAll();
    QTest::keyClicks(name, path);
    QTest::keyClick(name, Qt::Key_Return);
    settle();
}

void User::clickControl(const QString& name) {
    QTest::mouseClick(control<QPushButton>(name), Qt::LeftButton);
    settle();
}

// By its button on the rail, or else by the switch of its workspace and its tab.
void User::showPanel(const QString& title) {
    const auto isIt = [&](const ui::Panel& panel) { return panel.title == title; };
    for (const ui::Feature& feature : window.workbench().features()) {
        const auto panel = std::ranges::find_if(feature.panels, isIt);
        if (panel == feature.panels.end())
            continue;
        if (panel->place == ui::Panel::Place::Job)
            clickControl(ui::kWorkspaces[std::to_underlying(feature.workspace)].title + QString(" Workspace"));
        else if (auto* button = control<QToolButton>("Show " + title); !button->isChecked())
            QTest::mouseClick(button, Qt::LeftButton);
    }
    for (QTabBar* bar : window.workbench().current()->findChildren<QTabBar*>())
        for (int tab = 0; bar->isVisible() && tab < bar->count(); ++tab)
            if (bar->tabText(tab).startsWith(title))
                QTest::mouseClick(bar, Qt::LeftButton, {}, bar->tabRect(tab).center());
    settle();
}

void User::clickRow(const QString& name, const QString& firstCell) {
    auto* list = control<QTreeWidget>(name);
    const QList<QTreeWidgetItem*> rows = list->findItems(firstCell, Qt::MatchExactly | Qt::MatchRecursive);
    if (rows.isEmpty())
        fail("{} has no row {}.", name.toStdString(), firstCell.toStdString());
    list->scrollToItem(rows[0]);
    QTest::mouseClick(list->viewport(), Qt::LeftButton, {}, list->visualItemRect(rows[0]).center());
    settle();
}

void User::chooseFromMenu(QPoint pixel, const QString& entry) {
    QTest::mouseClick(&canvas(), Qt::RightButton, {}, pixel);
    auto* menu = qobject_cast<QMenu*>(QApplication::activePopupWidget());
    const QList<QAction*> actions = menu ? menu->actions() : QList<QAction*>();
    const auto action = std::ranges::find(actions, entry, &QAction::text);
    if (action == actions.end())
        fail("No menu offers {}.", entry.toStdString());
    QTest::mouseClick(menu, Qt::LeftButton, {}, menu->actionGeometry(*action).center());
    settle();
}

void User::find(const QString& query) {
    press(Qt::Key_F, Qt::ControlModifier);
    type(query);
}

void User::click(QPoint pixel, Qt::KeyboardModifiers modifiers) {
    QTest::mouseClick(&canvas(), Qt::LeftButton, modifiers, pixel);
    settle();
}

void User::doubleClick(QPoint pixel) {
    QTest::mouseDClick(&canvas(), Qt::LeftButton, {}, pixel);
    settle();
}

void User::drag(QPoint from, QPoint to, Qt::KeyboardModifiers modifiers, Qt::MouseButton button) {
    QTest::mousePress(&canvas(), button, modifiers, from);
    QTest::mouseMove(&canvas(), (from + to) / 2);
    QTest::mouseMove(&canvas(), to);
    QTest::mouseRelease(&canvas(), button, modifiers, to);
    settle();
}

void User::dropOnCanvas(const QMimeData& dragged, QPoint pixel) {
    QDragEnterEvent entering(QPointF(pixel), Qt::CopyAction, &dragged, Qt::LeftButton, {});
    QApplication::sendEvent(&canvas(), &entering);
    QDropEvent dropping(pixel, Qt::CopyAction, &dragged, Qt::LeftButton, {});
    QApplication::sendEvent(&canvas(), &dropping);
    settle();
}

void User::addAt(QPoint pixel, const QString& entry) {
    doubleClick(pixel);
    type(entry);
}

void User::addAfterSelection(const QString& entry) {
    press(Qt::Key_Return, Qt::ShiftModifier);
    type(entry);
}

const layout::Box& User::box(const std::string& name) const {
    const ui::Scene& scene = *canvas().scene();
    for (const layout::Box& each : scene.diagram->boxes)
        if (each.op ? displayName(scene.model(), each.op) == name
                    : each.tensor && scene.model()[each.tensor].name == name)
            return each;
    fail("No box is named {}.", name);
}

const layout::Wire& User::wireFrom(const std::string& name) const {
    for (const layout::Wire& wire : canvas().scene()->diagram->wires)
        if (wire.tensor == box(name).outputs.at(0).tensor && !wire.label.isEmpty())
            return wire;
    fail("No wire leaves {}.", name);
}

QPoint User::pixelOf(layout::Point point) const {
    return canvas().viewport().toPixel(ui::toQt(point)).toPoint();
}

QPoint User::titleOf(const std::string& name) const {
    return pixelOf(box(name).rect.topLeft() + layout::Point{24, 15});
}

QPoint User::wireAfter(const std::string& name) const {
    return pixelOf(wireFrom(name).path.front() + layout::Point{0, 16});
}

std::string User::selectedOps() const {
    std::vector<std::string> names;
    for (const OpId op : opsAmong(document().selection()))
        names.push_back(displayName(model(), op));
    return joined(names, " ");
}

QString User::shapeAfter(const std::string& name) const {
    return ui::TypeLabel::onWire(*canvas().scene(), box(name).outputs.at(0).tensor).joinedText();
}

} // namespace tensorloom::test
