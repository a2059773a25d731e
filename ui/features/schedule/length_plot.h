#pragma once

#include "engine/generation/memory_growth.h"
#include "ui/kit/plot.h"
#include "ui/kit/worker.h"

namespace tensorloom::ui {

class Document;

// A language model's peak and cache against the length of its text, both on logarithmic scales.
class LengthPlot : public Plot {
public:
    explicit LengthPlot(Document& document);

    // Works the figures out again, if the model or the sharing of buffers has changed.
    void refresh();
    // Empty until they are known.
    std::span<const MemoryAtLength> lengths() const {
        return m_lengths ? *m_lengths : std::span<const MemoryAtLength>();
    }

protected:
    void paint(QPainter& painter) override;
    std::string tipAt(QPointF pixel) const override;

private:
    Document& m_document;
    std::pair<Snapshot, bool> m_asked;
    Result<std::vector<MemoryAtLength>> m_lengths;
    Worker m_worker{Worker::Priority::Low};
};

} // namespace tensorloom::ui
