#include "engine/training/table_text.h"

#include "engine/base/diagnostic.h"
#include "engine/media/text_files.h"

#include <algorithm>
#include <map>
#include <ranges>

namespace tensorloom {
namespace {

constexpr int kRowsForSeparator = 200;
constexpr std::string_view kNoBreakSpace = "\u00a0";

void trim(std::string& cell) {
    for (size_t at = 0; (at = cell.find(kNoBreakSpace, at)) != std::string::npos;)
        cell.replace(at, kNoBreakSpace.size(), " ");
    cell.erase(cell.find_last_not_of(" \t") + 1);
    cell.erase(0, cell.find_first_not_of(" \t"));
}

// Takes `mark` out of the whole part, if it stands before every third digit.
bool ungroup(std::string& number, char mark, size_t wholeEnd) {
    const size_t first = number.starts_with('-') ? 1 : 0;
    wholeEnd = std::min(wholeEnd, number.size());
    if (wholeEnd <= first || number[first] == '0' || number[first] == mark)
        return false;
    for (size_t at = first; at < wholeEnd; ++at)
        if ((wholeEnd - at) % 4 == 0 ? number[at] != mark : (number[at] < '0' || number[at] > '9'))
            return false;
    std::erase(number, mark);
    return true;
}

} // namespace

TableReader::TableReader(std::string_view bytes) : m_text(asUtf8(bytes, m_decoded)) {
    if (m_text.ends_with('\x1a'))
        m_text.remove_suffix(1);
    if (m_text.contains('\0'))
        fail("It is neither a table of text nor a .npy, .npz or IDX file.");
    if (m_text.size() > 5 && lowerCase(m_text.substr(0, 4)) == "sep=") {
        m_separator = m_text[4];
        m_text.remove_prefix(5);
        m_width = commonestWidth().second;
        return;
    }
    // The comma comes late, since it may be a decimal mark.
    std::tuple<int64_t, char, size_t> best{0, ',', 0};
    for (const char separator : {'\t', ';', '|', ',', ' '}) {
        m_separator = separator;
        const auto [rows, width] = attempt([&] { return commonestWidth(); }).value_or(std::pair(0, 0));
        if (rows > std::get<0>(best) && (separator != ' ' || rows > 2 * std::get<0>(best)))
            best = {rows, separator, width};
        rewind();
    }
    std::tie(std::ignore, m_separator, m_width) = best;
}

void TableReader::rewind() {
    m_at = 0;
    m_line = 1;
}

// How many of the first rows have it, and the width.
std::pair<int64_t, size_t> TableReader::commonestWidth() {
    std::map<size_t, int64_t> rowsByWidth;
    std::pair<int64_t, size_t> best;
    TableRow row;
    for (int sampled = 0; sampled < kRowsForSeparator && read(row); ++sampled)
        if (const size_t width = row.cells.size(); width > 1)
            best = std::max(best, {++rowsByWidth[width], width});
    rewind();
    return best;
}

// Returns whether the row goes on.
bool TableReader::readCell(std::string& cell) {
    while (m_at < m_text.size() && m_text[m_at] == ' ')
        ++m_at;
    if (m_at < m_text.size() && m_text[m_at] == '"') {
        const int64_t opened = m_line;
        for (++m_at;; ++m_at) {
            if (m_at == m_text.size())
                fail("The quote that opens on line {} is never closed.", opened);
            if (m_text[m_at] == '"' && (++m_at == m_text.size() || m_text[m_at] != '"'))
                break;
            m_line += m_text[m_at] == '\n' ? 1 : 0;
            cell += m_text[m_at];
        }
    }
    const size_t start = m_at;
    while (m_at < m_text.size() && m_text[m_at] != m_separator && m_text[m_at] != '\n' && m_text[m_at] != '\r')
        ++m_at;
    cell += m_text.substr(start, m_at - start);
    trim(cell);
    if (m_at == m_text.size())
        return false;
    if (m_text[m_at++] == m_separator)
        return true;
    m_at += m_text[m_at - 1] == '\r' && m_text.substr(m_at).starts_with('\n') ? 1 : 0;
    ++m_line;
    return false;
}

bool TableReader::read(TableRow& row) {
    for (row.cells.clear(); row.cells.empty() && m_at < m_text.size();) {
        row.line = m_line;
        const std::string_view rest = m_text.substr(m_at);
        if (rest.starts_with('#')) {
            const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
            const auto separators = static_cast<size_t>(std::ranges::count(line, m_separator));
            const bool isProse = line.size() == 1 || line[1] == ' ' || line[1] == '#';
            const bool isNarrow = m_width == 0 ? isProse : separators + 1 < m_width;
            if (isNarrow || (isProse && m_separator == ' ')) {
                m_at += line.size();
                continue;
            }
        }
        for (bool goesOn = true; goesOn;)
            goesOn = readCell(row.cells.emplace_back());
        while (!row.cells.empty() && row.cells.back().empty())
            row.cells.pop_back();
        if (row.cells.size() == 1 && rest.starts_with("```")) // it was copied from a chat or a page
            row.cells.clear();
        row.mayBeRemark = rest.starts_with("# ") || rest.starts_with("##");
        if (rest.starts_with('#') && m_width > 0 && row.cells.size() != m_width &&
            (row.mayBeRemark ||
             std::ranges::none_of(row.cells, [](const std::string& cell) { return readNumber(cell).has_value(); })))
            row.cells.clear();
    }
    return !row.cells.empty();
}

std::optional<TypedNumber> readNumber(std::string_view cell) {
    if (cell.find_first_of("0123456789") == std::string_view::npos)
        return std::nullopt;
    std::string number(cell.starts_with('+') ? cell.substr(1) : cell);
    for (const auto& [typed, plain] :
         {std::pair<std::string_view, const char*>{"\u2212", "-"}, {"\u202f", " "}, {"\u2019", "'"}})
        for (size_t at = 0; (at = number.find(typed, at)) != std::string::npos;)
            number.replace(at, typed.size(), plain);
    const size_t last = number.find_last_of(".,");
    for (const char mark : {' ', '\''})
        if (number.contains(mark) && !ungroup(number, mark, last))
            return std::nullopt;
    if (last == std::string::npos)
        return numberFrom<double>(number).transform([](double value) { return TypedNumber{value}; });

    const char mark = number[number.find_last_of(".,")];
    const char other = mark == '.' ? ',' : '.';
    std::string whole = number;
    const std::optional<double> grouped = ungroup(whole, mark, whole.size()) ? numberFrom<double>(whole) : std::nullopt;
    if (grouped && std::ranges::count(number, mark) > 1)
        return TypedNumber{*grouped, other};
    if (number.contains(other) && !ungroup(number, other, number.rfind(mark)))
        return std::nullopt;
    std::ranges::replace(number, ',', '.');
    return numberFrom<double>(number).transform(
        [&](double value) { return grouped ? TypedNumber{value, 0, grouped, mark} : TypedNumber{value, mark}; });
}

} // namespace tensorloom
