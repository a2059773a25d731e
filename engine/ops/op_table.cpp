#include "engine/ops/op_table.h"

#include "engine/ops/op_def.h"

#include <algorithm>
#include <map>

namespace tensorloom {
namespace {

// The opsets in which the op came or changed.
std::string versionsOf(const OpDef& def) {
    std::vector<std::string> versions;
    for (int64_t opset = 1; opset <= newestOpset(); ++opset)
        if (const OpSchema* schema = findSchema(def.domain, def.name, opset); schema && schema->since == opset)
            versions.push_back(text("{}{}", opset, schema->isDeprecated ? " (deprecated)" : ""));
    return joined(versions);
}

std::string cell(std::string_view content) {
    std::string escaped;
    for (const char character : content)
        escaped += character == '|' || character == '\\' ? std::string{'\\', character} : std::string{character};
    return escaped;
}

std::string rowOf(const OpDef& def) {
    return text("| {}{}{} | {} | {} | {} | {} |\n", def.domain, def.domain.empty() ? "" : ".", def.name,
                versionsOf(def), def.evaluate ? "kernel" : "body", cell(def.summary), cell(def.missing));
}

std::string opsWithoutRecord() {
    std::string table = "## Ops that do not run\n\n| Domain | Ops |\n| --- | --- |\n";
    for (const std::string_view domain : {"ai.onnx", "ai.onnx.ml", "ai.onnx.preview", "ai.onnx.preview.training"}) {
        std::vector<std::string> names;
        for (const OpSchema* schema : newestSchemas(domain))
            if (!findOpDef(domain, schema->name))
                names.push_back(schema->name);
        if (!names.empty())
            table += text("| {} | {} |\n", domain, joined(names));
    }
    return table;
}

} // namespace

std::string opTableMarkdown() {
    std::map<OpFamily, std::vector<const OpDef*>> families;
    for (const OpDef& def : allOps())
        families[def.family].push_back(&def);
    std::string markdown;
    for (auto& [family, defs] : families) {
        std::ranges::sort(defs, {}, [](const OpDef* def) { return std::pair{def->domain, def->name}; });
        markdown +=
            text("## {}\n\n| Op | Versions | Runs by | What it does | Missing |\n| --- | --- | --- | --- | --- |\n",
                 nameOf(family));
        for (const OpDef* def : defs)
            markdown += rowOf(*def);
        markdown += '\n';
    }
    return markdown + opsWithoutRecord();
}

} // namespace tensorloom
