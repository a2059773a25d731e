#include "engine/precision/rounding.h"

#include "engine/targets/cpu/cpu_backend.h"

#include <cmath>

namespace tensorloom {
namespace {

double relativeError(const Array& rounded, const Array& exact) {
    if (rounded.shape() != exact.shape())
        return HUGE_VAL;
    const Array ours = rounded.as(ElementType::Float32);
    const Array theirs = exact.as(ElementType::Float32);
    double difference = 0;
    double scale = 0;
    for (const auto [a, b] : std::views::zip(ours.values<float>(), theirs.values<float>())) {
        if (std::isfinite(a) != std::isfinite(b))
            return HUGE_VAL;
        if (std::isfinite(b)) {
            difference = std::max<double>(difference, std::abs(a - b));
            scale = std::max<double>(scale, std::abs(b));
        }
    }
    return difference == 0 ? 0 : difference / scale;
}

} // namespace

// Where the model draws random numbers, the same seed gives the same ones.
Result<double> errorOfBFloat16(const RunResult& rounded, const RunRequest& request, const RunControl& control) {
    return attempt([&] {
        const RunResult exact = orFail(Session(rounded.program().model, cpuBackend()).run(request, control));
        double error = 0;
        for (const TensorId tensor : exact.program().wanted) {
            const Value ours = rounded.value(tensor).value_or(Value{});
            const Value theirs = exact.value(tensor).value_or(Value{});
            if (ours.kind() == Value::Kind::Tensor && theirs.kind() == Value::Kind::Tensor && isFloat(theirs.element()))
                error = std::max(error, relativeError(ours.array(), theirs.array()));
        }
        return error;
    });
}

std::string bfloat16ErrorText(double error) {
    if (!std::isfinite(error))
        return "With bfloat16, some results differ from float32's in shape, or in being finite.";
    return text("With bfloat16, results differ from float32's by up to {:.2g}% of their largest value.", error * 100);
}

} // namespace tensorloom
