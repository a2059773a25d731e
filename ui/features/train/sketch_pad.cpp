#include "ui/features/train/result_views.h"
#include "ui/features/train/training_run.h"
#include "ui/kit/controls.h"
#include "ui/kit/layouts.h"
#include "ui/kit/theme.h"

#include <QMouseEvent>
#include <QPainter>

namespace tensorloom::ui {
namespace {

constexpr int kInkSide = 128;

// White strokes on black, which become one example.
class Pad : public QWidget {
public:
    explicit Pad(TrainingRun& run) : m_run(run) {
        nameControl(this, "Sketch pad", "Draw here, to see what the model takes it for");
        setCursor(Qt::CrossCursor);
        setMinimumSize(80, 80);
        wipe();
    }

    void wipe() {
        m_ink.fill(Qt::black);
        update();
    }

protected:
    void paintEvent(QPaintEvent*) override {
        QPainter painter(this);
        painter.setRenderHint(QPainter::SmoothPixmapTransform);
        painter.drawImage(square(), m_ink);
    }

    void mousePressEvent(QMouseEvent* event) override {
        m_last = event->position();
        mouseMoveEvent(event);
    }

    void mouseMoveEvent(QMouseEvent* event) override {
        const auto inInk = [&](QPointF pixel) { return (pixel - square().topLeft()) * kInkSide / square().width(); };
        QPainter painter(&m_ink);
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(QPen(Qt::white, kInkSide / 7.0, Qt::SolidLine, Qt::RoundCap));
        painter.drawLine(inInk(std::exchange(m_last, event->position())), inInk(event->position()) + QPointF(0.01, 0));
        update();
    }

    void mouseReleaseEvent(QMouseEvent*) override {
        const std::shared_ptr<const Task>& task = m_run.progress().task;
        if (!task)
            return;
        const Shape shape = *task->inputType.shape();
        const QImage small = m_ink.scaled(static_cast<int>(shape[2]), static_cast<int>(shape[1]), Qt::IgnoreAspectRatio,
                                          Qt::SmoothTransformation);
        const auto [dark, bright] =
            std::ranges::minmax(task->inputsOf(std::span(task->training).first(1)).toVector<float>());
        std::vector<float> values;
        for (int64_t channel = 0; channel < shape[0]; ++channel)
            for (int at = 0; at < small.width() * small.height(); ++at)
                values.push_back(
                    std::lerp(dark, bright, small.pixelColor(at % small.width(), at / small.width()).redF()));
        const Array example = Array::of({1, shape[0], shape[1], shape[2]}, values).as(task->inputType.element);
        m_run.useAsInput(example);
        m_run.predict(example);
    }

private:
    QRectF square() const { return {0, 0, qreal(std::min(width(), height())), qreal(std::min(width(), height()))}; }

    TrainingRun& m_run;
    QImage m_ink{kInkSide, kInkSide, QImage::Format_RGB32};
    QPointF m_last;
};

} // namespace

QWidget* makeSketchPad(TrainingRun& run) {
    static const QString kInvitation = "Draw with the mouse.";
    auto* pad = new Pad(run);
    QLabel* verdict = makeParagraph("Sketch verdict");
    verdict->setText(kInvitation);
    QObject::connect(&run, &TrainingRun::predicted, verdict, [&run, verdict](const std::vector<float>& probabilities) {
        if (run.progress().task)
            verdict->setText(verdictOn(*run.progress().task, probabilities));
    });
    QPushButton* clear = makeButton("Clear", "Wipe the pad", [pad, verdict] {
        pad->wipe();
        verdict->setText(kInvitation);
    });
    QLayout* side = columnLayout({verdict, BoxItem::spring(), clear});
    return widgetWith(rowLayout({{pad, 3}, {side, 2}}, {.margins = {8, 6, 10, 8}}));
}

} // namespace tensorloom::ui
