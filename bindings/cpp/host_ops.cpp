#include "bindings/cpp/graph_state.h"
#include "engine/autodiff/rule.h"
#include "engine/ops/families/common.h"
#include "engine/ops/families/own_schema.h"

#include <mutex>
#include <ranges>

namespace tensorloom::api {
namespace {

using HostFunction = std::function<Array(const Array&)>;

// Op records hold plain pointers to functions, so they look the program's own up here.
struct HostCode {
    std::mutex mutex;
    std::map<std::string, CustomOp, std::less<>> ops;
    std::map<int64_t, std::weak_ptr<const HostFunction>> functions;
    int64_t functionsMade = 0;
};

HostCode& hostCode() {
    static HostCode code;
    return code;
}

const CustomOp& customOpFor(const OpView& op) {
    const std::scoped_lock lock(hostCode().mutex);
    return hostCode().ops.at(op.opType());
}

// What the program's own code throws becomes a problem of its op.
template <class Work>
auto fromHost(Work&& work) {
    try {
        return std::forward<Work>(work)();
    } catch (const std::exception& error) {
        fail("{}", error.what());
    }
}

void setHostResult(KernelContext& op, const Array& result) {
    if (result.shape != op.resultShape(0))
        fail("Its function gave the shape {}, where {} is due.", shapeText(result.shape), shapeText(op.resultShape(0)));
    op.setResult(0, toEngine(result, op.element(0)));
}

void evaluateMap(KernelContext& op) {
    std::unique_lock lock(hostCode().mutex);
    const std::shared_ptr<const HostFunction> function = hostCode().functions[op.integer("function")].lock();
    lock.unlock();
    if (!function)
        fail("Its function belongs to another program.");
    setHostResult(op, fromHost([&] { return (*function)(fromEngine(op.operand(0))); }));
}

// The rule sees numbers only. With symbols, it is tried at two values, and sizes that follow one are given its name.
void inferCustom(ShapeContext& op) {
    constexpr std::array<int64_t, 2> kProbes{101, 211};
    std::array<Shape, 2> results;
    std::map<std::array<int64_t, 2>, Dim> sizes;
    std::array<std::vector<Shape>, 2> shapes;
    for (int index = 0; index < op.operandCount(); ++index) {
        for (const size_t probe : {0, 1})
            shapes[probe].emplace_back();
        for (const Dim& dim : op.dims(index)) {
            const auto known = std::ranges::find_if(sizes, [&](const auto& entry) { return entry.second == dim; });
            const std::array at = dim.number() ? std::array{*dim.number(), *dim.number()}
                                  : known != sizes.end()
                                      ? known->first
                                      : std::array{kProbes[0] + std::ssize(sizes), kProbes[1] + std::ssize(sizes)};
            sizes.emplace(at, dim);
            for (const size_t probe : {0, 1})
                shapes[probe].back().push_back(at[probe]);
        }
    }
    for (const size_t probe : {0, 1})
        results[probe] = fromHost([&] { return customOpFor(op).shape(shapes[probe]); });
    Dims dims;
    for (const auto [first, second] : std::views::zip(results[0], results[1]))
        dims.push_back(first == second ? Dim(first) : sizes[{first, second}]);
    op.setDims(0, dims);
}

void evaluateCustom(KernelContext& op) {
    std::vector<Array> operands;
    for (int index = 0; index < op.operandCount(); ++index)
        operands.push_back(fromEngine(op.operand(index)));
    setHostResult(op, fromHost([&] { return customOpFor(op).kernel(operands); }));
}

void differentiateCustom(autodiff::Chain& op) {
    const auto state = std::make_shared<GraphState>(op.builder());
    const auto handle = [&](const autodiff::Term& term) {
        state->elements[term.id] = term.element;
        return state->handle(term.id);
    };
    std::vector<Tensor> operands;
    for (int index = 0; index < op.operandCount(); ++index)
        operands.push_back(handle(op.x(index)));
    const std::unique_ptr<GraphState, void (*)(GraphState*)> lent(state.get(),
                                                                  [](GraphState* ended) { ended->builder = nullptr; });
    fromHost([&] {
        const std::vector<Tensor> gradients = customOpFor(op).gradient(operands, handle(op.y()), handle(op.seed()));
        if (gradients.size() != operands.size())
            throw Error(text("Its gradient gave {} for {}.", counted(std::ssize(gradients), "tensor"),
                             counted(op.operandCount(), "operand")));
        for (int index = 0; index < op.operandCount(); ++index)
            op.add(index, {&op.builder(), state->idOf(gradients[index]), op.x(index).element});
    });
}

// Marked as random, so that nothing folds or repeats a call into the program.
void registerHostOp(OpDef def, std::vector<PortSchema> operands, std::vector<AttributeSchema> attributes,
                    const TypeSet& types) {
    std::vector<PortSchema> results = ops::ports({"result"});
    results[0].types = operands[0].types = types;
    def.traits = {Trait::Random};
    tensorloom::registerOp(
        ops::withSchema(def, kHostDomain, std::move(operands), std::move(attributes), std::move(results)));
}

} // namespace

void registerHostOps() {
    static std::once_flag once;
    std::call_once(once, [] {
        const TypeSet any{UINT32_MAX};
        std::vector<PortSchema> operands = ops::ports({"value"});
        registerHostOp({.name = "Map",
                        .summary = "Calls a function of the program.",
                        .infer = ops::sameDims,
                        .evaluate = evaluateMap},
                       operands, {ops::withDefault("function", "Its number.", int64_t{0})}, any);
        operands.push_back({.name = "first", .arity = PortSchema::Arity::Variadic, .fewest = 0, .types = any});
        registerHostOp({.name = "After",
                        .summary = "Hands on a tensor once others are computed.",
                        .infer = ops::sameDims,
                        .evaluate = ops::viewOfOperand},
                       operands, {}, any);
        autodiff::registerRule(
            {"tensorloom.host.After", [](autodiff::Chain& op) { op.add(0, op.seed()); }, autodiff::kFirstOperand});
    });
}

tensorloom::Attribute hostFunctionFor(GraphState& graph, HostFunction function) {
    const auto kept = std::make_shared<const HostFunction>(std::move(function));
    graph.hostFunctions.push_back(kept);
    const std::scoped_lock lock(hostCode().mutex);
    hostCode().functions[++hostCode().functionsMade] = kept;
    return {"function", hostCode().functionsMade};
}

void registerOp(CustomOp op) {
    registerHostOps();
    if (op.name.empty() || op.name.contains('.') || !op.shape || !op.kernel)
        throw Error("An op needs a name without a dot, a shape rule and a kernel.");
    if (findOpDef({}, op.name) || findOpDef(kHostDomain, op.name))
        throw Error(text("There is an op called {} already.", op.name));
    static std::list<std::string> types;
    const std::scoped_lock lock(hostCode().mutex);
    const CustomOp& kept = hostCode().ops[op.name] = op;
    std::vector<PortSchema> operands = ops::ports({"operands"});
    operands[0].arity = PortSchema::Arity::Variadic;
    registerHostOp(
        {.name = kept.name, .summary = "An op of the program's own.", .infer = inferCustom, .evaluate = evaluateCustom},
        operands, {}, operands[0].types);
    if (kept.gradient)
        autodiff::registerRule({types.emplace_back(text("{}.{}", kHostDomain, kept.name)), differentiateCustom});
}

} // namespace tensorloom::api
