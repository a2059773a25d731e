#include "engine/edits/properties.h"

#include "engine/edits/building.h"
#include "engine/edits/fitting.h"
#include "engine/graph/lesson.h"
#include "engine/graph/queries.h"
#include "engine/graph/typed_text.h"
#include "engine/layers/initialisers.h"
#include "engine/onnx/named_tensors.h"

#include <ranges>

namespace tensorloom {
namespace {

const StoredArray& dataOf(const Model& model, TensorId weights) {
    if (!model[weights].data)
        fail("'{}' is not weights or a constant.", model[weights].name);
    return *model[weights].data;
}

void redeclareInput(ModelEdit& edit, TensorId tensor, const std::function<void(ValueType&)>& change) {
    const GraphId graph = edit.model()[tensor].graph;
    std::vector<Declaration> inputs = edit.model()[graph].inputs;
    for (Declaration& input : inputs)
        if (input.tensor == tensor)
            change(input.type);
    edit.setInputs(graph, std::move(inputs));
}

void replaceElements(ModelEdit& edit, TensorId weights, const Array& elements) {
    edit.setData(weights, store(elements));
    if (annotationsOf(edit.model()[weights]).initialiser)
        annotate(edit.change(weights), [](TensorAnnotations& annotations) { annotations.initialiser.reset(); });
    if (edit.model()[weights].isInput)
        redeclareInput(edit, weights, [&](ValueType& type) { type = ValueType::of(elements); });
}

void reshapeWeights(ModelEdit& edit, TensorId weights, const Shape& shape) {
    const Stored data = edit.model()[weights].data;
    const std::optional<Initialiser> chosen = annotationsOf(edit.model()[weights]).initialiser;
    const bool isRandom = isFloat(data->type()) && shape.size() > 1;
    const Initialiser::Kind kind = chosen     ? chosen->kind
                                   : isRandom ? Initialiser::Kind::Glorot
                                              : Initialiser::Kind::Zeros;
    initialise(edit, weights, kind, data->type(), shape, 1); // the fan-in is read from the new shape
    initialise(edit, weights, kind, data->type(), shape, fanInOf(edit.model(), weights));
}

// The element type of an operand that must agree with the one at `port`.
std::optional<ElementType> siblingType(const Model& model, Port port, const OpSchema& schema, const Shapes& shapes) {
    const Op& op = model[port.op];
    for (int other = 0; other < op.operands.size() && schema.operand(other); ++other)
        if (other != port.index && schema.operand(other)->typeVariable == schema.operand(port.index)->typeVariable &&
            shapes.type(op.operands[other]).isKnown())
            return shapes.type(op.operands[other]).element;
    return {};
}

ElementType elementTypeFor(const Model& model, Port port, const Shapes& shapes) {
    const Op& op = model[port.op];
    const OpSchema* schema = schemaOf(model, port.op);
    const PortSchema* operand = schema ? schema->operand(port.index) : nullptr;
    if (operand && operand->typeVariable >= 0)
        if (const std::optional<ElementType> type = siblingType(model, port, *schema, shapes))
            return *type;
    if (const TensorId present = op.operand(port.index))
        if (const Stored constant = constantOf(model, present))
            return constant->type();
    if (!operand || operand->types.allows({.element = ElementType::Float32}))
        return ElementType::Float32;
    if (operand->types.allows({.element = ElementType::Int64}))
        return ElementType::Int64;
    for (const ElementType type : allElementTypes())
        if (operand->types.allows({.element = type}))
            return type;
    fail("{} of {} cannot be a constant.", operand->name, describe(model, port.op));
}

// ONNX wants a list here even for one number.
bool isAlwaysAList(std::string_view operand) {
    constexpr std::string_view kLists[] = {"shape", "axes", "starts", "ends", "steps", "pads", "repeats", "split", "K"};
    return std::ranges::contains(kLists, operand);
}

void requireNoTag(const Model& model, const std::string& name) {
    const auto check = [&](auto /*id*/, const auto& item) {
        if (std::ranges::contains(annotationsOf(item).tags, name))
            fail("'{}' is already a tag.", name);
    };
    model.ops.forEach(check);
    model.tensors.forEach(check);
}

// Lets the steps of a lesson that name an op or a tensor of the main graph use its new name.
void followRenaming(ModelEdit& edit, const std::string& from, const std::string& to) {
    Lesson lesson = lessonOf(edit.model());
    const auto follow = [&](std::string& nameOrSearch) {
        if (nameOrSearch == from) {
            nameOrSearch = to;
            return;
        }
        std::vector<std::string> terms = splitAt(nameOrSearch, ' ');
        std::ranges::replace(terms, "name:" + from, "name:" + to);
        nameOrSearch = joined(terms, " ");
    };
    for (LessonStep& step : lesson.steps) {
        std::ranges::for_each(step.highlights, follow);
        follow(step.check.subject);
    }
    if (lesson != lessonOf(edit.model()))
        annotate(edit.changeModel(),
                 [&](ModelAnnotations& notes) { notes.lesson = std::make_shared<Lesson>(std::move(lesson)); });
}

} // namespace

Result<Snapshot> renameOp(const Snapshot& model, OpId op, const std::string& name) {
    return edited(model, [&](ModelEdit& edit) {
        if (!name.empty() && name != (*model)[op].name && edit.uniqueOpName(name) != name)
            fail("Another op is already named '{}'.", name);
        requireNoTag(*model, name);
        edit.renameOp(op, name);
        if ((*model)[op].graph == model->mainGraph && !(*model)[op].name.empty())
            followRenaming(edit, (*model)[op].name, displayName(edit.model(), op));
    });
}

Result<Snapshot> renameTensor(const Snapshot& model, TensorId tensor, const std::string& name) {
    return edited(model, [&](ModelEdit& edit) {
        if (name.empty())
            fail("A tensor needs a name.");
        if (name != (*model)[tensor].name && edit.uniqueTensorName(name) != name)
            fail("Another tensor is already named '{}'.", name);
        requireNoTag(*model, name);
        edit.renameTensor(tensor, name);
        const Tensor& former = (*model)[tensor];
        edit.change(former.graph).unmodelled = withTensorRenamed((*model)[former.graph], former.name, name);
        if (former.graph == model->mainGraph && !findOp(*model, former.graph, former.name))
            followRenaming(edit, former.name, name);
    });
}

Result<Snapshot> setTags(const Snapshot& model, const Part& part, std::string_view typed) {
    return edited(model, [&](ModelEdit& edit) {
        auto tags = std::get<std::vector<std::string>>(readAttribute(typed, AttributeKind::Strings));
        std::erase(tags, "");
        for (const std::string& tag : tags)
            if (!model->opNames.find(model->ops, tag).empty() || !model->tensorNames.find(model->tensors, tag).empty())
                fail("'{}' is already a name.", tag);
        if (part.kind == Part::Kind::Op)
            annotate(edit.change(part.op), [&](OpAnnotations& annotations) { annotations.tags = tags; });
        else if (part.tensor)
            annotate(edit.change(part.tensor), [&](TensorAnnotations& annotations) { annotations.tags = tags; });
    });
}

Result<Snapshot> setAttribute(const Snapshot& model, OpId op, const std::string& name, std::string_view typed) {
    return edited(model, [&](ModelEdit& edit) {
        const OpSchema* schema = schemaOf(*model, op);
        const AttributeSchema* described = schema ? schema->attribute(name) : nullptr;
        const Attribute* present = findAttribute((*model)[op].attributes, name);
        if (!described && !present)
            fail("{} has no attribute named {}.", describe(*model, op), name);
        const Stored* tensor = present ? std::get_if<Stored>(&present->value) : nullptr;
        if (typed.empty())
            edit.removeAttribute(op, name);
        else if (tensor && *tensor)
            edit.setAttribute(op, name, store(readArray(typed, (*tensor)->type())));
        else
            edit.setAttribute(op, name, readAttribute(typed, described ? described->kind : kindOf(present->value)));
    });
}

Result<Snapshot> setResultCount(const Snapshot& model, OpId op, int64_t count) {
    constexpr int64_t kMostResults = 1024;
    return edited(model, [&](ModelEdit& edit) {
        const Op& before = (*model)[op];
        const OpSchema* schema = schemaOf(*model, op);
        if (count < 1 || count > kMostResults || (schema && !schema->result(count - 1)))
            fail("{} cannot have {}.", describe(*model, op), counted(count, "result"));
        std::vector<TensorId> results = before.results;
        while (results.size() < count)
            results.push_back(addResultFor(edit, op));
        results.resize(count);
        edit.setResults(op, results);
        for (const TensorId dropped : before.results | std::views::drop(count))
            if (dropped)
                edit.removeTensor(dropped);
        if (findAttribute(before.attributes, "num_outputs"))
            edit.setAttribute(op, "num_outputs", count);
    });
}

Result<Snapshot> setShape(const Snapshot& model, TensorId tensor, std::string_view typed) {
    return edited(model, [&](ModelEdit& edit) {
        if ((*model)[tensor].isInput)
            redeclareInput(edit, tensor, [&](ValueType& type) { type.dims = readDims(typed); });
        if ((*model)[tensor].isInput && !(*model)[tensor].data)
            return;
        if (const Shape shape = readShape(typed); shape != dataOf(*model, tensor).shape())
            reshapeWeights(edit, tensor, shape);
    });
}

Result<Snapshot> setElementType(const Snapshot& model, TensorId tensor, ElementType type) {
    return edited(model, [&](ModelEdit& edit) {
        if ((*model)[tensor].isInput && !(*model)[tensor].data)
            redeclareInput(edit, tensor, [&](ValueType& declared) { declared.element = type; });
        else
            replaceElements(edit, tensor, orFail(dataOf(*model, tensor).load()).as(type));
    });
}

Result<Snapshot> setElements(const Snapshot& model, TensorId weights, std::string_view typed) {
    return edited(model, [&](ModelEdit& edit) {
        replaceElements(edit, weights, readArray(typed, dataOf(*model, weights).type()));
    });
}

Result<Snapshot> setInitialiser(const Snapshot& model, TensorId weights, const Initialiser& initialiser) {
    return edited(model, [&](ModelEdit& edit) {
        const StoredArray& data = dataOf(*model, weights);
        if (!std::isfinite(initialiser.value))
            fail("Weights must start from a finite number.");
        annotate(edit.change(weights), [&](TensorAnnotations& annotations) { annotations.initialiser = initialiser; });
        initialise(edit, weights, initialiser.kind, data.type(), data.shape(), fanInOf(*model, weights));
    });
}

Result<Snapshot> importWeights(const Snapshot& model, TensorId weights, const Array& elements) {
    return edited(model, [&](ModelEdit& edit) {
        const StoredArray& data = dataOf(*model, weights);
        if (elements.shape() != data.shape())
            fail("The file holds {}, but '{}' is {}. Change its shape first, if that is meant.",
                 shapeText(elements.shape()), (*model)[weights].name, shapeText(data.shape()));
        replaceElements(edit, weights, elements.as(data.type()));
    });
}

Result<Snapshot> setLabels(const Snapshot& model, TensorId tensor, const std::vector<std::string>& labels) {
    return edited(model, [&](ModelEdit& edit) {
        annotate(edit.change(tensor), [&](TensorAnnotations& notes) { notes.labels = labels; });
    });
}

Result<Snapshot> setTrainable(const Snapshot& model, TensorId weights, bool isTrainable) {
    return edited(model, [&](ModelEdit& edit) {
        if (!isFloat(dataOf(*model, weights).type()) && isTrainable)
            fail("Only floating-point weights can be trained.");
        annotate(edit.change(weights), [&](TensorAnnotations& annotations) { annotations.trainable = isTrainable; });
    });
}

Result<Snapshot> typeOperandConstant(const Snapshot& model, Port operand, std::string_view typed,
                                     const Shapes& shapes) {
    return edited(model, [&](ModelEdit& edit) {
        if (typed.empty())
            unwire(edit, {operand});
        else
            setOperandConstant(edit, operand, readArray(typed, elementTypeFor(*model, operand, shapes)));
    });
}

void setOperandConstant(ModelEdit& edit, Port operand, const Array& elements) {
    const Model& model = edit.model();
    const OpSchema* schema = schemaOf(model, operand.op);
    const PortSchema* port = schema ? schema->operand(operand.index) : nullptr;
    const Array shaped = elements.rank() == 0 && port && isAlwaysAList(port->name) ? elements.reshaped({1}) : elements;
    const TensorId present = model[operand.op].operand(operand.index);
    if (present && model[present].data && model[present].readers.size() == 1)
        return replaceElements(edit, present, shaped);
    const std::string name = text("{}.{}", displayName(model, operand.op), port ? port->name : "constant");
    wireUp(edit, addConstant(edit, model[operand.op].graph, name, shaped), {operand});
}

Result<Snapshot> setSymbol(const Snapshot& model, const std::string& name, const SymbolSettings& settings) {
    if (settings.range.low < 0)
        return failure("{} is a size, so it cannot be below 0.", name);
    if (settings.range.isEmpty())
        return failure("{} cannot be at least {} and at most {}.", name, settings.range.low, settings.range.high);
    if (settings.value && !settings.range.contains(*settings.value))
        return failure("{} must be {}, and {} is not.", name, settings.range.text(), *settings.value);
    return edited(model, [&](ModelEdit& edit) {
        annotate(edit.changeModel(), [&](ModelAnnotations& annotations) {
            if (settings == SymbolSettings{})
                annotations.symbols.erase(name);
            else
                annotations.symbols[name] = settings;
        });
    });
}

} // namespace tensorloom
