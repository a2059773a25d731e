#pragma once

#include "engine/commands/edit.h"

namespace tensorloom {

// Builds a model by the same edits that a user makes. Throws Error where one is refused.
class Sketch {
public:
    // A setting is "width", an attribute, or the number of an operand to make constant.
    using Settings = std::initializer_list<std::pair<std::string, std::string_view>>;

    TensorId input(const std::string& name, std::string_view shape, ElementType type = ElementType::Float32);
    TensorId op(std::string_view entry, const std::string& name, const std::vector<TensorId>& operands,
                Settings settings = {});
    // As typed into the palette: "Transformer block x2".
    TensorId layer(std::string_view typed, TensorId input);
    Snapshot finish(const std::string& output, TensorId tensor);

private:
    void apply(const Edit& edit) { m_model = orFail(applyEdit(m_model, edit)); }
    Part add(std::string_view name, TensorId after);
    void renameAfter(const std::string& op, TensorId weights);

    Snapshot m_model = emptyModel();
};

} // namespace tensorloom
