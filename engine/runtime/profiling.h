#pragma once

#include "engine/runtime/profile.h"
#include "engine/runtime/session.h"

#include <chrono>

namespace tensorloom {

// Runs once to warm up, and then `runs` times or until `timeLimit` has passed. Each step gets the median of its times.
// Fails on a backend that does not time its steps.
Result<Profile> profileRuns(Session& session, const RunRequest& request, RunControl control, int runs,
                            std::optional<std::chrono::duration<double>> timeLimit = {});

// In seconds, from inputs in the device's memory to outputs there.
Result<double> timeRun(Session& session, const RunRequest& request, RunControl control);

// "4.20 ms in 55 steps on 2 threads"
std::string summaryOf(const Profile& profile);
// The types of a step's ops, as "Conv + Add + Relu". Past `most`, the rest are counted.
std::string opTypesOf(const Model& model, const ProfileStep& step, size_t most = 6);

// The Trace Event format, which Perfetto and Chrome's about:tracing open.
std::string chromeTrace(const Model& model, const Profile& profile);

// 41 µs, 1.25 ms, 2.10 s
std::string durationText(double seconds);

} // namespace tensorloom
