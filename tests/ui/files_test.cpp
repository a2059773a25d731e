#include "engine/base/platform.h"
#include "engine/onnx/model_file.h"
#include "engine/onnx/value_file.h"
#include "tests/support/graphs.h"
#include "tests/ui/user.h"

#include <QAbstractButton>
#include <QApplication>
#include <QMessageBox>
#include <QObject>
#include <QString>
#include <QTest>
#include <QTreeWidget>
#include <QTreeWidgetItem>

namespace tensorloom::test {
namespace {

void answer(User& user, QMessageBox::StandardButton button) {
    auto* box = qobject_cast<QMessageBox*>(QApplication::activeModalWidget());
    if (!box)
        fail("Nothing was asked.");
    QTest::mouseClick(box->button(button), Qt::LeftButton);
    user.settle();
}

} // namespace

class FilesTest : public QObject {
    Q_OBJECT
private slots:
    void keepsPositionsAndFollowingWeightsAcrossSaving() {
        User user;
        user.openGraph("g (float[1,3,8,8] x) => (float[1,3,8,8] y) { y = Relu(x) }");
        user.drag(user.resultPin("x"), {200, 300});
        user.type("conv");
        user.drag(user.titleOf("conv"), {120, 400});
        const layout::Rect placed = user.box("conv").rect;
        user.press(Qt::Key_S, Qt::ControlModifier);
        user.press(Qt::Key_W, Qt::ControlModifier);
        QVERIFY(user.window.workbench().views().empty());
        user.open(user.file("graph.onnx"));
        QCOMPARE(user.box("conv").rect, placed);
        user.click(user.titleOf("x"));
        user.fill("shape", "1, 5, 8, 8");
        QCOMPARE(typeOf(user.model(), "conv.weight"), "f32 8×5×3×3");
    }

    void asksBeforeLosingWork() {
        User user;
        user.press(Qt::Key_N, Qt::ControlModifier);
        user.addAt({400, 100}, "relu");
        user.window.close();
        answer(user, QMessageBox::Cancel);
        QVERIFY(user.window.isVisible());
        user.window.close();
        answer(user, QMessageBox::Save);
        user.chooseFile(user.file("half.onnx"));
        QTRY_VERIFY(!user.window.isVisible());
        QCOMPARE(opTypes(*orFail(openModel(user.file("half.onnx").toStdString())).model), "Relu");
    }

    void namesAFileThatIsNoModel() {
        User user;
        const std::string whole = orFail(encodeModel(*parse("g (float[4] x) => (float[4] y) { y = Relu(x) }")));
        for (const std::string& bytes : {std::string("<b>not</b> a model"), whole.substr(0, whole.size() / 2)}) {
            orFail(writeFile(user.file("bad.onnx").toStdString(), bytes));
            user.open(user.file("bad.onnx"));
            QVERIFY2(user.message().contains("bad.onnx"), qPrintable(user.message()));
            QVERIFY(user.window.workbench().views().empty());
            user.clickControl("Dismiss");
        }
    }

    void opensAndSavesAModelWithProblems_data() {
        QTest::addColumn<QString>("body");
        QTest::addColumn<QString>("cause");
        QTest::newRow("cycle") << "a = Add(x, y) y = Relu(a)" << "cycle";
        QTest::newRow("conflict") << "y = Add(x, z)" << "2×3";
        QTest::newRow("unknown op") << "y = Frobnicate(x)" << "Frobnicate";
    }

    void opensAndSavesAModelWithProblems() {
        QFETCH(QString, body);
        QFETCH(QString, cause);
        User user;
        user.openGraph("g (float[2,3] x, float[4,5] z) => (float[2,3] y) {" + body.toStdString() + "}");
        user.showPanel("Problems");
        const QTreeWidgetItem* first = user.control<QTreeWidget>("Problems")->topLevelItem(0);
        QVERIFY(first);
        QVERIFY2((first->text(0) + first->text(1)).contains(cause), qPrintable(first->text(1)));
        QVERIFY(!user.canvas().scene()->report->problemByPart.empty());
        user.press(Qt::Key_F5);
        QVERIFY2(user.message().contains(cause), qPrintable(user.message()));
        user.press(Qt::Key_S, Qt::ControlModifier);
        QVERIFY(user.message().startsWith("Saved"));
    }

    void runsOnALoadedInputAndRefusesOneThatDoesNotFit() {
        User user;
        user.openGraph("g (float[2] x) => (float[2] y) { y = Neg(x) }");
        user.showPanel("Values");
        auto* list = user.control<QTreeWidget>("Inputs and outputs");
        const auto load = [&](const Array& array) {
            orFail(writeValue(user.file("x.npy").toStdString(), array, "x"));
            QTest::mouseClick(list->viewport(), Qt::LeftButton, {},
                              list->visualItemRect(list->topLevelItem(1)).center());
            user.clickControl("Load…");
            user.chooseFile(user.file("x.npy"));
        };
        load(floats({3}, {1, 2, 3}));
        QVERIFY(user.message().contains("x.npy"));
        load(floats({2}, {1, 2}));
        user.clickControl("Run");
        QCOMPARE(valuesText(user.document().runner().outcome()->outputs.begin()->second), "-1 -2");
    }
};

const bool kFilesRegistered = registerSuite<FilesTest>();

} // namespace tensorloom::test

#include "files_test.moc"
