#include "engine/training/preparation.h"

#include "engine/graph/queries.h"
#include "engine/training/csv.h"
#include "engine/training/table_column.h"

#include <algorithm>
#include <cmath>

namespace tensorloom {
namespace {

using ColumnUse = DataSource::Use;

constexpr int64_t kMostUsualCategories = 50;
constexpr int64_t kMostCategories = 1000;
constexpr int64_t kFewestRowsJudged = 20;

std::string cellText(const DataColumn& column, float value) {
    return column.words.empty() ? text("{}", value) : column.words[static_cast<size_t>(value)];
}

// -1 for none.
int64_t categoryOf(const PreparedColumn& column, const std::string& cell) {
    auto found = std::ranges::find(column.categories, cell);
    if (found == column.categories.end())
        found = std::ranges::find(column.categories, lowerCase(cell), lowerCase);
    return found == column.categories.end() ? -1 : found - column.categories.begin();
}

float featureOf(const PreparedColumn& column, float value) {
    return static_cast<float>(((std::isnan(value) ? column.fill : value) - column.mean) / column.deviation);
}

ColumnUse useOf(const PreparedColumn& column) {
    return !column.categories.empty()                  ? ColumnUse::Encoded
           : column.mean == 0 && column.deviation == 1 ? ColumnUse::AsItIs
                                                       : ColumnUse::Standardised;
}

// Whole numbers that count up, or that differ in every row under a name such as "Patient ID".
bool identifiesRows(const std::string& name, std::span<const float> values, bool areAllDifferent) {
    const std::string key = columnKey(name);
    const bool isNamedSo = key.ends_with("id") || key.ends_with("number") || key.ends_with("no.");
    const auto isFar = [](float before, float after) { return after <= before || after > before + 3; };
    return areAllDifferent && std::ranges::all_of(values, [](float value) { return value == std::floor(value); }) &&
           (isNamedSo || std::ranges::adjacent_find(values, isFar) == values.end());
}

class Preparer {
public:
    Preparer(const Model& model, const DataSet& table, std::span<const int64_t> training)
        : m_source(trainingSetupOf(model).data), m_table(table), m_training(training) {
        const std::vector<Declaration> inputs = openInputs(model);
        if (!inputs.empty())
            m_trainedWith = preparedColumnsOf(model, inputs.front());
        m_known = inputNamesOf(model);
    }

    Preparation run() {
        Preparation plan{.inputs = knownColumns()};
        const bool followsModel = !plan.inputs.empty();
        if (!followsModel)
            plan.inputs.assign_range(std::views::iota(size_t{0}, m_table.columns.size()));
        for (size_t column = 0; column < m_table.columns.size(); ++column)
            plan.columns.push_back({.why = "the model was trained without it",
                                    .gaps = std::ranges::count_if(valuesOf(m_table, column),
                                                                  [](float value) { return std::isnan(value); })});
        const bool mustPrepare = std::ranges::any_of(plan.inputs, [&](size_t column) {
            return plan.columns[column].gaps > 0 || !m_table.columns[column].words.empty();
        });
        const bool choosesUses = m_source.prepares.value_or(mustPrepare);
        for (const auto [place, column] : std::views::enumerate(plan.inputs)) {
            Preparation::Column& planned = plan.columns[column];
            if (followsModel && !m_trainedWith.empty() &&
                m_trainedWith[place].holdsWords == !m_table.columns[column].words.empty()) {
                planned.use = useOf(planned.made = m_trainedWith[place]);
                continue;
            }
            planned.use = wishFor(column);
            planned.why = "as chosen";
            if (planned.use == ColumnUse::Automatic && (followsModel || !choosesUses) &&
                m_table.columns[column].words.empty())
                planned.use = ColumnUse::AsItIs;
            settle(column, planned);
        }
        std::erase_if(plan.inputs, [&](size_t column) { return plan.columns[column].use == ColumnUse::LeftOut; });
        if (plan.inputs.empty())
            fail("Every column is left out, so the model would have nothing to go by.");
        plan.isPlain = std::ranges::all_of(plan.inputs,
                                           [&](size_t column) {
                                               return plan.columns[column].use == ColumnUse::AsItIs &&
                                                      plan.columns[column].gaps == 0;
                                           }) &&
                       m_trainedWith.empty();
        return plan;
    }

private:
    ColumnUse wishFor(size_t column) const {
        for (const auto& [name, use] : m_source.columns)
            if (columnKey(name) == columnKey(m_table.columns[column].name))
                return use;
        return ColumnUse::Automatic;
    }

    // Empty unless the table has them all, and the set-up wishes for nothing else.
    std::vector<size_t> knownColumns() const {
        std::map<std::string, size_t> byKey;
        for (const auto& [column, each] : std::views::enumerate(m_table.columns))
            byKey[columnKey(each.name)] = column;
        std::vector<size_t> columns;
        std::vector<ColumnUse> uses(m_table.columns.size(), ColumnUse::LeftOut);
        for (const auto& [place, name] : std::views::enumerate(m_known)) {
            const auto found = byKey.extract(columnKey(name));
            if (!found)
                return {};
            columns.push_back(found.mapped());
            uses[found.mapped()] = m_trainedWith.empty() ? ColumnUse::AsItIs : useOf(m_trainedWith[place]);
        }
        for (size_t column = 0; column < uses.size(); ++column)
            if (wishFor(column) != ColumnUse::Automatic && wishFor(column) != uses[column])
                return {};
        return columns;
    }

    void settle(size_t column, Preparation::Column& planned) const {
        const DataColumn& source = m_table.columns[column];
        const std::vector<float> values = valuesOf(m_table, column);
        std::set<float> different;
        int64_t filled = 0;
        for (const int64_t row : planned.use == ColumnUse::Automatic || planned.use == ColumnUse::Encoded
                                     ? m_training
                                     : std::span<const int64_t>())
            if (!std::isnan(values[row])) {
                different.insert(values[row]);
                ++filled;
            }
        if (planned.use == ColumnUse::Automatic) {
            planned.why = objectionTo(source, values, std::ssize(different), filled);
            planned.use = !planned.why.empty()   ? ColumnUse::LeftOut
                          : source.words.empty() ? ColumnUse::Standardised
                                                 : ColumnUse::Encoded;
        }
        if (!source.words.empty() && planned.use != ColumnUse::Encoded && planned.use != ColumnUse::LeftOut)
            fail("The column '{}' holds words, so it can only be encoded or left out.", source.name);
        planned.made = {.name = source.name, .holdsWords = !source.words.empty()};
        if (planned.use == ColumnUse::Encoded) {
            if (different.empty() || std::ssize(different) > kMostCategories)
                fail("The column '{}' has {}, and from 1 to {} can be encoded.", source.name,
                     counted(std::ssize(different), "different value"), withSeparators(kMostCategories));
            for (const float value : different)
                planned.made.categories.push_back(cellText(source, value));
        } else if (planned.use != ColumnUse::LeftOut) {
            const PreparedColumn scaled = standardised(source.name, values, m_training);
            planned.made =
                planned.use == ColumnUse::AsItIs ? PreparedColumn{.name = source.name, .fill = scaled.fill} : scaled;
        }
    }

    std::string objectionTo(const DataColumn& source, std::span<const float> values, int64_t different,
                            int64_t filled) const {
        if (filled == 0 || (2 * filled < std::ssize(m_training) && std::ssize(m_training) >= kFewestRowsJudged))
            return "most of its cells are empty";
        if (filled < kFewestRowsJudged)
            return {};
        if (different == 1)
            return "it is the same in every row";
        if (source.words.empty())
            return m_table.columns.size() > 1 && identifiesRows(source.name, values, different == filled)
                       ? "it identifies the rows"
                       : "";
        if (different == filled)
            return "it identifies the rows";
        return different > kMostUsualCategories || 2 * different > filled
                   ? text("it has {} different entries, such as {}", withSeparators(different), source.words.back())
                   : "";
    }

    DataSource m_source;
    const DataSet& m_table;
    std::span<const int64_t> m_training;
    std::vector<PreparedColumn> m_trainedWith;
    std::vector<std::string> m_known;
};

} // namespace

std::vector<PreparedColumn> Preparation::made() const {
    return inputs | std::views::transform([&](size_t column) { return columns[column].made; }) |
           std::ranges::to<std::vector>();
}

std::vector<std::string> Preparation::featureNames() const {
    std::vector<std::string> names;
    for (const PreparedColumn& column : made()) {
        if (column.categories.empty())
            names.push_back(column.name);
        for (const std::string& category : column.categories)
            names.push_back(column.name + "=" + category);
    }
    return names;
}

Array Preparation::appliedTo(const DataSet& table) const {
    if (isPlain && inputs.size() == columns.size() && std::ranges::is_sorted(inputs))
        return table.inputs;
    const int64_t width = std::ssize(featureNames());
    Array features = Array::zeros(ElementType::Float32, {table.size(), width});
    for (int64_t first = 0; const size_t column : inputs) {
        const PreparedColumn& made = columns[column].made;
        const std::vector<float> values = valuesOf(table, column);
        std::map<float, int64_t> categories;
        for (const auto [row, value] : std::views::enumerate(values)) {
            float* feature = &features.writable<float>()[row * width + first];
            if (made.categories.empty()) {
                *feature = featureOf(made, value);
            } else if (!std::isnan(value)) {
                if (!categories.contains(value))
                    categories[value] = categoryOf(made, cellText(table.columns[column], value));
                if (categories[value] >= 0)
                    feature[categories[value]] = 1;
            }
        }
        first += std::max<int64_t>(1, std::ssize(made.categories));
    }
    return features;
}

std::string Preparation::summary(const DataSet& table) const {
    std::vector<std::string> names;
    for (const size_t column : inputs)
        names.push_back(table.columns[column].name);
    std::string said = text("The inputs are {}, in this order{}; the targets are in {}.", listed(names),
                            isPlain ? "" : ", standardised or encoded", table.targetName);
    std::vector<std::string> others;
    for (const auto& [column, planned] : std::views::zip(table.columns, columns))
        if (planned.use == ColumnUse::LeftOut)
            others.push_back(text("{} ({})", column.name, planned.why));
    return others.empty() ? said : text("{} Left out: {}.", said, listed(others));
}

Preparation prepare(const Model& model, const DataSet& table, std::span<const int64_t> training) {
    return Preparer(model, table, training).run();
}

PreparedColumn standardised(std::string name, std::span<const float> values, std::span<const int64_t> rows) {
    double count = 0;
    double mean = 0;
    double squares = 0;
    for (const int64_t row : rows)
        if (const double value = values[row]; !std::isnan(value)) {
            const double before = std::exchange(mean, mean + (value - mean) / ++count);
            squares += (value - before) * (value - mean);
        }
    return {
        .name = std::move(name), .fill = mean, .mean = mean, .deviation = squares > 0 ? std::sqrt(squares / count) : 1};
}

std::vector<float> valuesOf(const DataSet& table, size_t column) {
    return table.inputs.values<float>() | std::views::drop(column) | std::views::stride(table.columns.size()) |
           std::ranges::to<std::vector>();
}

std::vector<float> featuresOf(std::span<const PreparedColumn> columns, std::span<const std::string> cells) {
    std::vector<float> features;
    for (const auto& [column, cell] : std::views::zip(columns, cells)) {
        const std::optional<TypedNumber> number = column.holdsWords ? std::nullopt : readNumber(cell);
        if (!column.holdsWords && !number && !isGap(cell))
            fail("{}: \"{}\" is not a number.", column.name, cell);
        const float value = number ? static_cast<float>(number->value) : NAN;
        if (column.categories.empty())
            features.push_back(featureOf(column, value));
        const int64_t category = categoryOf(column, column.holdsWords ? cell : text("{}", value));
        for (int64_t place = 0; place < std::ssize(column.categories); ++place)
            features.push_back(place == category ? 1 : 0);
    }
    return features;
}

std::vector<Declaration> openInputs(const Model& model) {
    std::vector<Declaration> inputs = fedInputs(model);
    std::erase_if(inputs,
                  [&](const Declaration& input) { return annotationsOf(model[input.tensor]).fixedValue.has_value(); });
    return inputs;
}

std::vector<std::string> inputNamesOf(const Model& model) {
    const std::vector<Declaration> inputs = openInputs(model);
    if (inputs.empty() || !inputs.front().type.dims || inputs.front().type.dims->empty())
        return {};
    if (const std::vector<PreparedColumn> columns = preparedColumnsOf(model, inputs.front()); !columns.empty())
        return columns | std::views::transform(&PreparedColumn::name) | std::ranges::to<std::vector>();
    const std::vector<std::string>& names = annotationsOf(model[inputs.front().tensor]).labels;
    const Dim width = product(std::span(*inputs.front().type.dims).subspan(1));
    return width.number().value_or(std::ssize(names)) == std::ssize(names) ? names : std::vector<std::string>();
}

std::vector<PreparedColumn> preparedColumnsOf(const Model& model, const Declaration& input) {
    const std::vector<PreparedColumn>& columns = annotationsOf(model[input.tensor]).columns;
    int64_t width = 0;
    for (const PreparedColumn& column : columns)
        width += std::max<int64_t>(1, std::ssize(column.categories));
    const Dims dims = input.type.dims.value_or(Dims{});
    return !dims.empty() && product(std::span(dims).subspan(1)).number().value_or(width) == width
               ? columns
               : std::vector<PreparedColumn>();
}

} // namespace tensorloom
