#include "tests/ui/user.h"
#include "ui/document/overlays.h"
#include "ui/features/ipu/ipu_panel.h"
#include "ui/features/lessons/lesson_panel.h"
#include "ui/kit/form.h"

#include <QComboBox>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QTabWidget>
#include <QTreeWidget>

namespace tensorloom::test {
namespace {

class Student : public User {
public:
    Student() = default;
    explicit Student(const QString& lesson) { clickControl(lesson); }

    QString textOf(const QString& label) const { return control<QLabel>(label)->text(); }
    QString offer() const { return control<QPushButton>("Next step")->text(); }
    bool isLast() const {
        const ui::LessonPanel& lesson = window.workbench().current()->panel<ui::LessonPanel>("Lesson");
        return lesson.stepNumber() + 1 == lesson.stepCount();
    }
    bool isDone() const { return isLast() ? textOf("Lesson progress") == "Lesson complete" : offer() == "Next"; }

    // The step must wait for `work`, and be content with it.
    void take(const std::function<void()>& work) {
        const std::string title = textOf("Step").toStdString();
        if (isDone())
            fail("The step '{}' is done before any work.", title);
        work();
        if (!QTest::qWaitFor([&] { return isDone(); }, kPatience))
            fail("The step '{}' is not done. {} {}", title, message().toStdString(),
                 window.findChild<QLabel*>("verdict")->text().toStdString());
        if (!isLast())
            clickControl("Next step");
    }

    void answer(const QString& words) {
        take([&] { type(words); });
    }

    void pick(const std::string& name) {
        find(ui::qs(name));
        click(titleOf(name));
    }

    void preview(const std::string& name) {
        pick(name);
        press(Qt::Key_V);
    }

    void pressUntilDone(Qt::Key key) {
        for (int presses = 0; presses < 20 && !isDone(); ++presses)
            press(key);
    }
};

} // namespace

class LessonsTest : public QObject {
    Q_OBJECT
private slots:
    void shapesAndBroadcasting() {
        Student student("Shapes and broadcasting");
        student.take([&] { student.click(student.titleOf("marks")); });
        student.type("7");
        QCOMPARE(student.textOf("Verdict"), "That is not it. Try again.");
        student.answer("12");
        student.take([&] {
            student.pick("attendance");
            student.fill("shape", "4, 1");
        });
        student.answer("4x5");
        student.take([&] {
            student.pick("weigh");
            student.addAfterSelection("Transpose");
        });
        student.take([&] { student.preview("add_bonus"); });
        QCOMPARE(student.textOf("Lesson progress"), "Lesson complete");
    }

    void backpropagationByHand() {
        Student student("Backpropagation by hand");
        student.take([&] { student.pressUntilDone(Qt::Key_F10); });
        student.take([&] { student.press(Qt::Key_B, Qt::ControlModifier | Qt::ShiftModifier); });
        student.answer("-1");
        student.take([&] { student.pressUntilDone(Qt::Key_F10); });
        student.answer("0,6");
        student.take([&] { student.command("Update Weights Once"); });
        student.take([&] {
            student.pick("add");
            student.addAfterSelection("Relu");
            student.pick("b");
            student.fill("value", "-2");
            student.pressUntilDone(Qt::Key_F10);
        });
        QCOMPARE(student.textOf("Lesson progress"), "Lesson complete");
    }

    void exclusiveOr() {
        Student student("XOR");
        student.take([&] { student.press(Qt::Key_F6); });
        student.answer("No.");
        student.take([&] {
            student.pick("hidden");
            student.addAfterSelection("Tanh");
        });
        student.take([&] { student.press(Qt::Key_F6); });
        QCOMPARE(student.textOf("Lesson progress"), "Lesson complete");
    }

    void aFirstCnn() {
        Student student("A first CNN");
        student.take([&] {
            student.pick("filters");
            student.fill("filters", "16");
        });
        student.answer("160");
        student.take([&] {
            student.addAfterSelection("Relu");
            student.addAfterSelection("MaxPool");
        });
        student.take([&] {
            student.addAfterSelection("dense 10");
            student.clickControl("Insert Flatten");
        });
        student.take([&] { student.press(Qt::Key_F6); });
        student.take([&] { student.preview("filters"); });
        QCOMPARE(student.textOf("Lesson progress"), "Lesson complete");
    }

    void attention() {
        Student student("Attention");
        student.answer("2");
        student.take([&] { student.preview("match"); });
        student.answer("1.0");
        student.take([&] {
            student.pick("scale");
            student.fill("B", "10");
            student.press(Qt::Key_F5);
        });
        student.answer("1,000,000");
        QCOMPARE(student.textOf("Lesson progress"), "Lesson complete");
    }

    void overfitting() {
        Student student("Overfitting");
        student.take([&] { student.press(Qt::Key_F6); });
        student.answer("Held out");
        for (const auto& [field, value] : {std::pair{"patience", "3"}, {"held out (%)", "20"}})
            student.take([&] {
                student.fill(field, value);
                student.press(Qt::Key_F6);
            });
    }

    void normalisation() {
        Student student("Normalisation");
        student.take([&] { student.press(Qt::Key_F6); });
        student.answer("0");
        student.take([&] {
            student.find("hidden");
            student.addAfterSelection("LayerNorm");
        });
        student.take([&] { student.press(Qt::Key_F6); });
    }

    void residualConnections() {
        Student student("Residual connections");
        student.take([&] { student.press(Qt::Key_F6); });
        QCOMPARE(student.textOf("Finding"), "The gradient vanishes on its way back.");
        student.answer("first");
        student.take([&] {
            student.find("shortcut");
            student.fill("fixed value", "1");
            student.press(Qt::Key_F6);
        });
    }

    void aSmallLanguageModel() {
        Student student("A small language model");
        student.take([&] { student.press(Qt::Key_F6); });
        student.answer("drum");
        student.take([&] {
            student.find("layer:attention");
            QTest::keyClick(student.control<QComboBox>("causal"), Qt::Key_N);
            student.settle();
            student.press(Qt::Key_F6);
        });
    }

    void quantisation() {
        Student student("Quantisation");
        student.take([&] { student.press(Qt::Key_F6); });
        student.answer("17");
        student.answer("0");
        student.take([&] { student.clickControl("Shrink"); });
    }

    void orderAndMemory() {
        Student student("Order and memory");
        student.answer("four");
        student.take([&] {
            student.pick("mean_sum");
            student.press(Qt::Key_Left, Qt::AltModifier);
        });
        student.take([&] { student.press(Qt::Key_M, Qt::ControlModifier); });
        student.answer("no");
        QCOMPARE(student.textOf("Lesson progress"), "Lesson complete");
    }

    void recomputation() {
        Student student("Recomputation");
        student.take([&] { student.press(Qt::Key_B, Qt::ControlModifier | Qt::ShiftModifier); });
        student.answer("1");
        student.take([&] {
            student.click(student.titleOf("widen1"));
            student.click(student.titleOf("bend1"), Qt::ShiftModifier);
            student.command("Recompute for the Backward Pass");
        });
        student.take([&] { student.fill("memory (MiB)", "4"); });
        QCOMPARE(student.textOf("Lesson progress"), "Lesson complete");
    }

    void outlining() {
        Student student("Outlining");
        student.answer("3");
        student.take([&] { student.clickControl("Outline All"); });
        student.take([&] {
            student.find("type:Relu");
            student.press(Qt::Key_R);
            student.type("Gelu");
            student.press(Qt::Key_U);
        });
        student.take([&] { student.command("Inline All"); });
        QCOMPARE(student.textOf("Lesson progress"), "Lesson complete");
    }

    void fittingAnIpu() {
        Student student("Fitting an IPU");
        const auto report = [&] { return student.window.findChild<ui::IpuPanel*>()->estimator().report(); };
        QVERIFY(!report()->verdict.fits());
        student.answer(student.control<QTreeWidget>("Tile contents")->topLevelItem(0)->text(0));
        student.take([&] { student.clickRow("Tile contents", "stem_out"); });
        const ipu::Cycles cycles = report()->verdict.cycles;
        QVERIFY(cycles.sync < std::min(cycles.compute, cycles.exchange));
        student.answer("sync");
        student.take([&] {
            student.command("IPU Remedies");
            student.clickControl("Store as float16");
            student.clickControl("Halve the slice of the batch");
        });

        student.clickControl("Settings");
        for (const char* setting : {"IPUs", "execution"})
            QTest::keyClick(student.control<QComboBox>(setting), Qt::Key_Down);
        student.fill("micro-batches", "2");
        const double withFew = report()->pipeline.utilisation;
        student.fill("micro-batches", "16");
        QVERIFY(withFew > 0 && report()->pipeline.utilisation > withFew);
        student.fill("Answer", "16");
        QCOMPARE(student.textOf("Lesson progress"), "Lesson complete");
    }

    void aTeacherWritesALessonAndAStudentTakesIt() {
        Student teacher;
        teacher.openGraph("g (float[2] x) => (float[2] y) { [bend] y = Relu(x) }");
        teacher.click(teacher.titleOf("bend"));
        teacher.command("Add Lesson Step");
        QTest::keyClicks(teacher.control<QLineEdit>("Lesson"), "Bends");
        QTest::keyClicks(teacher.control<QLineEdit>("Step"), "<b>Smooth</b>");
        QTest::keyClicks(teacher.control<QPlainTextEdit>("Text"), "Add a Tanh.");
        QTest::keyClicks(teacher.control<QComboBox>("Done when"), "The graph has");
        teacher.clickControl("Keep Step");
        QCOMPARE(teacher.textOf("Problem"), "Step 1: The check needs a name, or a search.");
        QTest::keyClicks(teacher.control<QLineEdit>("Name or search"), "type:Tanh");
        teacher.clickControl("Keep Step");
        teacher.command("Add Lesson Step");
        QTest::keyClicks(teacher.control<QLineEdit>("Step"), "Welcome");
        teacher.clickControl("Keep Step");
        teacher.command("Move Lesson Step Earlier");
        teacher.command("Remove Lesson Step");
        QCOMPARE(lessonOf(teacher.model()).steps.size(), 1);
        teacher.press(Qt::Key_Z, Qt::ControlModifier);
        teacher.press(Qt::Key_S, Qt::ControlModifier);
        teacher.window.hide();

        Student student;
        student.open(teacher.file("graph.onnx"));
        QCOMPARE(student.textOf("Step"), "Welcome");
        student.clickControl("Next step");
        QCOMPARE(student.textOf("Step"), "<b>Smooth</b>");
        QCOMPARE(student.control<QLabel>("Step")->textFormat(), Qt::PlainText);
        QVERIFY(student.document().overlays().of("lesson")->ops.contains(student.box("bend").op));
        student.take([&] {
            student.pick("bend");
            student.addAfterSelection("Tanh");
        });
    }

    void presentationModeEnlargesAndHidesSparePanels() {
        Student teacher("Shapes and broadcasting");
        const ui::Form& inspector = teacher.window.workbench().current()->panel<ui::Form>("Inspector");
        const int usual = teacher.control<QLabel>("Task")->fontMetrics().height();
        teacher.press(Qt::Key_F12);
        QVERIFY(teacher.window.workbench().isPresenting() && !inspector.isVisible());
        QVERIFY(teacher.control<QLabel>("Task")->fontMetrics().height() > 1.25 * usual);
        for (int step = 0; step < 2; ++step)
            teacher.press(Qt::Key_PageDown, Qt::ControlModifier);
        QVERIFY(inspector.isVisible());
        teacher.press(Qt::Key_F12);
        QVERIFY(!teacher.window.workbench().isPresenting() && teacher.control<QWidget>("Show Structure"));
        QCOMPARE(teacher.control<QLabel>("Task")->fontMetrics().height(), usual);
    }

    void aStudentGoesOnWhereTheyHaveSaved() {
        Student student("Shapes and broadcasting");
        student.take([&] { student.click(student.titleOf("marks")); });
        student.answer("12");
        const QString reached = student.textOf("Step");
        student.press(Qt::Key_S, Qt::ControlModifier);
        student.chooseFile(student.file("mine.onnx"));
        student.press(Qt::Key_W, Qt::ControlModifier);
        student.open(student.file("mine.onnx"));
        QCOMPARE(student.textOf("Step"), reached);
        student.press(Qt::Key_PageUp, Qt::ControlModifier);
        QVERIFY(student.isDone());
    }

    void aLessonFollowsARenaming() {
        Student student("Shapes and broadcasting");
        student.press(Qt::Key_PageDown, Qt::ControlModifier);
        student.pick("marks");
        student.fill("name", "grades");
        student.pick("weigh");
        student.press(Qt::Key_PageUp, Qt::ControlModifier);
        student.take([&] { student.pick("grades"); });
    }
};

const bool kRegistered = registerSuite<LessonsTest>();

} // namespace tensorloom::test

#include "lessons_test.moc"
