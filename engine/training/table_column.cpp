#include "engine/training/table_column.h"

#include "engine/base/text.h"
#include "engine/media/text_files.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace tensorloom {

bool isGap(const std::string& cell) {
    constexpr std::string_view kMarks[] = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", "-", "."};
    return cell.size() <= 4 && std::ranges::contains(kMarks, lowerCase(cell));
}

void TableColumn::add(const std::string& cell, int64_t line, std::set<char>& decimalMarks) {
    constexpr size_t kLongestCellShown = 40;
    const std::optional<TypedNumber> number = readNumber(cell);
    values.push_back(NAN);
    if (number && std::abs(number->value) <= std::numeric_limits<float>::max()) {
        values.back() = static_cast<float>(number->value);
        ++m_numbers;
        if (number->grouped)
            doubts.push_back({values.size() - 1, *number, line});
        if (number->decimalMark != 0)
            decimalMarks.insert(number->decimalMark);
    } else if (!isGap(cell)) {
        if (!firstWord)
            firstWord = {
                line, text("\"{}\" is {}.", cell.substr(0, kLongestCellShown), number ? "too large" : "not a number")};
        addWord(values.size() - 1, cell);
    }
}

void TableColumn::addWord(size_t row, const std::string& word) {
    Spelling& spelling =
        m_spellings[foldedWord(word.size() > 3 && word.ends_with('.') ? word.substr(0, word.size() - 1) : word)][word];
    ++spelling.rows;
    m_wordRows.emplace_back(row, &spelling);
}

bool TableColumn::holdsWords() const {
    return isMostlyWords() || (m_wordRows.size() >= 3 && 19 * std::ssize(m_wordRows) >= m_numbers);
}

std::vector<std::string> TableColumn::numberWords(std::vector<std::string>& cases) {
    constexpr size_t kLongestSymbol = 2; // such as Co and CO
    for (size_t row = 0; row < values.size(); ++row)
        if (!std::isnan(values[row]))
            addWord(row, text("{}", values[row]));
    std::vector<std::string> words;
    const auto rowsOf = [](const auto& entry) { return entry.second.rows; };
    for (auto& spellings : m_spellings | std::views::values) {
        auto& [usual, commonest] = *std::ranges::max_element(spellings | std::views::reverse, {}, rowsOf);
        commonest.place = std::ssize(words);
        words.push_back(usual);
        for (auto& [word, spelling] : spellings) {
            if (word == usual)
                continue;
            const bool isOwnClass = word.size() <= kLongestSymbol && 2 * spelling.rows >= commonest.rows;
            spelling.place = isOwnClass ? std::ssize(words) : commonest.place;
            if (isOwnClass)
                words.push_back(word);
            cases.push_back(text("{} {} {}", word, isOwnClass ? "is another class than" : "counts as", usual));
        }
    }
    for (const auto& [row, spelling] : m_wordRows)
        values[row] = static_cast<float>(spelling->place);
    return words;
}

} // namespace tensorloom
