#pragma once

// The runs that a document keeps, and what can be said about them.

#include "engine/graph/run_record.h"

namespace tensorloom {

inline const std::vector<Snapshot>& runsOf(const Model& model) {
    return annotationsOf(model).runs;
}
int nextRunNumber(const Model& model);
// The latest run whose weights the model has, all of them; or null.
Snapshot runHeldBy(const Model& model);

// Keeps `trained`, or else the model as it is, under the record's number, in place of any run that has it.
Snapshot keepRun(const Snapshot& model, const RunRecord& record, const std::optional<Snapshot>& trained = {});
// The graph, weights and settings of that run, with the document's own runs, lesson and files.
Result<Snapshot> goBackToRun(const Snapshot& model, int number);
Result<Snapshot> forgetRun(const Snapshot& model, int number);
// For a model that is made from this one, and is another thing.
Snapshot withoutRuns(const Snapshot& model);

// A run, whether it is kept or under way.
struct RunOfModel {
    const Model& model;
    const RunRecord& record;
};
// "rate 0.001 → 0.003", "added Conv 3×3".
std::vector<std::string> changesBetween(const RunOfModel& earlier, const RunOfModel& later);

struct Advice {
    std::string finding;
    std::string remedy;
    bool isWarning = false;
};
// Nothing before there is something to say.
std::optional<Advice> adviceOn(const RunRecord& run);

} // namespace tensorloom
