#include "engine/base/platform.h"
#include "engine/commands/command_docs.h"
#include "engine/commands/recipe.h"
#include "engine/examples/examples.h"
#include "engine/onnx/model_file.h"
#include "tests/support/graphs.h"
#include "tests/support/meddler.h"
#include "tests/support/suites.h"

namespace tensorloom::test {
namespace {

// As an exporter writes it, counting from `first`.
Snapshot exportFrom(int first, const char* more = "") {
    return parse(text(
        R"(g (float[n,2] x) => (float[n,2] y) <float[2,2] val_{0} = {{1,2,3,4}}, float[2,2] val_{1} = {{4,3,2,1}}> {{
        [node_MatMul_{0}] t_{0} = MatMul(x, val_{0})  [node_Relu_{0}] r_{0} = Relu(t_{0})
        [node_MatMul_{1}] t_{1} = MatMul(r_{0}, val_{1})  [node_Relu_{1}] r_{1} = Relu(t_{1}) {2} [head] y = Softmax(r_{1}) }})",
        first, first + 1, more));
}

std::string recipeWith(const std::string& steps, const std::string& assertions = "") {
    return text(R"({{"tensorloom_recipe": 1, "steps": [{}], "assert": {{{}}}}})", steps, assertions);
}

std::string refusalOf(const std::string& recipe) {
    const Result<Made> made = replay(exportFrom(1), recipe);
    return made ? "" : made.error().text();
}

} // namespace

class RecipeTest : public QObject {
    Q_OBJECT
private slots:
    void theRecipeOfRandomEditsGivesTheSameFile() {
        int steps = 0;
        for (uint32_t seed = 0; seed < 120; ++seed) {
            const Snapshot start = orFail(decodeModel(orFail(encodeModel(*allExamples()[seed % 3].build()))));
            Snapshot model = start;
            std::vector<DoneEdits> history;
            Meddler meddler(seed);
            for (int tries = 0; tries < 30; ++tries) {
                const Edit edit = meddler.editFor(model);
                if (const Result<Snapshot> next = applyEdit(model, edit))
                    history.push_back({std::exchange(model, *next), {edit}});
            }
            steps += static_cast<int>(history.size());
            Snapshot again = start;
            for (const DoneEdits& done : history) {
                const std::string recipe = orFail(recipeOf({&done, 1}));
                const Result<Made> made = replay(again, recipe, {.provesRewrites = false});
                QVERIFY2(made, text("Seed {}: {}\n{}", seed, made ? "" : made.error().text(), recipe).c_str());
                again = made->model;
                const Snapshot wanted = &done == &history.back() ? model : (&done + 1)->before;
                QVERIFY2(orFail(encodeModel(*again)) == orFail(encodeModel(*wanted)),
                         text("Seed {}: {}", seed, recipe).c_str());
            }
        }
        QVERIFY(steps > 1000);
    }

    void itFollowsNumbersThatHaveShifted() {
        const Snapshot first = exportFrom(1);
        const std::vector<Edit> edits{{"replace", std::array{producerOf(*first, "r_2")}, "Tanh"},
                                      {"mark_output", tensorNamed(*first, "t_2")},
                                      {"rename_tensor", tensorNamed(*first, "val_2"), "last"}};
        const std::string recipe = orFail(recipeOf(std::array{DoneEdits{first, edits}}));
        const Snapshot second = orFail(replay(exportFrom(2), recipe)).model;
        QCOMPARE(opTypes(*second), "MatMul Relu MatMul Tanh Softmax");
        QCOMPARE(second->main().outputs.back().tensor, tensorNamed(*second, "t_3"));
        QCOMPARE((*second)[producerOf(*second, "t_3")].operand(1), tensorNamed(*second, "last"));
        QVERIFY(replay(exportFrom(1, "more = MatMul(r_2, val_1) other = Relu(more)"), recipe)
                    .error()
                    .text()
                    .starts_with("Step 1, replace: The Relu"));
    }

    void aStepThatFindsNothingOrTooMuchStops() {
        const auto bypassing = [](const std::string& ops) {
            return refusalOf(
                recipeWith(R"({"command": "simplify"}, {"command": "bypass", "arguments": {"ops": )" + ops + "}}"));
        };
        QCOMPARE(bypassing(R"({"$search": "type:Relu", "count": 2})"), "");
        QCOMPARE(bypassing(R"({"$search": "type:Relu", "count": 1})"),
                 "Step 2, bypass: 'type:Relu' finds 2, and should find 1.");
        QCOMPARE(bypassing(R"("type:Conv")"), "Step 2, bypass: Nothing is named or found by 'type:Conv'.");
        QVERIFY(bypassing(R"({"$layer": "Dense"})").contains("2 layers"));
        QVERIFY(
            refusalOf(
                recipeWith(R"({"command": "rename_op", "arguments": {"op": {"$search": "type:Relu"}, "name": "r"}})"))
                .contains("is given 2"));
    }

    void assertionsHaveToHold() {
        QCOMPARE(refusalOf(recipeWith("", R"("no_problems": true, "max_peak_bytes": 1000, "min_sqnr_db": 100)")), "");
        QVERIFY(refusalOf(recipeWith("", R"("max_peak_bytes": 4)")).contains("may be 4"));
        QVERIFY(refusalOf(recipeWith(R"({"command": "bypass", "arguments": {"ops": "head"}})", R"("min_sqnr_db": 30)"))
                    .contains("30 are needed"));
        QVERIFY(refusalOf(recipeWith(R"({"command": "set_shape", "arguments": {"tensor": "x", "shape": "n, 3"}})",
                                     R"("no_problems": true)"))
                    .contains("problem"));
    }

    void whatIsNoRecipeIsRefused() {
        for (
            const std::string& recipe :
            {std::string("[]"), std::string("{"), std::string(100'000, '['), std::string(R"({"tensorloom_recipe": 2})"),
             recipeWith("7"), recipeWith(R"({"command": "rm"})"),
             recipeWith(R"({"command": "simplify", "arguments": {"hard": true}})"),
             recipeWith(R"({"command": "apply", "arguments": {"recipe": "{}"}})"), recipeWith("", R"("min_sqnr": 3)"),
             recipeWith(R"({"command": "import_weights", "arguments": {"weights": "val_1",
                             "elements": {"$array": "float32", "shape": [2, 2], "base64": "AAAA"}}})"),
             recipeWith(
                 R"({"command": "remove", "arguments": {"parts": [{"$wire": {"$tensor": "x"}, "to": {"$op": "head"}, "operand": 9}]}})")})
            QVERIFY2(!refusalOf(recipe).empty(), recipe.substr(0, 200).c_str());
    }

    void namesStayTextInPython() {
        const Snapshot model = exportFrom(1);
        const DoneEdits done{model,
                             {{"rename_op", producerOf(*model, "y"), "a\")\nimport os"},
                              {"move_readers", tensorNamed(*model, "y"), tensorNamed(*model, "x")}}};
        QCOMPARE(orFail(pythonOf(orFail(recipeOf({&done, 1})))),
                 "model = model.rename_op(op=\"head\", name=\"a\\\")\\nimport os\")\nmodel = "
                 "model.move_readers(from_=\"y\", to=\"x\")\n");
    }

    void theGeneratedFilesAreCurrent() {
        QVERIFY2(orFail(MappedFile::open(projectFile("docs/commands.md")))->bytes() == commandsAsMarkdown(),
                 "Run `tensorloom-cli commands > docs/commands.md`.");
        QVERIFY2(orFail(MappedFile::open(projectFile("bindings/python/tensorloom/_commands.py")))->bytes() ==
                     commandsAsPython(),
                 "Run `tensorloom-cli commands --python > bindings/python/tensorloom/_commands.py`.");
    }
};

const bool kRecipeRegistered = registerSuite<RecipeTest>();

} // namespace tensorloom::test

#include "recipe_test.moc"
