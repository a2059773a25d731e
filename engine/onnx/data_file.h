#pragma once

// Writing weights to files in little memory.

#include "engine/onnx/model_file.h"
#include "engine/onnx/proto.h"
#include "engine/onnx/weight_files.h"

namespace tensorloom {

// Copies a piece at a time, with progress. Throws Error when it is stopped, or when the source changes meanwhile.
class Copier {
public:
    Copier(int64_t total, WriteControl control) : m_total(total), m_control(std::move(control)) {}

    void copy(const HeldBytes& bytes, AtomicFile& file);
    // Compares in place of copying, which counts as progress too.
    bool isSame(const HeldBytes& bytes, const HeldBytes& other);

private:
    void advance(const HeldBytes& source, std::string_view done);

    int64_t m_done = 0;
    int64_t m_total;
    WriteControl m_control;
};

struct PlacedTensor {
    const WrittenTensor* tensor;
    int64_t offset;
};

// Appends a tensor at the next aligned offset.
void append(std::vector<PlacedTensor>& layout, const WrittenTensor& tensor);
// It is as private as `model`, where that exists.
void writeDataFile(const std::filesystem::path& path, std::span<const PlacedTensor> layout, Copier& copier,
                   const std::filesystem::path& model = {});
// Notes where the tensors of a file that was just written lie.
void remember(std::span<const PlacedTensor> layout, const std::filesystem::path& path, bool isDataFile,
              WeightPlaces& places);

// Whether the bytes were mapped from a file that has been written to since.
bool hasChanged(const HeldBytes& bytes);

} // namespace tensorloom
