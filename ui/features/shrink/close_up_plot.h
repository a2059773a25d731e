#pragma once

#include "engine/precision/blame.h"
#include "ui/kit/plot.h"

namespace tensorloom::ui {

// The histograms of a tensor before and after rounding, one above the other, with the range that was chosen.
class CloseUpPlot : public Plot {
public:
    struct Counts {
        Counts() = default;
        explicit Counts(const CloseUp& closeUp);

        std::string title;
        double low = 0;
        double high = 0;
        std::array<std::vector<int64_t>, 2> bins;
        std::optional<std::array<double, 2>> range;
    };

    CloseUpPlot();
    void setCounts(Counts counts);

protected:
    bool hasData() const override { return !m_counts.bins[0].empty(); }
    void paint(QPainter& painter) override;

private:
    Counts m_counts;
};

} // namespace tensorloom::ui
