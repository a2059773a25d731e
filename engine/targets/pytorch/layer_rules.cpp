// Ops that become layers of torch.nn, and pools and attention.

#include "engine/ops/families/rearranging.h"
#include "engine/targets/pytorch/op_writer.h"
#include "engine/tensor/strided.h"

#include <algorithm>

namespace tensorloom::pytorch {
namespace {

Member::Argument positional(std::string name, int64_t value) {
    return {std::move(name), std::to_string(value), true};
}

void addState(OpWriter& w, Member& member, std::string name, TensorId source, bool isFlattened = true) {
    const Stored stored = w.constant(source);
    if (!stored)
        fail("Its weights have to be constant.");
    member.state.push_back(
        {std::move(name), w.behind(source),
         [=] { return orFail(stored->load()).reshaped(isFlattened ? Shape{stored->size()} : stored->shape()); }});
}

void addBias(OpWriter& w, Member& member, TensorId bias) {
    const Stored fixed = w.program.learned.contains(bias) ? nullptr : w.constant(bias);
    if (bias && !(fixed && std::ranges::count(orFail(fixed->load()).toVector<float>(), 0) == fixed->size()))
        addState(w, member, "bias", bias);
    else
        member.arguments.push_back({"bias", "False"});
}

// How a convolution or a pool slides. Padding that differs between the two ends becomes a call of its own.
struct Sliding {
    Sliding(OpWriter& w, const Shape& window, std::string_view fill)
        : kernel(window), strides(w.ints("strides", Shape(window.size(), 1))),
          dilations(w.ints("dilations", Shape(window.size(), 1))), pads(window.size()), input(w.operand(0)) {
        if (kernel.empty() || kernel.size() > 3)
            fail("PyTorch slides windows along one to three axes.");
        Dims all = toDims(w.ints("pads", Shape(2 * kernel.size())));
        const std::string automatic = w.word("auto_pad", "NOTSET");
        for (size_t axis = 0; automatic.starts_with("SAME") && axis < kernel.size(); ++axis) {
            const Dim total =
                maxOf(0, (w.dimsOf(w.op.result(0))[axis + 2] - 1) * strides[axis] +
                             dilations[axis] * (kernel[axis] - 1) + 1 - w.dimsOf(w.op.operand(0))[axis + 2]);
            all[axis] = automatic == "SAME_UPPER" ? floorDiv(total, 2) : ceilDiv(total, 2);
            all[axis + kernel.size()] = total - all[axis];
        }
        const std::span starts = std::span(all).first(kernel.size());
        isEven = toShape(starts) && std::ranges::equal(starts, all | std::views::drop(kernel.size()));
        Dims lastFirst;
        for (size_t axis = kernel.size(); axis-- > 0;)
            lastFirst.append_range(Dims{all[axis], all[axis + kernel.size()]});
        if (isEven)
            pads = *toShape(starts);
        else
            input = text("F.pad({}, ({}){})", input, w.sizes(lastFirst), fill);
    }

    Shape kernel;
    Shape strides;
    Shape dilations;
    Shape pads;
    std::string input;
    bool isEven = true;
};

void convolve(OpWriter& w) {
    const bool isTransposed = w.op.type == "ConvTranspose";
    const std::optional<Shape> filters = toShape(w.dimsOf(w.op.operand(1)));
    if (!filters)
        fail("Its filters have to be of a fixed size.");
    const Sliding sliding(w, {filters->begin() + 2, filters->end()}, "");
    if (isTransposed &&
        (!sliding.isEven || w.word("auto_pad", "").starts_with("SAME") || !w.ints("output_shape").empty()))
        fail("PyTorch pads both ends of a transposed convolution alike.");
    const int64_t groups = w.op.integer("group", 1);
    const std::array channels{(*filters)[1] * groups, (*filters)[0]};
    Member conv{.stem = "conv",
                .type = text("nn.{}{}d", w.op.type, sliding.kernel.size()),
                .arguments = {positional("inputs", channels[isTransposed ? 1 : 0]),
                              positional("outputs", channels[isTransposed ? 0 : 1]),
                              {"kernel", tupleText(sliding.kernel), true},
                              {"stride", tupleText(sliding.strides)},
                              {"padding", tupleText(sliding.pads)},
                              {"dilation", tupleText(sliding.dilations)},
                              {"groups", std::to_string(groups)}}};
    if (isTransposed)
        conv.arguments.push_back({"output_padding", tupleText(w.ints("output_padding", {0}))});
    addState(w, conv, "weight", w.op.operand(1), false);
    addBias(w, conv, w.op.operand(2));
    w.give(text("{}({})", w.layer(conv, w.op.operand(1)), sliding.input));
}

void pool(OpWriter& w) {
    const bool takesMax = w.op.type == "MaxPool";
    const Sliding sliding(w, w.ints("kernel_shape"), takesMax ? ", value=-torch.inf" : "");
    const bool countsPadding = w.op.integer("count_include_pad") != 0;
    if (w.op.result(1) || (!takesMax && (tupleText(sliding.dilations) != "1" || (!sliding.isEven && !countsPadding))))
        fail("PyTorch does not pool in this way.");
    const bool isPadded = tupleText(sliding.pads) != "0";
    w.give(text("F.{}_pool{}d({}, {}{}{}{}{}{})", takesMax ? "max" : "avg", sliding.kernel.size(), sliding.input,
                tupleText(sliding.kernel),
                sliding.strides == sliding.kernel ? "" : ", stride=" + tupleText(sliding.strides),
                isPadded ? ", padding=" + tupleText(sliding.pads) : "",
                tupleText(sliding.dilations) == "1" ? "" : ", dilation=" + tupleText(sliding.dilations),
                w.op.integer("ceil_mode") != 0 ? ", ceil_mode=True" : "",
                !takesMax && isPadded && !countsPadding ? ", count_include_pad=False" : ""));
}

void multiply(OpWriter& w) {
    const bool isGemm = w.op.type == "Gemm";
    const bool isPlain = w.real("alpha", 1) == 1 && w.real("beta", 1) == 1 && w.op.integer("transA") == 0;
    if (const std::string linear = isPlain ? linearFor(w, w.id, w.op.operand(2)) : ""; !linear.empty())
        return w.give(text("{}({})", linear, w.operand(0)));
    const auto side = [&](int index, const char* flag) {
        return isGemm && w.op.integer(flag) != 0 ? w.operand(index, Binding::Atom) + ".T"
                                                 : w.operand(index, index == 0 ? Binding::Product : Binding::Sign);
    };
    const auto times = [&](const char* factor) {
        return w.real(factor, 1) == 1 ? "" : " * " + numberText(w.real(factor, 1));
    };
    const std::string product = side(0, "transA") + " @ " + side(1, "transB") + times("alpha");
    if (w.op.operand(2))
        w.give(product + " + " + w.operand(2, Binding::Product) + times("beta"), Binding::Sum);
    else
        w.give(product, Binding::Product);
}

void normaliseChannels(OpWriter& w) {
    const bool isBatch = w.op.type == "BatchNormalization";
    const bool isGroup = w.op.type == "GroupNormalization";
    if (w.op.integer("training_mode") != 0 || w.rank() > 5)
        fail("PyTorch's norm cannot do this.");
    Member norm{.stem = "norm",
                .type = isGroup
                            ? "nn.GroupNorm"
                            : text("nn.{}Norm{}d", isBatch ? "Batch" : "Instance", std::max<int64_t>(1, w.rank() - 2))};
    if (isGroup)
        norm.arguments.push_back(positional("groups", w.op.integer("num_groups")));
    addState(w, norm, "weight", w.op.operand(1));
    addState(w, norm, "bias", w.op.operand(2));
    norm.arguments.append_range(std::array{positional("channels", w.constant(w.op.operand(1))->size()),
                                           Member::Argument{"eps", numberText(w.real("epsilon", 1e-5F))}});
    if (isBatch) {
        norm.arguments.push_back({"momentum", text("{:.4g}", 1 - w.real("momentum", 0.9F))});
        addState(w, norm, "running_mean", w.op.operand(3));
        addState(w, norm, "running_var", w.op.operand(4));
        norm.state.push_back({"num_batches_tracked", {}, [] { return Array::scalar(int64_t{0}); }});
    } else if (!isGroup) {
        norm.arguments.push_back({"affine", "True"});
    }
    w.give(text("{}({})", w.layer(norm, {}), w.operand(0)));
}

void normaliseRows(OpWriter& w) {
    const int64_t axis = w.op.integer("axis", -1);
    const std::string norm = w.rank(1) != (axis < 0 ? -axis : w.rank() - axis) || w.op.result(1) || w.op.result(2)
                                 ? ""
                                 : normFor(w, w.op.type == "LayerNormalization" ? "nn.LayerNorm" : "nn.RMSNorm",
                                           w.op.operand(1), w.op.operand(2), w.real("epsilon", 1e-5F));
    if (norm.empty())
        fail("Its scale has to be constant, and to cover the axes that it normalises.");
    w.give(text("{}({})", norm, w.operand(0)));
}

void rectifyWithSlopes(OpWriter& w) {
    const Stored slopes = w.constant(w.op.operand(1));
    const int64_t channelAxis = w.rank(1) - w.rank() + 1;
    if (!slopes || (slopes->size() > 1 &&
                    (channelAxis < 0 || channelAxis >= w.rank(1) || slopes->shape()[channelAxis] != slopes->size())))
        return w.give(
            text("torch.where({0} < 0, {0} * {1}, {0})", w.operand(0, Binding::Product), w.operand(1, Binding::Sign)));
    Member prelu{.stem = "prelu", .type = "nn.PReLU", .arguments = {positional("channels", slopes->size())}};
    addState(w, prelu, "weight", w.op.operand(1));
    w.give(text("{}({})", w.layer(prelu, {}), w.operand(0)));
}

void dropOut(OpWriter& w) {
    const std::optional<double> ratio = w.op.operand(1) ? w.numberIn(w.op.operand(1)) : 0.5;
    if (!ratio || (w.op.result(1) && !w.model[w.op.result(1)].readers.empty()))
        fail("PyTorch needs a constant ratio, and gives no mask.");
    w.give(text(
        "{}({})",
        w.layer({.stem = "dropout", .type = "nn.Dropout", .arguments = {{"dropout", numberText(*ratio), true}}}, {}),
        w.operand(0)));
}

// ONNX has the gates in another order, and a direction's two biases end to end.
void addRecurrentState(OpWriter& w, Member& cell, const Shape& gates, int64_t hidden, int64_t directions) {
    for (int64_t direction = 0; direction < directions; ++direction)
        for (const auto& [name, operand, half] :
             {std::tuple{"weight_ih", 1, 0}, {"weight_hh", 2, 0}, {"bias_ih", 3, 0}, {"bias_hh", 3, 1}}) {
            const Stored all = w.constant(w.op.operand(operand));
            if (!all && w.op.operand(operand))
                fail("Its weights have to be constant.");
            const auto elements = [=] {
                Shape shape = all->shape();
                shape.erase(shape.begin());
                const Array own = orFail(all->load()).part(direction * elementCount(shape), shape);
                std::vector<Array> parts;
                for (const int64_t gate : gates)
                    parts.push_back(ops::cut(own, 0, (half * std::ssize(gates) + gate) * hidden, hidden));
                return ops::concatenated(parts, 0);
            };
            if (all)
                cell.state.push_back(
                    {text("{}_l0{}", name, direction == 1 ? "_reverse" : ""), w.op.operand(operand), elements});
        }
}

void recur(OpWriter& w) {
    const bool isLstm = w.op.type == "LSTM";
    const std::string direction = w.word("direction", "forward");
    const auto* activations = w.op.attribute<std::vector<std::string>>("activations");
    const std::string usual = isLstm ? "sigmoid, tanh, tanh" : w.op.type == "GRU" ? "sigmoid, tanh" : "tanh";
    const bool hasOthers = activations && lowerCase(joined(*activations)) != usual &&
                           lowerCase(joined(*activations)) != usual + ", " + usual;
    if (direction == "reverse" || hasOthers || w.op.operand(4) || w.op.operand(7) || w.op.integer("layout") != 0 ||
        w.op.integer("input_forget") != 0 || w.real("clip", 0) != 0 ||
        (w.op.type == "GRU" && w.op.integer("linear_before_reset") == 0) ||
        (isLstm && !w.op.operand(5) != !w.op.operand(6)))
        fail("PyTorch's {} has no such variant.", w.op.type);
    const int64_t hidden = w.dimsOf(w.op.operand(2))[2].number().value_or(0);
    const int64_t directions = direction == "forward" ? 1 : 2;
    Member cell{.stem = lowerCase(w.op.type),
                .type = "nn." + w.op.type,
                .arguments = {positional("inputs", w.dimsOf(w.op.operand(1))[2].number().value_or(0)),
                              positional("hidden", hidden)}};
    if (!w.op.operand(3))
        cell.arguments.push_back({"bias", "False"});
    if (directions == 2)
        cell.arguments.push_back({"bidirectional", "True"});
    addRecurrentState(w, cell,
                      isLstm               ? Shape{0, 2, 3, 1}
                      : w.op.type == "GRU" ? Shape{1, 0, 2}
                                           : Shape{0},
                      hidden, directions);
    const std::string first = !w.op.operand(5) ? ""
                              : isLstm ? text(", ({}.contiguous(), {}.contiguous())", w.operand(5, Binding::Atom),
                                              w.operand(6, Binding::Atom))
                                       : ", " + w.operand(5, Binding::Atom) + ".contiguous()";
    const std::vector results{w.op.result(0) ? w.rawOf(w.op.result(0)) : TensorId{}, w.op.result(1), w.op.result(2)};
    w.giveTo(results, text("{}({}{})", w.layer(cell, {}), w.operand(0), first), Binding::Atom,
             isLstm ? text("{}, ({}, {})", markOf(results[0]), markOf(results[1]), markOf(results[2]))
                    : text("{}, {}", markOf(results[0]), markOf(results[1])));
    if (w.op.result(0))
        w.give(text("{}.unflatten(2, ({}, -1)).transpose(1, 2)", markOf(results[0], Binding::Atom), directions));
}

void attend(OpWriter& w) {
    const bool isCausal = w.op.integer("is_causal") != 0;
    if (w.rank() != 4 || w.op.operand(4) || w.op.operand(6) || w.op.results.size() > 1 || w.real("softcap", 0) != 0 ||
        (isCausal && w.op.operand(3)))
        fail("PyTorch's attention has no such variant.");
    w.give(text("F.scaled_dot_product_attention({}, {}, {}{}{}{}{})", w.operand(0), w.operand(1), w.operand(2),
                w.op.operand(3) ? ", " + w.operand(3) : "", isCausal ? ", is_causal=True" : "",
                w.op.attribute<float>("scale") ? ", scale=" + numberText(w.real("scale", 1)) : "",
                w.dimsOf(w.op.operand(0))[1] == w.dimsOf(w.op.operand(1))[1] ? "" : ", enable_gqa=True"));
}

void rotate(OpWriter& w) {
    const int64_t turned = w.op.integer("rotary_embedding_dim");
    if (w.rank() != 4 || w.op.integer("interleaved") != 0 || (turned != 0 && w.dimsOf(w.op.operand(0))[3] != turned))
        fail("It is no plain rotation.");
    const auto table = [&](int index) {
        return w.operand(index, Binding::Atom) + (w.op.operand(3) ? "[" + w.operand(3) + "]" : "");
    };
    w.give(text("rotate({}, {}, {})", w.operand(0), table(1), table(2)));
}

} // namespace

std::string linearFor(OpWriter& writer, OpId product, TensorId bias) {
    const Op& op = writer.model[product];
    const std::optional<Found> turned = writer.match("Transpose(w)"_pattern, op.operand(1));
    const TensorId weights = turned ? (*turned)["w"] : writer.behind(op.operand(1));
    const Stored matrix = writer.constant(weights);
    if (!matrix || matrix->shape().size() != 2 || !isFloat(matrix->type()) ||
        (turned && writer.dimsOf(op.operand(1)) != toDims(Shape{matrix->shape()[1], matrix->shape()[0]})))
        return {};
    const bool hasRowForEachOutput = turned.has_value() != (op.integer("transB") != 0);
    const int64_t outputs = matrix->shape()[hasRowForEachOutput ? 0 : 1];
    if (const Stored added = writer.constant(bias);
        bias && (!added || added->size() != outputs || added->shape().empty() || added->shape().back() != outputs ||
                 added->shape().size() > writer.dimsOf(op.result(0)).size()))
        return {};
    Member linear{.stem = "dense",
                  .type = "nn.Linear",
                  .arguments = {positional("inputs", matrix->shape()[hasRowForEachOutput ? 1 : 0]),
                                positional("outputs", outputs)},
                  .state = {{"weight", weights, [=] {
                                 return hasRowForEachOutput ? orFail(matrix->load())
                                                            : transposed(orFail(matrix->load()), Shape{1, 0});
                             }}}};
    addBias(writer, linear, bias);
    return writer.layer(linear, weights, product);
}

std::string normFor(OpWriter& writer, const std::string& type, TensorId scale, TensorId bias, double epsilon) {
    const Stored factors = writer.constant(scale);
    if (!factors || factors->shape().empty() ||
        (bias && (!writer.constant(bias) || writer.constant(bias)->shape() != factors->shape())))
        return {};
    const Dims& dims = writer.dimsOf(writer.op.result(0));
    if (dims.size() < factors->shape().size() ||
        toShape(std::span(dims).last(factors->shape().size())) != factors->shape())
        return {};
    const std::string width = listText(factors->shape());
    Member norm{.stem = "norm",
                .type = type,
                .arguments = {{"width", factors->shape().size() == 1 ? width : "(" + width + ")", true},
                              {"eps", numberText(epsilon)}}};
    addState(writer, norm, "weight", scale, false);
    if (bias)
        addState(writer, norm, "bias", bias, false);
    else if (type == "nn.LayerNorm")
        addBias(writer, norm, {});
    return writer.layer(norm, {});
}

Rules layerRules() {
    return {
        {"Conv|ConvTranspose", convolve},
        {"MaxPool|AveragePool", pool},
        {"GlobalAveragePool",
         [](OpWriter& w) { w.give(text("F.adaptive_avg_pool{}d({}, 1)", w.rank() - 2, w.operand(0))); }},
        {"GlobalMaxPool",
         [](OpWriter& w) { w.give(text("F.adaptive_max_pool{}d({}, 1)", w.rank() - 2, w.operand(0))); }},
        {"MatMul|Gemm", multiply},
        {"BatchNormalization|InstanceNormalization|GroupNormalization", normaliseChannels},
        {"LayerNormalization|RMSNormalization", normaliseRows},
        {"PRelu", rectifyWithSlopes},
        {"Dropout", dropOut},
        {"LSTM|GRU|RNN", recur},
        {"Attention", attend},
        {"RotaryEmbedding", rotate},
    };
}

} // namespace tensorloom::pytorch
