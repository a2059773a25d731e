#include "engine/training/text_data.h"

#include "engine/compute/unicode.h"
#include "engine/media/text_files.h"
#include "engine/training/table_text.h"

#include <algorithm>
#include <unordered_map>

namespace tensorloom {
namespace {

constexpr int64_t kLargestText = 32 << 20;
constexpr size_t kWordsInVocabulary = 1000;
constexpr size_t kLongestWord = 16;

std::string_view firstCharacterOf(std::string_view utf8) {
    size_t size = 1;
    while (size < utf8.size() && (utf8[size] & 0xc0) == 0x80)
        ++size;
    return utf8.substr(0, size);
}

// Each with the space before it, if it has one.
std::vector<std::string> commonestWords(std::string_view prose) {
    const auto isLetter = [](unsigned char byte) { return byte >= 0x80 || (byte | 0x20) - 'a' + 0U < 26; };
    std::map<std::string_view, int64_t> counts;
    for (size_t start = 0; start < prose.size();) {
        size_t end = start + 1;
        while ((prose[start] == ' ' || isLetter(prose[start])) && end < prose.size() && isLetter(prose[end]))
            ++end;
        if (end - start > 1 && end - start <= kLongestWord && end < prose.size())
            ++counts[prose.substr(start, end - start)];
        start = end;
    }
    std::vector<std::pair<std::string_view, int64_t>> ranked(counts.begin(), counts.end());
    std::erase_if(ranked, [](const auto& entry) { return entry.second < 2; });
    std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
    return ranked | std::views::take(kWordsInVocabulary) | std::views::keys |
           std::ranges::to<std::vector<std::string>>();
}

} // namespace

bool isProse(const std::filesystem::path& path, std::string_view bytes) {
    constexpr size_t kBytesSampled = 4096;
    const std::string name = lowerCase((path.extension() == ".gz" ? path.stem() : path).extension().string());
    if (name != ".txt" && name != ".md")
        return false;
    std::string decoded;
    std::string start(asUtf8(bytes, decoded).substr(0, kBytesSampled));
    std::ranges::replace_if(start, [](char letter) { return std::string_view(",;|\t\r\n\"").contains(letter); }, ' ');
    std::vector<std::string> words = splitAt(start, ' ');
    std::erase(words, "");
    return 4 * std::ranges::count_if(words, [](const std::string& word) { return readNumber(word).has_value(); }) <
           std::ssize(words);
}

DataSet readTextData(std::string_view bytes, DataSource::Tokens tokens) {
    if (std::ssize(bytes) > kLargestText)
        fail("A text to train on may have {}, and this has {}.", bytesText(kLargestText), bytesText(std::ssize(bytes)));
    const std::string prose = composed(validUtf8(textIn(bytes)));
    std::set<std::string, std::less<>> vocabulary;
    for (std::string_view rest = prose; !rest.empty(); rest.remove_prefix(firstCharacterOf(rest).size()))
        if (!vocabulary.contains(firstCharacterOf(rest)))
            vocabulary.emplace(firstCharacterOf(rest));
    if (tokens == DataSource::Tokens::Words)
        vocabulary.insert_range(commonestWords(std::string_view(prose).substr(0, prose.size() / 2)));
    DataSet data{.classNames = {vocabulary.begin(), vocabulary.end()}, .isText = true};
    data.inputs = data.targets = Array::list(tokensIn(prose, data.classNames)).as(ElementType::Int32);
    return data;
}

std::vector<int64_t> tokensIn(std::string_view words, std::span<const std::string> vocabulary) {
    std::unordered_map<std::string_view, int64_t> places;
    size_t longest = 0;
    for (const auto& [place, spelling] : std::views::enumerate(vocabulary)) {
        places.emplace(spelling, place);
        longest = std::max(longest, spelling.size());
    }
    std::vector<int64_t> tokens;
    while (!words.empty()) {
        std::string_view piece = words.substr(0, longest);
        while (!piece.empty() && !places.contains(piece))
            piece.remove_suffix(1);
        if (piece.empty())
            fail("The text that the model learned from has no '{}', so it has no token for that.",
                 firstCharacterOf(words));
        tokens.push_back(places[piece]);
        words.remove_prefix(piece.size());
    }
    return tokens;
}

DataSet windowsOf(const DataSet& prose, int64_t context, double heldOutShare) {
    constexpr int64_t kEnoughWindows = 4096; // a shorter text gets overlapping ones
    const int64_t end = prose.size() - static_cast<int64_t>(heldOutShare * static_cast<double>(prose.size()));
    if (end <= context)
        fail("The text has {} to train on, too few for a context of {}.", counted(end, "token"), context);
    const int64_t stride = std::clamp(end / kEnoughWindows, (context + 7) / 8, context);
    std::vector<int64_t> starts;
    for (int64_t start = 0; start + context < end; start += stride)
        starts.push_back(start);
    const int64_t trained = std::ssize(starts);
    for (int64_t start = end; start + context < prose.size(); start += context)
        starts.push_back(start);
    const Shape shape{std::ssize(starts), context};
    DataSet windows{{prose.inputs.type(), shape}, {prose.inputs.type(), shape}, prose.classNames, shape[0] - trained};
    for (const auto [row, start] : std::views::enumerate(starts)) {
        windows.inputs.copyFrom(row * context, prose.inputs, start, context);
        windows.targets.copyFrom(row * context, prose.inputs, start + 1, context);
    }
    return windows;
}

} // namespace tensorloom
