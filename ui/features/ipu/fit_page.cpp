// The search for settings that fit, and its few best as a plot and a list.

#include "engine/targets/ipu/fit.h"
#include "ui/document/document.h"
#include "ui/features/ipu/estimator.h"
#include "ui/features/ipu/pages.h"
#include "ui/features/ipu/tables.h"
#include "ui/kit/controls.h"
#include "ui/kit/elided_label.h"
#include "ui/kit/layouts.h"
#include "ui/kit/plot.h"
#include "ui/kit/theme.h"

#include <QMouseEvent>
#include <QPainter>
#include <QPushButton>
#include <QTreeWidget>

#include <cmath>

namespace tensorloom::ui {
namespace {

constexpr size_t kCandidatesListed = 5;

void applyCandidate(Document& document, const ipu::Candidate& candidate) {
    document.apply(
        {"set_ipus", changedFields(toArgument(ipuSettingsOf(document.model())), toArgument(candidate.settings))},
        "Apply the Fit");
}

class FitPlot : public Plot {
public:
    explicit FitPlot(Estimator& estimator)
        : Plot("Speed against the fullest tile", "Each point is a choice of settings. Click one to apply it.",
               {56, kHeadHeight + 10, 18, kFootHeight + 6}),
          m_estimator(estimator) {
        setMinimumHeight(140);
    }

private:
    static constexpr double kFullestShown = 1.5; // of a tile

    bool hasData() const override { return m_estimator.fit().best() != nullptr; }

    // The powers of ten around all speeds.
    std::pair<double, double> decades() const {
        const auto [slowest, fastest] =
            std::ranges::minmax(m_estimator.fit().tried | std::views::transform([](const ipu::Candidate& each) {
                                    return decadeOf(each.verdict);
                                }));
        return {std::floor(slowest), std::floor(fastest) + 1};
    }

    static double decadeOf(const ipu::Verdict& verdict) {
        return std::log10(std::max(1e-9, verdict.examplesPerSecond()));
    }

    double yOf(double decade) const {
        const auto [lowest, highest] = decades();
        return area().bottom() - area().height() * (decade - lowest) / (highest - lowest);
    }

    QPointF pointOf(const ipu::Verdict& verdict) const {
        const double fullness =
            std::min(kFullestShown, static_cast<double>(verdict.fullestBytes) / static_cast<double>(verdict.tileBytes));
        return {area().left() + area().width() * fullness / kFullestShown, yOf(decadeOf(verdict))};
    }

    const ipu::Candidate* candidateAt(QPointF pixel) const {
        const auto distance = [&](const ipu::Candidate& each) {
            return (pointOf(each.verdict) - pixel).manhattanLength();
        };
        const auto nearest = std::ranges::min_element(m_estimator.fit().tried, {}, distance);
        return distance(*nearest) < 12 ? &*nearest : nullptr;
    }

    std::string tipAt(QPointF pixel) const override {
        const ipu::Candidate* found = candidateAt(pixel);
        return found ? text("{}\n{} a second. {}", ipu::describeChoices(found->settings),
                            countText(found->verdict.examplesPerSecond()), ipu::describe(found->verdict))
                     : "";
    }

    void mouseReleaseEvent(QMouseEvent* event) override {
        if (const ipu::Candidate* found =
                hasData() && event->button() == Qt::LeftButton ? candidateAt(event->position()) : nullptr)
            applyCandidate(m_estimator.document(), *found);
    }

    void paint(QPainter& painter) override {
        const QRectF plot = area();
        const double tile = plot.width() / kFullestShown;
        paintHead(painter, "Estimated speed against the fullest tile",
                  {{theme().added, "fits"}, {theme().error, "does not"}, {faded(theme().warning, 0.3), "marginal"}});
        paintFoot(painter, "empty", "150% or more");
        const auto [lowest, highest] = decades();
        for (int decade = static_cast<int>(lowest); decade <= highest; ++decade) {
            paintLabel(painter, yOf(decade),
                       (decade < 0 ? text("{:g}", std::pow(10, decade)) : countText(std::pow(10, decade))) + "/s",
                       theme().muted);
            painter.setPen(theme().border);
            painter.drawLine(QLineF(plot.left(), yOf(decade), plot.right(), yOf(decade)));
        }
        painter.fillRect(QRectF(plot.left() + 0.9 * tile, plot.top(), 0.2 * tile, plot.height()),
                         faded(theme().warning, 0.15));
        write(painter, {plot.left() + tile - 30, plot.bottom(), 60, kFootHeight + 6}, Qt::AlignHCenter, "full",
              theme().muted);
        painter.setPen(theme().warning);
        painter.drawLine(QPointF(plot.left() + tile, plot.top()), QPointF(plot.left() + tile, plot.bottom()));
        painter.setRenderHint(QPainter::Antialiasing);
        for (const auto& [settings, verdict] : m_estimator.fit().tried) {
            const bool isPresent = settings == ipuSettingsOf(m_estimator.document().model());
            painter.setPen(isPresent ? QPen(theme().text, 2) : QPen(Qt::NoPen));
            painter.setBrush(verdict.fits() ? theme().added : faded(theme().error, 0.6));
            painter.drawEllipse(pointOf(verdict), isPresent ? 6 : 4, isPresent ? 6 : 4);
        }
    }

    Estimator& m_estimator;
};

std::string newsOfFit(const Estimator& estimator) {
    const ipu::Fit& fit = estimator.fit();
    const std::string tried = counted(std::ssize(fit.tried), "choice");
    if (estimator.isFitting())
        return "Searching…  " + tried + " so far";
    if (!fit.best())
        return "Searches layouts and remedies together, for the fastest that fit.";
    return text("{}{} of {} for {} {}.{}", fit.isComplete ? "" : "Stopped. ",
                fit.best()->verdict.fits() ? "The best" : "None", tried, counted(fit.best()->settings.ipus, "IPU"),
                fit.best()->verdict.fits() ? "are listed" : "fits",
                fit.onFewest ? text(" The fewest IPUs that will do: {}.", fit.onFewest->settings.ipus) : "");
}

void listCandidates(QTreeWidget* list, Estimator& estimator) {
    std::vector<ipu::Candidate> candidates = estimator.fit().front(kCandidatesListed);
    if (estimator.fit().onFewest)
        candidates.push_back(*estimator.fit().onFewest);
    list->clear();
    for (const ipu::Candidate& candidate : candidates) {
        const std::string choices = ipu::describeChoices(candidate.settings);
        QTreeWidgetItem* row = addIpuRow(
            list->invisibleRootItem(),
            {(candidate.settings == ipuSettingsOf(estimator.document().model()) ? "✓ " : "") + choices,
             std::to_string(candidate.settings.ipus), countText(candidate.verdict.examplesPerSecond()) + "/s",
             bytesText(candidate.verdict.fullestBytes) + (candidate.verdict.isMarginal() ? ", marginal" : "")});
        row->setSizeHint(4, {70, 28});
        QPushButton* button = makeButton(
            "Apply", "Take these settings, as one undo step",
            [list, &estimator, candidate] {
                list->setFocus();
                applyCandidate(estimator.document(), candidate);
            },
            "row");
        button->setAccessibleName(qs(text("Apply choice {}", list->topLevelItemCount())));
        list->setItemWidget(row, 4, button);
    }
}

} // namespace

QWidget* makeFitPage(Estimator& estimator) {
    auto* plot = new FitPlot(estimator);
    auto* news = new ElidedLabel("Search for a fit");
    QTreeWidget* list =
        makeIpuTable(estimator, "Settings that fit", {"Settings", "IPUs", "Speed", "Fullest tile", ""}, {});
    list->setSelectionMode(QAbstractItemView::NoSelection);
    QPushButton* search = makeButton(
        "Find the Fit", "Search for the fastest settings that fit, or stop and keep the best so far",
        [&estimator] { estimator.isFitting() ? estimator.stopFitting() : estimator.findFit(); }, "primary");
    const auto refresh = [=, &estimator] {
        search->setText(estimator.isFitting() ? "Stop" : "Find the Fit");
        setTextAndTip(news, qs(newsOfFit(estimator)));
        listCandidates(list, estimator);
        plot->update();
    };
    QObject::connect(&estimator, &Estimator::fitChanged, plot, refresh, Qt::QueuedConnection);
    QObject::connect(&estimator, &Estimator::reportChanged, plot, refresh, Qt::QueuedConnection);
    refresh();
    return widgetWith(
        columnLayout({rowLayout({search, {news, 1}}, {.margins = {7, 4, 0, 2}, .spacing = 10}), {plot, 3}, {list, 2}},
                     {.margins = {9, 0, 10, 2}, .spacing = 2}));
}

} // namespace tensorloom::ui
