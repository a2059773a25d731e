#include "engine/outline/modules.h"

#include "engine/base/limits.h"
#include "engine/onnx/model_file.h"

#include <map>
#include <optional>
#include <utility>

namespace tensorloom {
namespace {

struct Scope {
    std::string name;
    std::string className;
};

using Scopes = std::vector<Scope>; // outermost first

// The strings of a Python list: ['a', 'b'].
std::vector<std::string> quotedItems(std::string_view list) {
    std::vector<std::string> parts = splitAt(list, '\'');
    std::vector<std::string> items;
    for (size_t inside = 1; inside + 1 < parts.size(); inside += 2)
        items.push_back(std::move(parts[inside]));
    return items;
}

// The exporter lists the whole model first and the op itself last, and spells out each module's full path.
std::optional<Scopes> scopesFromMetadata(const Op& op) {
    if (op.unmodelled.empty())
        return std::nullopt;
    std::vector<std::string> paths;
    std::vector<std::string> classes;
    for (const auto& [key, value] : metadataOf(op)) {
        if (key == "pkg.torch.onnx.name_scopes")
            paths = quotedItems(value);
        else if (key == "pkg.torch.onnx.class_hierarchy")
            classes = quotedItems(value);
    }
    if (paths.size() < 2)
        return std::nullopt;
    Scopes scopes;
    for (size_t level = 1; level + 1 < paths.size(); ++level) {
        const std::string prefix = paths[level - 1] + '.';
        scopes.push_back({paths[level].substr(paths[level].starts_with(prefix) ? prefix.size() : 0),
                          level < classes.size() ? classes[level].substr(classes[level].rfind('.') + 1) : ""});
    }
    return scopes;
}

std::optional<Scopes> scopesFromName(std::string_view name) {
    if (!name.contains('/'))
        return std::nullopt;
    Scopes scopes;
    for (std::string& part : splitAt(name.substr(0, name.rfind('/')), '/'))
        if (!part.empty())
            scopes.push_back({std::move(part), ""});
    return scopes;
}

} // namespace

int ModuleTree::commonAncestor(int first, int second) const {
    while (first != second) {
        int& later = first > second ? first : second;
        later = modules[later].parent;
    }
    return first;
}

std::string ModuleTree::pathOf(int module) const {
    std::string path;
    for (; module > 0; module = modules[module].parent)
        path.insert(0, path.empty() ? modules[module].name : modules[module].name + '/');
    return path;
}

std::vector<OpId> ModuleTree::opsWithin(int module) const {
    std::vector<OpId> ops;
    for (std::vector<int> pending{module}; !pending.empty();) {
        const Module& next = modules[pending.back()];
        pending.pop_back();
        ops.insert(ops.end(), next.ops.begin(), next.ops.end());
        pending.insert(pending.end(), next.children.rbegin(), next.children.rend());
    }
    return ops;
}

std::string titleOf(const Module& module, bool mayUseName) {
    static const std::set<std::string> kVague{"layer", "layers", "block",      "blocks",    "features",
                                              "net",   "model",  "Sequential", "ModuleList"};
    const auto says = [](const std::string& word) {
        return std::ranges::count_if(word.substr(0, 2), [](unsigned char letter) { return std::isalpha(letter); }) ==
                   2 &&
               !kVague.contains(word);
    };
    std::string stem = module.name.substr(0, module.name.find_first_of(".0123456789"));
    stem.erase(stem.find_last_not_of('_') + 1);
    return says(module.className) ? module.className : mayUseName && says(stem) ? stem : "";
}

ModuleTree findModules(const Model& model, GraphId graph) {
    ModuleTree tree{.modules = {{.name = model[graph].name}}, .moduleByOp = std::vector<int>(model.ops.capacity())};
    std::map<std::pair<int, std::string>, int> childByName;
    const auto moduleFor = [&](Scopes& scopes) {
        scopes.resize(std::min<size_t>(scopes.size(), limits::kNesting));
        int module = 0;
        for (const Scope& scope : scopes) {
            const auto [child, isNew] =
                childByName.try_emplace({module, scope.name}, static_cast<int>(tree.modules.size()));
            if (isNew) {
                tree.modules[module].children.push_back(child->second);
                tree.modules.push_back({scope.name, scope.className, module, tree.modules[module].depth + 1});
            }
            module = child->second;
        }
        return module;
    };
    const auto assign = [&](OpId op, int module) {
        tree.moduleByOp[op.index] = module;
        tree.modules[module].ops.push_back(op);
        for (; module >= 0; module = tree.modules[module].parent)
            ++tree.modules[module].opCount;
    };

    // An op that an optimiser or the user has added belongs to the module around its neighbours in the file.
    std::vector<OpId> unnamed;
    int previous = 0;
    for (const OpId op : model[graph].ops) {
        std::optional<Scopes> scopes = scopesFromMetadata(model[op]);
        if (!scopes)
            scopes = scopesFromName(model[op].name);
        if (!scopes) {
            unnamed.push_back(op);
            continue;
        }
        const int module = moduleFor(*scopes);
        for (const OpId between : std::exchange(unnamed, {}))
            assign(between, tree.commonAncestor(previous, module));
        assign(op, module);
        previous = module;
    }
    for (const OpId op : unnamed)
        assign(op, 0);
    return tree;
}

} // namespace tensorloom
