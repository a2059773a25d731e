#pragma once

// From the columns of a table to the numbers that a model takes.

#include "engine/training/data_set.h"

namespace tensorloom {

struct Preparation {
    struct Column {
        DataSource::Use use = DataSource::Use::LeftOut;
        std::string why; // it is left out
        int64_t gaps = 0;
        PreparedColumn made;
    };

    std::vector<Column> columns; // as the table has them
    std::vector<size_t> inputs;  // those that are used, in the model's order
    bool isPlain = false;        // they go in as they are

    std::vector<PreparedColumn> made() const;
    // "island=Dream" for a category.
    std::vector<std::string> featureNames() const;
    // The table's rows, as float32 features.
    Array appliedTo(const DataSet& table) const;
    // Which columns are the inputs, and which are left out.
    std::string summary(const DataSet& table) const;
};

// Follows the model's set-up. Statistics and categories are those that the model was trained with, where they still
// apply, and else come from the `training` rows alone. Throws Error.
Preparation prepare(const Model& model, const DataSet& table, std::span<const int64_t> training);

// Of the finite ones among those `rows` of `values`.
PreparedColumn standardised(std::string name, std::span<const float> values, std::span<const int64_t> rows);
// One of a table's columns, whole.
std::vector<float> valuesOf(const DataSet& table, size_t column);

// The features of a row as it is typed, with a cell for each column. Throws Error, naming the column.
std::vector<float> featuresOf(std::span<const PreparedColumn> columns, std::span<const std::string> cells);

// The inputs that are there for examples and their targets: those without data or a fixed value.
std::vector<Declaration> openInputs(const Model& model);
// Empty where the input has changed since it was trained on them.
std::vector<PreparedColumn> preparedColumnsOf(const Model& model, const Declaration& input);
// The columns that the model was trained on, in its order. Empty where it has none, or its input has changed since.
std::vector<std::string> inputNamesOf(const Model& model);

} // namespace tensorloom
