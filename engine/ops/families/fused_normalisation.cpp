// The norms that ONNX Runtime's optimiser and model builder write, with what they fuse into them. All run by bodies.

#include "engine/ops/families/attention_heads.h"
#include "engine/ops/families/own_schema.h"

namespace tensorloom::ops {
namespace {

// Makes `y`, and the `factor` that scales each row, from `sum` and `gamma`. `precision` is a type's number.
std::string rootMeanSquareText(const OpView& op, int64_t axis, int64_t precision) {
    return text(R"(first = Constant <value_int = {}> ()
                   step = Constant <value_int = 1> ()
                   {}
                   axes = Range(first, end, step)
                   wide = Cast <to = {}> (sum)
                   squares = Mul(wide, wide)
                   average = ReduceMean(squares, axes)
                   small = Constant <value_float = {}> ()
                   epsilon = CastLike(small, wide)
                   padded = Add(average, epsilon)
                   root = Sqrt(padded)
                   factor = Reciprocal(root)
                   normal = Div(wide, root)
                   narrow = CastLike(normal, gamma)
                   y = Mul(narrow, gamma))",
                axis, axis < 0 ? "end = Constant <value_int = 0> ()" : "shape = Shape(sum) end = Size(shape)",
                precision, literal(op.number("epsilon")));
}

std::string simplifiedNormBody(const OpView& op) {
    return text("g (sum, gamma) => (y, factor) {{ {} }}",
                rootMeanSquareText(op, op.integer("axis"), op.integer("stash_type")));
}

void inferSkipNorm(ShapeContext& op) {
    op.requireRank(0, 2, 3);
    op.requireBroadcastsTo(1, op.dims(0));
    for (const int operand : {2, 3, 4})
        op.requireDims(operand, {op.dims(0).back()});
    for (const int result : {0, 3})
        op.setDims(result, op.dims(0));
    for (const int result : {1, 2})
        op.setDims(result, concat(slice(op.dims(0), 0, op.rank(0) - 1), {1}));
}

std::string skipNormBody(const OpView& op) {
    return text(R"(g (x, skip, gamma, beta, bias) => (y, mean, factor, sum) {{
                       sum = Sum(x, skip{})
                       y, mean, factor = LayerNormalization <epsilon = {}> (sum, gamma{})
                   }})",
                op.has(4) ? ", bias" : "", literal(op.number("epsilon")), op.has(3) ? ", beta" : "");
}

std::string simplifiedSkipNormBody(const OpView& op) {
    return text("g (x, skip, gamma, bias) => (y, mean, factor, sum) {{ sum = Sum(x, skip{}) {} "
                "mean = ReduceMean(wide, axes) }}",
                op.has(3) ? ", bias" : "", rootMeanSquareText(op, -1, std::to_underlying(ElementType::Float32)));
}

// Only the op with real tables can be given its positions.
bool isGivenPositions(const OpView& op) {
    return op.opType() == "EmbedLayerNormalization" && op.has(8);
}

void inferEmbeddingNorm(ShapeContext& op) {
    if (op.has(1) != op.has(4))
        fail("segment_ids and segment_embedding go together: wire both or neither.");
    for (const int operand : {0, 2, 3})
        op.requireRank(operand, 2);
    const Dims& tokens = op.dims(0);
    const Dim& width = op.dims(2)[1];
    for (const int operand : {1, 7})
        op.requireDims(operand, tokens);
    for (const int table : {3, 4})
        op.requireDims(table, {Dim{}, width});
    for (const int operand : {5, 6})
        op.requireDims(operand, {width});
    if (isGivenPositions(op))
        op.requireBroadcastsTo(8, tokens);
    else
        requirePositions(op, 3, tokens[1]);
    for (Facts& result : op.results())
        result.type.dims = concat(tokens, {width});
    op.setDims(1, {tokens[0]});
}

// Makes the results from the ids, and from tables and gains that are real numbers.
std::string embeddingNormText(const OpView& op) {
    return text(R"(zero = Constant <value_int = 0> ()
                   one = Constant <value_int = 1> ()
                   along = Constant <value_ints = [1]> ()
                   shape = Shape(ids)
                   length = Gather(shape, one)
                   counted = Range(zero, length, one)
                   of_words = Gather(words, ids)
                   of_places = Gather(places, {})
                   {}
                   y = LayerNormalization <epsilon = {}> (sum, gamma, beta)
                   kept = {}
                   lengths = ReduceSum <keepdims = 0> (kept, along))",
                isGivenPositions(op) ? "positions" : "counted",
                op.has(1) ? "of_segments = Gather(segments, segment_ids) sum = Sum(of_words, of_places, of_segments)"
                          : "sum = Add(of_words, of_places)",
                literal(op.number("epsilon")), op.has(7) ? "Identity(mask)" : "Sub(ids, ids)");
}

std::string embeddingNormBody(const OpView& op) {
    return text("g (ids, segment_ids, words, places, segments, gamma, beta, mask, positions) => (y, lengths, sum) "
                "{{ {} }}",
                embeddingNormText(op));
}

std::string quantisedEmbeddingNormBody(const OpView& op) {
    std::string tables;
    std::string scales;
    std::string zeros;
    std::string ops;
    for (const std::string_view name : {"words", "places", "segments", "gamma", "beta"}) {
        tables += text(", {}_bytes", name);
        scales += text(", {}_scale", name);
        zeros += text(", {}_zero", name);
        if (name != "segments" || op.has(4))
            ops += text("{0} = DequantizeLinear({0}_bytes, {0}_scale, {0}_zero) ", name);
    }
    return text("g (ids, segment_ids{}, mask{}{}) => (y, lengths) {{ {} {} }}", tables, scales, zeros, ops,
                embeddingNormText(op));
}

void inferImageGroupNorm(ShapeContext& op) {
    const int64_t groups = op.integerAtLeast("groups", 1);
    if (op.integerAtLeast("activation", 0) > 1)
        fail("activation must be 0 for none or 1 for SiLU, and is {}.", op.integer("activation"));
    op.requireRank(0, 4);
    const Dims& dims = op.dims(0);
    const Dim& channels = dims[op.flag("channels_last") ? 3 : 1];
    if (equal(floorMod(channels, groups), 0) == Truth::No)
        fail("The {} channels of {} cannot be split into {} groups.", channels.text(), op.describe(0), groups);
    for (const int operand : {1, 2, 4})
        op.requireDims(operand, {channels});
    if (op.has(3) && !op.flag("channels_last"))
        fail("A skip connection needs the channels to come last.");
    if (op.has(3) && op.rank(3) != 4)
        op.requireDims(3, {dims[0], channels});
    else if (op.has(3))
        op.requireDims(3, {dims[0], op.dims(3)[1] == 1 ? 1 : dims[1], op.dims(3)[2] == 1 ? 1 : dims[2], channels});
    for (Facts& result : op.results())
        result.type.dims = dims;
}

// A skip connection of two axes gets those of height and width: its shape is filled up with ones in the middle.
std::string imageGroupNormBody(const OpView& op) {
    const std::string skipped = text(R"(batch = Shape <end = 1> (skip)
                                        area = Shape <start = 1, end = -1> (skip)
                                        channels = Shape <start = -1> (skip)
                                        ones = Constant <value_ints = [1, 1]> ()
                                        filled = Concat <axis = 0> (area, ones)
                                        places = Constant <value_ints = [0, 1]> ()
                                        sides = Gather(filled, places)
                                        shape = Concat <axis = 0> (batch, sides, channels)
                                        image = Reshape <allowzero = 1> (skip, shape)
                                        sum = Sum(x, image{}))",
                                     op.has(4) ? ", bias" : "");
    const std::string norm =
        text("planes_out = GroupNormalization <num_groups = {}, epsilon = {}> (planes, gain, shift)",
             op.integer("groups"), literal(op.number("epsilon")));
    return text("g (x, gamma, beta, skip, bias) => (y, sum) {{ gain = CastLike(gamma, x) shift = CastLike(beta, x) "
                "{} {} {} }}",
                op.has(3) ? skipped : "sum = Identity(x)",
                withChannelsFirst(op.flag("channels_last"), "sum", norm, "normal"),
                op.flag("activation") ? "gate = Sigmoid(normal) y = Mul(normal, gate)" : "y = Identity(normal)");
}

OpDef fusedNorm(std::string_view name, std::string_view summary, void (*infer)(ShapeContext&),
                std::string (*body)(const OpView&)) {
    return {.name = name, .family = OpFamily::Normalisation, .summary = summary, .infer = infer, .body = body};
}

AttributeSchema epsilonOf(float value) {
    return withDefault("epsilon", "Added to the variance, to avoid dividing by zero.", value);
}

} // namespace

std::vector<OpDef> fusedNormalisationOps() {
    const std::vector<PortSchema> skipResults =
        ports({"output", "mean?:float32", "inv_std_var?:float32", "input_skip_bias_sum?"});
    const std::vector<AttributeSchema> groupAttributes{
        epsilonOf(1e-5F), requiredInteger("groups", "The number of groups of channels."),
        requiredInteger("activation", "1 where SiLU follows, and otherwise 0."),
        withDefault("channels_last", "Whether the channels come last.", int64_t{1})};
    return {
        withSchema(fusedNorm(
                       "SimplifiedLayerNormalization", "ONNX Runtime's name for RMSNormalization.",
                       [](ShapeContext& op) { findOpDef({}, "LayerNormalization")->infer(op); }, simplifiedNormBody)
                       .with({NormalisesRows})
                       .with(fromItsAxisOn),
                   {}, ports({"X", "scale:G"}), standardAttributes("LayerNormalization"),
                   ports({"Y:G", "inv_std_var?:float32|float64"})),
        microsoftOp(fusedNorm("SkipLayerNormalization",
                              "Adds a skip connection and a bias, then normalises the last axis.", inferSkipNorm,
                              skipNormBody)
                        .with({NormalisesRows}),
                    ports({"input", "skip", "gamma", "beta?", "bias?"}), {epsilonOf(1e-12F)}, skipResults),
        microsoftOp(fusedNorm("SkipSimplifiedLayerNormalization",
                              "Adds a skip connection and a bias, then divides each row by its root mean square.",
                              inferSkipNorm, simplifiedSkipNormBody)
                        .with({NormalisesRows}),
                    ports({"input", "skip", "gamma", "bias?"}), {epsilonOf(1e-12F)}, skipResults),
        microsoftOp(fusedNorm("EmbedLayerNormalization",
                              "Adds the embeddings of words, positions and segments, and normalises them.",
                              inferEmbeddingNorm, embeddingNormBody)
                        .with({operandsAt(Setting, 0, 1, 7, 8)}),
                    ports({"input_ids:int32", "segment_ids?:int32", "word_embedding", "position_embedding",
                           "segment_embedding?", "gamma", "beta", "mask?:int32", "position_ids?:int32"}),
                    {epsilonOf(1e-12F), {"mask_index_type", "0 where mask_index is not needed.", AttributeKind::Int}},
                    ports({"output", "mask_index?:int32", "embedding_sum?"})),
        microsoftOp(
            fusedNorm("QEmbedLayerNormalization", "EmbedLayerNormalization with 8-bit tables.", inferEmbeddingNorm,
                      quantisedEmbeddingNormBody)
                .with({operandsFrom(Setting, 0), operandsAt(QuantisedWeights, 2, 3, 4, 5, 6)}),
            ports({"input_ids:int32", "segment_ids?:int32", "word_embedding_quant:Q", "position_embedding_quant:Q",
                   "segment_embedding?:Q", "gamma_quant:Q", "beta_quant:Q", "mask?:int32", "word_embedding_scale",
                   "position_embedding_scale", "segment_embedding_scale?", "gamma_scale", "beta_scale",
                   "word_embedding_zero_point:Q", "position_embedding_zero_point:Q", "segment_embedding_zero_point?:Q",
                   "gamma_zero_point:Q", "beta_zero_point:Q"}),
            {epsilonOf(1e-12F)}, ports({"layernorm_out", "mask_index_out:int32"})),
        microsoftOp(fusedNorm("GroupNorm", "Normalises groups of an image's channels, and may apply SiLU.",
                              inferImageGroupNorm, imageGroupNormBody),
                    ports({"X", "gamma:G", "beta:G"}), groupAttributes),
        microsoftOp(fusedNorm("SkipGroupNorm", "Adds a skip connection and a bias, then applies GroupNorm.",
                              inferImageGroupNorm, imageGroupNormBody),
                    ports({"X", "gamma:G", "beta:G", "skip", "bias?"}), groupAttributes, ports({"Y", "S?"})),
    };
}

} // namespace tensorloom::ops
