#pragma once

#include "engine/training/table_text.h"

#include <map>
#include <set>

namespace tensorloom {

// Whether a cell says that it has no value: it is empty, or reads NA, ? or the like.
bool isGap(const std::string& cell);

// The cells of one column, as they are read. Only the last of them settles whether it holds numbers or words.
class TableColumn {
public:
    struct Doubt {
        size_t row = 0;
        TypedNumber number;
        int64_t line = 0;
    };

    // `decimalMarks` gains those that a number's spelling proves.
    void add(const std::string& cell, int64_t line, std::set<char>& decimalMarks);

    bool isMostlyWords() const { return std::ssize(m_wordRows) > m_numbers; }
    // A few words among many numbers are slips, and not categories.
    bool holdsWords() const;
    // Puts each cell's place among the returned words into `values`. They are in alphabetical order, whatever the
    // letters' case; only a symbol that is common in both cases is two words. `cases` is told of other spellings.
    std::vector<std::string> numberWords(std::vector<std::string>& cases);

    std::vector<float> values;                                // NaN for a gap or a word
    std::vector<Doubt> doubts;                                // numbers such as 1,234
    std::optional<std::pair<int64_t, std::string>> firstWord; // its line, and why it is no number

private:
    struct Spelling {
        int64_t rows = 0;
        int64_t place = 0;
    };

    void addWord(size_t row, const std::string& word);

    int64_t m_numbers = 0;
    std::map<std::string, std::map<std::string, Spelling>> m_spellings; // by their folded form, without a full stop
    std::vector<std::pair<size_t, const Spelling*>> m_wordRows;
};

} // namespace tensorloom
