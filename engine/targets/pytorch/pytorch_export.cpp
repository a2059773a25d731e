#include "engine/targets/pytorch/pytorch_export.h"

#include "engine/autodiff/gradients.h"
#include "engine/base/platform.h"
#include "engine/export/fixed_values.h"
#include "engine/graph/pattern.h"
#include "engine/graph/queries.h"
#include "engine/graph/traversal.h"
#include "engine/graph/weight_uses.h"
#include "engine/ops/expansion.h"
#include "engine/outline/inlining.h"
#include "engine/rewrite/passes.h"
#include "engine/rewrite/simplify.h"
#include "engine/rewrite/write_out.h"
#include "engine/targets/pytorch/program.h"
#include "engine/targets/pytorch/safetensors.h"
#include "engine/targets/pytorch/training_script.h"
#include "engine/training/loss.h"
#include "engine/training/preparation.h"

#include <nlohmann/json.hpp>

namespace tensorloom {
namespace {

using namespace pytorch;

constexpr std::string_view kImports = R"(import torch
import torch.nn.functional as F
from safetensors.torch import load_model
from torch import nn

FOLDER = Path(__file__).parent
)";

constexpr std::string_view kRotate = R"(

def rotate(x, cos, sin):
    """Rotary positions, for x of batch × heads × tokens × size."""
    cos, sin = cos[:, None], sin[:, None]
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, first * sin + second * cos], -1)
)";

constexpr std::string_view kPrepare = R"(

def prepare(table):
    """The model's input for a table that gives each column by its name, as a DataFrame does."""
    features = []
    for column in NAMES["columns"]:
        cells = table[column["name"]]
        if column["words"]:
            features += [[str(cell).lower() == word.lower() for cell in cells] for word in column["categories"]]
        elif column["categories"]:
            features += [[cell == float(number) for cell in cells] for number in column["categories"]]
        else:
            filled = [column["fill"] if cell is None or cell != cell else cell for cell in cells]
            features.append([(cell - column["mean"]) / column["deviation"] for cell in filled])
    return torch.tensor(features, dtype=torch.float32).T
)";

constexpr std::string_view kLoad = R"(

def load(weights=FOLDER / "weights.safetensors"):
    model = Model()
    load_model(model, weights)
    return model.eval()
)";

Shapes soundShapes(const Model& model) {
    Shapes shapes = inferShapes(model);
    if (const Diagnostic* error = shapes.firstError())
        throw Error(*error);
    return shapes;
}

// Without calls and defaults. A drawn cross-entropy is left to train.py; any other loss stays, as the first output.
Snapshot flattened(const Snapshot& drawn) {
    const Snapshot inlined = orFail(inlineAll(withFixedValuesAsDefaults(orFail(withStandardOps(drawn)))));
    const Snapshot model =
        orFail(changeOpsetInliningIfNeeded(inlined, std::max(opsetVersion(inlined->opsets), kNewDocumentOpset)));
    const std::vector<TensorId> losses = markedLosses(*model);
    const bool leavesLoss = !losses.empty() && predictionsOf(*model);
    ModelEdit edit(model);
    std::vector<Declaration> inputs = fedInputs(*model);
    std::vector<Declaration> outputs = model->main().outputs;
    if (leavesLoss) {
        outputs = {{predictionsOf(*model)}};
        const std::vector<TensorId> roots = rootsOf(*model, outputs.front().tensor);
        std::erase_if(inputs, [&](const Declaration& input) { return !std::ranges::contains(roots, input.tensor); });
    } else if (losses.size() == 1) {
        std::erase_if(outputs, [&](const Declaration& output) { return output.tensor == losses.front(); });
        outputs.insert(outputs.begin(), {losses.front()});
    }
    if (outputs.empty())
        fail("The model has no outputs, so there is nothing to export.");
    edit.setInputs(model->mainGraph, std::move(inputs));
    edit.setOutputs(model->mainGraph, std::move(outputs));
    return removeUnused(edit.finish());
}

// A constant that takes its type from an input is a constant too.
Snapshot folded(const Snapshot& model) {
    const Shapes shapes = soundShapes(*model);
    ModelEdit edit(model);
    for (const OpId op : model->main().ops)
        if (const auto like = match({*model}, "y=CastLike(x, _)"_pattern, op);
            like && shapes.type((*like)["y"]).isKnown()) {
            edit.setOpType(op, "Cast");
            edit.setOperands(op, {(*like)["x"]});
            edit.setAttribute(op, "to", int64_t{std::to_underlying(shapes.type((*like)["y"]).element)});
        }
    foldConstants({edit, shapes, model->mainGraph});
    return removeUnused(edit.finish());
}

void requireFloat32(const Model& model) {
    for (const TensorId weights : model.main().weights)
        if (const ElementType type = model[weights].data->type();
            isFloat(type) && type != ElementType::Float32 && isParameter(model, weights))
            throw Error(
                problemAt(model, weights,
                          text("It is {}. Export the float32 model, and convert that in PyTorch.", nameOf(type))));
}

// Of the parameters, and of the constants that are worked out from them.
std::set<TensorId> learnedIn(const Model& model) {
    const std::vector<TensorId> parameters = parametersOf(model);
    std::set<TensorId> learned(parameters.begin(), parameters.end());
    for (const OpId id : model.main().ops)
        if (const Op& op = model[id];
            !op.reads(OperandRole::Sizes, 0) && learned.contains(op.operand(0)) && op.results.size() == 1)
            learned.insert(op.result(0));
    return learned;
}

struct Translation {
    std::string classes;
    std::vector<std::pair<std::string, Array>> state;
    std::vector<std::string> frozen;
};

// An op without a translation is written out in others, where ONNX defines it so.
Translation translated(Snapshot model) {
    requireFloat32(*model);
    const std::set<TensorId> learned = learnedIn(*model);
    for (;;) {
        model = folded(folded(model));
        const Shapes shapes = soundShapes(*model);
        const LayerTree tree = findLayers(*model, model->mainGraph, shapes);
        if (tree.order.empty())
            fail("The model computes nothing.");
        Program program{*model, shapes, tree, learned};
        translate(program);
        if (program.refusals.empty()) {
            const Listing listing = listingOf(program, gatherBlocks(program));
            Translation done{listing.classes};
            for (const auto& [key, state] : listing.state) {
                done.state.emplace_back(key, state.elements());
                if (state.source && !state.name.empty() && !learned.contains(state.source) &&
                    !state.name.starts_with("running"))
                    done.frozen.push_back(key);
            }
            return done;
        }
        ModelEdit edit(model);
        OpResolver resolver(*model, model->mainGraph);
        for (const auto& [op, why] : program.refusals)
            if (!hasBody(resolver.resolve(op)) || !attempt([&] { writeOut(resolver.resolve(op), shapes, edit); }))
                throw Error(problemAt(*model, op, "It cannot be written in PyTorch. " + why));
        model = edit.finish();
    }
}

// As data, so that no name from the model is ever code.
nlohmann::json namesOf(const Model& model) {
    const auto describeAll = [](const std::vector<PreparedColumn>& columns) {
        nlohmann::json all;
        for (const PreparedColumn& column : columns)
            all.push_back({{"name", column.name},
                           {"words", column.holdsWords},
                           {"categories", column.categories},
                           {"fill", column.fill},
                           {"mean", column.mean},
                           {"deviation", column.deviation}});
        return all;
    };
    nlohmann::json names;
    const TensorAnnotations& output = annotationsOf(model[model.main().outputs.front().tensor]);
    if (!output.labels.empty())
        names["classes"] = output.labels;
    if (!output.columns.empty())
        names["target"] = describeAll(output.columns).front();
    if (const std::vector<Declaration> inputs = openInputs(model);
        !inputs.empty() && !preparedColumnsOf(model, inputs.front()).empty())
        names["columns"] = describeAll(preparedColumnsOf(model, inputs.front()));
    return names;
}

} // namespace

Result<Notices> exportForPyTorch(const Snapshot& model, const std::filesystem::path& folder, DataOptions data) {
    return attempt([&] {
        const Snapshot flat = flattened(model);
        const Translation translation = translated(flat);
        const nlohmann::json names = namesOf(*flat);
        if (std::error_code error; !std::filesystem::create_directories(folder, error) && error)
            throw Error({.message = text("The folder cannot be made: {}.", lowerCase(error.message())),
                         .subject = folder.string()});
        std::string source = text("{}from pathlib import Path\n\n{}", names.empty() ? "" : "import json\n", kImports);
        if (!names.empty()) {
            source += "NAMES = json.loads((FOLDER / \"names.json\").read_text(\"utf-8\"))\n";
            orFail(writeFile(folder / "names.json",
                             names.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n"));
        }
        source += text("{}{}{}{}", translation.classes.contains("rotate(") ? kRotate : "", translation.classes,
                       names.contains("columns") ? kPrepare : "", kLoad);
        writeSafetensors(folder / "weights.safetensors", translation.state);
        orFail(writeFile(folder / "model.py", source));
        Notices notices;
        data.model = model.get();
        if (trainingSetupOf(*model).data.name.empty())
            return notices;
        if (const Result<void> written = attempt([&] { writeTrainingScript(model, data, translation.frozen, folder); });
            !written)
            notices.push_back(
                {.message = "There is no train.py. " + written.error().text(), .severity = Severity::Warning});
        return notices;
    });
}

} // namespace tensorloom
