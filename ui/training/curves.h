#pragma once

#include <QWidget>

namespace tensorloom::ui {

class TrainingRun;

// Loss or accuracy over the epochs, for the batches that are trained on and for the held-out examples.
class Curves : public QWidget {
public:
    enum class Measure { Loss, Accuracy };

    Curves(const TrainingRun& run, Measure measure, std::function<int64_t()> plannedEpochs);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    const TrainingRun& m_run;
    Measure m_measure;
    std::function<int64_t()> m_plannedEpochs;
};

} // namespace tensorloom::ui
