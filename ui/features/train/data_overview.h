#pragma once

#include "engine/training/task.h"

#include <QImage>

namespace tensorloom::ui {

// What the Data page shows of a data set.
struct DataOverview {
    // A column, a class or a token.
    struct Row {
        std::string name;
        std::string contents;
        std::vector<double> bars; // shares of the highest; a single one lies on its side
        std::string fate;
        std::optional<DataSource::Use> use; // of a column that can be an input
        bool holdsWords = false;
        QImage pictures;
    };

    std::shared_ptr<const DataSet> data;
    DataForm form;
    std::vector<Row> rows;
    std::string notes;
};

// Throws Error.
DataOverview overviewOf(const Model& model, const std::shared_ptr<const DataSet>& data);

// One of a batch, with its range stretched to black and white.
QImage pictureIn(const Array& batch, int64_t index = 0);

} // namespace tensorloom::ui
