#pragma once

#include "engine/runtime/profile.h"
#include "engine/targets/cpu/fast/view.h"
#include "engine/targets/cpu/graph_runner.h"

#include <unordered_set>

namespace tensorloom::cpu {

// The first elements of a step's views, in a run. That of a view which names no buffer is null.
struct Arguments {
    std::span<void* const> pointers;
    const RunControl& control;

    float* operator[](size_t index) const { return static_cast<float*>(pointers[index]); }
};

using Kernel = std::function<void(const Arguments&)>;

// Thrown where an op's result is not of the shape that inference gave, as a body's stated types can make it.
struct UnforeseenShape {};

// A program as the fast path runs it: kernels over buffers, with all decided that sizes and constants allow.
struct Routine {
    struct Buffer {
        enum class Kind { Arena, Constant, Given, Output };

        void hold(std::shared_ptr<const Array> array) {
            data = const_cast<std::byte*>(array->bytes());
            owner = std::move(array);
        }

        Kind kind = Kind::Arena;
        int64_t bytes = 0;
        TensorId tensor; // that it is given or stored as, or that an op's own kernel writes into it
        std::byte* data = nullptr;
        std::shared_ptr<const Array> owner;
        std::vector<std::shared_ptr<const Array>> spares; // of an output: earlier ones, for when their holders let go
    };
    struct Step {
        ProfileStep about;
        std::vector<View> views;
        Kernel kernel;
        std::vector<void*> pointers;
    };

    explicit Routine(const Program& compiled) : program(compiled), slots(*compiled.model) {}

    // Gives each buffer of the arena a place, for the steps from its first use to its last.
    void placeBuffers();
    // Throws Error, UnforeseenShape and UnsuitedValues.
    Values run(const Values& given, const RunControl& control);
    // Of a row-major view.
    Array arrayOf(const View& view) const;

    const Program& program;
    Slots slots; // constants, and tensors that are not fixed
    std::unordered_set<TensorId> readFromSlots;
    std::vector<Buffer> buffers;
    std::vector<std::shared_ptr<float>> packedWeights;
    int64_t newlyPackedBytes = 0;
    std::unique_ptr<PlannedMemory> memory;
    std::vector<Step> steps;
    std::map<TensorId, View> outputs; // the wanted tensors that are not in `slots`
};

} // namespace tensorloom::cpu
