// generate, and tokenize

#include "app/cli/commands.h"
#include "engine/base/platform.h"
#include "engine/generation/decoder.h"
#include "engine/generation/tokenizer.h"

#include <chrono>
#include <iostream>

namespace tensorloom::cli {
namespace {

struct GenerateFlags {
    std::vector<int64_t> tokens;
    std::optional<std::string> prompt;
    std::filesystem::path tokenizer;
    int64_t count = 32;
    double temperature = 0;
    uint64_t seed = 0;
    int threads = 0;
};

// Prints what a text has gained, but for a character that the next token may complete.
class TextStream {
public:
    void show(std::string_view whole, bool isFinal) {
        constexpr std::string_view kUnfinished = "\uFFFD";
        while (!isFinal && whole.ends_with(kUnfinished))
            whole.remove_suffix(kUnfinished.size());
        if (whole.size() > m_shown)
            std::cout << whole.substr(std::exchange(m_shown, whole.size())) << std::flush;
    }

private:
    size_t m_shown = 0;
};

void generate(const Call& call, const GenerateFlags& flags) {
    using Clock = std::chrono::steady_clock;
    std::optional<Tokenizer> tokenizer = flags.tokenizer.empty() ? Tokenizer::of(*call.model) : std::nullopt;
    const std::filesystem::path path =
        flags.tokenizer.empty() && flags.prompt && !tokenizer ? Tokenizer::beside(call.path) : flags.tokenizer;
    if (!path.empty())
        tokenizer = orFail(Tokenizer::open(path));
    if (flags.prompt ? !tokenizer : flags.tokens.empty())
        throw CLI::ValidationError("generate", "Give --tokens, or --prompt with --tokenizer.");
    std::vector<int64_t> tokens = flags.prompt ? orFail(tokenizer->encode(*flags.prompt)) : flags.tokens;
    const size_t given = tokens.size();
    const bool streams = tokenizer && !call.wantsJson;

    Clock::time_point start = Clock::now();
    Decoder decoder = orFail(Decoder::of(call.model));
    std::mt19937_64 random(flags.seed);
    std::vector<double> seconds;
    TextStream stream;
    for (bool hasEnded = false; !hasEnded && std::ssize(seconds) < flags.count; start = Clock::now()) {
        tokens.push_back(orFail(
            chooseToken(orFail(decoder.scoresAfter(tokens, {.threads = flags.threads})), flags.temperature, random)));
        seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count());
        hasEnded = tokenizer && tokenizer->isSpecial(tokens.back());
        if (streams)
            stream.show(orFail(tokenizer->decode(tokens)), hasEnded || std::ssize(seconds) == flags.count);
    }
    const std::vector made(std::from_range, tokens | std::views::drop(given));
    Json json{{"tokens", made}, {"seconds", seconds}, {"cache_in_place", decoder.keepsCacheInPlace()}};
    if (tokenizer)
        json["text"] = orFail(tokenizer->decode(tokens));
    if (call.wantsJson)
        printJson(json);
    else
        printLine(streams ? "" : Json(made).dump());
}

struct TokenizeFlags {
    std::filesystem::path tokenizer;
    std::vector<std::string> texts;
    bool wantsJson = false;
};

void tokenize(const TokenizeFlags& flags) {
    const Tokenizer tokenizer = orFail(Tokenizer::open(flags.tokenizer));
    Json all = Json::array();
    Rows rows;
    for (const std::string& words : flags.texts) {
        const std::vector<int64_t> tokens = orFail(tokenizer.encode(words));
        all.push_back({{"tokens", tokens}, {"decoded", orFail(tokenizer.decode(tokens))}});
        for (const int64_t token : tokens)
            rows.push_back({std::to_string(token), tokenizer.spellingOf(token)});
    }
    if (flags.wantsJson)
        printJson({{"texts", all}});
    else
        printTable(rows);
}

} // namespace

void addGenerationCommands(CLI::App& app) {
    const auto flags = std::make_shared<GenerateFlags>();
    CLI::App& command = addCommand(app, "generate", "Have a language model go on from a prompt", flags, generate);
    command.add_option("--tokens", flags->tokens, "The prompt, as numbers")
        ->delimiter(',')
        ->type_name("A,B")
        ->allow_extra_args(false);
    command.add_option("--prompt", flags->prompt, "The prompt, as text")->excludes("--tokens");
    command.add_option("--tokenizer", flags->tokenizer, "A tokenizer.json; by default, the one beside the model");
    command.add_option("--count", flags->count, "The most tokens to add")
        ->check(CLI::PositiveNumber)
        ->capture_default_str();
    command.add_option("--temperature", flags->temperature, "Draw tokens by their odds; at 0, take the likeliest")
        ->check(CLI::NonNegativeNumber);
    command.add_option("--seed", flags->seed, "For those draws");
    command.add_option("--threads", flags->threads, "All cores by default")->check(CLI::Range(1, 1024));

    const auto words = std::make_shared<TokenizeFlags>();
    CLI::App& cutting = *app.add_subcommand("tokenize", "Show the tokens of a text");
    cutting.add_option("TOKENIZER", words->tokenizer, "A tokenizer.json")->required();
    cutting.add_option("TEXT", words->texts, "One text, or several")->required();
    cutting.add_flag("--json", words->wantsJson, "Print JSON");
    cutting.callback([words] { tokenize(*words); });
}

} // namespace tensorloom::cli
