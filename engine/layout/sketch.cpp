#include "engine/layout/sketch.h"

#include "engine/graph/annotations.h"
#include "engine/graph/calls.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/onnx/schema.h"

#include <cmath>
#include <unordered_map>
#include <utility>

namespace tensorloom::layout {
namespace {

constexpr int64_t kSmallConstant = 64; // elements
constexpr size_t kMostSharers = 4;     // beyond this, an exporter has merged weights that happen to be equal

std::optional<Point> pointOf(const std::optional<Position>& position) {
    constexpr double kFarthest = 1e9;
    if (!position || !(std::abs(position->x) < kFarthest && std::abs(position->y) < kFarthest))
        return std::nullopt;
    return Point{position->x, position->y};
}

class Sketcher {
public:
    Sketcher(const Model& model, GraphId graph, Groups groups, const Options& options)
        : m_model(model), m_graph(graph), m_options(options), m_diagram(m_sketch.diagram),
          m_sources(model.tensors.capacity()), m_passedWeights(inputsForWeights(model, graph)) {
        m_diagram.graph = graph;
        m_diagram.groups = std::move(groups);
        m_diagram.boxByOp.assign(model.ops.capacity(), -1);
        m_diagram.boxByTensor.assign(model.tensors.capacity(), -1);
    }

    Sketch sketch() {
        const Graph& graph = m_model[m_graph];
        for (const Declaration& input : graph.inputs)
            if (input.tensor && !m_model[input.tensor].data &&
                (!m_passedWeights.contains(input.tensor) || m_model[input.tensor].readers.empty()))
                sourceOf(input.tensor);
        addOpsAndGroups();
        for (const OpId op : m_diagram.groups.order)
            wireOperands(op);
        for (const Declaration& output : graph.outputs)
            addOutput(output.tensor);

        // Literals that nothing has shown so far stand alone.
        for (const OpId op : graph.ops) {
            if (m_diagram.boxOf(op) >= 0)
                continue;
            const TensorId result = m_model[op].result(0);
            m_diagram.boxByOp[op.index] = m_diagram.boxOf(result) >= 0 ? m_diagram.boxOf(result) : addLiteralOp(op, -1);
        }
        for (const TensorId weights : graph.weights)
            if (m_diagram.boxOf(weights) < 0)
                sourceOf(weights);
        // Positions that were chosen without the tensors' boxes leave no room for them.
        if (m_options.drawsTensors)
            std::ranges::fill(m_sketch.positions, std::nullopt);
        return std::move(m_sketch);
    }

private:
    void addOpsAndGroups() {
        const Groups& groups = m_diagram.groups;
        const std::vector<GroupLook> looks = chooseLooks(m_model, groups, m_options);
        std::vector<int> frames(groups.all.size());     // the innermost frame around each group's contents
        std::vector<int> foldedInto(groups.all.size()); // the folded group that hides them
        for (int index = 0; index < std::ssize(groups.all); ++index) {
            const int parent = groups.all[index].parent;
            frames[index] = parent < 0 ? -1 : frames[parent];
            foldedInto[index] = looks[index] == GroupLook::Folded ? index : parent < 0 ? -1 : foldedInto[parent];
            if (looks[index] != GroupLook::Framed)
                continue;
            const int around = std::exchange(frames[index], static_cast<int>(m_diagram.frames.size()));
            m_sketch.frameParents.push_back(around);
            m_diagram.frames.push_back({.group = index, .depth = around < 0 ? 0 : m_diagram.frames[around].depth + 1});
        }

        for (int place = 0; place < std::ssize(groups.order);) {
            const int innermost = groups.innermost[place];
            const int frame = innermost < 0 ? -1 : frames[innermost];
            if (innermost >= 0 && foldedInto[innermost] >= 0) {
                addFolded(foldedInto[innermost], frame);
                place = groups.all[foldedInto[innermost]].end;
            } else {
                addOp(groups.order[place++], frame);
            }
        }
    }

    void addFolded(int index, int frame) {
        const Group& group = m_diagram.groups.all[index];
        const auto placed = m_options.folds.positions.find(group.key);
        const int box =
            m_sketch.addBox({.kind = BoxKind::Group, .group = index}, frame,
                            placed == m_options.folds.positions.end() ? std::nullopt : std::optional(placed->second));
        for (const OpId op : m_diagram.groups.opsOf(group)) {
            m_diagram.boxByOp[op.index] = box;
            for (const TensorId result : m_model[op].results)
                if (result)
                    m_diagram.boxByTensor[result.index] = box;
        }
    }

    int addOp(OpId id, int frame) {
        const Op& op = m_model[id];
        const int box = m_sketch.addBox({.op = id, .follows = annotationsOf(op).follows.value_or(false)}, frame,
                                        pointOf(annotationsOf(op).position));
        m_diagram.boxByOp[id.index] = box;
        for (int index = 0; index < std::ssize(op.results); ++index) {
            const TensorId result = op.results[index];
            if (!result)
                continue;
            offer(result, box, index);
            if (m_options.drawsTensors) {
                const WireEnd from = m_sources[result.index];
                const int node =
                    m_sketch.addBox({.kind = BoxKind::Tensor, .tensor = result, .inputs = {{result}}}, frame);
                m_sketch.addWire({result, from, {node, 0}});
                offer(result, node);
            }
        }
        return box;
    }

    int addLiteralOp(OpId op, int frame) {
        const int box = addOp(op, frame);
        if (const TensorId operand = m_model[op].operand(0))
            addRow(box, {operand, 0});
        return box;
    }

    // Gives the box an output pin from which the tensor's wires will start.
    void offer(TensorId tensor, int box, int index = -1) {
        std::vector<Pin>& pins = m_diagram.boxes[box].outputs;
        m_sources[tensor.index] = {box, static_cast<int>(pins.size())};
        m_diagram.boxByTensor[tensor.index] = box;
        pins.push_back({tensor, index});
    }

    // Adds the pin or the box that the tensor comes from, on first need. No box for a tensor that nothing defines.
    WireEnd sourceOf(TensorId id, int frame = -1) {
        const Tensor& tensor = m_model[id];
        if (m_sources[id.index].box >= 0 || !isDefined(tensor))
            return m_sources[id.index];
        const OpId producer = tensor.graph == m_graph ? tensor.producer.op : OpId{};
        if (!producer) {
            const BoxKind kind = tensor.data ? BoxKind::Weights : BoxKind::Input;
            const auto position =
                tensor.graph == m_graph ? pointOf(annotationsOf(tensor).sourcePosition) : std::nullopt;
            offer(id, m_sketch.addBox({.kind = kind, .tensor = id}, frame, position));
        } else if (makesLiteral(m_model, producer)) {
            addLiteralOp(producer, frame);
        } else {
            offer(id, m_diagram.boxOf(producer));
        }
        return m_sources[id.index];
    }

    // Shared weights, and a single number that the user has chosen to train, such as the w of w·x + b.
    bool deservesOwnBox(TensorId id) const {
        const Tensor& tensor = m_model[id];
        if (tensor.data && tensor.data->shape().empty() && annotationsOf(tensor).trainable == true)
            return true;
        return tensor.data && isFloat(tensor.data->type()) && tensor.data->shape().size() > 1 &&
               tensor.data->size() > kSmallConstant && tensor.readers.size() <= kMostSharers &&
               std::ranges::any_of(tensor.readers, [&](Port reader) {
                   const int box = m_diagram.boxOf(reader.op);
                   return box >= 0 && box != m_diagram.boxOf(tensor.readers[0].op) && !makesLiteral(m_model, reader.op);
               });
    }

    void addRow(int box, Row row) {
        if (m_diagram.boxes[box].kind == BoxKind::Op && row.operand >= 0)
            m_diagram.boxes[box].rows.push_back(row);
        const OpId producer = m_model[row.tensor].producer.op;
        for (const TensorId tensor : {row.tensor, producer ? m_model[producer].operand(0) : TensorId{}})
            if (tensor && m_diagram.boxOf(tensor) < 0)
                m_diagram.boxByTensor[tensor.index] = box;
    }

    int requiredOperands(const Op& op) {
        const auto [known, isNew] = m_requiredOperands.try_emplace(op.domain + ':' + op.type, 0);
        const std::string_view domain = op.isStandard() ? std::string_view() : op.domain;
        if (const Function* function = isNew ? calledFunction(m_model, op) : nullptr)
            known->second = static_cast<int>(m_model[function->graph].inputs.size());
        else if (const OpSchema* schema =
                     isNew ? findOnnxSchema(domain, op.type, opsetVersion(opsetsAt(m_model, m_graph), domain))
                           : nullptr)
            for (int index = 0; index < std::ssize(schema->operands); ++index)
                if (const PortSchema& port = schema->operands[index]; port.arity != PortSchema::Arity::Optional)
                    known->second = index + (port.arity == PortSchema::Arity::Variadic ? port.fewest : 1);
        return known->second;
    }

    // The operands of an op with a body have to go with that body's inputs.
    bool takesAList(const Op& op) {
        const auto [known, isNew] = m_takesAList.try_emplace(op.domain + ':' + op.type, false);
        if (const OpSchema* schema = isNew && op.isStandard() && bodiesOf(op).empty()
                                         ? findOnnxSchema({}, op.type, opsetVersion(opsetsAt(m_model, m_graph)))
                                         : nullptr)
            known->second = schema->operands.size() == 1 && schema->operands[0].arity == PortSchema::Arity::Variadic;
        return known->second;
    }

    void wireOperands(OpId id) {
        const Op& op = m_model[id];
        const int box = m_diagram.boxOf(id);
        const int required = m_diagram.boxes[box].kind == BoxKind::Op ? requiredOperands(op) : 0;
        for (int index = 0; index < std::max<int>(required, std::ssize(op.operands)); ++index) {
            if (op.operand(index))
                wireOperand(box, op.operand(index), {id, index});
            else if (index < required)
                m_diagram.boxes[box].inputs.push_back({.index = index});
        }
        if (required > 0 && std::ssize(op.operands) >= required && op.operands.back() && takesAList(op))
            m_diagram.boxes[box].inputs.push_back({.index = static_cast<int>(op.operands.size()), .isSpare = true});
        if (!bodiesOf(op).empty())
            for (const TensorId captured : capturedBy(m_model, id))
                wireOperand(box, captured, {{}, -1});
    }

    void wireOperand(int box, TensorId tensor, Port reader) {
        const bool isFolded = m_diagram.boxes[box].kind == BoxKind::Group;
        const bool isWeights = isLiteral(m_model, tensor) || m_passedWeights.contains(tensor);
        if (isWeights && (isFolded || !m_options.drawsTensors) && !deservesOwnBox(tensor)) {
            addRow(box, {tensor, reader.index});
            return;
        }
        if (isFolded) {
            const bool isInner = !isWeights && m_diagram.boxOf(tensor) == box;
            if (isInner || !m_foldedInputs.emplace(box, tensor).second)
                return;
            reader = {{}, -1};
        }
        const WireEnd from =
            sourceOf(tensor, isWeights && m_model[tensor].readers.size() == 1 ? m_sketch.boxFrames[box] : -1);
        std::vector<Pin>& pins = m_diagram.boxes[box].inputs;
        pins.push_back({tensor, reader.index});
        // Ops and groups got their boxes in canonical order, in which only a cycle leads back.
        const bool isComputed = !isWeights && m_model[tensor].graph == m_graph && m_model[tensor].producer.op;
        if (from.box >= 0)
            m_sketch.addWire({tensor, from, {box, static_cast<int>(pins.size()) - 1}, reader.op ? reader : Port{}},
                             isComputed && from.box >= box);
    }

    void addOutput(TensorId tensor) {
        if (!tensor)
            return;
        const WireEnd from = sourceOf(tensor);
        const bool isFirst = m_outputs.insert(tensor).second;
        const int box =
            m_sketch.addBox({.kind = BoxKind::Output, .tensor = tensor, .inputs = {{tensor}}}, -1,
                            isFirst ? pointOf(annotationsOf(m_model[tensor]).outputPosition) : std::nullopt);
        if (from.box >= 0)
            m_sketch.addWire({tensor, from, {box, 0}});
    }

    const Model& m_model;
    GraphId m_graph;
    const Options& m_options;
    Sketch m_sketch;
    Diagram& m_diagram;
    std::vector<WireEnd> m_sources;               // by tensor index
    std::unordered_set<TensorId> m_passedWeights; // inputs of a function, drawn as the weights that they are
    std::set<std::pair<int, TensorId>> m_foldedInputs;
    std::set<TensorId> m_outputs;
    std::unordered_map<std::string, int> m_requiredOperands; // by domain and type
    std::unordered_map<std::string, bool> m_takesAList;
};

} // namespace

Sketch sketchGraph(const Model& model, GraphId graph, Groups groups, const Options& options) {
    return Sketcher(model, graph, std::move(groups), options).sketch();
}

} // namespace tensorloom::layout
