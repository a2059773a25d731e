#pragma once

// The views that show what a model has learned. Each follows a run.

#include "engine/tensor/array.h"

#include <QImage>
#include <QWidget>

namespace tensorloom::ui {

class TrainingRun;

// Loss, or else accuracy, over the epochs: for the batches that are trained on, and for the held-out examples.
QWidget* makeCurves(const TrainingRun& run, bool isOfLoss);
QWidget* makeBoundaryView(const TrainingRun& run);
QWidget* makeConfusionView(const TrainingRun& run);
QWidget* makeMistakesView(TrainingRun& run);
QWidget* makeSketchPad(TrainingRun& run);

// Whether an example of this shape, without the batch axis, is a picture with its channels first.
bool isPicture(const Shape& example);

} // namespace tensorloom::ui
