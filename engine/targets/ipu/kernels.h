#pragma once

// Lowers one op to supersteps, given where its operands lie.

#include "engine/targets/ipu/program.h"
#include "engine/targets/ipu/report.h"

namespace tensorloom::ipu {

// A tensor on the tiles of one IPU.
struct Mapped {
    int64_t elements = 0;
    TileShares bytes;
    bool isShuffled = false; // seen through a transpose, so no element is where a reader would look for it
};

struct Kernel {
    std::vector<Superstep> supersteps;
    TileShares::Run tiles; // that compute, and that hold the results
    TileShares buffers;    // at the op's peak
    TileShares scratch;
    int64_t messages = 0;      // that one of those tiles handles, over all supersteps
    bool mayOverwrite = false; // an operand that lies as its result does
};

// A superstep's cycles follow from its tiles. `exchangeCycles` overrides the busiest receiver's time.
Superstep makeSuperstep(std::string_view name, std::vector<TileShares> sent, std::vector<TileShares> received,
                        TileShares computeCycles, std::optional<int64_t> exchangeCycles = {});
// The cycles of a vertex that takes `perVector` for each vector of a tile's bytes.
TileShares passOver(const TileShares& bytes, int64_t perVector);

class KernelMaker {
public:
    explicit KernelMaker(const DeviceProgram& program) : m_program(program) {}

    // `operands` are those of the task's reads. A result that follows no operand is mapped onto `fresh`.
    Kernel lower(const Task& task, std::span<const Mapped> operands, TileShares::Run fresh);

private:
    // One serial step of a plan, by tile.
    struct Pieces {
        TileShares left, right, partials, reduced, multiplyCycles, reduceCycles, buffers;
        int64_t exchangeCycles = 0;
        int64_t gatherCycles = 0;
    };

    const Pieces& piecesOf(const PlannedProduct& planned);
    Kernel lowerProduct(const Task& task, std::span<const Mapped> operands, const Variable& result);

    const DeviceProgram& m_program;
    std::map<const PlannedProduct*, Pieces> m_pieces;
};

} // namespace tensorloom::ipu
