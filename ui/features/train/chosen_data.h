#pragma once

#include "engine/training/data_set.h"
#include "ui/kit/worker.h"

namespace tensorloom::ui {

class Document;

// A document's data set, read off the GUI thread and kept while the set-up names it.
class ChosenData : public QObject {
    Q_OBJECT

public:
    explicit ChosenData(Document& document);

    // Null until the present set-up's has been read.
    std::shared_ptr<const DataSet> data() const;
    bool isBusy() const { return m_worker.isBusy(); }

    // Reads it afresh, and makes it the model's. A table is prepared, unless the model has weights from a file.
    void choose(const std::string& name);
    // For another target, another use of a column, and the like.
    void change(const DataSource& source);
    // Calls back with the data of the present set-up, or with the reason why there is none.
    void fetch(const std::function<void(const Result<std::shared_ptr<const DataSet>>&)>& use);

signals:
    void changed();

private:
    void read(const DataSource& source, const std::function<void(const Result<std::shared_ptr<const DataSet>>&)>& use);

    Document& m_document;
    DataSource m_source;
    std::shared_ptr<const DataSet> m_data;
    Worker m_worker;
};

// The model as a new run would start from it, before it is fitted to the data.
Snapshot modelToTrain(const Snapshot& model);

} // namespace tensorloom::ui
