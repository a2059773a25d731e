#include "ui/document/clipboard.h"

#include "engine/edits/extraction.h"
#include "engine/edits/removal.h"
#include "engine/onnx/model_file.h"
#include "ui/document/navigation.h"
#include "ui/kit/controls.h"

#include <QClipboard>
#include <QGuiApplication>
#include <QMimeData>

namespace tensorloom::ui {
namespace {

// Weights make long text, so it is printed only if another program asks.
class CopiedOps : public QMimeData {
public:
    explicit CopiedOps(Snapshot model) : m_model(std::move(model)) {}

    const Snapshot& model() const { return m_model; }
    QStringList formats() const override { return {"text/plain"}; }

protected:
    QVariant retrieveData(const QString&, QMetaType) const override {
        return qs(attempt([&] { return printModel(*m_model); }).value_or(""));
    }

private:
    Snapshot m_model;
};

} // namespace

Result<Snapshot> readClipboard() {
    const QMimeData* contents = QGuiApplication::clipboard()->mimeData();
    if (const auto* copied = dynamic_cast<const CopiedOps*>(contents))
        return copied->model();
    return parseModel(contents ? contents->text().toStdString() : "").transform_error([](Diagnostic problem) {
        problem.subject = "The clipboard holds neither ops nor ONNX text";
        return problem;
    });
}

bool copySelection(Document& document) {
    const Result<Snapshot> copied =
        extractParts(document.snapshot(), document.selection(), callPathOf(document.model(), document.perspective()));
    if (copied)
        QGuiApplication::clipboard()->setMimeData(new CopiedOps(*copied));
    else
        document.refuse(copied.error());
    return copied.has_value();
}

void pasteInto(Document& document, PastedInputs inputs) {
    const Result<Snapshot> copied = readClipboard();
    if (!copied)
        document.refuse(copied.error());
    else if (document.apply({"paste", *copied, document.graph(), inputs == PastedInputs::JoinedByName}))
        document.reveal(document.selection());
}

} // namespace tensorloom::ui
