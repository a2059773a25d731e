#include "engine/targets/ipu/rounding.h"

#include <random>

namespace tensorloom::ipu {

Array roundedToHalf(const Array& values, std::optional<uint64_t> seed) {
    const Array exact = values.as(ElementType::Float32);
    Array rounded(ElementType::Float32, values.shape());
    if (seed) {
        std::mt19937_64 random(*seed);
        for (auto&& [to, from] : std::views::zip(rounded.writable<float>(), exact.values<float>()))
            to = roundedToHalf(from, static_cast<uint32_t>(random()));
    } else {
        std::ranges::transform(exact.values<float>(), rounded.writable<float>().begin(),
                               [](float value) { return roundedToHalf(value); });
    }
    return rounded;
}

} // namespace tensorloom::ipu
