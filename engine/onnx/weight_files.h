#pragma once

// The files that a model's weights are mapped from.

#include "engine/base/platform.h"
#include "engine/graph/model.h"

#include <map>
#include <mutex>

namespace tensorloom {

// Fails, naming the file, where another program has written to one since the model was opened.
Result<void> checkWeightFiles(const Model& model);
std::string changeOnDisk(const MappedFile& file);

// As load(), for a caller that repacks the elements: a copy that reading them takes is not kept.
Result<Array> loadBriefly(const StoredArray& stored);
// The elements where they lie in a file, at any alignment. Null where they have to be decoded.
const std::byte* mappedElements(const StoredArray& stored);
// Gives back the memory that mapped elements take. They stay readable.
void releasePages(const StoredArray& stored);

// Where writes have put the weights of one document, so that later ones need not copy them again. Safe on any thread.
class WeightPlaces {
public:
    struct Place {
        std::shared_ptr<const MappedFile> file;
        int64_t offset = 0;
        bool isDataFile = false; // one that a saved model may refer to
    };

    void add(const Stored& weights, Place place);
    // The last one, whose file may have changed since. It has no file where there is none.
    Place find(const Stored& weights) const;

private:
    mutable std::mutex m_mutex;
    std::map<std::weak_ptr<const StoredArray>, Place, std::owner_less<>> m_places;
    size_t m_sizeToSweepAt = 0;
};

} // namespace tensorloom
