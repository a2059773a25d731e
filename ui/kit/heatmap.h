#pragma once

#include "engine/tensor/stored_array.h"
#include "ui/kit/worker.h"

#include <QWidget>

#include <vector>

namespace tensorloom::ui {

// An array in colours: blue above zero, orange below, and red where it is not finite. It samples off the GUI thread.
class Heatmap : public QWidget {
public:
    enum class Style {
        FewPlanes, // the first planes over the last two axes, as tiles: filters, feature maps or a matrix
        Planes,    // more of them, and finer
        Whole,     // the last axis across and all the others down
    };

    explicit Heatmap(Style style = Style::FewPlanes);

    // As planes.
    static bool canShow(const StoredArray& data);
    void setData(const Stored& data);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    struct Tiles {
        int count = 0;
        int rows = 0;
        int columns = 0;
        std::vector<double> samples; // from -1 to 1, or NaN
        int64_t planes = 0;          // of which the tiles are the first
    };
    static Tiles sample(const Array& array, Style style);
    QImage pictureOf(int tile) const;

    Style m_style;
    Stored m_data;
    Tiles m_tiles;
    Worker m_worker;
};

} // namespace tensorloom::ui
