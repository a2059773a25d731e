#pragma once

// An IPU report in the panel's words.

#include "engine/targets/ipu/report.h"

namespace tensorloom::ui {

// "tile 7", with its IPU where there are several.
std::string tileName(const ipu::Report& report, ipu::TileId tile);
// What follows "Fits" or "Does not fit".
std::string verdictDetail(const ipu::Report& report);
std::string speedText(const ipu::Report& report);
std::string outliningText(const ipu::Report& report);
// "compute 1.2 k, exchange 300, sync 126"
std::string cyclesText(const ipu::Cycles& cycles);
// The symbols that nobody has bound, and the ops that the figures leave out.
std::vector<Diagnostic> warningsOf(const ipu::Report& report);
// The settings and the placement with what changed, and then both reports.
std::string beforeAndAfterText(const std::string& title, const ipu::Report& before, const ipu::Report& after);

} // namespace tensorloom::ui
