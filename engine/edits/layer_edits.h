#pragma once

// Building, changing and repeating the layers of the catalogue. Each throws Error.

#include "engine/edits/building.h"
#include "engine/layers/layer_tree.h"

namespace tensorloom {

// Returns its ops, and its result. It reads `placement.after`, or waits for a wire.
std::pair<std::vector<OpId>, TensorId> addLayer(ModelEdit& edit, const LayerDef& def, std::string_view name,
                                                const LayerSettings& settings, const Placement& placement);

// Rebuilds each layer among `ops` that has the setting, with the weights that still fit; with `inAllInstances`, also
// its counterparts in its stack. Refuses a layer that does more than its settings say, which a trial run tells.
Made setLayerSetting(const Snapshot& model, std::span<const OpId> ops, const std::string& name,
                     const std::string& typed, bool inAllInstances, const Shapes& shapes, const std::stop_token& stop);

// Makes `count` instances of the ops, one after another, or gives their stack that many. New instances get fresh
// weights where the editor made those of the last, and else copies.
Made repeatLayers(const Snapshot& model, std::span<const OpId> ops, int count, const Shapes& shapes);
// Whether the ops take and give one tensor of the same type.
bool canRepeat(const Model& model, const Shapes& shapes, std::span<const OpId> ops);

// Has the ops read `tensor` wherever they wait for a wire or, where they do not, in place of their main input.
Made wireLayer(const Snapshot& model, TensorId tensor, std::span<const OpId> ops);

// `wanted`, with a number where an op or a module has that name.
std::string freeModuleName(const Model& model, const std::string& wanted);

} // namespace tensorloom
