#pragma once

#include "engine/training/data_set.h"

namespace tensorloom {

// Whether a file is running text: it ends in .txt or .md, and few of its first words are numbers.
bool isProse(const std::filesystem::path& path, std::string_view bytes);

// The vocabulary has every character and, for Words, the commonest words of the text's first half. Throws Error.
DataSet readTextData(std::string_view bytes, DataSource::Tokens tokens);

// At each place the longest entry that fits. Throws Error, naming the character, where none does.
std::vector<int64_t> tokensIn(std::string_view words, std::span<const std::string> vocabulary);

// Examples of `context` tokens, whose targets are the tokens one further on. That share of the text's end is held out,
// and no example reaches across. Throws Error for a text that is too short.
DataSet windowsOf(const DataSet& prose, int64_t context, double heldOutShare);

} // namespace tensorloom
