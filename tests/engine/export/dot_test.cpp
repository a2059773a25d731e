#include "engine/export/dot.h"
#include "engine/graph/model_edit.h"
#include "engine/shapes/inference.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QProcess>
#include <QStandardPaths>

namespace tensorloom::test {

class DotTest : public QObject {
    Q_OBJECT

private slots:
    void wiresCarryTypesAndWeightsAreRows() {
        const Snapshot model = parse("g (float[N,2] x) => (float[N,2] y) <float[2] w = {1, 2}> { y = Add(x, w) }");
        const Shapes shapes = inferShapes(*model);
        const QString dot = QString::fromStdString(dotText(*model, model->mainGraph, &shapes));
        QCOMPARE(dot.count(" -> "), 2);
        QCOMPARE(dot.count("f32 N×2"), 2);
        QVERIFY(dot.contains("label=\"Add\\nw: 2\""));
    }

    void graphvizShowsANameAsItIs() {
        if (QStandardPaths::findExecutable("dot").isEmpty())
            QSKIP("Graphviz is not installed.");
        const Snapshot plain = parse("g (float[2] x) => (float[2] y) { y = Relu(x) }");
        ModelEdit edit(plain);
        edit.renameOp(producerOf(*plain, "y"), "a\"];<b>\\N&lt;\\");
        QProcess dot;
        dot.start("dot", {"-Tsvg"});
        dot.write(dotText(*edit.finish(), plain->mainGraph).c_str());
        dot.closeWriteChannel();
        QVERIFY(dot.waitForFinished());
        QVERIFY(dot.readAllStandardOutput().contains(">a&quot;];&lt;b&gt;\\N&amp;lt;\\</text>"));
    }

    void aVeryLongNameIsCutBetweenLetters() {
        const Snapshot plain = parse("g (float[2] x) => (float[2] y) { y = Relu(x) }");
        ModelEdit edit(plain);
        edit.renameOp(producerOf(*plain, "y"), "a" + QString("ä").repeated(20000).toStdString());
        const std::string dot = dotText(*edit.finish(), plain->mainGraph);
        QCOMPARE_LT(dot.size(), 16000);
        QVERIFY(dot.contains("ä…"));
    }
};

const bool kRegistered = registerSuite<DotTest>();

} // namespace tensorloom::test

#include "dot_test.moc"
