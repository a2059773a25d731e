#pragma once

#include "engine/runtime/backend.h"

namespace tensorloom {

// Computes on this machine what IPUs would, by the model's IpuSettings and the plan that makeReport() describes.
// It refuses a model that does not fit, naming the tile and the excess.
const Backend& ipuBackend();

} // namespace tensorloom
