#pragma once

#include "engine/export/save.h"
#include "engine/graph/ipu_settings.h"
#include "engine/tensor/dim.h"

#include <stop_token>

namespace tensorloom {

struct PopartOptions {
    Bindings sizes; // of a whole batch; those of previews where absent
    std::stop_token stop;
};

// A model as PopART reads it, and what its session needs to know.
struct PopartModel {
    Snapshot model; // for one micro-batch; in training, its last output is the loss
    IpuSettings settings;
    int stages = 1;
    int phases = 1;
    Notices notices;
};

// Fixes the sizes, folds what is then constant, and lowers the rest to IR 4, opset 11 and ai.graphcore, placed as
// the model's IpuSettings say. A failure lists every op that cannot be lowered, and points at the first.
Result<PopartModel> lowerForPopart(const Snapshot& model, const PopartOptions& options = {});

// Writes the model, and at popartScriptPath() the Python script that runs it. Refuses to replace anyone else's script.
Result<void> writeForPopart(const PopartModel& lowered, const std::filesystem::path& path);
// Both in one.
Result<Notices> exportForPopart(const Snapshot& model, const std::filesystem::path& path,
                                const PopartOptions& options = {});
std::filesystem::path popartScriptPath(const std::filesystem::path& modelPath);

} // namespace tensorloom
