#pragma once

#include "ui/kit/controls.h"
#include "ui/kit/form.h"
#include "ui/workbench/document_view.h"

#include <functional>
#include <memory>

namespace tensorloom::ui {

// What `valueOf` gives for every one of the ops; nothing where they differ.
template <class ValueOf>
auto sharedBy(const std::vector<OpId>& ops, const ValueOf& valueOf) {
    auto first = std::make_optional(valueOf(ops.front()));
    return std::ranges::all_of(ops, [&](OpId op) { return valueOf(op) == *first; }) ? first : std::nullopt;
}

// Gathers the inspector's fields for one part. Values come from the document's snapshot; types and costs come
// from the last report, and are left out for what that report does not know.
class Sheet {
public:
    explicit Sheet(DocumentView& shownIn);

    void add(Field field) { fields.push_back(std::move(field)); }
    void heading(const QString& title) { add({Field::Kind::Heading, title}); }
    void figure(const QString& label, const std::string& value, const QString& tip = {}) {
        add({Field::Kind::Figure, label, qs(value), tip});
    }
    // A number, or a formula with its value for the previewed sizes.
    void quantity(const QString& label, const Dim& amount, bool isBytes);
    void type(const QString& label, TensorId tensor);
    void problem(const Part& part);
    void tags(const Part& part);
    // What the workspace's feature has to say about the ops, and what each feature has about the tensor.
    void sections(const std::vector<OpId>& ops);
    void sections(TensorId tensor);
    void button(const QString& label, const QString& tip, const Edit& edit);
    // What is typed or chosen becomes the edit's last argument, or is made into an edit by a function that may throw
    // Error. The returned field may be given a placeholder or items.
    Field& editable(Field::Kind kind, const QString& label, const std::string& value, const QString& tip,
                    const Edit& edit);
    Field& editable(Field::Kind kind, const QString& label, const std::string& value, const QString& tip,
                    const std::function<Edit(const std::string& typed)>& editFor);
    // A choice among `titles`. The edit is given the one of `values` at the same place. `shown` is -1 for several.
    void choice(const QString& label, const QString& tip, const QStringList& titles, int shown, const Edit& edit,
                const std::vector<Argument>& values);

    DocumentView& view;
    Document& document;
    const Model& model;
    const std::shared_ptr<const ShapeReport> report; // null before the first
    Fields fields;
};

} // namespace tensorloom::ui
