#pragma once

#include "engine/base/diagnostic.h"
#include "engine/graph/model.h"

#include <stop_token>

namespace tensorloom {

struct LayerBox;
struct LayerTree;
struct Shapes;

// An op or a tensor, never both.
struct SearchHit {
    OpId op;
    TensorId tensor;
    bool operator==(const SearchHit&) const = default;
};

// Finds the ops and tensors, in all graphs, that meet every term of the query. Case does not matter, and double
// quotes keep spaces in a term. Exact matches come first, then ops before tensors in the order of the file.
//
//     proj               part of a name, an op type or a tag
//     name:layer.?/*     part of a name; with * or ?, the whole name
//     type:Conv          an op type, or a tensor's element type (f16, float16)
//     tag:head           a whole tag
//     attr:strides=2,2   an op with that attribute, and that value if one is given
//     shape:batch,?,768  a tensor of that shape, or with type: or attr: an op that makes one; ... is any axes
//     layer:attention    as the whole query: the ops of every layer that searchLayers() finds
//     pattern:Conv > Relu  as the whole query: the ops of every match; see parsePattern()
//
// Element types, shapes and layers are found only where `shapes` is given.
Result<std::vector<SearchHit>> search(const Model& model, std::string_view query, const Shapes* shapes = nullptr,
                                      const std::stop_token& stop = {});

// The layers and blocks that have every word of the query in their title, summary, kind or module. A number is also
// that of an instance in its stack, from 1: "attention 17".
std::vector<const LayerBox*> searchLayers(const LayerTree& tree, std::string_view query);

} // namespace tensorloom
