#include "engine/outline/function_builder.h"

#include "engine/graph/ipu_settings.h"
#include "engine/graph/literals.h"
#include "engine/graph/op_copier.h"
#include "engine/graph/queries.h"
#include "engine/graph/weight_uses.h"
#include "engine/onnx/schema.h"
#include "engine/ops/facts.h"
#include "engine/ops/op_def.h"
#include "engine/outline/call_ordering.h"
#include "engine/outline/region.h"

namespace tensorloom {
namespace {

constexpr int64_t kFunctionsIr = 8;
constexpr int64_t kAnyConstantOpset = 9; // before it, a Constant op held only floats

// One tensor of each instance, all of which the same tensor of the function stands for.
using Column = std::vector<TensorId>;

// What the names end with: "query.weight", of "layer.0.query.weight" and "layer.1.query.weight".
std::string sharedEnding(const std::vector<std::string>& names) {
    std::string_view ending = names.front();
    for (const std::string& name : names)
        while (!name.ends_with(ending))
            ending.remove_prefix(1);
    if (ending.size() < names.front().size()) {
        ending.remove_prefix(std::min(ending.find_first_of("/._"), ending.size()));
        ending.remove_prefix(ending.starts_with('/') || ending.empty() ? 0 : 1);
    }
    return std::ranges::any_of(ending, [](unsigned char letter) { return std::isalpha(letter) != 0; })
               ? std::string(ending)
               : "";
}

// The module that all the ops' names lie in: "/encoder/layer.0".
std::string sharedScope(const Model& model, const Instance& ops) {
    std::string_view scope = model[ops.front()].name;
    for (const OpId op : ops)
        while (!model[op].name.starts_with(scope))
            scope.remove_suffix(1);
    return std::string(scope.substr(0, scope.contains('/') ? scope.rfind('/') : 0));
}

class UniqueNames {
public:
    std::string take(const std::string& wanted) {
        std::string name = wanted;
        while (!m_taken.insert(name).second)
            name = text("{}_{}", wanted, ++m_counts[wanted]);
        return name;
    }

private:
    std::unordered_set<std::string> m_taken;
    std::unordered_map<std::string, int> m_counts;
};

class FunctionBuilder {
public:
    FunctionBuilder(ModelEdit& edit, std::span<const Instance> instances, const std::string& name)
        : m_edit(edit), m_model(edit.model()), m_instances(instances), m_name(name), m_graph(edit.addGraph(name)),
          m_origins(instances.size()) {
        for (const Instance& instance : instances)
            m_members.emplace_back(instance.begin(), instance.end());
    }

    BuiltFunction build(int spareOps) {
        findInputs();
        moveConstantsInside(spareOps);
        for (const Column& input : m_inputs)
            m_edit.addInput(m_graph, m_inner.at(input), {});
        BuiltFunction built;
        for (size_t place = 0; place < first().size(); ++place)
            built.ops.push_back(copyOp(place));
        if (m_outputs.empty())
            fail("These ops give no result that a function could return.");
        for (const Column& output : m_outputs)
            m_edit.addOutput(m_graph, m_inner.at(output));
        addFunction();
        for (size_t instance = 0; instance < m_instances.size(); ++instance)
            built.calls.push_back(addCall(instance));
        replaceOps(built.calls);
        return built;
    }

private:
    const Instance& first() const { return m_instances.front(); }

    template <class Pick>
    auto across(size_t place, Pick pick) const {
        std::vector<decltype(pick(OpId{}))> picked;
        for (const Instance& instance : m_instances)
            picked.push_back(pick(instance[place]));
        return picked;
    }

    Column readAt(size_t place, size_t slot) const {
        return across(place, [&](OpId op) { return readsOf(m_model, op)[slot]; });
    }

    TensorId addInner(const Column& column, const std::string& otherwise) {
        std::vector<std::string> names;
        for (const TensorId tensor : column)
            names.push_back(m_model[tensor].name);
        const std::string shared = sharedEnding(names);
        return m_inner[column] = m_edit.addTensor(m_graph, m_tensorNames.take(shared.empty() ? otherwise : shared));
    }

    void findInputs() {
        for (size_t place = 0; place < first().size(); ++place) {
            const Op& op = m_model[first()[place]];
            const OpSchema* schema = schemaOf(m_model, first()[place]);
            const std::vector<TensorId> reads = readsOf(m_model, first()[place]);
            for (size_t slot = 0; slot < reads.size(); ++slot) {
                const Column column = readAt(place, slot);
                if (m_members.front().contains(m_model[reads[slot]].producer.op) || m_inner.contains(column))
                    continue;
                const PortSchema* port =
                    schema ? schema->operand(std::ranges::find(op.operands, reads[slot]) - op.operands.begin())
                           : nullptr;
                const bool isWeights = isLiteral(m_model, reads[slot]) || (slot > 0 && m_model[reads[slot]].isInput &&
                                                                           enclosingFunction(m_model, op.graph));
                addInner(column, isWeights ? lowerCase(op.type) + "." + (port ? port->name : "weights") : "input");
                m_inputs.push_back(column);
            }
        }
        std::ranges::stable_partition(m_inputs,
                                      [&](const Column& input) { return !isLiteral(m_model, input.front()); });
    }

    std::optional<Array> commonConstant(const Column& column) const {
        std::optional<Array> common;
        for (const TensorId tensor : column) {
            const Tensor& record = m_model[tensor];
            const bool mayChange = record.isInput || isParameter(m_model, tensor) ||
                                   isRunningStatistic(m_model, tensor) ||
                                   (record.data && annotationsOf(record).trainable.has_value());
            const Stored value = mayChange ? nullptr : constantOf(m_model, tensor);
            if (!value || value->size() > kSmallTensorElements || !value->load() ||
                (common && *common != *value->load()))
                return std::nullopt;
            common = *value->load();
        }
        return common;
    }

    void moveConstantsInside(int spareOps) {
        if (opsetVersion(opsetsAt(m_model, m_model[first().front()].graph)) < kAnyConstantOpset)
            return;
        std::erase_if(m_inputs, [&](const Column& column) {
            const auto value = commonConstant(column);
            const Tensor& outer = m_model[column.front()];
            const bool freesAnOp = outer.producer.op && outer.readers.size() == 1;
            if (!value || (!freesAnOp && spareOps-- <= 0))
                return false;
            m_edit.addOp(
                m_graph,
                {.type = "Constant", .results = {m_inner.at(column)}, .attributes = {{"value", store(value->copy())}}});
            m_movedConstants.insert(column.begin(), column.end());
            return true;
        });
    }

    // An op's memory proportion and partials stay with it where all instances agree, and else go to each call.
    IpuPlacement productOptions(size_t instance, size_t place) const {
        IpuPlacement options = placementOf(m_model[m_instances[instance][place]]);
        options.ipu.reset();
        return options;
    }

    bool sharesOptions(size_t place) const {
        return std::ranges::all_of(std::views::iota(size_t{1}, m_instances.size()), [&](size_t instance) {
            return productOptions(instance, place) == productOptions(0, place);
        });
    }

    OpId copyOp(size_t place) {
        const OpId original = first()[place];
        const std::string shared = sharedEnding(across(place, [&](OpId op) { return m_model[op].name; }));
        const std::string name = m_opNames.take(shared.empty() ? lowerCase(m_model[original].type) : shared);

        TensorMap tensors;
        const std::vector<TensorId> reads = readsOf(m_model, original);
        std::vector<TensorId> innerReads;
        for (size_t slot = 0; slot < reads.size(); ++slot) {
            const auto inner = m_inner.find(readAt(place, slot));
            if (inner == m_inner.end())
                fail("These ops cannot become a function, because they form a cycle or are wired differently.");
            innerReads.push_back(tensors[reads[slot]] = inner->second);
        }
        for (size_t index = 0; index < m_model[original].results.size(); ++index) {
            const Column column = across(place, [&](OpId op) { return m_model[op].result(index); });
            if (column.front())
                tensors[column.front()] = addResult(column, name + "_out");
        }
        const OpId copy =
            OpCopier(m_edit, m_model, [&](Op& op, OpId id) {
                if (std::ranges::any_of(op.attributes,
                                        [](const Attribute& attribute) { return !attribute.reference.empty(); }))
                    fail("{} takes an attribute from the call of its function, so it cannot move into another.",
                         describe(m_model, id));
                if (id != original)
                    return;
                op.name = name;
                op.annotations = nullptr;
                if (const IpuPlacement options = productOptions(0, place);
                    options != IpuPlacement{} && sharesOptions(place))
                    annotate(op, [&](OpAnnotations& notes) {
                        notes.placement = std::make_shared<const IpuPlacement>(options);
                    });
                op.unmodelled = m_instances.size() == 1 ? op.unmodelled : Unmodelled{}; // it may name a module
            }).copyOp(original, m_graph, tensors);
        // The first instance may read one tensor twice where another reads two.
        std::vector<TensorId> operands = m_model[original].operands;
        for (auto read = innerReads.begin(); TensorId& operand : operands)
            operand = operand ? *read++ : operand;
        m_edit.setOperands(copy, operands);
        rememberOp(place, copy);
        return copy;
    }

    TensorId addResult(const Column& column, const std::string& otherwise) {
        const TensorId inner = addInner(column, otherwise);
        bool isNeeded = false;
        for (size_t instance = 0; instance < column.size(); ++instance) {
            m_origins[instance].tensors[m_model[inner].name] = m_model[column[instance]].name;
            isNeeded = isNeeded || leavesRegion(m_model, m_members[instance], column[instance]);
        }
        if (isNeeded)
            m_outputs.push_back(column);
        if (const std::optional<bool> stops = annotationsOf(m_model[column.front()]).stopsGradient)
            annotate(m_edit.change(inner), [&](TensorAnnotations& notes) { notes.stopsGradient = stops; });
        return inner;
    }

    void rememberOp(size_t place, OpId copy) {
        // What an inner call remembers differs between the instances, so the outer calls keep it under new keys.
        CallOrigin relayed;
        for (const auto& [key, name] : annotationsOf(m_model[first()[place]]).origin.tensors)
            relayed.tensors[key] = m_tensorNames.take(key);
        for (size_t instance = 0; instance < m_instances.size(); ++instance) {
            const Op& op = m_model[m_instances[instance][place]];
            const OpAnnotations& notes = annotationsOf(op);
            if (const TensorId key = m_model[copy].result(0))
                m_origins[instance].ops[m_model[key].name] = {op.name, notes.tags, notes.priority, notes.position};
            for (const auto& [key, outerKey] : relayed.tensors) {
                if (notes.origin.tensors.contains(key))
                    m_origins[instance].tensors[outerKey] = notes.origin.tensors.at(key);
                if (notes.origin.ops.contains(key))
                    m_origins[instance].ops[outerKey] = notes.origin.ops.at(key);
            }
        }
        if (!relayed.tensors.empty())
            annotate(m_edit.change(copy), [&](OpAnnotations& notes) { notes.origin = std::move(relayed); });
    }

    void addFunction() {
        std::set<std::string> domains{"", "ai.onnx"};
        for (const GraphId graph : withBodies(m_model, m_graph))
            for (const OpId op : m_model[graph].ops)
                domains.insert(m_model[op].domain);
        Function function{.name = m_name, .domain = std::string(kFunctionDomain), .graph = m_graph};
        std::ranges::copy_if(opsetsAt(m_model, m_model[first().front()].graph), std::back_inserter(function.opsets),
                             [&](const Opset& opset) { return domains.contains(opset.domain); });
        m_edit.changeModel().functions.push_back(std::move(function));
        m_edit.changeModel().irVersion = std::max(m_model.irVersion, kFunctionsIr);
    }

    OpId addCall(size_t instance) {
        const Instance& ops = m_instances[instance];
        const std::string scope = sharedScope(m_model, ops);
        Op call{.type = m_name,
                .domain = std::string(kFunctionDomain),
                .name = m_edit.uniqueOpName(scope.empty() ? m_name : scope)};
        for (const Column& input : m_inputs)
            call.operands.push_back(input[instance]);
        annotate(call, [&](OpAnnotations& notes) { notes.origin = std::move(m_origins[instance]); });
        for (size_t place = 0; place < ops.size(); ++place)
            if (const IpuPlacement options = productOptions(instance, place);
                options != IpuPlacement{} && !sharesOptions(place))
                annotate(call, [&](OpAnnotations& notes) {
                    notes.placement = std::make_shared<const IpuPlacement>(options);
                });
        const GraphId graph = m_model[ops.front()].graph;
        importDomain(m_edit, graph, {std::string(kFunctionDomain), 1});
        const OpId id = m_edit.addOp(graph, std::move(call), ops.back());
        inheritOrdering(m_edit, ops, id);
        return id;
    }

    // Only once all calls are there, since a call keeps alive the results of another instance that it reads.
    void replaceOps(const std::vector<OpId>& calls) {
        for (size_t instance = 0; instance < calls.size(); ++instance) {
            for (size_t index = 0; index < m_outputs.size(); ++index)
                m_edit.setResult(calls[instance], static_cast<int>(index), m_outputs[index][instance]);
            for (const OpId op : m_instances[instance] | std::views::reverse)
                m_edit.removeOp(op);
        }
        for (const TensorId constant : m_movedConstants) {
            if (!isUnused(m_model, constant))
                continue;
            if (const OpId maker = m_model[constant].producer.op)
                m_edit.removeOp(maker);
            else
                m_edit.removeTensor(constant);
        }
    }

    ModelEdit& m_edit;
    const Model& m_model;
    std::span<const Instance> m_instances;
    std::string m_name;
    GraphId m_graph;
    std::vector<CallOrigin> m_origins;
    std::vector<std::unordered_set<OpId>> m_members;
    std::map<Column, TensorId> m_inner;
    std::vector<Column> m_inputs;
    std::vector<Column> m_outputs;
    std::set<TensorId> m_movedConstants;
    UniqueNames m_tensorNames;
    UniqueNames m_opNames;
};

} // namespace

BuiltFunction buildFunction(ModelEdit& edit, std::span<const Instance> instances, std::string_view name, int spareOps) {
    return FunctionBuilder(edit, instances, uniqueFunctionName(edit.model(), name)).build(spareOps);
}

std::string uniqueFunctionName(const Model& model, std::string_view wanted) {
    std::string stem;
    for (const char letter : asIdentifier(wanted.empty() ? "Block" : wanted))
        if (letter != '_' || !stem.ends_with('_'))
            stem += letter;
    if (stem.size() > 1 && stem.ends_with('_'))
        stem.pop_back();
    std::unordered_set<std::string_view> taken;
    for (const Function& function : model.functions)
        taken.insert(function.name);
    std::string name = stem;
    for (int number = 2; taken.contains(name); ++number)
        name = text("{}_{}", stem, number);
    return name;
}

void importDomain(ModelEdit& edit, GraphId graph, const Opset& opset) {
    const Model& model = edit.model();
    if (opsetVersion(model.opsets, opset.domain) == 0)
        edit.setOpset(opset.domain, opset.version);
    if (const Function* around = enclosingFunction(model, graph);
        around && opsetVersion(around->opsets, opset.domain) == 0)
        edit.changeModel().functions[around - model.functions.data()].opsets.push_back(
            {opset.domain, opsetVersion(model.opsets, opset.domain)});
}

} // namespace tensorloom
