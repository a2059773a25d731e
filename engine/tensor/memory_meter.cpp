#include "engine/tensor/memory_meter.h"

#include <algorithm>
#include <utility>

namespace tensorloom {
namespace {

thread_local MemoryMeter* currentMeter = nullptr;

} // namespace

MemoryMeter::Scope::Scope(MemoryMeter* meter) : m_former(std::exchange(currentMeter, meter)) {}

MemoryMeter::Scope::~Scope() {
    currentMeter = m_former;
}

MemoryMeter* MemoryMeter::current() {
    return currentMeter;
}

std::shared_ptr<const void> MemoryMeter::charge(std::shared_ptr<const void> owner, int64_t bytes) {
    m_peakBytes = std::max(m_peakBytes, m_heldBytes += bytes);
    const void* data = owner.get();
    return {data, [meter = shared_from_this(), owner = std::move(owner), bytes](const void*) mutable {
                meter->m_heldBytes -= bytes;
                owner.reset();
            }};
}

int64_t MemoryMeter::takePeak() {
    return std::exchange(m_peakBytes, m_heldBytes);
}

} // namespace tensorloom
