#include "engine/search/search.h"

#include "engine/graph/annotations.h"
#include "engine/graph/pattern.h"
#include "engine/graph/queries.h"
#include "engine/layers/layer_tree.h"
#include "engine/shapes/inference.h"

#include <algorithm>
#include <cctype>
#include <unordered_set>
#include <utility>

namespace tensorloom {
namespace {

enum class Field { Any, Name, Type, Tag, Attribute, Shape };
enum class Fit { No, Partly, Exactly };

struct Term {
    Field field = Field::Any;
    std::string value;             // in lower case
    std::vector<std::string> axes; // of a shape
};

// Whether `items` fit `pattern`, in which `isGap` marks what stands for any run of items.
bool fitsWithGaps(const auto& pattern, const auto& items, const auto& isGap, const auto& fits) {
    size_t at = 0;
    size_t afterGap = 0; // where to resume, one item later, when the rest does not fit
    size_t resume = 0;
    for (size_t item = 0; item < items.size();) {
        if (at < pattern.size() && isGap(pattern[at])) {
            afterGap = ++at;
            resume = item;
        } else if (at < pattern.size() && fits(pattern[at], items[item])) {
            ++at;
            ++item;
        } else if (afterGap > 0) {
            at = afterGap;
            item = ++resume;
        } else {
            return false;
        }
    }
    return std::all_of(pattern.begin() + at, pattern.end(), isGap);
}

Fit fitOf(const std::string& wanted, std::string_view original) {
    const std::string found = lowerCase(original);
    if (wanted.find_first_of("*?") == std::string::npos)
        return found == wanted ? Fit::Exactly : found.contains(wanted) ? Fit::Partly : Fit::No;
    const bool fits = fitsWithGaps(
        wanted, found, [](char mark) { return mark == '*'; },
        [](char mark, char letter) { return mark == '?' || mark == letter; });
    return fits ? Fit::Exactly : Fit::No;
}

Fit exactlyIf(bool condition) {
    return condition ? Fit::Exactly : Fit::No;
}

std::string compact(std::string_view value) {
    std::string result = lowerCase(value);
    std::erase_if(result, [](char letter) { return std::string_view(" []\"").contains(letter); });
    return result;
}

// Axes are separated by commas, by ×, or by an x beside a digit or a question mark.
std::vector<std::string> axesOf(const std::string& shape) {
    if (shape == "scalar")
        return {};
    const auto isSize = [&](size_t at) {
        return at < shape.size() && (std::isdigit(static_cast<unsigned char>(shape[at])) || shape[at] == '?');
    };
    constexpr std::string_view kTimes = "×";
    std::vector<std::string> axes(1);
    for (size_t at = 0; at < shape.size(); ++at) {
        const bool isTimes = shape.compare(at, kTimes.size(), kTimes) == 0;
        if (isTimes || shape[at] == ',' || (shape[at] == 'x' && at > 0 && (isSize(at - 1) || isSize(at + 1))))
            axes.emplace_back();
        else
            axes.back() += shape[at];
        at += isTimes ? kTimes.size() - 1 : 0;
    }
    return axes;
}

// Names may hold colons, so an unknown field is part of a plain term.
Term termOf(const std::string& word) {
    static const std::pair<std::string_view, Field> kFields[] = {{"name:", Field::Name},
                                                                 {"type:", Field::Type},
                                                                 {"tag:", Field::Tag},
                                                                 {"attr:", Field::Attribute},
                                                                 {"shape:", Field::Shape}};
    for (const auto& [prefix, field] : kFields) {
        if (!word.starts_with(prefix))
            continue;
        const std::string value = word.substr(prefix.size());
        if (value.empty())
            fail("The search needs a value after '{}'.", prefix);
        return {field, value, field == Field::Shape ? axesOf(compact(value)) : std::vector<std::string>()};
    }
    return {.value = word};
}

std::vector<Term> termsOf(std::string_view query) {
    std::vector<Term> terms;
    std::string word;
    bool isQuoted = false;
    for (const char letter : lowerCase(query) + ' ') {
        if (letter == '"')
            isQuoted = !isQuoted;
        else if (letter != ' ' || isQuoted)
            word += letter;
        else if (!word.empty())
            terms.push_back(termOf(std::exchange(word, {})));
    }
    if (isQuoted)
        fail("The search has a quotation mark that is not closed.");
    return terms;
}

class Query {
public:
    Query(const Model& model, std::string_view query, const Shapes* shapes)
        : m_model(model), m_terms(termsOf(query)), m_shapes(shapes) {}

    // The worst fit of any term.
    template <class Id>
    Fit fit(Id id) const {
        Fit worst = m_terms.empty() ? Fit::No : Fit::Exactly;
        for (auto term = m_terms.begin(); term != m_terms.end() && worst != Fit::No; ++term)
            worst = std::min(worst, fit(*term, id));
        return worst;
    }

    bool asksOnlyForShapes() const {
        return std::ranges::all_of(m_terms, [](const Term& term) { return term.field == Field::Shape; });
    }

private:
    static Fit tagFit(const Term& term, const std::vector<std::string>& tags) {
        Fit best = Fit::No;
        for (const std::string& tag : tags)
            best = std::max(best, fitOf(term.value, tag));
        return best;
    }

    static bool hasAttribute(const Term& term, const Op& op) {
        const size_t equals = term.value.find('=');
        return std::ranges::any_of(op.attributes, [&](const Attribute& attribute) {
            return fitOf(term.value.substr(0, equals), attribute.name) == Fit::Exactly &&
                   (equals == std::string::npos || fitOf(compact(term.value.substr(equals + 1)),
                                                         compact(attributeText(attribute.value))) == Fit::Exactly);
        });
    }

    bool hasShape(const Term& term, TensorId tensor) const {
        if (!m_shapes || !tensor || !m_shapes->type(tensor).dims)
            return false;
        return fitsWithGaps(
            term.axes, *m_shapes->type(tensor).dims, [](const std::string& axis) { return axis == "..."; },
            [](const std::string& axis, const Dim& dim) {
                return axis == "?" || axis == "*" || axis == compact(dim.text());
            });
    }

    Fit fit(const Term& term, OpId id) const {
        const Op& op = m_model[id];
        switch (term.field) {
        case Field::Any:
            return std::max(
                {fitOf(term.value, op.name), fitOf(term.value, op.type), tagFit(term, annotationsOf(op).tags)});
        case Field::Name: return fitOf(term.value, op.name);
        case Field::Type: return exactlyIf(fitOf(term.value, op.type) == Fit::Exactly);
        case Field::Tag: return exactlyIf(tagFit(term, annotationsOf(op).tags) == Fit::Exactly);
        case Field::Attribute: return exactlyIf(hasAttribute(term, op));
        case Field::Shape:
            return exactlyIf(std::ranges::any_of(op.results, [&](TensorId result) { return hasShape(term, result); }));
        }
        return Fit::No;
    }

    Fit fit(const Term& term, TensorId id) const {
        const Tensor& tensor = m_model[id];
        const ElementType element = m_shapes ? m_shapes->type(id).element : ElementType::Undefined;
        switch (term.field) {
        case Field::Any: return std::max(fitOf(term.value, tensor.name), tagFit(term, annotationsOf(tensor).tags));
        case Field::Name: return fitOf(term.value, tensor.name);
        case Field::Type:
            return exactlyIf(element != ElementType::Undefined &&
                             (term.value == nameOf(element) || term.value == shortNameOf(element)));
        case Field::Tag: return exactlyIf(tagFit(term, annotationsOf(tensor).tags) == Fit::Exactly);
        case Field::Attribute: return Fit::No;
        case Field::Shape: return exactlyIf(hasShape(term, id));
        }
        return Fit::No;
    }

    const Model& m_model;
    std::vector<Term> m_terms;
    const Shapes* m_shapes;
};

std::vector<SearchHit> opsInLayers(const LayerTree& tree, std::string_view query) {
    std::vector<SearchHit> hits;
    for (int end = 0; const LayerBox* layer : searchLayers(tree, query)) {
        for (const OpId op : layer->begin < end ? std::span<const OpId>() : tree.opsOf(*layer))
            hits.push_back({.op = op});
        end = std::max(end, layer->end);
    }
    return hits;
}

std::vector<SearchHit> opsInMatches(const Model& model, const Pattern& pattern, const std::stop_token& stop) {
    std::vector<SearchHit> hits;
    std::unordered_set<OpId> seen;
    for (const GraphId graph : allGraphs(model))
        for (const Match& match : orFail(findMatches(model, graph, pattern, stop)))
            for (const OpId op : match)
                if (seen.insert(op).second)
                    hits.push_back({.op = op});
    return hits;
}

} // namespace

std::vector<const LayerBox*> searchLayers(const LayerTree& tree, std::string_view query) {
    std::vector<std::string> words = splitAt(lowerCase(query), ' ');
    std::erase(words, "");
    std::vector<const LayerBox*> found;
    for (const LayerBox& box : tree.boxes) {
        if (words.empty() || box.def == &kOneOp || box.def == &kOps)
            continue;
        const std::string about =
            lowerCase(text("{} {} {} {}", box.title, box.summary, box.def->kind, box.quantisation));
        const std::string path = lowerCase(box.path);
        const auto fits = [&](const std::string& word) {
            if (numberFrom<int>(word) && tree.stackAround(box))
                return tree.fullTitleOf(box).ends_with(" " + word);
            return about.contains(word) || path.ends_with(word);
        };
        if (std::ranges::all_of(words, fits))
            found.push_back(&box);
    }
    return found;
}

Result<std::vector<SearchHit>> search(const Model& model, std::string_view query, const Shapes* shapes,
                                      const std::stop_token& stop) {
    return attempt([&] {
        if (constexpr std::string_view kPrefix = "pattern:"; query.starts_with(kPrefix))
            return opsInMatches(model, orFail(parsePattern(query.substr(kPrefix.size()))), stop);
        if (constexpr std::string_view kPrefix = "layer:"; query.starts_with(kPrefix) && shapes)
            return opsInLayers(findLayers(model, model.mainGraph, *shapes, stop), query.substr(kPrefix.size()));
        const Query terms(model, query, shapes);
        std::vector<SearchHit> exact;
        std::vector<SearchHit> partial;
        const auto add = [&](Fit fit, SearchHit hit) {
            if (stop.stop_requested())
                fail("The search was cancelled.");
            if (fit != Fit::No)
                (fit == Fit::Exactly ? exact : partial).push_back(hit);
        };
        const std::vector<GraphId> graphs = allGraphs(model);
        if (!terms.asksOnlyForShapes())
            for (const GraphId graph : graphs)
                for (const OpId op : model[graph].ops)
                    add(terms.fit(op), {.op = op});
        for (const GraphId graph : graphs)
            for (const TensorId tensor : tensorsOf(model, graph))
                add(terms.fit(tensor), {.tensor = tensor});
        exact.insert(exact.end(), partial.begin(), partial.end());
        return exact;
    });
}

} // namespace tensorloom
