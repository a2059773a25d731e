#include "engine/rewrite/extract.h"

#include "engine/graph/model_edit.h"
#include "engine/graph/queries.h"
#include "engine/rewrite/simplify.h"
#include "engine/shapes/stored_types.h"

namespace tensorloom {
namespace {

std::vector<Declaration> declared(const Model& model, const Shapes& shapes, const std::vector<TensorId>& tensors,
                                  const std::vector<Declaration>& former) {
    std::vector<Declaration> declarations;
    for (const TensorId tensor : tensors) {
        if (!model.tensors.find(tensor) || model[tensor].graph != model.mainGraph)
            fail("Only tensors of the main graph can be the inputs and outputs of a part.");
        if (std::ranges::contains(declarations, tensor, &Declaration::tensor))
            continue;
        const auto found = std::ranges::find(former, tensor, &Declaration::tensor);
        declarations.push_back(found != former.end() ? *found : Declaration{tensor, shapes.type(tensor)});
    }
    return declarations;
}

} // namespace

Result<Snapshot> extract(const Snapshot& model, const std::vector<TensorId>& inputs,
                         const std::vector<TensorId>& outputs) {
    return attempt([&] {
        if (outputs.empty())
            fail("The part needs at least one output.");
        const Shapes shapes = inferShapes(*model);
        std::vector<Declaration> newInputs = declared(*model, shapes, inputs, model->main().inputs);
        ModelEdit edit(model);
        edit.setOutputs(model->mainGraph, declared(*model, shapes, outputs, model->main().outputs));
        for (const Declaration& input : newInputs) {
            const Tensor& tensor = (*model)[input.tensor];
            if (!input.type.isKnown())
                throw Error(problemAt(*model, input.tensor, "Its type is not known, so it cannot be an input."));
            // Its producer may still be needed for another result.
            if (tensor.producer.op)
                edit.setResult(tensor.producer.op, tensor.producer.index,
                               edit.addTensor(model->mainGraph, edit.uniqueTensorName(tensor.name + "_unused")));
            if (tensor.data)
                edit.setData(input.tensor, nullptr);
        }
        edit.setInputs(model->mainGraph, newInputs);

        const Snapshot part = removeUnused(edit.finish());
        ModelEdit completion(part);
        for (const Declaration& input : model->main().inputs) {
            if (!part->tensors.find(input.tensor) || (*part)[input.tensor].isInput)
                continue;
            if ((*part)[input.tensor].readers.empty() && !isOutput(*part, input.tensor))
                completion.removeTensor(input.tensor);
            else
                newInputs.push_back(input);
        }
        completion.setInputs(model->mainGraph, std::move(newInputs));
        const Snapshot whole = completion.finish();
        return withCurrentTypes(whole, inferShapes(*whole));
    });
}

} // namespace tensorloom
