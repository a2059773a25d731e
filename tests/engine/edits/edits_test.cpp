#include "engine/edits/fixes.h"
#include "engine/edits/initialisers.h"
#include "engine/edits/layers.h"
#include "engine/edits/properties.h"
#include "engine/edits/removal.h"
#include "engine/edits/typed_text.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"
#include "ui/canvas/adding.h"

#include <QObject>

namespace tensorloom::test {
namespace {

const char* const kChain = "g (float[N,4] x) => (float[N,4] y) { a = Relu(x) b = Tanh(a) y = Neg(b) }";

Made addAfter(const Snapshot& model, const std::string& tensor, std::string_view recipe) {
    return orFail(addRecipe(model, *findRecipe(recipe), placementAfter(*model, tensorNamed(*model, tensor))));
}

template <class T>
std::string refusalOf(const Result<T>& result) {
    return result ? "" : result.error().message;
}

} // namespace

class EditsTest : public QObject {
    Q_OBJECT
private slots:
    void anOutputKeepsItsNameWhenRewired() {
        const Snapshot model = parse(kChain);
        const Snapshot after = orFail(wireUp(model, tensorNamed(*model, "a"), {.output = tensorNamed(*model, "y")}));
        QCOMPARE((*after)[producerOf(*after, "y")].type, "Relu");
        QCOMPARE(after->main().outputs[0].tensor, tensorNamed(*after, "y"));
        QCOMPARE(problemsOf(*after), "");
    }

    void anInputReachesAnOutputThroughAnIdentity() {
        const Snapshot model = parse("g (float[2] x) => (float[2] y) { y = Neg(x) }");
        const Snapshot after = orFail(removeAndReconnect(model, {Part::of(producerOf(*model, "y"))}));
        QCOMPARE(opTypes(*after), "Identity");
        QCOMPARE(valuesText(run(after, {floats({2}, {1, 2})})[0]), "1 2");
    }

    void aSecondWireCanAddToTheFirst() {
        const Snapshot model = parse("g (float[2] x) => (float[2] y) { a = Relu(x) y = Neg(a) }");
        const Snapshot after = orFail(addInto(model, tensorNamed(*model, "x"), {{producerOf(*model, "y"), 0}}));
        QCOMPARE(valuesText(run(after, {floats({2}, {-1, 2})})[0]), "1 -4");
    }

    void refusesCyclesAndTakenNames() {
        const Snapshot model = parse(kChain);
        QVERIFY(refusalOf(wireUp(model, tensorNamed(*model, "y"), {{producerOf(*model, "a"), 0}})).contains("cycle"));
        QCOMPARE(refusalOf(renameTensor(model, tensorNamed(*model, "a"), "b")), "Another tensor is already named 'b'.");
    }

    void removingALayerTakesItsWeightsAndLeavesTheOutput() {
        const Made made = addAfter(parse(kChain), "y", "Dense");
        QCOMPARE(made.model->main().weights.size(), 2);
        const Snapshot after = orFail(removeParts(made.model, made.parts));
        QVERIFY(after->main().weights.empty());
        QCOMPARE((*after)[after->main().outputs.at(0).tensor].name, "y");
        QVERIFY(refusalOf(renameOp(after, made.parts.begin()->op, "gone")).contains("no longer"));
    }

    void weightsFollowThroughSeveralLayers() {
        Snapshot model = parse("g (float[1,3,9,9] x) => (float[1,3,9,9] y) { y = Relu(x) }");
        const Made first = addAfter(model, "y", "Conv");
        model = addAfter(addAfter(first.model, "y", "BatchNormalization").model, "y", "Conv").model;
        model = orFail(setLayerWidth(model, first.parts.begin()->op, 5).and_then(followInputs));
        QCOMPARE(problemsOf(*model), "");
        QCOMPARE(typeOf(*model, "batchnormalization.variance"), "f32 5");
        QCOMPARE(typeOf(*model, "y"), "f32 1×8×5×5");
    }

    void weightsFromAFileChangeOnlyThroughAFix() {
        const Snapshot model = parse("g (float[1,3] x) => (float[1,1] y) <float[2,1] w = {1, 2}> { y = MatMul(x, w) }");
        QCOMPARE(orFail(followInputs(model)), model);
        const Shapes shapes = inferShapes(*model);
        const Snapshot mended = orFail(fixFor(*model, shapes, shapes.problems.at(0)).value().apply(model));
        QCOMPARE(typeOf(*mended, "w"), "f32 3×1");
    }

    void aMismatchOfTypesIsMendedByACast() {
        const Snapshot model = parse("g (float[2] x, int64[2] n) => (float[2] y) { y = Add(x, n) }");
        const Shapes shapes = inferShapes(*model);
        QCOMPARE(problemsOf(*orFail(fixFor(*model, shapes, shapes.problems.at(0)).value().apply(model))), "");
    }

    void initialWeightsAreSeededAndScaled() {
        const auto make = [](uint32_t seed) {
            return *initialWeights({Initialiser::Kind::He, seed}, ElementType::Float32, {100, 200}, 50)->load();
        };
        QVERIFY(make(1) == make(1) && make(1) != make(2));
        double squares = 0;
        for (const double element : make(1).toVector<double>())
            squares += element * element;
        QVERIFY(std::abs(squares / 20'000 - 2.0 / 50) < 0.002);
        QVERIFY(refusalOf(attempt([] {
                    initialWeights({}, ElementType::Float32, {100'000, 100'000}, 1);
                })).contains("2 GiB"));
    }

    void aTypedConstantTakesTheTypeOfItsSibling() {
        const Made made = addAfter(parse("g (double[2] x) => (double[2] y) { y = Neg(x) }"), "y", "Sub");
        const Snapshot model = orFail(setOperandConstant(made.model, {made.parts.begin()->op, 1}, "0.5"));
        QCOMPARE(valuesText(run(model, {Array::list<double>({1, 2})})[0]), "-1.5 -2.5");
    }

    void readsWhatUsersType() {
        QCOMPARE(typedText(readDims("batch×3×(h + 1) // 2, ?")), "batch, 3, (h + 1) // 2, ?");
        QCOMPARE(readShape("3x3"), (Shape{3, 3}));
        QCOMPARE(typedText(readArray("[[1,2],[3,4]]", ElementType::Int32)), "[[1, 2], [3, 4]]");
        QCOMPARE(readArray("7", ElementType::Float32).rank(), 0);
        for (const char* bad : {"[[1],[2,3]]", "[1", "300", "1.5", "", "[[1],2]"})
            QVERIFY2(!attempt([&] { readArray(bad, ElementType::UInt8); }), bad);
    }

    void everyOpCanBeFoundAndAdded() {
        const Snapshot model = parse(kChain);
        for (const OpDef& def : allOps())
            QVERIFY2(std::ranges::contains(searchRecipes(def.name), def.name, &Recipe::type),
                     std::string(def.name).c_str());
        for (const Recipe& recipe : allRecipes()) {
            const Result<Made> made = addRecipe(model, recipe, placementAfter(*model, tensorNamed(*model, "a")));
            QVERIFY2(made, (recipe.name + ": " + refusalOf(made)).c_str());
            QVERIFY(exists(*made->model, *made->parts.begin()));
            const Shapes shapes = inferShapes(*made->model);
            for (const Diagnostic& problem : shapes.problems)
                QVERIFY2(!problem.message.empty(), recipe.name.c_str());
        }
    }
};

const bool kEditsRegistered = registerSuite<EditsTest>();

} // namespace tensorloom::test

#include "edits_test.moc"
