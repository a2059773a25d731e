#pragma once

#include "engine/onnx/schema.h"

#include <span>
#include <string_view>
#include <vector>

namespace tensorloom {

class OpView;
class ShapeContext;
class KernelContext;
class VersionChange;

// Groups ops in the palette and the docs, and gives them their colour.
enum class OpFamily {
    Layer,
    Activation,
    Normalisation,
    Pooling,
    Arithmetic,
    Logic,
    Reduction,
    Shape,
    Indexing,
    Source,
    Conversion,
    ControlFlow,
    Sequence,
    Signal,
    Vision,
    Text,
    ClassicalMl,
    Other
};

std::string_view nameOf(OpFamily family);

// All that we know about an op beyond its schema. An op without a shape rule and kernel gets both, and its
// cost, from its body: ONNX's, or the one that `body` writes.
struct OpDef {
    std::string_view name;
    OpFamily family = OpFamily::Other;
    std::string_view summary; // one short sentence for a student

    // Checks ranks and attributes, then states the results. It has passed on the actual operands before
    // `evaluate` is called, so kernels check only what depends on their operands' elements.
    void (*infer)(ShapeContext&) = nullptr;
    void (*evaluate)(KernelContext&) = nullptr;
    // Null for ops that do none.
    Dim (*multiplyAdds)(const ShapeContext&) = nullptr;
    // Null where every version means the same by the operands and attributes that it has.
    void (*changeVersion)(VersionChange&) = nullptr;

    std::string_view domain;
    const OpSchema* schema = nullptr;             // for ops that libonnx does not describe
    std::string (*body)(const OpView&) = nullptr; // a graph in ONNX's text syntax
    std::string_view missing;                     // what of ONNX's definition is not supported

    OpTraits traits;
    // Whether elements that lie apart along one axis of an operand meet in its work; nothing where that is not known.
    // Null where its family and traits tell.
    std::optional<bool> (*worksAlong)(const ShapeContext&, int operand, int64_t axis) = nullptr;

    OpDef with(OpTraits::List more) && {
        traits.add(more);
        return *this;
    }
    OpDef with(decltype(worksAlong) answer) && {
        worksAlong = answer;
        return *this;
    }
};

std::span<const OpDef> allOps();
// Makes a program's own op known for good; what `def` points to must last as long. False if its name is taken.
bool registerOp(const OpDef& def);
const OpDef* findOpDef(std::string_view domain, std::string_view type);
// ONNX's schema or our own; null for an unknown op, and for one that `opset` does not have.
const OpSchema* findSchema(std::string_view domain, std::string_view type, int64_t opset);
const OpSchema* schemaOf(const Model& model, OpId op);
OpFamily familyOf(const Op& op);

} // namespace tensorloom
