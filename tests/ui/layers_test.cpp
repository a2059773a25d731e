// Reading a model as layers, building with them, and drawing figures of them.

#include "engine/base/platform.h"
#include "engine/onnx/model_file.h"
#include "tests/support/graphs.h"
#include "tests/support/layers.h"
#include "tests/ui/user.h"
#include "ui/canvas/hit.h"

#include <QComboBox>
#include <QImage>
#include <QLineEdit>

namespace tensorloom::test {
namespace {

void openLanguageModel(User& user, int blocks) {
    orFail(writeModel(*languageModel(blocks), user.file("model.onnx").toStdString()));
    user.open(user.file("model.onnx"));
}

QString titleOn(const User& user, const layout::Box& box) {
    const ui::Scene& scene = *user.canvas().scene();
    return ui::captionOf(scene, box, box.group < 0 ? nullptr : &scene.diagram->groups.all[box.group]).title;
}

QStringList titlesOnShow(const User& user) {
    QStringList titles;
    for (const layout::Box& box : user.canvas().scene()->diagram->boxes)
        titles << titleOn(user, box);
    return titles;
}

void clickLayer(User& user, const QString& title) {
    const layout::Box& box = user.canvas().scene()->diagram->boxes.at(titlesOnShow(user).indexOf(title));
    user.click(user.pixelOf(box.rect.topLeft() + layout::Point{30, 14}));
}

} // namespace

class LayersTest : public QObject {
    Q_OBJECT
private slots:
    void aDecoderIsReadWithoutAClickAndPagedThrough() {
        User user;
        openLanguageModel(user, 30);
        const QStringList opening = titlesOnShow(user);
        QVERIFY2(opening.count("Attention") == 1 && opening.contains("Embedding") && opening.size() < 14,
                 qPrintable(opening.join(", ")));
        QVERIFY(user.canvas().visibleArea().contains(ui::toQt(user.canvas().scene()->bounds)));

        clickLayer(user, "Attention");
        const Parts first = user.document().selection();
        for (int turn = 0; turn < 16; ++turn)
            user.press(Qt::Key_BracketRight);
        QCOMPARE(user.control<QComboBox>("instance")->currentText(), "17 of 30");
        QCOMPARE(user.control<QLineEdit>("heads")->text(), "4");
        QVERIFY(user.document().selection() != first && user.document().selection().size() == first.size());

        user.press(Qt::Key_Return);
        QVERIFY(titlesOnShow(user).contains("MatMul"));
        user.press(Qt::Key_U);
        QCOMPARE(titlesOnShow(user), opening);
    }

    void wiresSwitchBetweenNumbersAndFormulas() {
        User user;
        openLanguageModel(user, 2);
        QVERIFY(user.shapeAfter("x").endsWith("batch×tokens"));
        user.clickControl("Formulas on wires");
        QVERIFY(!user.shapeAfter("x").contains("tokens"));
        user.press(Qt::Key_T, Qt::ShiftModifier);
        QVERIFY(user.shapeAfter("x").endsWith("batch×tokens"));
    }

    void aLanguageModelTakesAFewGestures() {
        User user;
        user.openGraph("g (int64[batch, tokens] x) => () { }");
        user.click(user.titleOf("x"));
        for (const char* entry : {"embedding 16", "positions", "transformer block"})
            user.addAfterSelection(entry);
        user.fill("repeats", "3");
        user.addAfterSelection("dense 50");
        user.press(Qt::Key_O);
        QCOMPARE(problemsOf(user.model()), "");
        clickLayer(user, "Attention");
        user.fill("heads", "2");
        QCOMPARE(outlineOf(user.document().snapshot()),
                 "Embedding (1,000 tokens → 16), Positions (learned · 512 places), "
                 "Transformer block × 3 (16 wide · 2 heads), Dense (16 → 50)");
        user.press(Qt::Key_Z, Qt::ControlModifier);
        QVERIFY(outlineOf(user.document().snapshot()).contains("× 3 (16 wide · 4 heads)"));
    }

    void layersFollowAHandPlacedBoxAndCanBeOutputs() {
        User user;
        user.openGraph("g (int64[batch, tokens] x) => () { }");
        user.drag(user.titleOf("x"), user.titleOf("x") + QPoint(-90, 70));
        for (const char* entry : {"embedding 16", "positions", "transformer block x3", "dense 50"})
            user.addAfterSelection(entry);
        user.press(Qt::Key_O);
        QCOMPARE(user.model().main().outputs.size(), 1);
        const QStringList titles = titlesOnShow(user);
        QVERIFY2(titles.contains("Embedding") && titles.count("LayerNorm") == 2, qPrintable(titles.join(", ")));
        const layout::Diagram& diagram = *user.canvas().scene()->diagram;
        QCOMPARE(diagram.frames.size(), 1);
        QCOMPARE_GT(diagram.boxes[titles.indexOf("Positions")].rect.y,
                    diagram.boxes[titles.indexOf("Embedding")].rect.y);

        const ui::Pager pager(diagram, diagram.frames.front());
        user.canvas().frameAll();
        user.click(user.pixelOf(ui::fromQt(pager.on.center())));
        clickLayer(user, "Attention");
        QCOMPARE(user.control<QComboBox>("instance")->currentText(), "2 of 3");
    }

    void aListIsTypedIntoAnOpBesideAStack() {
        User user;
        openLanguageModel(user, 2);
        clickLayer(user, "Positions");
        user.addAfterSelection("Sub");
        user.type("[2]");
        QCOMPARE(problemsOf(user.model()), "");
    }

    void figuresRunDownOrAcross() {
        User user;
        openLanguageModel(user, 30);
        const auto figure = [&](const QString& direction) {
            user.press(Qt::Key_E, Qt::ControlModifier | Qt::ShiftModifier);
            QTest::keyClicks(user.control<QComboBox>("Format"), "PNG");
            QTest::keyClicks(user.control<QComboBox>("Direction"), direction);
            user.clickControl("Export…");
            user.chooseFile(user.file(direction + ".png"));
            return QImage(user.file(direction + ".png")).size();
        };
        const QSize down = figure("Top");
        QCOMPARE_GT(down.height(), 2 * down.width());
        const QSize across = figure("Left");
        QCOMPARE_GT(across.width(), across.height());

        user.command("Export Web Page");
        user.chooseFile(user.file("page.html"));
        QVERIFY(orFail(MappedFile::open(user.file("page.html").toStdString()))->bytes().contains("Transformer block"));
    }
};

const bool kLayersRegistered = registerSuite<LayersTest>();

} // namespace tensorloom::test

#include "layers_test.moc"
