#pragma once

#include "ui/workbench/sheet.h"

namespace tensorloom::ui {

void describeModel(Sheet& sheet);
void describeOp(Sheet& sheet, OpId op);
void describeLayer(Sheet& sheet, const LayerTree& tree, const LayerBox& layer);
// For an op that is a layer by itself: what the layer could have beyond the op's attributes.
void describeAsLayer(Sheet& sheet);
void offerRepeating(Sheet& sheet, std::span<const OpId> ops, int count);
void describeTensor(Sheet& sheet, const Part& part);
// `prefix` tells apart the fields of several weights on one sheet.
void describeWeights(Sheet& sheet, TensorId weights, const QString& prefix);

// A histogram and a heat map, with buttons that show, import and export the elements.
void describeElements(Sheet& sheet, TensorId weights);

} // namespace tensorloom::ui
