#pragma once

#include "engine/base/diagnostic.h"
#include "engine/graph/model.h"

#include <filesystem>
#include <memory>
#include <span>

namespace tensorloom {

// Between text and tokens, as a tokenizer.json of Hugging Face's says: BPE, WordPiece or Unigram. Its padding and
// truncation are left to the caller. Safe on any thread.
class Tokenizer {
public:
    // Refuses a step that is not known, by its name.
    static Result<Tokenizer> open(const std::filesystem::path& path);
    // That of a model which was trained on a text here, and so knows its vocabulary; else nothing.
    static std::optional<Tokenizer> of(const Model& model);
    // The one in the model's folder or the folder above, as published models have it; empty for none.
    static std::filesystem::path beside(const std::filesystem::path& model);

    // With the special tokens that the file puts around a text.
    Result<std::vector<int64_t>> encode(std::string_view words) const;
    enum class Special { Dropped, Kept };
    // Bytes that are not yet a whole character become U+FFFD.
    Result<std::string> decode(std::span<const int64_t> tokens, Special special = Special::Dropped) const;
    // As the vocabulary spells it; empty for one that it lacks.
    std::string spellingOf(int64_t token) const;
    bool isSpecial(int64_t token) const;

private:
    struct Parts;
    std::shared_ptr<const Parts> m_parts;
};

} // namespace tensorloom
