// PopART's recurrent ops run forwards, with the usual activations and no extras.

#include "engine/autodiff/expose.h"
#include "engine/ops/families/named_activation.h"
#include "engine/targets/popart/rewrites.h"

namespace tensorloom::popart {
namespace {

using namespace autodiff;
using Results = std::optional<Terms>;

constexpr int kLengths = 4;
constexpr int kPeepholes = 7;
constexpr int64_t kMostUnrolledOps = 20'000;

Attributes attributesBut(const OpTerms& op, std::initializer_list<std::string_view> dropped) {
    Attributes attributes = op.attributes();
    std::erase_if(attributes, [&](const Attribute& each) { return std::ranges::contains(dropped, each.name); });
    return attributes;
}

Terms added(OpTerms& op, const Terms& operands, Attributes attributes) {
    return op.builder().add(op.opType(), operands, std::move(attributes),
                            std::vector(op.resultCount(), op.x().element));
}

bool isState(int operand) {
    return operand == 5 || operand == 6;
}

// From the order of axes that has the batch first.
Results timeFirst(OpTerms& op) {
    if (!op.flag("layout"))
        return {};
    Terms operands = op.operands();
    for (int index = 0; index < op.operandCount(); ++index)
        if (op.has(index) && (index == 0 || isState(index)))
            operands[index] = transpose(operands[index], {1, 0, 2});
    Terms results = added(op, operands, attributesBut(op, {"layout"}));
    for (int index = 0; index < op.resultCount(); ++index)
        results[index] = transpose(results[index], index == 0 ? Shape{2, 0, 1, 3} : Shape{1, 0, 2});
    return results;
}

// Its GRU and RNN ignore the sequences' lengths.
bool needsSteps(const OpView& op) {
    return op.hasAttribute("clip") || op.has(kPeepholes) || op.flag("input_forget") || !ops::hasUsualActivations(op) ||
           (op.has(kLengths) && (ops::gateCountOf(op) < 4 || op.string("direction") != "forward"));
}

Term backwardsInTime(const Term& x) {
    return call("Slice", {x, x.integers({-1}), x.integers({INT64_MIN}), x.integers({0}), x.integers({-1})});
}

Results plainForwards(OpTerms& op) {
    if (needsSteps(op))
        return findRule(*op.resolved().op)->lower(op);
    const Attributes plain = attributesBut(op, {"direction", "activations", "activation_alpha", "activation_beta"});
    if (plain.size() == op.attributes().size())
        return {};
    const int64_t directions = op.string("direction") == "bidirectional" ? 2 : 1;
    std::vector<Terms> parts(op.resultCount());
    for (int64_t direction = 0; direction < directions; ++direction) {
        const bool isReversed = direction == 1 || op.string("direction") == "reverse";
        Terms operands = op.operands();
        operands[0] = isReversed ? backwardsInTime(op.x()) : op.x();
        for (int index = 1; index < op.operandCount() && directions > 1; ++index)
            if (op.has(index))
                operands[index] = part(operands[index], 0, direction, direction + 1);
        for (const auto& [index, result] : std::views::enumerate(added(op, operands, plain)))
            parts[index].push_back(index == 0 && isReversed ? backwardsInTime(result) : result);
    }
    Terms results;
    for (const Terms& halves : parts)
        results.push_back(concat(halves, results.empty() ? 1 : 0));
    return results;
}

// PopART's Scan has no gradient, and joins what ONNX stacks.
Results unrolledScan(OpTerms& op) {
    const auto setting = [&](std::string_view name, int index) {
        return op.hasAttribute(name) ? op.integers(name)[index] : 0;
    };
    const int scanned = static_cast<int>(op.integer("num_scan_inputs"));
    const int carried = op.operandCount() - scanned;
    const int64_t length = fixedShape(op.x(carried))[normalAxis(setting("scan_input_axes", 0), op.x(carried).rank())];
    if (length < 1 || length > kMostUnrolledOps / (std::ssize((*op.resolved().model)[op.body("body")].ops) + 1))
        return {};
    Terms inputs = op.operands();
    std::vector<Terms> stacks(op.resultCount() - carried);
    for (int64_t step = 0; step < length; ++step) {
        for (int index = 0; index < scanned; ++index) {
            const int64_t place = setting("scan_input_directions", index) == 0 ? step : length - 1 - step;
            inputs[carried + index] = call("Gather", {op.x(carried + index), op.x().integer(place)},
                                           {whole("axis", setting("scan_input_axes", index))});
        }
        const Terms outputs = inlinedBody(op, op.body("body"), inputs);
        std::copy_n(outputs.begin(), carried, inputs.begin());
        for (int index = 0; index < std::ssize(stacks); ++index)
            stacks[index].push_back(unsqueeze(outputs[carried + index], {setting("scan_output_axes", index)}));
    }
    inputs.resize(carried);
    for (int index = 0; index < std::ssize(stacks); ++index) {
        if (setting("scan_output_directions", index) != 0)
            std::ranges::reverse(stacks[index]);
        inputs.push_back(concat(stacks[index], setting("scan_output_axes", index)));
    }
    return inputs;
}

} // namespace

std::vector<Rewrite> recurrentRewrites() {
    return {{"Scan", unrolledScan}, {"RNN|GRU|LSTM", timeFirst}, {"RNN|GRU|LSTM", plainForwards}};
}

} // namespace tensorloom::popart
