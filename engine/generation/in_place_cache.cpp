#include "engine/generation/in_place_cache.h"

#include "engine/generation/cached_attention.h"
#include "engine/graph/graph_builder.h"
#include "engine/graph/literals.h"
#include "engine/graph/pattern.h"
#include "engine/graph/queries.h"
#include "engine/ops/families/own_schema.h"
#include "engine/rewrite/simplify.h"
#include "engine/targets/cpu/fast/view.h"

#include <cmath>

namespace tensorloom {
namespace {

class CacheRewriter {
public:
    CacheRewriter(const Snapshot& model, const Shapes& shapes, const std::map<TensorId, TensorId>& caches)
        : m_model(*model), m_shapes(shapes), m_caches(caches), m_edit(model),
          m_lens{*model, {}, [this](TensorId tensor) { return numberIn(tensor); }} {}

    std::optional<InPlaceDecoder> rewrite() {
        const GraphId main = m_model.mainGraph;
        m_made.cachedCount = m_edit.addTensor(main, m_edit.uniqueTensorName(kCachedTokens));
        m_edit.setOpset(kDecodingDomain, 1);
        for (const OpId op : m_model.main().ops)
            m_model[op].is(Trait::Attends) ? replaceWholeAttention(op) : replaceAttentionEndingIn(op);
        std::vector<Declaration> inputs = m_model.main().inputs;
        for (Declaration& input : inputs)
            input.type = m_caches.contains(input.tensor) ? ValueType{} : input.type;
        inputs.push_back({m_made.cachedCount});
        for (const TensorId tensor : m_passed)
            standInFor(tensor, inputs);
        m_edit.setInputs(main, std::move(inputs));
        std::vector<Declaration> outputs = m_model.main().outputs;
        std::erase_if(outputs, [&](const Declaration& output) {
            return std::ranges::contains(m_caches | std::views::values, output.tensor);
        });
        m_edit.setOutputs(main, std::move(outputs));
        m_edit.setStoredTypes(main, {});
        m_made.model = removeUnused(m_edit.finish());
        const auto isReadOnceInPlace = [&](TensorId cache) {
            const std::vector<Port>& readers = (*m_made.model)[cache].readers;
            return readers.size() == 1 && (*m_made.model)[readers[0].op].domain == kDecodingDomain;
        };
        return std::ranges::all_of(m_caches | std::views::keys, isReadOnceInPlace) ? std::optional(m_made)
                                                                                   : std::nullopt;
    }

private:
    struct Source {
        TensorId cache;
        TensorId appended;
    };

    // At sizes that no head or width has, so that equal numbers mean equal formulas.
    Shape shapeOf(TensorId tensor) const {
        Shape shape;
        for (const Dim& size : m_shapes.type(tensor).dims.value_or(Dims()))
            shape.push_back(size.evaluate({{kCachedTokens, 100'003}, {kFedTokens, 1009}}).value_or(0));
        return std::ranges::contains(shape, 0) ? Shape{} : shape;
    }

    std::optional<double> numberIn(TensorId tensor) const {
        const Stored& constant = m_shapes[tensor].constant;
        return constant && constant->size() == 1 ? onlyNumberIn(*constant) : std::nullopt;
    }

    // Looks past what changes nothing and, given `scale`, past constant factors.
    TensorId past(TensorId tensor, double* scale = nullptr) {
        while (tensor && m_model[tensor].producer.op) {
            const Op& op = m_model[m_model[tensor].producer.op];
            TensorId before = op.is(Trait::View) || op.is(Trait::Converts) ? op.operand(0) : TensorId{};
            double factor = 1;
            if (const auto product = scale ? match(m_lens, "Mul(x, #factor)"_pattern, tensor) : std::nullopt) {
                before = (*product)["x"];
                factor = product->number("factor");
            } else if (const auto quotient = scale ? match(m_lens, "Div(x, #divisor)"_pattern, tensor) : std::nullopt) {
                before = (*quotient)["x"];
                factor = 1 / quotient->number("divisor");
            }
            if (!before || shapeOf(tensor).empty() || m_shapes.type(before) != m_shapes.type(tensor))
                break;
            if (scale)
                *scale *= factor;
            tensor = before;
        }
        return tensor;
    }

    // Where `factor` is a cache and what is appended to it, with its heads repeated and, for keys, transposed.
    std::optional<Source> sourceOf(TensorId factor, const Shape& wanted, bool isTurned, double* scale) {
        std::vector<TensorId> moved; // the last first
        TensorId tensor = past(factor, scale);
        for (; match(m_lens, "Transpose|Reshape|Unsqueeze|Expand"_pattern, tensor);
             tensor = past(m_model[m_model[tensor].producer.op].operand(0), scale))
            moved.push_back(tensor);
        const auto joint = match(m_lens, "Concat(cache, appended)"_pattern, tensor);
        const TensorId cache = joint ? past((*joint)["cache"]) : TensorId{};
        if (!m_caches.contains(cache) || past(m_caches.at(cache)) != tensor || shapeOf(tensor).size() != 4 ||
            shapeOf(cache)[2] == shapeOf(tensor)[2] || m_shapes.type(tensor).element != ElementType::Float32)
            return {};
        const auto dense = [](const Shape& shape) {
            return cpu::View{0, ElementType::Float32, shape, rowMajorStrides(shape)};
        };
        std::optional view = dense(shapeOf(tensor));
        for (const TensorId step : moved | std::views::reverse) {
            const Op& op = m_model[m_model[step].producer.op];
            const Shape shape = shapeOf(step);
            if (!view || shape.empty())
                return {};
            const Shape few = shapeOf(tensor);
            const bool repeatsHeads =
                view->rank() == 5 &&
                *view == dense(few).reshaped({few[0], few[1], 1, few[2], few[3]})->broadcastTo(view->shape) &&
                shape == Shape{1, view->shape[1] * view->shape[2], few[2], few[3]};
            if (const auto* order = op.attribute<Shape>("perm"))
                view = view->permuted(*order);
            else if (!op.is(Trait::View))
                view = op.is(Trait::Spreads) ? std::optional(view->broadcastTo(shape)) : std::nullopt;
            else // from here on, as though the repeats were stored
                view = repeatsHeads ? dense(shape) : view->reshaped(shape);
        }
        if (view && isTurned && view->rank() == 4)
            view = view->permuted({0, 1, 3, 2});
        if (!view || view->shape != Shape{1, wanted[1], shapeOf(tensor)[2], shapeOf(tensor)[3]} ||
            !view->isDenseIn(cpu::rowMajorOrder(4)))
            return {};
        noteAllBetween(factor, cache);
        return Source{cache, (*joint)["appended"]};
    }

    void noteAllBetween(TensorId last, TensorId cache) {
        for (TensorId tensor = last; m_passed.insert(tensor).second && tensor != cache;) {
            const Op& op = m_model[m_model[tensor].producer.op];
            tensor = op.operand(numberIn(op.operand(0)) ? 1 : 0);
        }
    }

    void replaceAttentionEndingIn(OpId last) {
        const auto mix = match(m_lens, "MatMul(shares, values)"_pattern, last);
        const TensorId result = m_model[last].result(0);
        if (!mix || shapeOf(result).size() != 4)
            return;
        const TensorId guarded = past((*mix)["shares"]);
        const auto guard = match(m_lens, "Where(IsNaN(shares), 0, shares)"_pattern, guarded);
        const TensorId shares = guard ? past((*guard)["shares"]) : guarded;
        const auto softmax = match(m_lens, "Softmax(masked)"_pattern, shares);
        const int64_t usualAxis = opsetVersion(m_model.opsets) >= 13 ? -1 : 1;
        if (!softmax || shapeOf(shares).size() != 4 ||
            (m_model[m_model[shares].producer.op].integer("axis", usualAxis) + 4) % 4 != 3)
            return;
        const TensorId masked = past((*softmax)["masked"]);
        const auto sum = match(m_lens, "Add(a, b)"_pattern, masked);
        for (const auto& [side, otherSide] : {std::pair{"a", "b"}, {"b", "a"}}) {
            double scale = 1;
            const TensorId scores = past(sum ? (*sum)[side] : masked, &scale);
            const TensorId mask = sum ? (*sum)[otherSide] : TensorId{};
            const auto product = match(m_lens, "MatMul(queries, keys)"_pattern, scores);
            if (!product || shapeOf(scores) != shapeOf(shares) || shapeOf((*product)["queries"]).size() != 4 ||
                (mask && (shapeOf(mask).empty() || shapeOf(mask).back() != shapeOf(shares).back())))
                continue;
            const TensorId queries = (*product)["queries"];
            const auto keys = sourceOf((*product)["keys"], shapeOf(queries), true, &scale);
            const auto values = sourceOf((*mix)["values"], shapeOf(queries), false, nullptr);
            if (!keys || !values || shapeOf(keys->cache)[1] != shapeOf(values->cache)[1] ||
                shapeOf(keys->appended)[2] != shapeOf(queries)[2])
                continue;
            m_edit.setResults(last, {});
            GraphBuilder(m_edit, {.graph = m_model.mainGraph, .beside = last})
                .addInto(
                    {result}, text("{}.CachedAttention", kDecodingDomain),
                    {queries, keys->appended, values->appended, keys->cache, values->cache, m_made.cachedCount, mask},
                    {{"scale", static_cast<float>(scale)}, {"zeroes_nan", int64_t{guard ? 1 : 0}}});
            return m_edit.removeOp(last);
        }
    }

    // ONNX's Attention, or ONNX Runtime's GroupQueryAttention. Either may be in float16; the cache is float32.
    void replaceWholeAttention(OpId id) {
        const Op& op = m_model[id];
        const bool isGrouped = op.domain == ops::kMicrosoftDomain && op.type == "GroupQueryAttention";
        const TensorId keyCache = op.operand(isGrouped ? 3 : 4);
        const TensorId valueCache = op.operand(isGrouped ? 4 : 5);
        const TensorId mask = op.operand(isGrouped ? 10 : 3);
        const auto isSucceededBy = [&](TensorId cache, TensorId result) {
            return m_caches.contains(cache) && past(m_caches.at(cache)) == result && shapeOf(cache).size() == 4;
        };
        const auto* scale = op.attribute<float>("scale");
        const auto* cap = op.attribute<float>("softcap");
        if ((!isGrouped && !op.is("Attention")) || !isSucceededBy(keyCache, op.result(1)) ||
            !isSucceededBy(valueCache, op.result(2)) || op.result(3) ||
            std::ssize(op.operands) > (isGrouped ? 11 : 6) || (cap && *cap != 0) || op.integer("smooth_softmax") == 1 ||
            shapeOf(op.result(0)).empty() || !isFloat(m_shapes.type(keyCache).element) ||
            (mask && (shapeOf(mask).empty() || shapeOf(mask).back() != shapeOf(op.result(1))[2])))
            return;
        m_edit.setResults(id, {});
        GraphBuilder builder(m_edit, {.graph = m_model.mainGraph, .stem = "cached", .beside = id});
        const auto list = [&](const Shape& numbers) { return builder.addConstant("sizes", Array::list(numbers)); };
        const auto asFloats = [&](TensorId tensor) {
            const TensorId floats = builder.addTensor("floats");
            builder.castInto(floats, tensor, ElementType::Float32);
            return floats;
        };
        const auto byHeads = [&](TensorId tensor, int64_t size) {
            if (shapeOf(tensor).size() == 4)
                return asFloats(tensor);
            const TensorId split = builder.addOp("Reshape", {asFloats(tensor), list({0, 0, -1, size})});
            return builder.addOp("Transpose", {split}, {{"perm", Shape{0, 2, 1, 3}}});
        };
        const int64_t size = shapeOf(keyCache)[3];
        std::array parts{byHeads(op.operand(0), size), TensorId{}, TensorId{}};
        if (op.operand(1)) {
            parts[1] = byHeads(op.operand(1), size);
            parts[2] = byHeads(op.operand(2), shapeOf(valueCache)[3]);
        } else {
            const int64_t heads = op.integer("num_heads");
            const int64_t few = shapeOf(keyCache)[1];
            const std::array ends{int64_t{0}, heads, heads + few, heads + 2 * few};
            for (const int part : {2, 1, 0})
                parts[part] = builder.addOp("Slice", {parts[0], list({ends[part]}), list({ends[part + 1]}), list({1})});
        }
        for (TensorId& part : std::span(parts).first(isGrouped && op.integer("do_rotary") != 0 ? 2 : 0))
            part = builder.addOp("com.microsoft.RotaryEmbedding",
                                 {part, op.operand(9) ? op.operand(9) : m_made.cachedCount, asFloats(op.operand(7)),
                                  asFloats(op.operand(8))},
                                 {{"interleaved", op.integer("rotary_interleaved")},
                                  {"rotary_embedding_dim", 2 * shapeOf(op.operand(7)).back()}});
        const TensorId added = !mask ? TensorId{}
                               : m_shapes.type(mask).element != ElementType::Bool
                                   ? asFloats(mask)
                                   : builder.addOp("Where", {mask, builder.addConstant("seen", Array::scalar(0.0F)),
                                                             builder.addConstant("hidden", Array::scalar(-INFINITY))});
        TensorId mixed =
            builder.addOp(text("{}.CachedAttention", kDecodingDomain),
                          {parts[0], parts[1], parts[2], keyCache, valueCache, m_made.cachedCount, added},
                          {{"scale", scale && *scale != 0 ? *scale : 1 / std::sqrt(static_cast<float>(size))},
                           {"zeroes_nan", int64_t{1}},
                           {"is_causal", isGrouped ? 1 : op.integer("is_causal")},
                           {"window", op.integer("local_window_size")}});
        if (shapeOf(op.result(0)).size() == 3)
            mixed = builder.addOp(
                "Reshape", {builder.addOp("Transpose", {mixed}, {{"perm", Shape{0, 2, 1, 3}}}), list({0, 0, -1})});
        builder.castInto(op.result(0), mixed, m_shapes.type(op.result(0)).element);
        m_passed.insert(keyCache);
        m_passed.insert(valueCache);
        m_edit.removeOp(id);
    }

    void standInFor(TensorId tensor, std::vector<Declaration>& inputs) {
        for (const Port reader : m_model[tensor].readers) {
            if (!m_model[reader.op].reads(OperandRole::Measured, reader.index) || shapeOf(tensor).empty())
                continue;
            auto standIn = std::ranges::find(m_made.standIns, m_shapes.type(tensor),
                                             [](const auto& entry) { return entry.second; });
            if (standIn == m_made.standIns.end()) {
                inputs.push_back({m_edit.addTensor(m_model.mainGraph, m_edit.uniqueTensorName("sizes of the cache"))});
                standIn = m_made.standIns.emplace(inputs.back().tensor, m_shapes.type(tensor)).first;
            }
            m_edit.setOperand(reader.op, reader.index, standIn->first);
        }
    }

    const Model& m_model;
    const Shapes& m_shapes;
    const std::map<TensorId, TensorId>& m_caches;
    ModelEdit m_edit;
    Lens m_lens;
    InPlaceDecoder m_made;
    std::set<TensorId> m_passed; // from each cache to its product
};

} // namespace

std::optional<InPlaceDecoder> withCacheInPlace(const Snapshot& model, const Shapes& shapes,
                                               const std::map<TensorId, TensorId>& caches) {
    registerCachedAttention();
    return CacheRewriter(model, shapes, caches).rewrite();
}

} // namespace tensorloom
