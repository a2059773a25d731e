// ONNX's own cases for each op, from the installed package, at their own tolerances.

#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "engine/onnx/value_file.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QDir>
#include <QJsonDocument>
#include <QJsonObject>
#include <QRegularExpression>

namespace tensorloom::test {
namespace {

struct Tolerance {
    double relative = 1e-3;
    double absolute = 1e-7;
};

bool agree(const Value& got, const Value& wanted, const Tolerance& tolerance) {
    if (got.kind() != wanted.kind())
        return false;
    if (wanted.kind() != Value::Kind::Tensor)
        return std::ranges::equal(got.items(), wanted.items(),
                                  [&](const Value& a, const Value& b) { return agree(a, b, tolerance); });
    if (ValueType::of(got) != ValueType::of(wanted) || !isFloat(wanted.element()))
        return got == wanted;
    // The cases in bfloat16 were cut off, where the standard rounds.
    const double relative = wanted.element() == ElementType::BFloat16 ? 0x1p-6 : tolerance.relative;
    return std::ranges::equal(got.array().toVector<double>(), wanted.array().toVector<double>(),
                              [&](double a, double b) {
                                  return a == b || (std::isnan(a) && std::isnan(b)) ||
                                         std::abs(a - b) <= tolerance.absolute + relative * std::abs(b);
                              });
}

void check(const QDir& folder) {
    QFile settings(folder.filePath("data.json"));
    const QJsonObject stated =
        QJsonDocument::fromJson(settings.open(QFile::ReadOnly) ? settings.readAll() : "").object();
    const Tolerance tolerance{stated["rtol"].toDouble(Tolerance{}.relative),
                              stated["atol"].toDouble(Tolerance{}.absolute)};
    const Snapshot model = orFail(openModel(folder.filesystemPath() / "model.onnx")).model;
    const auto read = [&](std::string_view stem, const std::vector<Declaration>& ports) {
        std::vector<Value> values;
        for (const Declaration& port : ports)
            values.push_back(orFail(readValue(
                folder.filesystemPath() / "test_data_set_0" / text("{}_{}.pb", stem, values.size()), port.type)));
        return values;
    };
    for (const auto& [output, got, wanted] :
         std::views::zip(model->main().outputs, run(model, read("input", fedInputs(*model))),
                         read("output", model->main().outputs)))
        if (!agree(got, wanted, tolerance))
            fail("'{}' differs.", (*model)[output.tensor].name);
}

} // namespace

class NodeCasesTest : public QObject {
    Q_OBJECT

private slots:
    void everyCaseHolds() {
        const QStringList leftOut{
            "^test_(bernoulli|training_dropout(_default)?(_mask)?$)", // they hold NumPy's own random draws
            "^test_dft_inverse",                                      // and NumPy's own rounding errors, around zero
            // The op table lists these as not running.
            "^test_(image_decoder|adagrad|adam|(nesterov_)?momentum)", "^test_flexattention(?!.*expanded)"};
        const QDir suite(qEnvironmentVariable("TENSORLOOM_NODE_CASES"));
        QStringList names = suite.entryList({"test_*"}, QDir::Dirs);
        names.removeIf(
            [pattern = QRegularExpression(leftOut.join('|'))](const QString& name) { return name.contains(pattern); });
        QVERIFY2(names.size() > 1000, "TENSORLOOM_NODE_CASES must name ONNX's backend/test/data/node; CTest sets it.");
        QStringList failures;
        for (const QString& name : names)
            if (const Result<void> checked = attempt([&] { check(suite.filePath(name)); }); !checked)
                failures << name + ": " + QString::fromStdString(checked.error().text());
        QVERIFY2(failures.isEmpty(), qPrintable(failures.join('\n')));
    }
};

const bool kRegistered = registerSuite<NodeCasesTest>();

} // namespace tensorloom::test

#include "node_cases_test.moc"
