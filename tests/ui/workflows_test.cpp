// Whole jobs, from start to end, as their users do them.

#include "engine/base/platform.h"
#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "engine/onnx/value_file.h"
#include "engine/runtime/inputs.h"
#include "tests/support/graphs.h"
#include "tests/ui/user.h"

#include <QApplication>
#include <QDialog>
#include <QDropEvent>
#include <QMimeData>
#include <QProcess>
#include <QTextBrowser>
#include <QTreeWidget>

namespace tensorloom::test {
namespace {

// Enough residual blocks to open folded, a head with the batch of 1 written into it, then post-processing.
std::string detector() {
    std::string blocks;
    for (int block = 0; block < 16; ++block)
        blocks += text("c{0} = Conv(b{0}, w) r{0} = Relu(c{0}) m{0} = Mul(r{0}, gain) b{1} = Add(m{0}, b{0})\n", block,
                       block + 1);
    return R"(<ir_version: 10, opset_import: ["" : 21], producer_name: "maker", metadata_props: ["licence" : "MIT"]>
        detector (float[1,2,4,4] image) => (int64[K,3] kept, float[1,8,4] boxes)
        <float[2,2,1,1] w = {0.5, -0.25, 0.125, 0.75}, float gain = {0.1}, int64[3] rows = {1, 4, 8},
         int64[3] corners = {1, 8, 4}, int64[1] last = {2}, int64[1] most = {5}> {
        b0 = Conv(image, w) )" +
           blocks + R"(
        grid = Reshape(b16, rows)  scaled = Tanh(grid)  head = Reshape(scaled, corners)
        boxes = Sigmoid(head)  best = ReduceMax(head, last)  scores = Transpose<perm = [0, 2, 1]>(best)
        kept = NonMaxSuppression(boxes, scores, most) })";
}

void dropFile(User& user, const QString& path) {
    QMimeData dropped;
    dropped.setUrls({QUrl::fromLocalFile(path)});
    QDragEnterEvent enter(QPointF(400, 400), Qt::CopyAction, &dropped, Qt::LeftButton, {});
    QApplication::sendEvent(&user.window, &enter);
    QDropEvent drop({400, 400}, Qt::CopyAction, &dropped, Qt::LeftButton, {});
    QApplication::sendEvent(&user.window, &drop);
    user.settle();
}

// ONNX's full checker passes the file, and ONNX Runtime gives what we give.
bool agreesWithOnnxRuntime(const User& user, const QString& path, int64_t batch) {
    const Snapshot model = orFail(openModel(path.toStdString())).model;
    const Value input = orFail(withRandomInputs(*model, {}, {{"N", batch}})).begin()->second;
    orFail(writeValue(user.file("in.npy").toStdString(), input, "image"));
    if (QProcess::execute("python", {ui::qs(projectFile("tests/ui/run_in_onnxruntime.py")), path, user.file("in.npy"),
                                     user.file("out.npy")}) != 0)
        return false;
    const Array theirs = orFail(readValue(user.file("out.npy").toStdString())).array();
    return theirs.shape().at(0) == batch && isClose(run(model, {input})[0].array(), theirs);
}

} // namespace

class WorkflowsTest : public QObject {
    Q_OBJECT
private slots:
    void anEngineerCutsNormalisesAndFreesTheBatchOfADetector() {
        User user;
        orFail(writeModel(*orFail(parseModel(detector())), user.file("detector.onnx").toStdString()));
        dropFile(user, user.file("detector.onnx"));
        const std::string original = orFail(encodeModel(user.model()));
        QVERIFY(user.canvas().scene()->diagram->boxes.size() < 15);
        QVERIFY(user.control<QLabel>("Model summary")->text().contains("opset 21"));

        user.find("NonMaxSuppression");
        QCOMPARE(user.selectedOps(), "kept");
        QCOMPARE(user.shapeAfter("head"), "1×8×4");
        user.drag(user.titleOf("scaled"), user.titleOf("scaled") - QPoint(230, 0));
        const layout::Rect placed = user.box("scaled").rect;
        user.click(user.titleOf("kept"));
        user.press(Qt::Key_PageUp);
        user.press(Qt::Key_PageUp);
        QCOMPARE(user.selectedOps(), "head");

        user.chooseFromMenu(user.wireAfter("head"), "Mark as Output");
        user.press(Qt::Key_F2);
        user.type("raw");
        user.press(Qt::Key_Home);
        for (const char* name : {"kept", "boxes"}) {
            const int box = ui::boxOf(*user.canvas().scene(), Part::output(tensorNamed(user.model(), name)));
            user.click(user.pixelOf(user.canvas().scene()->diagram->boxes.at(box).rect.centre()));
            user.press(Qt::Key_Delete);
        }
        QCOMPARE(user.model().main().outputs.size(), 1);

        user.command("Remove Unused");
        QCOMPARE(user.control<QLabel>("Question")->text(),
                 "This takes the model from 72 ops and 84 B of stored tensors to 68 ops and 68 B, in one step that you "
                 "can undo.");
        QCOMPARE(user.model().main().ops.size(), 72);
        user.clickControl("Apply");
        QCOMPARE(user.model().main().ops.size(), 68);

        user.click({120, 200});
        user.press(Qt::Key_Tab);
        user.type("Sub");
        user.drag(user.pixelOf(user.box("sub").rect.centre()), user.wireAfter("image"));
        QTest::keyClick(&user.canvas(), '0');
        user.type(".5");
        user.addAfterSelection("Div");
        user.click(user.operandPin("div", 1));
        user.type("2");
        QVERIFY(opTypes(user.model()).starts_with("Sub Div Conv"));
        QCOMPARE(typeOf(user.model(), "div.B"), "f32 scalar");
        QCOMPARE(problemsOf(user.model()), "");

        user.find("image");
        user.fill("shape", "N, 2, 4, 4");
        QVERIFY(user.canvas().scene()->report->problemOf(Part::of(producerOf(user.model(), "grid"))));
        const int steps = user.document().history().count();
        user.showPanel("Problems");
        user.clickControl("Fix all: Free the batch size");
        QCOMPARE(user.document().history().count(), steps + 1);
        QCOMPARE(user.shapeAfter("raw"), "N×8×4");
        QVERIFY(user.document().knownShapes()->problems.empty());
        QCOMPARE(user.box("scaled").rect, placed);

        user.press(Qt::Key_D, Qt::ControlModifier);
        QCOMPARE(user.control<QLabel>("Structure summary")->text(), "2 ops added, 4 removed, 3 changed, 65 the same");
        user.clickControl("Compare Numbers");
        QVERIFY2(user.control<QLabel>("Numbers summary")->text().endsWith("differ, first 'b0'."),
                 qPrintable(user.control<QLabel>("Numbers summary")->text()));
        QTest::keyClick(user.window.findChild<QDialog*>(), Qt::Key_Escape);
        user.settle();

        user.press(Qt::Key_S, Qt::ControlModifier);
        QCOMPARE(user.message(), "Saved detector.onnx.");
        QVERIFY(agreesWithOnnxRuntime(user, user.file("detector.onnx"), 1));
        QVERIFY(agreesWithOnnxRuntime(user, user.file("detector.onnx"), 8));
        const std::string saved = printModel(*orFail(openModel(user.file("detector.onnx").toStdString())).model);
        QVERIFY(saved.contains("licence") && saved.contains("maker"));
        while (user.document().history().canUndo())
            user.press(Qt::Key_Z, Qt::ControlModifier);
        QVERIFY(orFail(encodeModel(user.model())) == original);
    }

    void anEngineerSwapsTheActivationOfOneBlockOrOfAll() {
        User user;
        orFail(writeModel(*orFail(parseModel(detector())), user.file("detector.onnx").toStdString()));
        user.open(user.file("detector.onnx"));
        const auto replaced = [&](const QString& answer) {
            user.find("r3");
            user.press(Qt::Key_PageUp);
            user.press(Qt::Key_R);
            user.type("gelu");
            user.clickControl(answer);
            return ui::qs(opTypes(user.model())).count("Gelu");
        };
        QCOMPARE(replaced("Only This Instance"), 1);
        user.press(Qt::Key_Z, Qt::ControlModifier);
        QCOMPARE(replaced("All Instances"), 16);
        QCOMPARE(problemsOf(user.model()), "");
    }

    void aStudentBuildsAFirstConvolutionalNetwork() {
        User user;
        user.press(Qt::Key_N, Qt::ControlModifier);
        user.addAt({500, 50}, "input");
        user.fill("shape", "N, 1, 28, 28");

        user.drag(user.resultPin("input"), user.resultPin("input") + QPoint(0, 50));
        user.type("conv 8 filters 3x3");
        QCOMPARE(typeOf(user.model(), "conv_out"), "f32 N×8×26×26");
        QCOMPARE(user.shapeAfter("conv"), "N×8×26×26");

        for (const char* op : {"relu", "2x2 pool", "conv 16", "relu", "pool"})
            user.addAfterSelection(op);
        QCOMPARE(user.shapeAfter("maxpool_1"), "N×16×5×5");

        user.addAfterSelection("linear");
        QCOMPARE(user.model()[findOp(user.model(), user.model().mainGraph, "dense")].type, "Gemm");
        QCOMPARE(user.document().knownShapes()->problems.size(), 1);
        QVERIFY2(user.control<QLabel>("Problem")->text().contains("2 axes"),
                 qPrintable(user.control<QLabel>("Problem")->text()));
        user.click(user.pixelOf(ui::fromQt(ui::BoxMetrics::fixButtonIn(ui::toQt(user.box("dense").rect)).center())));
        QCOMPARE(problemsOf(user.model()), "");
        QCOMPARE(user.shapeAfter("flatten"), "N×400");

        user.fill("outputs", "3");
        QVERIFY(user.control<QLabel>("Model summary")->text().contains("2,451 parameters"));
        user.fill("outputs", "10");
        QVERIFY(user.control<QLabel>("Model summary")->text().contains("5,258 parameters"));
        user.press(Qt::Key_F1);
        QVERIFY(user.control<QTextBrowser>("Documentation")->toPlainText().contains("General Matrix multiplication"));
    }
};

const bool kWorkflowsRegistered = registerSuite<WorkflowsTest>();

} // namespace tensorloom::test

#include "workflows_test.moc"
