#pragma once

#include "engine/edits/parts.h"

namespace tensorloom::ui {

class Document;
class Sheet;

// One undo step. A mark to recompute also shows the backward pass, where its effect is.
void markForRecomputing(Document& document, std::span<const OpId> ops, std::optional<bool> recomputes);

// The settings of the Training panel, for data that holds out so many examples itself.
void describeTrainingSetup(Sheet& sheet, int64_t setAside);

// The inspector's part on gradients.
void describeGradientsOf(Sheet& sheet, const std::vector<OpId>& ops);
void describeGradientOf(Sheet& sheet, TensorId tensor);

} // namespace tensorloom::ui
