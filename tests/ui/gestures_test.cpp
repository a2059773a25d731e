// Hammers the editor without ever waiting for it. It is most telling under the sanitizers.

#include "engine/commands/recipe.h"
#include "engine/onnx/model_file.h"
#include "tests/ui/user.h"

#include <QAbstractItemView>
#include <QAction>
#include <QComboBox>
#include <QLineEdit>
#include <QTabBar>

namespace tensorloom::test {
namespace {

class Monkey {
public:
    Monkey(User& user, uint32_t seed) : m_user(user), m_random(seed) {}

    void act() {
        if (QWidget* popup = QApplication::activePopupWidget(); popup || QApplication::activeModalWidget())
            return answer(popup ? popup : QApplication::activeModalWidget());
        if (ui::Workbench& workbench = m_user.window.workbench(); !workbench.current()) {
            workbench.openExample(pick(allExamples()));
            // A slow build would otherwise spend all its gestures on asking again.
            QVERIFY(QTest::qWaitFor([&] { return !workbench.isOpening(); }, kPatience));
            return;
        }
        switch (below(12)) {
        case 0:
        case 1: return QTest::mouseClick(&m_user.canvas(), Qt::LeftButton, modifier(), spot());
        case 2:
        case 3: return drag(&m_user.canvas(), spot(), spot());
        case 4: return addOp();
        case 5: return trigger(pick(std::array{"run.run", "train.train", "edit.undo", "edit.redo"}));
        case 6:
        case 7: return pokeControl(&m_user.window);
        case 8: return turnWheel();
        default: return pick(commands().actions())->trigger();
        }
    }

private:
    int below(int64_t end) { return static_cast<int>(m_random() % std::max<int64_t>(end, 1)); }
    template <class Items>
    std::ranges::range_value_t<Items> const& pick(const Items& items) {
        return items[below(std::ssize(items))];
    }
    Qt::KeyboardModifiers modifier() {
        return pick(std::array<Qt::KeyboardModifiers, 6>{Qt::ShiftModifier, Qt::ControlModifier, Qt::AltModifier});
    }
    QPoint anywhereIn(const QWidget* widget) { return {below(widget->width()), below(widget->height())}; }
    ui::Actions& commands() const { return *m_user.window.findChild<ui::Actions*>(); }
    void trigger(const char* id) const { commands().action(id)->trigger(); }

    // Mostly on a box or a pin, where gestures mean something.
    QPoint spot() {
        const auto scene = m_user.canvas().scene();
        if (!scene || scene->diagram->boxes.empty() || below(4) == 0)
            return anywhereIn(&m_user.canvas());
        const layout::Box& box = pick(scene->diagram->boxes);
        const auto& pins = below(2) == 0 ? box.inputs : box.outputs;
        return m_user.pixelOf(pins.empty() || below(2) == 0 ? box.rect.topLeft() + layout::Point{24, 15}
                                                            : pick(pins).at);
    }

    // Results arrive in the middle of the gesture, and may close its widget.
    void drag(QWidget* target, QPoint from, QPoint to) {
        const QPointer widget(target);
        const Qt::MouseButton button = pick(std::array{Qt::LeftButton, Qt::LeftButton, Qt::MiddleButton});
        QTest::mousePress(widget, button, modifier(), from);
        if (widget)
            QTest::mouseMove(widget, (from + to) / 2);
        if (below(5) == 0)
            trigger("edit.undo");
        QTest::qWait(below(10));
        if (widget)
            QTest::mouseMove(widget, to);
        if (widget)
            QTest::mouseRelease(widget, button, {}, to);
    }

    void turnWheel() {
        const QPoint at = spot();
        QWheelEvent wheel(at, m_user.canvas().mapToGlobal(at), {}, {0, below(480) - 240}, Qt::NoButton, modifier(),
                          Qt::NoScrollPhase, false);
        QApplication::sendEvent(&m_user.canvas(), &wheel);
    }

    void addOp() {
        trigger(below(2) == 0 ? "edit.add" : "edit.addAfter");
        if (auto* field = qobject_cast<QLineEdit*>(QApplication::focusWidget()))
            type(field, pick(std::array{"relu", "dense", "conv", "add", "softmax", "reshape", "if", "loop", "input"}));
    }

    static void type(QLineEdit* field, const QString& words) {
        const QPointer alive(field);
        field->selectAll();
        QTest::keyClicks(field, words);
        if (alive)
            QTest::keyClick(field, Qt::Key_Return);
    }

    void pokeControl(QWidget* window) {
        QList<QWidget*> controls = window->findChildren<QWidget*>();
        controls.removeIf([&](const QWidget* each) {
            return !each->isVisible() || !each->isEnabled() || each->window() != window ||
                   each->accessibleName().isEmpty();
        });
        if (controls.isEmpty())
            return;
        QWidget* control = pick(controls);
        if (auto* field = qobject_cast<QLineEdit*>(control))
            type(field, pick(std::array{"0", "2", "-1", "1e99", "0.5", "2, 3", "n", "<b>", "", "[1, 2]"}));
        else if (qobject_cast<QComboBox*>(control))
            QTest::keyClick(control, below(2) == 0 ? Qt::Key_Down : Qt::Key_Up);
        else if (auto* list = qobject_cast<QAbstractItemView*>(control))
            QTest::mouseClick(list->viewport(), Qt::LeftButton, {}, anywhereIn(list->viewport()));
        else if (auto* bar = control->findChild<QTabBar*>(Qt::FindDirectChildrenOnly))
            QTest::mouseClick(bar, Qt::LeftButton, {}, bar->tabRect(below(bar->count())).center());
        else
            drag(control, anywhereIn(control), anywhereIn(control));
    }

    void answer(QWidget* question) {
        const bool touchesFiles = question->inherits("QFileDialog") || question->inherits("QMessageBox");
        if (touchesFiles || below(3) == 0)
            question->close();
        else if (below(2) == 0)
            pokeControl(question);
        else
            QTest::keyClick(question->focusWidget() ? question->focusWidget() : question, Qt::Key_Return);
    }

    User& m_user;
    std::mt19937 m_random;
};

} // namespace

class GesturesTest : public QObject {
    Q_OBJECT
private slots:
    void randomGesturesCrashNothingAndCanBeReplayedAndUndone_data() {
        QTest::addColumn<int>("seed");
        const int seeds = std::max(3, qEnvironmentVariableIntValue("TENSORLOOM_GESTURE_SEEDS"));
        for (int seed = 0; seed < seeds; ++seed)
            QTest::addRow("%d", seed) << seed;
    }

    void randomGesturesCrashNothingAndCanBeReplayedAndUndone() {
        QFETCH(const int, seed);
        User user;
        ui::Workbench& workbench = user.window.workbench();
        workbench.openExample(allExamples()[seed % allExamples().size()]);
        user.settle();
        const QPointer first(&user.document());
        const std::string original = orFail(encodeModel(first->model()));
        user.press(Qt::Key_F6);
        Monkey monkey(user, seed);
        for (int gesture = 0; gesture < 400; ++gesture) {
            monkey.act();
            QTest::qWait(gesture % 4 == 0 ? 5 : 0);
            user.window.show(); // it may have been told to quit
        }
        if (!first)
            return;
        first->cancel();
        std::vector<DoneEdits> steps;
        for (int step = 0; step < first->history().index(); ++step)
            steps.push_back(first->editsOfStep(step));
        const Result<Made> replayed = replay(first->original(), orFail(recipeOf(steps)), {.provesRewrites = false});
        QVERIFY2(replayed, replayed ? "" : replayed.error().text().c_str());
        QVERIFY(orFail(encodeModel(*replayed->model)) == orFail(encodeModel(first->model())));

        while (first->history().canUndo())
            first->history().undo();
        QVERIFY(orFail(encodeModel(first->model())) == original);
    }
};

const bool kGesturesRegistered = registerSuite<GesturesTest>();

} // namespace tensorloom::test

#include "gestures_test.moc"
