#include "engine/edits/building.h"

#include "engine/edits/fitting.h"
#include "engine/edits/functions.h"
#include "engine/edits/layer_edits.h"
#include "engine/graph/queries.h"
#include "engine/graph/typed_text.h"
#include "engine/layers/initialisers.h"
#include "engine/rewrite/change_opset.h"

namespace tensorloom {
namespace {

// What makes a new op work at once. Each is an attribute or a constant operand, as the op's version has it.
struct Setting {
    std::string_view type;
    std::string_view name;
    std::string_view value;
};

constexpr Setting kSettings[] = {
    {"Conv", "kernel_shape", "3, 3"},
    {"ConvTranspose", "kernel_shape", "2, 2"},
    {"ConvTranspose", "strides", "2, 2"},
    {"MaxPool", "kernel_shape", "2, 2"},
    {"MaxPool", "strides", "2, 2"},
    {"AveragePool", "kernel_shape", "2, 2"},
    {"AveragePool", "strides", "2, 2"},
    {"LpPool", "kernel_shape", "2, 2"},
    {"Concat", "axis", "1"},
    {"Cast", "to", "1"},
    {"Reshape", "shape", "[0, -1]"},
    {"Unsqueeze", "axes", "[0]"},
    {"Split", "num_outputs", "2"},
    {"TopK", "K", "[1]"},
    {"GroupNormalization", "num_groups", "1"},
    {"LRN", "size", "5"},
    {"DepthToSpace", "blocksize", "2"},
    {"SpaceToDepth", "blocksize", "2"},
    {"RNN", "hidden_size", "32"},
    {"GRU", "hidden_size", "32"},
    {"LSTM", "hidden_size", "32"},
    {"Constant", "value", "0"},
};

bool isUsable(const OpSchema* schema) {
    return schema && !schema->isDeprecated;
}

const OpSchema& importSchema(ModelEdit& edit, GraphId graph, const PaletteEntry& entry) {
    constexpr int64_t kNewestOtherOpset = 5;
    const auto version = [&] { return opsetVersion(opsetsAt(edit.model(), graph), entry.domain); };
    for (int64_t candidate = 1; candidate <= kNewestOtherOpset && version() == 0; ++candidate)
        if (const OpSchema* schema = findSchema(entry.domain, entry.type, candidate); isUsable(schema))
            edit.setOpset(entry.domain, entry.domain.empty() ? kNewDocumentOpset : candidate);
    const OpSchema* schema = findSchema(entry.domain, entry.type, version());
    if (!schema)
        fail("Opset {} has no op named {}.", version(), entry.type);
    return *schema;
}

size_t requiredCount(std::span<const PortSchema> ports, int ofAList) {
    size_t count = 0;
    for (size_t i = 0; i < ports.size(); ++i)
        if (ports[i].arity != PortSchema::Arity::Optional)
            count = i + (ports[i].arity == PortSchema::Arity::Variadic ? ofAList : 1);
    return count;
}

void applySettings(ModelEdit& edit, OpId id, const OpSchema& schema) {
    const Op op = edit.model()[id];
    for (const Setting& setting : kSettings) {
        if (!op.is(setting.type))
            continue;
        const auto operand = std::ranges::find(schema.operands, setting.name, &PortSchema::name);
        if (const AttributeSchema* attribute = schema.attribute(setting.name))
            edit.setAttribute(id, setting.name, readAttribute(setting.value, attribute->kind));
        else if (operand != schema.operands.end())
            edit.setOperand(id, operand - schema.operands.begin(),
                            addConstant(edit, op.graph, text("{}.{}", op.name, setting.name),
                                        readArray(setting.value, ElementType::Int64)));
    }
}

// A window has one size for each axis after the batch and the channels. Where it has strides, they match it.
void applySizes(ModelEdit& edit, OpId id, const ValueType& input, const LayerSizes& sizes) {
    const std::vector<Attribute> attributes = edit.model()[id].attributes;
    if (sizes.width && *sizes.width < 1)
        fail("A layer must be at least 1 wide, not {}.", *sizes.width);
    if (sizes.width && findAttribute(attributes, "hidden_size"))
        edit.setAttribute(id, "hidden_size", *sizes.width);
    const Attribute* kernel = findAttribute(attributes, "kernel_shape");
    if (!kernel)
        return;
    const size_t axes = input.dims && input.dims->size() > 2 ? input.dims->size() - 2 : 2;
    const Shape window = sizes.window.empty() ? Shape(axes, std::get<Shape>(kernel->value)[0]) : sizes.window;
    edit.setAttribute(id, "kernel_shape", window);
    if (findAttribute(attributes, "strides"))
        edit.setAttribute(id, "strides", window);
}

Part addInput(ModelEdit& edit, GraphId graph) {
    const TensorId tensor = edit.addTensor(graph, edit.uniqueTensorName("input"));
    edit.addInput(graph, tensor, {ElementType::Float32, Dims{Dim::symbol("batch"), 3, 32, 32}});
    return Part::source(tensor);
}

Part addOutput(ModelEdit& edit, GraphId graph, TensorId after) {
    const TensorId waiting = edit.addTensor(graph, edit.uniqueTensorName("output"));
    edit.addOutput(graph, waiting);
    if (after)
        wireUp(edit, after, {.output = waiting});
    return Part::output(edit.model()[graph].outputs.back().tensor);
}

void feed(ModelEdit& edit, TensorId result, const Placement& placement) {
    for (const Socket& socket : placement.before) {
        // A new op within a wire closes no cycle, and looking for one would walk the whole graph for each reader.
        const Op* reader = edit.model().ops.find(socket.operand.op);
        if (reader && placement.after && reader->operand(socket.operand.index) == placement.after)
            edit.setOperand(socket.operand.op, socket.operand.index, result);
        else
            wireUp(edit, result, socket);
    }
}

Part addPart(ModelEdit& edit, GraphId graph, const PaletteEntry& entry, const Placement& placement) {
    const TensorId after = placement.after;
    switch (entry.kind) {
    case PaletteEntry::Kind::Input: return addInput(edit, graph);
    case PaletteEntry::Kind::Output: return addOutput(edit, graph, after);
    case PaletteEntry::Kind::Constant: {
        const TensorId constant = addConstant(edit, graph, "constant", Array::scalar(1.0F));
        return originOf(edit.model(), constant);
    }
    case PaletteEntry::Kind::Parameter:

        return Part::source(addInitialisedWeights(edit, graph, "parameter", Initialiser::Kind::Glorot,
                                                  ElementType::Float32, {8, 8}, 8));
    case PaletteEntry::Kind::Op: break;
    }
    const std::string name = edit.uniqueOpName(lowerCase(entry.name.contains(' ') ? entry.type : entry.name));
    const OpId op = edit.addOp(graph, {.name = name});
    furnishOp(edit, op, entry, placement.input, placement.sizes);
    if (after && !edit.model()[op].operands.empty()) {
        wireUp(edit, after, {mainOperandOf(edit.model(), op)});
        placeAfter(edit, op, after);
    }
    return Part::of(op);
}

// A typed width goes to the layer's first count, and a window to its kernel.
LayerSettings settingsFor(const PaletteEntry& entry, const LayerSizes& sizes) {
    LayerSettings settings = entry.settings;
    const auto& all = entry.layer->settings;
    const auto count = std::ranges::find(all, LayerDef::Setting::Kind::Count, &LayerDef::Setting::kind);
    if (sizes.width && *sizes.width < 1)
        fail("A layer must be at least 1 wide, not {}.", *sizes.width);
    if (std::ranges::any_of(sizes.window, [](int64_t size) { return size < 1; }))
        fail("A window cannot be {}.", shapeText(sizes.window));
    if (sizes.width)
        settings.set(count == all.end() ? "outputs" : count->name, *sizes.width);
    for (const char* name : {"kernel", "stride", "window"})
        if (!sizes.window.empty() && (settings.has(name) || name == std::string_view("kernel")))
            settings.set(name, sizes.window);
    return settings;
}

Made addLayerFromPalette(ModelEdit& edit, const PaletteEntry& entry, const Placement& placement) {
    const auto [ops, result] = addLayer(edit, *entry.layer, entry.name, settingsFor(entry, placement.sizes), placement);
    feed(edit, result, placement);
    const Made made{edit.finish(), partsOf(ops)};
    return placement.sizes.repeats ? repeatLayers(made.model, ops, *placement.sizes.repeats, inferShapes(*made.model))
                                   : made;
}

} // namespace

Snapshot upgradedFor(const Snapshot& model, const PaletteEntry& entry) {
    const std::optional<int64_t> opset = opsetNeededBy(*model, entry);
    return opset ? orFail(changeOpset(model, *opset)) : model;
}

void furnishOp(ModelEdit& edit, OpId id, const PaletteEntry& entry, const ValueType& input, const LayerSizes& sizes) {
    if (entry.type.empty())
        fail("{} is a layer, and can only be added. Replace with an op instead.", entry.name);
    if (const Function* function = calledFunction(edit.model(), {.type = entry.type, .domain = entry.domain})) {
        furnishCall(edit, id, *function);
        return;
    }
    const GraphId graph = edit.model()[id].graph;
    const OpSchema& schema = importSchema(edit, graph, entry);
    edit.setOpType(id, entry.type, entry.domain);
    edit.setOperands(id, std::vector<TensorId>(requiredCount(schema.operands, schema.operands.size() == 1 ? 2 : 1)));
    const size_t results = std::max<size_t>(1, requiredCount(schema.results, entry.type == "Split" ? 2 : 1));
    for (int index = 0; index < results; ++index)
        if (!edit.model()[id].result(index))
            edit.setResult(id, index, addResultFor(edit, id));
    for (const AttributeSchema& attribute : schema.attributes)
        if (attribute.kind == AttributeKind::Graph)
            edit.setAttribute(id, attribute.name, edit.addGraph(attribute.name));
    applySettings(edit, id, schema);
    applySizes(edit, id, input, sizes);
    if (entry.makesWeights)
        addLayerWeights(edit, id, input, sizes.width);
}

TensorId addConstant(ModelEdit& edit, GraphId graph, std::string_view name, const Array& elements) {
    if (enclosingFunction(edit.model(), graph)) {
        const OpId op = addSimpleOp(edit, graph, "Constant", {});
        edit.setAttribute(op, "value", store(elements));
        return edit.model()[op].result(0);
    }
    const TensorId tensor = edit.addWeights(graph, edit.uniqueTensorName(name), store(elements));
    if (isFloat(elements.type()))
        annotate(edit.change(tensor), [](TensorAnnotations& annotations) { annotations.trainable = false; });
    return tensor;
}

Placement placementAfter(const Model& model, TensorId tensor) {
    return {.graph = model[tensor].graph, .after = tensor, .before = socketsOf(model, tensor)};
}

std::optional<int64_t> opsetNeededBy(const Model& model, const PaletteEntry& entry) {
    const int64_t present = opsetVersion(model.opsets);
    if (entry.kind != PaletteEntry::Kind::Op || !entry.domain.empty() || present == 0)
        return {};
    if (constexpr int64_t kOldestForLayers = 12; entry.type.empty())
        return present < kOldestForLayers ? std::optional(kOldestForLayers) : std::nullopt;
    for (int64_t opset = present; opset <= newestOpset(); ++opset)
        if (isUsable(findSchema("", entry.type, opset)))
            return opset == present ? std::nullopt : std::optional(opset);
    return {};
}

Result<Made> addFromPalette(const Snapshot& model, const PaletteEntry& entry, const Placement& placement) {
    return attempt([&] {
        ModelEdit edit(upgradedFor(model, entry));
        if (entry.layer && opsetVersion(model->opsets) == 0)
            edit.setOpset({}, kNewDocumentOpset);
        if (entry.layer)
            return addLayerFromPalette(edit, entry, placement);
        const Part part = addPart(edit, placement.graph ? placement.graph : model->mainGraph, entry, placement);
        setPosition(edit, part, placement.position);
        const bool cutsOffAfter =
            placement.after && (entry.kind != PaletteEntry::Kind::Op || edit.model()[part.op].operands.empty());
        if (entry.kind != PaletteEntry::Kind::Output && !cutsOffAfter)
            feed(edit, tensorOf(edit.model(), part), placement);
        return Made{edit.finish(), {part}};
    });
}

// An op is tried out on a tensor of unknown sizes, so that only its element type and rank can be at fault.
std::optional<std::string> misfitOf(const PaletteEntry& entry, const ValueType& type) {
    if (entry.kind != PaletteEntry::Kind::Op || !type.isKnown() ||
        !(entry.layer || findOpDef(entry.domain, entry.type)))
        return {};
    ValueType loose = type;
    if (loose.dims && !entry.layer)
        loose.dims = Dims(loose.dims->size());
    ModelEdit edit(emptyModel());
    edit.setOpset("", std::max(kNewDocumentOpset, opsetNeededBy(edit.model(), entry).value_or(0)));
    const TensorId input = edit.addTensor(edit.model().mainGraph, "input");
    edit.addInput(edit.model().mainGraph, input, loose);
    const Result<Made> made = addFromPalette(edit.finish(), entry, {.after = input, .input = loose});
    if (!made)
        return made.error().message;
    const Model& trial = *made->model;
    const Op& op = trial[made->parts.begin()->op];
    if (trial[input].readers.empty())
        return "It reads no tensor.";
    const OpSchema& schema = *schemaOf(trial, made->parts.begin()->op);
    if (const PortSchema* port = entry.layer ? nullptr : schema.operand(trial[input].readers[0].index);
        port && !port->types.allows(type))
        return text("It takes {}.", port->types.text());
    const auto isMissing = [&](const AttributeSchema& attribute) {
        return attribute.kind == AttributeKind::Graph ||
               (attribute.isRequired && !findAttribute(op.attributes, attribute.name));
    };
    if ((!entry.layer && std::ranges::contains(op.operands, TensorId{})) ||
        std::ranges::any_of(schema.attributes, isMissing))
        return {};
    const Shapes shapes = inferShapes(trial);
    return shapes.firstError() ? std::optional(shapes.firstError()->message) : std::nullopt;
}

} // namespace tensorloom
