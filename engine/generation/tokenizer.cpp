#include "engine/generation/tokenizer.h"

#include "engine/base/limits.h"
#include "engine/base/platform.h"
#include "engine/compute/unicode.h"
#include "engine/generation/text_inputs.h"
#include "engine/generation/tokenizer_steps.h"
#include "engine/media/text_files.h"
#include "engine/training/text_data.h"

#include <unicode/uchar.h>

namespace tensorloom {

using namespace tokenizing;

namespace {

void requireShallow(const nlohmann::json& json, int depth = 0) {
    if (depth > limits::kNesting)
        fail("Its steps are nested more than {} levels deep.", limits::kNesting);
    if (json.is_structured())
        for (const nlohmann::json& inner : json)
            requireShallow(inner, depth + 1);
}

} // namespace

struct Tokenizer::Parts {
    struct Added {
        std::string spelling;
        int64_t token = 0;
        bool isNormalised = false; // it is looked for after normalising
        bool takesSpaceBefore = false;
        bool takesSpaceAfter = false;
    };

    Step normalise;
    Step split;
    Step restore;
    Vocabulary vocabulary;
    std::multimap<char, Added> added; // by their first byte
    std::set<int64_t> special;
    std::vector<int64_t> before;
    std::vector<int64_t> after;

    void readAdded(const nlohmann::json& entry) {
        const int64_t token = entry.at("id").get<int64_t>();
        const bool isNormalised = optionIn(entry, "normalized", false);
        Pieces spelling{vocabulary.spellings[token] = entry.at("content").get<std::string>()};
        if (isNormalised)
            normalise(spelling, true);
        if (!spelling[0].empty())
            added.emplace(spelling[0][0], Added{spelling[0], token, isNormalised, optionIn(entry, "lstrip", false),
                                                optionIn(entry, "rstrip", false)});
        if (optionIn(entry, "special", false))
            special.insert(token);
    }

    void readSurroundings(const nlohmann::json& json) {
        const std::string type = json.is_null() ? "ByteLevel" : json.at("type").get<std::string>();
        if (type == "Sequence") {
            for (const nlohmann::json& each : json.at("processors"))
                readSurroundings(each);
        } else if (type == "BertProcessing" || type == "RobertaProcessing") {
            before.push_back(json.at("cls").at(1).get<int64_t>());
            after.push_back(json.at("sep").at(1).get<int64_t>());
        } else if (type == "TemplateProcessing") {
            for (std::vector<int64_t>* side = &before; const nlohmann::json& item : json.at("single"))
                if (item.contains("SpecialToken"))
                    side->append_range(json.at("special_tokens")
                                           .at(item["SpecialToken"].at("id").get<std::string>())
                                           .at("ids")
                                           .get<std::vector<int64_t>>());
                else
                    side = &after;
        } else if (type != "ByteLevel") {
            fail("Its post-processor '{}' is not supported.", type);
        }
    }

    const Added* longestAddedAt(std::string_view words, bool isNormalised) const {
        const Added* longest = nullptr;
        for (auto [entry, end] = added.equal_range(words.front()); entry != end; ++entry)
            if (const Added& each = entry->second; each.isNormalised == isNormalised &&
                                                   words.starts_with(each.spelling) &&
                                                   (!longest || each.spelling.size() > longest->spelling.size()))
                longest = &each;
        return longest;
    }

    // Added tokens are taken out first, from the raw text and then from the normalised.
    void append(std::string_view words, bool isNormalised, bool startsText, std::vector<int64_t>& tokens) const {
        const Added* last = nullptr;
        for (size_t done = 0, at = 0; at <= words.size();) {
            const Added* found = at < words.size() ? longestAddedAt(words.substr(at), isNormalised) : nullptr;
            if (found || at == words.size())
                appendPlain(trimmed(words.substr(done, at - done), last && last->takesSpaceAfter,
                                    found && found->takesSpaceBefore),
                            isNormalised, startsText && done == 0, tokens);
            at += found ? found->spelling.size() : 1;
            if (found) {
                tokens.push_back(found->token);
                last = found;
                done = at;
            }
        }
    }

    static std::string trimmed(std::string_view words, bool atStart, bool atEnd) {
        const std::u32string all = decodeUtf8(words);
        std::u32string_view kept = all;
        while (atStart && !kept.empty() && u_isUWhiteSpace(static_cast<UChar32>(kept.front())))
            kept.remove_prefix(1);
        while (atEnd && !kept.empty() && u_isUWhiteSpace(static_cast<UChar32>(kept.back())))
            kept.remove_suffix(1);
        return encodeUtf8(kept);
    }

    void appendPlain(const std::string& words, bool isNormalised, bool startsText, std::vector<int64_t>& tokens) const {
        if (words.empty())
            return;
        Pieces pieces{words};
        (isNormalised ? split : normalise)(pieces, startsText);
        for (const std::string& piece : pieces)
            if (isNormalised)
                vocabulary.append(piece, tokens);
            else
                append(piece, true, startsText, tokens);
    }
};

Result<Tokenizer> Tokenizer::open(const std::filesystem::path& path) {
    const auto file = MappedFile::open(path);
    if (!file)
        return std::unexpected(file.error());
    Result<Tokenizer> opened = attempt([&] {
        const auto parts = std::make_shared<Parts>();
        try {
            nlohmann::json json = nlohmann::json::parse((*file)->bytes());
            for (const char* key : {"normalizer", "pre_tokenizer", "post_processor", "decoder"})
                requireShallow(json[key]);
            parts->vocabulary = vocabularyOf(json.at("model"));
            parts->normalise = normaliserOf(json["normalizer"]);
            parts->split = splitterOf(json["pre_tokenizer"]);
            parts->restore = restorerOf(json["decoder"]);
            parts->readSurroundings(json["post_processor"]);
            for (const nlohmann::json& entry : json["added_tokens"])
                parts->readAdded(entry);
        } catch (const nlohmann::json::exception& error) {
            fail("It is not a tokenizer.json: {}", validUtf8(error.what()));
        }
        Tokenizer tokenizer;
        tokenizer.m_parts = parts;
        return tokenizer;
    });
    if (!opened)
        opened.error().subject = path.string();
    return opened;
}

std::optional<Tokenizer> Tokenizer::of(const Model& model) {
    const std::vector<std::string> entries = vocabularyIn(model);
    if (entries.empty())
        return std::nullopt;
    const auto parts = std::make_shared<Parts>();
    parts->normalise = parts->split = parts->restore = [](Pieces&, bool) {};
    for (const auto& [token, spelling] : std::views::enumerate(entries))
        parts->vocabulary.spellings[token] = spelling;
    parts->vocabulary.append = [entries](const std::string& words, std::vector<int64_t>& tokens) {
        tokens.append_range(tokensIn(composed(words), entries));
    };
    Tokenizer tokenizer;
    tokenizer.m_parts = parts;
    return tokenizer;
}

std::filesystem::path Tokenizer::beside(const std::filesystem::path& model) {
    std::error_code ignored;
    for (const char* place : {"tokenizer.json", "../tokenizer.json"})
        if (!model.empty() && std::filesystem::exists(model.parent_path() / place, ignored))
            return model.parent_path() / place;
    return {};
}

Result<std::vector<int64_t>> Tokenizer::encode(std::string_view words) const {
    return attempt([&] {
        std::vector<int64_t> tokens = m_parts->before;
        m_parts->append(validUtf8(words), false, true, tokens);
        tokens.append_range(m_parts->after);
        return tokens;
    });
}

Result<std::string> Tokenizer::decode(std::span<const int64_t> tokens, Special special) const {
    return attempt([&] {
        Pieces pieces;
        for (const int64_t token : tokens)
            if ((special == Special::Kept || !isSpecial(token)) && m_parts->vocabulary.spellings.contains(token))
                pieces.push_back(spellingOf(token));
        m_parts->restore(pieces, true);
        return validUtf8(joined(pieces, ""));
    });
}

std::string Tokenizer::spellingOf(int64_t token) const {
    const auto found = m_parts->vocabulary.spellings.find(token);
    return found == m_parts->vocabulary.spellings.end() ? "" : found->second;
}

bool Tokenizer::isSpecial(int64_t token) const {
    return m_parts->special.contains(token);
}

} // namespace tensorloom
