// The commands that write a file: convert, export, simplify, extract, outline, inline and dot

#include "app/cli/commands.h"
#include "engine/base/platform.h"
#include "engine/commands/recipe.h"
#include "engine/export/dot.h"
#include "engine/export/save.h"
#include "engine/export/web_page.h"
#include "engine/graph/queries.h"
#include "engine/media/text_files.h"
#include "engine/outline/outlining.h"
#include "engine/targets/popart/popart_export.h"
#include "engine/targets/pytorch/pytorch_export.h"
#include "engine/training/runs.h"

namespace tensorloom::cli {
namespace {

struct RewriteFlags {
    std::filesystem::path output;
    std::filesystem::path recipe;
    std::optional<int64_t> opset;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    bool inlines = false;
    bool isForPyTorch = false;
    bool skipsProof = false;
    bool isForDevice = false;
    bool isForPopart = false;
    bool isWebPage = false;
    double threshold = 1;
};

using Rewrite = std::function<void(const Call&, const RewriteFlags&)>;

void reportWritten(const Call& call, const RewriteFlags& flags, Result<Notices> written,
                   const Snapshot& rewritten = {}) {
    printNotices(orFail(std::move(written)));
    Json json{{"written", flags.output.string()}};
    if (flags.isForPopart)
        json["script"] = popartScriptPath(flags.output).string();
    if (rewritten)
        json.update({{"ops_before", storedOpCount(*call.model)},
                     {"ops", storedOpCount(*rewritten)},
                     {"functions", rewritten->functions.size()}});
    if (call.wantsJson)
        printJson(json);
    else if (rewritten)
        printLine(text(
            "Wrote {}, which stores {} in place of {}{}.", flags.output.string(),
            counted(storedOpCount(*rewritten), "op"), withSeparators(storedOpCount(*call.model)),
            rewritten->functions.empty() ? "" : ", and has " + counted(std::ssize(rewritten->functions), "function")));
}

void convert(const Call& call, const RewriteFlags& flags) {
    reportWritten(call, flags, saveFor(call, call.model, flags.output));
}

void exportPlain(const Call& call, const RewriteFlags& flags) {
    if (flags.isWebPage) {
        orFail(writeFile(flags.output, orFail(webPageOf(*call.model, flags.output.stem().string(), call.sizes))));
        return reportWritten(call, flags, Notices());
    }
    if (flags.isForPyTorch)
        return reportWritten(call, flags, exportForPyTorch(call.model, flags.output, {call.path.parent_path()}));
    if (flags.isForPopart)
        return reportWritten(call, flags, exportForPopart(call.model, flags.output, {call.sizes}));
    const Snapshot flat = flags.inlines ? orFail(applyEdit(call.model, {"inline_all"})) : call.model;
    if ((flags.inlines || flags.opset) && !flags.skipsProof)
        requireSameOutputs(call, flags.opset ? applyEdit(flat, {"change_opset", *flags.opset}).value_or(flat) : flat);
    reportWritten(call, flags, exportModel(flat, flags.output, flags.opset));
}

// A command of the registry, with the arguments that the flags give it.
Rewrite rewriting(Edit (*editFor)(const RewriteFlags&)) {
    return [editFor](const Call& call, const RewriteFlags& flags) {
        const Edit edit = editFor(flags);
        const Snapshot rewritten = orFail(applyEdit(call.model, edit));
        if (commandNamed(edit.command).keepsMeaning && !flags.skipsProof)
            requireSameOutputs(call, rewritten);
        reportWritten(call, flags,
                      saveFor(call, edit.command == "extract" ? withoutRuns(rewritten) : rewritten, flags.output),
                      rewritten);
    };
}

void applyRecipe(const Call& call, const RewriteFlags& flags) {
    const std::string recipe = orFail(readText(flags.recipe));
    const Result<Made> made = replay(call.model, recipe, {call.sizes, !flags.skipsProof});
    if (!made)
        fail("{}: {} Nothing was written.", flags.recipe.string(), made.error().text());
    for (const std::string& line : splitAt(made->news, '\n'))
        printMessage("note: " + line);
    reportWritten(call, flags, saveFor(call, made->model, flags.output), made->model);
}

void dot(const Call& call, const RewriteFlags& flags) {
    const Shapes shapes = inferShapes(*call.model, {.bindings = call.sizes});
    orFail(writeFile(flags.output, dotText(*call.model, call.model->mainGraph, &shapes)));
    reportWritten(call, flags, {});
}

} // namespace

void addRewriteCommands(CLI::App& app) {
    const auto flags = std::make_shared<RewriteFlags>();
    const auto add = [&](const std::string& name, const std::string& summary, const Rewrite& run) {
        CLI::App& command = addCommand(app, name, summary, flags, run);
        command.add_option("-o,--output", flags->output, "The file to write")->required();
        if (std::ranges::contains(std::array<std::string_view, 5>{"apply", "export", "simplify", "outline", "inline"},
                                  name))
            command.add_flag("--no-compare", flags->skipsProof, "Do not run the model before and after");
        return &command;
    };
    add("convert", "Save in the encoding that the output's extension names, losing nothing", convert);
    CLI::App* exporting = add("export", "Write a checked, sorted model without editor state", exportPlain);
    exporting->add_option("--opset", flags->opset, "Convert to this opset");
    exporting->add_flag("--inline", flags->inlines, "Expand calls, for runtimes that lack functions");
    exporting
        ->add_flag("--popart", flags->isForPopart, "Lower it for PopART at fixed sizes, and write a script beside it")
        ->excludes("--opset");
    exporting
        ->add_flag("--html", flags->isWebPage, "Write a web page of its layers and its memory, without the weights")
        ->excludes("--opset", "--inline", "--popart");
    exporting
        ->add_flag("--pytorch", flags->isForPyTorch, "Write model.py, its weights and perhaps train.py into a folder")
        ->excludes("--opset", "--inline", "--popart", "--html");
    add("simplify", "Fold constants, and remove identities, duplicates and unused ops",
        rewriting([](const RewriteFlags&) { return Edit("simplify"); }));
    CLI::App* extraction =
        add("extract", "Write the part between some tensors as a model of its own",
            rewriting([](const RewriteFlags& given) { return Edit("extract", given.inputs, given.outputs); }));
    addListOption(*extraction, "--inputs", flags->inputs, "A,B",
                  "Where the part starts; at the model's inputs by default");
    addListOption(*extraction, "--outputs", flags->outputs, "C,D", "Where it ends; at the model's outputs by default");
    CLI::App* outlining =
        add("outline", "Store each repeated block once, as a function", rewriting([](const RewriteFlags& given) {
                return Edit("outline", GraphId{}, given.threshold, given.isForDevice);
            }));
    outlining
        ->add_option("--threshold", flags->threshold,
                     "The fewest ops that a function must save; for a device, the value that it must exceed")
        ->check(CLI::Range(0.0, 1e9))
        ->capture_default_str();
    outlining->add_flag("--for-device", flags->isForDevice,
                        "Choose as PopART does: by the ops' values, and only where shapes agree");
    add("inline", "Expand all calls, and remove the functions",
        rewriting([](const RewriteFlags&) { return Edit("inline_all"); }));
    add("apply", "Carry out the steps of a recipe", applyRecipe)
        ->add_option("RECIPE", flags->recipe, "A JSON file")
        ->required();
    add("dot", "Write the graph in Graphviz's DOT language", dot);
}

} // namespace tensorloom::cli
