#include "engine/base/platform.h"
#include "engine/export/save.h"
#include "engine/graph/ipu_settings.h"
#include "engine/graph/saved_view.h"
#include "engine/graph/training_setup.h"
#include "engine/onnx/editor_state.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QJsonDocument>
#include <QRegularExpression>
#include <QTemporaryDir>

namespace tensorloom::test {
namespace {

std::string contentsOf(const std::string& path) {
    return std::string(orFail(MappedFile::open(path))->bytes());
}

const std::string kStored = projectFile("tests/data/format-1.onnx");

// The JSON value in the stored file, found without the code under test.
std::string storedState() {
    const std::string file = contentsOf(kStored);
    constexpr std::string_view kEnd = "\"version\":1}";
    const size_t start = file.find("{\"forward_ops\"");
    return file.substr(start, file.rfind(kEnd) + kEnd.size() - start);
}

QByteArray laidOut(const std::string& json) {
    return QJsonDocument::fromJson(QByteArray::fromStdString(json)).toJson();
}

} // namespace

class EditorStateTest : public QObject {
    Q_OBJECT
private slots:
    void aStoredDocumentOpensWhole() {
        const OpenedModel opened = orFail(openModel(kStored));
        const Model& model = *opened.model;
        QVERIFY(opened.notices.empty());
        QCOMPARE(laidOut(encodeEditorState(model).value_or("")), laidOut(storedState()));
        QVERIFY(annotationsOf(model[producerOf(model, "p")]).position == (Position{10, 120}));
        QCOMPARE(annotationsOf(model[tensorNamed(model, "y")]).labels.at(1), "dog");
        QCOMPARE(annotationsOf(model).notes.at(1).ops.size(), 2);
        QCOMPARE(trainingSetupOf(model).optimiser, TrainingSetup::Optimiser::Sgd);
        QCOMPARE(ipuSettingsOf(model).chip, IpuSettings::Chip::Bow);
    }

    void everyKeyIsInAStoredDocumentAndInTheManual() {
        const QString source = QString::fromStdString(contentsOf(projectFile("engine/onnx/editor_state.cpp")) +
                                                      contentsOf(projectFile("engine/graph/fields.h")));
        const std::string manual = contentsOf(projectFile("docs/files.md"));
        std::vector<std::string> missing;
        int keys = 0;
        for (const auto& match : QRegularExpression("[fF]ield\\((?:field, )?\"(\\w+)\"").globalMatch(source)) {
            ++keys;
            if (const std::string key = match.captured(1).toStdString();
                !storedState().contains('"' + key + "\":") || !manual.contains('`' + key + '`'))
                missing.push_back(key);
        }
        QVERIFY(keys > 50);
        QCOMPARE(joined(missing), "");
    }

    void stateFromALaterVersionIsKeptWithANotice() {
        std::string later = contentsOf(kStored);
        later.replace(later.rfind("\"version\":1"), 11, "\"version\":9");
        const QTemporaryDir folder;
        const std::string path = folder.filePath("later.onnx").toStdString();
        orFail(writeFile(path, later));
        const OpenedModel opened = orFail(openModel(path));
        QVERIFY(opened.notices.at(0).message.contains("later version"));
        orFail(saveModel(opened.model, path));
        QVERIFY(contentsOf(path) == later);
    }

    void aStoredViewOpensWhole() {
        const OpenedModel opened = orFail(openModel(projectFile("tests/data/format-1-view.onnx")));
        const Model& model = *opened.model;
        QVERIFY(opened.notices.empty());
        const SavedView expected{.folding = SavedView::Folding::Folded,
                                 .groups = {{producerOf(model, "a"), producerOf(model, "b"), false, Position{10, 20}}},
                                 .breakpoints = {producerOf(model, "y")},
                                 .watches = {tensorNamed(model, "b")},
                                 .lessonStep = 1,
                                 .stepsDone = {0}};
        QVERIFY(savedViewOf(model) == expected);
        QCOMPARE(joined(annotationsOf(model[tensorNamed(model, "x")]).labels), "age, height");
        QVERIFY(contentsOf(projectFile("tests/data/format-1-view.onnx"))
                    .contains(encodeEditorState(model).value_or("none")));
    }
};

const bool kRegistered = registerSuite<EditorStateTest>();

} // namespace tensorloom::test

#include "editor_state_test.moc"
