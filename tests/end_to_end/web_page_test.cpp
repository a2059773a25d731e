// The exported page, in Chromium. A script that is put after the page's own acts on it, and says what it sees.

#include "engine/base/platform.h"
#include "engine/export/web_page.h"
#include "engine/graph/model_edit.h"
#include "tests/support/graphs.h"
#include "tests/support/layers.h"
#include "tests/support/suites.h"

#include <QJsonArray>
#include <QJsonDocument>
#include <QProcess>
#include <QStandardPaths>
#include <QTemporaryDir>

#include <unistd.h>

namespace tensorloom::test {
namespace {

QStringList seenIn(const Snapshot& model, const std::string& visit, const std::string& title = "model") {
    const QTemporaryDir folder;
    const auto visits = orFail(MappedFile::open(projectFile("tests/end_to_end/web_page_visits.js")));
    orFail(
        writeFile(folder.filePath("page.html").toStdString(),
                  text("{}<script>{}report({});</script>", orFail(webPageOf(*model, title)), visits->bytes(), visit)));
    QStringList flags{"--headless",
                      "--disable-gpu",
                      "--no-first-run",
                      "--disable-background-networking",
                      "--disable-component-update",
                      "--host-resolver-rules=MAP * ~NOTFOUND",
                      "--user-data-dir=" + folder.filePath("profile"),
                      "--dump-dom"};
    if (geteuid() == 0)
        flags << "--no-sandbox"; // it does not start as root otherwise
    QProcess browser;
    browser.start("chromium", flags << "file://" + folder.filePath("page.html"));
    browser.waitForFinished(300'000);
    const QList<QByteArray> words = browser.readAllStandardOutput().split(' ');
    if (words.size() < 3 || words.size() > 6)
        fail("The script did not come to its end. {}", browser.readAllStandardError().toStdString());
    return QJsonDocument::fromJson(QByteArray::fromPercentEncoding(words[words.size() - 2])).toVariant().toStringList();
}

} // namespace

class WebPageTest : public QObject {
    Q_OBJECT
private slots:
    void initTestCase() {
        if (QStandardPaths::findExecutable("chromium").isEmpty())
            QSKIP("This needs chromium on the PATH.");
    }

    void aColleagueFoldsPagesAndSearches() {
        const QStringList seen = seenIn(languageModel(30), "exploreLayers");
        QCOMPARE(seen.size(), 8);
        QCOMPARE(seen[0], "Embedding|Positions|LayerNorm|Attention|Add|LayerNorm|Feed-forward|Add|Dense");
        QVERIFY2(seen[1].contains("2 of 30"), qPrintable(seen[1]));
        QCOMPARE(seen[2], "Embedding|Positions|Transformer block|Dense");
        QCOMPARE(seen[3], "Attention in Transformer block 17");
        QVERIFY2(seen[4].contains("heads4") && seen[4].contains("parameters1,088") && seen[4].contains("16×16"),
                 qPrintable(seen[4]));
        QVERIFY2(seen[5].contains("MatMul"), qPrintable(seen[5]));
        QVERIFY2(seen[6].startsWith("Memorypeak "), qPrintable(seen[6]));
        QCOMPARE(seen[7], "2");
    }

    void namesStayText() {
        const std::string odd = "</script><!--<img src=x onerror=alert(1)>&amp;\"MODEL_AS_JSON";
        const Snapshot plain = parse("g (float[n,2] x) => (float[n,2] y) { y = Relu(x) }");
        ModelEdit edit(plain);
        edit.renameTensor(tensorNamed(*plain, "x"), odd);
        edit.renameOp(producerOf(*plain, "y"), odd + "op");
        const QStringList seen = seenIn(edit.finish(), "readNames", odd);
        const QString name = QString::fromStdString(odd);
        QCOMPARE(seen.size(), 4);
        QCOMPARE(seen[0], name);
        QVERIFY(seen[1].startsWith(name) && seen[2].contains(name + "op"));
        QCOMPARE(seen[3], "0");
    }
};

const bool kWebPageRegistered = registerSuite<WebPageTest>();

} // namespace tensorloom::test

#include "web_page_test.moc"
