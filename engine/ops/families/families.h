#pragma once

// One function for each file of op records. registry.cpp lists them, since a static library would drop records
// that registered themselves.

#include "engine/ops/op_def.h"

namespace tensorloom::ops {

using enum Trait;
using enum OperandRole;

std::vector<OpDef> activationOps();
std::vector<OpDef> arithmeticOps();
std::vector<OpDef> attentionOps();
std::vector<OpDef> blockQuantisedOps();
std::vector<OpDef> castOps();
std::vector<OpDef> classicalMlOps();
std::vector<OpDef> controlFlowOps();
std::vector<OpDef> convolutionOps();
std::vector<OpDef> detectionOps();
std::vector<OpDef> einsumOps();
std::vector<OpDef> fusedAttentionOps();
std::vector<OpDef> fusedNormalisationOps();
std::vector<OpDef> fusedOps();
std::vector<OpDef> graphcoreOps();
std::vector<OpDef> groupedAttentionOps();
std::vector<OpDef> indexingOps();
std::vector<OpDef> joiningOps();
std::vector<OpDef> linearOps();
std::vector<OpDef> logicOps();
std::vector<OpDef> mathOps();
std::vector<OpDef> normalisationOps();
std::vector<OpDef> poolingOps();
std::vector<OpDef> quantisationOps();
std::vector<OpDef> quantisedLayerOps();
std::vector<OpDef> quantisedRecurrentOps();
std::vector<OpDef> recurrentOps();
std::vector<OpDef> reductionOps();
std::vector<OpDef> reshapingOps();
std::vector<OpDef> resizeOps();
std::vector<OpDef> samplingOps();
std::vector<OpDef> selectionOps();
std::vector<OpDef> sequenceOps();
std::vector<OpDef> signalOps();
std::vector<OpDef> slicingOps();
std::vector<OpDef> sourceOps();
std::vector<OpDef> textOps();
std::vector<OpDef> treeEnsembleOps();

} // namespace tensorloom::ops
