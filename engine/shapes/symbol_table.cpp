#include "engine/shapes/symbol_table.h"

#include "engine/graph/queries.h"

namespace tensorloom {

SymbolTable::SymbolTable(std::vector<SymbolInfo> ofInputs) : m_symbols(std::move(ofInputs)) {
    for (size_t index = 0; index < m_symbols.size(); ++index)
        m_indices[m_symbols[index].name] = index;
}

void SymbolTable::note(const std::string& change) {
    m_fingerprint = std::hash<std::string>()(text("{} {}", m_fingerprint, change));
}

Dim SymbolTable::fresh(std::string_view stem, const Dim& bound, int64_t least, OpId op) {
    if (bound == least)
        return least;
    std::string name(stem);
    while (!m_indices.emplace(name, m_symbols.size()).second)
        name = text("{}_{}", stem, ++m_stemCounts[std::string(stem)] + 1);
    const Interval range{least, bound.isKnown() ? std::max(least, bound.range().high) : Interval::kNoHigh};
    m_symbols.push_back({.name = name, .range = range, .op = op, .bound = bound});
    note(text("{} in {}, to {}", name, range.text(), bound.text()));
    return Dim::symbol(name, range);
}

Dim SymbolTable::fromFile(const Dim& stored, OpId op) {
    if (stored.number() || !stored.isKnown())
        return stored;
    Dim& meaning = m_fromFile[stored.text()];
    if (!meaning.isKnown())
        note(stored.text());
    const auto ofInputs = [&](const std::string& name) {
        const auto found = m_indices.find(name);
        return found == m_indices.end() || isFresh(name) ? Dim{} : Dim::symbol(name, m_symbols[found->second].range);
    };
    const std::string identifier = asIdentifier(stored.text());
    if (!meaning.isKnown())
        meaning = ofInputs(identifier);
    if (!meaning.isKnown())
        meaning = parseDim(stored.text(), ofInputs).value_or(Dim{});
    if (!meaning.isKnown())
        meaning = fresh(identifier, {}, 0, op);
    return meaning;
}

Dim SymbolTable::resolve(Dim dim) const {
    for (bool wasReplaced = !m_replacements.empty() && !dim.number(); wasReplaced;) {
        wasReplaced = false;
        dim = dim.substitute([&](const std::string& name) -> std::optional<Dim> {
            if (const auto found = m_replacements.find(name); found != m_replacements.end()) {
                wasReplaced = true;
                return found->second.value;
            }
            const auto narrowed = m_narrowed.find(name);
            return narrowed == m_narrowed.end() ? std::nullopt : std::optional(Dim::symbol(name, narrowed->second));
        });
    }
    return dim;
}

const Dim& SymbolTable::better(const Dim& a, const Dim& b) const {
    const auto awkwardness = [&](const Dim& dim) {
        size_t newest = 0;
        bool hasFresh = false;
        for (const std::string& name : dim.symbols()) {
            const auto found = m_indices.find(name);
            newest = std::max(newest, found == m_indices.end() ? SIZE_MAX : found->second + 1);
            hasFresh = hasFresh || found == m_indices.end() || isFresh(name);
        }
        return std::tuple(!dim.isKnown(), hasFresh, newest, dim.text().size());
    };
    return awkwardness(b) < awkwardness(a) ? b : a;
}

bool SymbolTable::record(Equality equality) {
    if (!equality.left.isKnown() || !equality.right.isKnown())
        return false;
    if (better(equality.left, equality.right) == equality.left)
        std::swap(equality.left, equality.right);
    if (const auto [entry, isNew] =
            m_recorded.insert(text("{}={}{}", equality.left.text(), equality.right.text(), equality.unlessOne));
        isNew) {
        note(*entry);
        m_equalities.push_back(std::move(equality));
    }
    return true;
}

void SymbolTable::equate(const Dim& a, const Dim& b, OpId op) {
    if (!record({a, b, op}))
        return;
    const Dim& kept = better(a, b);
    const Dim& dropped = &kept == &a ? b : a;
    const auto name = dropped.symbolName();
    if (!name || !m_indices.contains(*name) || kept.symbols().contains(*name))
        return;
    m_replacements[*name] = {kept, op};
    note(text("{} is {} in {}", *name, kept.text(), kept.range().intersect(dropped.range()).text()));
    if (const auto keptName = kept.symbolName())
        m_narrowed[*keptName] = kept.range().intersect(dropped.range());
}

void SymbolTable::noteBroadcast(const Dim& a, const Dim& b, OpId op) {
    record({a, b, op, true});
}

std::string SymbolTable::remarksOn(const Model& model, const std::set<std::string>& names) const {
    std::string remarks;
    for (const std::string& name : names) {
        if (!m_indices.contains(name))
            continue;
        const SymbolInfo& symbol = m_symbols[m_indices.at(name)];
        const Interval range = resolve(Dim::symbol(name, symbol.range)).range();
        if (const auto found = m_replacements.find(name); found != m_replacements.end())
            remarks += text(" Here {} is {}, as {} requires.", name, resolve(found->second.value).text(),
                            describe(model, found->second.op));
        else if (symbol.tensor && range != kDefaultSymbolRange)
            remarks += text(" Here {}, from axis {} of '{}', is {}.", name, symbol.axis, model[symbol.tensor].name,
                            range.text());
    }
    return remarks;
}

void SymbolTable::finish(const Model& model, Shapes& shapes) {
    std::erase_if(m_replacements, [&](const auto& entry) { return !isFresh(entry.first); });
    for (uint32_t index = 0; index < shapes.facts.size() && !m_replacements.empty(); ++index)
        if (auto& dims = shapes.facts.change(index).type.dims)
            for (Dim& dim : *dims)
                dim = resolve(dim);

    for (SymbolInfo& symbol : m_symbols) {
        for (const TensorId result : symbol.op ? model[symbol.op].results : std::vector<TensorId>{}) {
            const Dims dims = shapes.type(result).dims.value_or(Dims{});
            const auto found =
                std::ranges::find_if(dims, [&](const Dim& dim) { return dim.symbols().contains(symbol.name); });
            if (found != dims.end() && !symbol.tensor) {
                symbol.tensor = result;
                symbol.axis = static_cast<int>(found - dims.begin());
            }
        }
    }
    const auto isSpelledOut = [&](const std::string& name) { return m_replacements.contains(name); };
    std::erase_if(m_symbols, [&](const SymbolInfo& symbol) { return isSpelledOut(symbol.name); });
    std::erase_if(m_equalities, [&](const Equality& equality) { return isSpelledOut(equality.left.text()); });
    shapes.symbols = std::move(m_symbols);
    shapes.equalities = std::move(m_equalities);
}

} // namespace tensorloom
