#include "engine/examples/examples.h"
#include "engine/onnx/model_file.h"
#include "tests/support/meddler.h"
#include "tests/support/suites.h"
#include "tests/ui/user.h"
#include "ui/document/document.h"

#include <QObject>
#include <QTemporaryDir>

#include <rapidcheck.h>

namespace tensorloom::test {

class UndoTest : public QObject {
    Q_OBJECT
private slots:
    void undoingRandomEditsGivesTheOriginalBytes() {
        const QTemporaryDir folder;
        const std::string path = folder.filePath("model.onnx").toStdString();
        const std::vector<Snapshot> starts{allExamples()[1].build(), allExamples()[2].build()};
        int steps = 0;
        QVERIFY(rc::check([&](uint32_t seed) {
            const Snapshot& start = starts[seed % starts.size()];
            orFail(writeModel(*start, path));
            ui::Document document(orFail(openModel(path)).model, "model");
            const std::string original = orFail(encodeModel(document.model()));
            Meddler meddler(seed);
            for (int edit = 0; edit < 25; ++edit)
                document.apply(meddler.editFor(document.snapshot()));
            RC_ASSERT(QTest::qWaitFor([&] { return document.analysis().scene() != nullptr; }, kPatience));
            const std::string edited = orFail(encodeModel(document.model()));
            steps += document.history().count();

            while (document.history().canUndo())
                document.history().undo();
            RC_ASSERT(bool(orFail(encodeModel(document.model())) == original));
            RC_ASSERT(!document.isModified());
            while (document.history().canRedo())
                document.history().redo();
            RC_ASSERT(bool(orFail(encodeModel(document.model())) == edited));
        }));
        QVERIFY(steps > 1000);
    }
};

const bool kUndoRegistered = registerSuite<UndoTest>();

} // namespace tensorloom::test

#include "undo_test.moc"
