#pragma once

#include "engine/graph/id_table.h"

#include <string_view>

namespace tensorloom {

// Leads from a name to the items of an IdTable that have it. Copies share what neither has changed.
class NameIndex {
public:
    // Makes the index of `before` that of `after`.
    template <class Key, class Item>
    void follow(const IdTable<Key, Item>& before, const IdTable<Key, Item>& after) {
        std::vector<Entry> lost;
        std::vector<Entry> gained;
        for (const Key id : after.differencesFrom(before)) {
            const std::string_view was = before.find(id) ? before[id].name : std::string_view();
            const std::string_view now = after.find(id) ? after[id].name : std::string_view();
            if (was != now && !was.empty())
                lost.push_back({hashOf(was), id.index});
            if (was != now && !now.empty())
                gained.push_back({hashOf(now), id.index});
        }
        exchange(std::move(lost), std::move(gained));
    }

    // Of the indexed items, those that still have the name in `table`.
    template <class Key, class Item>
    std::vector<Key> find(const IdTable<Key, Item>& table, std::string_view name) const {
        std::vector<Key> found;
        for (const uint32_t index : candidatesFor(name))
            if (const Item* item = table.find({index}); item && item->name == name)
                found.push_back({index});
        return found;
    }

private:
    struct Entry {
        uint32_t hash = 0;
        uint32_t index = 0;

        auto operator<=>(const Entry&) const = default;
    };

    static uint32_t hashOf(std::string_view name);
    void exchange(std::vector<Entry> lost, std::vector<Entry> gained);
    std::vector<uint32_t> candidatesFor(std::string_view name) const;

    SharedVector<std::shared_ptr<const std::vector<Entry>>> m_buckets; // by the top byte of the hash; each is sorted
};

} // namespace tensorloom
