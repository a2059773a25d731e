#include "ui/dialogs/dialogs.h"

#include "engine/graph/queries.h"
#include "ui/document/document.h"
#include "ui/widgets/controls.h"

#include <QComboBox>
#include <QDialog>
#include <QFileDialog>
#include <QFileInfo>
#include <QFormLayout>
#include <QHBoxLayout>
#include <QMessageBox>
#include <QObject>
#include <QPushButton>
#include <QSettings>
#include <QTextBrowser>
#include <QVBoxLayout>
#include <QVariant>
#include <QWidget>

namespace tensorloom::ui {
namespace {

constexpr int kOldestOpset = 7;

QFileDialog* makeFileDialog(QWidget* parent, const QString& title, const QString& filter, const PathChosen& chosen) {
    auto* dialog = new QFileDialog(parent, title, QSettings().value("folder").toString(), filter);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    QObject::connect(dialog, &QFileDialog::fileSelected, parent, [chosen](const QString& path) {
        QSettings().setValue("folder", QFileInfo(path).absolutePath());
        chosen(path);
    });
    return dialog;
}

QDialog* makeDialog(QWidget* parent, const QString& title) {
    auto* dialog = new QDialog(parent);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle(title);
    return dialog;
}

QString helpMarkup(const OpSchema& schema) {
    const auto escaped = [](const std::string& plain) { return qs(plain).trimmed().toHtmlEscaped(); };
    QString page = QString("<h2>%1</h2><p>Since opset %2</p><p style='white-space:pre-wrap'>%3</p>")
                       .arg(escaped(schema.name), QString::number(schema.since), escaped(schema.doc));
    const auto list = [&](const QString& title, const auto& items) {
        page += items.empty() ? "" : "<h3>" + title + "</h3>";
        for (const auto& item : items)
            page += "<p><b>" + escaped(item.name) + "</b>&nbsp; " + escaped(item.description) + "</p>";
    };
    list("Operands", schema.operands);
    list("Attributes", schema.attributes);
    list("Results", schema.results);
    return page;
}

} // namespace

void askForFileToOpen(QWidget* parent, const QString& title, const QString& filter, const PathChosen& chosen) {
    QFileDialog* dialog = makeFileDialog(parent, title, filter + ";;All files (*)", chosen);
    dialog->setFileMode(QFileDialog::ExistingFile);
    dialog->open();
}

void askForFileToWrite(QWidget* parent, const QString& title, const QString& suggestion, const QString& filter,
                       const PathChosen& chosen) {
    QFileDialog* dialog = makeFileDialog(parent, title, filter, chosen);
    dialog->setAcceptMode(QFileDialog::AcceptSave);
    dialog->setDefaultSuffix(QFileInfo(suggestion).suffix());
    dialog->selectFile(suggestion);
    dialog->open();
}

void askToExport(QWidget* parent, Document& document) {
    QDialog* dialog = makeDialog(parent, "Export ONNX");
    const int64_t present = opsetVersion(document.model().opsets);
    auto* opsets = new QComboBox;
    nameControl(opsets, "Opset", "The version of ONNX's ops that the file uses");
    opsets->addItem(QString("%1 (the model's own)").arg(present));
    for (int opset = static_cast<int>(newestOpset()); opset >= kOldestOpset; --opset)
        if (opset != present)
            opsets->addItem(QString::number(opset), opset);
    QPushButton* accept = makeButton("Export…", "Choose a file and write it", [dialog] { dialog->accept(); });
    auto* buttons = new QHBoxLayout;
    buttons->addStretch();
    buttons->addWidget(makeButton("Cancel", "Export nothing", [dialog] { dialog->reject(); }));
    buttons->addWidget(accept);
    auto* form = new QFormLayout(dialog);
    form->setContentsMargins(20, 18, 20, 16);
    form->setSpacing(14);
    form->addRow(makeLabel("Writes a checked, sorted model, without what only the editor knows.", "muted"));
    form->addRow("Opset", opsets);
    form->addRow(buttons);
    accept->setDefault(true);
    QObject::connect(dialog, &QDialog::accepted, &document, [parent, opsets, &document] {
        const QVariant choice = opsets->currentData();
        const std::optional<int64_t> opset = choice.isValid() ? std::optional<int64_t>(choice.toInt()) : std::nullopt;
        askForFileToWrite(parent, "Export ONNX", QFileInfo(document.title()).completeBaseName() + "_exported.onnx",
                          "ONNX (*.onnx)", [&document, opset](const QString& path) { document.exportTo(path, opset); });
    });
    dialog->open();
}

void askAboutUnsavedWork(QWidget* parent, const QString& title, const std::function<void()>& save,
                         const std::function<void()>& discard) {
    auto* box = new QMessageBox(QMessageBox::NoIcon, "Unsaved work", {},
                                QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel, parent);
    box->setAttribute(Qt::WA_DeleteOnClose);
    box->setTextFormat(Qt::PlainText);
    box->setText("Save the changes to " + title + " before closing it?");
    box->setDefaultButton(QMessageBox::Save);
    QObject::connect(box, &QMessageBox::finished, parent, [save, discard](int answer) {
        if (answer == QMessageBox::Save)
            save();
        else if (answer == QMessageBox::Discard)
            discard();
    });
    box->open();
}

void showOpHelp(QWidget* parent, const Model& model, OpId op) {
    QDialog* dialog = makeDialog(parent, qs(model[op].type));
    auto* page = new QTextBrowser;
    page->setAccessibleName("Documentation");
    if (const OpSchema* schema = schemaOf(model, op))
        page->setHtml(helpMarkup(*schema));
    else
        page->setPlainText("ONNX has no documentation of " + qs(model[op].type) + " at this model's opset.");
    (new QVBoxLayout(dialog))->addWidget(page);
    dialog->resize(680, 620);
    dialog->show();
}

} // namespace tensorloom::ui
