// RNN, GRU and LSTM: one product gives what all steps take from the input, and the steps then walk the sequence, each
// direction on a thread of its own.

#include "engine/base/parallel.h"
#include "engine/compute/simd/cells.h"
#include "engine/ops/families/named_activation.h"
#include "engine/targets/cpu/fast/lowering.h"

namespace tensorloom::cpu {
namespace {

enum RecurrentOperand { Input, Weights, Recurrence, Bias, Lengths, InitialHidden, InitialMemory, Peepholes };
// Each cell's number is how many gates it has.
enum Cell { Plain = 1, Gru = 3, Lstm = 4 };

struct Walk {
    enum Argument { FromInput, StateBias, Hidden, Memory, Sequence, Scratch };

    int64_t cell = Plain;
    int64_t steps = 0;
    int64_t batch = 0;
    int64_t size = 0;
    bool startsFromEnd = false;
    Shape sequenceStrides;                 // of steps, directions and samples
    std::vector<PackedMatrix> recurrences; // by direction
    std::vector<PackedMatrix> afterReset;  // of a GRU that resets its state first: its candidate's part
    Offsets offsets;

    int64_t scratchOfDirection() const { return batch * (cell + 1) * size; }

    void run(const Arguments& at, int64_t direction) const {
        const int64_t directions = std::ssize(recurrences);
        const int64_t width = cell * size;
        float* hidden = at[Hidden] + direction * batch * size;
        float* fromState = at[Scratch] + direction * scratchOfDirection();
        float* reset = fromState + batch * width;
        const Epilogue bias{at[StateBias] ? at[StateBias] + direction * width : nullptr};
        for (int64_t step = 0; step < steps && !at.control.stop.stop_requested(); ++step) {
            const int64_t time = startsFromEnd || direction == 1 ? steps - 1 - step : step;
            const auto inputOf = [&](int64_t sample) {
                return at[FromInput] + ((time * batch + sample) * directions + direction) * width;
            };
            recurrences[direction].multiply({hidden, offsets.rows, offsets.depth, fromState, width, bias});
            if (!afterReset.empty()) {
                for (int64_t sample = 0; sample < batch; ++sample)
                    resetGruState(inputOf(sample), fromState + sample * width, hidden + sample * size,
                                  reset + sample * size, size);
                afterReset[direction].multiply({reset,
                                                offsets.rows,
                                                offsets.depth,
                                                fromState + 2 * size,
                                                width,
                                                {bias.bias ? bias.bias + 2 * size : nullptr}});
            }
            for (int64_t sample = 0; sample < batch; ++sample) {
                float* state = hidden + sample * size;
                if (cell == Lstm)
                    stepLstm(inputOf(sample), fromState + sample * width,
                             at[Memory] + (direction * batch + sample) * size, state, size);
                else if (cell == Gru)
                    stepGru(inputOf(sample), fromState + sample * width, !afterReset.empty(), state, size);
                else
                    stepPlainCell(inputOf(sample), fromState + sample * width, state, size);
                if (at[Sequence])
                    std::copy_n(state, size,
                                at[Sequence] + time * sequenceStrides[0] + direction * sequenceStrides[1] +
                                    sample * sequenceStrides[2]);
            }
        }
    }

    void operator()(const Arguments& at) const {
        const auto work = [&](int64_t begin, int64_t end) {
            for (int64_t direction = begin; direction < end; ++direction)
                run(at, direction);
        };
        parallelFor(std::ssize(recurrences), steps * batch * cell * size * size / 8, std::cref(work));
        if (at.control.stop.stop_requested())
            fail("The run was cancelled.");
    }
};

bool isPlainRecurrence(const NodeGraph& graph, const Node& node) {
    const OpView op(node.op);
    const auto isAbsentOrFloat = [&](TensorId tensor) {
        return !tensor || (graph.isFloat(tensor) && !graph.isGiven(tensor));
    };
    const auto isSteady = [&](int index) { return !node.operand(index) || graph.isConstant(node.operand(index)); };
    if (!node.op.op->isStandard() || !ops::hasUsualActivations(op) || op.hasAttribute("clip") ||
        op.flag("input_forget") || node.operand(Peepholes) || !std::ranges::all_of(node.results, isAbsentOrFloat) ||
        !std::ranges::all_of(std::array{Weights, Recurrence, Bias, Lengths}, isSteady))
        return false;
    for (const int index : {Input, Weights, Recurrence, Bias, InitialHidden, InitialMemory})
        if (node.operand(index) && !graph.isFloat(node.operand(index)))
            return false;
    const int64_t steps = graph.shape(node.operand(Input))[op.flag("layout") ? 1 : 0];
    return !node.operand(Lengths) || std::ranges::all_of(graph.constant(node.operand(Lengths)).toVector<int64_t>(),
                                                         [&](int64_t length) { return length == steps; });
}

// The rows from `first` to `end` of one direction's matrix.
PackedMatrix packedRecurrence(Builder& builder, const View& all, int64_t direction, int64_t first, int64_t end) {
    const View part = all.sliced(0, direction, 1).sliced(1, first, end - first);
    const PackedMatrix form(part.shape[2], end - first);
    return form.at(builder.packedOnce({part}, "Recurrence", form.floatCount(), [&](float* packed) {
        form.at(packed).pack(builder.constantFloats(part), offsetsAlong(part, 2, 3), part.strides[1]);
    }));
}

} // namespace

bool lowerRecurrent(Builder& builder, const Node& node) {
    const NodeGraph& graph = builder.graph();
    if (!node.is(Trait::Recurrent) || !isPlainRecurrence(graph, node))
        return false;
    const OpView op(node.op);
    const bool isBatchFirst = op.flag("layout");
    const auto turned = [&](const View& view) { return isBatchFirst ? view.permuted({1, 0, 2}) : view; };
    const View input = turned(builder.view(node.operand(Input)));
    const View recurrence = builder.view(node.operand(Recurrence));
    const int64_t directions = recurrence.shape[0];
    const int64_t width = recurrence.shape[1];
    Walk walk{.cell = width / recurrence.shape[2],
              .steps = input.shape[0],
              .batch = input.shape[1],
              .size = recurrence.shape[2],
              .startsFromEnd = op.string("direction") == "reverse"};
    walk.offsets = {offsetsOf({walk.batch}, {walk.size}), offsetsOf({walk.size}, {1})};
    const int64_t eager = walk.cell == Gru && !op.flag("linear_before_reset") ? 2 * walk.size : width;
    for (int64_t direction = 0; direction < directions; ++direction) {
        walk.recurrences.push_back(packedRecurrence(builder, recurrence, direction, 0, eager));
        if (eager < width)
            walk.afterReset.push_back(packedRecurrence(builder, recurrence, direction, eager, width));
    }
    const auto biasAt = [&](int64_t first) {
        std::vector<float> part;
        if (!node.operand(Bias))
            return View{};
        for (const std::vector<float> all = graph.constant(node.operand(Bias)).toVector<float>();
             const auto own : all | std::views::chunk(2 * width))
            part.append_range(own | std::views::drop(first) | std::views::take(width));
        return builder.constant(Array::list(part));
    };

    const View fromInput = builder.scratch(walk.steps * walk.batch * directions * width);
    addProduct(builder, {.kernelName = "Product",
                         .left = input,
                         .leftOffsets = {offsetsAlong(input, 0, 2), offsetsAlong(input, 2, 3)},
                         .right = builder.view(node.operand(Weights)),
                         .rightDepthOffsets = offsetsOf({input.shape[2]}, {1}),
                         .rightColumnStride = input.shape[2],
                         .columns = directions * width,
                         .bias = biasAt(0),
                         .activation = activationOf(graph, node),
                         .result = fromInput});

    // The states are worked on where they end.
    std::vector<View> states(2);
    std::vector<std::pair<View, View>> starts;
    for (size_t index = 0; index < (walk.cell == Lstm ? 2 : 1); ++index) {
        states[index] = builder.temporary(ElementType::Float32, {directions, walk.batch, walk.size}, rowMajorOrder(3));
        const TensorId initial = node.operand(InitialHidden + index);
        starts.emplace_back(initial ? turned(builder.view(initial))
                                    : builder.constant(Array::scalar(0.0F)).broadcastTo(states[index].shape),
                            states[index]);
        if (const TensorId last = node.op.op->result(1 + index))
            builder.place(last, turned(states[index]));
    }
    builder.addCopies("Copy", starts);
    // Directions lie side by side, as the layer that follows wants them.
    View sequence =
        node.result() ? builder.result(node.result(), isBatchFirst ? rowMajorOrder(4) : Shape{0, 2, 1, 3}) : View{};
    if (sequence)
        walk.sequenceStrides = (isBatchFirst ? sequence.permuted({1, 2, 0, 3}) : sequence).strides;
    const View scratch = builder.scratch(directions * walk.scratchOfDirection());
    builder.add("Recurrence", {fromInput, biasAt(width), states[0], states[1], sequence, scratch}, std::move(walk),
                recurrence.size());
    return true;
}

} // namespace tensorloom::cpu
