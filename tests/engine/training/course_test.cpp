// What a course needs of the engine: one's own table, runs, a language model, lessons in one file, and ways out.

#include "engine/base/platform.h"
#include "engine/commands/edit.h"
#include "engine/edits/data_fitting.h"
#include "engine/examples/examples.h"
#include "engine/export/raw_columns.h"
#include "engine/export/save.h"
#include "engine/generation/attention_maps.h"
#include "engine/generation/decoder.h"
#include "engine/generation/tokenizer.h"
#include "engine/lessons/lesson_edits.h"
#include "engine/onnx/attachments.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "engine/targets/pytorch/pytorch_export.h"
#include "engine/training/csv.h"
#include "engine/training/optimiser.h"
#include "engine/training/picture_data.h"
#include "engine/training/runs.h"
#include "engine/training/setup_edits.h"
#include "engine/training/text_data.h"
#include "engine/training/trainer.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QTemporaryDir>

namespace tensorloom::test {
namespace {

// A bird's mass follows from its wing and its island.
std::string birdsTable() {
    std::string table = "Ring ID,island,wing (mm),year,kind,mass\n";
    for (int row = 0; row < 100; ++row) {
        const int wing = 180 + row * 37 % 50;
        table +=
            text("{},{},{},2020,{},{}\n", 5000 - 7 * row, row % 2 == 0 ? "North" : "South",
                 row == 3 ? "NA" : std::to_string(wing), wing > 204 ? "large" : "small", 20 * wing + row % 2 * 500);
    }
    return table;
}

Snapshot startingNetworkFor(const DataSet& data, const TrainingSetup& setup) {
    const Snapshot empty = orFail(setTrainingSetup(emptyModel(), setup));
    return addStartingNetwork(empty, formOf(*empty, data)).model;
}

std::unique_ptr<Trainer> finishedRun(const Snapshot& model, const DataSet& data) {
    std::unique_ptr<Trainer> trainer = orFail(Trainer::make(model, data, cpuBackend()));
    while (!trainer->isDone())
        orFail(trainer->step());
    orFail(trainer->examine());
    return trainer;
}

Snapshot withRunKept(const Snapshot& model, const DataSet& data) {
    const std::unique_ptr<Trainer> trainer = finishedRun(model, data);
    RunRecord record = trainer->record();
    record.number = nextRunNumber(*model);
    return keepRun(trainer->learned().appliedTo(model), record);
}

std::string contentsOf(const std::filesystem::path& path) {
    return std::string(orFail(MappedFile::open(path))->bytes());
}

} // namespace

class CourseTest : public QObject {
    Q_OBJECT

    QTemporaryDir m_folder;

    std::filesystem::path file(const char* name) const { return m_folder.filePath(name).toStdString(); }

    Snapshot reopened(const Snapshot& model) const {
        orFail(saveModel(model, file("saved.onnx")));
        const OpenedModel opened = orFail(openModel(file("saved.onnx")));
        if (!opened.notices.empty())
            throw Error(opened.notices.front());
        return opened.model;
    }

private slots:
    void statisticsComeFromTheTrainingRowsAlone() {
        const DataSet data = readCsv("a,b,y\n1,x,0\n3,y,1\nNA,x,0\n1000,z,1\n", "y");
        const Preparation plan = prepare(*emptyModel(), data, Shape{0, 1, 2});
        QCOMPARE(joined(plan.featureNames()), "a, b=x, b=y");
        QCOMPARE(valuesText(plan.appliedTo(data)), "-1 1 0 1 0 1 0 1 0 998 0 0");
    }

    void columnsThatSayNothingAreLeftOut() {
        const DataSet data = readCsv(birdsTable(), "");
        const Task task = orFail(makeTask(*startingNetworkFor(data, {}), data));
        QVERIFY2(task.reading.ends_with("the targets are in mass. Left out: Ring ID (it identifies the rows) and year "
                                        "(it is the same in every row)."),
                 task.reading.c_str());
    }

    void columnsAreMatchedToTheModelsByName() {
        const DataSet first = readCsv("Petal width,age,y\n1,30,0.5\n2,40,1.5\n", "");
        const Snapshot model = withRunKept(startingNetworkFor(first, {.epochs = 1}), first);
        const DataSet later = readCsv("AGE,y,petal_width,more\n50,1,3,7\n", "y");
        QCOMPARE(valuesText(orFail(makeTask(*model, later)).inputs), "3 50");
    }

    void theExportTakesRawColumnsAndGivesOwnUnits() {
        const DataSet data = readCsv(birdsTable(), "mass");
        const Snapshot model = reopened(withRunKept(startingNetworkFor(data, {.epochs = 150}), data));
        orFail(exportModel(model, file("birds.onnx")));
        const Snapshot exported = orFail(openModel(file("birds.onnx"))).model;
        QCOMPARE(typeOf(*exported, "wing (mm)"), "f32 N");
        const std::vector<float> masses =
            run(exported, {Array::list<std::string>({"North", "SOUTH", "North"}), floats({3}, {190, 220, NAN}),
                           Array::list<std::string>({"small", "large", "?"})})[0]
                .array()
                .toVector<float>();
        QVERIFY2(std::abs(masses[0] - 3800) < 60 && std::abs(masses[1] - 4900) < 60 && std::isfinite(masses[2]),
                 text("{} {}", masses[0], masses[1]).c_str());
        const Snapshot raw = withRawColumns(model);
        QCOMPARE(withRawColumns(raw), raw);
    }

    void runsAreSavedComparedAndGoneBackTo() {
        const DataSet data = orFail(loadData({"xor"}));
        const Snapshot untrained = startingNetworkFor(data, {.epochs = 2});
        const Snapshot first = withRunKept(untrained, data);
        QCOMPARE(valuesText(run(startAfresh(first))[0]), valuesText(run(untrained)[0]));
        Snapshot second = orFail(applyEdit(startAfresh(first), {"set_layer_width", first->main().ops.front(), 8}));
        second = reopened(withRunKept(orFail(applyEdit(second, {"set_training", oneField("rate", 0.01)})), data));
        QCOMPARE(second->main().weights.size(), untrained->main().weights.size());
        const std::vector<Snapshot>& runs = runsOf(*second);
        QCOMPARE(runHeldBy(*second), runs.at(1));
        QCOMPARE(joined(changesBetween({*runs[0], recordOf(*runs[0])}, {*runs[1], recordOf(*runs[1])})),
                 "Dense: outputs 32 → 8, rate 0.003 → 0.01");
        const Snapshot back = orFail(applyEdit(second, {"go_back_to_run", 1}));
        QCOMPARE(valuesText(run(back)[0]), valuesText(run(first)[0]));
        QCOMPARE(runsOf(*back).size(), 2);
        orFail(exportModel(second, file("plain.onnx")));
        QVERIFY(!contentsOf(file("plain.onnx")).contains("tensorloom."));
    }

    void theRateFollowsItsSchedule() {
        using enum TrainingSetup::Schedule;
        QCOMPARE(rateAt({.rate = 1, .schedule = Cosine}, 50, 100), 0.5);
        QCOMPARE(rateAt({.rate = 1, .schedule = Linear, .warmUp = 52}, 25, 100), 0.375);
        QCOMPARE(rateAt({.rate = 1, .schedule = Steps}, 80, 100), 0.01);
    }

    // The gradient is (-6, -8), whose norm is 10.
    void gradientsAreClippedTogether() {
        const Snapshot model = orFail(
            setTrainingSetup(parse("g (float[N,2] x) => (float[N,1] y) <float[2,1] w = {0, 0}> { y = MatMul(x, w) }"),
                             {.optimiser = TrainingSetup::Optimiser::Sgd, .rate = 1, .epochs = 1, .clip = 0.5}));
        const Values weights = finishedRun(model, {floats({1, 2}, {3, 4}), floats({1}, {1})})->learned().weights;
        QVERIFY(isClose(weights.at(tensorNamed(*model, "w")).array(), floats({2, 1}, {0.3, 0.4})));
    }

    void patienceKeepsTheBestWeights() {
        const DataSet data = orFail(loadData({"digits"}));
        const Snapshot model = findExample("lesson_overfitting")->build();
        QCOMPARE(adviceOn(finishedRun(model, data)->record()).value().finding, "The model is overfitting.");
        const std::unique_ptr<Trainer> patient =
            finishedRun(orFail(applyEdit(model, {"set_training", oneField("patience", 3)})), data);
        const RunRecord record = patient->record();
        QCOMPARE(std::ssize(record.heldOutLoss), record.bestEpoch.value() + 3);
        QCOMPARE(orFail(patient->evaluate(patient->task()->heldOut)).score.loss, std::ranges::min(record.heldOutLoss));
    }

    void deadUnitsAreNamed() {
        const Snapshot model =
            orFail(setTrainingSetup(parse("g (float[N,2] x) => (float[N,2] y) <float[2,2] w = {1, 0, 1, 0}, float[2] b "
                                          "= {0, -9}> { h = Gemm(x, w, b) y = Relu(h) }"),
                                    {.epochs = 1}));
        QCOMPARE(adviceOn(finishedRun(model, orFail(loadData({"xor"})))->record()).value().finding,
                 "50% of the units of layer 1 (Dense) are dead.");
    }

    void fineTuningTrainsTheLastLayerAlone() {
        const DataSet data = orFail(loadData({"xor"}));
        const Snapshot published = orFail(setTrainingSetup(
            parse(
                "g (float[N,2] x) => (float[N,3] y) <float[2,2] w = {1, 0, 1, 0}, float[2] b = {0, -9},"
                "float[2,3] v = {1, 2, 3, 4, 5, 6}> { h = Gemm(x, w, b) r = Relu(h) s = MatMul(r, v) y = Softmax(s) }"),
            {.epochs = 1}));
        const DataForm form = formOf(*emptyModel(), data);
        const Snapshot tuned = fineTune(published, form).model;
        QCOMPARE(parametersOf(*tuned).size(), 1);
        QCOMPARE(shapeText((*tuned)[parametersOf(*tuned).front()].data->shape()), "2×2");
        QVERIFY2(!adviceOn(finishedRun(tuned, data)->record()), "a frozen layer's silent unit is no fault of the run");
        QVERIFY(!attempt([&] { return fineTune(parse("g (float[N,2] x) => (float[N,2] y) { y = Sin(x) }"), form); }));
    }

    void aDrawnCrossEntropyStillHasClasses() {
        const DataSet data = orFail(loadData({"circles"}));
        const Snapshot plain = startingNetworkFor(data, {.epochs = 10});
        const Snapshot drawn =
            orFail(applyEdit(plain, {"add", "Cross-entropy", Placement{.after = plain->main().outputs[0].tensor}}));
        QVERIFY(finishedRun(drawn, data)->evaluation()->score.accuracy > 0.95);
    }

    void picturesAreResizedAndMoved() {
        QCOMPARE(valuesText(resizedPictures(floats({1, 1, 2, 2}, {0, 4, 0, 4}), 4).part(0, {4})), "0 1 3 4");
        const Array rows = floats({1, 1, 1, 3}, {1, 2, 3});
        std::set<std::string> seen;
        for (uint64_t seed = 0; seed < 60; ++seed)
            seen.insert(valuesText(augmentedPictures(rows, true, seed)));
        QCOMPARE(joined(std::vector(seen.begin(), seen.end())), "1 1 2, 1 2 3, 2 1 1, 2 3 3, 3 2 1, 3 3 2");
    }

    void noWindowOfATextReachesIntoWhatIsHeldOut() {
        const DataSet windows = windowsOf(readTextData("abcdefghij", DataSource::Tokens::Characters), 2, 0.4);
        QCOMPARE(valuesText(windows.inputs), "0 1 1 2 2 3 3 4 6 7");
        QCOMPARE(valuesText(windows.targets), "1 2 2 3 3 4 4 5 7 8");
        QCOMPARE(windows.heldOut, 1);
    }

    void aLanguageModelLearnsToLookBack() {
        const Snapshot lesson = findExample("lesson_heads")->build();
        const DataSet data = orFail(loadData(trainingSetupOf(*lesson).data));
        const Snapshot model = reopened(withRunKept(fitToData(lesson, formOf(*lesson, data)).model, data));
        const Tokenizer words = Tokenizer::of(*model).value();
        const Shape prompt = orFail(words.encode("The owl found a drum, and the"));
        QCOMPARE(words.spellingOf(likeliestTokens(orFail(orFail(Decoder::of(model)).scoresAfter(prompt)), 1)[0]),
                 " drum");
        const std::vector<AttentionMap> maps = orFail(attentionAfter(model, prompt));
        QCOMPARE(maps.size(), 2);
        float most = 0;
        for (const std::vector<float>& head : maps | std::views::transform(&AttentionMap::heads) | std::views::join) {
            QVERIFY(std::abs(std::ranges::fold_left(head, 0.0, std::plus()) - 1) < 1e-4);
            most = std::max(most, head[4]);
        }
        QVERIFY(most > 0.5);
        QVERIFY(words.encode("The Owl").error().message.contains("has no 'O'"));
    }

    void aHandOutHoldsItsDataAndItsPictures() {
        orFail(writeFile(file("birds.csv"), birdsTable()));
        Snapshot model = orFail(setLesson(orFail(setTrainingSetup(emptyModel(), {.data = {"birds.csv"}})),
                                          {"Birds", {{.words = "![](shown.png)"}}}));
        for (const char* name : {"shown.png", "dropped.png"})
            model = orFail(attachFile(model, name, storeBytes(name)));
        model = reopened(orFail(asHandOut(model, file(""))));
        std::filesystem::remove(file("birds.csv"));
        QCOMPARE(joined(annotationsOf(*model).files | std::views::keys | std::ranges::to<std::vector>()),
                 "attached/birds.csv, shown.png");
        QCOMPARE(orFail(loadData(trainingSetupOf(*model).data, {.model = model.get()})).size(), 100);
    }

    void pyTorchCodeHasAClassForTheBlocks() {
        const Snapshot lesson = findExample("lesson_heads")->build();
        const Snapshot model =
            fitToData(lesson, formOf(*lesson, orFail(loadData(trainingSetupOf(*lesson).data)))).model;
        QVERIFY(orFail(exportForPyTorch(model, file("code"))).empty());
        for (const char* line :
             {"self.blocks = nn.ModuleList(TransformerBlock() for _ in range(2))", "self.norm1 = nn.LayerNorm(64)",
              "(q, k, v, is_causal=True)", "for block in self.blocks:"})
            QVERIFY2(contentsOf(file("code/model.py")).contains(line), line);
        QVERIFY(contentsOf(file("code/train.py")).contains("\nEPOCHS = 5\n"));
    }

    void namesFromTheModelNeverBecomeCode() {
        Snapshot model = parse("g (float[lambda,2] x) => (y) <float[2,2] w = {1, 2, 3, 4}> { [product] h = MatMul(x, "
                               "w) s = Shape(x) z = ConstantOfShape(s) y = Add(h, z) }");
        model = orFail(applyEdit(model, {"rename_tensor", "x", "x): print(\"hi\")#"}));
        model = orFail(applyEdit(model, {"rename_op", "product", "/a/import os\n/MatMul"}));
        orFail(exportForPyTorch(model, file("odd")));
        const std::string code = contentsOf(file("odd/model.py"));
        QVERIFY2(code.contains("def forward(self, x_print_hi):") &&
                     code.contains("self.import_os = nn.Linear(2, 2, bias=False)") && code.contains("lambda_"),
                 code.c_str());
    }

    void anOpThatPyTorchLacksIsNamed() {
        const Result<Notices> refused =
            exportForPyTorch(parse("g (float[3] x) => (y) { [odd] y = NonZero(x) }"), file("none"));
        QVERIFY(refused.error().text().starts_with("NonZero 'odd': It cannot be written in PyTorch."));
        QVERIFY(!std::filesystem::exists(file("none")));
    }
};

const bool kRegistered = registerSuite<CourseTest>();

} // namespace tensorloom::test

#include "course_test.moc"
