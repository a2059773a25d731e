// The candidates start as the runs that occur more than once and cannot be extended to the right in all their
// places. The most valuable is taken first. One that does not fit with those already accepted, overlaps itself or
// is wired in several ways goes back into the queue as the smaller candidates that might.

#include "engine/targets/ipu/sequence_matcher.h"

#include "engine/base/digraph.h"
#include "engine/graph/ipu_settings.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_def.h"
#include "engine/outline/block_names.h"
#include "engine/outline/call_ordering.h"
#include "engine/outline/op_sequence.h"
#include "engine/shapes/inference.h"

#include <cmath>

namespace tensorloom {
namespace {

using Match = SequenceMatch;

// By doubling the length of the prefixes that are compared.
std::vector<int> sortedSuffixes(std::span<const SequenceItem> items) {
    const int size = static_cast<int>(items.size());
    std::vector<int> suffixes = identityPermutation(size);
    std::vector<int> ranks = items | std::views::transform(&SequenceItem::symbol) | std::ranges::to<std::vector>();
    for (int half = 1; half <= size; half *= 2) {
        const auto key = [&](int at) { return std::pair(ranks[at], at + half < size ? ranks[at + half] : INT32_MIN); };
        std::ranges::sort(suffixes, {}, key);
        std::vector<int> next(size);
        for (int i = 1; i < size; ++i)
            next[suffixes[i]] = next[suffixes[i - 1]] + (key(suffixes[i - 1]) < key(suffixes[i]) ? 1 : 0);
        ranks = std::move(next);
    }
    return suffixes;
}

// The inner nodes of the suffix tree, read off the lengths that neighbouring suffixes share.
std::vector<Match> repeatedRuns(std::span<const SequenceItem> items) {
    const int size = static_cast<int>(items.size());
    const std::vector<int> suffixes = sortedSuffixes(items);
    const std::vector<int> places = inversePermutation(suffixes);
    std::vector<int> shared(size + 1);
    for (int at = 0, length = 0; at < size; ++at, length = std::max(length - 1, 0)) {
        const int other = places[at] == 0 ? size : suffixes[places[at] - 1];
        length = other == size ? 0 : length;
        while (std::max(at, other) + length < size && items[at + length].symbol == items[other + length].symbol)
            ++length;
        shared[places[at]] = length;
    }

    std::vector<Match> runs;
    std::vector<std::pair<int, int>> open{{0, 0}}; // a length, and the first suffix that shares it
    for (int i = 1; i <= size; ++i) {
        int first = i - 1;
        for (; shared[i] < open.back().first; open.pop_back()) {
            first = open.back().second;
            runs.push_back({open.back().first, {suffixes.begin() + first, suffixes.begin() + i}});
            std::ranges::sort(runs.back().starts);
        }
        if (shared[i] > open.back().first)
            open.emplace_back(shared[i], first);
    }
    return runs;
}

// The offsets of the inner match's instances that lie within one instance of the outer.
std::vector<int> offsetsWithin(const Match& inner, int start, int length) {
    std::vector<int> offsets;
    for (auto at = std::ranges::lower_bound(inner.starts, start);
         at != inner.starts.end() && *at + inner.length <= start + length; ++at)
        offsets.push_back(*at - start);
    return offsets;
}

class Matcher {
public:
    explicit Matcher(std::span<const SequenceItem> items)
        : m_items(items), m_valuesBefore(items.size() + 1), m_lastReads(items.size()), m_isCut(items.size() + 1) {
        for (int at = 0; at < std::ssize(items); ++at) {
            // In thousandths, so that equal runs have exactly equal sums.
            m_valuesBefore[at + 1] = m_valuesBefore[at] + std::llround(items[at].value * kValueUnit);
            std::fill_n(m_isCut.begin() + at + 1, items[at].overlapped, true);
            for (const SequenceItem::Read& read : items[at].reads)
                if (read.producer >= 0)
                    m_lastReads[read.producer][read.result] = at;
        }
    }

    std::vector<Match> search(double threshold, const std::stop_token& stop) {
        for (Match& run : repeatedRuns(m_items))
            enqueue(std::move(run));
        while (!m_queue.empty() && !stop.stop_requested()) {
            const Match match = std::get<Match>(m_queue.extract(std::prev(m_queue.end())).value());
            if (valueOf(match) < penaltyOf(match))
                enqueueShorter(match);
            else if (!isCovered(match) && !splitAtBorders(match) && !splitOverlaps(match) && !splitByWiring(match) &&
                     sitsEvenly(match))
                m_accepted.push_back(match);
        }
        return worthwhile(threshold);
    }

private:
    static constexpr double kValueUnit = 1000;
    static constexpr int64_t kBreakCost = 10'000'000; // in those units

    int64_t valueOf(const Match& match) const {
        return m_valuesBefore[match.starts[0] + match.length] - m_valuesBefore[match.starts[0]];
    }

    // A call's border ends the overlap of a transfer with the ops after it.
    int64_t penaltyOf(const Match& match) const {
        int64_t cuts = 0;
        for (const int start : match.starts)
            cuts += (m_isCut[start] ? 1 : 0) + (m_isCut[start + match.length] ? 1 : 0);
        return cuts * kBreakCost / std::ssize(match.starts);
    }

    // That helps only where an instance has a better place for a border.
    void enqueueShorter(const Match& match) {
        const auto hasFreePlace = [&](int start) {
            return std::ranges::contains(m_isCut.begin() + start + 1, m_isCut.begin() + start + match.length, false);
        };
        if (std::ranges::none_of(match.starts, hasFreePlace))
            return;
        enqueuePart(match, 0, match.length - 1);
        enqueuePart(match, 1, match.length - 1);
    }

    void enqueue(Match match) {
        if (match.length > 0 && match.starts.size() >= 2 && m_seen.insert(match).second)
            m_queue.emplace(valueOf(match), match.length, match.starts.size(), std::move(match));
    }

    void enqueuePart(Match match, int offset, int length) {
        for (int& start : match.starts)
            start += offset;
        enqueue({length, std::move(match.starts)});
    }

    // Whether an accepted match leaves it nothing to save.
    bool isCovered(const Match& match) const {
        return std::ranges::any_of(m_accepted, [&](const Match& accepted) {
            size_t held = 0;
            for (const int start : accepted.starts)
                held += offsetsWithin(match, start, accepted.length).size();
            return accepted.length == match.length
                       ? held > 0
                       : held >= match.starts.size() && match.starts.size() < 2 * accepted.starts.size();
        });
    }

    // The offset at which an instance runs over the edge of an accepted one without holding all of it.
    std::optional<int> borderWithin(int start, int length) const {
        for (const Match& accepted : m_accepted) {
            for (auto other = std::ranges::upper_bound(accepted.starts, start - accepted.length);
                 other != accepted.starts.end() && *other < start + length; ++other) {
                const int end = *other + accepted.length;
                if (*other < start && end < start + length)
                    return end - start;
                if (*other > start && end > start + length)
                    return *other - start;
            }
        }
        return std::nullopt;
    }

    bool splitAtBorders(const Match& match) {
        Match clear{match.length};
        std::set<int> borders;
        for (const int start : match.starts) {
            if (const auto border = borderWithin(start, match.length))
                borders.insert(*border);
            else
                clear.starts.push_back(start);
        }
        if (borders.empty())
            return false;
        enqueue(std::move(clear));
        for (const int border : borders) {
            enqueuePart(match, 0, border);
            enqueuePart(match, border, match.length - border);
        }
        return true;
    }

    // Equal layers are taken one at a time. A run of several has no value of its own, and there are very many of them.
    bool splitOverlaps(const Match& match) {
        constexpr int kShortestLayer = 8;
        constexpr int kLongestRunOfShorter = 64;
        std::set<int> lengths;
        for (size_t i = 1; i < match.starts.size(); ++i)
            if (const int distance = match.starts[i] - match.starts[i - 1]; distance < match.length)
                lengths.insert(distance);
        if (!lengths.empty() && *lengths.begin() < kShortestLayer && match.length <= kLongestRunOfShorter)
            lengths.insert(match.length);
        for (const int length : lengths) {
            Match apart{length};
            for (const int start : match.starts)
                if (apart.starts.empty() || apart.starts.back() + length <= start)
                    apart.starts.push_back(start);
            enqueue(std::move(apart));
        }
        return !lengths.empty();
    }

    // Equal for instances that read from the same places, share outer tensors alike and hand on the same results.
    std::vector<int> wiringOf(int start, int length) const {
        std::vector<int> wiring;
        std::unordered_map<int, int> outerNumbers;
        for (int at = start; at < start + length; ++at) {
            for (const SequenceItem::Read& read : m_items[at].reads) {
                const bool isInner = read.producer >= start;
                wiring.insert(
                    wiring.end(),
                    {read.slot, isInner ? read.producer - start : -1,
                     isInner ? read.result : outerNumbers.emplace(read.tensor, outerNumbers.size()).first->second});
            }
            wiring.push_back(-1);
            for (const auto& [result, lastRead] : m_lastReads[at])
                if (lastRead >= start + length)
                    wiring.push_back(result);
            wiring.push_back(-1);
        }
        return wiring;
    }

    bool splitByWiring(const Match& match) {
        std::map<std::vector<int>, std::vector<int>> classes;
        for (const int start : match.starts)
            classes[wiringOf(start, match.length)].push_back(start);
        if (classes.size() == 1)
            return false;
        for (auto& [wiring, starts] : classes)
            enqueue({match.length, std::move(starts)});
        enqueuePart(match, 0, match.length - 1);
        enqueuePart(match, 1, match.length - 1);
        const auto continuesAlike = [&](int start) {
            return m_items[start + match.length].symbol == m_items[match.starts[0] + match.length].symbol;
        };
        if (match.starts.back() + match.length < std::ssize(m_items) &&
            std::ranges::all_of(match.starts, continuesAlike))
            enqueuePart(match, 1, match.length);
        return true;
    }

    // A function's body has to be the same for all its calls.
    bool sitsEvenly(const Match& match) const {
        return std::ranges::all_of(m_accepted, [&](const Match& accepted) {
            const std::vector<int> offsets = offsetsWithin(match, accepted.starts[0], accepted.length);
            return std::ranges::all_of(
                accepted.starts, [&](int start) { return offsetsWithin(match, start, accepted.length) == offsets; });
        });
    }

    std::vector<Match> worthwhile(double threshold) const {
        std::vector<Match> kept;
        for (const Match& match : m_accepted | std::views::reverse) {
            std::vector<bool> isInner(match.length);
            for (const Match& inner : kept)
                for (const int offset : offsetsWithin(inner, match.starts[0], match.length))
                    std::fill_n(isInner.begin() + offset, inner.length, true);
            int64_t own = -penaltyOf(match);
            for (int offset = 0; offset < match.length; ++offset)
                own += isInner[offset] ? 0 : valueOf({1, {match.starts[0] + offset}});
            if (static_cast<double>(own) > threshold * kValueUnit)
                kept.push_back(match);
        }
        std::ranges::reverse(kept);
        return kept;
    }

    std::span<const SequenceItem> m_items;
    std::vector<int64_t> m_valuesBefore;
    std::vector<std::map<int, int>> m_lastReads; // by place, then by result
    std::vector<bool> m_isCut;                   // by place: a border before it parts a transfer from an op beside it
    std::set<std::tuple<int64_t, int, size_t, Match>> m_queue;
    std::set<Match> m_seen;
    std::vector<Match> m_accepted;
};

// By offset in the match's first instance, and one more: whether a border there would cut one of `kept`.
std::vector<bool> barredBorders(const Match& match, std::span<const Match> kept) {
    std::vector<bool> isBarred(match.length + 1);
    for (const Match& inner : kept)
        for (const int offset : offsetsWithin(inner, match.starts[0], match.length))
            std::fill_n(isBarred.begin() + offset + 1, inner.length - 1, true);
    return isBarred;
}

} // namespace

// An item that is like no other goes wherever the context changes.
std::vector<SequenceMatch> matchSequence(std::span<const SequenceItem> items, double threshold,
                                         const std::stop_token& stop) {
    std::vector<SequenceItem> parted;
    std::vector<int> places;
    for (const SequenceItem& item : items) {
        if (!parted.empty() && parted.back().context != item.context)
            parted.push_back({.symbol = -1 - static_cast<int>(parted.size())});
        places.push_back(static_cast<int>(parted.size()));
        parted.push_back(item);
    }
    for (size_t at = 0; at < items.size(); ++at) {
        SequenceItem& item = parted[places[at]];
        item.overlapped = places[at + item.overlapped] - places[at];
        for (SequenceItem::Read& read : item.reads)
            read.producer = read.producer < 0 ? -1 : places[read.producer];
    }
    std::vector<Match> matches = Matcher(parted).search(threshold, stop);
    for (Match& match : matches)
        for (int& start : match.starts)
            start = static_cast<int>(std::ranges::lower_bound(places, start) - places.begin());
    return matches;
}

RunScores worthLessCopies(std::span<const SequenceItem> items) {
    // Each result that is read, with the place of its last reader.
    std::map<std::pair<int, int>, std::pair<int, double>> results;
    for (int at = 0; at < std::ssize(items); ++at)
        for (const SequenceItem::Read& read : items[at].reads)
            if (read.producer >= 0)
                results[{read.producer, read.result}] = {at, std::sqrt(read.bytes)};
    std::vector<double> copiesOut(items.size());
    std::vector<std::vector<std::pair<int, double>>> lastReads(items.size()); // each with its producer
    for (const auto& [port, last] : results) {
        copiesOut[port.first] += last.second;
        lastReads[last.first].emplace_back(port.first, last.second);
    }
    return [items, copiesOut = std::move(copiesOut), lastReads = std::move(lastReads)](int begin, int longest) {
        std::vector<double> scores;
        double score = 0;
        for (int at = begin; at < begin + longest; ++at) {
            int64_t bytes = 0;
            for (const SequenceItem::Read& read : items[at].reads) {
                bytes += read.bytes;
                score -= read.producer < begin ? std::sqrt(read.bytes) : 0;
            }
            score += items[at].value * std::sqrt(bytes) - copiesOut[at];
            for (const auto& [producer, copy] : lastReads[at])
                score += producer >= begin ? copy : 0;
            scores.push_back(score);
        }
        return scores;
    };
}

std::vector<SequenceMatch> pruneMatches(std::span<const SequenceItem> items, std::vector<SequenceMatch> matches,
                                        double threshold, const RunScores& scores) {
    std::ranges::sort(matches);
    std::vector<Match> kept;
    for (Match& match : matches) {
        const std::vector<bool> isBarred = barredBorders(match, kept);
        std::tuple best(std::numeric_limits<double>::lowest(), match.length, 0);
        for (int offset = 0; offset < match.length; ++offset) {
            if (isBarred[offset])
                continue;
            for (int length = 0; const double score : scores(match.starts[0] + offset, match.length - offset))
                if (++length; !isBarred[offset + length])
                    best = std::max(best, std::tuple(score, length, offset));
        }
        match.length = std::get<1>(best);
        for (int& start : match.starts)
            start += std::get<2>(best);
        double value = 0;
        for (const SequenceItem& item : items.subspan(match.starts[0], match.length))
            value += item.value;
        const bool isOneCall = std::ranges::any_of(kept, [&](const Match& inner) {
            return inner.length == match.length && std::ranges::binary_search(inner.starts, match.starts[0]);
        });
        if (value > threshold && !isOneCall)
            kept.push_back(std::move(match));
    }
    std::ranges::stable_sort(kept, std::greater{}, &Match::length);
    return kept;
}

double deviceValueOf(const Op& op) {
    const OpFamily family = familyOf(op);
    return family == OpFamily::Layer || family == OpFamily::Normalisation || op.is(Trait::Convolves) ? kHighDeviceValue
                                                                                                     : 0.1;
}

std::string deviceLabelOf(const Op& op, const Shapes& shapes) {
    const IpuPlacement own = placementOf(op);
    const OpAnnotations& marks = annotationsOf(op);
    std::string label = text("{} {} {} {} {} {} {} {}", op.domain, op.type, op.overload, attributesKey(op.attributes),
                             own.ipu.value_or(-1), own.memoryProportion.value_or(-1),
                             own.hasHalfPartials ? int{*own.hasHalfPartials} : -1,
                             marks.recomputes.value_or(false) || marks.role == OpRole::Recomputed);
    for (const auto* ports : {&op.operands, &op.results})
        for (const TensorId tensor : *ports)
            label += (ports == &op.operands ? "<" : ">") + (tensor ? shapes.type(tensor).text() : "");
    return label;
}

Repeats findDeviceRepeats(const Model& model, GraphId graph, const Shapes& shapes, double threshold,
                          const std::stop_token& stop) {
    Repeats repeats{graph, canonicalOrder(model, graph)};
    std::unordered_map<OpId, int> places;
    std::unordered_map<std::string, int> symbols;
    std::vector<SequenceItem> items;
    Bindings ones; // copies are weighed against ops of the same sizes, so any value serves for a symbol
    for (const SymbolInfo& symbol : shapes.symbols)
        ones[symbol.name] = std::max<int64_t>(1, symbol.range.low);
    int context = 0;
    for (const OpId id : repeats.order) {
        const Op& op = model[id];
        const int place = static_cast<int>(items.size());
        if (place > 0 && whyNotOneCall(model, std::array{repeats.order[place - 1], id}))
            ++context;
        std::string label = deviceLabelOf(op, shapes);
        for (const TensorId result : op.results)
            label += result && annotationsOf(model[result]).stopsGradient.value_or(false) ? 's' : 'r';
        SequenceItem& item = items.emplace_back(symbols.try_emplace(label, place).first->second, deviceValueOf(op));
        item.context = context;
        for (const TensorId read : readsOf(model, id)) {
            const auto producer = places.find(model[read].producer.op);
            item.reads.push_back({static_cast<int>(item.reads.size()), static_cast<int>(read.index),
                                  producer == places.end() ? -1 : producer->second, model[read].producer.index,
                                  std::max<int64_t>(0, shapes.type(read).bytes().evaluate(ones).value_or(0))});
        }
        places[id] = place;
    }
    for (SequenceMatch& match :
         pruneMatches(items, matchSequence(items, threshold, stop), threshold, worthLessCopies(items))) {
        const int saving = (static_cast<int>(match.starts.size()) - 1) * match.length;
        if (match.length > 1 || !calledFunction(model, model[repeats.order[match.starts[0]]]))
            repeats.blocks.push_back({.size = match.length, .starts = std::move(match.starts), .saving = saving});
    }
    std::ranges::stable_sort(repeats.blocks, std::greater{}, &Repeat::size);
    if (!repeats.blocks.empty())
        nameBlocks(model, repeats);
    return repeats;
}

} // namespace tensorloom
