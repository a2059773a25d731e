#include "engine/export/save.h"
#include "engine/graph/model_edit.h"
#include "engine/graph/queries.h"
#include "engine/onnx/raw_data.h"
#include "engine/onnx/weight_files.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QScopeGuard>
#include <QTemporaryDir>

#include <sys/resource.h>

#include <csignal>
#include <fstream>

namespace tensorloom::test {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kWeights = 1 << 16;

Array filled(float value) {
    return floats({kWeights}, std::vector(kWeights, value));
}

Snapshot withWeights(const Snapshot& model, float value) {
    ModelEdit edit(model);
    edit.change(tensorNamed(*model, "w")).data = store(filled(value));
    return edit.finish();
}

std::string largestOf(const Snapshot& model) {
    const auto outputs = tryRun(model);
    return outputs ? valuesText(outputs->front()) : outputs.error().text();
}

// Writing past `bytes` fails as it does on a full disk.
auto limitFileSizes(rlim_t bytes) {
    rlimit former{};
    getrlimit(RLIMIT_FSIZE, &former);
    const rlimit limited{bytes, former.rlim_max};
    std::ignore = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limited);
    return qScopeGuard([former] { setrlimit(RLIMIT_FSIZE, &former); });
}

} // namespace

class WeightFilesTest : public QObject {
    Q_OBJECT

    fs::path path(const std::string& name) const { return m_folder->filePath(name.c_str()).toStdString(); }
    Snapshot opened(const std::string& name) const { return orFail(openModel(path(name))).model; }
    std::string filesIn(const std::string& folder) const {
        std::set<std::string> names;
        for (const auto& entry : fs::directory_iterator(path(folder)))
            names.insert(entry.path().filename());
        return joined(std::vector(names.begin(), names.end()), " ");
    }

    std::optional<QTemporaryDir> m_folder;
    Snapshot m_model; // a/m.onnx, whose weights are threes in a/w.data

private slots:
    void init() {
        m_folder.emplace();
        fs::create_directory(path("a"));
        fs::create_directory(path("b"));
        const Array threes = filled(3);
        orFail(writeFile(path("a/w.data"), {reinterpret_cast<const char*>(threes.bytes()), kWeights * sizeof(float)}));
        orFail(writeFile(path("a/m.textproto"),
                         "ir_version: 10 opset_import { version: 21 } graph { name: 'g' node { input: 'w' output: 'y'"
                         " op_type: 'ReduceMax' } output { name: 'y' type { tensor_type { elem_type: 1 } } }"
                         " initializer { name: 'w' dims: 65536 data_type: 1 data_location: EXTERNAL"
                         " external_data { key: 'location' value: 'w.data' } } }"));
        orFail(saveModel(opened("a/m.textproto"), path("a/m.onnx")));
        fs::remove(path("a/m.textproto"));
        m_model = opened("a/m.onnx");
    }

    void aFullDiskLeavesTheOldModelAndNothingElse() {
        orFail(saveModel(withWeights(m_model, 7), path("b/m.onnx")));
        {
            const auto limit = limitFileSizes(1000);
            QVERIFY(saveModel(m_model, path("b/m.onnx")).error().text().contains("m.onnx.data"));
            QVERIFY(!saveModel(withWeights(m_model, 5), path("a/m.onnx")));
        }
        QCOMPARE(filesIn("a"), "m.onnx w.data");
        QCOMPARE(filesIn("b"), "m.onnx");
        QCOMPARE(largestOf(opened("a/m.onnx")), "3");
        QCOMPARE(largestOf(opened("b/m.onnx")), "7");
    }

    void aReadOnlyFileIsNotReplaced() {
        fs::permissions(path("a/m.onnx"), fs::perms::owner_read);
        QVERIFY(saveModel(withWeights(m_model, 5), path("a/m.onnx")).error().text().contains("read-only"));
        QCOMPARE(largestOf(opened("a/m.onnx")), "3");
    }

    void aSaveReportsProgressAndCanBeStopped() {
        std::stop_source stop;
        int64_t done = 0;
        const WriteControl control{stop.get_token(), [&](int64_t written, int64_t) { done = written; }};
        orFail(saveModel(m_model, path("b/m.onnx"), control));
        QCOMPARE(done, kWeights * 4);
        stop.request_stop();
        QVERIFY(saveModel(m_model, path("b/n.onnx"), control).error().text().contains("cancelled"));
        QCOMPARE(filesIn("b"), "m.onnx m.onnx.data");
    }

    void anEarlierSnapshotKeepsItsWeightsAfterASave() {
        orFail(saveModel(withWeights(m_model, 5), path("a/m.onnx")));
        fs::remove(path("a/w.data"));
        QCOMPARE(largestOf(m_model), "3");
        orFail(saveModel(m_model, path("a/m.onnx")));
        QCOMPARE(largestOf(opened("a/m.onnx")), "3");
    }

    void savingAgainCopiesNoWeights() {
        WeightPlaces places;
        int reports = 0;
        const WriteControl control{.onProgress = [&](int64_t, int64_t) { ++reports; }, .places = &places};
        for (int save = 0; save < 3; ++save)
            orFail(saveModel(m_model, path("b/m.onnx"), control));
        QCOMPARE(reports, 1);
        QCOMPARE(largestOf(opened("b/m.onnx")), "3");
    }

    void aFileThatIsCutShortIsNamedAndCrashesNothing() {
        QCOMPARE(largestOf(m_model), "3");
        fs::resize_file(path("a/w.data"), 100);
        QVERIFY(largestOf(m_model).contains("'w.data', which holds weights, has changed"));
        QCOMPARE(orFail((*m_model)[tensorNamed(*m_model, "w")].data->load()).values<float>().back(), 0.0F);
        QVERIFY(exportModel(m_model, path("b/m.onnx")).error().text().contains("w.data"));
        QVERIFY(orFail(saveModel(m_model, path("b/m.onnx"))).at(0).message.contains("w.data"));
        QVERIFY(largestOf(opened("b/m.onnx")).contains("missing"));
    }

    void aFileThatWasOnlyTouchedIsStillReferredTo() {
        fs::last_write_time(path("a/w.data"), fs::file_time_type::clock::now() + std::chrono::hours(1));
        QCOMPARE(orFail(saveModel(m_model, path("a/m.onnx"))).size(), 1);
        QCOMPARE(filesIn("a"), "m.onnx w.data");
        QCOMPARE(largestOf(opened("a/m.onnx")), "3");
    }

    void aDraftRefersToWeightsAndWritesNewOnesOnce() {
        WeightPlaces places;
        const auto restored = [&](const Snapshot& model) {
            orFail(writeDraft(*model, path("b/draft.onnx"), places));
            const Snapshot again = orFail(openDraft(path("b/draft.onnx"))).model;
            return orFail(encodeModel(*again)) == orFail(encodeModel(*model)) ? largestOf(again) : "another model";
        };
        QCOMPARE(restored(m_model), "3");
        QCOMPARE(filesIn("b"), "draft.onnx");
        const Snapshot trained = withWeights(m_model, 5);
        QCOMPARE(restored(trained), "5");
        QCOMPARE(restored(trained), "5");
        QCOMPARE(filesIn("b"), "0.data draft.onnx");
        QVERIFY(fs::file_size(path("b/draft.onnx")) < 1000);
        QCOMPARE(restored(m_model), "3");
        QCOMPARE(filesIn("b"), "draft.onnx");
        QCOMPARE(restored(trained), "5");
    }

    void aDraftSaysWhenItsWeightsHaveChanged() {
        WeightPlaces places;
        orFail(writeDraft(*m_model, path("b/draft.onnx"), places));
        std::ofstream(path("a/w.data"), std::ios::app) << "more";
        QVERIFY(largestOf(orFail(openDraft(path("b/draft.onnx"))).model).contains("w.data', which has changed"));
        // An ordinary file cannot use a draft's references to reach outside its folder.
        QVERIFY(largestOf(opened("b/draft.onnx")).contains("missing"));
    }

    void rawDataComesOutOfAModelAndGoesBackIn() {
        const std::string whole = orFail(encodeModel(*withWeights(m_model, 5)));
        const Hollowed hollowed = withoutRawData(whole).value_or(Hollowed{});
        QVERIFY(hollowed.model.size() < 1000);
        QCOMPARE(hollowed.rawData.at(0).size(), kWeights * 4);
        std::string again;
        withRawData(hollowed.model, hollowed.rawData, [&](std::string_view piece) { again += piece; });
        QVERIFY(again == whole);
        QVERIFY(!withoutRawData(whole.substr(0, 2000)));
    }

    void weightsAreAsPrivateAsTheirModel() {
        const fs::perms owners = fs::perms::owner_read | fs::perms::owner_write;
        orFail(writeFile(path("b/m.onnx"), ""));
        fs::permissions(path("b/m.onnx"), owners);
        orFail(saveModel(m_model, path("b/m.onnx")));
        QVERIFY(fs::status(path("b/m.onnx")).permissions() == owners);
        QVERIFY(fs::status(path("b/m.onnx.data")).permissions() == owners);
    }

    void savingThroughALinkPutsTheWeightsBesideItsTarget() {
        fs::create_directory(path("c"));
        fs::create_symlink("../b/real.onnx", path("c/link.onnx"));
        orFail(saveModel(m_model, path("c/link.onnx")));
        QVERIFY(fs::is_symlink(path("c/link.onnx")));
        QCOMPARE(filesIn("b"), "real.onnx real.onnx.data");
        QCOMPARE(largestOf(opened("b/real.onnx")), "3");
        QCOMPARE(largestOf(opened("c/link.onnx")), "3");
    }

    void aLengthThatTheShapeContradictsIsNamed() {
        orFail(writeFile(path("a/short.textproto"),
                         "ir_version: 10 opset_import { version: 21 } graph { name: 'g' node { input: 'w' output: 'y'"
                         " op_type: 'ReduceMax' } output { name: 'y' } initializer { name: 'w' dims: 4 data_type: 1"
                         " data_location: EXTERNAL external_data { key: 'location' value: 'w.data' }"
                         " external_data { key: 'length' value: '8' } } }"));
        QVERIFY(largestOf(opened("a/short.textproto")).contains("its length in 'w.data' is given as 8"));
    }
};

const bool kRegistered = registerSuite<WeightFilesTest>();

} // namespace tensorloom::test

#include "weight_files_test.moc"
