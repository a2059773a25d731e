// Finding, folding, rewriting and merging, through the window.

#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "engine/onnx/value_file.h"
#include "tests/support/graphs.h"
#include "tests/ui/user.h"

#include <QApplication>
#include <QClipboard>
#include <QComboBox>
#include <QFile>
#include <QImage>
#include <QTableView>
#include <QTreeWidget>
#include <QXmlStreamReader>

namespace tensorloom::test {
namespace {

const char* const kSwishes =
    "g (float[2] x) => (float[2] y) { s = Sigmoid(x) a = Mul(x, s) n = Neg(a) t = Sigmoid(n) y = Mul(n, t) }";

// Layers of five ops, named as PyTorch's exporter names them.
std::string tower(int layers) {
    std::string body;
    for (int layer = 0; layer < layers; ++layer)
        body += text(
            R"(["/layer.{0}/Tanh"] a{0} = Tanh(x{0}) ["/layer.{0}/Neg"] b{0} = Neg(a{0}) ["/layer.{0}/Sin"] c{0} = Sin(b{0})
                        ["/layer.{0}/Cos"] d{0} = Cos(c{0}) ["/layer.{0}/Add"] x{1} = Add(d{0}, x{0}) )",
            layer, layer + 1);
    return text("g (float[2,4] x0) => (float[2,4] x{}) {{ {} }}", layers, body);
}

int64_t opBoxes(const User& user) {
    return std::ranges::count(user.canvas().scene()->diagram->boxes, layout::BoxKind::Op, &layout::Box::kind);
}

QByteArray contentsOf(const QString& path) {
    QFile file(path);
    return file.open(QIODevice::ReadOnly) ? file.readAll() : QByteArray();
}

} // namespace

class SurgeryTest : public QObject {
    Q_OBJECT
private slots:
    void findsByTagAndSelectsAlongTheWires() {
        User user;
        user.openGraph(kSwishes);
        user.click(user.titleOf("n"));
        user.fill("tags", "middle");
        user.press(Qt::Key_Escape);
        user.find("tag:middle");
        user.press(Qt::Key_L);
        QCOMPARE(user.selectedOps(), "s a n");
        user.find("type:Neg shape:2");
        user.press(Qt::Key_L, Qt::ShiftModifier);
        QCOMPARE(user.selectedOps(), "n t y");
        user.press(Qt::Key_F, Qt::ControlModifier);
        QTest::keyClicks(QApplication::focusWidget(), "type:Mul");
        user.clickRow("Matches", "Select all 2");
        QCOMPARE(user.selectedOps(), "a y");
    }

    void replacesEveryOccurrenceInOneUndoStep() {
        User user;
        user.openGraph(kSwishes);
        const auto selectFirst = [&] {
            user.click(user.titleOf("s"));
            user.click(user.titleOf("a"), Qt::ShiftModifier);
        };
        selectFirst();
        user.command("Select Occurrences");
        QCOMPARE(user.selectedOps(), "s a t y");
        selectFirst();
        user.press(Qt::Key_H, Qt::ControlModifier);
        user.type("HardSwish");
        QCOMPARE(opTypes(user.model()), "HardSwish Neg HardSwish");
        user.press(Qt::Key_Z, Qt::ControlModifier);
        QGuiApplication::clipboard()->setText("g (float[2] p) => (float[2] r) { q = Exp(p) r = Log(q) }");
        user.press(Qt::Key_H, Qt::ControlModifier);
        user.type("");
        QCOMPARE(opTypes(user.model()), "Exp Log Neg Exp Log");
    }

    void opensAsAStackAndPagesToWhatIsChosen() {
        User user;
        user.openGraph(tower(16));
        QCOMPARE(opBoxes(user), 5);
        user.showPanel("Structure");
        const QPoint input = user.titleOf("x0");
        user.clickRow("Structure", "layer.2");
        QVERIFY(user.selectedOps().starts_with("/layer.2/Tanh"));
        QCOMPARE(user.shapeAfter("/layer.2/Tanh"), "2×4");
        QCOMPARE(opBoxes(user), 5);
        QCOMPARE(user.titleOf("x0"), input);
        user.canvas().setFocus();
        user.press(Qt::Key_U);
        QCOMPARE(opBoxes(user), 0);
        user.command("Unfold All");
        QCOMPARE(opBoxes(user), 80);
    }

    void entersAFunctionAndLeavesByTheBreadcrumbs() {
        User user;
        user.openGraph("g (float[2] x) => (float[2] y) { y = local.Twice(x) }" +
                       function("Twice (p) => (q) { q = Add(p, p) }"));
        user.doubleClick(user.titleOf("y"));
        QCOMPARE(user.shapeAfter("q"), "2");
        user.clickControl("graph.onnx");
        QCOMPARE(user.selectedOps(), "y");
    }

    void simplifiesAfterAPreview() {
        User user;
        user.openGraph("g (float[4] x) => (float[4] y) { a = Identity(x) unused = Exp(x) y = Neg(a) }");
        user.command("Simplify");
        QCOMPARE(user.control<QTreeWidget>("Preview")->findItems("Ops", Qt::MatchExactly).at(0)->text(3), "−2");
        user.clickControl("Cancel");
        QVERIFY(!user.document().isModified());
        user.command("Simplify");
        user.clickControl("Apply");
        QCOMPARE(opTypes(user.model()), "Neg");
        user.press(Qt::Key_Z, Qt::ControlModifier);
        QCOMPARE(opTypes(user.model()), "Identity Exp Neg");
    }

    void cutsAWireIntoAnInputAndFixesItsSize() {
        User user;
        user.openGraph("g (float[N,3] x) => (float[N,3] y) { a = Relu(x) y = Neg(a) }");
        user.chooseFromMenu(user.wireAfter("a"), "Mark as Input");
        user.clickControl("Fix N at 1");
        QCOMPARE(typeOf(user.model(), "y"), "f32 1×3");
        user.clickControl("Make the batch dynamic");
        user.fill("place", "1");
        QCOMPARE(user.model().main().inputs.at(0).tensor, tensorNamed(user.model(), "a"));
        QCOMPARE(typeOf(user.model(), "x"), "f32 batch×3");
    }

    void mergesAnotherModelBehindThisOne() {
        User user;
        orFail(writeModel(*parse("g (float[2] p) => (float[2] q) { q = Neg(p) }", 13),
                          user.file("tail.onnx").toStdString()));
        user.openGraph("g (float[2] x) => (float[2] y) { y = Relu(x) }");
        user.command("Merge Model");
        user.chooseFile(user.file("tail.onnx"));
        QCOMPARE(user.control<QComboBox>("Feed p")->currentText(), "the output y");
        user.clickControl("Merge");
        QCOMPARE(valuesText(run(user.document().snapshot(), {floats({2}, {1, 2})}).at(0)), "-1 -2");
    }

    void showsExportsAndImportsWeights() {
        User user;
        user.openGraph("g (float[2] x) => (float[2] y) <float[2] w = {4, 5}> { y = Mul(x, w) }");
        user.find("name:w");
        user.clickControl("Show");
        QCOMPARE(user.control<QTableView>("Elements")->model()->index(0, 1).data().toString(), "5");
        user.clickControl("Export…");
        user.chooseFile(user.file("w.npy"));
        QCOMPARE(valuesText(orFail(readValue(user.file("w.npy").toStdString()))), "4 5");
        orFail(writeValue(user.file("new.npy").toStdString(), floats({2}, {7, 8}), "w"));
        user.clickControl("Import…");
        user.chooseFile(user.file("new.npy"));
        QCOMPARE(valuesText(run(user.document().snapshot(), {floats({2}, {1, 1})}).at(0)), "7 8");
    }

    void exportsAtAnotherOpset() {
        User user;
        user.openGraph("g (float[2,3] x) => (float[2,1] y) <int64[1] axes = {1}> { y = ReduceMean(x, axes) }");
        user.press(Qt::Key_E, Qt::ControlModifier);
        QTest::keyClicks(user.control<QComboBox>("Opset"), "13");
        user.clickControl("Export…");
        user.chooseFile(user.file("old.onnx"));
        const Snapshot exported = orFail(openModel(user.file("old.onnx").toStdString())).model;
        QCOMPARE(opsetVersion(exported->opsets), 13);
        QCOMPARE(valuesText(run(exported, {floats({2, 3}, {1, 2, 3, 4, 5, 6})}).at(0)), "2 5");
    }

    void exportsPicturesInWhichNamesStayText() {
        User user;
        user.openGraph(kSwishes);
        user.doubleClick(user.titleOf("x"));
        user.type("<b>&x");
        for (const QString format : {"svg", "png", "pdf", "dot"}) {
            user.command("Export Picture");
            QTest::keyClicks(user.control<QComboBox>("Format"), format);
            user.clickControl("Export…");
            user.chooseFile(user.file("graph." + format));
            QCOMPARE(user.message(), "Exported graph." + format + ".");
        }
        QXmlStreamReader svg(contentsOf(user.file("graph.svg")));
        QStringList words;
        while (!svg.atEnd())
            if (svg.readNext() == QXmlStreamReader::Characters)
                words << svg.text().toString();
        QVERIFY(!svg.hasError());
        QVERIFY(words.contains("<b>&x") && words.contains("Sigmoid"));
        QVERIFY(QImage(user.file("graph.png")).height() > user.canvas().scene()->bounds.height);
        QVERIFY(contentsOf(user.file("graph.pdf")).startsWith("%PDF"));
        QVERIFY(contentsOf(user.file("graph.dot")).contains("digraph"));
    }

    void aLargeGraphIsDrawnFromAfarAndItsWeightsStillFollow() {
        User user;
        user.openGraph(tower(500));
        user.command("Unfold All");
        user.press(Qt::Key_Home);
        const QImage picture = user.canvas().grab().toImage();
        const QPointF corner = user.canvas().viewport().toPixel(ui::toQt(user.box("/layer.250/Sin").rect.topLeft()));
        QVERIFY(picture.pixelColor(qFloor(corner.x()), qFloor(corner.y())) != ui::theme().canvas);
        user.find("/layer.499/Add");
        user.addAfterSelection("dense 3");
        user.find("name:x0");
        user.fill("shape", "2, 6");
        QCOMPARE(typeOf(user.model(), "dense.weight"), "f32 6×3");
        user.press(Qt::Key_Z, Qt::ControlModifier);
        QCOMPARE(typeOf(user.model(), "dense.weight"), "f32 4×3");
        user.press(Qt::Key_Y, Qt::ControlModifier);
        QCOMPARE(typeOf(user.model(), "dense.weight"), "f32 6×3");
    }

    void aDynamicBatchMendsClassTokensAndReshapes() {
        User user;
        user.openGraph(R"(g (float[1,4,2,2] x) => (float[1,20] y)
            <int64[3] patches = {1, 4, 4}, float[1,1,4] token = {1, 2, 3, 4}, int64[2] flat = {1, -1}> {
            p = Reshape(x, patches) t = Concat<axis = 1>(token, p) y = Reshape(t, flat) })");
        user.click(user.titleOf("x"));
        user.clickControl("Make the batch dynamic");
        QCOMPARE(problemsOf(user.model()), "");
        QCOMPARE(run(user.document().snapshot(), {Array::zeros(ElementType::Float32, {2, 4, 2, 2})})[0].array().shape(),
                 (Shape{2, 20}));
    }
};

const bool kSurgeryRegistered = registerSuite<SurgeryTest>();

} // namespace tensorloom::test

#include "surgery_test.moc"
