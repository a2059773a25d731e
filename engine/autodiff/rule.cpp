#include "engine/autodiff/rule.h"

#include "engine/autodiff/backward.h"

#include <list>
#include <mutex>

namespace tensorloom::autodiff {
namespace {

struct RuleIndex {
    std::mutex mutex;
    std::list<Rule> registered;
    std::unordered_map<std::string_view, const Rule*> byType;

    RuleIndex() {
        for (const Rule& rule : builtInRules())
            byType.emplace(rule.type, &rule);
    }
};

RuleIndex& ruleIndex() {
    static RuleIndex index;
    return index;
}

// For sizes that may or may not turn out to be 1, the axes are chosen as the graph runs. An added axis keeps their list
// from being empty, for which ONNX Runtime sums a tensor without elements over all axes.
Term summedWhereOne(const Term& gradient, const Term& target) {
    const Term isOne = call("Equal", {join({target.integers({1}), target.shape()}), target.integer(1)});
    const Term axes = reshape(call("NonZero", {isOne}), target.integers({-1}));
    return reshapeLike(call("ReduceSum", {unsqueeze(gradient, {0}), axes}), target);
}

} // namespace

Term OpTerms::term(TensorId tensor) const {
    const auto copy = m_copies.find(tensor);
    return m_builder.term(copy == m_copies.end() ? tensor : copy->second);
}

Terms OpTerms::operands() const {
    Terms all;
    for (int index = 0; index < operandCount(); ++index)
        all.push_back(x(index));
    return all;
}

std::optional<Shape> OpTerms::knownIntegers(int operand) const {
    const Facts& facts = x(operand).facts();
    if (facts.constant && facts.constant->load())
        return facts.constant->load()->toVector<int64_t>();
    return facts.elements && facts.elements->denominator == 1 ? toShape(facts.elements->numerators) : std::nullopt;
}

std::optional<std::vector<double>> OpTerms::knownNumbers(int operand) const {
    const Stored& constant = x(operand).facts().constant;
    return constant && constant->load() ? std::optional(constant->load()->toVector<double>()) : std::nullopt;
}

Attributes OpTerms::attributes(std::initializer_list<std::string_view> names) const {
    Attributes chosen;
    for (const Attribute& attribute : resolved().attributes())
        if (names.size() == 0 ? !attribute.name.starts_with("__") : std::ranges::contains(names, attribute.name))
            chosen.push_back({attribute.name, attribute.value});
    return chosen;
}

Chain::Chain(const ResolvedOp& op, Backward& backward)
    : OpTerms(op, backward.builder(), backward.copies()), m_backward(backward),
      m_contributions(op.op->operands.size()) {}

bool Chain::hasSeed(int result) const {
    return bool(m_backward.seedOf(resolved().op->result(result)));
}

Term Chain::seed(int result) const {
    return hasSeed(result) ? m_backward.seedOf(resolved().op->result(result)) : zerosLike(y(result));
}

bool Chain::needs(int operand) const {
    return m_backward.needs(resolved().op->operand(operand));
}

void Chain::add(int operand, const Term& gradient) {
    if (!needs(operand))
        return;
    m_contributions[operand] = gradient.id;
    m_backward.add(resolved().op->operands[operand], gradient);
}

Term Chain::keptResult(int result, ElementType element) const {
    if (wants(result))
        return y(result);
    ModelEdit& edit = builder().edit();
    const Tensor first = edit.model()[y().id];
    const TensorId kept = edit.addTensor(first.graph, edit.uniqueTensorName(first.name + ".kept"));
    edit.setResult(first.producer.op, result, kept);
    return {&builder(), kept, element};
}

Term Chain::summedTo(const Term& gradient, const Dims& from, const Term& target) {
    const Dims& to = target.dims();
    const int64_t added = std::ssize(from) - std::ssize(to);
    Shape stretched;
    bool isCertain = true;
    for (int64_t axis = 0; axis < std::ssize(to); ++axis) {
        const Dim& size = from[added + axis];
        if (to[axis] == 1 && size != 1)
            stretched.push_back(added + axis);
        else if (equal(to[axis], size) != Truth::Yes && equal(to[axis], 1) != Truth::No)
            isCertain = false;
    }
    if (!isCertain)
        return summedWhereOne(sumOver(gradient, axesFrom(0, added)), target);
    if (stretched.empty())
        return sumOver(gradient, axesFrom(0, added));
    Shape all = axesFrom(0, added);
    all.append_range(stretched);
    return squeeze(sumOver(gradient, all, true), axesFrom(0, added));
}

std::span<const Rule> builtInRules() {
    static const std::vector<Rule> kAll = [] {
        std::vector<Rule> all;
        for (const auto file :
             {elementwiseRules, activationRules, reductionRules, shapeRules, indexingRules, productRules, windowRules,
              normalisationRules, samplingRules, signalRules, recurrentRules, controlFlowRules})
            all.append_range(file());
        return all;
    }();
    return kAll;
}

const Rule* findRule(const Op& op) {
    RuleIndex& index = ruleIndex();
    const std::scoped_lock lock(index.mutex);
    const auto found = index.byType.find(op.isStandard() ? op.type : op.domain + "." + op.type);
    return found == index.byType.end() ? nullptr : found->second;
}

void registerRule(Rule rule) {
    RuleIndex& index = ruleIndex();
    const std::scoped_lock lock(index.mutex);
    const Rule& kept = index.registered.emplace_back(std::move(rule));
    index.byType.emplace(kept.type, &kept);
}

Term scatteredInto(const Term& shape, const Term& indices, const Term& updates, int64_t axis) {
    return call("ScatterElements", {filled(shape, updates.element, 0), indices, updates},
                {whole("axis", axis), {"reduction", "add"}});
}

} // namespace tensorloom::autodiff
