#pragma once

#include "engine/precision/shrinking.h"
#include "ui/document/document.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QLineEdit;
class QPushButton;
class QTreeWidget;

namespace tensorloom::ui {

class CloseUpPlot;
struct Verdict;

// Converts the document to a smaller format, or compares it with another file, and shows what that costs. Each new
// conversion takes the place of the last one's undo step, for as long as nothing else has been edited.
class ShrinkPanel : public QWidget {
public:
    explicit ShrinkPanel(Document& document);

    void shrink();
    void askToCompare();

protected:
    void showEvent(QShowEvent*) override { colourCanvas(); }
    void hideEvent(QHideEvent*) override { colourCanvas(); }

private:
    // What the last conversion was made from.
    struct Basis {
        ExampleSource source;
        NumberFormat format = NumberFormat::Int8;
        std::shared_ptr<const Shrinking> shrinking;
        std::vector<OpId> kept;
    };

    QLayout* makeSettings();
    QLayout* makeFigures();
    void useExamples(const QString& path);
    std::optional<ExampleSource> chosenSource();
    bool isOnShow() const;
    const Backend& device() const;
    void work(const QString& stage, const std::function<void(const Job&)>& steps);
    void convert(Basis basis, std::optional<double> leastSqnr);
    void toggleKept();
    void adopt(std::shared_ptr<const Verdict> verdict, bool isOnUnseen);
    const LayerError* currentLayer() const;
    bool isKept(const LayerError& layer) const;
    void showLayer();
    void followSelection();
    void refresh();
    void colourCanvas();

    Document& m_document;
    QString m_examples;
    QString m_stage;
    Basis m_basis; // without a shrinking, the verdict is on another file
    std::shared_ptr<const Verdict> m_verdict;
    QLabel* m_source = nullptr;
    QComboBox* m_range = nullptr;
    QComboBox* m_format = nullptr;
    QLineEdit* m_needed = nullptr;
    QPushButton* m_keep;
    QLabel* m_note;
    std::array<QLabel*, 3> m_figures{};
    std::array<QLabel*, 3> m_details{};
    QTreeWidget* m_layers;
    CloseUpPlot* m_closeUp;
    QWidget* m_results;
    Worker m_inspector;
    Worker m_worker;
};

} // namespace tensorloom::ui
