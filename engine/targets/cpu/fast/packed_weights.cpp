#include "engine/targets/cpu/fast/packed_weights.h"

#include <map>
#include <mutex>

namespace tensorloom::cpu {
namespace {

struct ByIdentity {
    bool operator()(const PackingKey& a, const PackingKey& b) const {
        return a.form != b.form ? a.form < b.form
                                : std::ranges::lexicographical_compare(a.sources, b.sources, std::owner_less<>());
    }
};

struct Register {
    std::mutex mutex;
    std::map<PackingKey, std::weak_ptr<float>, ByIdentity> entries;
    size_t sizeToSweepAt = 0;
};

Register& theRegister() {
    static Register all;
    return all;
}

} // namespace

std::shared_ptr<float> findPacked(const PackingKey& key) {
    Register& all = theRegister();
    const std::scoped_lock lock(all.mutex);
    const auto found = all.entries.find(key);
    return found == all.entries.end() ? nullptr : found->second.lock();
}

void notePacked(PackingKey key, const std::shared_ptr<float>& packed) {
    Register& all = theRegister();
    const std::scoped_lock lock(all.mutex);
    if (all.entries.size() >= all.sizeToSweepAt) {
        std::erase_if(all.entries, [](const auto& entry) { return entry.second.expired(); });
        all.sizeToSweepAt = 2 * all.entries.size() + 64;
    }
    all.entries.insert_or_assign(std::move(key), packed);
}

std::string digestOf(std::span<const std::byte> bytes) {
    const std::string_view all(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return text("{} bytes, {:x}", all.size(), std::hash<std::string_view>()(all));
}

} // namespace tensorloom::cpu
