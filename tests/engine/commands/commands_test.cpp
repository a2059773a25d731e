#include "engine/commands/edit.h"
#include "engine/graph/queries.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QDirIterator>
#include <QFile>
#include <QObject>
#include <QRegularExpression>

namespace tensorloom::test {
namespace {

Snapshot chain() {
    return parse("g (float[N, 4] x) => (float[N, 4] y) { a = Relu(x) b = Tanh(a) c = Relu(b) y = Neg(c) }");
}

std::string refusalOf(const Snapshot& model, const Edit& edit) {
    const Result<Snapshot> made = applyEdit(model, edit);
    return made ? "" : made.error().message;
}

} // namespace

class CommandsTest : public QObject {
    Q_OBJECT

private slots:
    void everyCommandHasANameOfItsOwnAndAHelp() {
        std::set<std::string_view> names;
        for (const Command& command : allCommands()) {
            QVERIFY2(names.insert(command.name).second, command.name.data());
            QVERIFY2(command.help.ends_with('.') && !command.title.empty(), command.name.data());
        }
    }

    // A misspelt name would otherwise show only when someone takes that path.
    void theProgramsNameOnlyCommandsThatExist() {
        static const QRegularExpression kUse(
            R"re((?:apply\w*\((?:\w+, )?\{|\bEdit(?: \w+)?\(|[{ ]\{)"([a-z]+_[a-z_]+)")re");
        int uses = 0;
        for (QDirIterator files(projectFile("ui").c_str(), {"*.cpp"}, QDir::Files, QDirIterator::Subdirectories);
             files.hasNext();) {
            QFile file(files.next());
            QVERIFY(file.open(QFile::ReadOnly));
            for (const QRegularExpressionMatch& use : kUse.globalMatch(QString(file.readAll()))) {
                QVERIFY2(attempt([&] { commandNamed(use.captured(1).toStdString()); }), qPrintable(use.captured(1)));
                ++uses;
            }
        }
        QVERIFY(uses > 50);
    }

    void targetsAreGivenByIdByNameOrBySearch() {
        const Snapshot model = chain();
        QCOMPARE(opTypes(*orFail(applyEdit(model, {"dissolve", std::array{producerOf(*model, "b")}}))),
                 "Relu Relu Neg");
        QCOMPARE(opTypes(*orFail(applyEdit(model, {"dissolve", std::array{"a", "b"}}))), "Relu Neg");
        QCOMPARE(opTypes(*orFail(applyEdit(model, {"replace", "type:Relu", "Sigmoid"}))), "Sigmoid Tanh Sigmoid Neg");
    }

    void badArgumentsAreRefusedByName() {
        const Snapshot model = chain();
        const Snapshot shorter = orFail(applyEdit(model, {"dissolve", "b"}));
        QCOMPARE(refusalOf(model, {"explode"}), "There is no command named 'explode'.");
        QCOMPARE(refusalOf(model, {"simplify", 1}), "The command simplify takes 0 arguments.");
        QCOMPARE(refusalOf(model, {"mark_output", "z"}), "There is no tensor named 'z'.");
        QCOMPARE(refusalOf(model, {"remove", "type:Conv"}), "Nothing is named or found by 'type:Conv'.");
        QCOMPARE(refusalOf(shorter, {"rename_op", producerOf(*model, "b"), "n"}), "That op is no longer in the graph.");
        QCOMPARE(refusalOf(model, {"set_phase", "a", "soon"}), "'soon' is not a whole number.");
        QCOMPARE(refusalOf(model, {"set_policy", "fast"}), "'fast' is none of memory, creation and file.");
        QCOMPARE(refusalOf(model, {"set_training", oneField("speed", 1)}), "There is no setting named 'speed'.");
    }

    void settingsChangeFieldByField() {
        Snapshot model = orFail(applyEdit(chain(), {"set_training", oneField("epochs", "1e3")}));
        model = orFail(applyEdit(model, {"set_training", oneField("optimiser", "SGD")}));
        QCOMPARE(trainingSetupOf(*model).epochs, 1000);
        QCOMPARE(trainingSetupOf(*model).optimiser, TrainingSetup::Optimiser::Sgd);
        model = orFail(applyEdit(model, {"set_training", oneField("epochs", "")}));
        QCOMPARE(trainingSetupOf(*model).epochs, TrainingSetup().epochs);
    }

    void weightsAndCallsFollowWithoutTheEditor() {
        const Snapshot start = chain();
        const Made dense = orFail(
            applyEdits(start, std::array{Edit("add", "Dense", placementAfter(*start, tensorNamed(*start, "a")))}));
        const OpId layer = dense.parts.begin()->op;
        const Snapshot wider = orFail(applyEdit(dense.model, {"set_shape", "x", "N, 9"}));
        QVERIFY(std::ranges::contains((*wider)[(*wider)[layer].operand(1)].data->shape(), 9));

        const Made call = orFail(applyEdits(start, std::array{Edit("make_function", std::array{"b", "c"}, "Block")}));
        const Graph& inside = (*call.model)[call.model->functions.at(0).graph];
        const Snapshot more =
            orFail(applyEdit(call.model, {"mark_output", (*call.model)[inside.ops.front()].result(0)}));
        QCOMPARE((*more)[call.parts.begin()->op].results.size(), 2);
    }
};

const bool kRegistered = registerSuite<CommandsTest>();

} // namespace tensorloom::test

#include "commands_test.moc"
