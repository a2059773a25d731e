#pragma once

#include "engine/graph/annotations.h"

namespace tensorloom {

// Where a model's examples come from.
struct DataSource {
    std::string name;    // of a built-in set, or the path of a file or a folder; empty until one is chosen
    std::string targets; // a column of a CSV file, an array of a .npz file, or a second file; guessed where empty
    bool operator==(const DataSource&) const = default;
};

// How a model is trained. It is saved with the document.
struct TrainingSetup {
    // Automatic follows the data and the output: classes or numbers, one score or several.
    enum class Loss { Automatic, CrossEntropy, BinaryCrossEntropy, SquaredError, AbsoluteError, Huber };
    static constexpr std::string_view kLossNames[] = {"automatic", "cross-entropy", "binary-cross-entropy",
                                                      "mse",       "mae",           "huber"};
    enum class Optimiser { Adam, AdamW, Sgd };
    static constexpr std::string_view kOptimiserNames[] = {"adam", "adamw", "sgd"};

    DataSource data;
    Loss loss = Loss::Automatic; // unused where a tensor is marked as a loss
    Optimiser optimiser = Optimiser::Adam;
    double rate = 0.003;
    double momentum = 0.9;             // SGD's, and Adam's first beta
    std::optional<double> weightDecay; // where absent, 0.01 for AdamW and else none
    int64_t batch = 32;
    int64_t epochs = 20;
    double validation = 0.2; // the share of the examples that is held out
    uint32_t seed = 0;
    std::optional<int64_t> memoryBudget; // in bytes, for the step's peak; ops are recomputed to meet it

    bool operator==(const TrainingSetup&) const = default;
};

inline TrainingSetup trainingSetupOf(const Model& model) {
    return annotationsOf(model).training ? *annotationsOf(model).training : TrainingSetup{};
}

} // namespace tensorloom
