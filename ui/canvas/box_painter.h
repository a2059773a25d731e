#pragma once

#include "ui/canvas/hit.h"
#include "ui/document/captions.h"

class QPainter;

namespace tensorloom::ui {

struct BoxState {
    bool isSelected = false;

    Hit hovered; // where the pointer is on this box
    bool hasPins = true;
};

// One box in full detail, with its pins.
void paintBox(QPainter& painter, const BoxMetrics& metrics, const layout::Box& box, const Caption& caption,
              const BoxState& state);

} // namespace tensorloom::ui
