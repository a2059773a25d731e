#include "ui/features/train/result_views.h"

#include "engine/training/picture_data.h"
#include "ui/features/train/data_overview.h"
#include "ui/features/train/training_run.h"
#include "ui/kit/controls.h"
#include "ui/kit/plot.h"
#include "ui/kit/theme.h"

#include <QListWidget>
#include <QPainter>

namespace tensorloom::ui {
namespace {

constexpr size_t kMostPointsDrawn = 1000;
constexpr size_t kMostMistakesListed = 200;
constexpr int kThumbnail = 48;

std::string classNameOf(const Task& task, int64_t index) {
    return index < std::ssize(task.classNames) ? task.classNames[index] : std::to_string(index);
}

class RunView : public Plot {
public:
    RunView(const TrainingRun& run, const QString& name, const QString& tip)
        : Plot(name, tip), progress(run.progress()) {
        connect(&run, &TrainingRun::changed, this, qOverload<>(&QWidget::update));
    }

    const TrainingProgress& progress;
};

class BoundaryView : public RunView {
public:
    explicit BoundaryView(const TrainingRun& run)
        : RunView(run, "Decision boundary", "The colour of the ground is what the model predicts there") {}

protected:
    bool hasData() const override { return progress.boundary.has_value(); }

    void paint(QPainter& painter) override {
        const double side = std::min(width(), height()) - 12;
        const QRectF square((width() - side) / 2, 4, side, side);
        painter.setRenderHints(QPainter::Antialiasing | QPainter::SmoothPixmapTransform);
        painter.drawImage(square, ground());
        const Task& task = *progress.task;
        const auto examples = std::span(task.training).first(std::min(task.training.size(), kMostPointsDrawn));
        const std::vector<double> points = task.inputsOf(examples).toVector<double>();
        const QRectF& area = progress.boundary->area;
        painter.setPen(QPen(theme().panel, 0.6));
        for (size_t index = 0; index < examples.size(); ++index) {
            const int64_t actual = task.classNames.empty() ? -1 : task.targets.values<int64_t>()[examples[index]];
            const QRectF dot(square.left() + side * (points[2 * index] - area.left()) / area.width() - 2.2,
                             square.top() + side * (area.bottom() - points[2 * index + 1]) / area.height() - 2.2, 4.4,
                             4.4);
            painter.setBrush(actual < 0 ? theme().text : colourOfClass(actual));
            if (actual % 2 == 1)
                painter.drawRect(dot);
            else
                painter.drawEllipse(dot);
        }
    }

private:
    // The surer the model, the stronger the colour.
    QImage ground() const {
        constexpr int kSide = TrainingProgress::kBoundarySide;
        const std::span<const float> all = progress.boundary->predictions.values<float>();
        const auto [low, high] =
            progress.task->classNames.empty() ? std::ranges::minmax(all) : std::ranges::minmax({0.0F, 1.0F});
        const size_t width = all.size() / kSide / kSide;
        QImage image(kSide, kSide, QImage::Format_ARGB32);
        for (int at = 0; at < kSide * kSide; ++at) {
            const std::span<const float> row = all.subspan(at * width, width);
            const double best = (std::ranges::max(row) - low) / std::max(high - low, 1e-9F);
            const int64_t predicted = width == 1 ? best > 0.5 : std::ranges::max_element(row) - row.begin();
            const double sureness = width == 1 ? std::abs(2 * best - 1) : (best * width - 1) / (width - 1);
            image.setPixelColor(at % kSide, at / kSide,
                                faded(colourOfClass(predicted), sureness >= 0 ? 0.45 * std::min(sureness, 1.0) : 0));
        }
        return image;
    }
};

class ConfusionView : public RunView {
public:
    explicit ConfusionView(const TrainingRun& run)
        : RunView(run, "Confusion matrix", "A row for each true class, and a column for each predicted one") {}

protected:
    bool hasData() const override { return progress.evaluation && classes() > 0; }

    std::string tipAt(QPointF pixel) const override {
        for (const auto& [cell, count] : counts())
            if (rectOf(cell).contains(pixel))
                return text("{} of the class {} taken for {}", counted(count, "example"), nameOf(cell.first),
                            nameOf(cell.second));
        return {};
    }

    void paint(QPainter& painter) override {
        const QSizeF size = rectOf({0, 0}).size();
        const bool hasText = size.height() >= 11 && size.width() >= 15;
        painter.setFont(textFont(size.height() >= 16 ? 11 : 9));
        painter.fillRect(rectOf({0, 0}).united(rectOf({classes() - 1, classes() - 1})), theme().field);
        for (const auto& [cell, count] : counts()) {
            const double share =
                static_cast<double>(count) / static_cast<double>(progress.evaluation->examplesByClass[cell.first]);
            painter.fillRect(rectOf(cell), faded(cell.first == cell.second ? theme().accent : theme().warning,
                                                 0.12 + 0.5 * std::sqrt(share)));
            painter.setPen(theme().text);
            if (hasText && painter.fontMetrics().horizontalAdvance(QString::number(count)) <= size.width())
                painter.drawText(rectOf(cell), Qt::AlignCenter, QString::number(count));
        }
        for (int64_t index = 0; hasText && index < classes(); ++index) {
            write(painter, {0, rectOf({index, 0}).top(), labelWidth() - 4, size.height()}, Qt::AlignRight,
                  nameOf(index), theme().muted);
            write(painter, {rectOf({0, index}).left(), 0, size.width(), kHeader}, Qt::AlignHCenter, nameOf(index),
                  theme().muted);
        }
        painter.setPen(theme().muted);
        painter.setFont(textFont(11));
        painter.drawText(rect().adjusted(0, 0, -8, -2), Qt::AlignRight | Qt::AlignBottom,
                         "rows are true, columns predicted");
    }

private:
    using Cell = std::pair<int64_t, int64_t>; // true and predicted
    static constexpr double kHeader = 15;

    int64_t classes() const { return std::ssize(progress.task->classNames); }
    std::string nameOf(int64_t index) const { return classNameOf(*progress.task, index); }
    double labelWidth() const {
        return std::ranges::max(progress.task->classNames, {}, &std::string::size).size() > 2 ? 72 : 24;
    }

    QRectF rectOf(Cell cell) const {
        const QSizeF size =
            QSizeF(width() - labelWidth() - 8, height() - kHeader - 20) / static_cast<double>(classes());
        return {QPointF(labelWidth() + size.width() * static_cast<double>(cell.second),
                        kHeader + size.height() * static_cast<double>(cell.first)),
                size};
    }

    std::map<Cell, int64_t> counts() const {
        std::map<Cell, int64_t> counts;
        for (const auto [index, count] : std::views::enumerate(progress.evaluation->examplesByClass))
            counts[{index, index}] = count;
        for (const Mistake& mistake : progress.evaluation->mistakes) {
            ++counts[{mistake.actual, mistake.predicted}];
            --counts[{mistake.actual, mistake.actual}];
        }
        std::erase_if(counts, [&](const auto& entry) { return entry.second == 0 || entry.first.second >= classes(); });
        return counts;
    }
};

class PredictionsView : public RunView {
public:
    explicit PredictionsView(const TrainingRun& run)
        : RunView(run, "Predicted against actual",
                  "A point for each held-out example; a perfect model's lie on the line") {}

protected:
    bool hasData() const override { return progress.evaluation && !progress.evaluation->examples.empty(); }

    QRectF area() const override {
        const double side = std::min<double>(width() - 90, height() - kHeadHeight - kFootHeight - 12);
        return {70, kHeadHeight + 6, std::min(2 * side, width() - 90.0), side};
    }

    void paint(QPainter& painter) override {
        const Task& task = *progress.task;
        const PreparedColumn units = task.scaledTarget.value_or(PreparedColumn{});
        QPolygonF points;
        double squares = 0;
        for (const auto [actual, predicted] :
             std::views::zip(task.targetsOf(progress.evaluation->examples, {ElementType::Float32}).toVector<float>(),
                             progress.evaluation->predictions)) {
            points << QPointF(actual, predicted) * units.deviation + QPointF(units.mean, units.mean);
            squares += std::pow(points.back().x() - points.back().y(), 2);
        }
        const QRectF reach = points.boundingRect();
        const double low = std::min(reach.left(), reach.top());
        const double span = std::max(std::max(reach.right(), reach.bottom()) - low, 1e-9);
        const QRectF plot = area();
        paintHead(painter, text("Predicted against actual{}, typically off by {:.4g}",
                                units.name.empty() ? "" : " " + units.name,
                                std::sqrt(squares / static_cast<double>(points.size()))));
        paintFoot(painter, text("{:.5g}", low), text("actual  {:.5g}", low + span));
        paintLabel(painter, plot.top(), text("{:.5g}", low + span), theme().muted);
        paintLabel(painter, plot.center().y(), "predicted", theme().muted);
        paintLabel(painter, plot.bottom(), text("{:.5g}", low), theme().muted);
        painter.fillRect(plot, theme().field);
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(theme().faint);
        painter.drawLine(plot.bottomLeft(), plot.topRight());
        painter.setPen(QPen(faded(theme().accent, 0.7), 4.5, Qt::SolidLine, Qt::RoundCap));
        for (const QPointF point : points | std::views::take(kMostPointsDrawn))
            painter.drawPoint(plot.bottomLeft() +
                              QPointF((point.x() - low) * plot.width(), (low - point.y()) * plot.height()) / span);
    }
};

class ReconstructionsView : public RunView {
public:
    explicit ReconstructionsView(const TrainingRun& run)
        : RunView(run, "Reconstructions", "Held-out pictures, and under each what the model gives back") {}

protected:
    bool hasData() const override {
        return progress.evaluation && progress.task->reconstructs && isPicture(*progress.task->inputType.shape());
    }

    void paint(QPainter& painter) override {
        const int side = std::clamp((height() - 24) / 2, 8, 80);
        const std::span examples = progress.evaluation->examples;
        const Array given = progress.task->inputsOf(
            examples.first(std::min<size_t>(examples.size(), std::max(1, (width() - 16) / (side + 6)))));
        const Array made = Array::list(progress.evaluation->predictions).part(0, given.shape());
        for (int place = 0; place < given.shape()[0]; ++place) {
            painter.drawImage(QRect(16 + place * (side + 6), 8, side, side), pictureIn(given, place));
            painter.drawImage(QRect(16 + place * (side + 6), 14 + side, side, side), pictureIn(made, place));
        }
    }
};

class MistakesView : public QListWidget {
public:
    explicit MistakesView(TrainingRun& run) : m_run(run) {
        nameControl(this, "Mistakes",
                    "Each says the true class, then the predicted one. Click one to make it the model's input.");
        setFrameShape(QFrame::NoFrame);
        setResizeMode(QListView::Adjust);
        setIconSize({kThumbnail, kThumbnail});
        connect(&run, &TrainingRun::changed, this, &MistakesView::refresh);
        connect(this, &QListWidget::currentRowChanged, this, [this](int row) {
            if (row >= 0 && m_listed == m_run.progress().evaluation)
                m_run.useAsInput(m_run.progress().task->inputsOf({&m_listed->mistakes[row].example, 1}));
        });
    }

protected:
    void showEvent(QShowEvent*) override { refresh(); }

private:
    void refresh() {
        if (!isVisible() || std::exchange(m_listed, m_run.progress().evaluation) == m_run.progress().evaluation)
            return;
        clear();
        if (!m_listed)
            return;
        const Task& task = *m_run.progress().task;
        const bool hasPictures = isPicture(*task.inputType.shape());
        setViewMode(hasPictures ? QListView::IconMode : QListView::ListMode);
        setMovement(QListView::Static);
        const auto nameOf = [&](int64_t index) { return classNameOf(task, index); };
        for (const Mistake& mistake : m_listed->mistakes | std::views::take(kMostMistakesListed)) {
            const std::string words = text("Example {} is {}, and was taken for {}", mistake.example + 1,
                                           nameOf(mistake.actual), nameOf(mistake.predicted));
            auto* item = new QListWidgetItem(
                qs(hasPictures ? nameOf(mistake.actual) + " → " + nameOf(mistake.predicted) : words), this);
            item->setToolTip(plainTip(qs(words)));
            if (hasPictures)
                item->setIcon(QPixmap::fromImage(
                    pictureIn(task.inputsOf({&mistake.example, 1})).scaled(iconSize(), Qt::KeepAspectRatio)));
        }
    }

    TrainingRun& m_run;
    std::shared_ptr<const Evaluation> m_listed;
};

} // namespace

// Blue and orange come first, since they stay apart for colour-blind eyes; the shapes of the points differ too.
QColor colourOfClass(int64_t index) {
    static constexpr QRgb kColours[] = {0x3d8fe0, 0xf0982d, 0x1fae86, 0xcc79a7, 0xd9cf3a, 0x8b6fe0, 0xd55e00, 0x7a8794};
    return kColours[index % std::ssize(kColours)];
}

QWidget* makeBoundaryView(const TrainingRun& run) {
    return new BoundaryView(run);
}

QWidget* makeConfusionView(const TrainingRun& run) {
    return new ConfusionView(run);
}

QWidget* makePredictionsView(const TrainingRun& run) {
    return new PredictionsView(run);
}

QWidget* makeReconstructionsView(const TrainingRun& run) {
    return new ReconstructionsView(run);
}

QWidget* makeMistakesView(TrainingRun& run) {
    return new MistakesView(run);
}

} // namespace tensorloom::ui
