// The supersteps along the cycles. From the top: the steps' names, the share of each activity in each pixel, and a
// lane for each IPU, whose rows are tiles. A tile that waits for slower ones is left blank.

#include "ui/document/overlays.h"
#include "ui/ipu/plot.h"
#include "ui/ipu/wording.h"
#include "ui/schedule/chart.h"
#include "ui/theme/theme.h"

#include <QPainter>
#include <QWheelEvent>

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

class TracePlot : public Plot {
public:
    explicit TracePlot(Estimator& estimator)
        : Plot(estimator, "Superstep trace",
               "Click a step, or use the left and right keys. The wheel or the up and down keys zoom, and "
               "Shift+wheel pans.") {
        connect(&estimator, &Estimator::choiceChanged, this, [this] { bringChoiceIntoView(); });
    }

private:
    static constexpr double kNamesHeight = 17;
    static constexpr double kSharesHeight = 26;

    QRect area() const { return rect().adjusted(52, int(kHeadHeight), -10, -int(kFootHeight)); }
    const std::vector<ipu::Superstep>& supersteps() const { return report().supersteps; }
    double length() const { return supersteps().empty() ? 1 : std::max(1.0, endOf(supersteps().back())); }
    double timeAt(double x) const {
        return length() * (m_window.start + m_window.extent * (x - area().left()) / area().width());
    }
    double xOf(double time) const {
        return area().left() + (time / length() - m_window.start) / m_window.extent * area().width();
    }

    // The first that ends after `time`.
    auto superstepAt(double time) const { return std::ranges::upper_bound(supersteps(), time, {}, endOf); }

    std::pair<double, double> spanOf(int step) const {
        const auto own = std::ranges::equal_range(supersteps(), step, {}, &ipu::Superstep::step);
        return own.empty() ? std::pair{0.0, 0.0} : std::pair{double(own.front().start), endOf(own.back())};
    }

    QRectF columnOf(int step) const {
        const auto [from, to] = spanOf(step);
        const double left = std::max<double>(xOf(from), area().left());
        return {left, double(area().top()), std::min<double>(xOf(to), area().right() + 1) - left,
                double(area().height())};
    }

    void paintNames(QPainter& painter) const {
        for (int x = area().left(); x <= area().right();) {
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
        for (int x = area().left(); x <= area().right(); ++x) {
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
        const QRectF all = QRectF(area()).adjusted(0, kNamesHeight + kSharesHeight + 2, 0, 0);
        const double pitch = all.height() / chips;
        const int rows = std::clamp(qFloor(pitch - 2), 1, kMostRows);
        QImage blank(area().width(), rows, QImage::Format_RGB32);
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
                write(painter, {0, lane.center().y() - 8, all.left() - 6, 16}, Qt::AlignRight, text("IPU {}", chip),
                      theme().muted);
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
        const QRectF foot(area().left(), area().bottom() + 2, area().width(), kFootHeight - 2);
        write(painter, foot, Qt::AlignLeft, withSeparators(std::llround(timeAt(foot.left()))), theme().muted);
        write(painter, foot, Qt::AlignRight, counted(std::llround(timeAt(foot.right())), "cycle"), theme().muted);
    }

    std::string tipAt(QPointF pixel) const override {
        const auto superstep = superstepAt(timeAt(pixel.x()));
        if (!area().contains(pixel.toPoint()) || superstep == supersteps().end())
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

    void moveChoice(QPoint by) override {
        if (by.x() != 0)
            return estimator().chooseStep(estimator().step() + by.x());
        zoom(std::pow(2, -by.y()), columnOf(estimator().step()).center().x());
    }

    void wheelEvent(QWheelEvent* event) override {
        if (!estimator().report())
            return;
        QPoint angle = event->angleDelta();
        if (event->modifiers().testFlag(Qt::ShiftModifier) && angle.x() == 0)
            angle = angle.transposed();
        m_window = m_window.shifted(-double(angle.x()) / area().width());
        zoom(std::pow(1.002, angle.y()), event->position().x());
    }

    void zoom(double factor, double x) {
        constexpr double kFewestCycles = 200;
        m_window = m_window.zoomed(factor, std::clamp((x - area().left()) / area().width(), 0.0, 1.0),
                                   kFewestCycles / length());
        update();
    }

    void bringChoiceIntoView() {
        if (columnOf(estimator().step()).width() <= 0)
            m_window = Window{spanOf(estimator().step()).first / length(), m_window.extent}.shifted(-0.25);
    }

    Window m_window;
};

} // namespace

QWidget* makeTracePlot(Estimator& estimator) {
    return new TracePlot(estimator);
}

} // namespace tensorloom::ui
