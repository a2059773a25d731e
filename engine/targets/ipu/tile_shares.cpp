#include "engine/targets/ipu/tile_shares.h"

#include "engine/targets/ipu/chip.h"

#include <numeric>

namespace tensorloom::ipu {

TileShares::TileShares(Run run, int64_t grains, int64_t grainSize)
    : m_run(run), m_grains(grains), m_mostGrains(run.count > 0 ? ceilDiv(grains, run.count) : 0), m_size(grainSize) {}

TileShares::TileShares(Run run, std::vector<int64_t> amounts)
    : m_run(run), m_grains(std::reduce(amounts.begin(), amounts.end())), m_mostGrains(std::ranges::max(amounts)),
      m_size(1), m_table(std::make_shared<const std::vector<int64_t>>(std::move(amounts))) {}

TileShares TileShares::linear(Run within, int64_t elements, int64_t elementBytes) {
    constexpr int64_t kFewestBytes = 128;
    if (elements == 0 || elementBytes == 0)
        return {};
    const int64_t grainBytes = std::max(kVectorBytes, elementBytes);
    const int64_t grains = ceilDiv(elements * elementBytes, grainBytes);
    const int64_t mostTiles = std::clamp<int64_t>(grains / ceilDiv(kFewestBytes, grainBytes), 1, within.count);
    within.count = static_cast<int>(ceilDiv(grains, ceilDiv(grains, mostTiles)));
    return {within, grains, grainBytes};
}

int64_t TileShares::at(int tile) const {
    const int64_t place = (tile - m_run.first + m_run.tilesOfChip) % m_run.tilesOfChip;
    if (place >= m_run.count)
        return 0;
    if (m_table)
        return (*m_table)[place] * m_size;
    return ((place + 1) * m_grains / m_run.count - place * m_grains / m_run.count) * m_size;
}

TileShares TileShares::times(int64_t factor) const {
    TileShares scaled = *this;
    scaled.m_size *= factor;
    return scaled;
}

void TileShares::addTo(std::span<int64_t> tiles, int64_t factor) const {
    if (m_run.count == 0)
        return;
    const int64_t size = m_size * factor;
    const int64_t least = m_grains / m_run.count * size;
    const int64_t spare = m_grains % m_run.count;
    if (spare == 0 && !m_table) {
        const int unwrapped = std::min(m_run.count, m_run.tilesOfChip - m_run.first);
        for (const auto part : {tiles.subspan(m_run.first, unwrapped), tiles.first(m_run.count - unwrapped)})
            for (int64_t& entry : part)
                entry += least;
        return;
    }
    int64_t owed = 0; // the remainder of at()'s division, kept up without dividing
    for (int place = 0, tile = m_run.first; place < m_run.count; ++place) {
        owed += spare;
        const bool hasOneMore = owed >= m_run.count;
        owed -= hasOneMore ? m_run.count : 0;
        tiles[tile] += m_table ? (*m_table)[place] * size : least + (hasOneMore ? size : 0);
        tile = tile + 1 == m_run.tilesOfChip ? 0 : tile + 1;
    }
}

} // namespace tensorloom::ipu
