#pragma once

#include "engine/graph/attribute.h"
#include "engine/graph/id_table.h"
#include "engine/graph/name_index.h"
#include "engine/graph/op_traits.h"

#include <memory>
#include <string>
#include <vector>

namespace tensorloom {

// Defined in annotations.h.
struct OpAnnotations;
struct TensorAnnotations;
struct ModelAnnotations;

// One operand or result of an op.
struct Port {
    OpId op;
    int index = 0;
    auto operator<=>(const Port&) const = default;
};

struct Op {
    std::string type;
    std::string domain; // empty for ONNX's own ops
    std::string overload;
    std::string name;               // may be empty or repeated
    std::vector<TensorId> operands; // an id that names nothing is an operand left out, or not yet wired
    std::vector<TensorId> results;
    std::vector<Attribute> attributes;
    GraphId graph;
    uint32_t created = 0; // rank in creation order
    std::shared_ptr<const OpAnnotations> annotations;
    Unmodelled unmodelled;

    TensorId operand(size_t index) const { return index < operands.size() ? operands[index] : TensorId{}; }
    TensorId result(size_t index) const { return index < results.size() ? results[index] : TensorId{}; }
    bool isStandard() const { return domain.empty() || domain == "ai.onnx"; }
    bool is(std::string_view standardType) const { return type == standardType && isStandard(); }
    bool is(Trait trait) const { return traitsOf(*this).has(trait); }
    bool reads(OperandRole role) const { return traitsOf(*this).maskOf(role) != 0; }
    bool reads(OperandRole role, int index) const {
        return (traitsOf(*this).maskOf(role) >> std::min(index, 31) & 1) != 0;
    }

    // These two know nothing of the schema's defaults. The first is null also for an attribute of another kind.
    template <class T>
    const T* attribute(std::string_view attributeName) const {
        const Attribute* found = findAttribute(attributes, attributeName);
        return found ? std::get_if<T>(&found->value) : nullptr;
    }
    int64_t integer(std::string_view attributeName, int64_t fallback = 0) const {
        const auto* given = attribute<int64_t>(attributeName);
        return given ? *given : fallback;
    }
};

// A tensor that has no producer and no data, and is no input, is a name that nothing defines.
struct Tensor {
    std::string name;
    GraphId graph;
    Port producer;
    std::vector<Port> readers; // includes ops inside bodies, which read it from outside
    Stored data;               // weights or a constant; on an input, its value where none is given
    bool isInput = false;
    std::shared_ptr<const TensorAnnotations> annotations;
};

// A type as the file or the user states it, kept apart from what inference finds.
struct Declaration {
    TensorId tensor;
    ValueType type;
    Unmodelled unmodelled;
};

// The main graph, a function, or the body of an If, Loop or Scan.
struct Graph {
    std::string name;
    OpId owner;            // of a body
    std::vector<OpId> ops; // in the order of the file
    std::vector<Declaration> inputs;
    std::vector<Declaration> outputs;
    std::vector<TensorId> weights; // all tensors with data: ONNX's initializers
    // ONNX's value_info; may be null, and may name tensors that have since been removed.
    std::shared_ptr<const std::vector<Declaration>> storedTypes;
    Unmodelled unmodelled;
    bool isSorted = true; // every op stands after its producers; a cycle, or a file, may leave it otherwise
};

struct Opset {
    std::string domain;
    int64_t version = 0;
    Unmodelled unmodelled;
};

struct Function {
    std::string name;
    std::string domain;
    std::string overload;
    GraphId graph;
    std::vector<Opset> opsets;
    std::vector<Attribute> defaults;
    Unmodelled unmodelled;
};

// A whole document. Ids are unique across its graphs, so a body refers to an outer tensor directly.
// A published model never changes: ModelEdit makes its successor.
struct Model {
    IdTable<OpId, Op> ops;
    IdTable<TensorId, Tensor> tensors;
    IdTable<GraphId, Graph> graphs;
    GraphId mainGraph;
    std::vector<Function> functions;
    std::vector<Opset> opsets;
    int64_t irVersion = 0;
    bool storedTypesMayBeStale = false; // since an edit that can change shapes
    std::shared_ptr<const ModelAnnotations> annotations;
    std::shared_ptr<const Unmodelled> unmodelled;
    NameIndex opNames; // these two lag behind an edit until it is finished
    NameIndex tensorNames;

    const Op& operator[](OpId id) const { return ops[id]; }
    const Tensor& operator[](TensorId id) const { return tensors[id]; }
    const Graph& operator[](GraphId id) const { return graphs[id]; }
    const Graph& main() const { return graphs[mainGraph]; }
};

using Snapshot = std::shared_ptr<const Model>;

inline constexpr int64_t kNewDocumentOpset = 21;

Snapshot emptyModel();

} // namespace tensorloom
