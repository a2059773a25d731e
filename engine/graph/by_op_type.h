#pragma once

#include "engine/graph/model.h"

#include <map>
#include <ranges>

namespace tensorloom {

// What one part of the engine, such as a target, has for particular ops. Rows name their ops as patterns do, with the
// domain where there is one: "MaxPool|AveragePool", "tensorloom.MaxPoolGrad".
template <class T>
class ByOpType {
public:
    using Row = std::pair<std::string_view, T>;

    ByOpType(std::initializer_list<Row> rows) { add(rows); }

    void add(std::span<const Row> rows) {
        for (const auto& [types, value] : rows)
            for (const auto type : std::views::split(types, '|'))
                m_rows.emplace(std::string_view(type), value);
    }

    // In the order in which they were added.
    auto allFor(const Op& op) const {
        const auto [first, end] =
            op.isStandard() ? m_rows.equal_range(op.type) : m_rows.equal_range(op.domain + "." + op.type);
        return std::ranges::subrange(first, end) | std::views::values;
    }
    const T* find(const Op& op) const {
        auto all = allFor(op);
        return all.empty() ? nullptr : &all.front();
    }
    T valueOr(const Op& op, T fallback) const { return find(op) ? *find(op) : fallback; }

private:
    std::multimap<std::string_view, T> m_rows;
};

} // namespace tensorloom
