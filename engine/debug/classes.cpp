#include "engine/debug/classes.h"

#include "engine/media/text_files.h"

#include <cmath>
#include <numeric>

namespace tensorloom::debug {

int64_t classCountOf(const Array& scores) {
    const auto last = std::ranges::find_last_if(scores.shape(), [](int64_t size) { return size != 1; });
    return last.empty() || scores.size() == 0 || !(isFloat(scores.type()) || isInteger(scores.type())) ? 0 : last[0];
}

std::vector<RankedClass> topClasses(const Array& scores, size_t most) {
    const int64_t count = classCountOf(scores);
    if (count == 0)
        return {};
    std::vector<double> row = scores.part(0, {count}).toVector<double>();
    const auto [least, greatest] = std::ranges::minmax(row);
    if (std::ranges::any_of(row, [](double score) { return std::isnan(score); }) || !std::isfinite(greatest))
        return {};
    if (least < 0 || std::abs(std::reduce(row.begin(), row.end()) - 1) > 0.01)
        for (double& score : row)
            score = std::exp(score - greatest);
    const double sum = std::reduce(row.begin(), row.end());
    std::vector<RankedClass> ranked;
    for (int64_t index = 0; index < count; ++index)
        ranked.push_back({index, row[index] / sum});
    std::ranges::stable_sort(ranked, std::greater{}, &RankedClass::probability);
    ranked.resize(std::min(ranked.size(), most));
    return ranked;
}

Result<std::vector<std::string>> readLabels(const std::filesystem::path& path, int64_t classes) {
    return attempt([&] {
        const auto refuse = [&](const std::string& message) {
            throw Error({.message = message, .subject = path.filename().string()});
        };
        const std::string contents = orFail(readText(path));
        std::vector<std::string> labels = splitAt(contents.substr(0, contents.find_last_not_of(" \n") + 1), '\n');
        for (std::string& label : labels)
            label.erase(label.find_last_not_of(' ') + 1);
        if (labels.empty() || (classes > 0 && std::ssize(labels) != classes))
            refuse(text("It has {}, and the tensor has {}.", counted(std::ssize(labels), "line"),
                        classes > 0 ? counted(classes, "class", "classes") : "classes to name"));
        return labels;
    });
}

} // namespace tensorloom::debug
