#pragma once

#include "ui/features/train/training_run.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QPushButton;
class QTabWidget;

namespace tensorloom::ui {

class DocumentView;
class Form;

// The data, the settings and the curves of a document's training, with what the model has learned.
class TrainingPanel : public QWidget {
    Q_OBJECT
public:
    explicit TrainingPanel(DocumentView& view);

    TrainingRun& run() { return m_run; }
    void trainOrPause();
    void askForFile();
    void askForFolder();

protected:
    void showEvent(QShowEvent* event) override;

private:
    QLayout* makeHeader();
    QTabWidget* makeResults();
    void chooseDataAt(int index);
    void replayFailingBatch();
    void refresh();
    void refreshSetup();
    QString status() const;

    DocumentView& m_view;
    Document& m_document;
    TrainingRun m_run;
    Form* m_settings;
    QComboBox* m_data = nullptr;
    QLabel* m_status = nullptr;
    QLabel* m_advice;
    QPushButton* m_train = nullptr;
    QPushButton* m_reset = nullptr;
    QPushButton* m_replay = nullptr;
    QPushButton* m_showsSettings = nullptr;
    QWidget* m_accuracy = nullptr;
    QTabWidget* m_results = nullptr;
};

} // namespace tensorloom::ui
