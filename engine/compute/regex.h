#pragma once

#include <string_view>
#include <vector>

namespace tensorloom {

// A regular expression in RE2's syntax, without Unicode classes such as \p{Greek}. Matching follows all
// alternatives at once: it takes O(text × pattern) time and no stack, where std::regex needs stack for each
// character.
class Regex {
public:
    // Throws Error, saying what is wrong with the pattern.
    explicit Regex(std::string_view pattern);

    bool matchesWhole(std::string_view utf8) const;

    struct Characters {
        std::vector<std::pair<char32_t, char32_t>> ranges; // both ends included
        bool isNegated = false;
        bool ignoresCase = false;

        bool contains(char32_t character) const;
    };

    // One step of a program. Running past the last one is a match.
    struct Step {
        enum class Kind { Read, Fork, Jump, TextStart, TextEnd, LineStart, LineEnd, WordEdge, NoWordEdge };

        Kind kind;
        int distance = 0; // to where a jump goes, and a fork besides the next step
        Characters characters;
    };

private:
    std::vector<Step> m_steps;
};

} // namespace tensorloom
