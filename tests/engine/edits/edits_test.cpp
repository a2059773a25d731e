#include "engine/commands/edit.h"
#include "engine/edits/building.h"
#include "engine/edits/fitting.h"
#include "engine/edits/fixes.h"
#include "engine/edits/properties.h"
#include "engine/edits/removal.h"
#include "engine/graph/typed_text.h"
#include "engine/layers/initialisers.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QObject>

namespace tensorloom::test {
namespace {

const char* const kChain = "g (float[N,4] x) => (float[N,4] y) { a = Relu(x) b = Tanh(a) y = Neg(b) }";

Made addAfter(const Snapshot& model, const std::string& tensor, std::string_view entry) {
    const Made made =
        orFail(addFromPalette(model, *findPaletteEntry(entry), placementAfter(*model, tensorNamed(*model, tensor))));
    return {orFail(followInputs(made.model)), made.parts};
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
        const Snapshot after =
            orFail(wireTensor(model, tensorNamed(*model, "a"), {.output = tensorNamed(*model, "y")}));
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
        QVERIFY(
            refusalOf(wireTensor(model, tensorNamed(*model, "y"), {{producerOf(*model, "a"), 0}})).contains("cycle"));
        QCOMPARE(refusalOf(renameTensor(model, tensorNamed(*model, "a"), "b")), "Another tensor is already named 'b'.");
    }

    void removingALayerTakesItsWeightsAndLeavesTheOutput() {
        const Made made = addAfter(parse(kChain), "y", "Dense");
        QCOMPARE(made.model->main().weights.size(), 2);
        const Snapshot after = orFail(removeParts(made.model, made.parts));
        QVERIFY(after->main().weights.empty());
        QCOMPARE((*after)[after->main().outputs.at(0).tensor].name, "y");
        QVERIFY(refusalOf(applyEdit(after, {"rename_op", made.parts.begin()->op, "gone"})).contains("no longer"));
    }

    void weightsFollowThroughSeveralLayers() {
        Snapshot model = parse("g (float[1,3,9,9] x) => (float[1,3,9,9] y) { y = Relu(x) }");
        const Made first = addAfter(model, "y", "Conv");
        model = addAfter(addAfter(first.model, "y", "BatchNormalization").model, "y", "Conv").model;
        model = orFail(followInputs(orFail(setLayerWidth(model, first.parts.begin()->op, 5))));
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

    void aProblemOffersTheFixThatMendsIt_data() {
        QTest::addColumn<QString>("graph");
        QTest::addColumn<QString>("label");
        QTest::addColumn<QString>("mended");
        QTest::newRow("cast") << "(float[2] x, int64[2] n) => (float[] y) { y = Add(x, n) }" << "Cast B to float32"
                              << "f32 2";
        QTest::newRow("flatten") << "(float[2,3,4] x, float[12,5] w) => (float[] y) { y = Gemm(x, w) }"
                                 << "Insert Flatten" << "f32 2×5";
        QTest::newRow("matrix") << "(float[2,3] x, float[5,3] w) => (float[] y) { y = MatMul(x, w) }"
                                << "Insert Transpose" << "f32 2×5";
        QTest::newRow("channels last") << "(float[1,8,8,3] x, float[4,3,1,1] w) => (float[] y) { y = Conv(x, w) }"
                                       << "Insert Transpose" << "f32 1×4×8×8";
        QTest::newRow("no channels") << "(float[N,8,8] x, float[4,1,1,1] w) => (float[] y) { y = Conv(x, w) }"
                                     << "Insert Reshape" << "f32 N×4×8×8";
        QTest::newRow("by channel") << "(float[1,3,8,8] x, float[3] m) => (float[] y) { y = Sub(x, m) }"
                                    << "Insert Reshape" << "f32 1×3×8×8";
        QTest::newRow("named batch") << "(float[N,2,3] x) => (float[] y) <int64[2] s = {1, 6}> { y = Reshape(x, s) }"
                                     << "Free the batch size" << "f32 N×6";
        QTest::newRow("larger batch") << "(float[8,2,3] x) => (float[] y) <int64[2] s = {1, 6}> { y = Reshape(x, s) }"
                                      << "Free the batch size" << "f32 8×6";
    }

    void aProblemOffersTheFixThatMendsIt() {
        QFETCH(QString, graph);
        QFETCH(QString, label);
        QFETCH(QString, mended);
        const Snapshot model = parse("g " + graph.toStdString());
        const Shapes shapes = inferShapes(*model);
        const Fix fix = fixFor(*model, shapes, shapes.problems.at(0)).value();
        QCOMPARE(fix.label, label.toStdString());
        const Snapshot after = orFail(fix.apply(model));
        QCOMPARE(problemsOf(*after), "");
        QCOMPARE(typeOf(*after, "y"), mended.toStdString());
    }

    void sizesAreTypedAlongWithALayer() {
        for (const char* typed : {"conv 8 filters, 3×5", "8 filters, 3x5", "3x5 Conv with 8"}) {
            const PaletteQuery query = PaletteQuery::read(typed);
            QCOMPARE(searchPalette(query.words).at(0)->name, "Conv");
            QCOMPARE(query.sizes.width, 8);
            QCOMPARE(query.sizes.window, (Shape{3, 5}));
        }
    }

    void aNewLayerTakesItsInputsRankAndType() {
        const Snapshot model = parse("g (double[N,3,20] x) => (double[N,3,20] y) { y = Relu(x) }");
        Placement placement = placementAfter(*model, tensorNamed(*model, "y"));
        placement.input = inferShapes(*model).type(placement.after);
        placement.sizes.width = 6;
        QCOMPARE(typeOf(*orFail(addFromPalette(model, *findPaletteEntry("Conv"), placement)).model, "y"), "f64 N×6×18");
    }

    void tellsWhichOpsCanReadATensor() {
        const ValueType image{ElementType::Float32, Dims{1, 3, 8, 8}};
        const ValueType indices{ElementType::Int64, Dims{1, 5}};
        for (const char* name : {"Conv", "MaxPool", "Add", "Relu", "BatchNormalization", "Projection", "Flatten"})
            QCOMPARE(misfitOf(*findPaletteEntry(name), image).value_or(""), "");
        for (const char* name : {"Dense", "Embedding", "Not", "LSTM"})
            QVERIFY2(misfitOf(*findPaletteEntry(name), image), name);
        QVERIFY(misfitOf(*findPaletteEntry("Conv"), indices) && !misfitOf(*findPaletteEntry("Embedding"), indices));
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
        const Snapshot model =
            orFail(typeOperandConstant(made.model, {made.parts.begin()->op, 1}, "0.5", inferShapes(*made.model)));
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
            QVERIFY2(std::ranges::contains(searchPalette(def.name), def.name, &PaletteEntry::type),
                     std::string(def.name).c_str());
        for (const PaletteEntry& entry : paletteEntries()) {
            const Result<Made> made = addFromPalette(model, entry, placementAfter(*model, tensorNamed(*model, "a")));
            if (!made && entry.layer && made.error().message.contains("a tensor of batch ×"))
                continue;
            QVERIFY2(made, (entry.name + ": " + refusalOf(made)).c_str());
            QVERIFY(exists(*made->model, *made->parts.begin()));
            const Shapes shapes = inferShapes(*made->model);
            for (const Diagnostic& problem : shapes.problems)
                QVERIFY2(!problem.message.empty(), entry.name.c_str());
        }
    }
};

const bool kEditsRegistered = registerSuite<EditsTest>();

} // namespace tensorloom::test

#include "edits_test.moc"
