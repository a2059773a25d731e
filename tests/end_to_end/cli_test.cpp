#include "engine/examples/examples.h"
#include "engine/graph/saved_view.h"
#include "engine/onnx/model_file.h"
#include "engine/onnx/value_file.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QProcess>
#include <QTemporaryDir>

namespace tensorloom::test {

class CliTest : public QObject {
    Q_OBJECT

    struct Outcome {
        int status;
        QJsonDocument json;
        QString messages;
    };

    std::filesystem::path path(const char* name) const { return m_folder.filePath(name).toStdString(); }
    void write(const char* name, const std::string& graph) const { orFail(writeModel(*parse(graph), path(name))); }

    Outcome cli(const QString& arguments) const {
        QProcess process;
        process.setWorkingDirectory(m_folder.path());
        process.start(QCoreApplication::applicationDirPath() + "/tensorloom-cli", arguments.split(' ') << "--json");
        if (!process.waitForFinished() || process.exitStatus() != QProcess::NormalExit)
            fail("tensorloom-cli did not finish.");
        return {process.exitCode(), QJsonDocument::fromJson(process.readAllStandardOutput()),
                process.readAllStandardError()};
    }

    QTemporaryDir m_folder;

private slots:
    void initTestCase() {
        write("m.onnx", R"(g (float[batch,2] x) => (float[batch,1] y) <float[2,1] w = {1, -2}> {
            [dense] t = MatMul(x, w) [same] u = Identity(t) [act] y = Relu(u) })");
        write("other.onnx", R"(g (float[batch,2] x) => (float[batch,1] y) <float[2,1] w = {1, -2}> {
            [dense] t = MatMul(x, w) [same] u = Identity(t) [curve] y = Tanh(u) })");
        write("broken.onnx", "g (float[2] x, float[3] z) => (float[2] y) { [sum] y = Add(x, z) }");
    }

    void aFolderOfHandInsIsListed() {
        std::filesystem::create_directories(path("in/late"));
        Model work = *findExample("lesson_xor")->build();
        annotate(work, [](ModelAnnotations& notes) {
            notes.view = std::make_shared<const SavedView>(SavedView{.lessonStep = 2, .stepsDone = {0, 1}});
        });
        orFail(writeModel(work, path("in/late/a.onnx")));
        write("in/b.onnx", "g (float x) => (float y) { y = Neg(x) }");
        const Outcome listed = cli("progress in");
        QVERIFY(listed.json["files"][0]["problem"].toString().startsWith("It has no lesson."));
        QCOMPARE(listed.json["files"][1]["reached"].toInt(), 3);
        QCOMPARE(listed.json["files"][1]["done"].toArray(), (QJsonArray{1, 2}));
    }

    void theStatusSaysWhoIsAtFault() {
        QCOMPARE(cli("check m.onnx").status, 0);
        const Outcome broken = cli("check broken.onnx");
        QCOMPARE(broken.status, 1);
        QVERIFY(broken.messages.contains("broken.onnx") && broken.messages.contains("'sum'"));
        QCOMPARE(cli("check absent.onnx").status, 1);
        QCOMPARE(cli("run m.onnx").status, 1);
        for (const char* usage :
             {"check", "polish m.onnx", "convert m.onnx", "shapes m.onnx --dim batch", "shapes m.onnx --dim beam=2"})
            QCOMPARE(cli(usage).status, 2);
    }

    void openMpStartsWithShortSpins() {
        QProcess process;
        process.setEnvironment({"OMP_DISPLAY_ENV=verbose"});
        process.start(QCoreApplication::applicationDirPath() + "/tensorloom-cli", {"--version"});
        QVERIFY(process.waitForFinished());
        QVERIFY(process.readAllStandardError().contains("GOMP_SPINCOUNT = '3000'"));
    }

    void shapesAndCostAreFormulasUntilBound() {
        QCOMPARE(cli("shapes m.onnx").json["tensors"]["y"]["shape"].toArray(), (QJsonArray{"batch", 1}));
        QCOMPARE(cli("shapes --dim batch=8 m.onnx").json["tensors"]["y"]["shape"].toArray(), (QJsonArray{8, 1}));
        QCOMPARE(cli("info m.onnx").json["multiply_adds"].toString(), "2 * batch");
        QCOMPARE(cli("info m.onnx --per-op").json["per_op"][0]["parameters"].toInt(), 2);
    }

    void runReadsAndWritesFiles() {
        orFail(writeValue(path("x.npy"), floats({2, 2}, {5, 1, 1, 5}), "x"));
        QCOMPARE(cli("run m.onnx --input x=x.npy --output-dir out").status, 0);
        QCOMPARE(valuesText(orFail(readValue(path("out/output_0.pb")))), "3 0");
        QCOMPARE(cli("bench m.onnx --random --runs 3").json["seconds"].toArray().size(), 3);
    }

    void profileListsFusedStepsAndWritesATrace() {
        const QJsonDocument profile = cli("profile m.onnx --random --dim batch=4 --trace trace.json").json;
        QCOMPARE(profile["steps"].toArray().size(), 1);
        QCOMPARE(profile["steps"][0]["ops"].toArray().size(), 3);
        QCOMPARE(profile["steps"][0]["multiply_adds"].toInt(), 8);
        QVERIFY(std::filesystem::exists(path("trace.json")));
        QCOMPARE_GT(cli("profile m.onnx --random --training").json["steps"].toArray().size(), 3);
        QVERIFY(cli("run m.onnx --random --backend cpu-bfloat16").json["relative_error"].isDouble());
    }

    void ipuReportsWhetherOrNotTheModelFits() {
        const QJsonDocument report = cli("ipu m.onnx --chip gc2 --ipus 2 --training --remedies -o placed.onnx").json;
        QVERIFY(report["fits"].toBool() && report["cycles"]["compute"].toInt() > 0);
        QCOMPARE(report["ipus"][1]["tile_bytes"].toArray().size(), 1216);
        QVERIFY(report["remedies"][0]["fullest"]["bytes"].toInt() > 0);
        QCOMPARE(cli("ipu placed.onnx").json["cycles"], report["cycles"]);
        QCOMPARE(cli("run placed.onnx --random --backend ipu --float16").status, 0);

        const Outcome tooLarge = cli("ipu m.onnx --dim batch=1000000000");
        QVERIFY(tooLarge.status == 0 && !tooLarge.json["fits"].toBool(true));
        QVERIFY(cli("run m.onnx --random --backend ipu --dim batch=1000000000").messages.contains("too much"));
        for (const char* usage : {"ipu m.onnx --ipus 17", "ipu m.onnx --chip z80", "run m.onnx --random --ipus 2"})
            QCOMPARE(cli(usage).status, 2);
    }

    void scheduleGivesTheOrderAndItsPeak() {
        const QJsonDocument plan = cli("schedule m.onnx --no-inplace --dim batch=64").json;
        QCOMPARE(plan["order"].toArray(), (QJsonArray{"dense", "same", "act"}));
        QCOMPARE(plan["peak_bytes"].toInt(), 2 * 64 * 4);
    }

    void rewritesWriteModelsThatOpen() {
        QCOMPARE(cli("simplify m.onnx -o simple.onnx").status, 0);
        QCOMPARE(opTypes(*orFail(openModel(path("simple.onnx"))).model), "MatMul Relu");
        QCOMPARE(cli("extract m.onnx --inputs u --outputs y -o part.onnx").json["ops"].toInt(), 1);
        QCOMPARE(cli("export m.onnx --opset 11 -o old.onnx").status, 0);
        QCOMPARE(cli("convert old.onnx -o old.json").status, 0);
        QCOMPARE(cli("info old.json").json["opset"].toInt(), 11);
    }

    void findAndDiffNameOps() {
        QCOMPARE(cli("find m.onnx type:relu").json["ops"].toArray(), QJsonArray{"act"});
        QCOMPARE(cli("find m.onnx pattern:Identity > Relu|Tanh").json["ops"].toArray(), (QJsonArray{"same", "act"}));
        QCOMPARE(cli("find m.onnx --like dense,same").json["occurrences"].toArray().size(), 1);
        const QJsonDocument differences = cli("diff m.onnx other.onnx").json;
        QVERIFY(differences.toJson().contains("curve"));
        const QJsonArray values = differences["values"].toArray();
        QVERIFY(values.first()["agrees"].toBool() && !values.last()["agrees"].toBool());
    }

    void longWorkChecksItsOutputFirst() {
        const Outcome refused = cli("train m.onnx --data xor --epochs 1000000 -o absent/trained.onnx");
        QCOMPARE(refused.status, 1);
        QVERIFY(refused.messages.contains("absent/trained.onnx"));
    }

    void anInterruptedRunKeepsWhatItHasReached() {
        QProcess process;
        process.setWorkingDirectory(m_folder.path());
        process.start(QCoreApplication::applicationDirPath() + "/tensorloom-cli",
                      QString("train m.onnx --data xor --epochs 1000000 -o reached.onnx").split(' '));
        QVERIFY(process.waitForReadyRead());
        while (!process.readAllStandardOutput().contains("epoch"))
            QVERIFY(process.waitForReadyRead());
        process.terminate();
        QVERIFY(process.waitForFinished());
        QVERIFY(process.readAllStandardError().contains("interrupted"));
        const Snapshot reached = orFail(openModel(path("reached.onnx"))).model;
        QCOMPARE_NE(valuesText(orFail((*reached)[tensorNamed(*reached, "w")].data->load())), "1 -2");
    }
};

const bool kRegistered = registerSuite<CliTest>();

} // namespace tensorloom::test

#include "cli_test.moc"
