// The three ways to cut a word into tokens.

#include "engine/generation/tokenizer_steps.h"

#include <queue>

namespace tensorloom::tokenizing {
namespace {

constexpr int64_t kNoToken = -1;

// What all three have: tokens by their spelling, and what stands for a character that none spells.
class Lexicon {
public:
    explicit Lexicon(const nlohmann::json& model) : m_hasBytes(optionIn(model, "byte_fallback", false)) {
        const nlohmann::json& entries = model.at("vocab");
        for (int64_t place = 0; const auto& entry : entries.items())
            if (entries.is_array())
                tokens[entry.value().at(0).get<std::string>()] = place++;
            else
                tokens[entry.key()] = entry.value().get<int64_t>();
        unknown = optionIn(model, "unk_id", find(optionIn<std::string>(model, "unk_token", "")));
        for (const std::string& spelling : tokens | std::views::keys)
            longest = std::max(longest, spelling.size());
    }

    int64_t find(const std::string& spelling) const {
        const auto found = spelling.empty() ? tokens.end() : tokens.find(spelling);
        return found == tokens.end() ? kNoToken : found->second;
    }

    // Returns whether it stays unknown. `followsUnknown` makes it one token with the one before.
    bool appendUnspelled(std::string_view character, bool followsUnknown, std::vector<int64_t>& all) const {
        std::vector<int64_t> bytes;
        for (const uint8_t byte : m_hasBytes ? character : "")
            bytes.push_back(find(text("<0x{:02X}>", byte)));
        const bool isUnknown = bytes.empty() || std::ranges::contains(bytes, kNoToken);
        if (!isUnknown)
            all.append_range(bytes);
        else if (!followsUnknown && unknown != kNoToken)
            all.push_back(unknown);
        return isUnknown;
    }

    std::unordered_map<std::string, int64_t> tokens;
    int64_t unknown = kNoToken;
    size_t longest = 0;

private:
    bool m_hasBytes;
};

// Starts from the characters, and keeps joining the neighbours whose merge is listed first.
class BytePairs {
public:
    BytePairs(const nlohmann::json& model, Lexicon lexicon)
        : m_lexicon(std::move(lexicon)), m_prefix(optionIn<std::string>(model, "continuing_subword_prefix", "")),
          m_suffix(optionIn<std::string>(model, "end_of_word_suffix", "")),
          m_fusesUnknown(optionIn(model, "fuse_unk", false)),
          m_prefersWholeWords(optionIn(model, "ignore_merges", false)) {
        for (const auto& [rank, merge] : std::views::enumerate(model.at("merges"))) {
            const Pieces pair = merge.is_array() ? merge.get<Pieces>() : splitAt(merge.get<std::string>(), ' ');
            const int64_t whole = pair.size() == 2 && pair[1].size() >= m_prefix.size()
                                      ? m_lexicon.find(pair[0] + pair[1].substr(m_prefix.size()))
                                      : kNoToken;
            if (whole == kNoToken)
                fail("Its merge {} gives no token of the vocabulary.", merge.dump());
            m_merges[{m_lexicon.find(pair[0]), m_lexicon.find(pair[1])}] = {rank, whole};
        }
    }

    void operator()(const std::string& word, std::vector<int64_t>& tokens) const {
        if (m_prefersWholeWords && m_lexicon.find(word) != kNoToken)
            return tokens.push_back(m_lexicon.find(word));
        std::vector<int64_t> parts = charactersOf(word);
        const int64_t count = std::ssize(parts);
        std::vector<int64_t> next(std::from_range, std::views::iota(int64_t{1}, count + 1));
        std::vector<int64_t> previous(std::from_range, std::views::iota(int64_t{-1}, count - 1));
        const auto mergeAt = [&](int64_t place) {
            return place < 0 || next[place] == count ? m_merges.end()
                                                     : m_merges.find({parts[place], parts[next[place]]});
        };
        std::priority_queue<Pair, std::vector<Pair>, std::greater<>> waiting; // ranks and places
        const auto offer = [&](int64_t place) {
            if (const auto merge = mergeAt(place); merge != m_merges.end())
                waiting.emplace(merge->second.first, place);
        };
        std::ranges::for_each(std::views::iota(int64_t{0}, count), offer);
        while (!waiting.empty()) {
            const auto [rank, place] = waiting.top();
            waiting.pop();
            const auto merge = parts[place] == kNoToken ? m_merges.end() : mergeAt(place);
            if (merge == m_merges.end() || merge->second.first != rank)
                continue;
            parts[place] = merge->second.second;
            parts[next[place]] = kNoToken;
            next[place] = next[next[place]];
            if (next[place] < count)
                previous[next[place]] = place;
            offer(previous[place]);
            offer(place);
        }
        std::ranges::remove_copy(parts, std::back_inserter(tokens), kNoToken);
    }

private:
    using Pair = std::pair<int64_t, int64_t>;

    std::vector<int64_t> charactersOf(const std::string& word) const {
        std::vector<int64_t> parts;
        bool wasUnknown = false;
        for (size_t at = 0, end = 0; at < word.size(); at = end) {
            end = endOfCharacter(word, at);
            const std::string spelling =
                (at > 0 ? m_prefix : "") + word.substr(at, end - at) + (end == word.size() ? m_suffix : "");
            const int64_t token = m_lexicon.find(spelling);
            if (token != kNoToken)
                parts.push_back(token);
            wasUnknown = token == kNoToken && m_lexicon.appendUnspelled(spelling, wasUnknown && m_fusesUnknown, parts);
        }
        return parts;
    }

    Lexicon m_lexicon;
    std::string m_prefix;
    std::string m_suffix;
    bool m_fusesUnknown;
    bool m_prefersWholeWords;
    std::map<Pair, Pair> m_merges; // their rank, and the token that they give
};

// Takes the longest token each time. A word with a part that none spells is unknown as a whole.
struct WordPieces {
    Lexicon lexicon;
    std::string prefix;
    int64_t mostCharacters;

    void operator()(const std::string& word, std::vector<int64_t>& tokens) const {
        std::vector<int64_t> parts;
        bool isKnown = std::ranges::count_if(word, [](char byte) { return (byte & 0xC0) != 0x80; }) <= mostCharacters;
        for (size_t at = 0, length = 0; isKnown && at < word.size(); at += length) {
            const auto tokenOf = [&] { return lexicon.find((at > 0 ? prefix : "") + word.substr(at, length)); };
            for (length = std::min(lexicon.longest, word.size() - at); length > 0 && tokenOf() == kNoToken;)
                --length;
            isKnown = length > 0;
            parts.push_back(tokenOf());
        }
        if (isKnown)
            tokens.append_range(parts);
        else
            lexicon.appendUnspelled(word, false, tokens);
    }
};

// Takes the cut whose tokens' scores add up to the most.
struct Unigrams {
    Lexicon lexicon;
    std::vector<double> scores;
    double scoreOfUnknown;

    void operator()(const std::string& word, std::vector<int64_t>& tokens) const {
        struct Ending {
            double score = -std::numeric_limits<double>::infinity();
            size_t start = 0;
            int64_t token = kNoToken;
        };
        std::vector<Ending> best(word.size() + 1);
        best[0].score = 0;
        for (size_t at = 0; at < word.size(); at = endOfCharacter(word, at)) {
            const size_t first = endOfCharacter(word, at);
            for (size_t end = first; end <= word.size() && (end == first || end - at <= lexicon.longest);
                 end = endOfCharacter(word, end)) {
                const int64_t token = lexicon.find(word.substr(at, end - at));
                const double score = best[at].score + (token == kNoToken ? scoreOfUnknown : scores[token]);
                if ((token != kNoToken || end == first) && score > best[end].score)
                    best[end] = {score, at, token};
            }
        }
        std::vector<size_t> ends;
        for (size_t end = word.size(); end > 0; end = best[end].start)
            ends.push_back(end);
        for (bool wasUnknown = false; const size_t end : ends | std::views::reverse) {
            const auto [score, start, token] = best[end];
            if (token != kNoToken)
                tokens.push_back(token);
            wasUnknown =
                token == kNoToken && lexicon.appendUnspelled(word.substr(start, end - start), wasUnknown, tokens);
        }
    }
};

} // namespace

// Early files do not name their model's type.
Vocabulary vocabularyOf(const nlohmann::json& model) {
    constexpr double kPenaltyOfUnknown = 10;
    Lexicon lexicon(model);
    Vocabulary vocabulary;
    for (const auto& [spelling, token] : lexicon.tokens)
        vocabulary.spellings[token] = spelling;
    if (model.contains("merges")) {
        vocabulary.append = BytePairs(model, std::move(lexicon));
    } else if (model["vocab"].is_array() && !model["vocab"].empty()) {
        std::vector<double> scores;
        for (const nlohmann::json& entry : model["vocab"])
            scores.push_back(entry.at(1).get<double>());
        vocabulary.append = Unigrams{std::move(lexicon), scores, std::ranges::min(scores) - kPenaltyOfUnknown};
    } else if (model.contains("max_input_chars_per_word") || model.value("type", "") == "WordPiece") {
        vocabulary.append =
            WordPieces{std::move(lexicon), optionIn<std::string>(model, "continuing_subword_prefix", "##"),
                       optionIn<int64_t>(model, "max_input_chars_per_word", 100)};
    } else {
        fail("Its model '{}' is not supported; BPE, WordPiece and Unigram are.",
             optionIn<std::string>(model, "type", ""));
    }
    return vocabulary;
}

} // namespace tensorloom::tokenizing
