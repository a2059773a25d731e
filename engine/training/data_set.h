#pragma once

#include "engine/graph/training_setup.h"
#include "engine/tensor/array.h"

#include <filesystem>
#include <functional>
#include <set>
#include <stop_token>

namespace tensorloom {

struct DataColumn {
    std::string name;
    std::vector<std::string> words; // where it holds any: its cells are now places in this list
};

// Examples and their targets, as the source holds them. The first axis of both counts the examples.
struct DataSet {
    Array inputs;  // uint8 stands for pixels, which reach a model as 0 to 1; in a table, NaN stands for a gap
    Array targets; // one number for each example, or an array
    std::vector<std::string> classNames; // where the targets were words: they are now places in this list
    int64_t heldOut = 0;                 // how many at the end the source itself sets aside; else the set-up chooses
    std::vector<DataColumn> columns;     // these five are of a table
    std::string targetName;
    std::vector<std::string> rowNumbers; // columns that are not among the inputs, since they only number the rows
    bool hasHeader = false;
    std::string remarks; // on what was left out or taken to be the same
    bool isText = false; // inputs and targets are then both its tokens, and the classes are the vocabulary

    int64_t size() const { return inputs.shape().front(); }
    Shape exampleShape() const { return {inputs.shape().begin() + 1, inputs.shape().end()}; }
};

struct BuiltInData {
    std::string_view name;
    std::string_view summary;
    DataSet (*make)(const DataSource&);
};

std::span<const BuiltInData> builtInData();
bool isBuiltInData(std::string_view name);

struct DataOptions {
    std::filesystem::path folder; // where relative paths start
    const Model* model = nullptr; // whose attached files, columns and size of pictures count
    std::function<Array(const std::filesystem::path&)> readPicture; // for more formats than PNG and JPEG
    std::set<std::string> pictureExtensions;                        // of those, as ".bmp"
    std::stop_token stop;
};

// A built-in set, a folder of pictures, or a text, .csv, .npy, .npz or IDX file, which may be gzipped.
// The message of a failure names the file, and for a table the line and the column.
Result<DataSet> loadData(const DataSource& source, const DataOptions& options = {});
// All that loadData() would read. The first is the source itself.
std::vector<std::filesystem::path> filesOf(const DataSource& source, const std::filesystem::path& folder);

// Throws Error unless there are examples, each with a target, and all their numbers are finite.
void checkData(const DataSet& data);

// "1,797 examples of 1×8×8, in 10 classes"
std::string describe(const DataSet& data);

// Whether the targets are words, or so few whole numbers that they are likely to name classes.
bool hasClasses(const DataSet& data);
// The different targets in rising order, where each is one whole number; else empty.
std::vector<int64_t> wholeTargets(const DataSet& data);

} // namespace tensorloom
