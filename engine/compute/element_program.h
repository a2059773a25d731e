#pragma once

#include "engine/compute/epilogue.h"
#include "engine/tensor/array.h"

#include <array>

namespace tensorloom {

// Truth is 1 or 0.
enum class ElementOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Larger,
    Smaller,
    Greater,
    AtLeast,
    Equal,
    Select,
    MultiplyAdd,
    Negate,
    Absolute,
    Root,
    Exponential,
    Erf,
    IsNaN,
    Leak, // the first operand, times the second where it is negative
    RoundToHalf,
    Activate
};

// Of `count` elements, which is a multiple of 16. Operands that `op` does not take must still be readable.
void applyElementOp(ElementOp op, const Activation& activation, std::array<const float*, 3> operands, float* result,
                    int64_t count);

// A chain of element-wise ops as one pass. It takes a few hundred elements at a time through all instructions, so that
// values in between never leave the first-level cache. Inputs may be strided or broadcast; outputs are row-major.
class ElementProgram {
public:
    // Inputs and instructions together.
    static constexpr int kMostValues = 96;

    explicit ElementProgram(Shape shape) : m_shape(std::move(shape)) {}

    // These two return the number of a value. `argument` is a place in the list that run() is given.
    int input(int argument, const Shape& strides, bool isBool);
    int apply(ElementOp op, std::array<int, 3> operands, const Activation& activation = {});
    void output(int argument, int value, bool isBool);

    void run(std::span<void* const> arguments) const;

private:
    struct Input {
        int value;
        int argument;
        bool isBool;
        Shape shape;
        Shape strides;
        int64_t period = 0; // after which its elements repeat, where a thread writes them out once
        int64_t place = 0;  // among those that are written out
    };
    struct Instruction {
        int value;
        ElementOp op;
        std::array<int, 3> operands;
        Activation activation;
        int argument = -1; // the output that it can write straight into
    };
    struct Output {
        int value;
        int argument;
        bool isBool;
    };

    void runRange(std::span<void* const> arguments, int64_t begin, int64_t end) const;

    Shape m_shape;
    int m_valueCount = 0;
    int64_t m_repeatedFloats = 0;
    std::vector<Input> m_inputs;
    std::vector<Instruction> m_instructions;
    std::vector<Output> m_outputs;
};

} // namespace tensorloom
