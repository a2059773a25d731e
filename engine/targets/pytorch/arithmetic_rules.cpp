// Ops that work element by element, and reductions.

#include "engine/targets/pytorch/op_writer.h"

#include <algorithm>

namespace tensorloom::pytorch {
namespace {

Binding tighterThan(Binding binding) {
    return static_cast<Binding>(std::to_underlying(binding) + 1);
}

// One side may be a Python number, if the other has all the axes.
void writeInfix(OpWriter& w, std::string_view sign, Binding binding) {
    std::string code;
    bool hasNumber = false;
    for (const auto [index, operand] : std::views::enumerate(w.op.operands)) {
        const Binding least = index == 0 && binding != Binding::Comparison ? binding : tighterThan(binding);
        const bool mayBeNumber = !hasNumber && w.op.operands.size() == 2 &&
                                 w.rank(static_cast<int>(index)) <= w.rank(static_cast<int>(1 - index));
        const std::optional<std::string> number = mayBeNumber ? w.scalar(operand, least) : std::nullopt;
        hasNumber = hasNumber || number;
        code += (index == 0 ? "" : text(" {} ", sign)) + (number ? *number : w.tensor(operand, least));
    }
    w.give(code, binding);
}

template <PatternText Sign, Binding How>
void infix(OpWriter& w) {
    writeInfix(w, Sign.letters, How);
}

template <PatternText Name>
void function(OpWriter& w) {
    w.give(text("{}({})", std::string_view(Name.letters), w.operand(0)));
}

void method(OpWriter& w) {
    w.hint = w.op.type == "Sin" || w.op.type == "Cos" ? lowerCase(w.op.type) : "";
    w.give(text("{}.{}()", w.subject(), lowerCase(w.op.type)));
}

std::string secondOperand(OpWriter& w, Binding least = Binding::Any) {
    return w.rank(1) <= w.rank(0) ? w.scalarOrTensor(w.op.operand(1), least) : w.operand(1, least);
}

void divide(OpWriter& w) {
    if (isFloat(w.elementOf(w.op.result(0))))
        return writeInfix(w, "/", Binding::Product);
    w.give(text("torch.div({}, {}, rounding_mode=\"trunc\")", w.operand(0), secondOperand(w)));
}

template <PatternText Name>
void extreme(OpWriter& w) {
    std::string code = w.operand(0);
    for (const TensorId other : w.op.operands | std::views::drop(1))
        code = text("torch.{}({}, {})", std::string_view(Name.letters), code, w.tensor(other));
    w.give(code);
}

void clip(OpWriter& w) {
    const TensorId low = w.op.operand(1);
    const TensorId high = w.op.operand(2);
    if (w.numberIn(low) == 0 && w.numberIn(high) == 6)
        return w.give(text("F.relu6({})", w.operand(0)));
    w.give(w.subject() + (low ? ".clamp(min=" + w.scalarOrTensor(low) + ")" : "") +
           (high ? ".clamp(max=" + w.scalarOrTensor(high) + ")" : ""));
}

void convert(OpWriter& w) {
    const ElementType type = w.elementOf(w.op.result(0));
    if (type == w.elementOf(w.op.operand(0)))
        return w.giveSameAs(w.op.operand(0));
    const std::string how = type == ElementType::Float32 ? "float()"
                            : type == ElementType::Int64 ? "long()"
                            : type == ElementType::Bool  ? "bool()"
                                                         : "to(" + dtypeOf(type) + ")";
    w.give(w.subject() + "." + how);
}

void choose(OpWriter& w) {
    const int64_t rank = std::ssize(w.dimsOf(w.op.result(0)));
    const bool keepsAxesAndType = w.elementOf(w.op.result(0)) != ElementType::Int32 && w.rank(0) == rank;
    const auto branch = [&](int index) {
        return keepsAxesAndType || w.rank(index) == 0 ? w.scalarOrTensor(w.op.operand(index)) : w.operand(index);
    };
    w.hint = w.numberIn(w.op.operand(1)) && w.numberIn(w.op.operand(2)) ? "mask" : "";
    w.give(text("torch.where({}, {}, {})", w.operand(0), branch(1), branch(2)));
}

template <PatternText Call>
void reduce(OpWriter& w) {
    Shape axes = w.integers(1);
    if (axes.empty() && w.op.integer("noop_with_empty_axes") != 0)
        return w.giveSameAs(w.op.operand(0));
    if (axes.empty())
        axes.assign_range(std::views::iota(int64_t{0}, w.rank()));
    w.give(text("{}.{}dim={}{})", w.subject(), std::string_view(Call.letters),
                axes.size() == 1 ? listText(axes) : "(" + listText(axes) + ")",
                w.op.integer("keepdims", 1) != 0 ? ", keepdim=True" : ""));
}

void placeOfExtreme(OpWriter& w) {
    if (w.op.integer("select_last_index") != 0)
        fail("PyTorch selects the first of equal elements.");
    w.give(text("{}.{}({}{})", w.subject(), lowerCase(w.op.type), w.op.integer("axis"),
                w.op.integer("keepdims", 1) != 0 ? ", keepdim=True" : ""));
}

void hardSigmoid(OpWriter& w) {
    if (w.real("alpha", 0.2F) == 1.0F / 6 && w.real("beta", 0.5F) == 0.5F)
        return w.give(text("F.hardsigmoid({})", w.operand(0)));
    w.give(text("({} * {} + {}).clamp(0, 1)", w.operand(0, Binding::Product), numberText(w.real("alpha", 0.2F)),
                numberText(w.real("beta", 0.5F))));
}

void einsum(OpWriter& w) {
    std::string code = w.word("equation", "");
    if (!std::ranges::all_of(code, [](char letter) {
            return std::isalpha(static_cast<unsigned char>(letter)) || std::string_view(",.-> ").contains(letter);
        }))
        fail("Its equation cannot be read.");
    code = "torch.einsum(\"" + code + "\"";
    for (const TensorId operand : w.op.operands)
        code += ", " + w.tensor(operand);
    w.give(code + ")");
}

} // namespace

Rules arithmeticRules() {
    using enum Binding;
    return {
        {"Add|Sum", infix<"+", Sum>},
        {"Sub", infix<"-", Sum>},
        {"Mul", infix<"*", Product>},
        {"Div", divide},
        {"And", infix<"&", And>},
        {"Or", infix<"|", Or>},
        {"Xor", infix<"!=", Comparison>},
        {"Equal", infix<"==", Comparison>},
        {"Less", infix<"<", Comparison>},
        {"LessOrEqual", infix<"<=", Comparison>},
        {"Greater", infix<">", Comparison>},
        {"GreaterOrEqual", infix<">=", Comparison>},
        {"Pow", [](OpWriter& w) { w.give(text("{}.pow({})", w.subject(), secondOperand(w))); }},
        {"Mod",
         [](OpWriter& w) {
             w.give(text("{}.{}({})", w.subject(), w.op.integer("fmod") != 0 ? "fmod" : "remainder", secondOperand(w)));
         }},
        {"Neg", [](OpWriter& w) { w.give("-" + w.subject(), Sign); }},
        {"Not", [](OpWriter& w) { w.give("~" + w.subject(), Sign); }},
        {"Abs|Sqrt|Exp|Log|Sin|Cos|Tan|Sinh|Cosh|Asin|Acos|Atan|Erf|Floor|Ceil|Round|Sign|Reciprocal|IsNaN", method},
        {"Max", extreme<"maximum">},
        {"Min", extreme<"minimum">},
        {"Clip", clip},
        {"Cast", convert},
        {"Where", choose},
        {"Relu", function<"F.relu">},
        {"Sigmoid", function<"torch.sigmoid">},
        {"Tanh", function<"torch.tanh">},
        {"Softplus", function<"F.softplus">},
        {"Softsign", function<"F.softsign">},
        {"HardSwish", function<"F.hardswish">},
        {"Mish", function<"F.mish">},
        {"HardSigmoid", hardSigmoid},
        {"LeakyRelu",
         [](OpWriter& w) { w.give(text("F.leaky_relu({}, {})", w.operand(0), numberText(w.real("alpha", 0.01F)))); }},
        {"Elu", [](OpWriter& w) { w.give(text("F.elu({}, {})", w.operand(0), numberText(w.real("alpha", 1)))); }},
        {"Gelu",
         [](OpWriter& w) {
             w.give(text("F.gelu({}{})", w.operand(0),
                         w.word("approximate", "") == "tanh" ? ", approximate=\"tanh\"" : ""));
         }},
        {"Softmax", [](OpWriter& w) { w.give(text("{}.softmax({})", w.subject(), w.op.integer("axis", -1))); }},
        {"LogSoftmax", [](OpWriter& w) { w.give(text("{}.log_softmax({})", w.subject(), w.op.integer("axis", -1))); }},
        {"ReduceMean", reduce<"mean(">},
        {"ReduceSum", reduce<"sum(">},
        {"ReduceMax", reduce<"amax(">},
        {"ReduceMin", reduce<"amin(">},
        {"ReduceL2", reduce<"norm(">},
        {"ReduceLogSumExp", reduce<"logsumexp(">},
        {"ArgMax|ArgMin", placeOfExtreme},
        {"CumSum",
         [](OpWriter& w) {
             if (w.op.integer("exclusive") != 0 || w.op.integer("reverse") != 0)
                 fail("PyTorch's is neither exclusive nor reversed.");
             w.give(text("{}.cumsum({})", w.subject(), listText(w.integers(1))));
         }},
        {"Einsum", einsum},
    };
}

} // namespace tensorloom::pytorch
