// find and diff

#include "app/cli/example_flags.h"
#include "engine/graph/queries.h"
#include "engine/precision/compare_values.h"
#include "engine/search/occurrences.h"
#include "engine/search/search.h"
#include "engine/targets/backends.h"

namespace tensorloom::cli {
namespace {

struct FindFlags {
    std::vector<std::string> terms;
    std::vector<std::string> like;
};

struct DiffFlags {
    std::filesystem::path other;
    bool skipsValues = false;
    double tolerance = 1e-4;
    uint64_t seed = 0;
    ExampleFlags examples;
    std::string backend = "cpu";
};

void findLike(const Call& call, const std::vector<std::string>& names) {
    const Model& model = *call.model;
    std::vector<OpId> selection;
    for (const std::string& name : names) {
        const TensorId result = findTensor(model, model.mainGraph, name);
        const OpId named = findOp(model, model.mainGraph, name);
        selection.push_back(named || !result ? named : model[result].producer.op);
        if (!selection.back())
            fail("No op is named '{}', or makes a tensor of that name.", name);
    }
    Json places = Json::array();
    for (const Occurrence& place : orFail(findOccurrences(model, selection))) {
        places.push_back(displayNames(model, place.ops));
        if (!call.wantsJson)
            printLine(joined(displayNames(model, place.ops)));
    }
    if (call.wantsJson)
        printJson({{"occurrences", places}});
}

void find(const Call& call, const FindFlags& flags) {
    if (flags.terms.empty() == flags.like.empty())
        throw CLI::ValidationError("find", "Give either terms to search for, or --like.");
    if (!flags.like.empty())
        return findLike(call, flags.like);
    const Model& model = *call.model;
    const Shapes shapes = inferShapes(model, {.bindings = call.sizes});
    const Result<std::vector<SearchHit>> hits = search(model, joined(flags.terms, " "), &shapes);
    if (!hits)
        throw CLI::ValidationError("find", hits.error().message);
    Json json{{"ops", Json::array()}, {"tensors", Json::array()}};
    Rows rows;
    for (const SearchHit& hit : *hits) {
        const std::string name = hit.op ? displayName(model, hit.op) : model[hit.tensor].name;
        json[hit.op ? "ops" : "tensors"].push_back(name);
        rows.push_back({hit.op ? "op" : "tensor", name, hit.op ? model[hit.op].type : shapes.type(hit.tensor).text()});
    }
    if (call.wantsJson)
        printJson(json);
    else if (rows.empty())
        printLine("Nothing matches.");
    else
        printTable(rows);
}

Json diffJson(const Model& before, const Model& after, const Diff& found) {
    Json json{{"removed", displayNames(before, found.removed)},
              {"added", displayNames(after, found.added)},
              {"changed", Json::array()},
              {"model_changes", found.modelChanges}};
    for (const OpPair& pair : found.changed)
        json["changed"].push_back({{"before", displayName(before, pair.before)},
                                   {"after", displayName(after, pair.after)},
                                   {"changes", pair.changes}});
    return json;
}

void printDiff(const Model& before, const Model& after, const Diff& found) {
    for (const std::string& change : found.modelChanges)
        printLine("! " + change);
    for (const OpId op : found.removed)
        printLine("- " + describe(before, op));
    for (const OpId op : found.added)
        printLine("+ " + describe(after, op));
    for (const OpPair& pair : found.changed)
        printLine(text("~ {}: {}", describe(after, pair.after), joined(pair.changes, "; ")));
    if (found.isEmpty())
        printLine("The graphs and their weights are the same.");
}

void compareOnExamples(const Call& call, const DiffFlags& flags, const Snapshot& other, Json json) {
    const Judge judge(call.model, orFail(readExamples(*call.model, flags.examples.sourceFor(call))));
    const Agreement agreement =
        judge.agreementOf(other, *std::ranges::find(allBackends(), flags.backend, &BackendEntry::name)->backend);
    json.update(report(call, agreement));
    if (const Result<Blame> blame = attempt([&] { return Blame(call.model, other, judge.examples()); }))
        json.update(report(call, *blame));
    else
        printMessage("note: the layers were not compared. " + blame.error().text());
    if (call.wantsJson)
        printJson(json);
    if (const Agreement::Output& worst = agreement.worst();
        worst.noise.sqnr() < flags.examples.leastSqnr.value_or(-INFINITY))
        fail("The output '{}' reaches {:.1f} dB, and {:g} are needed.", worst.name, worst.noise.sqnr(),
             *flags.examples.leastSqnr);
}

void compare(const Call& call, const DiffFlags& flags) {
    const Model& before = *call.model;
    const Snapshot after = open(flags.other);
    const Diff found = diff(before, *after);
    Json json = diffJson(before, *after, found);
    if (!flags.examples.source.path.empty())
        return compareOnExamples(call, flags, after, json);
    if (!call.wantsJson)
        printDiff(before, *after, found);

    Result<std::vector<ValueDifference>> values;
    if (!flags.skipsValues)
        values = compareValues(call.model, after, comparableTensors(before, *after, found),
                               {.sizes = call.sizes, .seed = flags.seed});
    if (!values)
        printMessage("note: the values were not compared. " + values.error().text());
    Rows rows;
    for (const ValueDifference& difference : values.value_or({})) {
        const std::string& name = before[difference.tensors.before].name;
        const bool agrees = difference.isWithin(flags.tolerance);
        json["values"].push_back(
            {{"before", name},
             {"after", (*after)[difference.tensors.after].name},
             {"agrees", agrees},
             {"largest_difference", difference.mismatch.empty() ? Json(difference.largest) : Json()}});
        if (!agrees)
            rows.push_back({name, difference.mismatch.empty() ? text("by up to {:.3g}, in values up to {:.3g}",
                                                                     difference.largest, difference.scale)
                                                              : difference.mismatch});
    }
    if (call.wantsJson) {
        printJson(json);
    } else if (values && !flags.skipsValues) {
        printLine(text("On one random input, {} of {} differ{}", rows.size(),
                       counted(std::ssize(*values), "matching tensor"), rows.empty() ? "." : ":"));
        printTable(rows, "  ");
    }
}

} // namespace

void addSearchCommands(CLI::App& app) {
    const auto query = std::make_shared<FindFlags>();
    CLI::App& finding =
        addCommand(app, "find", "Find ops and tensors, or the places where some ops recur", query, find);
    finding.add_option("TERMS", query->terms,
                       "Text, or name:, type:, tag:, attr: or shape: terms, which must all hold; or one pattern:");
    addListOption(finding, "--like", query->like, "OP,OP", "Find every place that has the pattern of these ops");

    const auto flags = std::make_shared<DiffFlags>();
    CLI::App& comparing =
        addCommand(app, "diff", "Compare with another model: the ops, then the values", flags, compare);
    comparing.add_option("OTHER", flags->other, "The second model")->required();
    comparing.add_flag("--no-values", flags->skipsValues, "Do not run the models");
    comparing.add_option("--tolerance", flags->tolerance, "As a share of a tensor's largest magnitude, or of 1")
        ->check(CLI::NonNegativeNumber)
        ->capture_default_str();
    comparing.add_option("--seed", flags->seed, "For the random input");
    CLI::Option* data = flags->examples.addTo(comparing)->excludes("--no-values");
    comparing.add_option("--backend", flags->backend, "Where to run the second model on the examples")
        ->check(CLI::IsMember({"cpu", "onnxruntime"}))
        ->needs(data);
}

} // namespace tensorloom::cli
