// For each block, a panel holds a line of scales, one of zero points if there are any, and a line for every eight
// terms.

#include "engine/compute/simd/nibbles.h"

#include "engine/compute/simd/rows.h"
#include "engine/compute/workers.h"

#include <cstring>

// clang-format off
#include "engine/compute/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/compute/simd/nibbles.cpp"
#include <hwy/foreach_target.h>
#include <utility>
#include "engine/compute/simd/vectors.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorloom::HWY_NAMESPACE {
namespace {

HWY_INLINE Integers loadBits(const float* from) {
    return hn::BitCast(kIntegers, hn::Load(kFloats, from));
}

// A nibble is masked where it lies, so the nth of four sums is 16^n times too large until its block ends. `left` is
// followed by the sum of each of its blocks.
HWY_FLATTEN void multiplyRow(const float* panel, const float* left, int64_t block, int64_t blocks, bool hasZeros,
                             float* result) {
    constexpr int64_t kAheadFloats = 512;
    const float* blockSums = left + block * blocks;
    Vector totals[kPanelVectors];
    TENSORLOOM_UNROLLED for (Vector& total : totals) {
        total = all(0);
    }
    for (int64_t index = 0; index < blocks; ++index) {
        const float* scales = panel;
        __builtin_prefetch(panel + kAheadFloats);
        panel += (hasZeros ? 2 : 1) * kPanelWidth;
        Vector sums[4][kPanelVectors];
        TENSORLOOM_UNROLLED for (int at = 0; at < 4 * kPanelVectors; ++at) {
            sums[at % 4][at / 4] = all(0);
        }
        for (const float* end = left + block; left != end; left += 8, panel += kPanelWidth) {
            TENSORLOOM_UNROLLED for (int64_t line = 0; line < kPanelWidth; line += 16) {
                __builtin_prefetch(panel + kAheadFloats + line);
            }
            Integers bits[kPanelVectors];
            TENSORLOOM_UNROLLED for (int term = 0; term < 8; ++term) {
                const Vector factor = all(left[term]);
                TENSORLOOM_UNROLLED for (int vector = 0; vector < kPanelVectors; ++vector) {
                    if (term % 4 == 0)
                        bits[vector] = term == 0 ? loadBits(panel + vector * kLanes) : hn::ShiftRight<16>(bits[vector]);
                    const Vector weight =
                        hn::ConvertTo(kFloats, bits[vector] & hn::Set(kIntegers, 0xF << 4 * (term % 4)));
                    sums[term % 4][vector] = hn::MulAdd(weight, factor, sums[term % 4][vector]);
                }
            }
        }
        TENSORLOOM_UNROLLED for (int vector = 0; vector < kPanelVectors; ++vector) {
            Vector sum = sums[3][vector];
            TENSORLOOM_UNROLLED for (int place = 2; place >= 0; --place) {
                sum = hn::MulAdd(sum, all(1.0F / 16), sums[place][vector]);
            }
            const Vector zero = hasZeros ? hn::Load(kFloats, scales + kPanelWidth + vector * kLanes) : all(8);
            totals[vector] = hn::MulAdd(hn::NegMulAdd(zero, all(blockSums[index]), sum),
                                        hn::Load(kFloats, scales + vector * kLanes), totals[vector]);
        }
    }
    TENSORLOOM_UNROLLED for (int vector = 0; vector < kPanelVectors; ++vector) {
        WholeVector::store(totals[vector], result + vector * kLanes);
    }
}

HWY_FLATTEN void unpackPanel(const float* panel, int64_t block, int64_t blocks, bool hasZeros, float* lines) {
    for (int64_t index = 0; index < blocks; ++index) {
        const float* scales = panel;
        panel += (hasZeros ? 2 : 1) * kPanelWidth;
        for (int64_t first = 0; first < block; first += 8, panel += kPanelWidth, lines += 8 * kPanelWidth)
            for (int64_t at = 0; at < kPanelWidth; at += kLanes) {
                const Vector scale = hn::Load(kFloats, scales + at);
                const Vector zero = hasZeros ? hn::Load(kFloats, scales + kPanelWidth + at) : all(8);
                Integers bits = loadBits(panel + at);
                TENSORLOOM_UNROLLED for (int term = 0; term < 8; ++term, bits = hn::ShiftRight<4>(bits)) {
                    hn::Store((hn::ConvertTo(kFloats, bits & hn::Set(kIntegers, 0xF)) - zero) * scale, kFloats,
                              lines + term * kPanelWidth + at);
                }
            }
    }
}

} // namespace
} // namespace tensorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorloom {

HWY_EXPORT(multiplyRow);
HWY_EXPORT(unpackPanel);

namespace {

constexpr int64_t kMostRowsStraight = 3;
constexpr int64_t kPanelsAtOnce = 4;
constexpr int64_t kWidestPanel = 64;

} // namespace

NibbleMatrix::NibbleMatrix(int64_t depth, int64_t columns, int64_t block, bool hasZeros)
    : m_depth(depth), m_columns(columns), m_block(block), m_blocks((depth + block - 1) / block), m_hasZeros(hasZeros),
      m_width(panelWidth()), m_panels((columns + m_width - 1) / m_width),
      m_panelFloats(m_blocks * (block / 8 + (hasZeros ? 2 : 1)) * m_width) {}

void NibbleMatrix::pack(const uint8_t* weights, const float* scales, const float* zeros, float* packed) const {
    parallelFor(m_panels, m_panelFloats, [&](int64_t begin, int64_t end) {
        std::fill_n(packed + (end - 1) * m_panelFloats, end == m_panels && begin < end ? m_panelFloats : 0, 0.0F);
        for (int64_t column = begin * m_width; column < std::min(end * m_width, m_columns); ++column) {
            float* to = packed + column / m_width * m_panelFloats + column % m_width;
            for (int64_t block = column * m_blocks; block < (column + 1) * m_blocks; ++block) {
                *std::exchange(to, to + m_width) = scales[block];
                if (m_hasZeros)
                    *std::exchange(to, to + m_width) = zeros[block];
                for (int64_t term = 0; term < m_block; term += 8, to += m_width)
                    std::memcpy(to, weights + (block * m_block + term) / 2, sizeof(float));
            }
        }
    });
}

int64_t NibbleMatrix::scratchFloats(int64_t rows) const {
    return rows <= kMostRowsStraight ? rows * m_blocks * (m_block + 1) : workerCount() * m_blocks * m_block * m_width;
}

void NibbleMatrix::multiplyFewRows(const float* packed, const float* left, int64_t rows, const Epilogue& epilogue,
                                   float* scratch, float* result) const {
    const int64_t padded = m_blocks * m_block;
    for (int64_t row = 0; row < rows; ++row) {
        float* terms = scratch + row * (padded + m_blocks);
        std::fill(std::copy_n(left + row * m_depth, m_depth, terms), terms + padded, 0.0F);
        for (int64_t block = 0; block < m_blocks; ++block)
            terms[padded + block] = sumOfRow(terms + block * m_block, m_block);
    }
    const int64_t items = (m_panels + kPanelsAtOnce - 1) / kPanelsAtOnce;
    forItemsOfWorkers(workerCount(), items, rows * kPanelsAtOnce * m_panelFloats, [&](int64_t, int64_t item) {
        const int64_t first = item * kPanelsAtOnce * m_width;
        const int64_t count = std::min(kPanelsAtOnce * m_width, m_columns - first);
        std::array<float, kPanelsAtOnce * kWidestPanel> sums;
        for (int64_t row = 0, place = first; row < rows; ++row, place += m_columns) {
            for (int64_t at = 0; at < count; at += m_width)
                HWY_DYNAMIC_DISPATCH(multiplyRow)(packed + (first + at) / m_width * m_panelFloats,
                                                  scratch + row * (padded + m_blocks), m_block, m_blocks, m_hasZeros,
                                                  &sums[at]);
            for (const float* addend : {epilogue.bias ? epilogue.bias + first : nullptr,
                                        epilogue.residual ? epilogue.residual + place : nullptr})
                for (int64_t at = 0; addend && at < count; ++at)
                    sums[at] += addend[at];
            activate(epilogue.activation, sums.data(), result + place, count);
        }
    });
}

void NibbleMatrix::multiply(const float* packed, const float* left, int64_t rows, const Epilogue& epilogue,
                            float* scratch, float* result) const {
    if (rows <= kMostRowsStraight)
        return multiplyFewRows(packed, left, rows, epilogue, scratch, result);
    // One panel's blocks of depth follow one another, so its lines in order are a packed matrix.
    const Offsets offsets{offsetsOf({rows}, {m_depth}), offsetsOf({m_depth}, {1})};
    forItemsOfWorkers(workerCount(), m_panels, rows * m_panelFloats, [&](int64_t worker, int64_t panel) {
        const int64_t first = panel * m_width;
        float* lines = scratch + worker * m_blocks * m_block * m_width;
        HWY_DYNAMIC_DISPATCH(unpackPanel)(packed + panel * m_panelFloats, m_block, m_blocks, m_hasZeros, lines);
        const Epilogue own{epilogue.bias ? epilogue.bias + first : nullptr,
                           epilogue.residual ? epilogue.residual + first : nullptr, epilogue.activation};
        PackedMatrix(m_depth, std::min(m_width, m_columns - first))
            .at(lines)
            .multiply({left, offsets.rows, offsets.depth, result + first, m_columns, own});
    });
}

} // namespace tensorloom
#endif
