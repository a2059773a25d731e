// A strip of six rows stays in the first-level cache while a block of panels streams past it from the second. All
// strips meet that block in turn, and between them they fetch the next block from memory.

#include "engine/compute/packed_product.h"

#include "engine/compute/simd/conversions.h"
#include "engine/compute/simd/strip.h"
#include "engine/compute/workers.h"
#include "engine/tensor/strided.h"

#include <bit>
#include <cstring>
#include <optional>
#include <utility>

namespace tensorloom {
namespace {

constexpr int64_t kMostBlockDepth = 384;
constexpr int64_t kBlockFloats = 32768;
constexpr int64_t kMostBlockRows = 44 * kStripRows;
constexpr int64_t kCacheLineFloats = 16;
// So many tasks for each thread let a faster one take over some, while each is still tall enough to pay for its
// weights.
constexpr int64_t kTasksToShareOut = 8;
constexpr int64_t kLeastTaskRows = 16 * kStripRows;
constexpr int64_t kWidestPanel = 64;
constexpr int64_t kMultiplyAddsWorthThreads = 1 << 17;

constexpr auto kCountingUp = [] {
    std::array<int64_t, kMostBlockDepth> numbers{};
    for (int64_t index = 0; index < kMostBlockDepth; ++index)
        numbers[index] = index;
    return numbers;
}();

int64_t partsOf(int64_t count, int64_t size) {
    return (count + size - 1) / size;
}

// The size, a multiple of `unit`, that splits `count` into the fewest even parts of about `most` or less.
int64_t evenPart(int64_t count, int64_t most, int64_t unit) {
    return partsOf(partsOf(count, partsOf(count, most)), unit) * unit;
}

uint32_t bfloat16Bits(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    return value != value ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

// Rounds one block of terms of a left matrix's rows.
class RowRounder {
public:
    explicit RowRounder(std::span<const int64_t> terms) : m_terms(terms) {
        for (int64_t term = 1; term <= std::ssize(terms); ++term)
            if (term == std::ssize(terms) || terms[term] != terms[term - 1] + 1)
                m_runEnds[m_runs++] = term;
    }

    // The pairs stay valid until `slot` is used again.
    const float* rounded(const float* row, int slot) {
        for (int64_t run = 0, term = 0; m_runs > 1 && run < m_runs; term = m_runEnds[run++])
            std::copy_n(row + m_terms[term], m_runEnds[run] - term, m_gathered.data() + term);
        roundToPairs(m_runs > 1 ? m_gathered.data() : row + m_terms.front(), std::ssize(m_terms), m_pairs[slot].data());
        return m_pairs[slot].data();
    }

private:
    std::span<const int64_t> m_terms;
    int64_t m_runs = 0; // of terms that lie side by side
    std::array<int64_t, kMostBlockDepth> m_runEnds;
    std::array<float, kMostBlockDepth> m_gathered;
    alignas(64) std::array<std::array<float, kMostBlockDepth / 2>, kStripRows> m_pairs;
};

void activateStrip(const Activation& activation, const Strip& strip) {
    const int rowsAtOnce = strip.columns == strip.resultStride ? strip.rowCount : 1;
    for (int row = 0; row < strip.rowCount; row += rowsAtOnce) {
        float* sums = strip.result + row * strip.resultStride;
        activate(activation, sums, sums, rowsAtOnce * strip.columns);
    }
}

// Of `threads`, how many to split the rows among. The slowest thread's sums count, and so do the weights that it reads.
// The steps before and after are split by rows as a rule, so a split by columns also moves tensors between cores.
int64_t threadsAlongRows(int64_t threads, int64_t rows, int64_t depth, int64_t panels, int64_t width) {
    constexpr int64_t kCostOfReading = 8;
    constexpr int64_t kCostOfMoving = 16;
    std::pair<int64_t, int64_t> best{INT64_MAX, 1};
    for (int64_t along = 1; along <= threads; ++along) {
        if (threads % along != 0)
            continue;
        const int64_t height = partsOf(rows, along);
        const int64_t breadth = partsOf(panels, threads / along) * width;
        const int64_t moved = height * (depth + breadth) / depth * (threads - along) / threads;
        best = std::min(best, {height * breadth + kCostOfReading * breadth + kCostOfMoving * moved, along});
    }
    return best.second;
}

} // namespace

Shape offsetsOf(const Shape& shape, const Shape& strides) {
    Shape offsets;
    offsets.reserve(elementCount(shape));
    for (Odometer at(shape); at; ++at)
        offsets.push_back(at.offset(strides));
    return offsets;
}

PackedMatrix::PackedMatrix(int64_t depth, int64_t columns, Storage storage)
    : m_depth(depth), m_columns(columns), m_panelWidth(panelWidth()),
      m_paddedColumns(partsOf(columns, m_panelWidth) * m_panelWidth), m_blockDepth(evenPart(depth, kMostBlockDepth, 4)),
      m_storage(storage), m_termsPerFloat(storage == Storage::BFloat16 ? 2 : 1) {}

int64_t PackedMatrix::floatCount() const {
    const int64_t wholeBlocks = (m_depth - 1) / m_blockDepth;
    const int64_t floats = wholeBlocks * floatsOfColumns(m_paddedColumns, 0) +
                           floatsOfColumns(m_paddedColumns, wholeBlocks * m_blockDepth);
    return partsOf(floats, kCacheLineFloats) * kCacheLineFloats;
}

PackedMatrix PackedMatrix::at(float* memory) const {
    PackedMatrix placed = *this;
    placed.m_panels = memory;
    return placed;
}

int64_t PackedMatrix::linesAt(int64_t firstTerm) const {
    return partsOf(std::min(m_blockDepth, m_depth - firstTerm), m_termsPerFloat);
}

int64_t PackedMatrix::floatsOfColumns(int64_t columns, int64_t firstTerm) const {
    return columns * (linesAt(firstTerm) + (m_storage == Storage::Int8Quads ? 1 : 0)) * bytesPerLane(m_storage) / 4;
}

float* PackedMatrix::panelsAt(int64_t firstTerm, int64_t column) const {
    return m_panels + firstTerm / m_blockDepth * floatsOfColumns(m_paddedColumns, 0) +
           floatsOfColumns(column, firstTerm);
}

void PackedMatrix::forEachPanel(const std::function<void(int64_t, int64_t)>& work) const {
    const int64_t panels = m_paddedColumns / m_panelWidth;
    const auto runRange = [&](int64_t begin, int64_t end) {
        for (int64_t item = begin; item < end; ++item)
            work(item / panels * m_blockDepth, item % panels * m_panelWidth);
    };
    parallelFor(partsOf(m_depth, m_blockDepth) * panels, m_blockDepth * m_panelWidth, std::cref(runRange));
}

void PackedMatrix::pack(const float* source, std::span<const int64_t> depthOffsets, int64_t columnStride) const {
    const auto work = [&](int64_t firstTerm, int64_t column) {
        const auto offsets = depthOffsets.subspan(firstTerm, std::min(m_blockDepth, m_depth - firstTerm));
        const int64_t filled = std::min(m_panelWidth, m_columns - column);
        if (m_storage != Storage::Float16)
            return packPanel(source + column * columnStride, offsets, columnStride, filled,
                             panelsAt(firstTerm, column));
        std::array<float, kMostBlockDepth * kWidestPanel> wide;
        packPanel(source + column * columnStride, offsets, columnStride, filled, wide.data());
        narrowToHalves(wide.data(), panelsAt(firstTerm, column), std::ssize(offsets) * m_panelWidth);
    };
    forEachPanel(std::cref(work));
}

void PackedMatrix::packBytes(const uint8_t* source, bool areSigned, std::span<const int64_t> depthOffsets,
                             int64_t columnStride, std::span<const int32_t> zeros) const {
    const int64_t terms = termsPerLane(m_storage);
    const auto fill = [&]<class T>(T* panel, int64_t firstLane, int64_t column) {
        const int64_t width = m_panelWidth;
        const int64_t filled = std::min(width, m_columns - column);
        const int64_t lines = linesAt(firstLane);
        const int flip = areSigned ? 128 : 0;
        std::array<int32_t, kWidestPanel> sums{};
        std::fill_n(panel, filled < width ? lines * width * terms : 0, T{});
        for (int64_t term = 0; term < lines * terms; ++term) {
            const uint8_t* from = source + depthOffsets[firstLane * terms + term] + column * columnStride;
            T* to = panel + term / terms * terms * width + term % terms;
            for (int64_t at = 0; at < filled; ++at) {
                const int32_t weight = (from[at * columnStride] ^ flip) - flip - zeros[column + at];
                to[at * terms] = static_cast<T>(weight);
                sums[at] += weight;
            }
        }
        if (m_storage == Storage::Int8Quads)
            std::memcpy(panel + lines * width * terms, sums.data(), width * sizeof(int32_t));
    };
    forEachPanel([&](int64_t firstLane, int64_t column) {
        if (m_storage == Storage::Int16Pairs)
            fill(reinterpret_cast<int16_t*>(panelsAt(firstLane, column)), firstLane, column);
        else
            fill(reinterpret_cast<int8_t*>(panelsAt(firstLane, column)), firstLane, column);
    });
}

void PackedMatrix::packPanel(const float* source, std::span<const int64_t> offsets, int64_t columnStride,
                             int64_t filled, float* panel) const {
    const int64_t width = m_panelWidth;
    if (filled < width)
        std::fill_n(panel, partsOf(std::ssize(offsets), m_termsPerFloat) * width, 0.0F);
    if (m_termsPerFloat == 2) {
        for (size_t term = 0; term < offsets.size(); term += 2, panel += width)
            for (int64_t at = 0; at < filled; ++at) {
                const float* from = source + at * columnStride;
                const uint32_t second = term + 1 < offsets.size() ? bfloat16Bits(from[offsets[term + 1]]) : 0;
                panel[at] = std::bit_cast<float>(bfloat16Bits(from[offsets[term]]) | second << 16);
            }
        return;
    }
    for (const int64_t offset : offsets) {
        const float* from = source + offset;
        int64_t at = 0;
        for (; columnStride == 1 && at + 8 <= filled; at += 8)
            std::memcpy(panel + at, from + at, 8 * sizeof(float));
        for (; at < filled; ++at)
            panel[at] = from[at * columnStride];
        panel += width;
    }
}

void PackedMatrix::multiply(const Product& product) const {
    const int64_t rows = std::ssize(product.rowOffsets);
    if (rows * m_columns * m_depth < kMultiplyAddsWorthThreads) {
        for (int64_t term = 0; term < m_depth; term += m_blockDepth)
            multiplyBlock(product, {{0, rows}, {0, m_columns}, term},
                          product.packedNext ? product.packedNext : m_panels);
        return;
    }
    const int64_t panels = m_paddedColumns / m_panelWidth;
    const int64_t threads = workerCount();
    const int64_t down = threadsAlongRows(threads, rows, m_depth, panels, m_panelWidth);
    const int64_t across = threads / down;
    const auto columnAt = [&](int64_t part) { return std::min(panels * part / across * m_panelWidth, m_columns); };
    const int64_t cost = rows * m_columns / threads * partsOf(m_depth, 8);
    // Each task rounds its rows to bfloat16 anew, so there they are as wide as can be.
    const int64_t leastTasks = threads > 1 && m_termsPerFloat == 1 ? kTasksToShareOut : 1;
    forTasksOfShares(threads, cost, [&](int64_t, int64_t share, int64_t task) {
        return multiplyTask(product, {rows * (share / across) / down, rows * (share / across + 1) / down},
                            {columnAt(share % across), columnAt(share % across + 1)}, leastTasks, task);
    });
}

bool PackedMatrix::multiplyTask(const Product& product, IndexRange rows, IndexRange columns, int64_t leastTasks,
                                int64_t task) const {
    if (rows.size() == 0 || columns.size() == 0)
        return false;
    const int64_t bands =
        std::max(partsOf(rows.size(), kMostBlockRows),
                 std::min(partsOf(leastTasks, partsOf(columns.size(), m_panelWidth)), rows.size() / kLeastTaskRows));
    const int64_t height = evenPart(rows.size(), partsOf(rows.size(), bands), kStripRows);
    const int64_t widest = std::min(kBlockFloats * m_panelWidth / floatsOfColumns(m_panelWidth, 0),
                                    partsOf(columns.size(), partsOf(leastTasks, bands)));
    const int64_t breadth = rows.size() <= 2 ? 4 * m_panelWidth : evenPart(columns.size(), widest, m_panelWidth);
    const int64_t row = rows.begin + task / partsOf(columns.size(), breadth) * height;
    const int64_t column = columns.begin + task % partsOf(columns.size(), breadth) * breadth;
    if (row >= rows.end)
        return false;
    for (int64_t term = 0; term < m_depth; term += m_blockDepth) {
        const float* next = term + m_blockDepth < m_depth    ? panelsAt(term + m_blockDepth, column)
                            : column + breadth < columns.end ? panelsAt(0, column + breadth)
                            : product.packedNext             ? product.packedNext
                                                             : panelsAt(0, columns.begin);
        multiplyBlock(
            product, {{row, std::min(row + height, rows.end)}, {column, std::min(column + breadth, columns.end)}, term},
            next);
    }
    return true;
}

void PackedMatrix::multiplyBlock(const Product& product, const Block& block, const float* next) const {
    const Epilogue& epilogue = product.epilogue;
    const auto terms = product.depthOffsets.subspan(block.firstTerm, std::min(m_blockDepth, m_depth - block.firstTerm));
    const bool isFirst = block.firstTerm == 0;
    const bool isLast = block.firstTerm + m_blockDepth >= m_depth;
    const int64_t strips = partsOf(block.rows.size(), kStripRows);
    Strip strip{.depthOffsets = m_termsPerFloat == 2 ? kCountingUp.data() : terms.data(),
                .depth = linesAt(block.firstTerm),
                .storage = m_storage,
                .panels = panelsAt(block.firstTerm, block.columns.begin),
                .columns = block.columns.size(),
                .resultStride = product.resultStride,
                .bias = isFirst && epilogue.bias ? epilogue.bias + block.columns.begin : nullptr,
                .clamps = isLast && epilogue.activation.kind == Activation::Kind::Clamp,
                .low = epilogue.activation.low(),
                .high = epilogue.activation.high(),
                .ahead = next,
                .aheadStep = std::min(kCacheLineFloats, partsOf(bytesPerLane(m_storage) * m_panelWidth, strips))};
    const float* addend = isFirst ? epilogue.residual : product.result;
    RowRounder rounder(m_storage == Storage::BFloat16 ? terms : terms.first(0));
    const Activation& activation = epilogue.activation;
    std::optional<IntegerStrip> integers;
    if (holdsIntegers(m_storage))
        integers = {.scales = epilogue.scales + block.columns.begin,
                    .zero = product.zero,
                    .isLast = isLast && activation,
                    .first = Requantisation(activation),
                    .lateGrid = epilogue.lateGrid,
                    .second = Requantisation(epilogue.lateActivation)};
    const bool needsOwnPass =
        integers ? !activation.onlyClamps() || activation.guardsHalves : activation.needsOwnPass();

    for (int64_t row = block.rows.begin; row < block.rows.end; row += strip.rowCount) {
        // One or two rows alone would wait for their own sums, so the last seven or eight are halved.
        const int64_t left = block.rows.end - row;
        strip.rowCount = static_cast<int>(left <= kStripRows ? left : left <= 8 ? 4 : kStripRows);
        for (int index = 0; index < strip.rowCount; ++index) {
            strip.rows[index] = product.left + product.rowOffsets[row + index];
            if (m_storage == Storage::BFloat16)
                strip.rows[index] = rounder.rounded(strip.rows[index], index);
        }
        const int64_t place = row * product.resultStride + block.columns.begin;
        strip.result = product.result + place;
        strip.addend = addend ? addend + place : nullptr;
        if (integers) {
            const auto partOf = [&](auto* whole) { return isLast && whole ? whole + place : nullptr; };
            integers->lateResidual = partOf(epilogue.lateResidual);
            integers->lateLevels = partOf(epilogue.lateLevels);
            integers->levels = partOf(epilogue.levels);
            multiplyIntegerStrip(strip, *integers);
        } else {
            multiplyStrip(strip);
        }
        strip.ahead += strip.depth / 4 * strip.aheadStep;
        if (isLast && needsOwnPass)
            activateStrip(activation, strip);
    }
}

} // namespace tensorloom
