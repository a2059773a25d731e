#include "engine/runtime/inputs.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "engine/targets/ipu/ipu_backend.h"
#include "engine/targets/ipu/placement.h"
#include "engine/targets/ipu/rounding.h"
#include "engine/training/setup_edits.h"
#include "engine/training/trainer.h"
#include "tests/engine/targets/ipu/networks.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <random>

namespace tensorloom::test {
namespace {

using Execution = IpuSettings::Execution;
using Recomputing = IpuSettings::Recomputing;

Result<Array> runOn(const Backend& backend, const Snapshot& plain, const IpuSettings& settings = {},
                    const Values& given = {}) {
    const Snapshot model = orFail(ipu::setIpuSettings(plain, settings));
    const Values inputs = orFail(withRandomInputs(*model, given, {{"batch", 7}}));
    return Session(model, backend).run({inputs}).transform([&](const RunResult& result) {
        return orFail(result.value(model->main().outputs.front().tensor)).array();
    });
}

double largestError(const Array& got, const Array& wanted) {
    double error = 0;
    for (const auto [a, b] : std::views::zip(got.toVector<double>(), wanted.toVector<double>()))
        error = std::max(error, std::abs(a - b));
    return error;
}

Array noise(const Shape& shape, uint32_t seed) {
    Array array(ElementType::Float32, shape);
    std::mt19937 random(seed);
    std::ranges::generate(array.writable<float>(),
                          [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
    return array;
}

// All its weights, one after the other.
Array trainedWeights(const Snapshot& plain, const DataSet& data, const TrainingSetup& setup, const Backend& backend,
                     const IpuSettings& settings = {}) {
    const Snapshot model = orFail(ipu::setIpuSettings(orFail(setTrainingSetup(plain, setup)), settings));
    const std::unique_ptr<Trainer> trainer = orFail(Trainer::make(model, data, backend, 1));
    while (!trainer->isDone())
        orFail(trainer->step());
    const Snapshot trained = trainer->learned().appliedTo(model);
    std::vector<float> all;
    for (const TensorId tensor : trained->main().weights)
        all.append_range(orFail((*trained)[tensor].data->load()).toVector<float>());
    return Array::list(all);
}

// A skip connection and tied weights cross any cut. The last batch of an epoch is short, and cuts unevenly.
const std::string kNetwork = R"(g (float[batch,2,6,6] x, float[4,2,3,3] f, float[4] c, float[4,4,3,3] e, float[36,36] w,
                                   float[36] s, float[36,3] v) => (float[batch,3] y) {
    a = Conv <pads = [1,1,1,1]> (x, f, c)  r = Tanh(a)  b = Conv <pads = [1,1,1,1], strides = [2,2]> (r, e)
    m = Flatten(b)  h = MatMul(m, w)  t = Tanh(h)  n = LayerNormalization(t, s)  k = MatMul(n, w)  u = Add(k, m)
    y = MatMul(u, v) })";
const TrainingSetup kSetup{.loss = TrainingSetup::Loss::SquaredError,
                           .optimiser = TrainingSetup::Optimiser::Sgd,
                           .rate = 0.02,
                           .batch = 16,
                           .epochs = 2,
                           .validation = 0};

DataSet examples() {
    return {noise({37, 2, 6, 6}, 1), noise({37, 3}, 2)};
}

} // namespace

class IpuBackendTest : public QObject {
    Q_OBJECT

private slots:
    void piecesGiveTheWholeProduct_data() {
        QTest::addColumn<QString>("inputs");
        QTest::addColumn<QString>("op");
        const auto row = [](const char* inputs, const char* op) {
            QTest::addRow("%s of %s", op, inputs) << inputs << op;
        };
        row("float[70,300] a, float[300,45] b", "MatMul(a, b)");
        row("float[2,1,9,33] a, float[3,33,17] b", "MatMul(a, b)");
        row("float[33] a, float[2,33,5] b", "MatMul(a, b)");
        row("float[4,5,33] a, float[33] b", "MatMul(a, b)");
        row("float[40,9] a, float[21,40] b, float[9,1] c",
            "Gemm <transA = 1, transB = 1, alpha = 0.5, beta = 2.0> (a, b, c)");
        row("float[2,18,9,8] a, float[6,9,3,2] b, float[6] c",
            "Conv <group = 2, strides = [2,1], dilations = [1,2], pads = [1,0,2,1]> (a, b, c)");
        row("float[1,4,11] a, float[4,1,3] b", "Conv <group = 4, auto_pad = \"SAME_LOWER\", strides = [2]> (a, b)");
        row("float[1,2,4,5,3] a, float[3,2,2,2,2] b", "Conv(a, b)");
        row("float[2,4,5,4] a, float[4,3,3,2] b, float[6] c",
            "ConvTranspose <group = 2, strides = [2,3], pads = [1,0,0,1], output_padding = [1,0]> (a, b, c)");
    }

    void piecesGiveTheWholeProduct() {
        QFETCH(QString, inputs);
        QFETCH(QString, op);
        const Snapshot model = parse(text("g ({}) => (y) {{ y = {} }}", inputs.toStdString(), op.toStdString()));
        const Array wanted = orFail(runOn(cpuBackend(), model));
        for (const double proportion : {0.6, 0.0})
            QVERIFY(isClose(orFail(runOn(ipuBackend(), model, {.memoryProportion = proportion})), wanted));
    }

    void partialSumsHaveTheChosenType() {
        const Snapshot model = parse("g (float16[64,2048] a, float16[2048,64] b) => (y) { y = MatMul(a, b) }");
        const Array wanted = orFail(runOn(cpuBackend(), model));
        const auto differing = [&](Partials partials) {
            const std::vector<float> got = orFail(runOn(ipuBackend(), model, {.partials = partials})).toVector<float>();
            return std::ranges::count(std::views::zip_transform(std::not_equal_to{}, got, wanted.toVector<float>()),
                                      true);
        };
        QVERIFY(differing(Partials::Float) < wanted.size() / 50);
        QVERIFY(differing(Partials::Half) > wanted.size() / 4);
        QVERIFY(largestError(orFail(runOn(ipuBackend(), model, {.partials = Partials::Half})), wanted) < 0.5);
    }

    void roundsAsFloat16DoesButClips() {
        std::vector<float> values{0, 1 + 0x1p-11F, 1 + 0x3p-11F, 65504, 0x1p-24F, 0x1p-25F, -0x3p-25F};
        for (const auto [index, value] : std::views::enumerate(noise({400}, 3).toVector<float>()))
            values.push_back(std::ldexp(value, static_cast<int>(index % 40) - 25));
        const Array exact = Array::list(values);
        QCOMPARE(ipu::roundedToHalf(exact).toVector<float>(), exact.as(ElementType::Float16).toVector<float>());
        QCOMPARE(ipu::roundedToHalf(-1e9F), -65504.0F);
    }

    // The addend is an eighth of the distance from 1 to the next float16.
    void stochasticRoundingIsRightOnAverage() {
        for (const char* type : {"float", "float16"}) {
            const Snapshot model = parse(text("g ({0}[8000] a, {0}[8000] b) => (y) {{ y = Add(a, b) }}", type));
            const ElementType element = model->main().inputs.front().type.element;
            const Values given{{tensorNamed(*model, "a"), Array::list(std::vector(8000, 1.0F)).as(element)},
                               {tensorNamed(*model, "b"), Array::list(std::vector(8000, 0x1p-13F)).as(element)}};
            const auto roundedUp = [&](bool isStochastic) {
                const Array sums = orFail(
                    runOn(ipuBackend(), model, {.storesFloat16 = true, .roundsStochastically = isStochastic}, given));
                return std::ranges::count(sums.toVector<float>(), 1 + 0x1p-10F);
            };
            QCOMPARE(roundedUp(false), 0);
            QVERIFY(std::abs(roundedUp(true) - 1000) < 120);
        }
    }

    void slicesOfABatchComeTogetherAgain() {
        const IpuSettings cut{.ipus = 4, .execution = Execution::Pipelined, .replicas = 2, .microBatches = 2};
        for (const char* last : {"Transpose(t)", "ReduceMean(t)", "ReduceSum(t)"}) {
            const Snapshot model = withSeededWeights(
                text("g (float[batch,4] x, float[4,4] w) => (y) {{ p = MatMul(x, w) t = Tanh(p) y = {} }}", last));
            QVERIFY(isClose(orFail(runOn(ipuBackend(), model, cut)), orFail(runOn(cpuBackend(), model))));
        }
    }

    void opsThatMixTheExamplesSeeTheWholeBatch() {
        const char* inALoop =
            "y = Scan <num_scan_inputs = 1, body = b (float[4] row) => (float[4] out) { m = ReduceSum(x, zero) "
            "s = Squeeze(m) out = Add(row, s) }> (x)";
        for (const char* ops :
             {"y = ReduceMax(x)", "y = Softmax <axis = 0> (x)", "m = ReduceMean(x, zero) y = Sub(x, m)",
              "t = Transpose(x) y = MatMul(x, t)", "y = Slice(x, back, far, zero, back)", "y = local.F(x)",
              "m = ReduceMean(x) y = Exp(m)", "q, s, z = DynamicQuantizeLinear(x) y = Cast <to = 1> (q)", inALoop}) {
            const Snapshot model =
                parse(text("g (float[batch,4] x) => (y) <int64[1] zero = {{0}}, int64[1] back = {{-1}}, "
                           "int64[1] far = {{-9223372036854775807}}> {{ {} }}",
                           ops) +
                      function("F (a) => (b) { b = LogSoftmax <axis = 0> (a) }"));
            QVERIFY2(isClose(orFail(runOn(ipuBackend(), model, {.ipus = 2, .replicas = 2, .microBatches = 2})),
                             orFail(runOn(cpuBackend(), model))),
                     ops);
        }
    }

    void manyIpusTrainTheSameWeightsAsOne_data() {
        QTest::addColumn<IpuSettings>("settings");
        QTest::newRow("one") << IpuSettings{};
        QTest::newRow("sharded") << IpuSettings{.ipus = 3};
        QTest::newRow("pipelined") << IpuSettings{.ipus = 3, .execution = Execution::Pipelined, .microBatches = 5};
        QTest::newRow("replicated") << IpuSettings{.ipus = 4, .replicas = 4};
        QTest::newRow("accumulated") << IpuSettings{.microBatches = 4, .batchSerialisation = 2};
        QTest::newRow("phased") << IpuSettings{.ipus = 2, .outlines = true, .execution = Execution::Phased};
        QTest::newRow("recomputed") << IpuSettings{.recomputing = Recomputing::Standard, .offloadsOptimiser = true};
        QTest::newRow("norms") << IpuSettings{.recomputing = Recomputing::Norms};
        QTest::newRow("all") << IpuSettings{.ipus = 4,
                                            .execution = Execution::Pipelined,
                                            .replicas = 2,
                                            .microBatches = 3,
                                            .recomputing = Recomputing::Stages};
    }

    void manyIpusTrainTheSameWeightsAsOne() {
        QFETCH(IpuSettings, settings);
        const Snapshot model = withSeededWeights(kNetwork);
        TrainingSetup setup = kSetup;
        for (const auto optimiser : {TrainingSetup::Optimiser::Sgd, TrainingSetup::Optimiser::AdamW}) {
            setup.optimiser = optimiser;
            const Array wanted = trainedWeights(model, examples(), setup, cpuBackend());
            QVERIFY(largestError(trainedWeights(model, examples(), setup, ipuBackend(), settings), wanted) < 2e-4);
            setup.epochs = 1;
            QVERIFY(largestError(trainedWeights(model, examples(), setup, cpuBackend()), wanted) > 0.01);
            setup.epochs = kSetup.epochs;
        }
    }

    void aLossThatIsASumAddsUpOverSlices() {
        Snapshot model = withSeededWeights(
            "g (float[batch,2] x, float[2,2] w) => (float[batch,2] y) { p = MatMul(x, w) y = Mul(p, p) }");
        model = orFail(markLoss(model, tensorNamed(*model, "y"), true));
        const DataSet data{noise({16, 2}, 1), noise({16, 2}, 2)};
        QVERIFY(
            isClose(trainedWeights(model, data, kSetup, ipuBackend(), {.ipus = 2, .replicas = 2, .microBatches = 2}),
                    trainedWeights(model, data, kSetup, cpuBackend())));
    }

    // One example each pulls w = 0 to 1 or to -1. Shared weights would stay where they are.
    void aWeightGroupLearnsFromItsOwnExamples() {
        const Snapshot model = parse("g (float[batch,1] x) => (float[batch,1] y) <float[1] w = {0}> { y = Mul(x, w) }");
        const DataSet data{floats({2, 1}, {1, 1}), floats({2}, {1, -1})};
        TrainingSetup setup = kSetup;
        setup.epochs = 1;
        const auto weightWith = [&](int groups) {
            return trainedWeights(model, data, setup, ipuBackend(), {.ipus = 2, .replicas = 2, .weightGroups = groups})
                .toVector<float>()
                .front();
        };
        QCOMPARE(weightWith(1), 0.0F);
        QCOMPARE(std::abs(weightWith(2)), 0.04F);
    }

    void batchNormalisationLearnsFromTheWholeBatch() {
        const Snapshot model = parse(R"(g (float[batch,1] x) => (float[batch,1] y)
            <float[1] mean = {0}, float[1] variance = {1}, float[1] s = {1}, float[1] b = {0}> {
            y = BatchNormalization <momentum = 0.5> (x, s, b, mean, variance) })");
        const DataSet data{noise({16, 1}, 1), noise({16, 1}, 2)};
        QVERIFY(
            isClose(trainedWeights(model, data, kSetup, ipuBackend(), {.ipus = 2, .replicas = 2, .microBatches = 2}),
                    trainedWeights(model, data, kSetup, cpuBackend())));
    }

    void aModelThatDoesNotFitIsRefusedWithItsTile() {
        const Snapshot model = parse("g (float[1,200000] x) => (y) <int64 axis = {1}> { y = CumSum(x, axis) }");
        const std::string message = runOn(ipuBackend(), model).error().text();
        QVERIFY(message.contains(ipu::describe(reportOf(model).verdict)));
        QVERIFY(message.contains("of IPU 0") && message.contains("too much"));
    }

    void aFaultInTheDataNamesItsOp() {
        const Snapshot model = parse("g (float[3] x, int64[1] i) => (y) { [pick] y = Gather(x, i) }");
        const Values given{{tensorNamed(*model, "i"), Array::list<int64_t>({5})}};
        QCOMPARE(runOn(ipuBackend(), model, {}, given).error().op, producerOf(*model, "y"));
    }

    void aGradientThatDependsOnlyOnTheBatchSizeAddsUpToo() {
        Snapshot model = parse(
            "g (float[batch,1] x) => (float y) <float[1] w = {0}> { s = Add(x, w) y = ReduceSum <keepdims = 0> (s) }");
        model = orFail(markLoss(model, tensorNamed(*model, "y"), true));
        const DataSet data{noise({16, 1}, 1), noise({16, 1}, 2)};
        QVERIFY(isClose(trainedWeights(model, data, kSetup, ipuBackend(), {.microBatches = 4}),
                        trainedWeights(model, data, kSetup, cpuBackend())));
    }

    void aBatchThatAnOpNeedsWholeIsNotCut() {
        const Snapshot model =
            parse("g (float[batch,1] x) => (y) <int64[2] sevens = {-1, 7}> { y = Reshape(x, sevens) }");
        QVERIFY(isClose(orFail(runOn(ipuBackend(), model, {.microBatches = 2})), orFail(runOn(cpuBackend(), model))));
    }
};

const bool kRegistered = registerSuite<IpuBackendTest>();

} // namespace tensorloom::test

#include "ipu_backend_test.moc"
