#include "engine/examples/sketch.h"

#include "engine/edits/fitting.h"
#include "engine/layers/initialisers.h"

namespace tensorloom {

TensorId Sketch::input(const std::string& name, std::string_view shape, ElementType type) {
    const TensorId tensor = add("Input", {}).tensor;
    apply({"rename_tensor", tensor, name});
    apply({"set_shape", tensor, shape});
    apply({"set_element_type", tensor, nameOf(type)});
    return tensor;
}

TensorId Sketch::op(std::string_view entry, const std::string& name, const std::vector<TensorId>& operands,
                    Settings settings) {
    const OpId op = add(entry, operands[0]).op;
    apply({"rename_op", op, name});
    for (const TensorId weights : std::vector((*m_model)[op].operands))
        if (weights && (*m_model)[weights].data)
            renameAfter(name, weights);
    for (int index = 1; index < operands.size(); ++index)
        apply({"wire", operands[index], Port{op, index}});
    for (const auto& [key, value] : settings)
        apply(key == "width" ? Edit("set_layer_width", op, value)
              : key == "1"   ? Edit("set_constant", Port{op, 1}, value)
                             : Edit("set_attribute", op, key, value));
    const TensorId result = (*m_model)[op].result(0);
    apply({"rename_tensor", result, name + "_out"});
    return result;
}

TensorId Sketch::layer(std::string_view typed, TensorId input) {
    const PaletteQuery query = PaletteQuery::read(typed);
    apply({"add", searchPalette(query.words).front()->name, Placement{.after = input, .sizes = query.sizes}});
    return (*m_model)[m_model->main().ops.back()].result(0);
}

Snapshot Sketch::finish(const std::string& output, TensorId tensor) {
    apply({"rename_tensor", add("Output", tensor).tensor, output});
    return m_model;
}

Part Sketch::add(std::string_view name, TensorId after) {
    const Made made = orFail(applyEdits(m_model, std::array{Edit("add", name, Placement{.after = after})}));
    m_model = made.model;
    return *made.parts.begin();
}

// The name also seeds the weights, so that no two layers start equal.
void Sketch::renameAfter(const std::string& op, TensorId weights) {
    const Tensor tensor = (*m_model)[weights];
    apply({"rename_tensor", weights, op + tensor.name.substr(tensor.name.rfind('.'))});
    if (const std::optional<Initialiser> initialiser = annotationsOf(tensor).initialiser)
        m_model = orFail(edited(m_model, [&](ModelEdit& edit) {
            annotate(edit.change(weights), [](TensorAnnotations& annotations) { annotations.initialiser.reset(); });
            initialise(edit, weights, initialiser->kind, tensor.data->type(), tensor.data->shape(),
                       fanInOf(*m_model, weights));
        }));
}

} // namespace tensorloom
