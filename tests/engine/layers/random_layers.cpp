#include "tests/engine/layers/random_layers.h"

#include "engine/edits/layer_edits.h"
#include "engine/layers/catalogue/catalogue.h"
#include "engine/layers/initialisers.h"

namespace tensorloom::test {
namespace {

using namespace layers;

class Drawing {
public:
    Drawing(const LayerDef& def, uint32_t seed) : m_def(def), m_random(seed) {
        const Dim batch = flips() ? Dim::symbol("batch") : Dim(2);
        const Dims tokens{batch, flips() ? Dim::symbol("tokens") : Dim(5), kWidth};
        const Dims picture{batch, kWidth, 8, 12};
        input.dims = picture;
        if (is(kActivation) || is(kLoss))
            choose(is(kLoss) ? "form" : "activation");
        else if (is(kDense) || is(kFeedForward) || is(kNorm))
            drawOnRows(tokens);
        else if (is(kAttention) || is(kTransformerBlock))
            drawAttention(tokens);
        else if (is(kEmbedding) || is(kPositions) || is(kRecurrent) || is(kDetection))
            drawOnTokens(tokens);
        else
            drawOnPicture();
    }

    int64_t among(std::initializer_list<int64_t> numbers) { return numbers.begin()[m_random() % numbers.size()]; }

    LayerSettings settings;
    ValueType input{ElementType::Float32};

private:
    static constexpr int64_t kWidth = 12;

    bool is(const LayerDef& def) const { return &m_def == &def; }
    bool flips() { return m_random() % 2 == 0; }

    void choose(std::string_view name) {
        const std::vector<std::string_view>& choices = m_def.setting(name)->choices;
        if (const std::string_view choice = choices[m_random() % choices.size()]; choice != "no" && choice != "none")
            settings.set(name, std::string(choice));
    }

    void drawOnRows(const Dims& tokens) {
        input.dims = tokens;
        if (is(kNorm)) {
            choose("form");
            settings.set("epsilon", double{flips() ? 1e-3F : 1e-6F});
            return;
        }
        choose("activation");
        settings.set(is(kDense) ? "outputs" : "hidden", is(kDense) ? among({1, 5, 12}) : among({16, 40}));
        if (is(kFeedForward))
            return choose("gated");
        if (flips()) {
            input.dims = {tokens[0], kWidth};
            choose("norm");
        }
    }

    void drawAttention(const Dims& tokens) {
        input.dims = tokens;
        const int64_t heads = among({1, 2, 3, 6});
        settings.set("heads", heads);
        choose("causal");
        choose("positions");
        if (is(kTransformerBlock)) {
            settings.set("hidden", among({8, 48}));
            for (const char* name : {"activation", "gated", "form"})
                choose(name);
            return;
        }
        settings.set("head_size", among({2, 4, 8}));
        if (heads > 1 && flips())
            settings.set("kv_heads", heads == 6 ? among({1, 2, 3}) : 1);
        const int64_t form = among({0, 1, 2, 3});
        if (form == 1 || form == 2)
            settings.set(form == 1 ? "cache" : "cross", "yes");
        if (form == 3) {
            input.dims = {tokens[0], 4, 6, kWidth};
            settings.set("window", Shape{2, 2});
        }
    }

    void drawOnTokens(const Dims& tokens) {
        input.dims = tokens;
        if (is(kEmbedding)) {
            input = {ElementType::Int64, Dims{tokens[0], tokens[1]}};
            settings = {{"rows", among({7, 50})}, {"width", among({3, 16})}};
        } else if (is(kPositions)) {
            choose("form");
            if (settings.word("form") == "learned")
                settings.set("rows", among({5, 40}));
        } else if (is(kRecurrent)) {
            settings.set("outputs", among({3, 8}));
            for (const char* name : {"cell", "direction", "last"})
                choose(name);
        }
    }

    void drawWindow() {
        const int64_t side = among({2, 3, 5});
        settings.set("kernel", Shape{side, flips() ? side : 3});
        if (flips())
            settings.set("stride", Shape{2, 2});
        else if (flips() && !is(kPooling))
            settings.set("dilation", Shape{1, 2});
        choose("padding");
    }

    void drawOnPicture() {
        if (is(kConv) || is(kSeparableConv)) {
            drawWindow();
            settings.set("outputs", among({6, 12}));
            if (is(kConv) && flips())
                settings.set("groups", among({2, 3}));
            if (is(kConv) && among({0, 1, 2}) == 0) {
                settings.set("transposed", "yes");
                settings.set("kernel", Shape{4, 4});
            }
        } else if (is(kPooling) && flips()) {
            drawWindow();
        } else if (is(kPatchEmbedding)) {
            (*input.dims)[1] = 3;
            settings = {{"outputs", among({5, 16})}, {"kernel", Shape(2, among({2, 4}))}};
        } else if (is(kSqueezeExcite) || is(kUpsampling) || is(kResidualBlock)) {
            settings.set(is(kUpsampling)      ? "factor"
                         : is(kResidualBlock) ? "outputs"
                                              : "hidden",
                         is(kUpsampling) ? 2 : among({3, kWidth}));
        }
        for (const LayerDef::Setting& setting : m_def.settings)
            if (setting.kind == Choice && setting.name != "padding")
                choose(setting.name);
        if (settings.word("form") == "GroupNorm")
            settings.set("groups", among({2, 3}));
    }

    const LayerDef& m_def;
    std::mt19937 m_random;
};

} // namespace

std::string RandomLayer::text() const {
    std::string words = tensorloom::text("kind={}\n", def == &kTransformerBlock ? "transformer"
                                                      : def == &kResidualBlock  ? "residual"
                                                                                : def->kind);
    for (const std::string& name : settings.all() | std::views::keys)
        words += tensorloom::text("{}={}\n", name, settings.text(name));
    return words;
}

RandomLayer randomLayer(const LayerDef& def, uint32_t seed) {
    Drawing drawing(def, seed);
    ModelEdit edit(emptyModel());
    const GraphId graph = edit.model().mainGraph;
    edit.setOpset({}, drawing.among({13, 17, 21, 23}));
    const TensorId x = edit.addTensor(graph, "x");
    edit.addInput(graph, x, drawing.input);
    const auto [ops, result] = addLayer(edit, def, "layer", drawing.settings, {.after = x, .input = drawing.input});
    edit.addOutput(graph, result);
    for (const TensorId weights : std::vector(edit.model()[graph].weights)) {
        const Tensor& tensor = edit.model()[weights];
        if (!annotationsOf(tensor).initialiser)
            continue;
        Array values = orFail(initialWeights({Initialiser::Kind::Uniform, seed + weights.index}, ElementType::Float32,
                                             tensor.data->shape(), 4)
                                  ->load());
        for (float& value : values.writable<float>())
            value += tensor.name.contains("variance") ? 1 : 0;
        edit.setData(weights, store(values));
    }
    return {&def, drawing.settings, edit.finish(), ops};
}

} // namespace tensorloom::test
