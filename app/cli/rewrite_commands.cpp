// The commands that write a file: convert, export, simplify, extract and dot

#include "app/cli/commands.h"
#include "engine/base/platform.h"
#include "engine/export/dot.h"
#include "engine/export/save.h"
#include "engine/transforms/extract.h"
#include "engine/transforms/simplify.h"

namespace tensorloom::cli {
namespace {

struct RewriteFlags {
    std::filesystem::path output;
    std::optional<int64_t> opset;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
};

void reportWritten(const Call& call, const RewriteFlags& flags, Result<Notices> written,
                   const Snapshot& rewritten = {}) {
    for (const Diagnostic& notice : orFail(std::move(written)))
        printMessage("note: " + notice.text());
    Json json{{"written", flags.output.string()}};
    if (rewritten)
        json.update({{"ops_before", call.model->main().ops.size()}, {"ops", rewritten->main().ops.size()}});
    if (call.wantsJson)
        printJson(json);
    else if (rewritten)
        printLine(text("Wrote {}, with {} of the {}.", flags.output.string(),
                       withSeparators(std::ssize(rewritten->main().ops)),
                       counted(std::ssize(call.model->main().ops), "op")));
}

void convert(const Call& call, const RewriteFlags& flags) {
    reportWritten(call, flags, saveModel(call.model, flags.output));
}

void exportPlain(const Call& call, const RewriteFlags& flags) {
    reportWritten(call, flags, exportModel(call.model, flags.output, flags.opset));
}

void simplifyModel(const Call& call, const RewriteFlags& flags) {
    const Snapshot simple = orFail(simplify(call.model));
    reportWritten(call, flags, saveModel(simple, flags.output), simple);
}

void extractPart(const Call& call, const RewriteFlags& flags) {
    const auto tensors = [&](const std::vector<std::string>& names) {
        std::vector<TensorId> found;
        for (const std::string& name : names)
            found.push_back(tensorNamed(*call.model, name));
        return found;
    };
    std::vector<TensorId> outputs = tensors(flags.outputs);
    for (const Declaration& output : outputs.empty() ? call.model->main().outputs : std::vector<Declaration>{})
        outputs.push_back(output.tensor);
    const Snapshot part = orFail(extract(call.model, tensors(flags.inputs), outputs));
    reportWritten(call, flags, saveModel(part, flags.output), part);
}

void dot(const Call& call, const RewriteFlags& flags) {
    const Shapes shapes = inferShapes(*call.model, {.bindings = call.sizes});
    orFail(writeFile(flags.output, dotText(*call.model, call.model->mainGraph, &shapes)));
    reportWritten(call, flags, {});
}

} // namespace

void addRewriteCommands(CLI::App& app) {
    const auto flags = std::make_shared<RewriteFlags>();
    const auto add = [&](const std::string& name, const std::string& summary,
                         void (*run)(const Call&, const RewriteFlags&)) {
        CLI::App& command = addCommand(app, name, summary, [flags, run](const Call& call) { run(call, *flags); });
        command.add_option("-o,--output", flags->output, "The file to write")->required();
        return &command;
    };
    add("convert", "Save in the encoding that the output's extension names, losing nothing", convert);
    add("export", "Write a checked, sorted model without editor state", exportPlain)
        ->add_option("--opset", flags->opset, "Convert to this opset");
    add("simplify", "Fold constants, and remove identities, duplicates and unused ops", simplifyModel);
    CLI::App* extraction = add("extract", "Write the part between some tensors as a model of its own", extractPart);
    extraction->add_option("--inputs", flags->inputs, "Where the part starts; at the model's inputs by default")
        ->type_name("A,B")
        ->delimiter(',')
        ->allow_extra_args(false);
    extraction->add_option("--outputs", flags->outputs, "Where it ends; at the model's outputs by default")
        ->type_name("C,D")
        ->delimiter(',')
        ->allow_extra_args(false);
    add("dot", "Write the graph in Graphviz's DOT language", dot);
}

} // namespace tensorloom::cli
