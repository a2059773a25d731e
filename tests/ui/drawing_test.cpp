#include "engine/onnx/value_file.h"
#include "tests/support/graphs.h"
#include "tests/ui/user.h"
#include "ui/canvas/adding.h"

#include <QClipboard>
#include <QGuiApplication>
#include <QLabel>
#include <QLineEdit>
#include <QObject>
#include <QPoint>
#include <QProcess>
#include <QTableView>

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
        QCOMPARE(user.message(), "Exported exported.onnx.");
        orFail(writeValue(user.file("in.npy").toStdString(), outcome.inputs.begin()->second, "input"));
        QCOMPARE(QProcess::execute("python", {ui::qs(projectFile("tests/ui/run_in_onnxruntime.py")),
                                              user.file("exported.onnx"), user.file("in.npy"), user.file("out.npy")}),
                 0);
        QVERIFY(isClose(ours, orFail(readValue(user.file("out.npy").toStdString())).array()));
        QVERIFY(std::ranges::max(ours.values<float>()) > 0);
    }

    void buildsAClassifierFromTheKeyboard() {
        User user;
        user.press(Qt::Key_N, Qt::ControlModifier);
        user.press(Qt::Key_Tab);
        user.type("input");
        user.fill("shape", "N, 1, 28, 28");
        for (const char* op : {"conv", "relu", "pool", "conv"})
            user.addAfterSelection(op);
        user.fill("filters", "16");
        for (const char* op : {"relu", "pool", "linear"})
            user.addAfterSelection(op);
        QCOMPARE(user.document().analysis().shapes()->shapes.problems.size(), 1);
        user.click(user.pixelOf(ui::fromQt(ui::BoxMetrics::fixButtonIn(ui::toQt(user.box("dense").rect)).center())));
        QCOMPARE(problemsOf(user.model()), "");
        QCOMPARE(user.shapeAfter("flatten"), "N×400");
        QVERIFY(user.control<QLabel>("Model summary")->text().contains("5,258 parameters"));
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
        QCOMPARE(user.window.workspace().views().size(), 2);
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

    void simplifiesAsOneUndoStep() {
        User user;
        user.openGraph("g (float[4] x) => (float[4] y) { a = Identity(x) unused = Exp(x) y = Neg(a) }");
        user.command("Simplify");
        QCOMPARE(opTypes(user.model()), "Neg");
        user.press(Qt::Key_Z, Qt::ControlModifier);
        QCOMPARE(opTypes(user.model()), "Identity Exp Neg");
    }
};

const bool kDrawingRegistered = registerSuite<DrawingTest>();

} // namespace tensorloom::test

#include "drawing_test.moc"
