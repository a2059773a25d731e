#include "engine/compute/convolution.h"

#include "engine/base/parallel.h"
#include "engine/compute/onednn.h"
#include "engine/tensor/strided.h"

namespace tensorloom {
namespace {

Shape spatial(const Shape& shape) {
    return {shape.begin() + 2, shape.end()};
}

// For each position of the side that the window steps through, the position that one tap meets on the other
// side, or -1 in the padding.
std::vector<int64_t> positionsMet(const ConvolutionProblem& problem, const Odometer& tap) {
    const Shape met = spatial(problem.isTransposed ? problem.result : problem.source);
    std::vector<int64_t> positions;
    for (Odometer at(spatial(problem.isTransposed ? problem.source : problem.result)); at; ++at) {
        int64_t flat = 0;
        for (size_t axis = 0; axis < met.size() && flat >= 0; ++axis) {
            const int64_t index =
                at[axis] * problem.strides[axis] + tap[axis] * problem.dilations[axis] - problem.padsBefore[axis];
            flat = index < 0 || index >= met[axis] ? -1 : flat * met[axis] + index;
        }
        positions.push_back(flat);
    }
    return positions;
}

template <class T>
void convolveDirectly(const ConvolutionProblem& problem, const T* source, const T* weights, const T* bias, T* result) {
    const int64_t sourcePlane = elementCount(spatial(problem.source));
    const int64_t resultPlane = elementCount(spatial(problem.result));
    const int64_t taps = elementCount(spatial(problem.weights));
    const int64_t filters = problem.result[1];
    const int64_t groupChannels = problem.source[1] / problem.groups;
    const int64_t groupFilters = filters / problem.groups;
    for (int64_t plane = 0; plane < problem.result[0] * filters; ++plane)
        std::fill_n(result + plane * resultPlane, resultPlane, bias ? bias[plane % filters] : T{});

    for (Odometer tap(spatial(problem.weights)); tap; ++tap) {
        const std::vector<int64_t> met = positionsMet(problem, tap);
        parallelFor(problem.result[0] * filters, groupChannels * std::ssize(met), [&](int64_t begin, int64_t end) {
            for (int64_t plane = begin; plane < end; ++plane) {
                const int64_t filter = plane % filters;
                T* to = result + plane * resultPlane;
                for (int64_t inGroup = 0; inGroup < groupChannels; ++inGroup) {
                    const int64_t channel = filter / groupFilters * groupChannels + inGroup;
                    const T* from = source + (plane / filters * problem.source[1] + channel) * sourcePlane;
                    const int64_t kernel = problem.isTransposed ? channel * groupFilters + filter % groupFilters
                                                                : filter * groupChannels + inGroup;
                    const T weight = weights[kernel * taps + tap.flat()];
                    for (int64_t at = 0; at < std::ssize(met); ++at)
                        if (met[at] >= 0)
                            to[problem.isTransposed ? met[at] : at] +=
                                weight * from[problem.isTransposed ? at : met[at]];
                }
            }
        });
    }
}

bool suitsOneDnn(const ConvolutionProblem& problem) {
    if (problem.source.size() > 5 || elementCount(problem.source) == 0)
        return false;
    // It is given only windows that overlap the source.
    for (size_t axis = 0; axis < problem.strides.size(); ++axis) {
        const int64_t reach = (problem.weights[axis + 2] - 1) * problem.dilations[axis];
        const auto [least, most] = std::minmax(problem.padsBefore[axis], problem.padsAfter[axis]);
        if (most > reach || problem.padsBefore[axis] < 0 || least <= -problem.strides[axis])
            return false;
    }
    return true;
}

// oneDNN wants groups, filters, channels and taps; a transposed convolution stores channels first.
dnnl::memory::desc weightsLayout(const ConvolutionProblem& problem) {
    Shape shape = onednn::groupedWeightsOf(problem);
    const size_t first = problem.groups > 1 ? 1 : 0;
    Shape strides = rowMajorStrides(shape);
    if (problem.isTransposed) {
        std::swap(shape[first], shape[first + 1]);
        std::swap(strides[first], strides[first + 1]);
    }
    return onednn::strided(shape, strides);
}

} // namespace

struct Convolution::Primitive {
    dnnl::memory::desc givenWeights;
    dnnl::primitive_desc description;
    dnnl::primitive primitive;
    dnnl::memory packed;

    explicit Primitive(const ConvolutionProblem& problem) : givenWeights(weightsLayout(problem)) {
        if (problem.isTransposed)
            create<dnnl::deconvolution_forward>(problem, dnnl::algorithm::deconvolution_direct);
        else
            create<dnnl::convolution_forward>(problem, dnnl::algorithm::convolution_direct);
    }

    template <class Kind>
    void create(const ConvolutionProblem& problem, dnnl::algorithm algorithm) {
        const typename Kind::primitive_desc made(
            onednn::engine(), dnnl::prop_kind::forward_inference, algorithm, onednn::anyLayout(problem.source),
            onednn::anyLayout(givenWeights.get_dims()),
            problem.hasBias ? onednn::rowMajor({problem.result[1]}) : dnnl::memory::desc{},
            onednn::anyLayout(problem.result), problem.strides, onednn::gapsOf(problem), problem.padsBefore,
            problem.padsAfter, onednn::withSharedScratch());
        description = made;
        primitive = Kind(made);
    }

    void run(const ConvolutionProblem& problem, const float* source, const float* weights, const float* bias,
             float* result) {
        if (!packed || !problem.weightsAreConstant) {
            packed = dnnl::memory(description.weights_desc(0), onednn::engine());
            onednn::reorder(onednn::wrap(givenWeights, weights), packed);
        }
        const dnnl::memory plainSource = onednn::wrap(onednn::rowMajor(problem.source), source);
        const dnnl::memory plainResult = onednn::wrap(onednn::rowMajor(problem.result), result);
        const auto inLayout = [](const dnnl::memory& plain, const dnnl::memory::desc& layout, onednn::Scratch slot) {
            return layout == plain.get_desc() ? plain : onednn::scratch(layout, slot);
        };
        const dnnl::memory from = inLayout(plainSource, description.src_desc(0), onednn::Scratch::Source);
        const dnnl::memory to = inLayout(plainResult, description.dst_desc(0), onednn::Scratch::Result);
        std::unordered_map<int, dnnl::memory> arguments{
            {DNNL_ARG_SRC, from},
            {DNNL_ARG_WEIGHTS, packed},
            {DNNL_ARG_DST, to},
            {DNNL_ARG_SCRATCHPAD, onednn::scratch(description.scratchpad_desc(), onednn::Scratch::Primitive)}};
        if (bias)
            arguments.emplace(DNNL_ARG_BIAS, onednn::wrap(onednn::rowMajor({problem.result[1]}), bias));

        if (from != plainSource)
            onednn::reorder(plainSource, from);
        onednn::execute(primitive, arguments);
        if (to != plainResult)
            onednn::reorder(to, plainResult);
    }
};

Convolution::Convolution(ConvolutionProblem problem) : m_problem(std::move(problem)) {}

Convolution::~Convolution() = default;

template <class T>
void Convolution::run(const T* source, const T* weights, const T* bias, T* result) {
    if constexpr (std::is_same_v<T, float>) {
        if (suitsOneDnn(m_problem)) {
            onednn::reportingErrors([&] {
                if (!m_primitive)
                    m_primitive = std::make_unique<Primitive>(m_problem);
                m_primitive->run(m_problem, source, weights, bias, result);
            });
            return;
        }
    }
    convolveDirectly(m_problem, source, weights, bias, result);
}

template void Convolution::run(const float*, const float*, const float*, float*);
template void Convolution::run(const double*, const double*, const double*, double*);

} // namespace tensorloom
