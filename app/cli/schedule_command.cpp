#include "app/cli/commands.h"
#include "engine/base/platform.h"
#include "engine/commands/edit.h"
#include "engine/export/save.h"
#include "engine/generation/memory_growth.h"
#include "engine/graph/queries.h"
#include "engine/schedule/plan_table.h"
#include "engine/schedule/rules.h"
#include "engine/shapes/symbols.h"

namespace tensorloom::cli {
namespace {

struct ScheduleFlags {
    std::string policy; // the one saved in the model where empty
    bool hasOwnBuffers = false;
    bool listsLengths = false;
    std::optional<double> effort;
    std::optional<double> seconds;
    std::string csvPath;
    std::string modelPath;
};

PlanOptions optionsFor(const Model& model, const ScheduleFlags& flags) {
    constexpr double kDefaultEffort = 1;
    PlanOptions options{.policy = policyOf(model), .sharesBuffers = !flags.hasOwnBuffers};
    if (!flags.policy.empty())
        options.policy = chosen<Policy>(flags.policy);
    options.effort = flags.effort.value_or(flags.seconds ? 0 : kDefaultEffort);
    if (flags.seconds && flags.effort != 0)
        options.timeLimit = std::chrono::duration<double>(*flags.seconds);
    return options;
}

std::vector<std::string> unknownNames(const Model& model, const Plan& plan) {
    std::vector<std::string> names;
    for (const TensorId tensor : plan.unknownSizes)
        names.push_back(plan.modelOfSteps(model)[tensor].name);
    return names;
}

void printAsJson(const Model& model, const Plan& plan) {
    const Model& ofSteps = plan.modelOfSteps(model);
    Json::object_t offsets;
    for (const Lifetime& lifetime : plan.lifetimes) // names in bodies need not be unique
        if (lifetime.offset != Lifetime::kOutsideArena && ofSteps[lifetime.tensor].graph == ofSteps.mainGraph)
            offsets.emplace_back(ofSteps[lifetime.tensor].name, lifetime.offset);
    Json buffers = Json::array();
    for (const Buffer& buffer : plan.buffers)
        buffers.push_back({{"tensor", ofSteps[buffer.tensor].name},
                           {"first", plan.placeOf(buffer.first)},
                           {"last", plan.placeOf(buffer.last)},
                           {"first_step", buffer.first},
                           {"last_step", buffer.last},
                           {"offset", buffer.offset},
                           {"bytes", buffer.bytes}});
    Json steps = Json::array();
    for (int step = 0; step < std::ssize(plan.steps); ++step)
        steps.push_back({{"op", displayName(ofSteps, plan.steps[step])},
                         {"place", plan.placeOf(step)},
                         {"live_bytes", plan.liveBytes[step]}});
    printJson({{"order", displayNames(model, plan.order)},
               {"peak_bytes", plan.peakBytes},
               {"lower_bound_bytes", plan.lowerBoundBytes},
               {"optimal", plan.isOptimal()},
               {"arena_bytes", plan.arenaBytes},
               {"live_bytes", plan.bytesByPlace()},
               {"steps", std::move(steps)},
               {"offsets", std::move(offsets)},
               {"buffers", std::move(buffers)},
               {"unknown_sizes", unknownNames(model, plan)}});
}

void printForPeople(const Model& model, const Plan& plan) {
    Rows rows{{"Step", "Live", "Op"}};
    for (int step = 0; step < std::ssize(plan.steps); ++step) {
        std::vector<std::string> path;
        for (const OpId op : plan.pathTo(model, step))
            path.push_back(describe(model, op));
        rows.push_back({std::to_string(step + 1), bytesText(plan.liveBytes[step]), joined(path, " › ")});
    }
    printTable(rows);
    if (plan.steps.empty())
        return;
    printLine(text("Peak {} at step {}, {}. Arena {}.", bytesText(plan.peakBytes), plan.peakStep + 1,
                   plan.isOptimal() ? "proved optimal" : "lower bound " + bytesText(plan.lowerBoundBytes),
                   bytesText(plan.arenaBytes)));
    if (!plan.unknownSizes.empty())
        printLine(text("Left out, since their sizes are unknown: {}.", listed(unknownNames(model, plan))));
}

void printLengths(const Call& call, const PlanOptions& options) {
    Json lengths = Json::array();
    Rows rows{{"Tokens", "Prompt", "Next token", "Cache"}};
    for (const auto& [tokens, prompt, step, cache] : orFail(memoryAgainstLength(call.model, options))) {
        lengths.push_back({{"tokens", tokens}, {"prompt_bytes", prompt}, {"step_bytes", step}, {"cache_bytes", cache}});
        rows.push_back({withSeparators(tokens), bytesText(prompt), bytesText(step), bytesText(cache)});
    }
    if (call.wantsJson)
        return printJson({{"lengths", std::move(lengths)}});
    printTable(rows);
    printLine("The peaks leave out the cache and the weights.");
}

// With every symbol of the inputs bound.
Shapes shapesAtPreviewSizes(const Call& call) {
    Shapes symbolic = inferShapes(*call.model);
    const PreviewSizes sizes = previewSizes(*call.model, symbolic, call.sizes);
    printAssumed(sizes.assumed, sizes.values);
    return sizes.values.empty() ? std::move(symbolic) : inferShapes(*call.model, {.bindings = sizes.values});
}

void schedule(const Call& call, const ScheduleFlags& flags) {
    const Model& model = *call.model;
    PlanOptions options = optionsFor(model, flags);
    options.stop = call.stop;
    if (flags.listsLengths)
        return printLengths(call, options);
    const Shapes shapes = shapesAtPreviewSizes(call);
    if (const Diagnostic* error = shapes.firstError())
        throw Error(*error);
    const Plan plan = orFail(planSchedule(model, shapes, options));
    if (!flags.csvPath.empty())
        orFail(writeFile(flags.csvPath, planAsCsv(model, plan)));
    if (!flags.modelPath.empty()) {
        printNotices(
            orFail(exportModel(orFail(applyEdit(call.model, {"set_order", plan.wholeOrder(model)})), flags.modelPath)));
        printMessage(text("note: {}", kRuntimesMayReorder));
    }
    (call.wantsJson ? printAsJson : printForPeople)(model, plan);
}

} // namespace

void addScheduleCommand(CLI::App& app) {
    const auto flags = std::make_shared<ScheduleFlags>();
    CLI::App& command = addCommand(app, "schedule", "Show the order of execution and its memory", flags, schedule);
    command.add_option("--policy", flags->policy, "The lowest peak, or the order of creation or of the file")
        ->check(CLI::IsMember(choicesOf<Policy>()));
    command.add_flag("--no-inplace", flags->hasOwnBuffers, "Give every tensor its own buffer");
    command
        .add_option("--effort", flags->effort, "Search for about this many seconds, with the same result every time")
        ->check(CLI::NonNegativeNumber);
    command.add_option("--time-limit", flags->seconds, "Search for at most this long")
        ->type_name("SECONDS")
        ->check(CLI::NonNegativeNumber);
    command.add_option("--csv", flags->csvPath, "Write the plan as a table")->type_name("FILE");
    command.add_option("-o,--output", flags->modelPath, "Write the model with its ops in this order")
        ->type_name("FILE");
    command
        .add_flag("--lengths", flags->listsLengths, "List a language model's peak and cache by the length of its text")
        ->excludes("--csv", "--output");
}

} // namespace tensorloom::cli
