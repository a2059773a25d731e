#include "engine/compute/unicode.h"
#include "engine/ops/families/common.h"

#include <re2/re2.h>

#include <unordered_set>

namespace tensorloom::ops {
namespace {

using Strings = std::vector<std::string>;

void evaluateStringConcat(KernelContext& op) {
    const Array first = broadcastTo(op.operand(0), op.resultShape(0));
    const Array second = broadcastTo(op.operand(1), op.resultShape(0));
    std::ranges::transform(first.values<std::string>(), second.values<std::string>(), op.out<std::string>(0).begin(),
                           std::plus{});
}

void inferStringSplit(ShapeContext& op) {
    op.setDims(1, op.dims(0));
    const int64_t mostCuts = op.integer("maxsplit", -1);
    op.setDims(0, concat(op.dims(0), {op.fresh("parts", mostCuts < 0 ? Dim{} : Dim(mostCuts) + 1)}));
}

// Without a delimiter, any run of white space is one, and makes no empty parts. A negative `mostCuts` is no limit.
Strings split(std::string_view rest, std::string_view delimiter, int64_t mostCuts) {
    constexpr std::string_view kSpaces = " \t\n\v\f\r";
    Strings parts;
    for (;;) {
        if (delimiter.empty())
            rest.remove_prefix(std::min(rest.find_first_not_of(kSpaces), rest.size()));
        if (delimiter.empty() && rest.empty())
            return parts;
        const size_t cut = std::ssize(parts) == mostCuts ? std::string_view::npos
                           : delimiter.empty()           ? rest.find_first_of(kSpaces)
                                                         : rest.find(delimiter);
        parts.emplace_back(rest.substr(0, cut));
        if (cut == std::string_view::npos)
            return parts;
        rest.remove_prefix(cut + delimiter.size());
    }
}

void evaluateStringSplit(KernelContext& op) {
    std::vector<Strings> rows;
    Shape counts;
    for (const std::string& whole : op.in<std::string>(0)) {
        rows.push_back(split(whole, op.string("delimiter"), op.integer("maxsplit", -1)));
        counts.push_back(std::ssize(rows.back()));
    }
    const int64_t width = counts.empty() ? 0 : std::ranges::max(counts);
    Array parts(ElementType::String, concat(op.shape(0), {width}));
    for (int64_t row = 0; row < std::ssize(rows); ++row)
        std::ranges::move(rows[row], parts.writable<std::string>().begin() + row * width);
    op.setResult(0, parts);
    op.setResult(1, Array::of(op.shape(0), counts));
}

void inferStringNormalizer(ShapeContext& op) {
    op.choice("case_change_action", {"NONE", "LOWER", "UPPER"});
    op.requireRank(0, 1, 2);
    if (op.rank(0) == 2 && !op.unify(op.dims(0)[0], 1))
        fail("{} must be a list of words, or one row of them.", op.describe(0));
    Dims dims = op.dims(0);
    dims.back() = op.strings("stopwords").empty() ? maxOf(dims.back(), 1) : op.fresh("words", maxOf(dims.back(), 1), 1);
    op.setDims(0, std::move(dims));
}

std::string inCase(const std::string& word, std::string_view action) {
    if (action == "NONE")
        return word;
    std::u32string characters = decodeUtf8(word);
    std::ranges::transform(characters, characters.begin(), action == "LOWER" ? lowerCaseOf : upperCaseOf);
    return encodeUtf8(characters);
}

void evaluateStringNormalizer(KernelContext& op) {
    const std::string_view comparedIn = op.flag("is_case_sensitive") ? "NONE" : "LOWER";
    std::unordered_set<std::string> stopwords;
    for (const std::string& word : op.strings("stopwords"))
        stopwords.insert(inCase(word, comparedIn));
    Strings kept;
    for (const std::string& word : op.in<std::string>(0))
        if (!stopwords.contains(inCase(word, comparedIn)))
            kept.push_back(inCase(word, op.string("case_change_action")));
    if (kept.empty())
        kept.emplace_back();
    op.setResult(0, Array::of(concat(Shape(op.rank(0) - 1, 1), {std::ssize(kept)}), kept));
}

void requireValid(const RE2& pattern) {
    if (!pattern.ok())
        fail("Its pattern is no regular expression of RE2: {}.", pattern.error());
}

void inferRegexFullMatch(ShapeContext& op) {
    requireValid(RE2(op.string("pattern"), RE2::Quiet));
    sameDims(op);
}

void evaluateRegexFullMatch(KernelContext& op) {
    const RE2 pattern(op.string("pattern"), RE2::Quiet);
    std::ranges::transform(op.in<std::string>(0), op.out<bool>(0).begin(),
                           [&](const std::string& candidate) { return RE2::FullMatch(candidate, pattern); });
}

// The n-grams that TfIdfVectorizer counts, each with its column in the result. Integers are held as text.
struct Vocabulary {
    std::map<Strings, int64_t> columnOf;
    int64_t columns = 0;
    int64_t longest = 0;

    explicit Vocabulary(const OpView& op) {
        const Strings pool = op.hasAttribute("pool_strings")
                                 ? op.strings("pool_strings")
                                 : Array::list(op.integers("pool_int64s")).toVector<std::string>();
        const Shape starts = concat(op.integers("ngram_counts"), {std::ssize(pool)});
        const Shape indices = op.integers("ngram_indexes");
        size_t count = 0;
        for (int64_t length = 1; length < std::ssize(starts); ++length) {
            const int64_t end = starts[length];
            if (starts[length - 1] < 0 || starts[length - 1] > end || end > std::ssize(pool) ||
                (end - starts[length - 1]) % length != 0)
                fail("ngram_counts must say where the n-grams of each length start in the pool of {}.",
                     counted(std::ssize(pool), "word"));
            for (int64_t first = starts[length - 1]; first < end; first += length, ++count)
                if (count < indices.size())
                    columnOf[slice(pool, first, first + length)] = indices[count];
            longest = length;
        }
        if (count != indices.size() || count == 0)
            fail("ngram_indexes needs one number for each of the pool's {}, and has {}.", counted(count, "n-gram"),
                 indices.size());
        if (std::ranges::min(indices) < 0 || std::ranges::max(indices) > INT32_MAX)
            fail("ngram_indexes must hold numbers from 0 to {}.", INT32_MAX);
        columns = std::ranges::max(indices) + 1;
    }
};

void inferTfIdfVectorizer(ShapeContext& op) {
    op.choice("mode", {"TF", "IDF", "TFIDF"});
    op.integerAtLeast("max_gram_length", op.integerAtLeast("min_gram_length", 1));
    op.integerAtLeast("max_skip_count", 0);
    if (op.type(0).isKnown() && (op.element(0) == ElementType::String) != op.hasAttribute("pool_strings"))
        fail("X is {}, so its pool must be in {}.", nameOf(op.element(0)),
             op.hasAttribute("pool_strings") ? "pool_int64s" : "pool_strings");
    const int64_t columns = Vocabulary(op).columns;
    if (const int64_t weights = std::ssize(op.numbers("weights")); weights > 0 && weights < columns)
        fail("weights needs a number for each of the result's {}, and has {}.", counted(columns, "column"), weights);
    op.requireRank(0, 1, 2);
    op.setDims(0, concat(slice(op.dims(0), 0, op.rank(0) - 1), {columns}));
}

void countNgrams(const OpView& op, const Vocabulary& vocabulary, std::span<const std::string> words,
                 std::span<float> counts) {
    const int64_t longest = std::min(op.integer("max_gram_length"), vocabulary.longest);
    const int64_t widestStep = std::min(op.integer("max_skip_count") + 1, std::ssize(words));
    for (int64_t length = op.integer("min_gram_length"); length <= longest; ++length) {
        Strings gram(length);
        for (int64_t step = 1; step <= (length == 1 ? 1 : widestStep); ++step) {
            for (int64_t first = 0; first + (length - 1) * step < std::ssize(words); ++first) {
                for (int64_t i = 0; i < length; ++i)
                    gram[i] = words[first + i * step];
                if (const auto found = vocabulary.columnOf.find(gram); found != vocabulary.columnOf.end())
                    ++counts[found->second];
            }
        }
    }
}

void evaluateTfIdfVectorizer(KernelContext& op) {
    const Vocabulary& vocabulary = madeOnce<Vocabulary>(op);
    const int64_t length = op.shape(0).back();
    const std::string mode = op.string("mode");
    const std::vector<float> weights = mode == "TF" ? std::vector<float>{} : op.numbers("weights");
    const std::span<float> y = op.out<float>(0);
    std::ranges::fill(y, 0);
    for (int64_t row = 0; row < std::ssize(y) / vocabulary.columns; ++row) {
        const std::span<float> counts = y.subspan(row * vocabulary.columns, vocabulary.columns);
        countNgrams(op, vocabulary, op.in<std::string>(0).subspan(row * length, length), counts);
        for (int64_t column = 0; column < vocabulary.columns; ++column)
            counts[column] = (mode == "IDF" ? std::min(counts[column], 1.0F) : counts[column]) *
                             (weights.empty() ? 1 : weights[column]);
    }
}

} // namespace

std::vector<OpDef> textOps() {
    return {
        {.name = "StringConcat",
         .family = OpFamily::Text,
         .summary = "Joins strings in pairs.",
         .infer = broadcastDims,
         .evaluate = evaluateStringConcat},
        {.name = "StringSplit",
         .family = OpFamily::Text,
         .summary = "Cuts each string into parts.",
         .infer = inferStringSplit,
         .evaluate = evaluateStringSplit},
        {.name = "StringNormalizer",
         .family = OpFamily::Text,
         .summary = "Drops stop words, and changes the case of the others.",
         .infer = inferStringNormalizer,
         .evaluate = evaluateStringNormalizer,
         .missing = "The locale attribute: letters change case in the same way for every language."},
        {.name = "RegexFullMatch",
         .family = OpFamily::Text,
         .summary = "Tells which strings match a regular expression.",
         .infer = inferRegexFullMatch,
         .evaluate = evaluateRegexFullMatch},
        {.name = "TfIdfVectorizer",
         .family = OpFamily::Text,
         .summary = "Counts known words and runs of words.",
         .infer = inferTfIdfVectorizer,
         .evaluate = evaluateTfIdfVectorizer},
    };
}

} // namespace tensorloom::ops
