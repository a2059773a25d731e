#include "ui/features/ipu/placing.h"

#include "engine/graph/queries.h"
#include "ui/canvas/canvas.h"
#include "ui/kit/search_popup.h"
#include "ui/workbench/sheet.h"

#include <ranges>

namespace tensorloom::ui {
namespace {

// "automatic", each IPU of a replica, and one more while the machine has room for it.
QStringList placesIn(const Model& model) {
    const IpuSettings settings = ipuSettingsOf(model);
    QStringList places{"automatic"};
    for (int index = 0; index < settings.ipusPerReplica(); ++index)
        places << qs(text("IPU {}", index));
    if (settings.ipus + settings.replicas <= IpuSettings::kMostIpus)
        places << qs(text("IPU {} (new)", settings.ipusPerReplica()));
    return places;
}

// For each of placesIn().
std::vector<Argument> ipusFor(const QStringList& places) {
    std::vector<Argument> ipus(1);
    while (std::ssize(ipus) < places.size())
        ipus.push_back(toArgument(ipus.size() - 1));
    return ipus;
}

void describePlans(Sheet& sheet, const std::vector<OpId>& products) {
    const auto share = sharedBy(products, [&](OpId op) { return placementOf(sheet.model[op]).memoryProportion; });
    sheet
        .editable(
            Field::Kind::Text, "own proportion", share && *share ? text("{}", **share) : "",
            "The available-memory proportion: how much of a tile this product's temporaries may take, from 0 to 1",
            Edit("set_memory_proportion", products))
        .placeholder = share ? QString::number(ipuSettingsOf(sheet.model).memoryProportion) : "several";

    const auto isHalf = sharedBy(products, [&](OpId op) { return placementOf(sheet.model[op]).hasHalfPartials; });
    sheet.choice("own partial sums", "The type in which this product sums float16 operands",
                 {"as set for all", "float32", "float16"},
                 !isHalf   ? -1
                 : *isHalf ? 1 + int{**isHalf}
                           : 0,
                 {"set_partials", products}, {{}, toArgument(Partials::Float), toArgument(Partials::Half)});
}

} // namespace

void describePlacement(Sheet& sheet, const std::vector<OpId>& ops) {
    const QStringList places = placesIn(sheet.model);
    const auto shared = sharedBy(ops, [&](OpId op) { return placementOf(sheet.model[op]).ipu; });
    sheet.heading("On IPUs");
    sheet.choice("runs on", "The IPU of a replica that holds the weights and does the work", places,
                 shared ? shared->value_or(-1) + 1 : -1, {"place_on_ipu", ops}, ipusFor(places));
    const auto isProduct = [&](OpId op) {
        return std::ranges::any_of(std::array{"MatMul", "Gemm", "Conv", "ConvTranspose"},
                                   [&](const char* type) { return sheet.model[op].is(type); });
    };
    if (const std::vector<OpId> products(std::from_range, ops | std::views::filter(isProduct)); !products.empty())
        describePlans(sheet, products);
}

void askForIpu(Canvas& canvas, const std::function<void()>& onPlaced) {
    Document& document = canvas.document();
    const std::vector<OpId> ops = opsAmong(document.selection());
    const auto search = [&document, ops, onPlaced, places = placesIn(document.model())](const QString& query) {
        std::vector<Match> matches;
        for (qsizetype index = 0; index < places.size(); ++index)
            if (places[index].contains(query, Qt::CaseInsensitive))
                matches.push_back({.title = places[index],
                                   .detail = index == 0 ? "Leave it to the sharding" : "",
                                   .choose = [&document, ops, onPlaced, ipu = ipusFor(places)[index]] {
                                       if (document.apply({"place_on_ipu", ops, ipu}))
                                           onPlaced();
                                   }});
        return matches;
    };
    SearchPopup::openAtTop(&canvas, qs(text("Place {} on…", counted(std::ssize(ops), "op"))), "Type the IPU's number",
                           search);
}

} // namespace tensorloom::ui
