#include "engine/examples/examples.h"
#include "engine/lessons/checks.h"
#include "engine/lessons/lesson_edits.h"
#include "engine/onnx/model_file.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QTemporaryDir>

namespace tensorloom::test {

class LessonChecksTest : public QObject {
    Q_OBJECT
private slots:
    void answersAreReadAsPeopleTypeThem_data() {
        QTest::addColumn<QString>("right");
        QTest::addColumn<QString>("given");
        QTest::addColumn<bool>("holds");
        QTest::newRow("a shape") << "4, 5" << "[4 × 5]" << true;
        QTest::newRow("its transpose") << "4, 5" << "5x4" << false;
        QTest::newRow("a decimal comma") << "0.6" << "0,60" << true;
        QTest::newRow("thousands") << "5258" << "5,258" << true;
        QTest::newRow("a near count") << "5258" << "5259" << false;
        QTest::newRow("rounded") << "0.33333" << "0.333" << true;
        QTest::newRow("a minus sign") << "-1" << "−1" << true;
        QTest::newRow("no sign") << "-1" << "1" << false;
        QTest::newRow("words") << "no | never" << " Never" << true;
        QTest::newRow("a sentence") << "no | never" << "No." << true;
        QTest::newRow("a reason") << "no" << "No, a line cannot part them" << true;
        QTest::newRow("another word") << "no" << "Not sure" << false;
        QTest::newRow("nothing") << "no | " << "" << false;
    }

    void answersAreReadAsPeopleTypeThem() {
        QFETCH(const QString, right);
        QFETCH(const QString, given);
        QFETCH(const bool, holds);
        const Snapshot model = emptyModel();
        const LessonCheck check{LessonCheck::Kind::Answer, "", right.toStdString()};
        QCOMPARE(orFail(judge(check, {.model = *model, .answer = given.toStdString()})).holds, holds);
    }

    void aCheckThatCannotBeMetIsRefused() {
        const Lesson lesson{.steps = {{}, {.check = {LessonCheck::Kind::Peak, "", "low"}}}};
        QCOMPARE(setLesson(emptyModel(), lesson).error().message,
                 "Step 2: The check needs a number, and 'low' is none.");
    }

    void everyLessonIsAnOrdinaryDocument() {
        const QTemporaryDir folder;
        QVERIFY(allLessons().size() >= 8);
        for (const Example& example : allLessons()) {
            const Snapshot model = example.build();
            const std::string path = folder.filePath("lesson.onnx").toStdString();
            orFail(writeModel(*model, path));
            QVERIFY(lessonOf(*orFail(openModel(path)).model) == lessonOf(*model));
            QCOMPARE(lessonOf(*model).title, example.title);
            for (const LessonStep& step : lessonOf(*model).steps)
                for (const std::string& name : step.highlights)
                    QVERIFY2(name.contains(':') || orFail(partsNamed(*model, name)).size() == 1, name.c_str());
        }
    }
};

const bool kRegistered = registerSuite<LessonChecksTest>();

} // namespace tensorloom::test

#include "lesson_checks_test.moc"
