#pragma once

#include "engine/compute/epilogue.h"
#include "engine/compute/simd/rows.h"
#include "engine/graph/by_op_type.h"
#include "engine/graph/pattern.h"
#include "engine/targets/cpu/graph_runner.h"

namespace tensorloom::cpu {

// One drawn op, or several that have been fused.
struct Node {
    enum class Kind {
        Op,         // `op`; a product or a convolution may have gained an epilogue
        Activation, // of its one operand
        Norm,       // operands: x, scale, bias; the last two may name nothing
        Attention,  // operands: queries, transposed keys, values, mask; the last may name nothing. Keys and values with
                    // an axis more than the result have one head for several of its own
        Chain,      // `members` are element-wise, and `results` are what others read
        Identity,   // of its one operand
        Removed
    };

    Kind kind = Kind::Op;
    ResolvedOp op;
    std::vector<TensorId> operands;
    std::vector<TensorId> results;
    std::vector<OpId> origins;

    // The epilogue. A convolution's constant gains and shifts, one for each filter, come first.
    std::vector<float> gains;
    std::vector<float> shifts;
    TensorId bias;
    TensorId residual;
    Activation activation;

    // Of a quantised product or convolution, whose operands are then just its input, its weights and its bias.
    struct Quantised {
        std::vector<float> scales; // of 8-bit weights, by column; none where the sums are not scaled
        std::vector<int32_t> zeros;
        TensorId inputZero;   // where the input is bytes
        TensorId blockScales; // these two of 4-bit weights
        TensorId blockZeros;
    };
    std::optional<Quantised> quantised;
    TensorId scales; // of unscaled sums
    TensorId lateResidual;
    Activation lateActivation;

    NormForm norm;
    int64_t rowLength = 0; // of a norm
    SoftmaxForm softmax;
    bool hasKeysAsRows = false; // they are not transposed
    std::vector<Node> members;

    bool is(std::string_view type) const { return kind == Kind::Op && op.def && op.op->is(type); }
    bool is(Trait trait) const { return kind == Kind::Op && op.def && op.def->traits.has(trait); }
    bool is(Activation::Kind function) const { return kind == Kind::Activation && activation.kind == function; }
    template <class T>
    const T* rowIn(const ByOpType<T>& table) const {
        return kind == Kind::Op && op.def ? table.find(*op.op) : nullptr;
    }
    bool hasIntegerSums() const { return quantised && !quantised->blockScales; }
    TensorId operand(size_t index) const { return index < operands.size() ? operands[index] : TensorId{}; }
    TensorId result() const { return results.empty() ? TensorId{} : results.front(); }
    bool hasOneResult() const { return result() && std::ranges::count(results, TensorId{}) + 1 == std::ssize(results); }
    std::vector<TensorId> reads() const;
};

// The ops of a program in the plan's order, as the passes rewrite them. Ops on constants are not among them: they are
// computed at once, into `slots`.
class NodeGraph {
public:
    NodeGraph(const Program& program, Slots& slots, const RunControl& control);

    const Program& program() const { return m_program; }
    std::span<Node> nodes() { return m_nodes; }

    // Whether it is a tensor of numbers, not empty, whose shape is known before the run. Only such have shape().
    bool isFixed(TensorId tensor) const { return tensor && m_tensors[tensor.index].isFixed; }
    bool isFloat(TensorId tensor) const { return isFixed(tensor) && element(tensor) == ElementType::Float32; }
    // Whether all that it reads and makes is fixed, and nothing that it makes is given.
    bool isFixed(const Node& node) const;
    bool isAllFloat(const Node& node) const;
    const Shape& shape(TensorId tensor) const { return m_tensors[tensor.index].shape; }
    int64_t rank(TensorId tensor) const { return std::ssize(shape(tensor)); }
    // Float32 for float16 too, which steps compute in.
    ElementType element(TensorId tensor) const { return isHalf(tensor) ? ElementType::Float32 : storedElement(tensor); }
    ElementType storedElement(TensorId tensor) const { return m_tensors[tensor.index].element; }
    bool isHalf(TensorId tensor) const { return isFixed(tensor) && storedElement(tensor) == ElementType::Float16; }
    bool makesHalves(const Node& node) const;
    // That all its values lie on, if any.
    const Grid& grid(TensorId tensor) const { return m_tensors[tensor.index].grid; }
    // Makes it floats on that grid, even where it is bytes in the model.
    void putOnGrid(TensorId tensor, const Grid& grid);
    bool isGiven(TensorId tensor) const { return m_tensors[tensor.index].isGiven; }
    bool isWanted(TensorId tensor) const { return m_tensors[tensor.index].isWanted; }

    bool isConstant(TensorId tensor) const { return tensor && m_tensors[tensor.index].isConstant; }
    // Throws Error where weights cannot be read.
    const Array& constant(TensorId tensor) const;
    // The same, but a copy that reading weights takes is not kept.
    Array constantForPacking(TensorId tensor) const;
    // Of a constant with one float.
    std::optional<float> scalar(TensorId tensor) const;
    // For a list that older versions hold in an attribute. Nothing where the operand is not constant.
    std::optional<Shape> integers(const Node& node, int operand, std::string_view attribute) const;

    // Null also for a node that is not fixed.
    const Node* producer(TensorId tensor) const;
    // It sees the fixed ops that are fused with no other, and takes constants of one float for numbers.
    std::optional<Found> match(TensorId result, const Pattern& pattern, const Found::Test& accepts = {}) const;
    // Places in nodes(), once for each time that it is read.
    std::span<const int> readers(TensorId tensor) const { return m_tensors[tensor.index].readers; }
    bool isLastReader(const Node& node, TensorId tensor) const {
        return m_nodes[std::ranges::max(readers(tensor))].op.id == node.op.id;
    }
    // Null unless one fixed node reads it once, and it is not wanted.
    Node* soleReader(TensorId tensor);

    // Puts `fused` in the place of `node`. Nodes that nothing needs any more are removed, and join its origins.
    void replace(Node& node, Node fused);
    // Dequantising weights is left until integer products have had the chance to take them as they are.
    void foldDequantisedWeights();

private:
    struct TensorState {
        Shape shape;
        ElementType element = ElementType::Undefined;
        Grid grid;
        bool isFixed = false;
        bool isConstant = false;
        bool isGiven = false;
        bool isWanted = false;
        int producer = -1;
        std::vector<int> readers;
    };

    void describe(TensorId tensor, const ValueType& type);
    bool isWorthFolding(const Node& node) const;
    bool dequantisesWeights(const Node& node) const;
    bool fold(const Node& node);
    void link(int place);
    std::vector<TensorId> unlink(int place);

    const Program& m_program;
    Slots& m_slots;
    std::vector<TensorState> m_tensors;
    std::vector<Node> m_nodes;
};

} // namespace tensorloom::cpu
