#include "engine/schedule/graph_workload.h"

#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_def.h"
#include "engine/schedule/precedence.h"
#include "engine/schedule/quick_order.h"

#include <algorithm>
#include <unordered_map>

namespace tensorloom::scheduling {
namespace {

// Leaves room for the sums that searches and packing form.
constexpr int64_t kMostBytes = int64_t{1} << 60;

class WorkloadBuilder {
public:
    WorkloadBuilder(const Model& model, const Shapes& shapes, const PlanOptions& options, Precedence precedence)
        : m_model(model), m_shapes(shapes), m_options(options), m_resultOf(model.tensors.capacity(), kUnplanned) {
        m_graph.ops = std::move(precedence.ops);
        m_graph.workload.before = std::move(precedence.before);
        m_graph.workload.priorities = std::move(precedence.priorities);
        m_graph.workload.tasks.resize(m_graph.ops.size());
        m_graph.innerBytes.resize(m_graph.ops.size());
        for (const TensorId tensor : options.given)
            m_resultOf[tensor.index] = kGiven;
    }

    GraphWorkload build() && {
        Workload& workload = m_graph.workload;
        for (int task = 0; task < workload.size(); ++task)
            if (m_graph.ops[task])
                addOp(task);
        for (const TensorId tensor : m_options.wanted)
            keep(tensor);
        if (m_options.wanted.empty())
            for (const Declaration& output : m_model.main().outputs)
                keep(output.tensor);

        const int resultCount = static_cast<int>(m_graph.results.size());
        m_graph.made = {workload.size(), resultCount, m_made};
        m_graph.read = {workload.size(), resultCount, m_read};
        workload.uses = {workload.size(), static_cast<int>(workload.storages.size()), m_uses};
        workload.link();
        for (int index = 0; const Storage& storage : workload.storages)
            if (!workload.users[index++].empty() || storage.isKept)
                workload.tasks[storage.maker].lastingBytes += storage.bytes;
        return std::move(m_graph);
    }

private:
    // In place of a number in GraphWorkload::results.
    static constexpr int kUnplanned = -1; // inputs and weights
    static constexpr int kGiven = -2;
    static constexpr int kOfUnknownSize = -3;

    int resultOf(TensorId tensor) const { return tensor ? m_resultOf[tensor.index] : kUnplanned; }
    int storageOf(TensorId tensor) const {
        return resultOf(tensor) < 0 ? -1 : m_graph.results[resultOf(tensor)].storage;
    }

    void addOp(int task) {
        const OpId id = m_graph.ops[task];
        const Op& op = m_model[id];
        for (const TensorId tensor : op.operands)
            addRead(task, tensor);
        if (!op.attributes.empty())
            for (const TensorId tensor : capturedBy(m_model, id))
                addRead(task, tensor);

        const OpDef* def = m_options.sharesBuffers ? findOpDef(op.domain, op.type) : nullptr;
        const Sharing sharing = def ? def->sharing : Sharing::None;
        for (size_t index = 0; index < op.results.size(); ++index)
            if (op.results[index])
                addResult(task, op, op.results[index], index == 0 && sharing == Sharing::View);
        if (sharing == Sharing::InPlace && storageOf(op.result(0)) >= 0)
            findOverwrites(task, op);
        if (const auto inner = m_shapes.innerMemory.find(id); inner != m_shapes.innerMemory.end()) {
            addInnerBytes(task, inner->second.peakBytes);
            for (const TensorId tensor : inner->second.unknownSizes)
                if (std::exchange(m_resultOf[tensor.index], kOfUnknownSize) != kOfUnknownSize)
                    m_graph.unknownSizes.push_back(tensor);
        }
    }

    void addRead(int task, TensorId tensor) {
        if (resultOf(tensor) >= 0)
            m_read.emplace_back(task, resultOf(tensor));
        if (storageOf(tensor) >= 0)
            m_uses.emplace_back(task, storageOf(tensor));
    }

    void addResult(int task, const Op& op, TensorId tensor, bool mayBeView) {
        const TensorId operand = op.operand(0);
        std::optional<int64_t> bytes = m_shapes.type(tensor).bytes().number();
        if (resultOf(tensor) == kGiven) {
            // The op runs for its other results, and this one is thrown away.
            addInnerBytes(task, bytes.value_or(0));
            return;
        }
        const bool isView = mayBeView && operand && resultOf(operand) != kOfUnknownSize;
        if (isView && resultOf(operand) >= 0)
            bytes = m_graph.results[resultOf(operand)].bytes;
        if (!bytes || *bytes < 0) {
            m_resultOf[tensor.index] = kOfUnknownSize;
            m_graph.unknownSizes.push_back(tensor);
            return;
        }
        GraphWorkload::PlannedResult result{tensor, *bytes};
        if (isView) {
            result.viewOf = operand;
            result.storage = storageOf(operand);
        } else if (!m_options.sharesBuffers || !op.is("Constant")) {
            result.storage = static_cast<int>(m_graph.workload.storages.size());
            m_graph.workload.storages.push_back({*bytes, task});
            addStepBytes(task, *bytes);
            m_graph.widestElement = std::max<int64_t>(m_graph.widestElement, bytesOf(m_shapes.type(tensor).element));
        }
        m_resultOf[tensor.index] = static_cast<int>(m_graph.results.size());
        m_made.emplace_back(task, resultOf(tensor));
        m_graph.results.push_back(result);
    }

    // Kernels read their third and later operands after they have begun to write.
    void findOverwrites(int task, const Op& op) {
        const auto readLate = std::span(op.operands).subspan(std::min<size_t>(2, op.operands.size()));
        for (int index = 0; index < 2; ++index) {
            const int storage = storageOf(op.operand(index));
            if (storage >= 0 && m_shapes.type(op.operand(index)) == m_shapes.type(op.result(0)) &&
                m_graph.workload.storages[storage].bytes == m_graph.workload.storages[storageOf(op.result(0))].bytes &&
                std::ranges::none_of(readLate, [&](TensorId other) { return storageOf(other) == storage; }))
                m_graph.workload.tasks[task].overwrites[index] = storage;
        }
    }

    void addInnerBytes(int task, int64_t bytes) {
        addStepBytes(task, bytes);
        m_graph.innerBytes[task] += bytes;
    }

    void addStepBytes(int task, int64_t bytes) {
        if (bytes > kMostBytes - m_totalBytes)
            throw Error(problemAt(m_model, m_graph.ops[task],
                                  text("With its results the tensors come to more than {}, which is too much to plan.",
                                       bytesText(kMostBytes))));
        m_totalBytes += bytes;
        m_graph.workload.tasks[task].stepBytes += bytes;
    }

    void keep(TensorId tensor) {
        if (resultOf(tensor) >= 0)
            m_graph.results[resultOf(tensor)].isWanted = true;
        if (storageOf(tensor) >= 0)
            m_graph.workload.storages[storageOf(tensor)].isKept = true;
    }

    const Model& m_model;
    const Shapes& m_shapes;
    const PlanOptions& m_options;
    GraphWorkload m_graph;
    std::vector<int> m_resultOf; // by tensor
    std::vector<Lists::Pair> m_made;
    std::vector<Lists::Pair> m_read;
    std::vector<Lists::Pair> m_uses;
    int64_t m_totalBytes = 0;
};

} // namespace

Order GraphWorkload::orderLike(const std::vector<OpId>& order) const {
    std::unordered_map<OpId, int> places;
    for (const OpId op : order)
        places.emplace(op, static_cast<int>(places.size()));
    // An op without a place, or a border, runs as soon as it can.
    std::vector<int> ranks;
    for (const OpId op : ops)
        ranks.push_back(places.contains(op) ? places[op] : -1);
    return listOrder(workload, ranks);
}

Plan GraphWorkload::planFor(const Order& order) const {
    Plan plan;
    plan.unknownSizes = unknownSizes;
    plan.lifetimes.reserve(results.size());
    const int end = static_cast<int>(std::ranges::count_if(ops, [](OpId op) { return bool(op); })) - 1;
    std::vector<int> lifetimeOf(results.size());
    std::vector<int> bufferOf(workload.storages.size());
    Progress progress(workload);
    for (const int task : order) {
        if (!ops[task])
            continue;
        const int step = static_cast<int>(plan.order.size());
        int overwritten = progress.overwrittenBy(task);
        TensorId overwrittenOperand;
        for (const int index : read[task]) {
            Lifetime& operand = plan.lifetimes[lifetimeOf[index]];
            operand.last = std::max(operand.last, step);
            if (overwritten >= 0 && results[index].storage == overwritten && !overwrittenOperand)
                overwrittenOperand = operand.tensor;
        }
        for (const int index : made[task]) {
            const PlannedResult& result = results[index];
            Lifetime lifetime{result.tensor, step, result.isWanted ? end : step, result.bytes};
            lifetime.sharesWith = result.viewOf;
            if (overwritten >= 0) {
                lifetime.sharesWith = overwrittenOperand;
                bufferOf[result.storage] = bufferOf[std::exchange(overwritten, -1)];
            } else if (result.storage >= 0 && !result.viewOf) {
                bufferOf[result.storage] = static_cast<int>(plan.buffers.size());
                plan.buffers.push_back({step, step, result.bytes, 0, result.tensor});
            }
            lifetime.buffer = result.storage < 0 ? -1 : bufferOf[result.storage];
            lifetimeOf[index] = static_cast<int>(plan.lifetimes.size());
            plan.lifetimes.push_back(lifetime);
        }
        plan.order.push_back(ops[task]);
        plan.innerBytes.push_back(innerBytes[task]);
        plan.liveBytes.push_back(progress.run(task));
        if (plan.liveBytes.back() > plan.peakBytes) {
            plan.peakBytes = plan.liveBytes.back();
            plan.peakStep = step;
        }
    }
    for (const Lifetime& lifetime : plan.lifetimes)
        if (lifetime.buffer >= 0)
            plan.buffers[lifetime.buffer].last = std::max(plan.buffers[lifetime.buffer].last, lifetime.last);
    return plan;
}

Result<GraphWorkload> workloadOf(const Model& model, const Shapes& shapes, const PlanOptions& options) {
    return attempt([&] {
        const std::vector<OpId> ops = options.wanted.empty()
                                          ? model.main().ops
                                          : opsBetween(model, model.mainGraph, options.given, options.wanted);
        const SoftRules softRules = options.policy == Policy::File ? SoftRules::Ignore : SoftRules::Obey;
        return WorkloadBuilder(model, shapes, options, orFail(precedenceOf(model, ops, options.given, softRules)))
            .build();
    });
}

} // namespace tensorloom::scheduling
