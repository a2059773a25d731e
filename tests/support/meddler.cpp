#include "tests/support/meddler.h"

#include "engine/edits/extraction.h"
#include "engine/graph/queries.h"

namespace tensorloom::test {

Edit Meddler::editFor(const Snapshot& model) {
    static const std::vector<std::string_view> kEveryday{"add",    "add",      "add",  "wire",
                                                         "remove", "dissolve", "move", "set_shape"};
    const Command& command = below(2) == 0 ? commandNamed(pick(kEveryday)) : allCommands()[below(allCommands().size())];
    m_graph = below(4) == 0 ? pick(allGraphs(*model)) : model->mainGraph;
    Edit edit(command.name);
    for (const Command::Parameter& parameter : command.parameters)
        edit.arguments.push_back(argumentFor(model, parameter.name, parameter.type));
    return edit;
}

Argument Meddler::argumentFor(const Snapshot& model, std::string_view name, std::string_view type) {
    static const std::vector<std::string> kWords{"w1",   "w2",   "axis", "strides",        "2", "[1, 2]", "2, 3, 4, 4",
                                                 "N, 4", "M, 4", "N",    "Insert Flatten", ""};
    static const std::vector<std::string> kChoices{"float16", "int64", "float32", "file", "memory", "half"};
    static const std::vector<std::string> kTypes{"Relu",    "Add",     "Identity", "Dense",
                                                 "Reshape", "NonZero", "Concat",   "Shape"};
    const auto of = [&](std::string_view inner) { return argumentFor(model, name, inner); };
    const OpId op = pick((*model)[m_graph].ops);
    const TensorId tensor = pick(tensorsOf(*model, m_graph));

    if (type.starts_with("optional "))
        return below(3) == 0 ? Argument{} : of(type.substr(9));
    if (type.starts_with("list of ")) {
        Argument::List items;
        for (uint32_t count = 1 + below(2); count > 0; --count)
            items.push_back(of(type.substr(8)));
        return {items};
    }
    if (const size_t middle = type.find(" and "); middle != std::string_view::npos)
        return {Argument::List{of(type.substr(0, middle)), of(type.substr(middle + 5))}};
    if (type == "part" && tensor && !(*model)[tensor].readers.empty() && below(4) == 0)
        return toArgument(Part::wire(tensor, pick((*model)[tensor].readers)));
    if (type == "part" && below(6) == 0)
        return toArgument(below(2) == 0 ? Part::note(1) : Part::output(pick((*model)[m_graph].outputs).tensor));
    if (type == "op" || type == "part")
        return type == "op" || below(3) > 0 ? toArgument(op) : toArgument(tensor);
    if (type.starts_with("operand"))
        return type == "operand" || below(8) > 0 ? toArgument(Port{op, static_cast<int>(below(2))})
                                                 : toArgument(Socket{.output = pick((*model)[m_graph].outputs).tensor});
    if (type == "model")
        return toArgument(extractParts(model, op ? Parts{Part::of(op)} : Parts{}).value_or(model));
    if (type == "op type")
        return below(3) == 0 ? toArgument(paletteEntries()[below(paletteEntries().size())]) : toArgument(pick(kTypes));
    return type == "tensor"     ? toArgument(tensor)
           : type == "graph"    ? toArgument(m_graph)
           : type == "flag"     ? toArgument(below(2) == 0)
           : type == "text"     ? toArgument(pick(kWords))
           : type == "choice"   ? toArgument(pick(kChoices))
           : type == "array"    ? toArgument(store(Array::zeros(ElementType::Float32, {4, 4})))
           : type == "settings" ? settingsFor(model, name)
                                : toArgument(name == "opset" ? 13 + below(10) : below(4));
}

Argument Meddler::settingsFor(const Snapshot& model, std::string_view name) {
    if (const TensorId after = pick(tensorsOf(*model, m_graph)); name == "placement")
        return toArgument(after && below(4) > 0 ? placementAfter(*model, after) : Placement{m_graph, {}, after});
    if (name.starts_with("position"))
        return toArgument(Position{40.0 * below(9), 80.0 * below(9)});
    static const std::vector<std::string> kKeys{"value", "min", "seed", "ipus", "batch"};
    return name == "settings" || name == "initialiser" ? oneField(pick(kKeys), 1 + below(4)) : Argument{};
}

} // namespace tensorloom::test
