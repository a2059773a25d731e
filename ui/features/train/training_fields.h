#pragma once

#include "engine/edits/parts.h"

namespace tensorloom::ui {

class Document;
class Sheet;

// One undo step. A mark to recompute also shows the backward pass, where its effect is.
void markForRecomputing(Document& document, std::span<const OpId> ops, std::optional<bool> recomputes);

// The settings of the Training panel.
void describeTrainingSetup(Sheet& sheet);

// The inspector's part on gradients.
void describeGradientsOf(Sheet& sheet, const std::vector<OpId>& ops);
void describeGradientOf(Sheet& sheet, TensorId tensor);

} // namespace tensorloom::ui
