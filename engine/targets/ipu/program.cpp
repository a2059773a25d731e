#include "engine/targets/ipu/program.h"

#include "engine/autodiff/recompute.h"
#include "engine/graph/origins.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_view.h"
#include "engine/outline/inlining.h"
#include "engine/rewrite/folding.h"
#include "engine/schedule/plan.h"
#include "engine/schedule/rules.h"
#include "engine/targets/ipu/checkpoints.h"
#include "engine/targets/ipu/products.h"
#include "engine/targets/ipu/sharding.h"
#include "engine/targets/ipu/transfers.h"
#include "engine/training/state_updates.h"

namespace tensorloom::ipu {
namespace {

constexpr int64_t kMostElements = int64_t{1} << 36;
constexpr int64_t kMostSettingElements = 8;  // a constant as small sets up an op, and keeps its precision
constexpr int64_t kFoldedGrowthBytes = 4096; // a larger constant is cheaper to make again in each run

// Nothing for a type that the IPU lacks. It narrows 64-bit integers.
std::optional<int64_t> deviceBytesOf(ElementType type) {
    using enum ElementType;
    if (type == String || type == Float64 || type == BFloat16 || type == Complex64 || type == Complex128)
        return std::nullopt;
    return std::min(bytesOf(type), 4);
}

// At most, where a size depends on data.
std::optional<int64_t> elementsOf(const ValueType& type, const Bindings& bounds) {
    const auto elements = type.dims ? product(*type.dims).evaluate(bounds) : std::nullopt;
    return type.kind == ValueType::Kind::Tensor ? elements : std::nullopt;
}

class Lister {
public:
    explicit Lister(DeviceProgram& program) : m_program(program), m_model(*program.model) {
        for (const SymbolInfo& symbol : program.shapes.symbols)
            if (const auto bound = symbol.bound.evaluate(m_bounds))
                m_bounds[symbol.name] = *bound;
        for (const Diagnostic& problem : program.shapes.problems)
            if (problem.severity == Severity::Error)
                m_errors.emplace(problem.op, &problem);
        program.variables.resize(m_model.tensors.capacity());
        for (const TensorId tensor : tensorsOf(m_model, m_model.mainGraph))
            describeVariable(tensor);
        for (const TensorId tensor : program.given)
            variable(tensor).kind = m_model[tensor].data ? Variable::Kind::Constant : Variable::Kind::Input;
        for (const TensorId tensor : program.wanted)
            variable(tensor).isWanted = true;
        for (const StateUpdate& update : stateUpdatesOf(m_model))
            if (variable(update.after).isWanted)
                describeUpdate(update);
    }

    void list(std::span<const OpId> order) {
        OpResolver resolver(m_model, m_model.mainGraph);
        std::unordered_set<TensorId> updated;
        for (const OpId op : order) {
            Task task{.op = op, .role = annotationsOf(m_model[op]).role, .reads = readsOf(m_model, op)};
            const ResolvedOp resolved = resolver.resolve(op);
            requireSound(resolved);
            // What reads the update's results is part of it, whoever drew it.
            if (std::ranges::any_of(task.reads, [&](TensorId read) { return updated.contains(read); }))
                task.role = OpRole::Update;
            for (const TensorId result : m_model[op].results)
                if (result && task.isUpdate())
                    updated.insert(result);
            if (folds(resolved, task)) {
                task.kind = Task::Kind::Folded;
            } else if (const std::string reason = whyUnsupported(resolved, task); !reason.empty()) {
                task.kind = Task::Kind::Unsupported;
                m_program.unsupported.push_back(problemAt(m_model, op, reason, Severity::Warning));
            } else if (m_model[op].is(Trait::Rearranges) && !m_model[op].is(Trait::Spreads)) {
                task.kind = Task::Kind::View;
            }
            for (const TensorId result : m_model[op].results)
                if (result && task.kind == Task::Kind::Folded && variable(result).kind == Variable::Kind::Result)
                    makeConstant(result);
            m_program.tasks.push_back(std::move(task));
        }
    }

private:
    Variable& variable(TensorId tensor) { return m_program.variables[tensor.index]; }

    void describeVariable(TensorId tensor) {
        const Tensor& record = m_model[tensor];
        const ValueType& type = m_program.shapes.type(tensor);
        Variable& described = variable(tensor);
        described.kind = record.isInput ? Variable::Kind::Input : Variable::Kind::Result;
        described.elements = type.isKnown() ? elementsOf(type, m_bounds).value_or(0) : 0;
        if (described.elements > kMostElements) {
            const std::string message =
                text("'{}' has more than 2³⁶ elements, the most that is planned for an IPU.", record.name);
            throw Error(record.producer.op ? problemAt(m_model, record.producer.op, message)
                                           : problemAt(m_model, tensor, message));
        }
        // The optimiser computes in float32, since its small numbers would vanish.
        const bool isUpdate = record.producer.op && annotationsOf(m_model[record.producer.op]).role == OpRole::Update;
        described.isHalf = type.element == ElementType::Float16 ||
                           (type.element == ElementType::Float32 && m_program.settings.storesFloat16 && !isUpdate);
        described.elementBytes = described.isHalf ? 2 : type.isKnown() ? deviceBytesOf(type.element).value_or(0) : 0;
        if (record.data)
            makeConstant(tensor);
    }

    void makeConstant(TensorId tensor) {
        Variable& constant = variable(tensor);
        constant.kind = Variable::Kind::Constant;
        if (constant.isHalf && constant.elements <= kMostSettingElements && !isParameter(m_model, tensor) &&
            m_program.shapes.type(tensor).element == ElementType::Float32) {
            constant.isHalf = false;
            constant.elementBytes = 4;
        }
    }

    void describeUpdate(const StateUpdate& update) {
        Variable& before = variable(update.before);
        const bool isState = std::ranges::all_of(m_model[update.before].readers, [&](Port reader) {
            return annotationsOf(m_model[reader.op]).role == OpRole::Update;
        });
        before.kind = isState ? Variable::Kind::OptimiserState : Variable::Kind::Parameter;
        if (isState) {
            before.isHalf = false;
            before.elementBytes = 4;
        }
        Variable& after = variable(update.after);
        after.replaces = update.before;
        after.isHalf = before.isHalf;
        after.elementBytes = before.elementBytes;
    }

    // An op that we do not know is only left out. A fault inside a body counts once the body runs.
    void requireSound(const ResolvedOp& op) const {
        const auto problem = m_errors.find(op.id);
        if (problem != m_errors.end() && bodiesOf(*op.op).empty() && attempt([&] { op.requireKnown(); }))
            throw Error(*problem->second);
    }

    bool folds(const ResolvedOp& op, const Task& task) {
        // A gradient adds up over the slices, even where it depends only on their size.
        const auto isUpdate = [&](Port reader) { return annotationsOf(m_model[reader.op]).role == OpRole::Update; };
        if (task.role == OpRole::Gradient && std::ranges::any_of(op.op->results, [&](TensorId result) {
                return result && std::ranges::any_of(m_model[result].readers, isUpdate);
            }))
            return false;
        const auto isConstant = [&](TensorId read) { return variable(read).kind == Variable::Kind::Constant; };
        return canFold(m_model, m_program.shapes, op.id, isConstant, {kFoldedGrowthBytes});
    }

    std::string whyUnsupported(const ResolvedOp& op, const Task& task) const {
        if (const auto known = attempt([&] { op.requireKnown(); }); !known)
            return known.error().message;
        for (const auto* tensors : {&task.reads, &op.op->results}) {
            for (const TensorId tensor : *tensors) {
                const ValueType& type = m_program.shapes.type(tensor);
                if (tensor && type.isKnown() && !deviceBytesOf(type.element))
                    return text("The IPU has no {} type, which '{}' has.", nameOf(type.element), m_model[tensor].name);
                if (tensor && type.kind != ValueType::Kind::Tensor)
                    return text("The IPU holds tensors alone, and '{}' is a {}.", m_model[tensor].name, type.text());
                if (tensor && !elementsOf(type, m_bounds))
                    return text("The size of '{}' is not known before the run.", m_model[tensor].name);
            }
        }
        return {};
    }

    DeviceProgram& m_program;
    const Model& m_model;
    Bindings m_bounds;
    std::map<OpId, const Diagnostic*> m_errors;
};

// Equal products share one plan and one run of tiles. The others start where the last ended, which evens out the
// tiles that small plans leave idle.
void planProducts(DeviceProgram& program) {
    std::map<Product, std::shared_ptr<const PlannedProduct>> plans;
    std::set<std::pair<TensorId, int>> laidOut;
    OpResolver resolver(*program.model, program.model->mainGraph);
    const int tiles = program.chip().tiles;
    int nextTile = 0;
    for (Task& task : program.tasks) {
        if (task.kind != Task::Kind::Compute)
            continue;
        program.stopIfAsked();
        const auto laysOut = [&](TensorId tensor) {
            return program[tensor].kind != Variable::Kind::Result && !laidOut.contains({tensor, task.ipu});
        };
        if (auto found = productOf(program, resolver.resolve(task.op))) {
            found->product.laysOutLeft = laysOut(task.reads.front());
            found->product.laysOutRight = task.reads.size() > 1 && laysOut(task.reads[1]);
            auto& planned = plans[found->product];
            if (!planned) {
                const ProductPlan plan = planProduct(program.chip(), found->product);
                planned = std::make_shared<const PlannedProduct>(found->product, plan,
                                                                 TileShares::Run{nextTile, plan.tiles(), tiles});
                nextTile = (nextTile + plan.tiles()) % tiles;
            }
            task.product = planned;
            task.repeats = found->repeats;
        }
        for (const TensorId read : task.reads)
            if (program[read].kind != Variable::Kind::Result)
                laidOut.emplace(read, task.ipu);
    }
}

// One level at a time, to learn which call each op came from.
void inlineMainGraph(DeviceProgram& program) {
    while (true) {
        const Snapshot before = program.model;
        std::vector<OpId> calls;
        for (const OpId op : before->main().ops) {
            if (const Function* function = calledFunction(*before, (*before)[op])) {
                calls.push_back(op);
                program.functionOf[op] = function->graph;
            }
        }
        if (calls.empty())
            return;
        program.stopIfAsked();
        program.model = orFail(inlineCalls(before, calls)).model;
        const Origins origins(*before, *program.model);
        for (const OpId op : program.model->main().ops)
            if (origins[op] && origins[op] != op)
                program.callOf.emplace(op, origins[op]);
    }
}

// The scheduler does not know that weights are updated in place, and so puts that off. Here all the ops of one update
// run together, as soon as its gradient is there and nothing else reads the old weights.
void hastenUpdates(DeviceProgram& program) {
    const Model& model = *program.model;
    std::vector<std::pair<int64_t, Task>> ranked;
    std::unordered_map<TensorId, int64_t> madeAt;
    std::unordered_map<TensorId, int64_t> lastRead; // with its views
    std::unordered_map<TensorId, TensorId> viewed;
    const auto rootOf = [&](TensorId tensor) { return viewed.contains(tensor) ? viewed[tensor] : tensor; };
    for (Task& task : program.tasks) {
        const int64_t rank = task.isUpdate() ? 0 : std::ssize(ranked);
        for (const TensorId read : task.reads)
            lastRead[rootOf(read)] = std::max(lastRead[rootOf(read)], rank);
        if (task.kind == Task::Kind::View)
            viewed[model[task.op].result(0)] = rootOf(model[task.op].operand(0));
        ranked.emplace_back(rank, std::move(task));
    }
    for (auto& [rank, task] : ranked) {
        for (const TensorId read : task.reads)
            rank = std::max(rank, madeAt[read]);
        for (const TensorId result : model[task.op].results)
            if (result && task.isUpdate() && program[result].replaces)
                rank = std::max(rank, lastRead[program[result].replaces]);
        for (const TensorId result : model[task.op].results)
            madeAt[result] = rank;
    }
    std::unordered_map<TensorId, int64_t> neededAt;
    for (auto& [rank, task] : ranked | std::views::reverse) {
        if (!task.isUpdate())
            continue;
        std::optional<int64_t> needed;
        for (const TensorId result : model[task.op].results)
            if (const auto found = neededAt.find(result); found != neededAt.end())
                needed = std::min(needed.value_or(found->second), found->second);
        rank = needed.value_or(rank);
        for (const TensorId read : task.reads)
            neededAt[read] = std::min(neededAt.try_emplace(read, rank).first->second, rank);
    }
    std::ranges::stable_sort(ranked, {},
                             [](const auto& entry) { return std::pair(entry.first, entry.second.isUpdate()); });
    std::ranges::move(ranked | std::views::values, program.tasks.begin());
}

// The ops in order, with their kinds, and all on IPU 0.
void listTasks(DeviceProgram& program) {
    program.shapes = inferShapes(*program.model, program.sizes);
    program.stopIfAsked();
    std::stop_source noSearch;
    noSearch.request_stop();
    const PlanOptions options{.policy = policyOf(*program.model),
                              .given = program.given,
                              .wanted = program.wanted,
                              .stop = noSearch.get_token()};
    const Plan plan = orFail(planSchedule(*program.model, program.shapes, options));
    program.bytesInside.clear();
    for (const auto [place, bytes] : std::views::enumerate(plan.bytesByPlace()))
        if (const int first = plan.firstSteps[place]; plan.firstSteps[place + 1] > first + 1)
            program.bytesInside[plan.order[place]] = bytes - plan.liveBytes[first];
    program.variables.clear();
    program.unsupported.clear();
    Lister(program).list(plan.order);
    program.settings.isTraining =
        std::ranges::any_of(program.tasks, [](const Task& task) { return task.role != OpRole::Forward; });
    if (program.settings.isTraining)
        hastenUpdates(program);
}

} // namespace

void DeviceProgram::stopIfAsked() const {
    if (sizes.stop.stop_requested())
        fail("It was cancelled.");
}

bool DeviceProgram::isStreamed(TensorId tensor) const {
    constexpr int64_t kFewestStreamedBytes = 1024;
    const Variable& variable = (*this)[tensor];
    if (variable.kind == Variable::Kind::Result || variable.kind == Variable::Kind::Input ||
        variable.bytes() < kFewestStreamedBytes)
        return false;
    return settings.execution == IpuSettings::Execution::Phased ||
           (settings.offloadsOptimiser && variable.kind == Variable::Kind::OptimiserState);
}

DeviceProgram compileProgram(Source source) {
    DeviceProgram program{std::move(source)};
    inlineMainGraph(program);
    listTasks(program);
    shard(program);
    if (const Snapshot marked = markCheckpoints(program); marked != program.model) {
        program.model = orFail(recompute(marked, {.sizes = program.sizes.bindings, .stop = program.sizes.stop})).model;
        const std::vector<Task> placed = std::exchange(program.tasks, {});
        listTasks(program);
        shard(program, placed);
    }
    planProducts(program);
    insertTransfers(program);
    return program;
}

std::vector<int64_t> forwardLiveBytes(const DeviceProgram& program) {
    std::vector<int64_t> live(program.tasks.size());
    std::unordered_set<TensorId> readLater;
    int64_t bytes = 0;
    for (size_t index = live.size(); index-- > 0;) {
        const Task& task = program.tasks[index];
        live[index] = bytes;
        if (task.role != OpRole::Forward || !task.isOnDevice())
            continue;
        for (const TensorId result : (*program.model)[task.op].results)
            bytes -= readLater.erase(result) > 0 ? program[result].bytes() : 0;
        for (const TensorId read : task.reads)
            if (program[read].kind == Variable::Kind::Result && readLater.insert(read).second)
                bytes += program[read].bytes();
    }
    return live;
}

} // namespace tensorloom::ipu
