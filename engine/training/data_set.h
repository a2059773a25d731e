#pragma once

#include "engine/graph/training_setup.h"
#include "engine/tensor/array.h"

#include <filesystem>

namespace tensorloom {

// Examples and their targets, as the source holds them. The first axis of both counts the examples.
struct DataSet {
    Array inputs;                        // uint8 stands for pixels, which reach a model as 0 to 1
    Array targets;                       // one number for each example, or an array
    std::vector<std::string> classNames; // where the targets were words: they are now places in this list
    int64_t heldOut = 0;                 // how many at the end the source itself sets aside; else the set-up chooses
    std::string reading;                 // of a table: which columns became the inputs, in order, and the targets
    std::vector<std::string> inputNames; // of a table with a header

    int64_t size() const { return inputs.shape().front(); }
    Shape exampleShape() const { return {inputs.shape().begin() + 1, inputs.shape().end()}; }
};

struct BuiltInData {
    std::string_view name;
    std::string_view summary;
    DataSet (*make)();
};

std::span<const BuiltInData> builtInData();
bool isBuiltInData(std::string_view name);

// A built-in set, or a .csv, .npy, .npz or IDX file, which may be gzipped. Relative paths start at `folder`.
// The message of a failure names the file, and for a table the line and the column.
// A table that has a column for each of `inputNames` gives those, in that order.
Result<DataSet> loadData(const DataSource& source, const std::filesystem::path& folder = {},
                         std::span<const std::string> inputNames = {});

// Throws Error unless there are examples, each with a target, and all their numbers are finite.
void checkData(const DataSet& data);

// "1,797 examples of 1×8×8, in 10 classes"
std::string describe(const DataSet& data);

// The different targets in rising order, where each is one whole number; else empty.
std::vector<int64_t> wholeTargets(const DataSet& data);

} // namespace tensorloom
