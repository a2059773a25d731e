#include "engine/training/csv.h"

#include "engine/training/table_column.h"

#include <ranges>
#include <utility>

namespace tensorloom {
namespace {

constexpr size_t kRowsSampled = 50;

int64_t numbersIn(const TableRow& row) {
    return std::ranges::count_if(row.cells, [](const std::string& cell) { return readNumber(cell).has_value(); });
}

int64_t filledIn(const TableRow& row) {
    return std::ssize(row.cells) - std::ranges::count(row.cells, "");
}

bool isAmong(const std::string& word, std::initializer_list<std::string_view> words) {
    return std::ranges::contains(words, lowerCase(word));
}

// pandas names columns 0, 1, 2… where they have no names.
bool countsColumns(const TableRow& row) {
    const size_t first = row.cells.front().empty() ? 1 : 0;
    const size_t end = row.cells.size() - (isAmong(row.cells.back(), {"label", "class", "target", "y"}) ? 1 : 0);
    for (size_t column = first; column < end; ++column)
        if (row.cells[column] != std::to_string(column - first))
            return false;
    return end - first >= (end < row.cells.size() ? 1 : 4);
}

// Whether each of many rows has a word of its own there.
bool namesRows(const std::vector<TableRow>& sample, size_t column) {
    std::set<std::string_view> words;
    for (const TableRow& row : sample)
        words.insert(column < row.cells.size() ? row.cells[column] : std::string_view());
    return words.size() == sample.size() && 2 * words.size() > kRowsSampled;
}

class CsvFile {
public:
    CsvFile(std::string_view bytes, std::string_view targets, std::span<const std::string> inputs) : m_reader(bytes) {
        std::vector<TableRow> sample;
        for (TableRow row; sample.size() < kRowsSampled && m_reader.read(row);)
            if (!row.mayBeRemark)
                sample.push_back(row);
            else if (sample.empty() && numbersIn(row) == 0) // NumPy writes the columns' names so
                m_header = row.cells;
        if (!m_header.empty())
            m_header.front().erase(0, m_header.front().find_first_not_of("# "));
        m_reader.rewind();
        findStart(sample);
        chooseColumns(sample, targets, inputs);
    }

    DataSet read() {
        TableRow last;
        m_cells.resize(m_width);
        for (TableRow row; m_reader.read(row);) {
            if (row.mayBeRemark && numbersIn(row) > 0)
                m_leftOut.push_back(std::to_string(row.line));
            if (row.line < m_firstLine || row.cells == m_header || row.mayBeRemark)
                continue;
            readRow(row);
            std::swap(last, row);
        }
        if (m_target < last.cells.size() &&
            isAmong(last.cells[m_target], {"total", "totals", "sum", "average", "mean"}))
            refuse(last.line, m_target,
                   text("\"{}\" looks like a summary, and not an example. Remove that row.", last.cells[m_target]));
        const int64_t rows = std::ssize(m_cells[m_target].values);
        DataSet data{{ElementType::Float32, {rows, std::ssize(m_features)}}};
        for (const auto [place, column] : std::views::enumerate(m_features)) {
            data.columns.push_back({nameOf(column), settle(column, m_cells[column].holdsWords())});
            const std::vector<float> values = std::exchange(m_cells[column].values, {});
            for (const auto [row, value] : std::views::enumerate(values))
                data.inputs.writable<float>()[row * std::ssize(m_features) + place] = value;
        }
        data.classNames = settle(m_target, m_cells[m_target].isMostlyWords());
        data.targets = Array::list(m_cells[m_target].values)
                           .as(data.classNames.empty() ? ElementType::Float32 : ElementType::Int64);
        data.targetName = nameOf(m_target);
        for (const size_t column : m_rowNumbers)
            data.rowNumbers.push_back(nameOf(column));
        data.hasHeader = !m_header.empty();
        data.remarks = remarks();
        return data;
    }

private:
    std::string nameOf(size_t column) const {
        if (column >= m_header.size() || m_header[column].empty())
            return text("column {}", column + 1);
        return std::ranges::count(m_header, m_header[column]) > 1 ? text("{} ({})", m_header[column], column + 1)
                                                                  : m_header[column];
    }

    std::string remarks() const {
        std::vector<std::string> said;
        if (!m_leftOut.empty())
            said.push_back(text("{} with # and a space, and so left out as remarks: {}.",
                                counted(std::ssize(m_leftOut), "line starts", "lines start"), listed(m_leftOut)));
        if (!m_unlabelled.empty())
            said.push_back(text("{} no target, and so left out: {}.",
                                counted(std::ssize(m_unlabelled), "line has", "lines have"), listed(m_unlabelled)));
        if (!m_cases.empty())
            said.push_back(text("Some words are spelled in several ways: {}.", listed(m_cases)));
        return joined(said, " ");
    }

    // Leaves in `sample` only the rows of data. Above them may stand titles, and last the columns' names.
    void findStart(std::vector<TableRow>& sample) {
        std::map<int64_t, int> rowsByFilling;
        for (const TableRow& row : sample)
            ++rowsByFilling[filledIn(row)];
        const auto usual = std::ranges::max_element(
            rowsByFilling, {}, [](const auto& entry) { return std::pair(entry.second, entry.first); });
        const auto isNames = [&](const TableRow& row) {
            return (numbersIn(row) == 0 && filledIn(row) + 1 >= usual->first && filledIn(row) > 1) ||
                   (&row == sample.data() && countsColumns(row));
        };
        auto first = std::ranges::find_if(sample, [&](const TableRow& row) {
            const bool isTitle = filledIn(row) < usual->first && !readNumber(row.cells.front()) &&
                                 numbersIn(row) <= 1 && std::any_of(&row, &std::as_const(sample).back(), isNames);
            const bool hasGapsUnderNames =
                &row != sample.data() && isNames(*(&row - 1)) &&
                std::ranges::any_of(row.cells, [](const std::string& cell) { return !cell.empty() && isGap(cell); }) &&
                filledIn(row) >= usual->first;
            return (numbersIn(row) > 0 && !isNames(row) && !isTitle) || hasGapsUnderNames;
        });
        // A table of nothing but words starts with its columns' names.
        if (const auto names = std::ranges::find_if(sample, isNames); first == sample.end() && names != sample.end())
            first = names + 1;
        if (first == sample.end())
            fail("It has no rows of examples.");
        for (auto row = sample.begin(); row != first; ++row)
            if (isNames(*row))
                m_header = row->cells;
        m_firstLine = first->line;
        sample.erase(sample.begin(), first);
    }

    void chooseColumns(const std::vector<TableRow>& sample, std::string_view targets,
                       std::span<const std::string> inputs) {
        m_width = m_header.empty() ? sample[sample.size() / 2].cells.size() : m_header.size();
        std::vector<size_t> wordColumns;
        for (size_t column = 0; column < m_width; ++column) {
            const auto filled = [&](const TableRow& row) {
                return column < row.cells.size() && !row.cells[column].empty();
            };
            const auto isWord = [&](const TableRow& row) {
                return filled(row) && !isGap(row.cells[column]) && !readNumber(row.cells[column]);
            };
            const bool numbersRows =
                !m_header.empty() &&
                isAmong(m_header[column], {"", "#", "id", "index", "rowid", "rownames", "unnamed: 0"}) &&
                (column == 0 || !m_header[column].empty());
            const bool isBlank = std::ranges::none_of(sample, filled) && (m_header.empty() || m_header[column].empty());
            if (isBlank)
                m_blanks.push_back(column);
            else if (numbersRows)
                m_rowNumbers.push_back(column);
            if (numbersRows || isBlank)
                continue;
            m_features.push_back(column);
            if (2 * std::ranges::count_if(sample, isWord) > std::ssize(sample))
                wordColumns.push_back(column);
        }
        if (m_features.size() < 2)
            fail("It needs a column of targets and at least one of inputs, and line {} has {}.", m_firstLine,
                 counted(std::ssize(m_features), "column"));
        const std::vector<size_t> known = columnsNamed(inputs);
        std::vector<size_t> others = m_features;
        std::erase_if(others, [&](size_t column) { return std::ranges::contains(known, column); });
        if (others.empty())
            fail("It has the model's inputs, {}, and no column for the targets.", listed(inputs));
        std::erase_if(wordColumns,
                      [&](size_t column) { return namesRows(sample, column) || std::ranges::contains(known, column); });
        const bool startsWithWords =
            wordColumns.size() > 1 && wordColumns.front() == others.front() && wordColumns.back() != others.back();
        m_target = !targets.empty()
                       ? statedColumn(std::string(targets))
                       : namedTarget().value_or(wordColumns.size() == 1 || startsWithWords ? wordColumns.front()
                                                                                           : others.back());
        if (targets.empty() && std::ranges::contains(known, m_target))
            m_target = others.back();
        std::erase(m_features, m_target);
    }

    // Empty unless each name has one column.
    std::vector<size_t> columnsNamed(std::span<const std::string> names) const {
        std::map<std::string, std::vector<size_t>> byName;
        for (const size_t column : m_header.empty() ? std::vector<size_t>() : m_features)
            byName[columnKey(m_header[column])].push_back(column);
        std::vector<size_t> columns;
        for (const std::string& name : names) {
            const auto found = byName.extract(columnKey(name));
            if (!found || found.mapped().size() != 1)
                return {};
            columns.push_back(found.mapped().front());
        }
        return columns;
    }

    std::optional<size_t> columnNamed(const std::string& name) const {
        const auto isNamed = [&](const std::string& cell) { return lowerCase(cell) == lowerCase(name); };
        if (std::ranges::count_if(m_header, isNamed) > 1)
            fail("Several columns are called \"{}\". Give the number of the targets' column.", name);
        const auto found = std::ranges::find_if(m_header, isNamed);
        return found == m_header.end() ? std::nullopt : std::optional<size_t>(found - m_header.begin());
    }

    // Beside an x, a y is as likely to be a coordinate.
    std::optional<size_t> namedTarget() const {
        for (const char* name : {"label", "labels", "class", "target"})
            if (const std::optional<size_t> column = columnNamed(name))
                return column;
        return columnNamed("x") && m_features.size() > 2 ? std::nullopt : columnNamed("y");
    }

    size_t statedColumn(const std::string& name) const {
        if (const std::optional<size_t> column = columnNamed(name))
            return *column;
        for (size_t column = 0; column < m_width; ++column)
            if (nameOf(column) == name)
                return column;
        const std::optional<TypedNumber> number = readNumber(name);
        if (number && number->value >= 1 && number->value <= static_cast<double>(m_width))
            return static_cast<size_t>(number->value) - 1;
        fail("It has no column \"{}\". {}", name,
             m_header.empty() ? text("Its columns have the numbers 1 to {}.", m_width)
                              : "Its columns are " + listed(m_header) + ".");
    }

    [[noreturn]] void refuse(int64_t line, size_t column, const std::string& why) const {
        const bool isNamed = column < m_header.size() && !m_header[column].empty();
        fail("Line {}, column {}{}: {}", line, column + 1, isNamed ? " (" + m_header[column] + ")" : "", why);
    }

    void readRow(const TableRow& row) {
        if (row.cells.size() > m_width)
            refuse(row.line, m_width, text("the table has only {}.", counted(static_cast<int64_t>(m_width), "column")));
        for (const size_t column : m_blanks)
            if (column < row.cells.size() && !row.cells[column].empty())
                refuse(row.line, column, "the rows above have no value here.");
        if (m_target >= row.cells.size() || isGap(row.cells[m_target]))
            return m_unlabelled.push_back(std::to_string(row.line));
        m_cells[m_target].add(row.cells[m_target], row.line, m_decimalMarks);
        for (const size_t column : m_features)
            m_cells[column].add(column < row.cells.size() ? row.cells[column] : "", row.line, m_decimalMarks);
    }

    // Returns the column's words, if it is to have any. Numbers such as 1,234 and 1.234 are read as the file's others
    // suggest; with no hint, only a point can be trusted.
    std::vector<std::string> settle(size_t column, bool asWords) {
        TableColumn& cells = m_cells[column];
        if (asWords)
            return cells.numberWords(m_cases);
        if (cells.firstWord)
            refuse(cells.firstWord->first, column, cells.firstWord->second);
        for (const TableColumn::Doubt& doubt : cells.doubts) {
            const char mark = doubt.number.doubtfulMark;
            if (m_decimalMarks.size() > 1 || (m_decimalMarks.empty() && mark == ','))
                refuse(doubt.line, column,
                       text("the number may be {} or {}. Save the file with a decimal point, and without marks between "
                            "thousands.",
                            doubt.number.value, *doubt.number.grouped));
            if (!m_decimalMarks.empty() && !m_decimalMarks.contains(mark))
                cells.values[doubt.row] = static_cast<float>(*doubt.number.grouped);
        }
        return {};
    }

    TableReader m_reader;
    std::vector<std::string> m_header;
    int64_t m_firstLine = 0;
    size_t m_width = 0;
    std::vector<size_t> m_features;
    std::vector<size_t> m_blanks;
    size_t m_target = 0;
    std::vector<size_t> m_rowNumbers;
    std::vector<TableColumn> m_cells;
    std::vector<std::string> m_cases;   // what became of each further spelling
    std::vector<std::string> m_leftOut; // these two are lines
    std::vector<std::string> m_unlabelled;
    std::set<char> m_decimalMarks;
};

} // namespace

DataSet readCsv(std::string_view bytes, std::string_view targets, std::span<const std::string> inputs) {
    DataSet data = CsvFile(bytes, targets, inputs).read();
    if (!targets.empty() || !inputs.empty() || data.classNames.size() != 1 || data.size() == 1 ||
        data.columns.size() == 1)
        return data;
    // One word in every row is nothing to predict, so it counts among the inputs.
    return attempt([&] { return CsvFile(bytes, targets, std::array{data.targetName}).read(); }).value_or(data);
}

std::string columnKey(std::string_view name) {
    std::string key = lowerCase(name);
    std::erase_if(key, [](char letter) { return letter == ' ' || letter == '_'; });
    return key;
}

} // namespace tensorloom
