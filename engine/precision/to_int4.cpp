// Weights of products become MatMulNBits, in blocks of 32 with a scale and a zero point each.
//
// They are rounded one input at a time, as in GPTQ (Frantar and others, 2022): the weights of the inputs that are left
// make up for each error, as far as those inputs go together with it on the examples. Inputs are taken in bands, so
// that time and memory stay linear in a layer's width.

#include "engine/base/parallel.h"
#include "engine/compute/cholesky.h"
#include "engine/compute/matmul.h"
#include "engine/graph/graph_builder.h"
#include "engine/ops/families/own_schema.h"
#include "engine/precision/converter.h"

#include <cmath>

namespace tensorloom {
namespace {

constexpr int64_t kNibbleBlock = 32;
constexpr int64_t kWidestBand = 768;
constexpr int64_t kTileColumns = 64;

int64_t blocksIn(int64_t terms) {
    return (terms + kNibbleBlock - 1) / kNibbleBlock;
}

// The sums of products of an input's channels, within each band.
class InputMoments {
public:
    void add(const Array& values) {
        constexpr int64_t kRowsAtOnce = 512;
        m_width = values.shape().back();
        for (const float value : values.values<float>())
            m_waiting.push_back(std::isfinite(value) ? value : 0);
        if (std::ssize(m_waiting) >= kRowsAtOnce * m_width)
            sumUp();
    }

    bool isEmpty() const { return m_width == 0; }
    int64_t band() const {
        const int64_t bands = (m_width + kWidestBand - 1) / kWidestBand;
        return blocksIn((m_width + bands - 1) / bands) * kNibbleBlock;
    }

    // For each band. The fewer the examples, the less the channels are trusted to go together.
    std::vector<std::vector<float>> takeFactors() {
        sumUp();
        parallelFor(std::ssize(m_sums), INT32_MAX, [&](int64_t begin, int64_t end) {
            for (int64_t index = begin; index < end; ++index) {
                const int64_t side = std::min(band(), m_width - index * band());
                std::vector<float>& sums = m_sums[index];
                const auto diagonal = sums | std::views::stride(side + 1);
                const float mean = std::ranges::fold_left(diagonal, 0.0F, std::plus()) / static_cast<float>(side);
                const float doubt = std::min(0.25F * static_cast<float>(side) / static_cast<float>(m_rows), 4.0F);
                for (float& square : diagonal)
                    square += doubt * square + 0.01F * mean;
                if (factorInverse(sums, side))
                    continue;
                std::ranges::fill(sums, 0.0F);
                std::ranges::fill(diagonal, 1.0F);
            }
        });
        return std::move(m_sums);
    }

private:
    void sumUp() {
        const int64_t rows = std::ssize(m_waiting) / m_width;
        m_rows += rows;
        m_sums.resize((m_width + band() - 1) / band());
        for (int64_t first = 0; rows > 0 && first < m_width; first += band()) {
            const int64_t side = std::min(band(), m_width - first);
            std::vector<float> part;
            for (int64_t row = 0; row < rows; ++row)
                part.append_range(std::span(m_waiting).subspan(row * m_width + first, side));
            std::vector<float> product(side * side);
            MatMul(MatMulProblem::of({rows, side}, {rows, side}, true)).run(part.data(), part.data(), product.data());
            std::vector<float>& sums = m_sums[first / band()];
            sums.resize(product.size());
            std::ranges::transform(sums, product, sums.begin(), std::plus());
        }
        m_waiting = {};
    }

    int64_t m_width = 0;
    int64_t m_rows = 0;
    std::vector<float> m_waiting;
    std::vector<std::vector<float>> m_sums;
};

struct Nibbles {
    Array weights; // by column, block and pair
    Array steps;
    Array zeros;
};

using TileRow = std::array<float, kTileColumns>;

float levelOf(float weight, float inverseStep, float zero) {
    constexpr float kRounder = 0x1.8p23F;
    return std::min(std::max(weight * inverseStep + zero, 0.0F), 15.0F) + kRounder - kRounder;
}

// For each column of a block, the step and the zero point that lose least. `pivots` say how little each row matters.
std::array<TileRow, 2> gridsOf(std::span<const TileRow> rows, const float* pivots, int64_t pivotStride) {
    TileRow low{};
    TileRow high{};
    for (const TileRow& row : rows)
        for (int64_t at = 0; at < kTileColumns; ++at) {
            low[at] = std::min(low[at], row[at]);
            high[at] = std::max(high[at], row[at]);
        }
    std::array<TileRow, 2> best{};
    TileRow least;
    least.fill(INFINITY);
    for (const float share : {1.0F, 0.96F, 0.92F, 0.88F, 0.84F, 0.78F}) {
        TileRow step;
        TileRow inverse;
        TileRow zero;
        TileRow error{};
        for (int64_t at = 0; at < kTileColumns; ++at) {
            step[at] = std::max((high[at] - low[at]) * share / 15, 1e-20F);
            inverse[at] = 1 / step[at];
            zero[at] = levelOf(-low[at] * share, inverse[at], 0);
        }
        for (const auto& [index, row] : std::views::enumerate(rows)) {
            const float weight = pivots[0] / pivots[index * pivotStride];
            for (int64_t at = 0; at < kTileColumns; ++at) {
                const float miss = (row[at] - (levelOf(row[at], inverse[at], zero[at]) - zero[at]) * step[at]) * weight;
                error[at] += miss * miss;
            }
        }
        for (int64_t at = 0; at < kTileColumns; ++at)
            if (share == 1 || error[at] < least[at])
                std::tie(least[at], best[0][at], best[1][at]) = std::tuple(error[at], step[at], zero[at]);
    }
    return best;
}

// Rounds one band of some columns, which start at that block and that column.
void roundTile(std::span<TileRow> rows, std::span<const float> factor, int64_t firstBlock, int64_t column,
               Nibbles& made) {
    const int64_t side = std::ssize(rows);
    const int64_t blocks = made.weights.shape()[1];
    const int64_t columns = std::min(kTileColumns, made.weights.shape()[0] - column);
    const auto putNibble = [](Array& bytes, int64_t place, float level) {
        bytes.writable<uint8_t>()[place / 2] |= static_cast<int>(level) << place % 2 * 4;
    };
    for (int64_t first = 0; first < side; first += kNibbleBlock) {
        const int64_t end = std::min(first + kNibbleBlock, side);
        const int64_t block = firstBlock + first / kNibbleBlock;
        const auto [step, zero] = gridsOf(rows.subspan(first, end - first), &factor[first * (side + 1)], side + 1);
        for (int64_t at = 0; at < columns; ++at) {
            made.steps.writable<float>()[(column + at) * blocks + block] = step[at];
            putNibble(made.zeros, (column + at) * (blocks + blocks % 2) + block, zero[at]);
        }
        // A row that is done holds its error.
        for (int64_t row = first; row < side; ++row) {
            TileRow own = rows[row];
            for (int64_t done = first; done < std::min(row, end); ++done)
                for (int64_t at = 0; at < kTileColumns; ++at)
                    own[at] -= rows[done][at] * factor[done * side + row];
            for (int64_t at = 0; row < end && at < columns; ++at) {
                const float level = levelOf(own[at], 1 / step[at], zero[at]);
                putNibble(made.weights, ((column + at) * blocks + block) * kNibbleBlock + row - first, level);
                own[at] = (own[at] - (level - zero[at]) * step[at]) / factor[row * (side + 1)];
            }
            rows[row] = own;
        }
    }
}

Nibbles inNibbles(const Array& matrix, int64_t band, const std::vector<std::vector<float>>& factors) {
    const int64_t terms = matrix.shape()[0];
    const int64_t columns = matrix.shape()[1];
    const int64_t blocks = blocksIn(terms);
    Nibbles made{Array::zeros(ElementType::UInt8, {columns, blocks, kNibbleBlock / 2}),
                 Array(ElementType::Float32, {columns, blocks}),
                 Array::zeros(ElementType::UInt8, {columns, (blocks + 1) / 2})};
    parallelFor((columns + kTileColumns - 1) / kTileColumns, terms * band, [&](int64_t begin, int64_t end) {
        for (int64_t column = begin * kTileColumns; column < end * kTileColumns; column += kTileColumns)
            for (int64_t first = 0; first < terms; first += band) {
                std::vector<TileRow> rows(std::min(band, terms - first));
                for (auto&& [index, row] : std::views::enumerate(rows))
                    std::copy_n(&matrix.values<float>()[(first + index) * columns + column],
                                std::min(kTileColumns, columns - column), row.begin());
                roundTile(rows, factors[first / band], first / kNibbleBlock, column, made);
            }
    });
    return made;
}

class Int4Converter final : public Converter {
public:
    explicit Int4Converter(const Calibration& calibration) : m_model(calibration.model) {
        std::map<TensorId, InputMoments> moments;
        for (const OpId op : m_model->main().ops)
            if (productOf(op))
                moments[(*m_model)[op].operand(0)];
        calibration.watch([&](TensorId tensor, const Array& values) {
            if (moments.contains(tensor))
                moments[tensor].add(values);
        });
        for (auto& [input, seen] : moments) {
            const auto factors = seen.isEmpty() ? std::vector<std::vector<float>>() : seen.takeFactors();
            for (const Port reader : (*m_model)[input].readers) {
                if (calibration.stop.stop_requested())
                    fail("It was cancelled.");
                const std::optional<WeightedProduct> product = reader.index == 0 ? productOf(reader.op) : std::nullopt;
                if (!product || factors.empty())
                    continue;
                const Array matrix = product->matrix();
                if (!std::ranges::all_of(matrix.values<float>(), [](float weight) { return std::isfinite(weight); }))
                    continue;
                const Nibbles made = inNibbles(matrix, seen.band(), factors);
                m_packed[reader.op] = {matrix.shape(), {store(made.weights), store(made.steps), store(made.zeros)}};
            }
        }
    }

    bool changes(OpId op) const override { return m_packed.contains(op); }

    void convert(ModelEdit& edit, const std::set<OpId>& kept) const override {
        for (const auto& [id, packed] : m_packed) {
            if (kept.contains(id))
                continue;
            const Op& op = (*m_model)[id];
            std::vector operands{op.operand(0)};
            for (const auto& [data, ending] :
                 std::views::zip(packed.parts, std::array{".int4", ".scale", ".zero_point"}))
                operands.push_back(
                    edit.addWeights(op.graph, edit.uniqueTensorName((*m_model)[op.operand(1)].name + ending), data));
            edit.setOpset(ops::kMicrosoftDomain, 1);
            edit.setOpType(id, "MatMulNBits", std::string(ops::kMicrosoftDomain));
            edit.setOperands(id, operands);
            edit.change(id).attributes = {
                {"K", packed.shape[0]}, {"N", packed.shape[1]}, {"bits", int64_t{4}}, {"block_size", kNibbleBlock}};
            if (!op.operand(2))
                continue;
            GraphBuilder builder(edit, {.graph = op.graph, .stem = (*m_model)[op.result(0)].name, .beside = id});
            const TensorId sums = builder.addTensor("sums");
            edit.setResult(id, 0, sums);
            builder.addInto({op.result(0)}, "Add", {sums, op.operand(2)});
        }
    }

private:
    struct Packed {
        Shape shape;
        std::array<Stored, 3> parts;
    };

    // Less than a block would grow.
    std::optional<WeightedProduct> productOf(OpId op) const {
        const auto product =
            (*m_model)[op].graph == m_model->mainGraph ? WeightedProduct::of(*m_model, op) : std::nullopt;
        return product && product->weights->shape()[product->isTransposed ? 1 : 0] >= kNibbleBlock / 2 ? product
                                                                                                       : std::nullopt;
    }

    Snapshot m_model;
    std::map<OpId, Packed> m_packed;
};

} // namespace

std::unique_ptr<Converter> int4Converter(const Calibration& calibration) {
    return std::make_unique<Int4Converter>(calibration);
}

} // namespace tensorloom
