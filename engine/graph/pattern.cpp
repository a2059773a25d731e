#include "engine/graph/pattern.h"

#include "engine/graph/annotations.h"
#include "engine/graph/literals.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

namespace tensorloom {
namespace {

constexpr int64_t kMostTries = 50'000'000;
constexpr size_t kMostMatchedOps = 20'000'000;
constexpr char kTooManyWays[] = "The pattern fits in too many ways. Name more op types or ports.";

// Backtracks over the pattern's ops in an order in which each is linked to an earlier one, whose neighbours are
// then the only candidates.
class Matcher {
public:
    Matcher(const Lens& lens, const Pattern& pattern, std::span<const OpId> firstOps)
        : m_lens(lens), m_model(lens.model), m_pattern(pattern), m_match(pattern.ops.size()),
          m_isSwapped(pattern.ops.size()) {
        planSteps();
        m_steps[0].candidates.assign(firstOps.rbegin(), firstOps.rend());
        if (std::ranges::any_of(pattern.links, &Pattern::Link::isOrderRule)) {
            for (const OrderRule& rule : annotationsOf(m_model).orderRules) {
                m_rulesFrom.emplace(rule.earlier, rule.later);
                m_rulesTo.emplace(rule.later, rule.earlier);
            }
        }
    }

    const Match& ops() const { return m_match; }

    // Goes on to the next match.
    bool advance(const std::stop_token& stop = {}) {
        while (m_depth >= 0) {
            Step& step = m_steps[m_depth];
            const OpId held = std::exchange(m_match[step.op], {});
            m_used.erase(held);
            const bool swaps = held && !m_isSwapped[step.op] && m_pattern.calls.contains(step.op) &&
                               m_model[held].operands.size() == 2 && m_model[held].is(Trait::Commutative);
            m_isSwapped[step.op] = swaps;
            if (swaps)
                step.candidates.push_back(held);
            if (step.candidates.empty()) {
                --m_depth;
                continue;
            }
            if (++m_tries > kMostTries)
                fail(kTooManyWays);
            if (stop.stop_requested())
                fail("The search was cancelled.");
            const OpId candidate = step.candidates.back();
            step.candidates.pop_back();
            if (!take(step, candidate))
                continue;
            if (m_depth + 1 == std::ssize(m_steps))
                return true;
            listCandidates(m_steps[++m_depth]);
        }
        return false;
    }

    Found found() const {
        Found found;
        for (const auto& [name, op] : m_pattern.names)
            found.note(name, m_model[m_match[op]].result(0), 0);
        for (const Pattern::Operand& operand : m_pattern.operands)
            found.note(operand.name, tensorAt(operand), operand.isNumber ? numberIn(tensorAt(operand)).value_or(0) : 0);
        return found;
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
                if (const OpId producer = operand ? m_model[seen(operand)].producer.op : OpId{})
                    step.candidates.push_back(producer);
        }
        std::ranges::sort(step.candidates, std::greater());
        step.candidates.erase(std::ranges::unique(step.candidates).begin(), step.candidates.end());
    }

    int placeOf(int op, int operand) const { return m_isSwapped[op] && operand < 2 ? 1 - operand : operand; }
    TensorId tensorAt(const Pattern::Operand& operand) const {
        return seen(m_model[m_match[operand.op]].operand(placeOf(operand.op, operand.index)));
    }
    TensorId seen(TensorId operand) const { return operand && m_lens.behind ? m_lens.behind(operand) : operand; }

    std::optional<double> numberIn(TensorId tensor) const {
        if (tensor && m_lens.numberIn)
            return m_lens.numberIn(tensor);
        const Stored data = tensor ? literalValue(m_model, tensor) : nullptr;
        return data ? onlyNumberIn(*data) : std::nullopt;
    }

    bool holds(const Pattern::Link& link) const {
        if (link.isOrderRule)
            return m_rulesFrom.contains({m_match[link.from], m_match[link.to]});
        for (const auto [index, operand] : std::views::enumerate(m_model[m_match[link.to]].operands)) {
            const Port producer = operand ? m_model[seen(operand)].producer : Port{};
            if (producer.op == m_match[link.from] && link.result.value_or(producer.index) == producer.index &&
                (!link.operand || placeOf(link.to, *link.operand) == index))
                return true;
        }
        return false;
    }

    bool holds(const Pattern::Operand& operand) const {
        const TensorId tensor = tensorAt(operand);
        if (!tensor)
            return operand.mayBeAbsent;
        const std::optional<double> number = operand.isNumber ? numberIn(tensor) : 0;
        const auto differs = [&](const Pattern::Operand& other) {
            return !operand.name.empty() && other.name == operand.name && m_match[other.op] &&
                   tensorAt(other) != tensor;
        };
        return number && (!operand.value || number == operand.value || number == static_cast<float>(*operand.value)) &&
               std::ranges::none_of(m_pattern.operands, differs);
    }

    bool take(const Step& step, OpId op) {
        if ((m_lens.shows && !m_lens.shows(op)) || !m_pattern.ops[step.op](m_model, op) || !m_used.insert(op).second)
            return false;
        m_match[step.op] = op;
        return std::ranges::all_of(step.links, [&](const Pattern::Link& link) { return holds(link); }) &&
               std::ranges::all_of(m_pattern.operands, [&](const Pattern::Operand& operand) {
                   return operand.op != step.op || holds(operand);
               });
    }

    const Lens& m_lens;
    const Model& m_model;
    const Pattern& m_pattern;
    std::vector<Step> m_steps;
    int m_depth = 0;
    int64_t m_tries = 0;
    Match m_match;
    std::vector<bool> m_isSwapped;
    std::unordered_set<OpId> m_used;
    std::set<std::pair<OpId, OpId>> m_rulesFrom; // earlier, later
    std::set<std::pair<OpId, OpId>> m_rulesTo;   // later, earlier
};

} // namespace

Result<std::vector<Match>> findMatches(const Model& model, GraphId graph, const Pattern& pattern,
                                       const std::stop_token& stop) {
    return attempt([&] {
        const Lens lens{model, [&](OpId op) { return model[op].graph == graph; }};
        std::vector<Match> matches;
        for (Matcher matcher(lens, pattern, model[graph].ops); matcher.advance(stop);) {
            if (matches.size() * pattern.ops.size() > kMostMatchedOps)
                fail(kTooManyWays);
            matches.push_back(matcher.ops());
        }
        return matches;
    });
}

std::optional<Found> match(const Lens& lens, const Pattern& pattern, OpId op, const Found::Test& accepts) {
    if (!op || !pattern.ops.front()(lens.model, op))
        return std::nullopt;
    const Lens standard{lens.model,
                        [&](OpId each) { return lens.model[each].isStandard() && (!lens.shows || lens.shows(each)); },
                        lens.numberIn, lens.behind};
    for (Matcher matcher(standard, pattern, {&op, 1}); matcher.advance();)
        if (Found found = matcher.found(); !accepts || accepts(found))
            return found;
    return std::nullopt;
}

std::optional<Found> match(const Lens& lens, const Pattern& pattern, TensorId result, const Found::Test& accepts) {
    return match(lens, pattern, result ? lens.model[result].producer.op : OpId{}, accepts);
}

std::optional<double> onlyNumberIn(const StoredArray& data) {
    if (data.size() == 0 || data.size() > kSmallTensorElements || data.type() == ElementType::String || !data.load())
        return std::nullopt;
    const std::vector<double> numbers = data.load()->toVector<double>();
    return std::ranges::count(numbers, numbers.front()) == std::ssize(numbers) ? std::optional(numbers.front())
                                                                               : std::nullopt;
}

} // namespace tensorloom
