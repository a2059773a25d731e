#include "app/cli/example_flags.h"

#include "engine/generation/tokenizer.h"

namespace tensorloom::cli {

CLI::Option* ExampleFlags::addTo(CLI::App& command) {
    CLI::Option* data = command.add_option(
        "--data", source.path, "Examples: a folder of test data sets or of pictures, texts, arrays or a table");
    command.add_option("--targets", source.targets, "Their classes, as for train")->needs(data);
    command.add_option("--tokenizer", source.tokenizer, "For texts; by default, the tokenizer.json beside the model")
        ->needs(data);
    command.add_option("--fit", fit, "How pictures get the input's size")
        ->check(CLI::IsMember(choicesOf<PictureOptions::Fit>()))
        ->needs(data);
    command.add_option("--range", range, "How pictures are normalised")
        ->check(CLI::IsMember(choicesOf<PictureOptions::Range>()))
        ->needs(data);
    command.add_flag("--bgr", source.isBgr, "Give pictures with blue first")->needs(data);
    command.add_option("--min-sqnr", leastSqnr, "The decibels that every output has to reach")
        ->check(CLI::Range(-200.0, 200.0))
        ->needs(data);
    return data;
}

ExampleSource ExampleFlags::sourceFor(const Call& call) const {
    ExampleSource whole = source;
    if (whole.tokenizer.empty())
        whole.tokenizer = Tokenizer::beside(call.path);
    if (!fit.empty())
        whole.fit = chosen<PictureOptions::Fit>(fit);
    if (!range.empty())
        whole.range = chosen<PictureOptions::Range>(range);
    return whole;
}

Json report(const Call& call, const Agreement& agreement) {
    constexpr size_t kMostRows = 9;
    Json json{{"examples", agreement.examples}};
    Rows rows{{"Output", "SQNR", "Cosine", "Largest error", "Same top class"}};
    for (const Agreement::Output& output : agreement.outputs) {
        const Noise& noise = output.noise;
        json["outputs"][output.name] = {
            {"sqnr_db", noise.sqnr()}, {"cosine", noise.cosine()}, {"max_error", noise.largest}};
        if (output.sameTop)
            json["outputs"][output.name]["same_top"] = *output.sameTop;
        if (rows.size() < kMostRows || &output == &agreement.worst())
            rows.push_back({output.name, text("{:.1f} dB", noise.sqnr()), text("{:.5f}", noise.cosine()),
                            text("{:.3g}", noise.largest),
                            output.sameTop ? text("{:.1f}%", 100 * *output.sameTop) : ""});
    }
    const auto& accuracy = agreement.accuracy;
    if (accuracy)
        json["accuracy"] = {{"before", (*accuracy)[0]}, {"after", (*accuracy)[1]}};
    if (call.wantsJson)
        return json;
    printLine(text("On {}:", counted(agreement.examples, "example")));
    printTable(rows, "  ");
    if (accuracy)
        printLine(text("Accuracy goes from {:.1f}% to {:.1f}%.", 100 * (*accuracy)[0], 100 * (*accuracy)[1]));
    return json;
}

Json report(const Call& call, const Blame& blame) {
    constexpr size_t kMostRows = 5;
    Json layers = Json::array();
    Rows rows;
    for (const LayerError& layer : blame.layers()) {
        const std::vector<std::string> ops = displayNames(*call.model, layer.ops);
        layers.push_back({{"title", layer.title}, {"ops", ops}, {"sqnr_db", layer.sqnr}});
        if (rows.size() < kMostRows)
            rows.push_back({text("{:.1f} dB", layer.sqnr), layer.title, ops.front()});
    }
    if (!call.wantsJson && !rows.empty()) {
        printLine("The layers that add the most error:");
        printTable(rows, "  ");
    }
    return {{"blame", layers}};
}

} // namespace tensorloom::cli
