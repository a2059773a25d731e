#include "engine/compute/onednn.h"

#include "engine/tensor/memory_meter.h"

#include <array>

namespace tensorloom::onednn {

using dnnl::memory;

const dnnl::engine& engine() {
    static const dnnl::engine kEngine(dnnl::engine::kind::cpu, 0);
    return kEngine;
}

memory::desc strided(const Shape& shape, const Shape& strides) {
    return {shape, memory::data_type::f32, strides};
}

memory::desc rowMajor(const Shape& shape) {
    return strided(shape, rowMajorStrides(shape));
}

memory::desc anyLayout(const Shape& shape) {
    return {shape, memory::data_type::f32, memory::format_tag::any};
}

memory wrap(const memory::desc& layout, const void* data) {
    return {layout, engine(), const_cast<void*>(data)};
}

Shape gapsOf(const ConvolutionProblem& problem) {
    Shape gaps = problem.dilations;
    for (int64_t& gap : gaps)
        --gap;
    return gaps;
}

Shape groupedWeightsOf(const ConvolutionProblem& problem) {
    Shape shape = problem.weights;
    if (problem.groups > 1) {
        shape[0] /= problem.groups;
        shape.insert(shape.begin(), problem.groups);
    }
    return shape;
}

memory scratch(const memory::desc& layout, Scratch slot) {
    thread_local std::array<Array, 3> buffers;
    Array& buffer = buffers[static_cast<size_t>(slot)];
    if (const auto bytes = static_cast<int64_t>(layout.get_size()); bytes > buffer.size()) {
        const MemoryMeter::Scope outlastsTheRun(nullptr);
        buffer = Array(ElementType::UInt8, {bytes});
    }
    return wrap(layout, buffer.bytes());
}

dnnl::primitive_attr withSharedScratch() {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    return attributes;
}

void execute(const dnnl::primitive& primitive, const std::unordered_map<int, memory>& arguments) {
    thread_local dnnl::stream stream(engine());
    primitive.execute(stream, arguments);
    stream.wait();
}

void reorder(const memory& from, const memory& to) {
    execute(dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

} // namespace tensorloom::onednn
