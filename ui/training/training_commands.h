#pragma once

#include "engine/base/ids.h"

#include <optional>
#include <span>

namespace tensorloom::ui {

class Document;

void showBackwardPass(Document& document, bool isShown);

// One undo step. A mark to recompute also shows the backward pass, where its effect is.
void markForRecomputing(Document& document, std::span<const OpId> ops, std::optional<bool> recomputes);

} // namespace tensorloom::ui
