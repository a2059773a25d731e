#include "engine/shapes/stored_types.h"

#include "engine/graph/model_edit.h"
#include "engine/graph/queries.h"

namespace tensorloom {
namespace {

class Refresher {
public:
    explicit Refresher(const Shapes& shapes) : m_shapes(shapes) {
        for (const SymbolInfo& symbol : shapes.symbols)
            (symbol.op ? m_freshSymbols : m_inputSymbols).insert(symbol.name);
    }

    void refresh(Declaration& declaration, bool completes) const {
        const ValueType& inferred = m_shapes.type(declaration.tensor);
        ValueType& stated = declaration.type;
        if (!inferred.isKnown() || stated.kind == ValueType::Kind::Other)
            return;
        if (contradict(stated, inferred) || (completes && (!stated.isKnown() || !stated.dims))) {
            stated = inferred;
            return;
        }
        for (size_t axis = 0; stated.dims && inferred.dims && axis < stated.dims->size(); ++axis)
            if (isStale((*stated.dims)[axis], (*inferred.dims)[axis]))
                (*stated.dims)[axis] = (*inferred.dims)[axis];
    }

private:
    // A name that no input has claims nothing, and a size that depends on data may well be as stated.
    bool isStale(const Dim& stated, const Dim& inferred) const {
        const auto isFresh = [&](const std::string& name) { return m_freshSymbols.contains(name); };
        if (!stated.isKnown() || !inferred.isKnown() || std::ranges::any_of(inferred.symbols(), isFresh))
            return false;
        const auto formula = stated.number() ? stated : parseDim(stated.text());
        if (!formula || !std::ranges::includes(m_inputSymbols, formula->symbols()))
            return inferred.number() && m_inputSymbols.empty();
        return *formula != inferred;
    }

    const Shapes& m_shapes;
    std::set<std::string> m_inputSymbols;
    std::set<std::string> m_freshSymbols;
};

// Unknown unless it is a number or a formula of the inputs' symbols.
Dim inTermsOfInputs(const Dim& stated, const Shapes& shapes) {
    const auto ofInputs = [&](const std::string& name) {
        const auto found = std::ranges::find(shapes.symbols, name, &SymbolInfo::name);
        return found == shapes.symbols.end() || found->op ? Dim{} : Dim::symbol(name, found->range);
    };
    if (stated.number() || !stated.isKnown())
        return stated;
    const Dim named = ofInputs(asIdentifier(stated.text()));
    return named.isKnown() ? named : parseDim(stated.text(), ofInputs).value_or(Dim{});
}

bool isOpenUntilRun(const Dim& size, const Shapes& shapes) {
    const std::set<std::string> names = size.symbols();
    return !size.isKnown() || std::ranges::any_of(shapes.symbols, [&](const SymbolInfo& symbol) {
        return symbol.op && names.contains(symbol.name);
    });
}

} // namespace

bool contradict(const ValueType& stated, const ValueType& inferred) {
    if (!stated.isKnown() || !inferred.isKnown() || stated.kind == ValueType::Kind::Other)
        return false;
    if (stated.element != inferred.element || stated.kind != inferred.kind)
        return true;
    return stated.dims && inferred.dims &&
           !std::ranges::equal(*stated.dims, *inferred.dims,
                               [](const Dim& a, const Dim& b) { return !a.number() || equal(a, b) != Truth::No; });
}

std::vector<Diagnostic> misdeclaredOutputs(const Model& model, const Shapes& shapes) {
    std::vector<Diagnostic> problems;
    for (const Declaration& output : model.main().outputs)
        if (const ValueType& inferred = shapes.type(output.tensor); contradict(output.type, inferred))
            problems.push_back(problemAt(model, output.tensor,
                                         text("The file declares it as {}, but it is {}. Exporting corrects that.",
                                              output.type.text(), inferred.text()),
                                         Severity::Warning));
    return problems;
}

Shapes withDeclaredOutputs(const Model& model, Shapes shapes, const Bindings& bindings) {
    for (const Declaration& output : model.main().outputs) {
        const TensorId tensor = output.tensor;
        const ValueType& stated = output.type;
        ValueType type = shapes.type(tensor);
        if (model.storedTypesMayBeStale || !model.tensors.find(tensor) || !stated.isKnown() || !stated.isTensor() ||
            contradict(stated, type))
            continue;
        type.element = stated.element;
        if (stated.dims && !type.dims)
            type.dims = Dims(stated.dims->size());
        for (size_t axis = 0; stated.dims && axis < std::min(stated.dims->size(), type.dims->size()); ++axis)
            if (const Dim size = inTermsOfInputs((*stated.dims)[axis], shapes);
                size.isKnown() && isOpenUntilRun((*type.dims)[axis], shapes))
                (*type.dims)[axis] = size.substitute(bindings);
        if (type != shapes.type(tensor))
            shapes.facts.change(tensor.index).type = std::move(type);
    }
    return shapes;
}

Snapshot withCurrentTypes(const Snapshot& model, const Shapes& shapes) {
    const Refresher refresher(shapes);
    ModelEdit edit(model);
    for (const GraphId id : allGraphs(*model)) {
        Graph& graph = edit.change(id);
        // Inside a function, inferred types hold for one call only.
        if (enclosingFunction(*model, id)) {
            graph.storedTypes = model->storedTypesMayBeStale ? nullptr : graph.storedTypes;
            continue;
        }
        // ONNX Runtime runs no Scan whose body leaves an output's rank open.
        const bool completes = id == model->mainGraph || (*model)[graph.owner].is("Scan");
        for (Declaration& output : graph.outputs)
            refresher.refresh(output, completes);
        for (Declaration& input : graph.inputs)
            if (graph.owner || ((*model)[input.tensor].data && contradict(input.type, shapes.type(input.tensor))))
                refresher.refresh(input, false);
        if (!graph.storedTypes)
            continue;
        std::vector<Declaration> stored = *graph.storedTypes;
        for (Declaration& declaration : stored)
            refresher.refresh(declaration, false);
        edit.setStoredTypes(id, std::move(stored));
    }
    return edit.finish();
}

} // namespace tensorloom
