#pragma once

#include "engine/training/data_set.h"

namespace tensorloom {

// One example to a row. `targets` names the targets' column, or numbers it from 1. Without it that is the column called
// label, class, target or y; else the only one of words; else the last. Throws Error, naming line and column.
// Where it has a column for each of `inputs`, those are its inputs, in that order.
DataSet readCsv(std::string_view bytes, std::string_view targets, std::span<const std::string> inputs = {});

// Equal for names that differ only in case, spaces and underscores.
std::string columnKey(std::string_view name);

} // namespace tensorloom
