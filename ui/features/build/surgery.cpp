#include "ui/features/build/surgery.h"

#include "engine/edits/extraction.h"
#include "engine/edits/removal.h"
#include "engine/graph/queries.h"
#include "engine/search/occurrences.h"
#include "ui/canvas/adding.h"
#include "ui/document/clipboard.h"
#include "ui/document/navigation.h"
#include "ui/features/build/comparison.h"
#include "ui/features/build/dialogs.h"
#include "ui/kit/controls.h"
#include "ui/kit/icons.h"
#include "ui/kit/search_popup.h"
#include "ui/workbench/workbench.h"

#include <QFileInfo>

namespace tensorloom::ui {
namespace {

constexpr size_t kMostReplacements = 60;

using Replace = std::function<void(const PaletteEntry&, const LayerSizes&)>;

std::vector<Match> replacementsFor(Canvas& canvas, const QString& typed, const Replace& replace) {
    const PaletteQuery query = PaletteQuery::read(typed.toStdString());
    std::vector<Match> matches;
    for (const PaletteEntry* entry : searchPalette(query.words))
        if (!entry->type.empty() && matches.size() < kMostReplacements)
            matches.push_back({qs(entry->name), qs(entry->summary), familyIcon(entry->family),
                               [=, &canvas] { withOpsetFor(canvas, *entry, [=] { replace(*entry, query.sizes); }); }});
    return matches;
}

void askForModel(Workbench& workbench, const QString& title,
                 const std::function<void(DocumentView&, const Snapshot&, const QString& name)>& use) {
    const QPointer<DocumentView> view = workbench.current();
    askForFileToOpen(view, title, Workbench::kModelFilter, [&workbench, view, use](const QString& path) {
        workbench.read(path, [view, use, path](const Snapshot& model) {
            if (view)
                use(*view, model, QFileInfo(path).fileName());
        });
    });
}

// Of one op, wire or layer. Several of a layer's ops may read its input.
std::vector<Socket> socketsOfSelection(const Document& document) {
    const Model& model = document.model();
    if (const std::optional<Part> part = document.onlySelected())
        return {part->kind == Part::Kind::Op ? Socket{freeOperandOf(model, part->op)} : Socket::of(*part)};
    const auto [tree, layer] = selectedLayer(document);
    const TensorId input = inputOf(model, *tree, *layer);
    if (!input)
        return {{freeOperandOf(model, tree->opsOf(*layer).front())}};
    std::vector<Socket> sockets = socketsOf(model, input);
    std::erase_if(sockets,
                  [&](const Socket& socket) { return !document.selection().contains(Part::of(socket.operand.op)); });
    return sockets;
}

} // namespace

void askToConnect(Canvas& canvas) {
    Document& document = canvas.document();
    const auto connect = [&document, sockets = socketsOfSelection(document)](TensorId tensor) {
        std::vector<Edit> edits;
        for (const Socket& socket : sockets)
            edits.emplace_back("wire", tensor, socket);
        document.applyAll("Connect", edits);
    };
    const GraphId graph = graphOf(document.model(), *document.selection().begin());
    const auto search = [&document, connect, graph](const QString& typed) {
        std::vector<Match> matches;
        const std::string query = lowerCase(typed.toStdString());
        for (const TensorId tensor : tensorsOf(document.model(), graph))
            if (const std::string& name = document.model()[tensor].name;
                matches.size() < kMostReplacements && lowerCase(name).contains(query))
                matches.push_back({qs(name), qs(document.knownType(tensor).text()), familyIcon(OpFamily::Other),
                                   [connect, tensor] { connect(tensor); }});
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
                document.apply({"replace", ops, entry, sizes}, "Replace with " + qs(entry.name));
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
    const std::string places = counted(std::ssize(*found), "place");
    const auto replaceAll = [&document, places, foundIn = document.snapshot()](const Edit& edit) {
        if (document.snapshot() != foundIn)
            document.refuse({.message = "The model has changed since the places were found. Try again."});
        else if (document.apply(edit))
            emit document.announced(qs(text("Replaced {}.", places)), false);
    };
    const std::vector<OpId> ops = opsAmong(document.selection());
    const Replace withOp = [=](const PaletteEntry& entry, const LayerSizes& sizes) {
        replaceAll({"replace_all", ops, entry, sizes});
    };
    const auto withCopy = [=, &document] {
        const Result<Snapshot> copied = readClipboard();
        copied ? replaceAll({"replace_all_with", ops, *copied}) : document.refuse(copied.error());
    };
    const auto search = [=, &canvas](const QString& typed) {
        std::vector<Match> matches = replacementsFor(canvas, typed, withOp);
        if (QString("the copied ops").contains(typed, Qt::CaseInsensitive))
            matches.insert(
                typed.isEmpty() ? matches.begin() : matches.end(),
                {"The copied ops", "Ops from any tab, or ONNX text, on the clipboard", iconNamed("command"), withCopy});
        return matches;
    };
    SearchPopup::open(&canvas, pixelBesideSelection(canvas), "Replace all with",
                      qs(text("The selection occurs in {}. Replacing them is one undo step", places)), search);
}

void previewRewrite(Canvas& canvas, const Edit& rewrite) {
    const QString title = qs(commandNamed(rewrite.command).title);
    canvas.document().applySlowly(rewrite, title,
                                  [&canvas, title](const Snapshot& outcome, const std::function<void()>& accept) {
                                      askToRewrite(&canvas, title, canvas.document().model(), *outcome, accept);
                                  });
}

void extractSelection(Workbench& workbench) {
    Document& document = documentIn(workbench);
    const Result<Snapshot> part =
        extractParts(document.snapshot(), document.selection(), callPathOf(document.model(), document.perspective()));
    if (!part)
        return document.refuse(part.error());
    document.openDerived(*part, "_part", &Document::markUnsaved);
}

void askToMergeFile(Workbench& workbench) {
    askForModel(workbench, "Merge a model in", [](DocumentView& view, const Snapshot& other, const QString& name) {
        askToMerge(&view.canvas(), view.document(), other, name);
    });
}

void compareWithOriginal(Workbench& workbench) {
    const Document& document = documentIn(workbench);
    (new Comparison(&workbench, document.original(), document.title() + ", as opened", document.snapshot(),
                    document.title() + ", now"))
        ->show();
}

void askToCompareWithFile(Workbench& workbench) {
    askForModel(
        workbench, "Compare with a model",
        [&workbench](DocumentView& view, const Snapshot& other, const QString& name) {
            (new Comparison(&workbench, other, name, view.document().snapshot(), view.document().title()))->show();
        });
}

} // namespace tensorloom::ui
