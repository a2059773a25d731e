#pragma once

#include "ui/workbench/feature.h"

namespace tensorloom::ui {

// The window's own actions, then each folder of ui/features.
std::span<const Feature> allFeatures();

} // namespace tensorloom::ui
