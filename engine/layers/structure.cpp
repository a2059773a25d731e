// Residual blocks are found by their wiring, and transformer blocks by what those hold. Equal neighbours then become
// stacks. A list that is still too long to read is folded by its loose ops, by its picture sizes, and last by where
// the fewest wires cross.

#include "engine/layers/structure.h"

#include "engine/layers/catalogue/catalogue.h"

namespace tensorloom::layers {
namespace {

using Blocks = std::vector<Block>;

constexpr int kLargestBlock = 16;  // steps
constexpr int kSmallestModel = 4;  // steps; in a larger one, a wire around nearly all makes no block
constexpr int kLongestPeriod = 64; // blocks
constexpr int kReadAtAGlance = 16;
constexpr int kMostInAList = 20;
constexpr int kChunk = 12;

Block groupOf(Blocks children, std::string title, const LayerDef& def = kGroup) {
    const int begin = children.front().begin;
    const int end = children.back().end;
    return {&def, std::move(title), begin, end, std::move(children)};
}

class Structure {
public:
    explicit Structure(std::vector<Step> steps)
        : m_steps(std::move(steps)), m_lastReader(m_steps.size(), -1), m_readers(m_steps.size()) {
        dropSharedWires();
        for (int step = 0; step < count(); ++step)
            for (const int read : m_steps[step].reads)
                if (read >= 0) {
                    m_lastReader[read] = step;
                    ++m_readers[read];
                }
    }

    Blocks find() {
        Blocks top = fitted(
            stacked(withDetectionHeads(withTransformerBlocks(withPatchMerging(withBottlenecks(residualBlocks()))))));
        while (top.size() < 3) {
            const auto group = std::ranges::find(top, &kGroup, &Block::def);
            if (group == top.end() || group->children.size() + top.size() > kMostInAList)
                break;
            Blocks inside = std::move(group->children);
            top.insert_range(top.erase(group), std::move(inside));
        }
        return top;
    }

private:
    int count() const { return static_cast<int>(m_steps.size()); }
    Block single(int step) const { return {nullptr, m_steps[step].words.title, step, step + 1}; }
    Blocks singles(int begin, int end) const {
        return {std::from_range,
                std::views::iota(begin, end) | std::views::transform([this](int step) { return single(step); })};
    }
    bool holds(const Block& block, const LayerDef& def) const {
        return std::ranges::contains(std::span(m_steps).subspan(block.begin, block.size()), &def, &Step::def);
    }
    bool isOnly(const Block& block, const LayerDef& def) const { return !block.def && holds(block, def); }

    // What many far-off steps read, such as an encoder's result, ties none of them together.
    void dropSharedWires() {
        std::map<int, std::vector<int>> readers;
        for (int step = 0; step < count(); ++step)
            for (const int read : m_steps[step].reads)
                readers[read].push_back(step);
        for (const auto& [read, steps] : readers)
            if (steps.size() >= 3 && steps.back() - steps.front() > kLargestBlock / 2)
                for (const int step : steps)
                    if (step != read + 1 && m_steps[step].reads.size() > 1)
                        std::erase(m_steps[step].reads, read);
    }

    // Where the least run starts that ends in this join, reads one thing, and hands out only the join's result.
    std::optional<int> forkOf(int join) const {
        std::set<int> outside(m_steps[join].reads.begin(), m_steps[join].reads.end());
        int begin = join;
        while (outside.size() > 1) {
            if (--begin < 0 || join - begin >= kLargestBlock || m_lastReader[begin] > join || !outside.erase(begin))
                return std::nullopt;
            outside.insert(m_steps[begin].reads.begin(), m_steps[begin].reads.end());
        }
        return begin < join && (count() <= kSmallestModel || 4 * (join + 1 - begin) < 3 * count() + 4)
                   ? std::optional(begin)
                   : std::nullopt;
    }

    bool hasLayers(int begin, int end) const {
        return std::ranges::any_of(std::span(m_steps).subspan(begin, end - begin), [](const Step& step) {
            return step.def->family == OpFamily::Layer || step.isWhole;
        });
    }

    bool isPointwise(int step) const {
        return step < count() && m_steps[step].def == &kConv &&
               elementCount(m_steps[step].settings->sizes("kernel")) == 1;
    }

    // Past the layers of a MobileNet block that starts at this step: it widens, filters each channel, and narrows.
    std::optional<int> endOfInvertedBottleneck(int begin) const {
        const auto is = [&](int step, const LayerDef& def) { return step < count() && m_steps[step].def == &def; };
        int step = begin + (isPointwise(begin) && m_steps[begin].settings->has("activation") ? 1 : 0);
        if (is(step, kConv) && m_steps[step].settings->has("groups") && is(step + 1, kSqueezeExcite) &&
            isPointwise(step + 2))
            step += 2;
        else if (step == begin || !is(step, kSeparableConv) || m_steps[step].settings->has("last_activation"))
            return std::nullopt;
        const auto leadsOn = [&](int each) { return m_readers[each] == 1 && m_lastReader[each] == each + 1; };
        return std::ranges::all_of(std::views::iota(begin, step), leadsOn) ? std::optional(step + 1) : std::nullopt;
    }

    Block joinedBlock(int begin, int end) const {
        if (!hasLayers(begin, end))
            return titled(singles(begin, end));
        if (!m_steps[end - 1].isSum)
            return groupOf(singles(begin, end), "Parallel branches");
        const auto pointwise =
            std::ranges::count_if(std::views::iota(begin, end), [&](int step) { return isPointwise(step); });
        const bool isBottleneck = pointwise >= 2 && pointwise == end - begin - 2 && end - begin <= 5;
        return groupOf(singles(begin, end),
                       endOfInvertedBottleneck(begin) == end - 1 ? "Inverted residual"
                       : isBottleneck                            ? "Bottleneck"
                                                                 : "Residual block",
                       kResidualBlock);
    }

    Blocks withBottlenecks(Blocks blocks) const {
        Blocks merged;
        for (auto block = blocks.begin(); block != blocks.end();) {
            const int end = endOfInvertedBottleneck(block->begin).value_or(block->begin);
            const auto past =
                std::find_if(block, blocks.end(), [&](const Block& each) { return each.def || each.begin >= end; });
            if (past == block || (past - 1)->end != end) {
                merged.push_back(std::move(*block++));
                continue;
            }
            merged.push_back(groupOf(singles(block->begin, end), "Inverted bottleneck"));
            block = past;
        }
        return merged;
    }

    // Swin joins each four neighbours, and halves their joint width.
    Blocks withPatchMerging(Blocks blocks) const {
        Blocks merged;
        for (Block& block : blocks) {
            const LayerSettings& dense = *m_steps[block.begin].settings;
            const size_t size = merged.size();
            if (!isOnly(block, kDense) || dense.integer("inputs") != 2 * dense.integer("outputs") || size < 2 ||
                !isOnly(merged.back(), kNorm) || m_steps[merged[size - 2].end - 1].reads.size() != 4) {
                merged.push_back(std::move(block));
                continue;
            }
            int begin = block.begin;
            for (; !merged.empty() && !hasLayers(merged.back().begin, merged.back().end); merged.pop_back())
                begin = merged.back().begin;
            merged.push_back(groupOf(singles(begin, block.end), "Patch merging"));
        }
        return merged;
    }

    // The chains that lead to a detector's post-processing and nowhere else.
    Blocks withDetectionHeads(Blocks blocks) const {
        const auto end = std::ranges::find_if(blocks, [&](const Block& block) { return isOnly(block, kDetection); });
        auto first = end;
        while (first != blocks.begin() && first != blocks.end() && !(first - 1)->def &&
               m_readers[(first - 1)->begin] == 1)
            --first;
        if (end - first >= 4 && first != blocks.begin()) {
            Block heads = groupOf(fitted(Blocks(first, end)), "Detection heads");
            blocks.insert(blocks.erase(first, end), std::move(heads));
        }
        return blocks;
    }

    Blocks residualBlocks() const {
        Blocks blocks;
        for (int end = count(); end > 0; end = blocks.back().begin) {
            const Step& last = m_steps[end - 1];
            const bool joins = last.isSum || (last.reads.size() > 2 && last.def != &kDetection);
            const std::optional<int> fork = joins ? forkOf(end - 1) : std::nullopt;
            blocks.push_back(fork ? joinedBlock(*fork, end) : single(end - 1));
        }
        std::ranges::reverse(blocks);
        return blocks;
    }

    // Attention, perhaps twice, and then a feed-forward part; each with its norm before or after.
    Blocks withTransformerBlocks(Blocks blocks) const {
        Blocks merged;
        const auto isSublayer = [&](size_t at, const LayerDef& def) {
            return at < blocks.size() && blocks[at].def && holds(blocks[at], def);
        };
        const auto endOfSublayer = [&](size_t at) {
            return at + (!holds(blocks[at], kNorm) && at + 1 < blocks.size() && isOnly(blocks[at + 1], kNorm) ? 2 : 1);
        };
        for (size_t first = 0; first < blocks.size();) {
            size_t end = first;
            for (int turn = 0; turn < 2 && isSublayer(end, kAttention) && !isSublayer(end, kFeedForward); ++turn)
                end = endOfSublayer(end);
            if (!isSublayer(end, kFeedForward) || (end == first && !isSublayer(end, kAttention))) {
                merged.push_back(std::move(blocks[first++]));
                continue;
            }
            end = endOfSublayer(end);
            const bool decodes = std::ranges::any_of(
                std::span(m_steps).first(blocks[end - 1].end).subspan(blocks[first].begin),
                [](const Step& step) { return step.def == &kAttention && step.settings->has("cross"); });
            merged.push_back(groupOf(singles(blocks[first].begin, blocks[end - 1].end),
                                     decodes ? "Decoder block" : "Transformer block", kTransformerBlock));
            first = end;
        }
        return merged;
    }

    // Transformer blocks go by their large parts, since an optimiser fuses the first one's norm otherwise.
    size_t signatureOf(const Block& block) const {
        std::string words;
        for (const Step& step : std::span(m_steps).subspan(block.begin, block.size()))
            if (block.def != &kTransformerBlock || step.def == &kAttention || step.def == &kFeedForward)
                words += step.words.title + '\n' + step.words.summary + '\n';
        return std::hash<std::string>()(
            block.def == &kTransformerBlock ? words : words + shapeText(m_steps[block.end - 1].extent));
    }

    bool feeds(int begin, int middle, int end) const {
        return std::ranges::any_of(std::views::iota(begin, middle),
                                   [&](int step) { return m_lastReader[step] >= middle && m_lastReader[step] < end; });
    }

    Blocks stacked(Blocks blocks) const {
        const std::vector signatures(
            std::from_range, blocks | std::views::transform([this](const Block& block) { return signatureOf(block); }));
        const auto instancesAt = [&](int first, int period) {
            int instances = 1;
            for (int next = first + period; next + period <= std::ssize(blocks); next += period, ++instances)
                if (!std::ranges::equal(std::span(signatures).subspan(first, period),
                                        std::span(signatures).subspan(next, period)) ||
                    !feeds(blocks[next - period].begin, blocks[next].begin, blocks[next + period - 1].end))
                    break;
            const int steps = blocks[first + period - 1].end - blocks[first].begin;
            return instances >= (steps >= 3 || m_steps[blocks[first].begin].isWhole ? 2 : 4) ? instances : 0;
        };
        Blocks result;
        for (int first = 0; first < std::ssize(blocks);) {
            int period = 1;
            int instances = 0;
            for (int tried = 1; tried <= kLongestPeriod && first + 2 * tried <= std::ssize(blocks); ++tried)
                if (const int found = instancesAt(first, tried); found * tried > instances * period)
                    std::tie(period, instances) = std::pair(tried, found);
            if (instances == 0) {
                result.push_back(std::move(blocks[first++]));
                continue;
            }
            Blocks all;
            for (; std::ssize(all) < instances; first += period)
                all.push_back(period == 1
                                  ? std::move(blocks[first])
                                  : titled(fitted(Blocks(blocks.begin() + first, blocks.begin() + first + period))));
            std::string title = all.front().title;
            result.push_back(groupOf(std::move(all), std::move(title), kStack));
        }
        return result;
    }

    // By the commonest of its weightiest steps.
    Block titled(Blocks children) const {
        Block group = groupOf(std::move(children), "");
        std::vector<std::pair<std::string, int>> weights;
        for (const Step& step : std::span(m_steps).subspan(group.begin, group.size())) {
            const std::string word = step.words.title.substr(
                0, step.words.title.find_first_of("0123456789·") == std::string::npos ? std::string::npos
                                                                                      : step.words.title.find(' '));
            auto found = std::ranges::find(weights, word, &std::pair<std::string, int>::first);
            found = found == weights.end() ? weights.emplace(found, word, 0) : found;
            found->second += step.def->family == OpFamily::Layer        ? 100
                             : step.def == &kOneOp || step.def == &kOps ? 1
                                                                        : 10;
        }
        std::ranges::stable_sort(weights, std::greater(), &std::pair<std::string, int>::second);
        weights.resize(std::min<size_t>(weights.size(), 3));
        group.title = joined(std::vector(std::from_range, weights | std::views::keys), ", ");
        return group;
    }

    // Each run that `together` allows and that has at least `fewest` blocks becomes one.
    Blocks gathered(Blocks blocks, size_t fewest, const auto& together, const auto& titleOf) const {
        Blocks result;
        for (const auto run : blocks | std::views::chunk_by(together)) {
            if (run.size() < fewest || run.size() == blocks.size()) {
                result.append_range(run);
                continue;
            }
            const std::string title = titleOf(run.front());
            result.push_back(titled(fitted(Blocks(std::from_range, run))));
            if (!title.empty() && hasLayers(result.back().begin, result.back().end))
                result.back().title = title;
        }
        return result;
    }

    Blocks fitted(Blocks blocks) const {
        const auto isLoose = [&](const Block& block) {
            return isOnly(block, kOneOp) || isOnly(block, kOps) || isOnly(block, kActivation) ||
                   isOnly(block, kResidualSum);
        };
        const auto extentOf = [&](const Block& block) -> const Shape& { return m_steps[block.end - 1].extent; };
        if (blocks.size() > kReadAtAGlance)
            blocks = gathered(
                std::move(blocks), 3, [&](const Block& a, const Block& b) { return isLoose(a) && isLoose(b); },
                [](const Block&) { return std::string(); });
        if (blocks.size() > kReadAtAGlance)
            if (Blocks stages = gathered(
                    blocks, 2,
                    [&](const Block& a, const Block& b) { return !extentOf(a).empty() && extentOf(a) == extentOf(b); },
                    [&](const Block& block) { return "Stage at " + shapeText(extentOf(block)); });
                stages.size() <= kMostInAList)
                return stages;
        return blocks.size() > kMostInAList ? chunked(std::move(blocks)) : blocks;
    }

    // Into about equal parts, each cut moved to the gap nearby that the fewest wires cross.
    Blocks chunked(Blocks blocks) const {
        const int size = static_cast<int>(blocks.size());
        const int offset = blocks.front().begin;
        std::vector<int> crossing(blocks.back().end - offset + 1);
        for (int step = offset; step < blocks.back().end; ++step) {
            ++crossing[step + 1 - offset];
            if (const int past = std::max(m_lastReader[step], step) + 1 - offset; past < std::ssize(crossing))
                --crossing[past];
        }
        std::partial_sum(crossing.begin(), crossing.end(), crossing.begin());
        const int parts = std::clamp((size + kChunk - 1) / kChunk, 3, kChunk);
        Blocks chunks;
        for (int part = 1, first = 0; part <= parts; ++part) {
            const int even = part * size / parts;
            const int reach = part == parts ? 0 : size / parts / 3;
            const int cut = std::ranges::min(std::views::iota(even - reach, even + reach + 1), {}, [&](int at) {
                return std::pair(at == size ? 0 : crossing[blocks[at].begin - offset], std::abs(at - even));
            });
            chunks.push_back(titled(fitted(Blocks(std::make_move_iterator(blocks.begin() + first),
                                                  std::make_move_iterator(blocks.begin() + cut)))));
            first = cut;
        }
        return chunks;
    }

    std::vector<Step> m_steps;
    std::vector<int> m_lastReader; // by step; -1 where there is none
    std::vector<int> m_readers;    // by step: how many
};

} // namespace

std::vector<Block> findBlocks(std::vector<Step> steps) {
    return Structure(std::move(steps)).find();
}

} // namespace tensorloom::layers
