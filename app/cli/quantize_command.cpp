#include "app/cli/example_flags.h"
#include "engine/edits/parts.h"
#include "engine/precision/shrinking.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "engine/training/runs.h"

namespace tensorloom::cli {
namespace {

struct QuantizeFlags {
    std::string format;
    ExampleFlags examples;
    std::vector<std::string> kept;
    std::filesystem::path output;
};

// As the command of that name in the registry, whose steps it takes singly so as to report on them.
void quantize(const Call& call, const QuantizeFlags& flags) {
    std::vector<OpId> kept;
    for (const std::string& query : flags.kept) {
        const std::vector<OpId> found = opsAmong(orFail(partsNamed(*call.model, query)));
        if (found.empty())
            fail("No op is named or found by '{}'.", query);
        kept.append_range(found);
    }
    const Shrinking shrinking(call.model, chosen<NumberFormat>(flags.format),
                              orFail(readExamples(*call.model, flags.examples.sourceFor(call))));
    if (flags.examples.leastSqnr)
        kept = shrinking.keptToReach(*flags.examples.leastSqnr, kept);
    const Snapshot shrunk = shrinking.keeping(kept);
    const Agreement agreement = shrinking.judge().agreementOf(shrunk, cpuBackend());
    printNotices(orFail(saveFor(call, withoutRuns(shrunk), flags.output)));
    if (!shrinking.isJudgedOnUnseen())
        printMessage("note: there is one example, so the agreement is measured on what calibration saw.");
    if (!call.wantsJson)
        printLine(text("Wrote {}, with {} of weights in place of {}{}.", flags.output.string(),
                       bytesText(storedBytesOf(*shrunk)), bytesText(storedBytesOf(*call.model)),
                       kept.empty() ? "" : ", and " + counted(std::ssize(kept), "op") + " kept in float32"));
    Json json{{"written", flags.output.string()},
              {"weight_bytes_before", storedBytesOf(*call.model)},
              {"weight_bytes", storedBytesOf(*shrunk)},
              {"kept", displayNames(*call.model, kept)}};
    json.update(report(call, agreement));
    if (call.wantsJson)
        printJson(json);
}

} // namespace

void addQuantizeCommand(CLI::App& app) {
    const auto flags = std::make_shared<QuantizeFlags>();
    CLI::App& command =
        addCommand(app, "quantize", "Convert to a smaller format, calibrated on examples", flags, quantize);
    command.add_option("--to", flags->format, "The format")
        ->check(CLI::IsMember(choicesOf<NumberFormat>()))
        ->required();
    flags->examples.addTo(command)->required();
    command.add_option("--keep", flags->kept, "An op, or a search for ops, to keep in float32; may be repeated")
        ->allow_extra_args(false);
    command.add_option("-o,--output", flags->output, "The file to write")->required();
}

} // namespace tensorloom::cli
