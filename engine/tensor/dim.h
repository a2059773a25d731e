#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace tensorloom {

// Both ends are included. The extreme values of int64 stand for "no bound".
struct Interval {
    static constexpr int64_t kNoLow = INT64_MIN;
    static constexpr int64_t kNoHigh = INT64_MAX;

    int64_t low = kNoLow;
    int64_t high = kNoHigh;

    bool isEmpty() const { return low > high; }
    bool contains(int64_t value) const { return low <= value && value <= high; }
    Interval intersect(Interval other) const;
    std::string text() const; // "1 to 512", "1 or more"
    bool operator==(const Interval&) const = default;
};

// What a symbol may be until the user says otherwise.
inline constexpr Interval kDefaultSymbolRange{1, Interval::kNoHigh};

using Bindings = std::map<std::string, int64_t, std::less<>>;

enum class Truth { No, Yes, Unknown };

struct Polynomial;

// A size: a number, a formula of named symbols, or unknown. An interval is a symbol of its own with that range.
// Formulas are kept in one normal form, so equal formulas usually compare equal. Division rounds down, as in
// Python. Unknown operands, overflow and formulas too long to read all give unknown.
class Dim {
public:
    Dim() = default;
    Dim(int64_t number) : m_number(number), m_isNumber(true) {}
    static Dim symbol(std::string name, Interval range = kDefaultSymbolRange);

    bool isKnown() const { return m_isNumber || m_formula; }
    std::optional<int64_t> number() const { return m_isNumber ? std::optional(m_number) : std::nullopt; }
    // The name, where this is one symbol and nothing else.
    std::optional<std::string> symbolName() const;
    std::set<std::string> symbols() const;
    Interval range() const;

    // Replaces the symbols for which `replacement` gives a value.
    Dim substitute(const std::function<std::optional<Dim>(const std::string&)>& replacement) const;
    Dim substitute(const Bindings& bindings) const;
    std::optional<int64_t> evaluate(const Bindings& bindings) const { return substitute(bindings).number(); }

    // Valid Python; "?" for unknown.
    std::string text() const;

    // The same normal form; two unknowns are the same. See equal() for what holds at run time.
    bool operator==(const Dim& other) const;

private:
    friend struct Polynomial;

    int64_t m_number = 0;
    bool m_isNumber = false;
    std::shared_ptr<const Polynomial> m_formula;
};

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);
Dim floorDiv(const Dim& a, const Dim& b);
Dim ceilDiv(const Dim& a, const Dim& b);
Dim floorMod(const Dim& a, const Dim& b);
Dim minOf(const Dim& a, const Dim& b);
Dim maxOf(const Dim& a, const Dim& b);

// Yes and No hold for every value that the symbols' ranges allow.
Truth equal(const Dim& a, const Dim& b);
Truth lessOrEqual(const Dim& a, const Dim& b);
Truth less(const Dim& a, const Dim& b);

// Reads what text() writes, with `symbol` giving each name's meaning. Nothing where it is no such formula.
std::optional<Dim> parseDim(std::string_view formula, const std::function<Dim(const std::string&)>& symbol = {});

// `name` as a Python identifier: "batch size" becomes batch_size.
std::string asIdentifier(std::string_view name);

} // namespace tensorloom
