#include "engine/targets/ipu/layer_figures.h"

#include "engine/layers/layer_tree.h"

namespace tensorloom::ipu {

std::vector<LayerFigures> figuresByLayer(const Report& report) {
    const Model& model = *report.model;
    const LayerTree tree = findLayers(model, model.mainGraph, inferShapes(model));
    std::vector<LayerFigures> rows;
    std::unordered_map<OpId, size_t> rowOf;
    for (const int top : tree.top)
        for (const int index : tree.boxes[top].def == &kStack ? tree.boxes[top].children : std::vector{top}) {
            for (const OpId op : tree.opsOf(tree.boxes[index]))
                rowOf[op] = rows.size();
            rows.push_back({tree.fullTitleOf(tree.boxes[index]), tree.opsOf(tree.boxes[index]).front()});
        }
    rows.push_back({"Kernels, gaps and the loss"});
    const auto rowFor = [&](OpId op) -> LayerFigures& { return rowOf.contains(op) ? rows[rowOf[op]] : rows.back(); };
    for (const auto& [op, ipu] : report.ipuOf)
        rowFor(op).ipus.insert(ipu);
    for (const Step& step : report.steps)
        rowFor(step.op).cycles += step.cycles.total();
    for (const Allocation& allocation : report.allocations)
        rowFor(allocation.op).lastingBytes += allocation.isAlwaysLive ? allocation.bytes.total() : 0;
    for (const TileItem& item : contentsOf(report, report.verdict.fullest))
        rowFor(item.allocation->op).bytesOnFullest += item.bytes;
    std::erase_if(rows,
                  [](const LayerFigures& row) { return row.cycles + row.lastingBytes + row.bytesOnFullest == 0; });
    return rows;
}

} // namespace tensorloom::ipu
