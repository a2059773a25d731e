#pragma once

#include "ui/document/analysis.h"
#include "ui/document/overlays.h"
#include "ui/document/scene.h"

namespace tensorloom::ui {

enum class Direction { AsOnCanvas, Down, Right };

// The same scene in one column, for a paper, or in rows that fill a slide. On any thread.
Scene figureOf(const Scene& scene, Perspective perspective, Direction direction);

// Whether the extension is one that writePicture() knows: svg, png, pdf or dot.
bool isPicturePath(const QString& path);
// Writes the whole scene, folded as it is, in the theme's colours; as DOT, every op of its graph; as HTML, the model's
// web page. On any thread.
Result<void> writePicture(const Scene& scene, const QString& path, const OverlayList& overlays = {});

} // namespace tensorloom::ui
