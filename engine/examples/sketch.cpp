#include "engine/examples/sketch.h"

#include "engine/edits/building.h"
#include "engine/edits/initialisers.h"
#include "engine/edits/layers.h"
#include "engine/edits/properties.h"
#include "engine/graph/typed_text.h"

namespace tensorloom {

TensorId Sketch::input(const std::string& name, std::string_view shape, ElementType type) {
    const TensorId tensor = add("Input", {}).tensor;
    take(renameTensor(m_model, tensor, name));
    take(setShape(m_model, tensor, shape));
    take(setElementType(m_model, tensor, type));
    return tensor;
}

TensorId Sketch::op(std::string_view entry, const std::string& name, const std::vector<TensorId>& operands,
                    Settings settings) {
    const OpId op = add(entry, operands[0]).op;
    take(renameOp(m_model, op, name));
    for (const TensorId weights : std::vector((*m_model)[op].operands))
        if (weights && (*m_model)[weights].data)
            renameAfter(name, weights);
    for (int index = 1; index < operands.size(); ++index)
        take(wireUp(m_model, operands[index], {{op, index}}));
    for (const auto& [key, value] : settings)
        take(key == "width" ? setLayerWidth(m_model, op, readInteger(value))
             : key == "1"   ? setOperandConstant(m_model, {op, 1}, value)
                            : setAttribute(m_model, op, key, value));
    take(followInputs(m_model));
    const TensorId result = (*m_model)[op].result(0);
    take(renameTensor(m_model, result, name + "_out"));
    return result;
}

Snapshot Sketch::finish(const std::string& output, TensorId tensor) {
    take(renameTensor(m_model, add("Output", tensor).tensor, output));
    return m_model;
}

Part Sketch::add(std::string_view name, TensorId after) {
    const PaletteEntry* entry = findPaletteEntry(name);
    if (!entry)
        fail("There is no op named {}.", name);
    const Made made = orFail(addFromPalette(m_model, *entry, {.after = after}));
    take(followInputs(made.model));
    return *made.parts.begin();
}

// The name also seeds the weights, so that no two layers start equal.
void Sketch::renameAfter(const std::string& op, TensorId weights) {
    const Tensor tensor = (*m_model)[weights];
    take(renameTensor(m_model, weights, op + tensor.name.substr(tensor.name.rfind('.'))));
    if (const std::optional<Initialiser> initialiser = annotationsOf(tensor).initialiser)
        take(edited(m_model, [&](ModelEdit& edit) {
            annotate(edit.change(weights), [](TensorAnnotations& annotations) { annotations.initialiser.reset(); });
            initialise(edit, weights, initialiser->kind, tensor.data->type(), tensor.data->shape(),
                       fanInOf(*m_model, weights));
        }));
}

} // namespace tensorloom
