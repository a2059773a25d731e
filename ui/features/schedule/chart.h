#pragma once

#include "ui/features/schedule/step_groups.h"
#include "ui/kit/plot.h"

#include <optional>

class QPainter;

namespace tensorloom::ui {

// One picture of a schedule. From top to bottom: a legend, the live bytes, any calls, the ops, a bar for each tensor or
// buffer, and the steps' numbers. The screen and exported pictures paint the same thing.
struct Chart {
    static constexpr double kNamesFromPitch = 30;

    // A lifetime in its lane, or a buffer at its offset.
    struct Bar {
        QRectF rect;
        TensorId tensor;
        bool isBorrowed = false; // it has no bytes of its own
    };

    std::shared_ptr<const ScheduleReport> schedule; // it has steps
    QSizeF size;
    Window steps;
    Window rows;
    bool showsArena = false;
    bool showsRivals = false;
    std::optional<int> cursor;
    std::vector<OpId> selection;
    std::vector<std::pair<int, int>> repeats; // first and last steps
    std::shared_ptr<const StepGroups> groups; // null where they are not known
    std::vector<int64_t> measuredBytes;       // by step; -1 for one that did not run
    std::optional<int64_t> predictedForRun;   // where the run's own plan had another peak

    // While an op is dragged: the schedule as it was, and the steps that the op may take.
    std::shared_ptr<const ScheduleReport> beforeMove;
    std::pair<int, int> legalSteps;
    bool isMoveRefused = false;

    const Plan& plan() const { return *schedule->plan; }
    QRectF curveArea() const;
    QRectF callArea() const; // without height where the model is flat
    QRectF opArea() const;
    QRectF barArea() const;

    double pitch() const; // pixels to a step
    double xOf(double step) const;
    int stepAt(double x) const; // the nearest

    // Whether steps are too narrow for their ops' names, so that layers are shown in their place.
    bool showsLayers() const { return groups && groups->tree && pitch() < kNamesFromPitch; }
    const StepRun* layerAt(int step) const { return groups ? groups->layerAt(step) : nullptr; }
    const StepRun* callAt(int step) const { return groups ? groups->callAt(step) : nullptr; }
    size_t barCount() const { return showsArena ? packed().buffers.size() : plan().lifetimes.size(); }
    // Calls back with each bar that is in view.
    void forEachBar(const std::function<void(const Bar&)>& visit) const;
    TensorId tensorAt(QPointF pixel) const;
    // The plan whose arena is shown: a dragged order is not packed.
    const Plan& packed() const { return beforeMove ? *beforeMove->plan : plan(); }
    bool operator==(const Chart&) const = default;
};

// Linear in the steps and the pixels, and a few milliseconds at 50,000 steps.
void paintChart(QPainter& painter, const Chart& chart);

// An SVG, or else a PNG, by the extension.
Result<void> writeChart(const Chart& chart, const QString& path);

} // namespace tensorloom::ui
