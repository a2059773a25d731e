#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace tensorloom::ipu {

// Bytes or cycles, dealt out to a run of one IPU's tiles. A run that passes the last tile goes on at tile 0.
class TileShares {
public:
    struct Run {
        int first = 0;
        int count = 0;
        int tilesOfChip = 1;
        bool operator==(const Run&) const = default;
    };

    TileShares() = default;
    // `grains` things of `grainSize` each, as evenly as can be.
    TileShares(Run run, int64_t grains, int64_t grainSize = 1);
    // One amount for each tile of the run.
    TileShares(Run run, std::vector<int64_t> amounts);

    static TileShares each(Run run, int64_t amount) { return {run, run.count, amount}; }
    // The bytes of a tensor by PopLibs' linear mapping: whole vectors, and 128 bytes or more to a tile where there are
    // as many. It takes the first tiles of `within`.
    static TileShares linear(Run within, int64_t elements, int64_t elementBytes);

    const Run& run() const { return m_run; }
    int64_t total() const { return m_grains * m_size; }
    int64_t most() const { return m_mostGrains * m_size; }
    int64_t at(int tile) const;
    TileShares times(int64_t factor) const;

    // Adds `factor` times each tile's amount to its entry.
    void addTo(std::span<int64_t> tiles, int64_t factor = 1) const;

private:
    Run m_run;
    int64_t m_grains = 0;
    int64_t m_mostGrains = 0;
    int64_t m_size = 0;
    std::shared_ptr<const std::vector<int64_t>> m_table; // null where the grains are dealt evenly
};

} // namespace tensorloom::ipu
