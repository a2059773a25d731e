#pragma once

// The modules of the program that a model was exported from, as far as names and metadata tell.

#include "engine/graph/model.h"

#include <string>
#include <vector>

namespace tensorloom {

struct Module {
    std::string name;      // within its parent: "layer.0"
    std::string className; // "BertLayer"; empty where the exporter does not say
    int parent = -1;
    int depth = 0;
    std::vector<int> children; // in the order of the file
    std::vector<OpId> ops;     // directly inside
    int opCount = 0;           // with those of its children
};

struct ModuleTree {
    std::vector<Module> modules; // the first is the whole graph; parents come before their children
    std::vector<int> moduleByOp; // by op index

    int moduleOf(OpId op) const { return op.index < moduleByOp.size() ? moduleByOp[op.index] : 0; }
    int commonAncestor(int first, int second) const;
    std::string pathOf(int module) const; // "encoder/layer.0"
    std::vector<OpId> opsWithin(int module) const;
};

// Its class or, with `mayUseName`, its name without a number. Empty where that would say nothing.
std::string titleOf(const Module& module, bool mayUseName = true);

// Reads op names such as /encoder/layer.0/Add, and the scopes that PyTorch's dynamo exporter leaves as metadata.
ModuleTree findModules(const Model& model, GraphId graph);

} // namespace tensorloom
