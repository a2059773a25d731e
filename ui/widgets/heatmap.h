#pragma once

#include "engine/tensor/stored_array.h"
#include "ui/document/worker.h"

#include <QWidget>

#include <vector>

namespace tensorloom::ui {

// The first planes of an array, over its last two axes, as tiles: filters, feature maps or a matrix. Blue is above
// zero and orange below. It samples them off the GUI thread.
class Heatmap : public QWidget {
public:
    Heatmap();

    static bool canShow(const StoredArray& data);
    void setData(const Stored& data);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    struct Tiles {
        int count = 0;
        int rows = 0;
        int columns = 0;
        std::vector<double> samples; // from -1 to 1
    };
    static Tiles sample(const Array& array);
    QImage pictureOf(int tile) const;

    Stored m_data;
    Tiles m_tiles;
    Worker m_worker;
};

} // namespace tensorloom::ui
