#include "engine/graph/pattern.h"

#include "engine/graph/annotations.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <set>

namespace tensorloom {
namespace {

constexpr int64_t kMostTries = 50'000'000;
constexpr size_t kMostMatchedOps = 20'000'000;

bool holds(const Model& model, const Pattern::Link& link, OpId from, OpId to) {
    const std::vector<TensorId>& operands = model[to].operands;
    for (int index = 0; index < std::ssize(operands); ++index) {
        const Port producer = operands[index] ? model[operands[index]].producer : Port{};
        if (producer.op == from && link.result.value_or(producer.index) == producer.index &&
            link.operand.value_or(index) == index)
            return true;
    }
    return false;
}

// Backtracks over the pattern's ops in an order in which each is linked to an earlier one, whose neighbours are
// then the only candidates.
class Matcher {
public:
    Matcher(const Model& model, GraphId graph, const Pattern& pattern)
        : m_model(model), m_graph(graph), m_pattern(pattern), m_match(pattern.ops.size()),
          m_isUsed(model.ops.capacity()) {
        planSteps();
        if (std::ranges::any_of(pattern.links, &Pattern::Link::isOrderRule)) {
            for (const OrderRule& rule : annotationsOf(model).orderRules) {
                m_rulesFrom.emplace(rule.earlier, rule.later);
                m_rulesTo.emplace(rule.later, rule.earlier);
            }
        }
    }

    std::vector<Match> findAll(const std::stop_token& stop) {
        std::vector<Match> matches;
        m_steps[0].candidates.assign(m_model[m_graph].ops.rbegin(), m_model[m_graph].ops.rend());
        int64_t tries = 0;
        for (int depth = 0; depth >= 0;) {
            Step& step = m_steps[depth];
            if (OpId& held = m_match[step.op]) {
                m_isUsed[held.index] = false;
                held = {};
            }
            if (step.candidates.empty()) {
                --depth;
                continue;
            }
            if (++tries > kMostTries || matches.size() * m_match.size() > kMostMatchedOps)
                fail("The pattern fits in too many ways. Name more op types or ports.");
            if (stop.stop_requested())
                fail("The search was cancelled.");
            const OpId candidate = step.candidates.back();
            step.candidates.pop_back();
            if (!take(step, candidate))
                continue;
            if (depth + 1 == std::ssize(m_steps))
                matches.push_back(m_match);
            else
                listCandidates(m_steps[++depth]);
        }
        return matches;
    }

private:
    struct Step {
        int op = 0;
        std::vector<Pattern::Link> links; // to the ops of this and earlier steps; the first gives the candidates
        std::vector<OpId> candidates;     // still to try, the last first
    };

    void planSteps() {
        const int count = static_cast<int>(m_pattern.ops.size());
        if (count == 0)
            fail("The pattern has no op.");
        std::vector<std::vector<Pattern::Link>> linksOf(count);
        for (const Pattern::Link& link : m_pattern.links) {
            if (std::min(link.from, link.to) < 0 || std::max(link.from, link.to) >= count)
                fail("A link of the pattern names an op that it does not have.");
            linksOf[link.from].push_back(link);
            linksOf[link.to].push_back(link);
        }
        std::vector<int> stepOf(count, -1);
        stepOf[0] = 0;
        m_steps.emplace_back();
        for (int index = 0; index < std::ssize(m_steps); ++index) {
            const int op = m_steps[index].op;
            for (const Pattern::Link& link : linksOf[op]) {
                const int other = link.from == op ? link.to : link.from;
                if (stepOf[other] < 0) {
                    stepOf[other] = static_cast<int>(m_steps.size());
                    m_steps.push_back({.op = other});
                }
                if (stepOf[other] >= index)
                    m_steps[stepOf[other]].links.push_back(link);
            }
        }
        if (std::ssize(m_steps) < count)
            fail("The ops to look for must all be wired to one another.");
    }

    void listCandidates(Step& step) const {
        const Pattern::Link& link = step.links[0];
        if (link.isOrderRule) {
            const auto& rules = link.to == step.op ? m_rulesFrom : m_rulesTo;
            const OpId known = m_match[link.to == step.op ? link.from : link.to];
            for (auto rule = rules.lower_bound({known, OpId{0}}); rule != rules.end() && rule->first == known; ++rule)
                step.candidates.push_back(rule->second);
        } else if (link.to == step.op) {
            for (const TensorId result : m_model[m_match[link.from]].results)
                for (const Port reader : result ? std::span(m_model[result].readers) : std::span<const Port>())
                    step.candidates.push_back(reader.op);
        } else {
            for (const TensorId operand : m_model[m_match[link.to]].operands)
                if (operand && m_model[operand].producer.op)
                    step.candidates.push_back(m_model[operand].producer.op);
        }
        std::ranges::sort(step.candidates, std::greater());
        step.candidates.erase(std::ranges::unique(step.candidates).begin(), step.candidates.end());
    }

    bool take(const Step& step, OpId op) {
        if (m_isUsed[op.index] || m_model[op].graph != m_graph || !m_pattern.ops[step.op](m_model, op))
            return false;
        m_match[step.op] = op;
        m_isUsed[op.index] = true;
        return std::ranges::all_of(step.links, [&](const Pattern::Link& link) {
            return link.isOrderRule ? m_rulesFrom.contains({m_match[link.from], m_match[link.to]})
                                    : holds(m_model, link, m_match[link.from], m_match[link.to]);
        });
    }

    const Model& m_model;
    GraphId m_graph;
    const Pattern& m_pattern;
    std::vector<Step> m_steps;
    Match m_match;
    std::vector<bool> m_isUsed;                  // by op index
    std::set<std::pair<OpId, OpId>> m_rulesFrom; // earlier, later
    std::set<std::pair<OpId, OpId>> m_rulesTo;   // later, earlier
};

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

    std::optional<int> readNumber() {
        int number = 0;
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

    int readOp() {
        const int number = static_cast<int>(m_pattern.ops.size());
        std::string word = readWord();
        if (skip('=')) {
            if (!m_names.try_emplace(word, number).second)
                fail("The pattern gives the name '{}' twice.", word);
            word = readWord();
        } else if (m_names.contains(word)) {
            return m_names[word];
        }
        std::vector<std::string> types{lowerCase(word)};
        while (skip('|'))
            types.push_back(lowerCase(readWord()));
        m_pattern.ops.emplace_back([types](const Model& model, OpId op) {
            return std::ranges::contains(types, "*") || std::ranges::contains(types, lowerCase(model[op].type));
        });
        return number;
    }

    std::string_view m_rest;
    Pattern m_pattern;
    std::map<std::string, int> m_names;
};

} // namespace

Result<std::vector<Match>> findMatches(const Model& model, GraphId graph, const Pattern& pattern,
                                       const std::stop_token& stop) {
    return attempt([&] { return Matcher(model, graph, pattern).findAll(stop); });
}

Result<Pattern> parsePattern(std::string_view source) {
    return attempt([&] { return PatternReader(source).read(); });
}

} // namespace tensorloom
