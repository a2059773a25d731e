#pragma once

// What code outside an op's record may know of it, in place of its name.

#include <array>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <variant>

namespace tensorloom {

enum class Trait : uint8_t {
    Random,
    Commutative,
    InPlace, // its first result may overwrite an operand of the same shape and type

    Rearranges, // its result holds only elements of its first operand, chosen by the shapes alone
    View,       // those are the first operand's bytes under another shape
    Regroups,   // a view that merges or splits axes
    Spreads,    // each element comes several times
    Lengthens,  // it adds items to axes that had their own
    Selects,    // its result holds the elements of its first operand that its other operands name
    Converts,   // to another element type, value by value
    Quantises,  // or dequantises; runtimes look for these around an op to run it on integers
    Packs,      // it only wraps its operands in a sequence or an optional

    Product,   // it sums products of its operands along axes that they share
    Convolves, // its gradients too
    Recurrent,
    Attends,        // attention in one op
    NormalisesRows, // a layer or RMS norm, with whatever is fused into it
    Loss,
    Reduces,        // along the axes that it lists
    SharesOut,      // Softmax and its kin: each value is set against the others along an axis
    Squashes,       // it turns scores into probabilities, or their logarithms
    Branches,       // it runs one of its bodies, once
    IndexesAllAxes, // its indices are coordinates

    Additive,      // in all its operands together
    Bilinear,      // linear in each operand while the others stay
    LinearInFirst, // as whatever rearranges or selects is too
    Totals,        // it adds up along the axes that it drops
    Averages,
};

enum class OperandRole : uint8_t {
    Setting,          // it configures the op, and is never learned
    QuantisedWeights, // learned, though it holds integers
    Statistic,        // training changes it without a gradient
    TrainingSwitch,
    Measured, // only its type and shape matter
    Sizes,    // it gives the result's
    Indices,  // into the first operand
    State,    // one for each example, where a recurrence starts
};

// Some operands of an op, and their role.
struct Operands {
    OperandRole role;
    uint32_t mask; // the last bit stands for all later operands
};

template <class... Index>
constexpr Operands operandsAt(OperandRole role, Index... indices) {
    return {role, ((1U << indices) | ...)};
}

constexpr Operands operandsFrom(OperandRole role, int first) {
    return {role, UINT32_MAX << first};
}

class OpTraits {
public:
    using List = std::initializer_list<std::variant<Trait, Operands>>;

    OpTraits() = default;
    OpTraits(List items) { add(items); }

    void add(List items) {
        for (const auto& item : items) {
            if (const Operands* operands = std::get_if<Operands>(&item))
                m_operands[std::to_underlying(operands->role)] |= operands->mask;
            else
                m_traits |= uint64_t{1} << std::to_underlying(std::get<Trait>(item));
        }
    }

    bool has(Trait trait) const { return (m_traits >> std::to_underlying(trait) & 1) != 0; }
    uint32_t maskOf(OperandRole role) const { return m_operands[std::to_underlying(role)]; }

private:
    uint64_t m_traits = 0;
    std::array<uint32_t, std::to_underlying(OperandRole::State) + 1> m_operands{};
};

struct Op;

// None for an unknown op. The registry in engine/ops defines this, so that graph queries can ask too.
const OpTraits& traitsOf(const Op& op);

} // namespace tensorloom
