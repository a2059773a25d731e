#include "engine/targets/ipu/fit.h"
#include "engine/targets/ipu/layer_figures.h"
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
        QCOMPARE(std::ranges::count_if(
                     layers,
                     [](const ipu::LayerFigures& layer) { return layer.op && layer.lastingBytes >= 2048 * 2048 * 4; }),
                 6);
        QCOMPARE(std::ranges::fold_left(layers | std::views::transform(&ipu::LayerFigures::bytesOnFullest), int64_t{0},
                                        std::plus()),
                 report.verdict.fullestBytes);
    }
};

const bool kRegistered = registerSuite<IpuFitTest>();

} // namespace tensorloom::test

#include "ipu_fit_test.moc"
