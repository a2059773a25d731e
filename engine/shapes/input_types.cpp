#include "engine/shapes/input_types.h"

#include "engine/graph/annotations.h"

namespace tensorloom {
namespace {

// Exporters write these where they mean a size of its own, unrelated to others that are spelled the same.
bool isPlaceholder(const std::string& name) {
    return name == "?" || name == "*" || name == "-1" || name == "None";
}

class InputReader {
public:
    explicit InputReader(const Model& model) : m_model(model) {
        for (const Declaration& input : model.main().inputs)
            for (const Dim& dim : input.type.dims.value_or(Dims{}))
                if (const auto name = dim.symbolName(); name && *name == asIdentifier(*name))
                    m_identifiers.insert(*name);
        m_taken = m_identifiers;
    }

    InputTypes read() {
        for (const Declaration& input : m_model.main().inputs) {
            ValueType type = input.type;
            for (int axis = 0; type.dims && axis < std::ssize(*type.dims) && !m_model[input.tensor].data; ++axis)
                (*type.dims)[axis] = readDim(input, axis);
            m_result.types.push_back(std::move(type));
        }
        return std::move(m_result);
    }

private:
    Dim readDim(const Declaration& input, int axis) {
        const Dim& declared = (*input.type.dims)[axis];
        const std::string name = declared.text();
        if (declared.number())
            return declared;
        // The items of a sequence need not share a size.
        if (!declared.isKnown() || isPlaceholder(name))
            return input.type.kind == ValueType::Kind::Tensor
                       ? introduce(unique(text("{}_{}", m_model[input.tensor].name, axis)), input, axis)
                       : Dim{};
        if (m_identifiers.contains(name))
            return introduce(name, input, axis);
        const auto formula = parseDim(name, [&](const std::string& part) { return symbol(part); });
        if (formula && formula->isKnown() && std::ranges::includes(m_identifiers, formula->symbols()))
            return *formula;
        std::string& identifier = m_renamed[name];
        if (identifier.empty())
            identifier = unique(name);
        return introduce(identifier, input, axis);
    }

    std::string unique(const std::string& wanted) {
        std::string name = asIdentifier(wanted);
        while (!m_taken.insert(name).second)
            name += '_';
        return name;
    }

    Dim symbol(const std::string& name) const {
        const auto& settings = annotationsOf(m_model).symbols;
        const auto found = settings.find(name);
        return Dim::symbol(name, found == settings.end() ? kDefaultSymbolRange : found->second.range);
    }

    Dim introduce(const std::string& name, const Declaration& input, int axis) {
        Dim dim = symbol(name);
        if (m_introduced.insert(name).second)
            m_result.symbols.push_back({name, dim.range(), input.tensor, axis});
        return dim;
    }

    const Model& m_model;
    std::set<std::string> m_identifiers; // the names that need no change
    std::set<std::string> m_taken;
    std::set<std::string> m_introduced;
    std::map<std::string, std::string> m_renamed;
    InputTypes m_result;
};

} // namespace

InputTypes readInputTypes(const Model& model) {
    return InputReader(model).read();
}

} // namespace tensorloom
