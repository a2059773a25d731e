#include "engine/graph/queries.h"
#include "engine/layers/catalogue/catalogue.h"

#include <numbers>

namespace tensorloom::layers {
namespace {

// Whether the indices count places, rather than come from the tokens.
bool countsPlaces(const Recogniser& found, TensorId indices) {
    constexpr int kMostSteps = 16;
    for (int step = 0; step < kMostSteps && indices && !found.isFixed(indices); ++step) {
        const OpId op = found.producerOf(indices);
        if (!op)
            return lowerCase(found.model[indices].name).contains("pos");
        if (match({found.model}, "Range|CumSum"_pattern, op))
            return true;
        indices = found.model[op].operand(0);
    }
    return found.isFixed(indices) && found.shapes[indices].constant ? !onlyNumberIn(*found.shapes[indices].constant)
                                                                    : false;
}

// Whether it is a run of 0, 1, 2… that is stored, and cut to the length of the text.
bool isCutFromCount(const Recogniser& found, TensorId indices) {
    const Stored stored = constantOf(found.model, found.weightsBehind(indices));
    return stored && stored->size() > 1 && stored->load() && isInteger(stored->type()) &&
           stored->load()->toVector<int64_t>().back() > 1;
}

void recogniseEmbeddings(Recogniser& found) {
    for (const OpId id : found.freeOps()) {
        const Op& op = found.model[id];
        const bool isFused = op.type == "EmbedLayerNormalization";
        if (!isFused && !found.isLookup(id))
            continue;
        const TensorId table = op.operand(isFused ? 2 : 0);
        const bool isOfPlaces =
            !isFused && (countsPlaces(found, op.operand(1)) || isCutFromCount(found, op.operand(1)));
        Unit& lookup = found.add(isOfPlaces ? kPositions : kEmbedding, id);
        lookup.input = op.operand(isFused ? 0 : 1);
        lookup.settings.setIfKnown("rows", found.sizeOf(table, 0));
        lookup.settings.setIfKnown("width", found.sizeOf(op.result(0), -1));
        lookup.weights.push_back({"table", found.weightsBehind(table)});
        if (isOfPlaces)
            lookup.settings.set("form", "learned");
        if (isFused)
            lookup.settings.set("with", "positions and norm");
        if (const OpId scale = found.next(lookup.output);
            found.isTimes(scale) && found.isFree(scale) && found.numberIn(found.otherOperand(scale))) {
            lookup.settings.set("scale", *found.numberIn(found.otherOperand(scale)));
            found.take(lookup, scale);
        }
    }
    // Words and their kinds, such as BERT's segments, are added up.
    for (const OpId sum : found.freeOps()) {
        const std::vector<TensorId> terms = found.isSum(sum) ? found.dataOperands(sum) : std::vector<TensorId>();
        Unit* first = terms.size() == 2 ? found.before(terms[0], kEmbedding) : nullptr;
        Unit* second = first ? found.before(terms[1], kEmbedding) : nullptr;
        if (!second || first == second || found.next(first->output) != sum || found.next(second->output) != sum)
            continue;
        if (first->settings.integer("rows") < second->settings.integer("rows"))
            std::swap(first, second);
        first->settings.set("with", counted(second->settings.integer("rows"), "segment"));
        second->weights.front().role = "segments";
        found.take(*first, *second);
        found.take(*first, sum);
    }
}

// Tables of sines lie between -1 and 1 and reach both; learned ones are small, or go beyond.
bool holdsSines(const Recogniser& found, TensorId tensor) {
    constexpr int64_t kSampled = 4096;
    const Stored table = constantOf(found.model, found.weightsBehind(tensor));
    if (!table || table->shape().size() < 2)
        return std::ranges::any_of(found.order(),
                                   [&](OpId op) { return match({found.model}, "Sin"_pattern, op).has_value(); });
    if (!isFloat(table->type()) || table->size() > 1024 * kSampled || !table->load())
        return false;
    const std::vector<float> values = table->load()->toVector<float>();
    return !values.empty() && std::ranges::max(values) == 1 && std::ranges::min(values) >= -1 &&
           std::ranges::min(values) < -0.9;
}

void recognisePositions(Recogniser& found) {
    for (const OpId sum : found.freeOps()) {
        if (!found.isSum(sum))
            continue;
        const TensorId table = found.otherOperand(sum);
        const std::vector<TensorId> terms = found.dataOperands(sum);
        for (const TensorId term : terms)
            if (Unit* lookup = terms.size() == 2 && found.isFree(sum) ? found.before(term, kPositions) : nullptr;
                lookup && !found.isData(lookup->input) && found.next(lookup->output) == sum) {
                lookup->input = found.source(terms[term == terms[0] ? 1 : 0]);
                found.take(*lookup, sum);
            }
        Unit* above = table ? found.unitOf(found.maker(terms.front())) : nullptr;
        const bool isOfTokens = above ? above->is(kEmbedding) || above->is(kPatchEmbedding) || above->is(kConv) ||
                                            above->is(kDense) || above->is(kPositions)
                                      : table && !found.maker(terms.front());
        if (!isOfTokens || found.rankOf(table) < 2 || found.sizeOf(table, -2) == 1 ||
            found.sizeOf(table, -1).value_or(1) == 1 || found.sizeOf(table, -1) != found.sizeOf(terms.front(), -1) ||
            found.rankOf(terms.front()) != 3)
            continue;
        // With fixed inputs, an exporter looks up the segments ahead of time.
        if (const std::optional<int64_t> rows = found.sizeOf(found.weightsBehind(table), 0);
            above && above->is(kEmbedding) && found.rankOf(found.weightsBehind(table)) == 2 && rows <= 2) {
            above->settings.set("with", counted(rows.value_or(1), "segment"));
            found.take(*above, sum);
            continue;
        }
        Unit& positions = found.add(kPositions, sum);
        const bool isStored =
            constantOf(found.model, found.weightsBehind(table)) && found.sizeOf(found.weightsBehind(table), -2) > 1;
        positions.settings.set("form", holdsSines(found, table) ? "sinusoidal" : "learned");
        positions.settings.setIfKnown("rows", isStored ? found.sizeOf(found.weightsBehind(table), -2) : std::nullopt);
        positions.settings.setIfKnown("width", found.sizeOf(table, -1));
        if (isStored)
            positions.weights.push_back({"table", found.weightsBehind(table)});
    }
}

TensorId addLookup(LayerBuilder& b, TensorId indices, int64_t rows, int64_t width) {
    return b.op("Gather", {b.weights({"table", {rows, width}, Initialiser::Kind::Normal}).tensor, indices});
}

TensorId buildEmbedding(LayerBuilder& b, const LayerSettings& table, TensorId x) {
    constexpr int64_t kUsualVocabulary = 1000;
    x = addLookup(b, x, table.integer("rows", kUsualVocabulary), table.integer("width", kUsualWidth));
    return table.has("scale") ? b.op("Mul", {x, b.number(table.number("scale", 1))}) : x;
}

// Sines and cosines take turns along a token, as in "Attention Is All You Need". They are worked out for the sizes that
// arrive, so they need no table.
TensorId addSines(LayerBuilder& b, TensorId x) {
    constexpr double kSlowest = 10000;
    const TensorId width = b.lengthOf(x, 2);
    const TensorId column = b.countTo(width);
    const TensorId isOdd = b.op("Mod", {column, b.integer(2)});
    const TensorId power = b.op("Div", {b.asFloats(b.op("Sub", {column, isOdd})), b.asFloats(width)});
    const TensorId places = b.reshaped(b.asFloats(b.countTo(b.lengthOf(x, 1))), {-1, 1});
    const TensorId angle = b.op("Div", {places, b.op("Pow", {b.number(kSlowest), power})});
    return b.op("Sin", {b.op("Add", {angle, b.op("Mul", {b.asFloats(isOdd), b.number(std::numbers::pi / 2)})})});
}

TensorId buildPositions(LayerBuilder& b, const LayerSettings& settings, TensorId x) {
    constexpr int64_t kUsualPlaces = 512;
    if (b.rank(3) != 3)
        fail("Positions are added to a tensor of batch × tokens × width.");
    const TensorId table =
        settings.word("form") == "sinusoidal"
            ? addSines(b, x)
            : addLookup(b, b.countTo(b.lengthOf(x, 1)), settings.integer("rows", b.size(1, kUsualPlaces)),
                        b.size(-1, settings.integer("width", kUsualWidth)));
    return b.op("Add", {x, table});
}

} // namespace

const LayerDef kEmbedding{
    .kind = "embedding",
    .family = OpFamily::Layer,
    .help = "Looks up a learned vector for each token.",
    .settings = {{"width", "width", Count}, {"rows", "vocabulary", Count}, {"scale", "scale"}, {"with", "with"}},
    .describe =
        [](const LayerSettings& table) {
            return LayerDef::Words{"Embedding", dotted({text("{} tokens → {}", table.text("rows"), table.text("width")),
                                                        table.word("with")})};
        },
    .recognise = recogniseEmbeddings,
    .build = buildEmbedding,
    .offers = {{"Embedding", "lookup table tokens"}},
    .hasObscureOp = true,
};

const LayerDef kPositions{
    .kind = "positions",
    .family = OpFamily::Layer,
    .help = "Adds a vector for each place, since attention by itself knows nothing of order.",
    .settings = {{"form", "form", Choice, {"learned", "sinusoidal"}}, {"rows", "places", Count}, {"width", "width"}},
    .describe =
        [](const LayerSettings& table) {
            return LayerDef::Words{
                "Positions",
                dotted({table.word("form"), table.has("rows") ? counted(table.integer("rows"), "place") : ""})};
        },
    .recognise = recognisePositions,
    .build = buildPositions,
    .offers = {{"Positions", "positional positionembedding learned"},
               {"Sinusoidal positions", "positionalencoding sinepositionencoding", {{"form", "sinusoidal"}}, false}},
};

} // namespace tensorloom::layers
