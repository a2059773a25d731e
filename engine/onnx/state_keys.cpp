#include "engine/onnx/state_keys.h"

#include "engine/graph/queries.h"

namespace tensorloom {

std::string keyOf(std::string_view name) {
    std::string key;
    for (const char letter : name)
        key += letter == '%' || (letter & 0x80) != 0 ? text("%{:02X}", static_cast<unsigned char>(letter))
                                                     : std::string(1, letter);
    return key;
}

std::string keyOf(const Model& model, OpId op) {
    for (const TensorId result : model[op].results)
        if (result)
            return keyOf(model[result].name);
    return "%" + keyOf(model[op].name);
}

std::string keyOf(const Model& model, GraphId graph) {
    if (const OpId owner = model[graph].owner) {
        const auto holder = std::ranges::find(model[owner].attributes, AttributeValue(graph), &Attribute::value);
        return text("{}/{}/{}", keyOf(model, model[owner].graph), keyOf(model, owner), keyOf(holder->name));
    }
    const Function* function = enclosingFunction(model, graph);
    return function ? keyOf(text("{}:{}:{}", function->domain, function->name, function->overload)) : "main";
}

} // namespace tensorloom
