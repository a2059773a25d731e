#include "engine/graph/annotations.h"
#include "engine/graph/model_edit.h"
#include "engine/shapes/cost.h"
#include "engine/shapes/stored_types.h"
#include "engine/shapes/symbols.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

namespace tensorloom::test {

namespace {

// With the error that the model has at them, if any.
std::string previewOf(const std::string& graph) {
    const Snapshot model = parse(graph);
    const Bindings values = previewSizes(*model, inferShapes(*model)).values;
    std::vector<std::string> parts;
    for (const auto& [name, value] : values)
        parts.push_back(text("{}={}", name, value));
    if (const Shapes bound = inferShapes(*model, {.bindings = values}); bound.firstError())
        parts.push_back(bound.firstError()->message);
    return joined(parts, " ");
}

} // namespace

class InferenceTest : public QObject {
    Q_OBJECT

private slots:
    void formulasPassThroughShapeArithmetic() {
        const Snapshot model = parse(
            R"(g (float[batch,seq,64] x) => (float[] y) <int64[2] heads = {4, -1}, int64[1] zero = {0}, int64 one = {1}> {
            shape = Shape(x)
            length = Gather(shape, one)
            lengths = Unsqueeze(length, zero)
            batches = Shape<end = 1>(x)
            target = Concat<axis = 0>(batches, lengths, heads)
            y = Reshape(x, target) })");
        QCOMPARE(typeOf(*model, "y"), "f32 batch×seq×4×16");
    }

    void stridedLayersGiveOneDivision() {
        const Snapshot model = parse(R"(g (float[1,1,height,8] x, float[1,1,3,3] w) => (float[] y) {
            a = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, w)
            y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(a) })");
        QCOMPARE(typeOf(*model, "y"), "f32 1×1×((height + 3) // 4)×2");
        const std::string explained = explainDimension(*model, inferShapes(*model), tensorNamed(*model, "y"), 2);
        QVERIFY(explained.contains("MaxPool") && explained.contains("axis 2 of the input 'x'"));
    }

    void sizesWithoutNamesAndOddNamesBecomeIdentifiers() {
        const Snapshot plain = parse("g (float[half,?] x, float[1,1] z) => (float[] y) { y = Relu(z) }");
        ModelEdit edit(plain);
        edit.change(plain->mainGraph).inputs[1].type.dims = {Dim::symbol("2*half"), Dim::symbol("batch size")};
        const Snapshot model = edit.finish();
        QCOMPARE(typeOf(*model, "x"), "f32 half×x_1");
        QCOMPARE(typeOf(*model, "y"), "f32 (2 * half)×batch_size");
    }

    void aSizeThatDependsOnDataGetsABoundedSymbol() {
        const Snapshot model = parse("g (float[n,3] x) => (int64[] y) { y = NonZero(x) }");
        QCOMPARE(typeOf(*model, "y"), "i64 2×nonzero");
        QCOMPARE(inferShapes(*model).symbols.back().bound.text(), "3 * n");
    }

    void impliedEqualitiesSetPreviewSizes() {
        const Snapshot model = parse("g (float[batch,features] x, float[20,5] w) => (float[] y) { y = MatMul(x, w) }");
        const Shapes shapes = inferShapes(*model);
        QCOMPARE(shapes.equalities.size(), 1);
        QVERIFY(previewSizes(*model, shapes).values == (Bindings{{"batch", 1}, {"features", 20}}));
    }

    void aGuessedLengthFitsTheTableThatItIndexes() {
        const Snapshot model =
            parse(R"(g (float[1,seq] x, float[50,4] table) => (float[] y) <int64 zero = {0}, int64 one = {1}> {
            length = Size(x)
            positions = Range(zero, length, one)
            y = Gather(table, positions) })");
        QCOMPARE(previewSizes(*model, inferShapes(*model)).values.at("seq"), 50);
    }

    void aGuessGrowsUntilEveryWindowHasRoom() {
        QCOMPARE(previewOf(R"(g (float[1,1,n] x, float[1,1,100] w) => (y) {
            a = Conv<strides = [8]>(x, w)
            y = Conv(a, w) })"),
                 "n=1024");
    }

    void aGuessBecomesAMultipleOfWhatAReshapeCuts() {
        QCOMPARE(previewOf("g (float[1,n] x) => (y) <int64[2] to = {-1, 60}> { y = Reshape(x, to) }"), "n=120");
    }

    void aGuessGoesAsFarAsAnEqualityAsks() {
        QCOMPARE(previewOf(R"(g (float[1,1,n] x, float[1500] positions) => (y) {
            a = MaxPool<kernel_shape = [2], strides = [2]>(x)
            y = Add(a, positions) })"),
                 "n=3000");
    }

    void aTotalLengthIsGuessedAsThePastAndTheNewTokens() {
        QCOMPARE(previewOf("g (float[1,total] mask, float[1,seq] x, float[1,past] cache) => (y) { y = Relu(x) }"),
                 "past=128 seq=128 total=256");
    }

    void guessesFitTheBodiesToo() {
        QCOMPARE(previewOf(R"(g (bool c, float[1,1,n] x, float[1,m] state, float[1,4] w) => (y) {
            y = If(c) <then_branch = a () => (p) { t = MaxPool<kernel_shape = [200]>(x) p = MatMul(state, w) },
                       else_branch = b () => (q) { q = Identity(w) }> })"),
                 "m=1 n=256");
    }

    void anOutputShowsWhatIsDeclaredWhereInferenceKnowsLess() {
        const Snapshot model =
            parse(R"(g (float[n,6] x, int64[?] to, int64[2] pair) => (float[n,2,3] y, float[n,other] z) {
            y = Reshape(x, to)
            z = Reshape(x, pair) })");
        const Inferred inferred = inferredOf(model);
        const Shapes shown = withDeclaredOutputs(*model, *inferred.shapes);
        QCOMPARE(shown.type(tensorNamed(*model, "y")).text(), "f32 n×2×3");
        QCOMPARE(shown.type(tensorNamed(*model, "z")).text(), "f32 n×size_2");
        const Shapes again = inferShapes(*model, {.earlier = {model, std::make_shared<const Shapes>(shown)}});
        QCOMPARE(again.type(tensorNamed(*model, "y")).text(), "f32");
    }

    void layerNormalizationIsKnownAtAnyOpsetInAFileOfOnnxRuntime() {
        const std::string graph = "g (float[n,4] x, float[4] gain) => (y) { y = LayerNormalization(x, gain) }";
        ModelEdit edit(parse(graph, 12));
        edit.setOpset("com.microsoft", 1);
        QCOMPARE(typeOf(*edit.finish(), "y"), "f32 n×4");
    }

    void aConflictNamesBothSources() {
        const std::string problems =
            problemsOf(*parse(R"(g (float[2,n] x, float[20,5] v, float[30,5] w) => (float[] a, float[] b) {
            [first] a = MatMul(x, v)
            [second] b = MatMul(x, w) })"));
        QVERIFY2(problems.starts_with("MatMul 'second'") && problems.contains("n is 20, as MatMul 'first' requires"),
                 problems.c_str());
    }

    void aSymbolsRangeCanRuleASizeOut() {
        ModelEdit edit(parse("g (float[2,n] x, float[20,5] w) => (float[] y) { y = MatMul(x, w) }"));
        annotate(edit.changeModel(), [](ModelAnnotations& notes) { notes.symbols["n"].range = {1, 10}; });
        QVERIFY(problemsOf(*edit.finish()).contains("from axis 1 of 'x', is 1 to 10"));
    }

    void onlyTheCauseIsBlamed() {
        const Snapshot model = parse(R"(g (float[2,3] x, float[4,5] w) => (float[] y, float[] z) {
            [proj] a = MatMul(x, w)
            b = Softmax(a)
            c = Concat<axis = 1>(b, x)
            y = Transpose(c)
            z = Relu(w) })");
        const std::string problems = problemsOf(*model);
        QVERIFY2(!problems.contains('\n') && problems.contains("'proj'") && problems.contains("2×3") &&
                     problems.contains("4×5"),
                 problems.c_str());
        QCOMPARE(typeOf(*model, "z"), "f32 4×5");
    }

    void aCycleNamesItsOps() {
        const std::string problems =
            problemsOf(*parse("g (float[2] x) => (float[2] y) { [one] t = Add(x, y) [two] y = Relu(t) }"));
        QVERIFY2(problems.contains("'one'") && problems.contains("'two'") && !problems.contains('\n'),
                 problems.c_str());
    }

    void anUnknownOpKeepsItsStoredShape() {
        const Snapshot model =
            parse("g (float[n] x) => (float[] y) <float[n,7] t> { t = local.Strange(x) y = Relu(t) }");
        QCOMPARE(typeOf(*model, "y"), "f32 n×7");
        QVERIFY(problemsOf(*model).contains("local.Strange is an unknown op"));
    }

    void shapesInAFunctionArePerCall() {
        const Snapshot model =
            parse("g (float[2] p, float[3] q) => (float[] y, float[] z) { y = local.F(p) z = local.F(q) }" +
                  function("F (a) => (b) { t = Neg(a) b = Concat<axis = 0>(t, a) }"));
        QCOMPARE(typeOf(*model, "y"), "f32 4");
        QCOMPARE(typeOf(*model, "z"), "f32 6");
        QCOMPARE(inferShapes(*model, {.callPath = {producerOf(*model, "y")}}).type(tensorNamed(*model, "t")).text(),
                 "f32 2");
    }

    void aFunctionThatCallsItselfIsRefused() {
        const Snapshot model =
            parse("g (float[2] x) => (float[] y) { y = local.F(x) }" + function("F (a) => (b) { b = local.F(a) }"));
        QVERIFY(problemsOf(*model).contains("F → F"));
    }

    void whatABranchImpliesStaysInsideIt() {
        const Snapshot model = parse(R"(g (bool c, float[2,n] x, float[3,4] v, float[5,4] w) => (float[] y) {
            y = If(c) <then_branch = a () => (float[] p) { p = MatMul(x, v) }, else_branch = b () => (float[] q) { q = MatMul(x, w) }> })");
        QVERIFY(!inferShapes(*model).firstError());
        QCOMPARE(typeOf(*model, "y"), "f32 2×4");
    }

    void aCarriedValueThatGrowsLosesItsSize() {
        const Snapshot model = parse(R"(g (int64 trips, float[1,3] x) => (float[] y) {
            y = Loop(trips, "", x) <body = b (int64 i, bool go, float[] v) => (bool on, float[] grown) {
                on = Identity(go)
                grown = Concat<axis = 0>(v, x) }> })");
        QCOMPARE(typeOf(*model, "y"), "f32 size×3");
    }

    void costIsAFormulaAndSharedWeightsCountOnce() {
        const Snapshot model = parse(
            "g (float[n,2] x) => (float[] y) <float[2,2] w = {1, 2, 3, 4}> { t = MatMul(x, w) y = MatMul(t, w) }");
        const Cost cost = totalCost(*model, inferShapes(*model)).known;
        QCOMPARE(cost.multiplyAdds.text(), "8 * n");
        QCOMPARE(cost.resultBytes.text(), "16 * n");
        QCOMPARE(cost.parameters, 4);
    }

    void parametersCountHoweverTheyAreStored() {
        const auto parameters = [](const std::string& ops) {
            const Snapshot model = parse(
                text("g (float[1,2] x) => (y) <int8[2,3] q = {{1, 2, 3, 4, 5, 6}}, float[3] s = {{1, 1, 1}}> {{ {} }}",
                     ops));
            return totalCost(*model, inferShapes(*model)).known.parameters;
        };
        QCOMPARE(parameters("w = DequantizeLinear(q, s) y = MatMul(x, w)"), 6);
        QCOMPARE(
            parameters(
                "w = DequantizeLinear(q, s) k = Constant<value = float[2] {1, 2}>() a = Add(x, k) y = MatMul(a, w)"),
            8);
        QCOMPARE(parameters("packed = Constant<value = uint8[1,3] {1, 2, 3}>() i = Constant<value_int = 0>() "
                            "scale = Constant<value = float[1,1] {1}>() "
                            "y = com.microsoft.GatherBlockQuantized(packed, i, scale)"),
                 6 + 3);
    }

    void whatHoldsOnlyForOneSizeOfAnOpenBatchIsNamed() {
        const auto problems = [](const std::string& ops) {
            return problemsOf(*parse(text("g (float[batch,2,3] x) => (y) <int64[2] flat = {{1, -1}}, int64[2] free = "
                                          "{{-1, 6}}, float[1,1,3] token = {{1, 2, 3}}> {{ {} }}",
                                          ops)));
        };
        QVERIFY(problems("[squash] y = Reshape(x, flat)").starts_with("Reshape 'squash'"));
        QVERIFY(problems("[join] y = Concat<axis = 1>(token, x)").contains("only where batch is 1"));
        QVERIFY(problems("i = Constant<value_ints = [0]>() [pick] a = Gather(x, i) y = Neg(a)")
                    .starts_with("Gather 'pick'"));
        QCOMPARE(problems("a = Add(x, token) y = Reshape(a, free)"), "");
        QCOMPARE(problems("a = Reshape(x, flat) b = Mul(a, a) y = Reshape(b, free)"), "");
    }
};

const bool kRegistered = registerSuite<InferenceTest>();

} // namespace tensorloom::test

#include "inference_test.moc"
