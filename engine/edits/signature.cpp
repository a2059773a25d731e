#include "engine/edits/signature.h"

#include "engine/edits/wiring.h"
#include "engine/graph/fixed_value.h"
#include "engine/graph/queries.h"
#include "engine/graph/typed_text.h"
#include "engine/shapes/input_types.h"

namespace tensorloom {
namespace {

const std::vector<Declaration>& listOf(const Model& model, const Part& part) {
    const Graph& graph = model[model[part.tensor].graph];
    return part.kind == Part::Kind::Output ? graph.outputs : graph.inputs;
}

const ValueType& declaredTypeOf(const Model& model, TensorId input) {
    const int place = placeInSignature(model, Part::source(input));
    if (place < 0)
        fail("'{}' is not an input.", model[input].name);
    return listOf(model, Part::source(input))[place].type;
}

} // namespace

Result<Made> markAsOutput(const Snapshot& model, TensorId tensor) {
    return attempt([&] {
        if (isOutput(*model, tensor))
            fail("'{}' is already an output.", (*model)[tensor].name);
        ModelEdit edit(model);
        edit.addOutput((*model)[tensor].graph, tensor);
        return Made{edit.finish(), {Part::output(tensor)}};
    });
}

Result<Made> markAsInput(const Snapshot& model, TensorId tensor, const ValueType& type) {
    return attempt([&] {
        const Tensor& cut = (*model)[tensor];
        if (cut.isInput && !cut.data)
            fail("'{}' is already an input.", cut.name);
        ModelEdit edit(model);
        if (cut.producer.op) {
            const TensorId spare = edit.addTensor(cut.graph, edit.uniqueTensorName(cut.name + "_unused"));
            edit.setResult(cut.producer.op, cut.producer.index, spare);
            dropIfOrphaned(edit, spare);
        } else if (cut.data) {
            edit.setData(tensor, nullptr);
            annotate(edit.change(tensor), [](TensorAnnotations& annotations) { annotations.initialiser.reset(); });
        }
        if (!cut.isInput)
            edit.addInput(cut.graph, tensor, type.isKnown() ? type : ValueType{ElementType::Float32});
        return Made{edit.finish(), {Part::source(tensor)}};
    });
}

int placeInSignature(const Model& model, const Part& part) {
    const std::vector<Declaration>& list = listOf(model, part);
    const auto found = std::ranges::find(list, part.tensor, &Declaration::tensor);
    return found == list.end() ? -1 : static_cast<int>(found - list.begin());
}

Result<Snapshot> moveInSignature(const Snapshot& model, const Part& part, int64_t place) {
    return edited(model, [&](ModelEdit& edit) {
        const int present = part.tensor ? placeInSignature(*model, part) : -1;
        if (present < 0)
            fail("Only an input or an output has a place in the signature.");
        std::vector<Declaration> list = listOf(*model, part);
        if (place < 0 || place >= std::ssize(list))
            fail("The place must be from 1 to {}.", list.size());
        const Declaration moved = list[present];
        list.erase(list.begin() + present);
        list.insert(list.begin() + place, moved);
        if (part.kind == Part::Kind::Output)
            edit.setOutputs((*model)[part.tensor].graph, std::move(list));
        else
            edit.setInputs((*model)[part.tensor].graph, std::move(list));
    });
}

Result<Snapshot> setInputSize(const Snapshot& model, TensorId input, int axis, std::string_view typed) {
    return edited(model, [&](ModelEdit& edit) {
        const std::optional<Dims>& dims = declaredTypeOf(*model, input).dims;
        const Dims wanted = readDims(typed);
        if (!dims || axis < 0 || axis >= std::ssize(*dims))
            fail("'{}' has no axis {}.", (*model)[input].name, axis);
        if (wanted.size() != 1)
            fail("Type one size: a number, or a name such as batch.");
        const Dim former = (*dims)[axis];
        std::vector<Declaration> inputs = listOf(*model, Part::source(input));
        for (Declaration& other : inputs) {
            if (!other.type.dims || (*model)[other.tensor].data)
                continue;
            for (int at = 0; at < std::ssize(*other.type.dims); ++at) {
                Dim& size = (*other.type.dims)[at];
                const bool isTied = former.number() ? axis == 0 && at == 0 : former.isKnown();
                if ((other.tensor == input && at == axis) || (isTied && size == former))
                    size = wanted[0];
            }
        }
        edit.setInputs((*model)[input].graph, std::move(inputs));
    });
}

Result<Snapshot> renameSymbol(const Snapshot& model, const std::string& name, const std::string& newName) {
    return edited(model, [&](ModelEdit& edit) {
        const InputTypes known = readInputTypes(*model);
        const auto isLetter = [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; };
        if (!std::ranges::contains(known.symbols, name, &SymbolInfo::name))
            fail("No size of the inputs is named '{}'.", name);
        if (newName.empty() || std::isdigit(static_cast<unsigned char>(newName[0])) ||
            !std::ranges::all_of(newName, isLetter))
            fail("'{}' is no name for a size. Start with a letter, and go on with letters, digits and _.", newName);
        if (newName != name && std::ranges::contains(known.symbols, newName, &SymbolInfo::name))
            fail("Another size is named '{}'.", newName);
        // A file may hold a whole formula as one name.
        const auto renamed = [&](const std::string& formula) -> std::optional<Dim> {
            std::string words;
            for (const auto word :
                 formula | std::views::chunk_by([&](char a, char b) { return isLetter(a) && isLetter(b); }))
                words += std::string_view(word) == name ? std::string_view(newName) : std::string_view(word);
            return words == formula ? std::nullopt : std::optional(Dim::symbol(words));
        };
        const auto inAll = [&](std::vector<Declaration> declarations) {
            for (Declaration& each : declarations)
                for (Dim& size : each.type.dims ? std::span(*each.type.dims) : std::span<Dim>())
                    size = size.substitute(renamed);
            return declarations;
        };
        std::vector<Declaration> inputs = inAll(model->main().inputs);
        for (auto [input, type] : std::views::zip(inputs, known.types))
            for (size_t axis = 0; type.dims && input.type.dims && axis < type.dims->size(); ++axis)
                if ((*type.dims)[axis].symbolName() == name) // the file may have none, or one that is no identifier
                    (*input.type.dims)[axis] = Dim::symbol(newName);
        edit.setInputs(model->mainGraph, std::move(inputs));
        for (const GraphId graph : withBodies(*model, model->mainGraph))
            edit.setOutputs(graph, inAll((*model)[graph].outputs));
        annotate(edit.changeModel(), [&](ModelAnnotations& notes) {
            if (auto settings = notes.symbols.extract(name))
                notes.symbols[newName] = settings.mapped();
        });
    });
}

Result<Snapshot> setFixedValue(const Snapshot& model, TensorId input, std::string_view typed) {
    return edited(model, [&](ModelEdit& edit) {
        const ValueType& type = declaredTypeOf(*model, input);
        if (!typed.empty()) {
            if (!type.isTensor() || !type.isKnown())
                fail("Only a tensor of a known element type can have a fixed value.");
            const Array value = readArray(typed, type.element);
            if (type.dims)
                requireBroadcast(value, *type.dims);
        }
        annotate(edit.change(input), [&](TensorAnnotations& annotations) {
            annotations.fixedValue = typed.empty() ? std::nullopt : std::optional(std::string(typed));
        });
    });
}

} // namespace tensorloom
