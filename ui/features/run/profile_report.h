#pragma once

#include "engine/graph/origins.h"
#include "engine/layers/layer_tree.h"
#include "engine/runtime/backend.h"
#include "engine/runtime/profile.h"
#include "ui/document/overlays.h"

#include <optional>

namespace tensorloom::ui {

struct ProfileReport {
    Snapshot drawn;
    Snapshot measured; // `drawn`, or its training step; the profile's ops are of this one
    Origins origins;
    Profile profile;
    Bindings sizes;
    std::optional<double> roundingError;  // in bfloat16
    std::vector<std::string> layerTitles; // by step, where each is a whole layer

    // The same with one step for each layer, in which all of that layer's steps are added up.
    ProfileReport byLayer(const LayerTree& tree) const;
    QString summary() const;
    // A few lines of plain text: the figures, and each op that the step came from.
    QString explanation(const ProfileStep& step) const;
    // Each drawn op's time, as a tint and a label.
    Overlay overlay() const;
};

struct ProfileOptions {
    bool isOfTraining = false;
    const Backend* device = nullptr; // the CPU times for those that cannot
    Values inputs;                   // the others are random
};

// Takes about a second once the model is ready to run, or two runs where they take longer.
Result<ProfileReport> reportProfile(const Snapshot& model, const ProfileOptions& options, const std::stop_token& stop);

} // namespace tensorloom::ui
