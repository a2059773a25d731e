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
        m_diagram.pagedAway.resize(model.ops.capacity());
        m_drawsLayers =
            m_diagram.groups.layers && options.folds.byDefault != FoldState::Default::Unfolded && !options.drawsTensors;
    }

    Sketch sketch() {
        const Graph& graph = m_model[m_graph];
        for (const std::vector<TensorId>& bundle : m_drawsLayers ? bundlesOf(m_model, graph.inputs) : Bundles()) {
            if (m_passedWeights.contains(bundle.front()))
                continue;
            const WireEnd source = sourceOf(bundle.front());
            m_diagram.boxes[source.box].bundle = bundle;
            for (const TensorId tensor : bundle)
                m_diagram.boxByTensor[tensor.index] = (m_sources[tensor.index] = source).box;
        }
        for (const Declaration& input : graph.inputs)
            if (input.tensor && !m_model[input.tensor].data &&
                (!m_passedWeights.contains(input.tensor) || m_model[input.tensor].readers.empty()))
                sourceOf(input.tensor);
        addOpsAndGroups();
        for (const OpId op : m_diagram.groups.order)
            if (!m_diagram.isPagedAway(op))
                wireOperands(op);
        for (const PagedStack& stack : m_stacks)
            wireOtherPages(stack);
        for (const std::vector<TensorId>& bundle : m_drawsLayers ? bundlesOf(m_model, graph.outputs) : Bundles())
            addOutputs(bundle);
        for (const Declaration& output : graph.outputs)
            if (!m_bundledOutputs.contains(output.tensor))
                addOutput(output.tensor);

        for (int box = 0; box < std::ssize(m_diagram.boxes); ++box)
            offerLooseEnd(box);

        // Literals that nothing has shown so far stand alone.
        for (const OpId op : graph.ops) {
            if (m_diagram.boxOf(op) >= 0)
                continue;
            const TensorId result = m_model[op].result(0);
            m_diagram.boxByOp[op.index] = m_diagram.boxOf(result) >= 0 ? m_diagram.boxOf(result) : addLiteralOp(op, -1);
        }
        addUnusedWeights(graph);
        // Positions that were chosen without the tensors' boxes leave no room for them.
        if (m_options.drawsTensors || m_options.runsAcross)
            std::ranges::fill(m_sketch.positions, std::nullopt);
        return std::move(m_sketch);
    }

private:
    using Bundles = std::vector<std::vector<TensorId>>;

    struct PagedStack {
        const LayerBox* stack = nullptr;
        const LayerBox* shown = nullptr;
        TensorId entry; // what flows into its first instance
        int page = 0;
    };

    const LayerTree& layers() const { return *m_diagram.groups.layers; }

    bool liesIn(const LayerBox& outer, OpId op) const {
        const LayerBox* box = layers().boxOf(op);
        return box && outer.begin <= box->begin && box->end <= outer.end;
    }

    void page(const Group& group) {
        const LayerBox& stack = *group.layer;
        const LayerBox& shown = layers().boxes[stack.children[pageOf(group, m_options.folds)]];
        m_stacks.push_back({&stack, &shown, inputOf(m_model, layers(), layers().boxes[stack.children.front()]),
                            pageOf(group, m_options.folds)});
        for (const OpId op : layers().opsOf(stack))
            m_diagram.pagedAway[op.index] = !liesIn(shown, op);
    }

    void assignCounterparts(const PagedStack& paged) {
        for (int place = paged.stack->begin; place < paged.stack->end;) {
            const LayerBox& own = *layers().boxOf(layers().order[place]);
            const LayerBox* shown = &own;
            while (layers().stackAround(*shown) != paged.stack)
                shown = layers().stackAround(*shown);
            shown = &layers().counterpartOf(*shown, paged.page);
            if (m_diagram.isPagedAway(layers().order[place]) && !liesIn(*paged.shown, layers().order[place]))
                hideIn(m_diagram.boxOf(layers().opsOf(*shown).back()), layers().opsOf(own));
            place = own.end;
        }
    }

    void addOpsAndGroups() {
        const Groups& groups = m_diagram.groups;
        const std::vector<GroupLook> looks = chooseLooks(m_model, groups, m_options);
        std::vector<int> frames(groups.all.size());     // the innermost frame around each group's contents
        std::vector<int> foldedInto(groups.all.size()); // the folded group that hides them
        for (int index = 0; index < std::ssize(groups.all); ++index) {
            const int parent = groups.all[index].parent;
            frames[index] = parent < 0 ? -1 : frames[parent];
            foldedInto[index] = looks[index] == GroupLook::Folded ? index : parent < 0 ? -1 : foldedInto[parent];
            if (looks[index] == GroupLook::Paged)
                page(groups.all[index]);
            else if (looks[index] != GroupLook::Framed)
                continue;
            const int around = std::exchange(frames[index], static_cast<int>(m_diagram.frames.size()));
            m_sketch.frameParents.push_back(around);
            m_diagram.frames.push_back({.group = index, .depth = around < 0 ? 0 : m_diagram.frames[around].depth + 1});
        }

        for (int place = 0; place < std::ssize(groups.order);) {
            const int innermost = groups.innermost[place];
            const int frame = innermost < 0 ? -1 : frames[innermost];
            if (m_diagram.isPagedAway(groups.order[place])) {
                ++place;
            } else if (innermost >= 0 && foldedInto[innermost] >= 0) {
                addFolded(foldedInto[innermost], frame);
                place = groups.all[foldedInto[innermost]].end;
            } else {
                addOp(groups.order[place++], frame);
            }
        }
        for (const PagedStack& stack : m_stacks | std::views::reverse)
            assignCounterparts(stack);
    }

    void addFolded(int index, int frame) {
        const Group& group = m_diagram.groups.all[index];
        const auto placed = m_options.folds.positions.find(group.key);
        const int box =
            m_sketch.addBox({.kind = BoxKind::Group, .group = index}, frame,
                            placed == m_options.folds.positions.end() ? std::nullopt : std::optional(placed->second));
        m_diagram.boxes[box].holder = group.layer ? group.layer->holder : OpId{};
        m_diagram.boxes[box].follows = annotationsOf(m_model[group.key.last]).follows.value_or(false);
        hideIn(box, m_diagram.groups.opsOf(group));
    }

    // A layer that nothing reads yet has a pin to go on from.
    void offerLooseEnd(int box) {
        const int group = m_diagram.boxes[box].group;
        if (group < 0 || !m_diagram.boxes[box].outputs.empty() || isPlumbing(box))
            return;
        if (const TensorId result = m_model[m_diagram.groups.all[group].key.last].result(0);
            result && isUnused(m_model, result))
            offer(result, box);
    }

    void hideIn(int box, std::span<const OpId> ops) {
        for (const OpId op : ops) {
            m_diagram.boxByOp[op.index] = box;
            for (const TensorId result : m_model[op].results)
                if (result)
                    m_diagram.boxByTensor[result.index] = box;
        }
    }

    // An op that is a whole layer is drawn as that, unless the user has added it or has been looking at it as an op.
    const LayerBox* layerOf(OpId op) const {
        const LayerBox* layer = m_drawsLayers ? layers().boxOf(op) : nullptr;
        if (!layer || layer->size() > 1 || !layer->def->recognise || annotationsOf(m_model[op]).bypass)
            return nullptr;
        if (const auto chosen = m_options.folds.isFolded.find({op, op}); chosen != m_options.folds.isFolded.end())
            return chosen->second ? layer : nullptr;
        const Diagram* previous = m_options.previous.get();
        if (!previous || previous->folds.byDefault != m_options.folds.byDefault)
            return layer;
        const auto isNew = [&](OpId each) { return previous->boxOf(each) < 0; };
        const LayerBox* block = layers().parentOf(*layer);
        if (isNew(op) && (layer->def->hasObscureOp ||
                          (block && isNew(layers().opsOf(*block).front()) && isNew(layers().opsOf(*block).back()))))
            return layer;
        const int box = std::max(previous->boxOf(op), previous->boxOf(m_model[op].result(0))); // it may be rebuilt
        if (box >= 0 && previous->boxOf(op) < 0)
            return previous->boxes[box].group >= 0 || previous->boxes[box].layer ? layer : nullptr;
        return box >= 0 && (previous->boxes[box].op != op || previous->boxes[box].layer) ? layer : nullptr;
    }

    int addOp(OpId id, int frame) {
        const Op& op = m_model[id];
        const int box =
            m_sketch.addBox({.op = id, .layer = layerOf(id), .follows = annotationsOf(op).follows.value_or(false)},
                            frame, pointOf(annotationsOf(op).position));
        m_diagram.boxByOp[id.index] = box;
        if (const LayerBox* own = m_options.layers ? m_options.layers->boxOf(id) : nullptr; own && own->holder == id)
            m_diagram.boxes[box].holder = id;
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
            offerFromInside(id, producer);
        }
        return m_sources[id.index];
    }

    // Tensors share a pin where they would look the same.
    void offerFromInside(TensorId tensor, OpId producer) {
        const int box = m_diagram.boxOf(producer);
        const TensorId likeness = isPlumbing(box)                          ? TensorId{}
                                  : m_model[producer].is(Trait::Quantises) ? m_model[producer].operand(0)
                                                                           : tensor;
        const bool hasOwnPins = m_diagram.boxes[box].kind == BoxKind::Op && !m_diagram.boxes[box].outputs.empty();
        const auto [pin, isNew] = m_foldedOutputs.try_emplace(
            {box, likeness}, hasOwnPins ? 0 : static_cast<int>(m_diagram.boxes[box].outputs.size()));
        if (isNew && !hasOwnPins)
            offer(tensor, box);
        m_sources[tensor.index] = {box, pin->second};
    }

    bool isPlumbing(int box) const {
        const int group = box < 0 ? -1 : m_diagram.boxes[box].group;
        return group >= 0 && m_diagram.groups.all[group].layer && m_diagram.groups.all[group].layer->def == &kPlumbing;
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
        if (m_diagram.boxes[box].kind == BoxKind::Op && !m_diagram.boxes[box].layer && row.operand >= 0)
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
        if (isWeights && (isFolded || !m_options.drawsTensors) &&
            (!deservesOwnBox(tensor) || (m_drawsLayers && (isFolded || m_diagram.boxes[box].layer)))) {
            addRow(box, {tensor, reader.index});
            return;
        }
        if (isFolded && !isWeights && (m_diagram.boxOf(tensor) == box || onlyGivesSizes(tensor, reader)))
            return;
        const TensorId source =
            m_diagram.isPagedAway(m_model[tensor].producer.op) ? acrossPages(tensor, reader.op) : tensor;
        const WireEnd from =
            source ? sourceOf(source, isWeights && m_model[tensor].readers.size() == 1 ? m_sketch.boxFrames[box] : -1)
                   : WireEnd{};
        if (isFolded && (!source || !m_foldedInputs.emplace(box, from.box, from.pin).second))
            return;
        addWire(tensor, from, box, isFolded ? Port{{}, -1} : reader);
    }

    void addWire(TensorId tensor, WireEnd from, int box, Port reader) {
        std::vector<Pin>& pins = m_diagram.boxes[box].inputs;
        pins.push_back({tensor, reader.index});
        if (from.box < 0)
            return;
        // Ops and groups got their boxes in an order in which only a cycle leads back.
        const Box& source = m_diagram.boxes[from.box];
        const bool isComputed = (source.kind == BoxKind::Op && !makesLiteral(m_model, source.op)) ||
                                source.kind == BoxKind::Group || source.kind == BoxKind::Tensor;
        m_sketch.addWire(
            {.tensor = tensor,
             .from = from,
             .to = {box, static_cast<int>(pins.size()) - 1},
             .reader = reader.op ? reader : Port{},
             .bundled = static_cast<int>(std::max(source.bundle.size(), m_diagram.boxes[box].bundle.size())),
             .isQuiet = isPlumbing(from.box)},
            isComputed && from.box >= box && !isLiteral(m_model, tensor));
    }

    // Such a wire into a folded box would tell a reader nothing.
    bool onlyGivesSizes(TensorId tensor, Port reader) const {
        if (!m_drawsLayers || !reader.op)
            return false;
        const int source = m_diagram.boxOf(tensor);
        const bool isWanted = isPlumbing(m_diagram.boxOf(reader.op)) && m_model[tensor].isInput &&
                              m_model[tensor].readers.size() == 1 && m_diagram.boxes[source].bundle.empty();
        return (m_model[reader.op].reads(OperandRole::Measured, reader.index) && !isWanted) ||
               layers().onlyConfigures[tensor.index];
    }

    // The instance on show takes the place of the whole stack, so it starts from what the first one does.
    TensorId acrossPages(TensorId tensor, OpId reader) const {
        const OpId producer = m_model[tensor].producer.op;
        for (const PagedStack& paged : m_stacks)
            if (liesIn(*paged.stack, producer) && (!reader || liesIn(*paged.stack, reader)))
                return layers().boxOf(producer)->end == paged.shown->begin ||
                               layers().boxes[layers().boxOf(producer)->parent].end == paged.shown->begin
                           ? paged.entry
                           : TensorId{};
        return tensor;
    }

    // What only the instances that are not on show read is wired to their counterparts.
    void wireOtherPages(const PagedStack& paged) {
        std::set<int> sources;
        for (const Wire& wire : m_diagram.wires)
            if (const Box& to = m_diagram.boxes[wire.to.box];
                liesIn(*paged.stack, to.group >= 0 ? m_diagram.groups.all[to.group].key.first : to.op))
                sources.insert(wire.from.box);
        for (const OpId op : layers().opsOf(*paged.stack))
            for (const auto [index, tensor] : std::views::enumerate(m_model[op].operands)) {
                if (!tensor || !m_diagram.isPagedAway(op))
                    continue;
                if (isLiteral(m_model, tensor) || m_passedWeights.contains(tensor))
                    addRow(m_diagram.boxOf(op), {tensor, -1});
                else if (!liesIn(*paged.stack, m_model[tensor].producer.op) &&
                         !onlyGivesSizes(tensor, {op, static_cast<int>(index)}) &&
                         sources.insert(sourceOf(tensor).box).second)
                    addWire(tensor, sourceOf(tensor), m_diagram.boxOf(op), {{}, -1});
            }
    }

    void addUnusedWeights(const Graph& graph) {
        std::vector<TensorId> unused;
        std::ranges::copy_if(graph.weights, std::back_inserter(unused),
                             [&](TensorId weights) { return m_diagram.boxOf(weights) < 0; });
        const auto isPlaced = [&](TensorId weights) {
            return annotationsOf(m_model[weights]).sourcePosition.has_value();
        };
        const bool isBundle =
            m_drawsLayers && unused.size() >= kFewestInABundle && std::ranges::none_of(unused, isPlaced);
        for (const TensorId weights : unused)
            if (isBundle)
                m_diagram.boxByTensor[weights.index] = sourceOf(unused.front()).box;
            else
                sourceOf(weights);
        if (isBundle)
            m_diagram.boxes[m_diagram.boxOf(unused.front())].bundle = std::move(unused);
    }

    void addOutputs(const std::vector<TensorId>& bundle) {
        const int box = m_sketch.addBox({.kind = BoxKind::Output, .tensor = bundle.front(), .bundle = bundle}, -1,
                                        pointOf(annotationsOf(m_model[bundle.front()]).outputPosition));
        m_bundledOutputs.insert_range(bundle);
        std::set<int> sources;
        for (const bool isPagedAway : {false, true})
            for (const TensorId tensor : bundle)
                if (m_diagram.isPagedAway(m_model[tensor].producer.op) == isPagedAway &&
                    !(isPagedAway && !sources.empty()) && sources.insert(m_diagram.boxOf(tensor)).second)
                    addWire(tensor, sourceOf(tensor), box, {{}, -1});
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
    bool m_drawsLayers = false;
    std::vector<PagedStack> m_stacks;
    std::set<std::tuple<int, int, int>> m_foldedInputs;      // the box, and the box and pin that the wire leaves
    std::map<std::pair<int, TensorId>, int> m_foldedOutputs; // pins
    std::set<TensorId> m_bundledOutputs;
    std::set<TensorId> m_outputs;
    std::unordered_map<std::string, int> m_requiredOperands; // by domain and type
    std::unordered_map<std::string, bool> m_takesAList;
};

} // namespace

Sketch sketchGraph(const Model& model, GraphId graph, Groups groups, const Options& options) {
    return Sketcher(model, graph, std::move(groups), options).sketch();
}

} // namespace tensorloom::layout
