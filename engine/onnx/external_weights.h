#pragma once

#include "engine/onnx/data_file.h"

namespace tensorloom {

// Makes the external weights of a model that is about to be saved at `model` reachable from there. Weights whose
// file already lies in place are left alone; the others are gathered into one file beside the model, along with
// inline weights that would take it past protobuf's limit.
//
// No existing file is ever changed, so a save that fails part-way leaves the former model whole.
class ExternalWeights {
public:
    // `hollowBytes` is the size of the model without `tensors`.
    ExternalWeights(std::span<const WrittenTensor> tensors, const std::filesystem::path& model, int64_t hollowBytes,
                    WeightPlaces* places);
    ExternalWeights(const ExternalWeights&) = delete;
    ExternalWeights& operator=(const ExternalWeights&) = delete;
    // Removes the file that write() has made, unless keep() was called.
    ~ExternalWeights();

    // Names a file that has changed under its weights; usually empty. They are saved as it holds them now, and those
    // that it no longer reaches to become references to missing data.
    const std::string& loss() const { return m_loss; }
    // Inline weights included.
    int64_t bytesToWrite() const { return m_bytesToWrite; }

    void write(Copier& copier);
    void keep() { m_made.clear(); }

private:
    bool isInPlace(const WrittenTensor& tensor) const;
    bool isHidden(const std::string& location) const;
    bool pointAtEarlierCopy(const WrittenTensor& tensor) const;
    bool holdsLayout(const std::filesystem::path& path, Copier& copier) const;

    std::filesystem::path m_model; // behind any links
    std::filesystem::path m_linkFolder;
    WeightPlaces* m_places;
    std::vector<PlacedTensor> m_layout;
    std::string m_loss;
    int64_t m_bytesToWrite = 0;
    std::filesystem::path m_made;
};

} // namespace tensorloom
