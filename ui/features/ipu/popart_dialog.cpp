#include "ui/features/ipu/popart_dialog.h"

#include "engine/targets/popart/popart_export.h"
#include "ui/document/document.h"
#include "ui/kit/dialogs.h"

#include <QFileInfo>

namespace tensorloom::ui {
namespace {

// Lowering can be cancelled, and writing cannot.
void exportTo(Document& document, const QString& path) {
    document.derive([&document, path](const Snapshot& model, const std::stop_token& stop) {
        return [&document, path, lowered = orFail(lowerForPopart(model, {.stop = stop}))] {
            const std::filesystem::path file = path.toStdString();
            Notices notices{{.message = text("{} beside it runs it.", popartScriptPath(file).filename().string())}};
            notices.append_range(lowered.notices);
            document.writeAside(path, [lowered, file] { return writeForPopart(lowered, file); }, notices);
        };
    });
}

} // namespace

void askToExportForPopart(QWidget* parent, Document& document) {
    const auto askForFile = [parent, &document] {
        askForFileToWrite(parent, "Export for PopART", QFileInfo(document.title()).completeBaseName() + "_popart.onnx",
                          "ONNX (*.onnx)", [&document](const QString& path) { exportTo(document, path); });
    };
    askToChoose(parent, "Export for PopART",
                "Writes the model at the sizes in the Symbols panel, in the ops that Graphcore's PopART reads, and "
                "beside it a Python script that starts a session with the IPU settings. This path is untried on "
                "hardware.",
                {{"Export…", askForFile}});
}

} // namespace tensorloom::ui
