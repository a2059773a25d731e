#include "ui/commands/surgery.h"

#include "engine/edits/extraction.h"
#include "engine/edits/removal.h"
#include "engine/edits/replacing.h"
#include "engine/edits/signature.h"
#include "engine/graph/queries.h"
#include "ui/canvas/adding.h"
#include "ui/dialogs/comparison.h"
#include "ui/dialogs/dialogs.h"
#include "ui/document/clipboard.h"
#include "ui/document/navigation.h"
#include "ui/theme/icons.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/search_popup.h"
#include "ui/window/workspace.h"

#include <QFileInfo>

namespace tensorloom::ui {
namespace {

constexpr size_t kMostReplacements = 60;

using Replace = std::function<void(const PaletteEntry&, const LayerSizes&)>;

std::vector<Match> replacementsFor(Canvas& canvas, const QString& typed, const Replace& replace) {
    const PaletteQuery query = PaletteQuery::read(typed.toStdString());
    std::vector<Match> matches;
    for (const PaletteEntry* entry : searchPalette(query.words))
        if (entry->kind == PaletteEntry::Kind::Op && matches.size() < kMostReplacements)
            matches.push_back({qs(entry->name), qs(entry->summary), familyIcon(entry->family),
                               [=, &canvas] { withOpsetFor(canvas, *entry, [=] { replace(*entry, query.sizes); }); }});
    return matches;
}

void askForModel(Workspace& workspace, const QString& title,
                 const std::function<void(DocumentView&, const Snapshot&, const QString& name)>& use) {
    const QPointer<DocumentView> view = workspace.current();
    askForFileToOpen(view, title, Workspace::kModelFilter, [&workspace, view, use](const QString& path) {
        workspace.read(path, [view, use, path](const Snapshot& model) {
            if (view)
                use(*view, model, QFileInfo(path).fileName());
        });
    });
}

} // namespace

void markSelectionAsOutput(Document& document) {
    const TensorId tensor = tensorOf(document.model(), *document.onlySelected());
    document.applyAndSelect("Mark as Output", [&](const Snapshot& model) { return markAsOutput(model, tensor); });
}

void markSelectionAsInput(Document& document) {
    const TensorId tensor = tensorOf(document.model(), *document.onlySelected());
    document.applyAndSelect(
        "Mark as Input", [&](const Snapshot& model) { return markAsInput(model, tensor, document.knownType(tensor)); });
}

void bypassSelection(Document& document) {
    document.applyAndSelect("Bypass",
                            [&](const Snapshot& model) { return toggleBypass(model, opsAmong(document.selection())); });
}

void askToConnect(Canvas& canvas) {
    Document& document = canvas.document();
    const Part part = *document.onlySelected();
    const Socket socket =
        part.kind == Part::Kind::Op ? Socket{freeOperandOf(document.model(), part.op)} : Socket::of(part);
    const auto search = [&document, socket, graph = graphOf(document.model(), part)](const QString& typed) {
        std::vector<Match> matches;
        const std::string query = lowerCase(typed.toStdString());
        for (const TensorId tensor : tensorsOf(document.model(), graph))
            if (const std::string& name = document.model()[tensor].name;
                matches.size() < kMostReplacements && lowerCase(name).contains(query))
                matches.push_back(
                    {qs(name), qs(document.knownType(tensor).text()), familyIcon(OpFamily::Other),
                     [&document, tensor, socket] {
                         document.apply("Wire", [&](const Snapshot& model) { return wireUp(model, tensor, socket); });
                     }});
        std::ranges::stable_partition(matches, [&](const Match& match) { return match.title == typed; });
        return matches;
    };
    SearchPopup::open(&canvas, pixelBesideSelection(canvas), "Connect a tensor",
                      "It fills the first operand that is missing, or else the main one", search);
}

void askToReplaceOps(Canvas& canvas) {
    Document& document = canvas.document();
    const std::vector<OpId> selected = opsAmong(document.selection());
    const Scene* scene = canvas.scene();
    const std::vector<OpId> all =
        scene && selected.size() == 1 ? counterpartsOf(*scene->repeats, selected[0]) : selected;
    const Replace replace = [&canvas, &document, selected, all](const PaletteEntry& entry, const LayerSizes& sizes) {
        const auto replacing = [&](const std::vector<OpId>& ops) {
            return [&document, &entry, sizes, ops] {
                document.apply("Replace with " + qs(entry.name),
                               [&](const Snapshot& model) { return replaceOps(model, ops, entry, sizes); });
            };
        };
        if (all.size() == selected.size())
            return replacing(selected)();
        askToChoose(&canvas, "Replace with " + qs(entry.name),
                    qs(text("This op is part of a block that occurs {} times.", all.size())),
                    {{"Only This Instance", replacing(selected)}, {"All Instances", replacing(all)}});
    };
    SearchPopup::open(&canvas, pixelBesideSelection(canvas), "Replace with",
                      "The wires stay, and the attributes that the new op has too",
                      [&canvas, replace](const QString& typed) { return replacementsFor(canvas, typed, replace); });
}

void askToReplaceOccurrences(Canvas& canvas) {
    Document& document = canvas.document();
    const Result<std::vector<Occurrence>> found = findOccurrences(document.model(), opsAmong(document.selection()));
    if (!found)
        return document.refuse(found.error());
    const auto places = std::make_shared<const std::vector<Occurrence>>(*found);
    const auto replaceAll = [&document, places, foundIn = document.snapshot()](const Document::Edit& edit) {
        if (document.snapshot() != foundIn)
            document.refuse({.message = "The model has changed since the places were found. Try again."});
        else if (document.apply("Replace All", edit))
            emit document.announced(qs(text("Replaced {}.", counted(std::ssize(*places), "place"))), false);
    };
    const Replace withOp = [=](const PaletteEntry& entry, const LayerSizes& sizes) {
        replaceAll([&](const Snapshot& model) { return replaceOccurrences(model, *places, entry, sizes); });
    };
    const auto withCopy = [=] {
        replaceAll([&](const Snapshot& model) {
            return readClipboard().and_then(
                [&](const Snapshot& copied) { return replaceOccurrences(model, *places, copied); });
        });
    };
    const auto search = [=, &canvas](const QString& typed) {
        std::vector<Match> matches = replacementsFor(canvas, typed, withOp);
        if (QString("the copied ops").contains(typed, Qt::CaseInsensitive))
            matches.insert(
                typed.isEmpty() ? matches.begin() : matches.end(),
                {"The copied ops", "Ops from any tab, or ONNX text, on the clipboard", iconNamed("command"), withCopy});
        return matches;
    };
    SearchPopup::open(
        &canvas, pixelBesideSelection(canvas), "Replace all with",
        qs(text("The selection occurs in {}. Replacing them is one undo step", counted(std::ssize(*places), "place"))),
        search);
}

void previewRewrite(Canvas& canvas, const QString& title, const Document::SlowEdit& rewrite) {
    canvas.document().applySlowly(title, rewrite,
                                  [&canvas, title](const Snapshot& outcome, const std::function<void()>& accept) {
                                      askToRewrite(&canvas, title, canvas.document().model(), *outcome, accept);
                                  });
}

void extractSelection(Workspace& workspace) {
    Document& document = workspace.current()->document();
    const Result<Snapshot> part =
        extractParts(document.snapshot(), document.selection(), callPathOf(document.model(), document.perspective()));
    if (!part)
        return document.refuse(part.error());
    workspace.add(std::make_unique<Document>(*part, QFileInfo(document.title()).completeBaseName() + "_part"))
        .document()
        .markUnsaved();
}

void askToMergeFile(Workspace& workspace) {
    askForModel(workspace, "Merge a model in", [](DocumentView& view, const Snapshot& other, const QString& name) {
        askToMerge(&view.canvas(), view.document(), other, name);
    });
}

void compareWithOriginal(Workspace& workspace) {
    const Document& document = workspace.current()->document();
    (new Comparison(&workspace, document.original(), document.title() + ", as opened", document.snapshot(),
                    document.title() + ", now"))
        ->show();
}

void askToCompareWithFile(Workspace& workspace) {
    askForModel(
        workspace, "Compare with a model",
        [&workspace](DocumentView& view, const Snapshot& other, const QString& name) {
            (new Comparison(&workspace, other, name, view.document().snapshot(), view.document().title()))->show();
        });
}

} // namespace tensorloom::ui
