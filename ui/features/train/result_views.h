#pragma once

// The views that show what a model has learned. Each follows a run.

#include "engine/training/task.h"

#include <QImage>
#include <QWidget>

namespace tensorloom::ui {

class Document;
class TrainingRun;

// Loss, or else accuracy, over the epochs: for the batches that are trained on, and for the held-out examples.
QWidget* makeCurves(const TrainingRun& run, bool isOfLoss);
QWidget* makeBoundaryView(const TrainingRun& run);
QWidget* makeConfusionView(const TrainingRun& run);
QWidget* makeMistakesView(TrainingRun& run);
QWidget* makeSketchPad(TrainingRun& run);

// Predicted against actual numbers; and an autoencoder's pictures over what it makes of them.
QWidget* makePredictionsView(const TrainingRun& run);
QWidget* makeReconstructionsView(const TrainingRun& run);
// A row of a table to type, with the model's answer.
QWidget* makeRowTrial(TrainingRun& run);
// A language model's texts, the latest first.
QWidget* makeSamplesView(const TrainingRun& run);
QWidget* makeGradientsView(const TrainingRun& run);
// The kept runs and the one under way.
QWidget* makeRunsList(const TrainingRun& run, Document& document);

QColor colourOfClass(int64_t index);
QColor colourOfRun(int number);
// The likeliest classes, or the number in its target's own units.
QString verdictOn(const Task& task, std::vector<float> predictions);

} // namespace tensorloom::ui
