// Reads a pattern from its text.

#include "engine/base/limits.h"
#include "engine/graph/pattern.h"

#include <charconv>

namespace tensorloom {
namespace {

class PatternReader {
public:
    explicit PatternReader(std::string_view source) : m_rest(source) {}

    Pattern read() {
        do {
            for (int from = readOp(); !atEnd() && m_rest[0] != ';';) {
                const bool isOrderRule = skip('~');
                const std::optional<int> result = isOrderRule ? std::nullopt : readNumber();
                if (!isOrderRule && !skip('>'))
                    expected("'>' or ';'");
                const std::optional<int> operand = isOrderRule ? std::nullopt : readNumber();
                const int to = readOp();
                m_pattern.links.push_back({from, to, result, operand, isOrderRule});
                from = to;
            }
        } while (skip(';') && !atEnd());
        return std::move(m_pattern);
    }

private:
    [[noreturn]] void expected(std::string_view what) const {
        fail("The pattern needs {} {}.", what, m_rest.empty() ? "at its end" : text("before '{}'", m_rest));
    }

    bool atEnd() {
        m_rest.remove_prefix(std::min(m_rest.find_first_not_of(" \t\n"), m_rest.size()));
        return m_rest.empty();
    }

    bool skip(char mark) {
        if (atEnd() || m_rest[0] != mark)
            return false;
        m_rest.remove_prefix(1);
        return true;
    }

    template <class Number = int>
    std::optional<Number> readNumber() {
        Number number = 0;
        if (atEnd())
            return std::nullopt;
        const auto [end, error] = std::from_chars(m_rest.data(), m_rest.data() + m_rest.size(), number);
        if (error != std::errc())
            return std::nullopt;
        m_rest.remove_prefix(end - m_rest.data());
        return number;
    }

    std::string readWord() {
        if (skip('*'))
            return "*";
        const auto end = std::ranges::find_if_not(
            m_rest, [](unsigned char letter) { return std::isalnum(letter) || letter == '_' || letter == '.'; });
        const std::string word(m_rest.begin(), end);
        if (word.empty())
            expected("an op type");
        m_rest.remove_prefix(word.size());
        return word;
    }

    int readOp(int depth = 0) {
        const int number = static_cast<int>(m_pattern.ops.size());
        std::string word = readWord();
        if (skip('=')) {
            if (!m_pattern.names.try_emplace(word, number).second)
                fail("The pattern gives the name '{}' twice.", word);
            word = readWord();
        } else if (m_pattern.names.contains(word)) {
            return m_pattern.names[word];
        }
        std::vector<std::string> types{word};
        while (skip('|'))
            types.push_back(readWord());
        m_pattern.ops.emplace_back();
        const size_t mostOperands = skip('(') ? readOperands(number, depth) : SIZE_MAX;
        m_pattern.ops[number] = [types, mostOperands](const Model& model, OpId id) {
            const Op& op = model[id];
            const auto isItsType = [&](const std::string& type) {
                return type == "*" || (type.size() == op.type.size() && lowerCase(type) == lowerCase(op.type));
            };
            return std::ranges::any_of(types, isItsType) &&
                   std::ranges::none_of(op.operands | std::views::drop(std::min(mostOperands, op.operands.size())),
                                        [](TensorId operand) { return bool(operand); });
        };
        return number;
    }

    // Returns how many the op may have.
    size_t readOperands(int op, int depth) {
        if (depth > limits::kNesting)
            fail("The pattern nests more than {} ops.", limits::kNesting);
        m_pattern.calls.insert(op);
        size_t count = 0;
        do {
            if (!atEnd() && m_rest.starts_with("...")) {
                m_rest.remove_prefix(3);
                count = SIZE_MAX;
            } else {
                readOperand(op, static_cast<int>(count++), depth);
            }
        } while (count != SIZE_MAX && skip(','));
        if (!skip(')'))
            expected("')'");
        return count;
    }

    // Types start with a capital, and tensors' names do not.
    void readOperand(int op, int index, int depth) {
        Pattern::Operand operand{.op = op, .index = index, .isNumber = skip('#')};
        if (!operand.isNumber && !atEnd() && !std::isalpha(static_cast<unsigned char>(m_rest[0])))
            operand.value = readNumber<double>();
        const std::string_view start = m_rest;
        operand.name = operand.value ? "" : readWord();
        if (!operand.value && !operand.isNumber &&
            (operand.name == "*" || std::isupper(operand.name[0]) || m_pattern.names.contains(operand.name) ||
             skip('='))) {
            m_rest = start;
            const int from = readOp(depth + 1);
            m_pattern.links.push_back({.from = from, .to = op, .operand = index});
        } else if (operand.name != "_") {
            operand.isNumber = operand.isNumber || operand.value;
            operand.mayBeAbsent = skip('?');
            m_pattern.operands.push_back(std::move(operand));
        }
    }

    std::string_view m_rest;
    Pattern m_pattern;
};

} // namespace

Result<Pattern> parsePattern(std::string_view source) {
    return attempt([&] { return PatternReader(source).read(); });
}

} // namespace tensorloom
