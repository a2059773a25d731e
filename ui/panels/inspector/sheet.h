#pragma once

#include "ui/document/document.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/form.h"

#include <QString>
#include <QStringList>

#include <functional>
#include <memory>

namespace tensorloom::ui {

// Gathers the inspector's fields for one part. Values come from the document's snapshot; types and costs come
// from the last report, and are left out for what that report does not know.
class Sheet {
public:
    using TypedEdit = std::function<Result<Snapshot>(const Snapshot&, const std::string& typed)>;

    Sheet(Document& inspected, QWidget* shownIn);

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
    // A histogram and a heat map, with buttons that show, import and export the elements.
    void elements(TensorId weights);
    void button(const QString& label, const QString& tip, const Document::Edit& edit);
    // The returned field may be given a placeholder or items.
    Field& editable(Field::Kind kind, const QString& label, const std::string& value, const QString& tip,
                    const TypedEdit& edit);

    Document& document;
    QWidget* const owner; // of the dialogs that its buttons open
    const Model& model;
    const std::shared_ptr<const ShapeReport> report; // null before the first
    Fields fields;
};

void describeOp(Sheet& sheet, OpId op);
void describeTensor(Sheet& sheet, const Part& part);
// `prefix` tells apart the fields of several weights on one sheet.
void describeWeights(Sheet& sheet, TensorId weights, const QString& prefix);
void describeModel(Sheet& sheet);

QStringList elementTypeNames();

} // namespace tensorloom::ui
