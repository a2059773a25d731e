#pragma once

// The words on boxes and wires, and the room that they take. Analysis measures with these on its own thread, and
// the canvas paints with them.

#include "engine/edits/fixes.h"
#include "engine/edits/parts.h"
#include "engine/ops/op_def.h"
#include "ui/document/scene.h"
#include "ui/kit/theme.h"

#include <QFont>
#include <QFontMetricsF>
#include <QHash>
#include <QRectF>
#include <QString>
#include <QStringList>

#include <optional>
#include <vector>

namespace tensorloom::ui {

struct Caption {
    QString title;
    QString note;                                  // beside the title: a name, or "× 3"
    QString summary;                               // under the title
    std::vector<std::pair<QString, QString>> rows; // a label and a value
    OpFamily family = OpFamily::Other;
    const Diagnostic* problem = nullptr;
    const Fix* fix = nullptr;
    bool isBypassed = false;
    bool isMany = false; // a block, a stack or a bundle: it is drawn as a pile
};

// It reads the scene's report, and not its diagram.
Caption captionOf(const Scene& scene, const layout::Box& box, const layout::Group* group);
// Nothing for a folded group.
std::optional<Part> partOf(const Model& model, const layout::Box& box);
// The name that the op's schema has for an operand or a result, numbered within a list.
QString operandName(const Model& model, Port operand);
QString resultName(const Model& model, Port result);

// A type as a prefix and its sizes, so that each size can be pointed at.
struct TypeLabel {
    QString prefix; // "f32"
    QStringList sizes;

    static TypeLabel of(const ValueType& type);
    // As on a wire, which leaves out the commonest element type, and may have numbers for formulas.
    static TypeLabel onWire(const Scene& scene, TensorId tensor);
    QString joinedText() const;
    // -1 on the prefix and past the end.
    int axisAt(int character) const;
};

class BoxMetrics {
public:
    static constexpr double kPadding = 10;
    static constexpr double kHeader = 32;
    static constexpr double kRow = 19;
    static constexpr double kButton = 26;
    static constexpr int kProblemFlags = int{Qt::TextWordWrap} | int{Qt::AlignTop};

    layout::Size sizeOf(const Caption& caption, const layout::Box& box) const;
    double characterWidth() const { return codeMetrics.horizontalAdvance('0'); }
    // The button at the foot of a box whose problem has a fix.
    static QRectF fixButtonIn(const QRectF& box);

    const QFont title = textFont(14, true);
    const QFont plain = textFont(13);
    const QFont code = codeFont(13);
    const QFontMetricsF titleMetrics{title};
    const QFontMetricsF plainMetrics{plain};
    const QFontMetricsF codeMetrics{code};

private:
    double titleWidth(const QString& words) const;
    double plainWidth(const QString& words) const;

    // Most boxes repeat a few words, and shaping them is most of the cost of measuring.
    mutable QHash<QString, double> m_titleWidths;
    mutable QHash<QString, double> m_plainWidths;
};

} // namespace tensorloom::ui
