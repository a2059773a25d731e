#include "engine/commands/recipe.h"

#include "engine/commands/command.h"
#include "engine/commands/command_docs.h"
#include "engine/commands/references.h"
#include "engine/graph/queries.h"
#include "engine/precision/proof.h"
#include "engine/precision/shrinking.h"
#include "engine/schedule/rules.h"
#include "engine/shapes/symbols.h"
#include "engine/targets/cpu/cpu_backend.h"

namespace tensorloom {
namespace {

using Json = References::Json;

constexpr int kRecipeVersion = 1;
constexpr std::string_view kApply = "apply";

// As attempt(), for work on JSON that may have any form.
auto attemptOnJson(const auto& work) {
    return attempt([&] {
        try {
            return work();
        } catch (const nlohmann::json::exception& error) {
            const std::string_view cause = error.what();
            fail("It is not what a recipe holds: {}.", cause.substr(cause.find("] ") + 2, 200));
        }
    });
}

void requireOnly(const Json& object, const std::vector<std::string>& keys) {
    for (const auto& field : object.get_ref<const Json::object_t&>())
        if (!std::ranges::contains(keys, field.first))
            fail("'{}' is none of {}.", field.first, keys.empty() ? "its arguments" : listed(keys));
}

Json parsedRecipe(std::string_view recipe) {
    static constexpr int kDeepest = 200;
    Json json = Json::parse(withoutByteOrderMark(recipe), [](int depth, Json::parse_event_t, const Json&) {
        if (depth > kDeepest)
            fail("It nests more than {} levels deep.", kDeepest);
        return true;
    });
    if (!json.contains("tensorloom_recipe"))
        fail("It is no recipe: it lacks the key tensorloom_recipe.");
    if (json["tensorloom_recipe"] != kRecipeVersion)
        fail("It is a recipe of version {}, and this Tensorloom reads version {}.", json["tensorloom_recipe"].dump(),
             kRecipeVersion);
    requireOnly(json, {"tensorloom_recipe", "steps", "assert"});
    json.emplace("assert", Json::object());
    requireOnly(json["assert"], {"no_problems", "max_peak_bytes", "min_sqnr_db", "data"});
    json.at("steps").get_ref<Json::array_t&>();
    return json;
}

Json stepOf(const Snapshot& model, const Edit& edit, const std::stop_token& stop) {
    References references(model, stop);
    Json step{{"command", edit.command}};
    for (const auto& [parameter, argument] : std::views::zip(commandNamed(edit.command).parameters, edit.arguments))
        if (Json json = references.jsonOf(argument, parameter.type); !json.is_null())
            step["arguments"][parameter.name] = std::move(json);
    return step;
}

Edit editOf(const Snapshot& model, const Json& step, const std::stop_token& stop) {
    requireOnly(step, {"command", "arguments"});
    const Command& command = commandNamed(step.at("command").get<std::string>());
    if (command.name == kApply)
        fail("A recipe cannot apply another.");
    const Json arguments = step.value("arguments", Json::object());
    References references(model, stop);
    Edit edit(command.name);
    std::vector<std::string> names;
    for (const Command::Parameter& parameter : command.parameters) {
        const std::string& name = names.emplace_back(parameter.name);
        edit.arguments.push_back(arguments.contains(name) ? references.argumentOf(arguments[name]) : Argument{});
    }
    requireOnly(arguments, names);
    return edit;
}

// On the assertion's own examples; or else on those that the last quantize held out; or else on random inputs.
std::vector<ExampleRun> examplesFor(const Snapshot& original, const Json& recipe, const ReplayOptions& options) {
    Json data = recipe["assert"].value("data", Json());
    const bool isOwn = !data.is_null();
    for (const Json& step : recipe["steps"])
        if (!isOwn && step["command"] == "quantize")
            data = step.at("arguments").at("data");
    if (data.is_null())
        return randomExamples(*original, options.sizes);
    EditOptions reading;
    ExampleSource source;
    Command::Call(original, {}, reading).read(References(original).argumentOf(data), source);
    const std::vector<ExampleRun> examples = orFail(readExamples(*original, source, options.stop));
    return isOwn ? examples : heldOutOf(examples);
}

std::vector<std::string> checkAssertions(const Snapshot& original, const Snapshot& model, const Json& recipe,
                                         const ReplayOptions& options) {
    const Json& asserted = recipe["assert"];
    std::vector<std::string> news;
    if (asserted.value("no_problems", false)) {
        if (const Shapes shapes = inferShapes(*model, {.bindings = options.sizes}); !shapes.problems.empty())
            fail("The result has {}. {}", counted(std::ssize(shapes.problems), "problem"),
                 shapes.problems.front().text());
        news.emplace_back("It has no problems.");
    }
    if (asserted.contains("max_peak_bytes")) {
        const Shapes shapes =
            inferShapes(*model, {.bindings = previewSizes(*model, inferShapes(*model), options.sizes).values});
        const Plan plan =
            orFail(planSchedule(*model, shapes, {.policy = policyOf(*model), .stop = options.stop, .effort = 1}));
        if (!plan.unknownSizes.empty())
            fail("The peak cannot be told, since the size of '{}' is unknown.",
                 (*model)[plan.unknownSizes.front()].name);
        if (plan.peakBytes > asserted["max_peak_bytes"].get<double>())
            fail("The peak is {} bytes, and may be {}.", withSeparators(plan.peakBytes),
                 asserted["max_peak_bytes"].dump());
        news.push_back(text("Its peak is {}.", bytesText(plan.peakBytes)));
    }
    if (asserted.contains("min_sqnr_db")) {
        const Agreement agreement = Judge(original, examplesFor(original, recipe, options), options.stop)
                                        .agreementOf(model, cpuBackend(), options.stop);
        const double reached = agreement.worst().noise.sqnr();
        if (reached < asserted["min_sqnr_db"].get<double>())
            fail("The output '{}' reaches {:.1f} dB, and {} are needed.", agreement.worst().name, reached,
                 asserted["min_sqnr_db"].dump());
        news.push_back(text("It agrees with the original at {:.1f} dB.", reached));
    }
    return news;
}

// JSON's escapes mean the same in Python.
std::string pythonValueOf(const Json& json) {
    std::vector<std::string> items;
    for (const auto& [key, item] : json.items())
        if (json.is_structured())
            items.push_back((json.is_object() ? Json(key).dump() + ": " : "") + pythonValueOf(item));
    return json.is_object()    ? "{" + joined(items) + "}"
           : json.is_array()   ? "[" + joined(items) + "]"
           : json.is_boolean() ? (json.get<bool>() ? "True" : "False")
           : json.is_null()    ? "None"
                               : json.dump();
}

std::string briefly(const Model& model, const Argument& argument) {
    constexpr size_t kMostItems = 3;
    const auto describe = [&]<class T>(const T& value) -> std::string {
        if constexpr (std::is_same_v<T, Part>) {
            return !exists(model, value) || value.kind == Part::Kind::Note ? ""
                   : value.kind == Part::Kind::Op                          ? displayName(model, value.op)
                                                                           : model[value.tensor].name;
        } else if constexpr (std::is_same_v<T, Argument::List> || std::is_same_v<T, Argument::Record>) {
            std::vector<std::string> items;
            for (const auto& item : value | std::views::take(kMostItems)) {
                if constexpr (std::is_same_v<T, Argument::List>)
                    items.push_back(briefly(model, item));
                else if (const auto* path = std::get_if<std::string>(&item.value.value); path && item.key == "path")
                    items.push_back(std::filesystem::path(*path).filename().string());
                else if (item.key == "tokenizer")
                    continue;
                else if (const std::string words = briefly(model, item.value); !words.empty())
                    items.push_back(item.key + " " + words);
            }
            std::erase(items, "");
            return joined(items) + (std::is_same_v<T, Argument::List> && value.size() > kMostItems ? ", …" : "");
        } else if constexpr (std::is_same_v<T, std::string>) {
            return value.contains('\n') ? "" : value;
        } else if constexpr (std::is_same_v<T, bool>) {
            return value ? "yes" : "";
        } else if constexpr (std::is_arithmetic_v<T>) {
            return text("{}", value);
        } else {
            return "";
        }
    };
    return std::visit(describe, argument.value);
}

} // namespace

Result<std::string> recipeOf(std::span<const DoneEdits> history, const Assertions& assertions,
                             const std::stop_token& stop) {
    return attemptOnJson([&] {
        std::vector<std::string> lines;
        const auto add = [&](const Json& step) { lines.push_back("    " + step.dump()); };
        for (const DoneEdits& done : history) {
            Snapshot model = done.before;
            for (const Edit& edit : done.edits) {
                if (edit.command == kApply)
                    std::ranges::for_each(parsedRecipe(std::get<std::string>(edit.arguments.at(0).value))["steps"],
                                          add);
                else
                    add(stepOf(model, edit, stop));
                if (&edit != &done.edits.back())
                    model = orFail(applyEdit(model, edit, {.stop = stop}));
            }
        }
        Json asserted = Json::object();
        if (assertions.hasNoProblems)
            asserted["no_problems"] = true;
        if (assertions.mostPeakBytes)
            asserted["max_peak_bytes"] = *assertions.mostPeakBytes;
        if (assertions.leastSqnr)
            asserted["min_sqnr_db"] = *assertions.leastSqnr;
        return text("{{\n  \"tensorloom_recipe\": {},\n  \"steps\": [\n{}\n  ],\n  \"assert\": {}\n}}\n",
                    kRecipeVersion, joined(lines, ",\n"), asserted.dump());
    });
}

Result<Made> replay(const Snapshot& model, std::string_view recipe, const ReplayOptions& options) {
    return attemptOnJson([&] {
        const Json json = parsedRecipe(recipe);
        Made made{model};
        std::vector<std::string> news;
        for (const auto& [index, step] : std::views::enumerate(json["steps"])) {
            const std::string subject =
                text("Step {}{}", index + 1,
                     step.contains("command") && step["command"].is_string() ? ", " + step["command"].get<std::string>()
                                                                             : "");
            const Result<void> done = attemptOnJson([&] {
                const Edit edit = editOf(made.model, step, options.stop);
                const Snapshot before = made.model;
                made = orFail(applyEdits(before, {&edit, 1}, {.stop = options.stop}));
                if (!made.news.empty())
                    news.push_back(subject + ": " + made.news);
                if (!options.provesRewrites || !commandNamed(edit.command).keepsMeaning || made.model == before)
                    return;
                const Proof proof = proveRewrite(before, made.model, options.sizes, options.stop);
                if (proof.verdict == Proof::Verdict::Differs)
                    fail("{}", proof.message);
                if (proof.verdict == Proof::Verdict::NotCompared)
                    news.push_back(subject + ": " + proof.message);
            });
            if (!done || options.stop.stop_requested())
                throw Error({.message = done ? "It was cancelled." : done.error().text(), .subject = subject});
        }
        const auto checked = attemptOnJson([&] { return checkAssertions(model, made.model, json, options); });
        if (!checked)
            throw Error({.message = checked.error().text(), .subject = "An assertion"});
        news.append_range(*checked);
        made.news = joined(news, "\n");
        return made;
    });
}

Result<std::string> pythonOf(std::string_view recipe) {
    return attemptOnJson([&] {
        std::string code;
        for (const Json& step : parsedRecipe(recipe)["steps"]) {
            std::vector<std::string> arguments;
            for (const auto& [name, value] : step.value("arguments", Json::object()).items())
                arguments.push_back(pythonNameOf(name) + "=" + pythonValueOf(value));
            code += text("model = model.{}({})\n", commandNamed(step.at("command").get<std::string>()).name,
                         joined(arguments));
        }
        return code;
    });
}

std::string argumentsInWords(const Model& model, const Edit& edit) {
    std::vector<std::string> parts;
    for (const auto& [parameter, argument] : std::views::zip(commandNamed(edit.command).parameters, edit.arguments))
        if (const std::string words = briefly(model, argument); !words.empty())
            parts.push_back(parameter.type == "flag" || parameter.type.contains("number")
                                ? text("{} {}", parameter.name, words)
                                : words);
    return joined(parts, " · ");
}

} // namespace tensorloom
