#pragma once

#include "engine/schedule/arena.h"
#include "engine/schedule/budget.h"

#include <functional>

namespace tensorloom::scheduling {

// Lowers `start` until it is as low as the load or the budget is spent. `onProgress` hears of gains now and then.
Packing searchPacking(std::span<const Block> blocks, Packing start, Budget& budget,
                      const std::function<void(const Packing&)>& onProgress = {});

} // namespace tensorloom::scheduling
