#include "engine/tensor/stored_array.h"

#include "engine/tensor/memory_meter.h"

namespace tensorloom {

StoredArray::StoredArray(Array array)
    : m_type(array.type()), m_shape(array.shape()), m_size(array.size()), m_array(std::move(array)) {}

StoredArray::StoredArray(ElementType type, Shape shape, std::function<Array()> decode,
                         std::shared_ptr<const FileEncoding> encoding, std::string problem)
    : m_type(type), m_shape(std::move(shape)), m_size(elementCount(m_shape)), m_decode(std::move(decode)),
      m_encoding(std::move(encoding)), m_problem(std::move(problem)) {}

const Result<Array>& StoredArray::load() const {
    const MemoryMeter::Scope weightsDoNotCount(nullptr);
    if (m_decode)
        std::call_once(m_once, [this] { m_array = m_problem.empty() ? attempt(m_decode) : failure("{}", m_problem); });
    return m_array;
}

Stored store(Array array) {
    return std::make_shared<const StoredArray>(std::move(array));
}

} // namespace tensorloom
