#include "engine/rewrite/diff.h"

#include "engine/graph/dependencies.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/rewrite/pairing.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

namespace tensorloom {
namespace {

constexpr int64_t kQuotedElements = 8;

// Data that cannot be read counts as different.
bool haveSameData(const Stored& a, const Stored& b) {
    return a == b || (a && b && a->type() == b->type() && a->shape() == b->shape() && a->load() && b->load() &&
                      *a->load() == *b->load());
}

std::string dataText(const Stored& data) {
    if (!data)
        return "no value";
    std::string type = text("{} {}", shortNameOf(data->type()), shapeText(data->shape()));
    if (data->size() > kQuotedElements || !data->load())
        return type;
    std::vector<std::string> elements;
    for (int64_t index = 0; index < data->size(); ++index)
        elements.push_back(data->load()->elementText(index));
    return text("{} [{}]", type, joined(elements));
}

class Comparison {
public:
    Comparison(const Model& before, const Model& after)
        : m_before(before), m_after(after), m_pairing(pairUp(before, after)) {}

    Diff compare() {
        for (const Declaration& input : m_before.main().inputs)
            listTensor(input.tensor);
        std::unordered_set<OpId> paired;
        for (const OpId op : sortedOps(m_before, m_before.mainGraph)) {
            if (const auto found = m_pairing.ops.find(op); found != m_pairing.ops.end()) {
                paired.insert(found->second);
                OpPair pair{op, found->second, changesOf(m_before[op], m_after[found->second])};
                (pair.changes.empty() ? m_diff.unchanged : m_diff.changed).push_back(std::move(pair));
                for (const TensorId result : m_before[op].results)
                    listTensor(result);
            } else if (!makesLiteral(m_before, op)) {
                m_diff.removed.push_back(op);
            }
        }
        for (const OpId op : m_after.main().ops)
            if (!paired.contains(op) && !makesLiteral(m_after, op))
                m_diff.added.push_back(op);
        compareEnds("input", fedInputs(m_before), fedInputs(m_after));
        compareEnds("output", m_before.main().outputs, m_after.main().outputs);
        compareOpsets();
        compareFunctions();
        return std::move(m_diff);
    }

private:
    void listTensor(TensorId tensor) {
        if (m_pairing.tensors.contains(tensor))
            m_diff.tensors.push_back({tensor, m_pairing.tensors[tensor]});
    }

    bool correspond(TensorId a, TensorId b) const {
        if (!a || !b)
            return a == b;
        if (isLiteral(m_before, a) || isLiteral(m_after, b))
            return isLiteral(m_before, a) && isLiteral(m_after, b) &&
                   haveSameData(literalValue(m_before, a), literalValue(m_after, b));
        const auto found = m_pairing.tensors.find(a);
        return found == m_pairing.tensors.end() ? !isDefined(m_before[a]) && !isDefined(m_after[b])
                                                : found->second == b;
    }

    // Bodies and functions are compared op by op, in the order of the file. Recurses as far as they nest.
    bool areSameGraphs(GraphId first, GraphId second, std::unordered_map<TensorId, TensorId> inner) const {
        const auto define = [&](TensorId a, TensorId b) {
            if (a && b)
                inner[a] = b;
            return !a == !b && (!a || haveSameData(m_before[a].data, m_after[b].data));
        };
        const auto agree = [&](TensorId a, TensorId b) { return inner.contains(a) ? inner[a] == b : correspond(a, b); };
        const auto areSameOps = [&](OpId x, OpId y) {
            const Op& a = m_before[x];
            const Op& b = m_after[y];
            return a.type == b.type && a.domain == b.domain && std::ranges::equal(a.operands, b.operands, agree) &&
                   attributeChanges(a.attributes, b.attributes, inner).empty() &&
                   std::ranges::equal(a.results, b.results, define);
        };
        const Graph& a = m_before[first];
        const Graph& b = m_after[second];
        return std::ranges::equal(a.inputs, b.inputs, define, &Declaration::tensor, &Declaration::tensor) &&
               std::ranges::equal(a.ops, b.ops, areSameOps) &&
               std::ranges::equal(a.outputs, b.outputs, agree, &Declaration::tensor, &Declaration::tensor);
    }

    std::vector<std::string> attributeChanges(std::span<const Attribute> ours, std::span<const Attribute> theirs,
                                              const std::unordered_map<TensorId, TensorId>& inner = {}) const {
        std::vector<std::string> changes;
        for (const Attribute& a : ours) {
            const Attribute* b = findAttribute(theirs, a.name);
            const AttributeKind kind =
                b && kindOf(a.value) == kindOf(b->value) ? kindOf(a.value) : AttributeKind::Other;
            if (kind == AttributeKind::Graph) {
                if (!areSameGraphs(std::get<GraphId>(a.value), std::get<GraphId>(b->value), inner))
                    changes.push_back(text("{}: another body", a.name));
            } else if (kind == AttributeKind::Tensor) {
                if (!haveSameData(std::get<Stored>(a.value), std::get<Stored>(b->value)))
                    changes.push_back(text("{}: other values", a.name));
            } else if (!b || attributesKey({&a, 1}) != attributesKey({b, 1})) {
                changes.push_back(
                    text("{}: {} → {}", a.name, attributeText(a.value), b ? attributeText(b->value) : "not set"));
            }
        }
        for (const Attribute& b : theirs)
            if (!findAttribute(ours, b.name))
                changes.push_back(text("{}: not set → {}", b.name, attributeText(b.value)));
        return changes;
    }

    static std::string sourceText(const Model& model, TensorId tensor) {
        if (!tensor)
            return "nothing";
        if (isLiteral(model, tensor))
            return dataText(literalValue(model, tensor));
        const OpId producer = model[tensor].producer.op;
        return producer ? text("'{}' of {}", model[tensor].name, model[producer].type)
                        : text("'{}'", model[tensor].name);
    }

    std::string sourceChange(TensorId a, TensorId b) const {
        const std::string was = sourceText(m_before, a);
        const std::string is = sourceText(m_after, b);
        return was != is               ? text("{} → {}", was, is)
               : isLiteral(m_after, b) ? text("other values in '{}'", m_after[b].name)
                                       : "another " + is;
    }

    std::vector<std::string> changesOf(const Op& a, const Op& b) const {
        std::vector<std::string> changes = attributeChanges(a.attributes, b.attributes);
        const auto fullType = [](const Op& op) { return op.isStandard() ? op.type : op.domain + '.' + op.type; };
        if (fullType(a) != fullType(b))
            changes.insert(changes.begin(), text("type: {} → {}", fullType(a), fullType(b)));
        for (size_t index = 0; index < std::max(a.operands.size(), b.operands.size()); ++index)
            if (!correspond(a.operand(index), b.operand(index)))
                changes.push_back(text("operand {}: {}", index, sourceChange(a.operand(index), b.operand(index))));
        if (a.results.size() != b.results.size())
            changes.push_back(text("results: {} → {}", a.results.size(), b.results.size()));
        return changes;
    }

    void compareEnds(std::string_view side, const std::vector<Declaration>& ours,
                     const std::vector<Declaration>& theirs) {
        std::map<std::string, size_t> places;
        for (size_t index = 0; index < theirs.size(); ++index)
            places.emplace(m_after[theirs[index].tensor].name, index);
        std::vector<size_t> kept;
        std::set<std::string> names;
        for (const Declaration& a : ours) {
            const std::string& name = *names.insert(m_before[a.tensor].name).first;
            if (!places.contains(name)) {
                m_diff.modelChanges.push_back(text("{} '{}' removed", side, name));
                continue;
            }
            kept.push_back(places[name]);
            const Declaration& b = theirs[kept.back()];
            if (a.type != b.type)
                m_diff.modelChanges.push_back(text("{} '{}': {} → {}", side, name, a.type.text(), b.type.text()));
            if (!correspond(a.tensor, b.tensor))
                m_diff.modelChanges.push_back(text("{} '{}': {}", side, name, sourceChange(a.tensor, b.tensor)));
        }
        for (const Declaration& b : theirs)
            if (!names.contains(m_after[b.tensor].name))
                m_diff.modelChanges.push_back(text("{} '{}' added", side, m_after[b.tensor].name));
        if (!std::ranges::is_sorted(kept))
            m_diff.modelChanges.push_back(text("{}s reordered", side));
    }

    void compareOpsets() {
        for (const Opset& opset : m_before.opsets)
            if (const int64_t version = opsetVersion(m_after.opsets, opset.domain);
                version != 0 && version != opset.version)
                m_diff.modelChanges.push_back(text(
                    "opset{}: {} → {}", opset.domain.empty() ? "" : " of " + opset.domain, opset.version, version));
    }

    void compareFunctions() {
        const auto nameOf = [](const Function& function) {
            return function.domain + '.' + function.name + (function.overload.empty() ? "" : ':' + function.overload);
        };
        std::map<std::string, const Function*> theirs;
        for (const Function& function : m_after.functions)
            theirs.emplace(nameOf(function), &function);
        for (const Function& function : m_before.functions) {
            const auto other = theirs.extract(nameOf(function));
            if (!other)
                m_diff.modelChanges.push_back(text("function '{}' removed", nameOf(function)));
            else if (!areSameGraphs(function.graph, other.mapped()->graph, {}) ||
                     !attributeChanges(function.defaults, other.mapped()->defaults).empty())
                m_diff.modelChanges.push_back(text("function '{}' changed", nameOf(function)));
        }
        for (const auto& [name, function] : theirs)
            m_diff.modelChanges.push_back(text("function '{}' added", name));
    }

    const Model& m_before;
    const Model& m_after;
    Pairing m_pairing;
    Diff m_diff;
};

} // namespace

Diff diff(const Model& before, const Model& after) {
    return Comparison(before, after).compare();
}

} // namespace tensorloom
