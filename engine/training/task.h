#pragma once

#include "engine/runtime/backend.h"
#include "engine/training/data_form.h"
#include "engine/training/data_set.h"
#include "engine/training/preparation.h"

namespace tensorloom {

// A data set, fitted to one model: which input takes it, in what shape, and what its targets mean.
struct Task {
    TensorId input;
    ValueType inputType;        // without the batch axis; its sizes are numbers
    bool movesChannels = false; // the data has them last, and the model wants them first
    std::optional<int64_t> fixedBatch;
    Array inputs;
    std::vector<std::string> inputNames;        // of a table's columns, or of their features
    std::vector<PreparedColumn> columns;        // of a table; empty where they go in as they are
    std::optional<PreparedColumn> scaledTarget; // where the targets are standardised
    std::string reading;                        // of a table: what became of its columns
    bool predictsTokens = false;         // each token of an example has a target, and the classes are the vocabulary
    bool reconstructs = false;           // the targets are the inputs themselves
    bool namesClasses = false;           // the output's labels are to become classNames
    Array targets;                       // classes are numbered from 0
    std::vector<std::string> classNames; // empty where the targets are plain numbers
    TrainingSetup::Loss loss = TrainingSetup::Loss::Automatic; // stays so only where the model has its own
    std::vector<int64_t> training;                             // examples, by number
    std::vector<int64_t> heldOut;
    std::vector<std::string> warnings;

    // These examples, as the input takes them.
    Array inputsOf(std::span<const int64_t> examples) const;
    // Their targets, for an input of this type.
    Array targetsOf(std::span<const int64_t> examples, const ValueType& type) const;
};

// Follows the model's set-up. Fails, with both shapes, where the data does not suit the model.
Result<Task> makeTask(const Model& model, const DataSet& data);

// The examples to train on, and those that are held out.
std::pair<std::vector<int64_t>, std::vector<int64_t>> splitOf(const DataSet& data, const TrainingSetup& setup);

// Throws Error.
DataForm formOf(const Model& model, const DataSet& data);
bool takes(const ValueType& input, const DataForm& form);

// Of a data set of pictures: as floats with their channels first, perhaps resized.
Array picturesOf(const DataSet& data, std::span<const int64_t> examples, std::optional<int64_t> side);

// The same on every machine.
void shuffle(std::span<int64_t> examples, uint64_t seed);

} // namespace tensorloom
