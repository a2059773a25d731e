#include "engine/targets/ipu/kernels.h"

#include "engine/graph/by_op_type.h"
#include "engine/graph/pattern.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_def.h"

#include <cmath>

namespace tensorloom::ipu {
namespace {

using Run = TileShares::Run;

constexpr int64_t kSumBytes = 4; // reductions add up in float32

enum class KernelForm {
    Elementwise,
    Normalising, // reduces each row, and then maps its elements
    Reducing,
    Sliding,
    RowByRow, // one tile works through a whole row
    Moving,
};

KernelForm formOfKernel(const Op& op) {
    using enum OpFamily;
    const OpFamily family = familyOf(op);
    static const ByOpType<KernelForm> kForms{
        {"TopK|CumSum|CumProd|DFT|Det|Unique|NonMaxSuppression", KernelForm::RowByRow},
        {"SoftmaxCrossEntropyLoss", KernelForm::Normalising},
        {"GlobalAveragePool|GlobalMaxPool|GlobalLpPool", KernelForm::Reducing},
    };
    if (const KernelForm* form = kForms.find(op))
        return *form;
    if (op.reads(OperandRole::Statistic) && !op.result(1))
        return KernelForm::Elementwise;
    if (family == Normalisation || op.is(Trait::SharesOut))
        return KernelForm::Normalising;
    if (family == Reduction)
        return KernelForm::Reducing;
    if (family == Pooling)
        return KernelForm::Sliding;
    const bool maps =
        family == Activation || family == Arithmetic || family == Logic || family == Conversion || family == Source;
    return maps ? KernelForm::Elementwise : KernelForm::Moving;
}

// A load and a store, or a few cycles for each element where there is no vector instruction.
int64_t cyclesPerVector(const Op& op) {
    static const ByOpType<int64_t> kCycles{
        {"Gelu|ai.graphcore.Gelu|com.microsoft.Gelu|Erf|Pow|Mish|Softplus|Sin|Cos|Tan", 24},
        {"Sqrt|Tanh|Sigmoid|Swish|ai.graphcore.Swish|Elu|Selu|Celu", 10},
        {"Div|Exp|Log|Reciprocal|Mod|Softmax|LogSoftmax|Dropout", 6},
        {"ReduceSumSquare", 4},
    };
    return kCycles.valueOr(op, 2);
}

int64_t tapsOf(const Op& op) {
    const auto* kernel = op.attribute<Shape>("kernel_shape");
    return kernel ? elementCount(*kernel) : 1;
}

// How many rows of its first operand the op treats apart.
int64_t rowsOf(const DeviceProgram& program, const Op& op) {
    const Shape shape = program.shapes.type(op.operand(0)).shape().value_or(Shape{});
    const int64_t rank = std::ssize(shape);
    enum class Rows { AlongAxis, AlongGivenAxis, One, Channels, Groups };
    static const ByOpType<Rows> kRows{{"CumSum|CumProd", Rows::AlongGivenAxis},
                                      {"Unique|NonMaxSuppression", Rows::One},
                                      {"BatchNormalization|tensorloom.BatchNormGrad", Rows::Channels},
                                      {"InstanceNormalization|GroupNormalization", Rows::Groups}};
    const Rows rows = kRows.valueOr(op, Rows::AlongAxis);
    if (rank < 2 || elementCount(shape) == 0 || rows == Rows::One)
        return 1;
    if (rows == Rows::Channels || rows == Rows::Groups)
        return rows == Rows::Channels ? shape[1] : shape[0] * op.integer("num_groups", shape[1]);
    int64_t axis = op.integer("axis", op.is(Trait::Loss) ? 1 : -1);
    if (const Stored& given = program.shapes[op.operand(1)].constant; given && rows == Rows::AlongGivenAxis)
        axis = orFail(given->load()).toVector<int64_t>().front();
    return elementCount(shape) / shape[(axis % rank + rank) % rank];
}

// The bytes of the elements that `like` has on each tile, but no more than all of a broadcast operand.
TileShares alongside(const Mapped& operand, const TileShares& like) {
    const int64_t bytes = ceilDiv(operand.bytes.total(), like.run().count);
    const int64_t rowBytes = std::min(operand.bytes.total(), like.most());
    return TileShares::each(like.run(), operand.bytes.total() * 2 >= like.total() ? bytes : rowBytes);
}

// Collects what one superstep's tiles receive.
struct Gathering {
    Kernel& kernel;
    std::vector<TileShares> sent;
    std::vector<TileShares> received;

    void add(const TileShares& source, const TileShares& arriving) {
        if (arriving.total() == 0 || source.total() == 0)
            return;
        sent.emplace_back(source.run(), arriving.total());
        received.push_back(arriving);
        kernel.messages += 1 + std::min<int64_t>(ceilDiv(arriving.most(), source.most()), source.run().count);
    }

    void compute(std::string_view name, TileShares cycles) {
        int64_t bytes = 0;
        for (const TileShares& arriving : received)
            bytes += arriving.most();
        if (bytes > kernel.buffers.most())
            kernel.buffers = TileShares::each(cycles.run(), bytes);
        kernel.supersteps.push_back(makeSuperstep(name, std::move(sent), std::move(received), std::move(cycles)));
    }
};

// Each tile adds up what it has. Where a sum has many such parts, they meet in two rounds.
void addReduction(Kernel& kernel, const Mapped& operand, int64_t sums, int64_t perVector) {
    constexpr int64_t kMostPartsInARound = 32;
    const Run source = operand.bytes.run();
    const int64_t sumsOnATile = std::max(ceilDiv(sums, source.count), std::min(sums, kVectorBytes));
    TileShares parts = TileShares::each(source, sumsOnATile * kSumBytes);
    kernel.scratch = parts;
    kernel.supersteps.push_back(makeSuperstep("sum on each tile", {}, {}, passOver(operand.bytes, perVector)));
    const double partsOfASum = static_cast<double>(parts.total()) / static_cast<double>(sums * kSumBytes);
    const bool takesTwoRounds = partsOfASum > kMostPartsInARound;
    for (int64_t left : {takesTwoRounds ? sums * std::lround(std::sqrt(partsOfASum)) : 0, sums}) {
        if (left == 0 || source.count == 1)
            continue;
        const int64_t tiles = std::min<int64_t>(ceilDiv(left, kVectorBytes), source.count);
        const Run adding{source.first, static_cast<int>(tiles), source.tilesOfChip};
        const TileShares arriving(adding, parts.total());
        Gathering gathering{kernel};
        gathering.add(parts, arriving);
        gathering.compute("reduce", passOver(arriving, 2));
        parts = TileShares(adding, left, kSumBytes);
    }
}

// An operand that was laid out for another op is regrouped among its own tiles.
Superstep rearranging(const TileShares& bytes) {
    const TileShares pass = passOver(bytes, 2);
    return makeSuperstep("rearrange", {bytes}, {bytes},
                         {pass.run(), pass.total() + pass.run().count * (kRearrangeStartCycles - kVertexCycles)});
}

// Operands that do not lie as the result does are brought to it.
void addMapping(Kernel& kernel, std::span<const Mapped> operands, const Variable& result, int64_t perVector,
                int64_t statistics = 0) {
    const TileShares bytes = TileShares::linear(kernel.tiles, result.elements, result.elementBytes);
    Gathering gathering{kernel};
    for (const Mapped& operand : operands)
        if (operand.isShuffled || operand.elements != result.elements || operand.bytes.run() != kernel.tiles)
            gathering.add(operand.bytes, alongside(operand, bytes));
    if (statistics > 0)
        gathering.add(bytes, TileShares::each(bytes.run(), ceilDiv(statistics, bytes.run().count) * kVectorBytes));
    gathering.compute("map", passOver(bytes, perVector));
}

} // namespace

Superstep makeSuperstep(std::string_view name, std::vector<TileShares> sent, std::vector<TileShares> received,
                        TileShares computeCycles, std::optional<int64_t> exchangeCycles) {
    Superstep superstep{.name = name, .sent = std::move(sent), .received = std::move(received)};
    int64_t bytes = 0;
    for (const TileShares& arriving : superstep.received)
        bytes += arriving.most();
    superstep.cycles = {.compute = computeCycles.most(),
                        .exchange = exchangeCycles.value_or(ceilDiv(bytes, kExchangeBytesPerCycle)),
                        .sync = bytes > 0 ? kSyncCycles : 0};
    superstep.computeCycles = std::move(computeCycles);
    return superstep;
}

TileShares passOver(const TileShares& bytes, int64_t perVector) {
    return {bytes.run(), bytes.run().count * kVertexCycles + ceilDiv(bytes.total(), kVectorBytes) * perVector};
}

Kernel KernelMaker::lower(const Task& task, std::span<const Mapped> operands, Run fresh) {
    const Op& op = (*m_program.model)[task.op];
    Variable result;
    for (const TensorId tensor : op.results)
        if (tensor && m_program[tensor].bytes() > result.bytes())
            result = m_program[tensor];
    Kernel kernel{.tiles = fresh};
    if (result.bytes() == 0)
        return kernel;
    if (task.product)
        return lowerProduct(task, operands, result);

    const bool readsAnything = !operands.empty() && operands.front().bytes.total() > 0;
    const KernelForm form = readsAnything ? formOfKernel(op) : KernelForm::Elementwise;
    const auto followed = std::ranges::find_if(
        operands, [&](const Mapped& operand) { return operand.elements == result.elements && !operand.isShuffled; });
    const TileShares bytes = TileShares::linear(fresh, result.elements, result.elementBytes);
    kernel.tiles = bytes.run();
    Gathering gathering{kernel};
    if (form == KernelForm::Elementwise || form == KernelForm::Normalising) {
        kernel.tiles = followed == operands.end() ? kernel.tiles : followed->bytes.run();
        kernel.mayOverwrite = true;
        const int64_t rows = form == KernelForm::Normalising ? rowsOf(m_program, op) : 0;
        if (rows > 0)
            addReduction(kernel, operands.front(), 2 * rows, cyclesPerVector(op));
        addMapping(kernel, operands, result, cyclesPerVector(op) * (rows > 0 ? 2 : 1), rows);
    } else if (form == KernelForm::Reducing) {
        addReduction(kernel, operands.front(), result.elements, cyclesPerVector(op));
    } else if (form == KernelForm::RowByRow) {
        const int64_t rows = rowsOf(m_program, op);
        fresh.count = static_cast<int>(std::min<int64_t>(rows, fresh.count));
        kernel.tiles = fresh;
        const TileShares whole(fresh, rows, ceilDiv(operands.front().bytes.total(), rows));
        gathering.add(operands.front().bytes, whole);
        gathering.compute("work through rows",
                          TileShares(fresh, rows, kVertexCycles + whole.total() / rows * kWorkers));
    } else {
        const TileShares& source = operands.front().bytes;
        const bool slides = form == KernelForm::Sliding;
        gathering.add(source, slides ? TileShares(bytes.run(), std::max(source.total(), bytes.total())) : bytes);
        gathering.compute(slides ? "slide" : "copy", passOver(bytes, slides ? 2 * tapsOf(op) : 1));
    }
    return kernel;
}

const KernelMaker::Pieces& KernelMaker::piecesOf(const PlannedProduct& planned) {
    const auto [found, isNew] = m_pieces.try_emplace(&planned);
    if (!isNew)
        return found->second;
    const auto& [product, plan, tiles] = planned;
    std::vector<PieceCost> costs;
    for (int64_t tile = 0; tile < tiles.count; ++tile) {
        int64_t rest = tile;
        const auto sizeOf = [&](const Split& split, int64_t size) {
            return split.piece(size, std::exchange(rest, rest / split.tiles) % split.tiles).count;
        };
        const Piece piece{sizeOf(plan.groups, product.groups), sizeOf(plan.rows, product.rows),
                          sizeOf(plan.depth, product.depth), sizeOf(plan.columns, product.columns)};
        costs.push_back(costOf(m_program.chip(), product, plan, piece));
    }
    const auto byTile = [&](const auto& amount) {
        return TileShares(planned.tiles, costs | std::views::transform(amount) | std::ranges::to<std::vector>());
    };
    // Without serial steps, the results take the place of the operands' pieces.
    const auto buffers = [&](const PieceCost& cost) {
        const int64_t results = cost.partialBytes / planned.product.partialBytes * planned.product.elementBytes;
        const int64_t freed = planned.plan.steps() == 1 ? results / planned.plan.depth.tiles : 0;
        return std::max(cost.operandBytes() - freed, cost.reducedBytes);
    };
    return found->second = {byTile(&PieceCost::leftBytes),
                            byTile(&PieceCost::rightBytes),
                            byTile(&PieceCost::partialBytes),
                            byTile(&PieceCost::reducedBytes),
                            byTile(&PieceCost::multiplyCycles),
                            byTile(&PieceCost::reduceCycles),
                            byTile(buffers),
                            byTile(&PieceCost::exchangeCycles).most(),
                            byTile(&PieceCost::gatherCycles).most()};
}

Kernel KernelMaker::lowerProduct(const Task& task, std::span<const Mapped> operands, const Variable& result) {
    const auto& [product, plan, tiles] = *task.product;
    const Pieces& pieces = piecesOf(*task.product);
    Kernel kernel{.tiles = tiles, .buffers = pieces.buffers, .scratch = pieces.partials};
    const Mapped& left = operands.front();
    const Mapped& right = operands[std::min<size_t>(1, operands.size() - 1)];
    for (const auto& [operand, isLaidOut] : {std::pair(left, product.laysOutLeft), {right, product.laysOutRight}})
        if (!isLaidOut && operand.bytes.total() > 0)
            kernel.supersteps.push_back(rearranging(operand.bytes));

    Gathering gathering{kernel};
    gathering.add(left.bytes, pieces.left);
    gathering.add(right.bytes, pieces.right);
    kernel.supersteps.push_back(
        makeSuperstep("multiply", gathering.sent, gathering.received, pieces.multiplyCycles, pieces.exchangeCycles));
    kernel.supersteps.back().repeats = plan.steps() * task.repeats;
    if (pieces.reduceCycles.most() > 0) {
        // Each tile keeps one share of its partial sums, and gets that share from the others.
        const std::vector<TileShares> exchanged(plan.depth.tiles > 1 ? 1 : 0, pieces.reduced);
        kernel.supersteps.push_back(
            makeSuperstep("reduce", exchanged, exchanged, pieces.reduceCycles, pieces.gatherCycles));
        kernel.supersteps.back().cycles.sync = plan.reductionRounds() * kSyncCycles;
        kernel.supersteps.back().repeats = plan.steps() * task.repeats;
        kernel.messages += 2 * (plan.partsInARound() - 1) * plan.reductionRounds();
    }
    const Op& op = (*m_program.model)[task.op];
    if (op.operand(2) && match({*m_program.model}, "Gemm|Conv|ConvTranspose"_pattern, task.op)) {
        kernel.tiles = TileShares::linear(tiles, result.elements, result.elementBytes).run();
        addMapping(kernel, operands.subspan(2, 1), result, 2);
        kernel.tiles = tiles;
        kernel.supersteps.back().name = "add the bias";
        kernel.buffers = pieces.buffers;
    }
    return kernel;
}

} // namespace tensorloom::ipu
