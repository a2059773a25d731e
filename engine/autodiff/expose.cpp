#include "engine/autodiff/expose.h"

#include "engine/autodiff/activity.h"
#include "engine/base/limits.h"
#include "engine/graph/by_op_type.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/ops/expansion.h"
#include "engine/outline/inlining.h"
#include "engine/rewrite/write_out.h"

namespace tensorloom::autodiff {
namespace {

// Longer loops are run backwards by a Scan, whose size does not grow with their length.
constexpr int64_t kMostUnrolledOps = 20'000;

std::vector<OpId> opsOnPath(const Model& model, const Activity& activity) {
    std::vector<OpId> ops;
    for (const GraphId graph : withBodies(model, model.mainGraph))
        std::ranges::copy_if(sortedOps(model, graph), std::back_inserter(ops),
                             [&](OpId op) { return activity.isOnPath(op); });
    return ops;
}

void requireSoundPath(const Model& model, const Shapes& shapes, const GradientRequest& request) {
    const auto needed = opsBetween(model, model.mainGraph, {}, request.losses) | std::ranges::to<std::unordered_set>();
    for (const Diagnostic& problem : shapes.problems)
        if (problem.severity == Severity::Error && needed.contains(problem.op))
            throw Error(problem);
}

bool rewrite(const ResolvedOp& op, const Shapes& shapes, Builder& builder) {
    const Rule* rule = findRule(*op.op);
    builder.site = {op.op->graph, displayName(*op.model, op.id),
                    std::make_shared<const OpAnnotations>(inheritedFrom(annotationsOf(*op.op))), op.id};
    const TensorMap noCopies;
    OpTerms terms(op, builder, noCopies);
    if (const std::optional<Terms> results = rule && rule->lower ? rule->lower(terms) : withoutControlFlow(terms))
        replaceResults(builder, op, *results);
    else if ((!rule || !rule->gradient) && hasBody(op) && bodiesOf(*op.op).empty())
        writeOut(op, shapes, builder.edit());
    else
        return false;
    return true;
}

// An op's bodies wait for the next round once the op itself has been rewritten.
bool liesWithin(const Model& model, OpId op, const std::unordered_set<OpId>& owners) {
    for (OpId owner = model[model[op].graph].owner; owner; owner = model[model[owner].graph].owner)
        if (owners.contains(owner))
            return true;
    return false;
}

// Returns `model` itself where there is nothing to rewrite.
Snapshot rewriteOnce(const Snapshot& model, const Shapes& shapes, const std::vector<OpId>& ops) {
    std::vector<OpId> calls;
    std::ranges::copy_if(ops, std::back_inserter(calls), [&](OpId op) { return calledFunction(*model, (*model)[op]); });
    if (!calls.empty())
        return orFail(inlineCalls(model, calls)).model;

    ModelEdit edit(model);
    Builder builder(edit, shapes);
    OpResolver resolver(*model, model->mainGraph);
    std::unordered_set<OpId> rewritten;
    for (const OpId op : ops) {
        if (liesWithin(*model, op, rewritten))
            continue;
        const Result<bool> isRewritten = attempt([&] { return rewrite(resolver.resolve(op), shapes, builder); });
        if (!isRewritten)
            throw Error(problemAt(*model, op, isRewritten.error().message));
        if (*isRewritten)
            rewritten.insert(op);
        if (edit.model().ops.capacity() > limits::kOps)
            fail("Written out for its gradient, the model has more than {} ops, which is the limit.",
                 withSeparators(limits::kOps));
    }
    return rewritten.empty() ? model : builder.finish();
}

bool isAlwaysTrue(const OpTerms& loop, const Graph& body) {
    const TensorId source = beforeIdentities(*loop.resolved().model, body.outputs[0].tensor);
    const Stored& known = loop.term(source).facts().constant;
    return source == body.inputs[1].tensor || (known && known->load() && known->load()->toVector<bool>().front());
}

std::optional<Terms> takenBranch(OpTerms& op) {
    return op.knownIntegers(0).transform([&](const Shape& condition) {
        return inlinedBody(op, op.body(condition.front() != 0 ? "then_branch" : "else_branch"), {});
    });
}

std::optional<Terms> unrolledLoop(OpTerms& op) {
    const Graph& body = (*op.resolved().model)[op.body("body")];
    const int64_t trips = op.knownIntegers(0).value_or(Shape{0}).front();
    const bool runsToLimit = !op.has(1) || (op.knownIntegers(1) == Shape{1} && isAlwaysTrue(op, body));
    if (!runsToLimit || trips < 1 || trips > kMostUnrolledOps / (std::ssize(body.ops) + 1))
        return std::nullopt;
    const int carried = op.operandCount() - 2;
    Terms state{{}, op.x().constant(Array::scalar(true))};
    for (int index = 0; index < carried; ++index)
        state.push_back(op.x(2 + index));
    std::vector<Terms> stacks(op.resultCount() - carried);
    for (int64_t trip = 0; trip < trips; ++trip) {
        state[0] = op.x().integer(trip);
        const Terms outputs = inlinedBody(op, op.body("body"), state);
        std::copy_n(outputs.begin() + 1, carried, state.begin() + 2);
        for (size_t index = 0; index < stacks.size(); ++index)
            stacks[index].push_back(unsqueeze(outputs[1 + carried + index], {0}));
    }
    Terms results(state.begin() + 2, state.end());
    for (const Terms& stack : stacks)
        results.push_back(concat(stack, 0));
    return results;
}

} // namespace

std::optional<Terms> withoutControlFlow(OpTerms& op) {
    static const ByOpType<std::optional<Terms> (*)(OpTerms&)> kRewrites{
        {"If", takenBranch},
        {"Loop", unrolledLoop},
        {"ai.graphcore.Call",
         [](OpTerms& call) { return std::optional(inlinedBody(call, call.body("callee"), call.operands())); }},
        {"SequenceAt", itemAt},
        {"ConcatFromSequence", joinedSequence},
        {"OptionalGetElement", contentOfOptional},
    };
    const auto* rewrite = kRewrites.find(*op.resolved().op);
    return rewrite ? (*rewrite)(op) : std::nullopt;
}

void replaceResults(Builder& builder, const ResolvedOp& op, const Terms& terms) {
    ModelEdit& edit = builder.edit();
    edit.setResults(op.id, {});
    for (size_t index = 0; index < op.op->results.size(); ++index) {
        const TensorId result = op.op->results[index];
        if (!result)
            continue;
        const Tensor made = edit.model()[terms[index].id];
        const bool isSpare = terms[index].id.index >= op.model->tensors.capacity() && made.producer.op &&
                             made.readers.empty() && std::ranges::count(terms, terms[index].id, &Term::id) == 1;
        if (isSpare) {
            edit.setResult(made.producer.op, made.producer.index, result);
            edit.removeTensor(terms[index].id);
        } else {
            builder.addInto({result}, "Identity", {terms[index].id});
        }
    }
    edit.removeOp(op.id);
}

Terms inlinedBody(OpTerms& op, GraphId body, const Terms& inputs) {
    const Model& model = *op.resolved().model;
    Builder& builder = op.builder();
    TensorMap copies;
    for (const TensorId outer : capturedBy(model, model[body].owner))
        copies[outer] = outer;
    for (size_t index = 0; index < inputs.size(); ++index)
        copies[model[body].inputs[index].tensor] = inputs[index].id;
    OpCopier(builder.edit(), model, [&](Op& copy, OpId) {
        copy.name.clear();
        copy.annotations = builder.site.annotations;
    }).copyContents(body, builder.site.graph, copies, builder.site.beside);
    Terms outputs;
    for (const Declaration& output : model[body].outputs)
        outputs.push_back({&builder, copies.at(output.tensor), builder.term(output.tensor).element});
    return outputs;
}

Exposed expose(Snapshot model, const GradientRequest& request) {
    model = orFail(changeOpsetInliningIfNeeded(model, std::max(opsetVersion(model->opsets), kNewDocumentOpset)));
    for (;;) {
        Shapes shapes = inferShapes(*model);
        requireSoundPath(*model, shapes, request);
        const Snapshot next = rewriteOnce(model, shapes, opsOnPath(*model, Activity(*model, shapes, request)));
        if (next == model)
            return {std::move(model), std::move(shapes)};
        model = next;
    }
}

} // namespace tensorloom::autodiff
