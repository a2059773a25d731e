#include "engine/layout/sketch.h"

namespace tensorloom::layout {
namespace {

// "present" for "present.3.key"; empty for a name without a number.
std::string bundleNameOf(std::string_view name) {
    const std::string_view stem = name.substr(0, name.find_first_of("0123456789"));
    return std::string(stem.size() == name.size() ? "" : stem.substr(0, stem.find_last_not_of("._-/:") + 1));
}

} // namespace

std::string titleOfBundle(const Model& model, std::span<const TensorId> bundle) {
    return text("{} × {}", bundleNameOf(model[bundle.front()].name), bundle.size());
}

std::vector<std::pair<std::string, TensorId>> namedBundlesOf(const Model& model, std::span<const Declaration> ends) {
    std::map<TensorId, std::string> titles; // empty for all but the first of a bundle
    for (const std::vector<TensorId>& bundle : bundlesOf(model, ends))
        for (const TensorId tensor : bundle)
            titles[tensor] = tensor == bundle.front() ? titleOfBundle(model, bundle) : "";
    std::vector<std::pair<std::string, TensorId>> named;
    for (const Declaration& end : ends)
        if (!titles.contains(end.tensor) || !titles[end.tensor].empty())
            named.emplace_back(titles.contains(end.tensor) ? titles[end.tensor] : model[end.tensor].name, end.tensor);
    return named;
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
