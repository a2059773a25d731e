#include "engine/onnx/model_file.h"
#include "tests/support/graphs.h"
#include "tests/ui/user.h"

#include <QDirIterator>
#include <QSettings>
#include <QSplitter>

namespace tensorloom::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kGraph = "g (float[4] x) => (float[4] y) { y = Relu(x) }";

fs::path draftsFolder() {
    return fs::path(qEnvironmentVariable("XDG_STATE_HOME").toStdString()) / "tensorloom/drafts";
}

// Empty where there is none.
fs::path onlyDraft() {
    QDirIterator drafts(draftsFolder().c_str(), {"draft.onnx"}, QDir::Files, QDirIterator::Subdirectories);
    return drafts.hasNext() ? drafts.next().toStdString() : "";
}

std::string opsOfDraft() {
    const Result<OpenedModel> draft = openDraft(onlyDraft());
    return draft ? opTypes(*draft->model) : "";
}

} // namespace

class StorageTest : public QObject {
    Q_OBJECT
private slots:
    void unsavedWorkComesBackAfterACrash() {
        const QTemporaryDir kept;
        const fs::path leftBehind = kept.filePath("draft").toStdString();
        const QString path = kept.filePath("m.onnx");
        orFail(writeModel(*parse(kGraph), path.toStdString()));
        {
            User user;
            user.open(path);
            user.addAt({120, 200}, "neg");
            QTRY_COMPARE_WITH_TIMEOUT(opsOfDraft(), "Relu Neg", kPatience);
            User other;
            other.window.workbench().restoreDrafts();
            other.settle();
            QVERIFY2(other.window.workbench().views().empty(), "A running editor keeps its drafts.");
            fs::copy(onlyDraft().parent_path(), leftBehind);
        }
        QVERIFY(onlyDraft().empty());
        fs::copy(leftBehind, draftsFolder() / "crashed");

        User user;
        user.window.workbench().restoreDrafts();
        user.settle();
        QVERIFY(user.message().contains("unsaved work in m.onnx"));
        QVERIFY(user.document().isModified());
        user.press(Qt::Key_S, Qt::ControlModifier);
        QCOMPARE(opTypes(*orFail(openModel(path.toStdString())).model), "Relu Neg");
        QTRY_VERIFY_WITH_TIMEOUT(onlyDraft().empty(), kPatience);
    }

    void aCrashJustAfterASaveBringsNoOldDraftBack() {
        const QTemporaryDir kept;
        const fs::path leftBehind = kept.filePath("draft").toStdString();
        const QString path = kept.filePath("m.onnx");
        orFail(writeModel(*parse(kGraph), path.toStdString()));
        {
            User user;
            user.open(path);
            user.addAt({120, 200}, "neg");
            QTRY_COMPARE_WITH_TIMEOUT(opsOfDraft(), "Relu Neg", kPatience);
            const fs::path folder = onlyDraft().parent_path();
            fs::copy(folder, leftBehind);
            user.press(Qt::Key_S, Qt::ControlModifier);
            fs::copy(folder / "saving", leftBehind);
        }
        fs::copy(leftBehind, draftsFolder() / "crashed");
        User user;
        user.window.workbench().restoreDrafts();
        user.settle();
        QVERIFY(user.window.workbench().views().empty() && onlyDraft().empty());
    }

    void offersToReloadAFileThatHasChanged() {
        User user;
        user.openGraph(kGraph);
        orFail(writeModel(*parse("g (float[4] x) => (float[4] y) { y = Tanh(x) }"),
                          user.file("graph.onnx").toStdString()));
        QTRY_VERIFY_WITH_TIMEOUT(user.message().contains("has changed graph.onnx"), kPatience);
        user.clickControl("Reload");
        QCOMPARE(user.window.workbench().views().size(), 1);
        QCOMPARE(opTypes(user.model()), "Tanh");
    }

    void keepsTheModelWhenItsFileIsCutShortAndAsksBeforeOverwriting() {
        User user;
        user.openGraph(kGraph);
        const fs::path path = user.file("graph.onnx").toStdString();
        fs::resize_file(path, 20);
        user.command("Reload from Disk");
        QCOMPARE(opTypes(user.model()), "Relu");
        user.press(Qt::Key_S, Qt::ControlModifier);
        QCOMPARE(fs::file_size(path), 20);
        user.clickControl("Overwrite");
        QCOMPARE(opTypes(*orFail(openModel(path)).model), "Relu");
    }

    void aDeletedFileIsUnsavedWork() {
        User user;
        user.openGraph(kGraph);
        fs::remove(user.file("graph.onnx").toStdString());
        QTRY_VERIFY_WITH_TIMEOUT(user.message().contains("no longer on disk"), kPatience);
        QVERIFY(user.document().isModified());
    }

    void theLayoutAndRecentFilesPersist() {
        const auto inspectorOf = [](const User& user) -> QWidget& {
            return user.window.workbench().current()->panel<QWidget>("Inspector");
        };
        QSize size;
        int sideWidth = 0;
        QString path;
        {
            User user;
            user.openGraph(kGraph);
            path = user.file("graph.onnx");
            user.window.resize(user.window.minimumSizeHint() + QSize(200, 30));
            user.settle();
            QWidget* handle = qobject_cast<QSplitter*>(inspectorOf(user).parentWidget())->handle(1);
            const int before = inspectorOf(user).width();
            QTest::mousePress(handle, Qt::LeftButton, {}, {0, 50});
            QTest::mouseMove(handle, {-40, 50});
            QTest::mouseRelease(handle, Qt::LeftButton, {}, {-40, 50});
            size = user.window.size();
            sideWidth = inspectorOf(user).width();
            QCOMPARE_GT(sideWidth, before);
            user.window.close();
        }
        QCOMPARE(ui::Workbench::recentFiles().front(), path);
        QVERIFY(QSettings().contains("layout/window"));
        const QVariant arrangement = QSettings().value("workspaces/Build");
        User user;
        QSettings().setValue("workspaces/Build", arrangement); // a new User starts afresh
        user.window.resize(size);
        user.press(Qt::Key_N, Qt::ControlModifier);
        QCOMPARE(inspectorOf(user).width(), sideWidth);
        QSettings().remove("layout");
    }
};

const bool kStorageRegistered = registerSuite<StorageTest>();

} // namespace tensorloom::test

#include "storage_test.moc"
