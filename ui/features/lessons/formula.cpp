#include "ui/features/lessons/formula.h"

#include "ui/kit/theme.h"

#include <QFontMetricsF>
#include <QPainter>

#include <cmath>
#include <functional>
#include <map>

namespace tensorloom::ui {
namespace {

constexpr int kDeepestGroup = 24;
constexpr int kLongestFormula = 600;
constexpr double kSharpness = 3;

// Painted from the left end of its baseline.
struct Box {
    double width = 0;
    double ascent = 0;
    double descent = 0;
    std::vector<std::function<void(QPainter&)>> strokes;

    void put(const Box& inner, double x, double y) {
        width = std::max(width, x + inner.width);
        ascent = std::max(ascent, inner.ascent - y);
        descent = std::max(descent, inner.descent + y);
        strokes.emplace_back([all = inner.strokes, x, y](QPainter& painter) {
            painter.translate(x, y);
            for (const auto& stroke : all)
                stroke(painter);
            painter.translate(-x, -y);
        });
    }

    void line(const QPolygonF& points) {
        strokes.emplace_back([points](QPainter& painter) { painter.drawPolyline(points); });
    }
};

QString signFor(const QString& command) {
    static const QStringList kPairs =
        QString("alpha α beta β gamma γ delta δ epsilon ε varepsilon ε zeta ζ eta η theta θ kappa κ lambda λ mu μ nu ν "
                "xi ξ pi π "
                "rho ρ sigma σ tau τ phi φ varphi φ chi χ psi ψ omega ω Gamma Γ Delta Δ Theta Θ Lambda Λ Pi Π Sigma Σ "
                "Phi Φ "
                "Psi Ψ Omega Ω sum ∑ prod ∏ int ∫ partial ∂ nabla ∇ infty ∞ cdot · times × odot ⊙ circ ∘ pm ± le ≤ leq "
                "≤ ge ≥ "
                "geq ≥ ne ≠ neq ≠ approx ≈ sim ∼ propto ∝ in ∈ to → rightarrow → leftarrow ← gets ← top ⊤ ell ℓ dots … "
                "ldots … "
                "cdots ⋯ mid | | ‖ { { } } % % _ _ lfloor ⌊ rfloor ⌋ lceil ⌈ rceil ⌉ langle ⟨ rangle ⟩")
            .split(' ');
    for (qsizetype index = 0; index < kPairs.size(); index += 2)
        if (kPairs[index] == command)
            return kPairs[index + 1];
    return {};
}

class FormulaReader {
public:
    FormulaReader(QString tex, int pixels) : m_tex(std::move(tex)), m_pixels(pixels) {}

    Box row(double size, int depth = 0) {
        Box all;
        while (skipBlanks() && (m_tex[m_at] != '}' || depth == 0)) {
            const Box base = atom(size, depth, all.width > 0);
            all.put(base, all.width, 0);
            for (const double left = all.width; skipBlanks() && (m_tex[m_at] == '^' || m_tex[m_at] == '_');) {
                const double shift =
                    m_tex[m_at++] == '^' ? -std::max(0.4 * size, base.ascent - 0.4 * size) : 0.22 * size;
                all.put(atom(0.72 * size, depth + 1, false), left + 0.5, shift);
            }
        }
        m_at += depth > 0 ? 1 : 0;
        return all;
    }

private:
    bool skipBlanks() {
        while (m_at < m_tex.size() && m_tex[m_at].isSpace())
            ++m_at;
        return m_at < m_tex.size();
    }

    Box letters(const QString& words, double size, bool isItalic, double gap = 0) const {
        QFont font = textFont(std::max(8, qRound(size)), m_isBold);
        font.setItalic(isItalic);
        const QFontMetricsF metrics(font);
        return {metrics.horizontalAdvance(words) + 2 * gap + (isItalic ? 0.06 * size : 0),
                0.78 * size,
                0.24 * size,
                {[=](QPainter& painter) {
                    painter.setFont(font);
                    painter.drawText(QPointF(gap, 0), words);
                }}};
    }

    Box sign(const QString& symbol, double size, bool followsSomething) const {
        const bool standsBetween =
            followsSomething && size >= m_pixels * 0.85 && QString("=+−<>≤≥≠≈∼∝∈→←×·⊙±").contains(symbol);
        return letters(symbol, symbol == "∑" || symbol == "∏" ? 1.25 * size : size,
                       symbol[0].isLetter() && !m_isUpright,
                       standsBetween   ? 0.25 * size
                       : symbol == "," ? 0.08 * size
                                       : 0);
    }

    Box atom(double size, int depth, bool followsSomething) {
        if (!skipBlanks() || depth > kDeepestGroup) {
            m_at = m_tex.size();
            return {};
        }
        const QChar first = m_tex[m_at++];
        if (first == '{')
            return row(size, depth + 1);
        if (first != '\\')
            return sign(first == '-' ? QString("−") : QString(first), size, followsSomething);
        const qsizetype start = m_at++;
        while (m_at < m_tex.size() && m_tex[start].isLetter() && m_tex[m_at].isLetter())
            ++m_at;
        const QString name = m_tex.mid(start, m_at - start);
        return signFor(name).isEmpty() ? command(name, size, depth + 1) : sign(signFor(name), size, followsSomething);
    }

    Box command(const QString& name, double size, int depth) {
        if (name == "frac" || name == "dfrac")
            return fraction(size, depth);
        if (name == "sqrt" || name == "hat" || name == "bar" || name == "tilde")
            return covered(name, atom(size, depth, false), size);
        if (name == "text" && m_tex.mid(m_at, 1) == "{" && m_tex.indexOf('}', m_at) > 0) {
            const qsizetype start = std::exchange(m_at, m_tex.indexOf('}', m_at) + 1) + 1;
            return letters(m_tex.mid(start, m_at - 1 - start), size, false);
        }
        if (name.startsWith("math") || name == "operatorname") {
            const std::pair before{std::exchange(m_isUpright, true),
                                   std::exchange(m_isBold, name == "mathbf" || name == "mathbb")};
            Box inner = atom(size, depth, false);
            std::tie(m_isUpright, m_isBold) = before;
            return inner;
        }
        static const std::map<QString, double> kGaps{{"left", 0}, {"right", 0}, {"!", 0},    {",", 0.17},
                                                     {";", 0.28}, {" ", 0.28},  {"quad", 1}, {"qquad", 2}};
        if (kGaps.contains(name))
            return {kGaps.at(name) * size};
        const bool isFunction = QString(" exp log ln max min tanh sin cos lim arg ").contains(" " + name + " ");
        return letters(isFunction ? name : "\\" + name, size, false, 0.1 * size);
    }

    Box fraction(double size, int depth) {
        const Box over = atom(0.9 * size, depth, false);
        const Box under = atom(0.9 * size, depth, false);
        const double axis = -0.3 * size;
        Box both{std::max(over.width, under.width) + 0.4 * size};
        both.put(over, (both.width - over.width) / 2, axis - over.descent - 1.5);
        both.put(under, (both.width - under.width) / 2, axis + under.ascent + 2);
        both.line({{1, axis}, {both.width - 1, axis}});
        return both;
    }

    static Box covered(const QString& name, const Box& inner, double size) {
        const double hook = name == "sqrt" ? 0.6 * size : 0;
        const double top = -inner.ascent - (name == "sqrt" ? 0.12 * size : 0);
        Box all{.ascent = 0.15 * size - top};
        all.put(inner, hook, 0);
        const double middle = all.width / 2 + 0.08 * size;
        const double half = 0.2 * size;
        if (name == "sqrt")
            all.line({{0, -0.25 * size},
                      {0.25 * hook, -0.33 * size},
                      {0.5 * hook, inner.descent - 1},
                      {0.9 * hook, top},
                      {all.width, top}});
        else if (name == "tilde")
            all.line({{middle - half, top + 1},
                      {middle - half / 3, top - 1},
                      {middle + half / 3, top + 1},
                      {middle + half, top - 1}});
        else
            all.line({{middle - half, top + 1},
                      {middle, name == "hat" ? top + 1 - half : top + 1},
                      {middle + half, top + 1}});
        return all;
    }

    QString m_tex;
    int m_pixels;
    qsizetype m_at = 0;
    bool m_isUpright = false;
    bool m_isBold = false;
};

} // namespace

QImage formulaPicture(const QString& tex, int pixels, const QColor& colour) {
    const Box box = FormulaReader(tex.left(kLongestFormula), pixels).row(pixels);
    const double axis = 0.3 * pixels;
    const double half = std::ceil(std::max({box.ascent - axis, box.descent + axis, 1.0}) + 1);
    QImage picture((QSizeF(std::ceil(box.width) + 2, 2 * half) * kSharpness).toSize(),
                   QImage::Format_ARGB32_Premultiplied);
    picture.setDevicePixelRatio(kSharpness);
    picture.fill(Qt::transparent);
    QPainter painter(&picture);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(QPen(colour, pixels / 14.0));
    painter.translate(1, half + axis);
    for (const auto& stroke : box.strokes)
        stroke(painter);
    return picture;
}

} // namespace tensorloom::ui
