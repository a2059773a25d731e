#include "engine/edits/layer_edits.h"

#include "engine/autodiff/gradients.h"
#include "engine/edits/fitting.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/graph/typed_text.h"
#include "engine/layers/flow.h"
#include "engine/layers/initialisers.h"
#include "engine/layers/layer_builder.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/session.h"
#include "engine/targets/cpu/cpu_backend.h"

namespace tensorloom {
namespace {

using layers::LayerBuilder;
using SettingKind = LayerDef::Setting::Kind;

// Nothing for a setting that is to be absent.
std::optional<LayerSettings::Value> readSetting(const LayerDef::Setting& setting, const std::string& typed) {
    constexpr int64_t kLargest = int64_t{1} << 31;
    const auto checked = [&](int64_t size) {
        if (size < 1 || size > kLargest)
            fail("The {} cannot be {}.", setting.label, withSeparators(size));
        return size;
    };
    if (setting.kind == SettingKind::Choice) {
        const auto choice = std::ranges::find(setting.choices, lowerCase(typed), lowerCase);
        if (choice == setting.choices.end())
            fail("'{}' is none of {}.", typed,
                 listed(std::vector<std::string>(setting.choices.begin(), setting.choices.end())));
        return *choice == "no" || *choice == "none" ? std::nullopt
                                                    : std::optional<LayerSettings::Value>(std::string(*choice));
    }
    if (typed.find_first_not_of(' ') == std::string::npos)
        return std::nullopt;
    if (setting.kind == SettingKind::Count) {
        std::string digits = typed;
        std::erase(digits, ',');
        return checked(readInteger(digits));
    }
    if (setting.kind == SettingKind::Number)
        return double{static_cast<float>(readDouble(typed))};
    return readShape(typed) | std::views::transform(checked) | std::ranges::to<Shape>();
}

void declareSideResult(ModelEdit& edit, const LayerBuilder::SideResult& side) {
    edit.renameTensor(side.tensor, edit.uniqueTensorName(side.name));
    edit.addOutput(edit.model()[side.tensor].graph, side.tensor);
}

// A layer of one op is named like any other op.
void nameAsOp(ModelEdit& edit, OpId op, const std::string& name) {
    edit.renameOp(op, edit.uniqueOpName(name));
    edit.renameTensor(edit.model()[op].result(0), edit.uniqueTensorName(edit.model()[op].name + "_out"));
}

// The new op makes the former tensor, so its name, its marks and its readers stay.
void takeOver(ModelEdit& edit, TensorId former, TensorId made) {
    const Port before = edit.model()[former].producer;
    const Port now = edit.model()[made].producer;
    edit.replaceTensor(made, former);
    edit.setResult(before.op, before.index, {});
    edit.setResult(now.op, now.index, former);
    edit.removeTensor(made);
    const GraphId graph = edit.model()[former].graph;
    std::vector<Declaration> outputs = edit.model()[graph].outputs;
    if (const auto output = std::ranges::find(outputs, former, &Declaration::tensor); output != outputs.end()) {
        output->type = {};
        edit.setOutputs(graph, std::move(outputs));
    }
}

// And then what only they needed.
void removeIfUnused(ModelEdit& edit, std::vector<OpId> ops) {
    const Model& model = edit.model();
    while (!ops.empty()) {
        const OpId id = ops.back();
        ops.pop_back();
        if (!model.ops.find(id) ||
            !std::ranges::all_of(model[id].results, [&](TensorId each) { return isUnused(model, each); }))
            continue;
        const std::vector<TensorId> operands = model[id].operands;
        edit.removeOp(id);
        for (const TensorId operand : operands)
            if (model.tensors.find(operand) && model[operand].producer.op)
                ops.push_back(model[operand].producer.op);
            else
                dropIfOrphaned(edit, operand);
    }
}

std::string newsOfLostWeights(const Model& before, const Model& after) {
    std::vector<TensorId> lost = parametersOf(before);
    std::erase_if(lost, [&](TensorId weights) { return after.tensors.find(weights) != nullptr; });
    if (lost.empty())
        return {};
    return text("The weights '{}'{} no longer fit, and are gone. Undo brings them back.", before[lost.front()].name,
                lost.size() > 1 ? text(" and {} more", lost.size() - 1) : "");
}

class Rebuilder {
public:
    Rebuilder(const Snapshot& model, const Shapes& shapes, const std::stop_token& stop)
        : m_snapshot(model), m_model(*model), m_shapes(shapes), m_stop(stop),
          tree(findLayers(m_model, m_model.mainGraph, shapes, stop)), edit(model) {}

    // Returns the new ops.
    std::vector<OpId> rebuild(const LayerBox& layer, const LayerSettings& settings) {
        if (!layer.quantisation.empty())
            fail("{} is quantised, and can be rebuilt only before that is done.", tree.fullTitleOf(layer));
        const std::vector<std::string> types = typesOf(m_model, tree.opsOf(layer));
        if (m_checked.emplace(types, layer.summary).second && !isAllThatItsSettingsSay(layer, types))
            refuse(layer, "does more than its settings say");

        LayerBuilder builder = builderFor(edit, layer);
        const TensorId result = layer.def->build(builder, settings, layer.input);
        const OpId anchor = m_model[layer.output].producer.op;
        const std::string name = m_model[anchor].name;
        takeOver(edit, layer.output, result);
        LayerSides left = layer.sides;
        for (const LayerBuilder::SideResult& side : builder.sideResults) {
            if (const auto former = left.extract(side.role))
                takeOver(edit, former.mapped(), side.tensor);
            else
                declareSideResult(edit, side);
        }
        std::vector<Declaration> outputs = edit.model().main().outputs;
        for (const auto& [role, tensor] : left)
            if (tree.boxOf(m_model[tensor].producer.op) == &layer && role.starts_with("present"))
                std::erase_if(outputs, [&](const Declaration& output) { return output.tensor == tensor; });
        edit.setOutputs(m_model.mainGraph, std::move(outputs));
        removeIfUnused(edit, std::vector(std::from_range, tree.opsOf(layer)));
        for (const TensorId side : left | std::views::values)
            if (edit.model().tensors.find(side) && m_model[side].isInput && isUnused(edit.model(), side))
                edit.removeTensor(side);
        for (const OpId op : tree.opsOf(layer))
            if (edit.model().ops.find(op) && familyOf(m_model[op]) == OpFamily::Layer)
                refuse(layer, "hands out more than its result");
        if (builder.ops.size() == 1) {
            edit.renameOp(builder.ops.front(), layer.size() == 1 ? name : edit.uniqueOpName(builder.stem()));
            setPosition(edit, Part::of(builder.ops.front()), annotationsOf(m_model[anchor]).position);
        }
        return builder.ops;
    }

private:
    [[noreturn]] void refuse(const LayerBox& layer, std::string_view why) const {
        fail("{} {}, so rebuilding it would lose something. Enter it, and change its ops.", tree.fullTitleOf(layer),
             why);
    }

    static std::vector<std::string> typesOf(const Model& model, std::span<const OpId> ops) {
        std::vector<std::string> types;
        for (const OpId op : ops)
            types.push_back(model[op].type);
        std::ranges::sort(types);
        return types;
    }

    LayerBuilder builderFor(ModelEdit& into, const LayerBox& layer) const {
        const OpId first = tree.opsOf(layer).front();
        Op marked = m_model[m_model[layer.output].producer.op];
        if (marked.annotations)
            annotate(marked, [](OpAnnotations& notes) { notes.position.reset(); });
        const bool hasPlainName = !m_model[first].name.empty() && !m_model[first].name.contains('/');
        std::string stem = !layer.path.empty() ? layer.path
                           : hasPlainName      ? m_model[first].name
                                               : freeModuleName(into.model(), std::string(layer.def->kind));
        return {into,
                {m_model.mainGraph, std::move(stem), marked.annotations, first},
                m_shapes.type(layer.input),
                {layer.weights, layer.sides, &m_shapes}};
    }

    // Seeded values for the model's inputs, and for the data that flows into the layer, so that little else runs.
    Values inputsAround(const Model& trial, const LayerBox& layer) const {
        Values given = orFail(withRandomInputs(trial));
        const Bindings sizes = orFail(bindSymbols(trial, given));
        const layers::Flow flow(m_model, m_model.mainGraph, m_shapes);
        for (const OpId op : tree.order | std::views::take(layer.begin))
            for (const TensorId result : m_model[op].results) {
                const auto isNeeded = [&](Port reader) {
                    return !flow.isData(reader.op) || tree.boxOf(reader.op) == &layer;
                };
                ValueType type = m_shapes.type(result);
                if (!flow.isData(result) || !isFloat(type.element) || !type.dims ||
                    std::ranges::none_of(m_model[result].readers, isNeeded))
                    continue;
                for (Dim& size : *type.dims)
                    size = size.substitute(sizes);
                if (const std::optional<Shape> shape = type.shape())
                    given[result] = orFail(
                        initialWeights({Initialiser::Kind::Normal, result.index}, type.element, *shape, 1)->load());
            }
        return given;
    }

    // Builds it again as it is, beside itself, and runs both. Where that cannot run, as in a half-wired graph, it has
    // to be made of the same ops.
    bool isAllThatItsSettingsSay(const LayerBox& layer, const std::vector<std::string>& types) const {
        ModelEdit beside(m_snapshot);
        LayerBuilder builder = builderFor(beside, layer);
        const Result<TensorId> twin = attempt([&] { return layer.def->build(builder, layer.settings, layer.input); });
        if (!twin)
            return false;
        const Snapshot trial = beside.finish();
        const Result<bool> agrees = attempt([&] {
            const RunResult run =
                orFail(Session(trial, cpuBackend())
                           .run({inputsAround(*trial, layer), {layer.output, *twin}}, {.stop = m_stop}));
            const Array was = orFail(run.value(layer.output)).array();
            const Array is = orFail(run.value(*twin)).array();
            const std::vector<double> wanted = was.toVector<double>();
            const double scale =
                std::ranges::fold_left(wanted, 0.0, [](double most, double x) { return std::fmax(most, std::abs(x)); });
            const double tolerance = (bitsOf(was.type()) < 32 ? 2e-2 : 2e-4) * scale;
            return was.shape() == is.shape() &&
                   std::ranges::equal(wanted, is.toVector<double>(),
                                      [&](double a, double b) { return std::abs(a - b) <= tolerance; });
        });
        return agrees.value_or(types == typesOf(*trial, builder.ops));
    }

    const Snapshot& m_snapshot;
    const Model& m_model;
    const Shapes& m_shapes;
    const std::stop_token& m_stop;
    std::set<std::pair<std::vector<std::string>, std::string>> m_checked; // instances that are alike are tried once

public:
    const LayerTree tree;
    ModelEdit edit;
};

std::vector<const LayerBox*> layersWith(const LayerTree& tree, std::span<const OpId> ops, const std::string& name,
                                        const std::string& typed) {
    std::vector<const LayerBox*> found;
    std::optional<Diagnostic> objection;
    for (std::set<const LayerBox*> seen; const OpId op : ops) {
        const LayerBox* layer = tree.boxOf(op);
        const LayerDef::Setting* setting = layer && seen.insert(layer).second ? layer->def->setting(name) : nullptr;
        if (!setting || setting->kind == SettingKind::Fixed)
            continue;
        if (const auto value = attempt([&] { return readSetting(*setting, typed); }))
            found.push_back(layer);
        else
            objection = value.error();
    }
    if (found.empty())
        fail("{}", objection ? objection->message
                             : text("No layer here has a setting named '{}' that can be changed.", name));
    // In a block, an activation is changed only where there is one.
    const auto lacksIt = [&](const LayerBox* layer) { return !layer->settings.has(name); };
    if (name == "activation" && !std::ranges::all_of(found, lacksIt))
        std::erase_if(found, lacksIt);
    return found;
}

} // namespace

std::string freeModuleName(const Model& model, const std::string& wanted) {
    const std::string stem = wanted.substr(0, wanted.find_last_not_of("0123456789") + 1);
    std::set<std::string, std::less<>> taken;
    for (const GraphId graph : allGraphs(model))
        for (const OpId op : model[graph].ops)
            if (const std::string_view name =
                    std::string_view(model[op].name).substr(model[op].name.starts_with('/') ? 1 : 0);
                name.starts_with(stem))
                taken.emplace(name.substr(0, name.find('/', stem.size())));
    std::string name = wanted;
    for (int number = 1; taken.contains(name); ++number)
        name = text("{}{}{}", stem, stem == wanted ? "_" : "", number);
    return name;
}

std::pair<std::vector<OpId>, TensorId> addLayer(ModelEdit& edit, const LayerDef& def, std::string_view name,
                                                const LayerSettings& settings, const Placement& placement) {
    const GraphId graph = placement.graph ? placement.graph : edit.model().mainGraph;
    std::string stem = lowerCase(name);
    std::ranges::replace_if(stem, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
    stem = freeModuleName(edit.model(), stem);
    const TensorId input =
        placement.after ? placement.after : edit.addTensor(graph, edit.uniqueTensorName(stem + "_in"));
    LayerBuilder builder(edit, {graph, stem}, placement.input, {});
    const TensorId result = def.build(builder, settings, input);
    for (const LayerBuilder::SideResult& side : builder.sideResults)
        declareSideResult(edit, side);
    for (const OpId op : placement.after ? std::span(builder.ops) : std::span<OpId>())
        placeAfter(edit, op, input);
    if (builder.ops.size() == 1) {
        nameAsOp(edit, builder.ops.front(), stem);
        if (!placement.after)
            edit.removeTensor(input);
        setPosition(edit, Part::of(builder.ops.front()), placement.position);
    }
    return {builder.ops, result};
}

Made setLayerSetting(const Snapshot& model, std::span<const OpId> ops, const std::string& name,
                     const std::string& typed, bool inAllInstances, const Shapes& shapes, const std::stop_token& stop) {
    if (std::ranges::any_of(ops, [&](OpId op) { return (*model)[op].graph != model->mainGraph; }))
        fail("Only layers of the main graph can be rebuilt. Inline the function first, or change its ops.");
    Rebuilder rebuilder(model, shapes, stop);
    const LayerTree& tree = rebuilder.tree;
    std::vector chosen(std::from_range, ops);
    std::vector<std::pair<const LayerBox*, LayerSettings>> rebuilt;
    for (const LayerBox* layer : layersWith(tree, ops, name, typed)) {
        std::vector instances{layer};
        if (const LayerBox* stack = inAllInstances ? tree.stackAround(*layer) : nullptr)
            for (int instance = 0; instance < std::ssize(stack->children); ++instance)
                instances.push_back(&tree.counterpartOf(*layer, instance));
        const LayerDef::Setting& setting = *layer->def->setting(name);
        for (const LayerBox* each : instances) {
            LayerSettings settings = each->settings;
            settings.erase(name);
            if (const auto value = readSetting(setting, typed))
                settings.set(name, *value);
            if (each->def != layer->def || settings == each->settings ||
                std::ranges::contains(rebuilt | std::views::keys, each))
                continue;
            settings.erase(setting.resets);
            const std::vector<OpId> made = rebuilder.rebuild(*each, settings);
            rebuilt.emplace_back(each, settings);
            if (std::ranges::contains(ops, tree.opsOf(*each).front()) || each == layer)
                chosen.append_range(made);
        }
    }
    if (rebuilt.empty())
        return {model};

    const Inferred after = inferredOf(orFail(followInputs(rebuilder.edit.finish())), {.stop = stop});
    const LayerTree now = findLayers(*after.model, model->mainGraph, *after.shapes, stop);
    for (const auto& [layer, settings] : rebuilt) {
        const LayerBox* found = now.boxOf((*after.model)[layer->output].producer.op);
        const SettingKind kind = layer->def->setting(name)->kind;
        if (found && found->def == layer->def && found->settings.has(name) &&
            found->settings.text(name) != settings.text(name) &&
            (kind == SettingKind::Choice || (kind == SettingKind::Count && settings.has(name))))
            fail("The {} of {} stays '{}', because of what it is wired to.", layer->def->setting(name)->label,
                 tree.fullTitleOf(*layer), found->settings.text(name));
    }
    Made made{.model = after.model, .news = newsOfLostWeights(*model, *after.model)};
    for (const OpId op : chosen)
        if (const LayerBox* box = made.parts.contains(Part::of(op)) ? nullptr : now.boxOf(op))
            made.parts.merge(partsOf(now.opsOf(*box)));
    return made;
}

Made wireLayer(const Snapshot& model, TensorId tensor, std::span<const OpId> ops) {
    std::vector<Port> waiting;
    std::vector<Port> fed;
    const std::set inside(std::from_range, ops);
    for (const OpId op : ops)
        for (const auto [index, operand] : std::views::enumerate((*model)[op].operands)) {
            const Port port{op, static_cast<int>(index)};
            if (operand ? !isDefined((*model)[operand]) : freeOperandOf(*model, op) == port)
                waiting.push_back(port);
            else if (operand && !isLiteral(*model, operand) && !inside.contains((*model)[operand].producer.op) &&
                     (fed.empty() || (*model)[fed.front().op].operand(fed.front().index) == operand))
                fed.push_back(port);
        }
    ModelEdit edit(model);
    for (const Port port : waiting.empty() ? fed : waiting)
        wireUp(edit, tensor, {port});
    return {edit.finish()};
}

} // namespace tensorloom
