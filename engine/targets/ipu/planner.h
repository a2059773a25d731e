#pragma once

// Splits a matrix product over tiles and serial steps. A convolution is planned as the product that it amounts to.

#include "engine/targets/ipu/chip.h"

namespace tensorloom::ipu {

// `groups` products of a left operand (rows × depth) and a right one (depth × columns).
struct Product {
    int64_t groups = 1;
    int64_t rows = 1;
    int64_t depth = 1;
    int64_t columns = 1;
    int64_t elementBytes = 4;
    int64_t partialBytes = 4;

    // A convolution's left operand holds each element of the image once for every tap that meets it. Positions run
    // along the rows and taps along the depth; for the gradient of the filters it is the other way round.
    bool isConvolution = false;
    int64_t taps = 1;
    int64_t stride = 1;    // the product over all axes
    int64_t spreading = 1; // of a transposed convolution: only one tap in so many meets an element
    bool isPlanar = false; // it slides along two axes or more
    bool sumsPositions = false;

    // Weights and inputs lie where their first reader wants them.
    bool laysOutLeft = false;
    bool laysOutRight = false;
    double memoryProportion = 0.6;

    auto operator<=>(const Product&) const = default;
};

struct Range {
    int64_t first = 0;
    int64_t count = 0;
};

// One axis, cut into `tiles` times `steps` pieces of whole grains.
struct Split {
    int64_t tiles = 1;
    int64_t steps = 1;
    int64_t grain = 1;

    Range piece(int64_t size, int64_t tile, int64_t step = 0) const;
    int64_t largestPiece(int64_t size) const { return std::min(size, ceilDiv(size, grain * tiles * steps) * grain); }
};

// The sizes of what one tile multiplies in one step.
struct Piece {
    int64_t groups = 0;
    int64_t rows = 0;
    int64_t depth = 0;
    int64_t columns = 0;

    int64_t results() const { return groups * rows * columns; }
};

// What a piece takes on its tile, in one step.
struct PieceCost {
    int64_t leftBytes = 0; // received; none where the operand already lies there
    int64_t rightBytes = 0;
    int64_t rearrangedBytes = 0; // its share of what is transposed or expanded before it is sent
    int64_t partialBytes = 0;
    int64_t reducedBytes = 0; // the partial sums that it receives
    int64_t exchangeCycles = 0;
    int64_t multiplyCycles = 0;
    int64_t gatherCycles = 0; // to exchange the partial sums, in all rounds
    int64_t reduceCycles = 0; // to add them, and to round them to the result's type

    int64_t operandBytes() const { return leftBytes + rightBytes + rearrangedBytes; }
};

struct ProductPlan {
    // The matrix unit holds a block of one operand while the other streams past it. Vector kernels need no blocks:
    // their vectors run along the depth or, in a float16 convolution, across its groups.
    enum class Method { HoldsRight, HoldsLeft, AlongDepth, AcrossGroups };

    Method method = Method::HoldsRight;
    Split groups;
    Split rows;
    Split depth;
    Split columns;
    int64_t cost = 0;           // its cycles, and a price for its memory
    int64_t temporaryBytes = 0; // on the busiest tile

    int tiles() const { return static_cast<int>(groups.tiles * rows.tiles * depth.tiles * columns.tiles); }
    int64_t steps() const { return rows.steps * depth.steps * columns.steps; }
    bool usesMatrixUnit() const { return method <= Method::HoldsLeft; }
    // Many partial sums meet in several rounds, so that no tile hears from too many others.
    int reductionRounds() const { return depth.tiles >= 125 ? 3 : depth.tiles >= 16 ? 2 : depth.tiles > 1 ? 1 : 0; }
    int64_t partsInARound() const;
    Piece largestPiece(const Product& product) const;
};

inline constexpr int64_t kRearrangeStartCycles = 1035;

// The depth that the matrix unit sums in one pass, before it rounds to the partials' type.
constexpr int64_t passDepth(int64_t elementBytes) {
    return 32 / elementBytes;
}

PieceCost costOf(const Chip& chip, const Product& product, const ProductPlan& plan, const Piece& piece);

// The lowest cost within the memory proportion. Where nothing is within it, the limit
// is doubled until something is. It takes about a millisecond.
ProductPlan planProduct(const Chip& chip, const Product& product);

std::string describe(const Product& product, const ProductPlan& plan);

} // namespace tensorloom::ipu
