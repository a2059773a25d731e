#include "ui/dialogs/dialogs.h"

#include "engine/edits/properties.h"
#include "engine/graph/queries.h"
#include "engine/onnx/value_file.h"
#include "engine/ops/op_def.h"
#include "ui/canvas/picture.h"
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
#include <QTextBlock>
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

// ONNX writes its documentation in Markdown.
QString helpPage(const OpSchema& schema) {
    std::string page = text("## {}\n\nSince opset {}\n\n{}\n", schema.name, schema.since, schema.doc);
    const auto list = [&](std::string_view title, const auto& items) {
        page += items.empty() ? "" : text("\n### {}\n", title);
        for (const auto& item : items)
            page += text("\n**{}** {}\n", item.name, item.description);
    };
    list("Operands", schema.operands);
    list("Attributes", schema.attributes);
    list("Results", schema.results);
    return qs(page);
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

QDialog* askToChoose(QWidget* parent, const QString& title, const QString& words, const std::vector<Answer>& answers,
                     QLayout* contents) {
    QDialog* dialog = makeDialog(parent, title);
    QLabel* question = makeLabel(words, "muted");
    question->setAccessibleName("Question");
    question->setWordWrap(true);
    question->setMinimumWidth(420);
    auto* buttons = new QHBoxLayout;
    auto* column = new QVBoxLayout(dialog);
    column->setContentsMargins(20, 18, 20, 16);
    column->setSpacing(12);
    column->addWidget(makeLabel(title, "title"));
    column->addWidget(question);
    if (contents)
        column->addLayout(contents, 1);
    column->addLayout(buttons);
    buttons->addStretch();
    buttons->addWidget(makeButton("Cancel", "Do nothing", [dialog] { dialog->reject(); }));
    for (const Answer& answer : answers) {
        QPushButton* button = makeButton(
            answer.label, {},
            [dialog, answer] {
                dialog->accept();
                answer.choose();
            },
            &answer == &answers.back() ? "primary" : "");
        buttons->addWidget(button);
        button->setDefault(true);
        button->setFocus();
    }
    dialog->open();
    return dialog;
}

void askToExport(QWidget* parent, Document& document) {
    const int64_t present = opsetVersion(document.model().opsets);
    auto* opsets = new QComboBox;
    nameControl(opsets, "Opset", "The version of ONNX's ops that the file uses");
    opsets->addItem(QString("%1 (the model's own)").arg(present));
    for (int opset = static_cast<int>(newestOpset()); opset >= kOldestOpset; --opset)
        if (opset != present)
            opsets->addItem(QString::number(opset), opset);
    auto* form = new QFormLayout;
    form->addRow("Opset", opsets);
    auto* functions = document.model().functions.empty() ? nullptr : new QComboBox;
    if (functions) {
        nameControl(functions, "Functions", "Some runtimes cannot read functions, and need their calls expanded");
        functions->addItems({"Keep", "Inline"});
        form->addRow("Functions", functions);
    }
    const auto askForFile = [parent, opsets, functions, &document] {
        const bool inlines = functions && functions->currentText() == "Inline";
        const QVariant choice = opsets->currentData();
        const std::optional<int64_t> opset = choice.isValid() ? std::optional<int64_t>(choice.toInt()) : std::nullopt;
        askForFileToWrite(
            parent, "Export ONNX", QFileInfo(document.title()).completeBaseName() + "_exported.onnx", "ONNX (*.onnx)",
            [&document, opset, inlines](const QString& path) { document.exportTo(path, opset, inlines); });
    };
    askToChoose(parent, "Export ONNX", "Writes a checked, sorted model, without what only the editor knows.",
                {{"Export…", askForFile}}, form);
}

void askToExportPicture(QWidget* parent, Document& document) {
    auto* formats = new QComboBox;
    nameControl(formats, "Format", "DOT lists every op; the others show the graph folded as it is now");
    formats->addItems({"SVG", "PNG", "PDF", "DOT"});
    auto* form = new QFormLayout;
    form->addRow("Format", formats);
    const auto askForFile = [parent, formats, &document] {
        const QString suffix = formats->currentText().toLower();
        askForFileToWrite(parent, "Export a picture", QFileInfo(document.title()).completeBaseName() + "." + suffix,
                          suffix.toUpper() + " (*." + suffix + ")", [&document](const QString& path) {
                              document.writeAside(path, [scene = document.analysis().scene(),
                                                         overlays = document.overlays().all(),
                                                         path] { return writePicture(*scene, path, overlays); });
                          });
    };
    askToChoose(parent, "Export a picture", "The whole graph, folded as it is now, in the colours of this theme.",
                {{"Export…", askForFile}}, form);
}

void askToImportWeights(QWidget* parent, Document& document, TensorId weights) {
    askForFileToOpen(parent, "Import weights", "Values (*.npy *.pb)", [&document, weights](const QString& path) {
        document.applySlowly("Import Weights", [weights, path](const Snapshot& model, const std::stop_token&) {
            return readValue(path.toStdString()).and_then([&](const Value& value) {
                return importWeights(model, weights, value.array());
            });
        });
    });
}

void askToExportWeights(QWidget* parent, Document& document, TensorId weights) {
    const Tensor& tensor = (*document.shown())[weights];
    askForFileToWrite(parent, "Export weights", qs(asIdentifier(tensor.name)) + ".npy", "NumPy (*.npy)",
                      [&document, name = tensor.name, data = tensor.data](const QString& path) {
                          document.writeAside(path, [=] {
                              return data->load().and_then(
                                  [&](const Array& array) { return writeValue(path.toStdString(), array, name); });
                          });
                      });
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
    page->setOpenLinks(false); // most lead into ONNX's own repository
    if (const OpSchema* schema = schemaOf(model, op))
        page->document()->setMarkdown(helpPage(*schema),
                                      {QTextDocument::MarkdownDialectCommonMark, QTextDocument::MarkdownNoHTML});
    else
        page->setPlainText("ONNX has no documentation of " + qs(model[op].type) + " at this model's opset.");
    // Markdown takes its spacing from a font's point size, and ours has a size in pixels.
    for (QTextBlock block = page->document()->begin(); block.isValid(); block = block.next()) {
        QTextBlockFormat spacing;
        spacing.setTopMargin(block.blockFormat().headingLevel() > 2 ? 16 : 0);
        spacing.setBottomMargin(block.blockFormat().hasProperty(QTextFormat::BlockCodeLanguage) ? 2 : 8);
        QTextCursor(block).mergeBlockFormat(spacing);
    }
    (new QVBoxLayout(dialog))->addWidget(page);
    dialog->resize(680, 620);
    dialog->show();
}

} // namespace tensorloom::ui
