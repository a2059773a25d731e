#include "engine/generation/decoder.h"

#include "engine/generation/text_inputs.h"
#include "engine/graph/queries.h"
#include "engine/targets/cpu/cpu_backend.h"

namespace tensorloom {
namespace {

// A long prompt is fed in parts, since each token of a part gets scores for the whole vocabulary.
constexpr int64_t kMostFedAtOnce = 256;
constexpr int kTokenAxis = 2;

Shape shapeAt(const ValueType& type, int64_t cached, int64_t fed) {
    Shape shape;
    for (const Dim& size : *type.dims)
        shape.push_back(size.evaluate({{kCachedTokens, cached}, {kFedTokens, fed}}).value());
    return shape;
}

} // namespace

Result<Decoder> Decoder::of(const Snapshot& model) {
    return attempt([&] { return Decoder(model); });
}

Decoder::Decoder(const Snapshot& model) : m_model(model) {
    const std::vector<Declaration>& outputs = model->main().outputs;
    if (outputs.empty())
        fail("A language model needs an output, with a score for each token.");
    const TensorId named = findTensor(*model, model->mainGraph, "logits");
    m_scores = named ? named : outputs.front().tensor;
    for (const Declaration& input : fedInputs(*model))
        readInput(input);
    if (!m_ids)
        fail("A language model needs an input 'input_ids', of whole numbers by batch and token.");
    if (!m_successors.empty())
        rewriteCache();
}

void Decoder::readInput(const Declaration& input) {
    constexpr std::string_view kPast = "past_key_values";
    const std::string& name = (*m_model)[input.tensor].name;
    const Dim cached = Dim::symbol(kCachedTokens);
    const Dim fed = Dim::symbol(kFedTokens);
    ValueType& type = m_types[input.tensor] = input.type;
    if (name.starts_with(kPast)) {
        const std::string successor = "present" + name.substr(kPast.size());
        m_successors[input.tensor] = findTensor(*m_model, m_model->mainGraph, successor);
        if (!m_successors[input.tensor])
            fail("The cache '{}' has no output '{}' to succeed it.", name, successor);
        if (!type.dims || type.dims->size() != 4 || !(*type.dims)[1].number() || !(*type.dims)[3].number() ||
            (*type.dims)[kTokenAxis].number())
            fail("The cache '{}' is {}, and has to have a batch, a fixed number of heads, any number of tokens and a "
                 "fixed width.",
                 name, type.text());
        type.dims = {1, (*type.dims)[1], cached, (*type.dims)[3]};
        return;
    }
    const bool isIds = name == "input_ids" || fedInputs(*m_model).size() == 1;
    if (!isIds && name != "attention_mask" && name != "position_ids")
        fail("A language model is given input_ids, attention_mask, position_ids and past_key_values, but this one also "
             "needs '{}'.",
             name);
    if ((isIds && !isInteger(type.element)) || (type.dims && type.dims->size() != 2))
        fail("The input '{}' is {}, where a language model takes whole numbers by batch and token.", name, type.text());
    (isIds ? m_ids : name == "attention_mask" ? m_mask : m_positions) = input.tensor;
    type.dims = {1, m_mask == input.tensor ? cached + fed : fed};
}

void Decoder::rewriteCache() {
    ShapeOptions options;
    for (const auto& [input, type] : m_types)
        options.given[input] = {type};
    m_inPlace = withCacheInPlace(m_model, inferShapes(*m_model, options), m_successors);
}

void Decoder::makeRoomFor(int64_t tokens) {
    if (tokens <= m_room)
        return;
    const int64_t room = std::max(2 * tokens, kMostFedAtOnce);
    Values larger;
    for (const TensorId cache : m_successors | std::views::keys) {
        Array buffer(ElementType::Float32, shapeAt(m_types[cache], room, 0));
        const int64_t width = buffer.shape()[3];
        for (int64_t head = 0; m_room > 0 && head < buffer.shape()[1]; ++head)
            buffer.copyFrom(head * room * width, m_cache[cache].array(), head * m_room * width,
                            std::ssize(m_tokens) * width);
        larger[cache] = buffer;
    }
    m_cache = std::move(larger);
    m_room = room;
}

// With a cache, every step has one plan, in which only the cache's length is open.
Session& Decoder::sessionFor(int64_t fed) {
    std::optional<Session>& session = m_tokens.empty() ? m_firstSession : fed == 1 ? m_stepSession : m_chunkSession;
    if (session && &session != &m_chunkSession)
        return *session;
    if (!session)
        session.emplace(m_inPlace ? m_inPlace->model : m_model, cpuBackend(), Policy::File);
    if (m_tokens.empty())
        return *session;
    std::map<TensorId, ValueType> open = m_types;
    if (m_inPlace)
        open.insert_range(m_inPlace->standIns);
    for (auto& [input, type] : open)
        for (Dim& size : *type.dims)
            size = m_inPlace && m_successors.contains(input) && !size.number() ? Dim::symbol("room")
                                                                               : size.substitute({{kFedTokens, fed}});
    std::erase_if(open, [](const auto& entry) { return entry.second.shape().has_value(); });
    session->leaveOpen(std::move(open));
    return *session;
}

void Decoder::feed(std::span<const int64_t> tokens, const RunControl& control) {
    const int64_t cached = std::ssize(m_tokens);
    const int64_t fed = std::ssize(tokens);
    if (m_inPlace)
        makeRoomFor(cached + fed);
    RunRequest request{m_cache, {m_scores}};
    const auto give = [&](TensorId input, const Shape& numbers) {
        if (input)
            request.given[input] = Array::of({1, std::ssize(numbers)}, numbers).as(m_types[input].element);
    };
    give(m_ids, Shape(std::from_range, tokens));
    give(m_mask, Shape(cached + fed, 1));
    give(m_positions, Shape(std::from_range, std::views::iota(cached, cached + fed)));
    if (m_inPlace) {
        request.given[m_inPlace->cachedCount] = Array::scalar(cached);
        for (const auto& [input, type] : m_inPlace->standIns)
            request.given[input] = Array(type.element, shapeAt(type, cached, fed), nullptr, nullptr);
    } else {
        for (const auto& [cache, successor] : m_successors) {
            request.wanted.push_back(successor);
            if (cached == 0)
                request.given[cache] = Array(m_types[cache].element, shapeAt(m_types[cache], 0, 0));
        }
    }
    const RunResult result = orFail(sessionFor(fed).run(request, control));
    const Array scores = orFail(result.value(m_scores)).array();
    if (!isFloat(scores.type()) || scores.rank() < 2 || scores.size() == 0)
        fail("The output '{}' is {}, where a language model gives a score for each token.", (*m_model)[m_scores].name,
             ValueType::of(scores).text());
    const int64_t vocabulary = scores.shape().back();
    m_lastScores = scores.part(scores.size() - vocabulary, {vocabulary}).toVector<float>();
    for (const auto& [cache, successor] : m_successors)
        if (!m_inPlace)
            m_cache[cache] = orFail(result.value(successor));
    m_tokens.append_range(tokens);
}

Result<std::vector<float>> Decoder::scoresAfter(std::span<const int64_t> tokens, const RunControl& control) {
    return attempt([&] {
        if (tokens.empty())
            fail("There is no token to go on from.");
        tokens = withinContext(*m_model, tokens);
        const int64_t shared = std::ranges::mismatch(tokens, m_tokens).in2 - m_tokens.begin();
        // A cache that stays in place can be cut short. Without any cache, the whole text is run each time.
        if (shared < std::ssize(m_tokens) || m_successors.empty())
            m_tokens.resize(m_inPlace ? std::min(shared, std::ssize(tokens) - 1) : 0);
        while (m_tokens.size() < tokens.size()) {
            const std::span rest = tokens.subspan(m_tokens.size());
            // The last token takes the plan that all later ones take, so that the text streams without a pause.
            const int64_t count = std::clamp<int64_t>(std::ssize(rest) - 1, 1, kMostFedAtOnce);
            feed(m_successors.empty() ? rest : rest.first(count), control);
        }
        return m_lastScores;
    });
}

std::vector<double> oddsOf(std::span<const float> scores, double temperature) {
    const double best = std::ranges::max(scores);
    std::vector<double> odds;
    for (const float score : scores)
        odds.push_back(score == best ? 1 : std::exp((score - best) / (temperature > 0 ? temperature : 1)));
    const double sum = std::ranges::fold_left(odds, 0.0, std::plus());
    for (double& share : odds)
        share /= sum;
    return odds;
}

std::vector<int64_t> likeliestTokens(std::span<const float> scores, int64_t most) {
    std::vector<int64_t> tokens(std::min(most, std::ssize(scores)));
    const auto rank = [&](int64_t token) { return std::pair(-scores[token], token); };
    std::ranges::partial_sort_copy(std::views::iota(int64_t{0}, std::ssize(scores)), tokens, {}, rank, rank);
    return tokens;
}

Result<int64_t> chooseToken(std::span<const float> scores, double temperature, std::mt19937_64& random) {
    if (std::ranges::any_of(scores, [](float score) { return std::isnan(score); }))
        return failure("The model's scores hold a NaN. Stop at NaN, in the debugger, finds where it starts.");
    if (temperature <= 0)
        return std::ranges::max_element(scores) - scores.begin();
    const std::vector<double> odds = oddsOf(scores, temperature);
    return std::discrete_distribution<int64_t>(odds.begin(), odds.end())(random);
}

} // namespace tensorloom
