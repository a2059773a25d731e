#include "engine/training/csv.h"

#include "engine/training/table_text.h"

#include <cmath>
#include <ranges>
#include <utility>

namespace tensorloom {
namespace {

constexpr size_t kRowsSampled = 50;
constexpr size_t kLongestCellShown = 40;
constexpr size_t kLongestSymbol = 2; // such as Co and CO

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
        settleAmbiguousNumbers();
        const int64_t rows = std::ssize(m_inputs) / std::ssize(m_features);
        DataSet data{Array::of({rows, std::ssize(m_features)}, m_inputs)};
        if (m_hasWordTargets)
            numberClasses(data);
        else
            data.targets = Array::list(m_targets);
        data.reading = reading();
        for (const size_t column : m_features)
            if (!m_header.empty())
                data.inputNames.push_back(m_header[column]);
        return data;
    }

private:
    struct Spelling {
        int64_t rows = 0;
        int64_t number = 0; // of its class
    };

    struct AmbiguousNumber {
        std::vector<float>* values;
        size_t index;
        TypedNumber number;
        int64_t line;
        size_t column;
    };

    std::string reading() const {
        const auto nameOf = [&](size_t column) {
            return column < m_header.size() && !m_header[column].empty() ? m_header[column]
                                                                         : text("column {}", column + 1);
        };
        const std::vector<std::string> names(std::from_range, m_features | std::views::transform(nameOf));
        std::string said =
            text("The inputs are {}, in this order; the targets are in {}.", listed(names), nameOf(m_target));
        if (!m_leftOut.empty())
            said += text(" {} with # and a space, and so left out as remarks: {}.",
                         counted(std::ssize(m_leftOut), "line starts", "lines start"), listed(m_leftOut));
        if (!m_cases.empty())
            said += text(" Some labels differ only in case: {}.", listed(m_cases));
        return said;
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
        const auto first = std::ranges::find_if(sample, [&](const TableRow& row) {
            const bool isTitle = filledIn(row) < usual->first && !readNumber(row.cells.front()) &&
                                 numbersIn(row) <= 1 && std::any_of(&row, &std::as_const(sample).back(), isNames);
            return numbersIn(row) > 0 && !isNames(row) && !isTitle;
        });
        if (first == sample.end())
            fail("It has no rows of numbers.");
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
            const auto isWord = [&](const TableRow& row) { return filled(row) && !readNumber(row.cells[column]); };
            const bool numbersRows = !m_header.empty() &&
                                     isAmong(m_header[column], {"", "#", "id", "index", "unnamed: 0"}) &&
                                     (column == 0 || !m_header[column].empty());
            const bool isBlank = std::ranges::none_of(sample, filled) && (m_header.empty() || m_header[column].empty());
            if (isBlank)
                m_blanks.push_back(column);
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
        m_target = !targets.empty()
                       ? statedColumn(std::string(targets))
                       : namedTarget().value_or(wordColumns.size() == 1 ? wordColumns.front() : others.back());
        if (targets.empty() && std::ranges::contains(known, m_target))
            m_target = others.back();
        m_hasWordTargets = std::ranges::contains(wordColumns, m_target);
        if (!known.empty() && !std::ranges::contains(known, m_target))
            m_features = known;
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

    const std::string& cellOf(const TableRow& row, size_t column) const {
        if (column >= row.cells.size() || row.cells[column].empty())
            refuse(row.line, column, "a value is missing.");
        return row.cells[column];
    }

    void readInto(std::vector<float>& values, const TableRow& row, size_t column) {
        const std::string& cell = cellOf(row, column);
        const std::optional<TypedNumber> number = readNumber(cell);
        if (!number || !(std::abs(number->value) <= std::numeric_limits<float>::max()))
            refuse(row.line, column,
                   text("\"{}\" is {}.", cell.substr(0, kLongestCellShown), number ? "too large" : "not a number"));
        if (number->grouped)
            m_ambiguous.push_back({&values, values.size(), *number, row.line, column});
        if (number->decimalMark != 0)
            m_decimalMarks.insert(number->decimalMark);
        values.push_back(static_cast<float>(number->value));
    }

    void readRow(const TableRow& row) {
        if (row.cells.size() > m_width)
            refuse(row.line, m_width, text("the table has only {}.", counted(static_cast<int64_t>(m_width), "column")));
        for (const size_t column : m_blanks)
            if (column < row.cells.size() && !row.cells[column].empty())
                refuse(row.line, column, "the rows above have no value here.");
        for (const size_t column : m_features)
            readInto(m_inputs, row, column);
        if (!m_hasWordTargets)
            return readInto(m_targets, row, m_target);
        const std::string& word = cellOf(row, m_target);
        if (isAmong(word, {"na", "n/a", "#n/a", "nan", "null", "?", "-"}))
            refuse(row.line, m_target, text("\"{}\" stands for a missing value.", word));
        Spelling& spelling = m_spellings[lowerCase(word)][word];
        ++spelling.rows;
        m_words.push_back(&spelling);
    }

    // 1,234 and 1.234 are read as the file's other numbers suggest. With no hint, only a point can be trusted.
    void settleAmbiguousNumbers() {
        for (const AmbiguousNumber& each : m_ambiguous) {
            const char mark = each.number.doubtfulMark;
            const bool marksDiffer = m_ambiguous.front().number.doubtfulMark != mark;
            if (m_decimalMarks.size() > 1 || (m_decimalMarks.empty() && (mark == ',' || marksDiffer)))
                refuse(each.line, each.column,
                       text("the number may be {} or {}. Save the file with a decimal point, and without marks between "
                            "thousands.",
                            each.number.value, *each.number.grouped));
            if (!m_decimalMarks.empty() && !m_decimalMarks.contains(mark))
                (*each.values)[each.index] = static_cast<float>(*each.number.grouped);
        }
    }

    // In alphabetical order, whatever the letters' case. Only a symbol that is common in both cases is two classes.
    void numberClasses(DataSet& data) {
        const auto rowsOf = [](const auto& entry) { return entry.second.rows; };
        for (auto& spellings : m_spellings | std::views::values) {
            auto& [usual, commonest] = *std::ranges::max_element(spellings | std::views::reverse, {}, rowsOf);
            commonest.number = std::ssize(data.classNames);
            data.classNames.push_back(usual);
            for (auto& [word, spelling] : spellings) {
                if (word == usual)
                    continue;
                const bool isOwnClass = word.size() <= kLongestSymbol && 2 * spelling.rows >= commonest.rows;
                spelling.number = isOwnClass ? std::ssize(data.classNames) : commonest.number;
                if (isOwnClass)
                    data.classNames.push_back(word);
                m_cases.push_back(text("{} {} {}", word, isOwnClass ? "is another class than" : "counts as", usual));
            }
        }
        data.targets = Array(ElementType::Int64, {std::ssize(m_words)});
        std::ranges::transform(m_words, data.targets.writable<int64_t>().begin(), &Spelling::number);
    }

    TableReader m_reader;
    std::vector<std::string> m_header;
    int64_t m_firstLine = 0;
    size_t m_width = 0;
    std::vector<size_t> m_features;
    std::vector<size_t> m_blanks;
    size_t m_target = 0;
    bool m_hasWordTargets = false;

    std::vector<float> m_inputs;
    std::vector<float> m_targets;
    std::map<std::string, std::map<std::string, Spelling>> m_spellings; // by their lower case
    std::vector<const Spelling*> m_words;                               // by row
    std::vector<std::string> m_cases;                                   // what became of each further spelling
    std::vector<std::string> m_leftOut;                                 // lines
    std::vector<AmbiguousNumber> m_ambiguous;
    std::set<char> m_decimalMarks;
};

} // namespace

DataSet readCsv(std::string_view bytes, std::string_view targets, std::span<const std::string> inputs) {
    return CsvFile(bytes, targets, inputs).read();
}

std::string columnKey(std::string_view name) {
    std::string key = lowerCase(name);
    std::erase_if(key, [](char letter) { return letter == ' ' || letter == '_'; });
    return key;
}

} // namespace tensorloom
