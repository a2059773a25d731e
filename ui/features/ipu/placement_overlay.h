#pragma once

#include "engine/targets/ipu/report.h"
#include "ui/document/overlays.h"

namespace tensorloom::ui {

// Ops in the colours of their IPUs, the bytes on wires between IPUs, and the ops that no IPU can run.
Overlay placementOverlay(const std::shared_ptr<const ipu::Report>& report);

} // namespace tensorloom::ui
