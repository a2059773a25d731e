// The names, attributes, types and elements of single ops and tensors.

#include "engine/commands/command.h"
#include "engine/edits/fitting.h"
#include "engine/edits/free_batch.h"
#include "engine/edits/properties.h"
#include "engine/edits/signature.h"
#include "engine/onnx/description.h"

namespace tensorloom {
namespace {

Result<Snapshot> changeInitialiser(const Snapshot& model, TensorId weights, const Changes<Initialiser>& changes) {
    const std::optional<Initialiser> present = annotationsOf((*model)[weights]).initialiser;
    return setInitialiser(model, weights, changes(present.value_or(Initialiser{.seed = weights.index})));
}

Result<Snapshot> changeSymbol(const Snapshot& model, const std::string& name, const Changes<SymbolSettings>& changes) {
    const auto& symbols = annotationsOf(*model).symbols;
    return setSymbol(model, name, changes(symbols.contains(name) ? symbols.at(name) : SymbolSettings{}));
}

Result<Snapshot> takeElements(const Snapshot& model, TensorId weights, const Stored& elements) {
    return importWeights(model, weights, orFail(elements->load()));
}

} // namespace

std::vector<Command> propertyCommands() {
    return {
        command("rename_op", "Rename", "Gives an op another name.", {"op", "name"}, renameOp),
        command("rename_tensor", "Rename", "Gives a tensor another name.", {"tensor", "name"}, renameTensor),
        command("set_tags", "Set Tags", "Tags an op or a tensor, with commas between the tags.", {"part", "tags"},
                setTags),
        command("set_attribute", "Set Attribute", "Sets an attribute as typed. No text removes it.",
                {"op", "name", "value"}, setAttribute),
        command("set_result_count", "Set Results", "Says how many results an op such as Split gives.", {"op", "count"},
                setResultCount),
        command("set_layer_width", "Set Width", "Gives a layer so many filters or outputs, with fresh weights.",
                {"op", "width"}, setLayerWidth),
        command("set_constant", "Set Constant", "Gives an operand a constant as typed. No text leaves it out.",
                {"operand", "value"}, typeOperandConstant),
        command("set_shape", "Set Shape", "Sets the shape of an input or of weights, as typed.", {"tensor", "shape"},
                setShape),
        command("set_element_type", "Set Element Type", "Sets the element type of an input or of weights.",
                {"tensor", "type"}, setElementType),
        command("set_elements", "Set Value", "Sets the elements of weights or a constant, as typed.",
                {"weights", "value"}, setElements),
        command("import_weights", "Import Weights", "Replaces weights with an array, or a file's, of their shape.",
                {"weights", "elements"}, takeElements),
        command("set_initialiser", "Set Initialiser", "Makes weights anew, by a kind, a seed or a constant.",
                {"weights", "initialiser"}, changeInitialiser),
        command("set_trainable", "Set Trainable", "Says whether weights count as a parameter.",
                {"weights", "trainable"}, setTrainable),
        command("set_labels", "Load Labels", "Names the classes or features along a tensor's last axis.",
                {"tensor", "labels"}, setLabels),
        command("set_place", "Set Place", "Moves an input or an output in its graph's list, from 0.", {"part", "place"},
                moveInSignature),
        command("set_input_size", "Set Size", "Puts a number or a name in place of one size of an input.",
                {"input", "axis", "size"}, setInputSize),
        command("make_batch_dynamic", "Make the batch dynamic",
                "Opens an input's first size, and frees the ops that hold it.", {"input"}, makeBatchDynamic),
        command("set_fixed_value", "Set Fixed Value", "Gives an input the value that it has in runs that give it none.",
                {"input", "value"}, setFixedValue),
        command("set_symbol", "Set Symbol", "Changes a named size's range, or its value in previews.",
                {"name", "settings"}, changeSymbol),
        command("set_description", "Describe Model", "Sets the model's producer, producer_version or documentation.",
                {"field", "value"}, setDescription),
        command("set_metadata", "Set Metadata", "Sets an entry of the model's metadata. No text removes it.",
                {"key", "value"}, setMetadata),
        command("rename_symbol", "Rename Symbol", "Gives a size of the inputs another name.", {"name", "new_name"},
                renameSymbol),
    };
}

} // namespace tensorloom
