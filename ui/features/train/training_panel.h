#pragma once

#include "ui/features/train/training_run.h"

#include <QWidget>

class QLabel;
class QPushButton;
class QTabWidget;

namespace tensorloom::ui {

class DocumentView;
class Form;

// The settings, the curves and the runs of a document's training, with what the model has learned.
class TrainingPanel : public QWidget {
    Q_OBJECT
public:
    explicit TrainingPanel(DocumentView& view);

    TrainingRun& run() { return m_run; }
    void trainOrPause();

protected:
    void showEvent(QShowEvent* event) override;

private:
    QLayout* makeHeader();
    QTabWidget* makeResults();
    QWidget* makeAdvice();
    void replayFailingBatch();
    void refresh();
    void refreshSetup();
    void refreshResults();
    QString status() const;

    DocumentView& m_view;
    Document& m_document;
    ChosenData& m_data;
    TrainingRun m_run;
    Form* m_settings;
    QLabel* m_status = nullptr;
    QLabel* m_notes;
    QWidget* m_advice = nullptr;
    QLabel* m_finding = nullptr;
    QLabel* m_remedy = nullptr;
    QPushButton* m_train = nullptr;
    QPushButton* m_reset = nullptr;
    QPushButton* m_replay = nullptr;
    QPushButton* m_showsSettings = nullptr;
    QWidget* m_accuracy = nullptr;
    QWidget* m_samples = nullptr;
    QTabWidget* m_results = nullptr;
};

} // namespace tensorloom::ui
