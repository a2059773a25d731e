#include "engine/compute/backward.h"

#include "engine/base/parallel.h"
#include "engine/compute/onednn.h"

#include <cmath>
#include <utility>

namespace tensorloom {
namespace {

using dnnl::memory;
using dnnl::prop_kind;
using onednn::engine;
using onednn::gapsOf;
using onednn::groupedWeightsOf;
using onednn::withSharedScratch;

// Primitives that run one after another, on the caller's arguments and on pieces of its scratch memory.
class PrimitiveChain {
public:
    memory argument(size_t index, const memory::desc& layout) {
        return m_arguments.emplace_back(onednn::wrap(layout, nullptr), index).first;
    }

    memory scratch(const memory::desc& layout) {
        const size_t offset = std::exchange(m_scratchBytes, m_scratchBytes + (layout.get_size() + 63) / 64 * 64);
        return m_pieces.emplace_back(onednn::wrap(layout, nullptr), offset).first;
    }

    void add(const dnnl::primitive_desc_base& description, std::unordered_map<int, memory> arguments) {
        arguments.emplace(DNNL_ARG_SCRATCHPAD, scratch(description.scratchpad_desc()));
        m_steps.emplace_back(dnnl::primitive(description.get()), std::move(arguments));
    }

    void reorder(const memory& from, const memory& to) {
        add(dnnl::reorder::primitive_desc(from, to, withSharedScratch()), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
    }

    int64_t scratchBytes() const { return static_cast<int64_t>(m_scratchBytes); }

    void operator()(std::span<void* const> arguments) const {
        onednn::reportingErrors([&] {
            for (const auto& [argument, index] : m_arguments)
                argument.set_data_handle(arguments[index]);
            for (const auto& [piece, offset] : m_pieces)
                piece.set_data_handle(static_cast<std::byte*>(arguments.back()) + offset);
            for (const auto& [primitive, operands] : m_steps)
                onednn::execute(primitive, operands);
        });
    }

private:
    std::vector<std::pair<memory, size_t>> m_arguments;
    std::vector<std::pair<memory, size_t>> m_pieces;
    std::vector<std::pair<dnnl::primitive, std::unordered_map<int, memory>>> m_steps;
    size_t m_scratchBytes = 0;
};

template <class Build>
BackwardKernel built(const Build& build) {
    try {
        PrimitiveChain chain;
        build(chain);
        return {chain.scratchBytes(), chain};
    } catch (const dnnl::error&) {
        return {};
    }
}

memory::desc channelsLast(const Shape& shape) {
    using enum memory::format_tag;
    return {shape, memory::data_type::f32, shape.size() == 3 ? nwc : shape.size() == 4 ? nhwc : ndhwc};
}

// The forward convolution, which the backward ones are told of, comes first.
template <class Direction>
Direction::primitive_desc describeBackward(const ConvolutionProblem& problem) {
    const memory::desc source = channelsLast(problem.source);
    const memory::desc weights = onednn::anyLayout(groupedWeightsOf(problem));
    const memory::desc result = channelsLast(problem.result);
    constexpr auto kDirect = dnnl::algorithm::convolution_direct;
    const dnnl::convolution_forward::primitive_desc forward(engine(), prop_kind::forward_training, kDirect, source,
                                                            weights, result, problem.strides, gapsOf(problem),
                                                            problem.padsBefore, problem.padsAfter);
    return {engine(),
            kDirect,
            source,
            weights,
            result,
            problem.strides,
            gapsOf(problem),
            problem.padsBefore,
            problem.padsAfter,
            forward,
            withSharedScratch()};
}

BackwardKernel poolGradient(const ConvolutionProblem& problem, dnnl::algorithm algorithm) {
    return built([&](PrimitiveChain& chain) {
        const memory::desc source = channelsLast(problem.source);
        const memory::desc result = channelsLast(problem.result);
        const dnnl::pooling_forward::primitive_desc forward(engine(), prop_kind::forward_training, algorithm, source,
                                                            result, problem.strides, problem.weights, gapsOf(problem),
                                                            problem.padsBefore, problem.padsAfter, withSharedScratch());
        const dnnl::pooling_backward::primitive_desc backward(engine(), algorithm, source, result, problem.strides,
                                                              problem.weights, gapsOf(problem), problem.padsBefore,
                                                              problem.padsAfter, forward, withSharedScratch());
        const bool findsWinners = algorithm == dnnl::algorithm::pooling_max;
        const size_t seed = findsWinners ? 1 : 0;
        std::unordered_map<int, memory> arguments{{DNNL_ARG_DIFF_DST, chain.argument(seed, result)},
                                                  {DNNL_ARG_DIFF_SRC, chain.argument(seed + 1, source)}};
        if (findsWinners) {
            arguments[DNNL_ARG_WORKSPACE] = chain.scratch(forward.workspace_desc());
            chain.add(forward, {{DNNL_ARG_SRC, chain.argument(0, source)},
                                {DNNL_ARG_DST, chain.scratch(result)},
                                {DNNL_ARG_WORKSPACE, arguments[DNNL_ARG_WORKSPACE]}});
        }
        chain.add(backward, arguments);
    });
}

// The forward pass runs again for its statistics, and leaves its result where the gradient then goes.
void addNorm(PrimitiveChain& chain, const dnnl::primitive_desc& forward, const dnnl::primitive_desc& backward,
             int64_t statistics, int64_t columns) {
    const memory::desc parameters = onednn::rowMajor({columns});
    const memory source = chain.argument(0, forward.src_desc(0));
    const memory gradient = chain.argument(3, forward.src_desc(0));
    const memory scale = chain.argument(1, parameters);
    const memory mean = chain.scratch(onednn::rowMajor({statistics}));
    const memory variance = chain.scratch(onednn::rowMajor({statistics}));
    chain.add(forward, {{DNNL_ARG_SRC, source},
                        {DNNL_ARG_DST, gradient},
                        {DNNL_ARG_SCALE, scale},
                        {DNNL_ARG_SHIFT, scale},
                        {DNNL_ARG_MEAN, mean},
                        {DNNL_ARG_VARIANCE, variance}});
    chain.add(backward, {{DNNL_ARG_SRC, source},
                         {DNNL_ARG_SCALE, scale},
                         {DNNL_ARG_MEAN, mean},
                         {DNNL_ARG_VARIANCE, variance},
                         {DNNL_ARG_DIFF_DST, chain.argument(2, forward.src_desc(0))},
                         {DNNL_ARG_DIFF_SRC, gradient},
                         {DNNL_ARG_DIFF_SCALE, chain.argument(4, parameters)},
                         {DNNL_ARG_DIFF_SHIFT, chain.argument(5, parameters)}});
}

dnnl::normalization_flags withParameters() {
    return dnnl::normalization_flags::use_scale | dnnl::normalization_flags::use_shift;
}

} // namespace

BackwardKernel convolutionInputGradient(const ConvolutionProblem& problem) {
    return built([&](PrimitiveChain& chain) {
        const auto backward = describeBackward<dnnl::convolution_backward_data>(problem);
        const memory weights = chain.scratch(backward.weights_desc());
        chain.reorder(chain.argument(1, onednn::rowMajor(groupedWeightsOf(problem))), weights);
        chain.add(backward, {{DNNL_ARG_DIFF_DST, chain.argument(0, backward.diff_dst_desc())},
                             {DNNL_ARG_WEIGHTS, weights},
                             {DNNL_ARG_DIFF_SRC, chain.argument(2, backward.diff_src_desc())}});
    });
}

BackwardKernel convolutionWeightGradient(const ConvolutionProblem& problem) {
    return built([&](PrimitiveChain& chain) {
        const auto backward = describeBackward<dnnl::convolution_backward_weights>(problem);
        const memory sums = chain.scratch(backward.diff_weights_desc());
        chain.add(backward, {{DNNL_ARG_SRC, chain.argument(0, backward.src_desc())},
                             {DNNL_ARG_DIFF_DST, chain.argument(1, backward.diff_dst_desc())},
                             {DNNL_ARG_DIFF_WEIGHTS, sums}});
        chain.reorder(sums, chain.argument(2, onednn::rowMajor(groupedWeightsOf(problem))));
    });
}

BackwardKernel maxPoolGradient(const ConvolutionProblem& problem) {
    return poolGradient(problem, dnnl::algorithm::pooling_max);
}

BackwardKernel averagePoolGradient(const ConvolutionProblem& problem, bool countsPadding) {
    using enum dnnl::algorithm;
    return poolGradient(problem, countsPadding ? pooling_avg_include_padding : pooling_avg_exclude_padding);
}

BackwardKernel batchNormGradient(int64_t rows, int64_t columns, float epsilon) {
    return built([&](PrimitiveChain& chain) {
        const memory::desc data = channelsLast({1, columns, rows, 1});
        const dnnl::batch_normalization_forward::primitive_desc forward(
            engine(), prop_kind::forward_training, data, data, epsilon, withParameters(), withSharedScratch());
        const dnnl::batch_normalization_backward::primitive_desc backward(
            engine(), prop_kind::backward, data, data, data, epsilon, withParameters(), forward, withSharedScratch());
        addNorm(chain, forward, backward, columns, columns);
    });
}

BackwardKernel layerNormGradient(int64_t rows, int64_t columns, float epsilon) {
    return built([&](PrimitiveChain& chain) {
        const memory::desc data = onednn::rowMajor({rows, columns});
        const memory::desc statistics = onednn::rowMajor({rows});
        const dnnl::layer_normalization_forward::primitive_desc forward(engine(), prop_kind::forward_training, data,
                                                                        data, statistics, epsilon, withParameters(),
                                                                        withSharedScratch());
        const dnnl::layer_normalization_backward::primitive_desc backward(engine(), prop_kind::backward, data, data,
                                                                          data, statistics, epsilon, withParameters(),
                                                                          forward, withSharedScratch());
        addNorm(chain, forward, backward, rows, columns);
    });
}

// oneDNN's primitive gives a wrong dX with its rms_norm flag, so this one is written out.
BackwardKernel rmsNormGradient(int64_t rows, int64_t columns, float epsilon) {
    const auto run = [=](std::span<void* const> arguments) {
        const auto at = [&](size_t index) { return static_cast<float*>(arguments[index]); };
        const float* x = at(0);
        const float* scale = at(1);
        const float* seed = at(2);
        float* inverseRms = at(6);
        parallelFor(rows, 4 * columns, [&](int64_t begin, int64_t end) {
            for (int64_t row = begin; row < end; ++row) {
                const int64_t first = row * columns;
                float squares = 0;
                float overlap = 0;
#pragma omp simd reduction(+ : squares, overlap)
                for (int64_t column = 0; column < columns; ++column) {
                    squares += x[first + column] * x[first + column];
                    overlap += x[first + column] * seed[first + column] * scale[column];
                }
                const float inverse = inverseRms[row] = 1 / std::sqrt(squares / static_cast<float>(columns) + epsilon);
                const float along = overlap * inverse * inverse / static_cast<float>(columns);
                for (int64_t column = 0; column < columns; ++column)
                    at(3)[first + column] =
                        inverse * (seed[first + column] * scale[column] - x[first + column] * along);
            }
        });
        parallelFor(columns, 2 * rows, [&](int64_t begin, int64_t end) {
            float* ofScale = at(4);
            float* ofBias = at(5);
            std::fill(ofScale + begin, ofScale + end, 0.0F);
            std::fill(ofBias + begin, ofBias + end, 0.0F);
            for (int64_t row = 0; row < rows; ++row) {
                for (int64_t column = begin; column < end; ++column) {
                    ofScale[column] += seed[row * columns + column] * x[row * columns + column] * inverseRms[row];
                    ofBias[column] += seed[row * columns + column];
                }
            }
        });
    };
    return {rows * static_cast<int64_t>(sizeof(float)), run};
}

} // namespace tensorloom
