#include "tests/support/graphs.h"
#include "tests/ui/user.h"
#include "ui/features/run/profile_panel.h"
#include "ui/features/run/step_table.h"
#include "ui/features/run/time_strip.h"

#include <QAbstractItemModelTester>
#include <QComboBox>
#include <QFile>
#include <QHeaderView>
#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QTreeView>

namespace tensorloom::test {
namespace {

using Column = ui::StepTable::Column;

const std::string kGraph = R"(g (float[batch, 3] x) => (float[batch, 2] y)
    <float[3, 2] w = {0.11, 0.23, 0.37, 0.41, 0.53, 0.67}, float[2] b = {1, 2}> {
    p = MatMul(x, w)  q = Add(p, b)  r = Relu(q)  y = Softmax(r) })";

class Profiler : public User {
public:
    Profiler() {
        openGraph(kGraph);
        press(Qt::Key_F5, Qt::ControlModifier);
    }

    QTreeView& table() const { return *control<QTreeView>("Measured steps"); }
    ui::TimeStrip& strip() const { return *control<ui::TimeStrip>("Measured timeline"); }
    QString summary() const { return control<QLabel>("Profile summary")->text(); }
    const Profile& profile() const { return window.findChild<ui::ProfilePanel*>()->report()->profile; }
    const ui::Overlay* overlay() const { return document().overlays().of("profile"); }

    QStringList cells(Column column) const {
        QStringList texts;
        for (int row = 0; row < table().model()->rowCount(); ++row)
            texts << table().model()->index(row, column).data().toString();
        return texts;
    }

    void clickHeading(Column column) {
        QTest::mouseClick(table().header()->viewport(), Qt::LeftButton, {},
                          {table().header()->sectionViewportPosition(column) + 20, 8});
    }

    void chooseSecond(const QString& chooser) {
        QTest::keyClick(control<QComboBox>(chooser), Qt::Key_Down);
        settle();
    }
};

} // namespace

class ProfileTest : public QObject {
    Q_OBJECT

private slots:
    void theTableSortsAndShowsWhatWasFused() {
        Profiler user;
        const QAbstractItemModelTester tester(user.table().model());
        QVERIFY(user.summary().contains("in 2 steps") && user.summary().endsWith("batch = 1"));
        user.clickHeading(Column::Ops);
        QCOMPARE(user.cells(Column::Ops), QStringList({"MatMul + Add + Relu", "Softmax"}));
        QCOMPARE(user.cells(Column::Step), QStringList({"1", "2"}));
        user.clickHeading(Column::Ops);
        QCOMPARE(user.cells(Column::Name), QStringList({"y", "p"}));
        QCOMPARE(user.cells(Column::Bytes).front(), "16 B");
    }

    void tableTimelineAndCanvasShareTheSelection() {
        Profiler user;
        user.clickHeading(Column::Step);
        QTest::mouseClick(user.table().viewport(), Qt::LeftButton, {},
                          user.table().visualRect(user.table().model()->index(0, Column::Name)).center());
        user.settle();
        QCOMPARE(user.selectedOps(), "p q r");
        QCOMPARE(user.strip().currentStep(), 0);

        user.click(user.titleOf("y"));
        QCOMPARE(user.strip().currentStep(), 1);
        QCOMPARE(user.table().currentIndex().row(), 1);

        user.strip().setFocus();
        user.press(Qt::Key_Left);
        QCOMPARE(user.selectedOps(), "p q r");
        QTest::mouseClick(&user.strip(), Qt::LeftButton, {}, user.strip().rectOf(1).center().toPoint());
        QCOMPARE(user.selectedOps(), "y");
    }

    void theTimelineHasMeasuredWidths() {
        Profiler user;
        const double width = user.strip().width() * user.profile().shareOf(user.profile().steps[0]);
        QCOMPARE_LE(std::abs(user.strip().rectOf(0).width() - width), 1);
        user.strip().setFocus();
        user.press(Qt::Key_Plus);
        QCOMPARE_LE(std::abs(user.strip().rectOf(0).width() - 1.5 * width), 1);
    }

    void theCanvasIsColouredWhileThePanelShows() {
        Profiler user;
        QVERIFY(user.overlay()->ops.at(producerOf(user.model(), "p")).label.endsWith("s"));
        QCOMPARE(user.overlay()->ops.at(producerOf(user.model(), "r")).label, "fused");
        user.showPanel("Values");
        QVERIFY(!user.overlay());
        user.showPanel("Profile");
        QVERIFY(user.overlay());
        user.clickControl("Colours");
        QVERIFY(!user.overlay());
    }

    void aProfileOutlivesAnEditAndSaysSo() {
        Profiler user;
        user.click(user.titleOf("y"));
        user.press(Qt::Key_Delete);
        QVERIFY(user.summary().startsWith("Edited since"));
        QTest::mouseClick(&user.strip(), Qt::LeftButton, {}, user.strip().rectOf(1).center().toPoint());
        QCOMPARE(user.selectedOps(), "");

        user.command("Export Chrome Trace");
        user.chooseFile(user.file("trace.json"));
        QFile trace(user.file("trace.json"));
        QVERIFY(trace.open(QFile::ReadOnly));
        QCOMPARE(QJsonDocument::fromJson(trace.readAll())["traceEvents"][1]["cat"].toString(), "Softmax");
    }

    void aTrainingStepHasTheOptimiserToo() {
        Profiler user;
        user.chooseSecond("What to profile");
        QVERIFY(!user.cells(Column::Name).filter("w.update").isEmpty());
        QCOMPARE(user.overlay()->title, "Time, with gradients");
    }

    void bfloat16ReportsItsError() {
        Profiler user;
        user.chooseSecond("Device");
        user.clickControl("Measure");
        QVERIFY(user.summary().contains("bfloat16 error 0."));
        user.press(Qt::Key_F5);
        QVERIFY(user.document().runner().outcome()->roundingError > 0.0);
    }
};

const bool kRegistered = registerSuite<ProfileTest>();

} // namespace tensorloom::test

#include "profile_test.moc"
