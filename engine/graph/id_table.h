#pragma once

#include "engine/base/shared_vector.h"

namespace tensorloom {

// Items by id. Copies of the table share every item that neither has changed.
template <class Key, class Item>
class IdTable {
public:
    // One more than the largest index ever given out: the size of a vector indexed by id.
    uint32_t capacity() const { return m_items.size(); }

    const Item* find(Key id) const { return id.index < capacity() ? m_items[id.index].get() : nullptr; }

    const Item& operator[](Key id) const {
        assert(find(id));
        return *m_items[id.index];
    }

    Key add(Item item) {
        const Key id{capacity()};
        m_items.resize(id.index + 1);
        m_items.change(id.index) = std::make_shared<Item>(std::move(item));
        return id;
    }

    Item& change(Key id) {
        std::shared_ptr<Item>& slot = m_items.change(id.index);
        assert(slot);
        if (slot.use_count() > 1)
            slot = std::make_shared<Item>(*slot);
        return *slot;
    }

    void erase(Key id) { m_items.change(id.index).reset(); }

    // The ids, ascending, of the items that one table has and the other does not share.
    std::vector<Key> differencesFrom(const IdTable& other) const {
        return m_items.template differencesFrom<Key>(other.m_items);
    }

    template <class Work>
    void forEach(Work&& work) const {
        for (uint32_t index = 0; index < capacity(); ++index)
            if (const Item* item = find({index}))
                work(Key{index}, *item);
    }

private:
    SharedVector<std::shared_ptr<Item>> m_items;
};

} // namespace tensorloom
