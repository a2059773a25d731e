#include "engine/edits/paste.h"

#include "engine/graph/queries.h"

namespace tensorloom {

Result<Made> paste(const Snapshot& model, GraphId graph, const Snapshot& copied, PastedInputs inputs) {
    return attempt([&] {
        ModelEdit edit(model);
        GraphCopier copier(edit, copied);
        TensorMap tensors;
        std::vector<TensorId> standIns;
        for (const Declaration& input : fedInputs(copier.source())) {
            TensorId joined = inputs == PastedInputs::JoinedByName
                                  ? findTensor(*model, graph, copier.source()[input.tensor].name)
                                  : TensorId{};
            if (!joined)
                joined = standIns.emplace_back(edit.addTensor(graph, edit.uniqueTensorName("pasted")));
            tensors[input.tensor] = joined;
        }
        const Parts parts = partsOf(copier.copyMainGraph(graph, tensors));
        for (const Part& part : parts)
            setPosition(edit, part, {});
        for (const TensorId standIn : standIns)
            edit.removeTensor(standIn);
        return Made{edit.finish(), parts};
    });
}

} // namespace tensorloom
