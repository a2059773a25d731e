#pragma once

// The parts of a tokenizer.json. Making one throws Error, or nlohmann's exceptions for a file of another form.

#include "engine/base/diagnostic.h"

#include <nlohmann/json.hpp>

namespace tensorloom::tokenizing {

using Pieces = std::vector<std::string>;
// Changes or splits pieces of UTF-8. `startsText` is false for what follows an added token.
using Step = std::function<void(Pieces& pieces, bool startsText)>;

// Each takes null for a step that does nothing.
Step normaliserOf(const nlohmann::json& json);
Step splitterOf(const nlohmann::json& json);
Step restorerOf(const nlohmann::json& json);

struct Vocabulary {
    std::unordered_map<int64_t, std::string> spellings;
    std::function<void(const std::string& word, std::vector<int64_t>& tokens)> append;
};
Vocabulary vocabularyOf(const nlohmann::json& model);

// The value of a key that may be absent or null.
template <class T>
T optionIn(const nlohmann::json& json, const char* key, T fallback) {
    return json.contains(key) && !json[key].is_null() ? json[key].get<T>() : fallback;
}

// Where the character that starts at `at` ends.
inline size_t endOfCharacter(std::string_view words, size_t at) {
    while (++at < words.size() && (words[at] & 0xC0) == 0x80) {
    }
    return at;
}

} // namespace tensorloom::tokenizing
