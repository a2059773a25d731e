#pragma once

// Edits that put something else in an op's place and keep its wires.

#include "engine/edits/building.h"
#include "engine/search/occurrences.h"

namespace tensorloom {

// Each op becomes one of the entry's. It keeps its results, and the operands and attributes that the new type has.
Result<Snapshot> replaceOps(const Snapshot& model, std::span<const OpId> ops, const PaletteEntry& entry,
                            const LayerSizes& sizes = {});
// One op of the entry's takes the place of each occurrence.
Result<Snapshot> replaceOccurrences(const Snapshot& model, std::span<const Occurrence> places,
                                    const PaletteEntry& entry, const LayerSizes& sizes = {});

// Leads the flow around each op through an Identity, and leaves the op beside it, unread. On an op that is
// bypassed, or on its Identity, it puts the op back.
Result<Made> toggleBypass(const Snapshot& model, std::span<const OpId> ops);

} // namespace tensorloom
