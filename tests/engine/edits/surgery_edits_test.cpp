#include "engine/edits/free_batch.h"
#include "engine/edits/notes.h"
#include "engine/edits/properties.h"
#include "engine/edits/removal.h"
#include "engine/edits/replacing.h"
#include "engine/edits/signature.h"
#include "engine/export/save.h"
#include "engine/graph/queries.h"
#include "engine/layout/alignment.h"
#include "engine/onnx/model_file.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QObject>
#include <QTemporaryDir>

namespace tensorloom::test {
namespace {

const char* const kChain = "g (float[2] x) => (float[2] y) { a = Relu(x) b = Neg(a) y = Add(b, x) }";

std::string outputFor(const Snapshot& model, const std::vector<float>& x) {
    return valuesText(run(model, {floats({2}, x)})[0]);
}

Snapshot savedAndReopened(const Snapshot& model) {
    const QTemporaryDir folder;
    const std::string path = folder.filePath("model.onnx").toStdString();
    orFail(writeModel(*model, path));
    return orFail(openModel(path)).model;
}

} // namespace

class SurgeryEditsTest : public QObject {
    Q_OBJECT
private slots:
    void aWireBecomesAnInputUnderItsName() {
        const Snapshot model = parse(kChain);
        const Snapshot cut =
            orFail(markAsInput(model, tensorNamed(*model, "b"), {ElementType::Float32, Dims{2}})).model;
        QCOMPARE(valuesText(run(cut, {floats({2}, {1, 2}), floats({2}, {10, 20})})[0]), "11 22");
        const Snapshot moved = orFail(moveInSignature(cut, Part::source(tensorNamed(*cut, "b")), 0));
        QCOMPARE((*moved)[moved->main().inputs[0].tensor].name, "b");
        QVERIFY(!moveInSignature(cut, Part::source(tensorNamed(*cut, "b")), 2));
    }

    void tiedSizesChangeTogether() {
        const Snapshot model = parse("g (float[1,L] x, float[1,1,L] m) => (float[] y) { y = Add(x, m) }");
        const TensorId x = tensorNamed(*model, "x");
        QCOMPARE(typeOf(*orFail(setInputSize(model, x, 0, "N")), "m"), "f32 N×1×L");
        QCOMPARE(typeOf(*orFail(setInputSize(model, x, 1, "7")), "m"), "f32 1×1×7");
    }

    void aFixedValueIsBroadcastUnlessOneIsGiven() {
        const Snapshot plain = parse("g (float[N,2] x) => (float[N,2] y) { y = Neg(x) }");
        const TensorId x = tensorNamed(*plain, "x");
        QVERIFY(!setFixedValue(plain, x, "[1, 2, 3]"));
        const Snapshot model =
            savedAndReopened(orFail(setSymbol(orFail(setFixedValue(plain, x, "[1, 2]")), "N", {.value = 2})));
        QCOMPARE(valuesText(run(model)[0]), "-1 -2 -1 -2");
        QCOMPARE(valuesText(run(model, {floats({1, 2}, {5, 6})})[0]), "-5 -6");
    }

    void namesAndTagsNeverCollide() {
        const Snapshot plain = parse(kChain);
        const Snapshot model = savedAndReopened(orFail(setTags(plain, Part::of(producerOf(*plain, "a")), "head, 7")));
        QCOMPARE(joined(annotationsOf((*model)[producerOf(*model, "a")]).tags), "head, 7");
        QCOMPARE(renameTensor(model, tensorNamed(*model, "b"), "head").error().message, "'head' is already a tag.");
        QCOMPARE(setTags(model, Part::source(tensorNamed(*model, "x")), "b").error().message, "'b' is already a name.");
    }

    void renamingReachesIntoBodies() {
        const Snapshot model = parse(R"(g (bool c, float[2] x) => (float[2] y) { a = Neg(x)
            y = If(c) <then_branch = t () => (float[2] p) { p = Relu(a) }, else_branch = e () => (float[2] q) { q = Abs(a) }> })");
        QVERIFY(!renameTensor(model, tensorNamed(*model, "a"), "p"));
        const Snapshot renamed = savedAndReopened(orFail(renameTensor(model, tensorNamed(*model, "a"), "negated")));
        QCOMPARE((*renamed)[tensorNamed(*renamed, "negated")].readers.size(), 2);
    }

    void aReplacementKeepsWiresConstantsAndSharedAttributes() {
        const Snapshot model =
            parse("g (float[2] x) => (float[2] y) <float c = {2}> { a = Sub(x, c) y = Elu<alpha = 0.5>(a) }");
        const Snapshot divided =
            orFail(replaceOps(model, std::array{producerOf(*model, "a")}, *findPaletteEntry("Div")));
        const Snapshot leaky =
            orFail(replaceOps(divided, std::array{producerOf(*model, "y")}, *findPaletteEntry("LeakyRelu")));
        QCOMPARE(outputFor(leaky, {-8, 6}), "-2 3");
        QVERIFY(orFail(replaceOps(model, std::array{producerOf(*model, "a")}, *findPaletteEntry("Abs")))
                    ->main()
                    .weights.empty());
    }

    void oneOpReplacesEveryOccurrence() {
        const Snapshot model =
            parse("g (float[2] x) => (float[2] y) { s = Sigmoid(x) a = Mul(x, s) t = Sigmoid(a) y = Mul(a, t) }");
        const auto places =
            orFail(findOccurrences(*model, std::array{producerOf(*model, "s"), producerOf(*model, "a")}));
        const Snapshot replaced = orFail(replaceOccurrences(model, places, *findPaletteEntry("Relu")));
        QCOMPARE(opTypes(*replaced), "Relu Relu");
        QCOMPARE(outputFor(replaced, {-1, 3}), "0 3");
    }

    void aBypassIsTakenBackEvenAfterSaving() {
        const Snapshot model = parse(kChain);
        const Snapshot bypassed =
            savedAndReopened(orFail(toggleBypass(model, std::array{producerOf(*model, "b")})).model);
        QCOMPARE(outputFor(bypassed, {-1, 3}), "-1 6");
        const Snapshot restored = orFail(toggleBypass(bypassed, std::array{producerOf(*bypassed, "b")})).model;
        QCOMPARE(opTypes(*restored), "Relu Neg Add");
        QCOMPARE(outputFor(restored, {-1, 3}), "-1 0");
    }

    void movedWiresNeverCloseACycle() {
        const Snapshot model = parse(kChain);
        QCOMPARE(outputFor(orFail(moveReaders(model, tensorNamed(*model, "x"), tensorNamed(*model, "b"))), {-1, 3}),
                 "-0 -6");
        QVERIFY(!moveReaders(model, tensorNamed(*model, "a"), tensorNamed(*model, "y")));
    }

    void importedWeightsMustHaveTheShape() {
        const Snapshot model = parse("g (float[2] x) => (float[2] y) <float[2] w = {1, 1}> { y = Mul(x, w) }");
        const TensorId w = tensorNamed(*model, "w");
        QCOMPARE(outputFor(orFail(importWeights(model, w, Array::list<double>({2, 3}))), {1, 2}), "2 6");
        QVERIFY(
            importWeights(model, w, Array::list<float>({2, 3, 4})).error().message.contains("holds 3, but 'w' is 2"));
        const Snapshot constant = orFail(setInitialiser(model, w, {.kind = Initialiser::Kind::Constant, .value = 0.5}));
        const Snapshot reopened = savedAndReopened(constant);
        QCOMPARE(outputFor(reopened, {1, 2}), "0.5 1");
        QCOMPARE(annotationsOf((*reopened)[tensorNamed(*reopened, "w")]).initialiser.value().value, 0.5);
    }

    void notesAndFramesAreSavedWithoutTheOpsThatAreGone() {
        const Snapshot plain = parse(kChain);
        const Parts framed{Part::of(producerOf(*plain, "a")), Part::of(producerOf(*plain, "b"))};
        Snapshot model =
            orFail(addFrame(orFail(addNote(plain, plain->mainGraph, {5, 6}, "größer")).model, framed, "stem")).model;
        model = savedAndReopened(orFail(removeAndReconnect(model, {*framed.begin()})));
        const std::vector<Note>& notes = annotationsOf(*model).notes;
        QCOMPARE(notes.size(), 2);
        QCOMPARE(notes[0].text, "größer");
        QVERIFY((notes[0].position == Position{5, 6}));
        QVERIFY(notes[1].ops == std::vector{producerOf(*model, "b")});
    }

    void alignsAndSpreadsRectangles() {
        const std::vector<layout::Rect> rects{{0, 0, 10, 10}, {30, 90, 30, 10}, {20, 15, 20, 20}};
        using Points = std::vector<layout::Point>;
        QVERIFY((layout::align(rects, layout::Alignment::Centre) == Points{{25, 0}, {15, 90}, {20, 15}}));
        QVERIFY((layout::align(rects, layout::Alignment::SpreadDown) == Points{{0, 0}, {30, 90}, {20, 40}}));
    }

    void anExportKeepsFixedValues() {
        Snapshot model = parse("g (float[N,2] x, float[2] shift, float[N,1] mask) => (float[N,2] y) { s = Add(x, "
                               "shift) y = Mul(s, mask) }");
        model = orFail(setFixedValue(model, tensorNamed(*model, "shift"), "[1, 2]"));
        model = orFail(setFixedValue(model, tensorNamed(*model, "mask"), "10"));
        const QTemporaryDir folder;
        const std::string path = folder.filePath("plain.onnx").toStdString();
        QCOMPARE(orFail(exportModel(model, path)).size(), 1);
        const Snapshot plain = orFail(openModel(path)).model;
        QCOMPARE(fedInputs(*plain).size(), 1);
        QCOMPARE(valuesText(run(plain, {floats({2, 2}, {0, 0, 1, 1})})[0]), "10 20 20 30");
    }

    void aFreedBatchGivesEachExampleWhatItGaveAlone_data() {
        QTest::addColumn<QString>("ops");
        QTest::newRow("flattening") << "s = Constant<value_ints = [1, -1]>() y = Reshape(x, s)";
        QTest::newRow("a class token") << "y = Concat<axis = 1>(token, x)";
        QTest::newRow("heads in the batch's axis")
            << "s = Constant<value_ints = [2, 2, 2]>() r = Reshape(x, s) t = Softmax(r) "
               "u = Constant<value_ints = [1, 8]>() y = Reshape(t, u)";
        QTest::newRow("a computed shape") << "a = Constant<value_ints = [1]>() b = Constant<value_ints = [8]>() s = "
                                             "Concat<axis = 0>(a, b) y = Reshape(x, s)";
        QTest::newRow("rows for a product")
            << "s = Constant<value_ints = [1, 2, 2, 2]>() r = Reshape(x, s) t = Transpose<perm = [1, 0, 2, 3]>(r) "
               "u = Constant<value_ints = [2, 4]>() m = Reshape(t, u) p = Softmax(m) v = Constant<value_ints = [2, 1, "
               "4]>() "
               "w = Reshape(p, v) y = Transpose<perm = [1, 0, 2]>(w)";
        QTest::newRow("time first") << "t = Transpose<perm = [1, 0, 2]>(x) s = Constant<value_ints = [2, 1, 2, 2]>() "
                                       "r = Reshape(t, s) y = Transpose<perm = [1, 0, 2, 3]>(r)";
    }
    void aFreedBatchGivesEachExampleWhatItGaveAlone() {
        QFETCH(QString, ops);
        const Snapshot fixed =
            parse(text("g (float[1,2,4] x) => (y) <float[1,1,4] token = {{1, 2, 3, 4}}> {{ {} }}", ops.toStdString()));
        const Snapshot freed = orFail(makeBatchDynamic(fixed, tensorNamed(*fixed, "x")));
        QCOMPARE(problemsOf(*freed), "");
        const std::vector<float> first{1, 2, 3, 4, 5, 6, 7, 8};
        std::vector<float> second{0, -1, 5, 2, 2, 9, 1, 1};
        const std::string apart = valuesText(run(fixed, {floats({1, 2, 4}, first)})[0]) + " " +
                                  valuesText(run(fixed, {floats({1, 2, 4}, second)})[0]);
        second.insert_range(second.begin(), first);
        QCOMPARE(valuesText(run(freed, {floats({2, 2, 4}, second)})[0]), apart);
    }
};

const bool kSurgeryEditsRegistered = registerSuite<SurgeryEditsTest>();

} // namespace tensorloom::test

#include "surgery_edits_test.moc"
