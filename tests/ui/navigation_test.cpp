#include "tests/ui/user.h"

#include <QNativeGestureEvent>
#include <QObject>
#include <QPoint>
#include <QPointingDevice>
#include <QWheelEvent>

namespace tensorloom::test {
namespace {

// Someone at a chain from x through t1, t2, … to y, which is far taller than the window.
class Navigator : public User {
public:
    Navigator() {
        std::string ops = "t1 = Relu(x)";
        for (int op = 2; op <= 140; ++op)
            ops += std::format(" t{} = Tanh(t{})", op, op - 1);
        openGraph("g (float[4] x) => (float[4] y) { " + ops + " y = Neg(t140) }");
        command("Unfold All");
    }

    bool sees(const std::string& name) const { return canvas().rect().contains(titleOf(name)); }

    void turnWheel(QPoint pixel, int angle, Qt::KeyboardModifiers modifiers = {}) const {
        QWheelEvent wheel(pixel, canvas().mapToGlobal(pixel), {}, {0, angle}, {}, modifiers, Qt::NoScrollPhase, false);
        QApplication::sendEvent(&canvas(), &wheel);
    }

    void pinch(QPoint pixel, double growth) const {
        QNativeGestureEvent gesture(Qt::ZoomNativeGesture, QPointingDevice::primaryPointingDevice(), 2, pixel, pixel,
                                    canvas().mapToGlobal(pixel), growth, {});
        QApplication::sendEvent(&canvas(), &gesture);
    }
};

} // namespace

class NavigationTest : public QObject {
    Q_OBJECT
private slots:
    void draggingWithTheMiddleButtonOrSpacePansAndEditsNothing() {
        Navigator user;
        const QPoint start = user.titleOf("t2");
        const QPoint shift(60, -40);
        user.drag(start, start + shift, {}, Qt::MiddleButton);
        QCOMPARE(user.titleOf("t2"), start + shift);

        QTest::keyPress(&user.canvas(), Qt::Key_Space);
        user.drag(start + shift, start);
        QTest::keyRelease(&user.canvas(), Qt::Key_Space);
        QCOMPARE(user.titleOf("t2"), start);
        QCOMPARE(user.selectedOps(), "");
        QVERIFY(!user.document().isModified());
    }

    void theWheelScrollsDownAndWithShiftSideways() {
        Navigator user;
        const QPoint start = user.titleOf("t2");
        user.turnWheel(start, -120);
        const QPoint scrolled = user.titleOf("t2");
        QCOMPARE(scrolled.x(), start.x());
        QCOMPARE_LT(scrolled.y(), start.y());

        user.turnWheel(start, -120, Qt::ShiftModifier);
        QCOMPARE(user.titleOf("t2"), scrolled + (scrolled - start).transposed());
    }

    void zoomingKeepsWhatIsUnderThePointerThere() {
        Navigator user;
        const QPoint pointer = user.titleOf("t2");
        const double scale = user.canvas().viewport().scale;
        user.pinch(pointer, 0.25);
        QCOMPARE(user.canvas().viewport().scale, 1.25 * scale);
        QCOMPARE_LE((user.titleOf("t2") - pointer).manhattanLength(), 2);

        user.turnWheel(pointer, -480, Qt::ControlModifier);
        QCOMPARE_LT(user.canvas().viewport().scale, scale);
        QCOMPARE_LE((user.titleOf("t2") - pointer).manhattanLength(), 2);
    }

    void draggingDownTheMinimapGoesFromTheInputToTheEnd() {
        Navigator user;
        auto* minimap = user.control<QWidget>("Minimap");
        const QPoint top(minimap->width() / 2, 10);
        const QPoint bottom(top.x(), minimap->height() - 10);
        QTest::mousePress(minimap, Qt::LeftButton, {}, top);
        QVERIFY(user.sees("x") && !user.sees("t140"));
        QTest::mouseMove(minimap, bottom);
        QTest::mouseRelease(minimap, Qt::LeftButton, {}, bottom);
        QVERIFY(user.sees("t140") && !user.sees("x"));
    }

    void foldsAreSaved() {
        User user;
        user.clickControl("Residual CNN");
        const auto boxes = [&] { return user.canvas().scene()->diagram->boxes.size(); };
        const size_t unfolded = boxes();
        user.press(Qt::Key_BracketLeft, Qt::ControlModifier);
        const size_t folded = boxes();
        QCOMPARE_LT(folded, unfolded);
        user.press(Qt::Key_S, Qt::ControlModifier);
        user.chooseFile(user.file("folded.onnx"));
        user.press(Qt::Key_W, Qt::ControlModifier);
        user.open(user.file("folded.onnx"));
        QCOMPARE(boxes(), folded);
    }
};

const bool kNavigationRegistered = registerSuite<NavigationTest>();

} // namespace tensorloom::test

#include "navigation_test.moc"
