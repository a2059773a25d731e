#include "engine/autodiff/gradients.h"
#include "engine/commands/edit.h"
#include "engine/edits/layer_edits.h"
#include "engine/export/save.h"
#include "engine/graph/queries.h"
#include "engine/layers/catalogue/catalogue.h"
#include "engine/layers/initialisers.h"
#include "engine/onnx/value_file.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/session.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "tests/engine/layers/random_layers.h"
#include "tests/support/graphs.h"
#include "tests/support/layers.h"
#include "tests/support/suites.h"

#include <QObject>
#include <QTemporaryDir>

#include <fstream>

namespace tensorloom::test {
namespace {

constexpr uint32_t kSeedsForEachLayer = 30;

void forEachRandomLayer(uint32_t seeds, const std::function<void(const RandomLayer&)>& visit) {
    for (const LayerDef* def : allLayers())
        for (uint32_t seed = 0; seed < seeds && !def->offers.empty() && !QTest::currentTestFailed(); ++seed)
            visit(randomLayer(*def, seed));
}

Result<Snapshot> changed(const Snapshot& model, const char* layer, const char* setting, const char* value,
                         bool inAll = false) {
    return applyEdit(model, {"set_layer", std::string("layer:") + layer, setting, value, inAll});
}

std::set<Stored> weightsOf(const Snapshot& model) {
    std::set<Stored> all;
    for (const TensorId weights : parametersOf(*model))
        all.insert((*model)[weights].data);
    return all;
}

// The inputs, the weights, the result, and the gradients of its product with a probe.
void writeForPyTorch(const RandomLayer& layer, const std::filesystem::path& folder) {
    std::filesystem::create_directories(folder);
    const Model& model = *layer.model;
    const auto write = [&](const std::string& name, const Value& value) {
        orFail(writeValue(folder / (name + ".npy"), value, name));
    };
    Bindings sizes;
    for (const SymbolInfo& symbol : inferShapes(model).symbols)
        if (!symbol.op)
            sizes[symbol.name] = symbol.name == "batch" ? 2 : symbol.name == "tokens" ? 5 : 3;
    const Values given = orFail(withRandomInputs(model, {}, sizes));
    const TensorId result = model.main().outputs.back().tensor;
    const Array output = orFail(orFail(Session(layer.model, cpuBackend()).run({given})).value(result)).array();
    const Stored probe = initialWeights({Initialiser::Kind::Normal}, output.type(), output.shape(), 1);
    write("output", output);
    write("probe", orFail(probe->load()));

    std::vector<TensorId> tensors(std::from_range, model.main().inputs | std::views::transform(&Declaration::tensor));
    std::ranges::copy_if(model.main().weights, std::back_inserter(tensors),
                         [&](TensorId weights) { return annotationsOf(model[weights]).initialiser.has_value(); });
    std::ofstream manifest(folder / "case.txt");
    manifest << layer.text() << "tensors=";
    for (const TensorId tensor : tensors) {
        manifest << model[tensor].name << ' ';
        write(model[tensor].name, given.contains(tensor) ? given.at(tensor) : orFail(model[tensor].data->load()));
    }
    if (layer.def == &layers::kDetection)
        return;
    ModelEdit edit(layer.model);
    const OpId product =
        addSimpleOp(edit, model.mainGraph, "Mul", {result, edit.addWeights(model.mainGraph, "probe", probe)});
    const TensorId loss = edit.model()[product].result(0);
    const Gradients gradients = orFail(differentiate(edit.finish(), {.losses = {loss}, .isOfAll = true}));
    Session session(gradients.model, cpuBackend());
    for (const TensorId tensor : tensors)
        if (const auto gradient = gradients.of.find(tensor); gradient != gradients.of.end())
            write(model[tensor].name + ".grad",
                  orFail(orFail(session.run({given, {gradient->second}})).value(gradient->second)));
}

} // namespace

class BuiltLayersTest : public QObject {
    Q_OBJECT

private slots:
    void eachLayerIsRecognisedWithTheSettingsThatBuiltIt() {
        forEachRandomLayer(kSeedsForEachLayer, [](const RandomLayer& layer) {
            const std::string about = layer.text() + outlineOf(layer.model) + problemsOf(*layer.model);
            QVERIFY2(problemsOf(*layer.model).empty(), about.c_str());
            const LayerTree tree = layersIn(layer.model);
            const LayerBox* found = tree.boxOf(layer.ops);
            QVERIFY2(found && found->def == layer.def, about.c_str());
            for (const std::string& name : layer.settings.all() | std::views::keys)
                QVERIFY2(found->settings.text(name) == layer.settings.text(name),
                         (about + "\n" + name + " is " + found->settings.text(name)).c_str());
            for (const LayerDef::Setting& setting : layer.def->settings)
                QVERIFY2(setting.kind != layers::Choice ||
                             found->settings.has(setting.name) == layer.settings.has(setting.name),
                         (about + "\nit has " + std::string(setting.name)).c_str());
        });
    }

    void eachLayerIsPlainOnnxAndCanBeRebuilt() {
        const QTemporaryDir folder;
        forEachRandomLayer(6, [&](const RandomLayer& layer) {
            const auto exported = exportModel(layer.model, folder.filePath("layer.onnx").toStdString());
            QVERIFY2(exported, (layer.text() + (exported ? "" : exported.error().text())).c_str());
            for (const LayerDef::Setting& setting : layer.def->settings) {
                if (setting.kind != layers::Choice)
                    continue;
                const auto other = std::ranges::find_if(setting.choices, [&](std::string_view choice) {
                    return choice != layer.settings.word(setting.name, std::string(setting.choices.front()));
                });
                const auto rebuilt = applyEdit(layer.model, {"set_layer", layer.ops, setting.name, *other});
                const std::string objection = rebuilt ? problemsOf(**rebuilt) : rebuilt.error().message;
                QVERIFY2(objection.empty() || objection.contains("within windows"),
                         (layer.text() + std::string(setting.name) + ": " + objection).c_str());
            }
        });
    }

    // `./dev fuzz layers` judges them.
    void writesCasesForPyTorch() {
        const std::filesystem::path folder = qgetenv("TENSORLOOM_BUILT_LAYERS").toStdString();
        if (folder.empty())
            QSKIP("Only ./dev fuzz layers needs them.");
        int count = 0;
        forEachRandomLayer(kSeedsForEachLayer,
                           [&](const RandomLayer& layer) { writeForPyTorch(layer, folder / std::to_string(count++)); });
        QVERIFY(count > 0);
    }

    void aLanguageModelIsFourEntriesOfThePalette() {
        const Snapshot model = languageModel();
        QCOMPARE(problemsOf(*model), "");
        QCOMPARE(outlineOf(model), "Embedding (1,000 tokens → 16), Positions (learned · 512 places), "
                                   "Transformer block × 3 (16 wide · 4 heads), Dense (16 → 50)");
        QCOMPARE(typeOf(*model, "y"), "f32 batch×tokens×50");
    }

    void eachInstanceHasWeightsOfItsOwn() {
        const Snapshot model = languageModel();
        std::set<std::string> firstElements;
        for (const TensorId weights : parametersOf(*model))
            if ((*model)[weights].name.contains("queries.weight"))
                firstElements.insert((*model)[weights].data->load()->elementText(0));
        QCOMPARE(firstElements.size(), 3);
    }

    void aStackGrowsAndShrinksFromOneNumber() {
        const Snapshot three = languageModel();
        const Snapshot five = orFail(applyEdit(three, {"repeat", "layer:transformer", 5}));
        QVERIFY(outlineOf(five).contains("Transformer block × 5"));
        const Snapshot again = orFail(applyEdit(five, {"repeat", "layer:transformer", 3}));
        QCOMPARE(opTypes(*again), opTypes(*three));
        QVERIFY(weightsOf(again) == weightsOf(three));
        QVERIFY(applyEdit(three, {"repeat", "layer:dense", 2}).error().message.contains("same shape"));
        QVERIFY(applyEdit(three, {"repeat", "layer:transformer", 2'000'000}).error().message.contains("limit"));
    }

    void headsChangeInOneInstanceOrAllAndKeepEveryWeight() {
        const Snapshot model = languageModel();
        const Snapshot all = orFail(changed(model, "attention 2", "heads", "2", true));
        QVERIFY(outlineOf(all).contains("× 3 (16 wide · 2 heads)"));
        QVERIFY(weightsOf(all) == weightsOf(model));
        const Snapshot one = orFail(changed(model, "attention 3", "heads", "8"));
        QVERIFY(outlineOf(one).contains("× 2 (16 wide · 4 heads), Transformer block (16 wide · 8 heads)"));
        QCOMPARE(changed(model, "attention", "heads", "5").error().message,
                 "A width of 16 cannot be shared among 5 heads.");
    }

    void blocksFollowTheWidthOfTheEmbedding() {
        const Snapshot wider = orFail(changed(languageModel(), "embedding", "width", "24"));
        QCOMPARE(problemsOf(*wider), "");
        QVERIFY2(outlineOf(wider).contains("× 3 (24 wide · 4 heads), Dense (24 → 50)"), outlineOf(wider).c_str());
    }

    void anExportedLayerKeepsTheWeightsThatStillFit() {
        const Snapshot model = parse("g (float[1,2,5,5] x) => (y) <float[2,2,1,1] w = {1,2,3,4}, float[2] b = {5,6}> "
                                     "{ c = Conv(x, w, b) y = LeakyRelu<alpha=0.2>(c) }");
        QVERIFY(weightsOf(orFail(changed(model, "conv", "activation", "gelu"))) == weightsOf(model));
        QCOMPARE(orFail(applyEdits(model, std::array{Edit("set_layer", "layer:conv", "kernel", "3", false)})).news,
                 "The weights 'w' no longer fit, and are gone. Undo brings them back.");
        const Snapshot larger = orFail(changed(model, "conv", "kernel", "3"));
        QCOMPARE(outlineOf(larger), "Conv 3×3 (2 → 2 · Leaky ReLU 0.2)");
        QCOMPARE(typeOf(*larger, "y"), "f32 1×2×5×5");
        QVERIFY(findTensor(*larger, larger->mainGraph, "b") && !findTensor(*larger, larger->mainGraph, "w"));
    }

    void aLayerThatDoesMoreThanItsSettingsSayIsNotRebuilt() {
        const Snapshot model =
            parse("g (float[1,1,4,4] x) => (y) <float[1,1,3,3] w = {1,2,3,4,5,6,7,8,9}, "
                  "int64[8] p = {0,0,1,1,0,0,1,1}> { r = Pad<mode=\"reflect\">(x, p) y = Conv(r, w) }");
        QVERIFY(changed(model, "conv", "activation", "ReLU").error().message.contains("more than its settings say"));
    }

    void aLayerWithoutAWireIsGivenOneAsAWhole() {
        const Snapshot start = parse("g (float[batch, 7, 32] x) => () { }");
        const Made made = orFail(applyEdits(start, std::array{Edit("add", "Transformer block", Placement{})}));
        const Snapshot wired = orFail(applyEdit(made.model, {"wire_layer", "x", made.parts}));
        QVERIFY2(!inferShapes(*wired).firstError(), problemsOf(*wired).c_str());
        QCOMPARE(outlineOf(wired), "Transformer block (32 wide · 4 heads)");
    }
};

const bool kRegistered = registerSuite<BuiltLayersTest>();

} // namespace tensorloom::test

#include "built_layers_test.moc"
