#include "engine/base/platform.h"
#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "engine/onnx/value_file.h"
#include "engine/training/runs.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"
#include "tests/ui/user.h"
#include "ui/document/debugger.h"
#include "ui/features/schedule/schedule_panel.h"
#include "ui/features/train/data_panel.h"
#include "ui/features/train/training_panel.h"

#include <QComboBox>
#include <QDir>
#include <QDirIterator>
#include <QLineEdit>
#include <QListWidget>
#include <QPlainTextEdit>
#include <QProcess>
#include <QTabBar>
#include <QTreeWidget>

namespace tensorloom::test {
namespace {

using State = ui::TrainingRun::State;

ui::TrainingRun& runOf(const User& user) {
    return user.window.workbench().current()->findChild<ui::TrainingPanel*>()->run();
}

std::shared_ptr<const DataSet> dataOf(const User& user) {
    return user.window.workbench().current()->panel<ui::DataPanel>("Data").chosen().data();
}

void waitUntil(User& user, const std::function<bool()>& holds) {
    if (!QTest::qWaitFor(holds, kPatience))
        fail("Training did not get there. {}", user.message().toStdString());
    user.settle();
}

void waitForRest(User& user) {
    waitUntil(user, [&] { return !runOf(user).isBusy(); });
}

void waitForSearch(User& user) {
    waitUntil(user, [&] { return user.document().planner().stage() == ui::Planner::Stage::Idle; });
}

void chooseData(User& user, const QString& name) {
    user.showPanel("Data");
    QTest::keyClicks(user.control<QComboBox>("Data set"), name.left(1));
    waitForRest(user);
    user.showPanel("Training");
}

void showResult(User& user, const QString& title) {
    auto* tabs = user.control<QTabWidget>("What the model has learned")->tabBar();
    for (int index = 0; index < tabs->count(); ++index)
        if (tabs->tabText(index) == title)
            QTest::mouseClick(tabs, Qt::LeftButton, {}, tabs->tabRect(index).center());
}

TensorId resultOf(const User& user, const std::string& op) {
    return user.model()[findOp(user.model(), user.model().mainGraph, op)].results[0];
}

Stored weightsOf(const User& user, const std::string& op) {
    return user.model()[user.model()[findOp(user.model(), user.model().mainGraph, op)].operands[1]].data;
}

const std::string kSmallNetwork = "g (float[N,2] x) => (float[N,2] y) <float[2,4] a = {1, -1, 0.5, 0.2, 0.8, 1, -0.7, "
                                  "-1}, float[4] b = {0.5, 0.5, -0.5, 0.1},"
                                  "float[4,2] c = {0.1, -0.2, 0.3, 0.1, -0.4, 0.2, 0.1, 0.3}> "
                                  "{ [first] h = Gemm(x, a, b) [bend] t = Tanh(h) [last] y = MatMul(t, c) }";

// Returns while a run that will not end by itself has learned what the drawn weights have not.
void startEndlessRun(User& user) {
    user.openGraph(kSmallNetwork);
    chooseData(user, "xor");
    user.fill("learning rate", "0.03");
    user.fill("epochs", "100000");
    user.press(Qt::Key_S, Qt::ControlModifier);
    user.press(Qt::Key_F6);
    waitUntil(user, [&] {
        const auto& judged = runOf(user).progress().evaluation;
        return judged && judged->score.accuracy > 0.97;
    });
}

bool knowsXor(const Result<OpenedModel>& opened) {
    if (!opened)
        return false;
    const std::vector<float> scores =
        run(opened->model, {floats({4, 2}, {0.7, 0.7, -0.7, -0.7, 0.7, -0.7, -0.7, 0.7})})[0].array().toVector<float>();
    const auto answer = [&](int example) { return scores[2 * example] > scores[2 * example + 1]; };
    return answer(0) == answer(1) && answer(2) == answer(3) && answer(0) != answer(2);
}

} // namespace

class TrainingTest : public QObject {
    Q_OBJECT
private slots:
    void aStudentTrainsAFirstCnnOnTheDigits() {
        User user;
        user.press(Qt::Key_N, Qt::ControlModifier);
        chooseData(user, "digits");
        QCOMPARE(typeOf(user.model(), "input"), "f32 N×1×8×8");

        user.drag(user.resultPin("input"), user.resultPin("input") + QPoint(0, 70));
        user.type("conv");
        user.fill("filters", "8");
        user.fill("pads", "1, 1, 1, 1");
        QCOMPARE(user.document().knownType(resultOf(user, "conv")).text(), "f32 N×8×8×8");
        for (const char* entry : {"Relu", "MaxPool", "Conv"})
            user.addAfterSelection(entry);
        user.fill("filters", "16");
        user.fill("pads", "1, 1, 1, 1");
        for (const char* entry : {"Relu", "MaxPool", "dense"})
            user.addAfterSelection(entry);
        QCOMPARE(user.document().knownShapes()->problems.size(), 1);
        user.clickControl("Insert Flatten");
        QCOMPARE(user.shapeAfter("flatten"), "N×64");
        user.find("Gemm");
        user.fill("outputs", "10");
        user.addAfterSelection("Softmax");

        QVERIFY(user.control<QLabel>("Model summary")->text().contains("1,898 parameters"));

        const int steps = user.document().history().count();
        const Stored untrained = weightsOf(user, "conv");
        user.press(Qt::Key_F6);
        waitUntil(user, [&] { return runOf(user).progress().record.epochsDone > 0; });
        user.clickControl("Train or pause");
        waitForRest(user);
        QVERIFY(user.control<QLabel>("Training notes")->text().contains("Softmax"));
        if (const double paused = runOf(user).progress().record.epochsDone; runOf(user).state() == State::Paused) {
            user.clickControl("Train or pause");
            waitForRest(user);
            QVERIFY(runOf(user).progress().record.epochsDone > paused);
        }
        QCOMPARE(runOf(user).state(), State::Finished);
        const Evaluation judged = *runOf(user).progress().evaluation;
        QVERIFY2(judged.score.accuracy >= 0.95, qPrintable(user.control<QLabel>("Training status")->text()));
        QCOMPARE(user.document().history().count(), steps + 2); // the output, and the weights
        QVERIFY(weightsOf(user, "conv") != untrained);

        showResult(user, "Mistakes");
        QCOMPARE(user.control<QListWidget>("Mistakes")->count(), judged.mistakes.size());
        showResult(user, "Draw");
        auto* pad = user.control<QWidget>("Sketch pad");
        const int side = std::min(pad->width(), pad->height());
        QTest::mousePress(pad, Qt::LeftButton, {}, {side / 2, 0});
        QTest::mouseMove(pad, {side / 2, side - 1});
        QTest::mouseRelease(pad, Qt::LeftButton, {}, {side / 2, side - 1});
        waitForRest(user);
        QCOMPARE(user.control<QLabel>("Sketch verdict")->text().count('%'), 3);
        user.find("conv");
        user.click(user.titleOf("conv"), Qt::ControlModifier | Qt::ShiftModifier);
        QCOMPARE(user.document().runner().outcome()->outputs.at(resultOf(user, "conv")).array().shape(),
                 (Shape{1, 8, 8, 8}));

        const Stored trained = weightsOf(user, "conv");
        user.click(user.titleOf("conv"));
        user.fill("filters", "16");
        QVERIFY2(user.message().startsWith("The trained weights 'conv.weight', 'conv.bias' and"),
                 qPrintable(user.message()));
        user.press(Qt::Key_Z, Qt::ControlModifier);
        QCOMPARE(weightsOf(user, "conv"), trained);

        user.press(Qt::Key_E, Qt::ControlModifier);
        user.clickControl("Export…");
        user.chooseFile(user.file("digits.onnx"));
        const Task& task = *runOf(user).progress().task;
        const Array heldOut = task.inputsOf(task.heldOut);
        orFail(writeValue(user.file("in.npy").toStdString(), heldOut, "input"));
        QCOMPARE(QProcess::execute("python", {ui::qs(projectFile("tests/ui/run_in_onnxruntime.py")),
                                              user.file("digits.onnx"), user.file("in.npy"), user.file("out.npy")}),
                 0);
        QVERIFY(isClose(orFail(readValue(user.file("out.npy").toStdString())).array(),
                        run(user.document().snapshot(), {heldOut})[0].array()));
    }

    void aStudentComparesRunsOnATableOfTheirOwn() {
        User user;
        std::string table = "id;kind;island;wing\n";
        for (int row = 0; row < 120; ++row)
            table += text("{};{};{};{}\n", row, row % 2 == 0 ? "gull" : "tern", row % 3 == 0 ? "North" : "South",
                          row == 5 ? "" : std::to_string(4000 - row % 2 * 1500 + row * 7 % 300));
        orFail(writeFile(user.file("birds.csv").toStdString(), table));
        user.open(user.file("birds.csv"));
        QTRY_COMPARE(user.control<QTreeWidget>("Columns and classes")->topLevelItemCount(), 4);
        QTest::keyClick(user.control<QComboBox>("predict"), Qt::Key_K);
        QTRY_COMPARE(user.control<QTreeWidget>("Columns and classes")->topLevelItem(0)->text(0), "kind");
        QCOMPARE(user.control<QComboBox>("Use of wing")->currentText(), "standardised");
        user.clickControl("Starting Network");
        user.press(Qt::Key_F6);
        waitForRest(user);
        QCOMPARE(runOf(user).progress().evaluation->score.accuracy, 1);
        const Stored first = weightsOf(user, "dense");

        user.find("dense");
        user.fill("outputs", "4");
        user.press(Qt::Key_F6);
        waitForRest(user);
        QCOMPARE(user.control<QTreeWidget>("Runs")->topLevelItem(0)->text(1), "Dense: outputs 32 → 4");
        user.clickControl("Go back to run 1");
        waitUntil(user, [&] { return runOf(user).progress().record.number == 1 && runOf(user).progress().evaluation; });
        QCOMPARE(weightsOf(user, "dense"), first);

        showResult(user, "Try It");
        user.fill("wing", "2600");
        QTRY_VERIFY(user.control<QLabel>("Prediction")->text().startsWith("tern"));
        user.command("Export PyTorch Code");
        user.chooseFile(user.file("code"));
        QTRY_VERIFY(QFile::exists(user.file("code/train.py")));
    }

    void aStudentTrainsALanguageModelOnAText() {
        User user;
        orFail(writeFile(user.file("song.txt").toStdString(), std::views::repeat(std::string("row your boat\n"), 60) |
                                                                  std::views::join | std::ranges::to<std::string>()));
        user.open(user.file("song.txt"));
        waitForRest(user);
        for (const char* layer : {"Embedding", "Positions", "Transformer block x3", "Dense"})
            user.addAfterSelection(layer);
        user.press(Qt::Key_F6);
        waitForRest(user);
        QVERIFY2(user.control<QPlainTextEdit>("Samples")->toPlainText().contains("row your boat"),
                 qPrintable(user.message()));
        user.showPanel("Generate");
        QTest::keyClicks(user.control<QPlainTextEdit>("Prompt"), "row your b");
        user.clickControl("Step");
        QTRY_VERIFY(user.control<QTreeWidget>("Next token")->topLevelItemCount() > 0);
        QCOMPARE(user.control<QTreeWidget>("Next token")->topLevelItem(0)->text(0), "o");
        QTRY_COMPARE(attempt([&] { return user.control<QComboBox>("Attention layer")->count(); }).value_or(0), 3);
    }

    void theScheduleShowsAStepWithItsOptimiser() {
        User user;
        user.openGraph(kSmallNetwork);
        user.showPanel("Schedule");
        user.clickControl("Optimiser");
        QVERIFY(user.control<QLabel>("Backward pass summary")
                    ->text()
                    .contains("the weights take 80 B and the optimiser's state 164 B"));
    }

    void aRunIsPausedResumedAndReset() {
        User user;
        user.openGraph(kSmallNetwork);
        chooseData(user, "xor");
        user.fill("epochs", "100000");
        const Stored untrained = weightsOf(user, "first");
        const int steps = user.document().history().count();
        double epochs = 0;
        for (int round = 0; round < 2; ++round) {
            user.press(Qt::Key_F6);
            waitUntil(user, [&] { return runOf(user).progress().record.epochsDone > epochs; });
            user.press(Qt::Key_F6);
            waitForRest(user);
            QCOMPARE(runOf(user).state(), State::Paused);
            QVERIFY(runOf(user).progress().record.epochsDone >
                    std::exchange(epochs, runOf(user).progress().record.epochsDone));
            QCOMPARE(user.document().history().count(), steps + 1);
        }
        QVERIFY(user.control<QWidget>("Decision boundary"));
        user.clickControl("Reset");
        QCOMPARE(weightsOf(user, "first"), untrained);
        QVERIFY(runOf(user).progress().batches.empty());
    }

    void aDivergingRunStopsAndOffersItsBatch() {
        User user;
        user.openGraph("g (float[N,1] x) => (float[N,1] y) <float[1] w = {1}> { y = Mul(x, w) }");
        orFail(writeFile(user.file("line.csv").toStdString(), "x;y\n2;5,5\n3;8\n"));
        user.command("Choose Data File");
        user.chooseFile(user.file("line.csv"));
        waitForRest(user);
        user.showPanel("Training");
        user.fill("learning rate", "1e6");
        user.press(Qt::Key_F6);
        waitForRest(user);
        QVERIFY2(user.message().startsWith("Training diverged at step 2"), qPrintable(user.message()));
        user.clickControl("Load Failing Batch");
        QCOMPARE(user.document().runner().loadedInputs().begin()->second.array().shape(), (Shape{2, 1}));
        const ui::Debugger& debugger = user.document().debugger();
        const std::optional<double> slope = debugger.numberOf({tensorNamed(user.model(), "w"), true});
        QVERIFY(slope && std::abs(*slope + 22) < 1e-4); // the mean of 2·(w·x - y)·x at w = 1
    }

    void aFolderOfPicturesIsADataSet() {
        User user;
        for (const auto& [name, colour] : {std::pair{"red", Qt::red}, {"blue", Qt::blue}}) {
            QDir().mkpath(user.file("pictures/") + name);
            QImage picture(20, 10, QImage::Format_RGB32);
            picture.fill(colour);
            QVERIFY(picture.save(user.file("pictures/") + name + "/one.png"));
        }
        user.press(Qt::Key_N, Qt::ControlModifier);
        user.command("Choose Picture Folder");
        user.chooseFile(user.file("pictures"));
        waitForRest(user);
        QCOMPARE(typeOf(user.model(), "input"), "f32 N×3×32×32");
        QCOMPARE(joined(dataOf(user)->classNames), "blue, red");
        QCOMPARE(dataOf(user)->inputs.values<uint8_t>()[2 * 32 * 32], 255);
    }

    void aPublishedModelIsFineTuned() {
        User user;
        user.openGraph("g (float[N,2] x) => (float[N,3] y) <float[2,2] w = {1, 0, 1, 0}, float[2] b = {0, -9},"
                       "float[2,3] v = {1, 2, 3, 4, 5, 6}, float[3] c = {1, 2, 3}> {"
                       "[first] h = Gemm(x, w, b) r = Relu(h) y = Gemm(r, v, c) }");
        chooseData(user, "xor");
        user.showPanel("Data");
        user.clickControl("Fine-tune");
        waitForRest(user);
        QCOMPARE(user.message(), "Dense now has 2 outputs, to fit the data. All layers but the last are frozen.");
        QCOMPARE(parametersOf(user.model()).size(), 2);

        user.find("first");
        QCOMPARE(user.control<QComboBox>("weights are")->currentText(), "frozen");
        QTest::keyClick(user.control<QComboBox>("weights are"), Qt::Key_Up);
        user.settle();
        QCOMPARE(parametersOf(user.model()).size(), 4);
    }

    void freezingReachesWeightsBehindAnIdentity() {
        User user;
        user.openGraph(
            "g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { v = Identity(w) [scale] y = Mul(x, v) }");
        QCOMPARE(parametersOf(user.model()).size(), 1);
        user.document().select({Part::of(producerOf(user.model(), "y"))});
        user.command("Freeze or Unfreeze Weights");
        QVERIFY(parametersOf(user.model()).empty());
        user.command("Freeze or Unfreeze Weights");
        QCOMPARE(parametersOf(user.model()).size(), 1);
    }

    void freezingAnOpWithoutWeightsSaysWhy() {
        User user;
        user.openGraph("g (float[2] x) => (float[2] y) { y = Relu(x) }");
        user.document().select({Part::of(producerOf(user.model(), "y"))});
        user.command("Freeze or Unfreeze Weights");
        QCOMPARE(user.message(), "The selection has no frozen weights.");
    }

    void anEngineerRecomputesALongLivedTensor() {
        User user;
        user.openGraph(
            "g (float[256,2] x) => (float[256,2] y) <float[2,8] up = {1, 2, 3, 4, 5, 6, 7, 8, 1, 2, 3, 4, 5, 6, 7, 8},"
            "float[8,2] down = {1, 2, 3, 4, 5, 6, 7, 8, 1, 2, 3, 4, 5, 6, 7, 8}> {"
            "[widen] a = MatMul(x, up) b = MatMul(a, down) c = MatMul(b, up) d = Tanh(c) y = MatMul(d, down) }");
        const auto plan = [&] { return *user.document().analysis().schedule()->plan; };
        const size_t forwardSteps = plan().order.size();
        user.showPanel("Schedule");
        user.clickControl("Backward");
        QVERIFY(plan().order.size() > 2 * forwardSteps);
        const int64_t kept = plan().peakBytes;
        user.chooseFromMenu(user.wireAfter("widen"), "Recompute for the Backward Pass");
        waitForSearch(user);
        const QString news = user.control<QLabel>("Backward pass summary")->text();
        QVERIFY2(news.startsWith("Recomputing 1 op saves 8 KiB") && news.contains("4.1 k more multiply-adds"),
                 qPrintable(news));
        QVERIFY(plan().peakBytes < kept);
    }

    void theBackwardPassOpensAsOpsAndIsExported() {
        User user;
        user.openGraph(kSmallNetwork);
        user.command("Export Training Step");
        user.clickControl("Gradients Only");
        user.chooseFile(user.file("gradients.onnx"));
        const Snapshot exported = orFail(openModel(user.file("gradients.onnx").toStdString())).model;
        QCOMPARE(typeOf(*exported, "a.grad"), "f32 2×4");

        user.showPanel("Training");
        user.chooseFromMenu(user.wireAfter("bend"), "Mark as Loss");
        user.command("Open Backward Pass as Ops");
        QCOMPARE(user.window.workbench().views().size(), 2);
        QCOMPARE(user.model().main().outputs.size(), 3);
        QCOMPARE(problemsOf(user.model()), "");
    }

    void savingDuringARunWritesWhatItHasReached() {
        User user;
        startEndlessRun(user);
        QVERIFY(!knowsXor(openModel(user.file("graph.onnx").toStdString())));
        user.press(Qt::Key_S, Qt::ControlModifier);
        QVERIFY(knowsXor(openModel(user.file("graph.onnx").toStdString())));
        QCOMPARE(runOf(user).state(), State::Running);
    }

    void exportingDuringARunWritesWhatItHasReached() {
        User user;
        startEndlessRun(user);
        user.press(Qt::Key_E, Qt::ControlModifier);
        user.clickControl("Export…");
        user.chooseFile(user.file("plain.onnx"));
        QVERIFY(knowsXor(openModel(user.file("plain.onnx").toStdString())));
    }

    void closingDuringARunOffersToSaveIt() {
        User user;
        startEndlessRun(user);
        user.press(Qt::Key_W, Qt::ControlModifier);
        QVERIFY(QApplication::activeModalWidget());
        user.press(Qt::Key_Return);
        QTRY_VERIFY(user.window.workbench().views().empty());
        QVERIFY(knowsXor(openModel(user.file("graph.onnx").toStdString())));
    }

    void aRunIsKeptAsADraft() {
        User user;
        startEndlessRun(user);
        const auto isDrafted = [] {
            QDirIterator drafts(qEnvironmentVariable("XDG_STATE_HOME"), {"draft.onnx"}, QDir::Files,
                                QDirIterator::Subdirectories);
            return drafts.hasNext() && knowsXor(openDraft(drafts.next().toStdString()));
        };
        QVERIFY(QTest::qWaitFor(isDrafted, kPatience));
    }

    void stopEndsARunAndKeepsItsWeights() {
        User user;
        startEndlessRun(user);
        user.clickControl("Stop");
        QCOMPARE(runOf(user).state(), State::Paused);
        QVERIFY(knowsXor(OpenedModel{user.document().snapshot()}));
        const double epochs = runOf(user).progress().record.epochsDone;
        user.press(Qt::Key_F6);
        waitUntil(user, [&] { return runOf(user).progress().record.epochsDone > epochs; });
    }

    void aPictureIsTheSameInputInTrainingAndInARun_data() {
        QTest::addColumn<int>("channels");
        QTest::newRow("grey") << 1;
        QTest::newRow("colour") << 3;
    }
    void aPictureIsTheSameInputInTrainingAndInARun() {
        QFETCH(int, channels);
        User user;
        QImage picture(8, 4, QImage::Format_ARGB32);
        picture.fill(qRgba(250, 30, 90, 100));
        picture.setPixel(0, 0, qRgba(0, 200, 0, 255));
        for (const char* name : {"pictures/a", "pictures/b"}) {
            QDir().mkpath(user.file(name));
            QVERIFY(picture.save(user.file(name) + "/one.png"));
        }
        user.openGraph(text("g (float[N,{},4,4] x) => (y) {{ y = Flatten(x) }}", channels));
        user.command("Choose Picture Folder");
        user.chooseFile(user.file("pictures"));
        waitForRest(user);
        QMimeData dragged;
        dragged.setUrls({QUrl::fromLocalFile(user.file("pictures/a/one.png"))});
        user.dropOnCanvas(dragged, user.titleOf("x"));
        user.clickControl("Run");
        const std::vector<float> inRun =
            user.document().runner().loadedInputs().begin()->second.array().toVector<float>();
        for (const auto [given, trained] : std::views::zip(inRun, dataOf(user)->inputs.toVector<float>()))
            QCOMPARE(std::round(given * 255), trained);
    }

    void theRecomputationOfferQuotesTheOrderOnShow() {
        User user;
        user.openGraph(
            R"(g (float[256,2] x) => (float[256,2] y) <float[2] w = {1, 2}, int64[2] wide = {1, 32}, int64[1] across = {1}> {
            [scale] a = Mul(x, w) [bend] t = Tanh(a) e1 = Tile(x, wide) e2 = Tile(x, wide) e3 = Tile(x, wide)
            r1 = ReduceMax(e1, across) r2 = ReduceMin(e2, across) r3 = ReduceSum(e3, across) y = Sum(t, r1, r2, r3) })");
        const auto peak = [&] {
            waitForSearch(user);
            return ui::qs(bytesText(user.document().analysis().schedule()->plan->peakBytes));
        };
        user.showPanel("Schedule");
        user.clickControl("Backward");
        user.find("bend");
        user.command("Recompute for the Backward Pass");
        const QString after = peak();
        const QString news = user.control<QLabel>("Backward pass summary")->text();
        QVERIFY2(news.contains(after), qPrintable(news));
    }

    void aLessonIsOneFileFromTeacherToStudentAndBack() {
        User teacher;
        orFail(writeFile(teacher.file("line.csv").toStdString(), "x,y\n2,5.5\n3,8\n"));
        QVERIFY(QImage(20, 10, QImage::Format_Mono).save(teacher.file("my plot.png")));
        teacher.openGraph("g (float[N,1] x) => (float[N,1] y) <float[1] w = {1}> { y = Mul(x, w) }");
        teacher.command("Choose Data File");
        teacher.chooseFile(teacher.file("line.csv"));
        waitForRest(teacher);
        teacher.command("Add Lesson Step");
        QTest::keyClicks(teacher.control<QLineEdit>("Step"), "Train");
        QTest::keyClicks(teacher.control<QPlainTextEdit>("Text"),
                         "# Fit $y = w x$ for $5 <b>or</b> $6 ![](/etc/hostname)");
        QTest::keyClicks(teacher.control<QLineEdit>("Hint"), "Press **F6**");
        QTest::keyClicks(teacher.control<QComboBox>("Done when"), "Runs");
        teacher.clickControl("Add Picture…");
        teacher.chooseFile(teacher.file("my plot.png"));
        teacher.clickControl("Keep Step");
        teacher.command("Try as a Student");
        QCOMPARE(teacher.window.workbench().views().size(), 2);
        teacher.command("Hand Out");
        teacher.chooseFile(teacher.file("week.onnx"));
        teacher.window.hide();

        User student;
        QVERIFY(QDir().mkpath(student.file("in")) &&
                QFile::rename(teacher.file("week.onnx"), student.file("in/week.onnx")));
        QVERIFY(QFile::remove(teacher.file("line.csv")));
        student.open(student.file("in/week.onnx"));
        const QString page = student.control<QLabel>("Task")->text();
        QVERIFY2(page.count("<img") == 2 && page.contains("<h1") && page.contains("$5 &lt;b&gt;or&lt;/b&gt; $6"),
                 qPrintable(page));
        student.clickControl("Hint");
        QVERIFY(student.control<QLabel>("Hint text")->text().contains("F6</span>"));
        student.press(Qt::Key_F6);
        waitForRest(student);
        student.press(Qt::Key_S, Qt::ControlModifier);
        QCOMPARE(savedViewOf(*orFail(openModel(student.file("in/week.onnx").toStdString())).model).stepsDone,
                 std::set{0});
    }

    void aFailingBatchIsReplayedInTrainingMode() {
        User user;
        user.openGraph(
            R"(g (float[N,1] x) => (float[N,1] y) <float[1] s = {1}, float[1] b = {0}, float[1] m = {0}, float[1] v = {1}> {
            y = BatchNormalization(x, s, b, m, v) })");
        orFail(writeFile(user.file("line.csv").toStdString(), "x,y\n2,5.5\n4,8\n"));
        user.command("Choose Data File");
        user.chooseFile(user.file("line.csv"));
        waitForRest(user);
        user.showPanel("Training");
        user.fill("learning rate", "1e6");
        user.press(Qt::Key_F6);
        waitForRest(user);
        user.clickControl("Load Failing Batch");
        const ui::Debugger& debugger = user.document().debugger();
        QVERIFY(debugger.run());
        // By the batch's own statistics, x is -1 and 1. This is the mean of 2·(x - y)·x.
        const std::optional<double> slope = debugger.numberOf({tensorNamed(user.model(), "s"), true});
        QVERIFY(slope && std::abs(*slope + 0.5) < 1e-3);
    }
};

const bool kRegistered = registerSuite<TrainingTest>();

} // namespace tensorloom::test

#include "training_test.moc"
