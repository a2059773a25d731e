#pragma once

// What the users of oneDNN in this folder share.

#include "engine/base/diagnostic.h"
#include "engine/compute/convolution.h"

#include <oneapi/dnnl/dnnl.hpp>

namespace tensorloom::onednn {

const dnnl::engine& engine();

dnnl::memory::desc strided(const Shape& shape, const Shape& strides);
dnnl::memory::desc rowMajor(const Shape& shape);
// Lets the primitive choose.
dnnl::memory::desc anyLayout(const Shape& shape);

dnnl::memory wrap(const dnnl::memory::desc& layout, const void* data);

// oneDNN counts the gaps between taps, and gives the groups an axis of their own.
Shape gapsOf(const ConvolutionProblem& problem);
Shape groupedWeightsOf(const ConvolutionProblem& problem);

// Memory that lasts until this thread next asks for the same slot.
enum class Scratch { Source, Result, Primitive };
dnnl::memory scratch(const dnnl::memory::desc& layout, Scratch slot);

// For primitives, so that they share one scratch buffer instead of each holding its own.
dnnl::primitive_attr withSharedScratch();

void execute(const dnnl::primitive& primitive, const std::unordered_map<int, dnnl::memory>& arguments);
void reorder(const dnnl::memory& from, const dnnl::memory& to);

template <class Work>
void reportingErrors(Work&& work) {
    try {
        std::forward<Work>(work)();
    } catch (const dnnl::error& error) {
        fail("oneDNN cannot compute it: {}", error.what());
    }
}

} // namespace tensorloom::onednn
