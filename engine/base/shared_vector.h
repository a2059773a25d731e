#pragma once

#include <array>
#include <cassert>
#include <cstdint>
#include <memory>
#include <vector>

namespace tensorloom {

// Items in chunks that copies share. Changing an item copies its chunk alone, so a changed copy costs time and memory
// in proportion to what changed, and can tell what that was.
template <class Item>
class SharedVector {
public:
    uint32_t size() const { return m_size; }

    // Items past a smaller size must be blank.
    void resize(uint32_t size) {
        m_size = size;
        m_chunks.resize(std::min<size_t>(m_chunks.size(), chunksFor(size)));
        while (m_chunks.size() < chunksFor(size))
            m_chunks.push_back(std::make_shared<Chunk>());
    }

    const Item& operator[](uint32_t index) const { return (*m_chunks[index / kChunkSize])[index % kChunkSize]; }

    const Item& orBlank(uint32_t index) const {
        static const Item kBlank{};
        return index < m_size ? (*this)[index] : kBlank;
    }

    Item& change(uint32_t index) {
        assert(index < m_size);
        std::shared_ptr<Chunk>& chunk = m_chunks[index / kChunkSize];
        if (chunk.use_count() > 1)
            chunk = std::make_shared<Chunk>(*chunk);
        return (*chunk)[index % kChunkSize];
    }

    // The places, ascending and as `Key`s, where the two hold unequal items.
    template <class Key>
    std::vector<Key> differencesFrom(const SharedVector& other) const {
        std::vector<Key> found;
        const uint32_t end = std::max(m_size, other.m_size);
        for (uint32_t chunk = 0; chunk < chunksFor(end); ++chunk) {
            if (chunk < std::min(m_chunks.size(), other.m_chunks.size()) && m_chunks[chunk] == other.m_chunks[chunk])
                continue;
            for (uint32_t index = chunk * kChunkSize; index < std::min(end, (chunk + 1) * kChunkSize); ++index)
                if (orBlank(index) != other.orBlank(index))
                    found.push_back({index});
        }
        return found;
    }

private:
    static constexpr uint32_t kChunkSize = 128;
    using Chunk = std::array<Item, kChunkSize>;

    static uint32_t chunksFor(uint32_t size) { return (size + kChunkSize - 1) / kChunkSize; }

    std::vector<std::shared_ptr<Chunk>> m_chunks;
    uint32_t m_size = 0;
};

} // namespace tensorloom
