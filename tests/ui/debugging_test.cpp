#include "engine/base/platform.h"
#include "engine/edits/properties.h"
#include "engine/edits/signature.h"
#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "engine/onnx/value_file.h"
#include "engine/training/setup_edits.h"
#include "tests/support/graphs.h"
#include "tests/ui/user.h"
#include "ui/canvas/viewport.h"
#include "ui/document/debugger.h"
#include "ui/document/overlays.h"
#include "ui/document/picture_input.h"

#include <QComboBox>
#include <QMimeData>
#include <QPainter>
#include <QPlainTextEdit>
#include <QProcess>
#include <QTableView>
#include <QTreeWidget>

namespace tensorloom::test {
namespace {

constexpr const char* kHalfSoftmax =
    "g (float16[2] raw) => (float16[2] y) { x = Abs(raw) e = Exp(x) s = ReduceSum(e) y = Div(e, s) }";

// Someone who debugs, and reads the canvas and the Debug panel.
class Reader : public User {
public:
    ui::Debugger& debugger() const { return document().debugger(); }
    QString words(const QString& label) const { return control<QLabel>(label)->text(); }
    QString onWire(const std::string& name) const { return markOf(name).label; }
    QString gradientOn(const std::string& name) const { return markOf(name).gradient; }
    QString cell(int row, int column) const {
        return control<QTableView>("Elements")->model()->index(row, column).data().toString();
    }

    ui::Overlay::TensorMark markOf(const std::string& name) const {
        const ui::Overlay* overlay = document().overlays().of("debugger");
        const TensorId tensor = findTensor(model(), document().graph(), name);
        return overlay && overlay->tensors.contains(tensor) ? overlay->tensors.at(tensor) : ui::Overlay::TensorMark{};
    }

    void step(int times = 1) {
        while (times-- > 0)
            press(Qt::Key_F10);
    }

    void choose(const QString& chooser, const QString& item) {
        auto* box = control<QComboBox>(chooser);
        for (int tries = box->count(); tries > 0; --tries)
            QTest::keyClick(box, Qt::Key_Up);
        for (int tries = box->count(); tries > 0 && box->currentText() != item; --tries)
            QTest::keyClick(box, Qt::Key_Down);
        if (box->currentText() != item)
            fail("{} does not offer {}.", chooser.toStdString(), item.toStdString());
        settle();
    }

    void drop(const QString& path, QPoint pixel) {
        QMimeData dragged;
        dragged.setUrls({QUrl::fromLocalFile(path)});
        dropOnCanvas(dragged, pixel);
    }

    void dropArray(const Array& array, const std::string& input) {
        orFail(writeValue(file("input.npy").toStdString(), array, input));
        drop(file("input.npy"), titleOf(input));
    }

    // z = w·x + b with the loss (z - y)², at x = 2, w = 0.5, b = -0.5 and y = 1.
    void openOneNeuron() {
        Snapshot made = parse("g (float x, float y) => (float loss) <float w = {0.5}, float b = {-0.5}> {"
                              "m = Mul(w, x) z = Add(m, b) d = Sub(z, y) loss = Mul(d, d) }");
        for (const auto& [input, value] : {std::pair{"x", "2"}, {"y", "1"}})
            made = orFail(setFixedValue(made, tensorNamed(*made, input), value));
        for (const char* weights : {"w", "b"})
            made = orFail(setTrainable(made, tensorNamed(*made, weights), true));
        made = orFail(markLoss(made, tensorNamed(*made, "loss"), true));
        orFail(writeModel(*made, file("neuron.onnx").toStdString()));
        open(file("neuron.onnx"));
    }
};

std::vector<QRectF> placesOfBoxes(const User& user) {
    std::vector<QRectF> places;
    for (const layout::Box& box : user.canvas().scene()->diagram->boxes)
        places.push_back(ui::toQt(box.rect));
    return places;
}

} // namespace

class DebuggingTest : public QObject {
    Q_OBJECT
private slots:
    void aTeacherWalksThroughBackpropagation() {
        Reader user;
        user.openOneNeuron();
        user.command("Presentation Mode");
        for (const auto& [wire, value] : {std::pair{"m", "1"}, {"z", "0.5"}, {"d", "-0.5"}, {"loss", "0.25"}}) {
            QCOMPARE(user.onWire(wire), "");
            user.step();
            QCOMPARE(user.onWire(wire), value);
        }
        user.press(Qt::Key_F10, Qt::ShiftModifier);
        QCOMPARE(user.onWire("loss"), "");
        QCOMPARE(user.words("Formulas"), "d = z - y = 0.5 - 1 = -0.5");
        QVERIFY(user.control<QLabel>("Formulas")->font().pixelSize() >= 18);
        user.step();

        const std::vector<QRectF> places = placesOfBoxes(user);
        user.press(Qt::Key_B, Qt::ControlModifier | Qt::ShiftModifier);
        QCOMPARE(user.gradientOn("loss"), "1");
        QVERIFY(placesOfBoxes(user) == places);
        user.step();
        user.clickControl("Guess");
        user.step();
        QCOMPARE(user.gradientOn("z"), "?");
        QVERIFY2(!user.words("Formulas").section('\n', 0, 0).contains("-1"), qPrintable(user.words("Formulas")));
        user.step();
        QCOMPARE(user.gradientOn("z"), "-1");
        user.clickControl("Guess");
        user.step(2);
        QCOMPARE(user.words("Formulas").section('\n', 0, 0), "∂L/∂w = ∂L/∂m · ∂m/∂w = ∂L/∂m · x = -1 · 2 = -2");
        QCOMPARE(user.gradientOn("w"), "-2");
        QCOMPARE(user.gradientOn("b"), "-1");
        user.clickControl("Nudge");
        QCOMPARE(user.words("Notes"), "Nudging 'w' from 0.5 to 0.501 takes the loss from 0.25 to 0.248004: a slope of "
                                      "-1.996. The gradient is -2.");

        user.fill("rate", "0.05");
        user.clickControl("Update");
        QCOMPARE(user.onWire("w"), "0.6");
        QCOMPARE(user.onWire("b"), "-0.45");
        QCOMPARE(user.onWire("loss"), "0.0625");
        user.clickControl("Reset");
        QCOMPARE(user.onWire("loss"), "0.25");
        user.fill("rate", "0.3");
        user.clickControl("Update");
        user.clickControl("Update");
        QCOMPARE(user.words("Notes"), "The loss, update by update: 0.25 → 1 → 4");
        user.clickControl("Reset");

        user.command("Export Picture");
        user.clickControl("Export…");
        user.chooseFile(user.file("neuron.svg"));
        QVERIFY(orFail(MappedFile::open(user.file("neuron.svg").toStdString()))->bytes().contains(">-2<"));
        user.showPanel("Schedule");
        const ScheduleReport& schedule = *user.document().analysis().schedule();
        QVERIFY(schedule.lifetimeOf(tensorNamed(user.model(), "d"))->last >
                schedule.stepOf(producerOf(user.model(), "loss")));
    }

    void gradientsAddAtABranchAndStopAtARelu() {
        Reader user;
        user.openOneNeuron();
        user.press(Qt::Key_B, Qt::ControlModifier | Qt::ShiftModifier);
        QCOMPARE(user.gradientOn("d"), "-0.5 - 0.5 = -1");
        user.drag(user.resultPin("m"), user.operandPin("d", 0), Qt::ShiftModifier);
        QCOMPARE(user.gradientOn("m"), "1 + 1 = 2");
        user.press(Qt::Key_Z, Qt::ControlModifier);
        user.find("name:b");
        user.fill("value", "-2");
        user.addAt(user.wireAfter("z"), "relu");
        QCOMPARE(user.onWire("z"), "-1");
        QCOMPARE(user.gradientOn(user.model()[user.box("relu").outputs[0].tensor].name), "-2");
        QCOMPARE(user.gradientOn("z"), "0");
        QCOMPARE(user.gradientOn("w"), "0");
        user.press(Qt::Key_B, Qt::ControlModifier | Qt::ShiftModifier);
        QVERIFY(!user.document().overlays().of("debugger"));
    }

    void anOverflowIsFoundAndMended() {
        Reader user;
        user.openGraph(kHalfSoftmax);
        user.dropArray(floats({2}, {12, 1}).as(ElementType::Float16), "raw");
        user.command("Stop at the First NaN");
        user.press(Qt::Key_F5);
        QCOMPARE(user.selectedOps(), "e");
        QCOMPARE(user.words("Why it stopped"),
                 "'e' is the first to hold 1 infinity: e[0] = inf, from x[0] = 12. The largest float16 is 65,504.");
        user.choose("View", "Histogram");
        QTRY_COMPARE(user.control<QWidget>("Histogram")->accessibleDescription(), "leaves out 1 not finite");
        user.clickControl("First Bad Element");
        user.choose("Tensor", "x");
        QCOMPARE(user.control<QTableView>("Elements")->currentIndex().data().toString(), "12");

        user.press(Qt::Key_PageUp);
        QCOMPARE(user.selectedOps(), "x");
        user.clickControl("Magnitudes");
        QCOMPARE(user.markOf("e").tint, ui::heatColour(1));
        QVERIFY(user.markOf("x").tint != ui::heatColour(1));
        user.clickControl("Float32 Twin");
        QVERIFY(user.control<QWidget>("Error against float32"));
        QCOMPARE(user.debugger().errors().at(0), 0);
        QVERIFY(std::isinf(user.debugger().errors().at(1)));

        user.press(Qt::Key_Home);
        user.click(user.titleOf("e"));
        user.press(Qt::Key_L, Qt::ShiftModifier);
        user.command("Extract Reproducer");
        QCOMPARE(opTypes(user.model()), "Exp ReduceSum Div");
        QCOMPARE(debug::spreadOf(run(user.document().snapshot())[0]).faultsText(), "1 NaN");
        user.press(Qt::Key_Tab, Qt::ControlModifier);
        user.command("Keep in Float32");
        QVERIFY(user.debugger().run()->forward.steps[0].wasReused);
        QVERIFY(user.words("Place in the run").endsWith("5 ops ran again"));
        user.press(Qt::Key_F5);
        QCOMPARE(user.onWire("y"), "[1, 1.669e-05]");

        user.press(Qt::Key_Z, Qt::ControlModifier);
        QCOMPARE(user.onWire("y"), "[NaN, 0]");
        user.press(Qt::Key_Home);
        user.click(user.titleOf("e"));
        user.press(Qt::Key_L, Qt::ShiftModifier);
        user.press(Qt::Key_H, Qt::ControlModifier);
        user.type("softmax");
        QCOMPARE(user.onWire("y"), "[1, 1.669e-05]");
    }

    void aMaskIsExcusedAndAHaltOpensTheLoop() {
        Reader user;
        user.openGraph("g (float[2] mask) => (float[2] y) <int64 trips = {9}, float[2] start = {1000, 1}> {"
                       "[repeat] grown = Loop(trips, , start) <body = b (int64 i, bool go, float[2] v) => (bool go, "
                       "float[2] next) { next = local.Square(v) }> y = Add(grown, mask) }" +
                       function("Square (p) => (q) { q = Mul(p, p) }"));
        user.dropArray(floats({2}, {0, -INFINITY}), "mask");
        user.showPanel("Debug");
        user.clickControl("Stop at NaN");
        user.press(Qt::Key_F5);
        QVERIFY(user.words("Why it stopped").startsWith("'mask' holds 1 minus infinity before any op has run"));
        user.clickControl("Excuse");
        user.press(Qt::Key_F5);
        QCOMPARE(user.selectedOps(), "q");
        QCOMPARE(user.document().perspective().levels.size(), 2);
        QVERIFY(user.words("Notes").contains("Loop 'repeat', iteration 3"));
        QCOMPARE(user.onWire("p"), "[1e+24, 1]");
        user.press(Qt::Key_F11, Qt::ShiftModifier);
        user.press(Qt::Key_F11, Qt::ShiftModifier);
        QCOMPARE(user.selectedOps(), "repeat");
        QVERIFY(user.document().perspective().levels.empty());
    }

    void aBreakpointHaltsAndAWatchShows() {
        Reader user;
        user.openOneNeuron();
        user.click(user.titleOf("z"));
        user.press(Qt::Key_F9);
        user.click(user.titleOf("m"));
        user.press(Qt::Key_W);
        user.press(Qt::Key_F5);
        QCOMPARE(user.selectedOps(), "z");
        QVERIFY(user.words("Notes").startsWith("Watch: m = 1 (f32 scalar)"));
        user.press(Qt::Key_F5);
        QCOMPARE(user.debugger().numberOf({tensorNamed(user.model(), "loss")}), 0.25);
        user.press(Qt::Key_F5, Qt::ShiftModifier);
        QCOMPARE(user.onWire("loss"), "");
        user.press(Qt::Key_F9, Qt::ControlModifier | Qt::ShiftModifier);
        user.press(Qt::Key_F5);
        QVERIFY(user.document().runner().outcome() && !user.debugger().run());
    }

    void justASubgraphRuns() {
        Reader user;
        user.openOneNeuron();
        const auto give = [&](const QString& what, const std::string& op, const QString& value) {
            user.find("name:" + ui::qs(op));
            user.command(what);
            user.type(value);
        };
        give("Give Value", "z", "4");
        QCOMPARE(user.onWire("loss"), "9");
        QCOMPARE(user.debugger().run()->forward.size(), 2);
        QVERIFY(!user.document().overlays().of("debugger")->ops.contains(producerOf(user.model(), "m")));
        user.command("Run the Whole Graph");

        give("Give Gradient", "z", "10");
        user.find("name:w");
        user.command("Want Gradient");
        QCOMPARE(user.gradientOn("w"), "wanted 20");
        QCOMPARE(user.onWire("loss"), "");
        user.command("Run the Whole Graph");

        user.find("type:Sub");
        user.command("Run Just the Selection");
        QCOMPARE(user.debugger().run()->forward.size(), 1);
        QCOMPARE(user.onWire("d"), "wanted -0.5");
    }

    void aTensorIsSlicedAndShownInEveryWay() {
        Reader user;
        user.openGraph("g (float[1,2,2,2] x) => (float[1,2,2,2] y) { y = Neg(x) }");
        user.dropArray(floats({1, 2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8}), "x");
        user.step();
        QVERIFY(user.control<QWidget>("Feature maps"));
        user.choose("View", "Heat map");
        QVERIFY(user.control<QWidget>("Heat map"));
        user.choose("View", "Table");
        user.fill("Slice", "0, 1, :, 1:");
        QCOMPARE(user.cell(1, 0), "-8");
        QCOMPARE(user.control<QTableView>("Elements")->model()->headerData(0, Qt::Horizontal).toString(), "1");
        user.fill("Slice", "0, 7");
        QCOMPARE(user.words("Why no elements are shown"), "Axis 1 has 2 elements, so there is no index 7.");
    }

    void aDroppedPictureIsClassified() {
        Reader user;
        user.openGraph("g (float[N,3,4,4] x) => (float[N,3] y) { p = GlobalAveragePool(x) y = Flatten(p) }");
        QImage picture(60, 20, QImage::Format_RGB32);
        picture.fill(Qt::red);
        QPainter(&picture).fillRect(20, 0, 20, 20, Qt::blue);
        QVERIFY(picture.save(user.file("flag.png")));
        orFail(writeFile(user.file("labels.txt").toStdString(), "red\ngreen\n<b>blue</b>\n"));
        const auto classify = [&](const QString& resizing) {
            user.drop(user.file("flag.png"), user.titleOf("x"));
            user.choose("Resizing", resizing);
            user.clickControl("Run");
            const QTreeWidgetItem* best = user.control<QTreeWidget>("Top classes")->topLevelItem(0);
            return best->text(1) + " " + best->text(2);
        };
        QCOMPARE(classify("Stretch"), "class 0 ");
        user.drop(user.file("labels.txt"), user.titleOf("y"));
        QCOMPARE(classify("Crop the centre"), "class 2 <b>blue</b>");

        orFail(writeFile(user.file("broken.png").toStdString(), "no picture"));
        user.drop(user.file("broken.png"), user.titleOf("x"));
        QVERIFY(user.message().contains("broken.png"));
    }

    void boxesAreDrawnOnThePicture() {
        Reader user;
        user.openGraph(R"(g (float[1,3,32,32] x) => (float[1,3,4] boxes, float[1,3,3] scores)
            <float[1,3,4] b = {0.1, 0.1, 0.5, 0.5, 0.1, 0.1, 0.52, 0.5, 0.6, 0.6, 0.9, 0.9},
             float[1,3,3] s = {0, 0.9, 0.1, 0, 0.8, 0.2, 0.1, 0.2, 0.7}> { boxes = Identity(b) scores = Identity(s) })");
        QImage picture(8, 8, QImage::Format_RGB32);
        picture.fill(Qt::red);
        QVERIFY(picture.save(user.file("red.png")));
        orFail(writeFile(user.file("labels.txt").toStdString(), "dog\r\ncat\r\nhen\r\n"));
        user.drop(user.file("labels.txt"), user.titleOf("scores"));
        user.drop(user.file("red.png"), user.titleOf("x"));
        user.clickControl("Run");
        QCOMPARE(user.control<QWidget>("Findings")->accessibleDescription(), "cat, hen");
    }

    void aDroppedSoundIsResampled() {
        Reader user;
        user.openGraph("g (float[1,n] x) => (float y) { y = ReduceMean<keepdims = 0>(x) }");
        QByteArray wave = QByteArray::fromHex("52494646a40f000057415645666d74201000000001000200401f0000007d0000"
                                              "0400100064617461800f0000");
        wave += QByteArray::fromHex("00400000").repeated(992); // at 8 kHz, a half on the left and nothing on the right
        orFail(writeFile(user.file("hum.wav").toStdString(), wave.toStdString()));
        user.drop(user.file("hum.wav"), user.titleOf("x"));
        user.clickControl("Run");
        QCOMPARE(user.document().runner().loadedInputs().begin()->second.array().shape(), (Shape{1, 1984}));
        QVERIFY(std::abs(user.cell(0, 0).toDouble() - 0.25) < 0.01);

        orFail(writeFile(user.file("broken.wav").toStdString(), "no sound"));
        user.drop(user.file("broken.wav"), user.titleOf("x"));
        user.clickControl("Run");
        QVERIFY(user.message().contains("broken.wav"));
    }

    void aPromptIsSteppedAndStreamed() {
        Reader user;
        orFail(writeFile(user.file("tokenizer.json").toStdString(), R"({"pre_tokenizer": {"type": "BertPreTokenizer"},
            "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
            "added_tokens": [{"id": 3, "content": "[END]", "special": true}],
            "model": {"type": "WordPiece", "unk_token": "[END]", "vocab": {"a": 0, "b": 1, "c": 2, "[END]": 3}}})"));
        user.openGraph(R"(g (int64[1,n] input_ids) => (float[1,n,4] logits)
            <float[4,4] next = {0, 2, 1, 0,  0, 0, 2, 1,  0, 0, 1, 2,  2, 0, 0, 0}> { logits = Gather(next, input_ids) })");
        user.showPanel("Generate");
        auto* prompt = user.control<QPlainTextEdit>("Prompt");
        QTest::keyClicks(prompt, "a");
        user.clickControl("Step");
        QCOMPARE(user.message(), "");
        const auto* odds = user.control<QTreeWidget>("Next token");
        QCOMPARE(odds->topLevelItem(0)->text(0) + " " + odds->topLevelItem(0)->text(1), "·b 61.0%");
        user.clickRow("Next token", "·c");
        QCOMPARE(prompt->toPlainText(), "a c");
        user.clickControl("Back");
        user.clickControl("Generate");
        QCOMPARE(prompt->toPlainText(), "a b c [END]");

        orFail(writeFile(user.file("words.txt").toStdString(), "c a\n"));
        user.drop(user.file("words.txt"), user.titleOf("input_ids"));
        QCOMPARE(valuesText(user.document().runner().loadedInputs().begin()->second), "2 0");
    }

    void aPictureTakesItsInputsLayoutAndRange() {
        QImage picture(2, 2, QImage::Format_RGB32);
        picture.fill(qRgb(255, 0, 51));
        const auto firstElements = [&](const Shape& shape, const PictureOptions& options) {
            const auto layout = orFail(PictureLayout::of({ElementType::Float32, toDims(shape)}, {}));
            return *debug::briefText(pictureAsInput(ui::pixelsOf(picture), layout, options).part(0, {3}));
        };
        using enum PictureOptions::Range;
        QCOMPARE(firstElements({1, 2, 2, 3}, {.range = ImageNet}), "[2.249, -2.036, -0.9156]");
        QCOMPARE(firstElements({1, 2, 2, 3}, {.range = Bytes, .isBgr = true}), "[51, 0, 255]");
        QCOMPARE(firstElements({3, 2, 2}, {.range = MinusOneToOne}), "[1, 1, 1]");
        QCOMPARE(firstElements({1, 4}, {.range = Bytes}), "[82, 82, 82]");
        QVERIFY(!PictureLayout::of({ElementType::Float32, toDims(Shape{1, 5})}, {}));
    }

    void theReproducerOfANaNRunsInOnnxRuntime() {
        Reader user;
        user.openGraph(kHalfSoftmax);
        user.dropArray(floats({2}, {100, 1}).as(ElementType::Float16), "raw");
        user.click(user.titleOf("e"));
        user.press(Qt::Key_L, Qt::ShiftModifier);
        user.command("Extract Reproducer");
        QCOMPARE(opTypes(user.model()), "Exp ReduceSum Div");
        user.press(Qt::Key_E, Qt::ControlModifier);
        user.clickControl("Export…");
        user.chooseFile(user.file("reproducer.onnx"));
        QCOMPARE(QProcess::execute("python", {ui::qs(projectFile("tests/ui/run_in_onnxruntime.py")),
                                              user.file("reproducer.onnx"), user.file("y.npy")}),
                 0);
        QVERIFY(std::isnan(orFail(readValue(user.file("y.npy").toStdString())).array().toVector<float>()[0]));
    }

    void theFloat32TwinFindsClampedWeights() {
        Reader user;
        user.openGraph(
            "g (float16[2] x) => (float16[2] y) <float16[2] w = {31743, 15360}> { y = Mul(x, w) }"); // 65,504 and 1
        user.dropArray(floats({2}, {0.25, 1}).as(ElementType::Float16), "x");
        user.step();
        user.command("Compare with Float32");
        QCOMPARE_GT(user.debugger().errors().at(0), 0.1);
        QVERIFY2(user.message().contains("'w'"), qPrintable(user.message()));
    }

    void neighboursThatAreKeptInFloat32HaveNoCastsBetweenThem() {
        Reader user;
        user.openGraph("g (float16[2] x) => (float16[2] y) { [a] p = Exp(x) [b] q = Sqrt(p) [c] y = Log(q) }");
        for (const char* type : {"Exp", "Log", "Sqrt"}) {
            user.find(QString("type:") + type);
            user.command("Keep in Float32");
        }
        QCOMPARE(opTypes(user.model()), "Cast Exp Sqrt Log Cast");
    }

    void openSizesFollowThePictureThatIsGiven() {
        Reader user;
        user.openGraph("g (float[N,3,height,width] x) => (y) { y = Relu(x) }");
        QImage picture(60, 20, QImage::Format_RGB32);
        picture.fill(Qt::red);
        QVERIFY(picture.save(user.file("wide.png")));
        user.drop(user.file("wide.png"), user.titleOf("x"));
        user.clickControl("Run");
        QCOMPARE(user.document().runner().outcome()->outputs.begin()->second.array().shape(), (Shape{1, 3, 20, 60}));
        QCOMPARE(user.document().analysis().schedule()->sizes.values.at("width"), 60);
    }

    void openSizesFollowAFixedValue() {
        Reader user;
        user.openGraph("g (float[1,length] x) => (y) { y = Neg(x) }");
        user.click(user.titleOf("x"));
        user.fill("fixed value", "[[1, 2, 3]]");
        user.press(Qt::Key_F5);
        QVERIFY2(user.document().runner().outcome(), qPrintable(user.message()));
        QCOMPARE(valuesText(user.document().runner().outcome()->outputs.begin()->second), "-1 -2 -3");
        QCOMPARE(user.document().analysis().schedule()->sizes.values.at("length"), 3);
    }

    void breakpointsAndWatchesAreSaved() {
        Reader user;
        user.openOneNeuron();
        user.click(user.titleOf("z"));
        user.press(Qt::Key_F9);
        user.click(user.titleOf("m"));
        user.press(Qt::Key_W);
        user.press(Qt::Key_S, Qt::ControlModifier);
        user.press(Qt::Key_W, Qt::ControlModifier);
        user.open(user.file("neuron.onnx"));
        user.press(Qt::Key_F5);
        QCOMPARE(user.selectedOps(), "z");
        QVERIFY(user.words("Notes").startsWith("Watch: m = 1"));
    }
};

const bool kRegistered = registerSuite<DebuggingTest>();

} // namespace tensorloom::test

#include "debugging_test.moc"
