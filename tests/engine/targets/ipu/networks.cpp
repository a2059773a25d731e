#include "tests/engine/targets/ipu/networks.h"

#include "engine/layers/initialisers.h"
#include "tests/support/graphs.h"

namespace tensorloom::test {

Snapshot withSeededWeights(const std::string& graph) {
    const Snapshot parsed = parse(graph);
    ModelEdit edit(parsed);
    for (const Declaration& input : parsed->main().inputs | std::views::drop(1)) {
        const Shape shape = *input.type.shape();
        initialise(edit, input.tensor, Initialiser::Kind::He, input.type.element, shape, 2 * shape.front());
    }
    edit.setInputs(parsed->mainGraph, {parsed->main().inputs.front()});
    return edit.finish();
}

Snapshot layeredNetwork(int layers, int width) {
    std::string weights;
    std::string ops;
    for (int layer = 1; layer <= layers; ++layer) {
        weights += text(", float[{1},{1}] w{0}, float[{1}] b{0}", layer, width);
        ops += text("p{0} = MatMul(h{1}, w{0}) s{0} = Add(p{0}, b{0}) h{0} = Tanh(s{0})\n", layer, layer - 1);
    }
    return withSeededWeights(
        text("g (float[batch,{0}] h0{1}) => (float[batch,{0}] h{2}) {{ {3} }}", width, weights, layers, ops));
}

ipu::Report reportOf(const Snapshot& model, const IpuSettings& settings, const Bindings& sizes) {
    return orFail(ipu::makeReport(model, {sizes, settings}));
}

} // namespace tensorloom::test
