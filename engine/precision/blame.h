#pragma once

#include "engine/precision/agreement.h"
#include "engine/runtime/session.h"

namespace tensorloom {

struct LayerError {
    std::string title;
    std::vector<OpId> ops; // of the original
    std::vector<TensorId> results;
    std::string path; // of its module, or else its first op's name
    double sqnr = 0;  // of its results, where it is given the original's own values
};

// One tensor of a layer before and after it is rounded or, where none is, the layer's result in both models.
struct CloseUp {
    std::string tensor;
    Array before;
    Array after;
    std::optional<std::array<double, 2>> range; // that 8 bits cover
};

// The error that each layer of a model adds in a related one, whoever made that. The related model is cut behind each
// layer and fed the original's values there, so that no layer inherits any error. Throws Error.
class Blame {
public:
    Blame(Snapshot original, const Snapshot& other, std::span<const ExampleRun> examples,
          const std::stop_token& stop = {});

    // The worst first. Layers whose results the other model lacks are left out, and count for the next one.
    const std::vector<LayerError>& layers() const { return m_layers; }
    CloseUp closeUpOf(const LayerError& layer, const std::stop_token& stop = {}) const;

private:
    struct Cut {
        TensorId result; // in the other model
        TensorId input;  // that its readers there now read
        ElementType element;
    };

    void cutBehindLayers(const Snapshot& other, const std::stop_token& stop);
    // Gives `use` the two runs of each example.
    void runBoth(std::span<const ExampleRun> examples, const std::vector<TensorId>& wanted, const std::stop_token& stop,
                 const std::function<void(const RunResult&, const RunResult&)>& use) const;

    Snapshot m_original;
    Snapshot m_other;
    Snapshot m_cut;
    std::map<TensorId, Cut> m_cuts; // by the original's tensors
    std::vector<ExampleRun> m_examples;
    std::vector<LayerError> m_layers;
};

// The innermost layers, without those that only work out sizes and masks. No error is filled in.
std::vector<LayerError> innermostLayersOf(const Model& model, const std::stop_token& stop = {});

} // namespace tensorloom
