#pragma once

#include "ui/document/scene.h"

#include <QImage>
#include <QTransform>

#include <span>

namespace tensorloom::ui {

// Writes boxes as blocks and wires as hairlines straight into the pixels of a 32-bit image: a few milliseconds for
// 50,000 ops, where QPainter takes a hundred. `toImage` may only scale and shift.
void paintOverview(QImage& image, const Overview& overview, const QTransform& toImage,
                   std::span<const int> selectedBoxes);

QColor colourOfTone(uint8_t tone);

} // namespace tensorloom::ui
