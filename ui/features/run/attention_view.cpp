#include "ui/features/run/attention_view.h"

#include "ui/kit/controls.h"
#include "ui/kit/elided_label.h"
#include "ui/kit/layouts.h"
#include "ui/kit/painting.h"
#include "ui/kit/plot.h"
#include "ui/kit/theme.h"

#include <QComboBox>
#include <QScrollArea>

#include <cmath>

namespace tensorloom::ui {

class AttentionView::Lines : public Plot {
public:
    static constexpr int kLineHeight = 24;

    Lines() : Plot("Attention", "The stronger the tint, the more the last token looks at that one") {}

    std::vector<std::string> tokens;
    std::vector<std::vector<float>> heads;

private:
    static constexpr double kIndent = 58;

    struct Cell {
        QRectF rect; // on the first line
        size_t back; // from the last token
    };

    bool hasData() const override { return !heads.empty(); }

    // As many of the last tokens as there is room for.
    std::vector<Cell> cells() const {
        const QFontMetricsF metrics(codeFont(14));
        std::vector<Cell> all;
        double right = 0;
        for (size_t back = 0; back < std::min(tokens.size(), heads.front().size()); ++back) {
            const double size = metrics.horizontalAdvance(qs(tokens[tokens.size() - 1 - back])) + 4;
            if (right - size < kIndent - width())
                break;
            all.push_back({{right -= size, 2, size - 1, kLineHeight - 4}, back});
        }
        for (Cell& cell : all)
            cell.rect.translate(kIndent - right, 0);
        return all;
    }

    float shareOf(size_t head, const Cell& cell) const { return heads[head][heads[head].size() - 1 - cell.back]; }

    std::string tipAt(QPointF pixel) const override {
        const auto head = static_cast<size_t>(std::max(0.0, pixel.y()) / kLineHeight);
        for (const Cell& cell : head < heads.size() ? cells() : std::vector<Cell>())
            if (pixel.x() >= cell.rect.left() && pixel.x() <= cell.rect.right())
                return text("Head {} gives {:.1f}% to {}", head + 1, 100 * shareOf(head, cell),
                            tokens[tokens.size() - 1 - cell.back]);
        return {};
    }

    void paint(QPainter& painter) override {
        const std::vector<Cell> shown = cells();
        painter.setRenderHint(QPainter::Antialiasing);
        for (size_t head = 0; head < heads.size(); ++head) {
            const double top = static_cast<double>(head) * kLineHeight;
            painter.setFont(textFont(11));
            write(painter, {0, top, kIndent, kLineHeight}, Qt::AlignLeft, text("Head {}", head + 1), theme().muted);
            painter.setFont(codeFont(14));
            for (const Cell& cell : shown) {
                const float share = shareOf(head, cell);
                paintRounded(painter, cell.rect.translated(0, top), 3, Qt::NoPen,
                             faded(theme().accent, share > 0 ? 0.8 * std::pow(std::min(share, 1.0F), 0.6) : 0));
                painter.setPen(theme().text);
                painter.drawText(cell.rect.translated(0, top), Qt::AlignCenter,
                                 qs(tokens[tokens.size() - 1 - cell.back]));
            }
        }
    }
};

AttentionView::AttentionView()
    : m_layer(makeChoice("Attention layer", "Whose heads are shown")), m_caption(new ElidedLabel("Attention summary")),
      m_lines(new Lines) {
    m_layer->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    auto* scroller = new QScrollArea;
    scrollVertically(scroller, m_lines);
    setLayout(columnLayout({rowLayout({m_layer, {m_caption, 1}}), {scroller, 1}}, {.margins = kNoMargins}));
    connect(m_layer, &QComboBox::activated, this, &AttentionView::refresh);
}

void AttentionView::setMaps(const Result<std::vector<AttentionMap>>& maps, std::vector<std::string> tokens) {
    m_maps = maps.value_or(std::vector<AttentionMap>());
    m_lines->tokens = std::move(tokens);
    if (m_layer->count() != std::ssize(m_maps)) {
        m_layer->clear();
        for (const AttentionMap& map : m_maps)
            m_layer->addItem(qs(map.layer));
    }
    m_layer->setVisible(!m_maps.empty());
    setTextAndTip(m_caption, !maps ? qs(maps.error().text())
                             : m_maps.empty()
                                 ? "The model has no attention, or has it fused into ops that keep it to themselves."
                                 : "Where each head looks from the last token");
    refresh();
}

void AttentionView::refresh() {
    m_lines->heads = m_maps.empty() ? std::vector<std::vector<float>>() : m_maps[m_layer->currentIndex()].heads;
    m_lines->setMinimumHeight(Lines::kLineHeight * static_cast<int>(m_lines->heads.size()));
    m_lines->update();
}

} // namespace tensorloom::ui
