#include "engine/layers/layer_tree.h"

#include "engine/base/limits.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/layers/catalogue/catalogue.h"
#include "engine/layers/partition.h"
#include "engine/layers/structure.h"
#include "engine/outline/modules.h"

namespace tensorloom {
namespace layers {
namespace {

using InnerTrees = std::map<GraphId, std::shared_ptr<const LayerTree>>;

LayerTree findTree(const Model& model, GraphId graph, const Shapes& shapes, const std::stop_token& stop,
                   InnerTrees& known, int depth);

std::string quantisationOf(const Recogniser& found, const Unit& unit) {
    for (const OpId id : unit.ops) {
        const Op& op = found.model[id];
        for (const auto [index, operand] : std::views::enumerate(op.operands)) {
            const bool isTable = index == 0 && found.isLookup(id) && !isFloat(found.shapes.type(operand).element);
            if (!found.isFixed(operand) || found.rankOf(operand) < 2 ||
                !(isTable || op.reads(OperandRole::QuantisedWeights, static_cast<int>(index))))
                continue;
            const ElementType element = found.shapes.type(operand).element;
            return isFloat(element) ? text("float{}", bitsOf(element))
                                    : text("int{}", op.integer("bits", bitsOf(element)));
        }
    }
    return {};
}

// What each layer's own ops read and give, before it takes in the glue around it.
auto endsOfUnits(Recogniser& found) {
    std::unordered_map<const Unit*, std::pair<TensorId, TensorId>> ends;
    for (const Unit& unit : found.units()) {
        TensorId input = unit.input;
        for (const OpId op : unit.ops)
            for (const TensorId operand : found.dataOperands(op))
                if (found.unitOf(found.producerOf(operand)) != &unit &&
                    found.source(operand) == found.source(unit.input))
                    input = operand;
        ends[&unit] = {input, unit.output};
    }
    return ends;
}

class TreeMaker {
public:
    TreeMaker(Recogniser& found, const std::stop_token& stop, InnerTrees& known, int depth)
        : m_found(found), m_model(found.model), m_stop(stop), m_known(known), m_depth(depth),
          m_ends(endsOfUnits(found)), m_units(completeUnits(found)), m_modules(findModules(m_model, found.graph)),
          m_unitsInModule(m_modules.modules.size()) {
        for (const Unit* unit : m_units)
            for (int module = moduleOf(*unit); module > 0 && unit->def->recognise;
                 module = m_modules.modules[module].parent)
                ++m_unitsInModule[module];
    }

    LayerTree make() {
        m_tree.graph = m_found.graph;
        m_tree.boxByOp.assign(m_model.ops.capacity(), -1);
        const std::vector<Block> blocks = findBlocks(listSteps());
        const std::vector starts(std::from_range, blocks | std::views::transform(&Block::begin));
        const std::vector<PlumbingBox> plumbing = gatherPlumbing(m_found, m_units, starts);
        m_tree.onlyConfigures.resize(m_model.tensors.capacity());
        for (const OpId op : m_found.order())
            for (const TensorId result : m_model[op].results)
                if (result && !m_found.isData(result))
                    m_tree.onlyConfigures[result.index] =
                        m_found.rankOf(result) <= 1 || (m_found.isFixed(result) && m_found.unitOf(op));
        for (int gap = 0; gap < std::ssize(blocks); ++gap) {
            if (const auto box = std::ranges::find(plumbing, gap, &PlumbingBox::gap); box != plumbing.end())
                addPlumbing(box->ops);
            add(blocks[gap], -1);
        }
        return std::move(m_tree);
    }

private:
    int moduleOf(const Unit& unit) const { return m_modules.moduleOf(unit.ops.front()); }

    // The function that the op calls, or its bodies.
    std::vector<std::shared_ptr<const LayerTree>> treesInside(OpId op) {
        const Function* function = calledFunction(m_model, m_model[op]);
        std::vector<std::shared_ptr<const LayerTree>> trees;
        for (const GraphId graph : function ? std::vector{function->graph} : bodiesOf(m_model[op])) {
            if (m_depth < limits::kNesting &&
                m_known.try_emplace(graph).second) // it stays null while it is being found
                m_known[graph] = std::make_shared<const LayerTree>(
                    findTree(m_model, graph, m_found.shapes, m_stop, m_known, m_depth + 1));
            if (m_known[graph])
                trees.push_back(m_known[graph]);
        }
        return trees;
    }

    LayerDef::Words wordsOf(const Unit& unit) const {
        if (unit.def->describe)
            return unit.def->describe(unit.settings);
        const Op& op = m_model[unit.ops.front()];
        if (op.is(Trait::Quantises))
            return {isFloat(m_found.shapes.type(op.result(0)).element) ? "Dequantise" : "Quantise"};
        if (op.is(Trait::Selects) && op.integer("axis") == 1 && m_found.rankOf(op.operand(0)) == 3)
            if (const std::optional<double> token = m_found.numberIn(op.operand(1)); token == 0 || token == -1)
                return {op.type, token == 0 ? "the first token" : "the last token"};
        const auto areLetters = [](unsigned char a, unsigned char b) { return std::isalpha(a) && std::isalpha(b); };
        return {std::ranges::adjacent_find(op.type, areLetters) == op.type.end() ? "Op " + op.type : op.type};
    }

    // The channels come last where the picture before, or a square one, lies in the middle.
    Shape extentOf(TensorId picture, const Shape& before) const {
        const auto sides = [&](int axis) {
            return Shape{m_found.sizeOf(picture, axis).value_or(0), m_found.sizeOf(picture, axis + 1).value_or(0)};
        };
        const Shape middle = sides(1);
        const Shape last = sides(2);
        const Shape& extent =
            last != before && (middle == before || (middle[0] == middle[1] && last[0] != last[1])) ? middle : last;
        return m_found.rankOf(picture) == 4 && std::ranges::min(extent) > 1 ? extent : Shape();
    }

    std::vector<Step> listSteps() const {
        std::unordered_map<const Unit*, int> numbers;
        std::vector<Step> steps;
        for (const Unit* unit : m_units) {
            std::set<int> reads;
            for (const OpId op : unit->ops)
                for (const TensorId operand : m_found.dataOperands(op))
                    if (const OpId producer = m_found.producerOf(operand);
                        !producer || numbers.contains(m_found.unitOf(producer)))
                        reads.insert(producer ? numbers.at(m_found.unitOf(producer))
                                              : -1 - static_cast<int>(operand.index));
            // Whatever else attention reads is a cache, or what it attends to.
            if (unit->is(kAttention) && reads.size() > 1)
                reads = {*reads.rbegin() >= 0 || m_found.producerOf(unit->input)
                             ? *reads.rbegin()
                             : -1 - static_cast<int>(unit->input.index)};
            Step& step =
                steps.emplace_back(unit->def, wordsOf(*unit), &unit->settings, std::vector(std::from_range, reads));
            step.isWhole = calledFunction(m_model, m_model[unit->ops.front()]) != nullptr;
            step.isSum = unit->is(kResidualSum) || unit->settings.has("residual");
            step.extent = extentOf(
                unit->output, step.reads.empty() || step.reads.back() < 0 ? Shape() : steps[step.reads.back()].extent);
            numbers.emplace(unit, numbers.size());
        }
        return steps;
    }

    int open(LayerBox box, int parent) {
        const int index = static_cast<int>(m_tree.boxes.size());
        box.parent = parent;
        box.begin = box.end = static_cast<int>(m_tree.order.size());
        m_tree.boxes.push_back(std::move(box));
        (parent < 0 ? m_tree.top : m_tree.boxes[parent].children).push_back(index);
        return index;
    }

    void fill(int box, std::vector<OpId> ops) {
        std::ranges::sort(ops, {}, [&](OpId op) { return m_found.placeOf(op); });
        for (const OpId op : ops)
            m_tree.boxByOp[op.index] = box;
        m_tree.order.append_range(ops);
        m_tree.boxes[box].end = static_cast<int>(m_tree.order.size());
    }

    void addPlumbing(const std::vector<OpId>& ops) {
        const bool servesAttention = std::ranges::any_of(ops, [&](OpId op) {
            const TensorId result = m_model[op].result(0);
            return m_found.rankOf(result) >= 2 && std::ranges::any_of(m_model[result].readers, [&](Port reader) {
                       return m_found.unitOf(reader.op) && m_found.unitOf(reader.op)->is(kAttention);
                   });
        });
        fill(open({&kPlumbing, servesAttention ? "Mask and positions" : "Shape arithmetic"}, -1), ops);
    }

    void addUnit(const Unit& unit, int parent) {
        auto [title, summary] = wordsOf(unit);
        const Op& first = m_model[unit.ops.front()];
        const auto isHandedOn = [&](TensorId operand) {
            return operand && m_model[operand].producer.op && isIdentity(m_model[m_model[operand].producer.op]) &&
                   isLiteral(m_model, operand);
        };
        const bool isAlone = unit.ops.size() == 1 && !first.is(Trait::Quantises) &&
                             !first.reads(OperandRole::Measured, 0) && std::ranges::none_of(first.operands, isHandedOn);
        int module = moduleOf(unit);
        for (const OpId op : unit.ops)
            if (m_found.isData(op) && !m_found.isMovement(op) && m_modules.moduleOf(op) > 0)
                module = module > 0 ? m_modules.commonAncestor(module, m_modules.moduleOf(op)) : m_modules.moduleOf(op);
        LayerBox box{unit.is(kOneOp) && !isAlone ? &kOps : unit.def,
                     std::move(title),
                     std::move(summary),
                     m_modules.pathOf(module),
                     quantisationOf(m_found, unit),
                     unit.settings,
                     unit.weights,
                     unit.sides,
                     unit.is(kOneOp) ? familyOf(first) : unit.def->family};
        if (const auto ends = m_ends.find(&unit); ends != m_ends.end())
            std::tie(box.input, box.output) = ends->second;
        if (unit.is(kOneOp))
            box.inside = treesInside(unit.ops.front());
        if (!box.inside.empty())
            box.holder = unit.ops.front();
        box.layers = unit.def->family == OpFamily::Layer ? 1 : 0;
        std::set<std::string> held;
        for (const auto& inside : box.inside) {
            box.layers = std::min(box.layers + inside->layers, limits::kOps);
            for (const LayerBox& inner : inside->layers == 1 ? std::span(inside->boxes) : std::span<const LayerBox>())
                if (inner.layers > 0 && inner.children.empty())
                    held.insert(inner.title);
        }
        if (!box.inside.empty() && box.layers > 0)
            box.summary =
                held.size() == 1 && box.layers <= std::ssize(box.inside) ? *held.begin() : counted(box.layers, "layer");
        m_tree.layers += box.layers;
        fill(open(std::move(box), parent), unit.ops);
    }

    // The module that holds just these layers, if any.
    int moduleAround(const Block& block) const {
        std::optional<int> module;
        int layers = 0;
        for (const Unit* unit : std::span(m_units).subspan(block.begin, block.size())) {
            if (unit->def->recognise && moduleOf(*unit) > 0) {
                module = m_modules.commonAncestor(module.value_or(moduleOf(*unit)), moduleOf(*unit));
                ++layers;
            }
        }
        return module && m_unitsInModule[*module] == layers ? *module : 0;
    }

    // "4 layers · 256 → 512"
    std::string summaryOf(const Block& block, const LayerBox& box) const {
        LayerSettings widths;
        for (const Unit* unit : std::span(m_units).subspan(block.begin, block.size())) {
            if (unit->is(kFeedForward))
                widths.copy("width", unit->settings);
            if (unit->settings.has("outputs") && unit->settings.has("inputs")) {
                widths.set("inputs", widths.integer("inputs", unit->settings.integer("inputs")));
                widths.set("outputs", unit->settings.integer("outputs"));
            }
        }
        if (block.def == &kTransformerBlock)
            return dotted({widths.text("width") + " wide", counted(box.settings.integer("heads"), "head")});
        return dotted(
            {box.layers > 0 ? counted(box.layers, "layer") : "", widths.has("outputs") ? fromTo(widths) : ""});
    }

    void add(const Block& block, int parent) {
        if (!block.def)
            return addUnit(*m_units[block.begin], parent);
        const int module = moduleAround(block);
        const std::string named = titleOf(m_modules.modules[module], !block.def->build);
        const int index =
            open({block.def, module > 0 && !named.empty() ? named : block.title, {}, m_modules.pathOf(module)}, parent);
        for (const Block& child : block.children)
            add(child, index);
        LayerBox& box = m_tree.boxes[index];
        box.end = static_cast<int>(m_tree.order.size());
        if (block.def == &kStack)
            box.title = m_tree.boxes[box.children.back()].title;
        for (const int child : box.children) {
            box.quantisation = box.quantisation.empty() ? m_tree.boxes[child].quantisation : box.quantisation;
            box.layers += m_tree.boxes[child].layers;
            for (const LayerDef::Setting& setting : block.def->settings)
                box.settings.copy(setting.name, m_tree.boxes[child].settings);
        }
        box.summary = block.def == &kStack ? m_tree.boxes[box.children.back()].summary : summaryOf(block, box);
    }

    Recogniser& m_found;
    const Model& m_model;
    const std::stop_token& m_stop;
    InnerTrees& m_known;
    int m_depth;
    std::unordered_map<const Unit*, std::pair<TensorId, TensorId>> m_ends;
    std::vector<Unit*> m_units;
    ModuleTree m_modules;
    std::vector<int> m_unitsInModule; // layers, with those of its children
    LayerTree m_tree;
};

LayerTree findTree(const Model& model, GraphId graph, const Shapes& shapes, const std::stop_token& stop,
                   InnerTrees& known, int depth) {
    Recogniser found(model, graph, shapes);
    for (const LayerDef* def : allLayers())
        if (def->recognise && !stop.stop_requested() && model[graph].isSorted)
            def->recognise(found);
    return stop.stop_requested() ? LayerTree{graph} : TreeMaker(found, stop, known, depth).make();
}

} // namespace
} // namespace layers

LayerTree findLayers(const Model& model, GraphId graph, const Shapes& shapes, const std::stop_token& stop) {
    layers::InnerTrees known{{graph, nullptr}};
    return layers::findTree(model, graph, shapes, stop, known, 0);
}

const LayerBox* LayerTree::boxOf(std::span<const OpId> ops) const {
    const LayerBox* box = ops.empty() ? nullptr : boxOf(ops.front());
    while (box && box->size() < std::ssize(ops))
        box = parentOf(*box);
    const auto isInside = [&](OpId op) {
        return boxOf(op) && box->begin <= boxOf(op)->begin && boxOf(op)->end <= box->end;
    };
    return box && box->size() == std::ssize(ops) && std::ranges::all_of(ops, isInside) ? box : nullptr;
}

const LayerBox* LayerTree::stackAround(const LayerBox& box) const {
    const LayerBox* outer = parentOf(box);
    while (outer && outer->def != &kStack)
        outer = parentOf(*outer);
    return outer;
}

// Layers correspond from the end, since it is a first instance's start that may differ.
const LayerBox& LayerTree::counterpartOf(const LayerBox& box, int instance) const {
    const LayerBox& parent = *parentOf(box);
    if (parent.def == &kStack)
        return boxes[parent.children[instance]];
    const LayerBox& there = counterpartOf(parent, instance);
    const auto back = parent.children.end() - std::ranges::find(parent.children, &box - boxes.data());
    return there.children.empty() ? there : boxes[*(there.children.end() - std::min(back, std::ssize(there.children)))];
}

std::string LayerTree::fullTitleOf(const LayerBox& box) const {
    const LayerBox* stack = stackAround(box);
    if (!stack)
        return box.title;
    const auto number = std::ranges::upper_bound(stack->children, &box - boxes.data()) - stack->children.begin();
    return parentOf(box) == stack ? text("{} {}", box.title, number)
                                  : text("{} in {} {}", box.title, stack->title, number);
}

std::string titleOfBody(const Model& model, GraphId graph) {
    if (!model[graph].owner)
        return enclosingFunction(model, graph) ? enclosingFunction(model, graph)->name : model[graph].name;
    const auto holdsIt = [&](const Attribute& each) {
        return std::holds_alternative<GraphId>(each.value) && std::get<GraphId>(each.value) == graph;
    };
    std::string title = std::ranges::find_if(model[model[graph].owner].attributes, holdsIt)->name;
    std::ranges::replace(title, '_', ' ');
    return title;
}

TensorId inputOf(const Model& model, const LayerTree& tree, const LayerBox& box) {
    std::pair<int, TensorId> latest{-2, {}};
    for (const OpId op : tree.opsOf(box))
        for (const TensorId read : readsOf(model, op)) {
            const LayerBox* source = tree.boxOf(model[read].producer.op);
            const bool flowsIn =
                source ? source->begin < box.begin && source->def != &kPlumbing && !tree.onlyConfigures[read.index]
                       : !isLiteral(model, read);
            if (const int place = source ? source->begin : -1; flowsIn && place > latest.first)
                latest = {place, read};
        }
    return latest.second;
}

TensorId outputOf(const Model& model, const LayerTree& tree, const LayerBox& box) {
    const std::unordered_set<OpId> inside(tree.order.begin() + box.begin, tree.order.begin() + box.end);
    for (const OpId op : tree.opsOf(box) | std::views::reverse)
        for (const TensorId result : model[op].results)
            if (result && std::ranges::any_of(model[result].readers, [&](Port reader) {
                    return !inside.contains(reader.op) && !model[reader.op].reads(OperandRole::Measured, reader.index);
                }))
                return result;
    return box.size() > 0 ? model[tree.opsOf(box).back()].result(0) : TensorId{};
}

} // namespace tensorloom
