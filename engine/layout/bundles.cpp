#include "engine/layout/sketch.h"

namespace tensorloom::layout {

constexpr size_t kFewestInABundle = 4;

std::string bundleNameOf(std::string_view name) {
    const std::string_view stem = name.substr(0, name.find_first_of("0123456789"));
    return std::string(stem.size() == name.size() ? "" : stem.substr(0, stem.find_last_not_of("._-/:") + 1));
}

std::vector<std::vector<TensorId>> bundlesOf(const Model& model, std::span<const Declaration> ends) {
    std::map<std::pair<std::string, ElementType>, std::vector<TensorId>> alike;
    for (const Declaration& end : ends)
        if (const std::string name = end.tensor && !model[end.tensor].data ? bundleNameOf(model[end.tensor].name) : "";
            name.size() > 1)
            alike[{name, end.type.element}].push_back(end.tensor);
    std::erase_if(alike, [](const auto& entry) { return entry.second.size() < kFewestInABundle; });
    return {std::from_range, alike | std::views::values};
}

} // namespace tensorloom::layout
