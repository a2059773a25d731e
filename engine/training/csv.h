#pragma once

#include "engine/training/data_set.h"

namespace tensorloom {

// One example to a row. `targets` names the targets' column, or numbers it from 1. Without it that is the column called
// label, class, target or y; else the only one of words; else the first, if it holds words and the last does not; else
// the last. It is none of `inputs`. Throws Error, naming line and column.
DataSet readCsv(std::string_view bytes, std::string_view targets, std::span<const std::string> inputs = {});

// Equal for names that differ only in case, spaces and underscores.
std::string columnKey(std::string_view name);

} // namespace tensorloom
