#include "engine/examples/examples.h"
#include "engine/shapes/symbols.h"
#include "tests/support/graphs.h"
#include "tests/ui/user.h"
#include "ui/features/schedule/schedule_panel.h"
#include "ui/kit/elided_label.h"
#include "ui/kit/form.h"

#include <QComboBox>
#include <QCoreApplication>
#include <QEvent>
#include <QHelpEvent>
#include <QLineEdit>
#include <QObject>
#include <QPoint>
#include <QPointer>
#include <QTableView>
#include <QTest>
#include <QToolTip>
#include <QTreeWidget>
#include <QWheelEvent>
#include <QWidget>

namespace tensorloom::test {

class PanelsTest : public QObject {
    Q_OBJECT
private slots:
    void everyExampleIsAnalysedAndRuns() {
        for (const Example& example : allExamples()) {
            User user;
            user.clickControl(ui::qs(example.title));
            QCOMPARE(problemsOf(user.model()), "");
            QCOMPARE(user.document().analysis().schedule()->plan->order.size(), user.model().main().ops.size());
            user.clickControl("Run");
            QCOMPARE(user.message(), "");
            QCOMPARE(user.document().runner().outcome()->outputs.size(), 1);
        }
    }

    void outlinesRepeatsAndSharesTheSelection() {
        User user;
        user.clickControl("Residual CNN");
        QVERIFY(user.canvas().scene()->diagram->frames.size() >= 3);
        user.showPanel("Schedule");
        auto* timeline = user.control<QWidget>("Timeline");
        QTest::mouseClick(timeline, Qt::LeftButton, {},
                          user.window.workbench()
                                  .current()
                                  ->panel<ui::SchedulePanel>("Schedule")
                                  .timeline()
                                  .chart()
                                  .opArea()
                                  .topLeft()
                                  .toPoint() +
                              QPoint(8, 8));
        QCOMPARE(user.control<QLineEdit>("name")->text(), "stem");
    }

    void theSidePanelsMakeRoomAndComeBackForARename() {
        User user;
        user.openGraph("g (float[2] x) => (float[2] y) { [relu] y = Relu(x) }");
        user.click(user.titleOf("relu"));
        user.press(Qt::Key_F4);
        QCOMPARE(user.canvas().mapTo(&user.window, user.canvas().rect().topRight()).x() + 1, user.window.width());
        user.press(Qt::Key_F2);
        QVERIFY(user.window.workbench().current()->panel<ui::Form>("Inspector").isVisible());
    }

    void aCommandIsFoundBySomeOfItsWords() {
        User user;
        user.openGraph("g (float[2] x) => (float[2] y) { y = Relu(x) }");
        user.command("panels hide");
        QVERIFY(user.window.workbench().current()->areSidesHidden());
    }

    void aNarrowLabelNeverShowsPartOfAFigure() {
        ui::ElidedLabel label;
        label.setText("Peak 1,256 KiB  ·  arena");
        for (int width = 60; width < 300; ++width) {
            label.resize(width, 20);
            const QString shown = label.shownText();
            QVERIFY2(shown == "Peak…" || shown.startsWith("Peak 1,256 KiB"), qPrintable(shown));
        }
    }

    void aSymbolsValueSetsTheScheduleWithinItsRange() {
        User user;
        user.openGraph("g (float[batch,256] x) => (float[batch,256] y) { y = Relu(x) }");
        user.showPanel("Symbols");
        QCOMPARE(user.control<QLineEdit>("batch value")->placeholderText(), "1 (assumed)");
        user.fill("batch value", "8");
        QCOMPARE(user.document().analysis().schedule()->plan->peakBytes, 8 * 1024);
        user.fill("batch at most", "4");
        QVERIFY(user.message().contains("1 to 4"));
    }

    void hoveringOverASizeTellsWhereItComesFrom() {
        User user;
        user.openGraph("g (float[rows,columns] x) => (float[columns,rows] y) { y = Transpose(x) }");
        const layout::Wire& wire = user.wireFrom("y");
        const QPoint pixel = user.pixelOf({wire.label.x + 12, wire.label.centre().y});
        QHelpEvent hover(QEvent::ToolTip, pixel, user.canvas().mapToGlobal(pixel));
        QCoreApplication::sendEvent(&user.canvas(), &hover);
        const std::string origin = explainDimension(user.model(), inferShapes(user.model()), wire.tensor, 0);
        QVERIFY(origin.contains("columns"));
        QVERIFY(QToolTip::text().contains(ui::qs(origin).toHtmlEscaped()));
    }

    void showsSequencesStringsAndEmptyOptionals() {
        User user;
        user.openGraph(R"(g (float[2] x) => (seq(float[2]) s, string[1] t, optional(float[2]) o) {
            s = SequenceConstruct(x, x)  t = Constant<value_strings = ["<b>hi</b>"]>()  o = Optional<type = float[2]>() })");
        user.press(Qt::Key_F5);
        QCOMPARE(user.message(), "");
        auto* list = user.control<QTreeWidget>("Inputs and outputs");
        QCOMPARE(list->topLevelItem(2)->text(0).trimmed(), "item 1");
        QCOMPARE(list->topLevelItem(4)->text(1), "empty optional");
        list->setCurrentItem(list->topLevelItem(3));
        QVERIFY(user.control<QTableView>("Elements")->model()->index(0, 0).data().toString().contains("<b>hi</b>"));
    }

    void everyControlIsNamedAndExplained() {
        User user;
        user.clickControl("Residual CNN");
        user.click(user.titleOf("stem"));
        for (const QWidget* widget : user.window.findChildren<QWidget*>())
            if (widget->inherits("QPushButton") || widget->inherits("QLineEdit") || widget->inherits("QComboBox") ||
                widget->inherits("QCheckBox"))
                QVERIFY2(!widget->accessibleName().isEmpty() && !widget->toolTip().isEmpty(),
                         widget->metaObject()->className());
    }

    void switchesTheme() {
        User user;
        user.clickControl("New model");
        const auto lightness = [&] { return user.canvas().grab().toImage().pixelColor(5, 5).lightness(); };
        user.command("Light Theme");
        QVERIFY(lightness() > 200);
        user.command("Dark Theme");
        QVERIFY(lightness() < 60);
    }

    void cancelledWorkDeliversNothing() {
        ui::Worker worker;
        std::vector<int> delivered;
        const auto work = [&](int number) {
            return [&, number](const ui::Job& job) { job.deliver([&, number] { delivered.push_back(number); }); };
        };
        worker.start(work(1));
        worker.cancel();
        worker.start(work(2));
        QTRY_VERIFY(!worker.isBusy());
        QCOMPARE(delivered, std::vector{2});
    }

    void noWheelGestureChangesAValue() {
        User user;
        user.openGraph("g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Mul(x, w) }");
        user.find("name:w");
        QVERIFY(user.control<QComboBox>("initialiser"));
        int turned = 0;
        for (const char* panel : {"Inspector", "Training", "IPU", "Schedule"}) {
            user.showPanel(panel);
            for (const QPointer<QComboBox>& box :
                 user.window.findChildren<QComboBox*>() | std::ranges::to<std::vector<QPointer<QComboBox>>>()) {
                if (!box || !box->isVisible())
                    continue;
                const QString shown = box->currentText();
                QWheelEvent wheel(box->rect().center(), box->mapToGlobal(box->rect().center()), {}, {0, -120}, {}, {},
                                  Qt::NoScrollPhase, false);
                QApplication::sendEvent(box, &wheel);
                QCOMPARE(box->currentText(), shown);
                ++turned;
            }
            user.settle();
        }
        QCOMPARE_GE(turned, 4);
        QVERIFY(!user.document().isModified());
    }

    void aBannerStaysWithItsTab() {
        User user;
        user.press(Qt::Key_N, Qt::ControlModifier);
        user.openGraph("g (float[2] x, float[3] z) => (y) { y = Add(x, z) }");
        user.press(Qt::Key_F5);
        const QString refusal = user.message();
        QVERIFY(!refusal.isEmpty());
        user.press(Qt::Key_Tab, Qt::ControlModifier);
        QCOMPARE(user.message(), "");
        user.press(Qt::Key_Tab, Qt::ControlModifier);
        QCOMPARE(user.message(), refusal);
    }
};

const bool kPanelsRegistered = registerSuite<PanelsTest>();

} // namespace tensorloom::test

#include "panels_test.moc"
