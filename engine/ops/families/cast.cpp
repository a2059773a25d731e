#include "engine/ops/families/common.h"
#include "engine/tensor/convert.h"

#include <cstring>

namespace tensorloom::ops {
namespace {

// Sizes survive only the types that are wide enough to hold them.
void castElements(ShapeContext& op, ElementType to) {
    if (!op.facts(0).elements)
        return;
    SymbolicElements elements = *op.facts(0).elements;
    if (to == ElementType::Bool) {
        for (Dim& element : elements.numerators)
            element = element == 0 ? Dim(0) : equal(element, 0) == Truth::No ? Dim(1) : Dim{};
        elements.denominator = 1;
    } else if (to == ElementType::Int64 || to == ElementType::Int32) {
        for (Dim& element : elements.numerators)
            element =
                elements.denominator == 1 || element.range().low >= 0 ? floorDiv(element, elements.denominator) : Dim{};
        elements.denominator = 1;
    } else if (to != ElementType::Float32 && to != ElementType::Float64) {
        return;
    }
    op.setElements(0, std::move(elements));
}

void inferCastTo(ShapeContext& op, ElementType to) {
    op.choice("round_mode", {"up", "down", "nearest"});
    op.setElement(0, to);
    sameDims(op);
    castElements(op, to);
}

void evaluateCast(KernelContext& op) {
    using enum Rounding::Direction;
    const std::string mode = op.string("round_mode");
    convertInto(op.result(0), op.operand(0),
                {op.flag("saturate", true), mode == "down"      ? Down
                                            : mode == "nearest" ? Nearest
                                                                : Up});
}

// These attributes concern 8-bit floats alone, which the older opsets reject by type.
void changeCast(VersionChange& op) {
    if (op.fallsBelow(19))
        op.removeAttribute("saturate");
    if (op.fallsBelow(24))
        op.removeAttribute("round_mode");
}

void inferBitCast(ShapeContext& op) {
    const ElementType to = op.elementType("to");
    if (bitsOf(to) != bitsOf(op.element(0)))
        fail("{} has {} bits and {} has {}; they must have equally many.", nameOf(op.element(0)), bitsOf(op.element(0)),
             nameOf(to), bitsOf(to));
    op.setElement(0, to);
    sameDims(op);
}

void evaluateBitCast(KernelContext& op) {
    const ElementType to = op.resultType(0).element;
    // Integers below a byte are held widened, and booleans as 0 or 1, so converting gives their bits.
    const ElementType holder = to == ElementType::Bool || (bitsOf(to) < 8 && isInteger(to)) ? ElementType::UInt8 : to;
    Array bits(holder, op.shape(0));
    std::memcpy(bits.writableBytes(), op.operand(0).bytes(), bits.byteSize());
    op.setResult(0, bits);
}

} // namespace

std::vector<OpDef> castOps() {
    constexpr OpFamily kFamily = OpFamily::Conversion;
    return {
        {.name = "Cast",
         .family = kFamily,
         .summary = "Converts to another element type.",
         .infer = [](ShapeContext& op) { inferCastTo(op, op.elementType("to")); },
         .evaluate = evaluateCast,
         .changeVersion = changeCast,
         .traits = {Converts, LinearInFirst}},
        {.name = "CastLike",
         .family = kFamily,
         .summary = "Converts to the element type of another tensor.",
         .infer = [](ShapeContext& op) { inferCastTo(op, op.element(1)); },
         .evaluate = evaluateCast,
         .changeVersion = changeCast,
         .traits = {Converts, operandsAt(Setting, 1), operandsAt(Measured, 1)}},
        {.name = "BitCast",
         .family = kFamily,
         .summary = "Reads the same bits as another element type.",
         .infer = inferBitCast,
         .evaluate = evaluateBitCast},
    };
}

} // namespace tensorloom::ops
