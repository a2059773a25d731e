#pragma once

#include "engine/runtime/backend.h"

namespace tensorloom {

// Exports the model for PopART and runs its script on IPUs, with the Python that pythonProgram() names.
// Each run is a process of its own, and compiles anew.
const Backend& popartBackend();

// Whether that Python can import popart. It may take seconds.
bool canImportPopart(const std::stop_token& stop);

} // namespace tensorloom
