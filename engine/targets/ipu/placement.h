#pragma once

// Edits of how a model is laid on IPUs. Each gives one new snapshot, and so one undo step.

#include "engine/base/diagnostic.h"
#include "engine/graph/ipu_settings.h"

#include <span>

namespace tensorloom::ipu {

// One for each IPU of a replica; even ones where the settings give another number of them. Throws Error.
std::vector<double> sharesOf(const IpuSettings& settings);

// Names the first setting that is out of range, or that does not go with the others.
Result<void> checkSettings(const IpuSettings& settings);
Result<Snapshot> setIpuSettings(const Snapshot& model, const IpuSettings& settings);

// Without `ipu`, the ops go back to where the sharding puts them. An IPU beyond the last is added to each replica;
// where there was only one, the other ops stay on it.
Result<Snapshot> placeOnIpu(const Snapshot& model, std::span<const OpId> ops, std::optional<int> ipu);

// Makes a report's `ipuOf` the ops' own choice, so that it can be changed by hand, or exported.
Snapshot keepPlacement(const Snapshot& model, const std::map<OpId, int>& ipuOf);
// Takes every op's own IPU away, and lets the sharding balance the memory.
Snapshot shardAutomatically(const Snapshot& model);

// For matrix products and convolutions. Without a value, they follow the settings again.
Result<Snapshot> setMemoryProportion(const Snapshot& model, std::span<const OpId> ops, std::optional<double> share);
Snapshot setPartials(const Snapshot& model, std::span<const OpId> ops, std::optional<Partials> partials);

} // namespace tensorloom::ipu
