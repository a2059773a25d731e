#include "engine/base/platform.h"
#include "engine/tensor/npy.h"
#include "engine/training/csv.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QProcess>
#include <QTemporaryDir>

namespace tensorloom::test {
namespace {

std::string summaryOf(const Result<DataSet>& data) {
    return data ? text("{} | {} | {}", valuesText(data->inputs), valuesText(data->targets), joined(data->classNames))
                : data.error().message;
}

std::string fromCsv(const std::string& table, const std::string& targets = {}) {
    return summaryOf(attempt([&] { return readCsv(table, targets); }));
}

} // namespace

class DataTest : public QObject {
    Q_OBJECT

    QTemporaryDir m_folder;
    Result<DataSet> load(const std::string& name, const std::string& targets = {}) const {
        return loadData({name, targets}, {m_folder.path().toStdString()});
    }

private slots:
    void aTableReadsTheSameHoweverItWasSaved_data() {
        QTest::addColumn<std::string>("table");
        const auto row = [](const char* name, const std::string& table) { QTest::newRow(name) << table; };
        row("clean", "a,b,label\n1.5,1200,cat\n-2,0.25,dog\n3,4,cat\n");
        row("no names", "1.5,1200,cat\n-2,0.25,dog\n3,4,cat");
        row("semicolons", "a;b;label\r\n1,5;1.200;cat\r\n-2;0,25;dog\r\n3;4;cat\r\n");
        row("tabs and a mark", "\xef\xbb\xbf"
                               "A\tB\tLABEL\n1.5\t1200\tcat\n-2\t.25\tdog\n3\t4\tCAT\n");
        row("title and gaps",
            "Pets of 2024,,\n\na,b,label,\n1.5,1200,cat,\n,,\n -2 , 0.25 , dog \n# checked\n3,4,cat\n\n");
        row("quotes", "\"a\",\"b, c\",\"label\"\n\"1.5\",\"1,200\",\"cat\"\n-2,0.25,dog\n3,4,cat\n");
        row("row numbers, targets first", ",kind,a,b\n0,cat,1.5,1200\n1,dog,-2,0.25\n2,cat,3,4\n");
        row("stated separator", "sep=|\na|b|label\n1.5|1.2e3|cat\n-2|0.25|dog\n+3|4|cat\n");
        row("fenced, with full stops", "```csv\na,b,label\n1.5,1200,cat\n-2,0.25,dog\n3,4,Cat.\n```\n");
        row("spaces", "1.5  1200 cat\n-2   0.25 dog\n3    4    cat\n");
    }
    void aTableReadsTheSameHoweverItWasSaved() {
        QFETCH(std::string, table);
        QCOMPARE(fromCsv(table), "1.5 1200 -2 0.25 3 4 | 0 1 0 | cat, dog");
    }

    void theTargetsColumnCanBeNamed() {
        QCOMPARE(fromCsv("a,b,c\n1,2,3\n4,5,6\n", "A"), "2 3 5 6 | 1 4 | ");
        QCOMPARE(fromCsv("1,2,3\n4,5,6\n", "2"), "1 3 4 6 | 2 5 | ");
        QCOMPARE(fromCsv("a,b,c\n1,2,3\n", "d"), "It has no column \"d\". Its columns are a, b and c.");
    }

    void aBadRowIsNamedByLineAndColumn() {
        QCOMPARE(fromCsv("a,b,y\n1,2,0\n\n3,x,1\n5,6,0\n"), "Line 4, column 2 (b): \"x\" is not a number.");
        QCOMPARE(fromCsv("1,oops,0\n3,4,1\n5,6,0\n"), "Line 1, column 2: \"oops\" is not a number.");
        QCOMPARE(readCsv("a,b,y\n1,2,0\n3,4\n5,6,0\n", "").remarks, "1 line has no target, and so left out: 3.");
        QCOMPARE(fromCsv("a,b,y\n1,2,0\n3,4,5,6\n5,6,0\n"), "Line 3, column 4: the table has only 3 columns.");
        QVERIFY(
            fromCsv("a;y\n1,250;0\n2,500;1\n").starts_with("Line 2, column 1 (a): the number may be 1.25 or 1250."));
        QCOMPARE(fromCsv("a,y\n1,\"cat\n2,dog\n"), "The quote that opens on line 2 is never closed.");
    }

    void numpyAndIdxFilesAreRead() {
        QCOMPARE(
            QProcess::execute("python", {QString::fromStdString(projectFile("tests/engine/training/write_arrays.py")),
                                         m_folder.path()}),
            0);
        const std::string expected = "0 1 2 3 4 5 | 1 0 1 | ";
        for (const char* name : {"stored.npz", "deflated.npz", "x.npy", "table.npy", "few-images-idx3-ubyte.gz"})
            QCOMPARE(summaryOf(load(name)), expected);
        QCOMPARE(load("split.npz")->heldOut, 1);
        QCOMPARE(summaryOf(load("odd.npz", "answers")), expected);
        QVERIFY(load("odd.npz").error().message.starts_with("It holds answers and questions"));
        QCOMPARE(load("holed.npz").error().message, "Example 2 has NaN at place 1 of its inputs.");
        QVERIFY(load("absent.csv").error().text().contains("absent.csv"));
    }

    void theBundledDigitsAreWhole() {
        QCOMPARE(describe(orFail(load("digits"))), "1,797 examples of 1×8×8, in 10 classes");
    }

    void wordsAndGapsAreRead() {
        const DataSet data =
            readCsv("kind,size,coat\ncat,NA,long\ndog,2,\ncat,?,Short\ndog,4,short\ncat,5,short\n", "kind");
        QCOMPARE(summaryOf(data), "NaN 0 2 NaN NaN 1 4 1 5 1 | 0 1 0 1 0 | cat, dog");
        QCOMPARE(joined(data.columns[1].words), "long, short");
        QCOMPARE(readCsv("kind,size,source\ncat,1,web\ndog,2,web\n", "").targetName, "kind");
        QCOMPARE(fromCsv("cap,class\nflat,safe\nbell,deadly\n"), "1 0 | 1 0 | deadly, safe");
    }

    void aTextIsTokensUnlessItIsNumbers() {
        orFail(writeFile(m_folder.filePath("tale.txt").toStdString(), "ab é\r\nba"));
        orFail(writeFile(m_folder.filePath("table.txt").toStdString(), "1 2 0\n3 4 1\n"));
        QCOMPARE(valuesText(load("tale.txt")->inputs), "2 3 1 4 0 3 2");
        QCOMPARE(summaryOf(load("table.txt")), "1 2 3 4 | 0 1 | ");
    }

    void aRowThatStartsWithAHashIsNoRemark() {
        QCOMPARE(fromCsv("colour,a,b\n#f00,1,2\n#0f0,3,4\n# checked\n#f00,5,6\n"), "1 2 3 4 5 6 | 1 0 1 | #0f0, #f00");
        QCOMPARE(fromCsv("# a,b,y\n1,2,0\n3,4,1\n", "a"), "2 0 4 1 | 1 3 | ");
    }

    void labelsThatDifferInCaseAreAlwaysMentioned() {
        const DataSet letters = readCsv("a,label\n1,q\n2,Q\n3,q\n4,Q\n", "");
        QCOMPARE(joined(letters.classNames), "q, Q");
        QVERIFY(letters.remarks.contains("Q is another class than q"));
        const DataSet words = readCsv("a,label\n1,no\n2,No\n3,no\n4,no\n5,Yes\n6,yes\n", "");
        QCOMPARE(joined(words.classNames), "no, yes");
        QVERIFY(words.remarks.contains("No counts as no and Yes counts as yes"));
    }

    void everyMemberOfAGzipFileIsRead() {
        QCOMPARE(QProcess::execute(
                     "sh", {"-c", "(echo 1,2,0 | gzip; echo 3,4,1 | gzip) > \"$0\"", m_folder.filePath("two.csv.gz")}),
                 0);
        QCOMPARE(summaryOf(load("two.csv.gz")), "1 2 3 4 | 0 1 | ");
    }
};

const bool kRegistered = registerSuite<DataTest>();

} // namespace tensorloom::test

#include "data_test.moc"
