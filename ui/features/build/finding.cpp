#include "ui/features/build/finding.h"

#include "engine/graph/queries.h"
#include "engine/search/search.h"
#include "ui/document/document.h"
#include "ui/kit/controls.h"
#include "ui/kit/icons.h"

namespace tensorloom::ui {
namespace {

constexpr size_t kMostMatches = 100;

Part partOf(const Model& model, const SearchHit& hit) {
    if (hit.op)
        return Part::of(hit.op);
    const Tensor& tensor = model[hit.tensor];
    if (tensor.producer.op && isOutput(model, hit.tensor))
        return Part::output(hit.tensor);
    return tensor.producer.op && !tensor.readers.empty() ? Part::wire(hit.tensor, tensor.readers[0])
                                                         : Part::source(hit.tensor);
}

Match matchFor(Document& document, const SearchHit& hit) {
    const Model& model = document.model();
    const auto goThere = [&document, part = partOf(model, hit)] { document.reveal({part}); };
    if (!hit.op)
        return {qs(model[hit.tensor].name), "tensor", familyIcon(OpFamily::Other), goThere,
                qs(document.knownType(hit.tensor).text()).left(30)};
    return {qs(displayName(model, hit.op)), qs(model[hit.op].type), familyIcon(familyOf(model[hit.op])), goThere,
            qs(document.knownType(model[hit.op].result(0)).text()).left(30)};
}

// Where the canvas shows layers, they come before ops.
std::vector<Match> layersFoundBy(Document& document, QString query) {
    constexpr size_t kMostLayers = 40;
    const Scene* scene = document.analysis().scene().get();
    std::vector<Match> matches;
    if (!scene || !scene->diagram->groups.layers)
        return matches;
    const LayerTree& tree = *scene->layers;
    for (const LayerBox* layer :
         searchLayers(tree, query.remove("layer:").toStdString()) | std::views::take(kMostLayers))
        matches.push_back({qs(tree.fullTitleOf(*layer)), qs(layer->summary), familyIcon(layer->family),
                           [&document, parts = partsOf(tree.opsOf(*layer))] { document.reveal(parts); }});
    return matches;
}

} // namespace

std::vector<Match> findInGraph(Document& document, const QString& query) {
    if (query.isEmpty())
        return {};
    const Result<std::vector<SearchHit>> hits = search(document.model(), query.toStdString(), document.knownShapes());
    if (!hits)
        return {{"Not a query", qs(hits.error().message), iconNamed("warning", &Theme::warning)}};
    std::vector<Match> matches = layersFoundBy(document, query);
    for (const SearchHit& hit : *hits | std::views::take(kMostMatches))
        matches.push_back(matchFor(document, hit));
    const auto selectAll = [&document, all = *hits, model = document.snapshot()] {
        Parts parts;
        for (const SearchHit& hit : all)
            parts.insert(partOf(*model, hit));
        document.reveal(parts);
    };
    if (hits->size() > 1)
        matches.insert(matches.begin() + 1, {qs("Select all " + withSeparators(std::ssize(*hits))), "every match",
                                             iconNamed("frame"), selectAll});
    return matches;
}

} // namespace tensorloom::ui
