#pragma once

// Tables as people and spreadsheets save them. CSV libraries report neither the line that a cell came from nor how
// well a separator fits, and both are needed here.

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tensorloom {

struct TableRow {
    int64_t line = 0;               // from 1
    std::vector<std::string> cells; // trimmed, and without empty ones at the end
    bool mayBeRemark = false;       // it starts with # and a space, but is as wide as the table
};

// Reads UTF-8, or the encoding that a byte order mark names. Skips empty rows, and remarks: lines that start with # and
// are not as wide as the table. Throws Error for an open quote.
class TableReader {
public:
    // Chooses the separator that gives the first rows the most even width.
    explicit TableReader(std::string_view bytes);
    TableReader(const TableReader&) = delete;
    TableReader& operator=(const TableReader&) = delete;

    bool read(TableRow& row);
    void rewind();

private:
    bool readCell(std::string& cell);
    std::pair<int64_t, size_t> commonestWidth();

    std::string m_decoded;
    std::string_view m_text;
    size_t m_at = 0;
    int64_t m_line = 1;
    char m_separator = ',';
    size_t m_width = 0; // of most rows; 0 while it is being found
};

// A number as it was typed, whose decimal mark may be a point or a comma.
struct TypedNumber {
    double value = 0;
    char decimalMark = 0;          // where the spelling proves which it is
    std::optional<double> grouped; // for 1,234 and 1.234: the value if that mark only groups thousands
    char doubtfulMark = 0;
};

std::optional<TypedNumber> readNumber(std::string_view cell);

} // namespace tensorloom
