#pragma once

// The catalogue: one record for each kind of layer that people speak of.

#include "engine/ops/op_def.h"

#include <map>

namespace tensorloom {

namespace layers {
class LayerBuilder;
class Recogniser;
} // namespace layers

// What tells one layer of a kind from another, under the names of its record. One that is not known is absent.
class LayerSettings {
public:
    using Value = std::variant<int64_t, double, std::string, Shape>;

    LayerSettings() = default;
    LayerSettings(std::initializer_list<std::pair<const std::string, Value>> values) : m_values(values) {}

    void set(std::string_view name, Value value) { m_values.insert_or_assign(std::string(name), std::move(value)); }
    void setIfKnown(std::string_view name, std::optional<int64_t> number) {
        if (number)
            set(name, *number);
    }
    void erase(std::string_view name) { m_values.erase(std::string(name)); }
    // Takes over one setting of another layer, if that has it.
    void copy(std::string_view name, const LayerSettings& from, std::string_view nameThere = {});

    bool has(std::string_view name) const { return m_values.contains(name); }
    int64_t integer(std::string_view name, int64_t fallback = 0) const { return valueOr(name, fallback); }
    double number(std::string_view name, double fallback) const { return valueOr(name, fallback); }
    std::string word(std::string_view name, std::string fallback = {}) const {
        return valueOr(name, std::move(fallback));
    }
    Shape sizes(std::string_view name) const { return valueOr<Shape>(name, {}); }
    // "1,536", "3×3"; "?" for one that is absent.
    std::string text(std::string_view name) const;

    const std::map<std::string, Value, std::less<>>& all() const { return m_values; }
    bool operator==(const LayerSettings&) const = default;

private:
    template <class T>
    T valueOr(std::string_view name, T fallback) const {
        const auto found = m_values.find(name);
        const T* value = found == m_values.end() ? nullptr : std::get_if<T>(&found->second);
        return value ? *value : fallback;
    }

    std::map<std::string, Value, std::less<>> m_values;
};

struct LayerWeights {
    std::string role; // "queries"
    TensorId tensor;  // as it is stored
    TensorId bias;
    TensorId scale;            // for each output, after the bias
    bool isTransposed = false; // a matrix with a row for each output
    Shape unpacked;            // of a matrix that is stored in blocks of bits
};

// What a layer reads or gives beside its main input and result, by role: "mask", "past keys".
using LayerSides = std::map<std::string, TensorId, std::less<>>;

struct LayerDef {
    struct Setting {
        enum class Kind { Fixed, Count, Number, Sizes, Choice }; // the first follows from the wire or the others

        std::string_view name;
        std::string_view label; // in the words of papers
        Kind kind = Kind::Fixed;
        std::vector<std::string_view> choices; // "no" and "none" stand for its absence
        std::string_view resets;               // a setting that goes back to its default when this one changes
    };
    // An entry of the palette.
    struct Offer {
        std::string_view name;
        std::string_view synonyms; // PyTorch's and Keras's words, in lower case, between spaces
        LayerSettings settings;
        bool isCommon = true;
        std::string_view help; // in place of the record's
    };
    // What its box says: "Conv 3×3 /2" and "64 → 128 · ReLU".
    struct Words {
        std::string title;
        std::string summary;
    };

    std::string_view kind; // as the command line prints it
    OpFamily family = OpFamily::Other;
    std::string_view help; // one sentence for a student
    std::vector<Setting> settings;
    Words (*describe)(const LayerSettings&) = nullptr;
    // Claims the ops of every such layer, and the smaller layers that it is made of.
    void (*recognise)(layers::Recogniser&) = nullptr;
    // Adds its ops and returns their result. A setting that is absent comes from the wire, or has a default.
    TensorId (*build)(layers::LayerBuilder&, const LayerSettings&, TensorId input) = nullptr;
    std::vector<Offer> offers; // a number typed with one goes to the first setting that is a count
    bool hasObscureOp = false; // it is drawn as a layer even in a small graph, since its one op would say nothing

    const Setting* setting(std::string_view name) const;
};

// In the order in which they are recognised. The blocks come last, and are found by findBlocks().
std::span<const LayerDef* const> allLayers();

extern const LayerDef kTransformerBlock;
extern const LayerDef kResidualBlock;

// Its type, with its window if it has one: "Conv 3×3 /2".
std::string titleOf(const Op& op);

// Boxes that are no layers.
extern const LayerDef kStack;    // consecutive instances of one block, which are its children
extern const LayerDef kGroup;    // a block or a stage
extern const LayerDef kPlumbing; // arithmetic on shapes, masks and positions
extern const LayerDef kOneOp;
extern const LayerDef kOps; // an op with those that only reshape, convert or configure around it

} // namespace tensorloom
