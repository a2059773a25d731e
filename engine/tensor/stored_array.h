#pragma once

#include "engine/base/diagnostic.h"
#include "engine/tensor/array.h"

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

namespace tensorloom {

// Larger tensors carry no symbolic elements, and inference does not compute them.
inline constexpr int64_t kSmallTensorElements = 128;

struct FileEncoding;

// Weights or a constant: type and shape are at hand, the elements are decoded or mapped on first use.
// Immutable, shared by all snapshots, and safe to read from any thread.
class StoredArray {
public:
    explicit StoredArray(Array array);
    // `problem` is a fault that shows without reading the elements, such as a missing file.
    StoredArray(ElementType type, Shape shape, std::function<Array()> decode,
                std::shared_ptr<const FileEncoding> encoding, std::string problem);

    ElementType type() const { return m_type; }
    const Shape& shape() const { return m_shape; }
    int64_t size() const { return m_size; }
    const std::string& problem() const { return m_problem; }

    const Result<Array>& load() const;

    // How the file held it, so that saving writes the same bytes. Null for an array made here.
    const FileEncoding* encoding() const { return m_encoding.get(); }

private:
    ElementType m_type;
    Shape m_shape;
    int64_t m_size;
    std::function<Array()> m_decode;
    std::shared_ptr<const FileEncoding> m_encoding;
    std::string m_problem;
    mutable std::once_flag m_once;
    mutable Result<Array> m_array;
};

using Stored = std::shared_ptr<const StoredArray>;

Stored store(Array array);

} // namespace tensorloom
