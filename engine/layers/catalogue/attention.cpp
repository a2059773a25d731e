// The record of attention, and how it is built. attention_reading.cpp recognises it.

#include "engine/layers/catalogue/catalogue.h"

#include <numeric>

namespace tensorloom::layers {
namespace {

constexpr int64_t kUsualHeads = 4;
constexpr int64_t kFarthestDistance = 32; // that relative positions tell apart
constexpr double kRotaryBase = 10000;

class AttentionMaker {
public:
    AttentionMaker(LayerBuilder& builder, const LayerSettings& settings)
        : m_b(builder), m_settings(settings), m_width(m_b.size(-1, kUsualWidth)),
          m_heads(settings.integer("heads", std::gcd(m_width, kUsualHeads))),
          m_keyHeads(settings.integer("kv_heads", m_heads)), m_size(settings.integer("head_size", m_width / m_heads)) {
        if (!settings.has("head_size") && m_width % m_heads != 0)
            fail("A width of {} cannot be shared among {}.", m_width, counted(m_heads, "head"));
        if (m_heads % m_keyHeads != 0)
            fail("{} cannot share {}.", counted(m_heads, "head"), counted(m_keyHeads, "key/value head"));
        if (settings.word("positions") == "rotary" && m_size % 2 != 0)
            fail("Rotary positions turn pairs of values, so a head cannot be {} wide.", m_size);
    }

    TensorId overTokens(TensorId x) {
        auto [queries, keys, values] = projections(x);
        const bool usesPlaces = m_settings.has("causal") || m_settings.has("positions");
        TensorId places = usesPlaces ? m_b.countTo(m_b.lengthOf(queries, 2)) : TensorId{};
        const std::array past = m_settings.has("cache") ? pastOf() : std::array<TensorId, 2>{};
        if (places && past[0])
            places = m_b.op("Add", {places, m_b.lengthOf(past[0], 2)});
        if (m_settings.word("positions") == "rotary") {
            const TensorId angles = anglesAt(places);
            const std::array turn{m_b.op("Cos", {angles}), m_b.op("Sin", {angles})};
            queries = rotated(queries, turn);
            keys = m_settings.has("cross") ? keys : rotated(keys, turn);
        }
        if (past[0]) {
            keys = appended(past[0], keys, "key");
            values = appended(past[1], values, "value");
        }
        TensorId scores = m_b.op("MatMul", {queries, m_b.transposed(shared(keys), {0, 1, 3, 2})});
        scores = masked(m_b.op("Mul", {scores, m_b.number(1 / std::sqrt(m_size))}), places, keys);
        const TensorId weights = m_b.op("Softmax", {scores}, {{"axis", int64_t{-1}}});
        const TensorId gathered = m_b.transposed(m_b.op("MatMul", {weights, shared(values)}), {0, 2, 1, 3});
        return addDense(m_b, "output", m_b.reshaped(gathered, {0, 0, widthOf(m_heads)}), 3, widthOf(m_heads), m_width);
    }

    // A picture has its channels last.
    TensorId overWindows(TensorId x) {
        const int64_t side = m_settings.sizes("window").front();
        const int64_t rows = m_b.size(1, 0) / side;
        const int64_t columns = m_b.size(2, 0) / side;
        if (m_b.rank(0) != 4 || rows == 0 || rows * side != m_b.size(1, 0) || columns * side != m_b.size(2, 0))
            fail("Windows of {0}×{0} need a tensor of batch × height × width × channels that they tile.", side);
        const Shape swap{0, 1, 3, 2, 4, 5};
        x = m_b.transposed(m_b.reshaped(x, {-1, rows, side, columns, side, m_width}), swap);
        x = m_b.reshaped(overTokens(m_b.reshaped(x, {-1, side * side, m_width})),
                         {-1, rows, columns, side, side, m_width});
        return m_b.reshaped(m_b.transposed(x, swap), {-1, rows * side, columns * side, m_width});
    }

private:
    int64_t widthOf(int64_t heads) const { return elementCount(Shape{heads, m_size}); }
    Dim batch() const { return m_b.rank(0) > 0 ? m_b.input.dims->front() : Dim::symbol("batch"); }

    // Each as batch × heads × tokens × size.
    std::array<TensorId, 3> projections(TensorId x) {
        constexpr std::string_view kFused = "queries, keys and values";
        const std::array heads{m_heads, m_keyHeads, m_keyHeads};
        const std::array roles{"queries", "keys", "values"};
        const bool isCross = m_settings.has("cross");
        const TensorId context =
            isCross ? m_b.sideInput("context", "context",
                                    {m_b.element, Dims{batch(), Dim::symbol("context_length"), m_width}})
                    : x;
        const TensorId fused = m_b.had(kFused) && !isCross
                                   ? addDense(m_b, kFused, x, 3, m_width, widthOf(m_heads + 2 * m_keyHeads))
                                   : TensorId{};
        std::array<TensorId, 3> parts;
        for (int64_t part = 0, begin = 0; part < 3; begin += widthOf(heads[part++])) {
            const int64_t width = widthOf(heads[part]);
            const TensorId flat = fused ? m_b.sliced(fused, 2, begin, begin + width)
                                  : part == 0
                                      ? addDense(m_b, roles[part], x, 3, m_width, width)
                                      : addDense(m_b, roles[part], context, 3, m_b.widthOf(context, m_width), width);
            parts[part] = m_b.transposed(m_b.reshaped(flat, {0, 0, heads[part], m_size}), {0, 2, 1, 3});
        }
        return parts;
    }

    // Under the names that Hugging Face's exports have.
    std::array<TensorId, 2> pastOf() {
        std::vector<Declaration> inputs = m_b.edit.model().main().inputs;
        m_cacheNumber = std::ranges::count_if(
            inputs, [&](const Declaration& each) { return m_b.edit.model()[each.tensor].name.ends_with(".key"); });
        for (Declaration& each : inputs)
            if ((each.tensor == m_b.side("past keys") || each.tensor == m_b.side("past values")) && each.type.dims &&
                each.type.dims->size() == 4)
                each.type.dims = Dims{(*each.type.dims)[0], m_keyHeads, (*each.type.dims)[2], m_size};
        m_b.edit.setInputs(m_b.edit.model().mainGraph, std::move(inputs));
        const ValueType type{m_b.element, Dims{batch(), m_keyHeads, Dim::symbol("past"), m_size}};
        return {m_b.sideInput("past keys", text("past_key_values.{}.key", m_cacheNumber), type),
                m_b.sideInput("past values", text("past_key_values.{}.value", m_cacheNumber), type)};
    }

    TensorId appended(TensorId past, TensorId now, std::string_view noun) {
        const TensorId all = m_b.op("Concat", {past, now}, {{"axis", int64_t{2}}});
        m_b.sideResult(text("present {}s", noun), text("present.{}.{}", m_cacheNumber, noun), all);
        return all;
    }

    // A value is paired with the one half a head further on, as in Llama.
    TensorId anglesAt(TensorId places) {
        const TensorId pair = m_b.op("Mod", {m_b.countTo(m_b.integer(m_size)), m_b.integer(m_size / 2)});
        const TensorId power = m_b.op("Mul", {m_b.asFloats(pair), m_b.number(-2.0 / static_cast<double>(m_size))});
        return m_b.op("Mul",
                      {m_b.reshaped(m_b.asFloats(places), {-1, 1}), m_b.op("Pow", {m_b.number(kRotaryBase), power})});
    }

    TensorId rotated(TensorId x, const std::array<TensorId, 2>& turn) {
        const TensorId across =
            m_b.op("Concat", {m_b.op("Neg", {m_b.sliced(x, 3, m_size / 2, m_size)}), m_b.sliced(x, 3, 0, m_size / 2)},
                   {{"axis", int64_t{3}}});
        return m_b.op("Add", {m_b.op("Mul", {x, turn[0]}), m_b.op("Mul", {across, turn[1]})});
    }

    // Gives each query head the keys, or values, of its group.
    TensorId shared(TensorId x) {
        if (m_keyHeads == m_heads)
            return x;
        x = m_b.op("Expand",
                   {m_b.reshaped(x, {0, m_keyHeads, 1, -1, m_size}), m_b.integers({1, 1, m_heads / m_keyHeads, 1, 1})});
        return m_b.reshaped(x, {0, m_heads, -1, m_size});
    }

    TensorId masked(TensorId scores, TensorId places, TensorId keys) {
        if (const TensorId given = m_b.side("mask"))
            scores = m_b.op("Add", {scores, given});
        const bool isRelative = m_settings.word("positions") == "relative";
        if (!isRelative && !m_settings.has("causal"))
            return scores;
        const TensorId from = m_b.reshaped(places, {-1, 1});
        const TensorId to = m_b.countTo(m_b.lengthOf(keys, 2));
        if (isRelative) {
            const TensorId distance = m_b.op("Add", {m_b.op("Sub", {to, from}), m_b.integer(kFarthestDistance)});
            const TensorId row = m_b.op("Clip", {distance, m_b.integer(0), m_b.integer(2 * kFarthestDistance)});
            const TensorId table =
                m_b.weights({"distances", {2 * kFarthestDistance + 1, m_heads}, Initialiser::Kind::Zeros}).tensor;
            scores = m_b.op("Add", {scores, m_b.transposed(m_b.op("Gather", {table, row}), {2, 0, 1})});
        }
        return m_settings.has("causal")
                   ? m_b.op("Where", {m_b.op("Greater", {to, from}), m_b.number(-INFINITY), scores})
                   : scores;
    }

    LayerBuilder& m_b;
    const LayerSettings& m_settings;
    int64_t m_width;
    int64_t m_heads;
    int64_t m_keyHeads;
    int64_t m_size;
    int64_t m_cacheNumber = 0;
};

} // namespace

TensorId buildAttention(LayerBuilder& b, const LayerSettings& settings, TensorId x) {
    if (!settings.has("window") && b.rank(3) != 3)
        fail("Attention reads a tensor of batch × tokens × width.");
    if (settings.has("window") && (settings.has("cache") || settings.has("cross")))
        fail("Attention within windows has neither a cache nor a context.");
    AttentionMaker maker(b, settings);
    return settings.has("window") ? maker.overWindows(x) : maker.overTokens(x);
}

const LayerDef kAttention{
    .kind = "attention",
    .family = OpFamily::Layer,
    .help = "Lets each token gather from the tokens that matter to it.",
    .settings = {{"heads", "heads", Count, {}, "head_size"},
                 {"kv_heads", "key/value heads", Count},
                 {"head_size", "head size", Count},
                 flagSetting("causal", "causal"),
                 {"positions", "positions", Choice, {"none", "rotary", "relative"}},
                 flagSetting("cross", "cross-attention"),
                 flagSetting("cache", "cache"),
                 {"window", "window", Sizes},
                 {"norm", "norm"}},
    .describe =
        [](const LayerSettings& attention) {
            const std::string heads =
                counted(attention.integer("heads"), "head") +
                (attention.has("kv_heads") ? text(", {} key/value", attention.text("kv_heads")) : "");
            return LayerDef::Words{
                attention.has("cross")    ? "Cross-attention"
                : attention.has("window") ? text("Window attention {}", attention.text("window"))
                                          : "Attention",
                dotted({heads, attention.has("head_size") ? attention.text("head_size") + " wide" : ""})};
        },
    .recognise = recogniseAttention,
    .build = buildAttention,
    .offers = {{"Attention", "multiheadattention mha self-attention"},
               {"Cross-attention", "", {{"cross", "yes"}}, false},
               {"Window attention", "swin", {{"window", Shape{7}}}, false}},
};

} // namespace tensorloom::layers
