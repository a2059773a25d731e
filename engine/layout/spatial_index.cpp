// A packed R-tree. Entries are sorted into horizontal bands, and by x within each band, so that neighbours in the
// list are neighbours on the canvas; each tier then bounds runs of the one below.

#include "engine/layout/spatial_index.h"

#include <ranges>

namespace tensorloom::layout {
namespace {

constexpr size_t kFanOut = 16;
constexpr double kBandHeight = 512;

} // namespace

SpatialIndex::SpatialIndex(std::vector<Entry> entries) : m_entries(std::move(entries)) {
    std::ranges::sort(m_entries, {}, [](const Entry& entry) {
        return std::pair(static_cast<int64_t>(std::clamp(entry.rect.centre().y / kBandHeight, -1e15, 1e15)),
                         entry.rect.x);
    });
    for (size_t count = m_entries.size(); count > kFanOut; count = m_tiers.back().size()) {
        std::vector<Rect> tier;
        for (size_t index = 0; index < count; ++index) {
            const Rect& rect = m_tiers.empty() ? m_entries[index].rect : m_tiers.back()[index];
            if (index % kFanOut == 0)
                tier.push_back(rect);
            else
                tier.back() = tier.back().united(rect);
        }
        m_tiers.push_back(std::move(tier));
    }
}

std::vector<int> SpatialIndex::itemsIn(const Rect& area) const {
    std::vector<size_t> runs{0};
    for (const std::vector<Rect>& tier : m_tiers | std::views::reverse) {
        std::vector<size_t> touched;
        for (const size_t run : runs)
            for (size_t index = run * kFanOut; index < std::min((run + 1) * kFanOut, tier.size()); ++index)
                if (tier[index].touches(area))
                    touched.push_back(index);
        runs = std::move(touched);
    }
    std::vector<int> items;
    for (const size_t run : runs)
        for (size_t index = run * kFanOut; index < std::min((run + 1) * kFanOut, m_entries.size()); ++index)
            if (m_entries[index].rect.touches(area))
                items.push_back(m_entries[index].item);

    // With much of a large diagram in view, ticking items off is many times faster than sorting them.
    if (items.size() > 1024) {
        std::vector<char> isFound(std::ranges::max(items) + 1);
        for (const int item : items)
            isFound[item] = 1;
        items.clear();
        for (int item = 0; item < std::ssize(isFound); ++item)
            if (isFound[item] != 0)
                items.push_back(item);
        return items;
    }
    std::ranges::sort(items);
    items.erase(std::ranges::unique(items).begin(), items.end());
    return items;
}

} // namespace tensorloom::layout
