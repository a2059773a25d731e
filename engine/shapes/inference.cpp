// One walk over the ops in order. Calls, bodies and ONNX's definitions of ops are walked where they are used, so
// the walk recurses along nesting only. Whatever is found inside them is reported on the op of the main graph.

#include "engine/shapes/inference.h"

#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"
#include "engine/graph/structure_check.h"
#include "engine/ops/expansion.h"
#include "engine/shapes/batch.h"
#include "engine/shapes/input_types.h"
#include "engine/shapes/small_values.h"
#include "engine/shapes/stored_types.h"
#include "engine/shapes/symbol_table.h"
#include "engine/shapes/trace.h"

namespace tensorloom {
namespace {

// Nested loops multiply the trial passes that find what their carried values' shapes settle on.
constexpr int64_t kTrialVisitsPerOp = 32;
constexpr int64_t kLeastTrialVisits = 100'000;

// The model's main graph, one call of a function, or one op's definition; with the bodies within it.
struct Scope {
    const Model& model;
    Shapes& shapes;
    OpResolver resolver;
};

// An op whose results are being worked out.
struct Site {
    Scope& scope;
    OpId op;
    Site* outer = nullptr;
    Dim work = 0;
    bool isComputed = false; // from constants, so it needs no symbols
};

class Inference final : public ShapeEnvironment {
public:
    Inference(const Model& model, const ShapeOptions& options, InputTypes inputs)
        : m_model(model), m_options(options), m_inputTypes(std::move(inputs.types)), m_symbols(inputs.symbols),
          m_trace{options.bindings, std::move(inputs.symbols)} {}

    Shapes run();
    // Nothing where those visits turn out not to be enough.
    std::optional<Shapes> runOver(Revisits& revisits);

    bool tracksElements() const override { return true; }
    Dim resolve(const Dim& dim) const override { return m_symbols.resolve(dim); }
    Dim equate(const Dim& a, const Dim& b) override;
    void noteBroadcast(const Dim& a, const Dim& b) override;
    Dim freshSymbol(std::string_view stem, const Dim& bound, int64_t least) override;
    void warn(const std::string& message) override { report(message, Severity::Warning); }
    std::optional<std::vector<Facts>> inferBody(GraphId body, std::span<const Facts> inputs, bool counts,
                                                const Dim& repeats) override;

private:
    void forgetChanges(Revisits& revisits);
    void forgetInside(GraphId body);
    Facts factsOfInput(size_t index) const;
    void visitInMainGraph(Scope& scope, OpId op);
    Shapes finish(std::span<const OpId> visited);
    bool hasTrialsLeft() const {
        return m_trace.trialVisits < kLeastTrialVisits + kTrialVisitsPerOp * m_model.ops.capacity();
    }

    const std::vector<OpId>& orderOf(const Model& model, GraphId graph);
    void setFacts(Scope& scope, TensorId tensor, Facts facts);
    std::vector<Facts> walkInner(Scope& scope, GraphId graph, std::span<const Facts* const> inputs, Dim& work);
    void visit(Scope& scope, OpId id);
    std::vector<Facts> inferOp(const ResolvedOp& op, std::span<const Facts* const> operands);
    std::vector<Facts> inferCall(const ResolvedOp& op, std::span<const Facts* const> operands);
    void inferByDefinition(ShapeContext& op, std::span<const Facts* const> operands);
    ValueType storedType(TensorId tensor);
    void report(const std::string& message, Severity severity);
    OpId outermostOp() const;
    bool isOnCallPath() const;

    const Model& m_model;
    const ShapeOptions& m_options;
    std::vector<ValueType> m_inputTypes;
    SymbolTable m_symbols;
    InferenceTrace m_trace;
    Shapes m_shapes;
    Site* m_site = nullptr;
    int m_bodyDepth = 0;  // a body may run never or often, so what it implies does not hold outside
    int m_trialDepth = 0; // of passes that report nothing
    bool m_callsAreSound = true;
    std::vector<TensorId> m_given;
    std::map<GraphId, std::vector<OpId>> m_orders;
    std::unordered_map<TensorId, const ValueType*> m_storedTypes;
    std::unordered_map<TensorId, Facts> m_factsOfCalls; // of the wanted call, or common to all
    std::vector<std::pair<OpId, Dim>> m_workOnCallPath;
};

void makeRoom(const Model& model, Shapes& shapes) {
    shapes.facts.resize(model.tensors.capacity());
    shapes.multiplyAdds.resize(model.ops.capacity());
}

Shapes Inference::run() {
    makeRoom(m_model, m_shapes);
    for (const auto& [tensor, facts] : m_options.given) {
        m_given.push_back(tensor);
        m_shapes.facts.change(tensor.index) = facts;
    }
    m_shapes.problems = structureProblems(m_model, m_given);
    m_trace.hasFaultyStructure = !m_shapes.problems.empty();
    if (const auto calls = checkCalls(m_model); !calls) {
        m_shapes.problems.push_back(calls.error());
        m_callsAreSound = false;
    }

    Scope scope{m_model, m_shapes, OpResolver(m_model, m_model.mainGraph)};
    for (size_t index = 0; index < m_inputTypes.size(); ++index)
        setFacts(scope, m_model.main().inputs[index].tensor, factsOfInput(index));
    for (const TensorId weights : m_model.main().weights)
        setFacts(scope, weights, Facts::of(m_model[weights].data));
    for (const OpId op : orderOf(m_model, m_model.mainGraph))
        if (!m_options.stop.stop_requested())
            visitInMainGraph(scope, op);
    return finish(m_model.main().ops);
}

std::optional<Shapes> Inference::runOver(Revisits& revisits) {
    const InferenceTrace& earlier = *m_options.earlier.shapes->trace;
    m_shapes = {earlier.facts, earlier.multiplyAdds};
    m_trace.trialVisits = earlier.trialVisits;
    forgetChanges(revisits);
    if (earlier.hasFaultyStructure || mayAddStructureProblems(m_model, revisits.changes()))
        m_shapes.problems = structureProblems(m_model);
    m_trace.hasFaultyStructure = !m_shapes.problems.empty();

    Scope scope{m_model, m_shapes, OpResolver(m_model, m_model.mainGraph)};
    std::vector<OpId> visited;
    for (OpId op = revisits.take(); op && !m_options.stop.stop_requested(); op = revisits.take()) {
        visitInMainGraph(scope, visited.emplace_back(op));
        for (const TensorId result : m_model[op].results)
            if (result && m_shapes[result] != earlier.facts.orBlank(result.index))
                revisits.addReadersOf(result);
    }
    if (!m_options.stop.stop_requested() && !(revisits.wereEnough(earlier, m_trace) && hasTrialsLeft()))
        return std::nullopt;
    return finish(visited);
}

// Blanks what has changed, and gives the inputs and weights their new facts.
void Inference::forgetChanges(Revisits& revisits) {
    const Model& before = *m_options.earlier.model;
    for (const OpId op : revisits.changes().ops)
        if (op.index < m_shapes.multiplyAdds.size())
            m_shapes.multiplyAdds.change(op.index) = {};
    for (const TensorId tensor : revisits.changes().tensors)
        if (tensor.index < m_shapes.facts.size() && !m_model.tensors.find(tensor))
            m_shapes.facts.change(tensor.index) = {};
    makeRoom(m_model, m_shapes);

    const auto renew = [&](TensorId tensor, Facts facts) {
        const Tensor* was = before.tensors.find(tensor);
        if (m_shapes[tensor] != facts || !was || isDefined(*was) != isDefined(m_model[tensor]))
            revisits.addReadersOf(tensor);
        m_shapes.facts.change(tensor.index) = std::move(facts);
    };
    for (size_t index = 0; index < m_inputTypes.size(); ++index)
        if (const TensorId input = m_model.main().inputs[index].tensor; !m_model[input].data)
            renew(input, factsOfInput(index));
    for (const TensorId id : revisits.changes().tensors) {
        const Tensor* tensor = m_model.tensors.find(id);
        if (tensor && tensor->data)
            renew(id, Facts::of(tensor->data));
        else if (tensor && !tensor->isInput)
            renew(id, tensor->producer.op ? m_shapes[id] : Facts{});
    }
}

void Inference::forgetInside(GraphId body) {
    for (const GraphId graph : withBodies(m_model, body)) {
        for (const TensorId tensor : tensorsOf(m_model, graph))
            if (!m_options.given.contains(tensor))
                m_shapes.facts.change(tensor.index) = {};
        for (const OpId op : m_model[graph].ops)
            m_shapes.multiplyAdds.change(op.index) = {};
    }
}

Facts Inference::factsOfInput(size_t index) const {
    ValueType type = m_inputTypes[index];
    for (size_t axis = 0; type.dims && axis < type.dims->size(); ++axis)
        (*type.dims)[axis] = (*type.dims)[axis].substitute(m_options.bindings);
    return {type};
}

void Inference::visitInMainGraph(Scope& scope, OpId op) {
    const auto state = [&] { return 2 * m_symbols.fingerprint() + m_trace.hasUnknownOps; };
    const uint64_t before = state();
    visit(scope, op);
    if (state() != before)
        m_trace.states.emplace_back(op, state());
}

Shapes Inference::finish(std::span<const OpId> visited) {
    m_trace.facts = m_shapes.facts;
    m_trace.multiplyAdds = m_shapes.multiplyAdds;
    for (auto& [tensor, facts] : m_factsOfCalls)
        m_shapes.facts.change(tensor.index) = std::move(facts);
    for (auto& [op, work] : m_workOnCallPath)
        m_shapes.multiplyAdds.change(op.index) = std::move(work);
    m_symbols.finish(m_model, m_shapes);
    if (!m_options.given.empty())
        return std::move(m_shapes);

    m_trace.checkedBatch = openBatchOf(m_model, m_shapes);
    const Shapes* earlier = m_options.earlier.shapes.get();
    const bool isSameBatch = earlier && earlier->trace && earlier->trace->checkedBatch == m_trace.checkedBatch;
    if (!m_options.bindings.contains(m_trace.checkedBatch)) {
        const std::vector<OpId> merging =
            reshapesMergingBatch(m_model, m_shapes, isSameBatch ? visited : m_model.main().ops);
        m_trace.replayed.append_range(merging);
        m_shapes.problems.append_range(batchProblems(m_model, m_shapes, merging));
    }
    if (!m_model.storedTypesMayBeStale && m_options.bindings.empty())
        m_shapes.problems.append_range(misdeclaredOutputs(m_model, m_shapes));
    m_trace.replayed.append_range(m_shapes.problems | std::views::transform(&Diagnostic::op));
    if (m_callsAreSound && !m_options.stop.stop_requested())
        m_shapes.trace = std::make_shared<const InferenceTrace>(std::move(m_trace));
    return std::move(m_shapes);
}

const std::vector<OpId>& Inference::orderOf(const Model& model, GraphId graph) {
    // ONNX's definitions are written in order.
    if (&model != &m_model)
        return model[graph].ops;
    const auto [entry, isNew] = m_orders.try_emplace(graph);
    if (isNew)
        entry->second = isInOrder(model, graph) ? model[graph].ops : sortedOps(model, graph, m_given);
    return entry->second;
}

void Inference::setFacts(Scope& scope, TensorId tensor, Facts facts) {
    if (tensor && (&scope.model != &m_model || !m_options.given.contains(tensor)))
        scope.shapes.facts.change(tensor.index) = std::move(facts);
}

std::vector<Facts> Inference::walkInner(Scope& scope, GraphId id, std::span<const Facts* const> inputs, Dim& work) {
    const Graph& graph = scope.model[id];
    for (const TensorId weights : graph.weights)
        setFacts(scope, weights, Facts::of(scope.model[weights].data));
    for (size_t index = 0; index < graph.inputs.size(); ++index)
        setFacts(scope, graph.inputs[index].tensor, index < inputs.size() && inputs[index] ? *inputs[index] : Facts{});
    for (const OpId op : orderOf(scope.model, id)) {
        if (m_options.stop.stop_requested())
            break;
        visit(scope, op);
        work = work + scope.shapes.multiplyAdds[op.index];
    }
    std::vector<Facts> outputs;
    for (const Declaration& output : graph.outputs) {
        outputs.push_back(scope.shapes[output.tensor]);
        if (scope.model[output.tensor].graph != id) // it is not among that tensor's readers
            m_trace.replayed.push_back(outermostOp());
    }
    return outputs;
}

void Inference::visit(Scope& scope, OpId id) {
    Site site{scope, id, m_site};
    m_site = &site;
    m_trace.trialVisits += m_trialDepth > 0 ? 1 : 0;
    const ResolvedOp op = scope.resolver.resolve(id);
    if (&scope.model == &m_model && m_trialDepth == 0)
        for (const GraphId body : bodiesOf(*op.op))
            forgetInside(body);
    std::vector<const Facts*> operands;
    operands.reserve(op.op->operands.size());
    for (const TensorId operand : op.op->operands)
        operands.push_back(operand ? &scope.shapes.facts[operand.index] : nullptr);

    Result<std::vector<Facts>> results = attempt([&] { return inferOp(op, operands); });
    if (!results) {
        std::set<std::string> names;
        for (const Facts* operand : operands)
            for (const Dim& dim : operand ? operand->type.dims.value_or(Dims{}) : Dims{})
                names.merge(dim.symbols());
        report(results.error().message + m_symbols.remarksOn(m_model, names), Severity::Error);
        results.emplace();
        site.work = {};
    }
    results->resize(op.op->results.size());
    for (size_t index = 0; index < results->size(); ++index)
        setFacts(scope, op.op->results[index], std::move((*results)[index]));
    scope.shapes.multiplyAdds.change(id.index) = std::move(site.work);
    m_site = site.outer;
}

std::vector<Facts> Inference::inferOp(const ResolvedOp& op, std::span<const Facts* const> operands) {
    for (const TensorId operand : op.op->operands)
        if (operand && !isDefined((*op.model)[operand]) && !m_options.given.contains(operand))
            fail("It reads '{}', which nothing defines.", (*op.model)[operand].name);
    if (op.function)
        return inferCall(op, operands);

    if (!op.def || !op.schema) {
        // Other domains are other tools' business, so their ops stop nothing but a run.
        const bool isOurs = op.def || (op.op->isStandard() && !op.schema);
        report(attempt([&] { op.requireKnown(); }).error().message, isOurs ? Severity::Error : Severity::Warning);
        m_trace.hasUnknownOps = true;
        m_site->work = {};
        std::vector<Facts> results;
        for (const TensorId result : op.op->results)
            results.push_back({storedType(result)});
        return results;
    }

    ShapeContext context(op, operands, *this);
    m_site->isComputed = readsSmallConstants(op, operands);
    context.infer();
    if (!op.def->infer)
        inferByDefinition(context, operands);
    else if (m_site->isComputed)
        computeConstants(context);
    else if (context.movedOperands() > 0)
        moveElements(context);
    try {
        if (op.def->multiplyAdds)
            m_site->work = context.result(0).type.dims ? op.def->multiplyAdds(context) : Dim{};
    } catch (const Undetermined&) {
        m_site->work = {};
    }

    for (int index = 0; index < context.resultCount(); ++index) {
        ValueType& type = context.result(index).type;
        if (!type.dims && m_trace.hasUnknownOps && !m_model.storedTypesMayBeStale)
            if (ValueType stored = storedType(op.op->results[index]); stored.isKnown())
                type = std::move(stored);
        // What a body leaves open depends on data: the branch taken, or the number of iterations.
        if (op.def->family == OpFamily::ControlFlow && type.isTensor() && type.dims)
            for (Dim& dim : *type.dims)
                dim = dim.isKnown() ? dim : freshSymbol("size", {}, 0);
    }
    return std::move(context.results());
}

std::vector<Facts> Inference::inferCall(const ResolvedOp& op, std::span<const Facts* const> operands) {
    const Graph& graph = m_model[op.function->graph];
    if (operands.size() > graph.inputs.size() || op.op->results.size() > graph.outputs.size())
        fail("The function {} takes {} and gives {}, but this call has {} and {}.", op.function->name,
             counted(std::ssize(graph.inputs), "operand"), counted(std::ssize(graph.outputs), "result"),
             operands.size(), op.op->results.size());
    if (!m_callsAreSound) {
        m_site->work = {};
        return {};
    }
    m_trace.lastCallers[op.function->graph] = outermostOp();
    Scope scope{m_model, m_shapes, OpResolver(op)};
    std::vector<Facts> results = walkInner(scope, op.function->graph, operands, m_site->work);
    if (m_trialDepth == 0 && (m_options.coversAllCalls || isOnCallPath())) {
        for (const GraphId inner : withBodies(m_model, op.function->graph)) {
            for (const TensorId tensor : tensorsOf(m_model, inner)) {
                const auto [known, isFirst] = m_factsOfCalls.try_emplace(tensor, m_shapes[tensor]);
                if (!isFirst)
                    known->second =
                        m_options.coversAllCalls ? either(known->second, m_shapes[tensor]) : m_shapes[tensor];
            }
            for (const OpId id : m_model[inner].ops)
                m_workOnCallPath.emplace_back(id, m_shapes.multiplyAdds[id.index]);
        }
    }
    return results;
}

void Inference::inferByDefinition(ShapeContext& op, std::span<const Facts* const> operands) {
    std::vector<ValueType> types;
    for (const Facts* operand : operands) {
        if (operand && (!operand->type.isKnown() || (operand->type.isTensor() && !operand->type.dims))) {
            m_site->work = {};
            return;
        }
        types.push_back(operand ? operand->type : ValueType{});
    }
    const Snapshot body = bodyOf(op.resolved(), types);
    Shapes inner;
    makeRoom(*body, inner);
    Scope scope{*body, inner, OpResolver(*body, body->mainGraph)};
    scope.resolver.leaveOutInputs(body->mainGraph, *op.resolved().op);
    std::vector<Facts> results = walkInner(scope, body->mainGraph, operands, m_site->work);
    for (int index = 0; index < std::min<int>(op.resultCount(), std::ssize(results)); ++index)
        op.result(index) = std::move(results[index]);
}

std::optional<std::vector<Facts>> Inference::inferBody(GraphId body, std::span<const Facts> inputs, bool counts,
                                                       const Dim& repeats) {
    if (!m_callsAreSound || (!hasTrialsLeft() && (!counts || m_trialDepth > 0))) {
        if (m_trialDepth == 0 && &m_site->scope.model == &m_model)
            forgetInside(body); // earlier passes left facts that hold for the first iteration only
        m_site->work = {};
        return std::nullopt;
    }
    std::vector<const Facts*> operands;
    for (const Facts& input : inputs)
        operands.push_back(&input);
    Dim work = 0;
    ++m_bodyDepth;
    m_trialDepth += counts ? 0 : 1;
    std::vector<Facts> outputs = walkInner(m_site->scope, body, operands, work);
    m_trialDepth -= counts ? 0 : 1;
    --m_bodyDepth;
    // Of an If's two branches, the dearer one counts.
    if (counts)
        m_site->work = m_site->work == 0 ? work * repeats : maxOf(m_site->work, work * repeats);
    return outputs;
}

ValueType Inference::storedType(TensorId tensor) {
    if (&m_site->scope.model != &m_model)
        return {};
    if (m_storedTypes.empty()) {
        m_storedTypes[{}] = nullptr;
        for (const GraphId graph : allGraphs(m_model)) {
            for (const auto* declarations : {m_model[graph].storedTypes.get(), &m_model[graph].outputs})
                for (const Declaration& declaration :
                     declarations ? std::span(*declarations) : std::span<const Declaration>{})
                    if (declaration.type.isKnown())
                        m_storedTypes[declaration.tensor] = &declaration.type;
        }
    }
    const auto found = m_storedTypes.find(tensor);
    ValueType type = tensor && found != m_storedTypes.end() ? *found->second : ValueType{};
    for (size_t axis = 0; type.dims && axis < type.dims->size(); ++axis)
        (*type.dims)[axis] = m_symbols.fromFile((*type.dims)[axis], outermostOp()).substitute(m_options.bindings);
    return type;
}

Dim Inference::equate(const Dim& a, const Dim& b) {
    if (m_bodyDepth == 0)
        m_symbols.equate(a, b, outermostOp());
    return m_symbols.better(a, b);
}

void Inference::noteBroadcast(const Dim& a, const Dim& b) {
    if (m_bodyDepth == 0)
        m_symbols.noteBroadcast(a, b, outermostOp());
}

Dim Inference::freshSymbol(std::string_view stem, const Dim& bound, int64_t least) {
    return m_bodyDepth > 0 || m_site->isComputed ? Dim{} : m_symbols.fresh(stem, bound, least, outermostOp());
}

void Inference::report(const std::string& message, Severity severity) {
    if (m_trialDepth > 0)
        return;
    // The ops of a definition are not the user's, so they are not named.
    const Site* site = m_site;
    while (&site->scope.model != &m_model)
        site = site->outer;
    if (site != m_site && severity == Severity::Warning)
        return;
    const OpId op = outermostOp();
    const bool isReported = !m_shapes.problems.empty() && m_shapes.problems.back().op == op &&
                            m_shapes.problems.back().severity <= severity;
    if (!isReported)
        m_shapes.problems.push_back(problemAt(
            m_model, op, site->outer ? text("Inside it, {}: {}", describe(m_model, site->op), message) : message,
            severity));
}

OpId Inference::outermostOp() const {
    const Site* site = m_site;
    while (site->outer)
        site = site->outer;
    return site->op;
}

bool Inference::isOnCallPath() const {
    if (!std::ranges::contains(m_options.callPath, m_site->op))
        return false;
    for (const Site* site = m_site->outer; site; site = site->outer)
        if (calledFunction(m_model, m_model[site->op]) && !std::ranges::contains(m_options.callPath, site->op))
            return false;
    return true;
}

} // namespace

const Facts& Shapes::operator[](TensorId tensor) const {
    return facts.orBlank(tensor.index);
}

const Diagnostic* Shapes::firstError() const {
    const auto found = std::ranges::find(problems, Severity::Error, &Diagnostic::severity);
    return found == problems.end() ? nullptr : &*found;
}

Shapes inferShapes(const Model& model, const ShapeOptions& options) {
    const InputTypes inputs = readInputTypes(model);
    if (std::optional<Revisits> revisits = Revisits::after(model, options, inputs.symbols))
        if (std::optional<Shapes> patched = Inference(model, options, inputs).runOver(*revisits))
            return std::move(*patched);
    return Inference(model, options, inputs).run();
}

Inferred inferredOf(const Snapshot& model, const ShapeOptions& options) {
    return {model, std::make_shared<const Shapes>(inferShapes(*model, options))};
}

} // namespace tensorloom
