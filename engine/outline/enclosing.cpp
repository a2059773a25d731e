#include "engine/outline/enclosing.h"

#include "engine/graph/graph_builder.h"
#include "engine/graph/literals.h"
#include "engine/graph/op_copier.h"
#include "engine/graph/queries.h"
#include "engine/outline/call_ordering.h"
#include "engine/outline/region.h"
#include "engine/shapes/inference.h"

namespace tensorloom {
namespace {

constexpr int64_t kAxesAsOperandOpset = 13;
constexpr int64_t kOldestOpset = 9; // of ConstantOfShape, and of a Scan without a batch axis

class Encloser {
public:
    Encloser(const Snapshot& model, std::span<const OpId> selection)
        : m_before(*model), m_region(regionOf(*model, selection)), m_shapes(inferShapes(*model)), m_edit(model) {
        if (opset() < kOldestOpset)
            fail("This needs opset {} or later, and the model uses {}.", kOldestOpset, opset());
    }

    Enclosed conditional(const std::map<TensorId, TensorId>& passedThrough, TensorId condition) {
        if (!condition) {
            const Function* function = enclosingFunction(m_before, m_region.graph);
            const GraphId graph = function ? function->graph : m_before.mainGraph;
            condition = addTensor(graph, "condition");
            m_edit.addInput(graph, condition, {ElementType::Bool, Dims{}});
        }
        const GraphId ifTrue = m_edit.addGraph("then");
        const GraphId ifFalse = m_edit.addGraph("else");
        const TensorMap inner = copyOpsInto(ifTrue, {});
        for (const TensorId result : m_region.outputs) {
            const auto passed = passedThrough.find(result);
            addOutput(ifTrue, inner.at(result), result);
            addOutput(ifFalse,
                      passed != passedThrough.end() ? addOp(ifFalse, "Identity", {passed->second})
                                                    : addZeros(ifFalse, result),
                      result);
        }
        return replaceBy(
            {.type = "If", .operands = {condition}, .attributes = {{"then_branch", ifTrue}, {"else_branch", ifFalse}}},
            m_region.outputs);
    }

    Enclosed loop(const std::map<TensorId, TensorId>& fedBack, int64_t trips) {
        const GraphId body = m_edit.addGraph("body");
        const ValueType truth{ElementType::Bool, Dims{}};
        m_edit.addInput(body, addTensor(body, "iteration"), {ElementType::Int64, Dims{}});
        const TensorId goesOn = addTensor(body, "goes_on");
        m_edit.addInput(body, goesOn, truth);
        m_edit.addOutput(body, addOp(body, "Identity", {goesOn}), truth);

        Op op{.type = "Loop",
              .operands = {addConstant(m_region.graph, "trips", Array::scalar(trips)), {}},
              .attributes = {{"body", body}}};
        std::vector<TensorId> results = m_region.outputs;
        const auto stacked =
            std::ranges::stable_partition(results, [&](TensorId result) { return fedBack.contains(result); });
        TensorMap carried;
        for (const TensorId result : std::span(results.begin(), stacked.begin())) {
            op.operands.push_back(fedBack.at(result));
            carried[fedBack.at(result)] = addInput(body, fedBack.at(result));
        }
        const TensorMap inner = copyOpsInto(body, carried);
        for (const TensorId result : results)
            addOutput(body, inner.at(result), result);
        return replaceBy(std::move(op), results);
    }

    // Each item gets back a first axis of size 1, so the ops see the ranks that they were written for.
    Enclosed scan() {
        const GraphId body = m_edit.addGraph("body");
        Op op{.type = "Scan"};
        TensorMap items;
        for (const TensorId input : m_region.inputs) {
            const auto& dims = m_shapes.type(input).dims;
            if (isLiteral(m_before, input) || !dims || dims->empty() ||
                (!op.operands.empty() && dims->front() != m_shapes.type(op.operands[0]).dims->front()))
                continue;
            op.operands.push_back(input);
            items[input] = addAxisOp(body, "Unsqueeze", addInput(body, input));
        }
        if (op.operands.empty())
            fail("A Scan needs an input of known shape with at least one axis, and these ops read none.");
        const TensorMap inner = copyOpsInto(body, items);
        for (const TensorId result : m_region.outputs)
            addOutput(body, addAxisOp(body, "Squeeze", inner.at(result)), result);
        op.attributes = {{"body", body}, {"num_scan_inputs", std::ssize(op.operands)}};
        return replaceBy(std::move(op), m_region.outputs);
    }

private:
    int64_t opset() const { return opsetVersion(opsetsAt(m_before, m_region.graph)); }
    TensorId addTensor(GraphId graph, const std::string& name) {
        return m_edit.addTensor(graph, m_edit.uniqueTensorName(name));
    }
    TensorId addConstant(GraphId graph, const std::string& name, Array array) {
        return m_edit.addWeights(graph, m_edit.uniqueTensorName(name), store(std::move(array)));
    }

    // Bodies state element types only, which leaves shapes free to follow later edits.
    ValueType looseTypeOf(TensorId like) const {
        ValueType type = m_shapes.type(like);
        type.dims.reset();
        return type;
    }

    TensorId addInput(GraphId body, TensorId like) {
        const TensorId input = addTensor(body, m_before[like].name);
        m_edit.addInput(body, input, looseTypeOf(like));
        return input;
    }

    void addOutput(GraphId body, TensorId tensor, TensorId like) { m_edit.addOutput(body, tensor, looseTypeOf(like)); }

    TensorId addOp(GraphId graph, const std::string& type, std::vector<TensorId> operands,
                   std::vector<Attribute> attributes = {}) {
        return GraphBuilder(m_edit, {.graph = graph, .namesOps = true})
            .addOp(type, std::move(operands), std::move(attributes));
    }

    TensorId addAxisOp(GraphId graph, const std::string& type, TensorId operand) {
        if (opset() < kAxesAsOperandOpset)
            return addOp(graph, type, {operand}, {{"axes", Shape{0}}});
        return addOp(graph, type, {operand, addConstant(graph, "first_axis", Array::list(Shape{0}))});
    }

    // A size that varies is read off an input that has it.
    TensorId addSize(GraphId graph, const Dim& size) {
        for (const TensorId input : m_region.inputs) {
            const Dims dims = m_shapes.type(input).dims.value_or(Dims{});
            if (const int64_t axis = std::ranges::find(dims, size) - dims.begin();
                axis < std::ssize(dims) && !size.symbols().empty())
                return addOp(graph, "Gather",
                             {addOp(graph, "Shape", {input}), addConstant(graph, "axis", Array::list(Shape{axis}))});
        }
        return addConstant(graph, "size", Array::list(Shape{size.number().value_or(1)}));
    }

    TensorId addZeros(GraphId graph, TensorId like) {
        const ValueType& type = m_shapes.type(like);
        if (!type.isKnown() || !type.isTensor() || !type.dims)
            throw Error(
                problemAt(m_before, like, "Its shape is not known, so the other branch cannot fill it with zeros."));
        const auto addSizes = [&] {
            std::vector<TensorId> sizes;
            for (const Dim& size : *type.dims)
                sizes.push_back(addSize(graph, size));
            return addOp(graph, "Concat", sizes, {{"axis", int64_t{0}}});
        };
        const TensorId shape = type.shape() ? addConstant(graph, "shape", Array::list(*type.shape())) : addSizes();
        return addOp(graph, "ConstantOfShape", {shape}, {{"value", store(Array::zeros(type.element, {1}))}});
    }

    TensorMap copyOpsInto(GraphId body, TensorMap tensors) {
        for (const TensorId input : m_region.inputs)
            tensors.emplace(input, input);
        OpCopier copier(m_edit, m_before);
        for (const OpId op : m_region.ops)
            copier.copyOp(op, body, tensors);
        return tensors;
    }

    Enclosed replaceBy(Op op, const std::vector<TensorId>& results) {
        op.name = m_edit.uniqueOpName(lowerCase(op.type));
        const OpId id = m_edit.addOp(m_region.graph, std::move(op), m_region.ops.back());
        inheritOrdering(m_edit, m_region.ops, id);
        m_edit.setResults(id, results);
        for (const OpId replaced : m_region.ops | std::views::reverse)
            m_edit.removeOp(replaced);
        Enclosed enclosed{m_edit.finish(), id};
        requireAnOrder(*enclosed.model);
        return enclosed;
    }

    const Model& m_before;
    Region m_region;
    Shapes m_shapes;
    ModelEdit m_edit;
};

} // namespace

Result<Enclosed> makeConditional(const Snapshot& model, std::span<const OpId> selection,
                                 const std::map<TensorId, TensorId>& passedThrough, TensorId condition) {
    return attempt([&] { return Encloser(model, selection).conditional(passedThrough, condition); });
}

Result<std::map<TensorId, TensorId>> matchingInputs(const Model& model, std::span<const OpId> selection) {
    return attempt([&] {
        Region region = regionOf(model, selection);
        const Shapes shapes = inferShapes(model);
        std::map<TensorId, TensorId> matches;
        for (const TensorId result : region.outputs | std::views::reverse) {
            const auto match = std::ranges::find_if(region.inputs, [&](TensorId input) {
                return !isLiteral(model, input) && shapes.type(input).isKnown() &&
                       shapes.type(input) == shapes.type(result);
            });
            if (match != region.inputs.end()) {
                matches[result] = *match;
                region.inputs.erase(match);
            }
        }
        return matches;
    });
}

Result<Enclosed> makeLoop(const Snapshot& model, std::span<const OpId> selection, int64_t trips) {
    return attempt([&] { return Encloser(model, selection).loop(orFail(matchingInputs(*model, selection)), trips); });
}

Result<Enclosed> makeScan(const Snapshot& model, std::span<const OpId> selection) {
    return attempt([&] { return Encloser(model, selection).scan(); });
}

} // namespace tensorloom
