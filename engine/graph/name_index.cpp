#include "engine/graph/name_index.h"

#include <algorithm>

namespace tensorloom {
namespace {

constexpr uint32_t kBuckets = 256;

uint32_t bucketOf(uint32_t hash) {
    return hash >> 24;
}

} // namespace

uint32_t NameIndex::hashOf(std::string_view name) {
    return static_cast<uint32_t>(std::hash<std::string_view>()(name));
}

void NameIndex::exchange(std::vector<Entry> lost, std::vector<Entry> gained) {
    std::ranges::sort(lost);
    std::ranges::sort(gained);
    const auto place = [](const Entry& entry) { return bucketOf(entry.hash); };
    for (uint32_t bucket = 0; bucket < kBuckets && !(lost.empty() && gained.empty()); ++bucket) {
        const auto leaving = std::ranges::equal_range(lost, bucket, {}, place);
        const auto coming = std::ranges::equal_range(gained, bucket, {}, place);
        if (leaving.empty() && coming.empty())
            continue;
        m_buckets.resize(kBuckets);
        std::vector<Entry> entries;
        if (m_buckets[bucket])
            std::ranges::set_difference(*m_buckets[bucket], leaving, std::back_inserter(entries));
        const auto middle = entries.insert_range(entries.end(), coming);
        std::ranges::inplace_merge(entries, middle);
        m_buckets.change(bucket) = std::make_shared<const std::vector<Entry>>(std::move(entries));
    }
}

std::vector<uint32_t> NameIndex::candidatesFor(std::string_view name) const {
    const uint32_t hash = hashOf(name);
    std::vector<uint32_t> indices;
    if (const auto& bucket = m_buckets.orBlank(bucketOf(hash)))
        for (const Entry& entry : std::ranges::equal_range(*bucket, hash, {}, &Entry::hash))
            indices.push_back(entry.index);
    return indices;
}

} // namespace tensorloom
