#include "engine/compute/element_program.h"

#include "engine/base/parallel.h"
#include "engine/compute/strided_walk.h"
#include "engine/tensor/strided.h"

#include <utility>

namespace tensorloom {
namespace {

constexpr int64_t kBlock = 256;
constexpr int64_t kWidestVector = 16;
constexpr int64_t kMostRepeatedFloats = 8192;

template <class T>
void gather(const T* source, const Shape& shape, const Shape& strides, int64_t begin, int64_t end, float* block) {
    const int64_t step = strides.back();
    forRuns(shape, strides, strides, begin, end, [=](int64_t index, int64_t count, int64_t offset, int64_t) {
        float* to = block + (index - begin);
        if (step == 0) {
            std::fill_n(to, count, source[offset]);
        } else if (step == 1) {
            std::copy_n(source + offset, count, to);
        } else {
            for (int64_t at = 0; at < count; ++at)
                to[at] = source[offset + at * step];
        }
    });
}

} // namespace

int ElementProgram::input(int argument, const Shape& strides, bool isBool) {
    Input& added = m_inputs.emplace_back(m_valueCount, argument, isBool, m_shape, strides);
    mergeAxes(added.shape, std::span(&added.strides, 1));
    const int64_t period = elementCount(m_shape) / added.shape.front();
    const int64_t floats = (period + kBlock + kWidestVector - 1) / kWidestVector * kWidestVector;
    if (added.strides.front() == 0 && !isBool && 4 * floats <= elementCount(m_shape) &&
        m_repeatedFloats + floats <= kMostRepeatedFloats) {
        added.period = period;
        added.place = std::exchange(m_repeatedFloats, m_repeatedFloats + floats);
    }
    return m_valueCount++;
}

int ElementProgram::apply(ElementOp op, std::array<int, 3> operands, const Activation& activation) {
    m_instructions.push_back({m_valueCount, op, operands, activation});
    return m_valueCount++;
}

void ElementProgram::output(int argument, int value, bool isBool) {
    m_outputs.push_back({value, argument, isBool});
    const auto maker = std::ranges::find(m_instructions, value, &Instruction::value);
    if (maker != m_instructions.end() && !isBool)
        maker->argument = argument;
}

void ElementProgram::run(std::span<void* const> arguments) const {
    assert(m_valueCount <= kMostValues);
    const int64_t count = elementCount(m_shape);
    const auto work = [&](int64_t begin, int64_t end) {
        runRange(arguments, begin * kBlock, std::min(end * kBlock, count));
    };
    parallelFor((count + kBlock - 1) / kBlock, kBlock * m_valueCount / 4, std::cref(work));
}

void ElementProgram::runRange(std::span<void* const> arguments, int64_t begin, int64_t end) const {
    alignas(64) std::array<std::array<float, kBlock>, kMostValues> blocks;
    std::array<const float*, kMostValues> values;
    alignas(64) std::array<float, kMostRepeatedFloats> repeated;
    for (const Input& input : m_inputs)
        if (input.period > 0)
            gather(static_cast<const float*>(arguments[input.argument]), input.shape, input.strides, 0,
                   input.period + kBlock, repeated.data() + input.place);
    for (int64_t first = begin; first < end; first += kBlock) {
        const int64_t count = std::min(kBlock, end - first);
        const int64_t padded = (count + kWidestVector - 1) / kWidestVector * kWidestVector;
        for (const Input& input : m_inputs) {
            if (input.period > 0) {
                values[input.value] = repeated.data() + input.place + first % input.period;
                continue;
            }
            const void* source = arguments[input.argument];
            const bool isLine = input.shape.size() == 1;
            if (isLine && input.strides[0] == 1 && !input.isBool && count == padded) {
                values[input.value] = static_cast<const float*>(source) + first;
                continue;
            }
            float* block = blocks[input.value].data();
            values[input.value] = block;
            if (isLine && input.strides[0] == 0 && first > begin)
                continue;
            if (input.isBool)
                gather(static_cast<const bool*>(source), input.shape, input.strides, first, first + count, block);
            else
                gather(static_cast<const float*>(source), input.shape, input.strides, first, first + count, block);
            std::fill(block + count, block + padded, 1.0F);
        }
        for (const Instruction& instruction : m_instructions) {
            float* result = instruction.argument >= 0 && count == padded
                                ? static_cast<float*>(arguments[instruction.argument]) + first
                                : blocks[instruction.value].data();
            const auto [a, b, c] = instruction.operands;
            applyElementOp(instruction.op, instruction.activation, {values[a], values[b], values[c]}, result, padded);
            values[instruction.value] = result;
        }
        for (const Output& output : m_outputs) {
            const float* block = values[output.value];
            void* target = arguments[output.argument];
            if (output.isBool)
                std::transform(block, block + count, static_cast<bool*>(target) + first,
                               [](float x) { return x != 0; });
            else if (block != static_cast<float*>(target) + first)
                std::copy_n(block, count, static_cast<float*>(target) + first);
        }
    }
}

} // namespace tensorloom
