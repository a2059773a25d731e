#include "engine/graph/queries.h"
#include "engine/onnx/description.h"
#include "ui/features/build/inspector.h"

namespace tensorloom::ui {
namespace {

constexpr int kMostListed = 40;

void describeSize(Sheet& sheet) {
    const TotalCost& cost = sheet.report->cost;
    sheet.heading("Size");
    sheet.figure("ops", withSeparators(std::ssize(sheet.model.main().ops)));
    sheet.figure("parameters", withSeparators(cost.known.parameters));
    sheet.figure("weights", bytesText(cost.known.weightBytes));
    sheet.quantity("multiply-adds", cost.known.multiplyAdds, false);
    sheet.quantity("all results", cost.known.resultBytes, true);
    if (!cost.uncounted.empty())
        sheet.add({Field::Kind::Note, "Uncounted",
                   qs(text("This leaves out {} of unknown size.", counted(std::ssize(cost.uncounted), "op")))});
}

void describeFile(Sheet& sheet) {
    using enum Field::Kind;
    const Description about = descriptionOf(sheet.model);
    sheet.heading("About");
    sheet.editable(Text, "producer", about.producer, "The tool that made the file",
                   Edit("set_description", "producer"));
    sheet.editable(Text, "its version", about.producerVersion, "The version of that tool",
                   Edit("set_description", "producer_version"));
    sheet
        .editable(Paragraph, "documentation", about.documentation, "What the model is for, and how it is used",
                  Edit("set_description", "documentation"))
        .placeholder = "Documentation";
    sheet.heading("Metadata");
    for (const auto& [key, value] : about.metadata | std::views::take(kMostListed)) {
        // A field of one line would flatten or cut these.
        if (constexpr size_t kLongestTyped = 10'000; value.size() > kLongestTyped || value.contains('\n'))
            sheet.figure(qs(key), bytesText(std::ssize(value)) + " of text", qs(value).left(1000));
        else
            sheet.editable(Text, qs(key), value, "Empty it to remove the entry", Edit("set_metadata", key));
    }
    const auto add = [](const std::string& typed) {
        const size_t equals = typed.find('=');
        if (equals == std::string::npos)
            fail("Type a key, an equals sign and a value, such as licence=MIT.");
        return Edit("set_metadata", qs(typed.substr(0, equals)).trimmed().toStdString(),
                    qs(typed.substr(equals + 1)).trimmed().toStdString());
    };
    sheet.editable(Text, "new entry", "", "Such as licence=MIT", add).placeholder = "key=value";
}

} // namespace

void describeModel(Sheet& sheet) {
    const Model& model = sheet.model;
    sheet.add({Field::Kind::Title, "Model", qs(text("opset {}", opsetVersion(model.opsets)))});
    sheet.add({Field::Kind::Note, "Hint", "Select a layer or a wire to edit it."});
    for (const auto& [title, declarations] :
         {std::pair{"Inputs", fedInputs(model)}, {"Outputs", model.main().outputs}}) {
        if (!declarations.empty())
            sheet.heading(title);
        for (const auto& [name, tensor] : layout::namedBundlesOf(model, declarations) | std::views::take(kMostListed))
            sheet.type(qs(name), tensor);
    }
    if (sheet.report)
        describeSize(sheet);
    describeFile(sheet);
}

} // namespace tensorloom::ui
