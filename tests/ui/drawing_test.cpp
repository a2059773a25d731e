#include "engine/onnx/value_file.h"
#include "tests/support/graphs.h"
#include "tests/ui/user.h"

#include <QApplication>
#include <QClipboard>
#include <QGuiApplication>
#include <QLabel>
#include <QLineEdit>
#include <QObject>
#include <QPoint>
#include <QPointer>
#include <QProcess>
#include <QTableView>
#include <QTreeWidget>

namespace tensorloom::test {
namespace {

const char* const kChain = "g (float[batch,4] x) => (float[batch,4] y) { a = Relu(x) b = Tanh(a) y = Neg(b) }";

} // namespace

class DrawingTest : public QObject {
    Q_OBJECT
private slots:
    void drawsRunsAndExportsAConvolution() {
        User user;
        user.clickControl("New model");
        user.addAt({500, 60}, "input");
        user.addAt({500, 160}, "conv");
        user.addAt({500, 380}, "relu");
        user.addAt({500, 520}, "output");
        user.drag(user.resultPin("input"), user.operandPin("conv"));
        user.drag(user.resultPin("conv"), user.operandPin("relu"));
        user.drag(user.resultPin("relu"), user.operandPin("output"));
        QCOMPARE(problemsOf(user.model()), "");
        QCOMPARE(user.shapeAfter("input"), "f32 batch×3×32×32");
        QCOMPARE(user.shapeAfter("relu"), "batch×8×30×30");

        user.click(user.titleOf("conv"));
        user.fill("strides", "2, 2");
        QCOMPARE(user.shapeAfter("relu"), "batch×8×15×15");
        user.press(Qt::Key_Z, Qt::ControlModifier);
        QCOMPARE(user.shapeAfter("relu"), "batch×8×30×30");
        QCOMPARE(user.control<QLineEdit>("strides")->text(), "");

        user.press(Qt::Key_F5);
        QCOMPARE(user.message(), "");
        const ui::RunOutcome& outcome = *user.document().runner().outcome();
        const Array ours = outcome.outputs.begin()->second.array();
        QCOMPARE(user.control<QTableView>("Elements")->model()->index(0, 1).data().toString().toStdString(),
                 ours.elementText(1));

        user.clickControl("Export ONNX");
        user.clickControl("Export…");
        user.chooseFile(user.file("exported.onnx"));
        QVERIFY(user.message().startsWith("Exported exported.onnx.\nONNX Runtime") && user.message().contains("agree"));
        orFail(writeValue(user.file("in.npy").toStdString(), outcome.inputs.begin()->second, "input"));
        QCOMPARE(QProcess::execute("python", {ui::qs(projectFile("tests/ui/run_in_onnxruntime.py")),
                                              user.file("exported.onnx"), user.file("in.npy"), user.file("out.npy")}),
                 0);
        QVERIFY(isClose(ours, orFail(readValue(user.file("out.npy").toStdString())).array()));
        QVERIFY(std::ranges::max(ours.values<float>()) > 0);
    }

    void anOpFromThePaletteDroppedOnAWireJoinsIt() {
        User user;
        user.openGraph(kChain);
        user.showPanel("Ops");
        user.fill("Filter ops", "sigmoid");
        user.press(Qt::Key_Z, Qt::ControlModifier);
        const auto* palette = user.control<QTreeWidget>("Ops");
        const std::unique_ptr<QMimeData> dragged(palette->model()->mimeData({palette->currentIndex()}));
        user.dropOnCanvas(*dragged, user.wireAfter("a"));
        QCOMPARE(opTypes(user.model()), "Relu Sigmoid Tanh Neg");
        QCOMPARE(problemsOf(user.model()), "");
    }

    void aChainHangsFromTheBoxThatWasPlacedAndMakesRoom() {
        User user;
        user.press(Qt::Key_N, Qt::ControlModifier);
        user.addAt({200, 60}, "input");
        const layout::Rect placed = user.box("input").rect;
        for (const char* op : {"relu", "tanh", "output"})
            user.addAfterSelection(op);
        const layout::Rect second = user.box("relu").rect;
        user.click(user.titleOf("input"));
        user.addAfterSelection("neg");
        QCOMPARE(user.box("input").rect, placed);
        QCOMPARE(user.box("neg").rect, second);
        QCOMPARE(user.box("output").rect.centre().x, placed.centre().x);
        QVERIFY(user.box("relu").rect.y > second.bottom() &&
                user.box("output").rect.y > user.box("tanh").rect.bottom());
        const layout::Rect last = user.box("tanh").rect;
        user.drag(user.titleOf("neg"), user.titleOf("neg") + QPoint(300, 0));
        QCOMPARE(user.box("tanh").rect, last);
    }

    void refusesAWireThatClosesACycle() {
        User user;
        user.openGraph(kChain);
        user.drag(user.resultPin("b"), user.operandPin("a"));
        QVERIFY(user.message().contains("cycle"));
        QVERIFY(!user.document().isModified());
    }

    void splicesAnOpDroppedOnAWire() {
        User user;
        user.openGraph(kChain);
        user.addAt({150, 300}, "sigmoid");
        const QPoint wire = (user.resultPin("a") + user.operandPin("b")) / 2;
        user.drag(user.pixelOf(user.box("sigmoid").rect.topLeft() + layout::Point{80, 16}), wire);
        QCOMPARE(opTypes(user.model()), "Relu Sigmoid Tanh Neg");
        QCOMPARE(problemsOf(user.model()), "");
    }

    void asksForAnOpWhereAWireIsDropped() {
        User user;
        user.openGraph(kChain);
        user.drag(user.resultPin("a"), {150, 300});
        user.type("exp");
        QCOMPARE(user.shapeAfter("exp"), "batch×4");
    }

    void cutsDeletesAndUndoesEverything() {
        User user;
        user.openGraph(kChain);
        const Snapshot original = user.document().snapshot();
        user.click(user.titleOf("b"));
        user.press(Qt::Key_Delete, Qt::ControlModifier);
        QCOMPARE(opTypes(user.model()), "Relu Neg");
        QCOMPARE(problemsOf(user.model()), "");
        const QPoint wire = (user.resultPin("x") + user.operandPin("a")) / 2;
        user.drag(wire - QPoint(60, 0), wire + QPoint(50, 0), Qt::ControlModifier, Qt::RightButton);
        QVERIFY(!user.box("a").inputs[0].tensor);
        user.drag({20, 20}, user.canvas().rect().bottomRight() - QPoint(150, 5));
        user.press(Qt::Key_Delete);
        QVERIFY(user.canvas().scene()->diagram->boxes.empty());
        for (int step = 0; step < 3; ++step)
            user.press(Qt::Key_Z, Qt::ControlModifier);
        QCOMPARE(user.document().snapshot(), original);
        user.press(Qt::Key_Y, Qt::ControlModifier);
        QCOMPARE(opTypes(user.model()), "Relu Neg");
    }

    void keepsTheOldValueWhenTypingIsRefused() {
        User user;
        user.openGraph(kChain);
        user.click(user.titleOf("x"));
        user.fill("shape", "2, -1");
        QVERIFY(user.message().contains("'-1' is not a size"));
        QCOMPARE(user.control<QLineEdit>("shape")->text(), "batch, 4");
    }

    void extractsTheSelectionIntoANewTab() {
        User user;
        user.openGraph(kChain);
        user.click(user.titleOf("b"));
        user.command("Extract Selection");
        QCOMPARE(user.window.workbench().views().size(), 2);
        QCOMPARE(opTypes(user.model()), "Tanh");
    }

    void pastesWithItsInputsAndAcrossTabs() {
        User user;
        user.openGraph(kChain);
        user.click(user.titleOf("b"));
        user.press(Qt::Key_C, Qt::ControlModifier);
        user.press(Qt::Key_V, Qt::ControlModifier | Qt::ShiftModifier);
        QCOMPARE(user.model()[tensorNamed(user.model(), "a")].readers.size(), 2);
        user.press(Qt::Key_N, Qt::ControlModifier);
        user.press(Qt::Key_V, Qt::ControlModifier);
        QCOMPARE(opTypes(user.model()), "Tanh");
        QVERIFY(QGuiApplication::clipboard()->text().contains("Tanh"));
        QGuiApplication::clipboard()->setText("g (float[2] p) => (float[2] q) { q = Exp(p) }");
        user.press(Qt::Key_V, Qt::ControlModifier);
        QCOMPARE(opTypes(user.model()), "Tanh Exp");
    }

    void explainsAWireBeforeItIsDroppedAndCastsOnRequest() {
        User user;
        user.openGraph("g (float[3,1] x, float[4] z, int64[4] n) => (float[] y) { y = Add(x, x) }");
        const auto hover = [&](const std::string& source) {
            QTest::mousePress(&user.canvas(), Qt::LeftButton, {}, user.resultPin(source));
            QTest::mouseMove(&user.canvas(), user.operandPin("y", 1));
        };
        hover("z");
        QTRY_COMPARE_WITH_TIMEOUT(user.canvas().accessibleDescription(), "Add gives f32 3×4", kPatience);
        user.press(Qt::Key_Escape);
        QTest::mouseRelease(&user.canvas(), Qt::LeftButton);
        QVERIFY(!user.document().isModified());
        hover("n");
        QTRY_VERIFY_WITH_TIMEOUT(user.canvas().accessibleDescription().contains("Alt: Cast B to float32"), kPatience);
        QTest::mouseRelease(&user.canvas(), Qt::LeftButton, Qt::AltModifier, user.operandPin("y", 1));
        user.settle();
        QCOMPARE(opTypes(user.model()), "Cast Add");
        QCOMPARE(problemsOf(user.model()), "");
    }

    void aDroppedWireListsOnlyOpsThatCanReadIt() {
        User user;
        user.openGraph(kChain);
        user.drag(user.resultPin("a"), {150, 300});
        QTest::keyClicks(QApplication::focusWidget(), "co");
        const auto* matches = user.control<QTreeWidget>("Matches");
        QCOMPARE(matches->findItems("Concat", Qt::MatchExactly).size(), 1);
        QCOMPARE(matches->findItems("Conv", Qt::MatchExactly).size(), 0);
    }

    void rewiresWithModifiers() {
        User user;
        user.openGraph("g (float[2] x, float[2] z) => (float[2] y) { a = Relu(x) b = Neg(x) y = Mul(a, b) }");
        const auto readersOf = [&](const char* name) {
            return user.model()[tensorNamed(user.model(), name)].readers.size();
        };
        user.drag(user.resultPin("x"), user.resultPin("z"), Qt::ControlModifier);
        QCOMPARE(readersOf("z"), 2);
        user.drag(user.resultPin("x"), user.operandPin("a"), Qt::ShiftModifier);
        QCOMPARE(user.model()[user.model()[user.model()[producerOf(user.model(), "a")].operand(0)].producer.op].type,
                 "Sum");
        user.click(user.resultPin("z"), Qt::AltModifier);
        QCOMPARE(readersOf("z"), 0);
        QTest::keyPress(&user.canvas(), Qt::Key_Y);
        user.drag(user.wireAfter("x") - QPoint(20, 0), user.wireAfter("x") + QPoint(20, 0));
        QTest::keyRelease(&user.canvas(), Qt::Key_Y);
        QCOMPARE(readersOf("x"), 0);
        user.click(user.titleOf("b"));
        user.press(Qt::Key_C);
        user.type("x");
        QCOMPARE(readersOf("x"), 1);
    }

    void connectsATensorToALayer() {
        User user;
        user.openGraph("g (float[4] x, float[4] z) => (float[4] y) { a = Neg(x) s = Sigmoid(a) y = Mul(a, s) }");
        user.document().select({Part::of(producerOf(user.model(), "s")), Part::of(producerOf(user.model(), "y"))});
        user.press(Qt::Key_C);
        user.type("z");
        QCOMPARE(user.model()[tensorNamed(user.model(), "z")].readers.size(), 2);
    }

    void bypassesAnOpAndPreviewsAValue() {
        User user;
        user.openGraph("g (float[2] x) => (float[2] y) { a = Neg(x) b = Relu(a) y = Abs(b) }");
        user.click(user.titleOf("x"));
        user.fill("fixed value", "3");
        const auto previewed = [&] {
            user.click(user.operandPin("y"), Qt::ControlModifier | Qt::ShiftModifier);
            return user.control<QTableView>("Elements")->model()->index(0, 1).data().toString();
        };
        QCOMPARE(previewed(), "0");
        user.click(user.titleOf("b"));
        user.press(Qt::Key_B, Qt::ControlModifier);
        QCOMPARE(previewed(), "-3");
        user.press(Qt::Key_M);
        QCOMPARE(opTypes(user.model()), "Neg Relu Abs");
        QCOMPARE(previewed(), "0");
    }

    void typesConstantsShapesAndNamesInPlace() {
        User user;
        user.openGraph("g (float[2] x) => (float[] y) <float c = {1}> { a = Mul(x, c) y = Neg(a) }");
        user.doubleClick(user.titleOf("a") + QPoint(0, 24));
        user.type("two");
        QVERIFY(user.message().contains("'two' is not a number"));
        user.press(Qt::Key_A, Qt::ControlModifier);
        user.type("[2, 3]");
        QCOMPARE(typeOf(user.model(), "c"), "f32 2");
        user.doubleClick(user.wireAfter("x") + QPoint(20, -4));
        user.type("N, 2");
        QCOMPARE(user.shapeAfter("a"), "N×2");
        user.doubleClick(user.titleOf("x"));
        user.type("pairs");
        QCOMPARE(user.shapeAfter("pairs"), "f32 N×2");
    }

    void addsNotesAndFramesAndAligns() {
        User user;
        user.openGraph(kChain);
        user.drag(user.titleOf("a"), user.titleOf("a") - QPoint(200, 0));
        user.click(user.titleOf("b"), Qt::ShiftModifier);
        user.command("Align Left");
        QCOMPARE(user.box("b").rect.x, user.box("a").rect.x);
        user.press(Qt::Key_J, Qt::ControlModifier);
        user.type("Activations");
        const layout::Rect before = user.box("b").rect;
        const QPoint title = user.pixelOf(user.canvas().scene()->notes.at(0).rect.topLeft()) + QPoint(30, 10);
        user.drag(title, title - QPoint(50, 0));
        QCOMPARE(user.box("b").rect.x, before.x - 50);
        user.click({800, 300});
        user.press(Qt::Key_N);
        user.type("Mind the sign");
        QCOMPARE(user.canvas().scene()->notes.at(1).text, "Mind the sign");
        user.press(Qt::Key_Delete);
        QCOMPARE(user.canvas().scene()->notes.size(), 1);
    }

    void rebindsAKeyAndTakesItFromAnotherCommand() {
        User user;
        user.openGraph(kChain);
        user.command("Keys");
        user.clickRow("Commands", "Draw Tensors as Boxes");
        user.clickControl("Change Key");
        user.press(Qt::Key_Tab);
        QCOMPARE(user.control<QLabel>("Key status")->text(),
                 "Tab is now Draw Tensors as Boxes, and no longer Add Layer or Op….");
        user.clickControl("Close");
        user.press(Qt::Key_Tab);
        const auto& boxes = user.canvas().scene()->diagram->boxes;
        QCOMPARE(std::ranges::count(boxes, layout::BoxKind::Tensor, &layout::Box::kind), 3);
        user.command("Keys");
        user.clickControl("Reset All");
        user.clickControl("Close");
        user.press(Qt::Key_Tab);
        user.type("exp");
        QVERIFY(opTypes(user.model()).contains("Exp"));
    }

    void aConcatAlwaysHasAPortForOneMore() {
        User user;
        user.openGraph("g (float[2] a, float[2] b, float[2] c) => (y) { [join] y = Concat<axis = 0>(a, b) }");
        QCOMPARE(user.box("join").inputs.size(), 3);
        user.drag(user.resultPin("c"), user.operandPin("join", 2));
        QCOMPARE(user.shapeAfter("join"), "6");
        QCOMPARE(user.box("join").inputs.size(), 4);
    }

    void upsampleFindsResize() {
        User user;
        user.press(Qt::Key_N, Qt::ControlModifier);
        user.addAt({200, 200}, "upsample");
        QCOMPARE(opTypes(user.model()), "Resize");
    }

    void aSearchEndsWithItsTab() {
        User user;
        user.openGraph("g (float[2] x) => (float[2] y) { y = Relu(x) }");
        user.doubleClick({60, 200});
        const QPointer field(user.control<QLineEdit>("Add an op"));
        user.window.workbench().closeView(*user.window.workbench().current());
        QTRY_VERIFY(!field);
    }
};

const bool kDrawingRegistered = registerSuite<DrawingTest>();

} // namespace tensorloom::test

#include "drawing_test.moc"
