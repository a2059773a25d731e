#include "engine/runtime/profiling.h"

#include "engine/graph/queries.h"

#include <nlohmann/json.hpp>

namespace tensorloom {

Result<Profile> profileRuns(Session& session, const RunRequest& request, RunControl control, int runs,
                            std::optional<std::chrono::duration<double>> timeLimit) {
    return attempt([&] {
        Profile profile;
        control.profile = &profile;
        orFail(session.run(request, control));
        if (profile.threads == 0)
            fail("Only the CPU's fast path and ONNX Runtime time their steps, and this run takes neither.{}",
                 profile.reason.empty() ? "" : " " + profile.reason);
        std::vector<std::vector<double>> times(profile.steps.size());
        const auto start = std::chrono::steady_clock::now();
        do {
            orFail(session.run(request, control));
            if (times.size() != profile.steps.size()) // as where values decide the sizes
                times.assign(profile.steps.size(), {});
            for (auto&& [step, measured] : std::views::zip(profile.steps, times))
                measured.push_back(step.seconds);
        } while (--runs > 0 && (!timeLimit || std::chrono::steady_clock::now() - start < *timeLimit));
        double end = 0;
        for (auto&& [step, measured] : std::views::zip(profile.steps, times)) {
            std::ranges::sort(measured);
            step.seconds = measured[measured.size() / 2];
            step.start = std::exchange(end, end + step.seconds);
        }
        return profile;
    });
}

Result<double> timeRun(Session& session, const RunRequest& request, RunControl control) {
    double own = 0;
    control.deviceSeconds = &own;
    const auto start = std::chrono::steady_clock::now();
    return session.run(request, control).transform([&](const RunResult&) {
        return own > 0 ? own : std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    });
}

std::string summaryOf(const Profile& profile) {
    return text("{} in {} on {}", durationText(profile.seconds()), counted(std::ssize(profile.steps), "step"),
                counted(profile.threads, "thread"));
}

std::string opTypesOf(const Model& model, const ProfileStep& step, size_t most) {
    std::vector<std::string> types;
    for (const OpId op : step.ops | std::views::take(most))
        types.push_back(model[op].type);
    if (step.ops.size() > most)
        types.push_back(text("{} more", step.ops.size() - most));
    return joined(types, " + ");
}

std::string chromeTrace(const Model& model, const Profile& profile) {
    using Json = nlohmann::ordered_json;
    Json events = Json::array();
    for (const ProfileStep& step : profile.steps) {
        Json ops = Json::array();
        for (const OpId op : step.ops)
            ops.push_back(describe(model, op));
        events.push_back({{"name", displayName(model, step.mainOp)},
                          {"cat", step.kernel},
                          {"ph", "X"},
                          {"ts", step.start * 1e6},
                          {"dur", step.seconds * 1e6},
                          {"pid", 1},
                          {"tid", 1},
                          {"args", {{"ops", ops}, {"GFLOP/s", step.gigaflops()}, {"bytes", step.bytes}}}});
    }
    return Json{{"traceEvents", events}, {"displayTimeUnit", "ms"}}.dump(1, ' ', false, Json::error_handler_t::replace);
}

std::string durationText(double seconds) {
    if (seconds < 1e-3)
        return seconds < 1e-5 ? text("{:.1f} µs", seconds * 1e6) : text("{:.0f} µs", seconds * 1e6);
    return seconds < 1 ? text("{:.2f} ms", seconds * 1e3) : text("{:.2f} s", seconds);
}

} // namespace tensorloom
