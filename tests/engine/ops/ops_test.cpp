#include "engine/graph/queries.h"
#include "engine/ops/expansion.h"
#include "engine/ops/op_table.h"
#include "engine/rewrite/change_opset.h"
#include "engine/runtime/session.h"
#include "engine/shapes/inference.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "tests/engine/ops/cases.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QFile>

#include <numbers>

namespace tensorloom::test {
namespace {

const Bindings kSizes{{"N", 2}, {"H", 7}, {"W", 6}, {"T", 5}};
const Bindings kOtherSizes{{"N", 3}, {"H", 12}, {"W", 8}, {"T", 4}};

void addRows(const std::string& table) {
    QTest::addColumn<OpCase>("row");
    for (const OpCase& row : readCases(table))
        QTest::newRow(row.place.c_str()) << row;
}

std::string typeText(const Value& value) {
    std::vector<std::string> items;
    for (const Value& item : value.items())
        items.push_back("[" + typeText(item) + "]");
    return value.kind() == Value::Kind::Tensor ? ValueType::of(value).text() : joined(items, " ");
}

std::string describeAll(const std::vector<Value>& values, std::string (*describeOne)(const Value&)) {
    std::vector<std::string> parts;
    std::ranges::transform(values, std::back_inserter(parts), describeOne);
    return joined(parts, "; ");
}

bool isSame(const Value& a, const Value& b) {
    return a.kind() == Value::Kind::Tensor ? isClose(a.array(), b.array())
                                           : std::ranges::equal(a.items(), b.items(), isSame);
}

bool isAsWritten(const Array& got, const QString& written) {
    std::vector<std::string> words;
    for (const QString& word : written.split(' '))
        words.push_back(word.toStdString());
    if (!isFloat(got.type()))
        return valuesText(got) == written.toStdString();
    return isClose(got.as(ElementType::Float64).reshaped({got.size()}), Array::list(words).as(ElementType::Float64),
                   1e-6);
}

bool dependsOnData(const Dim& dim, const Shapes& shapes) {
    return std::ranges::any_of(
        shapes.symbols, [&](const SymbolInfo& symbol) { return symbol.op && dim.symbols().contains(symbol.name); });
}

} // namespace

class OpsTest : public QObject {
    Q_OBJECT

private slots:
    void everyRecordHasACase() {
        std::set<const OpDef*> covered;
        for (const OpCase& row : readCases("shapes.txt")) {
            const Snapshot model = row.model();
            for (const OpId op : model->main().ops)
                covered.insert(findOpDef((*model)[op].domain, (*model)[op].type));
        }
        for (const OpDef& def : allOps())
            QVERIFY2(covered.contains(&def), std::string(def.name).c_str());
    }

    void everyVersionOfEveryStandardOpCanRun() {
        for (const OpSchema* newest : newestSchemas({})) {
            const OpDef* def = findOpDef({}, newest->name);
            QVERIFY2(def || newest->name == "ImageDecoder", newest->name.c_str());
            for (int64_t opset = 7; def && opset <= newestOpset(); ++opset)
                if (const OpSchema* schema = findSchema({}, def->name, opset))
                    QVERIFY2(def->evaluate || hasBody({.schema = schema, .def = def}),
                             text("{} at {}", def->name, opset).c_str());
        }
    }

    void formulasGiveTheKernelsShapes_data() { addRows("shapes.txt"); }
    void formulasGiveTheKernelsShapes() {
        QFETCH(OpCase, row);
        const Snapshot model = row.model();
        QCOMPARE(problemsOf(*model), "");
        QCOMPARE(describeAll(orFail(runAt(model, kSizes)), typeText), row.expected);

        const Shapes shapes = inferShapes(*model);
        for (const Bindings& sizes : {kSizes, kOtherSizes}) {
            const std::vector<Value> outputs = orFail(runAt(model, sizes));
            for (size_t i = 0; i < outputs.size(); ++i) {
                ValueType type = shapes.type(model->main().outputs[i].tensor);
                QVERIFY(type.isKnown() && (type.dims || !type.isTensor()));
                for (size_t axis = 0; type.dims && axis < type.dims->size(); ++axis) {
                    Dim& dim = (*type.dims)[axis];
                    dim = dim.substitute(sizes);
                    QVERIFY2(dim.number() || dependsOnData(dim, shapes) || !type.isTensor(), type.text().c_str());
                }
                QVERIFY2(fits(outputs[i], type), type.text().c_str());
            }
        }
    }

    void theFastPathGivesTheKernelsValues_data() { addRows("shapes.txt"); }
    void theFastPathGivesTheKernelsValues() {
        QFETCH(OpCase, row);
        const Snapshot model = row.model();
        const std::vector<Value> inputs = inputsAt(*model, kSizes);
        const std::vector<Declaration> declared = fedInputs(*model);
        RunRequest request;
        for (const auto& [input, value] : std::views::zip(declared, inputs))
            request.given[input.tensor] = value;
        const RunResult result = orFail(Session(model, cpuBackend()).run(request));
        const std::vector<Value> wanted = run(model, inputs);
        for (const auto& [output, value] : std::views::zip(model->main().outputs, wanted))
            QVERIFY(isSame(orFail(result.value(output.tensor)), value));
    }

    void anotherOpsetGivesTheSameValuesOrARefusal_data() { addRows("shapes.txt"); }
    void anotherOpsetGivesTheSameValuesOrARefusal() {
        QFETCH(OpCase, row);
        const Snapshot model = row.model();
        const std::vector<Value> inputs = inputsAt(*model, kSizes);
        const std::vector<Value> wanted = run(model, inputs);
        const std::string& type = (*model)[model->main().ops.back()].type;
        for (int64_t opset = 7; opset <= newestOpset(); ++opset) {
            if (opset != 7 && findSchema({}, type, opset) == findSchema({}, type, opset - 1))
                continue;
            const Result<Snapshot> changed = changeOpset(model, opset);
            // Statistics per element, and Scan's batch axis, ended with opset 8.
            const bool mustRise = opset > row.opset && !row.ops.contains("spatial = 0") && row.opset != 8;
            QVERIFY2(changed || !mustRise, changed ? "" : changed.error().text().c_str());
            // A body draws other random numbers than the kernel that it replaces.
            if (changed && type != "Bernoulli")
                QVERIFY2(std::ranges::equal(run(*changed, inputs), wanted, isSame), text("at {}", opset).c_str());
        }
    }

    void givesTheValuesWorkedOutByHand_data() { addRows("values.txt"); }
    void givesTheValuesWorkedOutByHand() {
        QFETCH(OpCase, row);
        const std::vector<Value> outputs = run(row.model());
        QVERIFY2(
            std::ranges::equal(outputs, QString::fromStdString(row.expected).split("; "), isAsWritten, &Value::array),
            describeAll(outputs, valuesText).c_str());
    }

    void saysWhatIsWrong_data() { addRows("problems.txt"); }
    void saysWhatIsWrong() {
        QFETCH(OpCase, row);
        const Snapshot model = row.model();
        const Result<std::vector<Value>> outputs = runAt(model, kSizes);
        QVERIFY(!outputs);
        QVERIFY2(outputs.error().message.contains(row.expected), outputs.error().message.c_str());
        QCOMPARE(outputs.error().op, model->main().ops.back());
    }

    void olderOpsetsGetWhatTheyCanSay() {
        const auto lowered = [](const std::string& operands, const std::string& ops, int64_t opset) {
            return orFail(changeOpset(OpCase{.opset = 21, .operands = operands, .ops = ops}.model(), opset));
        };
        QCOMPARE(opTypes(*lowered("float[N,3] a; float[3] b", "y = Sum(a, b, b)", 7)), "Add Add");
        QCOMPARE(opTypes(*lowered("float[N,3] x; float[2] scales = {1, 2}", "y = Resize(x, , scales)", 7)), "Upsample");
        QVERIFY(
            !opTypes(*lowered("float[N,4,T] x; float[4] s", "y = GroupNormalization <num_groups = 2> (x, s, s)", 18))
                 .contains("GroupNormalization"));
        const Snapshot joined = lowered("float[N,3] x", "y = Concat <axis = -1> (x, x)", 10);
        QCOMPARE(attributeText((*joined)[producerOf(*joined, "y")].attributes.at(0).value), "1");
    }

    void countsMultiplyAdds() {
        const auto cost = [](const std::string& operands, const std::string& ops) {
            const Snapshot model = OpCase{.opset = 23, .operands = operands, .ops = ops}.model();
            return inferShapes(*model).multiplyAdds[model->main().ops.back().index].evaluate(kSizes);
        };
        QCOMPARE(cost("float[N,4,H] x; float[6,2,3] w", "y = Conv <group = 2> (x, w)"), 2 * 6 * 5 * 2 * 3);
        QCOMPARE(cost("float[T,N,3] x; float[1,16,3] w; float[1,16,4] r", "y = LSTM <hidden_size = 4> (x, w, r)"),
                 5 * 2 * 16 * (3 + 4));
        QCOMPARE(cost("float[N,4,T,3] q; float[N,2,H,3] k; float[N,2,H,8] v", "y = Attention(q, k, v)"),
                 2 * 4 * 5 * 7 * (3 + 8));
        QCOMPARE(cost("float[N,3] a; float[3,H] b; float[H,W] c", R"(y = Einsum <equation = "ij,jk,kl"> (a, b, c))"),
                 2 * 3 * 7 + 2 * 7 * 6);
        QCOMPARE(cost("float[N,T,3] x; float[3,12] w", "y = com.microsoft.Attention <num_heads = 2> (x, w)"),
                 2 * 5 * (3 * 12 + 5 * (4 + 4)));
        QCOMPARE(
            cost("float[N,T,16] x; int32[N] last; int32 total = {9}",
                 "y = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1> (x, , , , , last, total)"),
            2 * 2 * 5 * 9 * (4 + 4));
        QCOMPARE(cost("float[N,3] x; int8[3,4] w; float s", "y = com.microsoft.DynamicQuantizeMatMul(x, w, s)"),
                 2 * 3 * 4);
    }

    void aRegularExpressionCopesWithLongText() {
        const OpCase row{
            .opset = 21, .operands = "string[2] x", .ops = R"(y = RegexFullMatch <pattern = "(a|aa)*b"> (x))"};
        const std::string run(200'000, 'a');
        QCOMPARE(valuesText(test::run(row.model(), {Array::list<std::string>({run + "b", run})})[0]), "true false");
    }

    void theManualListsTheRecords() {
        QFile manual(QString::fromStdString(projectFile("docs/ops.md")));
        QVERIFY(manual.open(QIODevice::ReadOnly | QIODevice::Text));
        QVERIFY2(manual.readAll().endsWith(opTableMarkdown()),
                 "docs/ops.md must end with what `tensorloom-cli ops` prints.");
    }

    void aTransformOfAnyLengthFindsItsOneFrequency() {
        for (const int64_t length : {1, 2, 60, 37, 2 * 101}) {
            std::vector<float> wave;
            for (int64_t time = 0; time < length; ++time) {
                const double angle = 2 * std::numbers::pi * static_cast<double>(time) / static_cast<double>(length);
                wave.append_range(std::array{static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
            }
            std::vector<float> peak(wave.size());
            peak[2 * (1 % length)] = static_cast<float>(length);
            const std::vector<Value> made =
                run(parse("g (float[1,n,2] x) => (y, back) { y = DFT(x) back = DFT <inverse = 1> (y) }"),
                    {floats({1, length, 2}, wave)});
            QVERIFY(isClose(made[0].array(), floats({1, length, 2}, peak)));
            QVERIFY(isClose(made[1].array(), floats({1, length, 2}, wave)));
        }
    }
};

const bool kRegistered = registerSuite<OpsTest>();

} // namespace tensorloom::test

#include "ops_test.moc"
