#include "app/cli/commands.h"

#include "engine/base/platform.h"
#include "engine/export/save.h"
#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "engine/precision/proof.h"
#include "engine/shapes/input_types.h"
#include "engine/shapes/symbols.h"
#include "engine/training/data_paths.h"

#include <charconv>
#include <iostream>

namespace tensorloom::cli {
namespace {

thread_local Asker* currentAsker = nullptr;

Bindings readBindings(const std::vector<std::string>& flags) {
    Bindings bindings;
    for (const std::string& flag : flags) {
        const size_t equals = flag.rfind('=');
        const char* end = flag.data() + flag.size();
        int64_t value = 0;
        const auto read = std::from_chars(flag.data() + equals + 1, end, value);
        if (equals == std::string::npos || read.ec != std::errc{} || read.ptr != end)
            throw CLI::ValidationError("--dim", text("'{}' must be a name and a whole number, as in batch=8.", flag));
        bindings[asIdentifier(flag.substr(0, equals))] = value;
    }
    return bindings;
}

size_t characterCount(const std::string& utf8) {
    return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; });
}

// Names come from files, and must not be able to steer the terminal.
std::string printable(std::string line) {
    std::ranges::replace_if(line, [](unsigned char byte) { return byte < ' ' && byte != '\n'; }, '?');
    return line;
}

// So that no work is done whose result could not be kept.
void requireWritableOutputs(const CLI::App& command) {
    const auto pathOf = [&](const char* flag) -> std::optional<std::filesystem::path> {
        const CLI::Option* option = command.get_option_no_throw(flag);
        return option && *option ? std::optional(option->results().back()) : std::nullopt;
    };
    const bool outputIsFolder = pathOf("--pytorch").has_value();
    for (const std::string flag : {"--output", "--trace", "--csv"})
        if (const auto path = pathOf(flag.c_str()); path && !(outputIsFolder && flag == "--output"))
            orFail(checkWritable(*path));
    if (std::optional<std::filesystem::path> folder = pathOf(outputIsFolder ? "--output" : "--output-dir")) {
        // It is made where it is missing, so the first of its parents that exists has to take a new entry.
        std::filesystem::path entry = *folder / "output_0";
        for (std::error_code ignored;
             entry.has_parent_path() && !std::filesystem::exists(entry.parent_path(), ignored);)
            entry = entry.parent_path();
        orFail(checkWritable(entry));
    }
}

} // namespace

Asker::Asker(Snapshot given, std::stop_token token) : model(std::move(given)), stop(std::move(token)) {
    currentAsker = this;
}

Asker::~Asker() {
    currentAsker = nullptr;
}

CLI::App& addCommand(CLI::App& app, const std::string& name, const std::string& summary,
                     std::function<void(const Call&)> run) {
    struct Flags {
        std::string path;
        std::vector<std::string> sizes;
        bool wantsJson = false;
    };
    const auto flags = std::make_shared<Flags>();
    CLI::App& command = *app.add_subcommand(name, summary);
    command.add_option("MODEL", flags->path, "An .onnx, .textproto, .json or .onnxtxt file")->required();
    command.add_flag("--json", flags->wantsJson, "Print JSON");
    command.add_option("--dim", flags->sizes, "Give a symbol a value; may be repeated")
        ->type_name("NAME=N")
        ->allow_extra_args(false);
    command.callback([flags, &command, run = std::move(run)] {
        requireWritableOutputs(command);
        Call call{.sizes = readBindings(flags->sizes), .wantsJson = flags->wantsJson, .path = flags->path};
        call.model = currentAsker ? currentAsker->model : open(flags->path);
        call.stop = currentAsker ? currentAsker->stop : std::stop_token();
        if (const auto allowed = checkBindings({.symbols = readInputTypes(*call.model).symbols}, call.sizes); !allowed)
            throw CLI::ValidationError("--dim", allowed.error().message);
        if (const auto done = attempt([&] { run(call); }); !done)
            throw Error({.message = done.error().text(), .subject = currentAsker ? "" : flags->path});
    });
    return command;
}

void addListOption(CLI::App& command, const std::string& name, std::vector<std::string>& items,
                   const std::string& placeholder, const std::string& help) {
    command.add_option(name, items, help)->type_name(placeholder)->delimiter(',')->allow_extra_args(false);
}

Snapshot open(const std::filesystem::path& path) {
    const OpenedModel opened = orFail(openModel(path, Use::Brief));
    printNotices(opened.notices);
    return opened.model;
}

Result<Notices> saveFor(const Call& call, const Snapshot& model, const std::filesystem::path& path) {
    return saveModel(withDataPathsFrom(model, call.path.parent_path(), path.parent_path()), path);
}

void requireSameOutputs(const Call& call, const Snapshot& rewritten) {
    if (rewritten == call.model)
        return;
    const Proof proof = proveRewrite(call.model, rewritten, call.sizes);
    if (proof.verdict == Proof::Verdict::Differs)
        fail("Nothing was written, since the rewrite is at fault. {}", proof.message);
    if (proof.verdict == Proof::Verdict::NotCompared)
        printMessage("note: " + proof.message);
}

TensorId tensorNamed(const Model& model, const std::string& name) {
    const TensorId tensor = findTensor(model, model.mainGraph, name);
    if (!tensor)
        fail("There is no tensor named '{}'.", name);
    return tensor;
}

std::vector<std::string> displayNames(const Model& model, std::span<const OpId> ops) {
    std::vector<std::string> names;
    for (const OpId op : ops)
        names.push_back(displayName(model, op));
    return names;
}

void printLine(const std::string& line) {
    std::cout << printable(line) << '\n';
}

void printMessage(const std::string& line) {
    if (currentAsker)
        currentAsker->messages.push_back(line);
    else
        std::cerr << printable(line) << '\n';
}

void printNotices(const std::vector<Diagnostic>& notices) {
    for (const Diagnostic& notice : notices)
        printMessage("note: " + notice.text());
}

void printAssumed(const std::set<std::string>& assumed, const Bindings& sizes) {
    std::vector<std::string> values;
    for (const std::string& name : assumed)
        values.push_back(text("{}={}", name, sizes.at(name)));
    if (!values.empty())
        printMessage(text("note: assuming {}; --dim sets other sizes.", listed(values)));
}

void printJson(const Json& json) {
    const std::string line = json.dump(-1, ' ', false, Json::error_handler_t::replace);
    if (currentAsker)
        currentAsker->json = line;
    else
        std::cout << line << '\n';
}

void printTable(const Rows& rows, const std::string& indent) {
    constexpr size_t kWidestPadded = 60;
    std::vector<size_t> widths;
    for (const auto& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (size_t column = 0; column < row.size(); ++column)
            widths[column] = std::max(widths[column], std::min(characterCount(row[column]), kWidestPadded));
    }
    for (const auto& row : rows) {
        std::string line = indent;
        for (size_t column = 0; column < row.size(); ++column)
            line += row[column] +
                    std::string(2 + widths[column] - std::min(widths[column], characterCount(row[column])), ' ');
        printLine(line.substr(0, line.find_last_not_of(' ') + 1));
    }
}

Json toJson(const Dim& dim) {
    return dim.number() ? Json(*dim.number()) : dim.isKnown() ? Json(dim.text()) : Json();
}

Json toJson(const ValueType& type) {
    Json json{{"dtype", type.isKnown() ? Json(nameOf(type.element)) : Json()}, {"shape", nullptr}};
    if (type.dims && type.kind == ValueType::Kind::Tensor) {
        json["shape"] = Json::array();
        for (const Dim& dim : *type.dims)
            json["shape"].push_back(toJson(dim));
    }
    if (!type.isTensor())
        json["type"] = type.text();
    return json;
}

} // namespace tensorloom::cli
