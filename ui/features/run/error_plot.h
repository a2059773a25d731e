#pragma once

#include "ui/kit/plot.h"

namespace tensorloom::ui {

class Debugger;

// For each step of a run, how far it is from its float32 twin, on a logarithmic scale. A click goes to that step.
Plot* makeErrorPlot(Debugger& debugger);

} // namespace tensorloom::ui
