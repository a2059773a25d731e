#pragma once

#include "ui/features/train/chosen_data.h"
#include "ui/features/train/data_overview.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QPushButton;
class QTreeWidget;

namespace tensorloom::ui {

class DocumentView;
class Form;

// Chooses a document's data, and shows what it holds and what will be done with it.
class DataPanel : public QWidget {
public:
    explicit DataPanel(DocumentView& view);

    ChosenData& chosen() { return m_chosen; }
    void askForFile();
    void askForFolder();
    void takeStartingNetwork();
    void fineTune();

protected:
    void showEvent(QShowEvent* event) override;

private:
    QLayout* makeHeader();
    void adaptModel(std::string_view command);
    void chooseAt(int index);
    void follow();
    void listSources();
    void present(const Result<DataOverview>& overview);
    void listRows();
    void listOptions();

    DocumentView& m_view;
    Document& m_document;
    ChosenData m_chosen;
    std::optional<TrainingSetup> m_shownSetup;
    DataOverview m_overview;
    QComboBox* m_source = nullptr;
    QLabel* m_summary = nullptr;
    QPushButton* m_network = nullptr;
    QPushButton* m_fineTune = nullptr;
    Form* m_options;
    QTreeWidget* m_rows;
    QLabel* m_notes;
    Worker m_worker;
};

} // namespace tensorloom::ui
