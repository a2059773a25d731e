#include "engine/compute/regex.h"

#include "engine/base/diagnostic.h"
#include "engine/compute/unicode.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

namespace tensorloom {
namespace {

using Characters = Regex::Characters;
using Step = Regex::Step;
using Kind = Step::Kind;
using Program = std::vector<Step>;

constexpr int kMostRepeats = 1000;
constexpr int kMostNesting = 200;
constexpr size_t kMostSteps = 200'000;
constexpr char32_t kLastCharacter = 0x1FFFFF;

// From the ends of its ranges, in rising order.
Characters between(std::string_view ends, bool isNegated = false) {
    Characters set;
    char32_t next = 0;
    for (size_t i = 0; i < ends.size(); i += 2) {
        const char32_t low = static_cast<unsigned char>(ends[i]);
        const char32_t high = static_cast<unsigned char>(ends[i + 1]);
        if (!isNegated)
            set.ranges.emplace_back(low, high);
        else if (low > next)
            set.ranges.emplace_back(next, low - 1);
        next = high + 1;
    }
    if (isNegated)
        set.ranges.emplace_back(next, kLastCharacter);
    return set;
}

Characters namedClass(std::string_view name, bool isNegated) {
    using namespace std::string_view_literals;
    static const std::map<std::string_view, std::string_view> kEnds{
        {"d", "09"},           {"s", "\t\n\f\r  "},   {"w", "09AZ__az"},   {"alnum", "09AZaz"},
        {"alpha", "AZaz"},     {"ascii", "\0\x7f"sv}, {"blank", "\t\t  "}, {"cntrl", "\0\x1f\x7f\x7f"sv},
        {"digit", "09"},       {"graph", "!~"},       {"lower", "az"},     {"print", " ~"},
        {"punct", "!/:@[`{~"}, {"space", "\t\r  "},   {"upper", "AZ"},     {"word", "09AZ__az"},
        {"xdigit", "09AFaf"}};
    if (!kEnds.contains(name))
        fail("The pattern names the class \"{}\", which does not exist.", name);
    return between(kEnds.at(name), isNegated);
}

void append(Program& program, const Program& more) {
    if (program.size() + more.size() > kMostSteps)
        fail("The pattern is too large: the limit is {} steps.", withSeparators(kMostSteps));
    program.insert(program.end(), more.begin(), more.end());
}

// `most` is -1 for no limit.
Program repeated(const Program& once, int least, int most) {
    const int length = static_cast<int>(once.size());
    Program program;
    for (int i = 0; i < std::max(least, most < 0 ? least + 1 : most); ++i) {
        if (i >= least)
            program.push_back({Kind::Fork, length + (most < 0 ? 2 : 1)});
        append(program, once);
    }
    if (most < 0)
        program.push_back({Kind::Jump, -length - 1});
    return program;
}

class Parser {
public:
    explicit Parser(std::u32string_view pattern) : m_rest(pattern) {}

    Program whole() {
        Program program = alternatives(0);
        if (!m_rest.empty())
            fail("The pattern has a ) without its (.");
        return program;
    }

private:
    struct Flags {
        bool ignoresCase = false;
        bool dotTakesNewline = false;
        bool hasLines = false;
    };

    bool skip(std::u32string_view expected) {
        const bool isThere = m_rest.starts_with(expected);
        m_rest.remove_prefix(isThere ? expected.size() : 0);
        return isThere;
    }

    char32_t next() {
        if (m_rest.empty())
            fail("The pattern ends too early: a bracket or an escape is not finished.");
        const char32_t first = m_rest.front();
        m_rest.remove_prefix(1);
        return first;
    }

    // -1 where there is no digit.
    int number(size_t base, size_t mostDigits) {
        constexpr std::u32string_view kDigits = U"0123456789abcdef";
        int value = -1;
        for (; mostDigits > 0 && !m_rest.empty() && kDigits.find(lowerCaseOf(m_rest.front())) < base; --mostDigits)
            value = static_cast<int>(std::max(value, 0) * base + kDigits.find(lowerCaseOf(next())));
        return value;
    }

    Program alternatives(int depth) {
        if (depth > kMostNesting)
            fail("The pattern's brackets nest more than {} deep.", kMostNesting);
        Program program;
        std::vector<int> exits;
        for (;;) {
            const Program branch = sequence(depth);
            const bool isLast = !skip(U"|");
            if (!isLast)
                program.push_back({Kind::Fork, static_cast<int>(branch.size()) + 2});
            append(program, branch);
            if (isLast)
                break;
            exits.push_back(static_cast<int>(program.size()));
            program.push_back({Kind::Jump});
        }
        for (const int exit : exits)
            program[exit].distance = static_cast<int>(program.size()) - exit;
        return program;
    }

    Program sequence(int depth) {
        Program program;
        while (!m_rest.empty() && m_rest.front() != '|' && m_rest.front() != ')') {
            if (repeatCounts())
                fail("The pattern has a repeat with nothing before it to repeat.");
            const Program once = atom(depth, program);
            const auto counts = repeatCounts();
            append(program, counts ? repeated(once, counts->first, counts->second) : once);
            // Whether a repeat is lazy makes no difference to a whole match.
            if (counts)
                skip(U"?");
        }
        return program;
    }

    std::optional<std::pair<int, int>> repeatCounts() {
        if (skip(U"*"))
            return std::pair{0, -1};
        if (skip(U"+"))
            return std::pair{1, -1};
        if (skip(U"?"))
            return std::pair{0, 1};
        const std::u32string_view before = m_rest;
        const int least = skip(U"{") ? number(10, 8) : -1;
        const int most = least >= 0 && skip(U",") ? number(10, 8) : least;
        if (least < 0 || !skip(U"}")) {
            m_rest = before;
            return std::nullopt;
        }
        if (std::max(least, most) > kMostRepeats || (most >= 0 && most < least))
            fail("The pattern's repeat counts must rise, and be at most {}.", kMostRepeats);
        return std::pair{least, most};
    }

    Program reading(Characters set) const {
        set.ignoresCase = m_flags.ignoresCase;
        return {{Kind::Read, 0, std::move(set)}};
    }

    static Characters only(char32_t character) { return {{{character, character}}}; }

    // Of a quotation, all but the last character go straight to `before`, since a repeat is for the last one.
    Program atom(int depth, Program& before) {
        if (skip(U"("))
            return group(depth);
        if (skip(U"["))
            return reading(bracket());
        if (skip(U"."))
            return reading(between(m_flags.dotTakesNewline ? "" : "\n\n", true));
        for (const auto& [spelling, kind] : {std::pair{U"^", m_flags.hasLines ? Kind::LineStart : Kind::TextStart},
                                             {U"$", m_flags.hasLines ? Kind::LineEnd : Kind::TextEnd},
                                             {U"\\A", Kind::TextStart},
                                             {U"\\z", Kind::TextEnd},
                                             {U"\\b", Kind::WordEdge},
                                             {U"\\B", Kind::NoWordEdge}})
            if (skip(spelling))
                return {{kind}};
        if (!skip(U"\\Q"))
            return reading(character());
        Program last;
        while (!m_rest.empty() && !skip(U"\\E"))
            append(before, std::exchange(last, reading(only(next()))));
        return last;
    }

    Program group(int depth) {
        const Flags outer = m_flags;
        if (m_rest.starts_with(U"?<=") || m_rest.starts_with(U"?<!"))
            fail("The pattern looks behind, which RE2's syntax does not have.");
        if (skip(U"?P<") || skip(U"?<")) {
            while (!skip(U">"))
                next();
        } else if (skip(U"?") && readFlags() == ')') {
            return {};
        }
        Program program = alternatives(depth + 1);
        next();
        m_flags = outer;
        return program;
    }

    // Returns the character that ends them.
    char32_t readFlags() {
        for (bool turnsOn = true;;) {
            switch (const char32_t flag = next()) {
            case ':':
            case ')': return flag;
            case '-': turnsOn = false; break;
            case 'i': m_flags.ignoresCase = turnsOn; break;
            case 's': m_flags.dotTakesNewline = turnsOn; break;
            case 'm': m_flags.hasLines = turnsOn; break;
            case 'U': break;
            default: fail("The pattern has (?{}, which RE2's syntax does not have.", encodeUtf8({&flag, 1}));
            }
        }
    }

    Characters bracket() {
        Characters set{.isNegated = skip(U"^")};
        do {
            Characters part = bracketItem();
            const bool isOne = part.ranges.size() == 1 && part.ranges[0].first == part.ranges[0].second;
            if (isOne && !m_rest.starts_with(U"-]") && skip(U"-"))
                part.ranges[0].second = character().ranges[0].second;
            if (part.ranges[0].first > part.ranges[0].second)
                fail("The pattern has a range of characters that runs backwards.");
            set.ranges.insert(set.ranges.end(), part.ranges.begin(), part.ranges.end());
        } while (!skip(U"]"));
        return set;
    }

    Characters bracketItem() {
        if (!m_rest.contains(U":]") || !skip(U"[:"))
            return character();
        const bool isNegated = skip(U"^");
        std::u32string name;
        while (!skip(U":]"))
            name += next();
        return namedClass(encodeUtf8(name), isNegated);
    }

    Characters character() {
        if (!skip(U"\\"))
            return only(next());
        if (m_rest.starts_with('0') || (m_rest.size() > 1 && std::ranges::all_of(m_rest.substr(0, 2), [](char32_t c) {
                                            return c >= '0' && c < '8';
                                        })))
            return only(number(8, 3));
        const char32_t letter = next();
        if (std::u32string_view(U"dswDSW").contains(letter))
            return namedClass(encodeUtf8(std::u32string(1, lowerCaseOf(letter))), letter < 'a');
        if (const size_t control = std::u32string_view(U"afnrtv").find(letter); control != std::u32string_view::npos)
            return only(U"\a\f\n\r\t\v"[control]);
        if (letter == 'x') {
            const bool isBraced = skip(U"{");
            if (const int code = number(16, isBraced ? 6 : 2); code >= 0 && (!isBraced || skip(U"}")))
                return only(code);
        }
        if (namedClass("alnum", false).contains(letter))
            fail("The pattern has the escape \\{}, which is not supported here.", encodeUtf8({&letter, 1}));
        return only(letter);
    }

    std::u32string_view m_rest;
    Flags m_flags;
};

bool holdsAt(Kind kind, std::u32string_view text, size_t at) {
    static const Characters kWord = namedClass("w", false);
    const bool isFirst = at == 0;
    const bool isLast = at == text.size();
    switch (kind) {
    case Kind::TextStart: return isFirst;
    case Kind::TextEnd: return isLast;
    case Kind::LineStart: return isFirst || text[at - 1] == '\n';
    case Kind::LineEnd: return isLast || text[at] == '\n';
    default:
        return ((!isFirst && kWord.contains(text[at - 1])) != (!isLast && kWord.contains(text[at]))) ==
               (kind == Kind::WordEdge);
    }
}

} // namespace

bool Regex::Characters::contains(char32_t character) const {
    const auto has = [&](char32_t c) {
        return std::ranges::any_of(ranges, [c](const auto& range) { return range.first <= c && c <= range.second; });
    };
    return (has(character) || (ignoresCase && (has(lowerCaseOf(character)) || has(upperCaseOf(character))))) !=
           isNegated;
}

Regex::Regex(std::string_view pattern) : m_steps(Parser(decodeUtf8(pattern)).whole()) {}

bool Regex::matchesWhole(std::string_view utf8) const {
    const std::u32string text = decodeUtf8(utf8);
    const int end = static_cast<int>(m_steps.size());
    std::vector<size_t> lastSeenAt(end + 1, SIZE_MAX);
    std::vector<int> pending{0};
    std::vector<int> afterReading;
    for (size_t at = 0; !pending.empty(); ++at, std::swap(pending, afterReading)) {
        while (!pending.empty()) {
            const int index = pending.back();
            pending.pop_back();
            if (std::exchange(lastSeenAt[index], at) == at || index == end)
                continue;
            const Step& step = m_steps[index];
            if (step.kind == Kind::Read) {
                if (at < text.size() && step.characters.contains(text[at]))
                    afterReading.push_back(index + 1);
                continue;
            }
            if (step.kind == Kind::Fork || step.kind == Kind::Jump)
                pending.push_back(index + step.distance);
            if (step.kind == Kind::Fork || (step.kind != Kind::Jump && holdsAt(step.kind, text, at)))
                pending.push_back(index + 1);
        }
    }
    return lastSeenAt[end] == text.size();
}

} // namespace tensorloom
