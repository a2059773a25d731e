#include "engine/training/carried.h"

#include "engine/graph/annotations.h"

namespace tensorloom {
namespace {

const std::string kTagStart = "tensorloom.succeeds:";

} // namespace

void tagCarried(ModelEdit& edit, const Carried& carried) {
    const std::string tag = kTagStart + edit.model()[carried.before].name;
    annotate(edit.change(carried.after), [&](TensorAnnotations& notes) { notes.tags.push_back(tag); });
}

std::vector<Carried> carriedBy(const Model& step) {
    std::unordered_map<std::string, TensorId> weights;
    for (const TensorId tensor : step.main().weights)
        weights[kTagStart + step[tensor].name] = tensor;
    std::vector<Carried> carried;
    for (const Declaration& output : step.main().outputs)
        for (const std::string& tag : annotationsOf(step[output.tensor]).tags)
            if (const auto before = weights.find(tag); before != weights.end())
                carried.push_back({before->second, output.tensor});
    return carried;
}

} // namespace tensorloom
