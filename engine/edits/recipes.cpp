#include "engine/edits/recipes.h"

#include "engine/edits/typed_text.h"

#include <mutex>
#include <ranges>

namespace tensorloom {
namespace {

struct Common {
    std::string_view name;
    std::string_view synonyms;
};

constexpr Common kCommon[] = {
    {"Conv", "convolution conv1d conv2d conv3d filter filters"},
    {"Dense", "linear fc fully connected outputs units"},
    {"Projection", "linear"},
    {"Embedding", "lookup table"},
    {"Attention", "sdpa multihead transformer"},
    {"LSTM", "recurrent"},
    {"Relu", "activation rectifier"},
    {"Gelu", "activation"},
    {"Sigmoid", "activation logistic"},
    {"Softmax", "probabilities"},
    {"BatchNormalization", "batchnorm bn"},
    {"LayerNormalization", "layernorm ln"},
    {"MaxPool", "pool pooling downsample"},
    {"GlobalAveragePool", "gap pooling"},
    {"Add", "plus + residual skip"},
    {"Mul", "multiply times * scale"},
    {"MatMul", "matrix product dot @"},
    {"Reshape", "view"},
    {"Flatten", ""},
    {"Transpose", "permute"},
    {"Concat", "cat join stack"},
};

constexpr Common kOtherSynonyms[] = {
    {"Sub", "subtract minus -"}, {"Div", "divide /"},     {"Resize", "upsample interpolate"},
    {"Cast", "convert astype"},  {"Clip", "clamp relu6"}, {"ConvTranspose", "deconvolution"},
    {"ReduceMean", "average"},   {"Swish", "silu"},       {"AveragePool", "avgpool"},
};

void addSynonyms(Recipe& recipe) {
    if (const Common* common = std::ranges::find(kCommon, recipe.name, &Common::name); common != std::end(kCommon)) {
        recipe.isCommon = true;
        recipe.synonyms = common->synonyms;
    }
    for (const Common& other : kOtherSynonyms)
        if (other.name == recipe.name)
            recipe.synonyms = other.synonyms;
}

std::vector<Recipe> makeRecipes() {
    using enum Recipe::Kind;
    std::vector<Recipe> recipes{
        {"Input", Input, OpFamily::Source, "A tensor that is given to each run."},
        {"Parameter", Parameter, OpFamily::Source, "Weights that training may change."},
        {"Constant", Constant, OpFamily::Source, "A fixed value, typed in place."},
        {"Output", Output, OpFamily::Source, "A tensor that each run gives back."},
    };
    for (Recipe& recipe : recipes)
        recipe.isCommon = true;
    std::vector<Recipe> ops{
        {"Dense", Op, OpFamily::Layer, "A fully connected layer: Gemm with its own weights.", "Gemm"},
        {"Projection", Op, OpFamily::Layer, "Maps the last axis: MatMul with its own weights.", "MatMul"},
        {"Embedding", Op, OpFamily::Layer, "Looks up a vector for each index: Gather with its own table.", "Gather"},
    };
    for (const OpDef& def : allOps()) {
        const std::string type(def.name);
        std::string name = type == "Constant" ? "Constant op" : type;
        if (!def.domain.empty() && findOpDef("", type))
            name += text(" ({})", def.domain);
        ops.push_back({name, Op, def.family, std::string(def.summary), type, std::string(def.domain),
                       type != "MatMul" && type != "Gather"});
    }
    std::ranges::for_each(ops, addSynonyms);
    std::ranges::sort(ops, {}, [](const Recipe& recipe) { return std::tie(recipe.family, recipe.name); });
    recipes.insert(recipes.end(), ops.begin(), ops.end());
    return recipes;
}

// Lower is better. A deprecated op comes after all others, so that its successor is found first.
std::optional<int> matchRank(const Recipe& recipe, const std::string& query) {
    const std::string name = lowerCase(recipe.name);
    const std::string synonyms = text(" {} ", recipe.synonyms);
    const bool ranks[] = {name == query,           synonyms.contains(" " + query + " ") && !query.empty(),
                          name.starts_with(query), synonyms.contains(" " + query),
                          name.contains(query),    lowerCase(recipe.summary).contains(query)};
    const bool* first = std::ranges::find(ranks, true);
    if (first == std::end(ranks))
        return std::nullopt;
    const OpSchema* newest = recipe.type.empty() ? nullptr : findSchema(recipe.domain, recipe.type, newestOpset());
    const bool isDeprecated = newest && newest->isDeprecated;
    return 2 * (first - ranks + (isDeprecated ? std::ssize(ranks) : 0)) + !recipe.isCommon;
}

} // namespace

RecipeQuery RecipeQuery::read(std::string_view typed) {
    constexpr std::string_view kUnits[] = {"filter", "filters", "outputs", "units", "features", "channels"};
    std::string plain = lowerCase(typed);
    std::ranges::replace(plain, ',', ' ');
    RecipeQuery query;
    std::vector<std::string> words;
    for (const auto piece : plain | std::views::split(' ')) {
        const std::string word(piece.begin(), piece.end());
        const Shape sizes = attempt([&] { return readShape(word); }).value_or(Shape{});
        if (sizes.size() > 1)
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

std::span<const Recipe> allRecipes() {
    static const std::vector<Recipe> recipes = makeRecipes();
    return recipes;
}

std::vector<const Recipe*> recipesOfFunctions(const Model& model) {
    static std::mutex mutex;
    static std::map<std::pair<std::string, std::string>, Recipe> known;
    const std::scoped_lock lock(mutex);
    std::vector<const Recipe*> recipes;
    for (const Function& function : model.functions) {
        const Recipe call{function.name + " (function)",
                          Recipe::Kind::Op,
                          OpFamily::Other,
                          "Calls this function of the model, with weights of its own.",
                          function.name,
                          function.domain};
        if (function.overload.empty())
            recipes.push_back(&known.try_emplace({function.domain, function.name}, call).first->second);
    }
    return recipes;
}

const Recipe* findRecipe(std::string_view name, const Model* model) {
    const std::vector<const Recipe*> matches = searchRecipes(name, model);
    const auto found = std::ranges::find(matches, name, &Recipe::name);
    return found == matches.end() ? nullptr : *found;
}

std::vector<const Recipe*> searchRecipes(std::string_view query, const Model* model) {
    const std::string wanted = lowerCase(query);
    std::multimap<int, const Recipe*> ranked;
    std::vector<const Recipe*> recipes = model ? recipesOfFunctions(*model) : std::vector<const Recipe*>{};
    for (const Recipe& recipe : allRecipes())
        recipes.push_back(&recipe);
    for (const Recipe* recipe : recipes)
        if (const std::optional<int> rank = matchRank(*recipe, wanted))
            ranked.emplace(*rank, recipe);
    return {std::from_range, ranked | std::views::values};
}

} // namespace tensorloom
