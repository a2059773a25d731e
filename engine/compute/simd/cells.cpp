#include "engine/compute/simd/cells.h"

// clang-format off
#include "engine/compute/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/compute/simd/cells.cpp"
#include <hwy/foreach_target.h>
#include "engine/compute/simd/vectors.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorloom::HWY_NAMESPACE {
namespace {

// Calls `work(at, lanes, sumOf)`, where `sumOf(gate)` adds that gate's two parts.
template <class Work>
HWY_INLINE void forUnits(const float* fromInput, const float* fromState, int64_t size, const Work& work) {
    forVectors(size, [&](int64_t at, auto lanes) HWY_ATTR {
        work(at, lanes, [&](int64_t gate) HWY_ATTR {
            return lanes.load(fromInput + gate * size + at) + lanes.load(fromState + gate * size + at);
        });
    });
}

HWY_FLATTEN void plain(const float* fromInput, const float* fromState, float* hidden, int64_t size) {
    forUnits(fromInput, fromState, size, [=](int64_t at, auto lanes, const auto& sumOf) HWY_ATTR {
        lanes.store(hyperbolicTangent(sumOf(0)), hidden + at);
    });
}

HWY_FLATTEN void lstm(const float* fromInput, const float* fromState, float* memory, float* hidden, int64_t size) {
    enum Gate { Input, Output, Forget, Candidate };
    forUnits(fromInput, fromState, size, [=](int64_t at, auto lanes, const auto& sumOf) HWY_ATTR {
        const Vector kept = timesSigmoid(lanes.load(memory + at), sumOf(Forget)) +
                            timesSigmoid(hyperbolicTangent(sumOf(Candidate)), sumOf(Input));
        lanes.store(kept, memory + at);
        lanes.store(timesSigmoid(hyperbolicTangent(kept), sumOf(Output)), hidden + at);
    });
}

enum GruGate { Update, Reset, Candidate };

HWY_FLATTEN void resetState(const float* fromInput, const float* fromState, const float* hidden, float* reset,
                            int64_t size) {
    forUnits(fromInput, fromState, size, [=](int64_t at, auto lanes, const auto& sumOf) HWY_ATTR {
        lanes.store(timesSigmoid(lanes.load(hidden + at), sumOf(Reset)), reset + at);
    });
}

HWY_FLATTEN void gru(const float* fromInput, const float* fromState, bool isReset, float* hidden, int64_t size) {
    forUnits(fromInput, fromState, size, [=](int64_t at, auto lanes, const auto& sumOf) HWY_ATTR {
        const int64_t place = Candidate * size + at;
        const Vector candidate = hyperbolicTangent(
            isReset ? sumOf(Candidate)
                    : lanes.load(fromInput + place) + timesSigmoid(lanes.load(fromState + place), sumOf(Reset)));
        lanes.store(candidate + timesSigmoid(lanes.load(hidden + at) - candidate, sumOf(Update)), hidden + at);
    });
}

} // namespace
} // namespace tensorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorloom {

HWY_EXPORT(plain);
HWY_EXPORT(lstm);
HWY_EXPORT(resetState);
HWY_EXPORT(gru);

void stepPlainCell(const float* fromInput, const float* fromState, float* hidden, int64_t size) {
    HWY_DYNAMIC_DISPATCH(plain)(fromInput, fromState, hidden, size);
}

void stepLstm(const float* fromInput, const float* fromState, float* memory, float* hidden, int64_t size) {
    HWY_DYNAMIC_DISPATCH(lstm)(fromInput, fromState, memory, hidden, size);
}

void resetGruState(const float* fromInput, const float* fromState, const float* hidden, float* reset, int64_t size) {
    HWY_DYNAMIC_DISPATCH(resetState)(fromInput, fromState, hidden, reset, size);
}

void stepGru(const float* fromInput, const float* fromState, bool isReset, float* hidden, int64_t size) {
    HWY_DYNAMIC_DISPATCH(gru)(fromInput, fromState, isReset, hidden, size);
}

} // namespace tensorloom
#endif
