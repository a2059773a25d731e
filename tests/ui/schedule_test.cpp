#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "engine/schedule/rules.h"
#include "tests/support/graphs.h"
#include "tests/ui/user.h"
#include "ui/features/schedule/length_plot.h"
#include "ui/features/schedule/schedule_panel.h"

#include <QComboBox>
#include <QFile>
#include <QTreeWidget>
#include <QWheelEvent>

#include <random>

namespace tensorloom::test {
namespace {

constexpr int64_t kMiB = 1 << 20;

// Four branches widen the input and reduce it to a number, and the file has all the widening first. At batch 2 and
// sequence 128 a widened tensor takes 1 MiB.
const std::string kBranches = R"(g (float[batch, sequence, 1] x) => (float y) <int64[3] wide = {1, 1, 1024}> {
    w1 = Expand(x, wide)  w2 = Expand(x, wide)  w3 = Expand(x, wide)  w4 = Expand(x, wide)
    r1 = ReduceMax<keepdims = 0>(w1)  r2 = ReduceMin<keepdims = 0>(w2)
    r3 = ReduceSum<keepdims = 0>(w3)  r4 = ReduceMean<keepdims = 0>(w4)
    y = Sum(r1, r2, r3, r4) })";

// A user with an eye on the timeline.
class Engineer : public User {
public:
    Engineer() { window.workbench().setFirstWorkspace(ui::Workspace::Schedule); }

    ui::Timeline& timeline() const {
        return window.workbench().current()->panel<ui::SchedulePanel>("Schedule").timeline();
    }
    const ui::Chart& chart() const { return timeline().chart(); }
    const Plan& plan() const { return chart().plan(); }
    QString summary() const { return control<QLabel>("Schedule summary")->text(); }

    void waitForSearch() {
        settle();
        if (!QTest::qWaitFor([&] { return document().planner().stage() == ui::Planner::Stage::Idle; }, kPatience))
            fail("The search does not end.");
        settle();
    }

    std::string order() const {
        std::vector<std::string> names;
        for (const OpId op : plan().order)
            names.push_back(displayName(model(), op));
        return joined(names, " ");
    }

    QPoint opAt(int step) const { return QPointF(chart().xOf(step + 0.5), chart().opArea().center().y()).toPoint(); }
    QPoint curveAt(int step) const { return opAt(step) - QPoint(0, 24); }
    int stepOf(const std::string& name) const { return chart().schedule->stepOf(producerOf(model(), name)); }

    void holdOpAt(int from, int to) {
        QTest::mousePress(&timeline(), Qt::LeftButton, {}, opAt(from));
        QTest::mouseMove(&timeline(), opAt(to));
    }
    void dropAt(int step) {
        QTest::mouseRelease(&timeline(), Qt::LeftButton, {}, opAt(step));
        waitForSearch();
    }

    void chooseOrder(Policy policy) {
        auto* choice = control<QComboBox>("Order of execution");
        while (choice->currentIndex() != std::to_underlying(policy))
            QTest::keyClick(choice, choice->currentIndex() < std::to_underlying(policy) ? Qt::Key_Down : Qt::Key_Up);
        waitForSearch();
    }

    void drawRule(const std::string& from, const std::string& to, Qt::KeyboardModifiers modifiers = {}) {
        canvas().setFocus();
        press(Qt::Key_Home);
        QTest::keyPress(&canvas(), Qt::Key_D);
        drag(titleOf(from), titleOf(to), modifiers);
        QTest::keyRelease(&canvas(), Qt::Key_D);
        waitForSearch();
    }

    QString row(const QString& list, int index) const {
        const QTreeWidgetItem* item = control<QTreeWidget>(list)->topLevelItem(index);
        QStringList cells;
        for (int column = 0; item && column < item->columnCount(); ++column)
            cells << item->text(column);
        return cells.join(" | ");
    }

    QColor colourOnCanvas(QPoint pixel) const { return canvas().grab().toImage().pixelColor(pixel); }
};

QByteArray contentsOf(const QString& path) {
    QFile file(path);
    return file.open(QIODevice::ReadOnly) ? file.readAll() : QByteArray();
}

// So densely wired that no search proves its best order.
std::string tangle() {
    std::mt19937 random(1);
    std::string body = "t0 = Relu(x)\n";
    constexpr int kOps = 150;
    for (int op = 1; op < kOps; ++op) {
        const auto first = random() % op;
        body += text("t{} = Add(t{}, t{})\n", op, first, random() % op);
    }
    return text("g (float[64] x) => (float[64] t{}) {{ {} }}", kOps - 1, body);
}

} // namespace

class ScheduleTest : public QObject {
    Q_OBJECT

private slots:
    void theTimelineSeesThroughCalls() {
        Engineer user;
        user.openGraph(R"(g (float[512,512] x) => (float[512,512] y) {
            a1 = Tanh(x)  b1 = Neg(a1)  c1 = Abs(b1)  d1 = Add(c1, x)
            a2 = Tanh(d1) b2 = Neg(a2)  c2 = Abs(b2)  y = Add(c2, d1) })");
        user.waitForSearch();
        QCOMPARE(user.chart().repeats.size(), 2);
        QVERIFY(user.summary().startsWith("Peak 2 MiB") && user.summary().contains("arena 2 MiB"));
        user.command("Outline All Repeats");
        user.waitForSearch();
        QCOMPARE(user.plan().order.size(), 2);
        QCOMPARE(user.plan().steps.size(), 8);
        QCOMPARE(user.plan().peakBytes, 2 * kMiB);
        QCOMPARE(user.chart().groups->calls.size(), 2);
        user.command("Measure Memory");
        QCOMPARE(user.chart().measuredBytes, user.plan().liveBytes);
        const QPoint onCall(user.opAt(5).x(), static_cast<int>(user.chart().callArea().center().y()));
        QTest::mouseClick(&user.timeline(), Qt::LeftButton, {}, onCall);
        QCOMPARE(user.chart().selection, std::vector{user.plan().order[1]});
        QTest::mouseDClick(&user.timeline(), Qt::LeftButton, {}, onCall);
        QVERIFY(user.chart().steps.start > 0.4 && user.chart().steps.extent < 0.6);
        user.press(Qt::Key_Z, Qt::ControlModifier);
        user.waitForSearch();
        QCOMPARE(user.plan().peakBytes, 2 * kMiB);
    }

    void aCallIsDraggedWhole() {
        Engineer user;
        user.openGraph("g (float[64] x) => (float[1] y) { a = local.F(x) b = Neg(x) c = ReduceMax(b) y = Add(a, c) }" +
                       function("F (i) => (o) { w = Concat<axis = 0>(i, i) v = Neg(w) o = ReduceMax(v) }"));
        user.chooseOrder(Policy::File);
        QCOMPARE(user.plan().peakBytes, 512 + 4);
        QTest::mousePress(&user.timeline(), Qt::LeftButton, {}, user.opAt(1) - QPoint(0, 20));
        QTest::mouseMove(&user.timeline(), user.opAt(3));
        QCOMPARE(user.chart().legalSteps, std::pair(0, 4));
        QCOMPARE(user.plan().peakBytes, 256 + 512 + 4);
        user.dropAt(3);
        QCOMPARE(user.order(), "b a c y");
        QCOMPARE(user.plan().peakBytes, 256 + 512 + 4);
    }

    void anOpOfAFunctionMovesInAllItsCalls() {
        Engineer user;
        user.openGraph("g (float[64] x) => (float[64] y) { a = local.F(x) y = local.F(a) }" + function(R"(F (i) => (o) {
            v = Concat<axis = 0>(i, i) w = Concat<axis = 0>(i, i, i) p = ReduceMax(v) q = ReduceMax(w) o = Sum(i, p, q) })"));
        user.chooseOrder(Policy::File);
        const std::vector<int64_t> before = user.plan().bytesByPlace();
        user.holdOpAt(7, 6);
        QCOMPARE(user.chart().legalSteps, std::pair(6, 8));
        user.dropAt(6);
        for (const int place : {0, 1})
            QCOMPARE_LT(user.plan().bytesByPlace()[place], before[place] - 500);
        QTest::mouseClick(&user.timeline(), Qt::LeftButton, {}, user.opAt(6));
        QCOMPARE(user.selectedOps(), "p");
        QCOMPARE(user.chart().selection.size(), 3);
    }

    void plotsALanguageModelsPeakAgainstItsLength() {
        Engineer user;
        user.openGraph(R"(g (int64[1, n] input_ids) => (float[1, n, 2] logits) <float[2, 2] table = {1, 2, 3, 4}> {
            logits = Gather(table, input_ids) })");
        user.command("Peak Against Length");
        const auto* plot = static_cast<ui::LengthPlot*>(user.control<QWidget>("Peak against length"));
        QTRY_COMPARE(plot->lengths().size(), 10);
        QCOMPARE(plot->lengths().back().promptBytes, 8192 * 2 * 4);
    }

    void aCompilerEngineerLowersThePeak() {
        Engineer user;
        user.openGraph(kBranches);
        user.showPanel("Symbols");
        user.fill("batch value", "2");
        user.fill("sequence value", "128");
        user.showPanel("Schedule");
        user.chooseOrder(Policy::File);
        QCOMPARE(user.plan().peakBytes, 4 * kMiB + 4);
        QCOMPARE(user.chart().barCount(), 9);
        QVERIFY(!user.summary().contains("optimal"));
        user.press(Qt::Key_F5);
        const Value unordered = user.document().runner().outcome()->outputs.begin()->second;

        user.press(Qt::Key_P);
        QCOMPARE(user.chart().cursor, 4);
        QCOMPARE(user.row("Live tensors", 1), "w2 | 1 MiB | Expand | ReduceMin");
        QCOMPARE(user.row("Live tensors", 4), "r1 | 4 B | ReduceMax | Sum");
        user.clickRow("Live tensors", "w3");
        QCOMPARE(user.selectedOps(), "w3");
        user.showPanel("Counting");
        for (const char* topic : {"weights", "view", "in place", "64 bytes"})
            QVERIFY(user.control<QLabel>("How memory is counted")->text().contains(topic));

        user.holdOpAt(4, 1);
        QCOMPARE(user.chart().legalSteps, std::pair(1, 7));
        QCOMPARE(user.plan().peakBytes, 3 * kMiB + 8);
        QVERIFY(!user.document().history().undoText().contains("Move"));
        user.dropAt(1);
        QCOMPARE(user.order(), "w1 r1 w2 w3 w4 r2 r3 r4 y");
        user.holdOpAt(1, 0);
        user.dropAt(0);
        QVERIFY(user.message().contains("must run after Expand that makes 'w1'"));
        user.holdOpAt(4, 2);
        user.dropAt(2);
        QCOMPARE(user.order(), "w1 r1 w4 w2 w3 r2 r3 r4 y");

        user.press(Qt::Key_P, Qt::ShiftModifier);
        user.clickControl("Improve");
        user.waitForSearch();
        QCOMPARE(user.stepOf("w4"), 2);
        QCOMPARE(user.plan().peakBytes, kMiB + 16);
        QVERIFY2(user.summary().startsWith("Peak 1 MiB, proved optimal  ·  arena 1 MiB  ·  file order 3 MiB"),
                 qPrintable(user.summary()));
        user.clickControl("Compare");
        QCOMPARE(user.chart().schedule->rivals.size(), 2);
        user.clickControl("Arena");
        QCOMPARE(user.chart().tensorAt({user.chart().xOf(2.5), user.chart().barArea().center().y()}),
                 tensorNamed(user.model(), "w4"));

        user.timeline().setFocus();
        user.press(Qt::Key_F5);
        QVERIFY(user.timeline().isVisible());
        const ui::RunOutcome& run = *user.document().runner().outcome();
        QVERIFY(run.plan->order == user.plan().order);
        QVERIFY(isClose(run.outputs.begin()->second.array(), unordered.array()));
        QCOMPARE_GE(std::ranges::max(user.chart().measuredBytes), user.plan().peakBytes);
        QCOMPARE_LT(std::ranges::max(user.chart().measuredBytes), kMiB + kMiB / 10);

        user.command("Export Ordered ONNX");
        user.chooseFile(user.file("ordered.onnx"));
        QVERIFY(user.message().contains("may sort the ops again"));
        const Snapshot exported = orFail(openModel(user.file("ordered.onnx").toStdString())).model;
        QVERIFY(opTypes(*exported).starts_with("Expand ReduceMax Expand ReduceMean Expand"));
        user.command("Export Schedule as CSV");
        user.chooseFile(user.file("plan.csv"));
        QVERIFY(contentsOf(user.file("plan.csv")).contains("\n3,w4,Expand,1048580,1048580,w4,1048576,4,"));
        user.command("Export Timeline Picture");
        user.chooseFile(user.file("timeline.svg"));
        QVERIFY(contentsOf(user.file("timeline.svg")).contains(">Measured 1 MiB<"));
    }

    void listsTensorsOfUnknownSize() {
        Engineer user;
        user.openGraph("g (float[8] x) => (int64[1, ?] y) { a = Relu(x) y = NonZero(a) }");
        QVERIFY(!user.summary().contains("optimal"));
        user.clickControl("Unknown sizes");
        QVERIFY(user.row("Tensors of unknown size", 0).startsWith("y | i64 1×"));
    }

    void drawsRulesAndRefusesOneThatClosesACycle() {
        Engineer user;
        user.openGraph(kBranches);
        user.drawRule("r4", "w1");
        QCOMPARE_LT(user.stepOf("r4"), user.stepOf("w1"));
        user.drawRule("w2", "w3", Qt::ShiftModifier);
        QCOMPARE(user.stepOf("w2") + 1, user.stepOf("w3"));
        user.drawRule("r1", "w4");
        QVERIFY(user.message().contains("form a cycle"));
        QCOMPARE(user.selectedOps(), "w1 w4 r1 r4");

        user.clickControl("Details");
        user.showPanel("Rules");
        QCOMPARE(user.row("Ordering rules", 0), "w2 | just before | w3");
        user.clickRow("Ordering rules", "w2");
        user.clickControl("Remove Rule");
        QCOMPARE(user.row("Ordering rules", 0), "r4 | before | w1");
        user.press(Qt::Key_Z, Qt::ControlModifier);
        QCOMPARE(annotationsOf(user.model()).orderRules.size(), 2);
    }

    void steersFromTheInspectorAndTheMenu() {
        Engineer user;
        user.openGraph(kBranches);
        user.click(user.titleOf("w3"));
        user.fill("priority", "2.5");
        QCOMPARE(user.stepOf("w3"), 0);
        user.fill("phase", "soon");
        QVERIFY(user.message().contains("'soon' is not a whole number"));
        user.fill("tied before", "w2");
        QCOMPARE(user.stepOf("w2"), 1);
        user.command("Remove All Ordering");
        user.chooseOrder(Policy::File);
        user.press(Qt::Key_Left, Qt::AltModifier);
        QCOMPARE(user.order(), "w1 w3 w2 w4 r1 r2 r3 r4 y");
        user.command("Freeze the Order");
        user.chooseOrder(Policy::Memory);
        QCOMPARE(user.order(), "w1 w3 w2 w4 r1 r2 r3 r4 y");
    }

    void scrubbingAndPlayingLightUpTheCanvas() {
        Engineer user;
        user.openGraph("g (float[8] x) => (float[8] y) { a = Relu(x) b = Sin(a) y = Cos(b) }");
        const QPoint onOp = user.pixelOf(user.box("b").rect.topLeft() + layout::Point{100, 4});
        const QColor plainOp = user.colourOnCanvas(onOp);
        const QColor plainWire = user.colourOnCanvas(user.wireAfter("a"));
        QTest::mousePress(&user.timeline(), Qt::LeftButton, {}, user.curveAt(0));
        QTest::mouseMove(&user.timeline(), user.curveAt(1));
        QTest::mouseRelease(&user.timeline(), Qt::LeftButton, {}, user.curveAt(1));
        QCOMPARE_NE(user.colourOnCanvas(onOp), plainOp);
        QCOMPARE_NE(user.colourOnCanvas(user.wireAfter("a")), plainWire);

        user.press(Qt::Key_Space);
        QVERIFY(QTest::qWaitFor([&] { return !user.timeline().isPlaying(); }, kPatience));
        QCOMPARE(user.chart().cursor, 2);
        QCOMPARE(user.colourOnCanvas(onOp), plainOp);
        QCOMPARE(user.colourOnCanvas(user.wireAfter("a")), plainWire);
    }

    void improvingTheBestOrderSaysSo() {
        Engineer user;
        user.openGraph("g (float[64] x) => (float[64] y) { a = Relu(x) b = Sin(a) y = Add(a, b) }");
        user.clickControl("Improve");
        QVERIFY2(user.message().startsWith("No order has a lower peak"), qPrintable(user.message()));
    }

    void escapeEndsTheSearchAndKeepsTheBestOrder() {
        Engineer user;
        user.openGraph(tangle());
        const int64_t first = user.plan().peakBytes;
        user.clickControl("Improve");
        QVERIFY(QTest::qWaitFor([&] { return user.summary().startsWith("Searching"); }, kPatience));
        user.press(Qt::Key_Escape);
        user.waitForSearch();
        QCOMPARE_LE(user.plan().peakBytes, first);
        QVERIFY2(user.summary().contains("lower bound") && user.summary().contains("file order"),
                 qPrintable(user.summary()));
    }

    void zoomsAroundThePointerAndPans() {
        Engineer user;
        std::string chain;
        for (int op = 0; op < 2000; ++op)
            chain += text("t{} = Relu(t{})\n", op + 1, op);
        user.openGraph(text("g (float[4] t0) => (float[4] t2000) {{ {} }}", chain));
        const QPoint pointer = user.curveAt(1500);
        const int under = user.chart().stepAt(pointer.x());
        QWheelEvent wheel(pointer, user.timeline().mapToGlobal(pointer), {}, {0, 1200}, {}, {}, Qt::NoScrollPhase,
                          false);
        QCoreApplication::sendEvent(&user.timeline(), &wheel);
        QCOMPARE_LT(user.chart().steps.extent, 0.1);
        QCOMPARE(user.chart().stepAt(pointer.x()), under);

        const QPoint grip(pointer.x(), static_cast<int>(user.chart().barArea().center().y()));
        QTest::mousePress(&user.timeline(), Qt::LeftButton, {}, grip);
        QTest::mouseMove(&user.timeline(), grip - QPoint(200, 0));
        QTest::mouseRelease(&user.timeline(), Qt::LeftButton, {}, grip - QPoint(200, 0));
        QCOMPARE(user.chart().stepAt(pointer.x() - 200), under);
    }

    void memoryMeasuresTheSameTheFirstTime() {
        Engineer user;
        user.openGraph("g (float[1,24,96,96] x, float[40,24,3,3] w) => (y) { c = Conv(x, w) y = Relu(c) }");
        user.command("Measure Memory");
        const std::vector<int64_t> first = user.chart().measuredBytes;
        user.command("Measure Memory");
        QVERIFY(!first.empty());
        QCOMPARE(user.chart().measuredBytes, first);
    }
};

const bool kRegistered = registerSuite<ScheduleTest>();

} // namespace tensorloom::test

#include "schedule_test.moc"
