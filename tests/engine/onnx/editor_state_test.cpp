#include "engine/base/platform.h"
#include "engine/export/save.h"
#include "engine/graph/ipu_settings.h"
#include "engine/graph/run_record.h"
#include "engine/graph/saved_view.h"
#include "engine/graph/training_setup.h"
#include "engine/onnx/editor_state.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QRegularExpression>
#include <QTemporaryDir>

namespace tensorloom::test {
namespace {

std::string contentsOf(const std::string& path) {
    return std::string(orFail(MappedFile::open(path))->bytes());
}

const std::string kStored = projectFile("tests/data/format-1.onnx");

const std::string kStoredCourse = projectFile("tests/data/format-1-course.onnx");

// The last JSON value in a stored file, found without the code under test.
std::string storedState(const std::string& path) {
    const std::string file = contentsOf(path);
    const size_t start = file.find("{\"", file.rfind("\x0a\x0atensorloom\x12") + 14);
    return file.substr(start, file.rfind('}') + 1 - start);
}

// Later versions may write more keys, with their defaults.
bool holdsAllOf(const QJsonValue& whole, const QJsonValue& part) {
    if (part.isObject())
        return std::ranges::all_of(part.toObject().keys(),
                                   [&](const QString& key) { return holdsAllOf(whole[key], part[key]); });
    if (!part.isArray() || whole.toArray().size() != part.toArray().size())
        return whole == part;
    return std::ranges::all_of(std::views::iota(qsizetype{0}, part.toArray().size()),
                               [&](qsizetype index) { return holdsAllOf(whole[index], part[index]); });
}

bool keepsAllOf(const Model& model, const std::string& state) {
    const auto parsed = [](const std::string& json) {
        return QJsonDocument::fromJson(QByteArray::fromStdString(json)).object();
    };
    return !parsed(state).isEmpty() && holdsAllOf(parsed(encodeEditorState(model).value_or("")), parsed(state));
}

} // namespace

class EditorStateTest : public QObject {
    Q_OBJECT
private slots:
    void aStoredDocumentOpensWhole() {
        const OpenedModel opened = orFail(openModel(kStored));
        const Model& model = *opened.model;
        QVERIFY(opened.notices.empty());
        QVERIFY(keepsAllOf(model, storedState(kStored)));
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
        const std::string stored = contentsOf(kStored) + contentsOf(kStoredCourse);
        std::vector<std::string> missing;
        int keys = 0;
        for (const auto& match : QRegularExpression("[fF]ield\\((?:field, )?\"(\\w+)\"").globalMatch(source)) {
            ++keys;
            if (const std::string key = match.captured(1).toStdString();
                !stored.contains('"' + key + "\":") || !manual.contains('`' + key + '`'))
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
        QVERIFY(keepsAllOf(model, storedState(projectFile("tests/data/format-1-view.onnx"))));
    }

    void aStoredCourseOpensWhole() {
        const OpenedModel opened = orFail(openModel(kStoredCourse));
        const Model& model = *opened.model;
        QVERIFY(opened.notices.empty() && keepsAllOf(model, storedState(kStoredCourse)));
        QCOMPARE(model.main().weights.size(), 1);
        QCOMPARE(annotationsOf(model).files.at("plot.png")->size(), 3);
        QCOMPARE(ipuSettingsOf(model).shares, "40 60");
        const Model& first = *annotationsOf(model).runs.at(0);
        QCOMPARE(recordOf(first).heldOutLoss.at(1), 0.25);
        QCOMPARE(valuesText(orFail(first[tensorNamed(first, "w")].data->load())), "1 2 3");
    }
};

const bool kRegistered = registerSuite<EditorStateTest>();

} // namespace tensorloom::test

#include "editor_state_test.moc"
