// The published figures stand in docs/ipu.md, each with the cost model's error. This keeps those errors true.

#include "tests/engine/targets/ipu/networks.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QFile>
#include <QRegularExpression>

namespace tensorloom::test {
namespace {

// The cells of each table row that starts so.
QList<QStringList> rowsStartingWith(const QString& start) {
    QFile page(QString::fromStdString(projectFile("docs/ipu.md")));
    if (!page.open(QIODevice::ReadOnly))
        fail("docs/ipu.md cannot be read.");
    QList<QStringList> rows;
    for (const QString& line : QString(page.readAll()).split('\n'))
        if (line.startsWith("| " + start))
            rows << line.split('|', Qt::SkipEmptyParts);
    return rows;
}

std::vector<double> numbersIn(QString cell) {
    static const QRegularExpression kNumber("-?[0-9][0-9,.]*");
    std::vector<double> numbers;
    for (const QRegularExpressionMatch& match : kNumber.globalMatch(cell.replace("−", "-")))
        numbers.push_back(match.captured().remove(',').toDouble());
    return numbers;
}

// A convolution is followed by both its gradients and an update.
std::string graphOf(const QString& description) {
    const std::vector<double> n = numbersIn(description);
    if (description.contains("Gemm"))
        return text("g (float16[{0},{1}] a, float16[{1},{2}] b, float16[{0},{2}] c) => (y) {{ y = Gemm(a, b, c) }}",
                    n[0], n[1], n[2]);
    if (description.contains("squares"))
        return text("g (float16[{},{},{}] x) => (y) <int64[1] axis = {{1}}> {{ y = ReduceSumSquare(x, axis) }}", n[0],
                    n[1], n[2]);
    return text(R"(g (float16[4,{3},{0},{0}] x, float16[{4},{3},{1},{1}] w, float16[4,{4},{2},{2}] dy) => (y, dx, next)
                   <int64[4] shape = {{4,{3},{0},{0}}}> {{
                   y = Conv {5} (x, w)  dx = tensorloom.ConvInputGrad {5} (dy, w, shape)
                   dw = tensorloom.ConvWeightGrad {5} (x, dy)  next = Sub(w, dw) }})",
                n[0], n[2], n[0] / n[4], n[6], n[7],
                text("<kernel_shape = [{0},{0}], strides = [{1},{1}], pads = [{2},{2},{2},{2}]>", n[2], n[4], n[5]));
}

int64_t cyclesOnTheChip(const ipu::Report& report) {
    return report.verdict.cycles.total() - report.verdict.cycles.host;
}

void checkError(const QString& row, int64_t estimate, double published, double statedPercent) {
    const double percent = 100 * (static_cast<double>(estimate) / published - 1);
    QVERIFY2(std::abs(percent - statedPercent) <= 0.51,
             qPrintable(QString("%1: %2%, not %3%").arg(row).arg(percent).arg(statedPercent)));
}

} // namespace

class IpuFiguresTest : public QObject {
    Q_OBJECT

private slots:
    void theErrorsAgainstPopLibsAreAsDocumented() {
        const QList<QStringList> rows = rowsStartingWith("GC200, ") + rowsStartingWith("GC2, ");
        QCOMPARE(rows.size(), 14);
        for (const QStringList& row : rows) {
            const auto chip = row[0].contains("GC200") ? IpuSettings::Chip::Gc200 : IpuSettings::Chip::Gc2;
            const ipu::Report report = reportOf(parse(graphOf(row[0].section(", ", 1))), {.chip = chip});
            QVERIFY(report.verdict.fits());
            for (int cell = 1; const int64_t estimate : {cyclesOnTheChip(report), report.verdict.totalBytes}) {
                const std::vector<double> stated = numbersIn(row[cell++]);
                checkError(row[0], estimate, stated[0], stated[1]);
            }
        }
    }

    // PopLibs needs 284,712 and 206,104 bytes of a tile's 262,144.
    void theAllowanceForGapsDecidesACrowdedTile() {
        const IpuSettings settings{.chip = IpuSettings::Chip::Gc2};
        const ipu::Report over = reportOf(parse(graphOf("Gemm 600 512 30000")), settings);
        QVERIFY(!over.verdict.fits() && over.verdict.isMarginal());
        const int64_t gaps = over.tile(over.verdict.fullest).bytesByKind[std::to_underlying(ipu::MemoryKind::Gaps)];
        QCOMPARE_LT(over.verdict.excessBytes(), gaps);
        const ipu::Verdict roomy = reportOf(parse(graphOf("Gemm 600 256 20000")), settings).verdict;
        QVERIFY(roomy.fits() && !roomy.isMarginal());
    }

    void theErrorsAgainstMeasuredRatesAreAsDocumented() {
        const QList<QStringList> rows = rowsStartingWith("float16, ") + rowsStartingWith("float32, ");
        QCOMPARE(rows.size(), 8);
        for (const QStringList& row : rows) {
            const double side = numbersIn(row[0]).back();
            for (int cell = 1; cell < row.size(); ++cell) {
                const std::vector<double> stated = numbersIn(row[cell]);
                if (stated.empty())
                    continue;
                const double columns = stated.size() > 2 ? stated[2] : std::pow(4, cell);
                const std::string graph = text("g ({0}[{1},{1}] a, {0}[{1},{2}] b) => (y) {{ y = MatMul(a, b) }}",
                                               row[0].contains("float16") ? "float16" : "float", side, columns);
                const ipu::Report report =
                    reportOf(parse(graph), {.chip = IpuSettings::Chip::Bow, .partials = Partials::Half});
                QVERIFY(report.verdict.fits());
                checkError(row[0] + row[cell], cyclesOnTheChip(report),
                           2 * side * side * columns / (stated[0] * 1e12) * report.chip().hertz, stated[1]);
            }
        }
    }
};

const bool kRegistered = registerSuite<IpuFiguresTest>();

} // namespace tensorloom::test

#include "ipu_figures_test.moc"
