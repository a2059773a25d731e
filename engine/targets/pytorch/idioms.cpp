// Runs of ops that PyTorch has one word for. Each is matched exactly, at its last op; the others are then left unread.

#include "engine/targets/pytorch/op_writer.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tensorloom::pytorch {
namespace {

bool isAbout(double value, double wanted) {
    return std::abs(value - wanted) <= 1e-6 * std::abs(wanted);
}

OpId makerOf(const OpWriter& w, TensorId tensor) {
    return w.model[tensor].producer.op;
}

bool writeCall(OpWriter& w, const std::string& callee, TensorId x, std::string_view more = {}) {
    if (!callee.empty())
        w.give(text("{}({}{})", callee, w.tensor(x), more));
    return !callee.empty();
}

// Exporters flatten the batch around a Gemm.
bool writeLinear(OpWriter& w) {
    if (const auto sum = w.match("Add(p=MatMul(x, _), b)"_pattern))
        return writeCall(w, linearFor(w, makerOf(w, (*sum)["p"]), (*sum)["b"]), (*sum)["x"]);
    const auto rows = w.match("Reshape(p=Gemm(Reshape(x, _), ...), _)"_pattern);
    if (!rows)
        return false;
    const Op& product = w.model[makerOf(w, (*rows)["p"])];
    Dims dims = w.dimsOf((*rows)["x"]);
    const bool isPlain = std::ranges::all_of(product.attributes, [](const Attribute& each) {
        return each.name == "transB" ||
               each.value == AttributeValue(each.name == "transA" ? AttributeValue(int64_t{0}) : 1.0F);
    });
    if (!isPlain || dims.empty() ||
        std::exchange(dims.back(), w.dimsOf((*rows)["p"])[1]) != w.dimsOf(product.operand(0))[1] ||
        dims != w.dimsOf(w.op.result(0)))
        return false;
    return writeCall(w, linearFor(w, makerOf(w, (*rows)["p"]), product.operand(2)), (*rows)["x"]);
}

bool writeActivation(OpWriter& w) {
    if (const auto silu = w.match("Mul(x, Sigmoid(x))"_pattern))
        return writeCall(w, "F.silu", (*silu)["x"]);
    for (const Pattern* halved : {&"Mul(Mul(x, Add(g, 1)), 0.5)"_pattern, &"Mul(Mul(x, 0.5), Add(g, 1))"_pattern,
                                  &"Mul(x, Mul(Add(g, 1), 0.5))"_pattern}) {
        const char* more = nullptr;
        const auto gelu = w.match(*halved, {}, [&](const Found& outer) {
            const auto isOfX = [&](const Pattern& gate, double factor) {
                const auto inner = w.match(gate, outer["g"]);
                return inner && (*inner)["x"] == outer["x"] && isAbout(inner->number("c"), factor);
            };
            const auto cubic = w.match("Tanh(Mul(Add(x, Mul(Pow(x, 3), #k)), #c))"_pattern, outer["g"]);
            more = isOfX("Erf(Div(x, #c))"_pattern, std::numbers::sqrt2) ||
                           isOfX("Erf(Mul(x, #c))"_pattern, 1 / std::numbers::sqrt2)
                       ? ""
                   : cubic && (*cubic)["x"] == outer["x"] && isAbout(cubic->number("k"), 0.044715) &&
                           isAbout(cubic->number("c"), std::sqrt(2 / std::numbers::pi))
                       ? ", approximate=\"tanh\""
                       : nullptr;
            return more != nullptr;
        });
        if (gelu)
            return writeCall(w, "F.gelu", (*gelu)["x"], more);
    }
    return false;
}

bool isMeanOfRows(const OpWriter& w, TensorId mean) {
    const Op& op = w.model[makerOf(w, mean)];
    const std::optional<Dims> axes = w.formulasIn(op.operand(1));
    return op.integer("keepdims", 1) == 1 && (axes == Dims{-1} || axes == Dims{std::ssize(w.dimsOf(mean)) - 1});
}

// The x and the epsilon of x / sqrt(mean(x²) + epsilon).
std::optional<std::pair<TensorId, double>> asDividedByRms(const OpWriter& w, TensorId result) {
    for (const Pattern* form : {&"Div(x, Sqrt(Add(m, #e)))"_pattern, &"Mul(x, Div(1, Sqrt(Add(m, #e))))"_pattern,
                                &"Mul(x, Reciprocal(Sqrt(Add(m, #e))))"_pattern})
        if (const auto found = w.match(*form, result))
            for (const Pattern* squares : {&"ReduceMean(Pow(x, 2), _)"_pattern, &"ReduceMean(Mul(x, x), _)"_pattern})
                if (const auto mean = w.match(*squares, (*found)["m"]);
                    mean && (*mean)["x"] == (*found)["x"] && isMeanOfRows(w, (*found)["m"]))
                    return std::pair((*found)["x"], found->number("e"));
    return std::nullopt;
}

bool writeNorm(OpWriter& w) {
    const auto isScaled = [&](const Found& found) {
        return w.constant(found["s"]) && w.dimsOf(found["s"]).size() == 1 && asDividedByRms(w, found["n"]);
    };
    if (const auto shifted = w.match("Add(Mul(n, s), b)"_pattern, {}, isScaled)) {
        const auto [centred, epsilon] = asDividedByRms(w, (*shifted)["n"]).value();
        if (const auto mean = w.match("Sub(x, m=ReduceMean(x, _))"_pattern, centred);
            mean && isMeanOfRows(w, (*mean)["m"]))
            return writeCall(w, normFor(w, "nn.LayerNorm", (*shifted)["s"], (*shifted)["b"], epsilon), (*mean)["x"]);
    }
    const auto scaled = w.match("Mul(n, s)"_pattern, {}, isScaled);
    if (!scaled)
        return false;
    const auto [x, epsilon] = asDividedByRms(w, (*scaled)["n"]).value();
    return writeCall(w, normFor(w, "nn.RMSNorm", (*scaled)["s"], {}, epsilon), x);
}

// A recurrent op's directions, side by side again, are what PyTorch gave.
bool writeRecurrentOutput(OpWriter& w) {
    for (const Pattern* form :
         {&"Reshape(t=Transpose(y=LSTM|GRU|RNN), _)"_pattern, &"t=Squeeze(y=LSTM|GRU|RNN, _)"_pattern}) {
        const auto found = w.match(*form);
        const Op* turn = found ? &w.model[makerOf(w, (*found)["t"])] : nullptr;
        if (!turn || w.behind(turn->operand(0)) != (*found)["y"])
            continue;
        const Dims& y = w.dimsOf((*found)["y"]);
        const Shape order = turn->attribute<Shape>("perm") ? *turn->attribute<Shape>("perm") : Shape{0, 2, 1, 3};
        const bool isBatchFirst = order == Shape{2, 0, 1, 3};
        if ((isBatchFirst || order == Shape{0, 2, 1, 3}) &&
            w.dimsOf(w.op.result(0)) == Dims{y[order[0]], y[order[1]], y[1] * y[3]}) {
            w.give(markOf(w.rawOf((*found)["y"]), Binding::Atom) + (isBatchFirst ? ".transpose(0, 1)" : ""));
            return true;
        }
    }
    return false;
}

class AttentionIdiom {
public:
    explicit AttentionIdiom(OpWriter& writer) : m_writer(writer) {}

    bool write() {
        auto mixed = m_writer.match("MatMul(Where(IsNaN(p), 0, p), v)"_pattern);
        mixed = mixed ? mixed : m_writer.match("MatMul(p, v)"_pattern);
        const auto shares = mixed ? m_writer.match("Softmax(s)"_pattern, (*mixed)["p"]) : std::nullopt;
        if (!shares)
            return false;
        const Dims& dims = m_writer.dimsOf((*shares)["s"]);
        const int64_t axis = m_writer.model[makerOf(m_writer, (*mixed)["p"])].integer("axis", -1);
        const TensorId scores = withoutMask((*shares)["s"]);
        const auto product = m_writer.match("MatMul(q, k)"_pattern, unscaled(scores));
        if (!product || dims.size() < 3 || (axis != -1 && axis != std::ssize(dims) - 1) ||
            m_writer.dimsOf(scores) != dims ||
            std::ranges::any_of(std::array{(*product)["q"], (*product)["k"], (*mixed)["v"]},
                                [&](TensorId part) { return m_writer.dimsOf(part).size() != dims.size(); }))
            return false;
        const TensorId queries = unscaled((*product)["q"]);
        const std::string keys = keysOf(unscaled((*product)["k"]));
        const std::optional<int64_t> width = m_writer.dimsOf(queries).back().number();
        m_writer.give(text("F.scaled_dot_product_attention({}, {}, {}{}{})", m_writer.tensor(queries), keys,
                           m_writer.tensor((*mixed)["v"]), m_mask(),
                           width && isAbout(m_scale, 1 / std::sqrt(*width)) ? "" : ", scale=" + numberText(m_scale)));
        return true;
    }

private:
    TensorId unscaled(TensorId x) {
        const auto times = m_writer.match("Mul(x, #c)"_pattern, x);
        const auto over = m_writer.match("Div(x, #c)"_pattern, x);
        m_scale *= times ? times->number("c") : over ? 1 / over->number("c") : 1;
        return times ? (*times)["x"] : over ? (*over)["x"] : x;
    }

    TensorId withoutMask(TensorId scores) {
        const auto isOfScores = [&](const Found& found) {
            return m_writer.match("MatMul|Mul|Div"_pattern, found["s"]) &&
                   m_writer.dimsOf(found["s"]) == m_writer.dimsOf(scores);
        };
        if (const auto added = m_writer.match("Add(s, m)"_pattern, scores, isOfScores);
            added && m_writer.dimsOf((*added)["m"]).size() > 1) {
            m_mask = [this, mask = (*added)["m"]] { return ", " + m_writer.tensor(mask); };
            return (*added)["s"];
        }
        for (const Pattern* form : {&"Where(m, s, #c)"_pattern, &"Where(m, #c, s)"_pattern})
            if (const auto hidden = m_writer.match(*form, scores, isOfScores);
                hidden && hidden->number("c") == -INFINITY && m_writer.dimsOf((*hidden)["m"]).size() > 1) {
                const bool shows =
                    m_writer.behind(m_writer.model[makerOf(m_writer, scores)].operand(1)) == (*hidden)["s"];
                m_mask = [this, shows, mask = (*hidden)["m"]] {
                    return !shows && hidesWhatFollows(mask) ? ", is_causal=True"
                           : shows                          ? ", " + m_writer.tensor(mask)
                                                            : ", ~" + m_writer.tensor(mask, Binding::Atom);
                };
                return (*hidden)["s"];
            }
        return scores;
    }

    bool hidesWhatFollows(TensorId mask) const {
        const auto found = m_writer.match("Greater(Range(0, _, 1), r=Reshape(Range(0, _, 1), _))"_pattern, mask);
        return found && m_writer.dimsOf((*found)["r"]).size() == 2 && m_writer.dimsOf((*found)["r"])[1] == 1;
    }

    // From their transpose, which one exporter makes between two reshapes.
    std::string keysOf(TensorId turned) {
        Dims dims = m_writer.dimsOf(turned);
        std::swap(dims.back(), dims[dims.size() - 2]);
        if (const auto flat = m_writer.match("Reshape(t=Transpose(f=Reshape(k, _)), _)"_pattern, turned);
            flat && m_writer.dimsOf((*flat)["k"]) == dims && m_writer.dimsOf((*flat)["f"]).size() == 3 &&
            m_writer.dimsOf((*flat)["f"])[2] == dims.back() &&
            m_writer.dimsOf((*flat)["f"])[1] == dims[dims.size() - 2] &&
            m_writer.model[makerOf(m_writer, (*flat)["t"])].attribute<Shape>("perm") &&
            *m_writer.model[makerOf(m_writer, (*flat)["t"])].attribute<Shape>("perm") == Shape{0, 2, 1})
            return m_writer.tensor((*flat)["k"]);
        Shape order(std::from_range, std::views::iota(int64_t{0}, std::ssize(dims)));
        std::swap(order.back(), order[order.size() - 2]);
        const TensorId keys = m_writer.rawOf(m_writer.op.result(0));
        m_writer.hint = "k";
        m_writer.giveTo({keys}, permuted(m_writer, turned, order));
        m_writer.hint.clear();
        return markOf(keys);
    }

    OpWriter& m_writer;
    double m_scale = 1;
    std::function<std::string()> m_mask = [] { return ""; };
};

} // namespace

bool writeIdiom(OpWriter& writer) {
    return writer.op.result(0) && (writeLinear(writer) || writeActivation(writer) || writeNorm(writer) ||
                                   writeRecurrentOutput(writer) || AttentionIdiom(writer).write());
}

} // namespace tensorloom::pytorch
