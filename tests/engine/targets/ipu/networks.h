#pragma once

#include "engine/targets/ipu/report.h"

namespace tensorloom::test {

// All inputs but the first become weights with seeded values.
Snapshot withSeededWeights(const std::string& graph);

// A batch of `width` numbers goes through that many layers of MatMul, Add and Tanh, whose results are h1, h2 and so on.
Snapshot layeredNetwork(int layers, int width);

ipu::Report reportOf(const Snapshot& model, const IpuSettings& settings = {}, const Bindings& sizes = {});

} // namespace tensorloom::test
