#include "engine/edits/palette.h"

#include "engine/graph/typed_text.h"

#include <mutex>
#include <ranges>

namespace tensorloom {
namespace {

struct Common {
    std::string_view name;
    std::string_view synonyms;
};

constexpr Common kCommon[] = {
    {"Conv", "filter filters"},
    {"Relu", "activation rectifier"},
    {"Gelu", "activation"},
    {"Sigmoid", "activation logistic"},
    {"Softmax", "probabilities"},
    {"MaxPool", "pool pooling downsample"},
    {"Add", "plus + residual skip"},
    {"Mul", "multiply times * scale"},
    {"MatMul", "matrix product dot @"},
    {"Reshape", "view"},
    {"Flatten", ""},
    {"Transpose", "permute"},
    {"Concat", "cat join stack"},
};

constexpr Common kOtherSynonyms[] = {
    {"Sub", "subtract minus -"}, {"Div", "divide /"},     {"GlobalAveragePool", "gap"},
    {"Cast", "convert astype"},  {"Clip", "clamp relu6"}, {"ConvTranspose", "deconvolution"},
    {"ReduceMean", "average"},   {"Swish", "silu"},       {"AveragePool", "avgpool"},
};

void addSynonyms(PaletteEntry& entry) {
    if (const Common* common = std::ranges::find(kCommon, entry.name, &Common::name); common != std::end(kCommon)) {
        entry.isCommon = true;
        entry.synonyms = common->synonyms;
    }
    for (const Common& other : kOtherSynonyms)
        if (other.name == entry.name)
            entry.synonyms = other.synonyms;
}

std::vector<PaletteEntry> makeEntries() {
    using enum PaletteEntry::Kind;
    std::vector<PaletteEntry> entries{
        {"Input", Input, OpFamily::Source, "A tensor that is given to each run."},
        {"Parameter", Parameter, OpFamily::Source, "Weights that training may change."},
        {"Constant", Constant, OpFamily::Source, "A fixed value, typed in place."},
        {"Output", Output, OpFamily::Source, "A tensor that each run gives back."},
    };
    for (PaletteEntry& entry : entries)
        entry.isCommon = true;
    const auto mainOpOf = [](std::string_view name) {
        return name == "Dense" ? "Gemm" : name == "Embedding" ? "Gather" : "";
    };
    std::vector<PaletteEntry> layers;
    for (const LayerDef* def : allLayers())
        for (const LayerDef::Offer& offer : def->offers)
            layers.push_back({std::string(offer.name),
                              Op,
                              def->family,
                              std::string(offer.help.empty() ? def->help : offer.help),
                              mainOpOf(offer.name),
                              {},
                              true,
                              offer.isCommon,
                              offer.synonyms,
                              def,
                              offer.settings});
    std::ranges::stable_sort(layers, {}, &PaletteEntry::family);
    entries.append_range(layers);
    std::vector<PaletteEntry> ops{
        {"Projection", Op, OpFamily::Layer, "Maps the last axis: MatMul with its own weights.", "MatMul"},
    };
    for (const OpDef& def : allOps()) {
        const std::string type(def.name);
        std::string name = std::ranges::contains(entries, type, &PaletteEntry::name) ? type + " op" : type;
        if (!def.domain.empty() && findOpDef("", type))
            name += text(" ({})", def.domain);
        ops.push_back({name, Op, def.family, std::string(def.summary), type, std::string(def.domain),
                       type != "MatMul" && type != "Gather"});
    }
    std::ranges::for_each(ops, addSynonyms);
    std::ranges::sort(ops, {}, [](const PaletteEntry& entry) { return std::tie(entry.family, entry.name); });
    entries.insert(entries.end(), ops.begin(), ops.end());
    return entries;
}

// Lower is better. A deprecated op comes after all others, so that its successor is found first.
std::optional<int> matchRank(const PaletteEntry& entry, const std::string& query) {
    const std::string name = lowerCase(entry.name);
    const std::string synonyms = text(" {} ", entry.synonyms);
    const bool ranks[] = {name == query,           synonyms.contains(" " + query + " ") && !query.empty(),
                          name.starts_with(query), synonyms.contains(" " + query),
                          name.contains(query),    lowerCase(entry.summary).contains(query)};
    const bool* first = std::ranges::find(ranks, true);
    if (first == std::end(ranks))
        return std::nullopt;
    const OpSchema* newest = entry.type.empty() ? nullptr : findSchema(entry.domain, entry.type, newestOpset());
    const bool isDeprecated = newest && newest->isDeprecated;
    return 2 * (first - ranks + (isDeprecated ? std::ssize(ranks) : 0)) + !entry.isCommon;
}

} // namespace

PaletteQuery PaletteQuery::read(std::string_view typed) {
    constexpr std::string_view kUnits[] = {"filter",   "filters", "outputs", "units", "features",
                                           "channels", "heads",   "times",   "wide"};
    std::string plain = lowerCase(typed);
    std::ranges::replace(plain, ',', ' ');
    PaletteQuery query;
    std::vector<std::string> words;
    for (const std::string& word : splitAt(plain, ' ')) {
        const Shape sizes = attempt([&] { return readShape(word); }).value_or(Shape{});
        const size_t digits = word.find_first_of("0123456789");
        if (const std::string sign = word.substr(0, digits);
            digits != std::string::npos && (sign == "x" || sign == "×"))
            query.sizes.repeats = numberFrom<int>(word.substr(digits));
        else if (sizes.size() > 1)
            query.sizes.window = sizes;
        else if (sizes.size() == 1)
            query.sizes.width = sizes[0];
        else if (!word.empty())
            words.push_back(word);
    }
    // Beside a number these only say what it counts, unless nothing else names the layer.
    const auto isFiller = [&](const std::string& word) {
        return word == "of" || word == "with" ||
               std::ranges::any_of(kUnits, [&](std::string_view unit) { return unit.starts_with(word); });
    };
    if (query.sizes.width && !words.empty()) {
        const std::string first = words[0];
        std::erase_if(words, isFiller);
        if (words.empty())
            words = {first};
    }
    query.words = joined(words, " ");
    return query;
}

std::span<const PaletteEntry> paletteEntries() {
    static const std::vector<PaletteEntry> entries = makeEntries();
    return entries;
}

std::vector<const PaletteEntry*> paletteEntriesOfFunctions(const Model& model) {
    static std::mutex mutex;
    static std::map<std::pair<std::string, std::string>, PaletteEntry> known;
    const std::scoped_lock lock(mutex);
    std::vector<const PaletteEntry*> entries;
    for (const Function& function : model.functions) {
        const PaletteEntry call{function.name + " (function)",
                                PaletteEntry::Kind::Op,
                                OpFamily::Other,
                                "Calls this function of the model, with weights of its own.",
                                function.name,
                                function.domain};
        if (function.overload.empty())
            entries.push_back(&known.try_emplace({function.domain, function.name}, call).first->second);
    }
    return entries;
}

const PaletteEntry* findPaletteEntry(std::string_view name, const Model* model) {
    const std::vector<const PaletteEntry*> matches = searchPalette(name, model);
    const auto found = std::ranges::find(matches, name, &PaletteEntry::name);
    return found == matches.end() ? nullptr : *found;
}

std::vector<const PaletteEntry*> searchPalette(std::string_view query, const Model* model) {
    const std::string wanted = lowerCase(query);
    std::multimap<int, const PaletteEntry*> ranked;
    std::vector<const PaletteEntry*> entries =
        model ? paletteEntriesOfFunctions(*model) : std::vector<const PaletteEntry*>{};
    for (const PaletteEntry& entry : paletteEntries())
        entries.push_back(&entry);
    for (const PaletteEntry* entry : entries)
        if (const std::optional<int> rank = matchRank(*entry, wanted))
            ranked.emplace(*rank, entry);
    return {std::from_range, ranked | std::views::values};
}

} // namespace tensorloom
