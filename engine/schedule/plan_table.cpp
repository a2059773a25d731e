#include "engine/schedule/plan_table.h"

#include "engine/graph/queries.h"

#include <unordered_map>

namespace tensorloom {
namespace {

std::string cellOf(std::string_view name) {
    std::string cell = !name.empty() && std::string_view("=+-@\t\r").contains(name.front()) ? "'" : "";
    for (const char letter : name)
        cell.append(letter == '"' ? 2 : 1, letter);
    return cell.find_first_of(",\"\r\n") == std::string::npos ? cell : '"' + cell + '"';
}

// Empty for a negative number, which stands for none.
std::string cellOf(int64_t number) {
    return number < 0 ? "" : std::to_string(number);
}

} // namespace

std::string planAsCsv(const Model& drawn, const Plan& plan, std::span<const int64_t> measuredBytes) {
    const Model& model = plan.modelOfSteps(drawn);
    std::unordered_map<TensorId, const Lifetime*> lifetimes;
    for (const Lifetime& lifetime : plan.lifetimes)
        lifetimes.emplace(lifetime.tensor, &lifetime);
    std::string csv = "step,op,type,live_bytes,measured_bytes,tensor,bytes,last_step,offset,shares_with";
    const bool isNested = !isFlat(drawn);
    csv += isNested ? ",within\r\n" : "\r\n";
    for (int step = 0; step < std::ssize(plan.steps); ++step) {
        const Op& op = model[plan.steps[step]];
        const std::string start =
            text("{},{},{},{},{}", step + 1, cellOf(displayName(model, plan.steps[step])), cellOf(op.type),
                 plan.liveBytes[step], cellOf(step < std::ssize(measuredBytes) ? measuredBytes[step] : -1));
        const OpId outermost = plan.order[plan.placeOf(step)];
        const std::string end =
            !isNested ? "\r\n"
                      : text(",{}\r\n", outermost == plan.steps[step] ? "" : cellOf(displayName(drawn, outermost)));
        const size_t formerSize = csv.size();
        for (const TensorId result : op.results) {
            if (const auto found = lifetimes.find(result); found != lifetimes.end()) {
                const Lifetime& life = *found->second;
                csv += text("{},{},{},{},{},{}{}", start, cellOf(model[result].name), life.bytes, life.last + 1,
                            cellOf(life.offset), life.sharesWith ? cellOf(model[life.sharesWith].name) : "", end);
            } else if (result) {
                csv += text("{},{},unknown,,,{}", start, cellOf(model[result].name), end);
            }
        }
        if (csv.size() == formerSize)
            csv += start + ",,,,," + end;
    }
    return csv;
}

} // namespace tensorloom
