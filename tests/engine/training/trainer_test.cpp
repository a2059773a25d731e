#include "engine/export/save.h"
#include "engine/graph/queries.h"
#include "engine/layers/initialisers.h"
#include "engine/onnx/model_file.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "engine/training/csv.h"
#include "engine/training/setup_edits.h"
#include "engine/training/trainer.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QTemporaryDir>

namespace tensorloom::test {
namespace {

using Optimiser = TrainingSetup::Optimiser;

// Weights that are declared as inputs are given seeded values.
Snapshot network(const std::string& graph, const TrainingSetup& setup) {
    const Snapshot parsed = parse(graph);
    ModelEdit edit(parsed);
    for (const Declaration& input : parsed->main().inputs | std::views::drop(1))
        initialise(edit, input.tensor, Initialiser::Kind::He, input.type.element, *input.type.shape(),
                   input.type.shape()->front());
    edit.setInputs(parsed->mainGraph, {parsed->main().inputs.front()});
    return orFail(setTrainingSetup(edit.finish(), setup));
}

std::unique_ptr<Trainer> trained(const Snapshot& model, const DataSet& data) {
    std::unique_ptr<Trainer> trainer = orFail(Trainer::make(model, data, cpuBackend(), 1));
    while (!trainer->isDone())
        orFail(trainer->step());
    return trainer;
}

Array weightsOf(const Snapshot& model, const std::string& name) {
    return orFail((*model)[tensorNamed(*model, name)].data->load());
}

const std::string kLine = "g (float[N,1] x) => (float[N,1] y) <float[1] w = {1}> { y = Mul(x, w) }";
const DataSet kOnePoint{Array::of<float>({1, 1}, {2}), Array::list<float>({5.5F})};

} // namespace

class TrainerTest : public QObject {
    Q_OBJECT

private slots:
    // The loss is (2w - 5.5)², and these are the weights after three steps by the optimisers' published formulas.
    void optimisersFollowTheirFormulas() {
        for (const Optimiser optimiser : {Optimiser::Sgd, Optimiser::Adam, Optimiser::AdamW}) {
            double w = 1;
            double mean = 0;
            double square = 0;
            for (int step = 1; step <= 3; ++step) {
                const double gradient = 4 * (2 * w - 5.5) + (optimiser == Optimiser::AdamW ? 0 : 0.5 * w);
                w *= optimiser == Optimiser::AdamW ? 1 - 0.05 * 0.5 : 1;
                mean = 0.9 * mean + (optimiser == Optimiser::Sgd ? 1 : 0.1) * gradient;
                square = 0.999 * square + 0.001 * gradient * gradient;
                w -= 0.05 * (optimiser == Optimiser::Sgd
                                 ? mean
                                 : mean / (1 - std::pow(0.9, step)) / std::sqrt(square / (1 - std::pow(0.999, step))));
            }
            const Snapshot model =
                network(kLine, {.optimiser = optimiser, .rate = 0.05, .weightDecay = 0.5, .epochs = 3});
            QVERIFY(isClose(weightsOf(trained(model, kOnePoint)->learned().appliedTo(model), "w"),
                            floats({1}, {static_cast<float>(w)})));
        }
    }

    void eachLossLearnsXor_data() {
        QTest::addColumn<std::string>("head");
        QTest::addColumn<int>("outputs");
        QTest::newRow("cross-entropy") << std::string("Identity") << 2;
        QTest::newRow("after a Softmax") << std::string("Softmax") << 2;
        QTest::newRow("one score") << std::string("Identity") << 1;
        QTest::newRow("after a Sigmoid") << std::string("Sigmoid") << 1;
    }
    void eachLossLearnsXor() {
        QFETCH(std::string, head);
        QFETCH(int, outputs);
        const Snapshot model =
            network(text("g (float[N,2] x, float[2,16] a, float[16] b, float[16,{0}] c) => (float[N,{0}] y) {{ "
                         "h = Gemm(x, a, b) r = Tanh(h) s = MatMul(r, c) y = {1}(s) }}",
                         outputs, head),
                    {.rate = 0.03, .epochs = 15});
        const auto trainer = trained(model, orFail(loadData({"xor"})));
        QVERIFY(trainer->epochs().back().heldOut->accuracy > 0.95);
        QCOMPARE(trainer->task()->warnings.size(), head == "Softmax" ? 1 : 0);
        const auto again = trained(model, orFail(loadData({"xor"})));
        QVERIFY(weightsOf(again->learned().appliedTo(model), "a") ==
                weightsOf(trainer->learned().appliedTo(model), "a"));
    }

    void distancesFitALine() {
        for (const auto loss : {TrainingSetup::Loss::AbsoluteError, TrainingSetup::Loss::Huber}) {
            const Snapshot model = network(kLine, {.loss = loss, .rate = 0.02, .epochs = 300});
            QVERIFY(isClose(weightsOf(trained(model, kOnePoint)->learned().appliedTo(model), "w"), floats({1}, {2.75F}),
                            0.02));
        }
    }

    void runningStatisticsFollowTheDataAtAFixedBatch() {
        const Snapshot model = network("g (float[8,1] x) => (float[8,1] y) <float[1] s = {1}, float[1] b = {0}, "
                                       "float[1] m = {0}, float[1] v = {1}> "
                                       "{ y = BatchNormalization(x, s, b, m, v) }",
                                       {.epochs = 40});
        const Array numbers = Array::of<float>({20, 1}, std::vector(20, 7.5F));
        QVERIFY(isClose(weightsOf(trained(model, {numbers, numbers})->learned().appliedTo(model), "m"),
                        floats({1}, {7.5F}), 0.01));
    }

    void aDivergingRunKeepsItsLastGoodWeights() {
        const Snapshot model = network(kLine, {.optimiser = Optimiser::Sgd, .rate = 2, .momentum = 0, .epochs = 100});
        const auto trainer = trained(model, kOnePoint);
        QVERIFY(trainer->divergence()->message.starts_with("Training diverged at step 3"));
        QCOMPARE(valuesText(weightsOf(trainer->learned().appliedTo(model), "w")), "1");
    }

    void dataThatDoesNotSuitTheModelIsExplained() {
        QCOMPARE(makeTask(*parse(kLine), orFail(loadData({"digits"}))).error().message,
                 "It takes f32 N×1, with the batch first, but each example is 1×8×8.");
        const Snapshot narrow = network("g (float[N,64] x, float[64,3] w) => (float[N,3] y) { y = MatMul(x, w) }", {});
        QVERIFY(makeTask(*narrow, orFail(loadData({"digits"})))
                    .error()
                    .message.ends_with("Give its last layer 10 outputs."));
    }

    void anExportedStepIsStandardAndHandsItsWeightsOn() {
        const Snapshot model = network("g (float[N,1,4] x, float[2,1,3] w) => (float[N,2,1] y) { c = Conv(x, w) y = "
                                       "MaxPool <kernel_shape = [2]> (c) }",
                                       {});
        const QTemporaryDir folder;
        const std::string path = folder.filePath("step.onnx").toStdString();
        orFail(exportModel(forExport(orFail(makeTrainingStep(model))), path));
        const Snapshot step = orFail(openModel(path)).model;
        QCOMPARE(step->opsets.size(), 1);
        std::vector<std::string> outputs;
        for (const Declaration& output : step->main().outputs)
            outputs.push_back((*step)[output.tensor].name);
        QCOMPARE(joined(outputs), "loss, steps.new, w.mean.new, w.square.new, w.new");
        QCOMPARE(valuesText(run(step)[1]), "1");
    }

    void aTrainedModelRemembersItsColumns() {
        const Snapshot model =
            network("g (float[N,2] x, float[2,1] w) => (float[N,1] y) { y = MatMul(x, w) }", {.epochs = 1});
        const Snapshot learned =
            trained(model, readCsv("age,height,y\n1,2,0.5\n3,4,1.5\n", ""))->learned().appliedTo(model);
        QCOMPARE(joined(inputNamesOf(*learned)), "age, height");
        QVERIFY(makeTask(*learned, readCsv("age,weight,y\n1,2,0.5\n3,4,1.5\n", "", inputNamesOf(*learned)))
                    .error()
                    .message.contains("the table has no height"));
    }

    void anAutoencoderLearnsToGiveItsInputBack() {
        const Snapshot model = network(
            "g (float[N,64] x, float[64,8] a, float[8,64] b) => (float[N,64] y) { c = MatMul(x, a) y = MatMul(c, b) }",
            {.epochs = 3});
        const auto trainer = trained(model, orFail(loadData({"digits"})));
        QVERIFY(trainer->task()->warnings.at(0).contains("autoencoder"));
        QVERIFY(!trainer->epochs().back().training.accuracy);
        QCOMPARE_LT(trainer->epochs().back().training.loss, trainer->epochs().front().training.loss / 2);
    }

    // PyTorch's exporter stores the equal statistics of untrained layers once.
    void statisticsThatStartEqualPartWays() {
        const Snapshot model = network(R"(g (float[8,1] x) => (float[8,1] y)
            <float[1] s = {1}, float[1] b = {0}, float[1] m = {0}, float[1] v = {1}, float ten = {10}> {
            m2 = Identity(m) v2 = Identity(v) far = Add(x, ten)
            p = BatchNormalization(x, s, b, m, v) q = BatchNormalization(far, s, b, m2, v2) y = Add(p, q) })",
                                       {.epochs = 40});
        const Array numbers = Array::of<float>({20, 1}, std::vector(20, 7.5F));
        const Snapshot learned = trained(model, {numbers, numbers})->learned().appliedTo(model);
        QVERIFY(isClose(weightsOf(learned, "m"), floats({1}, {7.5F}), 0.01));
        QVERIFY(isClose(weightsOf(learned, "m2"), floats({1}, {17.5F}), 0.01));
    }

    void aTrainedModelKeepsThePlacesOfItsClasses() {
        const auto after = [](const Snapshot& model, const char* table) {
            return trained(model, readCsv(table, ""))->learned().appliedTo(model);
        };
        const auto classesOf = [](const Snapshot& model) {
            return joined(annotationsOf((*model)[tensorNamed(*model, "y")]).labels);
        };
        const Snapshot pets =
            after(network("g (float[N,1] x, float[1,3] w) => (float[N,3] y) { y = MatMul(x, w) }", {.epochs = 1}),
                  "a,label\n1,cat\n2,dog\n3,emu\n");
        QCOMPARE(valuesText(orFail(makeTask(*pets, readCsv("a,label\n1,Emu\n2,dog\n", ""))).targets), "2 1");
        QCOMPARE(classesOf(after(pets, "a,label\n1,emu\n2,dog\n")), "cat, dog, emu");
        QCOMPARE(classesOf(after(pets, "a,label\n1,fox\n2,dog\n")), "dog, fox");
    }

    void aTrainingModeInsideABodyIsRefusedByName() {
        for (const char* op : {"Dropout(t)", "BatchNormalization(t, w, w, w, w)"}) {
            const Snapshot model = parse(text(
                "g (float[N,1] x) => (float[N,1] y) <float[1] w = {{1}}, bool c = {{1}}> {{ t = Mul(x, w) y = If(c) "
                "<then_branch = a () => (float[N,1] p) {{ [inner] p = {} }}, "
                "else_branch = b () => (float[N,1] q) {{ q = Neg(t) }}> }}",
                op));
            const Result<TrainingStep> step = makeTrainingStep(model);
            QVERIFY(!step && step.error().text().contains("'inner'"));
        }
    }
};

const bool kRegistered = registerSuite<TrainerTest>();

} // namespace tensorloom::test

#include "trainer_test.moc"
