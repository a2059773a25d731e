#include "engine/shapes/batch.h"

#include "engine/graph/queries.h"

namespace tensorloom {
namespace {

// A broadcast also works for a batch of 1, which is no comfort.
std::optional<std::string> pinning(const Equality& equality, const std::string& batch) {
    std::set<std::string> symbols = equality.left.symbols();
    symbols.merge(equality.right.symbols());
    if (symbols != std::set{batch} || equality.left.number().has_value() == equality.right.number().has_value())
        return std::nullopt;
    const auto& [open, fixed] =
        equality.left.number() ? std::tie(equality.right, equality.left) : std::tie(equality.left, equality.right);
    return text("It works only where {} is {}, though the inputs leave {} open.", open.text(), fixed.text(), batch);
}

// Such as 1 × -1, written by an exporter that saw a batch of one.
std::optional<std::string> swallowing(const Model& model, const Shapes& shapes, OpId id, const std::string& batch) {
    const Op& op = model[id];
    const Stored& target = shapes[op.operand(1)].constant;
    const ValueType& source = shapes.type(op.operand(0));
    const ValueType& result = shapes.type(op.result(0));
    if (!op.is(Trait::Regroups) || !target || !target->load() || axisWith(source, batch) != 0)
        return std::nullopt;
    const int axis = axisWith(result, batch).value_or(0);
    if (axis == 0 || target->load()->toVector<int64_t>()[axis] != -1 || (*result.dims)[axis] == source.dims->front())
        return std::nullopt;
    // Rows of steps × batch that are taken apart again.
    if (!source.dims->front().symbolName() && (*result.dims)[axis].symbolName())
        return std::nullopt;
    return text("The new shape starts with a fixed {}, so the examples of {} run together in {}.",
                result.dims->front().text(), dimsText(*source.dims), dimsText(*result.dims));
}

// As Keras does around a norm: a few ops on, another Reshape gives each example its own row again.
bool isTakenApartAgain(const Model& model, const Shapes& shapes, OpId reshape, const std::string& batch) {
    constexpr size_t kMostTensors = 16;
    const Dim& examples = shapes.type(model[reshape].operand(0)).dims->front();
    std::vector<TensorId> reached{model[reshape].result(0)};
    for (size_t next = 0; next < std::min(reached.size(), kMostTensors); ++next) {
        for (const Port use : model[reached[next]].readers) {
            const Op& reader = model[use.op];
            const ValueType& result = shapes.type(reader.result(0));
            if (reader.is(Trait::Regroups) && axisWith(result, batch) == 0 && result.dims->front() == examples)
                return true;
            if (reader.result(0) && !std::ranges::contains(reached, reader.result(0)))
                reached.push_back(reader.result(0));
        }
    }
    return false;
}

// The ops that pick fixed elements out of a batch, on the way to an output that has one example whatever the batch is.
std::vector<OpId> droppingOps(const Model& model, const Shapes& shapes, const std::string& batch) {
    std::vector<TensorId> pending;
    for (const Declaration& output : model.main().outputs)
        if (const ValueType& type = shapes.type(output.tensor);
            type.dims && type.dims->size() > 1 && type.dims->front() == 1 && !axisWith(type, batch))
            pending.push_back(output.tensor);
    std::vector<OpId> found;
    for (std::unordered_set<OpId> seen; !pending.empty();) {
        const OpId id = model[pending.back()].producer.op;
        pending.pop_back();
        if (!id || !seen.insert(id).second)
            continue;
        const Op& op = model[id];
        const auto hasBatch = [&](TensorId operand) { return axisWith(shapes.type(operand), batch).has_value(); };
        if (std::ranges::none_of(op.operands, hasBatch))
            std::ranges::copy_if(op.operands, std::back_inserter(pending),
                                 [](TensorId operand) { return bool(operand); });
        else if (op.is(Trait::Selects))
            found.push_back(id);
    }
    return found;
}

} // namespace

std::string batchSymbolOf(const Model& model, std::span<const SymbolInfo> symbols) {
    for (const SymbolInfo& symbol : symbols)
        if (!symbol.op && lowerCase(symbol.name).contains("batch"))
            return symbol.name;
    const auto first =
        std::ranges::find_if(model.main().inputs, [&](const Declaration& input) { return !model[input.tensor].data; });
    for (const SymbolInfo& symbol : first == model.main().inputs.end() ? std::span<const SymbolInfo>() : symbols)
        if (!symbol.op && symbol.tensor == first->tensor && symbol.axis == 0)
            return symbol.name;
    return {};
}

std::optional<int> axisWith(const ValueType& type, const std::string& symbol) {
    for (int axis = 0; type.dims && axis < std::ssize(*type.dims); ++axis)
        if (const Dim& size = (*type.dims)[axis]; !size.number() && size.symbols().contains(symbol))
            return axis;
    return std::nullopt;
}

std::string openBatchOf(const Model& model, const Shapes& shapes) {
    std::string batch = batchSymbolOf(model, shapes.symbols);
    const auto symbol = std::ranges::find(shapes.symbols, batch, &SymbolInfo::name);
    // The one axis of a vector is more likely its length.
    if (batch.empty() || symbol->range.low == symbol->range.high ||
        (shapes.type(symbol->tensor).dims.value_or(Dims{}).size() < 2 && !lowerCase(batch).contains("batch")))
        return {};
    return batch;
}

std::vector<OpId> reshapesMergingBatch(const Model& model, const Shapes& shapes, std::span<const OpId> ops) {
    const std::string batch = openBatchOf(model, shapes);
    const auto merges = [&](OpId op) { return !batch.empty() && swallowing(model, shapes, op, batch); };
    return {std::from_range, ops | std::views::filter(merges)};
}

std::vector<Diagnostic> batchProblems(const Model& model, const Shapes& shapes, std::span<const OpId> merging) {
    const std::string batch = openBatchOf(model, shapes);
    const auto symbol = std::ranges::find(shapes.symbols, batch, &SymbolInfo::name);
    if (batch.empty())
        return {};
    auto reported = shapes.problems | std::views::transform(&Diagnostic::op) | std::ranges::to<std::set>();
    std::vector<Diagnostic> problems;
    const auto report = [&](OpId op, const std::optional<std::string>& message) {
        if (message && reported.insert(op).second)
            problems.push_back(problemAt(model, op, *message, Severity::Warning));
    };
    for (const OpId op : merging)
        if (!isTakenApartAgain(model, shapes, op, batch))
            report(op, swallowing(model, shapes, op, batch));
    for (const Equality& equality : shapes.equalities)
        report(equality.op, pinning(equality, batch));
    // A first axis of another name may well be time, of which the last step is picked.
    for (const OpId op : lowerCase(batch).contains("batch") ? droppingOps(model, shapes, batch) : std::vector<OpId>())
        report(op, text("It picks the same elements whatever {} is, so the output has only one example.", batch));
    for (const Declaration& output : model.main().outputs) {
        const ValueType& inferred = shapes.type(output.tensor);
        const bool isDeclaredOpen = output.type.dims && !output.type.dims->empty() &&
                                    output.type.dims->front().isKnown() &&
                                    asIdentifier(output.type.dims->front().text()) == batch;
        if (problems.empty() && shapes.problems.empty() && !model.storedTypesMayBeStale && isDeclaredOpen &&
            inferred.dims && !inferred.dims->empty() && inferred.dims->front().number() &&
            shapes.type(symbol->tensor).dims->at(symbol->axis).symbolName())
            problems.push_back(problemAt(model, output.tensor,
                                         text("The file declares it as {}, but it is {} whatever the batch {} is.",
                                              output.type.text(), inferred.text(), batch),
                                         Severity::Warning));
    }
    return problems;
}

} // namespace tensorloom
