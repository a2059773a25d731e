// Each serial step of a plan is two supersteps:
//
//     sync, exchange the operands' pieces, multiply      sync, exchange partial sums, add and round
//
// Splitting rows or columns makes tiles receive the same piece of the other operand; splitting the depth leaves
// partial sums to exchange; serial steps shrink the pieces, and pay each fixed cost again. The search tries every
// split that gives another size of piece, and gives the tiles that are left to the streamed axis.

#include "engine/targets/ipu/planner.h"

#include "engine/base/text.h"

#include <cmath>

namespace tensorloom::ipu {
namespace {

using Method = ProductPlan::Method;

constexpr int64_t kAmpCallCycles = 50;
// To load a block of the held operand, and to fill and drain the unit.
constexpr int64_t kHalfPassCycles = 245;
constexpr int64_t kFloatPassCycles = 310;
constexpr int64_t kSlidingPassCycles = 300; // more, where the workers start anew on each line of an image
constexpr int64_t kNarrowAmpUnits = 8;      // for float16 operands with float32 partials
constexpr int64_t kBusSharingGain = 2;
constexpr int64_t kGroupsInAVector = 4;
constexpr int64_t kTapsInAPass = 4;     // across groups
constexpr int64_t kDotStartCycles = 13; // for each result of a kernel along the depth

constexpr int64_t kMessageCycles = 4;
constexpr int64_t kLeastMessageBytes = 128;
constexpr int64_t kPartCycles = 30; // to fetch and to start on one more partial sum
// The copies that scatter a larger piece over a tile are not modelled, so of two plans that are about as fast, the
// smaller one is taken.
constexpr int64_t kBytesWorthACycle = 32;

// Cycles for each vector.
constexpr int64_t kVectorKernelCycles = 2; // of multiply-adds, since both operands are loaded
constexpr int64_t kTransposeCycles = 6;    // or to write out windows
constexpr int64_t kAddCycles = 2;          // of partial sums
constexpr int64_t kCopyCycles = 1;         // to round it, to cut it out for a serial step, or to write it back

int64_t unitsOf(const Chip& chip, const Product& product) {
    return product.partialBytes > product.elementBytes ? kNarrowAmpUnits : chip.wideAmpUnits;
}

// The matrix unit slides over an image only with a whole pass of channels. Otherwise each window is written out.
bool isExpanded(const Product& product, Method method) {
    return product.taps > 1 && method <= Method::HoldsLeft &&
           (product.sumsPositions || product.depth / product.taps < passDepth(product.elementBytes));
}

// The unit is made to hold a convolution's filters, and a matrix product's left operand. To swap the two, both are
// transposed.
bool isSwapped(const Product& product, Method method) {
    return method == (product.isConvolution ? Method::HoldsLeft : Method::HoldsRight);
}

// A tile that has all taps of enough channels receives a patch of the image, with its halo, and slides over it.
int64_t leftElements(const Product& product, Method method, const Piece& piece) {
    const int64_t elements = piece.groups * piece.rows * piece.depth;
    const int64_t channels = (product.sumsPositions ? piece.rows : piece.depth) / product.taps;
    if (product.taps == 1 || channels == 0 || elements == 0 || isExpanded(product, method))
        return ceilDiv(elements, product.spreading);
    const auto side = [&](int64_t area) {
        return product.isPlanar ? std::sqrt(static_cast<double>(area)) : static_cast<double>(area);
    };
    const int64_t positions = product.sumsPositions ? piece.depth : piece.rows;
    const double patchSide = (side(positions) - 1) * side(product.stride) + side(product.taps);
    const double patch = product.isPlanar ? patchSide * patchSide : patchSide;
    const double share = std::min(1.0, patch / static_cast<double>(positions * product.taps));
    return ceilDiv(std::llround(share * static_cast<double>(elements)), product.spreading);
}

int64_t multiplyCycles(const Chip& chip, const Product& product, Method method, const Piece& piece) {
    const int64_t terms = ceilDiv(piece.depth, product.spreading);
    if (method == Method::AlongDepth)
        return kVertexCycles +
               ceilDiv(piece.results(), kWorkers) * kWorkers *
                   (kDotStartCycles + ceilDiv(terms * product.elementBytes, kVectorBytes) * kVectorKernelCycles);
    if (method == Method::AcrossGroups) {
        const int64_t lines = ceilDiv(piece.groups, kGroupsInAVector) * piece.columns;
        const int64_t passes = lines * ceilDiv(product.sumsPositions ? piece.rows : piece.depth, kTapsInAPass);
        return kVertexCycles + passes * (kHalfPassCycles + kSlidingPassCycles) +
               lines * piece.rows * terms * kVectorKernelCycles;
    }
    const int64_t held = method == Method::HoldsRight ? piece.columns : piece.rows;
    const int64_t streamed = method == Method::HoldsRight ? piece.rows : piece.columns;
    const int64_t passes = piece.groups * ceilDiv(piece.depth, passDepth(product.elementBytes) * product.spreading) *
                           ceilDiv(held, unitsOf(chip, product));
    const int64_t passCycles = (product.elementBytes == 2 ? kHalfPassCycles : kFloatPassCycles) +
                               (product.taps > 1 && !isExpanded(product, method) ? kSlidingPassCycles : 0);
    // A row takes 4 cycles in float16 and 8 in float32, and the tile waits for its slowest worker.
    return kAmpCallCycles + passes * (passCycles + ceilDiv(streamed, kWorkers) * kWorkers * 2 * product.elementBytes);
}

int64_t cyclesFor(int64_t bytes, int64_t perVector) {
    return bytes * perVector / kVectorBytes;
}

// A piece comes in parts, from the tiles that share it.
int64_t messagesFor(int64_t bytes, int64_t sharers) {
    return bytes == 0 ? 0 : std::min(sharers, bytes / kLeastMessageBytes + 1);
}

// What a tile holds of the operands of one serial step, before they are sent.
int64_t slicedBytes(const ProductPlan& plan, const PieceCost& cost) {
    return cost.leftBytes / plan.columns.tiles + cost.rightBytes / plan.rows.tiles;
}

class Search {
public:
    Search(const Chip& chip, const Product& product, int64_t limit)
        : m_chip(chip), m_product(product), m_limit(limit) {}

    const std::optional<ProductPlan>& best() const { return m_best; }
    int64_t leastBytes() const { return m_leastBytes; }

    void tryMethod(Method method) {
        ProductPlan plan{.method = method};
        const bool holdsLeft = method == Method::HoldsLeft;
        Split& held = holdsLeft ? plan.rows : plan.columns;
        Split& streamed = holdsLeft ? plan.columns : plan.rows;
        const int64_t heldSize = holdsLeft ? m_product.rows : m_product.columns;
        const int64_t streamedSize = holdsLeft ? m_product.columns : m_product.rows;
        held.grain = plan.usesMatrixUnit() ? unitsOf(m_chip, m_product) : 1;
        plan.groups.grain = method == Method::AcrossGroups ? kGroupsInAVector : 1;
        plan.depth.grain = passDepth(m_product.elementBytes);

        const std::vector<int64_t> heldSplits = splitsOf(ceilDiv(heldSize, held.grain));
        const std::vector<int64_t> depthSplits = splitsOf(ceilDiv(m_product.depth, plan.depth.grain));
        for (const int64_t groups : splitsOf(ceilDiv(m_product.groups, plan.groups.grain))) {
            for (const int64_t depths : depthSplits) {
                for (const int64_t helds : heldSplits) {
                    const int64_t left = m_chip.tiles / (groups * depths * helds);
                    if (left == 0)
                        break;
                    plan.groups.tiles = groups;
                    plan.depth.tiles = depths;
                    held.tiles = helds;
                    streamed.tiles = ceilDiv(streamedSize, ceilDiv(streamedSize, left));
                    if (consider(plan))
                        continue;
                    trySteps(plan, held, heldSize);
                    trySteps(plan, plan.depth, m_product.depth);
                }
            }
        }
    }

private:
    // The fewest tiles that give each size of piece.
    std::vector<int64_t> splitsOf(int64_t grains) const {
        std::vector<int64_t> splits;
        for (int64_t tiles = 1; tiles <= m_chip.tiles; tiles = ceilDiv(grains, ceilDiv(grains, tiles) - 1)) {
            splits.push_back(tiles);
            if (tiles >= grains)
                break;
        }
        return splits;
    }

    // `split` is part of `plan`.
    void trySteps(ProductPlan& plan, Split& split, int64_t size) {
        const int64_t grains = ceilDiv(size, split.grain * split.tiles);
        for (int64_t steps = 2; split.steps < grains; steps += ceilDiv(steps, 4)) {
            split.steps = std::min(steps, grains);
            if (consider(plan))
                break;
        }
        split.steps = 1;
    }

    // Whether more serial steps would be of no use.
    bool consider(ProductPlan& plan) {
        const PieceCost cost = costOf(m_chip, m_product, plan, plan.largestPiece(m_product));
        const int64_t syncs = 1 + std::max(plan.reductionRounds(), cost.reduceCycles > 0 ? 1 : 0);
        plan.temporaryBytes = cost.partialBytes + std::max(cost.operandBytes(), cost.reducedBytes);
        if (plan.steps() > 1) // the slices of the operands and of the result live across the loop
            plan.temporaryBytes += slicedBytes(plan, cost) + cost.partialBytes / m_product.partialBytes *
                                                                 m_product.elementBytes / plan.depth.tiles;
        plan.cost = plan.steps() * (syncs * kSyncCycles + cost.exchangeCycles + cost.multiplyCycles +
                                    cost.gatherCycles + cost.reduceCycles) +
                    plan.temporaryBytes / kBytesWorthACycle;
        m_leastBytes = std::min(m_leastBytes, plan.temporaryBytes);
        if (m_best && std::tie(plan.cost, plan.temporaryBytes) >= std::tie(m_best->cost, m_best->temporaryBytes))
            return true;
        if (plan.temporaryBytes <= m_limit)
            m_best = plan;
        return plan.temporaryBytes <= m_limit;
    }

    const Chip& m_chip;
    const Product& m_product;
    int64_t m_limit;
    int64_t m_leastBytes = INT64_MAX;
    std::optional<ProductPlan> m_best;
};

} // namespace

Range Split::piece(int64_t size, int64_t tile, int64_t step) const {
    const int64_t grains = ceilDiv(size, grain);
    const auto border = [&](int64_t part) { return std::min(size, ceilDiv(part * grains, tiles * steps) * grain); };
    const int64_t part = step * tiles + tile;
    return {border(part), border(part + 1) - border(part)};
}

int64_t ProductPlan::partsInARound() const {
    const auto parts = static_cast<double>(depth.tiles);
    const int rounds = reductionRounds();
    return std::lround(std::ceil(rounds == 3 ? std::cbrt(parts) : rounds == 2 ? std::sqrt(parts) : parts));
}

Piece ProductPlan::largestPiece(const Product& product) const {
    return {groups.largestPiece(product.groups), rows.largestPiece(product.rows), depth.largestPiece(product.depth),
            columns.largestPiece(product.columns)};
}

PieceCost costOf(const Chip& chip, const Product& product, const ProductPlan& plan, const Piece& piece) {
    PieceCost cost;
    const bool swaps = isSwapped(product, plan.method);
    const bool isRearranged = swaps || isExpanded(product, plan.method);
    if (!product.laysOutLeft || plan.columns.tiles > 1 || product.taps > 1 || swaps)
        cost.leftBytes = leftElements(product, plan.method, piece) * product.elementBytes;
    if (!product.laysOutRight || plan.rows.tiles > 1 || swaps)
        cost.rightBytes = piece.groups * piece.depth * piece.columns * product.elementBytes;
    cost.rearrangedBytes =
        (isRearranged ? cost.leftBytes / plan.columns.tiles : 0) + (swaps ? cost.rightBytes / plan.rows.tiles : 0);

    // Neighbouring tiles differ in the held operand, and so receive the same piece of the streamed one.
    const bool holdsLeft = plan.method == Method::HoldsLeft;
    const bool isShared = chip.sharesBus && (holdsLeft ? plan.rows : plan.columns).tiles % 2 == 0;
    const int64_t streamed = holdsLeft ? cost.rightBytes : cost.leftBytes;
    const int64_t held = holdsLeft ? cost.leftBytes : cost.rightBytes;
    cost.exchangeCycles = (held + (isShared ? streamed / kBusSharingGain : streamed)) / kExchangeBytesPerCycle +
                          kMessageCycles * (messagesFor(cost.leftBytes, plan.columns.tiles) +
                                            messagesFor(cost.rightBytes, plan.rows.tiles));

    cost.multiplyCycles = multiplyCycles(chip, product, plan.method, piece);
    if (isRearranged)
        cost.multiplyCycles += kRearrangeStartCycles + cyclesFor(cost.rearrangedBytes, kTransposeCycles);
    cost.partialBytes = piece.results() * product.partialBytes;
    cost.reducedBytes = cost.partialBytes - cost.partialBytes / plan.depth.tiles;
    if (const int64_t rounds = plan.reductionRounds(); rounds > 0) {
        const int64_t later = rounds > 1 ? cost.partialBytes / plan.partsInARound() : 0;
        cost.gatherCycles = (cost.reducedBytes + later) / kExchangeBytesPerCycle;
        cost.reduceCycles = rounds * (kVertexCycles + plan.partsInARound() * kPartCycles) +
                            cyclesFor(cost.partialBytes + later, kAddCycles);
    } else if (product.partialBytes != product.elementBytes) {
        cost.reduceCycles = kVertexCycles + cyclesFor(cost.partialBytes, kCopyCycles);
    }
    if (plan.steps() > 1) {
        cost.multiplyCycles += kVertexCycles + cyclesFor(slicedBytes(plan, cost), kCopyCycles);
        cost.reduceCycles += kVertexCycles + cyclesFor(cost.partialBytes / plan.depth.tiles, kCopyCycles);
    }
    return cost;
}

ProductPlan planProduct(const Chip& chip, const Product& product) {
    auto limit = static_cast<int64_t>(product.memoryProportion * static_cast<double>(chip.tileBytes));
    while (true) {
        Search search(chip, product, limit);
        for (const Method method : {Method::HoldsRight, Method::HoldsLeft, Method::AlongDepth})
            search.tryMethod(method);
        if (product.isConvolution && product.groups > 1 && product.elementBytes == 2)
            search.tryMethod(Method::AcrossGroups);
        if (search.best())
            return *search.best();
        while (limit > 0 && limit < search.leastBytes() && limit < chip.tileBytes)
            limit *= 2;
        limit = std::max(limit, search.leastBytes());
    }
}

std::string describe(const Product& product, const ProductPlan& plan) {
    std::vector<std::string> splits;
    for (const auto& [name, split] : {std::pair("groups", plan.groups), std::pair("rows", plan.rows),
                                      std::pair("depth", plan.depth), std::pair("columns", plan.columns)})
        if (split.tiles > 1)
            splits.push_back(text("{} ÷ {}", name, split.tiles));
    return text("{}{} × {} × {} on {}{} in {}, with {} partials",
                product.groups > 1 ? text("{} of ", product.groups) : "", product.rows, product.depth, product.columns,
                counted(plan.tiles(), "tile"), splits.empty() ? "" : " (" + joined(splits) + ")",
                counted(plan.steps(), "step"), product.partialBytes == 2 ? "half" : "float");
}

} // namespace tensorloom::ipu
