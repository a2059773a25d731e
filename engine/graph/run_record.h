#pragma once

#include "engine/graph/annotations.h"

namespace tensorloom {

// How a run of training went. Its settings and its weights are those of the model that holds it.
struct RunRecord {
    struct Layer {
        std::string title;
        std::map<std::string, std::string> settings;
        std::optional<double> gradient; // the root mean square over its parameters
        double deadShare = 0;           // of its ReLU units: those that gave 0 for every example tried
    };

    int number = 0;
    double epochsDone = 0;
    std::vector<double> trainingLoss; // these four go by epoch, and are empty where they do not apply
    std::vector<double> heldOutLoss;
    std::vector<double> trainingAccuracy;
    std::vector<double> heldOutAccuracy;
    std::optional<int> bestEpoch; // from 1, where early stopping went back to its weights
    bool hasDiverged = false;
    std::vector<Layer> layers;
};

inline const RunRecord& recordOf(const Model& run) {
    static const RunRecord kNone;
    return annotationsOf(run).record ? *annotationsOf(run).record : kNone;
}

} // namespace tensorloom
