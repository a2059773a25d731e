// What joins a network's branches, and what it ends in.

#include "engine/graph/queries.h"
#include "engine/layers/catalogue/catalogue.h"

#include <unordered_set>

namespace tensorloom::layers {
namespace {

constexpr size_t kFewestDecodingOps = 6;

void recogniseLosses(Recogniser& found) {
    for (const OpId id : found.freeOps()) {
        const Op& op = found.model[id];
        if (op.is(Trait::Loss)) {
            Unit& loss = found.add(kLoss, id);
            loss.settings.set("form", "Cross-entropy");
            loss.sides["labels"] = op.operand(1);
            continue;
        }
        const bool isOneNumber =
            op.is(Trait::Averages) && found.shapes.type(op.result(0)).shape().transform([](const Shape& shape) {
                return elementCount(shape);
            }) == 1;
        const OpId size = isOneNumber ? found.maker(op.operand(0)) : OpId{};
        for (const auto& [pattern, form] : {std::pair{&"Pow(error=Sub(a, b), 2)"_pattern, "Mean squared error"},
                                            {&"Mul(error=Sub(a, b), error)"_pattern, "Mean squared error"},
                                            {&"Abs(error=Sub(a, b))"_pattern, "Mean absolute error"}}) {
            const auto match = found.isFree(id) ? found.match(*pattern, size) : std::nullopt;
            if (!match || !found.isFree(size) || !found.isFree(found.producerOf((*match)["error"])))
                continue;
            Unit& loss = found.add(kLoss, found.producerOf((*match)["error"]));
            loss.settings.set("form", form);
            loss.sides["target"] = found.model[loss.ops.front()].operand(1);
            found.takeAll(loss, std::array{size, id});
        }
    }
}

// By itself, or in a body.
bool suppressesBoxes(const Model& model, OpId id) {
    const auto isIt = [&](OpId op) { return match({model}, "NonMaxSuppression"_pattern, op).has_value(); };
    return isIt(id) || std::ranges::any_of(bodiesOf(model[id]),
                                           [&](GraphId body) { return std::ranges::any_of(model[body].ops, isIt); });
}

// All that follows the last layers with weights, if it picks boxes or decodes them.
void recogniseDetection(Recogniser& found) {
    std::vector<OpId> tail;
    std::unordered_set<OpId> members;
    bool suppresses = false;
    bool decodes = false;
    bool givesBoxes = false;
    for (const OpId id : found.order() | std::views::reverse) {
        const Op& op = found.model[id];
        const Unit* unit = found.unitOf(id);
        const auto leadsOnlyToTail = [&](TensorId result) {
            return std::ranges::all_of(found.dataReaders(result),
                                       [&](OpId reader) { return members.contains(reader); });
        };
        if (!found.isData(id) || (unit && !unit->is(kActivation)) || familyOf(op) == OpFamily::Layer ||
            !std::ranges::all_of(op.results, leadsOnlyToTail))
            continue;
        members.insert(tail.emplace_back(id));
        suppresses = suppresses || suppressesBoxes(found.model, id);
        decodes = decodes || found.match("Exp|Mul|Add|Sub(Slice|Split|Gather, ...)"_pattern, id);
        for (const TensorId result : op.results)
            givesBoxes = givesBoxes || (result && found.rankOf(result) == 3 &&
                                        (found.sizeOf(result, -1) == 4 || found.sizeOf(result, 1) == 4));
    }
    if (tail.size() < kFewestDecodingOps || !(suppresses || (decodes && givesBoxes && !found.unitsOf(kConv).empty())))
        return;
    const auto first = std::ranges::find_if(tail, [&](OpId op) { return found.isFree(op); });
    if (first == tail.end())
        return;
    Unit& detection = found.add(kDetection, *first);
    if (suppresses)
        detection.settings.set("suppression", "yes");
    found.takeAll(detection, tail);
}

void recogniseSums(Recogniser& found) {
    for (const OpId op : found.freeOps())
        if (found.isSum(op) && found.dataOperands(op).size() > 1) {
            Unit& sum = found.add(kResidualSum, op);
            sum.sides["other term"] = found.dataOperands(op)[1];
            takeActivation(found, sum);
        }
}

TensorId buildLoss(LayerBuilder& b, const LayerSettings& settings, TensorId x) {
    const std::string form = settings.word("form", "Cross-entropy");
    if (form == "Cross-entropy") {
        ValueType labels{ElementType::Int64, b.input.dims};
        if (b.rank(0) > 1)
            labels.dims->erase(labels.dims->begin() + (b.rank(0) == 3 ? 2 : 1));
        x = b.op("SoftmaxCrossEntropyLoss",
                 {b.rank(0) == 3 ? b.transposed(x, {0, 2, 1}) : x, b.sideInput("labels", "labels", labels)});
    } else {
        x = b.op("Sub", {x, b.sideInput("target", "target", {b.element, b.input.dims})});
        x = form.contains("squared") ? b.op("Mul", {x, x}) : b.op("Abs", {x});
        x = b.op("ReduceMean", {x}, {{"keepdims", int64_t{0}}});
    }
    annotate(b.edit.change(x), [](TensorAnnotations& notes) { notes.isLoss = true; });
    return x;
}

// From batch × boxes × (centre, size, a score for each class) to a row for each box that is kept: its picture, its
// class, its score, its centre and its size.
TensorId buildDetection(LayerBuilder& b, const LayerSettings&, TensorId x) {
    constexpr int64_t kMostPerClass = 100;
    constexpr float kLargestOverlap = 0.45F;
    constexpr float kLeastScore = 0.25F;
    if (b.rank(3) != 3 || b.size(-1, 5) < 5)
        fail("Detection reads a tensor of batch × boxes × (4 + classes).");
    const TensorId boxes = b.sliced(x, 2, 0, 4);
    const TensorId scores = b.transposed(b.op("Sigmoid", {b.sliced(x, 2, 4, INT64_MAX)}), {0, 2, 1});
    const TensorId kept =
        b.op("NonMaxSuppression",
             {boxes, scores, b.integers({kMostPerClass}), b.constant(Array::list<float>({kLargestOverlap})),
              b.constant(Array::list<float>({kLeastScore}))},
             {{"center_point_box", int64_t{1}}});
    const Attribute across{"axis", int64_t{1}};
    return b.op("Concat",
                {b.asFloats(b.sliced(kept, 1, 0, 2)), b.reshaped(b.op("GatherND", {scores, kept}), {-1, 1}),
                 b.op("GatherND", {boxes, b.op("Gather", {kept, b.integers({0, 2})}, {across})})},
                {across});
}

} // namespace

const LayerDef kLoss{
    .kind = "loss",
    .family = OpFamily::Reduction,
    .help = "Says in one number how wrong the predictions are. Training makes it smaller.",
    .settings = {{"form", "form", Choice, {"Cross-entropy", "Mean squared error", "Mean absolute error"}}},
    .describe = [](const LayerSettings& loss) { return LayerDef::Words{loss.word("form")}; },
    .recognise = recogniseLosses,
    .build = buildLoss,
    .offers =
        {{"Cross-entropy", "loss crossentropyloss sparsecategoricalcrossentropy", {{"form", "Cross-entropy"}}, false},
         {"Mean squared error", "loss mse mseloss", {{"form", "Mean squared error"}}, false},
         {"Mean absolute error", "loss mae l1loss", {{"form", "Mean absolute error"}}, false}},
};

const LayerDef kDetection{
    .kind = "detection",
    .family = OpFamily::Vision,
    .help = "Turns the network's offsets and scores into boxes in the picture.",
    .settings = {{"suppression", "drops overlapping boxes"}},
    .describe =
        [](const LayerSettings& boxes) {
            return LayerDef::Words{"Detection post-processing",
                                   boxes.has("suppression") ? "decode · non-max suppression" : "decode boxes"};
        },
    .recognise = recogniseDetection,
    .build = buildDetection,
    .offers = {{"Detection post-processing", "nms boxes", {}, false}},
};

const LayerDef kResidualSum{
    .kind = "add",
    .family = OpFamily::Arithmetic,
    .help = "Adds what a block has worked out to what went into it, so that the block need only learn a change.",
    .settings = {activationSetting()},
    .describe = [](const LayerSettings& sum) { return LayerDef::Words{dotted({"Add", sum.word("activation")})}; },
    .recognise = recogniseSums,
    .build =
        [](LayerBuilder& b, const LayerSettings& sum, TensorId x) {
            return addActivation(b, sum.word("activation"), b.op("Add", {x, b.side("other term")}));
        },
};

} // namespace tensorloom::layers
