#include "engine/precision/blame.h"

#include "engine/graph/literals.h"
#include "engine/graph/model_edit.h"
#include "engine/graph/pattern.h"
#include "engine/graph/queries.h"
#include "engine/layers/layer_tree.h"
#include "engine/rewrite/pairing.h"
#include "engine/targets/cpu/cpu_backend.h"

namespace tensorloom {
namespace {

constexpr int64_t kMostBlamedRuns = 8;

// The DequantizeLinear's result, where `reader` is a QuantizeLinear with one behind it.
TensorId restoredBy(const Model& model, OpId reader) {
    if (!match({model}, "QuantizeLinear"_pattern, reader) || !model[reader].result(0))
        return {};
    for (const Port next : model[model[reader].result(0)].readers)
        if (match({model}, "DequantizeLinear"_pattern, next.op))
            return model[next.op].result(0);
    return {};
}

Snapshot withoutConversions(const Snapshot& model) {
    ModelEdit edit(model);
    for (const OpId op : model->main().ops) {
        const TensorId operand = edit.model()[op].operand(0);
        if (match({*model}, "QuantizeLinear|DequantizeLinear|Cast"_pattern, op) && operand && (*model)[op].result(0)) {
            edit.replaceTensor((*model)[op].result(0), operand);
            edit.removeOp(op);
        }
    }
    return edit.finish();
}

// By name where the same kind of op makes both, then by structure, and then by name alone.
class TensorPairing {
public:
    TensorPairing(const Snapshot& original, const Snapshot& other)
        : m_original(*original), m_other(*other),
          m_structure(pairUp(*withoutConversions(original), *withoutConversions(other))) {
        for (const TensorId tensor : tensorsOf(m_other, m_other.mainGraph))
            if (m_other[tensor].producer.op)
                m_named.emplace(m_other[tensor].name, tensor);
    }

    TensorId counterpartOf(TensorId tensor) const {
        const std::string& name = m_original[tensor].name;
        const TensorId named = m_named.contains(name) ? m_named.at(name) : TensorId{};
        const TensorId placed = m_structure.tensors.contains(tensor) ? m_structure.tensors.at(tensor) : TensorId{};
        const auto isMadeAlike = [&](TensorId candidate) {
            return candidate && m_other[candidate].producer.op &&
                   m_other[m_other[candidate].producer.op].type == m_original[m_original[tensor].producer.op].type;
        };
        if (isMadeAlike(named) || isMadeAlike(placed))
            return isMadeAlike(named) ? named : placed;
        // A quantiser may leave an activation to the rounding that follows it.
        const TensorId found = named ? named : placed;
        const bool isLeftOut =
            found && match({m_original}, "Relu|Clip"_pattern, tensor) && !m_other[found].readers.empty();
        const TensorId restored = isLeftOut ? restoredBy(m_other, m_other[found].readers.front().op) : TensorId{};
        return restored ? restored : found && m_other[found].producer.op ? found : TensorId{};
    }

private:
    const Model& m_original;
    const Model& m_other;
    Pairing m_structure;
    std::unordered_map<std::string, TensorId> m_named;
};

Array arrayIn(const RunResult& result, TensorId tensor) {
    return orFail(result.value(tensor)).array();
}

} // namespace

std::vector<LayerError> innermostLayersOf(const Model& model, const std::stop_token& stop) {
    const Shapes shapes = inferShapes(model, {.stop = stop});
    const LayerTree tree = findLayers(model, model.mainGraph, shapes, stop);
    if (stop.stop_requested())
        fail("It was cancelled.");
    std::vector<LayerError> layers;
    for (const LayerBox& box : tree.boxes) {
        if (!box.children.empty() || box.def == &kPlumbing)
            continue;
        LayerError& layer = layers.emplace_back(tree.fullTitleOf(box), std::vector(std::from_range, tree.opsOf(box)));
        layer.path = box.path.empty() ? model[layer.ops.front()].name : box.path;
        const auto liesOutside = [&](Port reader) { return tree.boxOf(reader.op) != &box; };
        for (const OpId op : layer.ops)
            for (const TensorId result : model[op].results)
                if (result && shapes.type(result).isTensor() && isFloat(shapes.type(result).element) &&
                    (isOutput(model, result) || std::ranges::any_of(model[result].readers, liesOutside)))
                    layer.results.push_back(result);
    }
    return layers;
}

Blame::Blame(Snapshot original, const Snapshot& other, std::span<const ExampleRun> examples,
             const std::stop_token& stop)
    : m_original(std::move(original)), m_other(other),
      m_examples(std::from_range, examples | std::views::take(kMostBlamedRuns)),
      m_layers(innermostLayersOf(*m_original, stop)) {
    cutBehindLayers(other, stop);
    if (m_layers.empty())
        return;
    std::vector<TensorId> wanted;
    for (const Cut& cut : m_cuts | std::views::values)
        wanted.push_back(cut.result);
    std::vector<Noise> noises(m_layers.size());
    runBoth(m_examples, wanted, stop, [&](const RunResult& ours, const RunResult& theirs) {
        for (auto&& [layer, noise] : std::views::zip(m_layers, noises))
            for (const TensorId result : layer.results)
                noise.add(arrayIn(ours, result), arrayIn(theirs, m_cuts.at(result).result));
    });
    for (auto&& [layer, noise] : std::views::zip(m_layers, noises))
        layer.sqnr = noise.sqnr();
    std::ranges::stable_sort(m_layers, {}, &LayerError::sqnr);
}

void Blame::cutBehindLayers(const Snapshot& other, const std::stop_token& stop) {
    const TensorPairing pairing(m_original, other);
    RunRequest ours{m_examples.front().valuesFor(*m_original)};
    RunRequest theirs{m_examples.front().valuesFor(*other)};
    std::set<TensorId> taken;
    for (const LayerError& layer : m_layers)
        for (const TensorId result : layer.results)
            if (const TensorId counterpart = pairing.counterpartOf(result);
                counterpart && taken.insert(counterpart).second) {
                ours.wanted.push_back(result);
                theirs.wanted.push_back(counterpart);
            }
    const RunResult first = orFail(Session(m_original, cpuBackend(), Policy::File).run(ours, {.stop = stop}));
    const RunResult second = orFail(Session(other, cpuBackend(), Policy::File).run(theirs, {.stop = stop}));
    ModelEdit edit(other);
    for (const auto [tensor, counterpart] : std::views::zip(ours.wanted, theirs.wanted)) {
        const Array value = arrayIn(second, counterpart);
        if (!isFloat(value.type()) || value.shape() != arrayIn(first, tensor).shape())
            continue;
        const TensorId input = edit.addTensor(other->mainGraph, edit.uniqueTensorName("as it should be"));
        edit.addInput(other->mainGraph, input, {});
        for (const Port reader : (*other)[counterpart].readers)
            edit.setOperand(reader.op, reader.index, input);
        m_cuts[tensor] = {counterpart, input, value.type()};
    }
    m_cut = edit.finish();
    for (LayerError& layer : m_layers)
        std::erase_if(layer.results, [&](TensorId result) { return !m_cuts.contains(result); });
    std::erase_if(m_layers, [](const LayerError& layer) { return layer.results.empty(); });
}

void Blame::runBoth(std::span<const ExampleRun> examples, const std::vector<TensorId>& wanted,
                    const std::stop_token& stop,
                    const std::function<void(const RunResult&, const RunResult&)>& use) const {
    Session original(m_original, cpuBackend(), Policy::File);
    Session cut(m_cut, cpuBackend(), Policy::File);
    for (const ExampleRun& example : examples) {
        const RunResult ours = orFail(original.run(
            {example.valuesFor(*m_original), std::vector(std::from_range, m_cuts | std::views::keys)}, {.stop = stop}));
        RunRequest request{example.valuesFor(*m_other), wanted};
        for (const auto& [tensor, place] : m_cuts)
            request.given[place.input] = arrayIn(ours, tensor).as(place.element);
        use(ours, orFail(cut.run(request, {.stop = stop})));
    }
}

CloseUp Blame::closeUpOf(const LayerError& layer, const std::stop_token& stop) const {
    const Model& model = *m_cut;
    std::vector<TensorId> wanted;
    for (const TensorId result : layer.results)
        wanted.push_back(m_cuts.at(result).result);
    std::vector<OpId> roundings;
    std::set<OpId> seen;
    for (std::vector open = wanted; !open.empty();) {
        const OpId op = model[open.back()].producer.op;
        open.pop_back();
        if (!op || !seen.insert(op).second)
            continue;
        open.append_range(readsOf(model, op));
        const Stored step = literalValue(model, model[op].operand(1));
        const Stored zero = model[op].operand(2) ? literalValue(model, model[op].operand(2)) : nullptr;
        if (restoredBy(model, op) && step && step->size() == 1 && zero && !isLiteral(model, model[op].operand(0)))
            roundings.push_back(op);
    }
    for (const OpId op : roundings)
        for (const TensorId tensor : {model[op].operand(0), restoredBy(model, op)})
            if (!std::ranges::contains(wanted, tensor))
                wanted.push_back(tensor);
    CloseUp shown;
    runBoth(std::span(m_examples).first(1), wanted, stop, [&](const RunResult& ours, const RunResult& theirs) {
        const TensorId last = layer.results.back();
        shown = {"Its result", arrayIn(ours, last), arrayIn(theirs, m_cuts.at(last).result)};
        double least = Noise::kMostDecibels;
        for (const OpId op : roundings) {
            const TensorId operand = model[op].operand(0);
            Noise noise;
            noise.add(arrayIn(theirs, operand), arrayIn(theirs, restoredBy(model, op)));
            if (noise.sqnr() >= least)
                continue;
            least = noise.sqnr();
            const auto number = [&](int index) {
                return orFail(literalValue(model, model[op].operand(index))->load());
            };
            const auto [lowest, highest] = rangeOf(number(2).type());
            const double step = number(1).toVector<double>().front();
            const double zero = number(2).toVector<double>().front();
            shown = {
                model[operand].producer.op ? text("'{}'", model[operand].name) : "Its input", arrayIn(theirs, operand),
                arrayIn(theirs, restoredBy(model, op)),
                std::array{(static_cast<double>(lowest) - zero) * step, (static_cast<double>(highest) - zero) * step}};
        }
    });
    return shown;
}

} // namespace tensorloom
