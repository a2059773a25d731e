#include "app/cli/commands.h"
#include "engine/graph/queries.h"
#include "engine/schedule/plan.h"

namespace tensorloom::cli {
namespace {

struct ScheduleFlags {
    std::string policy = "memory";
    bool hasOwnBuffers = false;
};

void schedule(const Call& call, const ScheduleFlags& flags) {
    const Model& model = *call.model;
    const Shapes shapes = shapesAtPreviewSizes(call);
    if (const Diagnostic* error = shapes.firstError())
        throw Error(*error);
    const Plan plan = orFail(planSchedule(model, shapes,
                                          {.policy = flags.policy == "memory" ? Policy::Memory : Policy::Creation,
                                           .sharesBuffers = !flags.hasOwnBuffers}));

    std::vector<std::string> unknown;
    for (const TensorId tensor : plan.unknownSizes)
        unknown.push_back(model[tensor].name);
    if (call.wantsJson) {
        Json order = Json::array();
        for (const OpId op : plan.order)
            order.push_back(displayName(model, op));
        Json::object_t offsets;
        for (const Lifetime& lifetime : plan.lifetimes)
            if (lifetime.offset != Lifetime::kOutsideArena)
                offsets.emplace_back(model[lifetime.tensor].name, lifetime.offset);
        printJson({{"order", order},
                   {"peak_bytes", plan.peakBytes},
                   {"lower_bound_bytes", plan.lowerBoundBytes},
                   {"arena_bytes", plan.arenaBytes},
                   {"offsets", std::move(offsets)},
                   {"unknown_sizes", unknown}});
        return;
    }
    std::vector<std::vector<std::string>> rows{{"Step", "Live", "Op"}};
    for (const auto& [step, op] : std::views::enumerate(plan.order))
        rows.push_back({std::to_string(step), bytesText(plan.liveBytes[step]), describe(model, op)});
    printTable(rows);
    printLine(text("Peak {} at step {}, lower bound {}, arena {}.", bytesText(plan.peakBytes), plan.peakStep,
                   bytesText(plan.lowerBoundBytes), bytesText(plan.arenaBytes)));
    if (!unknown.empty())
        printLine(text("Left out, since their sizes are unknown: {}.", listed(unknown)));
}

} // namespace

void addScheduleCommand(CLI::App& app) {
    const auto flags = std::make_shared<ScheduleFlags>();
    CLI::App& command = addCommand(app, "schedule", "Show the order of execution and its memory",
                                   [flags](const Call& call) { schedule(call, *flags); });
    command.add_option("--policy", flags->policy, "The lowest peak, or the order of creation")
        ->check(CLI::IsMember({"memory", "creation"}))
        ->capture_default_str();
    command.add_flag("--no-inplace", flags->hasOwnBuffers, "Give every tensor its own buffer");
}

} // namespace tensorloom::cli
