#include "engine/base/limits.h"
#include "engine/edits/fitting.h"
#include "engine/edits/layer_edits.h"
#include "engine/graph/literals.h"
#include "engine/graph/op_copier.h"
#include "engine/graph/queries.h"
#include "engine/layers/initialisers.h"

namespace tensorloom {
namespace {

struct Passage {
    TensorId in;
    TensorId out;
};

// Nothing unless the ops give one tensor. They take the latest that they read of its type.
std::optional<Passage> passageThrough(const Model& model, const Shapes& shapes, std::span<const OpId> ops) {
    const std::unordered_set<OpId> inside(ops.begin(), ops.end());
    const auto leaves = [&](TensorId result) {
        return isOutput(model, result) || model[result].readers.empty() ||
               std::ranges::any_of(model[result].readers, [&](Port reader) { return !inside.contains(reader.op); });
    };
    Passage passage;
    for (const OpId op : ops)
        for (const auto [index, result] : std::views::enumerate(model[op].results))
            if (result && (index == 0 || !isUnused(model, result)) && leaves(result) &&
                std::exchange(passage.out, result))
                return std::nullopt;
    const ValueType& type = shapes.type(passage.out);
    for (const OpId op : ops)
        for (const TensorId read : model[op].operands)
            if (read && !passage.in && !isLiteral(model, read) && !inside.contains(model[read].producer.op) &&
                shapes.type(read) == type)
                passage.in = read;
    return passage.in && type.dims ? std::optional(passage) : std::nullopt;
}

// "encoder/layer.5" for ops that are all named "/encoder/layer.5/…"; else empty.
std::string moduleOfAll(const Model& model, std::span<const OpId> ops) {
    std::string_view shared = model[ops.front()].name;
    for (const OpId op : ops)
        shared = shared.substr(0, std::ranges::mismatch(shared, model[op].name).in1 - shared.begin());
    return shared.starts_with('/') && shared.rfind('/') > 0 ? std::string(shared.substr(1, shared.rfind('/') - 1)) : "";
}

// Returns what the copy gives.
TensorId addInstance(ModelEdit& edit, const Model& model, std::span<const OpId> ops, const Passage& passage,
                     TensorId in, Parts& made) {
    const std::unordered_set<OpId> inside(ops.begin(), ops.end());
    TensorMap tensors{{passage.in, in}};
    std::vector<TensorId> own;
    for (const OpId op : ops)
        for (const TensorId read : readsOf(model, op)) {
            const auto isInside = [&](Port reader) { return inside.contains(reader.op); };
            if (model[read].data && !model[read].isInput && std::ranges::all_of(model[read].readers, isInside))
                own.push_back(read);
            else if (!inside.contains(model[read].producer.op))
                tensors.try_emplace(read, read);
        }
    edit.tidy();
    const std::string module = moduleOfAll(model, ops);
    const std::string next = module.empty() ? "" : freeModuleName(edit.model(), module);
    OpCopier copier(edit, model, [&](Op& op, OpId) {
        if (!op.name.empty())
            op.name = edit.uniqueOpName(module.empty() ? op.name : "/" + next + op.name.substr(module.size() + 1));
        if (op.annotations)
            annotate(op, [](OpAnnotations& notes) { notes.position.reset(); });
    });
    for (const OpId op : ops)
        made.insert(Part::of(copier.copyOp(op, model[op].graph, tensors)));
    for (const TensorId weights : own)
        if (const std::optional<Initialiser> was = annotationsOf(model[weights]).initialiser;
            was && was->kind != Initialiser::Kind::Constant) {
            annotate(edit.change(tensors[weights]), [](TensorAnnotations& notes) { notes.initialiser.reset(); });
            initialise(edit, tensors[weights], was->kind, model[weights].data->type(), model[weights].data->shape(),
                       fanInOf(model, weights));
        }
    return tensors[passage.out];
}

} // namespace

bool canRepeat(const Model& model, const Shapes& shapes, std::span<const OpId> ops) {
    return passageThrough(model, shapes, ops).has_value();
}

Made repeatLayers(const Snapshot& snapshot, std::span<const OpId> ops, int count, const Shapes& shapes) {
    const Model& model = *snapshot;
    if (ops.empty() || count < 1)
        fail("There has to be at least one instance.");
    const GraphId graph = model[ops.front()].graph;
    const LayerTree tree = findLayers(model, graph, shapes);
    const LayerBox* box = tree.boxOf(ops);
    if (box && tree.parentOf(*box) && tree.parentOf(*box)->def == &kStack)
        box = tree.parentOf(*box);
    std::vector<std::vector<OpId>> instances;
    for (const int child : box && box->def == &kStack ? box->children : std::vector<int>())
        instances.emplace_back(std::from_range, tree.opsOf(tree.boxes[child]));
    if (const std::unordered_set<OpId> given(ops.begin(), ops.end()); instances.empty())
        instances.emplace_back(std::from_range,
                               tree.order | std::views::filter([&](OpId op) { return given.contains(op); }));
    if (int64_t{count} * std::ssize(instances.back()) > limits::kOps)
        fail("{} would pass the limit of {}.", counted(count, "instance"), counted(limits::kOps, "op"));

    const auto passageOf = [&](const std::vector<OpId>& instance) {
        const std::optional<Passage> passage = passageThrough(model, shapes, instance);
        if (!passage)
            fail("Only ops that take and give one tensor of the same shape can be repeated.");
        return *passage;
    };
    const Passage last = passageOf(instances.back());
    ModelEdit edit(snapshot);
    Made made;
    for (const std::vector<OpId>& instance : instances | std::views::take(count))
        made.parts.merge(partsOf(instance));
    TensorId out = count < std::ssize(instances) ? passageOf(instances[count]).in : last.out;
    for (auto have = std::ssize(instances); have < count; ++have)
        out = addInstance(edit, model, instances.back(), last, out, made.parts);
    for (const Socket& socket : socketsOf(model, last.out)) {
        if (socket.output)
            wireUp(edit, out, socket);
        else if (!std::ranges::contains(instances.back(), socket.operand.op))
            edit.setOperand(socket.operand.op, socket.operand.index, out);
    }
    for (const std::vector<OpId>& instance : instances | std::views::drop(count) | std::views::reverse)
        for (const OpId op : instance | std::views::reverse) {
            const std::vector<TensorId> operands = edit.model()[op].operands;
            edit.removeOp(op);
            for (const TensorId operand : operands)
                dropIfOrphaned(edit, operand);
        }
    made.model = edit.finish();
    return made;
}

} // namespace tensorloom
