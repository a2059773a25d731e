#pragma once

#include "ui/document/overlays.h"
#include "ui/document/scene.h"

namespace tensorloom::ui {

// Whether the extension is one that writePicture() knows: svg, png, pdf or dot.
bool isPicturePath(const QString& path);
// Writes the whole scene, folded as it is, in the theme's colours; as DOT, every op of its graph. On any thread.
Result<void> writePicture(const Scene& scene, const QString& path, const OverlayList& overlays = {});

} // namespace tensorloom::ui
