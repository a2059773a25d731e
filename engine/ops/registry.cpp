#include "engine/graph/queries.h"
#include "engine/ops/families/families.h"
#include "engine/ops/families/gradient_ops.h"
#include "engine/ops/families/own_schema.h"

#include <array>
#include <list>
#include <mutex>

namespace tensorloom {
namespace {

std::vector<OpDef> gatherOps() {
    std::vector<OpDef> all;
    for (const auto family : {ops::linearOps,
                              ops::convolutionOps,
                              ops::attentionOps,
                              ops::recurrentOps,
                              ops::einsumOps,
                              ops::activationOps,
                              ops::normalisationOps,
                              ops::poolingOps,
                              ops::arithmeticOps,
                              ops::mathOps,
                              ops::logicOps,
                              ops::reductionOps,
                              ops::reshapingOps,
                              ops::joiningOps,
                              ops::slicingOps,
                              ops::indexingOps,
                              ops::selectionOps,
                              ops::sourceOps,
                              ops::castOps,
                              ops::quantisationOps,
                              ops::controlFlowOps,
                              ops::sequenceOps,
                              ops::signalOps,
                              ops::resizeOps,
                              ops::samplingOps,
                              ops::detectionOps,
                              ops::textOps,
                              ops::classicalMlOps,
                              ops::treeEnsembleOps,
                              ops::fusedOps,
                              ops::gradientOps,
                              ops::graphcoreOps,
                              ops::fusedAttentionOps,
                              ops::groupedAttentionOps,
                              ops::fusedNormalisationOps,
                              ops::quantisedLayerOps,
                              ops::quantisedRecurrentOps,
                              ops::blockQuantisedOps})
        std::ranges::copy(family(), std::back_inserter(all));
    return all;
}

// Records are only ever added, so pointers to them stay valid.
struct RegisteredOps {
    std::mutex mutex;
    std::list<OpDef> all;
};

RegisteredOps& registeredOps() {
    static RegisteredOps registered;
    return registered;
}

const OpDef* findRegistered(std::string_view domain, std::string_view type) {
    const std::scoped_lock lock(registeredOps().mutex);
    for (const OpDef& def : registeredOps().all)
        if (def.domain == domain && def.name == type)
            return &def;
    return nullptr;
}

} // namespace

std::string_view nameOf(OpFamily family) {
    static constexpr auto kNames = std::to_array<std::string_view>(
        {"Layers", "Activations", "Normalisation", "Pooling", "Arithmetic", "Logic", "Reductions", "Shape", "Indexing",
         "Sources", "Conversion", "Control flow", "Sequences", "Signals", "Vision", "Text", "Classical ML", "Other"});
    return kNames[static_cast<size_t>(family)];
}

std::span<const OpDef> allOps() {
    static const std::vector<OpDef> kAll = gatherOps();
    return kAll;
}

const OpDef* findOpDef(std::string_view domain, std::string_view type) {
    static const auto kByName = [] {
        std::unordered_multimap<std::string_view, const OpDef*> byName;
        for (const OpDef& def : allOps())
            byName.emplace(def.name, &def);
        return byName;
    }();
    for (auto [entry, end] = kByName.equal_range(type); entry != end; ++entry)
        if (entry->second->domain == (domain == "ai.onnx" ? "" : domain))
            return entry->second;
    return findRegistered(domain, type);
}

bool registerOp(const OpDef& def) {
    if (findOpDef(def.domain, def.name))
        return false;
    const std::scoped_lock lock(registeredOps().mutex);
    registeredOps().all.push_back(def);
    return true;
}

const OpSchema* findSchema(std::string_view domain, std::string_view type, int64_t opset) {
    const OpDef* def = findOpDef(domain, type);
    if (def && def->schema)
        return opset >= def->schema->since ? def->schema : nullptr;
    return findOnnxSchema(domain, type, opset);
}

const OpSchema* schemaOf(const Model& model, OpId op) {
    const Op& record = model[op];
    const std::span<const Opset> opsets = opsetsAt(model, record.graph);
    int64_t opset = opsetVersion(opsets, record.domain);
    // ONNX Runtime had this op before ONNX did, and its optimiser writes it at any opset.
    constexpr int64_t kFirstWithLayerNormalization = 17;
    if (record.is("LayerNormalization") && opset > 0 && opsetVersion(opsets, ops::kMicrosoftDomain) > 0)
        opset = std::max(opset, kFirstWithLayerNormalization);
    return findSchema(record.domain, record.type, opset);
}

const OpTraits& traitsOf(const Op& op) {
    static const OpTraits kNone;
    const OpDef* def = findOpDef(op.domain, op.type);
    return def ? def->traits : kNone;
}

OpFamily familyOf(const Op& op) {
    const OpDef* def = findOpDef(op.domain, op.type);
    return def ? def->family : OpFamily::Other;
}

} // namespace tensorloom
