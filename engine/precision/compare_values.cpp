#include "engine/precision/compare_values.h"

#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/session.h"
#include "engine/targets/cpu/cpu_backend.h"

#include <cmath>
#include <limits>

namespace tensorloom {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Recurses only into the items of a sequence or map.
void measure(const Value& a, const Value& b, ValueDifference& difference) {
    const bool areNumbers = a.element() != ElementType::String && b.element() != ElementType::String;
    if (a.kind() != b.kind() || a.items().size() != b.items().size() || a.array().shape() != b.array().shape()) {
        difference.mismatch = text("{} → {}", ValueType::of(a).text(), ValueType::of(b).text());
    } else if (a.kind() != Value::Kind::Tensor) {
        for (size_t item = 0; item < a.items().size(); ++item)
            measure(a.items()[item], b.items()[item], difference);
    } else if (!areNumbers) {
        difference.largest = a == b ? difference.largest : kInfinity;
    } else {
        const std::vector<double> ours = a.array().toVector<double>();
        const std::vector<double> theirs = b.array().toVector<double>();
        for (size_t index = 0; index < ours.size(); ++index) {
            const double x = ours[index];
            const double y = theirs[index];
            if (std::isfinite(x))
                difference.scale = std::max(difference.scale, std::abs(x));
            if (x != y && !(std::isnan(x) && std::isnan(y)))
                difference.largest = std::isnan(x - y) ? kInfinity : std::max(difference.largest, std::abs(x - y));
        }
    }
}

template <class T>
T orFailIn(std::string_view which, Result<T> result) {
    if (!result)
        fail("The {} model cannot run. {}", which, result.error().text());
    return std::move(*result);
}

// The first model's inputs, for those of the second that are paired with them or have their names.
Values sharedInputs(const Model& before, const Model& after, std::span<const TensorPair> pairs, const Values& given) {
    Values shared;
    for (const Declaration& input : fedInputs(after)) {
        const auto pair = std::ranges::find(pairs, input.tensor, &TensorPair::after);
        const auto value = given.find(
            pair != pairs.end() ? pair->before : findTensor(before, before.mainGraph, after[input.tensor].name));
        if (value == given.end())
            continue;
        const bool converts = value->second.kind() == Value::Kind::Tensor && isFloat(value->second.element()) &&
                              isFloat(input.type.element);
        shared[input.tensor] = converts ? value->second.array().as(input.type.element) : value->second;
    }
    return shared;
}

} // namespace

Result<std::vector<ValueDifference>> compareValues(const Snapshot& before, const Snapshot& after,
                                                   std::span<const TensorPair> pairs, const CompareOptions& options) {
    return attempt([&] {
        RunRequest ours{.given = orFailIn("first", withRandomInputs(*before, {}, options.sizes, options.seed))};
        RunRequest theirs{
            .given = orFailIn("second", withRandomInputs(*after, sharedInputs(*before, *after, pairs, ours.given), {},
                                                         options.seed))};
        std::vector<ValueDifference> differences;
        for (const TensorPair& pair : pairs) {
            if (ours.given.contains(pair.before) && theirs.given.contains(pair.after))
                continue;
            ours.wanted.push_back(pair.before);
            theirs.wanted.push_back(pair.after);
            differences.push_back({.tensors = pair});
        }
        if (differences.empty())
            return differences;

        const RunControl control{.stop = options.stop, .seed = options.seed};
        ours.wanted.append_range(options.bridges | std::views::transform(&TensorPair::before));
        const RunResult first = orFailIn("first", Session(before, cpuBackend()).run(ours, control));
        for (const TensorPair& bridge : options.bridges)
            theirs.given[bridge.after] = orFail(first.value(bridge.before));
        const RunResult second = orFailIn("second", Session(after, cpuBackend()).run(theirs, control));
        for (ValueDifference& difference : differences)
            measure(orFail(first.value(difference.tensors.before)), orFail(second.value(difference.tensors.after)),
                    difference);
        return differences;
    });
}

Result<std::vector<ValueDifference>> compareWithCpu(const Snapshot& model, const Backend& device, Values given,
                                                    const CompareOptions& options) {
    return attempt([&] {
        if (model->main().outputs.empty())
            fail("The model has no outputs to compare.");
        std::erase_if(given, [&](const auto& entry) {
            return !model->tensors.find(entry.first) || !(*model)[entry.first].isInput;
        });
        const RunRequest request{orFail(withRandomInputs(*model, std::move(given), options.sizes, options.seed))};
        const RunControl control{.stop = options.stop, .seed = options.seed};
        const RunResult theirs = orFail(Session(model, device).run(request, control));
        const RunResult ours = orFail(Session(model, cpuBackend()).run(request, control));
        std::vector<ValueDifference> differences;
        for (const Declaration& output : model->main().outputs)
            measure(orFail(ours.value(output.tensor)), orFail(theirs.value(output.tensor)),
                    differences.emplace_back(TensorPair{output.tensor, output.tensor}));
        return differences;
    });
}

std::vector<TensorPair> comparableTensors(const Model& before, const Model& after, const Diff& diff) {
    std::vector<TensorPair> pairs = diff.tensors;
    for (const Declaration& ours : before.main().outputs) {
        for (const Declaration& theirs : after.main().outputs) {
            const auto isThisPair = [&](const TensorPair& pair) {
                return pair.before == ours.tensor && pair.after == theirs.tensor;
            };
            if (before[ours.tensor].name == after[theirs.tensor].name && std::ranges::none_of(pairs, isThisPair))
                pairs.push_back({ours.tensor, theirs.tensor});
        }
    }
    return pairs;
}

std::vector<TensorPair> bridgesOverChanges(const Model& before, const Model& after, const Diff& diff) {
    const std::set unchanged(std::from_range, diff.unchanged | std::views::transform(&OpPair::after));
    std::map<TensorId, TensorId> sources;
    for (const OpPair& pair : diff.unchanged)
        for (const auto [was, is] : std::views::zip(before[pair.before].operands, after[pair.after].operands))
            if (const OpId maker = was && is ? after[is].producer.op : OpId{};
                maker && !unchanged.contains(maker) && !isLiteral(after, is))
                sources[is] = was;
    std::vector<TensorPair> bridges;
    for (const auto [is, was] : sources)
        bridges.push_back({was, is});
    return bridges;
}

} // namespace tensorloom
