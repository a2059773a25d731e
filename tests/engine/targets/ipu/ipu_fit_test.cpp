#include "engine/targets/ipu/fit.h"
#include "engine/targets/ipu/layer_figures.h"
#include "engine/targets/ipu/placement.h"
#include "tests/engine/targets/ipu/networks.h"
#include "tests/support/suites.h"

namespace tensorloom::test {

class IpuFitTest : public QObject {
    Q_OBJECT

    // Its training step is too large for one GC2 as it stands.
    const Snapshot m_model = layeredNetwork(6, 2048);
    const IpuSettings m_given{.chip = IpuSettings::Chip::Gc2, .isTraining = true};
    const Bindings m_sizes{{"batch", 16}};

private slots:
    void whatItFindsFitsAndBeatsEveryRemedyAtOnce() {
        QVERIFY(!reportOf(m_model, m_given, m_sizes).verdict.fits());
        const ipu::Fit fit = orFail(ipu::findFit(m_model, {m_sizes, m_given}));
        const ipu::Verdict found = reportOf(m_model, fit.best()->settings, m_sizes).verdict;
        QVERIFY(found.fits() && fit.best()->settings.ipus == 1);
        const IpuSettings all{.chip = m_given.chip,
                              .isTraining = true,
                              .memoryProportion = 0.15,
                              .outlines = true,
                              .batchSerialisation = 16,
                              .recomputing = IpuSettings::Recomputing::Standard,
                              .offloadsOptimiser = true};
        QVERIFY(found.examplesPerSecond() > reportOf(m_model, all, m_sizes).verdict.examplesPerSecond());
    }

    void itSaysWhereFewerIpusWouldDo() {
        const ipu::Fit fit = orFail(ipu::findFit(layeredNetwork(2, 64), {m_sizes, IpuSettings{.ipus = 4}}));
        QCOMPARE(fit.best()->settings.ipus, 4);
        QCOMPARE(fit.onFewest.value().settings.ipus, 1);
    }

    void sharesMoveTheCutBetweenIpus() {
        const auto opsOnTheFirst = [&](const std::string& shares) {
            return std::ranges::count(
                reportOf(m_model, {.ipus = 2, .shares = shares}, m_sizes).ipuOf | std::views::values, 0);
        };
        QCOMPARE_LT(opsOnTheFirst("1, 5"), opsOnTheFirst(""));
        QCOMPARE_GT(opsOnTheFirst("80%:20%"), opsOnTheFirst(""));
        QVERIFY(ipu::checkSettings({.shares = "0.4 0.6"}).error().message.contains("'0.4' is none"));
    }

    void itMovesTheCutsOfAPipelineThatWaitsForOneStage() {
        const Snapshot model = layeredNetwork(8, 4096);
        const IpuSettings given{.chip = IpuSettings::Chip::Gc2, .ipus = 3};
        const ipu::Fit fit = orFail(ipu::findFit(model, {{{"batch", 64}}, given}));
        QVERIFY(fit.best()->verdict.fits() && !fit.best()->settings.shares.empty());
    }

    void aStoppedSearchKeepsItsBest() {
        const std::stop_source stop;
        const ipu::Fit fit =
            orFail(ipu::findFit(m_model, {m_sizes, m_given, stop.get_token()}, [&](const ipu::Fit& sofar) {
                if (sofar.best()->verdict.fits())
                    stop.request_stop();
            }));
        QVERIFY(fit.best() == &fit.tried.back() && fit.best()->verdict.fits());
    }

    void theLayersAddUpToTheReport() {
        const ipu::Report report = reportOf(m_model, m_given, m_sizes);
        const std::vector<ipu::LayerFigures> layers = ipu::figuresByLayer(report);
        QCOMPARE(std::ranges::count_if(layers,
                                       [](const ipu::LayerFigures& layer) {
                                           return layer.lastingBytes >= 3 * 2048 * 2048 * 4; /* with two moments */
                                       }),
                 6);
        QCOMPARE(std::ranges::fold_left(layers | std::views::transform(&ipu::LayerFigures::bytesOnFullest), int64_t{0},
                                        std::plus()),
                 report.verdict.fullestBytes);
    }
};

const bool kRegistered = registerSuite<IpuFitTest>();

} // namespace tensorloom::test

#include "ipu_fit_test.moc"
