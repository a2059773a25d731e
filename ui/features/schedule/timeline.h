#pragma once

#include "engine/schedule/op_move.h"
#include "ui/document/document.h"
#include "ui/features/schedule/chart.h"
#include "ui/kit/kept_picture.h"

#include <QTimer>

namespace tensorloom::ui {

// The chart of a document's schedule, under the mouse and the keys. Dragging scrubs over the curve, moves an op or
// a call in their rows, and pans over the bars. The wheel zooms in time, or with Ctrl across the bars.
class Timeline : public Plot {
    Q_OBJECT
public:
    explicit Timeline(Document& document);

    // Its schedule is null while there are no steps.
    const Chart& chart() const { return m_chart; }

    // The current step, which the canvas lights up. It is brought into view.
    void setCurrentStep(std::optional<int> step);
    void setPlaying(bool isPlaying);
    bool isPlaying() const { return m_player.isActive(); }
    void setShowsArena(bool shows);
    void setShowsRivals(bool shows);
    // Moves the selected op by that many places, or says what is in its way.
    void nudgeSelection(int steps);

signals:
    // The current step, the schedule, or what is shown.
    void changed();
    void menuRequested(QPoint global);

protected:
    bool event(QEvent* event) override;
    bool hasData() const override { return m_chart.schedule != nullptr; }
    void paint(QPainter& painter) override;
    std::string tipAt(QPointF pixel) const override;
    double narrowestWindow() const override;
    double xOfChoice() const override {
        return m_chart.cursor ? m_chart.xOf(*m_chart.cursor + 0.5) : Plot::xOfChoice();
    }
    QRectF area() const override { return m_chart.curveArea(); }

    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    enum class Gesture { None, Scrubbing, Panning, HoldingOp };

    void adoptSchedule();
    void adoptSelection();
    void findRepeats();
    void findMeasurements();
    void showStep(int step);
    void openCall(const StepRun& call);
    bool isOnOps(QPointF pixel) const;
    size_t depthAt(QPointF pixel) const;
    void advancePlayer();

    bool beginMove(int step, size_t depth);
    void previewMove(int step);
    void finishMove(int step);
    void endGesture();

    Document& m_document;
    Chart m_chart;
    std::pair<Snapshot, std::shared_ptr<const LayerTree>> m_layers; // of the main graph, when it was last on show
    QTimer m_player;
    Gesture m_gesture = Gesture::None;
    QPointF m_pressed;
    QPointF m_lastPointer;
    bool m_hasDragged = false;
    std::optional<OpMove> m_move;
    int m_heldPlace = 0; // among the ops of its graph
    int m_previewedPlace = 0;
    Chart m_pictured;
    KeptPicture m_picture{*this};
};

} // namespace tensorloom::ui
