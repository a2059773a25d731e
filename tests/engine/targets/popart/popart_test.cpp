#include "engine/base/platform.h"
#include "engine/base/process.h"
#include "engine/graph/model_edit.h"
#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/session.h"
#include "engine/targets/ipu/placement.h"
#include "engine/targets/ipu/report.h"
#include "engine/targets/popart/popart_backend.h"
#include "engine/targets/popart/popart_export.h"
#include "engine/targets/popart/support.h"
#include "tests/engine/ops/cases.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

namespace tensorloom::test {
namespace {

const Bindings kSizes{{"N", 2}, {"H", 7}, {"W", 6}, {"T", 5}};

constexpr const char* kNetwork = R"(g (float[N,3] x) => (float[N,3] y)
    <float[3,3] w = {1, 2, 3, -1, 0, 1, 2, -2, 0.5}, float[3] s = {1, 2, 3}, float two = {2}> {
        a = MatMul(x, w)
        b = LayerNormalization(a, s)
        c = Gelu <approximate = "tanh"> (b)
        turned = Transpose(w)
        d = MatMul(c, turned)
        e = Mul(d, two)
        y = Add(e, x)
    })";

Snapshot withSettings(const Snapshot& model, const IpuSettings& settings) {
    ModelEdit edit(model);
    annotate(edit.changeModel(),
             [&](ModelAnnotations& notes) { notes.ipu = std::make_shared<const IpuSettings>(settings); });
    for (const auto& [index, op] : std::views::enumerate(model->main().ops))
        annotate(edit.change(op), [&](OpAnnotations& notes) {
            notes.placement = std::make_shared<const IpuPlacement>(index < 3 ? 0 : settings.ipusPerReplica() - 1);
        });
    return edit.finish();
}

Snapshot lowered(const Snapshot& model) {
    return orFail(lowerForPopart(model, {kSizes})).model;
}

bool computesTheSame(const Snapshot& model, const Snapshot& other) {
    const std::vector<Value> inputs = inputsAt(*model, kSizes);
    return std::ranges::equal(run(other, inputs), run(model, inputs),
                              [](const Value& a, const Value& b) { return isClose(a.array(), b.array()); });
}

Result<Value> runOnDevice(const Snapshot& model, const Value& input) {
    return Session(model, popartBackend())
        .run({{{tensorNamed(*model, "x"), input}}})
        .and_then([&](const RunResult& result) { return result.value(tensorNamed(*model, "y")); });
}

} // namespace

class PopartTest : public QObject {
    Q_OBJECT

private slots:
    void init() {
        qputenv("PYTHONPATH", projectFile("tests/engine/targets/popart/stand_in").c_str());
        qputenv("PYTHONDONTWRITEBYTECODE", "1");
        for (const char* name : {"STAND_IN_IPUS", "STAND_IN_BYTES", "TENSORLOOM_PYTHON"})
            qunsetenv(name);
    }

    void everyOpIsLoweredExactlyOrRefused_data() {
        QTest::addColumn<OpCase>("row");
        for (const OpCase& row : readCases("shapes.txt"))
            QTest::newRow(row.place.c_str()) << row;
    }
    void everyOpIsLoweredExactlyOrRefused() {
        QFETCH(OpCase, row);
        const Snapshot model = row.model();
        const Result<PopartModel> result = lowerForPopart(model, {kSizes});
        if (!result) {
            QVERIFY2(result.error().message.contains("cannot be lowered") ||
                         result.error().message.contains("no way to say"),
                     result.error().text().c_str());
            return;
        }
        for (const OpId op : result->model->main().ops)
            QVERIFY(popart::hasOp((*result->model)[op]));
        QCOMPARE(problemsOf(*result->model), "");
        if (!row.ops.contains("Random") && !row.ops.contains("Bernoulli"))
            QVERIFY(computesTheSame(model, result->model));
    }

    void loopsAndSequencesDissolve() {
        const Snapshot model = parse(R"(g (float[N,T] x) => (float[T,N] y, float[N,T] z)
            <int64 zero = {0}, int64 one = {1}, int64 three = {3}, bool yes = {1}> {
                shape = Shape(x)
                length = Gather(shape, one)
                none = SequenceEmpty()
                columns = Loop <body = b (int64 i, bool c, seq(float[N]) before) => (bool goes, seq(float[N]) after) {
                    goes = Identity(c)
                    column = Gather <axis = 1> (x, i)
                    after = SequenceInsert(before, column)
                }> (length, yes, none)
                y = ConcatFromSequence <axis = 0, new_axis = 1> (columns)
                last, z = Loop <body = w (int64 j, bool d, int64 n, float[N,T] v) => (bool more, int64 m, float[N,T] u) {
                    m = Add(n, one)
                    more = Less(m, three)
                    u = Tanh(v)
                }> ("", yes, zero, x)
            })");
        const Snapshot flat = lowered(model);
        QVERIFY(!opTypes(*flat).contains("Loop"));
        QVERIFY(opTypes(*flat).ends_with("Concat Tanh Tanh Tanh"));
        QVERIFY(computesTheSame(model, flat));
    }

    void listsEveryOpThatCannotBeLowered() {
        const Snapshot model = parse(R"(g (float[N,3,3] x) => (float[] a, int64[] c, int64[] d) {
            [first] a = Det(x)
            [second] b = NonZero(x)
            [innocent] c = Neg(b)
            [third] d = ArgMax <select_last_index = 1> (x)
        })");
        const Diagnostic problem = lowerForPopart(model).error();
        for (const char* name : {"first", "second", "third"})
            QVERIFY2(problem.message.contains(name), problem.message.c_str());
        QVERIFY(!problem.message.contains("innocent"));
    }

    void placementIsWrittenAndReadBack() {
        const TemporaryFolder folder;
        const Snapshot model = withSettings(parse(kNetwork), {.ipus = 2,
                                                              .memoryProportion = 0.3,
                                                              .partials = Partials::Half,
                                                              .execution = IpuSettings::Execution::Pipelined});
        orFail(exportForPopart(model, folder.path() / "m.onnx", {kSizes}));
        const Snapshot opened = orFail(openModel(folder.path() / "m.onnx")).model;
        QCOMPARE(ipuSettingsOf(*opened).ipus, 2);
        QCOMPARE(ipuSettingsOf(*opened).execution, IpuSettings::Execution::Pipelined);
        QCOMPARE(placementOf((*opened)[producerOf(*opened, "a")]), (IpuPlacement{0, 0.3, true}));
        QCOMPARE(annotationsOf((*opened)[producerOf(*opened, "y")]).stage, 1);
        QVERIFY(computesTheSame(model, opened));
        QCOMPARE(orFail(encodeModel(*opened)), orFail(MappedFile::open(folder.path() / "m.onnx"))->bytes());
    }

    void followsTheAutomaticPlacement() {
        using enum IpuSettings::Execution;
        for (const IpuSettings::Execution execution : {Sharded, Pipelined, Phased}) {
            const Snapshot model = orFail(ipu::setIpuSettings(parse(kNetwork), {.ipus = 2, .execution = execution}));
            const ipu::Report report = orFail(ipu::makeReport(model, {kSizes}));
            const PopartModel result = orFail(lowerForPopart(model, {kSizes}));
            std::set<int64_t> used;
            for (const char* tensor : {"a", "d", "e", "y"}) {
                const Op& op = (*result.model)[producerOf(*result.model, tensor)];
                const int64_t written = std::get<int64_t>(findAttribute(op.attributes, "__ipu_number")->value);
                QCOMPARE(written, report.ipuOf.at(producerOf(*model, tensor)));
                used.insert(written);
            }
            QCOMPARE(used.size(), 2);
            QCOMPARE(result.stages > 1, execution == Pipelined);
            QCOMPARE(result.phases > 1, execution == Phased);
            const Value input = inputsAt(*model, kSizes).front();
            QVERIFY(isClose(orFail(runOnDevice(model, input)).array(), run(model, {input}).front().array()));
        }
    }

    void aConstantMayBePlaced() {
        const Snapshot model = parse("g () => (float y) { y = Constant <__ipu_number = 1, value = float {2}> () }");
        QCOMPARE(valuesText(run(model).front()), "2");
        QVERIFY(constantOf(*model, tensorNamed(*model, "y")));
    }

    void leavesSomeoneElsesScriptAlone() {
        const TemporaryFolder folder;
        orFail(writeFile(folder.path() / "m.py", "import torch"));
        QVERIFY(exportForPopart(parse(kNetwork), folder.path() / "m.onnx").error().text().contains("m.py"));
        QCOMPARE(orFail(MappedFile::open(folder.path() / "m.py"))->bytes(), "import torch");
        for (int time = 0; time < 2; ++time)
            QVERIFY(exportForPopart(parse(kNetwork), folder.path() / "other.onnx"));
    }

    void theDeviceRunsAReplicatedPipeline() {
        QVERIFY(canImportPopart({}));
        const Snapshot model =
            withSettings(parse(kNetwork),
                         {.ipus = 4, .execution = IpuSettings::Execution::Pipelined, .replicas = 2, .microBatches = 3});
        const Value input = inputsAt(*model, {{"N", 12}}).front();
        QVERIFY(isClose(orFail(runOnDevice(model, input)).array(), run(model, {input}).front().array()));
    }

    void theDeviceSaysWhyItCannotRun() {
        const Value input = floats({1, 3}, {1, 2, 3});
        qputenv("STAND_IN_BYTES", "10");
        QVERIFY(runOnDevice(parse(kNetwork), input).error().message.contains("does not fit"));
        qputenv("STAND_IN_IPUS", "0");
        QVERIFY(runOnDevice(parse(kNetwork), input).error().message.contains("no free device"));
        qputenv("TENSORLOOM_PYTHON", "no-such-python");
        QVERIFY(!canImportPopart({}));
        QVERIFY(runOnDevice(parse(kNetwork), input).error().message.contains("no-such-python cannot be started"));
    }

    void theScriptTrainsWhateverThingsAreNamed() {
        const TemporaryFolder folder;
        ModelEdit edit(withSettings(parse(kNetwork), {.ipus = 2,
                                                      .isTraining = true,
                                                      .execution = IpuSettings::Execution::Pipelined,
                                                      .recomputing = IpuSettings::Recomputing::Stages,
                                                      .offloadsOptimiser = true}));
        edit.renameTensor(tensorNamed(edit.model(), "x"), "\"\\\n# end\nä");
        const Snapshot model = edit.finish();
        const Snapshot flat = lowered(model);
        std::set<std::string> trained;
        for (const TensorId weights : flat->main().weights)
            trained.insert((*flat)[weights].name);
        QCOMPARE(trained, (std::set<std::string>{"s", "w"}));

        orFail(exportForPopart(model, folder.path() / "popart.onnx", {kSizes}));
        const ProcessOutcome outcome = orFail(runProcess(
            {"python3", folder.path() / "popart.py", "--ipu-model", "--save", folder.path() / "trained.onnx"}));
        QVERIFY2(outcome.hasSucceeded && outcome.output.contains("epoch 1: loss"), outcome.output.c_str());
        QVERIFY(std::filesystem::exists(folder.path() / "trained.onnx"));
    }

    void aProcessCanBeStopped() {
        std::stop_source stop;
        stop.request_stop();
        QVERIFY(runProcess({"sleep", "600"}, stop.get_token()).error().message.contains("stopped"));
    }

    void float16StorageIsExported() {
        const Snapshot model = withSettings(parse(kNetwork), {.storesFloat16 = true});
        const Snapshot half = lowered(model);
        QCOMPARE(typeOf(*half, "w"), "f16 3×3");
        const std::vector<Value> inputs = inputsAt(*model, kSizes);
        QVERIFY(isClose(run(half, inputs).front().array(), run(model, inputs).front().array(), 0.02));
    }

    void eachWeightGroupIsExportedWithItsOwnWeights() {
        const TemporaryFolder folder;
        const Snapshot model =
            withSettings(parse(kNetwork), {.ipus = 4, .isTraining = true, .replicas = 4, .weightGroups = 2});
        orFail(exportForPopart(model, folder.path() / "m.onnx", {{{"N", 8}}}));
        QCOMPARE(typeOf(*orFail(openModel(folder.path() / "m.onnx")).model, "w"), "f32 2×3×3");
        QVERIFY(orFail(MappedFile::open(folder.path() / "m.onnx"))->bytes().contains("__comm_group_size/w"));
    }

    void aBatchThatIsMixedIsNotCut() {
        const auto inputOf = [](int axis) {
            const Snapshot model = parse(text("g (float[N,3] x) => (y) {{ y = Softmax <axis = {}> (x) }}", axis));
            return typeOf(*lowered(withSettings(model, {.microBatches = 2})), "x");
        };
        QCOMPARE(inputOf(1), "f32 1×3");
        QCOMPARE(inputOf(0), "f32 2×3");
    }

    void whatPopartReadsDifferentlyIsRewrittenOrRefused() {
        for (const auto& [ops, unwanted] :
             {std::pair{"y = Round(x)", "Round"},
              {"y = Slice(x, zero, nine, last, two)", "Slice"},
              {"y = ConvTranspose <dilations = [2]> (x, k)", "ConvTranspose"},
              {"y = Conv <auto_pad = \"SAME_UPPER\", dilations = [2]> (x, k)", "auto_pad"},
              {"y = RNN <hidden_size = 1, direction = \"reverse\"> (x, w, r)", "direction"}}) {
            const Snapshot model = parse(
                text("g (float[2,1,5] x) => (y) <int64[1] zero = {{0}}, int64[1] nine = {{9}}, int64[1] last = {{-1}}, "
                     "int64[1] two = {{2}}, float[1,1,2] k = {{1, 2}}, float[1,1,5] w = {{1, 2, 0, -1, 1}}, "
                     "float[1,1,1] r = {{1}}> {{ {} }}",
                     ops));
            const Snapshot flat = lowered(model);
            for (const OpId op : flat->main().ops)
                QVERIFY2((*flat)[op].type != unwanted && !findAttribute((*flat)[op].attributes, unwanted), ops);
            QVERIFY2(computesTheSame(model, flat), ops);
        }
        const Snapshot cubic = parse(R"(g (float[1,1,2,2] x) => (y) <float[4] s = {1, 1, 2, 2}> {
            [grow] y = Resize <mode = "cubic", cubic_coeff_a = -0.5> (x, "", s) })");
        QVERIFY(lowerForPopart(cubic).error().text().contains("grow"));
    }

    void aPlainExportHasThePresentPlacement() {
        const TemporaryFolder folder;
        orFail(exportForPopart(withSettings(parse(kNetwork), {.ipus = 2}), folder.path() / "m.onnx", {kSizes}));
        ModelEdit edit(orFail(openModel(folder.path() / "m.onnx")).model);
        annotate(edit.change(producerOf(edit.model(), "a")),
                 [](OpAnnotations& notes) { notes.placement = std::make_shared<const IpuPlacement>(1); });
        orFail(exportModel(edit.finish(), folder.path() / "plain.onnx"));
        const Snapshot plain = orFail(openModel(folder.path() / "plain.onnx")).model;
        QCOMPARE(placementOf((*plain)[producerOf(*plain, "a")]).ipu, 1);
    }
};

const bool kRegistered = registerSuite<PopartTest>();

} // namespace tensorloom::test

#include "popart_test.moc"
