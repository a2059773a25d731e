#pragma once

#include "engine/runtime/backend.h"
#include "engine/training/data_set.h"

namespace tensorloom {

// A data set, fitted to one model: which input takes it, in what shape, and what its targets mean.
struct Task {
    TensorId input;
    ValueType inputType;        // without the batch axis; its sizes are numbers
    bool movesChannels = false; // the data has them last, and the model wants them first
    std::optional<int64_t> fixedBatch;
    Array inputs;
    std::vector<std::string> inputNames;                       // of a table's columns
    bool reconstructs = false;                                 // the targets are the inputs themselves
    bool namesClasses = false;                                 // the output's labels are to become classNames
    Array targets;                                             // classes are numbered from 0
    std::vector<std::string> classNames;                       // empty where the targets are plain numbers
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

// The columns that the model was trained on, in its order. Empty where it has none, or its input has changed since.
std::vector<std::string> inputNamesOf(const Model& model);

// Makes `source` the model's data. A model without inputs gets one that takes it, and a single input that does not is
// changed to, unless some weights came from a file.
Result<Snapshot> useData(const Snapshot& model, const DataSource& source, const DataSet& data);

// The same on every machine.
void shuffle(std::span<int64_t> examples, uint64_t seed);

} // namespace tensorloom
