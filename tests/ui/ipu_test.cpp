#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "tests/support/graphs.h"
#include "tests/ui/user.h"
#include "ui/document/overlays.h"
#include "ui/features/ipu/ipu_panel.h"

#include <QComboBox>
#include <QFile>
#include <QHelpEvent>
#include <QLineEdit>
#include <QTabBar>
#include <QToolTip>
#include <QTreeWidget>

namespace tensorloom::test {
namespace {

// Four equal layers, and an op that no IPU has.
const std::string kLayers = R"(g (float[batch, 4] x) => (float[batch, 4] y, double[4] odd)
    <float[4,4] w1 = {1, 2, 3, 4, -1, 0.3, 1, 2, 0.7, -2, 0.1, 1, 3, 1, -1, 0.9},
     float[4,4] w2 = {0.1, 2, -3, 1, 1, 0.3, 1, -2, 0.7, 2, 0.1, 1, -0.3, 1, 1, 0.9},
     float[4,4] w3 = {1, -2, 0.3, 1, -1, 0.3, 2, 2, 0.7, -1, 0.1, 1, 0.3, 1, -1, 0.2},
     float[4,4] w4 = {2, 1, 0.3, -1, 1, 0.3, -1, 2, 0.6, -2, 0.1, 1, 1, 1, -1, 0.4}> {
    m1 = MatMul(x, w1)   s1 = Sigmoid(m1)  t1 = Tanh(m1)  l1 = Mul(s1, t1)
    m2 = MatMul(l1, w2)  s2 = Sigmoid(m2)  t2 = Tanh(m2)  l2 = Mul(s2, t2)
    m3 = MatMul(l2, w3)  s3 = Sigmoid(m3)  t3 = Tanh(m3)  l3 = Mul(s3, t3)
    m4 = MatMul(l3, w4)  s4 = Sigmoid(m4)  t4 = Tanh(m4)  y = Mul(s4, t4)
    mean = ReduceMean<keepdims = 0>(x)
    odd = Cast<to = 11>(mean) })";

// A user with the IPU panel open.
class IpuEngineer : public User {
public:
    ui::Estimator& estimator() const { return window.workbench().current()->findChild<ui::IpuPanel*>()->estimator(); }
    const ipu::Report& report() const {
        if (!estimator().report() || !estimator().isCurrent())
            fail("There is no report. {}", estimator().problem().value_or(Diagnostic{}).text());
        return *estimator().report();
    }
    QString verdict() const { return control<QPushButton>("Verdict")->text(); }
    QString label(const QString& name) const { return control<QLabel>(name)->text(); }
    QTreeWidget& list(const QString& name) const { return *control<QTreeWidget>(name); }
    const ui::Overlay& overlay() const { return *document().overlays().of("ipu"); }

    void showPage(const QString& title) {
        auto* bar = control<QTabBar>("IPU pages");
        for (int tab = 0; tab < bar->count(); ++tab)
            if (bar->tabText(tab).contains(title))
                QTest::mouseClick(bar, Qt::LeftButton, {}, bar->tabRect(tab).center());
        settle();
    }

    void choose(const QString& name, const QString& entry) {
        auto* box = control<QComboBox>(name);
        if (box->findText(entry) < 0)
            fail("{} does not offer {}.", name.toStdString(), entry.toStdString());
        box->showPopup();
        box->view()->setCurrentIndex(box->model()->index(box->findText(entry), 0));
        QTest::keyClick(box->view(), Qt::Key_Return);
        settle();
    }

    void clickOn(const QString& plot, double across, double down) {
        auto* widget = control<QWidget>(plot);
        QTest::mouseClick(widget, Qt::LeftButton, {},
                          QPointF(across * widget->width(), down * widget->height()).toPoint());
        settle();
    }

    QString hoverOver(const QString& plot, double across, double down) const {
        auto* widget = control<QWidget>(plot);
        const QPoint pixel = QPointF(across * widget->width(), down * widget->height()).toPoint();
        QHelpEvent hover(QEvent::ToolTip, pixel, widget->mapToGlobal(pixel));
        QCoreApplication::sendEvent(widget, &hover);
        return QToolTip::text();
    }

    bool shows(const QString& plot, const QColor& colour) const {
        const QImage picture = control<QWidget>(plot)->grab().toImage();
        for (int y = 24; y < picture.height(); ++y) // under the legend
            for (int x = 0; x < picture.width(); ++x)
                if (picture.pixelColor(x, y).rgb() == colour.rgb())
                    return true;
        return false;
    }

    void bindBatch(int64_t batch) {
        showPanel("Symbols");
        fill("batch value", QString::number(batch));
        press(Qt::Key_I, Qt::ControlModifier);
    }
};

// A batch at which the fullest tile is just over, whatever the constants of the cost model.
int64_t overfillingBatch(const Snapshot& model) {
    int64_t fitting = 1;
    int64_t over = int64_t{1} << 24;
    while (over - fitting > over / 1000) {
        const int64_t middle = std::midpoint(fitting, over);
        (orFail(ipu::makeReport(model, {{{"batch", middle}}})).verdict.fits() ? fitting : over) = middle;
    }
    return over;
}

} // namespace

class IpuTest : public QObject {
    Q_OBJECT
private slots:
    void oneButtonFindsTheFit() {
        IpuEngineer user;
        user.clickControl("Fitting an IPU");
        user.command("IPU Layers");
        QTRY_VERIFY(user.list("Estimate by layer").topLevelItemCount() > 2);
        QVERIFY(!user.report().verdict.fits());
        user.choose("IPUs", "2 IPUs");
        const Snapshot before = user.document().snapshot();
        user.showPage("Fit");
        user.clickControl("Find the Fit");
        QTRY_VERIFY2(user.label("Search for a fit").startsWith("The best"), qPrintable(user.label("Search for a fit")));
        user.clickControl("Apply choice 1");
        QVERIFY(user.report().verdict.fits() && user.list("Settings that fit").topLevelItemCount() > 0);
        QVERIFY(user.document().snapshot() != before);
        user.press(Qt::Key_Z, Qt::ControlModifier);
        QCOMPARE(user.document().snapshot(), before);
    }

    void fitsAModelOnTheTiles() {
        IpuEngineer user;
        user.openGraph(kLayers);
        user.command("Unfold All");
        user.press(Qt::Key_I, Qt::ControlModifier);

        // The question, and what is in its way.
        user.choose("chip", "GC2");
        QCOMPARE(user.report().chip().tiles, 1216);
        user.showPage("2");
        QCOMPARE(user.list("IPU warnings").topLevelItemCount(), 2);
        QCOMPARE(user.list("IPU warnings").topLevelItem(0)->text(0), "batch");
        QVERIFY(user.list("IPU warnings").topLevelItem(1)->text(1).endsWith("leave out its work."));
        user.clickRow("IPU warnings", user.list("IPU warnings").topLevelItem(1)->text(0));
        QCOMPARE(user.selectedOps(), "odd");
        QCOMPARE(user.overlay().ops.at(producerOf(user.model(), "odd")).label, "not on an IPU");
        user.choose("mode", "Training");
        QVERIFY(user.report().settings.isTraining);
        QCOMPARE(user.verdict(), "Fits (estimate)");

        // The total fits, and a tile does not.
        user.bindBatch(overfillingBatch(user.document().snapshot()));
        const ipu::Verdict failing = user.report().verdict;
        const QString worst = ui::qs(text("tile {}", failing.fullest.tile));
        QVERIFY(failing.totalBytes < failing.capacityBytes);
        QCOMPARE(user.verdict(), "Does not fit (marginal estimate)");
        QVERIFY(user.label("Verdict in detail")
                    .startsWith(worst + " is " + ui::qs(bytesText(failing.excessBytes())) + " over"));
        QVERIFY(user.shows("Tile histogram", ui::theme().error));
        QCOMPARE(user.list("Fullest tiles").topLevelItemCount(), 5);

        // Down to an op.
        user.clickOn("Tile heat map", 0.5, 0.9);
        QVERIFY(user.estimator().tile().tile > 900);
        QVERIFY(user.shows("Tile heat map", ui::theme().error));
        user.clickRow("Fullest tiles", worst);
        const ipu::Tile tile = user.report().tile(failing.fullest);
        QCOMPARE(user.label("Always live and temporary"),
                 ui::qs(text("{} always live + {} temporary", bytesText(tile.alwaysLiveBytes),
                             bytesText(tile.bytes - tile.alwaysLiveBytes))));
        QCOMPARE(user.list("Tile contents").findItems("Code, always live", Qt::MatchExactly).size(), 1);
        const std::vector<ipu::TileItem> items = ipu::contentsOf(user.report(), failing.fullest);
        const ipu::Allocation& kept = *std::ranges::find_if(items, [](const ipu::TileItem& item) {
                                           return item.allocation->tensor && item.allocation->op;
                                       })->allocation;
        user.clickRow("Tile contents", ui::qs(kept.name));
        QCOMPARE(user.selectedOps(), displayName(user.model(), kept.op));

        // Each remedy does what it says, in one undo step.
        user.showPage("Remedies");
        const Snapshot before = user.document().snapshot();
        const int remedies = user.list("Remedies").topLevelItemCount();
        QVERIFY(remedies >= 6);
        for (int index = 0; index < remedies; ++index) {
            QTreeWidgetItem* row = user.list("Remedies").topLevelItem(index);
            const QString promised = row->text(1);
            user.list("Remedies").scrollToItem(row);
            user.clickControl(row->text(0));
            QCOMPARE(user.label("Change so far"), "So far: " + promised);
            user.press(Qt::Key_Z, Qt::ControlModifier);
            QCOMPARE(user.document().snapshot(), before);
        }
        user.clickControl("Outline repeated ops");
        QVERIFY(user.report().outlining.codeBytesSaved > 0 && user.report().outlining.copiedBytes > 0);
        QVERIFY(user.label("Outlining").contains(ui::qs(bytesText(user.report().outlining.codeBytesSaved))));
        user.press(Qt::Key_Z, Qt::ControlModifier);

        // The later layers go to a second IPU.
        user.canvas().setFocus();
        user.press(Qt::Key_Home);
        QRectF later;
        for (const char* name : {"m3", "s3", "t3", "l3", "m4", "s4", "t4", "y"})
            later |= ui::toQt(user.box(name).rect).adjusted(-12, -12, 12, 12);
        user.drag(user.pixelOf({later.left(), later.top()}), user.pixelOf({later.right(), later.bottom()}));
        QCOMPARE(user.selectedOps(), "m3 s3 t3 l3 m4 s4 t4 y");
        user.press(Qt::Key_I, Qt::ControlModifier | Qt::ShiftModifier);
        user.type("1");
        QVERIFY(user.verdict().startsWith("Fits"));
        QCOMPARE(user.control<QComboBox>("IPUs")->currentText(), "2 IPUs");
        QCOMPARE(user.overlay().ops.at(producerOf(user.model(), "m2")).label, "IPU 0");
        QCOMPARE(user.overlay().ops.at(producerOf(user.model(), "m3")).label, "IPU 1");
        QCOMPARE(user.overlay().tensors.at(tensorNamed(user.model(), "l2")).label,
                 ui::qs(bytesText(16 * user.report().sizes.at("batch")) + " → IPU 1"));

        // Time.
        user.showPage("Trace");
        QCOMPARE(user.list("Cycles by step").topLevelItemCount(), std::ssize(user.report().steps) + 1);
        user.clickOn("Superstep trace", 0.5, 0.5);
        const ipu::Step& step = user.report().steps[user.estimator().step()];
        QCOMPARE(user.list("Cycles by step").currentItem()->text(1), ui::qs(countText(double(step.cycles.compute))));
        QVERIFY(user.hoverOver("Superstep trace", 0.5, 0.5).contains(ui::qs(step.name).toHtmlEscaped()));

        user.command("Export IPU Report");
        user.chooseFile(user.file("report.txt"));
        QFile file(user.file("report.txt"));
        QVERIFY(file.open(QIODevice::ReadOnly));
        const std::string written = file.readAll().toStdString();
        QVERIFY(written.contains("2 IPUs (was 1 IPU)") && written.contains("'m3': IPU 1"));
        QVERIFY(written.find(ipu::describe(failing)) < written.find("AFTER"));
        QVERIFY(written.substr(written.find("AFTER")).contains(ipu::describe(user.report().verdict)));

        // Values, at a batch that is quick to compute.
        user.bindBatch(64);
        user.showPage("Remedies");
        user.clickControl("Store as float16");
        user.showPage("Outputs");
        user.clickControl("Compare with CPU");
        QVERIFY2(user.list("Outputs compared").topLevelItemCount() > 0, qPrintable(user.label("Comparison summary")));
        const double ratio = user.list("Outputs compared").topLevelItem(0)->text(3).toDouble();
        QVERIFY(ratio > 1e-5 && ratio < 0.05);
    }

    void drawsAPipelineAndMemoryOverTime() {
        IpuEngineer user;
        user.clickControl("Residual CNN");
        user.command("IPU Pipeline");
        user.choose("IPUs", "2 IPUs");
        user.choose("mode", "Training");
        user.clickControl("Settings");
        user.choose("execution", "pipelined");
        user.fill("micro-batches", "4");
        QCOMPARE(user.report().pipeline.stages.size(), 3);
        QVERIFY(user.shows("Pipeline diagram", ui::categoryColour(0)) &&
                user.shows("Pipeline diagram", ui::categoryColour(1)));
        QCOMPARE(user.list("Copies between IPUs").topLevelItemCount(), std::ssize(user.report().crossings));

        user.showPage("Memory");
        user.clickOn("Memory over time", 0.01, 0.5);
        QCOMPARE(user.estimator().step(), 0);
        user.press(Qt::Key_Right);
        QVERIFY(user.list("Tile contents").headerItem()->text(0).endsWith("step 2"));

        const std::map<OpId, int> automatic = user.report().ipuOf;
        user.command("Keep This Placement");
        for (const auto& [op, ipu] : automatic)
            QCOMPARE(placementOf(user.model()[op]).ipu, ipu);
        user.clickControl("Colours");
        QVERIFY(!user.document().overlays().of("ipu"));
    }

    void theInspectorPlacesAndPlansOneOp() {
        IpuEngineer user;
        user.openGraph(kLayers);
        user.command("Unfold All");
        user.press(Qt::Key_Home);
        user.click(user.titleOf("m4"));
        QVERIFY(!user.estimator().report()); // nobody has looked
        user.showPanel("IPU");
        user.choose("runs on", "IPU 1 (new)");
        user.fill("own proportion", "0.2");
        user.choose("own partial sums", "float16");
        QCOMPARE(placementOf(user.model()[producerOf(user.model(), "m4")]), (IpuPlacement{1, 0.2, true}));
        QCOMPARE(user.document().history().count(), 3);
        user.fill("own proportion", "7");
        QVERIFY(user.message().contains("0 to 1"));
    }

    void saysWhyThereIsNoEstimate() {
        IpuEngineer user;
        user.openGraph("g (float[2,3] x) => (float[] y) { y = MatMul(x, x) }");
        user.press(Qt::Key_I, Qt::ControlModifier);
        QCOMPARE(user.verdict(), "No estimate");
        QVERIFY(user.label("Why there is no estimate").contains("MatMul"));
        user.clickControl("Verdict");
        QCOMPARE(user.selectedOps(), "y");
        user.clickControl("Settings");
        user.fill("replicas", "3");
        QVERIFY(user.message().contains("3 replicas"));
        QCOMPARE(user.control<QLineEdit>("replicas")->text(), "1");
    }

    void everyPageCopesWithAModelWithoutSteps() {
        IpuEngineer user;
        user.clickControl("New model");
        user.press(Qt::Key_I, Qt::ControlModifier);
        QVERIFY(user.report().steps.empty());
        for (const auto& [page, plot] : {std::pair{"Tiles", "Tile histogram"},
                                         {"Memory", "Memory over time"},
                                         {"Trace", "Superstep trace"},
                                         {"Pipeline", "Pipeline diagram"}}) {
            user.showPage(page);
            user.clickOn(plot, 0.5, 0.5);
            user.press(Qt::Key_Left);
            user.press(Qt::Key_Up);
            QVERIFY(!user.shows(plot, ui::theme().error));
        }
        user.showPage("Outputs");
        user.clickControl("Compare with CPU");
        QCOMPARE(user.label("Comparison summary"), "The model has no outputs to compare.");
    }

    void aStoppedEstimateSaysSo() {
        IpuEngineer user;
        user.clickControl("Residual CNN");
        user.press(Qt::Key_I, Qt::ControlModifier);
        QTest::keyClick(user.control<QComboBox>("chip"), Qt::Key_Down);
        user.document().cancel();
        QCOMPARE(user.verdict(), "Estimate again");
        user.clickControl("Verdict");
        QCOMPARE(user.report().settings.chip, IpuSettings::Chip::Gc2);
    }

    void exportsForPopartAndRunsThere() {
        qputenv("PYTHONPATH", projectFile("tests/engine/targets/popart/stand_in").c_str());
        qputenv("PYTHONDONTWRITEBYTECODE", "1");
        const auto restore = qScopeGuard([] { qunsetenv("PYTHONPATH"); });
        IpuEngineer user;
        user.clickControl("Multilayer perceptron");
        user.command("Export for PopART");
        user.clickControl("Export…");
        user.chooseFile(user.file("mlp.onnx"));
        QCOMPARE(orFail(openModel(user.file("mlp.onnx").toStdString())).model->irVersion, 4);
        QVERIFY(QFile::exists(user.file("mlp.py")));

        user.press(Qt::Key_F5);
        const Value onCpu = user.document().runner().outcome()->outputs.begin()->second;
        QTRY_VERIFY_WITH_TIMEOUT(user.control<QComboBox>("Device")->findText("PopART") >= 0, kPatience);
        user.choose("Device", "PopART");
        const auto former = user.document().runner().outcome();
        user.clickControl("Run");
        QVERIFY2(user.document().runner().outcome() != former, qPrintable(user.message()));
        QVERIFY(isClose(user.document().runner().outcome()->outputs.begin()->second.array(), onCpu.array()));
    }
};

const bool kIpuRegistered = registerSuite<IpuTest>();

} // namespace tensorloom::test

#include "ipu_test.moc"
