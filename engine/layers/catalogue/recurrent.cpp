#include "engine/graph/queries.h"
#include "engine/layers/catalogue/catalogue.h"

namespace tensorloom::layers {
namespace {

void recogniseRecurrent(Recogniser& found) {
    using enum Recogniser::Reach;
    for (const OpId id : found.freeOps()) {
        const Op& op = found.model[id];
        if (!op.is(Trait::Recurrent))
            continue;
        Unit& cell = found.add(kRecurrent, id);
        cell.settings.set("cell", op.type.contains("LSTM") ? "LSTM" : op.type);
        cell.settings.setIfKnown(
            "inputs", found.sizeOf(op.operand(0), -1).or_else([&] { return found.sizeOf(op.operand(1), -1); }));
        cell.settings.setIfKnown("outputs", op.integer("hidden_size") > 0 ? op.integer("hidden_size")
                                                                          : found.sizeOf(op.operand(2), -1));
        if (const auto* direction = op.attribute<std::string>("direction"); direction && *direction != "forward")
            cell.settings.set("direction", *direction);
        if (isUnused(found.model, op.result(0)) && op.result(1)) {
            cell.settings.set("last", "yes");
            cell.output = op.result(1);
        }
        found.noteWeights(cell, "from the input", op.operand(1), op.operand(3));
        found.noteWeights(cell, "from the state", op.operand(2));
        found.takeAll(cell, found.privateCone(cell.ops, [&](OpId above) {
            return found.isFree(above) && found.isMovement(above) && found.dataOperands(above).size() == 1 ? AndBeyond
                                                                                                           : No;
        }));
        for (std::vector<OpId> readers; (readers = found.dataReaders(cell.output)).size() == 1 &&
                                        found.isFree(readers[0]) && found.isGlue(readers[0]);)
            found.take(cell, readers[0]);
    }
}

// With the batch first, as in Keras. ONNX's ops have the steps first.
TensorId buildRecurrent(LayerBuilder& b, const LayerSettings& settings, TensorId x) {
    const std::string cell = settings.word("cell", "LSTM");
    const int64_t hidden = settings.integer("outputs", kUsualWidth);
    const int64_t rows = elementCount(Shape{cell == "LSTM" ? 4 : cell == "GRU" ? 3 : 1, hidden});
    const int64_t directions = settings.word("direction") == "bidirectional" ? 2 : 1;
    const int64_t inputs = b.size(-1, settings.integer("inputs", 1));
    const auto uniform = Initialiser::Kind::Uniform;
    const LayerWeights fromInput =
        b.weights({"from the input", {directions, rows, inputs}, uniform, hidden, Shape{directions, 2 * rows}});
    const LayerWeights fromState = b.weights({"from the state", {directions, rows, hidden}, uniform, hidden});
    std::vector<Attribute> attributes{{"hidden_size", hidden}, {"direction", settings.word("direction", "forward")}};
    if (cell == "GRU")
        attributes.push_back({"linear_before_reset", int64_t{1}});
    x = b.op(cell, {b.transposed(x, {1, 0, 2}), fromInput.tensor, fromState.tensor, fromInput.bias}, attributes);
    if (!settings.has("last"))
        return b.reshaped(b.transposed(x, {2, 0, 1, 3}), {0, 0, directions * hidden});
    b.edit.setResults(b.ops.back(), {{}, x});
    return b.reshaped(b.transposed(x, {1, 0, 2}), {0, directions * hidden});
}

} // namespace

const LayerDef kRecurrent{
    .kind = "recurrent",
    .family = OpFamily::Layer,
    .help = "Reads a sequence step by step, and carries a state from each step to the next.",
    .settings = {{"cell", "cell", Choice, {"LSTM", "GRU", "RNN"}},
                 {"inputs", "inputs"},
                 {"outputs", "hidden size", Count},
                 {"direction", "other direction", Choice, {"none", "bidirectional", "reverse"}},
                 flagSetting("last", "last step only")},
    .describe =
        [](const LayerSettings& cell) {
            return LayerDef::Words{cell.word("cell"), dotted({fromTo(cell), cell.word("direction")})};
        },
    .recognise = recogniseRecurrent,
    .build = buildRecurrent,
    .offers = {{"LSTM", "recurrent rnn", {{"cell", "LSTM"}}}, {"GRU", "recurrent", {{"cell", "GRU"}}}},
};

} // namespace tensorloom::layers
