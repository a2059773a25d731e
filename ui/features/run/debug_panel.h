#pragma once

#include "engine/debug/scope.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QLineEdit;
class QPushButton;
class QSlider;

namespace tensorloom::ui {

class Debugger;
class Document;
class TensorView;

// The debugger's buttons, what happened at its position, and one tensor of the selection.
class DebugPanel : public QWidget {
    Q_OBJECT
public:
    explicit DebugPanel(Document& document);

protected:
    void showEvent(QShowEvent* event) override;

private:
    QLayout* makeHeader();
    QWidget* makeStory();
    QWidget* makeExperiments();
    void refresh();
    void refreshStory();
    std::vector<std::string> notes() const;
    void listTensors(std::optional<debug::Probe> preferred);
    std::optional<debug::Probe> probeOfStep() const;
    std::optional<debug::Probe> shownProbe() const;
    void showTensor();
    void nudgeShownElement();

    Document& m_document;
    Debugger& m_debugger;
    std::vector<debug::Probe> m_probes; // as the chooser lists them
    QSlider* m_slider = nullptr;
    QPushButton* m_end = nullptr;
    QPushButton* m_stopsAtNonFinite = nullptr;
    QPushButton* m_showsBackward = nullptr;
    QPushButton* m_hidesAnswers = nullptr;
    QWidget* m_errors;
    QLabel* m_title = nullptr;
    QLabel* m_place = nullptr;
    QLabel* m_problem = nullptr;
    QLabel* m_formulas = nullptr;
    QLabel* m_notes = nullptr;
    QWidget* m_remedies = nullptr;
    QWidget* m_experiments = nullptr;
    QLineEdit* m_rate = nullptr;
    QPushButton* m_reset = nullptr;
    QComboBox* m_chooser;
    TensorView* m_view;
};

} // namespace tensorloom::ui
