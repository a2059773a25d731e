// Formulas as Python expressions, both ways.

#include "engine/base/text.h"
#include "engine/tensor/polynomial.h"

#include <algorithm>
#include <array>

namespace tensorloom {
namespace {

bool isInfix(const Atom& atom) {
    return atom.kind == Atom::Kind::Quotient || atom.kind == Atom::Kind::Remainder;
}

std::string operandText(const Dim& dim) {
    const Atom* atom = asAtom(dim);
    return dim.number().value_or(-1) >= 0 || (atom && !isInfix(*atom)) ? dim.text() : "(" + dim.text() + ")";
}

// Without its sign. A minus in front binds tighter than a division does.
std::string termText(const Term& term, bool followsUnaryMinus) {
    std::vector<std::string> factors;
    if (std::abs(term.coefficient) != 1 || term.atoms.empty())
        factors.push_back(std::to_string(std::abs(term.coefficient)));
    const bool standsAlone = factors.size() + term.atoms.size() == 1 && !followsUnaryMinus;
    for (const bool infix : {false, true})
        for (const auto& atom : term.atoms)
            if (isInfix(*atom) == infix)
                factors.push_back(infix && !standsAlone ? "(" + atom->text + ")" : atom->text);
    return joined(factors, " * ");
}

bool isDigit(char letter) {
    return letter >= '0' && letter <= '9';
}

bool isNameLetter(char letter) {
    return letter == '_' || isDigit(letter) || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

// Recursive descent. A fault gives an unknown Dim and sets m_hasFailed.
class FormulaParser {
public:
    FormulaParser(std::string_view formula, const std::function<Dim(const std::string&)>& symbol)
        : m_rest(formula), m_symbol(symbol) {}

    std::optional<Dim> parse() {
        const Dim result = sum();
        skipSpaces();
        return !m_hasFailed && m_rest.empty() && result.isKnown() ? std::optional(result) : std::nullopt;
    }

private:
    static constexpr int kDeepest = 64;

    void skipSpaces() { m_rest.remove_prefix(std::min(m_rest.find_first_not_of(" \t"), m_rest.size())); }

    bool takes(std::string_view token) {
        skipSpaces();
        if (m_hasFailed || !m_rest.starts_with(token))
            return false;
        m_rest.remove_prefix(token.size());
        return true;
    }

    Dim failed() {
        m_hasFailed = true;
        return {};
    }

    Dim sum() {
        Dim result = product();
        while (true) {
            if (takes("+"))
                result = result + product();
            else if (takes("-"))
                result = result - product();
            else
                return result;
        }
    }

    Dim product() {
        Dim result = nested();
        while (true) {
            if (takes("*"))
                result = result * nested();
            else if (takes("//"))
                result = floorDiv(result, nested());
            else if (takes("%"))
                result = floorMod(result, nested());
            else
                return result;
        }
    }

    Dim nested() {
        const Dim result = ++m_depth > kDeepest ? failed() : primary();
        --m_depth;
        return result;
    }

    Dim primary() {
        if (takes("-"))
            return -nested();
        if (takes("(")) {
            const Dim inner = sum();
            return takes(")") ? inner : failed();
        }
        const std::string word(m_rest.begin(), std::ranges::find_if_not(m_rest, isNameLetter));
        m_rest.remove_prefix(word.size());
        if (word.empty())
            return failed();
        if (isDigit(word.front())) {
            const auto number = numberFrom<int64_t>(word);
            return number ? Dim(*number) : failed();
        }
        if (takes("("))
            return call(lowerCase(word));
        return m_symbol ? m_symbol(word) : Dim::symbol(word);
    }

    Dim call(const std::string& name) {
        if (name != "min" && name != "max")
            return failed();
        Dim result = sum();
        while (takes(","))
            result = name == "min" ? minOf(result, sum()) : maxOf(result, sum());
        return takes(")") ? result : failed();
    }

    std::string_view m_rest;
    const std::function<Dim(const std::string&)>& m_symbol;
    int m_depth = 0;
    bool m_hasFailed = false;
};

} // namespace

std::string atomText(Atom::Kind kind, std::span<const Dim> operands) {
    if (kind == Atom::Kind::Quotient || kind == Atom::Kind::Remainder)
        return operandText(operands[0]) + (kind == Atom::Kind::Quotient ? " // " : " % ") + operandText(operands[1]);
    std::vector<std::string> parts;
    for (const Dim& operand : operands)
        parts.push_back(operand.text());
    return (kind == Atom::Kind::Min ? "min(" : "max(") + joined(parts) + ")";
}

std::string Dim::text() const {
    if (!m_formula)
        return m_isNumber ? std::to_string(m_number) : "?";
    std::string result;
    for (const bool negative : {false, true}) {
        for (const Term& term : m_formula->terms) {
            if ((term.coefficient < 0) != negative)
                continue;
            const bool isFirst = result.empty();
            result += isFirst ? (negative ? "-" : "") : (negative ? " - " : " + ");
            result += termText(term, isFirst && negative);
        }
    }
    return result;
}

std::optional<Dim> parseDim(std::string_view formula, const std::function<Dim(const std::string&)>& symbol) {
    return FormulaParser(formula, symbol).parse();
}

std::string asIdentifier(std::string_view name) {
    static constexpr auto kReserved = std::to_array<std::string_view>(
        {"False",    "None",   "True",   "and",  "as",     "assert", "async",   "await",    "break", "class",
         "continue", "def",    "del",    "elif", "else",   "except", "finally", "for",      "from",  "global",
         "if",       "import", "in",     "is",   "lambda", "max",    "min",     "nonlocal", "not",   "or",
         "pass",     "raise",  "return", "try",  "while",  "with",   "yield"});
    std::string result;
    for (const char letter : name) {
        const auto byte = static_cast<unsigned char>(letter);
        // Spelling out other alphabets' bytes keeps two such names apart.
        result += byte >= 0x80 ? text("x{:02x}", byte) : std::string(1, isNameLetter(letter) ? letter : '_');
    }
    if (result.empty() || isDigit(result.front()))
        result.insert(0, "_");
    return std::ranges::contains(kReserved, result) ? result + "_" : result;
}

} // namespace tensorloom
