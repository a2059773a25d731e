#pragma once

#include "engine/graph/model.h"
#include "engine/layers/layer.h"

#include <span>
#include <string_view>
#include <vector>

namespace tensorloom {

// Something that a user can add to a graph.
struct PaletteEntry {
    enum class Kind { Input, Parameter, Constant, Output, Op };

    std::string name;
    Kind kind = Kind::Op;
    OpFamily family = OpFamily::Other;
    std::string summary;
    std::string type; // empty for a layer that no one op stands for
    std::string domain;
    bool makesWeights = true;  // where the op is a layer
    bool isCommon = false;     // shown before any search
    std::string_view synonyms; // in lower case, between spaces
    const LayerDef* layer = nullptr;
    LayerSettings settings; // of that layer
};

// Sizes that are asked for along with a layer.
struct LayerSizes {
    std::optional<int64_t> width; // filters, outputs, features or hidden size
    Shape window;                 // of a convolution or a pool
    std::optional<int> repeats;
};

// What a user types to add an op, taken apart: "conv 8 filters, 3×3", "dense 10", "2x2 pool", "transformer block x3".
struct PaletteQuery {
    std::string words;
    LayerSizes sizes;

    static PaletteQuery read(std::string_view typed);
};

// The four kinds of tensor, then the catalogue's layers, then every op of allOps() by family.
std::span<const PaletteEntry> paletteEntries();
// A call of each of the model's functions. These too live as long as the program.
std::vector<const PaletteEntry*> paletteEntriesOfFunctions(const Model& model);
// These two look among the model's functions as well, where one is given.
const PaletteEntry* findPaletteEntry(std::string_view name, const Model* model = nullptr);
// Best first: by name, then by synonym, then by summary. No query gives all, the common ones first.
std::vector<const PaletteEntry*> searchPalette(std::string_view query, const Model* model = nullptr);

} // namespace tensorloom
