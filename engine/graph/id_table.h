#pragma once

#include <array>
#include <cassert>
#include <cstdint>
#include <memory>
#include <vector>

namespace tensorloom {

// Items by id, in chunks that copies of the table share. Changing an item copies it and its chunk's pointers,
// so a snapshot costs memory in proportion to what changed.
template <class Key, class Item>
class IdTable {
public:
    // One more than the largest index ever given out: the size of a vector indexed by id.
    uint32_t capacity() const { return m_capacity; }

    const Item* find(Key id) const {
        return id.index < m_capacity ? (*m_chunks[id.index / kChunkSize])[id.index % kChunkSize].get() : nullptr;
    }
    const Item& operator[](Key id) const {
        assert(find(id));
        return *(*m_chunks[id.index / kChunkSize])[id.index % kChunkSize];
    }

    Key add(Item item) {
        if (m_capacity % kChunkSize == 0)
            m_chunks.push_back(std::make_shared<Chunk>());
        const Key id{m_capacity++};
        ownSlot(id) = std::make_shared<Item>(std::move(item));
        return id;
    }
    Item& change(Key id) {
        std::shared_ptr<Item>& slot = ownSlot(id);
        assert(slot);
        if (slot.use_count() > 1)
            slot = std::make_shared<Item>(*slot);
        return *slot;
    }
    void erase(Key id) { ownSlot(id).reset(); }

private:
    static constexpr uint32_t kChunkSize = 128;
    using Chunk = std::array<std::shared_ptr<Item>, kChunkSize>;

    std::shared_ptr<Item>& ownSlot(Key id) {
        std::shared_ptr<Chunk>& chunk = m_chunks[id.index / kChunkSize];
        if (chunk.use_count() > 1)
            chunk = std::make_shared<Chunk>(*chunk);
        return (*chunk)[id.index % kChunkSize];
    }

    std::vector<std::shared_ptr<Chunk>> m_chunks;
    uint32_t m_capacity = 0;
};

} // namespace tensorloom
