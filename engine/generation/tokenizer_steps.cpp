#include "engine/generation/tokenizer_steps.h"

#include "engine/compute/unicode.h"

#include <unicode/locid.h>
#include <unicode/normalizer2.h>
#include <unicode/regex.h>

#include <charconv>
#include <cstring>

namespace tensorloom::tokenizing {
namespace {

using Rewriter = std::function<std::string(const std::string&)>;

void requireSuccess(UErrorCode status, std::string_view doing) {
    if (U_FAILURE(status))
        fail("{} failed with {}.", doing, u_errorName(status));
}

std::string utf8Of(const icu::UnicodeString& words) {
    std::string bytes;
    return words.toUTF8String(bytes);
}

// ICU's, since these files use lookahead, which RE2 lacks.
class Expression {
public:
    explicit Expression(const std::string& source, uint32_t flags = 0) {
        UErrorCode status = U_ZERO_ERROR;
        m_pattern.reset(icu::RegexPattern::compile(icu::UnicodeString::fromUTF8(source), flags, status));
        requireSuccess(status, "Reading the pattern " + source);
    }
    static Expression of(const nlohmann::json& pattern) {
        return pattern.contains("Regex") ? Expression(pattern["Regex"])
                                         : Expression(pattern.at("String"), UREGEX_LITERAL);
    }

    // The matches and what lies between them, each with whether it is a match. None is empty.
    std::vector<std::pair<std::string, bool>> cut(const std::string& words) const {
        const icu::UnicodeString wide = icu::UnicodeString::fromUTF8(words);
        UErrorCode status = U_ZERO_ERROR;
        const std::unique_ptr<icu::RegexMatcher> matcher(m_pattern->matcher(wide, status));
        matcher->setTimeLimit(2000 + wide.length() / 100, status); // in ICU's steps, against patterns that never end
        std::vector<std::pair<std::string, bool>> parts;
        int32_t done = 0;
        const auto take = [&](int32_t end, bool isMatch) {
            if (end > done)
                parts.emplace_back(utf8Of(wide.tempSubStringBetween(std::exchange(done, end), end)), isMatch);
        };
        while (matcher->find(status)) {
            take(matcher->start(status), false);
            take(matcher->end(status), true);
        }
        requireSuccess(status, "Matching a pattern");
        take(wide.length(), false);
        return parts;
    }

private:
    std::shared_ptr<const icu::RegexPattern> m_pattern;
};

Step onEach(Rewriter rewrite) {
    return [rewrite = std::move(rewrite)](Pieces& pieces, bool) {
        std::ranges::transform(pieces, pieces.begin(), rewrite);
    };
}

Step inTurn(std::vector<Step> steps) {
    return [steps = std::move(steps)](Pieces& pieces, bool startsText) {
        for (const Step& step : steps)
            step(pieces, startsText);
    };
}

Step allOf(const nlohmann::json& list, Step (*make)(const nlohmann::json&)) {
    return inTurn(std::vector<Step>(std::from_range, list | std::views::transform(make)));
}

Step rewritingMatches(const Expression& pattern, Rewriter rewrite) {
    return onEach([pattern, rewrite = std::move(rewrite)](const std::string& words) {
        std::string changed;
        for (const auto& [part, isMatch] : pattern.cut(words))
            changed += isMatch ? rewrite(part) : part;
        return changed;
    });
}

Step replacing(const Expression& pattern, const std::string& with) {
    return rewritingMatches(pattern, [with](const std::string&) { return with; });
}

Step splitting(const Expression& pattern, const std::string& behaviour, bool inverts = false) {
    const bool joinsEarlier = behaviour == "MergedWithPrevious";
    const bool joinsLater = behaviour == "MergedWithNext";
    return [=](Pieces& pieces, bool) {
        Pieces split;
        for (const std::string& piece : pieces)
            for (std::optional<bool> last; const auto& [part, matches] : pattern.cut(piece)) {
                const bool isMatch = matches != inverts;
                const bool joins =
                    last && (isMatch != *last ? (isMatch ? joinsEarlier : joinsLater) : behaviour == "Contiguous");
                last = isMatch;
                if (joins)
                    split.back() += part;
                else if (!isMatch || behaviour != "Removed")
                    split.push_back(part);
            }
        pieces = std::move(split);
    };
}

Step inNormalForm(const std::string& form) {
    UErrorCode found = U_ZERO_ERROR;
    const icu::Normalizer2* normaliser = icu::Normalizer2::getInstance(
        nullptr, form.contains('K') ? "nfkc" : "nfc", form.ends_with('C') ? UNORM2_COMPOSE : UNORM2_DECOMPOSE, found);
    requireSuccess(found, "Loading " + form);
    return onEach([normaliser](const std::string& words) {
        UErrorCode status = U_ZERO_ERROR;
        return utf8Of(normaliser->normalize(icu::UnicodeString::fromUTF8(words), status));
    });
}

// A character at a time, so a final sigma stays like any other.
Step inLowerCase() {
    return onEach([](const std::string& words) {
        icu::UnicodeString lower;
        for (const char32_t character : decodeUtf8(words))
            lower += icu::UnicodeString(static_cast<UChar32>(character)).toLower(icu::Locale::getRoot());
        return utf8Of(lower);
    });
}

Step asBertDoes(const nlohmann::json& json) {
    std::vector<Step> steps;
    if (optionIn(json, "clean_text", true))
        steps = {replacing(Expression(R"([[\p{Cc}\p{Cf}\p{Co}\x{FFFD}]-[\t\n\r]])"), ""),
                 replacing(Expression(R"(\s)"), " ")};
    if (optionIn(json, "handle_chinese_chars", true))
        steps.push_back(
            rewritingMatches(Expression(R"([\x{4E00}-\x{9FFF}\x{3400}-\x{4DBF}\x{20000}-\x{2A6DF}\x{2A700}-\x{2B81F})"
                                        R"(\x{2B920}-\x{2CEAF}\x{F900}-\x{FAFF}\x{2F800}-\x{2FA1F}])"),
                             [](const std::string& character) { return " " + character + " "; }));
    const bool lowers = optionIn(json, "lowercase", true);
    if (optionIn(json, "strip_accents", lowers))
        steps.append_range(std::array{inNormalForm("NFD"), replacing(Expression(R"(\p{Mn})"), "")});
    if (lowers)
        steps.push_back(inLowerCase());
    return inTurn(std::move(steps));
}

// SentencePiece's table of replacements: its size, a double-array trie, and the replacements, each ended by a zero.
class CharacterMap {
public:
    explicit CharacterMap(std::string_view base64) {
        constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
        for (uint32_t bits = 0, held = 0; const char digit : base64.substr(0, base64.find('='))) {
            bits = bits << 6 | (kDigits.find(digit) & 63);
            held += 6;
            if (held >= 8) {
                held -= 8;
                m_bytes += static_cast<char>(bits >> held);
            }
        }
    }

    // That of the shortest start of `key` that has one.
    std::optional<std::string> find(std::string_view key) const {
        const auto offsetIn = [](uint32_t unit) { return unit >> 10 << ((unit & 1 << 9) >> 6); };
        uint32_t place = offsetIn(wordAt(1));
        for (const uint8_t byte : key) {
            const uint32_t unit = wordAt(size_t{1} + (place ^ byte));
            if (byte == 0 || (unit & 0x800000FF) != byte)
                return {};
            place ^= byte ^ offsetIn(unit);
            if ((unit >> 8 & 1) != 0)
                return m_bytes.c_str() +
                       std::min(size_t{4} + wordAt(0) + (wordAt(size_t{1} + place) & 0x7FFFFFFF), m_bytes.size());
        }
        return {};
    }

    std::string operator()(const std::string& words) const {
        constexpr size_t kLongestGrapheme = 5;
        static const Expression kGraphemes(R"(\X)");
        std::string changed;
        for (const std::string& grapheme : kGraphemes.cut(words) | std::views::keys) {
            const std::optional<std::string> whole =
                grapheme.size() <= kLongestGrapheme ? find(grapheme) : std::nullopt;
            changed += whole.value_or("");
            for (size_t at = 0; !whole && at < grapheme.size(); at = endOfCharacter(grapheme, at)) {
                const std::string character = grapheme.substr(at, endOfCharacter(grapheme, at) - at);
                changed += find(character).value_or(character);
            }
        }
        return validUtf8(changed);
    }

private:
    uint32_t wordAt(size_t index) const {
        uint32_t word = 0;
        if (4 * index + 4 <= m_bytes.size())
            std::memcpy(&word, m_bytes.data() + 4 * index, 4);
        return word;
    }

    std::string m_bytes;
};

// Byte-level vocabularies spell the printable bytes as themselves, and the others as the characters from U+0100 on.
const std::u32string& lettersOfBytes() {
    static const std::u32string kLetters = [] {
        std::u32string letters;
        for (char32_t byte = 0, spare = 0x100; byte < 256; ++byte)
            letters += (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD) ? byte : spare++;
        return letters;
    }();
    return kLetters;
}

Step asBytes(const nlohmann::json& json) {
    std::vector<Step> steps;
    if (optionIn(json, "add_prefix_space", true))
        steps.push_back(onEach([](const std::string& words) { return words.starts_with(' ') ? words : " " + words; }));
    if (optionIn(json, "use_regex", true))
        steps.push_back(splitting(
            Expression(R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)"), "Isolated"));
    steps.push_back(onEach([](const std::string& words) {
        return encodeUtf8(std::u32string(
            std::from_range, words | std::views::transform([](uint8_t byte) { return lettersOfBytes()[byte]; })));
    }));
    return inTurn(std::move(steps));
}

std::string fromBytes(const std::string& token) {
    std::string bytes;
    for (const char32_t letter : decodeUtf8(token)) {
        if (!lettersOfBytes().contains(letter))
            return token;
        bytes += static_cast<char>(lettersOfBytes().find(letter));
    }
    return bytes;
}

std::string markingOf(const nlohmann::json& json) {
    return optionIn<std::string>(json, "prepend_scheme", optionIn(json, "add_prefix_space", true) ? "always" : "never");
}

Step withSpacesMarked(const nlohmann::json& json) {
    const std::string mark = json.at("replacement");
    const Step prepend = [mark, when = markingOf(json)](Pieces& pieces, bool startsText) {
        for (std::string& piece : pieces | std::views::take(when == "always"                ? pieces.size()
                                                            : when == "first" && startsText ? 1
                                                                                            : 0))
            piece = piece.starts_with(mark) ? piece : mark + piece;
    };
    return inTurn(
        {replacing(Expression(" "), mark), prepend,
         optionIn(json, "split", true) ? splitting(Expression(mark, UREGEX_LITERAL), "MergedWithNext") : inTurn({})});
}

Step withSpacesRestored(const nlohmann::json& json) {
    const Expression mark(json.at("replacement"), UREGEX_LITERAL);
    return [first = replacing(mark, markingOf(json) == "never" ? " " : ""), rest = replacing(mark, " ")](Pieces& pieces,
                                                                                                         bool) {
        Pieces head(std::from_range, pieces | std::views::take(1));
        first(head, true);
        std::ranges::move(head, pieces.begin());
        rest(pieces, true);
    };
}

Step joiningWordPieces(const nlohmann::json& json) {
    const Step join = [prefix = optionIn<std::string>(json, "prefix", "##")](Pieces& pieces, bool) {
        for (std::string& piece : pieces | std::views::drop(1))
            piece = piece.starts_with(prefix) ? piece.substr(prefix.size()) : " " + piece;
    };
    return inTurn({join, optionIn(json, "cleanup", true) ? replacing(Expression(R"( (?=[.?!,]|n't|'m|'s|'ve|'re))"), "")
                                                         : inTurn({})});
}

std::string typeOf(const nlohmann::json& json) {
    return json.is_null() ? "" : json.at("type").get<std::string>();
}

} // namespace

Step normaliserOf(const nlohmann::json& json) {
    const std::string type = typeOf(json);
    if (type.empty() || type == "Sequence")
        return allOf(type.empty() ? json : json.at("normalizers"), normaliserOf);
    if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD")
        return inNormalForm(type);
    if (type == "Lowercase")
        return inLowerCase();
    if (type == "StripAccents")
        return replacing(Expression(R"(\p{M})"), "");
    if (type == "BertNormalizer")
        return asBertDoes(json);
    if (type == "Replace")
        return replacing(Expression::of(json.at("pattern")), json.at("content"));
    if (type == "Prepend")
        return onEach(
            [start = json.at("prepend").get<std::string>()](const std::string& words) { return start + words; });
    if (type == "Strip")
        return inTurn(
            {optionIn(json, "strip_left", true) ? replacing(Expression(R"(\A\s+)"), "") : inTurn({}),
             optionIn(json, "strip_right", true) ? replacing(Expression(R"((?<!\s)\s+\z)"), "") : inTurn({})});
    if (type == "Precompiled")
        return onEach(CharacterMap(optionIn<std::string>(json, "precompiled_charsmap", "")));
    fail("Its normalizer '{}' is not supported.", type);
}

Step splitterOf(const nlohmann::json& json) {
    constexpr const char* kPunctuation = R"([\p{P}!-/\:-@\[-`\{-~])";
    const std::string type = typeOf(json);
    if (type.empty() || type == "Sequence")
        return allOf(type.empty() ? json : json.at("pretokenizers"), splitterOf);
    if (type == "ByteLevel")
        return asBytes(json);
    if (type == "Metaspace")
        return withSpacesMarked(json);
    if (type == "WhitespaceSplit")
        return splitting(Expression(R"(\s+)"), "Removed");
    if (type == "Whitespace")
        return splitting(Expression(R"(\w+|[^\w\s]+)"), "Removed", true);
    if (type == "BertPreTokenizer")
        return inTurn({splitting(Expression(R"(\s+)"), "Removed"), splitting(Expression(kPunctuation), "Isolated")});
    if (type == "Punctuation")
        return splitting(Expression(kPunctuation), optionIn<std::string>(json, "behavior", "Isolated"));
    if (type == "Digits")
        return splitting(Expression(R"(\p{N})"),
                         optionIn(json, "individual_digits", false) ? "Isolated" : "Contiguous");
    if (type == "Split")
        return splitting(Expression::of(json.at("pattern")), json.at("behavior"), optionIn(json, "invert", false));
    fail("Its pre-tokenizer '{}' is not supported.", type);
}

Step restorerOf(const nlohmann::json& json) {
    const std::string type = typeOf(json);
    if (type.empty())
        return [](Pieces& pieces, bool) { pieces = {joined(pieces, " ")}; };
    if (type == "Sequence")
        return allOf(json.at("decoders"), restorerOf);
    if (type == "ByteLevel")
        return onEach(fromBytes);
    if (type == "Metaspace")
        return withSpacesRestored(json);
    if (type == "WordPiece")
        return joiningWordPieces(json);
    if (type == "Replace")
        return normaliserOf(json);
    if (type == "BPEDecoder")
        return replacing(Expression(json.at("suffix"), UREGEX_LITERAL), " ");
    if (type == "ByteFallback")
        return onEach([](const std::string& token) {
            uint8_t byte = 0;
            const bool isByte = token.size() == 6 && token.starts_with("<0x") &&
                                std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5];
            return isByte ? std::string(1, static_cast<char>(byte)) : token;
        });
    if (type == "Fuse")
        return [](Pieces& pieces, bool) { pieces = {joined(pieces, "")}; };
    if (type == "Strip")
        return onEach(
            [mark = json.at("content").get<std::string>(), most = json.at("start").get<size_t>()](std::string words) {
                for (size_t stripped = 0; stripped < most && !mark.empty() && words.starts_with(mark); ++stripped)
                    words.erase(0, mark.size());
                return words;
            });
    fail("Its decoder '{}' is not supported.", type);
}

} // namespace tensorloom::tokenizing
