#pragma once

#include "engine/edits/parts.h"

namespace tensorloom::ui {

class Sheet;

// The settings of the Training panel.
void describeTrainingSetup(Sheet& sheet);

// The inspector's part on gradients.
void describeGradientsOf(Sheet& sheet, const std::vector<OpId>& ops);
void describeGradientOf(Sheet& sheet, TensorId tensor);

} // namespace tensorloom::ui
