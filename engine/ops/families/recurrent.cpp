// RNN, GRU and LSTM. They differ only in their cell: how a step turns its gates into the next state.

#include "engine/ops/families/recurrent.h"

#include "engine/compute/matmul.h"
#include "engine/ops/families/named_activation.h"

namespace tensorloom::ops {
namespace {

enum Operand { Input, Weights, Recurrence, Bias, Lengths, InitialHidden, InitialCell, Peepholes };

// Each cell's number is how many gates it has.
enum Cell { Plain = 1, Gru = 3, Lstm = 4 };

Cell cellOf(const OpView& op) {
    return op.opType().ends_with("LSTM") ? Lstm : op.opType() == "GRU" ? Gru : Plain;
}

int64_t directionCount(const OpView& op) {
    return op.hasAttribute("direction") &&
                   op.choice("direction", {"forward", "reverse", "bidirectional"}) == "bidirectional"
               ? 2
               : 1;
}

std::vector<std::string> usualActivations(const OpView& op) {
    std::vector<std::string> names{"Tanh"};
    if (cellOf(op) != Plain)
        names.insert(names.begin(), "Sigmoid");
    if (cellOf(op) == Lstm)
        names.emplace_back("Tanh");
    return names;
}

} // namespace

int gateCountOf(const OpView& op) {
    return cellOf(op);
}

bool hasUsualActivations(const OpView& op) {
    const std::vector<std::string> usual = usualActivations(op);
    return std::ranges::all_of(op.strings("activations") | std::views::chunk(usual.size()), [&](const auto& names) {
        return std::ranges::equal(names, usual, {}, lowerCase, lowerCase);
    });
}

std::vector<NamedActivation> recurrentActivations(const OpView& op, int64_t direction) {
    const std::vector<std::string> defaults = usualActivations(op);
    const int64_t each = std::ssize(defaults);
    std::vector<std::string> names = op.strings("activations");
    if (names.empty())
        names = concat(defaults, defaults);
    if (std::ssize(names) != each * directionCount(op) && std::ssize(names) != 2 * each)
        fail("activations needs {} for each direction, and has {} in all.", counted(each, "name"), names.size());

    const std::vector<float> allAlphas = op.numbers("activation_alpha");
    const std::vector<float> allBetas = op.numbers("activation_beta");
    std::span<const float> alphas = allAlphas;
    std::span<const float> betas = allBetas;
    std::vector<NamedActivation> all;
    for (const std::string& name : names)
        all.emplace_back(name, alphas, betas);
    return slice(all, direction * each, (direction + 1) * each);
}

void inferRecurrent(ShapeContext& op, bool gatesAreLast) {
    recurrentActivations(op, 0);
    if (!(op.number("clip", 1) > 0))
        fail("clip must be above 0, and is {}.", op.number("clip"));
    const Dim directions = directionCount(op);
    const bool batchIsFirst = op.flag("layout");
    op.requireRank(Input, 3);
    const Dim& steps = op.dims(Input)[batchIsFirst ? 1 : 0];
    const Dim& batch = op.dims(Input)[batchIsFirst ? 0 : 1];
    if (!op.hasAttribute("hidden_size"))
        op.requireRank(Recurrence, 3);
    const Dim hidden = op.hasAttribute("hidden_size") ? op.integerAtLeast("hidden_size", 1)
                                                      : op.dims(Recurrence)[gatesAreLast ? 1 : 2];
    const Dim gates = hidden * static_cast<int64_t>(cellOf(op));
    const Dims state = batchIsFirst ? Dims{batch, directions, hidden} : Dims{directions, batch, hidden};
    for (const auto& [matrix, width] : {std::pair{Weights, op.dims(Input)[2]}, {Recurrence, hidden}})
        op.requireDims(matrix, gatesAreLast ? Dims{directions, width, gates} : Dims{directions, gates, width});
    op.requireDims(Bias, {directions, gates * 2});
    op.requireDims(Lengths, {batch});
    op.requireDims(InitialHidden, state);
    op.requireDims(InitialCell, state);
    op.requireDims(Peepholes, {directions, hidden * 3});
    for (Facts& result : op.results())
        result.type.dims = state;
    op.setDims(0, batchIsFirst ? Dims{batch, steps, directions, hidden} : Dims{steps, directions, batch, hidden});
}

namespace {

Dim recurrentCost(const ShapeContext& op) {
    const Dims& all = op.resultDims(0);
    return product(all) * static_cast<int64_t>(cellOf(op)) * (op.dims(Input)[2] + all.back());
}

// Multiplies rows by the transpose of one matrix, which is packed on first use.
MatMulProblem timesTransposed(int64_t rows, int64_t inner, int64_t columns, bool isRepeated) {
    MatMulProblem problem = MatMulProblem::of({rows, inner}, {columns, inner}, false, true);
    problem.bIsConstant = isRepeated;
    return problem;
}

// One direction's walk through the sequences. All samples step together; one that has ended keeps its state.
template <class T>
class Pass {
public:
    Pass(KernelContext& op, const RecurrentProducts& products, int64_t direction)
        : m_op(&op), m_products(&products), m_cell(cellOf(op)), m_direction(direction),
          m_directions(directionCount(op)), m_batchIsFirst(op.flag("layout")),
          m_steps(op.shape(Input)[m_batchIsFirst ? 1 : 0]), m_batch(op.shape(Input)[m_batchIsFirst ? 0 : 1]),
          m_size(products.recurrence.shape()[2]), m_width(m_size * m_cell), m_clip(op.number("clip", INFINITY)),
          m_couplesGates(op.flag("input_forget")), m_resetsFirst(m_cell == Gru && !op.flag("linear_before_reset")),
          m_activations(recurrentActivations(op, direction)),
          m_recurrence(ownPart(products.recurrence, m_width * m_size)), m_bias(ownPart(Bias, 2 * m_width)),
          m_peepholes(ownPart(Peepholes, 3 * m_size)), m_hidden(initialState(InitialHidden)),
          m_memory(initialState(InitialCell)), m_fromInput(elementTypeOf<T>(), {m_steps, m_batch, m_width}),
          m_gates(m_batch * m_width), m_fromState(m_batch * m_width), m_scratch(m_batch * m_size) {
        readLengths();
    }

    void run() {
        const int64_t inputSize = m_op->shape(Input)[2];
        const Array input = asFactor(m_op->operand(Input).as(elementTypeOf<T>()));
        const Array weights = ownPart(m_products->weights, m_width * inputSize);
        const Array state(elementTypeOf<T>(), {m_batch, m_size}, nullptr, m_hidden.data());
        MatMul(timesTransposed(m_steps * m_batch, inputSize, m_width, false))
            .run(input.values<T>().data(), weights.values<T>().data(), m_fromInput.writable<T>().data());
        const int64_t eagerWidth = m_resetsFirst ? 2 * m_size : m_width;
        MatMul eager(timesTransposed(m_batch, m_size, eagerWidth, m_steps > 1));
        MatMul afterReset(timesTransposed(m_batch, m_size, m_size, m_steps > 1));
        const T* recurrence = m_recurrence.values<T>().data();
        for (m_step = 0; m_step < m_steps; ++m_step) {
            eager.run(asFactor(state).template values<T>().data(), recurrence, m_fromState.data());
            forEachRunningSample([&](int64_t sample) { openGates(sample, eagerWidth); });
            if (m_resetsFirst)
                afterReset.run(m_scratch.data(), recurrence + eagerWidth * m_size, m_fromState.data());
            forEachRunningSample([&](int64_t sample) { advance(sample); });
        }
        writeState(1, m_hidden);
        writeState(2, m_memory);
    }

private:
    Array asFactor(const Array& values) const { return m_products->rounded ? m_products->rounded(values) : values; }

    Array ownPart(const Array& whole, int64_t count) const {
        return whole.part(m_direction * count, {count}).as(elementTypeOf<T>());
    }

    // This direction's share of an operand; zeros where it is left out.
    Array ownPart(int operand, int64_t count) const {
        return m_op->has(operand) ? ownPart(m_op->operand(operand), count) : Array::zeros(elementTypeOf<T>(), {count});
    }

    int64_t stateOffset(int64_t sample) const {
        return (m_batchIsFirst ? sample * m_directions + m_direction : m_direction * m_batch + sample) * m_size;
    }

    std::vector<T> initialState(int operand) const {
        std::vector<T> state(m_batch * m_size);
        for (int64_t sample = 0; m_op->has(operand) && sample < m_batch; ++sample)
            std::ranges::copy(m_op->in<T>(operand).subspan(stateOffset(sample), m_size), rowOf(state, sample).begin());
        return state;
    }

    // An empty sequence ends in zeros, as in ONNX Runtime.
    void writeState(int result, std::vector<T>& state) const {
        for (int64_t sample = 0; m_op->wants(result) && sample < m_batch; ++sample) {
            if (m_lengths[sample] == 0)
                std::ranges::fill(rowOf(state, sample), T{});
            std::ranges::copy(rowOf(state, sample), m_op->out<T>(result).begin() + stateOffset(sample));
        }
    }

    void readLengths() {
        m_lengths = m_op->has(Lengths) ? m_op->operand(Lengths).toVector<int64_t>() : Shape(m_batch, m_steps);
        for (const int64_t length : m_lengths)
            if (length < 0 || length > m_steps)
                fail("sequence_lens holds {}, and the sequences have {}.", length, counted(m_steps, "step"));
        m_isReversed = m_direction == 1 || m_op->string("direction") == "reverse";
    }

    void forEachRunningSample(const std::function<void(int64_t)>& work) const {
        parallelFor(m_batch, 8 * m_width, [&](int64_t begin, int64_t end) {
            for (int64_t sample = begin; sample < end; ++sample)
                if (m_step < m_lengths[sample])
                    work(sample);
        });
    }

    int64_t timeOf(int64_t sample) const { return m_isReversed ? m_lengths[sample] - 1 - m_step : m_step; }
    std::span<T> rowOf(std::vector<T>& state, int64_t sample) const {
        return {state.data() + sample * m_size, state.data() + (sample + 1) * m_size};
    }
    std::span<T> gate(int64_t sample, int64_t index) {
        return std::span(m_gates).subspan(sample * m_width + index * m_size, m_size);
    }

    void activate(int which, std::span<T> values) const {
        if (m_clip != INFINITY)
            for (T& value : values)
                value = std::clamp(value, -m_clip, m_clip);
        m_activations[which].apply(values);
    }

    // Sums each gate's terms, but for the state's part in a GRU's candidate, which waits for the reset gate.
    void openGates(int64_t sample, int64_t eagerWidth) {
        const int64_t row = m_batchIsFirst ? sample * m_steps + timeOf(sample) : timeOf(sample) * m_batch + sample;
        const T* fromInput = m_fromInput.values<T>().data() + row * m_width;
        const T* fromState = m_fromState.data() + sample * eagerWidth;
        const T* bias = m_bias.values<T>().data();
        T* gates = m_gates.data() + sample * m_width;
        const int64_t summed = m_cell == Gru ? 2 * m_size : m_width;
#pragma omp simd
        for (int64_t i = 0; i < summed; ++i)
            gates[i] = fromInput[i] + bias[i] + fromState[i] + bias[m_width + i];
        if (m_cell != Gru)
            return;
        activate(0, {gates, gates + summed});
        for (int64_t i = 0; i < m_size; ++i) {
            gates[summed + i] = fromInput[summed + i] + bias[summed + i];
            m_scratch[sample * m_size + i] = gates[m_size + i] * m_hidden[sample * m_size + i];
        }
    }

    void advance(int64_t sample) {
        const std::span<T> hidden = rowOf(m_hidden, sample);
        if (m_cell == Lstm) {
            advanceLstm(sample, hidden);
        } else if (m_cell == Gru) {
            advanceGru(sample, hidden);
        } else {
            activate(0, gate(sample, 0));
            std::ranges::copy(gate(sample, 0), hidden.begin());
        }
        const int64_t time = timeOf(sample);
        const int64_t row = m_batchIsFirst ? (sample * m_steps + time) * m_directions + m_direction
                                           : (time * m_directions + m_direction) * m_batch + sample;
        if (m_op->wants(0))
            std::ranges::copy(hidden, m_op->out<T>(0).begin() + row * m_size);
    }

    void advanceGru(int64_t sample, std::span<T> hidden) {
        const std::span<T> update = gate(sample, 0);
        const std::span<T> reset = gate(sample, 1);
        const std::span<T> candidate = gate(sample, 2);
        const T* fromState = m_fromState.data() + (m_resetsFirst ? sample * m_size : sample * m_width + 2 * m_size);
        const T* bias = m_bias.values<T>().data() + m_width + 2 * m_size;
        for (int64_t i = 0; i < m_size; ++i)
            candidate[i] += (m_resetsFirst ? 1 : reset[i]) * (fromState[i] + bias[i]);
        activate(1, candidate);
        for (int64_t i = 0; i < m_size; ++i)
            hidden[i] = (1 - update[i]) * candidate[i] + update[i] * hidden[i];
    }

    void advanceLstm(int64_t sample, std::span<T> hidden) {
        const std::span<T> memory = rowOf(m_memory, sample);
        const auto opened = [&](int64_t index) {
            const std::span<T> values = gate(sample, index);
            const T* peephole = m_peepholes.values<T>().data() + index * m_size;
            if (m_op->has(Peepholes))
                for (int64_t i = 0; i < m_size; ++i)
                    values[i] += peephole[i] * memory[i];
            activate(0, values);
            return values;
        };
        const std::span<T> input = opened(0);
        const std::span<T> forget = opened(2);
        const std::span<T> candidate = gate(sample, 3);
        activate(1, candidate);
        for (int64_t i = 0; i < m_size; ++i)
            hidden[i] = memory[i] = (m_couplesGates ? 1 - input[i] : forget[i]) * memory[i] + input[i] * candidate[i];
        const std::span<T> output = opened(1);
        m_activations[2].apply(hidden);
        for (int64_t i = 0; i < m_size; ++i)
            hidden[i] *= output[i];
    }

    KernelContext* m_op;
    const RecurrentProducts* m_products;
    Cell m_cell;
    int64_t m_direction;
    int64_t m_directions;
    bool m_batchIsFirst;
    int64_t m_steps;
    int64_t m_batch;
    int64_t m_size;  // of the state
    int64_t m_width; // of all gates together
    T m_clip;
    bool m_couplesGates;
    bool m_resetsFirst;
    bool m_isReversed = false;
    std::vector<NamedActivation> m_activations;
    Shape m_lengths;
    Array m_recurrence;
    Array m_bias;
    Array m_peepholes;

    int64_t m_step = 0;
    std::vector<T> m_hidden;
    std::vector<T> m_memory;
    Array m_fromInput;
    std::vector<T> m_gates;
    std::vector<T> m_fromState;
    std::vector<T> m_scratch; // a GRU's state after the reset gate
};

} // namespace

void evaluateRecurrent(KernelContext& op, const RecurrentProducts& products) {
    withFloatType(op.element(Input), [&]<class T> {
        if (op.wants(0))
            std::ranges::fill(op.out<T>(0), T{});
        for (int64_t direction = 0; direction < directionCount(op); ++direction)
            Pass<T>(op, products, direction).run();
    });
}

OpDef recurrentOp(std::string_view name, std::string_view summary) {
    return {.name = name,
            .family = OpFamily::Layer,
            .summary = summary,
            .infer = [](ShapeContext& op) { inferRecurrent(op, false); },
            .evaluate = [](KernelContext& op) { evaluateRecurrent(op, {op.operand(Weights), op.operand(Recurrence)}); },
            .multiplyAdds = recurrentCost,
            .traits = {Recurrent, operandsAt(State, InitialHidden, InitialCell)},
            .worksAlong = [](const ShapeContext& op, int operand, int64_t axis) -> std::optional<bool> {
                return operand != Lengths && axis != (op.flag("layout") ? 0 : 1);
            }};
}

std::vector<OpDef> recurrentOps() {
    return {
        recurrentOp("LSTM", "Reads a sequence step by step, with gates that guard a memory."),
        recurrentOp("GRU", "Reads a sequence step by step, with gates that blend old and new state."),
        recurrentOp("RNN", "Reads a sequence step by step, feeding its state back in."),
    };
}

} // namespace tensorloom::ops
