// Shrinking a model, and doing it again by a recipe.

#include "engine/commands/edit.h"
#include "engine/export/save.h"
#include "engine/precision/agreement.h"
#include "tests/support/graphs.h"
#include "tests/ui/user.h"
#include "ui/document/overlays.h"

#include <QClipboard>
#include <QDir>
#include <QLineEdit>
#include <QTreeWidget>

namespace tensorloom::test {
namespace {

class Shrinker : public User {
public:
    // With a folder of pictures for each of its two classes.
    Shrinker() {
        std::mt19937 random(1);
        for (int index = 0; index < 16; ++index) {
            QImage picture(12, 12, QImage::Format_RGB32);
            std::generate_n(reinterpret_cast<QRgb*>(picture.bits()), 144, [&] { return random() | 0xFF000000; });
            QDir().mkpath(file(QString("pictures/%1").arg(index % 2)));
            picture.save(
                file(QString("pictures/%1/%2.%3").arg(index % 2).arg(index).arg(index % 3 == 0 ? "JPG" : "png")));
        }
        Snapshot made = parse("g (float[N,3,12,12] x) => () {}");
        TensorId last = tensorNamed(*made, "x");
        for (const auto& [type, width] :
             {std::pair{"Conv", 16}, {"Relu", 0}, {"Conv", 16}, {"Relu", 0}, {"Flatten", 0}, {"Gemm", 2}}) {
            const Edit edit(
                "add", type,
                Placement{.after = last, .sizes = {.width = width > 0 ? std::optional(width) : std::nullopt}});
            const Made added = orFail(applyEdits(made, {&edit, 1}));
            made = added.model;
            last = tensorOf(*made, *added.parts.rbegin());
        }
        orFail(saveModel(orFail(applyEdit(made, {"mark_output", last})), file("model.onnx").toStdString()));
        open(file("model.onnx"));
        showPanel("Shrink");
    }

    void chooseExamples() {
        clickControl("Folder…");
        chooseFile(file("pictures"));
    }
    double decibels() const { return control<QLabel>("Agreement")->text().section(' ', 0, 0).toDouble(); }
    QString worstLayer(int column) const {
        return control<QTreeWidget>("Layers by error")->topLevelItem(0)->text(column);
    }
};

} // namespace

class ShrinkPanelTest : public QObject {
    Q_OBJECT
private slots:
    void aClassifierIsShrunkAndProved() {
        Shrinker user;
        const Snapshot original = user.document().snapshot();
        user.clickControl("Shrink");
        QVERIFY(user.message().contains("examples"));
        user.chooseExamples();
        user.clickControl("Shrink");
        QVERIFY(storedBytesOf(user.model()) < storedBytesOf(*original) / 3);
        const QString detail = user.control<QLabel>("Agreement in detail")->text();
        QVERIFY2(detail.contains("accuracy") && detail.contains("4 examples that calibration did not see"),
                 qPrintable(detail));
        QVERIFY(!user.document().overlays().of("errors")->ops.empty());
        QVERIFY(user.control<QWidget>("Histograms")->accessibleDescription().startsWith("8 bits cover"));

        const double all = user.decibels();
        const int64_t bytes = storedBytesOf(user.model());
        user.clickControl("Keep in Float");
        QCOMPARE(user.worstLayer(1), "kept");
        QVERIFY(user.decibels() != all && storedBytesOf(user.model()) > bytes);
        user.fill("Agreement needed", "100 dB");
        QVERIFY(user.message().contains("out of reach"));
        user.fill("Agreement needed", "10");
        QCOMPARE(user.decibels(), all);
        QCOMPARE(user.document().history().count(), 1);

        user.command("Export ONNX");
        user.clickControl("Export…");
        user.chooseFile(user.file("small.onnx"));
        QVERIFY2(user.message().contains("loads it") && !user.message().contains("differ"), qPrintable(user.message()));

        user.clickControl("Compare with a File…");
        user.chooseFile(user.file("small.onnx"));
        QVERIFY(user.document().snapshot() == original);
        QVERIFY(user.decibels() > 20 && user.worstLayer(1).endsWith(" dB"));
    }

    void theStepsReplayAsARecipe() {
        Shrinker user;
        user.chooseExamples();
        user.clickControl("Shrink");
        const std::string shrunk = orFail(encodeModel(user.model()));
        user.showPanel("History");
        QVERIFY(user.control<QTreeWidget>("History")->topLevelItem(0)->text(1).startsWith("int8"));
        user.clickControl("Copy as Python");
        QVERIFY(QGuiApplication::clipboard()->text().startsWith(R"(model = model.quantize(to="int8")"));
        for (const int needed : {10, 90}) {
            user.clickControl("Save Recipe…");
            QTest::keyClicks(user.control<QLineEdit>("Agreement at least"), QString::number(needed));
            user.clickControl("Save…");
            user.chooseFile(user.file(QString("%1.json").arg(needed)));
        }
        user.command("Undo");
        user.clickControl("Apply Recipe…");
        user.chooseFile(user.file("90.json"));
        QVERIFY2(user.message().contains("are needed") && user.document().history().index() == 0,
                 qPrintable(user.message()));
        user.clickControl("Apply Recipe…");
        user.chooseFile(user.file("10.json"));
        QVERIFY(orFail(encodeModel(user.model())) == shrunk);
        QCOMPARE(user.document().history().count(), 1);
    }

    void aRewriteSaysThatItWasCompared() {
        User user;
        user.openGraph("g (float[2] x) => (float[2] y) { a = Relu(x) y = Neg(a) }");
        user.document().apply({"make_function", "type:Relu", "f"});
        user.settle();
        QCOMPARE(user.message(), "Make Function: It agrees with the original on two random inputs.");
    }
};

const bool kShrinkPanelRegistered = registerSuite<ShrinkPanelTest>();

} // namespace tensorloom::test

#include "shrink_panel_test.moc"
