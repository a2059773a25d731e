#include "engine/debug/explanation.h"

#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_def.h"

namespace tensorloom::debug {
namespace {

// The same expression, written with names and with numbers.
struct Expression {
    enum Binding { Comparison, Sum, Product, Power, Atom };

    std::string names;
    std::string numbers;
    Binding binding = Atom;

    Expression within(Binding least) const {
        if (binding < least)
            return {"(" + names + ")", "(" + numbers + ")"};
        return *this;
    }
};

struct Infix {
    std::string_view type;
    std::string_view sign;
    Expression::Binding binding;
    bool associates;
};

constexpr Infix kInfixes[] = {
    {"Add", " + ", Expression::Sum, true},          {"Sum", " + ", Expression::Sum, true},
    {"Sub", " - ", Expression::Sum, false},         {"Mul", " · ", Expression::Product, true},
    {"Div", " / ", Expression::Product, false},     {"MatMul", " @ ", Expression::Product, false},
    {"Pow", " ^ ", Expression::Power, false},       {"Greater", " > ", Expression::Comparison, false},
    {"Less", " < ", Expression::Comparison, false}, {"Equal", " == ", Expression::Comparison, false},
};

// Their other operands only say how.
bool showsOnlyItsData(const Op& op) {
    return op.is(Trait::Reduces) || op.is(Trait::Rearranges) || op.is(Trait::Converts);
}

std::string bracketedIfNegative(const std::string& numbers) {
    return numbers.starts_with('-') ? "(" + numbers + ")" : numbers;
}

Expression transposed(const Expression& matrix) {
    const Expression base = matrix.within(Expression::Atom);
    return {base.names + "ᵀ", base.numbers + "ᵀ"};
}

Expression between(const Infix& infix, std::span<const Expression> operands) {
    const auto tighter = static_cast<Expression::Binding>(infix.binding + 1);
    Expression whole = operands[0].within(infix.binding == Expression::Power ? tighter : infix.binding);
    if (infix.binding == Expression::Power)
        whole.numbers = bracketedIfNegative(whole.numbers);
    for (const Expression& operand : operands.subspan(1)) {
        const Expression next = operand.within(infix.associates ? infix.binding : tighter);
        whole.names += std::string(infix.sign) + next.names;
        whole.numbers += std::string(infix.sign) + bracketedIfNegative(next.numbers);
    }
    whole.binding = infix.binding;
    return whole;
}

const Infix* infixFor(std::string_view type) {
    const auto* found = std::ranges::find(kInfixes, type, &Infix::type);
    return found == std::end(kInfixes) ? nullptr : found;
}

Expression applied(const Op& op, std::vector<Expression> operands) {
    if (const Infix* infix = infixFor(op.type); infix && op.isStandard() && operands.size() > 1)
        return between(*infix, operands);
    if (op.is("Gemm") && operands.size() > 1 && !findAttribute(op.attributes, "alpha") &&
        !findAttribute(op.attributes, "beta")) {
        const Expression product =
            between(*infixFor("MatMul"), std::array{op.integer("transA") == 1 ? transposed(operands[0]) : operands[0],
                                                    op.integer("transB") == 1 ? transposed(operands[1]) : operands[1]});
        return operands.size() == 2 ? product : between(*infixFor("Add"), std::array{product, operands[2]});
    }
    if (op.is("Neg") && operands.size() == 1) {
        const Expression negated = operands[0].within(Expression::Atom);
        return {"-" + negated.names, "-" + bracketedIfNegative(negated.numbers), Expression::Product};
    }
    std::vector<std::string> names;
    std::vector<std::string> numbers;
    for (Expression& operand : operands) {
        names.push_back(std::move(operand.names));
        numbers.push_back(std::move(operand.numbers));
    }
    return {op.type + "(" + joined(names) + ")", op.type + "(" + joined(numbers) + ")"};
}

// For a value that is too large to be written out.
constexpr std::string_view kGap = "⟨…⟩";

std::string standIn(const Value& value) {
    return briefText(value).value_or(std::string(kGap));
}

// Sides with a gap are left out, and so is one that repeats the last. A null `answer` is hidden.
std::string equation(std::vector<std::string> sides, const Sample* answer, std::string_view sign = " = ") {
    const std::string unknown = sides.front();
    sides.erase(sides.begin());
    std::erase_if(sides, [](const std::string& side) { return side.contains(kGap); });
    const bool isWrittenOut = !answer || briefText(answer->value);
    if (isWrittenOut)
        sides.push_back(answer ? summaryText(*answer) : "?");
    sides.erase(std::ranges::unique(sides).begin(), sides.end());
    return unknown + (sides.empty() ? "" : std::string(sign) + joined(sides, " = ")) +
           (isWrittenOut ? "" : "  (" + summaryText(*answer) + ")");
}

// An exporter's long path is cut down to its end.
std::string shortName(const Model& model, TensorId tensor) {
    constexpr size_t kLongest = 24;
    const std::string& name = model[tensor].name;
    const size_t last = name.rfind('/');
    const size_t before = last == std::string::npos || last == 0 ? std::string::npos : name.rfind('/', last - 1);
    return name.size() <= kLongest || before == std::string::npos ? name : name.substr(before + 1);
}

std::string gradientName(const Model& model, TensorId tensor) {
    return "∂L/∂" + shortName(model, tensor);
}

class ChainRule {
public:
    ChainRule(const Model& drawn, const BackwardRun& pass, const BackwardRun::Stop& stop)
        : m_run(pass), m_drawn(drawn) {
        for (const TensorId result : stop.op ? m_drawn[stop.op].results : std::vector<TensorId>())
            if (const auto seed = m_run.step.gradients.of.find(result); seed != m_run.step.gradients.of.end())
                m_seeds.emplace(seed->second, gradientName(m_drawn, result));
    }

    // Deep rules, such as a whole call's, are cut short.
    Expression of(TensorId tensor, int depth = 0) const {
        constexpr int kDeepest = 4;
        const Model& model = *m_run.step.model();
        const Sample* sample = m_run.sampleOf(tensor);
        const std::string number = sample ? standIn(sample->value) : std::string(kGap);
        const bool isShort = number.size() < 8 && !number.contains(kGap);
        if (m_seeds.contains(tensor))
            return {m_seeds.at(tensor), number};
        if (m_drawn.tensors.find(tensor))
            return {constantOf(model, tensor) && !isParameter(model, tensor) && isShort ? number
                                                                                        : shortName(model, tensor),
                    number};
        const OpId maker = model[tensor].producer.op;
        if (!maker || isConstantOp(model[maker]) || model[maker].reads(OperandRole::Sizes, 0))
            return {model[tensor].isInput ? model[tensor].name : number.contains(kGap) ? "constant" : number, number};
        const Op& op = model[maker];
        if (depth == kDeepest || !bodiesOf(op).empty() || annotationsOf(op).role == OpRole::Forward)
            return {op.type + "(…)", number};
        if (isIdentity(op) || (op.is(Trait::Converts) && op.operands.size() == 1))
            return of(op.operand(0), depth + 1);
        std::vector<Expression> operands;
        for (const TensorId operand : op.operands | std::views::take(showsOnlyItsData(op) ? 1 : 4))
            if (operand)
                operands.push_back(of(operand, depth + 1));
        return applied(op, std::move(operands));
    }

private:
    const BackwardRun& m_run;
    const Model& m_drawn;
    std::map<TensorId, std::string> m_seeds;
};

Explanation explainForward(const Recording& recording, int index, bool hidesAnswers) {
    constexpr size_t kMostShown = 6;
    const Model& model = *recording.model;
    const Recording::Step& step = recording.steps[index];
    const Op& op = model[step.op];
    Explanation told{describe(model, step.op), recording.placeOf(index)};
    std::vector<Expression> operands;
    for (size_t at = 0; at < std::min(op.operands.size(), kMostShown); ++at)
        if (op.operands[at])
            operands.push_back(
                {shortName(model, op.operands[at]), standIn(at < step.operands.size() ? step.operands[at] : Value())});
    if (op.operands.size() > kMostShown)
        operands.push_back({"…", "…"});
    const Expression made = applied(op, std::move(operands));
    for (size_t at = 0; at < std::min(step.results.size(), kMostShown); ++at)
        if (op.results[at])
            told.formulas.push_back(equation({shortName(model, op.results[at]), made.names, made.numbers},
                                             hidesAnswers ? nullptr : &step.results[at]));
    if (const OpDef* def = findOpDef(op.domain, op.type))
        told.notes.emplace_back(def->summary);
    return told;
}

Explanation explainLoss(const DebugRun& run, bool hidesAnswers) {
    const BackwardRun& backward = *run.backward;
    const Model& model = run.model();
    Explanation told{"The backward pass starts at the loss L"};
    if (const Sample* loss = backward.sampleOf(backward.step.loss))
        told.formulas.push_back("L = " + summaryText(*loss));
    for (const BackwardRun::Flow& flow : backward.stops[0].flows)
        if (const Sample* part = backward.sampleOf(flow.part))
            told.formulas.push_back(equation({gradientName(model, flow.tensor)}, hidesAnswers ? nullptr : part));
    for (const TensorId tensor : backward.givenGradients)
        if (const Sample* given = backward.gradientOf(tensor, 1))
            told.formulas.push_back(equation({gradientName(model, tensor)}, given) + ", as given");
    if (backward.step.targets && backward.sampleOf(backward.step.loss))
        told.notes.push_back(text("No tensor is marked as the loss, so the first output is compared with {}.",
                                  run.request.targets ? "the batch's targets" : "random targets"));
    return told;
}

Explanation explainEntry(const DebugRun& run, int position) {
    Explanation told{"The gradient comes in at the outputs"};
    for (const BackwardRun::Flow& flow : run.stopAt(position).flows)
        told.formulas.push_back(
            equation({gradientName(run.model(), flow.tensor)}, run.passAt(position).sampleOf(flow.part)));
    return told;
}

Explanation explainBackward(const DebugRun& run, int position, bool hidesAnswers) {
    constexpr size_t kMostShown = 8;
    const BackwardRun& backward = run.passAt(position);
    const BackwardRun::Stop& stop = run.stopAt(position);
    const int index = run.stopsDoneAt(position) - 1;
    const Model& model = run.model();
    const ChainRule rule(model, backward, stop);
    Explanation told{"Back through " + describe(model, stop.op)};
    for (const BackwardRun::Flow& flow : stop.flows | std::views::take(kMostShown)) {
        const Sample& part = *backward.sampleOf(flow.part);
        const std::vector<BackwardRun::Flow>& all = backward.flowsInto.at(flow.tensor);
        const Expression made = rule.of(flow.part);
        const TensorId result = model[stop.op].result(0);
        const Sample* output = backward.sampleOf(result);
        std::vector<std::string> sides{gradientName(model, flow.tensor)};
        if (part.value.array().size() == 1 && model[stop.op].results.size() == 1 && output &&
            output->value.array().size() == 1)
            sides.push_back(text("∂L/∂{0} · ∂{0}/∂{1}", shortName(model, result), shortName(model, flow.tensor)));
        sides.push_back(made.names);
        if (!hidesAnswers || made.numbers != summaryText(part))
            sides.push_back(made.numbers);
        told.formulas.push_back(equation(sides, hidesAnswers ? nullptr : &part, all.size() > 1 ? " += " : " = "));
        if (all.size() > 1 && all.back().turn == index && all.back().part == flow.part && !hidesAnswers)
            told.notes.push_back(text("'{}' is read {} times, so the parts of its gradient add up: {}.",
                                      model[flow.tensor].name, all.size(),
                                      gradientText(backward, flow.tensor, index + 1)));
    }
    return told;
}

bool isElementWise(const Op& op) {
    const OpFamily family = familyOf(op);
    return op.is(Trait::Converts) || family == OpFamily::Logic || family == OpFamily::Arithmetic ||
           (family == OpFamily::Activation && !op.is(Trait::SharesOut));
}

// The element of `operand` that broadcasting pairs with one of the result's; nothing where it does not broadcast.
std::optional<int64_t> pairedIndex(const Shape& operand, const Shape& result, int64_t index) {
    int64_t paired = 0;
    int64_t stride = 1;
    for (size_t back = 1; back <= operand.size(); ++back) {
        const int64_t size = operand[operand.size() - back];
        if (back > result.size() || (size != 1 && size != result[result.size() - back]))
            return std::nullopt;
        paired += index % result[result.size() - back] % size * stride;
        index /= result[result.size() - back];
        stride *= size;
    }
    return paired;
}

std::string causesOf(const Model& model, const Recording::Step& step) {
    const Op& op = model[step.op];
    const Sample& result = step.results[step.spoiledResult];
    std::vector<std::string> causes;
    for (size_t at = 0; at < step.operands.size(); ++at) {
        if (step.operands[at].kind() != Value::Kind::Tensor)
            continue;
        const Array& operand = step.operands[at].array();
        const std::string& name = model[op.operands[at]].name;
        const auto paired =
            isElementWise(op) && result.value.kind() == Value::Kind::Tensor
                ? pairedIndex(operand.shape(), result.value.array().shape(), result.spread.firstNonFinite)
                : std::nullopt;
        causes.push_back(paired ? name + indexText(operand.shape(), *paired) + " = " + elementText(operand, *paired)
                                : name + " = " + summaryText({step.operands[at], spreadOf(step.operands[at])}));
    }
    return causes.empty() ? "" : ", from " + listed(causes, "and", 4);
}

} // namespace

std::string summaryText(const Sample& sample) {
    if (std::optional<std::string> brief = briefText(sample.value))
        return *brief;
    const Spread& spread = sample.spread;
    const std::string range = spread.hasRange() ? numberText(spread.low) + " … " + numberText(spread.high) : "";
    if (spread.isFinite())
        return range.empty() ? ValueType::of(sample.value).text() : range;
    return spread.faultsText() + (range.empty() ? "" : ", " + range);
}

std::string gradientText(const BackwardRun& run, TensorId tensor, int done) {
    constexpr size_t kMostAdded = 3;
    const Sample* whole = run.gradientOf(tensor, done);
    const auto flows = run.flowsInto.find(tensor);
    std::string sum;
    if (flows != run.flowsInto.end() && flows->second.size() > 1 && flows->second.size() <= kMostAdded)
        for (const BackwardRun::Flow& flow : flows->second)
            if (const Sample* part = run.sampleOf(flow.part);
                part && flow.turn < done && part->value.array().size() == 1) {
                const std::string number = summaryText(*part);
                sum += sum.empty() ? number : number.starts_with('-') ? " - " + number.substr(1) : " + " + number;
            }
    if (!whole)
        return sum.empty() ? sum : sum + " + …";
    if (!briefText(whole->value) && whole->spread.hasRange() && whole->spread.isFinite())
        return text("±{:.2g}", whole->spread.magnitude());
    return (sum.empty() ? sum : sum + " = ") + summaryText(*whole);
}

Explanation explain(const DebugRun& run, int position, bool hidesAnswers) {
    if (position == 0)
        return {.title = "Before the first op"};
    if (position <= run.forward.size())
        return explainForward(run.forward, position - 1, hidesAnswers);
    if (run.stopsDoneAt(position) == 1)
        return explainLoss(run, hidesAnswers);
    Explanation told = run.opAt(position) ? explainBackward(run, position, hidesAnswers) : explainEntry(run, position);
    if (const std::vector<int>& steps = run.forward.frames[run.frameAt(position)].steps; !steps.empty())
        told.place = run.forward.placeOf(steps.front());
    return told;
}

std::string explainSpoiling(const DebugRun& run, int position, Probe spoiled) {
    const Recording& recording = spoiled.isGradient ? run.passAt(position).recording : run.forward;
    const int index = spoiled.isGradient ? run.stopAt(position).spoiledStep : position - 1;
    const Recording::Step* step = index < 0 ? nullptr : &recording.steps[index];
    const Sample& sample = step ? step->results[step->spoiledResult] : recording.frames[0].sources.at(spoiled.tensor);
    const std::string& name = run.model()[spoiled.tensor].name;
    std::string told = spoiled.isGradient ? text("The gradient of '{}' is spoiled by {}, which makes {}", name,
                                                 (*recording.model)[step->op].type, sample.spread.faultsText())
                       : step ? text("'{}' is the first to hold {}", name, sample.spread.faultsText())
                              : text("'{}' holds {} before any op has run", name, sample.spread.faultsText());
    if (sample.value.kind() != Value::Kind::Tensor)
        return told + ".";
    const Array& array = sample.value.array();
    const int64_t first = sample.spread.firstNonFinite;
    told += text(": {}{} = {}{}.", spoiled.isGradient ? "element" : name, indexText(array.shape(), first),
                 elementText(array, first), step ? causesOf(*recording.model, *step) : "");
    if (step && array.type() == ElementType::Float16 && sample.spread.nans == 0)
        told += " The largest float16 is 65,504.";
    return told;
}

} // namespace tensorloom::debug
