#pragma once

#include "engine/tensor/stored_array.h"
#include "ui/kit/plot.h"
#include "ui/kit/worker.h"

#include <stop_token>
#include <vector>

namespace tensorloom::ui {

// The spread of an array's elements, with their range and mean. It reads them off the GUI thread.
class Histogram : public Plot {
public:
    Histogram();

    void setData(const Stored& data);

protected:
    void paint(QPainter& painter) override;

private:
    struct Summary {
        std::vector<int64_t> bins;
        QString low;
        QString high;
        QString note;
    };
    static Summary summarise(const StoredArray& data, const std::stop_token& stop);

    Stored m_data;
    Summary m_summary;
    Worker m_worker;
};

} // namespace tensorloom::ui
