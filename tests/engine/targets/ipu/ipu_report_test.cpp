#include "engine/outline/outlining.h"
#include "engine/targets/ipu/placement.h"
#include "engine/targets/ipu/remedies.h"
#include "tests/engine/targets/ipu/networks.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <numeric>

namespace tensorloom::test {
namespace {

using namespace ipu;
using Execution = IpuSettings::Execution;
using Recomputing = IpuSettings::Recomputing;

const Bindings kLargeBatch{{"batch", 4096}};
const std::string kLargeProduct =
    "g (float16[600,512] a, float16[512,10000] b) => (float16[600,10000] y) { y = MatMul(a, b) }";

Snapshot convolutionalNetwork() {
    return withSeededWeights(R"(g (float[batch,3,16,16] x, float[16,3,3,3] f, float[16] c, float[16,16,3,3] e,
                                   float[16] s, float[16,10] w) => (float[batch,10] y) {
        a = Conv <pads = [1,1,1,1]> (x, f, c)  r = Relu(a)  m = MaxPool <kernel_shape = [2,2], strides = [2,2]> (r)
        b = Conv <pads = [1,1,1,1]> (m, e)  t = Add(b, m)  p = GlobalAveragePool(t)  v = Flatten(p)
        n = LayerNormalization(v, s)  z = MatMul(n, w)  y = Softmax(z) })");
}

std::vector<IpuSettings> variedSettings() {
    return {{},
            {.chip = IpuSettings::Chip::Gc2, .memoryProportion = 0, .storesFloat16 = true, .outlines = true},
            {.ipus = 3, .isTraining = true, .recomputing = Recomputing::Standard, .offloadsOptimiser = true},
            {.ipus = 4, .isTraining = true, .execution = Execution::Pipelined, .replicas = 2, .microBatches = 4},
            {.ipus = 2, .isTraining = true, .outlines = true, .execution = Execution::Phased, .batchSerialisation = 2}};
}

int64_t bytesOf(const Report& report, MemoryKind kind) {
    int64_t bytes = 0;
    for (const Ipu& device : report.ipus)
        for (const Tile& tile : device.tiles)
            bytes += tile.bytesByKind[std::to_underlying(kind)];
    return bytes;
}

} // namespace

class IpuReportTest : public QObject {
    Q_OBJECT

private slots:
    void mapsTensorsLinearlyAsPopLibsDoes() {
        const TileShares::Run chip{0, 1472, 1472};
        const TileShares few = TileShares::linear(chip, 100, 4);
        QCOMPARE((Shape{few.at(0), few.at(1), few.at(2), few.at(3)}), (Shape{32 * 4, 34 * 4, 34 * 4, 0}));
        QCOMPARE(TileShares::linear(chip, 1000, 2).run().count, 15);
        QCOMPARE(TileShares::linear(chip, 540'000, 4).run().count, 1468);
        QCOMPARE(TileShares::linear(chip, 540'000, 4).most(), 368 * 4);
    }

    void namesTheOpsThatMixTheExamplesOfACutBatch() {
        const IpuSettings cut{.microBatches = 2};
        const auto graphWith = [](const std::string& ops) {
            return parse(
                text("g (float[batch,4] x) => (y) <int64[1] rows = {{0}}, int64[1] columns = {{1}}> {{ {} }}", ops));
        };
        for (const char* ops : {"y = Softmax <axis = 0> (x)", "y = LogSoftmax <axis = -2> (x)", "y = CumSum(x, rows)",
                                "m = ReduceMean(x, rows) n = Neg(m) y = Add(x, n)"}) {
            const Snapshot model = graphWith(ops);
            const Report report = reportOf(model, cut);
            QCOMPARE(report.mixing.size(), 1);
            QCOMPARE(report.mixing.front().op, producerOf(*model, "y"));
            QVERIFY(reportOf(model, {}, kLargeBatch).mixing.empty());
        }
        for (const char* ops : {"y = Softmax(x)", "y = ReduceMean(x)", "m = ReduceMean(x, columns) y = Sub(x, m)",
                                "s = Shape(x) y = Reshape(x, s)"})
            QVERIFY2(reportOf(graphWith(ops), cut).mixing.empty(), ops);
        QVERIFY(reportOf(convolutionalNetwork(), {.isTraining = true, .microBatches = 2}).mixing.empty());
    }

    void bytesSentEqualBytesReceivedInEachExchange() {
        for (const IpuSettings& settings : variedSettings()) {
            const Report report = reportOf(convolutionalNetwork(), settings, {{"batch", 16}});
            const auto overTiles = [&](const std::vector<TileShares>& lists) {
                std::vector<int64_t> tiles(report.chip().tiles);
                for (const TileShares& list : lists)
                    list.addTo(tiles);
                return std::reduce(tiles.begin(), tiles.end());
            };
            int exchanges = 0;
            for (const Superstep& superstep : report.supersteps) {
                if (superstep.cycles.host > 0)
                    continue;
                QCOMPARE(overTiles(superstep.sent), overTiles(superstep.received));
                QCOMPARE(superstep.receivedBytes(), overTiles(superstep.received));
                QCOMPARE(superstep.cycles.exchange > 0, superstep.receivedBytes() > 0);
                exchanges += superstep.cycles.exchange > 0 ? 1 : 0;
            }
            QVERIFY(exchanges > 5);
        }
    }

    void aTilesPeakIsWhatItsAllocationsAddUpTo() {
        for (const IpuSettings& settings : variedSettings()) {
            const Report report = reportOf(convolutionalNetwork(), settings, {{"batch", 16}});
            for (const TileId id :
                 {report.verdict.fullest, TileId{0, 0}, TileId{settings.ipusPerReplica() - 1, 1200}}) {
                const Tile& tile = report.tile(id);
                int64_t listed = 0;
                for (const TileItem& item : contentsOf(report, id))
                    listed += item.bytes;
                QCOMPARE(listed, tile.bytes);
                QCOMPARE(std::reduce(tile.bytesByKind.begin(), tile.bytesByKind.end()), tile.bytes);
                QCOMPARE(std::ranges::max(bytesOverTime(report, id)), tile.bytes);
            }
        }
    }

    void theSuperstepsMakeUpTheRun() {
        const Report report = reportOf(convolutionalNetwork(), {.ipus = 2, .isTraining = true});
        int64_t clock = 0;
        for (const Superstep& superstep : report.supersteps) {
            QCOMPARE(superstep.start, clock);
            clock += superstep.repeats * superstep.cycles.total();
        }
        QCOMPARE(clock, report.verdict.cycles.total());
    }

    // One tile works through a whole row of a running sum.
    void aModelWhoseTotalFitsButWhichOverfillsOneTileFails() {
        const Snapshot model =
            parse("g (float[1,200000] x) => (float[1,200000] y) <int64 axis = {1}> { y = CumSum(x, axis) }");
        const Report report = reportOf(model);
        QVERIFY(!report.verdict.fits());
        QCOMPARE(report.verdict.overfullTiles, 1);
        QVERIFY(report.verdict.totalBytes < report.verdict.capacityBytes / 100);
        QCOMPARE(contentsOf(report, report.verdict.fullest).front().allocation->op, producerOf(*model, "y"));
        QVERIFY(reportText(report).contains(text("tile {} of IPU 0", report.verdict.fullest.tile)));
    }

    void aLowerProportionTradesCyclesForMemory() {
        const Snapshot model = parse(kLargeProduct);
        const Report roomy = reportOf(model);
        const Report tight = reportOf(model, {.memoryProportion = 0.1});
        QVERIFY(tight.verdict.fullestBytes < roomy.verdict.fullestBytes / 2);
        QVERIFY(tight.verdict.cycles.total() > roomy.verdict.cycles.total());
        const Snapshot chosen = orFail(setMemoryProportion(model, std::array{producerOf(*model, "y")}, 0.1));
        QCOMPARE(reportOf(chosen).verdict.fullestBytes, tight.verdict.fullestBytes);
    }

    void halfPartialsUseTheWholeMatrixUnit() {
        const Snapshot model = parse(kLargeProduct);
        const int64_t half = reportOf(model, {.partials = Partials::Half}).verdict.cycles.compute;
        QVERIFY(half < reportOf(model).verdict.cycles.compute * 2 / 3);
        QCOMPARE(
            reportOf(setPartials(model, std::array{producerOf(*model, "y")}, Partials::Half)).verdict.cycles.compute,
            half);
    }

    void automaticShardingBalancesAndCopiesWhatCrosses() {
        const Snapshot model = layeredNetwork(4, 256);
        const Report report = reportOf(model, {.ipus = 2}, {{"batch", 8}});
        QCOMPARE(report.ipuOf.at(producerOf(*model, "p2")), 0);
        QCOMPARE(report.ipuOf.at(producerOf(*model, "p3")), 1);
        QCOMPARE(report.crossings.size(), 1);
        QCOMPARE(report.crossings.front().bytes, 8 * 256 * 4);
    }

    void opsGoWhereTheyArePlacedAndTheLossFollows() {
        Snapshot model = layeredNetwork(2, 16);
        model = orFail(placeOnIpu(model, std::array{producerOf(*model, "s2"), producerOf(*model, "h2")}, 1));
        IpuSettings settings = ipuSettingsOf(*model);
        QCOMPARE(settings.ipus, 2);
        settings.isTraining = true;
        const Report report = reportOf(model, settings);
        std::vector<Crossing> crossings = report.crossings;
        std::erase_if(crossings,
                      [](const Crossing& crossing) { return crossing.bytes == 4; }); // the optimiser's factors
        QCOMPARE(crossings.size(), 2);
        QCOMPARE(crossings.front().tensor, tensorNamed(*model, "p2"));
        QCOMPARE(crossings.back().to, 0);
        QCOMPARE(placementOf((*shardAutomatically(model))[producerOf(*model, "h2")]).ipu, std::nullopt);
    }

    void aPipelineStashesAsPopartDoes() {
        IpuSettings settings{.ipus = 4, .isTraining = true, .execution = Execution::Pipelined, .microBatches = 8};
        const Snapshot model = layeredNetwork(12, 64);
        const Report report = reportOf(model, settings, kLargeBatch);
        const auto each = [&](auto field) {
            return report.pipeline.stages | std::views::transform(field) | std::ranges::to<Shape>();
        };
        QCOMPARE(each(&Pipeline::Stage::stashDepth), (Shape{7, 5, 3, 0, 0, 0, 0}));
        QCOMPARE(each(&Pipeline::Stage::ipu), (Shape{0, 1, 2, 3, 2, 1, 0}));
        QCOMPARE(report.pipeline.slotCycles.size(), 8 + 7 - 1);

        settings.recomputing = Recomputing::Stages;
        QVERIFY(bytesOf(reportOf(model, settings, kLargeBatch), MemoryKind::Stashes) <
                bytesOf(report, MemoryKind::Stashes) * 2 / 3);
        settings = {.ipus = 4, .isTraining = true, .microBatches = 8};
        QVERIFY(reportOf(model, settings, kLargeBatch).verdict.cycles.total() > report.verdict.cycles.total());
    }

    void recomputingAndSerialisingSaveActivations() {
        const Snapshot model = layeredNetwork(24, 64);
        const Report plain = reportOf(model, {.isTraining = true}, kLargeBatch);
        for (const IpuSettings& settings : {IpuSettings{.isTraining = true, .recomputing = Recomputing::Standard},
                                            IpuSettings{.isTraining = true, .batchSerialisation = 2}}) {
            const Report report = reportOf(model, settings, kLargeBatch);
            QVERIFY(bytesOf(report, MemoryKind::Activations) < bytesOf(plain, MemoryKind::Activations) * 2 / 3);
            QVERIFY(report.verdict.cycles.compute > plain.verdict.cycles.compute);
        }
    }

    void aGradientIsAppliedBeforeTheNextIsMade() {
        const Report report = reportOf(layeredNetwork(8, 512), {.isTraining = true}, {{"batch", 2}});
        QVERIFY(bytesOf(report, MemoryKind::Activations) < bytesOf(report, MemoryKind::Weights) * 3 / 4);
    }

    void phasesStreamWeightsAndTwoIpusHideTheWait() {
        const Snapshot model = layeredNetwork(8, 256);
        const Report resident = reportOf(model, {}, kLargeBatch);
        const Report phased = reportOf(model, {.execution = Execution::Phased}, kLargeBatch);
        QVERIFY(bytesOf(phased, MemoryKind::Weights) < bytesOf(resident, MemoryKind::Weights) / 3);
        QVERIFY(phased.verdict.cycles.host > resident.verdict.cycles.host);
        QVERIFY(reportOf(model, {.ipus = 2, .execution = Execution::Phased}, kLargeBatch).verdict.cycles.host <
                phased.verdict.cycles.host);
    }

    void onlyReplicasThatShareWeightsReduceTheirGradients() {
        const auto reductions = [](int groups) {
            const Report report =
                reportOf(layeredNetwork(2, 16), {.ipus = 2, .isTraining = true, .replicas = 2, .weightGroups = groups});
            return std::ranges::count_if(report.steps,
                                         [](const Step& step) { return step.name.starts_with("All-reduce"); });
        };
        QCOMPARE(reductions(1), 4);
        QCOMPARE(reductions(2), 0);
    }

    void outliningSavesCodeAndCostsCopies() {
        const Snapshot model = layeredNetwork(8, 256);
        const Bindings sizes{{"batch", 256}};
        const Report flat = reportOf(model, {}, sizes);
        const Snapshot withFunctions = orFail(outlineRepeats(model, findRepeats(*model, model->mainGraph)));
        for (const Report& report : {reportOf(model, {.outlines = true}, sizes), reportOf(withFunctions, {}, sizes)}) {
            const auto codeIn = [](const Report& of) {
                return bytesOf(of, MemoryKind::Code) + bytesOf(of, MemoryKind::VertexState);
            };
            QVERIFY(report.outlining.codeBytesSaved > 0 && report.outlining.copyCycles > 0);
            QCOMPARE(codeIn(flat) - codeIn(report), report.outlining.codeBytesSaved);
            QCOMPARE(report.verdict.cycles.total() - flat.verdict.cycles.total(), report.outlining.copyCycles);
        }
    }

    void ipusShareNoCode() {
        const Snapshot model = layeredNetwork(2, 256);
        QVERIFY(reportOf(model, {.outlines = true}).outlining.blocks > 0);
        QCOMPARE(reportOf(model, {.ipus = 2, .outlines = true}).outlining.blocks, 0);
    }

    void aRemedyDoesWhatItPromised() {
        const Snapshot model = orFail(setIpuSettings(layeredNetwork(6, 512), {.isTraining = true}));
        const Report report = orFail(makeReport(model, {kLargeBatch}));
        const std::vector<Remedy> remedies = remediesFor(report);
        QVERIFY(remedies.size() >= 7);
        for (const Remedy& remedy : remedies) {
            const Verdict promised = orFail(tryRemedy(report, remedy)).verdict;
            const Verdict applied =
                orFail(makeReport(orFail(setIpuSettings(model, remedy.settings)), {kLargeBatch})).verdict;
            QCOMPARE(describeEffect(report.verdict, applied), describeEffect(report.verdict, promised));
            QVERIFY2(promised.fullestBytes != report.verdict.fullestBytes, remedy.title.c_str());
        }
    }

    void whatTheIpuCannotRunIsFlagged() {
        const Snapshot model =
            parse("g (float[N] x) => (float[N] y) { d = Cast <to = 11> (x) r = Relu(x) y = local.Odd(r, d) }");
        const Report report = reportOf(model);
        QCOMPARE(report.unsupported.size(), 2);
        QVERIFY(reportText(report).contains("no float64"));
        QCOMPARE(report.assumed, std::set<std::string>{"N"});
        QVERIFY(reportOf(emptyModel(), {.ipus = 2, .execution = Execution::Pipelined}).verdict.fits());
    }

    void faultsAreNamed() {
        const Snapshot broken = parse("g (float[2] x, float[3] z) => (float[2] y) { [sum] y = Add(x, z) }");
        QVERIFY(makeReport(broken).error().text().contains("'sum'"));
        QVERIFY(checkSettings({.ipus = 17}).error().message.contains("from 1 to 16"));
        QVERIFY(checkSettings({.ipus = 3, .replicas = 2}).error().message.contains("2 replicas"));
        QVERIFY(!checkSettings({.memoryProportion = std::nan("")}));
        const Snapshot model = layeredNetwork(2, 4);
        const Snapshot placed = orFail(placeOnIpu(model, std::array{producerOf(*model, "h2")}, 3));
        QCOMPARE(makeReport(placed, {.settings = IpuSettings{.ipus = 2}}).error().op, producerOf(*model, "h2"));
    }
};

const bool kRegistered = registerSuite<IpuReportTest>();

} // namespace tensorloom::test

#include "ipu_report_test.moc"
