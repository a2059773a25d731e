#include "engine/autodiff/gradients.h"
#include "engine/autodiff/recompute.h"
#include "engine/autodiff/rule.h"
#include "engine/export/save.h"
#include "engine/graph/queries.h"
#include "engine/rewrite/write_out.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/session.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "engine/training/setup_edits.h"
#include "engine/training/training_step.h"
#include "tests/engine/ops/cases.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QTemporaryDir>

namespace tensorloom::test {
namespace {

const Bindings kSizes{{"N", 2}, {"H", 7}, {"W", 6}, {"T", 5}};
constexpr const char* kTable = "../autodiff/rules.txt";

std::vector<TensorId> outputsOf(const Model& model) {
    return model.main().outputs | std::views::transform(&Declaration::tensor) | std::ranges::to<std::vector>();
}

OpCase inFloat32(OpCase row) {
    for (std::string* words : {&row.operands, &row.ops})
        *words = QString::fromStdString(*words)
                     .replace("double", "float")
                     .replace("to = 11", "to = 1")
                     .replace("dtype = 11", "dtype = 1")
                     .toStdString();
    return row;
}

class Probe {
public:
    explicit Probe(const Snapshot& model) : m_given(orFail(withRandomInputs(*model, {}, kSizes))) {
        for (auto& [input, value] : m_given) {
            const bool isPositive = (*model)[input].name.starts_with('p');
            value = drawn(value.array(), isPositive ? 0.2 : -1, isPositive ? 0.9 : 1);
            m_isNarrow = m_isNarrow || value.element() != ElementType::Float64;
        }
    }

    std::vector<Array> run(const Snapshot& model, const std::vector<TensorId>& wanted, const Values& given) const {
        const RunResult result = orFail(Session(model, opByOpBackend()).run({given, wanted}, {.threads = 1}));
        std::vector<Array> values;
        for (const TensorId tensor : wanted)
            values.push_back(orFail(result.value(tensor)).array());
        return values;
    }

    // With a random weighing of each of `results`, which is marked as a loss.
    Snapshot withLosses(const Snapshot& model, const std::vector<TensorId>& results, std::vector<TensorId>& losses) {
        ModelEdit edit(model);
        for (const auto& [result, value] : std::views::zip(results, run(model, results, m_given))) {
            if (!isFloat(value.type()))
                continue;
            const TensorId weights =
                edit.addWeights(model->mainGraph, edit.uniqueTensorName("weights"), store(drawn(value, -1, 1)));
            losses.push_back(edit.addTensor(model->mainGraph, edit.uniqueTensorName("loss")));
            edit.addOp(model->mainGraph, {.type = "Mul", .operands = {result, weights}, .results = {losses.back()}});
            annotate(edit.change(weights), [](TensorAnnotations& notes) { notes.trainable = false; });
            annotate(edit.change(losses.back()), [](TensorAnnotations& notes) { notes.isLoss = true; });
        }
        return edit.finish();
    }

    // The inputs' gradients, op by op.
    std::vector<Array> gradientsOf(const Snapshot& model) {
        std::vector<TensorId> losses;
        const Snapshot weighed = withLosses(model, outputsOf(*model), losses);
        const auto inputs = m_given | std::views::keys | std::ranges::to<std::vector>();
        const Gradients gradients = orFail(differentiate(weighed, {.losses = losses, .of = inputs}));
        std::vector<TensorId> wanted;
        for (const TensorId input : inputs)
            wanted.push_back(gradients.of.at(input));
        return run(gradients.model, wanted, m_given);
    }

    // The inputs become parameters. This is what one step of plain descent at a rate of 1 takes from each, on the fast
    // path. An op whose training mode is not the drawn one has a case for each, so its step is left without the update.
    std::vector<Array> descentOf(const Snapshot& model, bool recomputes, bool keepsDrawnMode) {
        std::vector<TensorId> losses;
        ModelEdit edit(withLosses(model, outputsOf(*model), losses));
        edit.setInputs(model->mainGraph, {});
        for (const auto& [input, value] : m_given) {
            edit.setData(input, store(value.array()));
            annotate(edit.change(input), [](TensorAnnotations& notes) { notes.trainable = true; });
        }
        const Snapshot trainable =
            orFail(setTrainingSetup(markRecomputed(edit.finish(), model->main().ops, recomputes),
                                    {.optimiser = TrainingSetup::Optimiser::Sgd, .rate = 1, .momentum = 0}));
        const TrainingStep step = orFail(makeTrainingStep(trainable, {.hasOptimiser = !keepsDrawnMode}));
        const Values state = keepsDrawnMode ? m_given : firstState(step);
        const RunResult result = orFail(Session(step.model(), cpuBackend()).run({state}));
        std::vector<Array> descents;
        for (const auto& [input, value] : m_given) {
            const auto update = std::ranges::find(step.updates, input, &StateUpdate::before);
            const Array made =
                orFail(result.value(keepsDrawnMode ? step.gradients.of.at(input) : update->after)).array();
            std::vector<double> descent = made.toVector<double>();
            if (!keepsDrawnMode)
                std::ranges::transform(value.array().toVector<double>(), descent, descent.begin(), std::minus());
            descents.push_back(Array::of(made.shape(), descent));
        }
        return descents;
    }

    // Checks the gradient of a random weighing of `results`, and returns the model that computes it.
    Gradients check(const Snapshot& model, const std::vector<TensorId>& results) {
        std::vector<TensorId> losses;
        const Snapshot weighed = withLosses(model, results, losses);
        const auto inputs = m_given | std::views::keys | std::ranges::to<std::vector>();
        const Gradients gradients = orFail(differentiate(weighed, {.losses = losses, .of = inputs}));
        if (const Shapes shapes = inferShapes(*gradients.model, {.bindings = kSizes}); !shapes.problems.empty())
            fail("{}", shapes.problems.front().text());
        if (const Shapes shapes = inferShapes(*gradients.model); shapes.firstError())
            fail("{}", shapes.firstError()->text());
        requireNear(sumOf(gradients.model, losses, m_given), sumOf(weighed, losses, m_given), "the loss");

        const Snapshot standard = orFail(withStandardOps(gradients.model));
        for (const TensorId input : inputs) {
            const Array direction = drawn(m_given.at(input).array(), -1, 1);
            const double step = m_isNarrow ? 1e-3 : 1e-6;
            const double expected = (sumOf(weighed, losses, moved(input, direction, step)) -
                                     sumOf(weighed, losses, moved(input, direction, -step))) /
                                    (2 * step);
            if (!gradients.of.contains(input)) {
                requireNear(0, expected, (*model)[input].name);
                continue;
            }
            for (const Snapshot& form : std::set{gradients.model, standard}) {
                const Array gradient = run(form, {gradients.of.at(input)}, m_given).front();
                if (ValueType::of(gradient) != ValueType::of(direction))
                    fail("The gradient of {} is {}.", (*model)[input].name, ValueType::of(gradient).text());
                const std::vector<double> slopes = gradient.toVector<double>();
                requireNear(std::inner_product(slopes.begin(), slopes.end(), direction.toVector<double>().begin(), 0.0),
                            expected, (*model)[input].name);
            }
        }
        return gradients;
    }

private:
    Array drawn(const Array& like, double low, double high) {
        Array array(ElementType::Float64, like.shape());
        std::ranges::generate(array.writable<double>(),
                              [&] { return std::uniform_real_distribution(low, high)(m_generator); });
        return array.as(like.type());
    }

    Values moved(TensorId input, const Array& direction, double step) const {
        std::vector<double> values = m_given.at(input).array().toVector<double>();
        std::ranges::transform(values, direction.toVector<double>(), values.begin(),
                               [&](double value, double by) { return value + step * by; });
        Values given = m_given;
        given[input] = Array::of(direction.shape(), values).as(direction.type());
        return given;
    }

    double sumOf(const Snapshot& model, const std::vector<TensorId>& losses, const Values& given) const {
        double sum = 0;
        for (const Array& loss : run(model, losses, given))
            sum = std::ranges::fold_left(loss.toVector<double>(), sum, std::plus());
        return sum;
    }

    void requireNear(double got, double expected, const std::string& what) const {
        if (!(std::abs(got - expected) <= (m_isNarrow ? 5e-3 : 2e-6) * (1 + std::abs(expected))))
            fail("For {}: {}, where {} is due.", what, got, expected);
    }

    std::mt19937_64 m_generator{7};
    Values m_given;
    bool m_isNarrow = false; // ONNX allows a few ops no float64
};

} // namespace

class GradientRulesTest : public QObject {
    Q_OBJECT

private slots:
    void everyRuleHasACase() {
        std::set<const autodiff::Rule*> covered;
        for (const OpCase& row : readCases(kTable)) {
            const Snapshot model = row.model();
            for (const OpId op : model->main().ops)
                covered.insert(autodiff::findRule((*model)[op]));
        }
        for (const autodiff::Rule& rule : autodiff::builtInRules())
            QVERIFY2(covered.contains(&rule) || rule.operands == 0, std::string(rule.type).c_str());
    }

    void agreesWithFiniteDifferences_data() {
        QTest::addColumn<OpCase>("row");
        for (const OpCase& row : readCases(kTable))
            QTest::newRow(row.place.substr(row.place.rfind('/') + 1).c_str()) << row;
    }
    void agreesWithFiniteDifferences() {
        QFETCH(OpCase, row);
        const Snapshot model = row.model();
        const Result<void> checked = attempt([&] {
            Probe probe(model);
            const Gradients first = probe.check(model, outputsOf(*model));
            ModelEdit edit(first.model);
            std::vector<TensorId> gradients;
            for (const Declaration& input : fedInputs(*model)) {
                gradients.push_back(first.of.at(input.tensor));
                addGradientOutput(edit, input.tensor, gradients.back());
            }
            const QTemporaryDir folder;
            orFail(exportModel(edit.finish(), folder.filePath("gradients.onnx").toStdString()));
            if (row.expected == "2")
                probe.check(first.model, gradients);
        });
        QVERIFY2(checked, checked ? "" : checked.error().text().c_str());
    }

    void trainingFollowsTheSameGradient_data() { agreesWithFiniteDifferences_data(); }
    void trainingFollowsTheSameGradient() {
        QFETCH(OpCase, row);
        const Snapshot exact = row.model();
        const Snapshot narrow = inFloat32(row).model();
        const bool hasModes = row.ops.contains("Dropout") || row.ops.contains("BatchNormalization");
        const std::vector<Array> expected = Probe(exact).gradientsOf(exact);
        for (const bool recomputes : {false, true})
            for (const auto& [got, due] :
                 std::views::zip(Probe(narrow).descentOf(narrow, recomputes, hasModes), expected))
                QVERIFY2(isClose(got, due.as(ElementType::Float64), 1e-3),
                         text("{}\nwhere this is due:\n{}", valuesText(got), valuesText(due)).c_str());
    }
};

const bool kRegistered = registerSuite<GradientRulesTest>();

} // namespace tensorloom::test

#include "gradient_rules_test.moc"
