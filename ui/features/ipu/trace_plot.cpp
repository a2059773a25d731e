// The supersteps along the cycles. From the top: the steps' names, the share of each activity in each pixel, and a
// lane for each IPU, whose rows are tiles. A tile that waits for slower ones is left blank.

#include "ui/document/overlays.h"
#include "ui/features/ipu/report_plot.h"
#include "ui/features/ipu/wording.h"
#include "ui/kit/theme.h"

#include <QPainter>

#include <cmath>

namespace tensorloom::ui {
namespace {

// In the order in which a superstep goes through them.
enum Activity { Sync, Host, Exchange, Compute, ActivityCount };
using Lengths = std::array<double, ActivityCount>;

Lengths lengthsOf(const ipu::Cycles& cycles) {
    return {double(cycles.sync), double(cycles.host), double(cycles.exchange), double(cycles.compute)};
}

QColor colourOf(int activity) {
    constexpr int kCategories[] = {7, 3, 1, 0};
    return categoryColour(kCategories[activity]);
}

double endOf(const ipu::Superstep& superstep) {
    return double(superstep.start) + double(superstep.repeats) * double(superstep.cycles.total());
}

// The cycles of each activity from the superstep's start until `time`.
Lengths spentUntil(const ipu::Superstep& superstep, double time) {
    const double once = std::max(1.0, double(superstep.cycles.total()));
    const double elapsed = std::clamp(time, double(superstep.start), endOf(superstep)) - double(superstep.start);
    const double whole = std::floor(elapsed / once);
    Lengths spent = lengthsOf(superstep.cycles);
    for (double rest = elapsed - whole * once; double& length : spent) {
        const double part = std::min(rest, length);
        rest -= part;
        length = whole * length + part;
    }
    return spent;
}

// `offset` is in cycles from the start of one repeat.
std::optional<int> activityOf(const ipu::Superstep& superstep, int tile, double offset) {
    const auto involves = [tile](const ipu::TileShares& shares) { return shares.at(tile) > 0; };
    const Lengths lengths = lengthsOf(superstep.cycles);
    int activity = Sync;
    for (; activity < Compute && offset >= lengths[activity]; ++activity)
        offset -= lengths[activity];
    const bool isBusy = activity == Sync      ? true
                        : activity == Compute ? offset < double(superstep.computeCycles.at(tile))
                                              : std::ranges::any_of(superstep.received, involves) ||
                                                    std::ranges::any_of(superstep.sent, involves);
    return isBusy ? std::optional(activity) : std::nullopt;
}

class TracePlot : public ReportPlot {
public:
    explicit TracePlot(Estimator& estimator)
        : ReportPlot(estimator, "Superstep trace",
                     "Click a step, or use the left and right keys. The wheel or the up and down keys zoom, and "
                     "Shift+wheel pans.",
                     {52, kHeadHeight, 10, kFootHeight}) {
        connect(&estimator, &Estimator::choiceChanged, this, [this] {
            if (columnOf(this->estimator().step()).width() <= 0)
                bringIntoView(spanOf(this->estimator().step()).first / length());
        });
    }

private:
    static constexpr double kNamesHeight = 17;
    static constexpr double kSharesHeight = 26;

    const std::vector<ipu::Superstep>& supersteps() const { return report().supersteps; }
    double length() const { return supersteps().empty() ? 1 : std::max(1.0, endOf(supersteps().back())); }
    double timeAt(double x) const { return length() * shareAt(x); }

    // The first that ends after `time`.
    auto superstepAt(double time) const { return std::ranges::upper_bound(supersteps(), time, {}, endOf); }

    std::pair<double, double> spanOf(int step) const {
        const auto own = std::ranges::equal_range(supersteps(), step, {}, &ipu::Superstep::step);
        return own.empty() ? std::pair{0.0, 0.0} : std::pair{double(own.front().start), endOf(own.back())};
    }

    QRectF columnOf(int step) const {
        const auto [from, to] = spanOf(step);
        const double left = std::max(xOf(from / length()), area().left());
        return {left, area().top(), std::min(xOf(to / length()), area().right()) - left, area().height()};
    }

    void paintNames(QPainter& painter) const {
        for (int x = qRound(area().left()); x < area().right();) {
            const auto superstep = superstepAt(timeAt(x + 0.5));
            if (superstep == supersteps().end())
                break;
            QRectF box = columnOf(superstep->step);
            box.setHeight(kNamesHeight - 2);
            painter.fillRect(box.adjusted(0, 0, box.width() > 3 ? -1 : 0, 0), theme().hover);
            if (box.width() > 30)
                write(painter, box.adjusted(3, 0, -3, 0), Qt::AlignLeft, report().steps[superstep->step].name,
                      theme().text);
            x = std::max(x + 1, qCeil(box.right()));
        }
    }

    void paintShares(QPainter& painter) const {
        const double top = area().top() + kNamesHeight;
        write(painter, {0, top, area().left() - 6.0, kSharesHeight}, Qt::AlignRight, "share", theme().muted);
        for (int x = qRound(area().left()); x < area().right(); ++x) {
            const double from = timeAt(x);
            const double to = timeAt(x + 1);
            Lengths spent{};
            for (auto each = superstepAt(from); each != supersteps().end() && double(each->start) < to; ++each) {
                const Lengths before = spentUntil(*each, from);
                const Lengths after = spentUntil(*each, to);
                for (int activity = 0; activity < ActivityCount; ++activity)
                    spent[activity] += after[activity] - before[activity];
            }
            double y = top;
            for (int activity = 0; activity < ActivityCount; ++activity) {
                const double tall = kSharesHeight * spent[activity] / (to - from);
                painter.fillRect(QRectF(x, y, 1, tall), colourOf(activity));
                y += tall;
            }
        }
    }

    // Each pixel shows one tile at one moment.
    void paintLanes(QPainter& painter) const {
        constexpr int kMostRows = 96;
        const int chips = static_cast<int>(report().ipus.size());
        const QRectF all = area().adjusted(0, kNamesHeight + kSharesHeight + 2, 0, 0);
        const double pitch = all.height() / chips;
        const int rows = std::clamp(qFloor(pitch - 2), 1, kMostRows);
        QImage blank(qRound(area().width()), rows, QImage::Format_RGB32);
        blank.fill(theme().canvas);
        std::vector<QImage> lanes(chips, blank);
        for (int x = 0; x < blank.width(); ++x) {
            const double time = timeAt(area().left() + x + 0.5);
            const auto superstep = superstepAt(time);
            if (superstep == supersteps().end())
                break;
            const double offset = std::fmod(time - double(superstep->start), double(superstep->cycles.total()));
            for (int row = 0; row < rows; ++row)
                if (const std::optional<int> activity =
                        activityOf(*superstep, row * report().chip().tiles / rows, offset))
                    lanes[report().steps[superstep->step].ipu].setPixel(x, row, colourOf(*activity).rgb());
        }
        for (int chip = 0; chip < chips; ++chip) {
            const QRectF lane(all.left(), all.top() + chip * pitch + 2, all.width(), std::max(1.0, pitch - 2));
            painter.drawImage(lane, lanes[chip]);
            if (chip % qCeil(13 / std::max(pitch, 1.0)) == 0)
                paintLabel(painter, lane.center().y(), text("IPU {}", chip), theme().muted);
        }
    }

    void paint(QPainter& painter) override {
        paintHead(painter, "Supersteps",
                  {{colourOf(Compute), "compute"},
                   {colourOf(Exchange), "exchange"},
                   {colourOf(Sync), "sync"},
                   {colourOf(Host), "host"}});
        if (supersteps().empty())
            return;
        paintNames(painter);
        paintShares(painter);
        paintLanes(painter);
        if (const QRectF chosen = columnOf(estimator().step()); chosen.width() > 0) {
            painter.setPen(theme().text);
            painter.drawRect(chosen.adjusted(0, 0, 0, -1));
        }
        paintFoot(painter, withSeparators(std::llround(timeAt(area().left()))),
                  counted(std::llround(timeAt(area().right())), "cycle"));
    }

    std::string tipAt(QPointF pixel) const override {
        const auto superstep = superstepAt(timeAt(pixel.x()));
        if (!area().contains(pixel) || superstep == supersteps().end())
            return {};
        const ipu::Step& step = report().steps[superstep->step];
        return text("{}: {}{}\nEstimated cycles: {}\n{} sent, {} received{}", step.name, superstep->name,
                    superstep->repeats > 1 ? text(", {} times", superstep->repeats) : "", cyclesText(superstep->cycles),
                    bytesText(superstep->sentBytes()), bytesText(superstep->receivedBytes()),
                    step.plan.empty() ? "" : "\n" + step.plan);
    }

    void chooseAt(QPointF pixel) override {
        if (const auto superstep = superstepAt(timeAt(pixel.x())); superstep != supersteps().end())
            estimator().chooseStep(superstep->step);
    }

    void moveChoice(QPoint by) override { estimator().chooseStep(estimator().step() + by.x()); }
    double xOfChoice() const override { return columnOf(estimator().step()).center().x(); }

    double narrowestWindow() const override {
        constexpr double kFewestCycles = 200;
        return kFewestCycles / length();
    }
};

} // namespace

QWidget* makeTracePlot(Estimator& estimator) {
    return new TracePlot(estimator);
}

} // namespace tensorloom::ui
