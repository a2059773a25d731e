#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "engine/outline/outlining.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"
#include "tests/ui/user.h"

#include <QComboBox>
#include <QSlider>
#include <QTreeWidget>

namespace tensorloom::test {
namespace {

std::string tower(int layers) {
    std::string weights;
    std::string body;
    for (int layer = 0; layer < layers; ++layer) {
        weights += text("{}float[2,2] w{} = {{1, {}, -1, 0.5}}", layer == 0 ? "" : ", ", layer, layer);
        body += text("[dense{0}] a{0} = MatMul(x{0}, w{0}) [act{0}] b{0} = Relu(a{0}) [flip{0}] c{0} = Neg(b{0}) "
                     "[sum{0}] x{1} = Add(c{0}, x{0}) ",
                     layer, layer + 1);
    }
    return text("g (float[n,2] x0) => (float[n,2] x{}) <{}> {{ {} }}", layers, weights, body);
}

std::vector<std::string> functionOps(const Model& model) {
    std::vector<std::string> functions;
    for (const Function& function : model.functions) {
        std::vector<std::string> types;
        for (const OpId op : model[function.graph].ops)
            types.push_back(model[op].type);
        functions.push_back(joined(types, " "));
    }
    return functions;
}

std::string callName(const User& user, int number) {
    return user.model()[user.model().main().ops.at(number)].name;
}

void outlineTower(User& user) {
    user.openGraph(tower(3));
    user.command("Outline All Repeats");
    user.command("Frame All");
}

void enter(User& user, const std::string& call) {
    user.click(user.titleOf(call));
    user.press(Qt::Key_Return);
}

void swapActivation(User& user) {
    user.click(user.titleOf("relu"));
    user.press(Qt::Key_R);
    user.type("tanh");
}

} // namespace

class FunctionsTest : public QObject {
    Q_OBJECT

private slots:
    void oneEditSwapsTheActivationOfEveryInstance() {
        User user;
        user.openGraph(tower(3));
        const std::string original = orFail(encodeModel(user.model()));
        user.showPanel("Repeats");
        user.clickRow("Repeats", user.control<QTreeWidget>("Repeats")->topLevelItem(0)->text(0));
        user.clickControl("Make Function");
        QCOMPARE(user.model().main().ops.size(), 3);
        enter(user, callName(user, 0));
        QCOMPARE(user.box("matmul").rows.size(), 1);
        swapActivation(user);
        QCOMPARE(joined(functionOps(user.model())), "MatMul Tanh Neg Add");
        QCOMPARE(problemsOf(user.model()), "");
        user.press(Qt::Key_Z, Qt::ControlModifier);
        user.press(Qt::Key_Z, Qt::ControlModifier);
        QVERIFY(user.document().graph() == user.model().mainGraph);
        QVERIFY(orFail(encodeModel(user.model())) == original);
    }

    void aDetachedCallIsEditedAlone() {
        User user;
        outlineTower(user);
        user.click(user.titleOf(callName(user, 1)));
        user.clickControl("Detach");
        enter(user, callName(user, 1));
        swapActivation(user);
        QCOMPARE(joined(functionOps(user.model())), "MatMul Relu Neg Add, MatMul Tanh Neg Add");
        user.command("Inline All");
        QCOMPARE(opTypes(user.model()), "MatMul Relu Neg Add MatMul Tanh Neg Add MatMul Relu Neg Add");
    }

    void aChangedCopyDropsOutAndTheThresholdHidesSmallSavings() {
        User user;
        user.openGraph(tower(3));
        const auto blocks = [&] { return user.canvas().scene()->repeats->blocks; };
        QCOMPARE(blocks().at(0).count(), 3);
        user.click(user.titleOf("act2"));
        user.press(Qt::Key_Delete, Qt::ControlModifier);
        QCOMPARE(blocks().at(0).count(), 2);
        user.showPanel("Repeats");
        QTest::keyClick(user.control<QSlider>("Threshold"), Qt::Key_End);
        user.settle();
        QVERIFY(blocks().empty());
    }

    void aLayerAddedInsideGivesEachCallItsOwnWeights() {
        User user;
        outlineTower(user);
        enter(user, callName(user, 0));
        user.click(user.titleOf("relu"));
        user.addAfterSelection("dense 5");
        user.addAfterSelection("dense 2");
        QCOMPARE(problemsOf(user.model()), "");
        QCOMPARE(user.model().main().weights.size(), 3 * 5);
        const auto weightsOf = [&](int call) {
            return user.model()[user.model()[user.model().main().ops[call]].operand(4)].data;
        };
        QCOMPARE(shapeText(weightsOf(2)->shape()), "5×2");
        QVERIFY(*weightsOf(0)->load() != *weightsOf(1)->load());

        user.click(user.titleOf("dense"));
        user.fill("outputs", "7");
        QCOMPARE(shapeText(weightsOf(2)->shape()), "7×2");
        QCOMPARE(run(user.document().snapshot()).size(), 1);
        user.click(user.titleOf("dense"));
        user.press(Qt::Key_Delete, Qt::ControlModifier);
        QCOMPARE(user.model().main().weights.size(), 3 * 3);
        QCOMPARE(problemsOf(user.model()), "");
    }

    void pastingSharesAFunctionAndCopiesWeightsInsideOne() {
        User user;
        outlineTower(user);
        const auto duplicate = [&](const std::string& name) {
            user.click(user.titleOf(name));
            user.press(Qt::Key_C, Qt::ControlModifier);
            user.press(Qt::Key_V, Qt::ControlModifier | Qt::ShiftModifier);
            user.command("Frame All");
        };
        duplicate(callName(user, 1));
        QCOMPARE(user.model().main().ops.size(), 4);
        QCOMPARE(user.model().functions.size(), 1);
        enter(user, callName(user, 0));
        duplicate("matmul");
        QCOMPARE(joined(functionOps(user.model())), "MatMul Relu Neg Add MatMul");
        QCOMPARE(user.model().main().weights.size(), 4 * 2);
        QCOMPARE(problemsOf(user.model()), "");
    }

    void callsFollowTheirFunctionsInputsAndOutputs() {
        User user;
        outlineTower(user);
        enter(user, callName(user, 0));
        const auto lastCall = [&] { return user.model()[user.model().main().ops.back()]; };
        user.click(user.titleOf("relu"));
        user.press(Qt::Key_O);
        QCOMPARE(lastCall().results.size(), 2);
        user.press(Qt::Key_Delete);
        QCOMPARE(lastCall().results.size(), 1);
        user.addAt({60, 200}, "input");
        QCOMPARE(lastCall().operands.size(), 3);
        user.press(Qt::Key_Delete);
        QCOMPARE(lastCall().operands.size(), 2);
        QCOMPARE(problemsOf(user.model()), "");
    }

    void shapesAreThoseOfTheChosenCall() {
        User user;
        user.openGraph("g (float[2] p, float[3] q) => (float[2] y, float[3] z) { [first] y = local.F(p) [second] z = "
                       "local.F(q) }" +
                       function("F (a) => (b) { [flip] b = Neg(a) }"));
        enter(user, "first");
        QCOMPARE(user.shapeAfter("flip"), "2");
        QTest::keyClick(user.control<QComboBox>("Call site"), Qt::Key_Down);
        user.settle();
        QCOMPARE(user.shapeAfter("flip"), "3");
    }

    void thePaletteCallsAFunctionButNotFromItself() {
        User user;
        outlineTower(user);
        const QString entry = ui::qs(user.model().functions[0].name + " (function)");
        user.showPanel("Ops");
        user.click(user.titleOf(callName(user, 2)));
        user.clickRow("Ops", entry);
        QTest::keyClick(user.control<QTreeWidget>("Ops"), Qt::Key_Return);
        user.settle();
        QCOMPARE(user.model().main().ops.size(), 4);
        QCOMPARE(user.model().main().weights.size(), 4);
        QCOMPARE(problemsOf(user.model()), "");

        user.command("Frame All");
        enter(user, callName(user, 0));
        user.click(user.titleOf("relu"));
        user.addAfterSelection(entry);
        QVERIFY(user.message().contains("may not call itself"));
        QCOMPARE(joined(functionOps(user.model())), "MatMul Relu Neg Add");
    }

    void aPathOutAndBackIsRefusedAndSelected() {
        User user;
        user.openGraph(tower(1));
        user.click(user.titleOf("dense0"));
        user.click(user.titleOf("flip0"), Qt::ShiftModifier);
        user.press(Qt::Key_G, Qt::ControlModifier);
        QVERIFY(user.message().contains("MatMul 'dense0' → Relu 'act0' → Neg 'flip0'"));
        QCOMPARE(user.selectedOps(), "dense0 act0 flip0");
        user.press(Qt::Key_G, Qt::ControlModifier);
        QCOMPARE(opTypes(user.model()), "Block Add");
        user.press(Qt::Key_G, Qt::ControlModifier | Qt::AltModifier);
        QCOMPARE(user.selectedOps(), "dense0 act0 flip0");
    }

    void aSelectionBecomesABranchThatCanBeEntered() {
        User user;
        user.openGraph(tower(1));
        user.click(user.titleOf("act0"));
        user.command("Make Conditional");
        user.clickControl("Make If");
        QCOMPARE(opTypes(user.model()), "MatMul If Neg Add");
        enter(user, "if");
        QCOMPARE(user.box("a0").kind, layout::BoxKind::Input);
        user.click(user.titleOf("act0"));
        user.addAfterSelection("sin");
        QCOMPARE(user.model()[user.document().graph()].ops.size(), 2);
        QCOMPARE(problemsOf(user.model()), "");
    }

    void exportAsksWhetherToInline() {
        User user;
        outlineTower(user);
        user.press(Qt::Key_E, Qt::ControlModifier);
        QTest::keyClick(user.control<QComboBox>("Functions"), Qt::Key_Down);
        user.clickControl("Export…");
        user.chooseFile(user.file("flat.onnx"));
        const Snapshot flat = orFail(openModel(user.file("flat.onnx").toStdString())).model;
        QVERIFY(flat->functions.empty());
        QCOMPARE(storedOpCount(*flat), 12);
        QCOMPARE(user.model().functions.size(), 1);
    }
};

const bool kRegistered = registerSuite<FunctionsTest>();

} // namespace tensorloom::test

#include "functions_test.moc"
