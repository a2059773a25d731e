// A row for each IPU along the cycles, with a box for each stage's work on each micro-batch.

#include "ui/document/overlays.h"
#include "ui/features/ipu/report_plot.h"
#include "ui/kit/theme.h"

#include <QPainter>

#include <numeric>

namespace tensorloom::ui {
namespace {

class PipelinePlot : public ReportPlot {
public:
    explicit PipelinePlot(Estimator& estimator)
        : ReportPlot(estimator, "Pipeline diagram",
                     "Boxes are numbered by micro-batch. Where there is none, the IPU waits.",
                     {52, kHeadHeight + 4, 10, kFootHeight}) {
        setFocusPolicy(Qt::NoFocus);
    }

private:
    struct Box {
        QRectF rect;
        int stage = 0;
        int microBatch = 0;
    };

    const ipu::Pipeline& pipeline() const { return report().pipeline; }
    double pitch() const { return std::min(44.0, area().height() / static_cast<double>(report().ipus.size())); }
    int64_t length() const { return std::reduce(pipeline().slotCycles.begin(), pipeline().slotCycles.end()); }

    bool turns(const Box& box) const {
        return report().settings.isTraining && box.stage == std::ssize(pipeline().stages) / 2;
    }

    // In a slot, an IPU goes through its stages in turn.
    std::vector<Box> boxes() const {
        const double scale = area().width() / static_cast<double>(std::max<int64_t>(1, length()));
        std::vector<Box> found;
        double start = area().left();
        for (int slot = 0; slot < std::ssize(pipeline().slotCycles); ++slot) {
            std::vector<double> reached(report().ipus.size(), start);
            for (int index = std::max(0, slot - pipeline().microBatches + 1);
                 index <= slot && index < std::ssize(pipeline().stages); ++index) {
                const ipu::Pipeline::Stage& stage = pipeline().stages[index];
                const double wide = scale * static_cast<double>(stage.cycles);
                found.push_back({{reached[stage.ipu], area().top() + stage.ipu * pitch(), wide, pitch() * 0.88},
                                 index,
                                 slot - index});
                reached[stage.ipu] += wide;
            }
            start += scale * static_cast<double>(pipeline().slotCycles[slot]);
        }
        return found;
    }

    void paint(QPainter& painter) override {
        if (pipeline().stages.empty()) {
            painter.setFont(font());
            painter.setPen(theme().muted);
            painter.drawText(rect().adjusted(16, 0, -16, 0), int{Qt::AlignCenter} | int{Qt::TextWordWrap},
                             "A pipeline needs two or more IPUs and, under Settings, a pipelined execution with "
                             "some micro-batches.");
            return;
        }
        const auto colourOf = [](bool isBackward) { return categoryColour(isBackward ? 1 : 0); };
        std::vector<Key> keys;
        if (report().settings.isTraining)
            keys = {{colourOf(false), "forward"}, {colourOf(true), "← backward"}, {categoryColour(2), "both"}};
        paintHead(painter, text("Busy {:.0f}% of the time", 100 * pipeline().utilisation), keys);
        for (int chip = 0; chip < std::ssize(report().ipus); ++chip) {
            const QRectF lane(area().left(), area().top() + chip * pitch(), area().width(), pitch() * 0.88);
            painter.fillRect(lane, theme().canvas);
            if (chip % qCeil(13 / std::max(pitch(), 1.0)) == 0)
                paintLabel(painter, lane.center().y(), text("IPU {}", chip), theme().muted);
        }
        for (const Box& box : boxes()) {
            const bool isBackward = pipeline().stages[box.stage].isBackward;
            painter.fillRect(box.rect.adjusted(0, 0, box.rect.width() > 3 ? -1 : 0, 0),
                             turns(box) ? categoryColour(2) : colourOf(isBackward));
            if (box.rect.width() > (isBackward ? 28 : 15) && box.rect.height() > 11)
                write(painter, box.rect, Qt::AlignHCenter, text("{}{}", isBackward ? "←" : "", box.microBatch + 1),
                      Qt::black);
        }
        const QRectF foot(area().left(), area().top() + pitch() * static_cast<double>(report().ipus.size()),
                          area().width(), kFootHeight - 2);
        write(painter, foot, Qt::AlignLeft, "0", theme().muted);
        write(painter, foot, Qt::AlignRight,
              counted(length(), "cycle") + (report().settings.isTraining ? ", and then the update" : ""),
              theme().muted);
    }

    std::string tipAt(QPointF pixel) const override {
        for (const Box& box : boxes()) {
            if (!box.rect.contains(pixel))
                continue;
            const ipu::Pipeline::Stage& stage = pipeline().stages[box.stage];
            return text("Stage {}{}, micro-batch {}: an estimated {}\n{}", box.stage,
                        turns(box) ? ", forward and backward" : "", box.microBatch + 1, counted(stage.cycles, "cycle"),
                        stage.stashDepth == 0 ? "No stash"
                                              : text("Its stash is {} deep, and takes {}", stage.stashDepth,
                                                     bytesText(stage.stashBytes)));
        }
        return {};
    }
};

} // namespace

QWidget* makePipelinePlot(Estimator& estimator) {
    return new PipelinePlot(estimator);
}

} // namespace tensorloom::ui
