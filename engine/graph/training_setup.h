#pragma once

#include "engine/graph/annotations.h"

namespace tensorloom {

// Where a model's examples come from.
struct DataSource {
    // What becomes of a table's column.
    enum class Use { Automatic, LeftOut, Standardised, Encoded, AsItIs };
    static constexpr std::string_view kUseNames[] = {"automatic", "left-out", "standardised", "encoded", "as-it-is"};
    enum class Tokens { Characters, Words };
    static constexpr std::string_view kTokenNames[] = {"characters", "words"};

    std::string name;    // of a built-in set, or the path of a file or a folder; empty until one is chosen
    std::string targets; // a column of a CSV file, an array of a .npz file, or a second file; guessed where empty
    std::optional<bool> prepares; // a table's columns; by default, only where some hold words or have gaps
    std::map<std::string, Use> columns;
    std::optional<int64_t> side; // that pictures are resized to
    Tokens tokens = Tokens::Characters;
    int64_t context = 64; // tokens in one example of a text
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
    enum class Schedule { Constant, Cosine, Linear, Steps };
    static constexpr std::string_view kScheduleNames[] = {"constant", "cosine", "linear", "steps"};
    enum class Augmentation { None, Shifts, ShiftsAndFlips };
    static constexpr std::string_view kAugmentationNames[] = {"none", "shifts", "shifts-and-flips"};
    enum class Start { Afresh, AsTheyAre };
    static constexpr std::string_view kStartNames[] = {"afresh", "as-they-are"};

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
    Schedule schedule = Schedule::Constant;
    std::optional<int64_t> warmUp;   // steps over which the rate rises from nothing
    std::optional<int64_t> patience; // epochs without a better held-out loss that end a run, with its best weights
    std::optional<double> clip;      // the largest norm of all gradients together
    Augmentation augmentation = Augmentation::None;
    std::optional<bool> reconstructs; // the examples are their own targets; guessed where absent
    Start start = Start::Afresh;      // of the weights, in a new run of the editor

    bool operator==(const TrainingSetup&) const = default;
};

inline TrainingSetup trainingSetupOf(const Model& model) {
    return annotationsOf(model).training ? *annotationsOf(model).training : TrainingSetup{};
}

} // namespace tensorloom
