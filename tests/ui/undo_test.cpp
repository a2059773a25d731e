#include "engine/edits/extraction.h"
#include "engine/edits/layers.h"
#include "engine/edits/notes.h"
#include "engine/edits/paste.h"
#include "engine/edits/properties.h"
#include "engine/edits/removal.h"
#include "engine/edits/replacing.h"
#include "engine/edits/signature.h"
#include "engine/examples/examples.h"
#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "engine/rewrite/simplify.h"
#include "tests/support/suites.h"
#include "ui/document/document.h"

#include <QObject>
#include <QTemporaryDir>

#include <rapidcheck.h>

namespace tensorloom::test {
namespace {

// Makes one edit of any kind, on any op and tensors, whether it makes sense there or not.
class Meddler {
public:
    explicit Meddler(uint32_t seed) : m_random(seed) {}

    Result<Snapshot> edit(const Snapshot& model) {
        const std::vector<TensorId> tensors = tensorsOf(*model, model->mainGraph);
        const PaletteEntry& entry = pick(paletteEntries());
        if (model->main().ops.empty() || tensors.empty())
            return modelOf(addFromPalette(model, entry));
        const OpId op = pick(model->main().ops);
        const TensorId tensor = pick(tensors);
        const Port operand{op, static_cast<int>(m_random() % 3)};
        const Parts some{Part::of(op), Part::of(pick(model->main().ops))};
        const std::string word = text("w{}", m_random() % 5);
        switch (m_random() % 22) {
        case 0: return modelOf(addFromPalette(model, entry, placementAfter(*model, tensor)));
        case 1: return modelOf(addFromPalette(model, entry, {.position = Position{40, 80}}));
        case 2: return removeParts(model, {Part::of(op), originOf(*model, tensor)});
        case 3: return removeAndReconnect(model, some);
        case 4: return wireUp(model, tensor, {operand});
        case 5: return addInto(model, tensor, {operand});
        case 6: return moveReaders(model, tensor, pick(tensors));
        case 7: return replaceOps(model, std::array{op}, entry);
        case 8: return modelOf(toggleBypass(model, opsAmong(some)));
        case 9: return modelOf(markAsOutput(model, tensor));
        case 10: return modelOf(markAsInput(model, tensor, {ElementType::Float32, Dims{2, 3}}));
        case 11: return renameTensor(model, tensor, word);
        case 12: return setTags(model, Part::of(op), word);
        case 13: return setOperandConstant(model, operand, "[1, 2]");
        case 14: return setShape(model, tensor, "2, 3, 4, 4");
        case 15: return setAttribute(model, op, m_random() % 2 ? "strides" : "axis", "2");
        case 16: return setLayerWidth(model, op, 5);
        case 17: return moveParts(model, {{Part::of(op), {10, 20}}});
        case 18: return modelOf(addFrame(model, some, word));
        case 19: return removeUnused(model);
        case 20: return simplify(model);
        default:
            return extractParts(model, some).and_then([&](const Snapshot& copied) {
                return modelOf(paste(model, model->mainGraph, copied, PastedInputs::JoinedByName));
            });
        }
    }

private:
    static Result<Snapshot> modelOf(const Result<Made>& made) {
        return made.transform([](const Made& each) { return each.model; });
    }

    template <class Items>
    const Items::value_type& pick(const Items& items) {
        return items[m_random() % items.size()];
    }

    std::mt19937 m_random;
};

} // namespace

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
                document.apply("Meddle", [&](const Snapshot& model) { return meddler.edit(model); });
            RC_ASSERT(QTest::qWaitFor([&] { return document.analysis().scene() != nullptr; }, 120'000));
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
