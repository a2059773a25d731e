// Holds the manual to its word: its commands run, its code is the code that is built, and its links lead somewhere.

#include "tests/support/suites.h"

#include <QCoreApplication>
#include <QDir>
#include <QProcess>
#include <QRegularExpression>
#include <QTemporaryDir>

namespace tensorloom::test {
namespace {

QString contentsOf(const QString& path) {
    QFile file(path);
    return file.open(QFile::ReadOnly) ? QString::fromUtf8(file.readAll()) : QString();
}

QStringList matchesIn(const QString& words, const QString& pattern) {
    QStringList found;
    const QRegularExpression expression(pattern, QRegularExpression::MultilineOption);
    for (const QRegularExpressionMatch& match : expression.globalMatch(words))
        found << match.captured(1);
    return found;
}

QStringList blocksIn(const QString& page, const QString& language) {
    return matchesIn(contentsOf(page), "^```" + language + "\\n((?s).*?)^```");
}

void listPages() {
    QTest::addColumn<QString>("page");
    QTest::newRow("README.md") << QString::fromStdString(projectFile("README.md"));
    for (const QFileInfo& page : QDir(QString::fromStdString(projectFile("docs"))).entryInfoList({"*.md"}))
        QTest::newRow(qPrintable(page.fileName())) << page.filePath();
}

} // namespace

class ManualTest : public QObject {
    Q_OBJECT
private slots:
    void commandsRun_data() { listPages(); }

    // A page's commands run in order, in an empty folder. Those that build or install are left out.
    void commandsRun() {
        QFETCH(const QString, page);
        const QTemporaryDir folder;
        QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
        environment.insert("PATH", QCoreApplication::applicationDirPath() + ":" + environment.value("PATH"));
        environment.insert("XDG_CONFIG_HOME", folder.path());
        const QString script = blocksIn(page, "sh").join("").replace("\\\n", "");
        for (const QString& command : matchesIn(script, "^((?:\\w+=\\S+ )?(?:tensorloom|printf).*)")) {
            QProcess shell;
            shell.setWorkingDirectory(folder.path());
            shell.setProcessEnvironment(environment);
            shell.start("sh", {"-c", command});
            QVERIFY2(shell.waitForFinished(300'000) && shell.exitStatus() == QProcess::NormalExit &&
                         shell.exitCode() == 0,
                     qPrintable(command + "\n" + shell.readAllStandardError()));
        }
    }

    void linksLeadSomewhere_data() { listPages(); }

    void linksLeadSomewhere() {
        QFETCH(const QString, page);
        for (const QString& link : matchesIn(contentsOf(page), "\\]\\((?!https?:)([^)\\s]+)\\)")) {
            const QString target =
                link.startsWith('#') ? page : QFileInfo(page).dir().filePath(link.section('#', 0, 0));
            QVERIFY2(QFile::exists(target), qPrintable(link));
            QStringList anchors = matchesIn(contentsOf(target).toLower(), "^#+ (.*)");
            anchors.replaceInStrings(QRegularExpression("[^\\w -]"), "").replaceInStrings(" ", "-");
            QVERIFY2(!link.contains('#') || anchors.contains(link.section('#', 1)), qPrintable(link));
        }
    }

    void theApiPageShowsTheExampleThatIsBuilt() {
        const QDir root(QString::fromStdString(projectFile("")));
        const QString built = contentsOf(root.filePath("examples/api/train_spirals.cpp")) +
                              contentsOf(root.filePath("examples/api/CMakeLists.txt"));
        const QString shown = blocksIn(root.filePath("docs/api.md"), "(?:cpp|cmake)").join("");
        QVERIFY(shown.contains("graph.train") && shown.contains("find_package"));
        for (const QString& line : shown.split('\n'))
            QVERIFY2(built.contains(line.trimmed()), qPrintable(line));
    }
};

const bool kManualRegistered = registerSuite<ManualTest>();

} // namespace tensorloom::test

#include "manual_test.moc"
