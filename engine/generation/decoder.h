#pragma once

#include "engine/generation/in_place_cache.h"
#include "engine/runtime/session.h"

#include <random>

namespace tensorloom {

// A language model that is fed one text. It gives `input_ids`, and `attention_mask` and `position_ids` where the model
// has them, and carries `present.*` over to `past_key_values.*`. One thread at a time.
class Decoder {
public:
    // Fails, saying what is amiss, for a model that is none.
    static Result<Decoder> of(const Snapshot& model);

    // The score of each token to come after these. Only those are run that the last call did not have.
    Result<std::vector<float>> scoresAfter(std::span<const int64_t> tokens, const RunControl& control = {});
    // In kCachedTokens and kFedTokens.
    const std::map<TensorId, ValueType>& inputTypes() const { return m_types; }
    // The output that succeeds each input of the cache.
    const std::map<TensorId, TensorId>& successors() const { return m_successors; }
    bool keepsCacheInPlace() const { return m_inPlace.has_value(); }

private:
    explicit Decoder(const Snapshot& model);
    void readInput(const Declaration& input);
    void rewriteCache();
    void makeRoomFor(int64_t tokens);
    Session& sessionFor(int64_t fed);
    void feed(std::span<const int64_t> tokens, const RunControl& control);

    Snapshot m_model;
    TensorId m_ids;
    TensorId m_mask;
    TensorId m_positions;
    TensorId m_scores;
    std::map<TensorId, ValueType> m_types;
    std::map<TensorId, TensorId> m_successors;
    std::optional<InPlaceDecoder> m_inPlace;
    std::optional<Session> m_firstSession; // with nothing cached
    std::optional<Session> m_stepSession;  // for one token
    std::optional<Session> m_chunkSession;
    Values m_cache;
    int64_t m_room = 0; // in tokens, of a cache that stays in place
    std::vector<int64_t> m_tokens;
    std::vector<float> m_lastScores;
};

// Softmax. A temperature of 0 counts as 1.
std::vector<double> oddsOf(std::span<const float> scores, double temperature);
// The best first. No score may be NaN.
std::vector<int64_t> likeliestTokens(std::span<const float> scores, int64_t most);
// The likeliest token at a temperature of 0, and else one drawn by its odds. Fails where a score is NaN.
Result<int64_t> chooseToken(std::span<const float> scores, double temperature, std::mt19937_64& random);

} // namespace tensorloom
