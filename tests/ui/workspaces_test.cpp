// The window on a laptop's screen.

#include "engine/layout/layout.h"
#include "engine/onnx/description.h"
#include "engine/onnx/model_file.h"
#include "tests/support/graphs.h"
#include "tests/ui/user.h"
#include "ui/kit/painting.h"

#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QMenu>
#include <QMenuBar>
#include <QPlainTextEdit>
#include <QToolButton>
#include <QToolTip>

namespace tensorloom::test {
namespace {

bool showsWholeModel(const User& user) {
    return user.canvas().visibleArea().contains(ui::toQt(user.canvas().scene()->bounds));
}

double smallestLabel(const User& user) {
    const ui::BoxMetrics metrics;
    return user.canvas().viewport().scale *
           std::min({metrics.title.pixelSize(), metrics.plain.pixelSize(), metrics.code.pixelSize()});
}

bool inspectorSays(const User& user, const QString& words) {
    const auto labels = user.window.workbench().current()->panel<QWidget>("Inspector").findChildren<QLabel*>();
    return std::ranges::any_of(labels, [&](const QLabel* label) {
        return label->isVisible() && label->text().contains(words, Qt::CaseInsensitive);
    });
}

std::string chainOf(int length) {
    constexpr const char* kTypes[] = {"Sin",  "Abs",  "Exp",  "Neg",  "Cos",   "Erf",  "Tan",  "Log",
                                      "Sign", "Ceil", "Atan", "Sqrt", "Floor", "Sinh", "Cosh", "Asin"};
    std::string ops;
    for (int index = 0; index < length; ++index)
        ops += text("t{} = {}(t{}) ", index + 1, kTypes[index], index);
    return text("g (float[n,4] t0) => (t{}) {{ {} }}", length, ops);
}

} // namespace

class WorkspacesTest : public QObject {
    Q_OBJECT
private slots:
    void eachExampleOpensWholeAndLegible_data() {
        QTest::addColumn<int>("index");
        for (const auto& [index, example] : std::views::enumerate(allExamples()))
            QTest::newRow(std::string(example.name).c_str()) << static_cast<int>(index);
    }

    void eachExampleOpensWholeAndLegible() {
        QFETCH(const int, index);
        User user;
        QCOMPARE(user.window.size(), QSize(1366, 768));
        user.window.workbench().openExample(allExamples()[index]);
        user.settle();
        QVERIFY(showsWholeModel(user));
        QCOMPARE_GE(smallestLabel(user), 9);
        user.press(Qt::Key_F12);
        QVERIFY(showsWholeModel(user));
        QCOMPARE_GE(smallestLabel(user), 9);
    }

    void buildGivesTheCanvasMostOfTheWindow() {
        User user;
        user.openGraph(chainOf(3));
        QCOMPARE_GE(user.canvas().width() * user.canvas().height(), 0.6 * 1366 * 768);
        QCOMPARE(user.window.menuBar()->actions().size(), 6);
        QTest::mouseClick(&user.canvas(), Qt::RightButton, {}, user.titleOf("t2"));
        auto* menu = qobject_cast<QMenu*>(QApplication::activePopupWidget());
        QVERIFY(menu);
        QCOMPARE_LE(std::ranges::count(menu->actions(), false, &QAction::isSeparator), 10);
        menu->close();
    }

    void aLongChainWrapsAndHandPlacedBoxesStay() {
        User user;
        user.openGraph(chainOf(16));
        QVERIFY(showsWholeModel(user));
        QCOMPARE_GE(smallestLabel(user), 9);
        QCOMPARE_GT(user.box("t16").rect.x, user.box("t1").rect.right());

        user.drag(user.titleOf("t15"), user.titleOf("t15") + QPoint(40, 0));
        const auto places = [&] { return std::pair(user.box("t15").rect.topLeft(), user.box("t14").rect.topLeft()); };
        const auto placed = places();
        user.press(Qt::Key_2, Qt::ControlModifier);
        QVERIFY(places() == placed);
        user.press(Qt::Key_S, Qt::ControlModifier);
        user.press(Qt::Key_W, Qt::ControlModifier);
        user.window.resize(1900, 1200);
        user.open(user.file("graph.onnx"));
        QVERIFY(places() == placed);
    }

    void aWorkspaceRemembersItsArrangementUntilReset() {
        User user;
        user.openGraph(chainOf(3));
        const auto showsTree = [&] { return user.control<QToolButton>("Show Structure")->isChecked(); };
        user.showPanel("Structure");
        user.clickControl("Train Workspace");
        QVERIFY(!showsTree());
        user.press(Qt::Key_1, Qt::ControlModifier);
        QVERIFY(showsTree());
        user.window.workbench().openExample(allExamples()[0]);
        user.settle();
        QVERIFY(showsTree());
        user.command("Reset Workspace");
        QVERIFY(!showsTree());
    }

    void orderingAndPlacementAreInTheirOwnWorkspaces() {
        User user;
        user.openGraph(chainOf(3));
        user.click(user.titleOf("t2"));
        QVERIFY(inspectorSays(user, "t1") && !inspectorSays(user, "priority") && !inspectorSays(user, "IPU"));
        user.clickControl("Schedule Workspace");
        QVERIFY(inspectorSays(user, "priority") && !inspectorSays(user, "IPU"));
        user.clickControl("IPU Workspace");
        QVERIFY(!inspectorSays(user, "priority") && inspectorSays(user, "IPU"));
    }

    void steppingLeavesTheCanvasWhole() {
        User user;
        user.openGraph(chainOf(3));
        user.press(Qt::Key_F10);
        QVERIFY(!user.document().selection().empty() && !inspectorSays(user, "Gives") && showsWholeModel(user));
        user.click(user.titleOf("t2"));
        QVERIFY(inspectorSays(user, "Gives"));
    }

    void theModelIsDescribedWithNothingSelected() {
        User user;
        user.openGraph(chainOf(3));
        user.fill("producer", "a script");
        user.fill("new entry", "licence = MIT");
        auto* documentation = user.control<QPlainTextEdit>("documentation");
        documentation->setFocus();
        QTest::keyClicks(documentation, "One");
        user.type("");
        QTest::keyClicks(documentation, "Two");
        user.press(Qt::Key_S, Qt::ControlModifier);
        const Description saved = descriptionOf(*orFail(openModel(user.file("graph.onnx").toStdString())).model);
        QCOMPARE(saved.producer, "a script");
        QCOMPARE(saved.documentation, "One\nTwo");
        QCOMPARE(saved.metadata.size(), 1);
        QCOMPARE(saved.metadata.begin()->second, "MIT");
        user.fill("licence", "");
        QVERIFY(descriptionOf(user.model()).metadata.empty());
    }

    void theSidesOfAComparisonMoveTogether() {
        User user;
        user.openGraph(chainOf(3));
        user.press(Qt::Key_D, Qt::ControlModifier);
        const auto sides = user.window.findChild<QDialog*>()->findChildren<ui::Canvas*>();
        QCOMPARE(sides.size(), 2);
        const ui::Viewport before = sides[1]->viewport();
        QTest::keyClick(sides[0], Qt::Key_Down);
        QCOMPARE_LT(sides[1]->viewport().offset.y(), before.offset.y());
        QWheelEvent zoom({50, 50}, {}, {}, {0, 120}, {}, Qt::ControlModifier, Qt::NoScrollPhase, false);
        QApplication::sendEvent(sides[0], &zoom);
        QCOMPARE_GT(sides[1]->viewport().scale, before.scale);
        QCOMPARE(sides[1]->viewport().scale, sides[0]->viewport().scale);
    }

    void unchangedOpsAreComparedPastAChange() {
        User user;
        user.openGraph(chainOf(3));
        user.click(user.titleOf("t1"));
        user.press(Qt::Key_R);
        user.type("Tanh");
        user.press(Qt::Key_D, Qt::ControlModifier);
        user.clickControl("Compare Numbers");
        QVERIFY(user.control<QLabel>("Numbers summary")->text().contains("differ"));
        user.clickControl("Only Unchanged Ops");
        QCOMPARE(user.control<QLabel>("Numbers summary")->text(), "All 2 matching tensors agree.");
    }

    void whatIsCutHasATooltipAndNoHalfNumber() {
        User user;
        user.openGraph(chainOf(3));
        const QString name = "a producer whose name is far longer than its field is wide";
        user.fill("producer", name);
        QHelpEvent hover(QEvent::ToolTip, {5, 5}, {});
        QApplication::sendEvent(user.control<QLineEdit>("producer"), &hover);
        QVERIFY2(QToolTip::text().contains(name), qPrintable(QToolTip::text()));

        const QFontMetricsF metrics(user.window.font());
        for (int width = 10; width < 200; width += 3)
            for (const auto& number :
                 QRegularExpression("\\d+").globalMatch(ui::elided(metrics, "add_12345×67890", width)))
                QCOMPARE(number.captured().size(), 5);
    }
};

const bool kWorkspacesRegistered = registerSuite<WorkspacesTest>();

} // namespace tensorloom::test

#include "workspaces_test.moc"
